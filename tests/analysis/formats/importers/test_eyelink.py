import gzip

import numpy as np
import pytest

from sketchgaze.analysis.formats.importers.options import ImportOptions
from sketchgaze.analysis.formats.importers.read import read_recording
from sketchgaze.analysis.formats.importers.readers import edf
from sketchgaze.analysis.formats.importers.screen import check_screen
from sketchgaze.errors import InputError
from sketchgaze.stimuli.geometry import Geometry
from tests.analysis.formats.importers.files import asc, asc_block, asc_rows, assert_gaze, saved

PHYSICAL = Geometry(None, (380, 300), 670)


def read(tmp_path, text, **options):
    return read_recording(saved(tmp_path / "a.asc", text), ImportOptions(**options))


@pytest.mark.parametrize(
    ("tail", "more"),
    [
        ("", ""),
        ("\tI.R", ""),
        ("\t  127.0\t...", "\tINPUT"),
        ("\t   1.5\t  -2.5\t  35.20\t  35.10\t...", "\tVEL\tRES"),
        ("\t... \t 4717.0\t 2908.0\t  611.2 .............", "\tHTARGET"),
        ("\t...", "\tHTARGET"),
    ],
)
def test_optional_columns_leave_the_positions_alone(tmp_path, tail, more):
    assert_gaze(read(tmp_path, asc(rows=asc_rows(tail), more=more)).samples)


def test_tabs_turned_into_spaces(tmp_path):
    assert_gaze(read(tmp_path, asc().expandtabs()).samples)


def test_samples_exported_without_events(tmp_path):
    assert_gaze(read(tmp_path, "\n".join(asc_rows()) + "\n").samples)


def test_messages_are_not_taken_for_samples_or_headers(tmp_path):
    said = "MSG\t900 !CAL Cal coeff:\n16815  266.37  426.48  1.4366  5.7502\nMSG\t901 columns,time,type,trial,time_ms\n"
    assert_gaze(read(tmp_path, asc(said)).samples)


def test_one_eye_lost_leaves_the_other_its_values(tmp_path):
    rows = [
        "1000\t   .\t   .\t    0.0\t  512.8\t  395.9\t 1094.0\t.C...",
        "1004\t  500.2\t  411.7\t 1103.0\t   .\t   .\t    0.0\t...C.",
    ]
    samples = read(tmp_path, asc(rows=rows, eyes="LEFT\tRIGHT"), eye="right").samples
    np.testing.assert_array_equal(samples[["x_px", "y_px", "pupil"]], [[512.8, 395.9, 1094], [np.nan] * 3])
    np.testing.assert_array_equal(samples.filter(like="other"), [[np.nan] * 3, [500.2, 411.7, 1103]])


def test_blocks_of_different_eyes_lose_nothing(tmp_path):
    text = asc() + asc_block(2000, asc_rows(shift_ms=1000), "RIGHT")
    either, right = read(tmp_path, text), read(tmp_path, text, eye="right")
    assert (either.eye, either.samples["x_px"].count()) == ("either", 196)
    assert right.samples["x_px"].first_valid_index() == 100


def test_an_eye_that_was_not_recorded(tmp_path):
    with pytest.raises(InputError, match="only the left eye"):
        read(tmp_path, asc(), eye="right")


@pytest.mark.parametrize(
    "message",
    ["GAZE_COORDS 0.00 0.00 1023.00 767.00", "DISPLAY_COORDS = 0 0 1024 768", "-3 DISPLAY_COORDS 0, 0, 1023, 767"],
)
def test_the_size_of_the_screen(tmp_path, message):
    screen = read(tmp_path, asc(f"MSG\t900 {message}\n"), geometry=PHYSICAL).screen
    assert (screen.width_px, screen.height_px) == (1024, 768)


def test_without_a_screen_message_the_size_is_asked_for(tmp_path):
    with pytest.raises(InputError, match=r"size in pixels\. Give `screen_px=`"):
        check_screen("a.asc", read(tmp_path, asc(""), geometry=PHYSICAL).screen)


def test_a_flag_wins_with_a_notice(tmp_path, caplog):
    assert read(tmp_path, asc(), geometry=Geometry((800, 600), (380, 300), 670)).screen.width_px == 800
    assert "as 1024×768; using 800×600" in caplog.text


def test_gaze_coordinates_from_the_centre(tmp_path):
    recording = read(tmp_path, asc("MSG\t900 DISPLAY_COORDS 0 0 1023 767\nMSG\t901 GAZE_COORDS -512 384 512 -384\n"))
    assert recording.samples.loc[0, ["x_px", "y_px"]].tolist() == [768, 192]


def test_shared_timestamps_are_spread_and_kept(tmp_path):
    rows = [f"{t}\t  5.0\t  6.0\t  7.0\t..." for t in (1000, 1000, 1001, 1001, 1005, 1005)]
    samples = read(tmp_path, asc(rows=rows, rate=2000)).samples
    assert samples["time_ms"].tolist() == [1000, 1000.5, 1001, 1001.5, 1005, 1005.5]
    assert samples["tracker_time_ms"].tolist() == [1000, 1000, 1001, 1001, 1005, 1005]


def test_messages_with_offsets_and_stray_bytes(tmp_path):
    messages = read(
        tmp_path, asc("MSG\t900 12 late\nMSG\t901 12\nMSG 902 A\n").encode().replace(b" A\n", b" \xc4\n")
    ).messages
    assert messages[["time_ms", "sent_ms", "text"]].to_numpy().tolist() == [
        [888, 900, "late"],
        [901, 901, "12"],
        [902, 902, "\\xc4"],
    ]


def test_each_calibration_has_its_own_outcome(tmp_path):
    said = [
        "!CAL CALIBRATION HV9 L LEFT    GOOD",
        "!CAL VALIDATION HV9 L LEFT  POOR ERROR 1.90 avg. 3.10 max  OFFSET 0.17 deg. 6.0,-0.9 pix.",
        "!CAL CALIBRATION HV9 L LEFT    FAILED",
        "!CAL CALIBRATION HV9 L LEFT    GOOD",
        "!CAL VALIDATION HV9 L LEFT  GOOD ERROR 0.30 avg. 0.70 max  OFFSET 0.17 deg. 6.0,-0.9 pix.",
        "VALIDATE L 4POINT 0  LEFT  at 512,384  OFFSET 0.16 deg.  3.5,-4.0 pix.",
        "!CAL VALIDATION L ABORTED",
    ]
    attempts = read(tmp_path, asc("".join(f"MSG\t{n} {text}\n" for n, text in enumerate(said)))).calibrations
    assert attempts["outcome"].tolist() == ["poor", "failed", "good", "aborted"]
    assert attempts["accepted"].tolist() == [False, False, True, False]
    np.testing.assert_array_equal(attempts["mean_error_deg"], [1.9, np.nan, 0.3, np.nan])
    assert attempts.loc[2, ["gaze_x_px", "gaze_y_px"]].tolist() == [515.5, 380]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("SAMPLES\tGAZE", "SAMPLES\tHREF", "HREF data, not positions"),
        ("\n1040", "\n1038\t  5.0\t  6.0\n1040", "line 19: fewer than the 4 values"),
        ("\n1040", "\nEFIX L   1000\n1040", "line 19 is damaged"),
    ],
)
def test_faults_are_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, asc().replace(old, new))


def test_without_eyelinkio_one_message_says_how_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(edf, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install eyelinkio"):
        read(tmp_path, b"SR_RESEARCH_1000FILE\n")


def test_a_damaged_edf_gives_one_message_and_no_output(tmp_path, capfd):
    with pytest.raises(InputError, match="edf2asc -failsafe"):
        read(tmp_path, b"SR_RESEARCH_1000FILE\n" + np.random.default_rng(0).bytes(5000))
    assert capfd.readouterr() == ("", "")


def test_a_cut_edf_keeps_what_is_whole(shared, tmp_path, caplog):
    path = shared / "data/tracker_files/eyelink_edf/bino1000_href_events.edf"
    whole, cut = read_recording(path, ImportOptions("left")), read(tmp_path, path.read_bytes()[:100_001], eye="left")
    assert 4000 < len(cut.samples) < 5000 and not cut.complete
    assert cut.samples.equals(whole.samples[: len(cut.samples)])
    assert "while it was still recording" in caplog.text


def test_a_fixation_at_the_trackers_missing_value_has_no_position(tmp_path):
    rows = [*asc_rows(), "EFIX L   1000\t1396\t400\t1e+08\t1e+08\t   1000"]
    events = read_recording(saved(tmp_path / "a.asc", asc(rows=rows))).tracker_events
    assert len(events) == 1 and events["x_px"].isna().all()


def test_a_change_of_the_gaze_coordinates_is_announced(tmp_path, caplog):
    before = "MSG\t800 GAZE_COORDS 0 0 799 599\nMSG\t900 GAZE_COORDS 0 0 1023 767\n"
    assert read_recording(saved(tmp_path / "a.asc", asc(before))).screen.centre_px == (512, 384)
    assert "GAZE_COORDS changes (1024×768, 800×600)" in caplog.text


def test_the_limit_of_an_edf_file_holds_inside_gzip(tmp_path, monkeypatch):
    pytest.importorskip("eyelinkio")
    monkeypatch.setattr(edf, "MAX_BYTES", 10_000)
    with pytest.raises(InputError, match="larger than the limit"):
        read_recording(saved(tmp_path / "a.edf.gz", gzip.compress(edf.MAGIC + bytes(20_000))))

import json
import subprocess
import sys

import pandas as pd
import pytest

from sketchgaze.analysis.detect import detect
from sketchgaze.analysis.events.annotate import with_events
from sketchgaze.analysis.formats.importers.options import ImportOptions
from sketchgaze.analysis.session.hdf5 import read_session, write_session
from sketchgaze.errors import InputError
from sketchgaze.stimuli.geometry import Geometry
from tests.analysis.events.gaze import SCREEN, scanpath, session_of

OPTIONS = ImportOptions(geometry=Geometry.of(SCREEN))
FLAGS = ["--screen-px", "1280x1024", "--screen-mm", "376x301", "--distance-mm", "600"]


def command(*arguments):
    code = "from sketchgaze.cli.main import main; main()"
    return subprocess.run([sys.executable, "-c", code, "detect", *arguments], capture_output=True, text=True)


@pytest.fixture
def samples(tmp_path):
    time_ms, x_px, y_px = scanpath()
    pd.DataFrame({"time_ms": time_ms + 5000, "x_px": x_px, "y_px": y_px}).to_csv(tmp_path / "in.csv", index=False)
    return tmp_path / "in.csv"


@pytest.fixture
def stored(tmp_path):
    session = session_of(*scanpath(), [{"onset_ms": 300, "offset_ms": 1000}], details={"stimuli_folder": "sketches"})
    write_session(with_events(session), tmp_path / "P01.h5")
    return tmp_path / "P01.h5"


def test_the_command_writes_fixations_on_the_inputs_clock(samples, tmp_path):
    assert command(samples, "--out", tmp_path / "out.csv", *FLAGS).returncode == 0
    written = pd.read_csv(tmp_path / "out.csv", dtype=float)
    assert list(written) == ["onset_ms", "offset_ms", "duration_ms", "x_px", "y_px"]
    assert (len(written), written["onset_ms"][0]) == (6, 5000)
    pd.testing.assert_frame_equal(written, detect(samples, options=OPTIONS))


def test_missing_geometry_is_asked_for(samples, tmp_path):
    result = command(samples, "--out", tmp_path / "out.csv", *FLAGS[:4])
    assert result.returncode == 2 and "--distance-mm" in result.stderr and "Traceback" not in result.stderr
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("rows", ["", "0,0,0\n2,0,0\n4,,\n", "0,5,5\n"], ids=["none", "lost", "one"])
def test_no_usable_gaze_gives_the_header_alone_and_says_so(tmp_path, rows):
    (tmp_path / "in.csv").write_text("time_ms,x_px,y_px\n" + rows)
    result = command(tmp_path / "in.csv", "--out", tmp_path / "out.csv", *FLAGS)
    assert result.returncode == 0 and "no usable gaze" in result.stderr
    assert (tmp_path / "out.csv").read_text() == "onset_ms,offset_ms,duration_ms,x_px,y_px\n"


def test_saccades_and_a_fixed_threshold(samples):
    assert len(detect(samples, options=OPTIONS, events="saccades")["amplitude_deg"]) == 5
    # The saccade of 2° peaks near 90°/s.
    assert len(detect(samples, options=OPTIONS, threshold_deg_s=150)) == 5


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"threshold_deg_s": 0}, "`threshold_deg_s=`"),
        ({"max_gap_ms": float("nan")}, "`max_gap_ms=`"),
        ({"events": "x"}, "`events=`"),
    ],
)
def test_bad_settings_name_their_parameter(samples, given, message):
    with pytest.raises(InputError, match=message):
        detect(samples, options=OPTIONS, **given)


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.h5"])
def test_only_its_own_result_is_overwritten_and_only_when_asked(stored, tmp_path, name):
    out = tmp_path / name
    detect(stored, out)
    before = out.read_bytes()
    with pytest.raises(InputError, match="`overwrite=True`"):
        detect(stored, out, threshold_deg_s=150)
    assert out.read_bytes() == before
    detect(stored, out, threshold_deg_s=150, overwrite=True)
    assert out.read_bytes() != before


def test_a_labs_own_table_is_not_overwritten_for_its_columns(stored, tmp_path):
    detect(stored, tmp_path / "edited.csv")
    for out in (tmp_path / "edited.csv", tmp_path / "coded.csv"):
        out.write_text(text := "onset_ms,offset_ms,duration_ms,x_px,y_px\n1,2,1,5,5\n")
        with pytest.raises(InputError, match="not from an earlier run"):
            detect(stored, out, overwrite=True)
        assert out.read_text() == text


def test_recordings_are_never_overwritten(stored, samples, tmp_path):
    detect(stored, tmp_path / "again.h5")
    (tmp_path / "notes.gz").write_text("not packed")
    for file, out in [
        (stored, samples),
        (tmp_path / "again.h5", stored),
        (stored, stored),
        (stored, tmp_path / "notes.gz"),
    ]:
        before = out.read_bytes()
        with pytest.raises(InputError, match=r"left as it is|not from an earlier run"):
            detect(file, out, overwrite=True)
        assert out.read_bytes() == before


def test_a_session_is_detected_again_with_its_samples_unchanged(stored, tmp_path):
    result = command(stored, "--out", tmp_path / "new" / "P01.h5", "--threshold-deg-s", "150")
    assert "--threshold-deg-s adaptive; this time it is 150" in result.stderr and "pilot" in result.stderr
    old, new = read_session(stored), read_session(tmp_path / "new" / "P01.h5")
    assert new.samples.equals(old.samples) and new.trials.equals(old.trials)
    assert (len(old.fixations), len(new.fixations)) == (6, 5)
    assert json.loads(new.details["detector"])["threshold_deg_s"] == 150
    assert new.details["stimuli_folder"] == "../sketches"


def test_a_session_and_detect_give_the_same_fixations(stored):
    pd.testing.assert_frame_equal(detect(stored), read_session(stored).fixations.drop(columns="trial"), atol=1e-4)


def test_a_new_session_needs_a_session_and_keeps_its_geometry(stored, samples, tmp_path):
    with pytest.raises(InputError, match="sketchgaze import"):
        detect(samples, tmp_path / "new.h5", OPTIONS)
    with pytest.raises(InputError, match="only the detector's options"):
        detect(stored, tmp_path / "new.h5", OPTIONS)


@pytest.mark.parametrize("name", ["eyelink_asc/bino1000_href_events.asc", "tobii/prolab_600hz.tsv"])
def test_it_finds_about_as_many_fixations_as_the_vendor(shared, name):
    vendors, screen_px = (38, (1680, 1050)) if "asc" in name else (15, (1920, 1080))
    options = ImportOptions(geometry=Geometry(screen_px, (500, 300), 650))
    assert len(detect(shared / "data" / "tracker_files" / name, options=options)) == pytest.approx(vendors, rel=0.1)

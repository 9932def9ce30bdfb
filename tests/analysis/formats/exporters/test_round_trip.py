import pandas as pd
import pytest

from sketchgaze.analysis.formats.exporters.exporting import export
from sketchgaze.analysis.formats.importers.importing import import_recording
from sketchgaze.analysis.formats.importers.options import ImportOptions
from sketchgaze.stimuli.geometry import PAPER_SCREEN, Geometry
from tests.analysis.formats.exporters.checks import GAZE, RUN


@pytest.mark.parametrize("participant", ["P01", "P02"])
@pytest.mark.parametrize(
    ("to", "name"), [("csv", "samples/P01.csv"), ("bids", f"{RUN}recording-eye1_physio.tsv.gz")], ids=["csv", "bids"]
)
def test_import_gives_back_the_samples_and_fixations(out, sessions, tmp_path, to, name, participant):
    options = ImportOptions(eye="left")
    if to == "csv":
        trials = out[to] / "trials.csv"
        options = ImportOptions(geometry=Geometry.of(PAPER_SCREEN), trials=trials, participant=participant)
    back = import_recording(out[to] / name.replace("P01", participant), tmp_path / "back.h5", options)
    session = sessions[participant]
    columns = GAZE + ["other_x_px", "other_y_px"] * (participant == "P01")
    pd.testing.assert_frame_equal(back.samples[columns], session.samples[columns], check_exact=True)
    pd.testing.assert_frame_equal(back.fixations, session.fixations, check_exact=True)
    shown = ["trial", "stimulus", "category", "onset_ms", "offset_ms", "left_px", "height_px", "status"]
    pd.testing.assert_frame_equal(back.trials[shown], session.trials[shown], check_exact=True)
    assert back.screen == session.screen


@pytest.mark.parametrize(("to", "pattern"), [("csv", "samples/*"), ("bids", "*/beh/*eye1_physio.tsv.gz")])
def test_a_pilot_comes_back_as_a_pilot(hostile, tmp_path, to, pattern):
    path = next(export(hostile / "1.h5", to, tmp_path / "out").glob(pattern))
    assert import_recording(path, tmp_path / "s.h5", ImportOptions(geometry=Geometry.of(PAPER_SCREEN))).pilot


@pytest.mark.parametrize(
    "name",
    [
        "tracker_files/eyelink_asc/bino1000.asc",
        "tracker_files/eyelink_asc/mono250_eyelink1.asc",  # It has gaze at exactly (0, 0), and 84 blocks.
        "lund/UL47_img_konijntjes.csv",  # It has pupils of 0.
    ],
)
def test_real_recordings_come_back(shared, tmp_path, name):
    options = ImportOptions(geometry=Geometry.of(PAPER_SCREEN))
    session = import_recording(shared / "data" / name, tmp_path / "s.h5", options)
    for to, pattern in (("csv", "samples/*"), ("bids", "*/beh/*eye1_physio.tsv.gz")):
        path = next(export(tmp_path / "s.h5", to, tmp_path / to, eye="left").glob(pattern))
        back = import_recording(path, tmp_path / f"{to}.h5", options)
        pd.testing.assert_frame_equal(back.samples, session.samples, check_exact=True)
        pd.testing.assert_frame_equal(
            *(one.fixations.drop(columns="trial") for one in (back, session)), check_exact=True
        )

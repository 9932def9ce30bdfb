"""Recorded gaze, played through a study and played again as it was."""

import numpy as np
import pandas as pd
import pytest

from sketchgaze.analysis.dataset.load import load_sources
from sketchgaze.analysis.formats.importers.importing import import_recording
from sketchgaze.analysis.formats.importers.options import ImportOptions
from sketchgaze.analysis.session.hdf5 import read_session
from sketchgaze.experiment.displays.base import Key
from sketchgaze.experiment.displays.virtual import VirtualDisplay
from sketchgaze.experiment.replay import replay
from sketchgaze.experiment.run import run
from sketchgaze.stimuli.geometry import Geometry
from tests.experiment.rigged import assert_each_trial_done_once
from tests.studies import small_study


def played(study, path, time_ms, x_px, **options):
    pd.DataFrame({"time_ms": time_ms, "x_px": x_px, "y_px": 7.5}).to_csv(path, index=False)
    return run(study, "P01", "replay", recording=path, display="virtual", **options)


def test_a_gap_in_the_recording_is_no_lost_link(tmp_path):
    time_ms = np.r_[0:3000:4, 40_000:70_000:4]
    session = played(small_study(tmp_path), tmp_path / "gaze.csv", time_ms, 5.0).session
    assert_each_trial_done_once(session)
    assert list(session.trials["status"]) == ["done"] * 8 and "warning" not in set(session.messages["kind"])


@pytest.mark.parametrize(("samples", "first_x_px"), [(3000, 1), (4000, 90_001)])
def test_after_the_recording_ran_out_it_or_another_plays_from_its_start(tmp_path, caplog, samples, first_x_px):
    study, path = small_study(tmp_path), tmp_path / "gaze.csv"
    assert played(study, path, np.arange(3000) * 4, 1 + np.arange(3000)).ending == "recording_ended"
    x_px = first_x_px + np.arange(samples)
    result = played(study, path, np.arange(samples) * 4, x_px, resume=True)
    np.testing.assert_array_equal(result.session.samples["x_px"][3000:], x_px)
    assert result.ending == "recording_ended" and "plays from its start" in caplog.text


def test_the_stimulus_area_gives_way_to_a_recordings_small_screen(shared, tmp_path, caplog):
    study, recording = small_study(tmp_path, "unprimed"), shared / "data/tracker_files/eyelink_asc/mono500.asc"
    session = run(study, "P01", "replay", recording=recording, display="virtual").session
    assert session.trials[["left_px", "top_px", "width_px", "height_px"]].iloc[0].tolist() == [128, 0, 768, 768]
    assert "reduced to 768×768" in caplog.text
    assert set(load_sources([study.folder]).fixations["stimulus_width_px"]) == {768}


@pytest.mark.parametrize(("presses", "statuses"), [(1, []), (6, ["done", "interrupted"])])
def test_escape_keeps_what_was_replayed(tmp_path, monkeypatch, presses, statuses):
    source = run(small_study(tmp_path), "P01", "simulated", display="virtual")
    keys = iter([[]] * (presses - 1))
    monkeypatch.setattr(VirtualDisplay, "keys", lambda _: next(keys, [Key("escape", 0)]))
    again = replay(source.path, tmp_path / "again.h5", display="virtual")
    assert not again.complete and list(again.trials["status"]) == statuses
    pd.testing.assert_frame_equal(again.samples, source.session.samples[: len(again.samples)])


@pytest.mark.parametrize(
    "name",
    [
        "eyelink_asc/mono2000_float_time.asc",  # A trial with no onset.
        "eyelink_asc/bino1000_href_events.asc",  # No trials.
        "eyelink_asc/bino250.asc",
        "iohub_hdf5/tobii_bino120.hdf5",
    ],
)
def test_an_imported_session_replays_to_the_same(shared, tmp_path, name):
    options = ImportOptions(geometry=Geometry((1920, 1080), (530, 300), 600))
    import_recording(shared / "data/tracker_files" / name, tmp_path / "in.h5", options)
    again = replay(tmp_path / "in.h5", tmp_path / "out.h5", display="virtual")
    for table in ("samples", "trials", "phases", "fixations", "recordings"):
        pd.testing.assert_frame_equal(getattr(again, table), getattr(read_session(tmp_path / "in.h5"), table))

"""Each measure of a viewing, where its value is known."""

import dataclasses
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import sketchgaze as sg
from sketchgaze.analysis.compare.analysis import queue_comparison
from sketchgaze.analysis.compare.contrasts import question_for
from sketchgaze.analysis.events.annotate import with_events
from tests.analysis.session.made import TRIAL_MS, make_session, saved

STIMULUS = {"stimulus": "s", "category": "c", "stimulus_width_px": 100, "stimulus_height_px": 100, "px_per_degree": 10}
TABLE = pd.DataFrame(
    STIMULUS
    | {
        "participant": ["P1"] * 3 + ["P2", "P3"],
        "x_px": [10, 40, 40, 50, 50],
        "y_px": [10, 50, 80, 50, 50],
        "onset_ms": [0, 220, 550, 90, 0],
        "duration_ms": [180, 300, 50, 400, 400],
        "clipped": [False, False, True, False, False],
        "part": ["Head", "left wing", "left wing", "head", "head"],
        "excluded": ["", "", "", "", "asleep"],
    }
)


def viewings(source, **options):
    return sg.compare(source, **options).tables["viewings"]


def test_a_table_gives_every_measure_but_the_pupil():
    found = sg.compare(TABLE)
    table = found.tables["viewings"].set_index("participant")
    expected = {
        "fixations": [3, 1],
        "mean_duration_ms": [240, 400],
        "first_saccade_latency_ms": [180, np.nan],
        "saccade_amplitude_deg": [4, np.nan],
        "spread_deg": [np.sqrt(np.var([1, 4, 4]) + np.var([1, 5, 8])), 0],
        "dwell_head_ms": [180, 400],
        "dwell_left_wing_ms": [350, 0],
    }
    for name, values in expected.items():
        assert table[name].tolist() == pytest.approx([*values, np.nan], nan_ok=True), name
    assert table["excluded"].tolist() == ["", "", "asleep"]
    assert "no pupil sizes" in found.left_out["pupil_change"]


def test_what_is_queued_for_a_worker_does_not_change_as_the_dataset_is_used():
    tables = [TABLE.assign(regime=regime, stimulus=name, excluded="") for regime in "ab" for name in "stu"]
    dataset, jobs = sg.load_sources(pd.concat(tables)), []
    assigned, question = sg.assign_parts(dataset.fixations, {}), question_for(dataset, None, None, False, "")
    queue_comparison(assigned, dataset, question, SimpleNamespace(add=jobs.extend), 1, 0)
    sent = vars(jobs[0].args[0][0].data.dataset)
    before = set(sent)
    assert dataset.flow and set(sent) == before


def test_a_bare_table_gives_what_positions_can():
    found = sg.compare(TABLE.drop(columns=["onset_ms", "duration_ms"]))
    first = found.tables["viewings"].iloc[0]
    assert first[["fixations", "saccade_amplitude_deg", "fixations_on_left_wing"]].tolist() == [3, 4, 2]
    assert {"mean_duration_ms", "first_saccade_latency_ms"} <= found.left_out.keys()


def test_a_fixation_that_the_table_rejects_makes_no_saccade():
    table = TABLE.assign(x_px=[10, 40, -9999, 50, 50], excluded=["", "", "blink", "", ""])
    assert viewings(table)["saccade_amplitude_deg"][0] == 5


def test_a_window_confines_every_measure():
    first = viewings(TABLE, window="200:400").iloc[0]
    assert first[["fixations", "dwell_head_ms", "dwell_left_wing_ms"]].tolist() == [1, 0, 180]
    assert first[["mean_duration_ms", "first_saccade_latency_ms", "saccade_amplitude_deg"]].isna().all()


def test_a_variable_named_like_a_measure_is_kept():
    assert viewings(TABLE.assign(fixations=9)).iloc[0][["trial_fixations", "fixations"]].tolist() == [9, 3]


def test_a_session_gives_latency_and_the_pupil_without_blinks(tmp_path):
    """The stimulus is shown from 201 to 1201 ms, and saccades begin at 500 and 860 ms."""
    session = make_session(["cat/1", "dog/1", "dog/2"])
    samples = session.samples.copy()
    time_ms = samples["time_ms"]
    samples.loc[time_ms % TRIAL_MS > 201, "pupil"] += 50
    samples.loc[time_ms.between(2450, 2690), "pupil"] = 300  # The lid closes and opens.
    samples.loc[time_ms.between(2500, 2640), ["x_px", "y_px", "pupil"]] = np.nan
    samples.loc[time_ms.between(3000, 3150), "pupil"] = 0
    table = viewings(saved(with_events(dataclasses.replace(session, samples=samples)), tmp_path / "s.h5"))
    assert table["pupil_change"].tolist() == pytest.approx([50, 50, np.nan], nan_ok=True)
    first = table.iloc[0]
    assert first["first_saccade_latency_ms"] == pytest.approx(299, abs=8)
    assert first["fixations"] == 2
    assert first["mean_duration_ms"] == pytest.approx(320, abs=20)


@pytest.mark.parametrize("over_lsl", [False, True])
def test_pupils_of_different_trackers_are_not_mixed(tmp_path, over_lsl):
    sessions = [make_session(participant=name, tracker="lsl" if over_lsl else name) for name in ("a", "b")]
    for session in sessions if over_lsl else ():
        session.details["tracker_manufacturer"] = session.participant
    files = [saved(session, tmp_path / f"{session.participant}.h5") for session in sessions]
    assert "different units" in sg.compare(files).left_out["pupil_change"]

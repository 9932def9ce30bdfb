"""Each trial is a viewing of its own, and its variables go wherever it goes."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

from sketchgaze.analysis.dataset.fixation_table import included_fixations, read_fixation_table
from sketchgaze.analysis.dataset.load import load_sources
from sketchgaze.analysis.formats.exporters.exporting import export
from sketchgaze.analysis.session.model import SACCADE_COURSE, table
from sketchgaze.errors import InputError
from tests.analysis.session.made import POINTS_PX, make_session, saved, with_trials

SHARED = {"participant": "P1", "stimulus": "s", "category": "c", "stimulus_width_px": 80, "stimulus_height_px": 60}
HALVES = [*"aaabbb"]


def shown_twice(**columns):
    rows = {"fixation_index": [1, 2, 3] * 2, "x_px": [10, 40, 40, 5, 6, 7], "y_px": [50, 50, 10, 5, 6, 7]}
    return pd.DataFrame(SHARED | rows | {"px_per_degree": 10, "pupil": np.arange(6) + 0.5} | columns)


@pytest.mark.parametrize(
    "columns",
    [{"trial": [4, 4, 4, 9, 9, 9]}, {"trial": HALVES}, {"session": HALVES}, {"Condition": HALVES}, {"cue": HALVES}],
    ids=str,
)
def test_a_column_tells_two_showings_apart_in_any_order_of_rows(columns, tmp_path):
    shown_twice(**columns).sample(frac=1, random_state=1).to_csv(tmp_path / "f.csv", index=False)
    dataset = load_sources(tmp_path / "f.csv")
    assert len(dataset.viewings) == 2
    assert "pupil" not in dataset.variables
    counted = included_fixations(dataset.fixations)
    assert counted[["viewing", "pupil"]].to_numpy().tolist() == [[row // 3, row + 0.5] for row in range(6)]


def test_a_column_that_varies_inside_a_viewing_does_not_split_it():
    dataset = load_sources(shown_twice(fixation_index=range(6), half=HALVES, age=31, code="007"))
    assert dataset.variables == ["regime", "age", "code"]
    assert dataset.viewings[["age", "code"]].to_numpy().tolist() == [[31, "007"]]
    assert dataset.fixations["half"].tolist() == HALVES


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (shown_twice(), "fixation_index 1 .* column trial"),
        (shown_twice(eye=HALVES), "fixation_index 1"),
        (shown_twice(cue=HALVES, hit=[0, 1, 0, 1, 0, 0]), "fixation_index 1"),
        (shown_twice(file=HALVES, x_px=[1, 2, 3] * 2, y_px=9), "fixation_index 1"),
        (shown_twice(cue=HALVES).drop(columns="fixation_index"), "row 3: cue changes.*one viewing or two"),
    ],
    ids=["nothing", "two eyes", "two ways", "a copy", "no index"],
)
def test_showings_are_not_guessed(frame, message):
    with pytest.raises(InputError, match=message):
        read_fixation_table(frame)


def test_counted_tables_of_two_conditions_stay_apart_when_joined():
    halves = [included_fixations(shown_twice()[rows : rows + 3]).assign(condition=rows) for rows in (0, 3)]
    assert included_fixations(pd.concat(halves))["viewing"].tolist() == [0, 0, 0, 1, 1, 1]
    assert len(load_sources(halves, same_person={"table-1": "table-2"}).viewings) == 2


def test_a_tables_saccades_are_its_steps():
    saccades = load_sources(shown_twice(cue=HALVES)).saccades
    assert saccades["showing"].tolist() == [1, 1, 2, 2]
    assert saccades[["amplitude_deg", "direction_deg"]][:2].to_numpy().tolist() == [[3, 0], [4, 90]]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """One sketch in two regimes, and a trial without gaze that no rule leaves out."""
    session = make_session(["cat/1", "cat/1", "dog/1"], lost_trials=[3], details={"exclusion": '{"max_trial_loss": 1}'})
    variables = {"regime": ["", "unprimed", ""], "answer": ["007", "=x", "8"], "correct": [True, False, True]}
    edit = with_trials(**variables, duration_ms=[1.5, 2, 3], trial_type="go")
    return saved(edit(session), tmp_path_factory.mktemp("mixed") / "P01.h5")


def test_a_sessions_variables_reach_every_table_and_come_back(mixed, tmp_path):
    dataset = load_sources(mixed)
    assert dataset.variables == ["regime", "block", "answer", "correct", "trial_duration_ms", "trial_type"]
    assert dataset.viewings[["trial", "regime", "answer", "excluded"]].to_numpy().tolist() == [
        [1, "primed", "007", ""],
        [2, "unprimed", "=x", ""],
        [3, "primed", "8", ""],
    ]
    assert dataset.fixations["answer"].tolist() == ["007"] * 3 + ["=x"] * 3

    folder = export(mixed, "csv", tmp_path / "csv")
    again = load_sources(folder / "fixations.csv")
    pd.testing.assert_frame_equal(again.viewings, dataset.viewings)
    pd.testing.assert_frame_equal(again.fixations, dataset.fixations)
    events = pd.read_csv(next(export(mixed, "bids", tmp_path / "bids").rglob("*_events.tsv")), sep="\t", dtype=str)
    for trials in (pd.read_csv(folder / "trials.csv", dtype=str), events[events["trial_type"] == "stimulus"]):
        assert trials["answer"].tolist() == ["007", "'=x", "8"]
        assert trials["regime"].tolist() == ["primed", "unprimed", "primed"]


def test_a_variable_that_one_source_lacks_is_missing_there(mixed):
    viewings = load_sources([mixed, shown_twice(cue=HALVES, duration_ms=200, regime="free")]).viewings
    assert viewings["answer"].tolist() == ["007", "=x", "8", "", ""]
    assert viewings["cue"].tolist() == ["", "", "", "a", "b"]


def test_saccades_and_samples_are_on_their_viewings_stimulus_and_clock(mixed):
    dataset = load_sources(mixed)
    saccades = dataset.saccades.query("regime == 'unprimed'")
    assert np.allclose(saccades[["start_x_px", "start_y_px"]], POINTS_PX[:2], atol=1)
    assert np.allclose(saccades["onset_ms"], [299, 659], atol=6)
    samples = dataset.viewing_samples("P01", before_ms=100).query("regime == 'unprimed'")
    assert (samples["time_ms"].min(), samples["time_ms"].max()) == (-99, 999)
    assert np.allclose(samples[["x_px", "y_px"]].iloc[-1], POINTS_PX[2], atol=2)


def test_the_course_of_saccades_is_derived_where_a_file_lacks_it(tmp_path):
    session = make_session()
    bare = dataclasses.replace(session, saccades=table("saccades", session.saccades.drop(columns=[*SACCADE_COURSE])))
    new, old = (load_sources(saved(one, tmp_path / f"{at}.h5")).saccades for at, one in enumerate((session, bare)))
    assert len(new) == 4
    pd.testing.assert_frame_equal(old, new.assign(peak_speed_deg_s=np.nan))


def test_a_misspelt_option_is_refused(mixed):
    with pytest.raises(TypeError, match="keep_repeat'"):
        load_sources(mixed, keep_repeat=True)

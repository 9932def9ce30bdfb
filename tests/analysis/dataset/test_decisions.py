"""Decisions after recording, and defaults that must not bias the results."""

import dataclasses
import shutil

import pandas as pd
import pytest
from typer.testing import CliRunner

import sketchgaze as sg
from sketchgaze.analysis.dataset.viewings import AT_ONSET
from sketchgaze.analysis.events.quality import judge
from sketchgaze.analysis.status import status
from sketchgaze.cli.main import app
from sketchgaze.experiment.displays.virtual import VirtualDisplay
from tests.experiment.rigged import run_rigged
from tests.studies import QUICK, small_study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = small_study(tmp_path_factory.mktemp("lab"), design={"participants": 3}, timing={"stimulus_ms": 1500})
    sg.simulate(study, faults={"P02": sg.Faults(loss=0.7)})
    return study.folder


def people(dataset):
    return sorted(set(sg.countable(dataset.fixations)["participant"]))


def table(**columns):
    rows = {"participant": ["a", "a", "a", "b", "b", "b"], "x_px": [1, 2, 3, 4, 5, 6], "duration_ms": 200.0} | columns
    sizes = {"stimulus_width_px": 100, "stimulus_height_px": 100, "px_per_degree": 10}
    return pd.DataFrame(rows).assign(stimulus="cat/1", category="cat", y_px=50, **sizes)


def test_each_decision_is_stated_as_a_departure_and_no_file_changes(study, tmp_path):
    before = {path: path.read_bytes() for path in study.rglob("*") if path.is_file()}
    flags = ["--exclude", "P03=fell asleep", "--exclusion", "max_trial_loss=0.9", "--threshold-deg-s", "45"]
    done = CliRunner().invoke(app, ["analyze", str(study), "--out", str(tmp_path), "--only", "ioc", *flags])
    assert done.exit_code == 0, done.exception
    assert set(pd.read_csv(tmp_path / "fixations_used.csv")["participant"]) == {"P01", "P02"}
    for text in (next(tmp_path.glob("methods.*")).read_text("utf-8"), (tmp_path / "report.html").read_text("utf-8")):
        assert "Departures from the protocol" in text and "Participant P03 was excluded: fell asleep." in text
        assert "max_trial_loss was 0.9, in place of 0.5" in text and "By the rules of the protocol" not in text
        assert "threshold of 45°/s, in place of an adaptive one" in text
    assert before == {path: path.read_bytes() for path in study.rglob("*") if path.is_file()}


def test_a_limit_decides_who_counts_and_the_protocols_own_is_no_departure(study):
    as_planned = sg.load_sources(study, exclusion={"max_trial_loss": 0.5})
    assert people(as_planned) == ["P01", "P03"] and not as_planned.departures
    assert people(sg.load_sources(study, exclusion={"max_trial_loss": 0.9})) == ["P01", "P02", "P03"]


def test_a_threshold_gives_what_detecting_the_file_again_gives(study, tmp_path):
    shutil.copytree(study / "stimuli", tmp_path / "stimuli")
    sg.detect(study / "sessions/P01.h5", tmp_path / "again.h5", threshold_deg_s=150)
    expected, decided = sg.load_sources(tmp_path / "again.h5"), {"threshold_deg_s": 150}
    found = sg.load_sources(study / "sessions/P01.h5", **decided)
    pd.testing.assert_frame_equal(found.fixations, expected.fixations)
    pd.testing.assert_frame_equal(found.saccades, expected.saccades)
    assert not found.saccades.equals(sg.load_sources(study / "sessions/P01.h5").saccades)
    exported = pd.read_csv(sg.export(study / "sessions/P01.h5", "csv", tmp_path / "csv", **decided) / "saccades.csv")
    assert exported["onset_ms"].tolist() == pytest.approx(sg.read_session(tmp_path / "again.h5").saccades["onset_ms"])


def test_a_tables_participant_can_be_excluded():
    dataset = sg.load_sources(table(), exclude={"b": "no glasses"})
    assert people(dataset) == ["a"]
    assert dataset.exclusions.to_numpy().tolist() == [["b", 0, "", "excluded after recording: no glasses"]]


@pytest.mark.parametrize(
    ("decision", "message"),
    [
        ({"exclude": {"B": "tired"}}, "Did you mean b"),
        ({"exclude": {"b": " "}}, "no reason for b"),
        ({"exclusion": {"max_loss": 0.8}}, "max_trial_loss"),
        ({"exclusion": {"max_trial_loss": 0.8}}, "acts on recorded sessions"),
        ({"threshold_deg_s": 30}, "acts on recorded sessions"),
        ({"threshold_deg_s": 0}, "`threshold_deg_s=` cannot be 0"),
        ({"keep_first_fixation": True, "drop_first_fixation": True}, "contradict"),
    ],
)
def test_a_decision_that_cannot_act_is_refused(decision, message):
    with pytest.raises(sg.InputError, match=message):
        sg.load_sources(table(), **decision)


def test_a_tables_fixation_that_began_before_the_onset_is_treated_as_a_sessions():
    rows = table(onset_ms=[-50, 170, 400, -450, -150, 70])
    assert sg.load_sources(rows).fixations["excluded"].tolist() == [AT_ONSET, "", "", AT_ONSET, AT_ONSET, ""]
    kept = sg.countable(sg.load_sources(rows, keep_first_fixation=True).fixations)
    assert kept["duration_ms"].tolist() == [150, 200, 200, 50, 200] and kept["onset_ms"].min() == 0


def test_where_a_table_does_not_show_it_the_methods_say_which_was_done(tmp_path, caplog):
    for drop, x_px, said in ((False, [1, 2, 3, 4, 5, 6], "was counted"), (True, [2, 3, 5, 6], "and left out")):
        caplog.clear()
        found = sg.analyze(table(), tmp_path, only="ioc", drop_first_fixation=drop)
        assert found.tables["fixations_used"]["x_px"].tolist() == x_px
        assert said in next(tmp_path.glob("methods.*")).read_text("utf-8")
        assert ("`drop_first_fixation=True` leaves it out" in caplog.text) != drop
        assert (f"2 of 6 fixations (33%) are left out: 2 {AT_ONSET}." in caplog.text) == drop


def test_a_report_marks_the_fixations_that_its_trials_cut(tmp_path):
    rows = {"TRIAL_INDEX": [1, 1, 1, 2, 2], "CURRENT_FIX_START": [7, 230, 500, 90, 400], "CURRENT_FIX_DURATION": 200}
    pd.DataFrame(rows).assign(CURRENT_FIX_X=50, CURRENT_FIX_Y=50).to_csv(tmp_path / "r.txt", sep="\t", index=False)
    options = sg.ImportOptions(geometry=sg.Geometry(screen_px=(800, 600)), participant="a")
    fixations = sg.import_fixations(tmp_path / "r.txt", options=options)
    assert fixations["excluded"].tolist() == [AT_ONSET, "", "", "", ""]
    assert fixations["clipped"].tolist() == [False, False, True, False, True]


@pytest.mark.parametrize(
    ("phase", "stall_ms", "excluded"), [("stimulus", 20_000, 1), ("cue", 900, 1), ("gray", 900, 0)]
)
def test_a_trial_that_was_not_shown_as_planned_is_excluded(tmp_path, phase, stall_ms, excluded):
    class Stalling(VirtualDisplay):
        """The program stands still before it takes the third trial's screen of this phase away."""

        shown = ()

        def draw(self, scene):
            if self.shown[-1:] == (phase,) and self.shown.count(phase) == 3:
                self.sleep_until(self.now_ms() + stall_ms)
            self.shown += (scene.kind,)

    session = run_rigged(study := small_study(tmp_path, timing=QUICK), Stalling).session
    assert status(study.folder)["exclusions"][0].count("duration") == excluded
    wrong = ["duration" in reason for reason in judge(session).reasons]
    assert wrong == [False, False, bool(excluded), *[False] * 5]
    lenient = dataclasses.replace(session, details=session.details | {"exclusion": '{"max_duration_error": 100}'})
    assert not any("duration" in reason for reason in judge(lenient).reasons)

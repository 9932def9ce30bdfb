"""Conditions, their balance, and edits of plan.csv."""

import hashlib
import re

import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import sketchgaze as sg
from sketchgaze.analysis.session.model import COLUMNS
from sketchgaze.protocols.dealing import plan_rows
from sketchgaze.protocols.methods import design_words
from sketchgaze.protocols.overview import describe
from sketchgaze.protocols.plan_checks import MEASURED
from sketchgaze.protocols.texts import screen_texts
from tests.protocols.changed import changed
from tests.stimuli.folders import write_images

IDS = [f"{category}/{n}" for category in ("cat", "cow", "dog", "pig") for n in range(6)]


@pytest.fixture(scope="module")
def stimuli(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("in"), IDS)


def rows_of(protocol, ids=IDS, seed=0):
    return plan_rows(pd.DataFrame({"stimulus": ids, "practice": False}), protocol, seed, str).reset_index(drop=True)


def spread(rows, by, column):
    """The largest difference, within a value of `by`, between how often the values of `column` occur."""
    counts = pd.crosstab([rows[name] for name in by], rows[column])
    return (counts.max(axis=1) - counts.min(axis=1)).max()


@settings(max_examples=15, deadline=None)
@given(st.lists(st.integers(3, 9), min_size=2, max_size=5), st.integers(1, 4), st.integers(0, 99))
def test_a_latin_square_is_even_over_people_stimuli_categories_and_answers(counts, groups, seed):
    ids = [f"c{category}/{n}" for category, count in enumerate(counts) for n in range(count)]
    rows = rows_of(changed("mixed", design={"groups": groups, "participants": 6 * groups}), ids, seed)
    assert not rows.duplicated(["participant", "stimulus"]).any()
    assert set(rows.groupby(["stimulus", "condition", "answer"]).size()) == {1}
    assert len(rows) == 6 * len(ids)
    assert spread(rows, ["participant"], "condition") <= 1
    assert spread(rows, ["participant", "category"], "condition") <= 1
    assert spread(rows, ["participant", "condition"], "answer") <= 1
    assert (rows["other_category"] != rows["category"]).all()
    cues = {"primed": rows["category"], "misled": rows["other_category"], "unprimed": ""}
    assert all((rows["cue"] == cue)[rows["condition"] == name].all() for name, cue in cues.items())
    assert ((rows["probe"] == rows["category"]) == (rows["answer"] == "f")).all()
    assert rows["gray_ms"].between(800, 1200).all() and rows["gray_ms"].nunique() > 20


def test_a_category_does_not_tell_the_answer():
    rows = rows_of(changed("mixed"), [id_ for id_ in IDS if id_[-1] < "3"])
    assert spread(rows, ["participant", "category"], "answer") == 1


def test_a_misleading_cue_is_never_the_right_word():
    rows = rows_of(changed("mixed", texts={"cues": {"cat": "pet", "dog": "pet"}}))
    assert set(rows["other_category"][rows["category"].isin(["cat", "dog"])]) == {"cow", "pig"}


def test_a_conditions_name_and_a_word_in_double_braces_arrive_as_meant(stimuli, tmp_path):
    conditions = {"0.50": {"cue": "{{x}}"}, "NA": {"cue": "y"}}
    study = sg.plan(stimuli, changed("primed", conditions=conditions), tmp_path / "study")
    assert set(study.plan["condition"] + study.plan["cue"]) == {"0.50{x}", "NAy"}


def test_no_misleading_cue_is_commoner_than_another_or_tells_the_category():
    misled = rows_of(changed("mixed", design={"participants": 36})).query("condition == 'misled'")
    assert spread(misled, ["participant"], "cue") <= 2
    pairs = misled.groupby(["category", "cue"]).size()
    assert len(pairs) == 12 and pairs.between(20, 28).all()  # 24 if it were exact.


@pytest.mark.parametrize(("groups", "people"), [(1, 6), (2, 6), (3, 9), (2, 3), (6, 18)])
def test_between_people_each_has_one_condition_and_each_group_has_all(groups, people):
    rows = rows_of(changed("mixed", design={"groups": groups, "participants": people, "conditions": "between"}))
    assert set(rows.groupby("participant")["condition"].nunique()) == {1}
    assert rows.groupby("condition")["participant"].nunique().tolist() == [people // 3] * 3
    assert people < 3 * groups or spread(rows, ["stimulus"], "condition") == 0


def test_between_people_practice_and_instructions_are_of_their_own_condition(stimuli, tmp_path):
    texts = {"instructions": "{if primed} Trust it.\n{if no primed} Do not.\n{gray_s} {practice_trials}"}
    design = {"conditions": "between", "participants": 9, "practice_trials": 2}
    study = sg.plan(stimuli, changed("mixed", design=design, texts=texts), tmp_path / "study")
    for who in study.participants:
        rows = study.rows_of(who)
        (condition,) = {row["condition"] for row in rows}
        expected = f"{'Trust it' if condition == 'primed' else 'Do not'}.\n0.8–1.2 2"
        assert screen_texts(study.protocol, rows)["instructions"] == expected
    assert "Each participant had one of primed, misled and unprimed" in design_words(study.protocol)


def test_a_memory_test_shows_again_what_this_person_studied():
    rows = rows_of(changed("memory"))
    for _, own in rows.groupby("participant"):
        study, old, new = (set(own["stimulus"][own["condition"] == name]) for name in ("study", "old", "new"))
        assert study == old == set(IDS) - new and len(new) == 12
        assert own["block"].tolist() == [1] * 12 + [2] * 24 and set(own["condition"][:12]) == {"study"}
    assert spread(rows, ["stimulus"], "condition") == 0


@pytest.mark.parametrize("name", ["mixed", "naming", "memory", "window"])
def test_a_template_needs_no_warning_and_a_replacement_gets_the_same_trials(name, stimuli, tmp_path, caplog):
    study = sg.plan(stimuli, name, tmp_path / "study")
    assert not caplog.text and "format_version = 2" in (study.folder / "study.toml").read_text()
    assert re.search(
        r"Condition \w+: 12 participants with (8|12) trials each; 24 sketches with [46] v", describe(study)
    )
    successor = sg.replace(study.folder, "P02")
    study = sg.open_study(study.folder)
    study.check_rows(successor)
    old, new = (pd.DataFrame(study.rows_of(who)).drop(columns="trial") for who in ("P02", successor))
    assert not old.equals(new)
    pd.testing.assert_frame_equal(*(one.sort_values(["block", "stimulus"], ignore_index=True) for one in (old, new)))


@pytest.mark.parametrize(("name", "digest"), [("primed", "89fb7a03fae3"), ("unprimed", "fbdccd256e90")])
def test_the_papers_plans_are_those_of_the_first_release(name, digest, stimuli, tmp_path):
    study = sg.plan(stimuli, changed(name, design={"groups": 2, "practice_trials": 1}), tmp_path / "study", seed=7)
    assert hashlib.sha256((study.folder / "plan.csv").read_bytes()).hexdigest()[:12] == digest
    assert "format_version = 1" in (study.folder / "study.toml").read_text()


@pytest.mark.parametrize(
    ("tables", "warning"),
    [
        ({"design": {"participants": 8}}, "multiple of 3"),
        ({"design": {"participants": 9, "groups": 2}}, "multiple of 6"),
        ({"design": {"participants": 6, "conditions": "between"}}, "has 2 participants. A comparison needs 3"),
        ({"phase": [{"name": "stimulus", "show": "picture", "ms": 900}]}, "needs your function"),
        ({"balanced": {"answer": ["f", "f"]}}, "right answer in 'question' is always 'f'"),
        ({"conditions": {"misled": {"cue": "", "block": 2}}}, "No block has both 'misled' and 'primed'"),
        ({"conditions": {"misled": {"cue": ""}, "primed": {"cue": ""}}}, "Nothing that a participant sees differs"),
        ({"phase": [{"name": "stimulus", "show": "stimulus", "ms": 300_000}], "conditions": None}, "takes about 154"),
    ],
)
def test_a_design_that_cannot_answer_is_warned_of(tables, warning, stimuli, tmp_path, caplog):
    sg.plan(stimuli, changed("mixed", **tables), tmp_path / "study")
    assert warning in caplog.text and len(caplog.records) == 1


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"conditions": {"misled": {"cues": "a"}}}, r"\[conditions.primed\] lacks `cues`"),
        ({"conditions": {"misled": {"cue": ["a", "b"]}}}, r"`conditions.misled.cue` is .* use \[balanced\]"),
        ({"conditions": {"misled": {"cue": "{other_categroy}"}}}, r"`cue`: there is no variable \{other_categroy\}"),
        ({"conditions": {"again": {"cue": "", "repeats": "primed"}}}, "earlier `block`"),
        ({"balanced": {"answer": ["f", "j", "f"]}}, "same number of values"),
        ({"balanced": {"cue": ["a", "b"]}}, "`cue` is set in two places"),
        ({"balanced": {"answer": ["f", "x"]}}, r"phase 'question': `correct` is 'x'"),
        ({"balanced": {"window_deg": [0, 5]}}, r'would change nothing.*`window_deg = "\{window_deg\}"`'),
        ({"balanced": {"question_rt_ms": [1, 2]}}, "something that a session measures"),
        ({"balanced": {"stimulus_ms": [500, 900]}}, r'would change nothing.*`ms = "\{stimulus_ms\}"`'),
        ({"phase": [{"name": "stimulus", "show": "stimulus", "ms": 900}]}, "'cue' .* would change nothing"),
        ({"phase": [{"name": "stimulus", "show": "text", "text": "{cue}", "ms": 900}]}, "exactly one phase"),
    ],
)
def test_a_mistake_in_the_variables_is_refused(tables, message, stimuli, tmp_path):
    with pytest.raises(sg.InputError, match=message):
        sg.plan(stimuli, changed("mixed", **tables), tmp_path / "study")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "message"), [("mixed", "two categories or more"), ("naming", "these images have none")]
)
def test_images_without_categories_cannot_be_asked_about(name, message, tmp_path):
    flat = write_images(tmp_path / "in", ["a/1", "a/2"]) / "a"
    with pytest.raises(sg.InputError, match=message):
        sg.plan(flat, name, tmp_path / "study")


def test_the_reserved_names_are_those_of_a_session():
    assert set(MEASURED) == {*COLUMNS["trials"], "exposed", "excluded"} - {"block", "stimulus", "category"}


def test_an_edit_of_the_plan_is_used_or_refused(stimuli, tmp_path):
    study = sg.plan(stimuli, changed("mixed", design={"practice_trials": 0}), tmp_path / "study")
    row = study.rows.query("condition == 'primed' and answer == 'f'").iloc[0]

    def edited(**cells):
        rows = study.rows.astype(object)
        rows.loc[row.name, list(cells)] = list(cells.values())
        rows.to_csv(study.folder / "plan.csv", index=False, sep=";")
        (again := sg.open_study(study.folder)).check_rows("P01")
        return again.protocol.trial_phases(again.rows_of("P01")[row["trial"] - 1])

    phases = edited(condition="misled", cue="yak", other_category="yak", gray_ms=801, note="x")
    assert (phases[0].text, phases[-1].ms) == ("yak", 801)
    for cells, message in [
        ({"condition": "unprimed"}, "in the condition 'unprimed' this trial must have cue ''"),
        ({"cue": "yak"}, f"must have cue '{row['category']}'"),
        ({"condition": "Primed"}, "'Primed' is none of"),
        ({"answer": "j"}, r"probe and answer cannot be had from \[balanced\]"),
        ({"other_category": row["category"]}, "own category"),
        ({"note": "{other_category}"}, "only `plan` fills in"),
        ({"gray_ms": 5000}, "outside the range"),
        ({"gray_ms": "long"}, "valid number"),
    ]:
        with pytest.raises(sg.InputError, match=f"plan.csv, participant 'P01', trial {row['trial']}: .*{message}"):
            edited(**cells)
    with pytest.raises(sg.InputError, match=r"'Stimulus ms' of .* would change nothing"):
        edited(**{"Stimulus ms": 500})

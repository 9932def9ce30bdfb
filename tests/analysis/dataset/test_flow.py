"""One count of what is left out, which adds up and which every part of the results shares."""

import dataclasses
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import sketchgaze as sg
from sketchgaze.analysis.dataset import flow as steps
from sketchgaze.analysis.dataset.flow import rules_for
from sketchgaze.analysis.dataset.viewings import AT_ONSET, OFF_STIMULUS
from sketchgaze.analysis.events.quality import breach
from sketchgaze.protocols.model import ExclusionRules
from tests.analysis.report.tables import fixation_table, section, words
from tests.analysis.session.made import make_session, make_study, record, saved, with_trials

CATEGORIES = ("cat", "dog", "fish", "owl")
TRIAL = np.arange(1, 9)
SUMMARY = "4 of 10 participants count, with 21 of their 29 trials and 40 of the 63 fixations in those."


def spoiled(drift=(), practice=(), repeats=(), interrupted=(), unshown=(), narrow=()):
    """An edit of a session of eight trials, each named by its number. A narrow stimulus misses two of three points."""

    def edit(session):
        among, trials = lambda numbers: np.isin(TRIAL, numbers), session.trials
        session = with_trials(
            practice=among(practice),
            repeat=among(repeats),
            status=np.where(among(interrupted) | among(unshown), "interrupted", "done"),
            onset_ms=trials["onset_ms"].mask(among(unshown)),
            width_px=np.where(among(narrow), 90, 800),
        )(session)
        drift_deg = np.where(among(drift), 2 + TRIAL / 10, 0.3)
        return dataclasses.replace(session, quality=session.quality.assign(drift_deg=drift_deg))

    return edit


@pytest.fixture(scope="module")
def messy(tmp_path_factory):
    """Each sound trial has three fixations, of which the first was in progress at the onset."""
    folder = tmp_path_factory.mktemp("messy")
    study = make_study(folder / "study", categories=CATEGORIES, participants=9)
    record(study, "P01", spoiled(practice=[1], narrow=[2]))
    record(study, "P02", spoiled(drift=[2, 3, 4], repeats=[8]), lost_trials=[1, 2])
    record(study, "P03", spoiled(drift=[1, 2, 3]), lost_trials=[4, 5])
    record(study, "P04", spoiled(interrupted=[6], unshown=[7, 8]), complete=False)
    for participant in ("P05", "P06", "P07"):
        record(study, participant, lost_trials=[3])
    record(study, "P09", pilot=True)
    sg.withdraw(study.folder, "P06")
    assert sg.replace(study.folder, "P05", yes=True) == "P10"
    record(sg.open_study(study.folder), "P10", spoiled(drift=[5], repeats=[5]), lost_trials=[6])
    return study.folder


@pytest.fixture(scope="module")
def out(messy):
    sg.analyze(messy, messy.with_name("out"), only="compare,ioc", exclude={"P07": "fell asleep"})
    return messy.with_name("out")


def read(out, name):
    return pd.read_csv(out / f"{name}.csv", keep_default_na=False)


def test_a_messy_study_has_the_known_flow(out):
    assert read(out, "flow").drop(columns="pilot").to_numpy().tolist() == [
        ["participants", "planned", 0, 10],
        ["participants", "never recorded", 2, 8],
        ["participants", "withdrew", 1, 7],
        ["participants", "excluded by rule", 1, 6],
        ["participants", "excluded after recording", 1, 5],
        ["participants", "replaced", 1, 4],
        ["trials", "shown", 0, 29],
        ["trials", "interrupted", 1, 28],
        ["trials", "repeat of a sketch already seen", 2, 26],
        ["trials", "data loss over 50%", 3, 23],
        ["trials", "drift over 2°", 2, 21],
        ["fixations", "detected", 0, 63],
        ["fixations", AT_ONSET, 21, 42],
        ["fixations", OFF_STIMULUS, 2, 40],
    ]
    assert len(read(out, "fixations_used")) == 40 and (read(out, "viewings")["excluded"] == "").sum() == 21
    assert Counter(read(out, "exclusions")["rule"]) == {
        "pilot": 1,
        "excluded by rule": 1,
        "excluded after recording": 1,
        "replaced": 1,
        "interrupted": 1,
        "repeat of a sketch already seen": 2,
        "data loss over 50%": 3,
        "drift over 2°": 2,
        steps.WITH_PARTICIPANT: 5 + 1 + 1,
    }
    assert len(read(out, "fixations_excluded_by_reason")) <= 6


def test_the_page_the_methods_and_the_terminal_give_the_same_numbers(messy, out, caplog):
    sg.load_sources(messy, exclude={"P07": "fell asleep"})
    assert SUMMARY in caplog.text and all(SUMMARY in section(out, name) for name in ("data", "notes"))
    for said in (
        "Of 10 participants planned, 2 were never recorded, 1 withdrew, 1 was excluded by rule, 1 was excluded after "
        "recording and 1 was replaced. The analyses are of 4 participants.",
        "Of the analysed participants' 29 trials, 8 (27.6%) were excluded: interrupted (1), repeat of a sketch already "
        "seen (2), data loss over 50% (3) and drift over 2° (2). That left 21.",
        "Of the 63 fixations in the analysed trials, 23 (36.5%) were left out",
        "No fixation remained in 1 analysed trial.",
        "completed trials in a session was 5 to 8",
    ):
        assert said in (out / "methods.txt").read_text("utf-8")


def test_the_summary_says_who_was_only_planned(out):
    assert f"{SUMMARY} Of those in the plan, 2 were never recorded." in section(out, "summary")


def test_the_summary_names_a_condition_that_lost_every_trial(tmp_path):
    rows = fixation_table(stimuli=2).assign(condition=lambda rows: rows["stimulus"].str[-1].map({"0": "x", "1": "y"}))
    sg.analyze(rows.assign(excluded=np.where(rows["condition"] == "y", "late", "")), tmp_path, only="compare")
    assert "No trial counts in the condition “y”." in section(tmp_path, "summary")


def test_the_excluded_are_called_so_and_every_reason_is_on_the_page(out):
    page = section(out, "data")
    assert "flagged" not in page and "Data loss over 50% P02 (2) and P10 (1) −3" in page
    for said in (
        "P03 is excluded: more than 50% of",
        "P05 is excluded: replaced by P10.",
        "P07 is excluded after recording: fell asleep.",
    ):
        assert said in page
    for row in read(out, "exclusions").itertuples():
        assert " ".join(f"{row.participant} {row.trial or 'all'} {row.stimulus} {row.reason}".split()) in page
    people = read(out, "quality_by_participant")
    assert people["participant"][people["excluded"] != ""].tolist() == ["P03", "P05", "P07"]


def test_whoever_withdrew_is_counted_and_never_named(out):
    assert "P06" not in words(out / "report.html")
    assert not [path.name for path in out.glob("*.[ctj]*") if "P06" in path.read_text("utf-8")]


def test_the_worst_participant_is_named_and_comes_first(out):
    page = section(out, "data")
    assert (
        "P02 has the worst data of those who count: 4 of 8 trials broke a rule (data loss over 50.0% in 2 of 8" in page
    )
    listed = page[page.index("By participant") :]
    assert listed.index("P03 excluded 8 5") < listed.index("P02 8 4") < listed.index("P04 unfinished 5 0")


def test_in_a_clean_study_the_worst_is_the_one_nearest_to_a_limit(tmp_path):
    paths = []
    for name, drift_deg in (("A", 0.2), ("B", 1.7), ("C", 0.4)):
        session = make_session(participant=name)
        session = dataclasses.replace(session, quality=session.quality.assign(drift_deg=drift_deg))
        paths.append(saved(session, tmp_path / f"{name}.h5"))
    sg.analyze(paths, tmp_path / "out", only="parts")
    said = "B has the worst data: a drift of 1.70°, where the median is 0.40° and the limit is 2.00°."
    assert said in section(tmp_path / "out", "data")


def test_one_file_of_a_study_does_not_make_the_others_unrecorded(messy):
    assert "never recorded" not in sg.load_sources(messy / "sessions" / "P01.h5").absent


def test_someone_who_is_missing_from_one_of_two_joined_studies_is_enrolled_once(tmp_path):
    studies = [make_study(tmp_path / name, name) for name in ("primed", "unprimed")]
    record(studies[0], "P01")
    record(studies[0], "P02", lost_trials=[1, 2, 3])
    record(studies[1], "P02")
    folders = [study.folder for study in studies]
    assert sg.load_sources(folders).flow.participants.start == 6
    flow = sg.load_sources(folders, same_person=["primed=unprimed"]).flow
    assert (flow.participants.start, flow.participants.analysed) == (3, 2)
    assert flow.trials.steps == [(steps.WITH_SESSION, 4, {"primed/P02": 4})]


def test_a_study_that_everyone_left_still_counts_its_withdrawals(tmp_path):
    studies = [make_study(tmp_path / name, name, participants=2) for name in ("primed", "unprimed")]
    for study in studies:
        for participant in study.participants:
            record(study, participant)
    for participant in studies[0].participants:
        sg.withdraw(studies[0].folder, participant)
    folders = [study.folder for study in studies]
    dataset = sg.load_sources(folders)
    assert dataset.flow.participants.steps == [(steps.WITHDREW, 2, {})] and dataset.flow.participants.analysed == 2
    assert set(dataset.viewings["participant"]) == {"P01", "P02"}
    for to in ("csv", "bids"):
        sg.export(folders, to, tmp_path / to)


def test_a_fixation_that_is_kept_from_the_onset_on_has_no_whole_duration(messy):
    usual, kept = (sg.load_sources(messy, keep_first_fixation=keep).fixations for keep in (False, True))
    assert kept["clipped"].equals(usual["clipped"] | (usual["fixation_index"] == 1))
    rows = fixation_table(stimuli=1).assign(onset_ms=lambda rows: rows.index % 4 * 600 - 10)
    assert sg.load_sources(rows, keep_first_fixation=True).fixations["clipped"].tolist()[:4] == [True] + [False] * 3


def test_an_exported_table_has_the_steps_of_its_sessions(messy, tmp_path):
    sg.export(messy, "csv", tmp_path)
    recorded, exported = (sg.load_sources(source).flow for source in (messy, tmp_path / "fixations.csv"))
    assert exported.participants.steps == recorded.participants.steps[2:] and exported.fixations == recorded.fixations
    assert exported.trials.steps == recorded.trials.steps[1:]  # An interrupted trial is no viewing.


def test_every_value_that_breaks_a_rule_is_counted_under_that_rule():
    rules = ExclusionRules(max_trial_loss=0.1, max_precision_rms_deg=0.25, max_off_stimulus=0, max_onset_error_ms=20)
    for measure, rule in {
        "loss": "data loss over 10%",
        "accuracy_deg": "validation error over 2°",
        "precision_rms_deg": "RMS noise over 0.25°",
        "off_stimulus": "fixations off the stimulus over 0%",
        "onset_error_ms": "onset error over 20 ms",
        "duration_error": "error in a screen's duration over 10%",
    }.items():
        assert set(rules_for(breach(measure, value, rules) for value in (21.5, 300)).values()) == {rule}


def test_a_tables_own_reasons_are_kept_unless_they_are_many():
    assert rules_for(["blink 1", "blink 2"]) == {"blink 1": "blink 1", "blink 2": "blink 2"}
    assert set(rules_for(f"blink at {ms} ms" for ms in range(50)).values()) == {"blink at … ms"}
    assert list(rules_for("aabcdefgh").values()) == [*"abcde", *["other reasons"] * 3]


@pytest.mark.parametrize("seed", range(8))
def test_any_flow_adds_up_and_agrees_with_the_tables(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def chance(share):
        return rng.random() < share

    def trials(share):
        return TRIAL[rng.random(8) < share]

    study, people = make_study(tmp_path / "study", categories=CATEGORIES, participants=5), ["a", "b", "c"]
    for who in study.participants:
        if who == "P01" or chance(0.8):
            kinds = ("drift", "practice", "repeats", "interrupted", "unshown", "narrow")
            record(study, who, spoiled(**{kind: trials(0.15) for kind in kinds}), lost_trials=trials(rng.random() / 2))
            if who != "P01" and chance(0.2):
                study.withdrawal_path(who).touch()
            else:
                people.append(who)
    rows = fixation_table(("cat", "dog"), stimuli=2).assign(
        regime="free", onset_ms=lambda rows: rows.index % 4 * 600 - 10
    )
    rows["excluded"] = [f"blink {rng.integers(20)}" * chance(seed / 8) for _ in rows.index]
    rows.loc[rng.random(len(rows)) < 0.2, "x_px"] = -1
    options = {"exclude": {who: "asleep; twice" for who in people if chance(0.2)}, "keep_repeats": chance(0.5)}
    options |= {"window": (0, 600) if chance(0.5) else None, "keep_first_fixation": chance(0.5)}
    dataset = sg.load_sources([study.folder, rows], **options)

    flow, used, viewings = dataset.flow, sg.countable(dataset.fixations), dataset.viewings
    counted = viewings[viewings["excluded"] == ""]
    table = flow.table().groupby("unit", sort=False)
    assert (table["remaining"].first() - table["left_out"].sum()).equals(table["remaining"].last())
    assert table["remaining"].last().tolist() == [counted["participant"].nunique(), len(counted), len(used)]
    assert flow.participants.start == 5 + 3 and set(flow.reasons) == set(people) - set(counted["participant"])
    assert flow.empty_trials == len(counted) - used["viewing"].nunique()
    assert flow.fixations.start == len(dataset.fixations.merge(counted[["participant", "stimulus"]]))
    listed = dataset.exclusions.assign(rule=flow.rules)
    theirs = listed[listed["participant"].isin(counted["participant"])]
    assert Counter(theirs["rule"]) == {step.rule: step.left_out for step in flow.trials.steps}
    whole = listed[listed["stimulus"] == ""]
    by_rule = {step.rule: step.left_out for step in flow.participants.steps}
    assert Counter(whole["rule"]).items() <= by_rule.items()

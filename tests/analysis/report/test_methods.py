"""The methods text, the pilot mark and the quoted values say only what is known."""

import dataclasses
from unittest import mock

import pytest

from sketchgaze.analysis.analyze import analyze
from sketchgaze.analysis.report.methods import methods_text
from sketchgaze.analysis.report.results import Results
from sketchgaze.analysis.session.model import table
from sketchgaze.analysis.stats.weighted import CROSS_VALIDATED
from sketchgaze.errors import InputError
from tests.analysis.report.tables import fixation_table, words
from tests.analysis.session.made import make_session, make_study, record, saved
from tests.protocols.changed import changed


def methods(source, out, **options):
    analyze(source, out, **{"only": "parts"} | options)
    return (out / "methods.txt").read_text(encoding="utf-8")


def calibrated(session):
    rows = [(1, False, 3.0), (2, True, 0.4), (2, True, 0.4), (3, True, 0.6)]
    attempts = [{"attempt": n, "kind": "calibration", "accepted": ok, "mean_error_deg": deg} for n, ok, deg in rows]
    return dataclasses.replace(session, calibrations=table("calibrations", attempts))


def answer(study, participant, text):
    study.intake_path(participant).parent.mkdir(exist_ok=True)
    study.intake_path(participant).write_text(text)


def test_a_study_is_described_as_recorded(tmp_path):
    study = make_study(tmp_path / "study", participants=4)
    for participant in ("P01", "P02", "P03"):
        record(study, participant, calibrated)
    record(study, "P04", lost_trials=(1, 2, 3, 4))
    text = methods(study.folder, tmp_path / "out", only="ioc", sigma_deg=0.5, keep_first_fixation=True)
    for fact in (
        "3 participants.",
        "EyeLink tracker at 500 Hz (left eye)",
        "1280 × 1024 px (376 × 301 mm); at a viewing distance of 600 mm",
        "a cue for the category (2 s), the stimulus (3 s) and a gray screen (2 s)",
        "measured to last 1,000 ms",
        "6 accepted calibrations of 3 sessions had a mean validation error of 0.50° (range 0.40 to 0.60°)",
        "Of 4 participants enrolled, 1 was excluded by rule.",
        "onset was clipped to it",
        "(SD 0.5°)",
    ):
        assert fact in text
    assert "PsychoPy" not in text and "refreshed" not in text and "Category prediction" not in text


def test_intake_counts_only_those_who_are_analysed(tmp_path):
    study = make_study(tmp_path / "study", participants=7)
    for participant in study.participants:
        record(study, participant, lost_trials=(1, 2, 3, 4) if participant == "P07" else ())
    for participant, age in {"P01": 20, "P02": 31, "P03": 22, "P04": 22, "P05": 25, "P07": 77}.items():
        answer(study, participant, f"age = {age}")
    said = "6 participants. Age was 20 to 31 years, mean 24.0, among the 5 who gave it."
    assert said in methods(study.folder, tmp_path / "out")


@pytest.mark.parametrize(("text", "message"), [("age = ", "not valid TOML"), ('age = "old"', "age is 'old'")])
def test_a_faulty_intake_file_is_named(tmp_path, text, message):
    study = make_study(tmp_path / "study")
    record(study, "P01")
    answer(study, "P01", text)
    with pytest.raises(InputError, match=f"P01.toml.*{message}"):
        methods(study.folder, tmp_path / "out")


def test_a_rule_that_had_nothing_to_measure_is_not_passed_off_as_a_check(tmp_path):
    study = make_study(tmp_path / "study")
    record(study, "P01", calibrated)
    assert "Drift was not measured in any session." in methods(study.folder, tmp_path / "out")


def test_a_pilot_beside_people_is_no_excluded_participant(tmp_path):
    paths = [saved(make_session(participant=name, pilot=name == "B"), tmp_path / f"{name}.h5") for name in "AB"]
    text = methods(paths, tmp_path / "out")
    assert "\nThe analyses are of 1 participant.\n" in text and "Of 2 trials, none was excluded." in text


def test_a_pilot_study_beside_a_table_is_no_part_of_what_is_described(tmp_path):
    study = make_study(tmp_path / "study")
    record(study, "P01", pilot=True, lost_trials=[1])
    study.withdrawal_path("P02").touch()
    rows = fixation_table().assign(excluded="")
    rows.loc[:3, "excluded"] = "looked away"
    text = methods([study.folder, rows], tmp_path / "out", only="ioc")
    assert text == methods(rows, tmp_path / "alone", only="ioc")
    assert "Of 45 trials, 1 (2.2%) was excluded: looked away. That left 44." in text


@pytest.mark.parametrize(
    ("options", "said", "unsaid"),
    [
        ({"only": "maps"}, "with Fisher's interval", "Satterthwaite"),
        ({"only": "ioc"}, "Satterthwaite", "A category's map"),
        ({"only": "categories", "models": "paper"}, "marginalised by subtracting", "hotspot"),
        ({"only": "ioc", "keep_first_fixation": True}, "clipped to the stimulus's onset", "stimulus was left out"),
    ],
)
def test_only_what_was_done_is_described(tmp_path, options, said, unsaid):
    rows = fixation_table()
    rows = rows.assign(onset_ms=rows.index % 4 * 600 - 700)[(rows.index % 4 < 3) | (rows["category"] == "cat")]
    with mock.patch("sketchgaze.analysis.analyze.write_report") as write:
        analyze(rows, tmp_path, **options)
    text = " ".join(methods_text(Results(write.call_args.args[0])).values())
    assert said in text and unsaid not in text


def test_each_approximation_is_stated_where_it_was_used(tmp_path, monkeypatch):
    options = {"only": "ioc,categories,parts", "models": "paper,majority"}
    text = methods(fixation_table(), tmp_path, **options)
    assert f"widened {CROSS_VALIDATED**0.5} times" in text and "stratified sample" not in text and "copies" not in text
    monkeypatch.setattr("sketchgaze.analysis.maps.congruency.EXACT_UP_TO", 100)
    text = methods(fixation_table(), tmp_path, **options | {"models": "pmap"})
    assert "stratified sample" in text and "50 copies" in text and "widened 1" not in text


def test_a_sample_of_test_sequences_is_stated(tmp_path, monkeypatch):
    monkeypatch.setattr("sketchgaze.analysis.parts.evaluation.MOST_DTW_TESTS", 2)
    assert "scored on at most 2 test sequences" in methods(fixation_table(), tmp_path, models="dtw")


def test_nothing_is_invented_for_a_table(tmp_path):
    text = methods(fixation_table().drop(columns="duration_ms"), tmp_path, only="ioc")
    assert "does not state the apparatus" in text and "of equal weight" in text
    assert not any(word in text for word in ("Hz", "Age", "velocity", "screen", "onset"))


def test_sessions_that_differ_are_each_described(tmp_path):
    theirs = make_session(participant="B", tracker="other", rate_hz=float("nan"), eye="unknown")
    theirs.details.update(detector='{"source": "tracker"}', geometry_assumed=True)
    paths = [saved(make_session(participant="A"), tmp_path / "a.h5"), saved(theirs, tmp_path / "b.h5")]
    text = methods(paths, tmp_path / "out")
    assert "In 1 session, gaze was imported." in text and "In 1 session, the screen was assumed to be" in text
    assert "In 1 session, fixations were those that the tracker's own software detected." in text
    assert "No validation of a calibration was stored." in text and "A trial showed" not in text


@pytest.mark.parametrize(("tracker", "word"), [("simulated", "simulated"), ("replay", "replayed"), ("mouse", "mouse")])
def test_the_mark_names_the_kind_of_pilot(tmp_path, tracker, word):
    path = saved(make_session(tracker=tracker, pilot=True), tmp_path / "pilot.h5")
    assert f"PILOT DATA: {word} " in methods(path, tmp_path / "out")


@pytest.mark.parametrize(("stimulus_ms", "quoted"), [(3000, True), (2500, False)])
def test_the_papers_values_are_quoted_only_for_its_protocol(tmp_path, stimulus_ms, quoted):
    study = make_study(tmp_path / "study")
    protocol = changed(timing={"stimulus_ms": stimulus_ms}).model_dump_json()
    for participant in study.participants:
        record(study, participant, lambda one: dataclasses.replace(one, details=one.details | {"protocol": protocol}))
    analyze(study.folder, tmp_path / "out", only="categories", models="paper")
    assert ("Paper (quoted)" in words(tmp_path / "out" / "report.html")) == quoted
    assert ("37.2% (quoted)" in words(tmp_path / "out" / "figures" / "figure6_primed.svg")) == quoted


def test_a_table_that_only_calls_itself_primed_gets_no_quoted_values(tmp_path):
    analyze(fixation_table().assign(regime="primed"), tmp_path, only="categories", models="paper")
    assert "quoted" not in words(tmp_path / "report.html")
    assert {path.name for path in tmp_path.glob("figures/figure6*")} == {"figure6_primed.pdf", "figure6_primed.svg"}

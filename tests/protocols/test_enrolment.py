"""Adding participants to a study, also under a lab's own ids."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from typer.testing import CliRunner

import sketchgaze as sg
from sketchgaze.analysis.status import describe_status
from sketchgaze.cli.main import app
from sketchgaze.protocols import enrolment
from sketchgaze.protocols.overview import describe_balance
from tests.protocols.changed import changed
from tests.stimuli.folders import write_images
from tests.studies import QUICK, small_study

IDS = [f"{category}/{n}" for category in ("cat", "cow", "dog") for n in range(4)]
ALTERNATIVES = "stimulus,block,condition,cue,word id,size\n" + "".join(
    f"{id_},{'learn' if at % 2 else 'test'},{condition},{cue},00{at},0.{at}0\n"
    for at, id_ in enumerate(IDS[:9], 1)
    for condition, cue in (("same", "{category}"), ("other", "größe"))
)


@pytest.fixture(scope="module")
def stimuli(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("in"), IDS)


@pytest.fixture(scope="module")
def template(stimuli, tmp_path_factory):
    protocol = changed("mixed", design={"groups": 2, "participants": 3, "practice_trials": 1})
    return sg.plan(stimuli, protocol, tmp_path_factory.mktemp("enrol") / "study").folder


@pytest.fixture
def study(template, tmp_path):
    return shutil.copytree(template, tmp_path / "study")


def rows_of(folder):
    return sg.open_study(folder).rows


@pytest.mark.parametrize(
    ("base", "design", "trials"),
    [
        ("primed", {"practice_trials": 1}, None),
        ("unprimed", {"groups": 5}, None),
        ("mixed", {"groups": 2, "practice_trials": 1}, None),
        ("mixed", {"groups": 2, "practice_trials": 0, "conditions": "between"}, None),
        ("memory", {}, None),
        ("primed", {"groups": 2}, ALTERNATIVES + "dog/3,practice,same,x,1,0.1\n"),
        ("primed", {"groups": 1, "conditions": "between"}, ALTERNATIVES),
    ],
    ids=["primed", "unprimed", "within", "between", "blocks", "list", "list between"],
)
def test_enrolling_gives_what_a_larger_plan_would_have(stimuli, tmp_path, caplog, base, design, trials):
    if trials:
        (trials_path := tmp_path / "trials.csv").write_text(trials, encoding="utf-8")
    small, large = (
        sg.plan(
            stimuli, changed(base, design=design | {"participants": n}), tmp_path / str(n), 3, trials and trials_path
        )
        for n in (3, 14)
    )
    caplog.clear()
    assert sg.enrol(small.folder) + sg.enrol(small.folder, 10) == large.participants[3:] and not caplog.text
    drawn = ["gray_ms", "other_category", "probe", *["cue"] * (base == "mixed")]
    pd.testing.assert_frame_equal(*(rows_of(one.folder).drop(columns=drawn, errors="ignore") for one in (small, large)))
    pd.testing.assert_frame_equal(rows_of(small.folder)[: len(small.rows)], small.rows)


def test_an_exact_list_starts_over_without_its_notes_on_people(stimuli, tmp_path, caplog):
    (tmp_path / "list.csv").write_text("participant,stimulus,age\n1,cat/1,20\n1,cat/0,20\n2,dog/0,30\n2,dog/1,30\n")
    folder = sg.plan(stimuli, "unprimed", tmp_path / "study", trials=tmp_path / "list.csv").folder
    sg.enrol(folder, participant="A"), sg.enrol(folder, 2)
    rows = rows_of(folder)[4:]
    assert rows.groupby("participant")["stimulus"].sum().to_dict() == {
        "A": "cat/1cat/0",
        "P03": "dog/0dog/1",
        "P04": "cat/1cat/0",
    }
    assert rows["age"].isna().all() and "has no age for A" in caplog.text


def test_the_command_says_how_the_balance_stands(study):
    said = CliRunner().invoke(app, ["enrol", str(study)]).output
    assert "Enrolled P04.\nParticipants: 4\nViewers per sketch: 2 for 12 sketches" in said and "Enrol 2 more" in said
    said = CliRunner().invoke(app, ["enrol", str(study), "--count", "2"]).output
    assert said.count("12 sketches with 1 viewings each") == 3 and "The rotation is complete" in said
    sg.withdraw(study, "P02")
    assert "P02 withdrew" in (said := describe_balance(sg.open_study(study))) and "complete" not in said


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ("007 1e3 1E-3 0x1F inf 12345678901", "for a number"),
        ("NA nan None null", "missing value"),
        ("TRUE f", "truth value"),
        ("MAR1 sept2 1-2 3-Dec 2024-01-05", "for a date"),
        ("CON nul com1 Lpt9", "Windows"),
        (f"../x a.b Jörg =1 -1 a,b {'a' * 33}", "Latin letters"),
        ("p01 P1 P001 ab12 AB012", "would be taken for it"),
        ("P01 P02 P03 AB12 X9", "never given out again"),
    ],
)
def test_an_id_that_would_be_changed_or_confused_is_refused(study, ids, message):
    sg.withdraw(study, "P02"), sg.replace(study, "P03", by="AB12")
    (study / "sessions/X9.withdrawn").write_text("from another copy")
    before = [(study / name).read_bytes() for name in ("plan.csv", "study.toml")]
    for id_ in ids.split():
        with pytest.raises(sg.InputError, match=message):
            sg.enrol(study, participant=id_)
    assert before == [(study / name).read_bytes() for name in ("plan.csv", "study.toml")]


@pytest.mark.parametrize("options", [{"count": 0}, {"count": 10_000}, {"count": 2, "participant": "A"}])
def test_a_count_that_makes_no_sense_is_refused(study, options):
    with pytest.raises(sg.InputError, match="`count=`"):
        sg.enrol(study, **options)


def test_a_labs_own_ids_go_through_a_whole_study(tmp_path):
    design = {"groups": 4, "participants": 1, "breaks": 0}
    study = small_study(tmp_path, timing=QUICK, design=design, calibration={"points": 5}).folder
    ids = ["101", "2", "sub-2", "VisionLab_2027_subject-10"]
    for id_ in ids:
        sg.enrol(study, participant=id_)
    sg.simulate(study)
    (study / "sessions/.partial-0123abcd-sub-2.h5").write_text("being saved")
    assert [path.name for path in sg.withdraw(study, "2").erased] == ["2.h5"]
    exported = sg.read_fixation_table(sg.export(study, "csv", tmp_path / "out") / "fixations.csv")
    assert set(exported["participant"]) == {"P01", *ids} - {"2"}
    assert sg.status(study)["participant"].tolist() == ["P01", "2", "101", *ids[2:]]


def test_the_successor_of_someone_who_withdrew_is_never_called_spare(study):
    sg.withdraw(study, "P02"), sg.replace(study, "P02")
    with pytest.raises(sg.InputError, match=r"P02 withdrew.*Run P04"):
        sg.replace(study, "P02", undo=True)


def test_undoing_a_replacement_makes_spares_of_all_who_followed(study, template):
    assert [sg.replace(study, "P01"), sg.replace(study, "P04")] == ["P04", "P05"]
    assert sg.replace(study, "P01", undo=True) == "P05"
    now, planned = (describe_balance(sg.open_study(one)).splitlines() for one in (study, template))
    assert now[0].startswith("Participants: 3") and now[1:] == planned[1:]
    for _ in ("not started", "withdrawn"):
        table = sg.status(study)
        assert table["participant"][table["spare"]].tolist() == ["P04", "P05"]
        assert "0 of 3 people" in describe_status(table) and set(table["next_step"]) == {""}
        sg.withdraw(study, "P05")


def test_enrolments_at_the_same_time_get_their_own_ids_and_places(study):
    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(sg.enrol, [study] * 3)) == [["P04"], ["P05"], ["P06"]]
    assert sg.open_study(study).enrolled == {"P04": 4, "P05": 5, "P06": 6}


@pytest.mark.parametrize("killed_in", ["write_study_file", "write_table", "Marker.write"])
def test_a_kill_half_way_enrols_wholly_or_not_at_all(study, template, tmp_path, monkeypatch, killed_in):
    def kill(*_):
        raise KeyboardInterrupt

    sg.enrol(whole := shutil.copytree(template, tmp_path / "whole"), 2)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(f"{enrolment.__name__}.{killed_in}", kill)
        sg.enrol(study, 2)
    pd.testing.assert_frame_equal(rows_of(study), rows_of(template if killed_in == "write_study_file" else whole))


def test_merged_copies_keep_everyone_with_the_trials_that_they_had(study, template, tmp_path):
    other = shutil.copytree(template, tmp_path / "other")
    sg.enrol(study, participant="AB"), sg.enrol(other, participant="CD"), sg.enrol(other, participant="EF")
    sg.replace(other, "CD", by="GH")
    shutil.copytree(other / "sessions", study / "sessions", dirs_exist_ok=True)
    merged = sg.open_study(study)
    for who in ("CD", "EF", "GH"):
        assert merged.rows_of(who) == sg.open_study(other).rows_of(who)
    sg.enrol(study, participant="IJ")
    assert sg.open_study(study).enrolled == {"AB": 4, "CD": 4, "EF": 5, "IJ": 6}
    assert "gave out the same place" in describe_balance(sg.open_study(study))


def test_an_id_that_one_copy_enrolled_and_another_made_a_successor_leaves_a_place_to_fill(study, template, tmp_path):
    other = shutil.copytree(template, tmp_path / "other")
    assert sg.enrol(study) == [sg.replace(other, "P01")]
    shutil.copytree(other / "sessions", study / "sessions", dirs_exist_ok=True)
    assert "replace" in sg.status(study)["next_step"][0] and sg.replace(study, "P01") == "P05"


def test_a_labs_columns_follow_the_stimulus_and_never_the_person(study, caplog):
    rows = rows_of(study)
    own = {"level": rows["stimulus"].str[-1].astype(int) * 10 + 5, "site": "A", "name": "Ms " + rows["participant"]}
    rows.assign(**own, age=rows["participant"].str[1:].astype(int) + 20).to_csv(study / "plan.csv", index=False)
    sg.enrol(study), sg.replace(study, "P01")
    rows = rows_of(study).query("participant in ('P04', 'P05') and trial > 0")
    assert (rows["level"] == rows["stimulus"].str[-1].astype(int) * 10 + 5).all() and set(rows["site"]) == {"A"}
    assert set(rows["name"]) == {""} and rows["age"].isna().all() and "no name and age for P04" in caplog.text


def test_a_value_that_was_mended_only_in_the_plan_is_pointed_out(stimuli, tmp_path, caplog):
    (tmp_path / "list.csv").write_text("stimulus,word\ncat/0,ct\ndog/0,dog\n")
    path = sg.plan(stimuli, "unprimed", tmp_path / "study", trials=tmp_path / "list.csv").folder / "plan.csv"
    path.write_text(path.read_text().replace(",ct", ",cat"))
    sg.enrol(path.parent)
    assert "other values of word" in caplog.text


def test_a_variable_may_be_named_self(tmp_path):
    conditions = {"own": {"self": "me", "block": 1}, "again": {"self": "you", "block": 2, "repeats": "own"}}
    design = {"groups": 4, "participants": 1}
    study = small_study(tmp_path, timing=QUICK, conditions=conditions, design=design, calibration={"points": 5}).folder
    sg.enrol(study), sg.replace(study, "P01"), sg.simulate(study)
    assert sg.load_sources(study).viewings["self"].tolist() == ["me", "me", "you", "you"] * 2

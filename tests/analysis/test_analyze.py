import json
import subprocess
import sys

import pandas as pd
import pytest

from sketchgaze.analysis.analyze import MODELS, analyze
from sketchgaze.cli.analysing import analyze as command
from sketchgaze.errors import InputError, as_flags
from sketchgaze.experiment.run import run
from sketchgaze.experiment.simulate import simulate
from sketchgaze.experiment.trackers.simulated import Faults
from sketchgaze.files import sha256
from tests.analysis.report.tables import QUICK, fixation_table, words
from tests.analysis.session.made import make_study, record
from tests.markers import files_holding
from tests.studies import small_study

DESIGNED = {
    "ioc_by_stimulus": "stimulus category viewers ioc random_ioc",
    "ioc_by_category": "category stimuli median_ioc median_random_ioc",
    "category_prediction": "model split durations category rate chance",
    "part_similarity": "category median_similarity median_z median_z_frequency_matched",
    "part_prediction": "model split category accuracy sd",
}


def files(folder):
    return {path.relative_to(folder).as_posix(): sha256(path) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder = tmp_path_factory.mktemp("analyze")
    table = fixation_table()
    table.loc[0, "x_px"] = -5
    table.to_csv(folder / "gaze.csv", index=False)
    return folder, analyze(folder / "gaze.csv", folder / "out", models=QUICK, seed=3)


def test_every_table_is_written_with_its_columns(done):
    folder, findings = done
    assert {path.stem for path in (folder / "out").glob("*.csv")} == set(findings.tables)
    for name, columns in DESIGNED.items():
        table = pd.read_csv(folder / "out" / f"{name}.csv")
        assert {"regime", *columns.split()} <= set(table.columns)
        assert set(table["regime"]) == {"all"} and not table["pilot"].any()
    assert set(findings.tables["category_prediction"]["model"]) == {"paper"}
    assert set(findings.tables["part_prediction"]["model"]) == {"pmap", "majority"}
    assert findings.left_out["categories by best"] == f"not asked for (`models='{QUICK}'`)"


def test_each_fixation_is_either_used_or_excluded_with_its_reason(done):
    tables = done[1].tables
    assert len(tables["fixations_used"]) == len(fixation_table()) - 1
    assert tables["fixations_excluded"][["x_px", "excluded"]].to_numpy().tolist() == [[-5, "off the stimulus"]]


def test_the_command_in_another_process_and_folder_gives_the_same_bytes(done, tmp_path):
    (tmp_path / "gaze.csv").write_bytes((done[0] / "gaze.csv").read_bytes())
    program = [sys.executable, "-c", "from sketchgaze.cli.main import main; main()"]
    arguments = ["analyze", "gaze.csv", "--out", "again", "--models", QUICK, "--seed", "3"]
    run = subprocess.run([*program, *arguments], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert run.stdout.strip() == str(tmp_path.resolve() / "again" / "report.html")
    assert files(tmp_path / "again") == files(done[0] / "out")


def test_other_processes_change_no_byte(done, tmp_path, monkeypatch):
    monkeypatch.setattr("sketchgaze.analysis.workers._FIXATIONS_WORTH_WORKERS", 1)
    analyze(done[0] / "gaze.csv", tmp_path, models=QUICK, seed=3)
    assert files(tmp_path) == files(done[0] / "out")


def test_a_comparison_and_every_level_are_the_same_from_other_processes(tmp_path, monkeypatch):
    table = fixation_table(participants=tuple("abcdef"), stimuli=3)
    table["regime"] = table["participant"].isin(list("abc")).map({True: "primed", False: "unprimed"})
    options = {"only": "compare,parts", "models": "majority"}
    found = analyze(table, tmp_path / "here", **options)
    monkeypatch.setattr("sketchgaze.analysis.workers._FIXATIONS_WORTH_WORKERS", 1)
    analyze(table, tmp_path / "there", **options)
    assert len(found.tables["comparisons"]) and found.tables["part_similarity"]["regime"].nunique() == 3
    assert files(tmp_path / "there") == files(tmp_path / "here")


def test_provenance_has_hashes_and_settings_but_no_path(done):
    folder = done[0]
    provenance = json.loads((folder / "out" / "provenance.json").read_text())
    assert provenance["inputs"][0] == {"kind": "fixation table", "id": "1", "sha256": sha256(folder / "gaze.csv")}
    assert provenance["settings"]["seed"] == 3 and provenance["settings"]["models"] == QUICK.split(",")
    assert provenance["versions"]["pandas"] == pd.__version__
    assert files_holding(folder / "out", folder.name) == []


def test_the_used_fixations_give_the_same_results_again(done, tmp_path):
    again = analyze(done[0] / "out" / "fixations_used.csv", tmp_path, only="ioc", seed=3)
    pd.testing.assert_frame_equal(again.tables["ioc_by_stimulus"], done[1].tables["ioc_by_stimulus"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"only": "maps,categorys"}, "`only=` .* not 'categorys'. Did you mean categories"),
        ({"models": ["pmpa"]}, "`models=` .* not 'pmpa'. Did you mean pmap"),
        ({"only": " ,"}, "`only=` takes one of compare, maps, ioc"),
        ({"sigma_deg": 0}, "`sigma_deg=` is 0"),
        ({"sigma_deg": float("nan")}, "`sigma_deg=` is nan"),
        ({"seed": -1}, "`seed=` is -1"),
    ],
)
def test_bad_options_are_refused_before_anything_is_read(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        analyze(tmp_path / "missing.csv", tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_the_help_names_every_model():
    help_text = command.__annotations__["models"].__metadata__[0].help
    assert all(model in help_text for model in MODELS)


def test_a_second_run_replaces_the_first_whole_and_spares_other_files(tmp_path):
    analyze(fixation_table(), tmp_path, only="categories", models="paper")
    (tmp_path / "mine.txt").write_text("mine")
    findings = analyze(fixation_table(), tmp_path, only=["IOC"])
    assert not list(tmp_path.glob("category_*")) and not list(tmp_path.glob("figures/figure6*"))
    assert (tmp_path / "mine.txt").read_text() == "mine"
    assert set(findings.left_out) >= {"maps", "categories", "parts"}
    assert "Left out: parts. Not asked for (--only ioc)." in words(tmp_path / "report.html")


def test_a_failure_leaves_the_earlier_result(done):
    before = files(done[0] / "out")
    with pytest.raises(InputError, match="`px_per_degree=`"):
        analyze(fixation_table().drop(columns="px_per_degree"), done[0] / "out")
    assert files(done[0] / "out") == before


def test_one_fixation_gives_a_report_with_every_reason(tmp_path):
    findings = analyze(fixation_table().head(1).drop(columns="duration_ms"), tmp_path, models=QUICK)
    page = words(tmp_path / "report.html").lower()
    assert len(findings.left_out) >= 5
    assert all(as_flags(reason).lower() in page for reason in findings.left_out.values())
    assert " nan" not in page


def test_nothing_countable_gives_a_report_that_says_why(tmp_path):
    analyze(fixation_table().assign(x_px=-1), tmp_path / "off")
    page = words(tmp_path / "off" / "report.html")
    assert "Nothing could be analysed, because every one of the 180 fixations is excluded" in page
    assert "off the stimulus" in page

    study = make_study(tmp_path / "study")
    record(study, "P01", lost_trials=(1, 2, 3, 4))
    analyze(study.folder, tmp_path / "lost")
    page = words(tmp_path / "lost" / "report.html")
    assert "Nothing could be analysed, because the data holds no fixation" in page and "P01 is excluded" in page


def test_session_options_reach_the_fixations(tmp_path):
    studies = [make_study(tmp_path / regime, regime) for regime in ("primed", "unprimed")]
    for study in studies:
        record(study, "P01")
    folders = [study.folder for study in studies]
    plain = analyze(folders, tmp_path / "a", only="parts").tables["fixations_used"]
    options = {"keep_first_fixation": True, "same_person": ["primed=unprimed"]}
    kept = analyze(folders, tmp_path / "b", only="parts", **options).tables["fixations_used"]
    assert (len(plain), plain["participant"].nunique()) == (16, 2)
    assert (len(kept), kept["participant"].nunique()) == (24, 1)


def test_sketches_whose_only_viewing_is_excluded_or_empty_change_no_result(tmp_path):
    study = small_study(tmp_path, "unprimed", per_category=3, design={"groups": 4, "participants": 4, "breaks": 0})
    (tmp_path / "lost.csv").write_text("time_ms,x_px,y_px\n" + "".join(f"{ms},,\n" for ms in range(0, 30_000, 10)))
    assert run(study, "P04", "replay", recording=tmp_path / "lost.csv", display="virtual").ending == "complete"
    simulate(study, faults={"P02": Faults(loss=0.7)})
    with_them = analyze(study.folder, tmp_path / "with", models=QUICK)
    assert "P02" in set(with_them.tables["fixations_excluded"]["participant"])
    assert set(with_them.tables["fixations_used"]["participant"]) == {"P01", "P03"}

    for participant in ("P02", "P04"):
        study.session_path(participant).unlink()
    without = analyze(study.folder, tmp_path / "without", models=QUICK)
    assert with_them.arrays.keys() == without.arrays.keys()
    assert all((with_them.arrays[name] == array).all() for name, array in without.arrays.items())
    for name in ("ioc_by_stimulus", "category_prediction", "part_assignment"):
        assert (tmp_path / f"with/{name}.csv").read_bytes() == (tmp_path / f"without/{name}.csv").read_bytes()

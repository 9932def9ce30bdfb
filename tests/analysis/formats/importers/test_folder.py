"""A lab's whole data set, from a folder of files to a report."""

import dataclasses
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import sketchgaze as sg
from sketchgaze.analysis import workers
from sketchgaze.analysis.dataset.load import load_apart
from sketchgaze.cli.main import app
from sketchgaze.tables.lines import Lines
from tests.analysis.formats.importers import files
from tests.analysis.formats.importers.files import OPTIONS, saved
from tests.analysis.formats.importers.test_misreads import sample_report
from tests.markers import MARKER, files_holding

FLAGS = ["--screen-mm", "380x300", "--distance-mm", "670"]


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def eyelink(person, stimuli=range(6), result=0):
    """Simulated fixations, which last 400 ms in the condition `hard` and 200 ms in `easy`."""
    rng, text = np.random.default_rng(person), "** CONVERTED FROM a.edf\nMSG\t1 DISPLAY_COORDS 0 0 1023 767\n"
    for n in stimuli:
        start, is_hard = 10_000 * (n + 1), (n + person) % 2
        points = np.repeat(rng.uniform(100, 700, (10, 2)), 50 * (1 + is_hard) + rng.integers(0, 9, 10), axis=0)[:500]
        points += rng.normal(0, 0.3, points.shape)
        rows = [f"{start + 4 * at}\t{x:7.1f}\t{y:7.1f}\t 900.0\t..." for at, (x, y) in enumerate(points)]
        said = {"condition": "hard" if is_hard else "easy", "list": "AB"[person % 2], "Session_Name_": MARKER}
        said |= {"who": f"{MARKER}{person}", "age": 20, "log": f"C:\\Users\\{MARKER}\\{n}.csv"}
        text += f"MSG\t{start - 9} TRIALID {n}\nSTART\t{start} \tLEFT\tSAMPLES\tEVENTS\n"
        text += f"MSG\t{start} !V IMGLOAD FILL images/{n}.png\n" + "\n".join(rows) + f"\nEND\t{start + 2000}\n"
        text += "".join(f"MSG\t{start + 2001} !V TRIAL_VAR {name} {value}\n" for name, value in said.items())
        text += f"MSG\t{start + 2002} TRIAL_RESULT {result}\n"
    return text


def test_a_folder_of_eyelink_files_reaches_a_comparison_in_two_commands(tmp_path):
    (tmp_path / "images").mkdir()
    for number in range(6):
        Image.new("L", (64, 48), 40 * number).save(tmp_path / "images" / f"{number}.png")
        saved(tmp_path / "raw" / f"{MARKER if number == 5 else 'p'}{number}.asc", eyelink(number))
    done = run("import", tmp_path / "raw", "--out", tmp_path / "sessions", "--stimuli", tmp_path / "images", *FLAGS)
    assert done.exit_code == 0 and "6 sessions, 6 participants, 36 trials (36 usable)" in done.stdout
    assert "Importing: 6 of 6" in done.stderr and "WARNING" not in done.stdout
    run("analyze", tmp_path / "sessions", "--out", tmp_path / "out" / "results", "--only", "compare")

    compared = pd.read_csv(tmp_path / "out/results/comparisons.csv").set_index("measure")
    longer = compared.loc["mean_duration_ms"]
    assert (longer["by"], longer["level"]) == ("condition", "hard") and 150 < longer["ci_low"] < longer["ci_high"] < 250
    viewings = pd.read_csv(tmp_path / "out/results/viewings.csv")
    assert set(viewings["category"]) == {"uncategorised"} and set(viewings["list"]) == {"A", "B"}
    assert "age" not in viewings
    for to in ("csv", "bids"):
        sg.export(tmp_path / "sessions", to, tmp_path / "out" / to)
    assert files_holding(tmp_path / "out") == []
    assert "36 trials (36 usable)" in run("status", tmp_path / "sessions").stdout
    assert sg.status(tmp_path / "sessions")["usable_trials"].tolist() == [6] * 6


def test_it_goes_on_past_a_bad_file_and_can_be_run_again(tmp_path):
    for number in range(3):
        saved(tmp_path / f"p{number}.asc", eyelink(number, [0], -(number == 2)))
    saved(tmp_path / "p1.asc", eyelink(1, [0]).replace("\n10040\t", "\n10040\tx"))
    command = ["import", tmp_path / "p*.asc", "--out", tmp_path / "sessions", *FLAGS]
    done = run(*command)
    assert (
        done.exit_code == 1 and "FAILED: the file, line 16" in done.stdout and "WARNING: 1 of 1 trials" in done.stdout
    )
    before = {path: path.read_bytes() for path in (tmp_path / "sessions").iterdir()}
    assert sorted(path.name for path in before) == ["p0.h5", "p2.h5"]

    saved(tmp_path / "p1.asc", eyelink(1, [0]))
    assert run(*command).exit_code == 0
    options = dataclasses.replace(OPTIONS, keep_interrupted=True)
    table = sg.import_recordings(tmp_path, tmp_path / "sessions", options)
    assert table["state"].tolist() == ["unchanged", "unchanged", "failed", "earlier"]
    assert "`overwrite=True`" in table["problem"][2] and all(path.read_bytes() == old for path, old in before.items())
    moved = shutil.copytree(tmp_path, tmp_path / "moved", ignore=shutil.ignore_patterns("sessions", "moved"))
    table = sg.import_recordings(moved, tmp_path / "sessions", options, overwrite=True)
    assert table[["state", "usable_trials"]].values.tolist() == [["unchanged", 1], ["unchanged", 1], ["replaced", 1]]


def test_nothing_to_import_ends_with_status_2_and_leaves_no_folder(tmp_path):
    for name in ("p1", "p2"):
        saved(tmp_path / f"{name}.csv", files.plain() + f"2000,{name[1]},5\n")
    done = run("import", *tmp_path.glob("*.csv"), "--out", tmp_path / "sessions")
    assert done.exit_code == 2 and done.stdout.count("does not state") == 1 and not (tmp_path / "sessions").exists()
    with pytest.raises(sg.InputError, match="can hold one recording"):
        run("import", tmp_path / "*.csv", "--out", tmp_path / "a.h5")
    with pytest.raises(sg.InputError, match="No file matches"):
        sg.import_recordings(tmp_path / "*.asc", tmp_path / "sessions")


def test_no_recording_counts_twice_and_no_person_as_two(tmp_path, caplog):
    raw = tmp_path / "raw"
    contents = {"p1_run1.asc": eyelink(1, [0, 1]), "p1_run2.asc": eyelink(1, [1, 2]), "p1_run1.edf": "unread"}
    contents |= {"p1_run1 copy.asc": contents["p1_run1.asc"], "notes.txt": "Dear all", "notes.docx": "", ".p9.asc": ""}
    for name, content in (contents | {"p2_a.asc": eyelink(2, [0]), "day2/p2_b.asc": eyelink(2, [1])}).items():
        saved(raw / name, content)
    table = sg.import_recordings(raw, raw / "sessions", OPTIONS)
    assert table["state"].value_counts().to_dict() == {"imported": 4, "skipped": 3}
    columns = ["session", "participant", "usable_trials"]
    assert table.query("participant == 'p1'")[columns].values.tolist() == [
        ["p1_run1.h5", "p1", 2],
        ["p1_run2.h5", "p1", 1],
    ]
    assert "p2_b and p2_a count as two people" in caplog.text
    options = dataclasses.replace(OPTIONS, participant_pattern=r"(p\d)_")
    sg.import_recordings(raw, raw / "sessions", options, overwrite=True)
    assert sg.load_sources(raw / "sessions").viewings["participant"].value_counts().to_dict() == {"p1": 4, "p2": 2}


def test_a_file_of_several_people_gives_a_session_each_and_a_plan_their_trials(tmp_path):
    source = saved(tmp_path / "all.txt", sample_report(("p1", MARKER)))
    table = sg.import_recordings(source, tmp_path / "sessions", OPTIONS)
    assert table["participant"][0] == "p1" and table["participant"].nunique() == 2
    assert MARKER not in "".join(table["session"])
    plan = saved(tmp_path / "plan.csv", "participant,trial,stimulus\np1,1,x\np2,1,y\n")
    recordings = [saved(tmp_path / f"p{number}.asc", eyelink(number, [0])) for number in (1, 2)]
    sg.import_recordings(recordings, tmp_path / "planned", dataclasses.replace(OPTIONS, trials=plan))
    assert sg.load_sources(tmp_path / "planned").viewings["stimulus"].tolist() == ["x", "y"]


def test_workers_give_the_same_sessions_and_notes(tmp_path, monkeypatch, caplog):
    recordings = [saved(tmp_path / f"p{number}.asc", eyelink(number, [0])) for number in (1, 2)]
    with monkeypatch.context() as patch:
        patch.setattr(workers, "_BYTES_WORTH_WORKERS", 0)
        sg.import_recordings(recordings, tmp_path / "sessions", OPTIONS)
    assert "is named 'p1'" in caplog.text and "Likewise p2.asc" in caplog.text
    assert set(sg.import_recordings(recordings, tmp_path / "sessions", OPTIONS)["state"]) == {"unchanged"}


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("p1.h5", {"drop_first_fixation": True}),
        ("p1.h5", {"encoding": "cp1252"}),
        ("p1.h5", {"only": "ioc", "models": "paper"}),
        ("p1.h5", {"only": "ioc", "between_stimuli": True}),
        ("p1.h5", {"between_stimuli": True}),
        ("table.csv", {"keep_repeats": True}),
    ],
)
def test_analyze_refuses_an_option_without_effect(tmp_path, source, options):
    sg.import_recording(saved(tmp_path / "p1.asc", eyelink(1, [0])), tmp_path / "p1.h5", OPTIONS)
    sg.load_sources(tmp_path / "p1.h5").fixations.to_csv(tmp_path / "table.csv", index=False)
    with pytest.raises(sg.InputError, match=f"`{list(options)[-1]}="):
        sg.analyze(tmp_path / source, tmp_path / "out", **options)


def test_a_fixation_table_and_a_trial_list_take_an_encoding(tmp_path):
    text = "participant,stimulus,category,x_px,y_px,stimulus_width_px,stimulus_height_px,cue\np1,1,a,5,5,9,9,käfer\n"
    path = saved(tmp_path / "table.csv", text.encode("cp1252"))
    with pytest.raises(sg.InputError, match="`encoding="):
        sg.load_sources(path)
    assert sg.load_sources(path, encoding="cp1252").viewings["cue"].tolist() == ["käfer"]
    (tmp_path / "images").mkdir()
    Image.new("L", (64, 48)).save(tmp_path / "images" / "1.png")
    listed = saved(tmp_path / "list.csv", "participant,stimulus,word\nP01,1,käfer\n".encode("cp1252"))
    study = sg.plan(tmp_path / "images", "unprimed", tmp_path / "study", trials=listed, encoding="cp1252")
    assert study.plan["word"].tolist() == ["käfer"]


def test_a_recording_and_its_conversion_in_another_folder_count_once(tmp_path):
    recordings = [saved(tmp_path / "smi" / "ann.txt", files.smi()), saved(tmp_path / "csv" / "ann.csv", files.plain())]
    assert sg.import_recordings(recordings, tmp_path / "out", OPTIONS)["state"].tolist() == ["imported", "skipped"]


def joined(first, second):
    return first + second.partition("\n")[2]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (sample_report(("p1", "p2")), {}),
        (joined(files.pro_lab("p1"), files.pro_lab("p2")), {}),
        (joined(*(files.begaze_raw().replace("P7", who) for who in ("p1", "p2"))), {}),
        (joined(*(files.plain().replace("\n", f",{who}\n") for who in ("p1", "p2"))), {"participant": "p1"}),
    ],
    ids=["report", "tobii", "begaze", "plain"],
)
def test_a_file_of_several_recordings_is_read_once(tmp_path, monkeypatch, text, columns):
    passes, lines_of = [], Lines.__iter__
    monkeypatch.setattr(Lines, "__iter__", lambda lines: passes.append(lines) or lines_of(lines))
    options = dataclasses.replace(OPTIONS, columns=columns)
    table = sg.import_recordings(saved(tmp_path / "all.txt", text), tmp_path / "out", options)
    assert (table["participant"].tolist(), len(passes)) == (["p1", "p2"], 1)
    for name in table["session"]:
        files.assert_gaze(sg.read_session(tmp_path / "out" / name).samples)


def test_files_of_one_name_in_peoples_folders_are_not_one_person(tmp_path):
    names = ["ann/run1", "ben/run1", "p3/p4", "participant1/1", "participant1/2", "participant2/1"]
    recordings = [saved(tmp_path / f"{name}.asc", eyelink(n, [n])) for n, name in enumerate(names)]
    ann, ben, *others = sg.import_recordings(recordings, tmp_path / "out", OPTIONS)["participant"]
    assert ann != ben and others == ["p4", "participant1", "participant1", "participant2"]


def test_a_renamed_file_replaces_its_own_session_and_no_other(tmp_path):
    first, second = (saved(tmp_path / f"p{n}.asc", eyelink(n, [n])) for n in (1, 2))
    sg.import_recordings([first, second], tmp_path / "out", OPTIONS)
    sg.import_recordings(first.replace(second), tmp_path / "out", OPTIONS, overwrite=True)
    assert sorted(sg.load_sources(tmp_path / "out").viewings["stimulus"]) == ["images/1", "images/2"]


def test_a_persons_folder_and_a_name_that_once_changes_reach_no_export(tmp_path):
    for n in range(3):
        text = eyelink(n, [0, 1]).replace("images/", f"{MARKER}{n}/").replace(f"who {MARKER}0", "who test", 1)
        text = text.replace("age 20", f"matrikel 123456{n}")
        saved(tmp_path / "raw" / f"p{n}.asc", text)
    sg.import_recordings(tmp_path / "raw", tmp_path / "sessions", OPTIONS)
    for to in ("csv", "bids"):
        sg.export(tmp_path / "sessions", to, tmp_path / "out" / to, threshold_deg_s=30 if to == "csv" else None)
    assert files_holding(tmp_path / "out") == []
    viewings = sg.load_sources(tmp_path / "sessions").viewings
    assert viewings["stimulus"].nunique() == 6 and "matrikel" not in viewings


def test_a_lone_participants_folder_reaches_no_export_unless_others_have_it_too(tmp_path):
    text = eyelink(1, range(3)).replace("images/", f"{MARKER}/").replace(f"{MARKER}/0", "examples/0")
    sg.import_recordings(saved(tmp_path / "p1.asc", text), lone := tmp_path / "lone", OPTIONS)
    table = sg.load_sources(lone).fixations.assign(stimulus=lambda rows: f"{MARKER}/" + rows["trial"].astype(str))
    table.to_csv(tmp_path / "table.csv", index=False)
    for source, to in ((lone, "csv"), (lone, "bids"), (lone, "maps"), (tmp_path / "table.csv", "csv")):
        sg.export(source, to, tmp_path / "out" / source.stem / to)
    assert files_holding(tmp_path / "out") == []
    ids = sg.load_sources(lone).viewings["stimulus"]
    assert sg.load_sources(tmp_path / "out/lone/csv/fixations.csv").viewings["stimulus"].equals(ids)

    (tmp_path / "images" / MARKER).mkdir(parents=True)
    Image.new("L", (64, 48)).save(tmp_path / "images" / MARKER / "1.png")
    assert list(sg.load_sources(lone, stimuli=tmp_path / "images").catalogue) == [ids[1]]

    text = eyelink(2, [1]).replace("images/", f"{MARKER}/")
    sg.import_recordings(saved(tmp_path / "p2.asc", text), tmp_path / "other", OPTIONS)
    for dataset in load_apart([lone, tmp_path / "other"], True, {}):
        assert f"{MARKER}/1" in set(dataset.viewings["stimulus"])


def test_each_recordings_screenshots_are_not_pooled(tmp_path):
    ids = set()
    for n in (1, 2):
        text = eyelink(n, [0, 1]).replace("images/", f"../dataviewer/{MARKER}{n}/graphics/VC_")
        ids |= set(sg.read_recording(saved(tmp_path / f"{MARKER}{n}.asc", text)).trials["stimulus"])
    assert len(ids) == 4 and MARKER not in "".join(ids)


def test_predict_and_score_take_the_encoding_that_they_ask_for(tmp_path):
    sg.import_recording(saved(tmp_path / "p1.asc", eyelink(1, [0])), session := tmp_path / "p1.h5", OPTIONS)
    table, out = tmp_path / "table.csv", ["--out", tmp_path / "out.csv", "--encoding", "cp1252"]
    sg.load_sources(session).fixations.assign(category="käfer", stimulus="a").to_csv(table, encoding="cp1252")
    with pytest.raises(sg.InputError, match="only the category 'käfer'"):
        run("predict", "category", "--train", table, "--on", session, *out)
    (tmp_path / "maps").mkdir()
    Image.linear_gradient("L").resize((1024, 768)).save(tmp_path / "maps" / "a.png")
    assert "Mean over 1 stimuli" in run("score", table, "--maps", tmp_path / "maps", *out).stdout
    assert len(load_apart([table, session], True, {"encoding": "cp1252", "keep_repeats": True})) == 2

"""Results hold ids, and never a file's name, a path or one person's own words."""

import base64
import dataclasses
import gzip
import json
import re
import shutil
import zipfile
import zlib

import h5py
import pandas as pd
import pytest

from sketchgaze.analysis.analyze import analyze
from sketchgaze.analysis.formats.exporters.exporting import export
from sketchgaze.analysis.formats.importers.importing import import_recording
from sketchgaze.analysis.formats.importers.options import ImportOptions
from sketchgaze.analysis.formats.importers.participants import participant_of
from sketchgaze.analysis.formats.importers.source import Source
from sketchgaze.analysis.session.model import table
from sketchgaze.experiment.participant_files import Intake
from tests.analysis.formats.importers import files
from tests.analysis.report.tables import fixation_table, words
from tests.analysis.session.made import make_session, make_study, record, saved, with_trials
from tests.markers import MARKER, files_holding


def test_the_search_finds_a_name_however_it_is_packed(tmp_path):
    text = f"some words about {MARKER.upper()}, ".encode() * 9
    (tmp_path / "clean").write_bytes(gzip.compress(b"nobody" * 9))
    (tmp_path / f"{MARKER}.txt").write_text("")
    (tmp_path / "gzip").write_bytes(gzip.compress(text))
    (tmp_path / "page").write_bytes(b'<a href="data:;base64,' + base64.b64encode(b"%PDF" + zlib.compress(text)) + b'">')
    (tmp_path / "wide").write_text(MARKER, encoding="utf-16")
    with zipfile.ZipFile(tmp_path / "zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", text)
    with h5py.File(tmp_path / "hdf5", "w") as file:
        file.create_dataset("texts", data=[text] * 9, dtype=f"S{len(text)}", shuffle=True, compression="gzip")
    assert files_holding(tmp_path) == [f"{MARKER}.txt", "gzip", "hdf5", "page", "wide", "zip"]


def named(session):
    """With the name in a message, a calibration's note and an attribute."""
    attempt = {"attempt": 1, "kind": "calibration", "accepted": True, "mean_error_deg": 0.4, "note": MARKER}
    return dataclasses.replace(
        session,
        messages=table("messages", [{"time_ms": 5, "kind": "tracker", "text": f"C:/{MARKER}/a.edf"}]),
        calibrations=table("calibrations", [attempt]),
        details=session.details | {"source_file": f"{MARKER}.asc"},
    )


def test_a_name_in_paths_messages_and_intake_reaches_no_result(tmp_path, caplog):
    home = tmp_path / MARKER
    study = make_study(home / f"{MARKER}-study", participants=4)
    study.intake_path("P01").parent.mkdir()
    for participant in ("P01", "P02", "P03"):
        record(study, participant, named)
        study.intake_path(participant).write_text(
            "".join(f'{key} = "{MARKER}"\n' for key in ("gender", "vision", "notes"))
        )
    study.withdrawal_path("P04").touch()
    shutil.copy(study.session_path("P01"), study.folder / "sessions" / f"{MARKER}.h5")
    shape = {"label": "bow", "points": [[10, 10], [70, 50], [70, 10], [10, 50]]}
    (study.folder / "stimuli/cat/1.json").write_text(json.dumps({"shapes": [shape], "imagePath": MARKER}))
    loose = saved(named(make_session(participant="S1", seed=5)), home / f"{MARKER}.h5")
    gaze = home / f"{MARKER}.csv"
    fixation_table(("cat", "dog"), stimuli=3).assign(regime="free").to_csv(gaze, index=False)

    sources, same_person = [study.folder, loose, loose, gaze, gaze], [f"{study.folder.name}/P01=S1"]
    findings = analyze(sources, home / "out", models="paper,majority", same_person=same_person)
    assert len(findings.tables["contour_problems"]) and caplog.text.count(MARKER) >= 4
    assert files_holding(home / "out") == []
    assert "1 withdrew" in words(home / "out" / "report.html")
    inputs = json.loads((home / "out" / "provenance.json").read_text())["inputs"]
    assert [(one["kind"], one["id"]) for one in inputs[:7]] == [
        *(("study", study.id), ("plan", study.id)),
        *(("session", name) for name in ("P01", "P02", "P03", "S1")),
        ("fixation table", "1"),
    ]


def test_a_name_in_sources_and_columns_reaches_no_result_and_no_export(tmp_path):
    home = tmp_path / MARKER
    columns = {"file": f"{MARKER}.csv", "picture": f"C:\\Users\\{MARKER}\\a.png", "Notes": MARKER, "Last name": MARKER}
    columns |= {"edf": f"{MARKER}.EDF", "folder": f"/home/{MARKER}/data", "tag": "and/or", "name_response": "/a/b.edf"}
    studies = [make_study(home / f"{MARKER}-{number}") for number in (1, 2)]
    for study in studies:
        for participant in ("P01", "P02"):
            record(study, participant, lambda session: with_trials(**columns)(named(session)))
            Intake(gender=MARKER, vision=MARKER, notes=MARKER).write(study, participant)
        study.session_path("P02").rename(study.folder / "sessions" / f"{MARKER}.h5")
    trials = pd.DataFrame([{"stimulus": "cat/1", "onset_ms": 1000, "offset_ms": 1400} | columns])
    trials.to_csv(home / f"{MARKER}-trials.csv", index=False)
    recording = files.saved(home / f"{MARKER}.asc", f"** RECORDED BY {MARKER}\n{files.asc()}MSG\t1990 {MARKER}\n")
    options = {"trials": home / f"{MARKER}-trials.csv", "stimuli": studies[0].folder / "stimuli"}
    options = ImportOptions(geometry=files.GEOMETRY, regime="free", stimulus_rect="screen", **options)
    import_recording(recording, home / f"{MARKER}-imports" / f"{MARKER}.h5", options)
    gaze = fixation_table(("cat", "dog"), stimuli=3).assign(regime="free", session=f"{MARKER}.asc", **columns)
    gaze.to_csv(home / f"{MARKER}.csv", index=False)

    recorded = [*(study.folder for study in studies), home / f"{MARKER}-imports"]
    sources, joined = [*recorded, home / f"{MARKER}.csv"], {"same_person": [f"{MARKER}-1/P01={MARKER}-2/P02"]}
    analyze(sources, home / "out" / "results", only="maps,compare", **joined)
    for to in ("csv", "maps", "bids"):
        export(recorded if to == "bids" else sources, to, home / "out" / to, **joined)
    assert files_holding(home / "out") == []
    exported = pd.read_csv(home / "out/csv/trials.csv")
    assert set(exported["participant"][exported["session"] == "primed-2/P02"]) == {"primed/P01"}
    for table_ in (exported, pd.read_csv(home / "out/csv/fixations.csv")):
        assert table_[["tag", "name_response"]].drop_duplicates().values.tolist() == [["and/or", "/a/b.edf"]]
        assert table_["picture"].str.endswith("/a.png").all() and table_["file"].nunique() == 1


def test_a_tables_own_columns_stay_in_the_folder_and_out_of_the_page(tmp_path):
    gaze = fixation_table(("cat", "dog"), stimuli=3).assign(excluded="")
    gaze.loc[0, "excluded"] = "blink"
    analyze(gaze.assign(nick=gaze["participant"] + MARKER), tmp_path, only="maps,compare")
    assert files_holding(tmp_path) == ["fixations_excluded.csv", "fixations_used.csv", "viewings.csv"]


@pytest.mark.parametrize("stem", ["P01", "007", "sub-03_run2", "Ann", "P01_Ann", "js01", "a.b"])
def test_an_import_is_named_after_its_file_only_if_that_is_an_id(tmp_path, stem):
    name = participant_of(Source(files.saved(tmp_path / f"{stem}.asc", "gaze"), ImportOptions()), "")
    assert (
        name == stem.removesuffix("_run2")
        if stem in ("P01", "007", "sub-03_run2")
        else re.fullmatch("R[0-9a-f]{8}", name)
    )


@pytest.mark.parametrize(
    ("people", "said"),
    [
        (4, "4 participants.\n"),
        (
            6,
            "6 participants. Age was 21 to 26 years, mean 23.5. Gender was reported as female (6). "
            "Vision was reported as glasses (5) and otherwise (1).\n",
        ),
    ],
)
def test_intake_is_stated_only_for_groups_that_hide_one_person(tmp_path, people, said):
    study = make_study(tmp_path / "study", participants=people)
    study.intake_path("P01").parent.mkdir()
    for number, participant in enumerate(study.participants, 1):
        record(study, participant)
        vision = "Glasses" if number > 1 else MARKER
        study.intake_path(participant).write_text(f'age = {20 + number}\ngender = "female"\nvision = "{vision}"')
    analyze(study.folder, tmp_path / "out", only="parts")
    assert said in (tmp_path / "out" / "methods.txt").read_text(encoding="utf-8")
    assert files_holding(tmp_path / "out") == []

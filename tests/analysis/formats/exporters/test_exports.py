import csv

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import loadmat
from typer.testing import CliRunner

from sketchgaze.analysis.dataset.file_names import bids_labels, file_names
from sketchgaze.analysis.dataset.load import load_sources
from sketchgaze.analysis.formats.exporters.exporting import FORMATS, export
from sketchgaze.cli.main import app
from sketchgaze.errors import InputError
from tests.analysis.formats.exporters.checks import HOSTILE, SECRET, contents, sidecar, validation_errors
from tests.analysis.session.made import POINTS_PX, make_session, saved


def test_the_exported_fixation_table_is_the_study_as_a_source(study, out):
    ours, theirs = (load_sources(source) for source in (study.folder, out["csv"] / "fixations.csv"))
    for name in ("fixations", "viewings"):
        pd.testing.assert_frame_equal(getattr(theirs, name), getattr(ours, name), check_exact=True)
    assert theirs.variables == ours.variables == ["regime", "block", "word", "answer_rt_ms"]
    assert len(ours.viewings) == 8 > len(ours.fixations.drop_duplicates(["participant", "trial"]))
    trials = pd.read_csv(out["csv"] / "trials.csv").dropna(subset="excluded")
    assert trials[["participant", "trial"]].to_numpy().tolist() == [["P02", 2]]


@pytest.mark.parametrize("to", FORMATS)
def test_an_export_is_repeatable_and_holds_no_note_or_path(study, out, tmp_path, to):
    for _ in range(2):
        result = CliRunner().invoke(app, ["export", str(study.folder), "--to", to, "--out", str(tmp_path / "again")])
        assert result.exit_code == 0
    assert contents(tmp_path / "again") == contents(out[to])
    for data in contents(out[to]).values():
        assert SECRET.encode() not in data
        assert study.folder.parent.name.encode() not in data


@pytest.mark.parametrize("to", ["csv", "bids"])
def test_a_clock_that_tells_the_date_is_reset(tmp_path, to, caplog):
    epoch_ms, session = 1_777_777_777_000, make_session()
    times = ["cue_onset_ms", "onset_ms", "offset_ms", "end_ms"]
    dated = make_session(
        samples=session.samples.assign(
            time_ms=session.samples["time_ms"] + epoch_ms, tracker_time_ms=lambda s: s["time_ms"]
        ),
        recordings=session.recordings + epoch_ms,
        trials=session.trials.assign(**{name: session.trials[name] + epoch_ms for name in times}),
    )
    plain = make_session(samples=session.samples.assign(tracker_time_ms=lambda s: s["time_ms"]))
    first, second = (
        contents(export(saved(one, tmp_path / name / "s.h5"), to, tmp_path / f"{name}-out"))
        for name, one in (("dated", dated), ("plain", plain))
    )
    assert first == second
    assert "tells the date" in caplog.text


def test_maps_peak_where_people_looked(out):
    folder = out["maps"]
    index = pd.read_csv(folder / "maps.csv").set_index("stimulus")
    assert index["path"].tolist() == ["cat/1", "cat/2", "dog/1", "dog/2"]
    density = np.asarray(Image.open(folder / "FIXATIONMAPS/cat/1.png"))
    assert density.shape == np.asarray(Image.open(folder / "Stimuli/cat/1.png")).shape == (600, 800)
    assert (density[150, 100], density[300, 400]) == (255, 0)
    assert density[150, 100 + 36] / 255 == pytest.approx(np.exp(-0.5), abs=0.03)
    locations = loadmat(folder / "FIXATIONLOCS/cat/1.mat")["fixLocs"]
    assert np.array_equal(locations, Image.open(folder / "FIXATIONLOCS/cat/1.png"))
    distances = np.abs(np.argwhere(locations)[:, None, ::-1] - np.array(POINTS_PX[1:])).max(axis=2)
    assert (distances.min(axis=0) <= 1).all()
    assert (distances.min(axis=1) <= 1).all()


def test_regimes_get_maps_of_their_own(study, sessions, tmp_path):
    frame = load_sources(study.folder).fixations
    frame["regime"] = frame["participant"].map({"P01": "primed", "P02": "unprimed"})
    folder = export(frame, "maps", tmp_path / "maps")
    assert {name: set(pd.read_csv(folder / name / "maps.csv")["viewers"]) for name in ("primed", "unprimed")} == {
        "primed": {1},
        "unprimed": {1},
    }


@pytest.mark.parametrize("to", FORMATS)
def test_texts_become_neither_paths_nor_formulas(hostile, tmp_path, to):
    folder = export(hostile, to, tmp_path / "a" / "b" / "out")
    assert all(path.is_relative_to(folder) for path in tmp_path.rglob("*") if path.is_file())
    cells = set()
    for name, data in contents(folder).items():
        assert name.isascii()
        assert not set(name) & set("<>=$ {")
        assert "con" not in name.lower().replace(".", "/").split("/")
        if name.endswith((".csv", ".tsv")):
            rows = csv.reader(data.decode().splitlines(), delimiter="," if name.endswith(".csv") else "\t")
            cells.update(cell for row in rows for cell in row)
    assert {"'=1+1", "größe 猫", "../../x", HOSTILE[0], "pilot"} <= cells
    assert not any(cell.startswith("=") for cell in cells)
    if to == "bids":
        assert validation_errors(folder) == []
        assert len(list(folder.rglob("*_physio.tsv.gz"))) == 7
        assert "PILOT" in (folder / "README").read_text()
        assert sidecar(folder, next(folder.rglob("*_events.json")))["StimulusPresentation"]["ScreenGeometryAssumed"]


@pytest.mark.parametrize("name", [bids_labels, file_names])
def test_names_stay_apart_where_case_is_ignored(name):
    texts = ["P-01", "P_01", "p01", "P01x2", "P02", "P01", "猫", "犬", "x", "", "\u212a", "k"]
    names = name(texts)
    assert len({names[text].lower() for text in texts}) == len(texts)
    assert names["P02"] == "P02"


def test_what_cannot_be_exported_is_said(study, out, tmp_path):
    frame = pd.read_csv(out["csv"] / "fixations.csv")
    for source, to, folder, message in (
        (study.folder, "xlsx", tmp_path, "to=.*csv, bids, maps"),
        (frame, "bids", tmp_path, "a fixation table has none"),
        (frame.assign(excluded="all"), "maps", tmp_path, "No fixation counts"),
        (frame.assign(stimulus_width_px=90_000), "maps", tmp_path, "over the limit"),
        (out["csv"] / "fixations.csv", "maps", out["csv"], "holds the source"),
    ):
        with pytest.raises(InputError, match=message):
            export(source, to, folder)

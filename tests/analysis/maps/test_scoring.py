import numpy as np
import pandas as pd
import pytest
import typer
from PIL import Image
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from sketchgaze.analysis.formats.exporters.exporting import export
from sketchgaze.analysis.maps import scoring
from sketchgaze.analysis.maps.scoring import METRICS, score_maps
from sketchgaze.cli.analysing import score
from sketchgaze.errors import InputError
from tests.analysis.maps import brute_force
from tests.analysis.maps.tables import listed

RAMP = np.tile(np.arange(100.0), (50, 1))


@pytest.fixture
def table():
    rows = [
        ("A", "a/1", 29, 10, 100),
        ("B", "a/1", 90.5, 40, 700),
        ("A", "b/2", 50, 20, 100),
        ("A", "b/2", 29.9, 5, 100),
    ]
    return listed(rows, size_px=(100, 50))


def save(folder, name, values):
    (folder / name).parent.mkdir(exist_ok=True)
    np.save(folder / name, values) if name.endswith(".npy") else Image.fromarray(values).save(folder / name)
    return folder


def test_known_answers():
    half, skewed = np.array([0.5, 0.5]), np.array([0.25, 0.75])
    assert scoring.nss(np.array([0.0, 2]), np.array([2.0])) == 1
    assert scoring.sim(half, skewed) == 0.75
    assert scoring.kl(half, skewed) == pytest.approx(0.25 * np.log(0.5) + 0.75 * np.log(1.5))
    assert scoring.as_density(np.array([-1.0, 0, 2])).tolist() == [0, 0.25, 0.75]
    values = np.random.default_rng(0).integers(5, size=200)
    assert scoring.auc(values[:30], values[30:]) == pytest.approx(roc_auc_score(np.arange(200) < 30, values))


def test_scores_of_a_ramp(table, tmp_path, caplog):
    scores = score_maps(table, save(tmp_path, "a/1.npy", RAMP))
    observed = brute_force.raw_map(table[table["stimulus"] == "a/1"], brute_force.pixel_centres(100, 50))
    assert scores.loc[0, "nss"] == pytest.approx((59.5 - 49.5) / RAMP.std())
    assert scores.loc[0, "auc"] == pytest.approx(0.6)
    assert scores.loc[0, "sauc"] == pytest.approx((0.5 + 2) / 4)
    assert scores.loc[0, "cc"] == pytest.approx(np.corrcoef(RAMP.ravel(), observed)[0, 1])
    assert scores.loc[1, list(METRICS)].isna().all() and "no map of 1 stimuli" in caplog.text
    assert score_maps(table, tmp_path, durations=False).loc[0, "cc"] < scores.loc[0, "cc"]


@pytest.mark.parametrize("value", [0, 0.1])
def test_a_flat_map_scores_chance(table, tmp_path, value):
    scores = score_maps(table, save(tmp_path, "a/1.npy", np.full((50, 100), value)))
    assert scores.loc[0, ["nss", "cc", "auc", "sauc"]].tolist() == [0, 0, 0.5, 0.5]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("1.png", RAMP.astype(np.uint8)),
        ("a/1.PNG", RAMP.astype(np.uint16)),
        ("a/1.tif", RAMP.astype(np.float32) / 1000),
        ("a/1.bmp", np.dstack([RAMP.astype(np.uint8)] * 3)),
        ("a/1.npy", RAMP[None, None]),
        ("a/1.npy", RAMP[:5]),
    ],
    ids=["bare name", "16 bits", "floats", "gray as RGB", "a batch of one", "another size"],
)
def test_maps_as_models_save_them(table, tmp_path_factory, name, values):
    plain = score_maps(table, save(tmp_path_factory.mktemp("plain"), "a/1.npy", RAMP))
    pd.testing.assert_frame_equal(score_maps(table, save(tmp_path_factory.mktemp("maps"), name, values)), plain)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("a/1.npy", RAMP.T, "Transpose"),
        ("a/1.npy", RAMP * np.nan, "NaN"),
        ("a/1.npy", np.zeros((3, 50, 100)), "shape"),
        ("a/1.npy", np.array([[None]]), "cannot be read"),
        ("a/1.png", np.dstack([RAMP, RAMP, 0 * RAMP]).astype(np.uint8), "colour"),
        ("other.npy", RAMP, "no map of any stimulus"),
    ],
)
def test_bad_maps_are_named(table, tmp_path, name, values, message):
    with pytest.raises(InputError, match=message):
        score_maps(table, save(tmp_path, name, values))


@pytest.mark.parametrize("name", ["a/1.npy", "a/1.png"])
@pytest.mark.parametrize("kept_bytes", [0, 60])
def test_a_cut_file_is_named(table, tmp_path, name, kept_bytes):
    path = save(tmp_path, name, RAMP.astype(np.uint8)) / name
    path.write_bytes(path.read_bytes()[:kept_bytes])
    with pytest.raises(InputError, match=path.name):
        score_maps(table, tmp_path)


def test_an_ambiguous_name_is_not_guessed(table, tmp_path):
    with pytest.raises(InputError, match="no map of any"):
        score_maps(table.replace("b/2", "b/1"), save(tmp_path, "1.npy", RAMP))
    with pytest.raises(InputError, match="both a map"):
        score_maps(table, save(tmp_path, "1.png", RAMP.astype(np.uint8)))


def test_exported_maps_score_as_perfect_through_the_command(table, tmp_path):
    table.replace({"a/1": "../größe 猫", "b/2": "photo.jpg"}).to_csv(tmp_path / "table.csv", index=False)
    maps = export(tmp_path / "table.csv", "maps", tmp_path / "export") / "FIXATIONMAPS"
    app = typer.Typer()
    app.command()(score)
    result = CliRunner().invoke(
        app, [str(tmp_path / "table.csv"), "--maps", str(maps), "--out", str(tmp_path / "s.csv")]
    )
    assert "Mean over 2 stimuli" in result.output
    assert pd.read_csv(tmp_path / "s.csv")[["cc", "sim"]].min(axis=None) > 0.99

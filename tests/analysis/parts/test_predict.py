import json

import numpy as np
import pandas as pd
import pytest
import typer
from PIL import Image
from typer.testing import CliRunner

from sketchgaze.analysis.parts.assign import assign_parts
from sketchgaze.analysis.parts.picture import colour_of
from sketchgaze.analysis.parts.predict import predict_parts
from sketchgaze.cli.analysing import predict
from sketchgaze.errors import InputError
from sketchgaze.stimuli.catalogue import read_catalogue
from tests.analysis.parts.made import NAMES, SPOTS, counted, table, viewing, write_sketch

BOXES = [(name, *(100 * spot - 10), *(100 * spot + 10)) for name, spot in zip(NAMES, SPOTS, strict=True)]


@pytest.fixture
def sketches(tmp_path):
    """Ten sketches with contours, and three without."""
    for number in range(13):
        write_sketch(tmp_path / "sketches" / "cat" / f"{number}.png", BOXES, outlined=number < 10)
    return tmp_path / "sketches"


def new_viewings(**columns):
    return table(12, 1, first_stimulus=10, **columns)


def run(*arguments):
    app = typer.Typer()
    app.command()(predict)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("model", ["best", "pmap"])
def test_probabilities_for_each_fixation_without_reading_its_label(model):
    truth = counted(new_viewings())
    result = predict_parts(table(), new_viewings(part="wrong"), model=model)
    assert (result["predicted"] == truth["part"]).mean() > 0.95
    probabilities = result[["p_head", "p_leg", "p_tail"]]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-5)
    assert result["probability"].equals(probabilities.max(axis=1))
    assert not result["pilot"].any() and not result["in_training"].any()
    pd.testing.assert_frame_equal(result, predict_parts(table(), new_viewings(part=""), model=model))


def test_the_command_colours_sketches_and_its_contours_read_back(sketches, tmp_path):
    table(part="").to_csv(tmp_path / "train.csv", index=False)
    new_viewings(part="").to_csv(tmp_path / "on.csv", index=False)
    sources = ["--train", tmp_path / "train.csv", "--on", tmp_path / "on.csv", "--stimuli", sketches]
    assert run("parts", *sources, "--out", tmp_path / "parts.csv").exit_code == 0
    assert len(pd.read_csv(tmp_path / "parts.csv")) == len(new_viewings())

    drawn = read_catalogue(tmp_path / "parts-sketches" / "contours")
    assert list(drawn) == ["cat/10", "cat/11", "cat/12"]
    assigned = assign_parts(counted(viewing(100 * SPOTS, "cat/10")), drawn)
    assert assigned[["part", "part_stage"]].to_numpy().tolist() == [[name, "only"] for name in NAMES]
    document = json.loads(drawn["cat/10"].contours_path.read_text())
    assert (document["imagePath"], document["imageData"], document["imageWidth"]) == ("10.png", None, 100)
    assert drawn["cat/10"].path.read_bytes() == (sketches / "cat" / "10.png").read_bytes()

    pixels = np.asarray(Image.open(tmp_path / "parts-sketches" / "coloured" / "cat" / "10.png"), int)
    for name, left, top, right, _ in BOXES:
        stroke = pixels[round(6.4 * (top + 0.5)), round(3.2 * (left + right))]
        assert np.abs(stroke - colour_of(sorted(NAMES).index(name))).max() < 40
    with pytest.raises(InputError, match="already exists"):
        run("parts", *sources, "--out", tmp_path / "parts.csv")


def test_pilots_are_marked_everywhere_and_names_stay_text(sketches, tmp_path):
    names = dict(zip(NAMES, ["../x", "größe 猫 \ue000", "$x_{$ <img src=x>" * 9], strict=True))
    train = table(pilot=True, part=lambda rows: rows["part"].map(names))
    result = predict_parts(train, new_viewings(), stimuli=sketches, pictures=tmp_path / "out")
    assert result["pilot"].all()
    document = json.loads((tmp_path / "out" / "contours" / "cat" / "10.json").read_text())
    assert any("PILOT" in flag for flag in document["flags"])
    assert {shape["label"] for shape in document["shapes"]} == {name.casefold() for name in names.values()}
    assert Image.open(tmp_path / "out" / "coloured" / "cat" / "10.png").getpixel((2, 2)) == (163, 60, 0)


def test_one_study_labels_its_own_sketches_without_contours(sketches, tmp_path, caplog):
    study = pd.concat([table(part=""), new_viewings(part=""), table(4, 2, "dog", part="")])
    result = predict_parts(study, study, stimuli=sketches, pictures=tmp_path / "out")
    assert result["in_training"].equals(result["stimulus"].str.fullmatch(r"cat/\d"))
    assert (result["predicted"] == "").equals(result["category"] == "dog")
    assert "get no prediction: dog" in caplog.text
    assert "10 of the 13 sketches have contours already" in caplog.text


@pytest.mark.parametrize(
    ("train", "options", "message"),
    [
        (table(part=""), {}, "no fixation on a part"),
        (table(category="dog"), {}, "same category names"),
        (table(excluded="blink"), {}, "`train=` has no fixation that counts"),
        (table(), {"model": "viterbi"}, "gives probabilities: pmap, rnn, lstm, best"),
        (viewing([(9, 9)] * 501, part="head"), {}, "limit is 500"),
    ],
)
def test_bad_input(train, options, message):
    with pytest.raises(InputError, match=message):
        predict_parts(train, new_viewings(), **options)


def test_the_command_predicts_categories(tmp_path):
    pd.concat([table(), table(40, 1, "dog", y_px=lambda rows: 399.9 - rows["y_px"])]).to_csv(tmp_path / "train.csv")
    new_viewings().to_csv(tmp_path / "on.csv")
    arguments = [
        "category",
        "--train",
        tmp_path / "train.csv",
        "--on",
        tmp_path / "on.csv",
        "--out",
        tmp_path / "c.csv",
    ]
    with pytest.raises(InputError, match="--stimuli does not apply"):
        run(*arguments, "--stimuli", tmp_path)
    assert run(*arguments).exit_code == 0
    assert (pd.read_csv(tmp_path / "c.csv")["predicted"] == "cat").mean() > 0.9


def test_sharing_a_pixel_with_a_training_viewer_is_not_being_in_training():
    train = viewing([(50, 50), (20, 20)], part=["head", "tail"])
    on = [viewing([(50, 50), (x, 20)], participant=name) for name, x in (("other", 80), ("renamed", 20))]
    assert predict_parts(train, pd.concat(on))["in_training"].tolist() == [False, False, True, True]

import base64
import io
import json
import math

import numpy as np
import pytest
import shapely
from hypothesis import given, strategies as st
from PIL import Image

from sketchgaze.errors import InputError
from sketchgaze.stimuli.catalogue import Stimulus, read_catalogue
from sketchgaze.stimuli.contours import MAX_POINTS, MAX_SHAPES, read_contours

BOX = [[20, 10], [60, 10], [60, 30], [20, 30]]


@pytest.fixture
def read(tmp_path):
    """Contours on an image of 200×100 px."""
    Image.new("L", (200, 100)).save(tmp_path / "a.png")

    def read(*shapes, content=None, **keys):
        (tmp_path / "a.json").write_bytes(content or json.dumps({"shapes": shapes, **keys}).encode())
        return read_contours(Stimulus("c/a", "c", tmp_path / "a.png", tmp_path / "a.json"))

    return read


def shape(points=BOX, kind="polygon", label="leg", **keys):
    return {"label": label, "points": points, "shape_type": kind, **keys}


def mask():
    filled = np.ones((20, 40), np.uint8)
    filled[5:15, 10:20] = 0
    saved = io.BytesIO()
    Image.fromarray(filled).save(saved, "PNG")
    return base64.b64encode(saved.getvalue()).decode()


@pytest.mark.parametrize(
    ("entry", "bounds_px", "area_px"),
    [
        (shape(), (20, 10, 60, 30), 800),
        (shape([*BOX, BOX[0]], None), (20, 10, 60, 30), 800),
        (shape([[60, 30], [20, 10]], "rectangle"), (20, 10, 60, 30), 800),
        (shape(BOX, "rectangle"), (20, 10, 60, 30), 800),
        (shape([[40, 0], [60, 20], [40, 40], [20, 20]], "oriented_rectangle"), (20, 0, 60, 40), 800),
        (shape([[50, 50], [62, 66]], "circle"), (30, 30, 70, 70), math.pi * 400),
        (shape([[20, 10], [59, 29]], "mask", mask=mask()), (20, 10, 60, 30), 700),
        (shape([[-50, -50], [20, 10]], "rectangle"), (0, 0, 20, 10), 200),
    ],
)
def test_each_shape_type(read, entry, bounds_px, area_px):
    contours = read(entry)
    assert np.multiply(contours.parts[0].shape.bounds, (200, 100, 200, 100)) == pytest.approx(bounds_px)
    assert contours.parts[0].shape.area * 200 * 100 == pytest.approx(area_px, rel=1e-3)
    assert not contours.problems


def test_contours_scale_with_the_image(read):
    scaled = read(shape(), imageWidth=100, imageHeight=50)
    assert scaled.parts[0].shape.bounds == pytest.approx((0.2, 0.2, 0.6, 0.6))
    assert not scaled.problems
    assert "cropped or turned" in read(shape(), imageWidth=100, imageHeight=200).problems[0]


def test_labels_lose_case_and_white_space(read):
    labels = [" Front Leg\t", "GRÖSSE", "gro\u0308ße", "NA", "selector"]
    found = [part.label for part in read(*(shape(label=label) for label in labels)).parts]
    assert found == ["front leg", "grösse", "grösse", "na", "selector"]


def test_a_contour_that_crosses_itself_keeps_all_that_it_encloses(read):
    contours = read(
        shape([[0, 0], [100, 100], [100, 0], [0, 100]]), shape([[0, 0], [200, 0], [200, 100], [0, 100]] * 2)
    )
    assert [part.shape.area for part in contours.parts] == pytest.approx([0.25, 1])
    assert all("repaired" in problem for problem in contours.problems)
    assert len(contours.problems) == 2


def test_a_contour_that_runs_along_itself_is_made_valid(read):
    points = np.array([[6, 3], [5, 3], [5, 3], [5, 5], [7, 7], [8, 9], [8, 11]]) * [0.061, 0.07]
    assert read(shape(points.tolist()), imageWidth=1, imageHeight=1).parts[0].shape.is_valid


@pytest.mark.parametrize(
    "entry",
    [
        shape(label="Select .."),
        shape(label=" "),
        shape([]),
        shape(BOX[:2]),
        shape([[0, 0], [5, 5], [9, 9]]),
        shape([[5, 5]] * 4),
        shape([[5, 5], [5, 5]], "circle"),
        shape([[200, 0], [300, 50]], "rectangle"),
        shape(kind="linestrip"),
        shape(BOX[:1], "point"),
    ],
)
def test_drops_are_reported(read, entry):
    contours = read(shape(), entry)
    assert len(contours.parts) == len(contours.problems) == 1
    assert "a.json, shape 2" in contours.problems[0]
    assert "dropped" in contours.problems[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark(read, encoding):
    assert read(content=json.dumps({"shapes": [shape()]}).encode(encoding)) == read(shape())


@pytest.mark.parametrize(
    ("shapes", "keys", "message"),
    [
        ([], {"content": b'{"shapes": ['}, "cannot be read as JSON.*line 1"),
        ([], {"content": b"[" * 100_000}, "cannot be read as JSON"),
        ([], {"content": b"{}"}, "not a LabelMe file"),
        ([shape()], {"imageWidth": 0, "imageHeight": 5}, "imageWidth"),
        ([{"points": BOX}], {}, "shape 1 has no `label`"),
        ([shape(kind="blob")], {}, "unknown `shape_type` 'blob'"),
        ([shape([[0, 0], [1, math.nan], [2, 0]])], {}, r"list of \[x, y\]"),
        ([shape([1, 2, 3, 4, 5, 6])], {}, r"list of \[x, y\]"),
        ([shape(BOX[:2], "mask", mask="?")], {}, "`mask` cannot be read"),
        ([shape([[0, 0]] * (MAX_POINTS + 1))], {}, "limit"),
        ([shape()] * (MAX_SHAPES + 1), {}, "limit"),
        ([shape(np.random.default_rng(0).uniform(0, 100, (MAX_POINTS, 2)).tolist())], {}, "crosses itself over"),
    ],
)
def test_refusals(read, shapes, keys, message):
    with pytest.raises(InputError, match=rf"a\.json.*{message}"):
        read(*shapes, **keys)


@given(st.lists(st.tuples(st.integers(-5, 25), st.integers(-5, 15)), max_size=12))
def test_any_polygon_becomes_a_valid_part_or_a_problem(read, points):
    contours = read(shape([[10 * x, 10 * y] for x, y in points]))
    assert contours.parts or contours.problems
    for part in contours.parts:
        assert part.shape.is_valid
        assert isinstance(part.shape, shapely.Polygon | shapely.MultiPolygon)
        assert shapely.box(0, 0, 1, 1).covers(part.shape)


def test_the_papers_contours(shared):
    found = [read_contours(stimulus) for stimulus in read_catalogue(shared / "data/sketches").values()]
    parts = [part for contours in found for part in contours.parts]
    assert len(parts) == 3214 - 2
    assert sum("placeholder" in problem for contours in found for problem in contours.problems) == 2
    assert all(part.shape.is_valid and part.label == part.label.strip().lower() for part in parts)

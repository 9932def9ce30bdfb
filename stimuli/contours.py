"""Part contours from LabelMe JSON."""

import base64
import io
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from PIL import Image
from pydantic_core import from_json

from sketchgaze.errors import InputError
from sketchgaze.files import sha256
from sketchgaze.stimuli.catalogue import Stimulus
from sketchgaze.stimuli.geometry import Floats
from sketchgaze.stimuli.images import MAX_PIXELS, image_size

MAX_FILE_BYTES = 32_000_000  # LabelMe may embed the image.
MAX_SHAPES = 2_000
MAX_POINTS = 20_000
MAX_CROSSINGS = 20_000
_PLACEHOLDER = re.compile(r"(select\s*[.…]+|_background_|__ignore__)?")
_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_WITH_AREA = ("polygon", "rectangle", "oriented_rectangle", "circle", "mask")


@dataclass(frozen=True)
class Part:
    """A labelled area of a stimulus, such as a cat's tail."""

    label: str
    """Trimmed and case-folded. Several parts may share one."""
    shape: shapely.Polygon | shapely.MultiPolygon
    """Valid, in fractions 0..1 of the image's width and height, y down."""


@dataclass(frozen=True)
class Contours:
    """What a stimulus's contour file holds."""

    parts: list[Part]
    problems: list[str]
    """What was repaired, dropped or stretched, each as a sentence with its file and place."""
    repairs: list[str] = field(default_factory=list)
    """Those of `problems` that only tell of an outline that crossed itself, which is routine in tracing by hand."""


def read_contours(stimulus: Stimulus) -> Contours:
    """Read the part contours of a stimulus from its LabelMe file.

    Args:
        stimulus: A value from `read_catalogue`.

    Returns:
        `parts`, in the file's order, and none without a file. Each has a `label`, and a Shapely `shape` in fractions
        0 to 1 of the image's width and height, from its top-left corner. `problems` has a sentence for each shape that
        was repaired or dropped and for a file that was stretched, and `repairs` has those about repairs.
    """
    path = stimulus.contours_path
    if path is None:
        return Contours([], [])
    document = _read_json(path)
    parts: list[Part] = []
    problems: list[str] = []
    repairs: list[str] = []
    size_px = _drawn_on_px(document, stimulus, problems)
    for number, entry in enumerate(document["shapes"], 1):
        place = f"{path}, shape {number}"
        if not isinstance(entry, dict) or not isinstance(entry.get("label"), str | int):
            raise InputError(f"{place} has no `label`. Name the part in LabelMe.")
        label = unicodedata.normalize("NFC", str(entry["label"]).strip().casefold())
        place += f" ({label!r})"
        if _PLACEHOLDER.fullmatch(label):
            problems.append(f"{place}: dropped, as its label is a placeholder")
            continue
        drawn = _shape(entry, size_px, place)
        valid = drawn.is_valid
        shape = _within_image(drawn if valid else _repaired(drawn, place))
        if shape.is_empty:
            problems.append(f"{place}: dropped, as it encloses no area of the image")
            continue
        if not valid:
            repairs.append(f"{place}: repaired, as it crosses or touches itself")
            problems.append(repairs[-1])
        parts.append(Part(label, shape))
    return Contours(parts, problems, repairs)


def contours_of(names: Iterable[str], catalogue: Mapping[str, Stimulus]) -> dict[str, Contours]:
    """The contours of those of the named stimuli that have a contour file."""
    stimuli = (catalogue.get(name) for name in sorted(set(names)))
    return {one.id: _read_once(one, sha256(one.contours_path)) for one in stimuli if one and one.contours_path}


@lru_cache(maxsize=8192)
def _read_once(stimulus: Stimulus, digest: str) -> Contours:
    """Several analyses need the same contours, and repairing them is slow. `digest` notices an edited file."""
    return read_contours(stimulus)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes. Save it without the image data.")
        document = _parsed(path.read_bytes())
    except InputError:
        raise
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as JSON ({error}). Save it again from LabelMe.") from None
    if not isinstance(document, dict) or not isinstance(document.get("shapes"), list):
        raise InputError(f"{path} has no list of `shapes`, so it is not a LabelMe file. Move it away from the images.")
    if len(document["shapes"]) > MAX_SHAPES:
        raise InputError(f"{path} has over {MAX_SHAPES:,} shapes, which is the limit. Merge or remove some.")
    return document


def _parsed(data: bytes) -> Any:
    """Pydantic's parser is three times as quick on points. Python's also takes a byte-order mark, and UTF-16."""
    try:
        return from_json(data)
    except ValueError:
        return json.loads(data)


def _drawn_on_px(document: dict[str, Any], stimulus: Stimulus, problems: list[str]) -> Floats:
    """The size of the image on which the contours were drawn; ours may be a scaled copy."""
    width, height = image_size(stimulus.path)
    stated = document.get("imageWidth"), document.get("imageHeight")
    if stated == (None, None):
        return np.array([width, height], float)
    if not all(isinstance(side, int | float) and 1 <= side <= 1e6 for side in stated):
        raise InputError(f"{stimulus.contours_path}: `imageWidth` and `imageHeight` must both be sizes in pixels.")
    size_px = np.array(stated, float)
    if abs(np.log(size_px[0] / size_px[1] * height / width)) > 0.01 + 1 / min(width, height):
        problems.append(
            f"{stimulus.contours_path}: stretched, as it was drawn on {size_px[0]:g}×{size_px[1]:g} px and the image "
            f"has {width}×{height} px; if the image was cropped or turned, draw the contours again"
        )
    return size_px


def _shape(entry: dict[str, Any], size_px: Floats, place: str) -> shapely.Geometry:
    kind = entry.get("shape_type") or "polygon"
    if kind in _WITHOUT_AREA:
        return shapely.Polygon()
    if kind not in _WITH_AREA:
        raise InputError(f"{place} has the unknown `shape_type` {kind!r}. Use one of {', '.join(_WITH_AREA)}.")
    points = _points(entry.get("points"), place)
    if len(points) < (3 if kind in ("polygon", "oriented_rectangle") else 2):
        return shapely.Polygon()
    if kind == "mask":
        return shapely.transform(_mask(entry.get("mask"), place), lambda xy: (xy + points[0].astype(int)) / size_px)
    if kind == "rectangle":
        return shapely.box(*points.min(axis=0) / size_px, *points.max(axis=0) / size_px)
    if kind == "circle":
        angles = np.linspace(0, 2 * np.pi, 128, endpoint=False)
        points = points[0] + np.hypot(*points[1] - points[0]) * np.column_stack([np.cos(angles), np.sin(angles)])
    return shapely.polygons(points / size_px)


def _points(listed: Any, place: str) -> Floats:
    if isinstance(listed, list) and len(listed) > MAX_POINTS:
        raise InputError(f"{place} has over {MAX_POINTS:,} points, which is the limit. Simplify the contour.")
    try:
        points = np.array(listed, float).reshape(len(listed), 2)
        if (np.abs(points) < 1e7).all():
            return points
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{place}: `points` must be a list of [x, y] positions in pixels.")


def _mask(encoded: Any, place: str) -> shapely.Geometry:
    """The pixels set in a base64 PNG, whose corner is the origin."""
    try:
        with Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG"]) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it has over {MAX_PIXELS:,} pixels")
            filled = np.asarray(image.convert("L")) > 0
    except (OSError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{place}: `mask` cannot be read ({error}). Save it again from LabelMe.") from None
    edges = np.diff(filled, axis=1, prepend=False, append=False)
    if np.count_nonzero(edges) > MAX_POINTS:
        raise InputError(f"{place} has an outline of over {MAX_POINTS:,} points, which is the limit. Use a polygon.")
    rows, columns = np.nonzero(edges)
    return shapely.union_all(shapely.box(columns[::2], rows[::2], columns[1::2], rows[::2] + 1)).simplify(0)


def _repaired(shape: shapely.Geometry, place: str) -> shapely.Geometry:
    """All that the outline goes round, also twice: a tracing that overlaps itself leaves no hole."""
    if _tangled(shapely.get_coordinates(shape)):
        raise InputError(f"{place} crosses itself over {MAX_CROSSINGS:,} times, which is the limit. Draw it again.")
    # One pass can leave pieces that share an edge, where the outline runs along itself. The next joins them.
    for _ in range(3):
        shape = shapely.make_valid(shape, method="structure", keep_collapsed=False)
        if shape.is_valid:
            return shape
    raise InputError(f"{place} crosses itself in a way that cannot be repaired. Draw it again.")


def _tangled(corners: Floats) -> bool:
    """Crossings can grow with the square of the points, and the repair's time and memory with them."""
    if math.comb(len(corners), 2) <= MAX_CROSSINGS:
        return False
    corners = corners[np.diff(corners, axis=0, prepend=np.inf).any(axis=1)]
    lefts, rights = np.sort([corners[:-1, 0], corners[1:, 0]], axis=0)
    pairs_overlapping_in_x = (np.searchsorted(np.sort(lefts), rights, "right") - np.arange(len(lefts)) - 1).sum()
    if pairs_overlapping_in_x <= MAX_CROSSINGS:
        return False
    edges = shapely.linestrings(np.stack([corners[:-1], corners[1:]], axis=1))
    tree, meetings = shapely.STRtree(edges), 0
    for start in range(0, len(edges), 64):
        batch = edges[start : start + 64]
        meetings += tree.query(batch, "intersects").shape[1] - 3 * len(batch)  # Itself and its two neighbours.
        if meetings > 2 * MAX_CROSSINGS:
            return True
    return False


def _within_image(shape: shapely.Geometry) -> shapely.Polygon | shapely.MultiPolygon:
    left, top, right, bottom = shape.bounds
    if not (left >= 0 and top >= 0 and right <= 1 and bottom <= 1):
        pieces = shapely.get_parts(shape.intersection(shapely.box(0, 0, 1, 1)))
        shape = shapely.union_all(pieces[shapely.area(pieces) > 0])
    return shape if shape.area > 1e-12 else shapely.Polygon()

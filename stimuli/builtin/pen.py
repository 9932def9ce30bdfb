"""Putting a drawing on paper with an unsteady hand. Ink and contours are bent alike, so they stay together."""

from collections.abc import Callable

import numpy as np
import shapely
from PIL import Image, ImageDraw

from sketchgaze.stimuli.builtin.drawing import Drawing
from sketchgaze.stimuli.geometry import Floats

SIDE_PX = 1024
_OVERSAMPLING = 2
_STEP = 1.2  # Between the points of a stroke, in the drawing's units.
_MIN_PART_AREA = 2.0


def put_on_paper(drawing: Drawing) -> tuple[Image.Image, list[tuple[str, Floats]]]:
    """The image, and each part's outline in its pixels."""
    to_px = _placement(drawing)
    paper = Image.new("L", (SIDE_PX * _OVERSAMPLING,) * 2, 255)
    draw = ImageDraw.Draw(paper)
    width = round(drawing.between(4, 5.5) * _OVERSAMPLING)
    for layer in drawing.layers:
        for area in _pieces(layer.covers):
            outline = to_px(_points(area.exterior)) * _OVERSAMPLING
            draw.polygon(outline.ravel().tolist(), fill=0 if layer.black else 255)
        for stroke in _pieces(shapely.line_merge(layer.strokes)):
            points = to_px(_unsteady(stroke, drawing)) * _OVERSAMPLING
            draw.line(points.ravel().tolist(), fill=0, width=width)
            for x, y in points.tolist():
                draw.circle((x, y), width / 2 - 1, fill=0)
    return paper.reduce(_OVERSAMPLING), [(part, to_px(_points(ring))) for part, ring in _visible_parts(drawing)]


def _pieces(shape: shapely.Geometry) -> list[shapely.Geometry]:
    return [piece for piece in shapely.get_parts(shape) if piece.length > 0]


def _points(line: shapely.Geometry) -> Floats:
    return shapely.get_coordinates(shapely.segmentize(line, _STEP))


def _placement(drawing: Drawing) -> Callable[[Floats], Floats]:
    """Facing, tilt, slant, proportions and a gentle warp; then a size and a place on the page."""
    between, rng = drawing.between, drawing.rng
    tilt, slant = between(-0.05, 0.05), between(-0.05, 0.05)
    linear = np.array([[between(0.93, 1.07), tilt], [slant - tilt, 1]]) * [rng.choice([-1, 1]), 1]
    waves = rng.normal(size=(2, 6)) * [0.04, 0.04, 0.08, 0.08, 0.2, 0.2]
    pushes = rng.normal(size=(6, 2)) * np.array([[0.9], [0.9], [0.4], [0.4], [0.12], [0.12]])
    phases = rng.uniform(0, 2 * np.pi, 6)

    def bent(xy: Floats) -> Floats:
        return (xy + np.sin(xy @ waves + phases) @ pushes) @ linear

    everything = bent(np.vstack([_points(layer.strokes) for layer in drawing.layers]))
    low, high = everything.min(axis=0), everything.max(axis=0)
    scale = SIDE_PX * between(0.72, 0.86) / (high - low).max()
    centre = SIDE_PX * (0.5 + rng.uniform(-0.035, 0.035, 2))
    return lambda xy: (bent(xy) - (low + high) / 2) * scale + centre


def _unsteady(stroke: shapely.LineString, drawing: Drawing) -> Floats:
    """A hand starts a loop anywhere, overshoots its start, and drifts off the line that it means."""
    points = _points(stroke)
    if stroke.is_closed:
        loop = np.roll(points[:-1], drawing.count(0, len(points)), axis=0)
        points = np.vstack([loop, loop[: drawing.count(1, 4)]])
    along = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(points, axis=0).T))])
    knots = np.linspace(0, along[-1], 2 + int(along[-1] / 7))
    drift = drawing.rng.normal(0, min(0.2, 0.012 * along[-1]), (2, len(knots)))
    return points + np.column_stack([np.interp(along, knots, offsets) for offsets in drift])


def _visible_parts(drawing: Drawing) -> list[tuple[str, shapely.LinearRing]]:
    rings, in_front = [], shapely.Polygon()
    for layer in reversed(drawing.layers):
        for part, shape in reversed(layer.parts):
            # Opened to lose slivers, and a little larger, as a contour goes round the outside of the ink.
            seen = (shape - in_front).buffer(-0.25, quad_segs=2).buffer(0.75, quad_segs=2).simplify(0.12)
            rings += [(part, area.exterior) for area in _pieces(seen) if area.area > _MIN_PART_AREA]
        if layer.parts and not layer.black:
            in_front |= layer.covers
    return rings[::-1]

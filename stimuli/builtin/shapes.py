"""The shapes that sketches are built from. An object is about 100 units wide; y is down."""

import numpy as np
import shapely
from shapely import Polygon, affinity

from sketchgaze.stimuli.geometry import Floats

Point = tuple[float, float]


def curve(*points: Point, closed: bool = False) -> Floats:
    """A Catmull-Rom spline through the points. A point given twice makes a corner."""
    knots = np.array([points[-1], *points, *points[:2]] if closed else [points[0], *points, points[-1]], float)
    a, b, c, d = knots[:-3, None], knots[1:-2, None], knots[2:-1, None], knots[3:, None]
    t = np.linspace(0, 1, 8, endpoint=False)[:, None]
    spline = b + t / 2 * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)))
    spline = np.where((b == c).all(axis=2, keepdims=True), b, spline)
    return np.vstack([spline.reshape(-1, 2), knots[-2]])


def blob(*points: Point) -> Polygon:
    return Polygon(curve(*points, closed=True)).buffer(0)


def polygon(*points: Point, rounding: float = 0.4) -> Polygon:
    return Polygon(points).buffer(-rounding).buffer(rounding, quad_segs=4)


def box(left: float, top: float, right: float, bottom: float, rounding: float = 0.2) -> Polygon:
    return polygon((left, top), (right, top), (right, bottom), (left, bottom), rounding=rounding)


def oval(x: float, y: float, radius_x: float, radius_y: float | None = None, turn_deg: float = 0) -> Polygon:
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    outline = np.column_stack([x + radius_x * np.cos(angles), y + (radius_y or radius_x) * np.sin(angles)])
    return affinity.rotate(Polygon(outline), turn_deg)


def limb(*points: Point, radii: tuple[float, float]) -> Polygon:
    """A tube along the points, which tapers from the first radius to the second."""
    path = curve(*points)[::2]
    discs = shapely.buffer(shapely.points(path), np.linspace(*radii, len(path)), quad_segs=4)
    return shapely.union_all(shapely.convex_hull(shapely.union(discs[:-1], discs[1:])))


def towards(start: Point, length: float, angle_deg: float) -> Point:
    """0° is to the right and 90° down."""
    angle = np.radians(angle_deg)
    return start[0] + length * np.cos(angle), start[1] + length * np.sin(angle)

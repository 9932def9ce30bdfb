"""A drawing as layers from back to front, and the shapes to draw. An object is about 100 units wide; y is down."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import shapely
from shapely import LineString, Polygon, affinity

from sketchgaze.stimuli.geometry import Floats

Point = tuple[float, float]


@dataclass(frozen=True)
class Layer:
    strokes: shapely.Geometry
    covers: shapely.Geometry
    """What it hides of the layers behind it."""
    parts: list[tuple[str, shapely.Geometry]]
    black: bool = False


@dataclass
class Drawing:
    rng: np.random.Generator
    layers: list[Layer] = field(default_factory=list)
    frame: np.ndarray = field(default_factory=lambda: np.eye(3))

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def count(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def chance(self, share: float) -> bool:
        return bool(self.rng.random() < share)

    @contextmanager
    def at(self, origin: Point, turn_deg: float = 0, scale: float = 1) -> Iterator[None]:
        """Draw in a frame of its own, such as a tilted head."""
        outer = self.frame
        cos, sin = scale * np.cos(np.radians(turn_deg)), scale * np.sin(np.radians(turn_deg))
        self.frame = outer @ [[cos, -sin, origin[0]], [sin, cos, origin[1]], [0, 0, 1]]
        yield
        self.frame = outer

    def solid(self, part: str, shape: Polygon, open_at: Polygon | None = None) -> None:
        """An outlined shape. Within `open_at` it has no outline, and flows into what is behind it."""
        self._add(shape.boundary - (open_at or Polygon()), shape, [(part, shape)])

    def silhouette(self, *parts: tuple[str, Polygon]) -> None:
        """One outline round several parts. Where they overlap, the later has the area."""
        whole = shapely.union_all([shape for _, shape in parts]).buffer(1.2, quad_segs=4).buffer(-1.2, quad_segs=4)
        own = [
            (part, shape - shapely.union_all([later for _, later in parts[at + 1 :]] or [Polygon()]))
            for at, (part, shape) in enumerate(parts)
        ]
        self._add(whole.boundary, whole, own)

    def line(self, *points: Point, part: str = "", straight: bool = False, within: Polygon | None = None) -> None:
        stroke = LineString(points if straight else curve(*points))
        self._add(stroke & within if within else stroke, Polygon(), [(part, stroke.buffer(1.6))] if part else [])

    def dot(self, part: str, x: float, y: float, radius: float) -> None:
        self._add(LineString(), oval(x, y, radius), [(part, oval(x, y, radius + 1.5))], black=True)

    def _add(
        self, strokes: shapely.Geometry, covers: Polygon, parts: list[tuple[str, Polygon]], black: bool = False
    ) -> None:
        def placed(shape: shapely.Geometry) -> shapely.Geometry:
            return shapely.transform(shape, lambda xy: xy @ self.frame[:2, :2].T + self.frame[:2, 2])

        named = [(part, placed(shape)) for part, shape in parts if part]
        self.layers.append(Layer(placed(strokes), placed(covers), named, black))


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

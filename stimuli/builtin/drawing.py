"""A drawing as layers from back to front, each with the part it shows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import shapely
from shapely import LineString, Polygon

from sketchgaze.stimuli.builtin.shapes import Point, curve, oval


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

"""An axis on a canvas: where its values go, and its ticks."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from sketchgaze.analysis.report.figures.canvas import Canvas
from sketchgaze.analysis.report.figures.fonts import width_mm
from sketchgaze.analysis.report.style import INK, MUTED, SMALL_PT
from sketchgaze.wording import fixed

_TICK_MM = 0.8


def round_ticks(values: ArrayLike, most_steps: int) -> np.ndarray:
    """Round numbers that span all the known values."""
    known = np.asarray(values, float).ravel()
    known = known[np.isfinite(known)]
    low, high = (known.min(), known.max()) if len(known) else (0, 1)
    return np.asarray(MaxNLocator(most_steps, steps=[1, 2, 5, 10]).tick_values(low, high if high > low else low + 1))


def widest_label_mm(ticks: np.ndarray) -> float:
    labels = _written(ticks)
    return max(width_mm(label, SMALL_PT) for label in (labels[0], labels[-1]))


def _written(ticks: np.ndarray) -> list[str]:
    written = fixed(next((digits for digits in range(6) if np.abs(ticks.round(digits) - ticks).max() < 1e-8), 6))
    return [written(tick) if tick else "0" for tick in ticks]


@dataclass(frozen=True)
class Axis:
    start_mm: float
    end_mm: float
    """Of the last tick. An axis that runs upwards ends before it starts."""
    ticks: np.ndarray

    @property
    def middle_mm(self) -> float:
        return (self.start_mm + self.end_mm) / 2

    def at(self, values: ArrayLike) -> np.ndarray:
        shares = (np.asarray(values, float) - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return self.start_mm + shares * (self.end_mm - self.start_mm)

    def labels(self) -> list[tuple[float, str]]:
        """Each tick's place and text."""
        return list(zip(self.at(self.ticks).tolist(), _written(self.ticks), strict=True))

    def draw_across(self, canvas: Canvas, y: float) -> None:
        marks = [[(x, y), (x, y + _TICK_MM)] for x in self.at(self.ticks)]
        canvas.lines([[(self.start_mm, y), (self.end_mm, y)], *marks], INK, 0.5)
        step_mm = (self.end_mm - self.start_mm) / (len(self.ticks) - 1)
        every = math.ceil((widest_label_mm(self.ticks) + 1) / step_mm)
        named = self.ticks[np.abs(self.ticks).argmin() % every :: every]
        for x, label in zip(self.at(named), _written(named), strict=True):
            canvas.text(x, y + 2.4, label, colour=MUTED, ha="center")

    def draw_upright(self, canvas: Canvas, x: float) -> None:
        marks = [[(x - _TICK_MM, y), (x, y)] for y in self.at(self.ticks)]
        canvas.lines([[(x, self.start_mm), (x, self.end_mm)], *marks], INK, 0.5)
        for y, label in self.labels():
            canvas.text(x - 1.4, y, label, colour=MUTED, ha="right")

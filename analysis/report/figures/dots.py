"""The dot chart behind most figures: a row for each category, with estimates and intervals in panels side by side."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from sketchgaze.analysis.report.figures.axis import Axis, round_ticks, widest_label_mm
from sketchgaze.analysis.report.figures.canvas import Canvas, Symbol
from sketchgaze.analysis.report.figures.fonts import shortened, width_mm
from sketchgaze.analysis.report.style import COLUMN_MM, LINE, PAGE_MM, SMALL_PT, STRIPE, TEXT_PT

FEW_ROWS = 40
_GAP_MM = 6.5


@dataclass(frozen=True)
class Series:
    label: str
    symbol: Symbol
    values: pd.DataFrame
    """Indexed by row name: the estimate, then optionally the ends of its interval."""


@dataclass(frozen=True)
class Rule:
    """Vertical lines to read the estimates against."""

    label: str
    symbol: Symbol
    at: tuple[float, ...]


@dataclass(frozen=True)
class Panel:
    title: str
    axis: str
    series: list[Series]
    rules: list[Rule] = field(default_factory=list)
    factor: float = 1.0
    """100 shows fractions as percentages."""
    scale: str = ""
    """Panels that name the same scale share their limits."""
    include: tuple[float, ...] = (0.0,)
    apart: bool = True
    """Each series has a line of its own within a row."""


def dot_chart(rows: dict[str, str], panels: list[Panel]) -> Canvas:
    """`rows` maps each row's name, from the top, to what follows it, such as its n. A long list wraps into columns."""
    columns = 1 if len(rows) <= FEW_ROWS else {1: 3, 2: 2}.get(len(panels), 1)
    dense, depth = len(rows) > FEW_ROWS, max(len(panel.series) for panel in panels)
    canvas = Canvas(COLUMN_MM if columns * len(panels) == 1 else PAGE_MM)
    size_pt = SMALL_PT if dense else TEXT_PT
    pitch = max(2.6, 0.62 * depth) if dense else max(4.2, 1.15 * depth + 1.4)
    column_mm = canvas.width_mm / columns
    labels = [shortened(name, 22 if columns > 1 else 38, size_pt) + after for name, after in rows.items()]
    label_mm = max(width_mm(label, size_pt) for label in labels) + 2.5
    ticks = [_ticks(panel, panels, (column_mm - label_mm + 3.5) / len(panels) - _GAP_MM) for panel in panels]
    # The label of an axis's end stands out by half its width.
    overhangs = [widest_label_mm(panel_ticks) / 2 for panel_ticks in ticks]
    gap_mm = max([_GAP_MM, *(one + other + 1.5 for one, other in itertools.pairwise(overhangs))])
    panel_mm = (column_mm - label_mm + gap_mm - max(3, overhangs[-1] + 0.8)) / len(panels) - gap_mm

    legend = {item.label: item.symbol for panel in panels for item in panel.series if item.label}
    legend |= {rule.label: rule.symbol for panel in panels for rule in panel.rules if rule.label}
    top = (canvas.legend(legend, 0) if legend else 1) + (4.5 if any(panel.title for panel in panels) else 0.5)
    per_column, names = math.ceil(len(rows) / columns), list(rows)
    for column in range(columns):
        chosen = slice(column * per_column, (column + 1) * per_column)
        y = top + pitch * (np.arange(len(names[chosen])) + 0.5)
        start, left = column * column_mm, column * column_mm + label_mm
        canvas.boxes([(start + 0.5, at - pitch / 2, start + column_mm - 1, at + pitch / 2) for at in y[::2]], STRIPE)
        for at, label in zip(y, labels[chosen], strict=True):
            canvas.text(left - 1.8, at, label, size_pt, ha="right")
        for panel, panel_ticks in zip(panels, ticks, strict=True):
            axis = Axis(left, left + panel_mm, panel_ticks)
            _draw_frame(canvas, panel, axis, top, top + pitch * per_column, size_pt)
            _draw_estimates(canvas, panel, axis, names[chosen], y, pitch, 2.0 if dense else 3.0 if depth > 2 else 3.6)
            left += panel_mm + gap_mm
    canvas.height_mm = top + pitch * per_column + 8.5
    return canvas


def _ticks(panel: Panel, panels: list[Panel], panel_mm: float) -> np.ndarray:
    sharing = [other for other in panels if other is panel or (panel.scale and other.scale == panel.scale)]
    values = np.concatenate(
        [series.values.to_numpy(float).ravel() for other in sharing for series in other.series]
        + [rule.at for other in sharing for rule in other.rules]
        + [panel.include]
    )
    return round_ticks(values * panel.factor, max(3, min(8, int(panel_mm / 5.5))))


def _draw_frame(canvas: Canvas, panel: Panel, axis: Axis, top: float, bottom: float, size_pt: float) -> None:
    def verticals(values: np.ndarray) -> list[list[tuple[float, float]]]:
        return [[(x, top), (x, bottom)] for x in axis.at(values)]

    canvas.lines(verticals(axis.ticks), LINE, 0.4)
    axis.draw_across(canvas, bottom)
    canvas.text(
        axis.middle_mm,
        bottom + 6,
        shortened(panel.axis, axis.end_mm - axis.start_mm + 8, size_pt),
        size_pt,
        ha="center",
    )
    if panel.title:
        middle_mm = min(axis.middle_mm, canvas.width_mm - 0.8 - width_mm(panel.title, size_pt) / 2)
        canvas.text(middle_mm, top - 2.2, panel.title, size_pt, ha="center")
    for rule in panel.rules:
        canvas.lines(verticals(np.array(rule.at) * panel.factor), rule.symbol.colour, 0.7, linestyle=rule.symbol.dashes)


def _draw_estimates(
    canvas: Canvas, panel: Panel, axis: Axis, names: list[str], y: np.ndarray, pitch: float, size_pt: float
) -> None:
    count = len(panel.series)
    step = min(1.3, pitch * 0.8 / count) * panel.apart
    for place, series in enumerate(panel.series):
        x = axis.at(series.values.reindex(names).to_numpy(float) * panel.factor)
        at = y + (place - (count - 1) / 2) * step
        if x.shape[1] == 3:
            known = np.isfinite(x).all(axis=1)
            ends = np.stack([x[known, 1:], np.repeat(at[known, None], 2, axis=1)], axis=-1)
            canvas.lines(ends, series.symbol.colour, size_pt / 4.5, zorder=3)
        canvas.marks(x[:, 0], at, series.symbol, size_pt)

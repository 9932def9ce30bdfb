"""The levels of a variable side by side: each one's mean, and its difference from the reference."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sketchgaze.analysis.report.compared import (
    ALPHA,
    MOST_LEVELS_SIDE_BY_SIDE,
    Compared,
    factor_of,
    format_of,
    quoted,
    with_unit,
)
from sketchgaze.analysis.report.elements import Figure
from sketchgaze.analysis.report.figures.axis import Axis, round_ticks
from sketchgaze.analysis.report.figures.canvas import Canvas, Drawing, Symbol
from sketchgaze.analysis.report.figures.dots import Panel, Rule, Series, dot_chart
from sketchgaze.analysis.report.figures.fonts import shortened, wrapped
from sketchgaze.analysis.report.results import records
from sketchgaze.analysis.report.style import BLACK, COLOURS, MUTED, PAGE_MM, SMALL_PT, STRIPE, TEXT_PT
from sketchgaze.files import safe_name
from sketchgaze.wording import estimate, p_value, span, whole

_FILES = ("comparisons", "comparison_means")
_LEVEL, _REFERENCE = ([f"{side}_{end}" for end in ("mean", "ci_low", "ci_high")] for side in ("level", "reference"))
_DIFFERENCE = ["estimate", "ci_low", "ci_high"]
_CLEAR, _UNCLEAR = f"Clear difference (adjusted p ≤ {ALPHA})", "No clear difference"
_LABEL_MM, _MEANS_MM, _DIFFERENCE_MM, _ESTIMATE_MM, _P_MM = 38, (43, 82), (91, 131), 168, 181.5
_LINE_MM, _AXIS_MM = 2.5, 4.4
_SYMBOLS = tuple(map(Symbol, COLOURS, "oDs^vP"))


def level_symbols(reference: str, levels: list[str]) -> dict[str, Symbol]:
    """The same in every figure of a variable. Shapes differ too, for print in grey."""
    return dict(zip([reference, *levels], _SYMBOLS, strict=False))


def level_legend(canvas: Canvas, symbols: dict[str, Symbol], others: dict[str, Symbol] | None = None) -> float:
    names = {shortened(name, canvas.width_mm - 10, SMALL_PT): symbol for name, symbol in symbols.items()}
    return canvas.legend(names | (others or {}), 0)


def figures(variable: Compared) -> Iterator[Figure]:
    """One of all the leading measures or, for too many levels, one of each measure."""
    name, title, rows = f"comparison_{safe_name(variable.by)}", f"Comparison by {variable.by}", variable.leading
    if len(variable.levels) < MOST_LEVELS_SIDE_BY_SIDE:
        symbols = level_symbols(variable.reference, variable.levels)
        yield Figure(name, title, _FILES, partial(_all_measures, rows, symbols))
        return
    for measure, own in rows.groupby("measure", sort=False):
        axis = with_unit(*own[["words", "unit"]].iloc[0])
        draw = partial(_one_scale, own.set_index("level", drop=False), axis, "The level in the row", _SYMBOLS[1])
        yield Figure(name, f"{title}: {own['words'].iloc[0]}", _FILES, draw, str(measure))


def part_figures(variable: Compared) -> Iterator[Figure]:
    """Of the parts that are too many for the first figure."""
    for level, own in variable.parts.groupby("level", sort=False):
        axis = "Dwell (ms)" if own["unit"].iloc[0] else "Fixations"
        title = f"Looking at each part, {quoted(str(level))} against {quoted(variable.reference)}"
        parts = own["words"].str.partition(" on ")[2]
        # A rare part's interval may reach far below 0, which no mean can, and would flatten the rest.
        rows = own.set_index(parts).assign(**{low: own[low].clip(0).to_numpy() for low in (_LEVEL[1], _REFERENCE[1])})
        symbol = level_symbols(variable.reference, variable.levels).get(str(level), _SYMBOLS[1])
        draw = partial(_one_scale, rows, axis, str(level), symbol, " A mean's interval is cut at 0.")
        yield Figure(f"part_differences_{safe_name(variable.by)}", title, _FILES, draw, str(level), folded=True)


def _all_measures(rows: pd.DataFrame, symbols: dict[str, Symbol]) -> Drawing:
    canvas = Canvas(PAGE_MM)
    top = level_legend(canvas, symbols, {_CLEAR: Symbol(BLACK), _UNCLEAR: Symbol(BLACK, filled=False)}) + 2.5
    reference = quoted(shortened(rows["reference"].iloc[0], 20, TEXT_PT))
    canvas.text(sum(_MEANS_MM) / 2, top, "Mean", TEXT_PT, ha="center")
    canvas.text(sum(_DIFFERENCE_MM) / 2, top, f"Difference from {reference}", TEXT_PT, ha="center")
    canvas.text(_ESTIMATE_MM, top, "Difference (95% CI)", ha="right")
    canvas.text(_P_MM, top, "Adjusted p", ha="right")
    top += 2.4
    for place, (_, own) in enumerate(rows.groupby("measure", sort=False)):
        bottom = _measure(canvas, own, symbols, top)
        canvas.boxes([(0.5, top, PAGE_MM - 0.5, bottom)] * (place % 2 == 0), STRIPE)
        top = bottom
    canvas.height_mm = top + 1
    caption = "Each measure has its own scale. " + _caption(rows)
    if (rows.groupby("measure")["reference_mean"].nunique() > 1).any():
        caption += " The reference is drawn again where a level was compared with other viewings of it."
    return canvas, caption


def _measure(canvas: Canvas, rows: pd.DataFrame, symbols: dict[str, Symbol], top: float) -> float:
    """Draw one measure's levels, a line each. Returns the y below them."""
    factor = factor_of(rows["unit"].iloc[0])
    means = Axis(*_MEANS_MM, round_ticks(factor * rows[_LEVEL + _REFERENCE].to_numpy(), 4))
    reach = factor * rows["ruled_out_above"].max()
    differences = Axis(*_DIFFERENCE_MM, _around_zero(reach))
    y, drawn_mean = top + 0.8 - _LINE_MM / 2, None
    for row in records(rows):
        if row.reference_mean != drawn_mean:
            y, drawn_mean = y + _LINE_MM, row.reference_mean
            _interval(canvas, means, row, _REFERENCE, y, symbols[row.reference])
        y += _LINE_MM
        _interval(canvas, means, row, _LEVEL, y, symbols[row.level])
        beside = y - _LINE_MM / 2 * (len(symbols) == 2)
        _interval(canvas, differences, row, _DIFFERENCE, beside, symbols[row.level]._replace(filled=row.clear))
        style: dict[str, Any] = {"ha": "right", "weight": "bold" if row.clear else "normal"}
        canvas.text(_ESTIMATE_MM, beside, estimate(row.estimate, row.ci_low, row.ci_high, format_of(row)), **style)
        canvas.text(_P_MM, beside, p_value(row.p_adjusted), **style)
    base = y + _LINE_MM / 2 + 0.3
    means.draw_across(canvas, base)
    differences.draw_across(canvas, base)
    canvas.lines([[(differences.middle_mm, top + 0.6), (differences.middle_mm, base)]], MUTED, 0.5)
    label = wrapped(with_unit(*rows[["words", "unit"]].iloc[0]), _LABEL_MM, TEXT_PT)
    for number, line in enumerate(label):
        canvas.text(1.5, (top + base) / 2 + 0.3 + 2.8 * (number - (len(label) - 1) / 2), line, TEXT_PT)
    return base + _AXIS_MM


def _around_zero(reach: float) -> np.ndarray:
    ticks = round_ticks([0, reach], 2)
    return np.concatenate([-ticks[:0:-1], ticks])


def _interval(canvas: Canvas, axis: Axis, row: Any, columns: list[str], y: float, symbol: Symbol) -> None:
    x, low, high = axis.at([factor_of(row.unit) * getattr(row, column) for column in columns])
    canvas.lines([[(low, y), (high, y)]] * bool(low < high), symbol.colour, 0.8, zorder=3)
    canvas.marks([x], [y], symbol, 3.4)


def _one_scale(rows: pd.DataFrame, axis: str, level: str, of_level: Symbol, note: str = "") -> Drawing:
    """A row for each of `rows`, named by its index. They have one unit, and so share a scale."""
    factor, reference = factor_of(rows["unit"].iloc[0]), rows["reference"].iloc[0]
    means = [
        Series(shortened(reference, 80, SMALL_PT), _SYMBOLS[0], rows[_REFERENCE]),
        Series(shortened(level, 80, SMALL_PT), of_level, rows[_LEVEL]),
    ]
    differences = [
        Series(_CLEAR, Symbol(BLACK), rows.loc[rows["clear"], _DIFFERENCE]),
        Series(_UNCLEAR, Symbol(BLACK, filled=False), rows.loc[~rows["clear"], _DIFFERENCE]),
    ]
    zero = Rule("", Symbol(MUTED, ""), (0,))
    panels = [
        Panel("Mean", axis, means, factor=factor, include=()),
        Panel(
            f"Difference from {quoted(shortened(reference, 14, TEXT_PT))}",
            axis,
            differences,
            [zero],
            factor,
            apart=False,
        ),
    ]
    return dot_chart(dict.fromkeys(rows.index, ""), panels), _caption(rows) + note


def _caption(rows: pd.DataFrame) -> str:
    return (
        "Lines are 95% intervals over both participants and stimuli. They are not adjusted for the number of "
        "comparisons, so one may leave out 0 by chance: judge by the filled marks. A difference compares like with "
        "like, so it may not equal the gap between the means, and may be clear where their intervals overlap. "
        f"{'Percentages differ by percentage points. ' * ('share' in set(rows['unit']))}"
        f"n = {span(rows['participants'], whole)} participants and {span(rows['stimuli'], whole)} stimuli."
    )

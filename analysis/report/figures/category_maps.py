"""Figure 5: each category's sketch and fixation map, grouped by their hotspots."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from sketchgaze.analysis.report.compared import ALPHA
from sketchgaze.analysis.report.elements import Figure, level_title
from sketchgaze.analysis.report.figures.canvas import Canvas, Drawing, Symbol
from sketchgaze.analysis.report.figures.fonts import wrapped
from sketchgaze.analysis.report.figures.pixels import (
    DIVERGING,
    PAPER,
    Mosaic,
    colour_bar,
    coloured,
    fitted,
    inked,
    is_drawing,
    resized,
)
from sketchgaze.analysis.report.results import Results
from sketchgaze.analysis.report.style import BLACK, INK, MUTED, PAGE_MM, SMALL_PT, TEXT_PT
from sketchgaze.wording import pluralize, span, tenths, whole

GROUPS = {"central": "Central", "off-centre": "Off-centre", "multiple": "Multiple", "none": "No clear hotspot", "": ""}
_APART_UP_TO = 28  # With more categories, the sketch is drawn over its map to save the page.
_GAP_MM = 1.2
_HOTSPOT = Symbol(BLACK, "o", filled=False)


def figures(results: Results) -> Iterator[Figure]:
    for level in results.drawn_levels:
        if maps := results.arrays("marginal_map", level) or results.arrays("category_map", level):
            groups = {str(row.category): str(row.group) for row in results.rows("category_groups", level).itertuples()}
            stimuli = results.fixations_in(level).groupby("category")["stimulus"].nunique()
            sketches, hotspots = results.arrays("category_sketch", level), clear_hotspots(results, level)
            title = level_title(results, "Figure 5. Category maps", level)
            draw = partial(_draw, maps, sketches, groups, hotspots, stimuli)
            files = tuple(name for name in ("hotspots", "category_groups", "counts") if name in results.tables)
            yield Figure("figure5", title, files, draw, level)


def clear_hotspots(results: Results, level: str | None = None) -> pd.DataFrame:
    """Any map has peaks. These are higher than those of categories dealt at random."""
    peaks = results.rows("hotspots", level)
    return peaks[peaks["p"] <= ALPHA] if len(peaks) else peaks


def _draw(
    maps: dict[str, np.ndarray],
    sketches: dict[str, np.ndarray],
    groups: dict[str, str],
    hotspots: pd.DataFrame,
    stimuli: pd.Series,
) -> Drawing:
    """`maps` are M_c, or the U_c of a lone category. `stimuli` is each category's n."""
    few, marginal = len(maps) <= _APART_UP_TO, len(maps) > 1
    drawn = {category: ink for category, ink in sketches.items() if is_drawing(ink)}
    sketches = sketches if few else drawn  # A mean of photographs would only muddy the map under it.
    apart = few and bool(sketches)
    most, size_pt, tile_px = (8, TEXT_PT, 160) if few else (10, SMALL_PT, 128) if len(maps) <= 70 else (15, 5.5, 80)
    columns = max(5, math.ceil(len(maps) / math.ceil(len(maps) / most)))
    pitch, line_mm = (PAGE_MM - 1) / columns, size_pt * 0.38
    canvas, mosaic = Canvas(PAGE_MM), Mosaic(tile_px / (pitch - _GAP_MM))
    size_px = fitted(next(iter(maps.values())).shape[::-1], (tile_px, tile_px))
    tile_mm = size_px[1] / mosaic.px_per_mm
    limit = max(0.1, round(float(np.quantile([np.abs(values).max() for values in maps.values()], 0.7)), 1))

    ordered = sorted(maps, key=lambda category: (list(GROUPS).index(groups.get(category, "")), category))
    top, boxes, headed = 0.0, {}, {""}
    for first in range(0, len(ordered), columns):
        row = ordered[first : first + columns]
        row_groups = [groups.get(category, "") for category in row]
        if not headed.issuperset(row_groups):
            top = _head_groups(canvas, row_groups, headed, top, pitch)
        labels = [wrapped(name + f" ({stimuli[name]})" * few, pitch - 1, size_pt) for name in row]
        top += max(map(len, labels)) * line_mm + 0.6
        for place, (category, label) in enumerate(zip(row, labels, strict=True)):
            left = 1 + place * pitch
            for above, line in enumerate(reversed(label)):
                canvas.text(left, top - (above + 0.6) * line_mm, line, size_pt)
            picture = coloured(resized(maps[category], size_px) / limit / 2 + 0.5, DIVERGING)
            if category in sketches:
                ink = resized(sketches[category], size_px)
                ink = _stretched(ink) if category in drawn else ink
                if apart:
                    mosaic.add(inked(PAPER, ink), left, top)
                else:
                    picture = inked(picture, 0.4 * ink)
            boxes[category] = mosaic.add(picture, left, top + apart * (tile_mm + 0.6))
        top += tile_mm + apart * (tile_mm + 0.6) + (1.5 if few else 0.5)
    mosaic.draw(canvas)

    quantity = "Category map minus the mean of all categories (SD)" if marginal else "Category map (SD)"
    canvas.height_mm = colour_bar(canvas, DIVERGING, 5, top + 2, [f"≤ {tenths(-limit)}", "0", f"≥ {limit}"], quantity)
    if len(hotspots):
        left, upper, width, height = np.array([boxes[category] for category in hotspots["category"]]).T
        size = 3.0 if few else 1.8
        canvas.marks(left + hotspots["x"].to_numpy() * width, upper + hotspots["y"].to_numpy() * height, _HOTSPOT, size)
        canvas.legend({"Hotspot": _HOTSPOT}, top + 1, 115)
    sample = (
        f"n = {pluralize(stimuli.sum(), 'stimulus', 'stimuli')} in {pluralize(len(maps), 'category', 'categories')}"
    )
    sample += "; each category's n is in brackets." if few else f", {span(stimuli, whole)} in each."
    return canvas, f"{_caption(bool(drawn), apart, marginal, len(hotspots) > 0)} {sample}"


def _head_groups(canvas: Canvas, row_groups: list[str], headed: set[str], top: float, pitch: float) -> float:
    """Rule each group's stretch of a row in which one begins, and add them to `headed`. Returns the y below."""
    for group in dict.fromkeys(row_groups):
        left, width = 1 + row_groups.index(group) * pitch, row_groups.count(group) * pitch - _GAP_MM
        canvas.text(left, top + 2.2, GROUPS[group], TEXT_PT + 0.5, MUTED if group in headed else INK)
        canvas.lines([[(left, top + 4), (left + width, top + 4)]], MUTED if group in headed else INK, 0.6)
    headed.update(row_groups)
    return top + 4.6


def _stretched(mean_ink: np.ndarray) -> np.ndarray:
    """A mean of thin lines is nearly white."""
    return np.clip(mean_ink / max(float(np.quantile(mean_ink, 0.995)), 1e-6), 0, 1)


def _caption(drawings: bool, apart: bool, marginal: bool, hotspots: bool) -> str:
    if marginal:
        caption = (
            "Each map is the category's mean standardised fixation map less the mean over categories (Eq. 4): red "
            "was looked at more than in other categories, and blue less. "
        )
        caption += (
            f"A hotspot is a peak above those of shuffled categories (p ≤ {ALPHA} over all places and categories), and "
            "colour elsewhere may be noise. Categories are grouped by their hotspots."
            if hotspots
            else f"No peak is above those of shuffled categories (p ≤ {ALPHA}), so all of the colour may be noise."
        )
    else:
        caption = "The mean of the stimuli's standardised fixation maps (Eq. 3)."
    if apart:
        caption += " Above each map is the mean of the category's images." + " Drawings are darkened." * drawings
    elif drawings:
        caption += " On each map is the mean of the category's drawings, darkened."
    return caption

"""A sample of the stimuli, each with its fixation map (Eq. 1–2) and its viewers' scanpaths."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from sketchgaze.analysis.report.elements import Figure
from sketchgaze.analysis.report.figures.canvas import Canvas, Drawing, Symbol
from sketchgaze.analysis.report.figures.fonts import shortened, width_mm
from sketchgaze.analysis.report.figures.pixels import PAPER, SEQUENTIAL, Mosaic, colour_bar, coloured, inked, is_drawing
from sketchgaze.analysis.report.figures.shapes import Paint
from sketchgaze.analysis.report.results import Results
from sketchgaze.analysis.report.style import BLACK, COLOURS, PAGE_MM, SMALL_PT, WHITE
from sketchgaze.errors import as_flags
from sketchgaze.wording import pluralize

if TYPE_CHECKING:
    from sketchgaze.analysis.maps.examples import Example

_MOST_SCANPATHS = 3
_TYPICAL_MS = 300.0
_GAP_MM, _BETWEEN_MM = 0.6, 3.0
_LUMINANCE = np.array([0.299, 0.587, 0.114], np.float32)


def figures(results: Results) -> Iterator[Figure]:
    if not (examples := results.facts.get("examples")):
        return
    sigma_deg, totals = results.facts["settings"]["sigma_deg"], results.facts["totals"]
    drawn = all(example.ink is None or is_drawing(example.ink) for example in examples)
    caption = (
        f"{'Left' if drawn else 'Left: the stimulus. Middle'}: the fixation map of all its viewings (Eq. 1–2, "
        f"σ = {sigma_deg:g}°). Right: up to {_MOST_SCANPATHS} viewings drawn at random, a colour each"
        f"{'; the area of a circle shows its duration' if results.fixations['duration_ms'].notna().any() else ''}. "
        f"n = {len(examples)} of {pluralize(totals['stimulus'], 'stimulus', 'stimuli')}"
    )
    if totals["stimulus"] > len(examples):
        caption += ", drawn at random" + " from one category after another" * (totals["category"] > 1)
    caption += "."
    if any(example.ink is None for example in examples):
        caption += as_flags(" A blank frame is a stimulus whose image was not given; `stimuli=` names the folder.")
    draw = partial(_draw, examples, drawn, caption)
    yield Figure("gallery", "Fixation maps and scanpaths", ("fixations_used",), draw)


def _draw(examples: list["Example"], drawn: bool, caption: str) -> Drawing:
    """Marks leave a line drawing plain to see. They would hide a photograph, which is therefore also shown bare."""
    tiles = 2 if drawn else 3
    columns = 6 // tiles - (len(examples) <= (4 if drawn else 2))
    pitch = (PAGE_MM + 1) / columns
    tile_mm = (pitch - _BETWEEN_MM + _GAP_MM) / tiles - _GAP_MM
    canvas, mosaic = Canvas(PAGE_MM), Mosaic(max(examples[0].density.shape) / tile_mm)
    paths: list[list[np.ndarray]] = [[] for _ in range(_MOST_SCANPATHS)]
    top = bottom = 0.0
    for place, example in enumerate(examples):
        left, top = 1 + place % columns * pitch, top if place % columns else bottom + 4.5
        viewings = f" ({pluralize(len(example.scanpaths), 'viewing')})"
        name = example.stimulus
        name = name if name.startswith(example.category) else f"{example.category}: {name}"
        canvas.text(left, top - 1.6, shortened(name, pitch - 4 - width_mm(viewings, SMALL_PT), SMALL_PT) + viewings)
        for picture in _pictures(example, drawn):
            box = mosaic.add(picture, left, top)
            left += box[2] + _GAP_MM
        bottom = max(bottom, top + box[3])
        for colour_paths, scanpath in zip(paths, example.scanpaths, strict=False):
            colour_paths.append(np.column_stack([box[:2] + scanpath[:, :2] * box[2:], scanpath[:, 2]]))
    mosaic.draw(canvas)
    for colour, colour_paths in zip(COLOURS, paths, strict=False):
        if colour_paths:
            _draw_scanpaths(canvas, colour_paths, colour, tile_mm / 7.5, cased=not drawn)
    canvas.height_mm = colour_bar(canvas, SEQUENTIAL, 5, bottom + 3, ["≤ mean", "peak"], "Fixation map")
    canvas.legend({"First fixation": Symbol(BLACK), "Later fixations": Symbol(BLACK, filled=False)}, bottom + 2, 75)
    return canvas, caption


def _pictures(example: "Example", drawn: bool) -> list[np.ndarray]:
    """The stimulus bare unless it is `drawn`, then under its map, and then as the scanpaths' ground."""
    ink = np.zeros_like(example.density) if example.ink is None else example.ink
    heat = coloured(example.density / max(example.density.max(), 1e-9), SEQUENTIAL)
    if drawn:
        return [inked(heat, 0.9 * ink), inked(PAPER, 0.7 * ink)]
    # Under the map it is gray, or its own reds and yellows would pass for fixations.
    gray = ink @ _LUMINANCE if ink.ndim == 3 else ink
    return [inked(PAPER, ink), inked(heat, 0.6 * gray), inked(PAPER, 0.8 * ink)]


def _draw_scanpaths(canvas: Canvas, paths: list[np.ndarray], colour: str, typical_pt: float, cased: bool) -> None:
    """Each path has a row for each fixation: x and y in mm, and the duration in ms."""
    lines, fixations = [path[:, :2] for path in paths], np.concatenate(paths)
    xy, first = fixations[:, :2], np.cumsum([0, *map(len, paths[:-1])])
    diameter_pt = typical_pt * np.sqrt(np.nan_to_num(fixations[:, 2], nan=_TYPICAL_MS) / _TYPICAL_MS)
    if cased:  # In white, to show on any ground.
        canvas.lines(lines, WHITE, 0.9, zorder=2)
        canvas.circles(xy, diameter_pt, Paint(WHITE, 1.2), zorder=4)
    canvas.lines(lines, colour, 0.5, zorder=3)
    canvas.circles(xy, diameter_pt, Paint(colour, 0.7))
    canvas.circles(xy[first], diameter_pt[first], Paint(fill=colour))

"""A sample of the stimuli, each with its fixation map (Eq. 1–2) and its viewers' scanpaths."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from sketchgaze.analysis.report.elements import Figure
from sketchgaze.analysis.report.figures.canvas import Canvas, Drawing, Symbol
from sketchgaze.analysis.report.figures.fonts import shortened
from sketchgaze.analysis.report.figures.pixels import SEQUENTIAL, Mosaic, colour_bar, coloured, inked
from sketchgaze.analysis.report.results import Results
from sketchgaze.analysis.report.style import BLACK, COLOURS, PAGE_MM, SMALL_PT
from sketchgaze.errors import as_flags
from sketchgaze.wording import pluralize

if TYPE_CHECKING:
    from sketchgaze.analysis.description import Example

_MOST_SCANPATHS = 4
_TYPICAL_MS = 300.0


def figures(results: Results) -> Iterator[Figure]:
    if not (examples := results.facts.get("examples")):
        return
    sigma_deg, total = results.facts["settings"]["sigma_deg"], results.facts["totals"]["stimulus"]
    caption = (
        f"Left: the standardised fixation map of all viewings (Eq. 1–2, σ = {sigma_deg:g}°). Right: the scanpaths of "
        f"up to {_MOST_SCANPATHS} viewings, a colour each"
        f"{'; the area of a circle shows its duration' if results.fixations['duration_ms'].notna().any() else ''}. "
        f"n = {len(examples)} of {pluralize(total, 'stimulus', 'stimuli')}"
        f"{', the most viewed of their categories' if total > len(examples) else ''}."
    )
    if any(example.ink is None for example in examples):
        caption += as_flags(" A blank frame is a stimulus whose image was not given; `stimuli=` names the folder.")
    yield Figure("gallery", "Fixation maps and scanpaths", ("fixations_used",), partial(_draw, examples, caption))


def _draw(examples: list["Example"], caption: str) -> Drawing:
    columns = 2 if len(examples) <= 4 else 3
    pitch = (PAGE_MM + 1) / columns
    tile_mm = (pitch - 3.6) / 2
    canvas, mosaic = Canvas(PAGE_MM), Mosaic(max(examples[0].density.shape) / tile_mm)
    paths: list[list[np.ndarray]] = [[] for _ in range(_MOST_SCANPATHS)]
    top = bottom = 0.0
    for place, (stimulus, category, density, ink, scanpaths) in enumerate(examples):
        left, top = 1 + place % columns * pitch, top if place % columns else bottom + 4.5
        ink = np.zeros_like(density) if ink is None else ink
        mosaic.add(inked(coloured(density / max(density.max(), 1e-9), SEQUENTIAL), 0.9 * ink), left, top)
        box = mosaic.add(inked(np.ones(3), 0.6 * ink), left + ink.shape[1] / mosaic.px_per_mm + 0.6, top)
        bottom = max(bottom, top + box[3])
        for colour_paths, scanpath in zip(paths, scanpaths, strict=False):
            colour_paths.append(np.column_stack([box[:2] + scanpath[:, :2] * box[2:], scanpath[:, 2]]))
        name = stimulus if stimulus.startswith(category) else f"{category}: {stimulus}"
        label = f"{shortened(name, pitch - 22, SMALL_PT)} ({pluralize(len(scanpaths), 'viewing')})"
        canvas.text(left, top - 1.6, label)
    mosaic.draw(canvas)
    for colour, colour_paths in zip(COLOURS, paths, strict=False):
        if colour_paths:
            _draw_scanpaths(canvas, colour_paths, colour, tile_mm / 7.5)
    canvas.height_mm = colour_bar(canvas, SEQUENTIAL, 5, bottom + 3, ["≤ mean", "peak"], "Fixation map")
    canvas.legend({"First fixation": Symbol(BLACK), "Later fixations": Symbol(BLACK, filled=False)}, bottom + 2, 75)
    return canvas, caption


def _draw_scanpaths(canvas: Canvas, paths: list[np.ndarray], colour: str, typical_pt: float) -> None:
    """Each path has a row for each fixation: x and y in mm, and the duration in ms."""
    canvas.lines([path[:, :2] for path in paths], colour, 0.5, zorder=3)
    x, y, duration_ms = np.concatenate(paths).T
    faces = [colour if order == 0 else "#ffffffb0" for path in paths for order in range(len(path))]
    diameter_pt = typical_pt * np.sqrt(np.nan_to_num(duration_ms, nan=_TYPICAL_MS) / _TYPICAL_MS)
    canvas.circles(x, y, diameter_pt, facecolors=faces, edgecolors=colour, linewidths=0.6)

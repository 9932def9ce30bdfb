"""A sample of the stimuli, each with its fixation map (Eq. 1–2) and its viewers' scanpaths."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from sketchgaze.analysis.maps.density import fixation_map
from sketchgaze.analysis.report.figures.charts import Drawn
from sketchgaze.analysis.report.figures.fonts import shortened
from sketchgaze.analysis.report.figures.pixels import SEQUENTIAL, Mosaic, colour_bar, coloured, fitted, inked
from sketchgaze.analysis.report.figures.sheet import Sheet, Symbol
from sketchgaze.analysis.report.style import BLACK, COLOURS, PAGE_MM, SMALL_PT
from sketchgaze.stimuli.catalogue import Stimulus
from sketchgaze.stimuli.images import ink
from sketchgaze.wording import pluralize

_MOST_STIMULI, _MOST_SCANPATHS = 15, 4
_TILE_PX = 256
_TYPICAL_MS = 300.0


def gallery(fixations: pd.DataFrame, catalogue: Mapping[str, Stimulus], sigma_deg: float) -> Drawn:
    chosen = _sample(fixations, catalogue)
    rows = dict(list(fixations[fixations["stimulus"].isin(chosen)].groupby("stimulus")))
    columns = 2 if len(chosen) <= 4 else 3
    pitch = (PAGE_MM + 1) / columns
    tile_mm = (pitch - 3.6) / 2
    sheet, mosaic = Sheet(PAGE_MM), Mosaic(_TILE_PX / tile_mm)
    paths: list[list[np.ndarray]] = [[] for _ in range(_MOST_SCANPATHS)]
    top = bottom = 0.0
    for place, stimulus in enumerate(chosen):
        left, top = 1 + place % columns * pitch, top if place % columns else bottom + 4.5
        seen = rows[stimulus]
        sizes = seen[["stimulus_width_px", "stimulus_height_px"]].to_numpy(float)
        size_px = fitted(sizes[0], (_TILE_PX, _TILE_PX))
        drawing = ink(catalogue[stimulus].path, size_px) if stimulus in catalogue else np.zeros(size_px[::-1])
        density = fixation_map(seen, size_px, sigma_deg)
        mosaic.add(inked(coloured(density / max(density.max(), 1e-9), SEQUENTIAL), 0.9 * drawing), left, top)
        box = mosaic.add(inked(np.ones(3), 0.6 * drawing), left + size_px[0] / mosaic.px_per_mm + 0.6, top)
        bottom = max(bottom, top + box[3])
        points = np.column_stack(
            [box[:2] + seen[["x_px", "y_px"]].to_numpy() / sizes * box[2:], seen["duration_ms"].fillna(_TYPICAL_MS)]
        )
        viewings = seen["viewing"].unique()
        for colour_paths, viewing in zip(paths, viewings, strict=False):
            colour_paths.append(points[seen["viewing"].to_numpy() == viewing])
        category = seen["category"].iloc[0]
        name = stimulus if stimulus.startswith(category) else f"{category}: {stimulus}"
        label = f"{shortened(name, pitch - 22, SMALL_PT)} ({pluralize(len(viewings), 'viewing')})"
        sheet.text(left, top - 1.6, label)
    mosaic.draw(sheet)
    for colour, colour_paths in zip(COLOURS, paths, strict=False):
        if colour_paths:
            _draw_scanpaths(sheet, colour_paths, colour, tile_mm / 7.5)
    sheet.height_mm = colour_bar(sheet, SEQUENTIAL, 5, bottom + 3, ["≤ mean", "peak"], "Fixation map")
    sheet.legend({"First fixation": Symbol(BLACK), "Later fixations": Symbol(BLACK, filled=False)}, bottom + 2, 75)

    total = fixations["stimulus"].nunique()
    caption = (
        f"Left: the standardised fixation map of all viewings (Eq. 1–2, σ = {sigma_deg:g}°). Right: the scanpaths of "
        f"up to {_MOST_SCANPATHS} viewings, a colour each"
        f"{'; the area of a circle shows its duration' if fixations['duration_ms'].notna().any() else ''}. "
        f"n = {len(chosen)} of {pluralize(total, 'stimulus', 'stimuli')}"
        f"{', the most viewed of their categories' if total > len(chosen) else ''}."
    )
    if any(stimulus not in catalogue for stimulus in chosen):
        caption += " A blank frame is a stimulus whose image was not given; --stimuli names the folder."
    return sheet, caption


def _sample(fixations: pd.DataFrame, catalogue: Mapping[str, Stimulus]) -> list[str]:
    """Each category's most viewed stimulus, then its second, and so on; of too many categories, an even spread."""
    stimuli = fixations.groupby(["category", "stimulus"], as_index=False).agg(viewings=("viewing", "nunique"))
    stimuli["has_image"] = [stimulus in catalogue for stimulus in stimuli["stimulus"].tolist()]
    stimuli = stimuli.sort_values(["has_image", "viewings"], ascending=False, kind="stable")
    stimuli["turn"] = stimuli.groupby("category").cumcount()
    stimuli = stimuli.sort_values(["turn", "category"])
    places = np.arange(min(len(stimuli), _MOST_STIMULI))
    if (categories := stimuli["category"].nunique()) > _MOST_STIMULI:
        places = places * categories // _MOST_STIMULI
    return sorted(set(stimuli["stimulus"].iloc[places]))


def _draw_scanpaths(sheet: Sheet, paths: list[np.ndarray], colour: str, typical_pt: float) -> None:
    """Each path has a row for each fixation: x and y in mm, and the duration in ms."""
    sheet.lines([path[:, :2] for path in paths], colour, 0.5, zorder=3)
    x, y, duration_ms = np.concatenate(paths).T
    faces = [colour if order == 0 else "#ffffffb0" for path in paths for order in range(len(path))]
    diameter_pt = typical_pt * np.sqrt(duration_ms / _TYPICAL_MS)
    sheet.circles(x, y, diameter_pt, facecolors=faces, edgecolors=colour, linewidths=0.6)

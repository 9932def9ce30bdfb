"""Which categories are taken for which."""

import numpy as np
import pandas as pd

from sketchgaze.analysis.report.figures.canvas import Canvas, Drawing
from sketchgaze.analysis.report.figures.charts import CATEGORY_MODELS, SPLITS
from sketchgaze.analysis.report.figures.fonts import shortened, width_mm
from sketchgaze.analysis.report.figures.pixels import colour_bar, coloured
from sketchgaze.analysis.report.style import COLUMN_MM, MUTED, PAGE_MM, SMALL_PT, TEXT_PT
from sketchgaze.wording import pluralize

_NAMED_UP_TO = 32


def leading_variant(cells: pd.DataFrame) -> pd.DataFrame:
    """Of each level, the cells of the first split that there is, with durations if there are any."""
    variant = cells[["split", "durations"]]
    return cells[(variant == variant.groupby(cells["level"]).transform("first")).all(axis=1)]


def confusion(cells: pd.DataFrame, _as_in_paper: bool) -> Drawing:
    """A matrix for each model."""
    cells = leading_variant(cells)
    names = pd.Index(sorted({*cells["category"].unique(), *cells["predicted"].unique()}))
    labels = [shortened(name, 24, SMALL_PT) for name in names] if len(names) <= _NAMED_UP_TO else []
    label_mm = max((width_mm(label, SMALL_PT) + 1.5 for label in labels), default=0)
    limit = np.ceil(cells["share"].quantile(1 if labels else 0.98) * 10) / 10  # A few dark specks would hide the rest.
    models = [model for model in CATEGORY_MODELS if model in set(cells["model"].unique())]
    canvas, left, top = Canvas(PAGE_MM if len(models) > 1 else COLUMN_MM), 5 + label_mm, 5.0
    side = min((canvas.width_mm - left + 4) / len(models) - 5, 20 + 6.0 * len(names))
    centres = (np.arange(len(labels)) + 0.5) * side / len(names)
    canvas.text(2, top + side / 2, "Category shown", TEXT_PT, ha="center", rotation=90)
    for centre, label in zip(centres, labels, strict=True):
        canvas.text(left - 1, top + centre, label, ha="right")
    for model in models:
        rows = cells[cells["model"] == model]
        shares = np.zeros((len(names), len(names)))
        shares[names.get_indexer(rows["category"]), names.get_indexer(rows["predicted"])] = rows["share"]
        # Enlarged, because some PDF readers smooth a small image.
        cell_px = max(1, 480 // len(names))
        canvas.image(coloured(shares / limit, "Blues").repeat(cell_px, 0).repeat(cell_px, 1), left, top, side, side)
        canvas.frames([(left, top, left + side, top + side)], MUTED, 0.4)
        canvas.text(left + side / 2, top - 2.2, CATEGORY_MODELS[model], TEXT_PT, ha="center")
        for centre, label in zip(centres, labels, strict=True):
            canvas.text(left + centre, top + side + 1, label, ha="right", rotation=90)
        canvas.text(left + side / 2, top + side + label_mm + 2.5, "Category predicted", TEXT_PT, ha="center")
        left += side + 5
    ticks = ["0", f"{limit / 2:.0%}", f"{'' if labels else '≥ '}{limit:.0%}"]
    canvas.height_mm = colour_bar(
        canvas, "Blues", 5 + min(label_mm, 22), top + side + label_mm + 6, ticks, "Share of a row"
    )
    viewings = cells.groupby("model")["viewings"].sum().max()
    caption = (
        f"Each row divides a category's viewings by what was predicted, for a {SPLITS[cells['split'].iloc[0]].lower()}"
        f"{', with durations' if cells['durations'].any() else ''}. Correct ones are on the diagonal. No cell is "
        "tested, and some stand out by chance. "
        f"n = {pluralize(viewings, 'viewing')} in {pluralize(len(names), 'category', 'categories')}"
        f"{'' if labels else ', in alphabetical order'}."
    )
    return canvas, caption

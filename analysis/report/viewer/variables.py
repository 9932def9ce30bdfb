"""The variables that the page filters by. The results' tables of fixations hold every one of them too."""

import pandas as pd

from sketchgaze.analysis.dataset.fixation_columns import to_label
from sketchgaze.analysis.dataset.load import Dataset
from sketchgaze.analysis.dataset.viewings import further_columns
from sketchgaze.analysis.report.viewer.packing import deflated, pack, while_room
from sketchgaze.analysis.report.viewer.viewings import ViewerData


def variable_lines(dataset: Dataset, viewings: ViewerData, budget_bytes: float) -> tuple[list[str], list[str]]:
    """A line for each variable that has room, and the names of the others. Those of whole viewings come first."""
    columns = {name: dataset.viewings[name].take(viewings.table["source_row"]) for name in dataset.variables}
    changing = [name for name in further_columns(dataset.fixations) if name not in columns]
    columns |= {name: dataset.fixations[name].take(viewings.fixations["source_row"]) for name in changing}
    lines = [_line(name, values, name in changing) for name, values in columns.items()]
    order = sorted(range(len(lines)), key=lambda at: (at >= len(dataset.variables), len(lines[at])))
    lines = while_room(order, lines.__getitem__, budget_bytes - len(lines))
    return [line for line in lines if line], [name for name, line in zip(columns, lines, strict=True) if not line]


def _line(name: str, values: pd.Series, per_fixation: bool) -> str:
    """What it is, with its levels as text and "" for a missing value; then each row's place among these."""
    places, levels = pd.factorize(values, sort=True, use_na_sentinel=False)
    labels = ["" if missing else to_label(level) for level, missing in zip(levels.tolist(), levels.isna(), strict=True)]
    about = {"name": name, "perFixation": per_fixation, "numeric": values.dtype.kind in "iuf", "levels": labels}
    return f"{deflated(about)},{pack(places)}"

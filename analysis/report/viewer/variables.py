"""The variables that the page filters by."""

from collections.abc import Collection

import pandas as pd

from sketchgaze.analysis.dataset.load import Dataset
from sketchgaze.analysis.dataset.shareable import shareable_labels
from sketchgaze.analysis.report.viewer.packing import deflated, pack, while_room
from sketchgaze.analysis.report.viewer.viewings import ViewerData


def variable_lines(
    dataset: Dataset, viewings: ViewerData, compared: Collection[str], budget_bytes: float
) -> tuple[list[str], list[str], list[str]]:
    """A line for each variable that has room, the names of those without, and the names of the personal ones.

    Those of whole viewings come first.
    """
    labels = shareable_labels(dataset, compared)
    shared = {name: own for name, own in labels.items() if own is not None}
    names, lines = list(shared), [_line(dataset, viewings, name, own) for name, own in shared.items()]
    order = sorted(range(len(names)), key=lambda at: (names[at] not in dataset.variables, len(lines[at])))
    lines = while_room(order, lines.__getitem__, budget_bytes - len(lines))
    unfit = [name for name, line in zip(names, lines, strict=True) if not line]
    return [line for line in lines if line], unfit, [name for name in labels if name not in shared]


def _line(dataset: Dataset, viewings: ViewerData, name: str, labels: pd.Series) -> str:
    """What it is, with its levels; then each row's place among these."""
    per_fixation = name not in dataset.variables
    table, shown = (dataset.fixations, viewings.fixations) if per_fixation else (dataset.viewings, viewings.table)
    places, levels = pd.factorize(labels.take(shown["source_row"]), sort=True)
    about = {"name": name, "perFixation": per_fixation, "numeric": table[name].dtype.kind in "iuf"}
    return f"{deflated(about | {'levels': levels.tolist()})},{pack(places)}"

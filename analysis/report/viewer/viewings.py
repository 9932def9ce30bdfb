"""Every viewing with its fixations, excluded ones too, as the columns that the page reads."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.fixation_columns import COLUMNS
from sketchgaze.analysis.dataset.load import Dataset
from sketchgaze.analysis.dataset.viewings import SIZE, VIEWING
from sketchgaze.analysis.report.viewer.packing import pack

_LONGEST_WAIT_MS = 10_000
_NAMED = ("category", "stimulus", "participant", "regime", "session")


@dataclass(frozen=True)
class ViewerData:
    table: pd.DataFrame
    """A row for each viewing, in the page's order. That of a session has `onset_ms, offset_ms, left_px, top_px`."""
    fixations: pd.DataFrame
    """In order, with the label of their row of `table` as `row`. In both, `source_row` is the place in the dataset."""

    @property
    def stimuli(self) -> list[str]:
        return self.table["stimulus"].unique().tolist()

    def of(self, stimuli: Collection[str]) -> "ViewerData":
        return ViewerData(*(frame[frame["stimulus"].isin(stimuli)] for frame in (self.table, self.fixations)))


def viewer_data(dataset: Dataset, included: pd.DataFrame) -> ViewerData:
    """`included` is the `countable` table, which knows the parts."""
    fixations = dataset.fixations[list(COLUMNS)].assign(source_row=np.arange(len(dataset.fixations)))
    fixations = fixations.sort_values("fixation_index", kind="stable")
    rank = fixations[fixations["excluded"] == ""].groupby(VIEWING, sort=False).cumcount() + 1
    fixations = fixations.drop(columns="part").assign(fixation_index=rank.reindex(fixations.index, fill_value=0))
    fixations = fixations.merge(included[[*VIEWING, "fixation_index", "part"]], how="left").fillna({"part": ""})

    table = dataset.viewings[[*VIEWING, "trial", "category", *SIZE, "px_per_degree", "excluded"]]
    table = table.rename(columns={"excluded": "reason"}).assign(source_row=np.arange(len(table)))
    table = table.merge(dataset.placements, how="left", on=VIEWING).fillna({"session": ""})
    order = np.lexsort([table["showing"], table["trial"], *(_places(table[name]) for name in reversed(_NAMED))])
    table = table.iloc[order].reset_index(drop=True)
    fixations = fixations.drop(columns="session").merge(table[[*VIEWING, "session"]].reset_index(names="row"))
    return ViewerData(table, fixations.sort_values("row", kind="stable"))


def packed(viewings: ViewerData) -> tuple[dict[str, list[str]], dict[str, dict[str, str]]]:
    """The lists of names, and the packed columns, in which a name is its place in its list."""
    table, fixations = viewings.table, viewings.fixations
    names, numbers = {}, {}
    for frame, columns in ((table, (*_NAMED, "reason")), (fixations, ("part", "excluded"))):
        for name in columns:
            numbers[name], labels = pd.factorize(frame[name])
            names[name] = labels.tolist()
    of_viewings = {
        **{name: numbers[name] for name in (*_NAMED, "reason")},
        "trial": table["trial"],
        "showing": table["showing"],
        "count": fixations["row"].value_counts().reindex(table.index, fill_value=0),
        "width": table["stimulus_width_px"],
        "height": table["stimulus_height_px"],
        "pxPerDegree": table["px_per_degree"] * 1e4,
        "shown": (table["offset_ms"] - table["onset_ms"]) * 10,
    }
    of_fixations = {
        "x": fixations["x_px"] / fixations["stimulus_width_px"] * 1e4,
        "y": fixations["y_px"] / fixations["stimulus_height_px"] * 1e4,
        "onset": _since_onset_ms(fixations) * 10,
        "duration": fixations["duration_ms"] * 10,
        "part": numbers["part"],
        "excluded": numbers["excluded"],
    }
    groups = {"viewings": of_viewings, "fixations": of_fixations}
    return names, {group: {name: pack(values) for name, values in own.items()} for group, own in groups.items()}


def _since_onset_ms(fixations: pd.DataFrame) -> pd.Series:
    """A table's onsets may be on any clock. If they cannot count from the stimulus, they count from the first one."""
    first_ms = fixations["onset_ms"].groupby(fixations["row"]).transform("min")
    elsewhere = (fixations["session"] == "") & ~first_ms.between(0, _LONGEST_WAIT_MS)
    return fixations["onset_ms"] - first_ms.where(elsewhere, 0)


def _places(names: pd.Series) -> np.ndarray:
    """Each name's place in the order in which people expect them: cat/2 before cat/10."""
    numbers, labels = pd.factorize(names, sort=True)
    keys = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), label.casefold()) for label in labels.tolist()]
    return np.argsort(np.argsort(np.array(keys, object), kind="stable"))[numbers]

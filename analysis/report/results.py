"""The findings, as the report looks things up in them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sketchgaze.analysis.findings import POOLED, Findings
from sketchgaze.analysis.report.compared import compared_variables

_MOST_LEVELS, _MOST_CATEGORIES = 8, 2000


def records(rows: pd.DataFrame) -> Iterator[Any]:
    """The rows as named tuples, whose fields a type checker cannot know."""
    return iter(rows.itertuples())


class Results:
    """Results are grouped by one variable, such as the regime. A level is one of its values, or `POOLED`."""

    def __init__(self, by_section: Mapping[str, Findings]) -> None:
        self.by_section = by_section
        whole = Findings.joined(by_section.values())
        self.tables, self.facts, self.notes, self._arrays = whole.tables, whole.facts, whole.notes, whole.arrays
        self.by: str = self.facts["by"]
        self.compared = compared_variables(self.tables, self.facts)
        self.fixations = self.tables["fixations_used"]
        self._fixation_levels = self.fixations[self.by].astype(str).fillna(POOLED).replace("", POOLED)
        present = sorted(self._fixation_levels.unique())
        self.named_levels = [level for level in present if level != POOLED]
        # A lone level is also the pool, and stands for both.
        self.levels = present if len(present) < 2 else [*self.named_levels, POOLED]
        self.drawn_levels = [
            level
            for level in self.levels
            if level not in self.named_levels[_MOST_LEVELS:]
            and self.fixations_in(level)["category"].nunique() <= _MOST_CATEGORIES
        ]
        if undrawn := [level for level in self.levels if level not in self.drawn_levels]:
            self.notes.append(
                f"Figures are drawn for up to {_MOST_LEVELS} {self.by}s of up to {_MOST_CATEGORIES:,} categories, so "
                f"only the tables cover these: {', '.join(undrawn)}."
            )

    def table(self, name: str) -> pd.DataFrame:
        """A whole table, with the variable's column named `level`. It is empty if there is no such table.

        New stimuli come first, since under any other split a model can succeed by recognising the stimulus.
        """
        rows = self.tables.get(name, pd.DataFrame(columns=[self.by])).rename(columns={self.by: "level"})
        return (
            rows.sort_values("split", key=lambda split: split != "stimulus", kind="stable") if "split" in rows else rows
        )

    def rows(self, table: str, level: str | None = None, **equal: object) -> pd.DataFrame:
        """The rows of one level, or of all `levels`, that have the values in `equal`."""
        if (frame := self.table(table)).empty:
            return frame
        chosen = frame["level"].isin(self.levels if level is None else [level])
        for column, value in equal.items():
            chosen &= frame[column] == value
        return frame[chosen]

    def arrays(self, kind: str, level: str) -> dict[str, np.ndarray]:
        prefix = f"{level}/{kind}/"
        return {name.removeprefix(prefix): array for name, array in self._arrays.items() if name.startswith(prefix)}

    def array(self, *path: str) -> Any:
        """The array whose name has these parts, or None."""
        return self._arrays.get("/".join(path))

    def left_out(self, section: str) -> dict[str, str]:
        return self.by_section.get(section, Findings()).left_out

    def fixations_in(self, level: str) -> pd.DataFrame:
        return self.fixations if level == POOLED else self.fixations[self._fixation_levels == level]

    def as_in_paper(self, level: str) -> bool:
        """Whether the paper's published results apply to it."""
        return self.facts["papers_protocol"].get(level) == "primed"

    def phrase(self, level: str) -> str:
        """Such as `primed regime`, or `all regimes pooled`."""
        return f"all {self.by}s pooled" if level == POOLED else f"{level} {self.by}"

"""The small charts of the summary. The page's template draws them, so they cost no time and have no files."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple


class Row(NamedTuple):
    label: str
    values: list[float]
    text: str
    clear: bool
    """Its marks are filled."""
    low: float = math.nan
    high: float = math.nan


@dataclass(frozen=True)
class Chart:
    """Rows of marks on one scale, with a line where they would lie without an effect. Without that line, bars."""

    title: str
    rows: list[Row]
    line: float | None = None
    line_label: str = ""
    include: tuple[float, ...] = ()

    @cached_property
    def _ends(self) -> tuple[float, float]:
        values = [*self.include, self.line or 0, *(x for row in self.rows for x in (*row.values, row.low, row.high))]
        known = list(filter(math.isfinite, values))
        return min(known), max(known)

    def at(self, value: float) -> float:
        """In percent of the chart's width."""
        low, high = self._ends
        return round(100 * (value - low) / (high - low), 1) if low < high else 50


def signed(number: str) -> str:
    """A written difference, with `+` before it if it is above 0."""
    return number if number.startswith("−") or not number.strip("0.") else f"+{number}"

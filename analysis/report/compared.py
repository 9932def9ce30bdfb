"""The comparison of each variable, as its sentences and figures look things up in it."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from sketchgaze.wording import Format, fixed

ALPHA = 0.05
"""The page claims nothing whose p, adjusted for its family of tests, is above this."""
MOST_LEVELS_SIDE_BY_SIDE = 6
_MOST_PARTS_NAMED = 4
_PART_MEASURE = re.compile(r"dwell_.+_ms|fixations_on_.+", re.DOTALL)
_WHERE_AND_WHEN = ("map_clusters", "time_course", "time_clusters", "saccade_directions")


@dataclass(frozen=True)
class Compared:
    """One variable. Wherever a table has `p_adjusted`, `clear` says whether the row may be claimed."""

    by: str
    rows: pd.DataFrame
    """`comparisons` with `comparison_means`, and each measure's `words` and `unit`. Empty if there is no answer."""
    tables: dict[str, pd.DataFrame]
    """Those of where and when that have rows."""
    same_split: list[str] = field(default_factory=list)
    """Other variables that gave these very results."""

    @property
    def reference(self) -> str:
        return self.rows["reference"].iloc[0]

    @property
    def levels(self) -> list[str]:
        """Without the reference."""
        return list(self.rows["level"].unique())

    @property
    def parts(self) -> pd.DataFrame:
        """The rows of the measures of parts, if these are too many to name each."""
        parts = self.rows[self.rows["measure"].str.fullmatch(_PART_MEASURE)]
        return parts if parts["measure"].nunique() > _MOST_PARTS_NAMED else parts[:0]

    @property
    def leading(self) -> pd.DataFrame:
        """The rows of the measures that lead the page. Of many parts, those are the few that differ most clearly."""
        parts = self.parts
        clearest = parts[parts["clear"]].sort_values("p")["measure"].unique()[:_MOST_PARTS_NAMED]
        return self.rows.drop(parts.index[~parts["measure"].isin(clearest)])

    def is_between(self, units: str) -> bool:
        """Whether the levels have `participants`, or `stimuli`, of their own. A rare measure may be an exception."""
        return bool(self.leading["method"].str.contains(f"between {units}").mean() >= 0.5)


def compared_variables(tables: dict[str, pd.DataFrame], facts: dict[str, Any]) -> list[Compared]:
    def rows_of(name: str, by: str) -> pd.DataFrame:
        rows = tables.get(name, pd.DataFrame(columns=["by"]))
        rows = rows[rows["by"] == by].drop(columns="by").reset_index(drop=True)
        return rows.assign(clear=rows["p_adjusted"] <= ALPHA) if "p_adjusted" in rows else rows

    found: list[Compared] = []
    for by in facts.get("compared", []):
        rows = rows_of("comparisons", by).merge(rows_of("comparison_means", by), on=["level", "reference", "measure"])
        rows[["words", "unit"]] = pd.DataFrame(
            [facts["measures"][name] for name in rows["measure"]], columns=["words", "unit"]
        )
        if same := next((one for one in found if len(rows) and one.rows.equals(rows)), None):
            same.same_split.append(by)
        else:
            found.append(Compared(by, rows, {name: own for name in _WHERE_AND_WHEN if len(own := rows_of(name, by))}))
    return found


def factor_of(unit: str) -> int:
    """Shares are shown as percentages."""
    return 100 if unit == "share" else 1


def with_unit(words: str, unit: str) -> str:
    """As an axis or a row has it: `Dwell on head (ms)`."""
    return words[:1].upper() + words[1:] + (f" ({'%' if unit == 'share' else unit})" if unit else "")


def format_of(row: Any) -> Format:
    """For the numbers of one comparison, with the digits that show its margin of error to two figures."""
    factor = factor_of(row.unit)
    margin = factor * (row.ci_high - row.ci_low) / 2
    digits = min(max(1 - math.floor(math.log10(margin)), 0), 6) if margin > 0 else 2
    return lambda value: fixed(digits)(factor * value)


def higher_or_lower(difference: float, unit: str) -> str:
    higher, lower = ("longer", "shorter") if unit == "ms" else ("higher", "lower")
    return higher if difference > 0 else lower


def quoted(level: str) -> str:
    return f"“{level}”"

"""What an analysis hands to the report, and how it is run for each level of a variable."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sketchgaze.errors import InputError, check_choice
from sketchgaze.tables.cells import with_columns

POOLED = "all"
"""The level that stands for all viewings together."""


class Unsupported(InputError):
    """The data cannot support an analysis. The message is the reason."""


@dataclass
class Findings:
    """The results of one or more analyses."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Each is written as `<name>.csv`."""
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    """Maps and other material for figures."""
    left_out: dict[str, str] = field(default_factory=dict)
    """What the data could not support, with the reason."""
    notes: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    """What the report states besides: settings such as `by` and `permutations`, and how the data were recorded."""

    @classmethod
    def joined(cls, parts: Iterable["Findings"]) -> "Findings":
        """Tables of one name are stacked."""
        whole, tables = cls(), dict[str, list[pd.DataFrame]]()
        for part in parts:
            for name, frame in part.tables.items():
                tables.setdefault(name, []).append(frame)
            whole.arrays |= part.arrays
            whole.left_out |= part.left_out
            whole.facts |= part.facts
            whole.notes += [note for note in part.notes if note not in whole.notes]
        whole.tables = {name: pd.concat(frames, ignore_index=True) for name, frames in tables.items()}
        return whole

    def keyed(self, keys: Mapping[str, object]) -> "Findings":
        """With `keys` as the first columns of every table."""
        if taken := keys.keys() & {column for table in self.tables.values() for column in table.columns}:
            raise InputError(f"`by=` names {min(taken)!r}, which the results have as a column. Give it another name.")
        tables = {name: with_columns(table, keys)[[*keys, *table.columns]] for name, table in self.tables.items()}
        return replace(self, tables=tables)


Pending = Callable[[], Findings]
"""An analysis that has been started. Call it, once, to wait for its findings."""


def attempt(name: str, analyse: Callable[..., Findings], *arguments: object) -> Findings:
    """The findings of `analyse(*arguments)` or, if the data cannot support it, why `name` is left out."""
    try:
        return analyse(*arguments)
    except Unsupported as reason:
        return Findings(left_out={name: str(reason)})


def check_sigma_and_seed(sigma_deg: float, seed: int) -> None:
    if not 0.05 <= sigma_deg <= 20:
        raise InputError(f"`sigma_deg=` is {sigma_deg:g}. Give the Gaussian's SD in degrees, from 0.05 to 20.")
    if not 0 <= seed < 2**32:
        raise InputError(f"`seed=` is {seed}. Give a whole number from 0 to {2**32 - 1}.")


def check_variable(fixations: pd.DataFrame, by: str) -> None:
    check_choice("`by=`", by, list(fixations.columns))
    if (fixations.groupby("viewing")[by].nunique(dropna=False) > 1).any():
        raise InputError(f"`by=` names {by!r}, which changes within a viewing. Name a variable of whole viewings.")


def levels_of(fixations: pd.DataFrame, by: str) -> dict[str, pd.DataFrame]:
    """The fixations at each level of the variable `by`, in sorted order. A blank is no level."""
    check_variable(fixations, by)
    return {str(level): rows for level, rows in fixations.groupby(by) if level != ""}


def for_each_level(fixations: pd.DataFrame, by: str, analyse: Callable[[pd.DataFrame], Findings]) -> Findings:
    """Run `analyse` on each level of the variable `by`, and on all viewings pooled.

    Tables gain a first column named after the variable, and arrays are named `<level>/<name>`. Where levels are
    analysed apart, what is left out is named `<name> (<level>)`.
    """
    return start_each_level(fixations, by, lambda rows: partial(analyse, rows))()


def start_each_level(fixations: pd.DataFrame, by: str, start: Callable[[pd.DataFrame], Pending]) -> Pending:
    """`for_each_level`, with every level started before any is waited for."""
    levels = {level: rows for level, rows in levels_of(fixations, by).items() if level != POOLED}
    pool = start(fixations)
    apart = {level: start(rows) for level, rows in levels.items() if len(rows) < len(fixations)}
    names, at_a_level = [*levels, POOLED], sum(map(len, levels.values()))

    def finish() -> Findings:
        pooled, parts = pool(), [Findings(facts={"by": by})]
        if 0 < at_a_level < len(fixations):
            parts[0].notes.append(f"Viewings whose {by} is blank or {POOLED!r} count only in the pooled results.")
        for level in names:
            found = apart[level]() if level in apart else pooled
            suffix = f" ({level})" if level in apart or len(apart) > 1 else ""
            arrays = {f"{level}/{name}": array for name, array in found.arrays.items()}
            left_out = {name + suffix: reason for name, reason in found.left_out.items()}
            parts.append(replace(found, arrays=arrays, left_out=left_out).keyed({by: level}))
        return Findings.joined(parts)

    return finish

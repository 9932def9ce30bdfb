"""What an analysis hands to the report."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

POOLED = "all"


@dataclass
class Findings:
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Each is written as `<name>.csv`."""
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    """Maps and other material for figures."""
    left_out: dict[str, str] = field(default_factory=dict)
    """What the data could not support, with the reason."""
    notes: list[str] = field(default_factory=list)
    facts: dict[str, float] = field(default_factory=dict)
    """The fixed settings behind the tables, such as `resamples`, for the methods text to state."""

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


def for_each_regime(fixations: pd.DataFrame, analyse: Callable[[pd.DataFrame], Findings]) -> Findings:
    """Run `analyse` on each regime and on all of them pooled.

    Tables gain a first column `regime`, arrays are named `<regime>/<name>`, and reasons `<name> (<regime>)`.
    """
    regimes = sorted(set(fixations["regime"].unique()) - {POOLED})
    pooled = analyse(fixations)
    found = {}
    for regime in regimes:
        rows = fixations["regime"] == regime
        found[regime] = pooled if rows.all() else analyse(fixations[rows])
    return Findings.joined(_labelled(findings, regime) for regime, findings in (found | {POOLED: pooled}).items())


def _labelled(findings: Findings, regime: str) -> Findings:
    return Findings(
        {name: frame.assign(regime=regime)[["regime", *frame.columns]] for name, frame in findings.tables.items()},
        {f"{regime}/{name}": array for name, array in findings.arrays.items()},
        {f"{name} ({regime})": reason for name, reason in findings.left_out.items()},
        findings.notes,
        findings.facts,
    )

"""Everything that the report is made from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from sketchgaze.analysis.dataset.load import Dataset
from sketchgaze.analysis.dataset.people import SamePerson
from sketchgaze.analysis.findings import POOLED, Findings


@dataclass(frozen=True)
class Settings:
    analyses: tuple[str, ...]
    models: tuple[str, ...]
    px_per_degree: float | None
    sigma_deg: float
    keep_first_fixation: bool
    keep_repeats: bool
    same_person: SamePerson | None
    seed: int


@dataclass(frozen=True)
class Results:
    sources: Dataset
    settings: Settings
    fixations: pd.DataFrame
    """Those that count."""
    stages: dict[str, Findings]
    """By the name of the analysis, and `data` for the fixations, exclusions and quality."""
    viewer: Callable[[int], str]
    """The viewer within so many bytes."""

    @cached_property
    def findings(self) -> Findings:
        return Findings.joined(self.stages.values())

    @cached_property
    def regimes(self) -> list[str]:
        """Those worth showing: a lone regime is the pool, so it stands for both."""
        present = sorted(self.fixations["regime"].unique())
        return present if len(present) < 2 else [*(name for name in present if name != POOLED), POOLED]

    def rows(self, table: str, regime: str | None = None, **equal: object) -> pd.DataFrame:
        """The rows of a table for one regime, or for all that are worth showing. Empty if there is no such table."""
        frame = self.findings.tables.get(table)
        if frame is None:
            return pd.DataFrame()
        chosen = frame["regime"].isin(self.regimes if regime is None else [regime])
        for column, value in equal.items():
            chosen &= frame[column] == value
        return frame[chosen]

    def fixations_in(self, regime: str) -> pd.DataFrame:
        return self.fixations if regime == POOLED else self.fixations[self.fixations["regime"] == regime]

    def where(self, regime: str) -> str:
        """A phrase to end a title with."""
        if regime != POOLED:
            return f", {regime} regime"
        return ", all regimes pooled" if len(self.regimes) > 1 else ""

"""What a page that is sent on may show of the variables. Unlike the tables, it has only what identifies nobody."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.fixation_columns import to_label
from sketchgaze.analysis.dataset.load import Dataset
from sketchgaze.analysis.dataset.viewings import further_columns, viewing_numbers
from sketchgaze.protocols.load import stored_protocol
from sketchgaze.protocols.plan_checks import RESPONSE_SUFFIXES

_DESIGN = ("regime", "condition", "block", "block_name", "cue", "other_category")
_WITHHELD = "(withheld)"
_DATE = r"\d{4}[-/._]\d\d?[-/._]\d|\d[-/.]\d\d?[-/.]\d\d"
_LONG_NUMBER = 1e7  # A date as 20260304, a clock's seconds, or a telephone number.


def shareable_labels(dataset: Dataset, compared: Collection[str]) -> dict[str, pd.Series | None]:
    """Each of `dataset.variables` by viewing, then each other further column by fixation. None if it is personal."""
    design = {*compared, *_of_the_design(dataset)}
    tables = dict.fromkeys(dataset.variables, dataset.viewings)
    tables |= {name: dataset.fixations for name in further_columns(dataset.fixations) if name not in tables}
    return {name: _labels(table[name]) if name in design else _shareable(table, name) for name, table in tables.items()}


def _of_the_design(dataset: Dataset) -> set[str]:
    """What a protocol set, and the answers that it offered. What was typed is a person's own words."""
    names = set(_DESIGN)
    for protocol in filter(None, (stored_protocol(session.details) for session in dataset.sessions.values())):
        names.update(protocol.variables)
        for phase in protocol.phases:
            ends = set(RESPONSE_SUFFIXES) - {"response"} if phase.get("typed") else RESPONSE_SUFFIXES
            names.update(f"{phase.name}_{end}" for end in ends)
    return names


def _labels(values: pd.Series) -> pd.Series:
    """As text, with "" for a missing value."""
    places, levels = pd.factorize(values)
    return pd.Series(np.array([*map(to_label, levels.tolist()), ""], object)[places], values.index)


def _shareable(table: pd.DataFrame, name: str) -> pd.Series | None:
    """The labels of a column that nobody chose to share, or None if it describes people or says when they came."""
    labels = _labels(table[name])
    given = labels[known := (labels != "").to_numpy()]
    sittings = viewing_numbers(table, ["participant", "session", "regime"])[known]
    # People who make no mistake have one value of `correct` too.
    if (given.groupby(sittings).nunique() == 1).mean() >= 0.5 and not name.lower().endswith("correct"):
        return None
    holders = table["participant"][known].groupby(given.to_numpy()).nunique()
    numbers = pd.to_numeric(holders.index, errors="coerce").to_numpy(float)
    long = np.isfinite(numbers) & (abs(numbers) >= _LONG_NUMBER)
    private = long | np.isnan(numbers) & ((holders == 1) | holders.index.astype(str).str.contains(_DATE))
    private &= ~holders.index.isin(["True", "False"])
    if private.any() and (private.all() or table[name].dtype.kind in "iuf"):
        return None
    return labels.mask(labels.isin(holders.index[private]), _WITHHELD)

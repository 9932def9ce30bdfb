"""Which rows of a fixation table are one viewing, and which columns describe a whole viewing."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.fixation_columns import COLUMNS, RowLocator
from sketchgaze.errors import InputError, notice

PAIRING = ["participant", "stimulus", "regime"]
VIEWING = [*PAIRING, "showing"]
"""The key of a viewing in every table. `showing` counts from 1 among those that agree in the other three."""
SIZE = ["stimulus_width_px", "stimulus_height_px"]
_DESCRIPTION = [*VIEWING, "category", "session", "trial", *SIZE, "px_per_degree", "pilot"]
_ALWAYS_APART = ("showing", "viewing", "session", "trial", "trial_label", "condition")

# The values of `excluded` that the file format reserves. They speak of one row; any other may speak of its viewing.
OFF_STIMULUS = "off the stimulus"
AT_ONSET = "in progress at stimulus onset"
NO_FIXATION = "no fixation"
# No saccade is shorter, so a fixation that is found this soon after the first sample had begun before it.
SHORTEST_SACCADE_MS = 20.0


def viewing_numbers(table: pd.DataFrame, key: Sequence[str] = VIEWING) -> np.ndarray:
    """For each row, the number of its group, from 0 in the order of `key`."""
    # A group's rows mostly follow each other, so only the first of each such run is looked up.
    begins = np.arange(len(table)) == 0
    for values in (table[name].array for name in key):
        begins[1:] |= pd.Series(values[1:] != values[:-1]).to_numpy(bool, na_value=True)
    return (
        table.loc[begins, list(key)].groupby(list(key), dropna=False).ngroup().to_numpy(np.int64)[begins.cumsum() - 1]
    )


def showing_numbers(table: pd.DataFrame, apart_by: Sequence[str]) -> np.ndarray:
    """The column `showing`, if rows that differ in any of `apart_by` belong to different viewings."""
    pairing, numbers = viewing_numbers(table, PAIRING), viewing_numbers(table, [*PAIRING, *apart_by])
    return numbers - least_in_group(numbers, pairing) + 1


def least_in_group(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each row, the least of the whole numbers `values` in its group. Groups are numbered from 0."""
    least = np.full(groups.max(initial=0) + 1, values.max(initial=0))
    np.minimum.at(least, groups, values)
    return least[groups]


def further_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in table.columns if name not in (*COLUMNS, "viewing")]


def variables_of(fixations: pd.DataFrame) -> list[str]:
    """`regime`, and each further column that has one value in every viewing."""
    counts = fixations[further_columns(fixations)].groupby(viewing_numbers(fixations)).nunique(dropna=False)
    return ["regime", *(name for name in counts.columns if (counts[name] == 1).all())]


def find_showings(table: pd.DataFrame, locate: RowLocator) -> np.ndarray:
    """The column `showing` for anyone's table, which may hold several showings of a stimulus to one person."""
    apart_by = [name for name in _ALWAYS_APART if name in table]
    # Two eyes' fixations are one viewing twice over, and must not pass for two.
    candidates = [name for name in further_columns(table) if name not in apart_by and name.casefold() != "eye"]
    if candidates:
        groups = viewing_numbers(table, [*PAIRING, *apart_by])
        if "fixation_index" in table:
            apart_by += _explain_repeated_indices(table, groups, candidates, locate)
        elif not table["trial"].any():
            _refuse_stretches(table[candidates], groups, locate)
    return showing_numbers(table, apart_by)


def _explain_repeated_indices(
    table: pd.DataFrame, groups: np.ndarray, candidates: list[str], locate: RowLocator
) -> list[str]:
    """The columns that split each group into as many showings as its commonest index occurs, unless all are copies."""
    showings = (table.groupby([groups, "fixation_index"]).cumcount() + 1).groupby(groups).max()
    if not (showings > 1).any():
        return []
    values = table[candidates].groupby(groups).nunique(dropna=False)
    names = [name for name in candidates if (values[name] <= showings).all() and values[name].max() > 1]
    if not names:
        return []  # The repeated index is then refused, with its line.
    parts = pd.Series(viewing_numbers(table, names)).groupby(groups).nunique()
    copied = table[["fixation_index", "x_px", "y_px"]].assign(group=groups).duplicated(keep=False)
    if (parts > showings).any() or copied.groupby(groups).all()[showings > 1].all():
        return []
    notice(f"{locate.source}: showings of one stimulus to one person are told apart by {', '.join(names)}.")
    return names


def _refuse_stretches(columns: pd.DataFrame, groups: np.ndarray, locate: RowLocator) -> None:
    """Without an index, a value that holds for a stretch of fixations may mark a showing, or only a part of one."""
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)
    for name, values in columns.items():
        codes = pd.factorize(values)[0]
        changes = order[1:][(np.diff(codes[order]) != 0) & (np.diff(groups[order]) == 0)]
        distinct = pd.Series(codes).groupby(groups).nunique().to_numpy()
        never_returns = len(changes) == (distinct - 1).sum()
        if len(changes) and never_returns and sizes[distinct > 1].sum() > 2 * distinct[distinct > 1].sum():
            raise InputError(
                f"{locate(changes[0])}: {name} changes while participant and stimulus stay the same, which may be "
                "one viewing or two. Add a column trial, or a fixation_index that starts again with each viewing."
            )


def viewings_of(table: pd.DataFrame, variables: Sequence[str]) -> pd.DataFrame:
    """A row for each viewing, in the table's order. One is excluded if all of its rows are, for a reason of its own."""
    numbers = viewing_numbers(table)
    reasons = table["excluded"].mask(table["excluded"].isin([OFF_STIMULUS, AT_ONSET, NO_FIXATION]))
    # A row that counts describes its viewing best, and failing that one with a reason for the whole.
    ranked = np.lexsort((reasons.isna(), table["excluded"] != ""))
    best = ranked[np.unique(numbers[ranked], return_index=True)[1]]
    best = best[np.argsort(np.unique(numbers, return_index=True)[1])]
    columns = list(dict.fromkeys([*_DESCRIPTION, *variables]))
    return table[columns].assign(excluded=reasons.fillna("")).iloc[best].reset_index(drop=True)


def belong_to(rows: pd.DataFrame, viewings: pd.DataFrame) -> np.ndarray:
    """Whether each row is of a viewing that `viewings` has a row of."""
    if rows.empty or viewings.empty:
        return np.zeros(len(rows), bool)
    return pd.MultiIndex.from_frame(rows[VIEWING]).isin(pd.MultiIndex.from_frame(viewings[VIEWING].drop_duplicates()))


def with_empty_viewings(fixations: pd.DataFrame, viewings: pd.DataFrame) -> pd.DataFrame:
    """The fixation table with a last row for each viewing that has no fixation, so that it holds every viewing."""
    empty = viewings[~belong_to(viewings, fixations)]
    empty = empty.assign(fixation_index=0, part="", clipped=False, excluded=empty["excluded"].replace("", NO_FIXATION))
    return pd.concat([fixations, empty.filter(fixations.columns)], ignore_index=True)


def is_fixation(table: pd.DataFrame) -> pd.Series:
    """False for the rows that `with_empty_viewings` adds."""
    return (table["fixation_index"] > 0) | table["x_px"].notna() | table["duration_ms"].notna()

"""The fixation table: the one input of every analysis. Positions are pixels of the stimulus as shown."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.fixation_checks import check_fixations
from sketchgaze.analysis.dataset.fixation_columns import COLUMNS, REQUIRED, given_columns
from sketchgaze.analysis.dataset.viewings import (
    AT_ONSET,
    OFF_STIMULUS,
    SIZE,
    VIEWING,
    find_showings,
    further_columns,
    viewing_numbers,
)
from sketchgaze.analysis.findings import POOLED
from sketchgaze.errors import InputError, notice
from sketchgaze.tables.cells import to_flags

_BLANKS = {
    **dict.fromkeys(("regime", "part", "pilot", "excluded", "session", "clipped"), ""),
    **dict.fromkeys(("duration_ms", "onset_ms", "px_per_degree"), np.nan),
    "trial": 0,
}
_NO_REASON = ("false", "no", "0", "0.0", "na", "n/a", "nan", "none")
_NO_PART = ("NA", "N/A", "n/a", "#N/A", "NaN")


def read_fixation_table(
    source: Path | str | pd.DataFrame, px_per_degree: float | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """Read and check a table with a row for each fixation.

    Args:
        source: A CSV file or a DataFrame. Positions are pixels from the stimulus's top-left corner, and times are ms.
        px_per_degree: The width of 1° in pixels. It wins over the source's own.
        encoding: The file's encoding, such as "cp1252", if it is not UTF-8 and has no byte-order mark.

    Returns:
        The source's rows in their order, with every column of a fixation table and then the source's further ones.
        A missing number is NaN, a missing text "", a missing trial 0 and a missing regime "all". `excluded` is ""
        or a reason. A fixation is excluded here if it lies outside its stimulus, or began before the onset.
    """
    table, locate = given_columns(source, encoding)
    table = table.assign(**{name: blank for name, blank in _BLANKS.items() if name not in table})
    table["regime"] = table["regime"].mask(table["regime"] == "", POOLED)
    table = table.assign(**{name: to_flags(table[name], locate) for name in ("pilot", "clipped")})
    # R writes NA where there is no reason, and a hand-made column says FALSE.
    table["excluded"] = table["excluded"].mask(table["excluded"].str.lower().isin(_NO_REASON), "")
    if (unlabelled := table["part"].isin(_NO_PART)).any():
        notice(f"{locate.source}: a part of {table['part'][unlabelled].iloc[0]} is read as no part.")
        table["part"] = table["part"].mask(unlabelled, "")
    table = with_scale(table, px_per_degree, locate.source)
    table["showing"] = find_showings(table, locate)
    check_fixations(table, locate)
    if (table[SIZE] != table[SIZE].round()).any(axis=None):
        notice(f"{locate.source}: the sizes of the stimuli are rounded to whole pixels.")
        table[SIZE] = table[SIZE].round()
    if "fixation_index" not in table:
        in_order = table.assign(viewing=viewing_numbers(table)).sort_values("onset_ms", kind="stable")
        table["fixation_index"] = in_order.groupby("viewing").cumcount() + 1
    table = table.astype(dict.fromkeys(["fixation_index", *SIZE], int))
    table["excluded"] = table["excluded"].mask((table["excluded"] == "") & (table["onset_ms"] < 0), AT_ONSET)
    return mark_off_stimulus(table[[*COLUMNS, *further_columns(table)]])


def mark_off_stimulus(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(excluded=table["excluded"].mask((table["excluded"] == "") & ~_on_stimulus(table), OFF_STIMULUS))


def with_first_fixations(table: pd.DataFrame, *, keep: bool, drop: bool) -> pd.DataFrame:
    """`keep` counts the fixation in progress at the onset, from then on. `drop` marks it in viewings that mark none."""
    marked = table["excluded"] == AT_ONSET
    if keep:
        early_ms = (-table["onset_ms"]).clip(lower=0).fillna(0)
        kept = marked & ~(table["duration_ms"] <= early_ms) & table["x_px"].notna()
        return mark_off_stimulus(
            table.assign(
                excluded=table["excluded"].mask(kept, ""),
                onset_ms=table["onset_ms"] + early_ms * kept,
                duration_ms=table["duration_ms"] - early_ms * kept,
                clipped=table["clipped"] | kept,
            )
        )
    if drop:
        viewings = table.assign(marked=marked).groupby(viewing_numbers(table))
        first = table["fixation_index"] == viewings["fixation_index"].transform("min")
        dropped = first & ~viewings["marked"].transform("any") & (table["excluded"] == "")
        return table.assign(excluded=table["excluded"].mask(dropped, AT_ONSET))
    return table


def pilots_note(pilots: Sequence[str]) -> str:
    return f"Pilots are never pooled with people, so these are left out: {', '.join(pilots)}."


def with_scale(table: pd.DataFrame, px_per_degree: float | None, source: str) -> pd.DataFrame:
    """`table` at the scale that the user gave, if any."""
    if px_per_degree is None:
        return table
    if not (math.isfinite(px_per_degree) and px_per_degree > 0):
        raise InputError(f"`px_per_degree=` is {px_per_degree:g}. Give the width of 1° in pixels, a number above 0.")
    own = table["px_per_degree"].dropna()
    if (own != px_per_degree).any():
        stated = f"{own.min():.4g}" if own.min() == own.max() else f"{own.min():.4g} to {own.max():.4g}"
        notice(f"{source} states {stated} px per degree; using {px_per_degree:g}, as given.")
    return table.assign(px_per_degree=float(px_per_degree))


def _on_stimulus(table: pd.DataFrame) -> np.ndarray:
    x_px, y_px, width_px, height_px = (table[name].to_numpy() for name in REQUIRED[3:])
    return (x_px >= 0) & (x_px < width_px) & (y_px >= 0) & (y_px < height_px)


def countable(table: pd.DataFrame) -> pd.DataFrame:
    """Keep the fixations that analyses count. Drop excluded rows, and pilots if there are real participants.

    Args:
        table: From `read_fixation_table`, or the `fixations` of `load_sources`.

    Returns:
        These rows, sorted by the new column `viewing` and then by `fixation_index`, which counts from 1 again.
        Viewings are numbered from 0 in the order of participant, stimulus, regime and showing.
    """
    kept = table[(table["excluded"] == "").to_numpy() & _on_stimulus(table)]
    if kept["pilot"].any() and not table["pilot"].all():
        notice(pilots_note(kept.loc[kept["pilot"], "participant"].unique().tolist()))
        kept = kept[~kept["pilot"]]
    if (unknown := kept["px_per_degree"].isna()).any():
        which = "the fixations" if unknown.all() else f"participant {kept['participant'][unknown].iloc[0]!r}"
        raise InputError(
            f"The size of 1° is not known for {which}. Give it in pixels of the stimulus with `px_per_degree=`, "
            "or in a column px_per_degree."
        )
    viewing = viewing_numbers(kept)
    order = np.lexsort((kept["fixation_index"].to_numpy(), viewing))
    viewing = viewing[order]
    index = np.arange(len(viewing)) - np.searchsorted(viewing, viewing) + 1
    return kept.iloc[order].reset_index(drop=True).assign(fixation_index=index, viewing=viewing)


def included_fixations(fixations: pd.DataFrame) -> pd.DataFrame:
    """`countable` for any table. One that was counted is counted again, as it may have been edited or joined."""
    was_read = {"viewing", *COLUMNS} <= set(fixations.columns)
    sound = was_read and not fixations.duplicated([*VIEWING, "fixation_index"]).any()
    return countable(fixations if sound else read_fixation_table(fixations))

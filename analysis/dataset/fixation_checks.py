"""What a fixation table must hold for an analysis of it to mean anything."""

import re
import unicodedata

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.fixation_columns import RowLocator
from sketchgaze.analysis.findings import POOLED
from sketchgaze.errors import InputError
from sketchgaze.tables.layout import quote_cell

VIEWING = ["participant", "stimulus", "regime"]
MAX_SIDE_PX = 100_000
_MAX_SECONDS = 10
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def viewing_numbers(table: pd.DataFrame) -> np.ndarray:
    return table.groupby(VIEWING, sort=True).ngroup().to_numpy(np.int64)


def check_fixations(table: pd.DataFrame, place: RowLocator) -> None:
    """Raise InputError at the first fault. Of a row that is excluded, only the names and sizes must be right."""
    counted = (table["excluded"] == "").to_numpy()
    _check_names(table, place)
    _check_numbers(table, counted, place)
    viewing = viewing_numbers(table)
    stimulus = pd.factorize(table["stimulus"])[0]
    remedy = "Give different stimuli different names, such as <category>/<name>."
    _check_constant(table, "category", stimulus, "stimulus", remedy, place)
    remedy = "A viewing has one size and one scale. If it was shown twice, give each showing a regime of its own."
    for name in ("stimulus_width_px", "stimulus_height_px", "px_per_degree"):
        _check_constant(table, name, np.where(counted, viewing, -1 - np.arange(len(table))), "viewing", remedy, place)
    _check_constant(table, "pilot", viewing, "viewing", "Give the pilot a name of their own.", place)
    _check_order(table, viewing, counted, place)


def _refuse(table: pd.DataFrame, name: str, wrong: np.ndarray | pd.Series, remedy: str, place: RowLocator) -> None:
    if wrong.any():
        row = int(np.argmax(wrong))
        others = f" (as in {wrong.sum() - 1:,} more)" if wrong.sum() > 1 else ""
        raise InputError(f"{place(row)}{others}: {name} is {_value(table, name, row)}. {remedy}")


def _value(table: pd.DataFrame, name: str, row: int) -> str:
    value = table[name].iloc[row]
    if pd.isna(value) or value == "":
        return "empty"
    return quote_cell(value) if isinstance(value, str) else f"{value:.10g}" if isinstance(value, float) else str(value)


def _check_names(table: pd.DataFrame, place: RowLocator) -> None:
    for name in ("participant", "stimulus", "category"):
        _refuse(table, name, table[name] == "", "Fill it in on every row.", place)
    for name in ("participant", "stimulus", "category", "regime"):
        spellings: dict[str, str] = {}
        for text in table[name].value_counts().index.tolist():  # The rarer spelling is the one to blame.
            if _CONTROL.search(text):
                _refuse(table, name, table[name] == text, "Remove the line break or control character.", place)
            # Ids that differ in case are common among stimuli, as in video and file ids.
            key = text if name == "stimulus" else unicodedata.normalize("NFKC", text).casefold().rstrip(".")
            if spellings.setdefault(key, text) != text:
                remedy = (
                    f"Other rows have {quote_cell(spellings[key])}. Spell them alike, or clearly apart if they differ."
                )
                _refuse(table, name, table[name] == text, remedy, place)
    if not (pooled := table["regime"] == POOLED).all():
        remedy = f"Other rows name a regime, and {POOLED!r} or an empty cell stands for all of them. Name this one too."
        _refuse(table, "regime", pooled, remedy, place)


def _check_numbers(table: pd.DataFrame, counted: np.ndarray, place: RowLocator) -> None:
    leave_out = "or leave the row out by writing a reason in a column `excluded`."
    for name in ("x_px", "y_px"):
        _refuse(table, name, counted & ~np.isfinite(table[name]), f"Give the position, {leave_out}", place)
    for name in ("stimulus_width_px", "stimulus_height_px"):
        right = table[name].between(1, MAX_SIDE_PX)
        _refuse(table, name, ~right, f"Give the size as shown, in pixels from 1 to {MAX_SIDE_PX:,}.", place)
    scale, durations = table["px_per_degree"], table["duration_ms"]
    _refuse(table, "px_per_degree", (scale <= 0) | np.isinf(scale), "Give the width of 1° in pixels.", place)
    if durations[counted].notna().any():
        remedy = f"Give every fixation a duration of 0 or more (or none at all), {leave_out}"
        _refuse(table, "duration_ms", counted & ~((durations >= 0) & np.isfinite(durations)), remedy, place)
        if durations.max() == 0:
            _refuse(table, "duration_ms", counted, "So are all. If they are unknown, delete the column.", place)
        if durations.max() < _MAX_SECONDS and (durations % 1 > 0).any():
            _refuse(table, "duration_ms", counted, "All durations look like seconds. Multiply them by 1000.", place)
    positions = table.loc[counted, ["x_px", "y_px"]].abs().to_numpy()
    if len(positions) > 10 and 0 < np.quantile(positions, 0.95) <= 1 < table["stimulus_width_px"].min():
        remedy = "The positions look like fractions of the stimulus. Multiply them by its width and height."
        _refuse(table, "x_px", counted, remedy, place)


def _check_constant(
    table: pd.DataFrame, name: str, groups: np.ndarray, group: str, remedy: str, place: RowLocator
) -> None:
    values = pd.factorize(table[name])[0]
    _, firsts, members = np.unique(groups, return_index=True, return_inverse=True)
    if (differs := values != values[firsts[members]]).any():
        row = int(np.argmax(differs))
        first = firsts[members[row]]
        raise InputError(
            f"{place(row)}: {name} is {_value(table, name, row)}, but {_value(table, name, first)} in "
            f"{place.short(first)} for the same {group}, {quote_cell(table['stimulus'].iloc[row])}. {remedy}"
        )


def _check_order(table: pd.DataFrame, viewing: np.ndarray, counted: np.ndarray, place: RowLocator) -> None:
    if "fixation_index" in table:
        index = table["fixation_index"]
        right = index.between(0, 2**53) & (index.round() == index)
        _refuse(table, "fixation_index", ~right, "Give a whole number from 0 up, or delete the column.", place)
        same = ["fixation_index"]
    else:
        onsets = table["onset_ms"]
        if onsets[counted].notna().any():
            remedy = "Without a column fixation_index it gives the order. Fill it in, or delete the column."
            _refuse(table, "onset_ms", counted & onsets.isna(), remedy, place)
        same = ["onset_ms"] if onsets.notna().any() else []
    keys = table[same].assign(viewing=viewing)[counted]
    if same and (twice := keys.duplicated()).any():
        row = int(twice.idxmax())
        first = int((keys == keys.loc[row]).all(axis=1).idxmax())
        raise InputError(
            f"{place(row)}: participant {_value(table, 'participant', row)} has {same[0]} "
            f"{_value(table, same[0], row)} on {_value(table, 'stimulus', row)} in {place.short(first)} too. Delete "
            "the double. If the stimulus was shown twice, give one showing another regime, or a reason in `excluded`."
        )

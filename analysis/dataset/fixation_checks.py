"""What a fixation table must hold for an analysis of it to mean anything."""

import re
import unicodedata

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.fixation_columns import RowLocator
from sketchgaze.analysis.dataset.viewings import least_in_group, viewing_numbers
from sketchgaze.analysis.findings import POOLED
from sketchgaze.errors import InputError
from sketchgaze.tables.layout import quote_cell

MAX_SIDE_PX = 100_000
_MAX_SECONDS = 10
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def check_fixations(table: pd.DataFrame, locate: RowLocator) -> None:
    """Raise InputError at the first fault. Of a row that is excluded, only the names and sizes must be right."""
    included = (table["excluded"] == "").to_numpy()
    _check_names(table, locate)
    _check_numbers(table, included, locate)
    viewing = viewing_numbers(table)
    stimulus = pd.factorize(table["stimulus"])[0]
    remedy = "Give different stimuli different names, such as <category>/<name>."
    _check_constant(table, "category", stimulus, "stimulus", remedy, locate)
    remedy = "A viewing has one size and one scale. If it was shown twice, number the showings in a column trial."
    excluded_apart = np.where(included, viewing, len(table) + np.arange(len(table)))
    for name in ("stimulus_width_px", "stimulus_height_px", "px_per_degree"):
        _check_constant(table, name, excluded_apart, "viewing", remedy, locate)
    _check_constant(table, "pilot", viewing, "viewing", "Give the pilot a name of their own.", locate)
    _check_order(table, viewing, included, locate)


def _refuse(table: pd.DataFrame, name: str, wrong: np.ndarray | pd.Series, remedy: str, locate: RowLocator) -> None:
    if wrong.any():
        row = int(np.argmax(wrong))
        others = f" (as in {wrong.sum() - 1:,} more)" if wrong.sum() > 1 else ""
        raise InputError(f"{locate(row)}{others}: {name} is {_value(table, name, row)}. {remedy}")


def _value(table: pd.DataFrame, name: str, row: int) -> str:
    value = table[name].iloc[row]
    if pd.isna(value) or value == "":
        return "empty"
    return quote_cell(value) if isinstance(value, str) else f"{value:.10g}" if isinstance(value, float) else str(value)


def _check_names(table: pd.DataFrame, locate: RowLocator) -> None:
    for name in ("participant", "stimulus", "category"):
        _refuse(table, name, table[name] == "", "Fill it in on every row.", locate)
    for name in ("participant", "stimulus", "category", "regime"):
        spellings: dict[str, str] = {}
        for text in table[name].value_counts().index.tolist():  # The rarer spelling is the one to blame.
            if _CONTROL.search(text):
                _refuse(table, name, table[name] == text, "Remove the line break or control character.", locate)
            # Ids that differ in case are common among stimuli, as in video and file ids.
            key = text if name == "stimulus" else unicodedata.normalize("NFKC", text).casefold().rstrip(".")
            if spellings.setdefault(key, text) != text:
                remedy = (
                    f"Other rows have {quote_cell(spellings[key])}. Spell them alike, or clearly apart if they differ."
                )
                _refuse(table, name, table[name] == text, remedy, locate)
    if not (pooled := table["regime"] == POOLED).all():
        remedy = f"Other rows name a regime, and {POOLED!r} or an empty cell stands for all of them. Name this one too."
        _refuse(table, "regime", pooled, remedy, locate)


def _check_numbers(table: pd.DataFrame, included: np.ndarray, locate: RowLocator) -> None:
    leave_out = "or leave the row out by writing a reason in a column `excluded`."
    for name in ("x_px", "y_px"):
        _refuse(table, name, included & ~np.isfinite(table[name]), f"Give the position, {leave_out}", locate)
    for name in ("stimulus_width_px", "stimulus_height_px"):
        right = table[name].between(1, MAX_SIDE_PX)
        _refuse(table, name, ~right, f"Give the size as shown, in pixels from 1 to {MAX_SIDE_PX:,}.", locate)
    scale, durations = table["px_per_degree"], table["duration_ms"]
    _refuse(table, "px_per_degree", (scale <= 0) | np.isinf(scale), "Give the width of 1° in pixels.", locate)
    if durations[included].notna().any():
        remedy = f"Give every fixation a duration of 0 or more (or none at all), {leave_out}"
        _refuse(table, "duration_ms", included & ~((durations >= 0) & np.isfinite(durations)), remedy, locate)
        if durations.max() == 0:
            _refuse(table, "duration_ms", included, "So are all. If they are unknown, delete the column.", locate)
        if durations.max() < _MAX_SECONDS and (durations % 1 > 0).any():
            _refuse(table, "duration_ms", included, "All durations look like seconds. Multiply them by 1000.", locate)
    positions = table.loc[included, ["x_px", "y_px"]].abs().to_numpy()
    if len(positions) > 10 and 0 < np.quantile(positions, 0.95) <= 1 < table["stimulus_width_px"].min():
        remedy = "The positions look like fractions of the stimulus. Multiply them by its width and height."
        _refuse(table, "x_px", included, remedy, locate)


def _check_constant(
    table: pd.DataFrame, name: str, groups: np.ndarray, group: str, remedy: str, locate: RowLocator
) -> None:
    values, firsts = pd.factorize(table[name])[0], least_in_group(np.arange(len(table)), groups)
    if (differs := values != values[firsts]).any():
        row = int(np.argmax(differs))
        first = firsts[row]
        raise InputError(
            f"{locate(row)}: {name} is {_value(table, name, row)}, but {_value(table, name, first)} in "
            f"{locate.short(first)} for the same {group}, {quote_cell(table['stimulus'].iloc[row])}. {remedy}"
        )


def _check_order(table: pd.DataFrame, viewing: np.ndarray, included: np.ndarray, locate: RowLocator) -> None:
    if "fixation_index" in table:
        index = table["fixation_index"]
        right = index.between(0, 2**53) & (index.round() == index)
        _refuse(table, "fixation_index", ~right, "Give a whole number from 0 up, or delete the column.", locate)
        same = ["fixation_index"]
    else:
        onsets = table["onset_ms"]
        if onsets[included].notna().any():
            remedy = "Without a column fixation_index it gives the order. Fill it in, or delete the column."
            _refuse(table, "onset_ms", included & onsets.isna(), remedy, locate)
        same = ["onset_ms"] if onsets.notna().any() else []
    keys = table[same].assign(viewing=viewing)[included]
    if same and (twice := keys.duplicated()).any():
        row = int(twice.idxmax())
        first = int((keys == keys.loc[row]).all(axis=1).idxmax())
        raise InputError(
            f"{locate(row)}: participant {_value(table, 'participant', row)} has {same[0]} "
            f"{_value(table, same[0], row)} on {_value(table, 'stimulus', row)} in {locate.short(first)} too. Delete "
            "the double. If the stimulus was shown twice, number the showings in a column trial."
        )

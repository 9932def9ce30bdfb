"""The columns of a fixation table, typed alike whether they come from a file or a DataFrame."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sketchgaze.errors import InputError, notice
from sketchgaze.tables import read_table
from sketchgaze.tables.cells import decimal_mark, to_numbers
from sketchgaze.tables.layout import column_key, find_columns, find_header, missing_columns, quote_cell

REQUIRED = ("participant", "stimulus", "category", "x_px", "y_px", "stimulus_width_px", "stimulus_height_px")
_NUMBERS = (*REQUIRED[3:], "fixation_index", "duration_ms", "onset_ms", "px_per_degree")
_TEXTS = (*REQUIRED[:3], "regime", "part", "pilot", "excluded")
_NEAR_MISSES = {
    "duration_ms": ("duration", "durations", "duration_s", "dur", "dur_ms", "fixation_duration", "fix_duration"),
    "fixation_index": ("fixation_number", "fix_index", "fixation"),
    "excluded": ("exclude", "exclusion"),
    "px_per_degree": ("ppd", "pixels_per_degree", "px_per_deg"),
}
_YES, _NO = ("true", "yes", "1", "1.0"), ("false", "no", "0", "0.0", "")


@dataclass(frozen=True)
class RowLocator:
    """Names the rows of a source in messages."""

    source: str
    unit: str
    labels: pd.Index

    def __call__(self, row: int) -> str:
        return f"{self.source}, {self.short(row)}"

    def short(self, row: int) -> str:
        return f"{self.unit} {self.labels[row]}"


def given_columns(source: Path | str | pd.DataFrame) -> tuple[pd.DataFrame, RowLocator]:
    """The known columns that the source has, as float and str."""
    if isinstance(source, pd.DataFrame):
        place, names = RowLocator("The DataFrame", "row", source.index), [str(name) for name in source.columns]
        found = find_columns(place.source, names, (*_NUMBERS, *_TEXTS))
        if missing := [name for name in REQUIRED if name not in found]:
            raise missing_columns(place.source, names, missing)
        columns = {name: source.iloc[:, at] for name, at in found.items()}
    else:
        frame = read_table(source, REQUIRED, numbers=_NUMBERS, texts=_TEXTS, by_line=True)
        place, names = RowLocator(str(source), "line", frame.index), find_header(Path(source), REQUIRED, REQUIRED).cells
        columns = dict(frame.items())
    for name in names:
        for meant, misses in _NEAR_MISSES.items():
            if column_key(name) in misses and meant not in columns:
                notice(f"{place.source}: column {quote_cell(name)} is ignored. To have it read, name it {meant}.")
    typed = {
        name: _numbers(name, values, place) if name in _NUMBERS else map_texts(values, to_label)
        for name, values in columns.items()
    }
    return pd.DataFrame(typed, copy=False), place


def _numbers(name: str, values: pd.Series, place: RowLocator) -> np.ndarray:
    if values.dtype.kind in "iuf":
        return values.to_numpy(float, na_value=np.nan)
    cells = pa.chunked_array([pa.array(map_texts(values, str), pa.string())])
    return to_numbers(name, cells, decimal_mark({name: cells}, place, ","), place).to_numpy()


def to_label(value: object) -> str:
    if isinstance(value, float) and value.is_integer():  # pandas makes floats of whole numbers beside a gap.
        value = int(value)
    return unicodedata.normalize("NFC", str(value))  # macOS stores an accent as a character of its own.


def map_texts(values: pd.Series | np.ndarray, change: Callable[[Any], str]) -> pd.Series:
    """Apply `change` once to each distinct value. Missing values become ""."""
    codes, distinct = pd.factorize(values)
    return pd.Series([*map(change, distinct.tolist()), ""], dtype=str).take(codes).reset_index(drop=True)


def to_flags(values: pd.Series, place: RowLocator) -> np.ndarray:
    words = values.str.lower()
    if not (known := words.isin(_YES + _NO).to_numpy()).all():
        row = int(np.argmin(known))
        raise InputError(f"{place(row)}: {values.name} is {quote_cell(values.iloc[row])}. Write True or False.")
    return words.isin(_YES).to_numpy()

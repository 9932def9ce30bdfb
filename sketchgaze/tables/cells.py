"""What the text in a cell means: numbers with either decimal mark, and texts that a spreadsheet must not run."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sketchgaze.errors import InputError
from sketchgaze.tables.layout import quote_cell
from sketchgaze.tables.lines import holds

MISSING = ("", ".", "-", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "-nan", "NAN", "null", "NULL", "None")
_ACTIVE = re.compile(r"\A[=+\-@＝＋－＠'\s]|\s\Z")
_GAPS = " \u00a0\u202f\u2009'’"
_NUMBER = rf"^[-+−]?((\d+|[1-9]\d{{0,2}}([,{_GAPS}]\d{{3}})+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$"
_SWAP_MARKS = bytes.maketrans(b".,", b",.")
_YES, _NO = ("true", "yes", "1", "1.0", "1,0"), ("false", "no", "0", "0.0", "0,0")  # pandas writes 1.0 beside a gap.
_PLAIN_NUMBER = r"-?(0|[1-9]\d{0,14})([.,]\d+([eE][-+]?\d{1,2})?)?|-?[1-9][eE][-+]\d\d"

Place = Callable[[int], str]
"""From a row's position to its place in a message, such as `a.csv, line 7`."""


def place_in(path: Path | str, line_numbers: np.ndarray | pd.Index) -> Place:
    return lambda row: f"{path}, line {line_numbers[row]}"


def guarded(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a text as a formula, and `unguarded` from trimming it."""
    return "'" + text if _ACTIVE.search(text) else text


def unguarded(cell: str) -> str:
    cell = cell.lstrip()
    return cell[1:] if cell.startswith("'") and _ACTIVE.search(cell[1:]) else cell.rstrip()


def map_texts(values: pd.Series | np.ndarray, change: Callable[[Any], str]) -> pd.Series:
    """Apply `change` once to each distinct value. Missing values become ""."""
    codes, distinct = pd.factorize(values)
    texts = [*map(change, before := distinct.tolist())]
    if isinstance(values, pd.Series) and values.dtype == "str" and texts == before and codes.min(initial=0) >= 0:
        return pd.Series(values.array)
    return pd.Series([*texts, ""], dtype=str).take(codes).reset_index(drop=True)


class _Cell(NamedTuple):
    row: int
    column: str
    text: str

    def __str__(self) -> str:
        return f"{self.column} is {quote_cell(self.text)}"


def to_numbers(
    columns: Mapping[str, pa.ChunkedArray | pd.Series], place: Place, separator: str = ","
) -> dict[str, np.ndarray]:
    """Columns of text as floats, NaN where missing. All must have the same decimal mark."""
    table = pa.table(columns)
    proof = _first_marked(table, lambda cells: _is_number(cells) != _is_number(_swap_marks(cells)))
    # Semicolons are the habit of places that group thousands with a point.
    doubtful = "[.,]" if separator == ";" else ","
    if not proof and (doubt := _first_marked(table, lambda cells: _matches(cells, doubtful) & _is_number(cells))):
        raise InputError(
            f"{place(doubt.row)}: {doubt}, which could be {doubt.text.replace(',', '.')} with decimals or "
            f"{re.sub('[.,]', '', doubt.text)}, and no other number settles it. Save the file with commas between "
            "cells, decimal points and no thousands separators."
        )
    return {name: _floats(name, table[name].combine_chunks(), proof, place) for name in columns}


def _floats(name: str, texts: pa.Array, proof: _Cell | None, place: Place) -> np.ndarray:
    """`proof` is a cell that is a number with one decimal mark only."""
    commas = proof and not re.match(_NUMBER, proof.text)
    cells = _swap_marks(_without_missing(texts)) if commas else _without_missing(texts)
    with suppress(pa.ArrowInvalid):  # Plain numbers are the rule, and need none of the slow checks below.
        values = cells.cast(pa.float64())
        if pc.all(pc.is_finite(values), min_count=0).as_py():  # Arrow takes `inf` for a number.
            return np.array(values)

    def refusal(row: np.intp, problem: str) -> InputError:
        return InputError(f"{place(int(row))}: {_Cell(int(row), name, texts[row].as_py().strip())}, {problem}")

    if (wrong := ~_is_number(cells) & np.asarray(cells.is_valid())).any():
        if proof and _is_number(_swap_marks(cells))[wrong.argmax()]:
            mixed = f"with a decimal {'point' if commas else 'comma'}, but {proof} at {place(proof.row)}"
            raise refusal(wrong.argmax(), f"{mixed}. Use one decimal mark throughout.")
        remedy = "Write the number alone, or delete the row if it holds no data."
        raise refusal(wrong.argmax(), f"which is not a number. {remedy}")
    ungrouped = pc.replace_substring_regex(cells, f"[,{_GAPS}]", "")
    numbers = np.array(pc.replace_substring(ungrouped, "−", "-").cast(pa.float64()))
    if np.isinf(numbers).any():
        raise refusal(np.isinf(numbers).argmax(), "which is too large. Mend it.")
    return numbers


def _first_marked(table: pa.Table, test: Callable[[pa.Array], np.ndarray]) -> _Cell | None:
    """The first cell that passes a test for cells with a point or a comma. Few tables are searched far."""
    for name in table.column_names:
        start = 0
        for texts in table[name].chunks:
            if holds(texts, ".,") and (passed := test(cells := _without_missing(texts))).any():
                return _Cell(start + int(passed.argmax()), name, cells[passed.argmax()].as_py())
            start += len(texts)
    return None


def _without_missing(texts: pa.Array) -> pa.Array:
    cells = pc.utf8_trim_whitespace(texts)
    return pc.if_else(pc.is_in(cells, pa.array(MISSING)), None, cells)


def _swap_marks(cells: pa.Array) -> pa.Array:
    """Points for commas and commas for points, so that only numbers with a decimal point need reading."""
    validity, offsets, text = cells.buffers()
    swapped = pa.py_buffer(text.to_pybytes().translate(_SWAP_MARKS))
    return pa.Array.from_buffers(cells.type, len(cells), [validity, offsets, swapped], offset=cells.offset)


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def _is_number(cells: pa.Array) -> np.ndarray:
    return _matches(cells, _NUMBER)


def to_flags(texts: pd.Series, place: Place) -> np.ndarray:
    """A column of True and False, in any usual spelling. A missing value is False."""
    words = texts.str.lower()
    if not (known := (words.isin(_YES + _NO) | texts.isin(MISSING)).to_numpy()).all():
        row = int(np.argmin(known))
        raise InputError(f"{place(row)}: {texts.name} is {quote_cell(texts.iloc[row])}. Write True or False.")
    return words.isin(_YES).to_numpy()


def numbers_or_texts(texts: pd.Series) -> pd.Series:
    """A column of texts as numbers if nothing is lost by that, and else as it is. Whole numbers without a gap are int.

    So ids such as `007` stay text, and so do `1.1` beside `1.10`, and `1,234`, whose comma could mean two things.
    """
    cells = pd.Series(texts.dropna().unique(), dtype=str)
    cells = cells[~cells.isin(set(MISSING) - {"None"})]  # `None` is often a level, as of a mask.
    if cells.empty or not cells.str.fullmatch(_PLAIN_NUMBER).all():
        return texts
    try:
        values = pd.Series(to_numbers({"": cells}, str)[""])
    except InputError:
        return texts
    if not values.is_unique or {".", ","} <= set("".join(cells)):
        return texts
    numbers = texts.map(dict(zip(cells, values, strict=True))).astype(float)
    return numbers.astype(int) if numbers.notna().all() and cells.str.fullmatch(r"-?\d+").all() else numbers


def with_columns(frame: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    """`frame.assign` for names that a user chose: it fails on one called `self`."""
    frame = frame.copy(deep=False)
    for name, values in columns.items():
        frame[name] = values
    return frame

"""What the text in a cell means: numbers with either decimal mark, and texts that a spreadsheet must not run."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sketchgaze.errors import InputError
from sketchgaze.tables.layout import quote_cell

MISSING = ("", ".", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "-nan", "NAN", "null", "NULL", "None")
_ACTIVE = re.compile(r"\A[=+\-@＝＋－＠'\s]|\s\Z")
_GAPS = " \u00a0\u202f\u2009'’"
_OTHER_MARK = {".": ",", ",": "."}
_YES, _NO = ("true", "yes", "1", "1.0", "1,0"), ("false", "no", "0", "0.0", "0,0")  # pandas writes 1.0 beside a gap.
_PLAIN_NUMBER = r"-?(0|[1-9]\d{0,14})([.,]\d+([eE][-+]?\d{1,2})?)?|-?[1-9][eE][-+]\d\d"
_MARK_NAME = {".": "point", ",": "comma"}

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


def each_text(column: pa.Array | pa.ChunkedArray, change: Callable[[str], str]) -> pa.ChunkedArray:
    """Apply `change` once to each distinct text."""
    distinct = pc.unique(column)
    before = distinct.to_pylist()
    after = [change(text) for text in before]
    return column if after == before else pa.array(after, column.type).take(pc.index_in(column, distinct))


def _fits(cells: pa.ChunkedArray, mark: str) -> np.ndarray:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{_OTHER_MARK[mark]}{_GAPS}]\d{{3}})+)"
    number = rf"^[-+−]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    return np.asarray(pc.match_substring_regex(cells, number).fill_null(True))


def _without_missing(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(cells, pa.array(MISSING)), None, cells)


def _decimal_mark(columns: Mapping[str, pa.ChunkedArray], place: Place, separator: str) -> str:
    """The one mark with which every cell is a number. `1,234` alone does not say which that is."""
    proofs: dict[str, tuple[int, str, str]] = {}
    doubt = None
    for name, raw in columns.items():
        cells = _without_missing(raw)
        point, comma = _fits(cells, "."), _fits(cells, ",")
        if not (point | comma).all():
            row = int(np.argmin(point | comma))
            raise InputError(
                f"{place(row)}: {name} is {quote_cell(cells[row].as_py())}, which is not a number. "
                "Write the number alone, or delete the row if it holds no data."
            )
        for mark, proves in ((".", ~comma), (",", ~point)):
            if proves.any() and mark not in proofs:
                proofs[mark] = (row := int(np.argmax(proves)), name, cells[row].as_py())
        # Semicolons are the habit of places that group thousands with a point.
        marked = np.asarray(pc.match_substring_regex(cells, "[.,]" if separator == ";" else ",").fill_null(False))
        if doubt is None and marked.any():
            doubt = (row := int(np.argmax(marked)), name, cells[row].as_py())
    if len(proofs) == 2:
        (_, first), (mark, later) = sorted(proofs.items(), key=lambda proof: proof[1])
        raise InputError(
            f"{place(later[0])}: {later[1]} is {quote_cell(later[2])}, with a decimal {_MARK_NAME[mark]}, "
            f"but {first[1]} is {quote_cell(first[2])} at {place(first[0])}. Use one decimal mark throughout."
        )
    if not proofs and doubt:
        row, name, value = doubt
        raise InputError(
            f"{place(row)}: {name} is {quote_cell(value)}, which could be {value.replace(',', '.')} with decimals or "
            f"{re.sub('[.,]', '', value)}, and no other number settles it. Save the file with commas between cells, "
            "decimal points and no thousands separators."
        )
    return next(iter(proofs), ".")


def to_numbers(columns: Mapping[str, pa.ChunkedArray], place: Place, separator: str = ",") -> dict[str, np.ndarray]:
    """Columns of text as floats, NaN where missing. All must have the same decimal mark."""
    if separator != ";":  # Plain numbers are the rule, and need none of the slow checks below.
        with suppress(pa.ArrowInvalid):
            return {name: _finite(_without_missing(cells).cast(pa.float64())) for name, cells in columns.items()}
    mark, numbers = _decimal_mark(columns, place, separator), {}
    for name, cells in columns.items():
        plain = pc.replace_substring_regex(_without_missing(cells), f"[{_OTHER_MARK[mark]}{_GAPS}]", "")
        values = pc.replace_substring(pc.replace_substring(plain, mark, "."), "−", "-").cast(pa.float64())
        if (row := pc.index(pc.is_inf(values), True).as_py()) >= 0:
            raise InputError(f"{place(row)}: {name} is {quote_cell(cells[row].as_py())}, which is too large. Mend it.")
        numbers[name] = _finite(values)
    return numbers


def _finite(values: pa.ChunkedArray) -> np.ndarray:
    if not pc.all(pc.is_finite(values), min_count=0).as_py():
        raise pa.ArrowInvalid("Arrow takes `inf` for a number.")
    return np.require(values.to_numpy(), requirements="W")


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
        values = pd.Series(to_numbers({"": pa.chunked_array([cells.tolist()])}, str)[""])
    except InputError:
        return texts
    if not values.is_unique or {".", ","} <= set("".join(cells)):
        return texts
    numbers = texts.map(dict(zip(cells, values, strict=True))).astype(float)
    return numbers.astype(int) if numbers.notna().all() and cells.str.fullmatch(r"-?\d+").all() else numbers

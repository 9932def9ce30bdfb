"""CSV that is safe to open in a spreadsheet.

Arrow formats and joins the cells. Its CSV writer quotes every text or none, where BIDS wants quotes only if needed.
"""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from isal.igzip import IGzipFile

from sketchgaze.files import new_file
from sketchgaze.tables.cells import guarded

_WRITE_ROWS = 65_536
# A spreadsheet may split a CSV file at any of its usual separators.
_NEEDS_QUOTES = {",": re.compile(r'[",;\t\r\n]'), "\t": re.compile(r'["\t\r\n]')}


def write_table(frame: pd.DataFrame, path: Path | str) -> None:
    """Write a new CSV file, gzipped if its name ends in `.gz`, from which `read_table` gives the same values."""
    write_lines(frame, Path(path), separator=",", missing="", header=True)


def write_lines(frame: pd.DataFrame, path: Path, *, separator: str, missing: str, header: bool) -> None:
    """Floats take the fewest digits that give them back exactly. An empty text is `missing` too."""
    with new_file(path) as scratch, scratch.open("wb") as plain:
        packed = path.suffix.lower() == ".gz"
        with IGzipFile("", "wb", compresslevel=1, fileobj=plain, mtime=0) if packed else plain as file:
            if header:
                file.write(separator.join(_cell(str(name), separator) for name in frame.columns).encode() + b"\n")
            for start in range(0, 0 if frame.empty else len(frame), _WRITE_ROWS):
                file.write(_lines(frame.iloc[start : start + _WRITE_ROWS], separator, missing))


def _lines(frame: pd.DataFrame, separator: str, missing: str) -> pa.Buffer:
    cells = [_cells(values, separator) for _, values in frame.items()]
    lines = pc.binary_join_element_wise(*cells, separator, null_handling="replace", null_replacement=missing)
    ended = pa.concat_arrays([lines, pa.array([""])])
    return pc.binary_join(pa.ListArray.from_arrays([0, len(ended)], ended), "\n")[0].as_buffer()


def _cells(values: pd.Series, separator: str) -> pa.Array:
    if values.dtype.kind in "iuf":
        return _numbers(pa.array(values, from_pandas=True))
    # Python takes True and 1 for one value, so a column of mixed kinds is not reduced to its distinct values.
    codes, distinct = (
        (np.where(values.isna(), -1, np.arange(len(values))), values)
        if values.dtype == object
        else pd.factorize(values)
    )
    texts = [_cell(value, separator) or None for value in distinct.tolist()]
    return pa.array(texts, pa.string()).take(pa.array(codes, mask=codes < 0))


def _numbers(numbers: pa.Array) -> pa.Array:
    """Finding a float's digits is the slow part. Most of a tracker's are whole, or have come before."""
    with suppress(pa.ArrowInvalid):
        return numbers.cast(pa.int32()).cast(pa.string())
    encoded = numbers.dictionary_encode()
    return encoded.dictionary.cast(pa.string()).take(encoded.indices)


def _cell(value: object, separator: str) -> str:
    text = guarded(value) if isinstance(value, str) else str(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES[separator].search(text) else text

"""CSV, TSV and Excel as people save them."""

import string
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sketchgaze.errors import InputError
from sketchgaze.tables.cells import map_texts, place_in, to_numbers, unguarded
from sketchgaze.tables.layout import Header, find_columns, find_header, letters, missing_columns, quote_cell
from sketchgaze.tables.lines import Lines, first_bytes, first_lines, notice_cut
from sketchgaze.tables.rows import Cells, joined_rows, split

MAX_WORKBOOK_BYTES = 5_000_000
_SAVE_AS = 'Save it as "CSV UTF-8".'


def read_table(
    path: Path | str,
    required: Sequence[str],
    *,
    numbers: Collection[str] = (),
    texts: Collection[str] = (),
    others: bool = False,
    by_line: bool = False,
    keep_whole: bool = False,
) -> pd.DataFrame:
    """The columns of a CSV or TSV file, gzipped or not, or of an .xlsx's first sheet, that are asked for and there.

    `numbers` are float64, NaN where missing. The rest are trimmed text, otherwise as typed. Names match without case
    and spacing, and come back as they were asked for. With `others` every other named column comes too, as text under
    its header's name. Rows that are blank in all of these columns are dropped. With `by_line` the index is each row's
    line in the file. With `keep_whole` a file that is cut short gives its whole rows, a notice and `attrs["cut"]`,
    instead of an error.
    """
    path, wanted = Path(path), [*required, *numbers, *texts]
    sheet = _sheet_as_csv(path) if path.suffix.lower() == ".xlsx" and path.is_file() else None
    header = _header(path, first_bytes(path) if sheet is None else sheet, required, wanted)
    where = f"{path}, line {header.line}"
    places = asked = find_columns(where, header.names, wanted)
    if missing := [name for name in required if name not in asked] or ([] if asked else wanted):
        raise missing_columns(where, header.names, missing)
    if others:
        named = [unguarded(name) for at, name in enumerate(header.names) if name and at not in asked.values()]
        places = asked | find_columns(where, header.names, named)

    source = Lines(path, keep_whole=keep_whole, content=sheet)
    chunks: dict[str, list[pa.Array]] = {name: [] for name in places}
    numbered = []
    for cells in _rows(source, header, asked):
        numbered.append(cells.line_numbers)
        for name, at in places.items():
            chunks[name].append(cells.column(at))
    lines = np.concatenate(numbered)
    columns = {name: pa.chunked_array(chunks.pop(name), pa.string()) for name in places}
    values = to_numbers({n: columns.pop(n) for n in places if n in numbers}, place_in(path, lines), header.separator)
    values |= {name: map_texts(column.to_pandas(), unguarded).array for name, column in columns.items()}
    frame = pd.DataFrame({name: values[name] for name in places}, index=lines, copy=False)
    blank = np.all([frame[name] == "" if name in columns else frame[name].isna() for name in places], axis=0)
    frame = frame[~blank] if blank.any() else frame
    if source.cut:
        frame.attrs["cut"] = True
    return frame if by_line else frame.reset_index(drop=True)


def _sheet_as_csv(path: Path) -> bytes:
    if path.stat().st_size > MAX_WORKBOOK_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_WORKBOOK_BYTES / 1e6:g} MB for a workbook. {_SAVE_AS}")
    try:
        cells = pd.read_excel(path, header=None, dtype=object, keep_default_na=False, engine="openpyxl")
    except Exception as error:  # openpyxl lets out whatever its ZIP and XML readers raise.
        raise InputError(f"{path} cannot be read as an Excel workbook ({error}). {_SAVE_AS}") from None
    return cells.to_csv(header=False, index=False).encode()


def _header(path: Path, start: bytes, required: Sequence[str], wanted: Sequence[str]) -> Header:
    """The line that names every required column, or else the likeliest header."""
    head, keys = first_lines(start), [letters(name) for name in required] or ["|".join(map(letters, wanted))]
    if header := find_header(head, *keys):
        return header
    if b"\0" in start:
        raise InputError(f"{path} is not UTF-8 text; it may be a workbook, or UTF-16. {_SAVE_AS}")
    if not (partial := [header for key in (*keys, ".*") if (header := find_header(head, key))]):
        raise InputError(f"{path} is empty. It needs a header row with {', '.join(required)}, and the data below it.")
    return max(partial, key=lambda header: sum(header.place(key) is not None for key in keys))


def _rows(source: Lines, header: Header, asked: dict[str, int]) -> Iterator[Cells]:
    """The rows below the header, each of the header's length."""
    path, separator = source.path, header.separator
    # A separator at the end of a line, on the header or on a row, makes no column.
    width = max(at for at, name in enumerate(header.names, 1) if name)
    short = None  # A last row that is short may be where the file was cut.
    below = (batch.where(batch.line_numbers > header.line) for batch in source)
    for batch in joined_rows(path, below, separator):
        content = pc.ascii_ltrim(batch.lines, f'{string.whitespace}{separator}"')
        cells = split(path, batch.where(np.asarray(pc.binary_length(content)) > 0), separator)
        cells = cells.without({at: header.names[at] for at in asked.values()})  # Files that were joined.
        if short is not None and len(cells):
            raise _ragged(short, separator, width)
        ragged = cells.counts < width
        for at in range(width, cells.counts.max(initial=0)):
            ragged |= (cells.counts > len(header.names)) & ~cells.equal(at, "")
        if source.keep_whole and ragged.sum() == 1 and cells.counts[-1] < width:
            short, cells = cells.where(ragged), cells.where(~ragged)
        elif ragged.any():
            raise _ragged(cells.where(ragged), separator, width)
        if batch.escaped:
            _refuse_escapes(cells, asked)
        yield cells
    if short is not None:
        source.cut = True
        notice_cut(path, short.line_numbers[0])


def _ragged(cells: Cells, separator: str, width: int) -> InputError:
    remedy = (
        "Complete the row, or delete it."
        if cells.counts[0] < width
        else f"Put quotes round any cell that holds {separator!r}, such as a number with a decimal comma."
    )
    row = quote_cell(cells.where(np.array([0])).rest(0, separator)[0])
    return InputError(f"{cells.locate(0)}: {cells.counts[0]} cells where the header has {width}, in {row}. {remedy}")


def _refuse_escapes(cells: Cells, asked: dict[str, int]) -> None:
    """Bytes that are no UTF-8 matter only in a column that was asked for."""
    for name, at in asked.items():
        texts = cells.texts(at)
        if (row := pc.index(pc.match_substring_regex(texts, r"\\x[89a-f][0-9a-f]"), True).as_py()) >= 0:
            raise InputError(f"{cells.locate(row)}: {name} is {quote_cell(texts[row].as_py())}, not UTF-8. {_SAVE_AS}")

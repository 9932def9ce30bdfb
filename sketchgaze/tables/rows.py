"""The rows below a table's header, as Arrow columns with each row's line number.

Arrow reads a regular file. Any other is read row by row, which gives the same values or names the fault.
"""

import csv
from collections.abc import Collection, Generator, Iterator
from contextlib import closing
from itertools import islice
from operator import itemgetter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from sketchgaze.errors import InputError, notice
from sketchgaze.tables.cells import MISSING, decimal_mark, to_numbers
from sketchgaze.tables.layout import SAVE_AS, Extent, Header, is_gzip, open_text, quote_cell

Columns = dict[str, pa.ChunkedArray]
Row = tuple[int, list[str]]
_HEAD_ROWS = 500
_BATCH_ROWS = 20_000


def read_regular(
    path: Path, header: Header, extent: Extent, numbers: Collection[str]
) -> tuple[Columns, np.ndarray] | None:
    """None unless each line is one full row of plain numbers and valid text."""
    if extent.cut or extent.loose_quotes:
        return None
    try:
        with closing(_rows(path, header, keep_whole=False)) as rows:
            head, _ = _gather(path, header, islice(rows, _HEAD_ROWS))
        head = {name: cells for name, cells in head.items() if name in numbers}
        mark = decimal_mark(head, str, header.separator)
        unsettled = not any(pc.any(pc.match_substring(cells, mark)).as_py() for cells in head.values())
        if mark == header.separator or (header.separator == ";" and unsettled):
            return None
        types = {str(at): pa.float64() if name in numbers else pa.string() for name, at in header.positions.items()}
        # Arrow's own stream: its reading thread outlives an error, and must not then hold a Python file.
        with pa.input_stream(path, compression="gzip" if is_gzip(path) else None) as file:
            read = arrow_csv.open_csv(
                file,
                arrow_csv.ReadOptions(skip_rows=header.line, column_names=list(map(str, range(len(header.cells))))),
                arrow_csv.ParseOptions(delimiter=header.separator, ignore_empty_lines=False, newlines_in_values=True),
                arrow_csv.ConvertOptions(
                    column_types=types, include_columns=list(types), null_values=MISSING, decimal_point=mark
                ),
            ).read_all()
    except (InputError, pa.ArrowInvalid, OSError, UnicodeError):
        return None
    columns = dict(zip(header.positions, read.columns, strict=True))
    # Fewer rows than lines means a quote that spans lines, and it may never have been closed.
    if len(read) != extent.lines - header.line or any(_suspect(column) for column in columns.values()):
        return None
    return columns, np.arange(header.line + 1, extent.lines + 1)


def _suspect(column: pa.ChunkedArray) -> bool:
    return bool(column.type == pa.float64() and not pc.all(pc.is_finite(column), min_count=0).as_py())


def read_irregular(
    path: Path, header: Header, numbers: Collection[str], keep_whole: bool
) -> tuple[Columns, np.ndarray]:
    columns, lines = _gather(path, header, _rows(path, header, keep_whole))

    def place(row: int) -> str:
        return f"{path}, line {lines[row]}"

    mark = decimal_mark({name: cells for name, cells in columns.items() if name in numbers}, place, header.separator)
    for name in [name for name in columns if name in numbers]:
        columns[name] = to_numbers(name, columns[name], mark, place)
    return columns, lines


def _rows(path: Path, header: Header, keep_whole: bool) -> Generator[Row, None, None]:
    # A separator at the end of a line, on the header or on a row, makes no column.
    width = max(at for at, name in enumerate(header.cells, 1) if name.strip())
    with open_text(path) as file:
        reader = csv.reader(
            islice(file, header.line, None), delimiter=header.separator, skipinitialspace=True, strict=True
        )
        line = header.line + 1
        try:
            for cells in reader:
                if len(cells) < width or (len(cells) > len(header.cells) and "".join(cells[width:]).strip()):
                    if "".join(cells).strip():
                        if keep_whole and len(cells) < width and not file.read(1):
                            raise EOFError
                        raise _ragged(path, line, cells, header, width)
                elif cells != header.cells:  # Files that were joined repeat the header.
                    yield line, cells
                line = header.line + reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{path}, line {line}: a quoted cell does not end properly ({error}). "
                'Close the quote, and write a " inside a quoted cell as "".'
            ) from None
        except EOFError:
            if not keep_whole:
                raise
            notice(f"{path} is cut short at line {line}. The rows before it are kept.")


def _ragged(path: Path, line: int, cells: list[str], header: Header, width: int) -> InputError:
    remedy = (
        "Complete the row, or delete it."
        if len(cells) < width
        else f"Put quotes round any cell that holds {header.separator!r}, such as a number with a decimal comma."
    )
    row = quote_cell(header.separator.join(cells))
    return InputError(f"{path}, line {line}: {len(cells)} cells where the header has {width}, in {row}. {remedy}")


def _gather(path: Path, header: Header, rows: Iterator[Row]) -> tuple[Columns, np.ndarray]:
    chunks: dict[str, list[pa.Array]] = {name: [] for name in header.positions}
    numbered = [np.empty(0, np.int64)]
    while batch := list(islice(rows, _BATCH_ROWS)):
        lines, cells = zip(*batch, strict=True)
        numbered.append(np.array(lines))
        for name, at in header.positions.items():
            texts = list(map(itemgetter(at), cells))
            try:
                chunks[name].append(pa.array(texts, pa.string()))
            except UnicodeEncodeError as error:
                readable = error.object.encode(errors="surrogateescape").decode(errors="replace")
                line = lines[texts.index(error.object)]
                raise InputError(
                    f"{path}, line {line}: {name} is {quote_cell(readable)}, not UTF-8. {SAVE_AS}"
                ) from None
    return {name: pa.chunked_array(parts, pa.string()) for name, parts in chunks.items()}, np.concatenate(numbered)

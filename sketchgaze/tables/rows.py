"""Lines split into cells, for the tables that people save and those that trackers write. Rows may differ in length."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from sketchgaze.errors import InputError
from sketchgaze.tables.lines import MAX_LINE_BYTES, Batch, holds

_QUOTED = r'"(?:[^"]|"")*"'


@dataclass(frozen=True)
class Cells:
    """Some rows of a file. Cell `n` of a row is `values[start + n * step]`."""

    path: Path
    values: pa.Array
    starts: np.ndarray
    steps: np.ndarray
    counts: np.ndarray
    line_numbers: np.ndarray

    def __len__(self) -> int:
        return len(self.starts)

    def where(self, rows: np.ndarray) -> "Cells":
        return Cells(
            self.path, self.values, *(a[rows] for a in (self.starts, self.steps, self.counts, self.line_numbers))
        )

    def locate(self, row: int | np.integer) -> str:
        return f"{self.path}, line {self.line_numbers[row]}"

    def column(self, place: int) -> pa.Array:
        """As written, and empty in a row that is too short."""
        cells = self.starts + place * self.steps
        if (short := self.counts <= place).any():
            return self.values.take(pa.array(cells, mask=short)).fill_null("")
        if len(cells) and (np.diff(cells) == 1).all():  # As usual. The copy has a buffer of its own, for `holds`.
            return pa.concat_arrays([self.values[cells[0] : cells[-1] + 1]])
        return self.values.take(cells)

    def texts(self, place: int) -> pa.Array:
        return pc.ascii_trim_whitespace(self.column(place))

    def equal(self, place: int, text: str) -> np.ndarray:
        return np.asarray(pc.equal(self.texts(place), text))

    def without(self, texts: Mapping[int, str]) -> "Cells":
        """Without the rows that have all of these texts in their places, as a header that is repeated does."""
        alike = np.ones(len(self), bool)
        for place, text in texts.items():
            alike[alike] = self.where(alike).equal(place, text)
        return self.where(~alike)

    def rest(self, place: int, separator: str) -> list[str]:
        """Each row from `place` on, for a free text that may hold the separator."""
        rows = (
            self.values.take(start + np.arange(place, count) * step).to_pylist()
            for start, step, count in zip(self.starts, self.steps, self.counts, strict=True)
        )
        return [separator.join(row).strip(separator + " ") for row in rows]


def split(path: Path, batch: Batch, separator: str) -> Cells:
    """The cells of a batch from `joined_rows` or `single_lines`. Arrow parses the rows of each length in one go."""
    bare = batch.lines
    if holds(bare, '"'):
        bare = pc.replace_substring_regex(bare, f"(^|{separator}){_QUOTED}", r"\1")
    counts = pc.count_substring(bare, separator).to_numpy() + 1
    columns, size = [pa.array([], pa.string())], 0
    starts, steps = np.zeros((2, len(counts)), int)
    for count in pc.unique(counts).to_pylist():
        rows = np.flatnonzero(counts == count)
        names = list(map(str, range(count)))
        text = f"{separator.join(names)}\n".encode() + batch.lines.take(rows).buffers()[2].to_pybytes()
        table = csv.read_csv(
            pa.BufferReader(text),
            csv.ReadOptions(use_threads=False, block_size=len(text) + 1),
            csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
        columns += [chunk for column in table.columns for chunk in column.chunks]
        starts[rows], steps[rows] = size + np.arange(len(rows)), len(rows)
        size += count * len(rows)
    return Cells(path, pa.concat_arrays(columns), starts, steps, counts, batch.line_numbers)


def joined_rows(path: Path, batches: Iterable[Batch], separator: str) -> Iterator[Batch]:
    """Rows as people save them: a quoted cell may have spaces round it, and may run over several lines."""
    closed = re.compile(_row_pattern(separator, " *"))
    row, start = "", 0
    for batch in batches:
        if not row and not len(_irregular(batch, separator)):
            yield batch
            continue
        rows = {}
        for number, line in zip(batch.line_numbers, batch.lines.to_pylist(), strict=True):
            row, start = row + line, start if row else number
            if (row == line and '"' not in line) or ('"' in line and closed.fullmatch(row)):
                rows[start], row = re.sub(f"(^|{separator}) *({_QUOTED}) *", r"\1\2", row), ""
            elif len(row) > MAX_LINE_BYTES:
                raise _open_quote(path, start)
        yield replace(batch, lines=pa.array(rows.values(), pa.string()), line_numbers=np.array(list(rows), int))
    if row:
        raise _open_quote(path, start)


def single_lines(batch: Batch, separator: str) -> Batch:
    """Rows as trackers write them: a quote that does not enclose a whole cell is part of a message, and stays."""
    if not len(irregular := _irregular(batch, separator)):
        return batch
    lines = batch.lines.to_pylist()
    for row in irregular:
        lines[row] = re.sub(
            rf'(?<![^{separator}])(?:{_QUOTED}(?=[{separator}\r\n])|("[^{separator}\r\n]*))',
            lambda cell: '"' + cell[1].replace('"', '""') + '"' if cell[1] else cell[0],
            lines[row],
        )
    return replace(batch, lines=pa.array(lines))


def _irregular(batch: Batch, separator: str) -> np.ndarray:
    """The lines whose quotes do more than enclose whole cells."""
    if not holds(batch.lines, '"'):
        return np.empty(0, int)
    return np.flatnonzero(pc.invert(pc.match_substring_regex(batch.lines, _row_pattern(separator))))


def _row_pattern(separator: str, padding: str = "") -> str:
    cell = rf'(?:{padding}{_QUOTED}{padding}| *(?:[^ "{separator}\r\n][^{separator}\r\n]*)?)'
    return rf"^{cell}(?:{separator}{cell})*[\r\n]*$"


def _open_quote(path: Path, line: int) -> InputError:
    return InputError(
        f'{path}, line {line}: a quoted cell does not end properly. Close the quote, and write a " inside it as "".'
    )

"""Columns of a vendor's text table. Unlike a table that people save, its rows differ in kind and in length."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sketchgaze.analysis.formats.importers.lines import Batch, Lines
from sketchgaze.errors import InputError
from sketchgaze.stimuli.geometry import Floats
from sketchgaze.tables.cells import MISSING
from sketchgaze.tables.layout import quote_cell

Places = Mapping[str, int | None]
"""Our name for each column, and its place in the file or None."""

_MISSING = pa.array([*MISSING, "-"])
_DOT = pa.scalar(".")
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_FILLED = r'^[,;"\s]*([^#,;"\s]|#[^#\s])'  # A comment is not, but a spreadsheet's `#N/A` is.
_MAX_HEADER_LINE = 300
_QUOTED_SEPARATOR = "\x1f"


@dataclass(frozen=True)
class Cells:
    """Some rows of a batch, split into cells."""

    path: Path
    separator: str | None
    """None for any run of white space."""
    values: pa.Array
    starts: np.ndarray
    counts: np.ndarray
    line_numbers: np.ndarray

    @classmethod
    def of(cls, path: Path, batch: Batch, separator: str | None, max_splits: int | None = None) -> "Cells":
        if separator is None:
            rows = pc.ascii_split_whitespace(batch.lines(), max_splits=max_splits)
        else:
            if b'"' in batch.data:
                batch = Batch.of(batch.first_line, _unquoted(batch.data.decode(), separator).encode())
            rows = pc.split_pattern(batch.lines(), separator, max_splits=max_splits)
        offsets = rows.offsets.to_numpy()
        return cls(
            path, separator, rows.values, offsets[:-1], np.diff(offsets), batch.first_line + np.arange(len(rows))
        )

    def __len__(self) -> int:
        return len(self.starts)

    def where(self, rows: np.ndarray) -> "Cells":
        return replace(self, starts=self.starts[rows], counts=self.counts[rows], line_numbers=self.line_numbers[rows])

    def texts(self, place: int) -> pa.Array:
        """Empty in a row that is too short."""
        short = self.counts <= place
        cells = self.values.take(pa.array(self.starts + place, mask=short if short.any() else None))
        cells = cells.fill_null("") if cells.null_count else cells
        if self.separator is None:
            return cells
        return pc.replace_substring(pc.ascii_trim_whitespace(cells), _QUOTED_SEPARATOR, self.separator)

    def equal(self, place: int, text: str) -> np.ndarray:
        return np.asarray(pc.equal(self.texts(place), text))

    def rest(self, place: int) -> list[str]:
        """Each row from `place` on, for a free text that may hold the separator."""
        separator = self.separator or " "
        rows = (self.values[s + place : s + n].to_pylist() for s, n in zip(self.starts, self.counts, strict=True))
        return [separator.join(row).replace(_QUOTED_SEPARATOR, separator).strip(separator + " \r\n") for row in rows]

    def numbers(self, place: int) -> Floats:
        """NaN where missing. The decimal mark is that of the exporting computer; no vendor groups digits."""
        texts = self.texts(place)
        missing = pc.equal(texts, _DOT) if self.separator is None else pc.is_in(texts, _MISSING)
        # The same cells with nulls laid over them, which spares a copy.
        present = pa.Array.from_buffers(texts.type, len(texts), [pc.invert(missing).buffers()[1], *texts.buffers()[1:]])
        try:
            return _floats(present)
        except pa.ArrowInvalid:
            present = pc.replace_substring(present, ",", ".")
        if (row := pc.index(pc.match_substring_regex(present, _NUMBER), False).as_py()) >= 0:
            raise InputError(
                f"{self.path}, line {self.line_numbers[row]}: value {place + 1} is {quote_cell(texts[row].as_py())}, "
                "which is not a number. Export the file again, or mend that line."
            )
        return _floats(present)

    def frame(self, numbers: Places, texts: Places, timed: bool = False) -> pd.DataFrame:
        """The columns that the file has. With `timed`, each row must have a value for the number `time`."""
        columns = {name: self.numbers(at) for name, at in numbers.items() if at is not None}
        if timed and "time" in columns and (untimed := np.isnan(columns["time"])).any():
            raise InputError(f"{self.path}, line {self.line_numbers[untimed.argmax()]} has no time. Mend or delete it.")
        return pd.DataFrame(
            columns | {name: self.texts(at).to_pandas() for name, at in texts.items() if at is not None}
        )


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    names: list[str]

    def place(self, *patterns: str) -> int | None:
        """The column that the first possible pattern matches, by its lower-case letters and digits alone."""
        keys = [_key(name) for name in self.names]
        return next((at for pattern in patterns for at, key in enumerate(keys) if re.fullmatch(pattern, key)), None)

    def name(self, *patterns: str) -> str | None:
        return None if (at := self.place(*patterns)) is None else self.names[at]

    def mapped(self, path: Path, columns: Mapping[str, str], role: str, *patterns: str) -> int | None:
        """The column that the user named for `role`, else the one that `patterns` find."""
        if role not in columns:
            return self.place(*patterns)
        if (at := self.place(_key(columns[role]))) is None:
            present = ", ".join(map(quote_cell, self.names[:60]))
            raise InputError(f"{path} has no column {columns[role]!r} for --column {role}. It has {present}.")
        return at


def find_header(head: list[str], *patterns: str) -> Header | None:
    """The first of a file's first lines that has a column for each pattern."""
    for line, text in enumerate(head[:_MAX_HEADER_LINE], 1):
        if "\0" not in text and re.search(patterns[0], _key(text)):
            separator = max("\t,;", key=text.count)
            names = [name.strip() for name in _unquoted(text, separator).split(separator)]
            header = Header(line, separator, names)
            if all(header.place(pattern) is not None for pattern in patterns):
                return header
    return None


class Rows:
    """The rows below a header, in batches, without blank rows and without the header where it is repeated."""

    def __init__(self, path: Path, header: Header) -> None:
        self.header, self.lines = header, Lines(path, header.separator)

    def __iter__(self) -> Iterator[Cells]:
        at, name = next((at, name) for at, name in enumerate(self.header.names) if name)
        for batch in self.lines:
            cells = Cells.of(self.lines.path, batch, self.header.separator)
            filled = np.asarray(pc.match_substring_regex(batch.lines(), _FILLED))
            yield cells.where(filled & (cells.line_numbers > self.header.line) & ~cells.equal(at, name))

    def read(self, numbers: Places, texts: Places, timed: bool = False) -> pd.DataFrame:
        return pd.concat([cells.frame(numbers, texts, timed) for cells in self], ignore_index=True)


def _floats(texts: pa.Array) -> Floats:
    values = np.asarray(texts.cast(pa.float64()))
    return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _unquoted(text: str, separator: str) -> str:
    """A quote that does not enclose a whole cell on one line is part of a message, and stays."""
    cell = rf'(?m)"(?<![^{separator}\n]")((?:[^"\n]|"")*+)"(?={separator}|\r?$)'
    return re.sub(cell, lambda match: match[1].replace('""', '"').replace(separator, _QUOTED_SEPARATOR), text)

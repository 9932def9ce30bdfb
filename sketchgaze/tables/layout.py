"""Where the table is in a delimited text file: its size, header row and separator."""

import csv
import gzip
import io
import os
import re
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, cast

from sketchgaze.errors import InputError

MAX_LINES = 20_000_000  # Five and a half hours at 1000 Hz.
MAX_LINE_BYTES = 65_536
MAX_BYTES = 2_000_000_000
MAX_TITLE_LINES = 100
SAVE_AS = 'Save it as "CSV UTF-8".'


@dataclass(frozen=True)
class Extent:
    lines: int
    cut: bool
    """The compressed stream ends early."""
    loose_quotes: bool
    """A quote has no partner, or follows a space and so may open a cell that a strict reader takes literally."""


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    cells: list[str]
    positions: dict[str, int]
    """The place of each wanted column that is there, under the name by which it was asked for."""


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    if not path.is_file():
        raise InputError(
            f"{path} is a folder. Name a CSV file." if path.is_dir() else f"{path}: there is no such file."
        )
    with path.open("rb") as file:
        try:
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_gzip(path) else file
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise InputError(f"{path} is a damaged gzip file ({error}). Copy it again from its source.") from None


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """Bytes that are no UTF-8 become surrogates, so that they matter only in a column that is used."""
    with open_bytes(path) as file, io.TextIOWrapper(file, "utf-8-sig", "surrogateescape", newline="") as text:
        yield text


def measure(path: Path) -> Extent:
    """Count the lines in constant memory, and stop at the first limit that is passed."""
    lines = size = open_line = quotes = 0
    last, cut, spaced_quotes = b"", False, False
    with open_bytes(path) as file:
        while True:
            try:
                block = file.read(MAX_LINE_BYTES)
            except EOFError:
                block, cut = b"", True
            if not block:
                return Extent(lines + (open_line > 0), cut, spaced_quotes or quotes % 2 == 1)
            if b'"' in block:
                quotes, spaced_quotes = quotes + block.count(b'"'), spaced_quotes or b' "' in last + block
            ends = block[1:] if last + block[:1] == b"\r\n" else block
            if b"\r" in ends:
                ends = ends.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            first_end = ends.find(b"\n")
            if open_line + (len(ends) if first_end < 0 else first_end) > MAX_LINE_BYTES:
                raise InputError(
                    f"{path}, line {lines + 1}: longer than the limit of {MAX_LINE_BYTES:,} bytes. "
                    "Check that this is a table with one row on each line."
                )
            open_line = open_line + len(ends) if first_end < 0 else len(ends) - ends.rfind(b"\n") - 1
            lines, size, last = lines + ends.count(b"\n"), size + len(block), block[-1:]
            if lines > MAX_LINES or size > MAX_BYTES:
                limit = f"{MAX_LINES:,} lines" if lines > MAX_LINES else f"{MAX_BYTES / 1e9:g} GB of text"
                raise InputError(f"{path} has more than the limit of {limit}. Split it into several files.")


def column_key(name: str) -> str:
    """`X (px)`, `x.px ` and `x_px` name one column."""
    return re.sub(r"[\s_.()\[\]（）'-]+", "_", name.casefold()).strip("_")


def find_columns(where: str, names: Sequence[str], wanted: Collection[str]) -> dict[str, int]:
    """The place among `names` of each wanted column that is there."""
    by_key, found = {column_key(name): name for name in wanted}, dict[str, int]()
    for position, name in enumerate(names):
        if (column := by_key.get(column_key(name))) is None:
            continue
        if column in found:
            raise InputError(
                f"{where}: columns {found[column] + 1} and {position + 1} are both {column}. Delete or rename one."
            )
        found[column] = position
    return found


def missing_columns(where: str, names: Sequence[str], missing: Sequence[str]) -> InputError:
    present = ", ".join(quote_cell(name) for name in names[:20]) + (", …" if len(names) > 20 else "")
    return InputError(f"{where}: no column {', '.join(missing)}. The columns are {present}. Add or rename them.")


def find_header(path: Path, required: Sequence[str], wanted: Collection[str]) -> Header:
    """The first line that names every required column, below any title rows."""
    keys, best = {column_key(name) for name in required}, (-1, 0, list[str]())
    with open_text(path) as file:
        for line, text in enumerate(islice(iter(lambda: file.readline(MAX_LINE_BYTES + 2), ""), MAX_TITLE_LINES), 1):
            if "\0" in text:
                raise InputError(f"{path} is not UTF-8 text; it may be a workbook, or UTF-16. {SAVE_AS}")
            for separator in sorted(",;\t", key=text.count, reverse=True) if text.strip() else ():
                cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
                matches = len(keys.intersection(map(column_key, cells)))
                if matches == len(keys) and (positions := find_columns(f"{path}, line {line}", cells, wanted)):
                    return Header(line, separator, cells, positions)
                if matches > best[0]:
                    best = (matches, line, cells)
    _, line, cells = best
    if not line:
        raise InputError(f"{path} is empty. It needs a header row with {', '.join(required)}, and the data below it.")
    present = set(map(column_key, cells))
    missing = [name for name in required or wanted if column_key(name) not in present]
    raise missing_columns(f"{path}, line {line}", cells, missing)


def escape_filename(name: Path | str) -> str:
    """A file's name as text that can be stored. Its bytes need not be UTF-8, and the rest become escapes."""
    return os.fsencode(name).decode(errors="backslashreplace")


def quote_cell(value: str) -> str:
    """A cell for a message: quoted, short, and with nothing that a terminal would act on."""
    return repr(value if len(value) <= 60 else value[:60] + "…")

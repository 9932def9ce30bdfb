"""A text file as batches of whole lines. This is the one place where a table's bytes become text."""

import codecs
import gzip
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from io import BufferedIOBase, BytesIO
from pathlib import Path

import numpy as np
import pyarrow as pa

from sketchgaze.errors import InputError, notice
from sketchgaze.progress import track
from sketchgaze.tables.workbooks import SAVE_AS, WORKBOOK_MARKS, sheet_as_csv

MAX_LINES = 30_000_000  # Four hours at 2000 Hz.
MAX_LINE_BYTES = 65_536
MAX_BYTES = 4_000_000_000
BATCH_BYTES = 1 << 20
NAME_ENCODING = 'name its encoding, such as `encoding="cp1252"` for Windows in the West'
_PROGRESS_BYTES = 150_000_000
_HEAD_BYTES, _HEAD_LINES = 1 << 18, 2000
_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


class TextFile:
    """A file that may be gzipped or a workbook, with its first bytes and the lines in them.

    Its encoding is that of its byte-order mark, else the one given, else UTF-8. It is never guessed.
    """

    def __init__(self, path: Path | str, encoding: str | None = None) -> None:
        check_encoding(encoding)
        self.path, self._given_encoding = Path(path), encoding
        with open_bytes(self.path) as file:
            self.start = _read(file, _HEAD_BYTES)[0]
        self._sheet = sheet_as_csv(self.path) if self.start.startswith(WORKBOOK_MARKS) else None
        if self._sheet is not None:
            self.start = self._sheet[:_HEAD_BYTES]
        self.encoding = next((_MARKS[mark] for mark in _MARKS if self.start.startswith(mark)), encoding or "utf-8")
        text = self.start.decode(self.encoding, "backslashreplace")
        self.head = _bare(Batch.of(f"{text}\n".encode()).lines[:_HEAD_LINES])
        self.has_zeros = "\0" in text
        """As a binary file has, and UTF-16 without a byte-order mark."""

    def open(self) -> AbstractContextManager[BufferedIOBase]:
        return open_bytes(self.path) if self._sheet is None else BytesIO(self._sheet)

    def not_text(self, where: str = "") -> InputError:
        name = self.encoding.removesuffix("-sig").upper()
        remedy = SAVE_AS if self._given_encoding else f"{SAVE_AS}, or {NAME_ENCODING}"
        return InputError(f"{self.path}{where} is not {name} text. {remedy}.")


def check_encoding(encoding: str | None) -> None:
    try:
        b"text".decode(encoding or "utf-8", "backslashreplace")
    except (LookupError, ValueError):
        raise InputError(f"`encoding=` takes a name such as cp1252, latin-1 or utf-16-le, not {encoding!r}.") from None


@dataclass(frozen=True)
class Batch:
    lines: pa.Array
    """Each with its line end."""
    line_numbers: np.ndarray

    @classmethod
    def of(cls, text: bytes, first_line: int = 1) -> "Batch":
        """The lines of UTF-8 `text` that end, in LF, CR LF or CR."""
        codes = np.frombuffer(text, np.uint8)
        ends = codes == ord("\n")
        if b"\r" in text:
            ends |= (codes == ord("\r")) & ~np.append(ends[1:], False)
        offsets = np.insert(np.flatnonzero(ends).astype(np.int32) + 1, 0, 0)
        lines = pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(text))
        return cls(lines, np.arange(first_line, first_line + len(lines)))

    def where(self, rows: np.ndarray) -> "Batch":
        """The lines for which `rows` is True."""
        return Batch(self.lines.filter(rows), self.line_numbers[rows])


@dataclass
class Lines:
    """The whole lines of a file, in constant memory. `cut` then says whether the file ended in the middle of one."""

    file: TextFile
    max_bytes: int = MAX_BYTES
    keep_whole: bool = True
    """Whether a gzip file that is cut short gives its whole lines and a notice, instead of an error."""
    is_whole: Callable[[str, list[str]], bool] | None = None
    """Judges a last line that has no line end, by the lines before it. By default it is whole."""
    errors: str = "strict"
    """As for `bytes.decode`."""
    cut: bool = False

    @property
    def path(self) -> Path:
        return self.file.path

    def __iter__(self) -> Iterator[Batch]:
        size, blocks = self._checked_size(), self._blocks(BATCH_BYTES)
        if size > _PROGRESS_BYTES:
            blocks = track(blocks, f"Reading {self.path.name}", -(-size // BATCH_BYTES))
        decoder = codecs.getincrementaldecoder(self.file.encoding)(self.errors)
        line, rest, earlier = 1, b"", pa.array([])
        for block in blocks:
            try:
                data = rest + decoder.decode(block, final=len(block) < BATCH_BYTES and not self.cut).encode()
            except UnicodeError as error:
                before = rest + block[: getattr(error, "start", 0)]
                raise self.file.not_text(f", line {line + _line_ends(before)}") from None
            end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1  # A CR at the very end may be half of CR LF.
            # After a crash, the unwritten end of a file reads as zeros.
            batch, rest = Batch.of(data[:end], line), data[end:].rstrip(b"\0")
            starts = np.frombuffer(batch.lines.buffers()[1], np.int32).astype(int)
            lengths = np.append(np.diff(starts) - len("\r\n"), len(rest) - 1)
            if (too_long := lengths > MAX_LINE_BYTES).any():
                raise InputError(
                    f"{self.path}, line {line + too_long.argmax()}: longer than the limit of {MAX_LINE_BYTES:,} bytes. "
                    "Check that this is a table with one row on each line."
                )
            if end:
                line, earlier = line + len(batch.lines), batch.lines
                yield batch
        if rest.strip() and not self.cut:
            last = Batch.of(rest + b"\n", line)
            if self.is_whole and not rest.endswith(b"\r"):
                self.cut = not self.is_whole(_bare(last.lines)[0], _bare(earlier))
            if not self.cut:
                yield last
        if self.cut:
            notice_cut(self.path, line)

    def _blocks(self, size: int) -> Iterator[bytes]:
        with self.file.open() as file:
            while not self.cut:
                block, self.cut = _read(file, size)
                if self.cut and not self.keep_whole:
                    raise EOFError("it is cut short")
                yield block
                if len(block) < size:
                    return

    def _checked_size(self) -> int:
        """Counting the lines of a huge file takes a moment. Parsing it up to the limit would take gigabytes."""
        size, lines, stored = 0, 0, self.path.stat().st_size
        for block in replace(self)._blocks(_HEAD_BYTES):
            size, lines = size + len(block), lines + _line_ends(block)
            if lines > MAX_LINES or max(size, stored) > self.max_bytes:
                limit = f"{MAX_LINES:,} lines" if lines > MAX_LINES else f"{self.max_bytes / 1e9:g} GB of text"
                raise InputError(f"{self.path} has more than the limit of {limit}. Split it into several files.")
        return size


def _line_ends(data: bytes) -> int:
    """NumPy counts several times as fast as `bytes.count`."""
    codes = np.frombuffer(data, np.uint8)
    return int(np.count_nonzero(codes == ord("\n")) or np.count_nonzero(codes == ord("\r")))


def holds(texts: pa.Array, characters: str) -> bool:
    """False if no text has one of these characters. It is far quicker than a search in each text."""
    data = texts.buffers()[2].to_pybytes()
    return any(character.encode() in data for character in characters)


def notice_cut(path: Path, line: int) -> None:
    notice(f"{path} is cut short at line {line}. The lines before it are kept.")


@contextmanager
def open_bytes(path: Path) -> Iterator[BufferedIOBase]:
    """The file's content, unpacked if it is gzipped."""
    if not path.is_file():
        raise InputError(f"{path} is a folder. Name a file." if path.is_dir() else f"{path}: there is no such file.")
    with path.open("rb") as file:
        try:
            yield gzip.GzipFile(fileobj=file) if file.peek().startswith(b"\x1f\x8b") else file
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise InputError(f"{path} is a damaged gzip file ({error}). Copy it again from its source.") from None


def _bare(lines: pa.Array) -> list[str]:
    return [line.rstrip("\r\n") for line in lines.to_pylist()]


def _read(file: BufferedIOBase, size: int) -> tuple[bytes, bool]:
    """Up to `size` bytes, and whether a compressed stream broke off. `read` would lose what came before the break."""
    parts = []
    try:
        while size and (part := file.read1(size)):
            parts.append(part)
            size -= len(part)
    except EOFError:
        return b"".join(parts), True
    return b"".join(parts), False

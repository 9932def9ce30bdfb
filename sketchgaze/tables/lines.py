"""A text file, gzipped or not, as batches of whole lines. This is the one place where a table's bytes become text."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from io import BufferedIOBase, BytesIO
from pathlib import Path

import numpy as np
import pyarrow as pa

from sketchgaze.errors import InputError, notice
from sketchgaze.progress import track

MAX_LINES = 20_000_000  # Five and a half hours at 1000 Hz.
MAX_LINE_BYTES = 65_536
MAX_BYTES = 2_000_000_000
BATCH_BYTES = 1 << 21
_PROGRESS_BYTES = 150_000_000
_HEAD_BYTES, _HEAD_LINES = 1 << 18, 2000


@dataclass(frozen=True)
class Batch:
    lines: pa.Array
    """Each with its line end."""
    line_numbers: np.ndarray
    escaped: bool
    """Whether some byte was no UTF-8, and has become an escape such as `\\xf6`."""

    @classmethod
    def of(cls, data: bytes, first_line: int = 1) -> "Batch":
        """The lines of `data` that end, in LF, CR LF or CR."""
        text = data.decode("utf-8-sig", "backslashreplace").encode()
        codes = np.frombuffer(text, np.uint8)
        ends = codes == ord("\n")
        if b"\r" in text:
            ends |= (codes == ord("\r")) & ~np.append(ends[1:], False)
        offsets = np.flatnonzero(np.append(True, ends)).astype(np.int32)
        lines = pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(text))
        return cls(lines, np.arange(first_line, first_line + len(lines)), len(text) > len(data))

    def where(self, rows: np.ndarray) -> "Batch":
        """The lines for which `rows` is True."""
        return replace(self, lines=self.lines.filter(rows), line_numbers=self.line_numbers[rows])


@dataclass
class Lines:
    """The whole lines of a file, in constant memory. `cut` then says whether the file ended in the middle of one."""

    path: Path
    max_bytes: int = MAX_BYTES
    keep_whole: bool = True
    """Whether a gzip file that is cut short gives its whole lines and a notice, instead of an error."""
    is_whole: Callable[[str, list[str]], bool] | None = None
    """Judges a last line that has no line end, by the lines before it. By default it is whole."""
    content: bytes | None = None
    """The text, where the file holds it in another form."""
    cut: bool = False

    def __iter__(self) -> Iterator[Batch]:
        size, blocks = self._checked_size(), self._blocks(BATCH_BYTES)
        if size > _PROGRESS_BYTES:
            blocks = track(blocks, f"Reading {self.path.name}", -(-size // BATCH_BYTES))
        line, rest, earlier = 1, b"", pa.array([])
        for block in blocks:
            data = rest + block
            end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1  # A CR at the very end may be half of CR LF.
            # After a crash, the unwritten end of a file reads as zeros.
            batch, rest = Batch.of(data[:end], line), data[end:].rstrip(b"\0")
            lengths = np.append(np.diff(np.frombuffer(batch.lines.buffers()[1], np.int32)) - len("\r\n"), len(rest) - 1)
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
        with open_bytes(self.path) if self.content is None else BytesIO(self.content) as file:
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
            ends = block.count(b"\n") or block.count(b"\r")
            size, lines = size + len(block), lines + ends
            if lines > MAX_LINES or max(size, stored) > self.max_bytes:
                limit = f"{MAX_LINES:,} lines" if lines > MAX_LINES else f"{self.max_bytes / 1e9:g} GB of text"
                raise InputError(f"{self.path} has more than the limit of {limit}. Split it into several files.")
        return size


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


def first_bytes(path: Path) -> bytes:
    with open_bytes(path) as file:
        return _read(file, _HEAD_BYTES)[0]


def first_lines(start: bytes) -> list[str]:
    return _bare(Batch.of(start + b"\n").lines[:_HEAD_LINES])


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

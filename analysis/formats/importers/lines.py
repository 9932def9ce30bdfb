"""A tracker's text file as batches of whole lines, in constant memory."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from isal import isal_zlib
from isal.igzip import IGzipFile

from sketchgaze.errors import InputError, notice
from sketchgaze.progress import track
from sketchgaze.tables.layout import MAX_LINE_BYTES, MAX_LINES, is_gzip, open_bytes

MAX_BYTES = 20_000_000_000  # Tobii repeats some hundred columns on every row.
BATCH_BYTES = 1 << 21
_PROGRESS_BYTES = 150_000_000
_HEAD_BYTES = 1 << 18
_HEAD_LINES = 2000
_BROKEN: tuple[Any, ...] = (EOFError, OSError, isal_zlib.error)


@dataclass(frozen=True)
class Batch:
    first_line: int
    data: bytes
    """Valid UTF-8, with a line feed after each line."""
    offsets: np.ndarray
    """Where each line starts, and then where the last ends."""

    @classmethod
    def of(cls, first_line: int, data: bytes) -> "Batch":
        ends = np.flatnonzero(_is_feed(data))
        return cls(first_line, data, np.append(0, ends + 1).astype(np.int32))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def lines(self) -> pa.Array:
        return pa.StringArray.from_buffers(len(self), pa.py_buffer(self.offsets), pa.py_buffer(self.data))


class Lines:
    """The whole lines of a file, gzipped or not. `cut` then says whether it ended in the middle of one."""

    def __init__(self, path: Path, separator: str | None) -> None:
        self.path, self.separator, self.cut = path, separator, False

    def __iter__(self) -> Iterator[Batch]:
        line, size, rest, recent = 1, 0, b"", b""
        self._check_ahead()
        with open_bytes(self.path) as file:
            for block in self._blocks(file):
                size += len(block)
                data, feed, rest = _with_line_feeds(rest + block).rpartition(b"\n")
                rest = rest.rstrip(b"\0")  # After a crash, the unwritten end of a file reads as zeros.
                batch = Batch.of(line, data + feed if data.isascii() else _decoded(data + feed).encode())
                too_long = np.flatnonzero(np.append(np.diff(batch.offsets), len(rest)) > MAX_LINE_BYTES)
                self._check(size, line + len(batch), line + too_long[0] if len(too_long) else 0)
                line, recent = line + len(batch), (recent + batch.data[-MAX_LINE_BYTES:])[-MAX_LINE_BYTES:]
                if len(batch):
                    yield batch
        if rest.strip() and not self.cut:
            self.cut = not _is_whole(_decoded(rest), _decoded(recent).split("\n")[:-1], self.separator)
            if not self.cut:
                if re.match(rb"MSG|UserEvent|\d+[\t,;]MSG", rest):
                    notice(
                        f"{self.path} ends without a line end, so its last message, at line {line}, may be cut short."
                    )
                yield Batch.of(line, _decoded(rest).encode() + b"\n")
        if self.cut:
            notice(f"{self.path} is cut short at line {line}. The lines before it are kept.")

    def _blocks(self, file: IO[bytes]) -> Iterator[bytes]:
        def read() -> bytes:
            block, self.cut = (b"", True) if self.cut else _read(file, BATCH_BYTES)
            return block

        blocks, size = iter(read, b""), self.path.stat().st_size
        long = size > _PROGRESS_BYTES and not is_gzip(self.path)
        return track(blocks, f"Reading {self.path.name}", -(-size // BATCH_BYTES)) if long else blocks

    def _check_ahead(self) -> None:
        """Counting the lines of a file that may be huge takes a moment. Parsing them would take a gigabyte."""
        self._check(size := self.path.stat().st_size, 0, 0)
        if (packed := is_gzip(self.path)) or size > _PROGRESS_BYTES:
            size = lines = 0
            # A damaged stream is named when it is read in earnest.
            with suppress(*_BROKEN), IGzipFile(self.path) if packed else self.path.open("rb") as file:
                while block := file.read(BATCH_BYTES):
                    size, lines = size + len(block), lines + int(np.count_nonzero(_is_feed(block)))
                    self._check(size, lines, 0)

    def _check(self, size: int, lines: int, long_line: int) -> None:
        if long_line:
            raise InputError(
                f"{self.path}, line {long_line}: longer than the limit of {MAX_LINE_BYTES:,} bytes. Export it again."
            )
        if size > MAX_BYTES or lines > MAX_LINES:
            limit = f"{MAX_LINES:,} lines" if lines > MAX_LINES else f"{MAX_BYTES / 1e9:g} GB of text"
            raise InputError(f"{self.path} has more than the limit of {limit}. Export each recording on its own.")


def first_bytes(path: Path) -> bytes:
    with open_bytes(path) as file:
        return _read(file, _HEAD_BYTES)[0]


def first_lines(start: bytes) -> list[str]:
    return [line.rstrip("\r") for line in _decoded(_with_line_feeds(start)).split("\n")[:_HEAD_LINES]]


def _read(file: IO[bytes], size: int) -> tuple[bytes, bool]:
    """Up to `size` bytes, and whether a compressed stream broke off. `read` would lose what came before the break."""
    parts = []
    try:
        while size > 0 and (part := file.read1(size)):  # type: ignore[attr-defined]
            parts.append(part)
            size -= len(part)
    except EOFError:
        return b"".join(parts), True
    return b"".join(parts), False


def _is_feed(data: bytes) -> np.ndarray:
    return np.frombuffer(data, np.uint8) == ord("\n")


def _decoded(data: bytes) -> str:
    return data.decode("utf-8-sig", "backslashreplace")


def _with_line_feeds(data: bytes) -> bytes:
    return data if b"\n" in data else data.replace(b"\r", b"\n")


def _is_whole(last: str, earlier: list[str], separator: str | None) -> bool:
    """Whether a last line with no line feed has the fields and decimals of the one of its kind before it."""

    def kind(line: str) -> str:
        return "".join(re.findall(r"^(?:\d+[\t,;])?([A-Za-z]+)", line))

    if re.fullmatch(r"(MSG)?[\d\s.,;]*", last) and len(last.split(separator)) < 3:  # No more than a time.
        return False
    if kind(last) in ("MSG", "END", "UserEvent") or not any(earlier):
        return True
    model = next((line for line in reversed(earlier) if kind(line) == kind(last) and line[:1].strip()), None)
    if model is None:
        return False
    fields, expected = (line.rstrip("\r").split(separator) for line in (last, model))
    if len(fields) != len(expected):
        return len(fields) > len(expected)
    decimals = [len(re.sub(r"^ *-?\d*[.,]?", "", cells[-1])) for cells in (fields, expected)]
    return decimals[0] >= decimals[1] or not re.fullmatch(r" *-?\d+[.,]\d+", expected[-1])

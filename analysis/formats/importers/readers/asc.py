"""EyeLink ASC. Samples are split and converted a batch at a time; only the few other lines pass through Python."""

import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sketchgaze.analysis.formats.importers.parsed import Parsed, Source, gaze
from sketchgaze.analysis.formats.importers.readers.eyelink import EYES, MAX_NOTES, Block, Log, Run, not_gaze, to_parsed
from sketchgaze.analysis.formats.importers.readers.vendor_text import numbers_at, vendor_lines
from sketchgaze.errors import InputError
from sketchgaze.tables.layout import quote_cell
from sketchgaze.tables.lines import Batch
from sketchgaze.tables.rows import Cells

_MARK = re.compile(r"\*\* (CONVERTED FROM|TYPE: EDF_FILE)|MSG\s+\d|START\s+[\d.,]+\s+(LEFT|RIGHT)|E(FIX|SACC) [LR]\s")
_FLAGGED_SAMPLE = re.compile(r"\d[\d.,]*(?:\t *[-\d.,e+]+){3,}\t([.I][.C][.R](?:[.C][.R])?)(?:\s|$)")
_KINDS = {"EFIX": "fixation", "ESACC": "saccade", "EBLINK": "blink"}
_NOTES = ("MSG", *_KINDS, "START", "END", "PRESCALER", "SAMPLES", "EVENTS")
_WORKERS = 2


class _Layout(NamedTuple):
    eyes: tuple[str, ...]
    prescaler: float = 1
    in_block: bool = False
    events_in_gaze: bool = True


def recognises(source: Source) -> bool:
    return any(_MARK.match(line) or _FLAGGED_SAMPLE.match(line) for line in source.head)


def read(source: Source) -> Parsed:
    path = source.path
    log, layout, lines = Log(), _Layout(_first_eyes(source.head)), vendor_lines(path, None)
    pending: deque[Future[list[Run]]] = deque()
    with ThreadPoolExecutor(_WORKERS) as pool:  # Arrow works on the samples without holding Python's lock.
        for batch in lines:
            is_sample = np.asarray(pc.ascii_is_decimal(pc.utf8_slice_codeunits(batch.lines, 0, 1)))
            changes = _read_notes(path, batch.where(~is_sample), layout, log)
            layout = changes[-1][1]
            pending.append(pool.submit(list, _read_runs(path, batch.where(is_sample), changes)))
            for run in pending.popleft().result() if len(pending) > _WORKERS else ():
                log.add(run)
            if len(log.messages) + len(log.events) + len(log.blocks) > MAX_NOTES:
                raise InputError(f"{path} has more than the limit of {MAX_NOTES:,} messages and events. Split it.")
        for run in (run for future in pending for run in future.result()):
            log.add(run)
    pa.default_memory_pool().release_unused()
    return to_parsed(path, log, "eyelink_asc", lines.cut)


def _first_eyes(head: list[str]) -> tuple[str, ...]:
    """For samples before any START line. A file that was exported without events has none."""
    for line in head:
        if line.startswith("START") and (eyes := _eyes_in(line.split())):
            return eyes
    flags = next((match[1] for line in head if (match := _FLAGGED_SAMPLE.match(line))), "")
    return {3: ("unknown",), 5: ("left", "right")}.get(len(flags), ())


def _eyes_in(words: list[str]) -> tuple[str, ...]:
    return tuple(eye for eye in ("left", "right") if eye.upper() in words)


def _read_notes(path: Path, notes: Batch, layout: _Layout, log: Log) -> list[tuple[int, _Layout]]:
    """Log the lines that are no samples, and give each line from which the samples have another layout."""
    changes = [(0, layout)]
    for number, line in zip(notes.line_numbers.tolist(), notes.lines.to_pylist(), strict=True):
        if not line.startswith(_NOTES):
            continue
        try:
            layout = _read_line(path, number, line.rstrip(), layout, log)
        except InputError:
            raise
        except (ValueError, LookupError):
            raise InputError(
                f"{path}, line {number} is damaged: {quote_cell(line.rstrip())}. Convert the EDF again, or delete it."
            ) from None
        if layout != changes[-1][1]:
            changes.append((number, layout))
    return changes


def _read_runs(path: Path, samples: Batch, changes: list[tuple[int, _Layout]]) -> Iterator[Run]:
    words = pc.ascii_split_whitespace(samples.lines, max_splits=1 + 3 * max(len(it.eyes) for _, it in changes))
    offsets = words.offsets.to_numpy()
    cells = Cells(path, words.values, offsets[:-1], np.ones(len(words), int), np.diff(offsets), samples.line_numbers)
    parts = np.split(np.arange(len(cells)), samples.line_numbers.searchsorted([line for line, _ in changes[1:]]))
    for part, (_, layout) in zip(parts, changes, strict=True):
        if len(part) and not layout.in_block:  # There, a message that goes on in a new line can start with a digit.
            part = part[np.asarray(pc.match_substring_regex(samples.lines.take(part), r"^[\d.,]+\t"))]
        if len(part):
            yield _run(cells.where(part), layout)


def _read_line(path: Path, number: int, line: str, layout: _Layout, log: Log) -> _Layout:
    words = line.split(None, 2)
    if words[0] == "MSG":
        log.messages.append((_time(words[1]), "".join(words[2:])))
    elif words[0] in _KINDS:
        values = words[2].split()
        x = y = np.nan
        if words[0] == "EFIX":  # Events in other coordinates give those first, and then the gaze.
            at = 3 if layout.events_in_gaze else 6
            if layout.events_in_gaze or len(values) >= 9:
                x, y = (_number(value) / layout.prescaler for value in (values[at], values[at + 1]))
        log.events.append((_KINDS[words[0]], EYES[words[1]], _time(values[0]), _time(values[1]), x, y))
    elif words[0] == "START":
        log.blocks.append(Block(_time(words[1])))
        return _Layout(_eyes_in(line.split()) or layout.eyes, in_block=True)
    elif words[0] == "END" and log.blocks:
        log.blocks[-1].end_ms = _time(words[1])
        return layout._replace(in_block=False)
    elif words[0] == "PRESCALER":
        return layout._replace(prescaler=max(int(words[1]), 1))
    elif words[0] in ("SAMPLES", "EVENTS"):
        words = line.split()
        if log.blocks and "RATE" in words and 0 < (rate_hz := _number(words[words.index("RATE") + 1])) < 1e5:
            log.blocks[-1].rate_hz = rate_hz
        if words[0] == "EVENTS":
            return layout._replace(events_in_gaze=words[1] == "GAZE")
        if words[1] in ("HREF", "PUPIL"):
            raise not_gaze(path, f"line {number}", words[1])
        return layout._replace(eyes=_eyes_in(words) or layout.eyes)
    return layout


def _number(text: str) -> float:
    return np.nan if text == "." else float(text.replace(",", "."))


def _time(text: str) -> float:
    if not 0 <= (time_ms := _number(text)) < 1e15:
        raise ValueError(text)
    return time_ms


def _run(cells: Cells, layout: _Layout) -> Run:
    """Time, then x, y and pupil of each eye. Whatever else was exported comes after them."""
    if not layout.eyes:
        raise InputError(
            f"{cells.locate(0)}: a sample, but no START line has said of which eye. "
            "Convert the EDF again, with its events."
        )
    needed = 1 + 3 * len(layout.eyes)
    # The line feed splits off an empty last field.
    if (short := cells.counts <= needed).any():
        raise InputError(
            f"{cells.locate(short.argmax())}: fewer than the {needed} values of a sample "
            f"of the {' and '.join(layout.eyes)} eye. Convert the EDF again, or delete that line."
        )
    eyes = {}
    for n, eye in enumerate(layout.eyes):
        x, y, pupil = (numbers_at(cells, 3 * n + place, words=True) for place in (1, 2, 3))
        eyes[eye] = gaze(x / layout.prescaler, y / layout.prescaler, pupil)
    return numbers_at(cells, 0, words=True), eyes

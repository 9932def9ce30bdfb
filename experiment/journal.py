"""Appends to the journal from other threads, so that a slow disk never delays a frame."""

import os
import threading
from collections.abc import Mapping
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from sketchgaze.analysis.session.journal import STORED_EVENTS, event_record, samples_record
from sketchgaze.experiment.stream import Listener
from sketchgaze.stimuli.geometry import Floats

_SYNC_EVERY_S = 0.5
_RESERVE_BYTES = 1 << 20


class Journal(Listener):
    """A record reaches the system at once, which outlives a kill, and the disk within about half a second."""

    def __init__(self, path: Path) -> None:
        # Given up when the disk fills, so that what is still in memory has room.
        self._reserve = path.with_name(f".{path.name}.reserve")
        self._reserve.write_bytes(os.urandom(_RESERVE_BYTES))
        self._file = path.open("ab", buffering=0)
        self._unwritten = bytearray()
        self._queue: SimpleQueue[bytes | None] = SimpleQueue()
        self._closing = threading.Event()
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._write, self._sync)]
        for thread in self._threads:
            thread.start()

    def on_samples(self, samples: Floats, now_ms: float) -> None:
        if len(samples):
            self._queue.put(samples_record(samples))

    def on_event(self, event: str, fields: Mapping[str, Any]) -> None:
        if event in STORED_EVENTS:
            self._queue.put(event_record(event, fields))

    def close(self) -> None:
        self._queue.put(None)
        self._closing.set()
        for thread in self._threads:
            thread.join()
        self._reserve.unlink(missing_ok=True)
        self._drain()
        self._flush_to_disk()
        self._file.close()

    def _write(self) -> None:
        while (record := self._queue.get()) is not None:
            self._unwritten += record
            if self._queue.empty():
                self._drain()

    def _drain(self) -> None:
        try:
            while self._unwritten:
                del self._unwritten[: os.write(self._file.fileno(), self._unwritten)]
        except OSError as error:
            self._fail(error)
            self._reserve.unlink(missing_ok=True)

    def _sync(self) -> None:
        while not self._closing.wait(_SYNC_EVERY_S):
            self._flush_to_disk()

    def _flush_to_disk(self) -> None:
        try:
            os.fsync(self._file.fileno())
        except OSError as error:
            self._fail(error)

    def _fail(self, error: OSError) -> None:
        self.failure = self.failure or f"the journal cannot be written ({error.strerror}); free some disk space"

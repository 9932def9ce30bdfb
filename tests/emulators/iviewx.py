"""Starts the iView X emulator in a process of its own, and steers it."""

import json
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from sketchgaze.protocols.rig import TrackerLink
from tests.emulators.iviewx_server import Options


class IViewX:
    def __init__(self, **options):
        with socket.socket(type=socket.SOCK_DGRAM) as free:
            free.bind(("127.0.0.1", 0))
            self.listen_port = free.getsockname()[1]
        self._process = subprocess.Popen(
            [sys.executable, "-m", "tests.emulators.iviewx_server", str(self.listen_port)],
            cwd=Path(__file__).parents[2],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._options, first = Options(**options), self.set(**options)
        self.port, self.zero_s = first.port, first.zero_s

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        with self._process:  # The end of its stdin ends it.
            faults = self.state.faults
        assert kind or not faults, faults

    def set(self, **options):
        self._process.stdin.write(json.dumps(options) + "\n")
        self._process.stdin.flush()
        return SimpleNamespace(**json.loads(self._process.stdout.readline()))

    @property
    def state(self):
        return self.set()

    def unplug(self, unplugged=True):
        self.set(silent=unplugged)

    def link(self, **changes):
        settings = {"address": "127.0.0.1", "port": self.port, "listen_port": self.listen_port}
        return TrackerLink(**settings | {"rate_hz": self._options.rate_hz, "save_folder": "D:\\data"} | changes)

    def true_s(self, tracker_ms):
        """When a sample was really taken, on `time.perf_counter`, which processes share."""
        return self.zero_s + (tracker_ms - self._options.clock_ahead_ms) / (1 + self._options.drift_ppm / 1e6) / 1000

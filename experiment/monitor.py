"""What the operator sees in the terminal."""

import math
import sys
import threading
from collections import deque
from queue import SimpleQueue

import numpy as np

from sketchgaze.experiment.trackers.base import SEEN_MS, X_PX, Y_PX
from sketchgaze.stimuli.geometry import Floats, Screen

_EYE_LOST_MS = 1000  # Longer than a blink.
# Gaze on a central mark shows drift within a few trials; free viewing averages out more slowly.
_TRIALS_FOR_DRIFT = {"centre": 3, "stimulus": 20}


class Monitor:
    """Says nothing, as when a cohort is simulated."""

    accuracy_deg = math.nan

    def say(self, text: str) -> None:
        """Tell the operator."""

    def alert(self, text: str) -> None:
        self.say(f"\aALERT: {text}")

    def gaze(self, screen: str, samples: Floats, now_ms: float) -> None:
        """What each poll brought, even if nothing, during a trial's screen of this kind, or "" between trials."""

    def trial(self, trial: int, of: int, left_ms: float) -> None:
        """A trial is done."""

    def calibrated(self, accuracy_deg: float) -> None:
        self.accuracy_deg = accuracy_deg

    def close(self) -> None:
        """Finish printing."""


class TerminalMonitor(Monitor):
    def __init__(self, screen: Screen, max_drift_deg: float) -> None:
        self._screen, self._max_drift_deg = screen, max_drift_deg
        self._samples: dict[str, list[Floats]] = {"centre": [], "stimulus": []}
        self._medians_px = {place: deque[Floats](maxlen=count) for place, count in _TRIALS_FOR_DRIFT.items()}
        self._expected_px: dict[str, Floats] = {"centre": np.array(screen.centre_px)}
        self._tracked_ms, self._lost = math.nan, False
        # A terminal can block, as Windows' does while text is selected, so another thread prints.
        self._lines: SimpleQueue[str | None] = SimpleQueue()
        self._printer = threading.Thread(target=self._print, daemon=True)
        self._printer.start()

    def say(self, text: str) -> None:
        self._lines.put(text)

    def gaze(self, screen: str, samples: Floats, now_ms: float) -> None:
        if len(samples) and screen not in ("", "gray"):
            self._samples["stimulus" if screen == "stimulus" else "centre"].append(samples)
        tracked_ms = samples[np.isfinite(samples[:, X_PX]), SEEN_MS]
        if len(tracked_ms) or not screen:
            self._tracked_ms, self._lost = tracked_ms[-1] if screen else now_ms, False
        # Some trackers send nothing while they see no eye.
        if not self._lost and now_ms - self._tracked_ms > _EYE_LOST_MS:
            self._lost = True
            self.alert("the eye is lost. P pauses after this trial; C recalibrates.")

    def trial(self, trial: int, of: int, left_ms: float) -> None:
        gaze = {place: np.vstack(chunks)[:, X_PX : Y_PX + 1] for place, chunks in self._samples.items() if chunks}
        self._samples = {place: [] for place in self._samples}
        loss = np.isnan(gaze["stimulus"][:, 0]).mean() if "stimulus" in gaze else 1.0
        minutes, seconds = divmod(round(left_ms / 1000), 60)
        accuracy = "not measured" if math.isnan(self.accuracy_deg) else f"{self.accuracy_deg:.2f}°"
        name = f"Trial {trial}/{of}" if trial > 0 else f"Practice {-trial}"
        self.say(f"{name}   {minutes}:{seconds:02} left   loss {loss:.0%}   accuracy {accuracy}")
        if gaze:
            place = "centre" if "centre" in gaze else "stimulus"
            self._watch_drift(place, gaze[place][len(gaze[place]) // 2 if place == "centre" else 0 :])

    def calibrated(self, accuracy_deg: float) -> None:
        super().calibrated(accuracy_deg)
        self._samples = {place: [] for place in self._samples}  # Those of an interrupted trial.
        for medians in self._medians_px.values():
            medians.clear()

    def close(self) -> None:
        self._lines.put(None)
        self._printer.join(timeout=2)

    def _watch_drift(self, place: str, gaze_px: Floats) -> None:
        medians, tracked = self._medians_px[place], gaze_px[np.isfinite(gaze_px[:, 0])]
        if len(tracked):
            medians.append(np.median(tracked, axis=0))
        if len(medians) < _TRIALS_FOR_DRIFT[place]:
            return
        lately_px = np.median(medians, axis=0)
        expected_px = self._expected_px.setdefault(place, lately_px)
        drift_deg = float(self._screen.angle_deg(lately_px[0], lately_px[1], expected_px[0], expected_px[1]))
        if drift_deg > self._max_drift_deg:
            medians.clear()
            self.alert(f"gaze seems to have drifted by {drift_deg:.1f}°. C recalibrates after this trial.")

    def _print(self) -> None:
        while (line := self._lines.get()) is not None:
            try:
                print(line, file=sys.stderr, flush=True)
            except OSError:  # A closed terminal must not end the session.
                return

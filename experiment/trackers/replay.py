"""Plays recorded gaze at its own rate, with its own coordinates."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sketchgaze.errors import notice
from sketchgaze.experiment.scene import Scene
from sketchgaze.experiment.trackers.base import NO_SAMPLES, SEEN_MS, Outcome, Setup, Stage, Tracker, TrialLabel
from sketchgaze.stimuli.geometry import Floats


class RecordingEnded(Exception):
    """The recording is shorter than the session."""


def unplayed(samples: pd.DataFrame, played: pd.DataFrame) -> pd.DataFrame:
    """The rest of a recording, if the samples `played` end with its beginning. Otherwise all of it."""
    ours, theirs = samples[["time_ms", "x_px"]].to_numpy(), played[["tracker_time_ms", "x_px"]].to_numpy()
    starts = np.flatnonzero(theirs[:, 0] == ours[0, 0])
    count = len(theirs) - starts[-1] if len(starts) else 0
    if 0 < count < len(ours) and np.array_equal(theirs[-count:], ours[:count], equal_nan=True):
        return samples.iloc[count:]
    if len(played):
        notice("This recording had run out, or is another one, so it plays from its start.")
    return samples


class ReplayTracker(Tracker):
    """Starts with the first trial, and waits through breaks and calibrations, so that no sample is skipped.

    With `keep_times` the samples come at their own times on the session clock instead, and never run out.
    """

    name, pilot, live, own_clock = "replay", True, False, False

    def __init__(self, samples: pd.DataFrame, rate_hz: float, eye: str, *, keep_times: bool = False) -> None:
        self.rate_hz, self.eye, self._keep_times = rate_hz, eye, keep_times
        tracker_clock = "tracker_time_ms" if keep_times else "time_ms"
        self._samples = np.column_stack([samples[c] for c in ("time_ms", tracker_clock, "x_px", "y_px", "pupil")])
        self._time_ms = samples["time_ms"].to_numpy()
        self._end_ms = np.inf if keep_times else self._time_ms[-1]
        self._next = 0
        self._shift_ms: float | None = 0.0 if keep_times else None  # None while it waits.
        self._starts_at_flip = False

    def open(self, setup: Setup) -> None:
        self._now_ms = setup.now_ms

    def calibrate(self, stage: Stage, targets_px: Sequence[tuple[float, float]], timeout_ms: float) -> Outcome:
        return Outcome("not_measured", "replayed gaze")

    def start(self) -> None:
        """Playing begins with a trial."""

    def begin_trial(self, label: TrialLabel) -> None:
        self._starts_at_flip = self._shift_ms is None

    def shown(self, scene: Scene, flip_ms: float) -> None:
        if self._starts_at_flip:
            self._starts_at_flip = False
            self._shift_ms = flip_ms - (self._time_ms[self._next] if self._next < len(self._time_ms) else 0)

    def poll(self) -> Floats:
        if self._shift_ms is not None and self._now_ms() - self._shift_ms > self._end_ms:
            raise RecordingEnded  # `stop` gives the last samples.
        return self._due()

    def stop(self) -> Floats:
        samples = self._due()
        if not self._keep_times:
            self._shift_ms = None
        return samples

    def close(self) -> None:
        """It holds nothing open."""

    def _due(self) -> Floats:
        if self._shift_ms is None:
            return NO_SAMPLES
        end = max(self._next, int(self._time_ms.searchsorted(self._now_ms() - self._shift_ms, "right")))
        samples, self._next = self._samples[self._next : end].copy(), end
        samples[:, SEEN_MS] += self._shift_ms
        return samples

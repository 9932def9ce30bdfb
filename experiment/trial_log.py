"""Turns flips into the events of trials: when each phase began and ended, and whether a trial was seen and done."""

import itertools
import math
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from sketchgaze.analysis.session.model import Session
from sketchgaze.experiment.scene import Scene
from sketchgaze.experiment.stream import Stream
from sketchgaze.experiment.trackers.base import TrialLabel


@dataclass
class Trial:
    label: TrialLabel
    columns: dict[str, Any] = field(default_factory=dict)
    """Of its row in /trials, besides the variables."""
    row: int = -1
    phase: dict[str, Any] = field(default_factory=dict)
    """The fields of the phase under way."""
    viewed: bool = False
    """Its stimulus was shown to the end."""
    late_frames: int = 0


class TrialLog:
    def __init__(self, stream: Stream, frame_ms: float, earlier: Session | None) -> None:
        self._publish, self._frame_ms = stream.publish, frame_ms
        rows = earlier.trials.to_dict("records") if earlier else []
        self.done: set[int] = {row["trial"] for row in rows if row["status"] == "done"}
        self.seen: set[int] = {row["trial"] for row in rows if row["exposed"]}
        self.current: Trial | None = None
        self._rows = itertools.count(len(rows))
        self._awaiting_gaze: deque[tuple[float, Trial]] = deque()

    def announce(self, scene: Scene, opens: Trial | None) -> None:
        """Said before a flip: after a kill between the two, the sketch must not count as unseen."""
        if opens:
            opens.row = next(self._rows)
            self._update(opens, **vars(opens.label), **opens.columns, status="interrupted", exposed=False)
        if scene.show == "stimulus" and (trial := opens or self.current):
            self._update(trial, exposed=True)
            self.seen.add(trial.label.trial)

    def flipped(self, scene: Scene, flip_ms: float, error_ms: float, opens: Trial | None) -> Trial | None:
        """Returns the trial that this flip has ended, if any."""
        if trial := self.current:
            if trial.phase["show"] == "stimulus":
                self._count_late_frames(trial, error_ms)
                trial.viewed = True
                self._awaiting_gaze.append((flip_ms, trial))
            self._end_phase(trial, flip_ms, "time")
        ended = self.end(flip_ms) if opens or not scene.show else None
        self.current = opens or self.current
        if trial := self.current:
            trial.phase = {"row": trial.row, "phase": scene.kind, "show": scene.show, "onset_ms": flip_ms}
            self._publish("phase", **trial.phase)
            if scene.show == "stimulus":
                self._update(trial, onset_error_ms=error_ms)
            if not trial.viewed:
                self._count_late_frames(trial, error_ms)
        return ended

    def end(self, end_ms: float) -> Trial | None:
        """End the trial under way, if any, and return it. A phase that no flip has ended was cut short."""
        trial, self.current = self.current, None
        if trial:
            self._end_phase(trial, end_ms, "")
            self._update(trial, end_ms=end_ms)
        return trial

    def gaze_stored(self, until_ms: float) -> None:
        """A trial is done only once its gaze is in the journal: a link may have died unnoticed while it was shown."""
        while self._awaiting_gaze and self._awaiting_gaze[0][0] <= until_ms:
            _, trial = self._awaiting_gaze.popleft()
            self.done.add(trial.label.trial)
            self._update(trial, trial=trial.label.trial, status="done")

    def recording_stopped(self) -> None:
        self._awaiting_gaze.clear()

    def _end_phase(self, trial: Trial, offset_ms: float, ended_by: str) -> None:
        if trial.phase:
            self._publish("phase", **trial.phase, offset_ms=offset_ms, ended_by=ended_by)
            trial.phase = {}

    def _count_late_frames(self, trial: Trial, error_ms: float) -> None:
        trial.late_frames += max(0, math.floor(error_ms / self._frame_ms + 0.25))
        self._update(trial, late_frames=trial.late_frames)

    def _update(self, trial: Trial, /, **columns: Any) -> None:
        self._publish("trial", row=trial.row, **columns)

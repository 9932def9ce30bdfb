"""What the journal says of each trial: when its screens appeared, and whether it was seen and done."""

import itertools
import math
from collections import deque
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from sketchgaze.analysis.session.model import Session
from sketchgaze.experiment.journal import Journal
from sketchgaze.experiment.trackers.base import TrialLabel

ONSET_COLUMNS = {"cue": "cue_onset_ms", "cross": "cross_onset_ms", "stimulus": "onset_ms", "gray": "offset_ms"}


@dataclass
class Trial:
    label: TrialLabel
    facts: dict[str, Any] = field(default_factory=dict)
    """Further columns of its row in /trials."""
    on_done: Callable[[], None] = lambda: None
    row: int = -1
    screen: str = ""
    offset_ms: float | None = None
    late_frames: int = 0


class TrialLog:
    def __init__(self, journal: Journal, frame_ms: float, earlier: Session | None) -> None:
        self._journal, self._frame_ms = journal, frame_ms
        rows = earlier.trials.to_dict("records") if earlier else []
        self.done: set[int] = {row["trial"] for row in rows if row["status"] == "done"}
        self.seen: set[int] = {row["trial"] for row in rows if row["exposed"]}
        self.current: Trial | None = None
        self._rows = itertools.count(len(rows))
        self._awaiting_gaze: deque[tuple[float, Trial]] = deque()

    def announce(self, screen: str, opens: Trial | None) -> None:
        """Said before a flip: after a kill between the two, the sketch must not count as unseen."""
        if opens:
            opens.row = next(self._rows)
            self._say(opens, **asdict(opens.label), **opens.facts, status="interrupted", exposed=False)
        if screen == "stimulus" and (trial := opens or self.current):
            self._say(trial, exposed=True)
            self.seen.add(trial.label.trial)

    def flipped(self, screen: str, flip_ms: float, error_ms: float, opens: Trial | None) -> Trial | None:
        """Returns the trial that this flip has ended, if any."""
        if (trial := self.current) and trial.screen == "stimulus":
            trial.offset_ms = flip_ms
            self._say_flip(trial, error_ms, offset_ms=flip_ms)
            self._awaiting_gaze.append((flip_ms, trial))
        ended = self.end(flip_ms) if opens or screen not in ONSET_COLUMNS else None
        self.current = opens or self.current
        if trial := self.current:
            trial.screen = screen
            if screen == "stimulus":
                self._say_flip(trial, error_ms, onset_ms=flip_ms, onset_error_ms=error_ms)
            elif screen != "gray":
                self._say_flip(trial, error_ms, **{ONSET_COLUMNS[screen]: flip_ms})
        return ended

    def end(self, end_ms: float) -> Trial | None:
        trial, self.current = self.current, None
        if trial:
            self._say(trial, end_ms=end_ms)
        return trial

    def gaze_stored(self, until_ms: float) -> None:
        """A trial is done only once its gaze is in the journal: a link may have died unnoticed while it was shown."""
        while self._awaiting_gaze and self._awaiting_gaze[0][0] <= until_ms:
            _, trial = self._awaiting_gaze.popleft()
            self._say(trial, status="done")
            self.done.add(trial.label.trial)
            trial.on_done()

    def recording_stopped(self) -> None:
        self._awaiting_gaze.clear()

    def _say_flip(self, trial: Trial, error_ms: float, **columns: float) -> None:
        trial.late_frames += max(0, math.floor(error_ms / self._frame_ms + 0.25))
        self._say(trial, late_frames=trial.late_frames, **columns)

    def _say(self, trial: Trial, /, **columns: Any) -> None:
        self._journal.add("trial", row=trial.row, **columns)

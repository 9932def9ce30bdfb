"""Turns flips and keys into the events of trials: their phases and responses, and whether they were seen and done."""

import itertools
import math
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from sketchgaze.analysis.session.model import Session
from sketchgaze.experiment.displays.base import Key
from sketchgaze.experiment.responses import Question
from sketchgaze.experiment.scene import Scene
from sketchgaze.experiment.stream import Stream
from sketchgaze.experiment.trackers.base import TrialLabel


@dataclass
class Trial:
    label: TrialLabel
    columns: dict[str, Any] = field(default_factory=dict)
    """Of its row in /trials, besides the variables."""
    questions: list[Question] = field(default_factory=list)
    """Those that have not ended, in order."""
    responses: dict[str, Any] = field(default_factory=dict)
    row: int = -1
    phase: dict[str, Any] = field(default_factory=dict)
    """The fields of the phase under way."""
    viewed: bool = False
    """Its stimulus was shown to the end."""
    gaze_is_stored: bool = False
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

    def press(self, key: Key) -> None:
        """Give a key to the first question of the trial that takes it."""
        trial = self.current
        question = next((one for one in trial.questions if one.press(key)), None) if trial else None
        if trial and question and question.response:
            self._end_question(trial)

    def flipped(self, scene: Scene, flip_ms: float, error_ms: float, opens: Trial | None, by: str) -> Trial | None:
        """The flip ends the phase before it `by` time, key or gaze. Returns the trial that it has ended, if any."""
        if trial := self.current:
            if trial.questions and trial.questions[0].onset_ms <= flip_ms:
                self._end_question(trial)
            if trial.phase["show"] == "stimulus":
                self._count_late_frames(trial, error_ms)
                trial.viewed = True
                self._awaiting_gaze.append((flip_ms, trial))
            self._end_phase(trial, flip_ms, by)
        ended = self.end(flip_ms) if opens or not scene.show else None
        self.current = opens or self.current
        if (trial := self.current) and scene.phase:
            trial.phase = {"row": trial.row, "phase": scene.kind, "show": scene.show, "onset_ms": flip_ms}
            trial.phase["planned_ms"] = scene.phase.ms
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
        while self._awaiting_gaze and self._awaiting_gaze[0][0] <= until_ms:
            _, trial = self._awaiting_gaze.popleft()
            trial.gaze_is_stored = True
            self._settle(trial)

    def recording_stopped(self) -> None:
        self._awaiting_gaze.clear()

    def _end_question(self, trial: Trial) -> None:
        question = trial.questions.pop(0)
        trial.responses |= (columns := question.columns())
        self._settle(trial, **columns)
        if text := question.response or question.typed.strip():
            kind = "response" if question.response else "unfinished_response"
            self._publish("message", time_ms=question.response_ms, kind=kind, text=text)

    def _settle(self, trial: Trial, /, **columns: Any) -> None:
        """A trial is done once its answers are in the journal, and its gaze too: a link may have died unnoticed.

        The last answer shares its record with that news, so that no kill can come between them.
        """
        if trial.gaze_is_stored and not trial.questions:
            self.done.add(trial.label.trial)
            columns |= {"trial": trial.label.trial, "status": "done"}
        if columns:
            self._update(trial, **columns)

    def _end_phase(self, trial: Trial, offset_ms: float, ended_by: str) -> None:
        if trial.phase:
            self._publish("phase", **trial.phase, offset_ms=offset_ms, ended_by=ended_by)
            trial.phase = {}

    def _count_late_frames(self, trial: Trial, error_ms: float) -> None:
        trial.late_frames += max(0, math.floor(error_ms / self._frame_ms + 0.25))
        self._update(trial, late_frames=trial.late_frames)

    def _update(self, trial: Trial, /, **columns: Any) -> None:
        self._publish("trial", row=trial.row, **columns)

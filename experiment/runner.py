"""The one runner. It flips scenes on time and publishes every sample and event, on any display and tracker."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import Any

from sketchgaze.analysis.session.model import Session
from sketchgaze.experiment.displays.base import Display
from sketchgaze.experiment.scene import Scene
from sketchgaze.experiment.stream import Stream
from sketchgaze.experiment.trackers.base import (
    FILE_CREATED,
    FILE_FETCHED,
    SEEN_MS,
    X_PX,
    Y_PX,
    LinkLost,
    Setup,
    Tracker,
)
from sketchgaze.experiment.trial_log import Trial, TrialLog
from sketchgaze.stimuli.geometry import Floats

PAUSE, RECALIBRATE = "p", "c"
_ANSWER_LIMIT_MS = 3_600_000


class Stopped(Exception):
    """The session stops early, and can be resumed. The text says why."""


class Quit(Stopped):
    """The operator stopped it."""


class Runner:
    """Also the `Stage` on which a tracker calibrates."""

    def __init__(self, display: Display, tracker: Tracker, stream: Stream, earlier: Session | None = None) -> None:
        self.display, self.tracker, self.stream, self._earlier = display, tracker, stream, earlier
        self.trials = TrialLog(stream, display.frame_ms, earlier)
        self.recording = self._connected = False
        self.requests: set[str] = set()
        """`PAUSE` and `RECALIBRATE`, from when their key is pressed until they have been met."""
        self._gaze_px = (math.nan, math.nan)
        self._recording_row = len(earlier.recordings) if earlier else 0
        self._unfetched: dict[str, None] = {}
        if earlier:
            for kind, text in zip(earlier.messages["kind"], earlier.messages["text"], strict=True):
                self._note_file(kind, text)

    @property
    def window(self) -> Any:
        return self.display.window

    def log(self, kind: str, text: str, time_ms: float | None = None) -> None:
        time_ms = self.display.now_ms() if time_ms is None else time_ms
        self.stream.publish("message", time_ms=time_ms, kind=kind, text=text)
        self._note_file(kind, text)

    def connect(self, tracker_folder: Path) -> None:
        display, unfetched = self.display, tuple(self._unfetched)
        self.tracker.open(
            Setup(
                display.screen, display.now_ms, display.pointer_px, self.log, tracker_folder, unfetched, self._earlier
            )
        )
        self._connected = True
        self.stream.publish("link", own_clock=self.tracker.own_clock)

    def disconnect(self) -> None:
        """Keep what the tracker still has, and let it save its own file. A dead link is no obstacle."""
        in_a_trial = self.trials.current
        try:
            try:
                self.stop_recording()
            except LinkLost as error:
                self.log("note", f"while stopping: {error}")
            self._connected = False
            if in_a_trial:  # Saving may take minutes, in which the participant is not to study the sketch.
                self.show(Scene("blank"))
        finally:
            self._connected = False
            self.tracker.close()

    def start_recording(self) -> None:
        start_ms = self.display.now_ms()
        self.tracker.start()
        self.recording = True
        self.stream.publish("recording", row=self._recording_row, start_ms=start_ms)

    def stop_recording(self) -> None:
        """Also ends a trial that is under way."""
        if not self.recording:
            return
        self.recording = False
        try:
            try:
                self.end_trial(self.display.now_ms())
            finally:
                self._publish_samples(self.tracker.stop())
        finally:
            self.stream.publish("recording", row=self._recording_row, end_ms=self.display.now_ms())
            self._recording_row += 1
            self.trials.recording_stopped()

    def end_trial(self, end_ms: float) -> None:
        self._tell_end(self.trials.end(end_ms))

    def show(self, scene: Scene, due_ms: float | None = None, opens: Trial | None = None) -> float:
        """Flip to `scene` at `due_ms`, or at once, and return the measured flip. It may open a trial."""
        display = self.display
        display.prepare(scene)
        if due_ms is not None:
            self.wait_to_draw(due_ms)
        display.draw(scene)
        due_ms = display.now_ms() if due_ms is None else due_ms
        self.wait_until(due_ms - display.flip_lead_ms, idle=False)
        return self._flip(scene, due_ms, opens)

    def show_target(self, target_px: tuple[float, float] | None) -> None:
        self.show(Scene("target", target_px=target_px) if target_px else Scene("blank"))

    def wait_to_draw(self, due_ms: float) -> None:
        """Samples and keys are read at least once, even if every screen is late."""
        now_ms, draw_ms = self.display.now_ms(), due_ms - self.display.flip_lead_ms - self.display.draw_lead_ms
        if now_ms >= draw_ms:
            self._obey(self._step(now_ms, idle=False))
        self.wait_until(draw_ms)

    def wait_until(self, time_ms: float, *, idle: bool = True) -> None:
        """Record until then. Escape quits."""
        while (now_ms := self.display.now_ms()) < time_ms:
            until_ms = min(time_ms, now_ms + self.display.step_ms)
            self._obey(self._step(until_ms, idle=idle and until_ms < time_ms))

    def wait(self, duration_ms: float) -> list[str]:
        """Record until a key is pressed, and leave its meaning to the caller."""
        end_ms = self.display.now_ms() + duration_ms
        while not (keys := self._step(min(end_ms, self.display.now_ms() + self.display.step_ms), idle=True)):
            if self.display.now_ms() >= end_ms:
                break
        return keys

    def ask(self, scene: Scene, choices: Collection[str] = ("space",), unattended: str = "space") -> str:
        """Show `scene` until one of `choices` is pressed. Where nobody is there, the answer is `unattended`."""
        display = self.display
        display.draw(scene)
        self._obey(display.keys())  # A key that came before the question is no answer to it.
        flip_ms = self._flip(scene, display.now_ms(), None)
        if display.attended:
            answer = self._answer(choices, flip_ms + _ANSWER_LIMIT_MS)
        else:
            answer = unattended
            self.wait_until(flip_ms + display.reading_ms)
        self.requests.discard(PAUSE)  # This was one.
        return answer

    def _answer(self, choices: Collection[str], limit_ms: float) -> str:
        while (left_ms := limit_ms - self.display.now_ms()) > 0:
            keys = self.wait(left_ms)
            self._obey(keys)
            if chosen := [key for key in keys if key in choices]:
                return chosen[0]
        raise Stopped("no key was pressed for an hour")

    def _obey(self, keys: list[str]) -> None:
        if "escape" in keys:
            raise Quit("Escape was pressed")
        self.requests.update(key for key in keys if key in (PAUSE, RECALIBRATE))

    def _step(self, until_ms: float, *, idle: bool) -> list[str]:
        self.display.sleep_until(until_ms)
        if self.recording:
            self._publish_samples(self.tracker.poll())
            if not self.tracker.description.live:
                self.trials.gaze_stored(self.display.now_ms())
        for listener in self.stream.listeners:
            if listener.failure:
                raise Stopped(listener.failure)
        if idle:
            self.display.idle(self._gaze_px)
        return self.display.keys()

    def _publish_samples(self, samples: Floats) -> None:
        self.stream.publish_samples(samples, self.display.now_ms())
        if len(samples):
            self._gaze_px = samples[-1, X_PX], samples[-1, Y_PX]
            self.trials.gaze_stored(samples[-1, SEEN_MS])

    def _flip(self, scene: Scene, due_ms: float, opens: Trial | None) -> float:
        self.trials.announce(scene, opens)
        flip_ms = self.display.flip(due_ms)
        self.log("screen", scene.kind, flip_ms)
        self._tell_end(self.trials.flipped(scene, flip_ms, flip_ms - due_ms, opens))
        if opens:
            self.log("trial", str(opens.label.trial), flip_ms)
            self.tracker.begin_trial(opens.label)
        if self._connected:
            self.tracker.shown(scene, flip_ms)
        return flip_ms

    def _tell_end(self, trial: Trial | None) -> None:
        if trial:
            self.tracker.end_trial(trial.label, trial.viewed)

    def _note_file(self, kind: str, name: str) -> None:
        if kind == FILE_CREATED:
            self._unfetched[name] = None
        elif kind == FILE_FETCHED:
            self._unfetched.pop(name, None)

"""A phase that needs the runner while it is shown: keys or gaze may end it, or its picture changes."""

import math
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from PIL.Image import Image

from sketchgaze.errors import InputError
from sketchgaze.experiment.responses import Question
from sketchgaze.experiment.scene import Frame
from sketchgaze.experiment.trackers.base import TRACKER_MS, X_PX, Y_PX
from sketchgaze.protocols.phases import Gate, Phase
from sketchgaze.stimuli.geometry import Floats, Point, Rect, Screen

GAP_MS = 50  # Gaze may go missing for this long, besides one sample interval, before the eye counts as lost.
_MARGIN_MS = 3.0  # Between a frame's being drawn and the refresh that is to show it.


@dataclass(frozen=True)
class ScreenTrial:
    """The trial, as a lab's own screen gets it.

    Args:
        number: From 1. Practice trials count down from -1.
        variables: Its row of the plan, with `stimulus` and `category`.
        path: The stimulus's file.
        rect: Where the stimulus goes: `left_px`, `top_px`, `width_px` and `height_px`.
        screen: The `Screen`, with its `px_per_degree`.
    """

    number: int
    variables: Mapping[str, Any]
    path: Path
    rect: Rect
    screen: Screen


OwnScreen = Callable[[ScreenTrial, float, Point | None], Image]
"""From the trial, the ms since the phase's onset and the gaze, the picture to show at the centre."""


class GazeHold:
    """Whether gaze has stayed at the centre for long enough. It goes by the samples' times, so any rate will do."""

    def __init__(self, gate: Gate, screen: Screen, rate_hz: float) -> None:
        self._gate, self._screen, self._gap_ms = gate, screen, GAP_MS + 1000 / rate_hz
        self._since_ms = self._latest_ms = -math.inf
        self.passed = False

    def add(self, samples: Floats) -> None:
        distances_deg = self._screen.angle_deg(samples[:, X_PX], samples[:, Y_PX], *self._screen.centre_px)
        for time_ms, distance_deg in zip(samples[:, TRACKER_MS].tolist(), distances_deg.tolist(), strict=True):
            if distance_deg <= self._gate.within_deg:
                if time_ms - self._latest_ms > self._gap_ms:
                    self._since_ms = time_ms
                self._latest_ms = time_ms
            elif not math.isnan(distance_deg):
                self._latest_ms = -math.inf
        at_centre_now = distances_deg[-1] <= self._gate.within_deg
        self.passed |= bool(at_centre_now and self._latest_ms - self._since_ms >= self._gate.hold_ms)


class LivePhase:
    def __init__(self, phase: Phase, trial: ScreenTrial, rate_hz: float, own_screen: OwnScreen | None) -> None:
        self.phase, self._trial, self._own_screen = phase, trial, own_screen
        self.question = Question(phase) if phase.asks else None
        self.gate = GazeHold(phase.gaze, trial.screen, rate_hz) if phase.gaze else None
        self.moves = bool(phase.window_deg or phase.mask_deg or own_screen)
        """It is drawn anew for every refresh."""
        self.drawn = Frame()
        self._draws_ms, self._margin_ms = deque([0.0], maxlen=5), _MARGIN_MS

    @property
    def is_still(self) -> bool:
        return not (self.question or self.gate or self.moves)

    @property
    def ended_by(self) -> str:
        """What has ended it before its time, if anything has."""
        if self.question and self.question.response:
            return "key"
        return "gaze" if self.gate and self.gate.passed else ""

    @property
    def entry(self) -> str:
        return self.question.typed if self.question else ""

    @property
    def lead_ms(self) -> float:
        """How long before a refresh to start drawing: as late as is safe, so that the gaze is fresh."""
        return median(self._draws_ms) + self._margin_ms

    def drawing_took(self, duration_ms: float) -> None:
        self._draws_ms.append(duration_ms)

    def missed_a_refresh(self, frame_ms: float) -> None:
        self._margin_ms = min(self._margin_ms + 1, frame_ms)

    def frame(self, elapsed_ms: float, gaze_px: Point | None) -> Frame:
        picture = self._own_screen(self._trial, elapsed_ms, gaze_px) if self._own_screen else None
        if self._own_screen and not isinstance(picture, Image):
            raise InputError(
                f"The screen {self.phase.show!r} of `screens=` returned {type(picture).__name__}, not a Pillow image."
            )
        self.drawn = Frame(gaze_px, self.entry, picture)
        return self.drawn

"""A display whose clock is a recording's, for the viewer to pause, step and speed up."""

import math

from sketchgaze.experiment.displays.base import Display, Key
from sketchgaze.experiment.scene import STILL, Frame, Scene

KEYS = "Space: pause     Right: step     Up, Down: speed     N: next screen     Escape: quit"
_STEP_MS = 20
_SPEEDS = (1 / 16, 64)


class Playback(Display):
    """Every flip is at its due time on this clock, since the recorded gaze answered the original flip."""

    attended = False

    def __init__(self, inner: Display, start_ms: float) -> None:
        super().__init__(inner.screen, start_ms)
        self._inner, self._clock_ms = inner, start_ms
        self.details = inner.details
        self.speed, self.paused = 1.0, False
        self.skipping = False
        """Time jumps to the next flip."""
        self._keys: list[Key] = []
        self._real_ms, self._steps = inner.now_ms(), 0

    @property
    def step_ms(self) -> float:  # type: ignore[override]
        return math.inf if self.skipping or not self._inner.window else self._inner.frame_ms * self.speed

    def now_ms(self) -> float:
        return self._clock_ms

    def sleep_until(self, time_ms: float) -> None:
        if self._inner.window and not self.skipping:
            self._inner.sleep_until(self._real_ms + (time_ms - self._clock_ms) / self.speed)
            self._real_ms = self._inner.now_ms()
        for key in self._inner.keys():  # noqa: SIM118
            self._press(key.name)
        if self._steps:
            self._steps -= 1
            time_ms = min(time_ms, self._clock_ms + _STEP_MS)
        elif self.paused and not self.skipping:
            return
        self._clock_ms = max(self._clock_ms, time_ms)

    def keys(self) -> list[Key]:
        keys, self._keys = self._keys, []
        return keys

    def prepare(self, scene: Scene) -> None:
        self._inner.prepare(scene)

    def idle(self, gaze_px: tuple[float, float]) -> None:
        self._inner.idle(gaze_px)

    def draw(self, scene: Scene, frame: Frame = STILL) -> None:
        self._inner.draw(scene, frame)

    def flip(self, due_ms: float) -> float:
        self._inner.flip(due_ms)
        self.skipping = False
        return due_ms

    def close(self) -> None:
        self._inner.close()

    def _press(self, key: str) -> None:
        if key == "space":
            self.paused = not self.paused
        elif key == "right":
            self.paused, self._steps = True, self._steps + 1
        elif key in ("up", "down"):
            self.speed = min(max(self.speed * (2 if key == "up" else 0.5), _SPEEDS[0]), _SPEEDS[1])
        elif key == "n":
            self.skipping = True
        elif key == "escape":
            self._keys.append(Key(key, self._clock_ms))

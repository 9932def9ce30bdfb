"""A display that nobody sees. Its clock jumps ahead instead of sleeping, unless it runs in real time."""

from sketchgaze.experiment.displays.base import Display
from sketchgaze.experiment.scene import STILL, Frame, Scene
from sketchgaze.stimuli.geometry import Screen


class VirtualDisplay(Display):
    attended = False

    def __init__(self, screen: Screen, start_ms: float = 0, *, real_time: bool = False) -> None:
        super().__init__(screen, start_ms)
        if not real_time:
            self.step_ms = 10_000
        self.details = {"display": "virtual"}
        self._real_time = real_time
        self._clock_ms = start_ms

    def now_ms(self) -> float:
        return super().now_ms() if self._real_time else self._clock_ms

    def sleep_until(self, time_ms: float) -> None:
        if self._real_time:
            super().sleep_until(time_ms)
        self._clock_ms = max(self._clock_ms, time_ms)

    def draw(self, scene: Scene, frame: Frame = STILL) -> None:
        """There is nothing to draw on."""

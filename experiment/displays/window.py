"""The PsychoPy window."""

import gc
import os
import sys
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from statistics import median
from typing import Any, Literal

import numpy as np
from PIL import Image

from sketchgaze.errors import InputError
from sketchgaze.experiment.displays.artwork import artwork, background, gaze_cursor
from sketchgaze.experiment.displays.base import Display
from sketchgaze.experiment.scene import Scene
from sketchgaze.protocols.model import Appearance
from sketchgaze.stimuli.geometry import Rect, Screen

Fit = Literal["exact", "within", "shrink"]
"""The monitor must be the rig's screen; or hold it pixel for pixel; or may be smaller, where nobody is measured."""

_TEST_FLIPS = 30
_FASTEST_FRAME_MS = 1.9  # 500 Hz.


def pixel_scale(screen: Screen, window_px: tuple[int, int], buffer_px: tuple[int, int], fit: Fit) -> float:
    """Buffer pixels for each pixel of the rig. On a HiDPI monitor the rig may state either of its two sizes."""
    rig_px = (screen.width_px, screen.height_px)
    if rig_px in (window_px, buffer_px):
        return buffer_px[0] / rig_px[0]
    room = min(buffer_px[0] / rig_px[0], buffer_px[1] / rig_px[1])
    if fit == "shrink" or (fit == "within" and room >= 1):
        return min(room, 1)
    problem = "is too small for" if room < 1 else "differs from"
    raise InputError(
        f"The {buffer_px[0]}×{buffer_px[1]} px monitor {problem} the rig's {rig_px[0]}×{rig_px[1]} px screen. Set the "
        "monitor to that size, with no display scaling, or give its true `screen_px` and `screen_number` in a rig file "
        "(`rig=`)."
    )


class WindowDisplay(Display):
    draw_lead_ms = 150
    reading_ms = 1200

    def __init__(
        self,
        screen: Screen,
        look: Appearance,
        start_ms: float = 0,
        *,
        screen_number: int = 0,
        fit: Fit = "exact",
        attended: bool = True,
        pointer: bool = False,
        cursor: bool = False,
    ) -> None:
        super().__init__(screen, start_ms)
        self.attended, self._look = attended, look
        self.window = _open_window(screen, look, screen_number)
        self._painter = ThreadPoolExecutor(1)
        try:
            self._scale = pixel_scale(screen, tuple(self.window.clientSize), tuple(self.window.frameBufferSize), fit)
        except InputError:
            self.close()
            raise
        from psychopy import __version__, event

        self._mouse = event.Mouse(visible=pointer, win=self.window)
        self._painting: dict[Scene, Future[tuple[Image.Image, Rect] | None]] = {}
        self._uploaded: dict[Scene, Any] = {}
        self._scene = self._drawn = Scene("blank")
        self._patches = self._photodiode_patches()
        # The first texture is slow to make, so the cursor is made even where it is not shown.
        dot = gaze_cursor(screen)
        self._cursor, self._shows_cursor, self._cursor_ms = self._texture(dot, Rect(0, 0, *dot.size)), cursor, 0.0
        self._cursor.draw()
        self._swaps_ms = deque([0.0], maxlen=9)
        self._measure_refresh()
        self.details = {"display": "window", "psychopy_version": __version__, "vsync": self.vsync}
        if self.vsync:
            self.details["refresh_hz"] = round(1000 / self.frame_ms, 2)
        gc.freeze()  # A full collection of PsychoPy's objects would take several frames.

    def keys(self) -> list[str]:
        from psychopy import event

        return event.getKeys()

    def pointer_px(self) -> tuple[float, float]:
        self.window.units = "norm"  # A vendor's calibration changes them.
        x, y = self._mouse.getPos() * self.window.frameBufferSize / (2 * self._scale)
        return self.screen.centre_px[0] + x, self.screen.centre_px[1] - y

    def prepare(self, scene: Scene) -> None:
        if scene not in self._painting and scene not in self._uploaded:
            self._painting[scene] = self._painter.submit(artwork, scene, self.screen, self._look)

    def idle(self, gaze_px: tuple[float, float]) -> None:
        ready = next((scene for scene, work in self._painting.items() if work.done()), None)
        if ready:
            self._upload(ready)
        elif self._shows_cursor and self.now_ms() - self._cursor_ms > self.frame_ms:
            self._paint(self._scene, gaze_px)
            self.window.flip()
            self._cursor_ms = self.now_ms()

    def draw(self, scene: Scene) -> None:
        self._paint(scene, (np.nan, np.nan))
        self._drawn = scene

    def flip(self, due_ms: float) -> float:
        called_ms = self.now_ms()
        self.window.flip(clearBuffer=False)  # It returns once the buffers are swapped.
        flip_ms = self.now_ms()
        if not self.vsync:
            self._swaps_ms.append(flip_ms - called_ms)
            self.flip_lead_ms = median(self._swaps_ms)
        if self._scene is not self._drawn:
            self._uploaded.pop(self._scene, None)
        self._scene = self._drawn
        return flip_ms

    def flip_intervals_ms(self, count: int, pause_ms: float = 0) -> np.ndarray:
        times_ms = []
        for _ in range(count + 1):
            self.sleep_until(self.now_ms() + pause_ms)
            self.window.flip()
            times_ms.append(self.now_ms())
        return np.diff(times_ms)

    def close(self) -> None:
        self._painter.shutdown(cancel_futures=True)
        self._uploaded, self._patches, self._cursor = {}, {}, None  # Textures must go before their window.
        self.window.close()

    def _measure_refresh(self) -> None:
        """Flips are tied to the refresh if they keep their even pace when there is a pause between them."""
        frame_ms = float(np.median(self.flip_intervals_ms(_TEST_FLIPS)))
        paused_ms = self.flip_intervals_ms(_TEST_FLIPS, pause_ms=frame_ms / 3)
        self.vsync = frame_ms > _FASTEST_FRAME_MS and bool(np.mean(np.abs(paused_ms / frame_ms - 1) < 0.1) > 0.7)
        if self.vsync:
            self.frame_ms, self.flip_lead_ms = frame_ms, frame_ms / 2

    def _paint(self, scene: Scene, gaze_px: tuple[float, float]) -> None:
        from pyglet.gl import glFinish

        if scene not in self._uploaded:
            self.prepare(scene)
            self._upload(scene)
        self.window.color = background(scene, self._look)
        self.window.clearBuffer()
        for texture in (self._uploaded[scene], self._patches.get(scene.show == "stimulus")):
            if texture:
                texture.draw()
        if np.isfinite(gaze_px).all():
            self._cursor.pos = self._normalised(*gaze_px)
            self._cursor.draw()
        glFinish()  # So that the flip has nothing left to wait for.

    def _upload(self, scene: Scene) -> None:
        art = self._painting.pop(scene).result()
        self._uploaded[scene] = art and self._texture(*art)

    def _texture(self, image: Image.Image, rect: Rect) -> Any:
        from psychopy.visual.image import ImageStim

        # Normalised units mean the same on every system; PsychoPy's pixels differ on HiDPI monitors.
        return ImageStim(
            self.window,
            image,
            units="norm",
            pos=self._normalised(rect.left_px + rect.width_px / 2, rect.top_px + rect.height_px / 2),
            size=2 * self._scale * np.array(rect[2:]) / self.window.frameBufferSize,
            interpolate=self._scale < 1,
            autoLog=False,
        )

    def _normalised(self, x_px: float, y_px: float) -> np.ndarray:
        from_centre_px = np.array([x_px - self.screen.centre_px[0], self.screen.centre_px[1] - y_px])
        return 2 * self._scale * from_centre_px / self.window.frameBufferSize

    def _photodiode_patches(self) -> dict[bool, Any]:
        """White while a sketch is shown, and black otherwise."""
        corner, side = self._look.photodiode, self._look.photodiode_px
        if corner == "none":
            return {}
        left = 0 if corner.endswith("left") else self.screen.width_px - side
        top = 0 if corner.startswith("top") else self.screen.height_px - side
        return {
            lit: self._texture(
                Image.new("RGBA", (side, side), "white" if lit else "black"), Rect(left, top, side, side)
            )
            for lit in (True, False)
        }


def has_screen() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY"))


def _open_window(screen: Screen, look: Appearance, screen_number: int) -> Any:
    if not has_screen():
        raise InputError('There is no screen (DISPLAY is not set). Use `display="virtual"`, or run under xvfb-run.')
    from psychopy import logging

    logging.console.setLevel(logging.ERROR)  # It warns of a monitor profile, which the rig file replaces.
    import pyglet
    from psychopy.visual.window import Window

    monitors = len(pyglet.canvas.get_display().get_screens())
    if screen_number >= monitors:
        raise InputError(
            f"The rig's `screen_number` is {screen_number}, but the monitors here are 0 to {monitors - 1}."
        )
    return Window(
        (screen.width_px, screen.height_px),
        screen=screen_number,
        fullscr=True,
        allowGUI=False,
        units="norm",
        colorSpace="rgb255",
        color=look.background,
        checkTiming=False,
        autoLog=False,
    )

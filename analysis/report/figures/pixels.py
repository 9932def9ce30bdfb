"""Maps and sketches as pictures, and many pictures as one."""

from functools import cache

import matplotlib as mpl
import numpy as np
from PIL import Image

from sketchgaze.analysis.report.figures.canvas import Canvas
from sketchgaze.analysis.report.style import LINE, MUTED

DIVERGING, SEQUENTIAL = "RdBu_r", "YlOrRd"  # ColorBrewer's, both colour-blind safe.
PAPER = np.full(3, 255, np.uint8)


def coloured(shares: np.ndarray, scheme: str) -> np.ndarray:
    """RGB bytes for values from 0 to 1."""
    return _colours(scheme).take((np.clip(np.nan_to_num(shares), 0, 1) * 255 + 0.5).astype(np.uint8), axis=0)


@cache
def _colours(scheme: str) -> np.ndarray:
    """A sequential scheme starts from white, to keep the paper clean."""
    colours = mpl.colormaps[scheme](np.linspace(0, 1, 256))[:, :3]
    if scheme != DIVERGING:
        colours = 1 - (1 - colours) * np.minimum(np.linspace(0, 10, 256), 1)[:, None]
    return (colours * 255).round().astype(np.uint8)


def inked(picture: np.ndarray, ink: np.ndarray) -> np.ndarray:
    """RGB bytes under `ink`, which is from 0 to 1 for each pixel or for each of its three colours."""
    return (picture * (1 - np.atleast_3d(ink)) + 0.5).astype(np.uint8)


def is_drawing(ink: np.ndarray) -> bool:
    """Whether it is mostly white paper, on which colours and thin lines show. A photograph is not."""
    return bool((np.atleast_3d(ink)[::4, ::4].max(axis=2) < 0.2).mean() > 0.6)


def resized(values: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    if values.ndim == 3:
        return np.dstack([resized(colour, size_px) for colour in np.moveaxis(values, 2, 0)])
    return np.asarray(Image.fromarray(values.astype(np.float32)).resize(size_px, Image.Resampling.BILINEAR))


def fitted(size: tuple[float, float], box_px: tuple[int, int]) -> tuple[int, int]:
    scale = min(box_px[0] / size[0], box_px[1] / size[1])
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


class Mosaic:
    """Pictures pasted into one image, which is smaller and quicker than many."""

    def __init__(self, px_per_mm: float) -> None:
        self.px_per_mm = px_per_mm
        self._pictures: list[tuple[int, int, np.ndarray]] = []

    def add(self, picture: np.ndarray, left_mm: float, top_mm: float) -> tuple[float, float, float, float]:
        """Returns the left, top, width and height, in mm, of where it went."""
        left, top = round(left_mm * self.px_per_mm), round(top_mm * self.px_per_mm)
        self._pictures.append((left, top, picture))
        mm = 1 / self.px_per_mm
        return left * mm, top * mm, picture.shape[1] * mm, picture.shape[0] * mm

    def draw(self, canvas: Canvas) -> None:
        boxes = np.array([(x, y, x + picture.shape[1], y + picture.shape[0]) for x, y, picture in self._pictures])
        width, height = boxes[:, 2:].max(axis=0)
        whole = np.full((height, width, 3), 255, np.uint8)
        for (left, top, right, bottom), (_, _, picture) in zip(boxes, self._pictures, strict=True):
            whole[top:bottom, left:right] = picture
        canvas.image(whole, 0, 0, width / self.px_per_mm, height / self.px_per_mm)
        canvas.frames(list(boxes / self.px_per_mm), LINE, 0.5)


def colour_bar(canvas: Canvas, scheme: str, left: float, top: float, ticks: list[str], label: str) -> float:
    """A bar with `ticks` spread evenly along it. Returns the y below it."""
    canvas.image(coloured(np.linspace(0, 1, 128)[None], scheme), left, top, 36, 2)
    canvas.frames([(left, top, left + 36, top + 2)], MUTED, 0.4)
    for x, tick in zip(np.linspace(left, left + 36, len(ticks)), ticks, strict=True):
        canvas.text(x, top + 3.8, tick, colour=MUTED, ha="center")
    canvas.text(left + 41, top + 1, label)
    return top + 6

"""What a canvas holds, for the SVG and the PDF to be written from. Lengths are in points, with y down."""

from functools import cache
from typing import NamedTuple

import numpy as np
from isal import isal_zlib
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path as Outline
from matplotlib.transforms import Affine2D

_DASHES = {"-": (), "--": (3.7, 1.6), "-.": (6.4, 1.6, 1, 1.6), ":": (1, 1.65)}


class Paint(NamedTuple):
    """Colours are `#rrggbb`, or "" for none."""

    stroke: str = ""
    width_pt: float = 0.0
    fill: str = ""
    fill_opacity: float = 1.0
    linestyle: str = "-"
    capstyle: str = "butt"

    @property
    def dashes_pt(self) -> list[float]:
        return [self.width_pt * length for length in _DASHES[self.linestyle]]


class Text(NamedTuple):
    x: float
    y: float
    """On the baseline."""
    text: str
    families: tuple[str, ...]
    size_pt: float
    weight: str
    colour: str
    before: float
    """The share of its width that lies before x and y: 0, 0.5 or 1."""
    rotation_deg: float
    """Anticlockwise."""


class Lines(NamedTuple):
    xy: np.ndarray
    starts: np.ndarray
    """Whether each point begins a line."""
    paint: Paint


class Marks(NamedTuple):
    xy: np.ndarray
    marker: str
    size_pt: float
    paint: Paint


class Circles(NamedTuple):
    xy: np.ndarray
    radii_pt: np.ndarray
    paint: Paint


class Picture(NamedTuple):
    pixels: np.ndarray
    """(height, width, 3) bytes."""
    box: tuple[float, float, float, float]
    """Left, top, width and height."""


Shape = Text | Lines | Marks | Circles | Picture


class Sheet(NamedTuple):
    shapes: list[Shape]
    """From back to front."""
    top: float
    width: float
    height: float


@cache
def marker_outline(marker: str, size_pt: float) -> Outline:
    """Around 0, with y up."""
    style = MarkerStyle(marker)
    return style.get_path().transformed(style.get_transform() + Affine2D().scale(size_pt))


def deflated(pixels: np.ndarray) -> bytes:
    """A picture as PNG and PDF both store it without loss. Pillow takes twenty times as long, to save a tenth."""
    rows = pixels.reshape(len(pixels), -1)
    filtered = np.full((len(rows), 1 + rows.shape[1]), 2, np.uint8)  # Filter 2 is the difference from the row above.
    filtered[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    return isal_zlib.compress(filtered.data, 2)

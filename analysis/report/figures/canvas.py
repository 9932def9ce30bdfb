"""A figure as one drawing surface in millimetres, y down.

Artists, axes and layout passes are most of Matplotlib's cost, so a canvas lays itself out and only lists its shapes.
"""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from sketchgaze.analysis.report.figures.fonts import MM_PER_PT, drawable, width_mm
from sketchgaze.analysis.report.figures.shapes import Circles, Lines, Marks, Paint, Picture, Shape, Sheet, Text
from sketchgaze.analysis.report.figures.svg import svg_of
from sketchgaze.analysis.report.style import INK, SMALL_PT, TEXT_PT, WARN, WHITE

_MARK_MM = 4.5
_BEFORE = {"left": 0, "center": 0.5, "right": 1}

Box = tuple[float, float, float, float]
"""Left, top, right and bottom."""


class Symbol(NamedTuple):
    """A marker, or with `marker` "" a line of the given dashes."""

    colour: str
    marker: str = "o"
    filled: bool = True
    dashes: str = "-"


class Canvas:
    """Shapes of a higher `zorder` are in front. Points that are not finite are left out."""

    def __init__(self, width_mm: float) -> None:
        self.width_mm = width_mm
        self.height_mm = 0.0
        """Set by whoever draws, once it is known."""
        self._top_mm = 0.0
        self._shapes: list[tuple[float, Shape]] = []

    def text(
        self,
        x: float,
        y: float,
        text: str,
        size_pt: float = SMALL_PT,
        colour: str = INK,
        ha: str = "left",
        weight: str = "normal",
        rotation: float = 0,
    ) -> None:
        """One line, centred on `y` as its lower-case letters are, so that neighbours share a baseline."""
        drop_pt, turn = size_pt * 0.31, math.radians(rotation)
        x, y = x / MM_PER_PT + drop_pt * math.sin(turn), y / MM_PER_PT + drop_pt * math.cos(turn)
        if text and math.isfinite(x + y):
            self._shapes.append((9, Text(x, y, *drawable(text), size_pt, weight, colour, _BEFORE[ha], rotation)))

    def lines(
        self,
        lines: Sequence[ArrayLike] | np.ndarray,
        colour: str,
        width_pt: float,
        zorder: float = 1,
        linestyle: str = "-",
        capstyle: str = "butt",
    ) -> None:
        """Any number of polylines."""
        self._add_lines(lines, Paint(colour, width_pt, linestyle=linestyle, capstyle=capstyle), zorder)

    def areas(self, outlines: Sequence[ArrayLike], colour: str, opacity: float = 1, zorder: float = 0) -> None:
        self._add_lines(outlines, Paint(fill=colour, fill_opacity=opacity), zorder)

    def boxes(self, boxes: Sequence[Box], colour: str, zorder: float = 0) -> None:
        self.areas(_corners(boxes), colour, zorder=zorder)

    def frames(self, boxes: Sequence[Box], colour: str, width_pt: float) -> None:
        self.lines(_corners(boxes), colour, width_pt, zorder=2, capstyle="round")

    def marks(self, x: ArrayLike, y: ArrayLike, symbol: Symbol, size_pt: float) -> None:
        xy, paint = np.column_stack([x, y]), Paint(symbol.colour, 0.6, symbol.colour if symbol.filled else WHITE)
        if len(xy := xy[np.isfinite(xy).all(axis=1)]):
            self._shapes.append((5, Marks(xy / MM_PER_PT, symbol.marker, size_pt, paint)))

    def circles(self, xy: np.ndarray, diameter_pt: np.ndarray, paint: Paint, zorder: float = 5) -> None:
        if (known := np.isfinite(xy.sum(axis=1) + diameter_pt)).any():
            self._shapes.append((zorder, Circles(xy[known] / MM_PER_PT, diameter_pt[known] / 2, paint)))

    def image(self, pixels: np.ndarray, left: float, top: float, width: float, height: float) -> None:
        """`pixels` are (height, width, 3) bytes."""
        self._shapes.append((0, Picture(pixels, tuple(np.array([left, top, width, height]) / MM_PER_PT))))

    def legend(self, entries: dict[str, Symbol], top: float, left: float = 1.0) -> float:
        """Entries flow from left to right. Returns the y below them."""
        x, y = left, top + 2
        for label, symbol in entries.items():
            room = 5.5 + width_mm(label, SMALL_PT)
            if x > left and x + room > self.width_mm:
                x, y = left, y + 3.2
            if symbol.marker:
                self.marks([x + 2], [y], symbol, 3.6)
            else:
                self.lines([[(x, y), (x + 4, y)]], symbol.colour, 0.8, linestyle=symbol.dashes)
            self.text(x + 5, y, label)
            x += room + 3
        return y + 2.5

    def save(self, stem: Path, pilot_mark: str) -> Markup:
        """Write the PDF and the SVG, and return the SVG for the page."""
        from sketchgaze.analysis.report.figures.pdf import write_pdf  # Slow to import, so only where it is used.

        if pilot_mark:
            self._top_mm = -_MARK_MM
            size_pt = min(TEXT_PT, TEXT_PT * (self.width_mm - 3) / width_mm(pilot_mark, TEXT_PT))
            self.boxes([(0, -_MARK_MM, self.width_mm, -0.5)], "#fff1e3")
            self.text(1, 2 - _MARK_MM, pilot_mark, size_pt, WARN)
        write_pdf(sheet := self._sheet(), Path(f"{stem}.pdf"))
        in_file, on_page = svg_of(sheet, stem.name)
        Path(f"{stem}.svg").write_text(in_file, encoding="utf-8", newline="\n")
        return Markup(on_page)

    def _add_lines(self, lines: Sequence[ArrayLike] | np.ndarray, paint: Paint, zorder: float) -> None:
        # A gap before each line makes its start one more place where the points resume.
        gap = np.full((1, 2), np.nan)
        xy = np.concatenate([gap, *(part for line in lines for part in (gap, np.reshape(line, (-1, 2))))])
        if (known := np.isfinite(xy).all(axis=1)).any():
            self._shapes.append((zorder, Lines(xy[known] / MM_PER_PT, ~np.roll(known, 1)[known], paint)))

    def _sheet(self) -> Sheet:
        shapes = [shape for _, shape in sorted(self._shapes, key=lambda layered: layered[0])]
        return Sheet(shapes, *(mm / MM_PER_PT for mm in (self._top_mm, self.width_mm, self.height_mm - self._top_mm)))


Drawing = tuple[Canvas, str]
"""A canvas and its caption."""


class Drawn(NamedTuple):
    """A figure as part of the page, where a reader can search it for a name."""

    svg: Markup
    caption: str
    width_mm: float


def save_drawing(draw: Callable[[], Drawing], stem: Path, pilot_mark: str) -> Drawn:
    """Write the PDF and the SVG. A notebook's own Matplotlib settings neither reach them nor change."""
    stem.parent.mkdir(exist_ok=True)
    defaults = {name: value for name, value in mpl.rcParamsDefault.items() if name != "backend"}
    with mpl.rc_context(defaults):  # type: ignore[arg-type]
        canvas, caption = draw()
        return Drawn(canvas.save(stem, pilot_mark), caption, canvas.width_mm)


def _corners(boxes: Sequence[Box]) -> list[list[tuple[float, float]]]:
    return [[(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)] for x0, y0, x1, y1 in boxes]

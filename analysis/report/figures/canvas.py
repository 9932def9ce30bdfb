"""A figure as one drawing surface in millimetres, y down.

Axes, ticks and layout passes are most of Matplotlib's cost, so a canvas has one bare axes and lays itself out.
"""

import base64
import io
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Outline
from numpy.typing import ArrayLike
from PIL import Image

from sketchgaze.analysis.report.figures.fonts import drawable, main_family, width_mm, without_layout_tables
from sketchgaze.analysis.report.style import INK, SMALL_PT, TEXT_PT, WARN

_MARK_MM = 4.5
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "sketchgaze", "text.parse_math": False, "pdf.compression": 3}
_LARGE_PICTURE = re.compile(r"data:image/png;base64,([^\"]{100000,})")


class Symbol(NamedTuple):
    """A marker, or with `marker` "" a line of the given dashes."""

    colour: str
    marker: str = "o"
    filled: bool = True
    dashes: str = "-"


class Canvas:
    def __init__(self, width_mm: float) -> None:
        self.width_mm = width_mm
        self.height_mm = 0.0
        """Set by whoever draws, once it is known."""
        self._figure = Figure()
        self._axes = self._figure.add_axes((0, 0, 1, 1))
        self._axes.set_axis_off()
        self._axes.set_autoscale_on(False)
        self._fallback_fonts = False

    def text(self, x: float, y: float, text: str, size_pt: float = SMALL_PT, colour: str = INK, **more: Any) -> None:
        """One line, centred on `y` as its lower-case letters are, so that neighbours share a baseline."""
        shown, families = drawable(text)
        self._fallback_fonts |= len(families) > 1
        drop_mm = 0 if "rotation" in more else size_pt * 0.11
        # A ligature would make the PDF embed its font twice.
        style: dict[str, Any] = {"size": size_pt, "color": colour, "family": families, "fontfeatures": ["-liga"]}
        self._axes.text(x, y + drop_mm, shown, zorder=9, **style | more)

    def lines(self, lines: Sequence[ArrayLike] | np.ndarray, colour: str, width_pt: float, **more: Any) -> None:
        """Any number of polylines, as one path."""
        if len(lines):
            style = {"edgecolor": colour, "linewidth": width_pt, "fill": False, "joinstyle": "round"}
            self._axes.add_artist(PathPatch(_joined(lines), clip_on=False, **style | more))

    def boxes(self, boxes: Sequence[tuple[float, float, float, float]], colour: str, **more: Any) -> None:
        """Filled rectangles, each as left, top, right, bottom."""
        corners = [[(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)] for x0, y0, x1, y1 in boxes]
        self.lines(corners, "none", 0, **{"fill": True, "facecolor": colour, "zorder": 0} | more)

    def marks(self, x: ArrayLike, y: ArrayLike, symbol: Symbol, size_pt: float) -> None:
        face = symbol.colour if symbol.filled else "white"
        style = {"marker": symbol.marker, "ms": size_pt, "mec": symbol.colour, "mfc": face, "mew": 0.6}
        self._axes.add_artist(Line2D(x, y, ls="", clip_on=False, zorder=5, **style))  # type: ignore[arg-type]

    def circles(self, x: ArrayLike, y: ArrayLike, diameter_pt: np.ndarray, **more: Any) -> None:
        self._axes.scatter(x, y, diameter_pt**2, clip_on=False, zorder=5, **more)

    def image(self, pixels: np.ndarray, left: float, top: float, width: float, height: float) -> None:
        extent = (left, left + width, top + height, top)
        self._axes.imshow(pixels, extent=extent, interpolation="none", aspect="auto", clip_on=False, zorder=0)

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

    def save(self, stem: Path, pilot_mark: str) -> str:
        """Write the PDF and the SVG, and return the SVG."""
        top = -_MARK_MM if pilot_mark else 0
        if pilot_mark:
            size_pt = min(TEXT_PT, TEXT_PT * (self.width_mm - 3) / width_mm(pilot_mark, TEXT_PT))
            self.boxes([(0, top, self.width_mm, -0.5)], "#fff1e3")
            self.text(1, top + 2, pilot_mark, size_pt, WARN)
        self._figure.set_size_inches(self.width_mm / 25.4, (self.height_mm - top) / 25.4)
        self._axes.set(xlim=(0, self.width_mm), ylim=(self.height_mm, top))
        # Journals want TrueType, but Matplotlib embeds the OpenType fonts of many scripts validly only as Type 3.
        with mpl.rc_context({"pdf.fonttype": 3 if self._fallback_fonts else 42}), without_layout_tables():
            self._figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})
        path = Path(f"{stem}.svg")
        self._figure.savefig(path, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        # The reader's machine may lack our font.
        named = f"font-family: '{main_family()}'"
        svg = path.read_text(encoding="utf-8").replace(named, f"{named}, Arial, Helvetica, sans-serif")
        svg = re.sub(r' style="image-rendering[^"]*"', "", svg)  # It would break up thin lines in a shrunken picture.
        path.write_text(svg, encoding="utf-8")
        return svg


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
    with mpl.rc_context(defaults | _SETTINGS):  # type: ignore[arg-type]
        canvas, caption = draw()
        svg = canvas.save(stem, pilot_mark)
    # Matplotlib has escaped the text, but its style and group ids would leak into the page.
    svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], count=1, flags=re.DOTALL)
    svg = re.sub(r"\n +", "\n", re.sub(r'<g id="[^"]*"', "<g", svg))
    return Drawn(Markup(_LARGE_PICTURE.sub(_as_jpeg, svg)), caption, canvas.width_mm)


def _as_jpeg(png: re.Match[str]) -> str:
    """A fraction of the size. The figure's own files stay lossless."""
    packed = io.BytesIO()
    Image.open(io.BytesIO(base64.b64decode(png[1]))).convert("RGB").save(packed, "JPEG", quality=90, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(packed.getvalue()).decode()


def _joined(lines: Sequence[ArrayLike] | np.ndarray) -> Outline:
    parts = [np.asarray(line, float) for line in lines]
    codes = np.full(sum(map(len, parts)), Outline.LINETO, Outline.code_type)
    codes[np.cumsum([0, *map(len, parts[:-1])])] = Outline.MOVETO
    outline = Outline(np.concatenate(parts), codes)
    outline.should_simplify = False
    return outline

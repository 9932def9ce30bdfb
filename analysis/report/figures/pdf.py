"""A sheet as PDF, through Matplotlib's renderer. This module takes longer to import than a small study to draw."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from fontTools import subset
from fontTools.ttLib import TTFont
from matplotlib.backends.backend_pdf import GraphicsContextPdf, Name, PdfFile, RendererPdf
from matplotlib.colors import to_rgba
from matplotlib.path import Path as Outline
from matplotlib.text import Text as Typesetting
from matplotlib.transforms import Affine2D
from PIL import Image

from sketchgaze.analysis.report.figures.fonts import font_of, width_pt
from sketchgaze.analysis.report.figures.shapes import (
    Circles,
    Lines,
    Marks,
    Paint,
    Picture,
    Shape,
    Sheet,
    Text,
    deflated,
    marker_outline,
)

_NO_LIGATURES = Typesetting(fontfeatures=["-liga"])  # One would make the PDF embed its font twice.
# `_File` and `_outlines_only` save time by relying on the insides of this release. Any other goes its own slower way.
_KNOWN_RELEASE = (3, 11)


class _File(PdfFile):
    def _writeImg(self, data: np.ndarray, id: int, *_: object) -> None:
        """As Matplotlib's, with our quicker compression."""
        height, width, _colours = data.shape
        image = {"Type": Name("XObject"), "Subtype": Name("Image"), "Width": width, "Height": height}
        image |= {"ColorSpace": Name("DeviceRGB"), "BitsPerComponent": 8}
        self.beginStream(id, self.reserveObject(), image, png={"Predictor": 10, "Colors": 3, "Columns": width})
        self.write(deflated(data))
        self.endStream()


def write_pdf(sheet: Sheet, path: Path) -> None:
    # Journals want TrueType, but Matplotlib embeds the OpenType fonts of many scripts validly only as Type 3.
    kind = 3 if any(isinstance(shape, Text) and len(shape.families) > 1 for shape in sheet.shapes) else 42
    # It reads the PostScript setting too, and at 3 would embed a font once more for a minus sign.
    settings = mpl.rc_context({"pdf.fonttype": kind, "ps.fonttype": kind, "pdf.compression": 3})
    known = mpl.__version_info__[:2] == _KNOWN_RELEASE
    with settings, _outlines_only() if known else nullcontext(), path.open("wb") as stream:
        file = (_File if known else PdfFile)(stream, {"CreationDate": None})
        file.newPage(sheet.width / 72, sheet.height / 72)
        renderer = RendererPdf(file, 72, sheet.height / 72, sheet.width / 72)
        upright = Affine2D().scale(1, -1).translate(0, sheet.top + sheet.height)
        for shape in sheet.shapes:
            _draw(renderer, shape, upright)
        renderer.finalize()
        file.finalize()


def _draw(renderer: Any, shape: Shape, upright: Affine2D) -> None:
    match shape:
        case Text(x, y, text, families, size_pt, weight, colour, before, rotation_deg):
            back, turn = before and before * width_pt(text, families, size_pt, weight), math.radians(rotation_deg)
            x, y = upright.transform_affine((x - back * math.cos(turn), y + back * math.sin(turn)))
            font = font_of(families, size_pt, weight)
            renderer.draw_text(_pen(renderer, Paint(colour)), x, y, text, font, rotation_deg, mtext=_NO_LIGATURES)
        case Lines(xy, starts, paint):
            outline = Outline(xy, np.where(starts, Outline.MOVETO, Outline.LINETO))
            outline.should_simplify = False
            renderer.draw_path(_pen(renderer, paint), outline, upright, _fill(paint))
        case Marks(xy, marker, size_pt, paint):
            outline = marker_outline(marker, size_pt)
            renderer.draw_markers(_pen(renderer, paint), outline, Affine2D(), Outline(xy), upright, _fill(paint))
        case Circles(xy, radii_pt, paint):
            circle = Outline.unit_circle()
            points = xy[:, None] + radii_pt[:, None, None] * circle.vertices
            outline = Outline(points.reshape(-1, 2), np.tile(np.asarray(circle.codes), len(xy)))
            renderer.draw_path(_pen(renderer, paint), outline, upright, _fill(paint))
        case Picture(pixels, (left, top, width, height)):
            x, y = upright.transform_affine((left, top + height))
            rgba = np.asarray(Image.fromarray(pixels).convert("RGBA"))
            renderer.draw_image(_pen(renderer, Paint()), x, y, rgba[::-1], Affine2D().scale(width, height))


def _pen(renderer: RendererPdf, paint: Paint) -> GraphicsContextPdf:
    pen = renderer.new_gc()
    pen.set_foreground(paint.stroke or "black")
    pen.set_linewidth(paint.width_pt)
    pen.set_dashes(0, paint.dashes_pt or None)
    pen.set_capstyle(paint.capstyle)
    return pen


def _fill(paint: Paint) -> tuple[float, ...] | None:
    return to_rgba(paint.fill, paint.fill_opacity) if paint.fill else None


@contextmanager
def _outlines_only() -> Iterator[None]:
    """Embed fonts without their glyphs' names and the tables for placing them. A PDF has already placed each by number.

    Reading those is most of the time that a PDF takes, and Matplotlib has no setting for it.
    """
    load_font = subset.load_font

    def load_outlines(path: str, options: subset.Options, *_: object, **__: object) -> TTFont:
        font = load_font(path, options, dontLoadGlyphNames=True)
        font.setGlyphOrder([".notdef", *map(str, range(1, font["maxp"].numGlyphs))])
        for table in {"GDEF", "GPOS", "GSUB", "MATH", "kern"}.intersection(font.keys()):
            del font[table]
        return font

    subset.load_font = load_outlines
    try:
        yield
    finally:
        subset.load_font = load_font

"""A sheet as SVG, in which text stays text."""

import base64
import io
import struct
import zlib
from collections.abc import Iterator
from functools import cache

import numpy as np
from markupsafe import escape
from matplotlib.path import Path as Outline
from PIL import Image

from sketchgaze.analysis.report.figures.fonts import main_family
from sketchgaze.analysis.report.figures.shapes import (
    Circles,
    Lines,
    Marks,
    Paint,
    Picture,
    Sheet,
    Text,
    deflated,
    marker_outline,
)

_ANCHORS = {0: "", 0.5: ' text-anchor="middle"', 1: ' text-anchor="end"'}
_COMMANDS = {Outline.MOVETO: "M", Outline.LINETO: "L", Outline.CURVE3: "Q", Outline.CURVE4: "C"}
_LARGE_PICTURE_BYTES = 75_000


def svg_of(sheet: Sheet, name: str) -> tuple[str, str]:
    """For a file of its own, and for the page, where large pictures are JPEGs. `name` keeps its ids apart there."""
    width, height, markers = f"{sheet.width:.2f}", f"{sheet.height:.2f}", dict[tuple[str, float], str]()
    body, lighter = [], {}
    for shape in sheet.shapes:
        match shape:
            case Text():
                body.append(_text(shape))
            case Lines(xy, starts, paint):
                steps = map("{}{:.2f} {:.2f}".format, np.where(starts, "M", "L").tolist(), *xy.T.tolist())
                body.append(f'<path d="{"".join(steps)}" {_painted(paint)}/>')
            case Marks(xy, marker, size_pt, paint):
                used = markers.setdefault((marker, size_pt), f"mark-{escape(name)}-{len(markers)}")
                uses = (f'<use xlink:href="#{used}" x="{x:.2f}" y="{y:.2f}"/>' for x, y in xy.tolist())
                body.append(f"<g {_painted(paint)}>{''.join(uses)}</g>")
            case Circles(xy, radii_pt, paint):
                rows = np.column_stack([xy, radii_pt]).tolist()
                circles = (f'<circle cx="{x:.2f}" cy="{y:.2f}" r="{radius:.2f}"/>' for x, y, radius in rows)
                body.append(f"<g {_painted(paint)}>{''.join(circles)}</g>")
            case Picture(pixels):
                if len(png := _png(pixels)) > _LARGE_PICTURE_BYTES:
                    lighter[len(body)] = _image(shape, "jpeg", _jpeg(pixels))
                body.append(_image(shape, "png", png))
    outlines = (f'<path id="{used}" d="{"".join(_marker_steps(*marker))}"/>' for marker, used in markers.items())
    head = (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'width="{width}pt" height="{height}pt" viewBox="0 {sheet.top:.2f} {width} {height}">'
        f'<defs>{"".join(outlines)}</defs><rect y="{sheet.top:.2f}" width="{width}" height="{height}" fill="#fff"/>'
        f'<g {_font((main_family(),))} font-weight="normal" stroke-linejoin="round">'
    )
    on_page = [lighter.get(place, element) for place, element in enumerate(body)]
    return "\n".join([head, *body, "</g></svg>\n"]), "\n".join([head, *on_page, "</g></svg>"])


def _text(text: Text) -> str:
    x, y = f"{text.x:.2f}", f"{text.y:.2f}"
    more = _ANCHORS[text.before] + f' font-weight="{text.weight}"' * (text.weight != "normal")
    if text.rotation_deg:
        more += f' transform="rotate({-text.rotation_deg:g} {x} {y})"'
    if len(text.families) > 1:
        more += f" {_font(text.families)}"
    return f'<text x="{x}" y="{y}" font-size="{text.size_pt:.3g}" fill="{text.colour}"{more}>{escape(text.text)}</text>'


def _font(families: tuple[str, ...]) -> str:
    """The reader's machine may lack ours."""
    named = ", ".join(f"'{escape(family)}'" for family in families)
    return f'font-family="{named}, Arial, Helvetica, sans-serif"'


@cache
def _painted(paint: Paint) -> str:
    attributes = {
        "fill": paint.fill or "none",
        "fill-opacity": paint.fill_opacity < 1 and paint.fill_opacity,
        "stroke": paint.stroke,
        "stroke-width": round(paint.width_pt, 2),
        "stroke-dasharray": " ".join(f"{length:.2f}" for length in paint.dashes_pt),
        "stroke-linecap": paint.capstyle != "butt" and paint.capstyle,
    }
    return " ".join(f'{name}="{value}"' for name, value in attributes.items() if value)


def _marker_steps(marker: str, size_pt: float) -> Iterator[str]:
    for points, code in marker_outline(marker, size_pt).iter_segments(simplify=False):
        places = " ".join(f"{x:.3f} {-y:.3f}" for x, y in np.reshape(points, (-1, 2)))
        yield "Z" if code == Outline.CLOSEPOLY else _COMMANDS[code] + places


def _image(picture: Picture, kind: str, packed: bytes) -> str:
    box = 'x="{:.3f}" y="{:.3f}" width="{:.3f}" height="{:.3f}"'.format(*picture.box)
    data = base64.b64encode(packed).decode()
    return f'<image {box} preserveAspectRatio="none" xlink:href="data:image/{kind};base64,{data}"/>'


def _png(pixels: np.ndarray) -> bytes:
    header = struct.pack(">2I5B", pixels.shape[1], pixels.shape[0], 8, 2, 0, 0, 0)  # RGB, 8 bits each.
    chunks = (b"IHDR" + header, b"IDAT" + deflated(pixels), b"IEND")
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def _jpeg(pixels: np.ndarray) -> bytes:
    Image.fromarray(pixels).save(packed := io.BytesIO(), "JPEG", quality=90, subsampling=0)
    return packed.getvalue()

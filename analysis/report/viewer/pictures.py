"""The stimuli as small images, and their part contours as rings."""

import io
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial

import numpy as np
import shapely
from PIL import Image

from sketchgaze.analysis.report.viewer.packing import (
    MAX_PROBES,
    as_text,
    best_that_fits,
    deflated_runs,
    pack,
    spread,
    while_room,
)
from sketchgaze.errors import InputError
from sketchgaze.stimuli.contours import Contours
from sketchgaze.stimuli.thumbnails import SIDE_PX, Thumbnails

# The longer side in pixels, and the bits per pixel of a line drawing. Fewer grays cost less time than a smaller size.
_QUALITIES = ((SIDE_PX[1], 4), *((side_px, 2) for side_px in (SIDE_PX[1], 512, 384, 320, 256, 224, 192, 160, 128)))
_CONTOUR_STEPS = 1000


def picture_lines(stimuli: Sequence[str], images: Thumbnails, budget_bytes: float) -> tuple[list[str], int]:
    """A line for each stimulus, "" if it has no room or is unreadable; and the longest side of any."""
    sides_px = [0]

    @lru_cache(MAX_PROBES)
    def load(at: int) -> tuple[Image.Image, bool]:
        image, drawn = _loaded(images[stimuli[at]])
        sides_px.append(max(image.size))
        return image, drawn

    makers: list[Callable[[int], str]] = [partial(_picture, load, *quality) for quality in _QUALITIES]
    chosen, lines = best_that_fits(spread(len(stimuli)), makers, budget_bytes)
    return lines, min(_QUALITIES[chosen][0], max(sides_px))


def _loaded(image: Image.Image) -> tuple[Image.Image, bool]:
    """The image, and whether it is a line drawing: gray, mostly white, and with next to no shading."""
    if image.mode == "RGB" and not np.ptp(np.asarray(image.resize((64, 64), Image.Resampling.BOX)), axis=2).any():
        image = image.convert("L")
    share = np.array(image.resize((64, 64), Image.Resampling.NEAREST).histogram()) / 64**2
    drawn = image.mode == "L" and share[240:].sum() > 0.7 and share[40:240].sum() < 0.15
    return image, bool(drawn)


def _picture(load: Callable[[int], tuple[Image.Image, bool]], side_px: int, bits: int, at: int) -> str:
    try:
        image, drawn = load(at)
    except InputError:  # An analysis that needs the image has said so. The others must not fail for it.
        return ""
    if (scale := side_px / max(image.size)) < 1:
        size_px = max(1, round(image.width * scale)), max(1, round(image.height * scale))
        image = image.resize(size_px, Image.Resampling.HAMMING)
    if drawn:
        return _drawing(image, bits)
    image.save(file := io.BytesIO(), "WEBP", quality=65, method=1)
    return as_text(file.getvalue())


def _drawing(image: Image.Image, bits: int) -> str:
    """`width,height,bits,tiles`. A tile is a byte with the ink of 2×1 or 2×2 pixels. It is half a PNG's size."""
    gray, black = image.tobytes(), 255
    # Lines fade as an image shrinks, and so few grays would lose them.
    if bits == 2 and len(lines := (pixels := np.frombuffer(gray, np.uint8))[pixels < 231]):
        black = min(255, round(1.7 * (255 - lines.mean())))
    ink = np.frombuffer(gray.translate(_levels(black, bits)), np.uint8).reshape(image.height, image.width)
    if image.height % 2 or image.width % 2:
        ink = np.pad(ink, ((0, image.height % 2), (0, image.width % 2)))
    pairs = ink.view("<u2")
    tiles = (pairs | pairs >> 8 - bits).astype(np.uint8)
    if bits == 2:
        tiles = tiles[::2] | tiles[1::2] << 4
    return f"{image.width},{image.height},{bits},{deflated_runs(tiles.tobytes())}"


@cache
def _levels(black: int, bits: int) -> bytes:
    """The level of ink for each gray, if so much ink as `black` is the darkest."""
    return (np.minimum(np.arange(255, -1, -1) / black, 1) * (2**bits - 1)).round().astype(np.uint8).tobytes()


def contour_lines(stimuli: Sequence[Contours], budget_bytes: float) -> tuple[list[str], list[str]]:
    """The packed contours of each stimulus, "" if they have no room; and the names of the parts."""
    labels: dict[str, int] = {}
    lines = while_room(spread(len(stimuli)), lambda at: _contours(stimuli[at], labels), budget_bytes)
    return lines, list(labels)


def _contours(contours: Contours, labels: dict[str, int]) -> str:
    """The count of parts, and each one's name and a point in it; the count of rings, and each one's part and count of
    points; then the steps in x and y from point to point. Positions are thousandths of the width and height.
    """
    parts = contours.parts
    shapes = np.array([part.shape for part in parts], object)
    polygons, part_of = shapely.get_parts(shapes, return_index=True)
    rings, polygon_of = shapely.get_rings(polygons, return_index=True)
    rings = shapely.simplify(rings, 2 / _CONTOUR_STEPS, preserve_topology=False)
    inside, points = (
        (shapely.get_coordinates(some) * _CONTOUR_STEPS).round() for some in (shapely.point_on_surface(shapes), rings)
    )
    names = [labels.setdefault(part.label, len(labels)) for part in parts]
    of_parts = np.column_stack([names, inside])
    of_rings = np.column_stack([part_of[polygon_of], shapely.get_num_coordinates(rings)])
    steps = np.diff(points, axis=0, prepend=0)
    return pack(np.r_[len(parts), of_parts.ravel(), len(rings), of_rings.ravel(), steps.ravel()])

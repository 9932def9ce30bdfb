"""A sketch with its strokes coloured by part."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from sketchgaze.analysis.parts.fixations import NO_PART
from sketchgaze.errors import InputError
from sketchgaze.stimuli.text import render_text

SIDE_PX = 640
PILOT_MARK = "PILOT DATA: no evidence about people"
UNSEEN = (190, 190, 190)
# Okabe and Ito's colours that show on white, and then Tol's.
_PALETTE = "0072b2 d55e00 009e73 cc79a7 e69f00 000000 56b4e9 882255 999933 332288 44aa99 aa4499".split()  # noqa: SIM905
_WHITE, _BLACK, _WARNING = (255, 255, 255), (0, 0, 0), (163, 60, 0)
_KEY_PX, _LINE_PX, _TEXT_PX, _MOST_LETTERS = 300, 26, 16, 32


def colour_of(part: int) -> tuple[int, ...]:
    return ImageColor.getrgb(f"#{_PALETTE[part]}" if part < len(_PALETTE) else f"hsv({part * 137.5 % 360:.0f},90%,70%)")


def picture(
    darkness: np.ndarray, parts: np.ndarray, names: Sequence[str], xy: np.ndarray, caption: Sequence[str], pilot: bool
) -> Image.Image:
    """The (height, width) ink coloured by a coarser map of `parts`, with the fixations at `xy` as rings and a key."""
    height, width = darkness.shape
    parts = np.asarray(Image.fromarray(parts.astype(np.int32)).resize((width, height), Image.Resampling.NEAREST))
    # NO_PART is −1, and so takes the last colour.
    colours = np.array([*map(colour_of, range(len(names))), UNSEEN], np.uint8)
    shown = np.unique(parts[darkness > 0.15])
    key = [(names[part], colour_of(part)) for part in shown if part != NO_PART]
    key += [("not looked at", UNSEEN)] * (NO_PART in shown)

    top = 2 * _LINE_PX * pilot
    page = Image.new("RGB", (width + _KEY_PX, top + max(height, _LINE_PX * (len(caption) + len(key) + 2))), _WHITE)
    page.paste(Image.fromarray(colours[parts]), (0, top), Image.fromarray(np.uint8(255 * np.sqrt(darkness))))
    pen = ImageDraw.Draw(page)
    for x, y in xy * (width, height):
        pen.circle((x, y + top), 3, outline=(110, 110, 110))
    if pilot:
        pen.rectangle((0, 0, page.width, top - 12), _WARNING)
        page.paste(render_text(PILOT_MARK, _TEXT_PX + 2, page.size, _WHITE, _WARNING), (12, 8))
    for line, text in enumerate(caption):
        page.paste(_lettered(text), (width + 12, top + _LINE_PX * line + 12))
    for line, (name, colour) in enumerate(key, len(caption) + 1):
        y = top + _LINE_PX * line + 12
        pen.rectangle((width + 12, y + 6, width + 36, y + 14), colour)
        page.paste(_lettered(name), (width + 44, y))
    return page


@lru_cache(maxsize=256)
def _lettered(text: str) -> Image.Image:
    text = " ".join(text.split())
    text = text if len(text) <= _MOST_LETTERS else f"{text[: _MOST_LETTERS - 1]}…"
    try:
        return render_text(text, _TEXT_PX, (100 * _KEY_PX, 4 * _LINE_PX), _BLACK, _WHITE)
    except InputError:  # No font here has these letters, which is no reason to lose the result.
        return _lettered(ascii(text)[1:-1])

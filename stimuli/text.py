"""Text in any script as a picture, so that every display shows the same and nothing is drawn as boxes."""

import math
import unicodedata

from PIL import Image

from sketchgaze.errors import InputError, notice
from sketchgaze.stimuli.qt import call_qt

Colour = tuple[int, int, int]
MIN_HEIGHT_PX = 10


def check_text(text: str, font: str = "") -> None:
    """Raise InputError if the font is not installed, or no font on this machine has one of the characters."""
    call_qt("check_glyphs", _paragraphs(text), font)


def render_text(
    text: str, height_px: float, max_size_px: tuple[int, int], colour: Colour, background: Colour, font: str = ""
) -> Image.Image:
    """Wrapped and centred lines, on an RGB image just large enough for them and at most `max_size_px`.

    `height_px` is the font's size (its em). Text that does not fit is drawn smaller, with a notice; if that takes
    less than half the size or `MIN_HEIGHT_PX`, it is refused. `font` is an installed family to use where it can.
    """
    check_text(text, font)
    asked_px = em_px = max(1, round(height_px))
    while not (pixels := call_qt("draw_text", _paragraphs(text), font, em_px, max_size_px, colour, background)):
        em_px = math.floor(em_px * 0.93)
        if em_px < max(MIN_HEIGHT_PX, asked_px / 2):
            raise InputError(
                f"The text {text[:40]!r}… does not fit into {max_size_px[0]}×{max_size_px[1]} px. Shorten it, or "
                "lower its height under [appearance] in the protocol."
            )
    if em_px < asked_px:
        notice(f"The text {text[:40]!r}… is drawn {em_px} px high instead of {asked_px} px, so that it fits.")
    return Image.frombytes("RGB", *pixels, "raw", "RGBX")


def _paragraphs(text: str) -> list[str]:
    text = unicodedata.normalize("NFC", text).replace("\t", " ")
    return [line.strip() for line in text.strip().splitlines() or [""]]

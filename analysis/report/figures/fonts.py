"""Fonts in which any name that a user chose can be drawn.

Matplotlib falls back glyph by glyph, but only through the families that it is given, so these are looked up here.
"""

import textwrap
import unicodedata
from contextlib import suppress
from functools import cache

from matplotlib.font_manager import FontProperties, findSystemFonts, fontManager, get_font
from matplotlib.textpath import text_to_path

MM_PER_PT = 25.4 / 72
_PREFERRED = ("Arial", "Liberation Sans", "DejaVu Sans")  # The first two have the same widths; Matplotlib has the last.


@cache
def main_family() -> str:
    installed = set(fontManager.get_font_names())
    return next(name for name in _PREFERRED if name in installed)


@cache
def font_of(families: tuple[str, ...], size_pt: float, weight: str = "normal") -> FontProperties:
    return FontProperties(family=families, size=size_pt, weight=weight, style="normal", stretch="normal")


@cache
def drawable(text: str) -> tuple[str, tuple[str, ...]]:
    """`text` and the font families that cover it. A character that no font has is written as its code point."""
    letters = [(letter, _family_with(letter)) for letter in unicodedata.normalize("NFC", text)]
    shown = "".join(letter if family else f"<U+{ord(letter):04X}>" for letter, family in letters)
    return shown, tuple(dict.fromkeys([main_family(), *(family for _, family in letters if family)]))


@cache
def width_pt(shown: str, families: tuple[str, ...], size_pt: float, weight: str) -> float:
    """Of what `drawable` gave."""
    return text_to_path.get_text_width_height_descent(shown, font_of(families, size_pt, weight), ismath=False)[0]


def width_mm(text: str, size_pt: float) -> float:
    return width_pt(*drawable(text), size_pt, "normal") * MM_PER_PT


def shortened(text: str, room_mm: float, size_pt: float) -> str:
    """`text` without as much of its middle as it takes to fit; names tend to differ at their ends."""
    shown, kept = text, min(len(text), 200)
    while kept > 2 and (len(shown) > 200 or width_mm(shown, size_pt) > room_mm):
        kept = int(kept * 0.9)
        shown = f"{text[: kept - kept // 2]}…{text[len(text) - kept // 2 :]}"
    return shown


def wrapped(name: str, room_mm: float, size_pt: float) -> list[str]:
    """`name` on one line or, if it needs them, on two."""
    if len(name) < 100 and width_mm(name, size_pt) <= room_mm:
        return [name]
    first, *rest = textwrap.wrap(name, len(name) // 2 + 2, break_long_words=False, drop_whitespace=False)
    return [shortened(line.strip(), room_mm, size_pt) for line in (first, "".join(rest)) if line]


@cache
def _family_with(letter: str) -> str | None:
    if unicodedata.category(letter) in ("Cc", "Cs", "Cn"):
        return None
    if get_font(fontManager.findfont(font_of((main_family(),), 10))).get_char_index(ord(letter)):
        return main_family()
    for name, path in _upright_fonts():
        with suppress(OSError, RuntimeError):  # Removed since Matplotlib listed it, or a bitmap font.
            if get_font(path).get_char_index(ord(letter)):
                return name
    return None


@cache
def _upright_fonts() -> list[tuple[str, str]]:
    # Matplotlib lists the fonts once for good, and so misses those installed since.
    for path in sorted(set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}):
        with suppress(OSError, RuntimeError):
            fontManager.addfont(path)
    upright = [font for font in fontManager.ttflist if font.style == "normal" and font.weight in (400, "normal")]
    upright.sort(key=lambda font: ("Sans" not in font.name, font.name))
    return [(font.name, font.fname) for font in upright if "Last Resort" not in font.name]

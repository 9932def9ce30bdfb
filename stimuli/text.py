"""Text in any script as a picture, so that every display shows the same and nothing is drawn as boxes."""

import math
import unicodedata
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import groupby
from typing import Literal

from PIL import Image, ImageDraw, ImageFont, features

from sketchgaze.errors import InputError, notice
from sketchgaze.stimuli.fonts import Face, choose_faces, invisible
from sketchgaze.stimuli.lines import clusters_of, direction_levels, visual_order, wrap

Colour = tuple[int, int, int]
MIN_HEIGHT_PX = 10
_LINE_PITCH = 1.4


@dataclass(frozen=True)
class _Paragraph:
    clusters: list[str]
    faces: list[Face]
    base_level: int
    levels: list[int]


@dataclass(frozen=True)
class _Run:
    text: str
    font: ImageFont.FreeTypeFont
    direction: Literal["ltr", "rtl"] | None

    @property
    def advance_px(self) -> float:
        return self.font.getlength(self.text, direction=self.direction)


def check_text(text: str, font: str = "") -> None:
    """Raise InputError if a character cannot be drawn properly on this machine."""
    _paragraphs(text, font)


def render_text(
    text: str, height_px: float, max_size_px: tuple[int, int], colour: Colour, background: Colour, font: str = ""
) -> Image.Image:
    """Wrapped and centred lines, on an RGB image just large enough for them and at most `max_size_px`.

    `height_px` is the font's size (its em). Text that does not fit is drawn smaller, with a notice; if that takes
    less than half the size or `MIN_HEIGHT_PX`, it is refused. `font` is an installed family to use where it can.
    """
    paragraphs = _paragraphs(text, font)
    asked_px = size_px = max(1, round(height_px))
    while (mask := _draw(paragraphs, size_px, max_size_px)) is None:
        size_px = math.floor(size_px * 0.93)
        if size_px < max(MIN_HEIGHT_PX, asked_px / 2):
            raise InputError(
                f"The text {text[:40]!r}… does not fit into {max_size_px[0]}×{max_size_px[1]} px. Shorten it, or "
                "lower its height under [appearance] in the protocol."
            )
    if size_px < asked_px:
        notice(f"The text {text[:40]!r}… is drawn {size_px} px high instead of {asked_px} px, so that it fits.")
    image = Image.new("RGB", mask.size, background)
    image.paste(colour, mask=mask)
    return image


def _paragraphs(text: str, font: str) -> list[_Paragraph]:
    text = unicodedata.normalize("NFC", text).replace("\t", " ").replace("\xad", "")
    if not features.check("raqm"):
        text = "".join(character for character in text if not invisible(character))
    split = [clusters_of(line.strip()) for line in text.strip().splitlines() or [""]]
    faces = iter(choose_faces([cluster for clusters in split for cluster in clusters], font))
    return [_Paragraph(clusters, [next(faces) for _ in clusters], *direction_levels(clusters)) for clusters in split]


@lru_cache(maxsize=64)
def _font(face: Face, size_px: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(face.path, size_px, face.index)


def _runs(paragraph: _Paragraph, size_px: int, line: range) -> list[_Run]:
    """Stretches of one face and one direction, from left to right."""
    # Raqm orders a line in one face by itself, and also pairs brackets.
    one_face = len({paragraph.faces[at] for at in line}) == 1
    levels = [paragraph.base_level] * len(paragraph.levels) if one_face else paragraph.levels
    runs, run_levels = [], []
    for (face, level), indices in groupby(line, lambda at: (paragraph.faces[at], levels[at])):
        font = _font(face, size_px)
        shaped = font.layout_engine == ImageFont.Layout.RAQM
        text = "".join(paragraph.clusters[at] for at in indices)
        runs.append(_Run(text, font, ("rtl" if level % 2 else "ltr") if shaped else None))
        run_levels.append(level)
    return [runs[at] for at in visual_order(run_levels)]


def _fits(paragraph: _Paragraph, size_px: int, width_px: float, line: range) -> bool:
    return sum(run.advance_px for run in _runs(paragraph, size_px, line)) <= width_px


def _draw(paragraphs: list[_Paragraph], size_px: int, max_size_px: tuple[int, int]) -> Image.Image | None:
    """The ink, or None if it does not fit. Until the end, x counts from the centre."""
    placed: list[tuple[float, int, _Run]] = []
    half_width_px, bottom_px = 1.0, 0
    for paragraph in paragraphs:
        # Ink may overhang a line's ends.
        for line in wrap(paragraph.clusters, partial(_fits, paragraph, size_px, max_size_px[0] - size_px / 2)):
            runs = _runs(paragraph, size_px, line)
            boxes = [run.font.getbbox(run.text, direction=run.direction, anchor="ls") for run in runs]
            # Stacked marks get the room they need, so lines never collide.
            baseline_px = bottom_px + math.ceil(max([size_px, *(-box[1] for box in boxes)]))
            bottom_px = baseline_px + math.ceil(max([size_px * (_LINE_PITCH - 1), *(box[3] for box in boxes)]))
            x_px = -sum(run.advance_px for run in runs) / 2
            for run, box in zip(runs, boxes, strict=True):
                placed.append((x_px, baseline_px, run))
                half_width_px = max(half_width_px, -(x_px + box[0]) + 1, x_px + box[2] + 1)
                x_px += run.advance_px
            if 2 * math.ceil(half_width_px) > max_size_px[0] or bottom_px > max_size_px[1]:
                return None
    mask = Image.new("L", (2 * math.ceil(half_width_px), bottom_px))
    draw = ImageDraw.Draw(mask)
    for x_px, y_px, run in placed:
        draw.text((round(x_px) + mask.width // 2, y_px), run.text, 255, run.font, "ls", direction=run.direction)
    return mask

"""Turns a scene into pixels, with no window."""

from PIL import Image, ImageDraw

from sketchgaze.experiment.scene import Scene
from sketchgaze.protocols.model import Appearance, Colour
from sketchgaze.stimuli.geometry import Rect, Screen
from sketchgaze.stimuli.images import load_image
from sketchgaze.stimuli.text import render_text

TARGET_DEG = 1.0
_TEXT_AREA = 0.85
_OVERSAMPLE = 4


def background(scene: Scene, look: Appearance) -> Colour:
    """All but the gray screen share the sketches' background: a change of brightness would move the pupil."""
    return look.gray if scene.show == "gray" else look.background


def artwork(scene: Scene, screen: Screen, look: Appearance) -> tuple[Image.Image, Rect] | None:
    """What stands on the background, and where."""
    centre_px = scene.target_px or screen.centre_px
    if scene.stimulus and scene.rect:
        image = load_image(scene.stimulus.path, scene.rect[2:])
        return image.convert("RGBA"), scene.rect
    if scene.picture:
        image = scene.picture
    elif scene.target_px:
        image = _mark(round(TARGET_DEG * screen.px_per_degree), look, cross=scene.show == "cross")
    elif scene.text:
        height_px = (look.cue_height_deg if scene.show == "text" else look.text_height_deg) * screen.px_per_degree
        area_px = (round(screen.width_px * _TEXT_AREA), round(screen.height_px * _TEXT_AREA))
        image = render_text(scene.text, round(height_px), area_px, look.text, look.background, look.font)
    else:
        return None
    left_px, top_px = (round(centre - side / 2) for centre, side in zip(centre_px, image.size, strict=True))
    return image.convert("RGBA"), Rect(left_px, top_px, *image.size)


def gaze_cursor(screen: Screen) -> Image.Image:
    side = round(screen.px_per_degree) * _OVERSAMPLE
    image = Image.new("RGBA", (side, side), (213, 94, 0, 0))
    ImageDraw.Draw(image).ellipse((0, 0, side - 1, side - 1), (213, 94, 0, 70), (213, 94, 0, 255), side // 9)
    return image.reduce(_OVERSAMPLE)


def _mark(side_px: int, look: Appearance, *, cross: bool) -> Image.Image:
    """A fixation cross, or a target: a disc with a small centre to look at."""
    side = max(side_px, 4) * _OVERSAMPLE
    image = Image.new("RGB", (side, side), look.background)
    pen, middle = ImageDraw.Draw(image), (side - 1) / 2
    if cross:
        pen.line((0, middle, side, middle), look.text, side // 10)
        pen.line((middle, 0, middle, side), look.text, side // 10)
    else:
        pen.circle((middle, middle), middle, look.text)
        pen.circle((middle, middle), side / 9, look.background)
    return image.reduce(_OVERSAMPLE)

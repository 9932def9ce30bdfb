"""The operator's picture of a validation: each target, the gaze that it drew, and its numbers."""

import math

from PIL import Image, ImageDraw

from sketchgaze.experiment.validation import Measurement
from sketchgaze.protocols.model import Protocol
from sketchgaze.stimuli.geometry import Screen
from sketchgaze.stimuli.text import render_text

_WITHIN, _BEYOND = (0, 114, 178), (213, 94, 0)  # Told apart with any colour vision.


def calibration_picture(
    measurements: list[Measurement], summary: str, keys: str, screen: Screen, protocol: Protocol
) -> Image.Image:
    look, limit_deg = protocol.appearance, protocol.calibration.max_point_error_deg
    image = Image.new("RGB", (screen.width_px, screen.height_px), look.background)
    pen, line_px = ImageDraw.Draw(image), max(8, screen.height_px // 56)

    def write(text: str, x_px: float, top_px: float, colour: tuple[int, int, int]) -> None:
        label = render_text(text, line_px, (screen.width_px, screen.height_px), colour, look.background)
        image.paste(label, (round(x_px - label.width / 2), round(top_px)))

    for measurement in measurements:
        (x, y), radius_px = measurement.target_px, limit_deg * screen.px_per_degree
        colour = _WITHIN if measurement.error_deg <= limit_deg else _BEYOND
        numbers = f"{measurement.error_deg:.2f}°  RMS {measurement.precision_rms_deg:.2f}°  loss {measurement.loss:.0%}"
        towards_centre_px = -radius_px - 2 * line_px if y > screen.centre_px[1] else radius_px + line_px / 3
        write("no valid sample" if math.isnan(measurement.error_deg) else numbers, x, y + towards_centre_px, colour)
        pen.circle((x, y), radius_px, outline=colour, width=2)
        for gaze_x, gaze_y in measurement.gaze_px.clip(-1e4, 1e5):
            pen.circle((gaze_x, gaze_y), 1.5, colour)
        pen.line((x - 8, y, x + 8, y), look.text, 2)
        pen.line((x, y - 8, x, y + 8), look.text, 2)
    # A tracker's own note may be long, or in any script.
    plain = "".join(c if " " <= c <= "~" or c == "°" else "?" for c in summary[:220])
    write(plain, screen.centre_px[0], line_px / 2 if measurements else screen.centre_px[1], look.text)
    write(keys, screen.centre_px[0], screen.height_px - 2.2 * line_px, look.text)
    return image

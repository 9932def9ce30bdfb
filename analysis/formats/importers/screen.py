"""The screen that a file was recorded on, and positions as its pixels."""

from dataclasses import astuple
from pathlib import Path

import numpy as np

from sketchgaze.errors import InputError, notice
from sketchgaze.stimuli.geometry import Floats, Geometry, Screen

_UNKNOWN = Geometry((np.nan, np.nan), (np.nan, np.nan), np.nan)  # type: ignore[arg-type]
_PARTS = {
    "screen_px": ("the screen's size in pixels", "`screen_px=` WIDTHxHEIGHT"),
    "screen_mm": ("the screen's size in mm", "`screen_mm=` WIDTHxHEIGHT"),
    "distance_mm": ("the viewing distance", "`distance_mm=` N"),
}


def missing_geometry(path: Path, geometry: Geometry, needed: tuple[str, ...] = tuple(_PARTS)) -> InputError:
    things, names = zip(*(_PARTS[name] for name in needed if not getattr(geometry, name)), strict=True)
    return InputError(f"{path} does not state {' or '.join(things)}. Give {' '.join(names)}, or `rig=` RIG.toml.")


def stated_screen(path: Path, own: Geometry, given: Geometry) -> Screen:
    """The screen as the user gave it, else as the file states it. What neither does is NaN, never assumed."""
    for name, (thing, _) in _PARTS.items():
        values = getattr(own, name), getattr(given, name)
        if all(values) and values[0] != values[1]:
            stated, used = ("×".join(f"{side:g}" for side in np.ravel(value)) for value in values)
            notice(f"{path} states {thing} as {stated}; using {used}, as given.")
    screen = given.filled_from(own).filled_from(_UNKNOWN).screen()
    assert screen
    if (screen.width_px - screen.height_px) * (screen.width_mm - screen.height_mm) < 0:
        raise InputError(
            f"{path}: the screen would be {screen.width_px}×{screen.height_px} px but {screen.width_mm:g}×"
            f"{screen.height_mm:g} mm, of which one is upright. Give `screen_px=` and `screen_mm=` as WIDTHxHEIGHT."
        )
    return screen


def known_geometry(screen: Screen) -> Geometry:
    """The parts of a `stated_screen` that are not NaN."""
    parts = astuple(Geometry.of(screen))
    return Geometry(*(None if np.isnan(part).any() else part for part in parts))


def check_screen(path: Path, screen: Screen) -> None:
    """Ask for whatever a `stated_screen` lacks."""
    if not (geometry := known_geometry(screen)).screen():
        raise missing_geometry(path, geometry)


def stated_geometry(px: tuple[float, ...] = (), mm: tuple[float, ...] = (), distance_mm: float = 0) -> Geometry:
    """A file's geometry, without the zeros and other placeholders that stand for "unknown"."""
    return Geometry(
        (round(px[0]), round(px[1])) if len(px) == 2 and all(64 <= side <= 32_768 for side in px) else None,
        (float(mm[0]), float(mm[1])) if len(mm) == 2 and min(mm) >= 20 and 100 <= max(mm) <= 20_000 else None,
        float(distance_mm) if 100 <= distance_mm <= 20_000 else None,
    )


def to_pixels(path: Path, x: Floats, y: Floats, unit: str, geometry: Geometry) -> tuple[Floats, Floats]:
    """From the top-left corner, y down. PsychoPy's units (pix, norm, height, cm, deg) count from the centre, y up."""
    if unit == "px":
        return x, y
    if not geometry.screen_px:
        raise missing_geometry(path, geometry)
    width_px, height_px = geometry.screen_px
    if unit == "px-up":
        return x, height_px - y
    if unit == "px-centre":
        return x + width_px / 2, y + height_px / 2
    if unit == "fraction":
        return x * width_px, y * height_px
    scales = {"pix": (1.0, 1.0), "norm": (width_px / 2, height_px / 2), "height": (height_px, height_px)}
    if unit not in scales:
        screen = geometry.screen()
        if not screen:
            raise missing_geometry(path, geometry)
        # PsychoPy's degrees are all as wide as the one at the centre, and its pixels are square.
        unit_mm = 10 if unit == "cm" else np.radians(screen.distance_mm)
        scales[unit] = (unit_mm * width_px / screen.width_mm,) * 2
    return width_px / 2 + x * scales[unit][0], height_px / 2 - y * scales[unit][1]

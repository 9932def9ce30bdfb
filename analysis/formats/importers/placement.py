"""Which stimulus each trial showed, and where on the screen."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from sketchgaze.analysis.formats.importers.parsed import NUMBER
from sketchgaze.analysis.formats.importers.screen import missing_geometry
from sketchgaze.analysis.formats.importers.stimulus_names import Names, short_names
from sketchgaze.errors import InputError, notice
from sketchgaze.stimuli.catalogue import Stimulus
from sketchgaze.stimuli.geometry import Geometry

RECTANGLE = ["left_px", "top_px", "width_px", "height_px"]
RECT_FORMS = "LEFT,TOP,WIDTH,HEIGHT, or WIDTHxHEIGHT at the centre, or screen, centred or fit"


def with_ids(path: Path, trials: pd.DataFrame, catalogue: Mapping[str, Stimulus]) -> pd.DataFrame:
    """Stimuli by their ids. With a catalogue, a trial that showed something else is left without a stimulus."""
    if not catalogue:
        return trials.assign(stimulus=trials["stimulus"].map(short_names(trials["stimulus"].unique())))
    names = Names(catalogue)
    ids = [names.find(*pair) or "" for pair in zip(trials["stimulus"], trials["category"], strict=True)]
    absent = list(
        dict.fromkeys(name for name, found in zip(trials["stimulus"], ids, strict=True) if name and not found)
    )
    examples = ", ".join(map(repr, absent[:3]))
    if not any(ids):
        named = f"are named as in {examples}" if absent else "name no stimulus"
        raise InputError(
            f"{path}: no trial shows one of --stimuli, such as {next(iter(catalogue))!r}; they {named}. Say what each "
            "showed with --trials TABLE.csv, --column stimulus=NAME or --onset-message."
        )
    if absent:
        notice(f"{path}: {len(absent)} names match no single image of --stimuli, and will not be analysed: {examples}.")
    categories = [catalogue[name].category if name else "" for name in ids]
    return trials.assign(stimulus=ids, category=categories)


def with_rectangles(
    path: Path, trials: pd.DataFrame, catalogue: Mapping[str, Stimulus], geometry: Geometry, rect: str | None
) -> pd.DataFrame:
    """The rectangle that `rect` gives, else the file's. It stays NaN where neither says."""

    @cache
    def own_size_px(name: str) -> tuple[float, float]:
        from sketchgaze.stimuli.images import image_size

        return image_size(catalogue[name].path) if name in catalogue else (np.nan, np.nan)

    def own_sizes_px() -> np.ndarray:
        return np.array([own_size_px(name) for name in trials["stimulus"]], float).reshape(-1, 2)

    screen_px = np.array(geometry.screen_px or (np.nan, np.nan), float)
    placed = trials.reindex(columns=RECTANGLE).to_numpy(float, copy=True)
    if "anchor" in trials:
        if (sizeless := trials["anchor"].isin(("CENTER", "TOP_LEFT")).to_numpy() & np.isnan(placed[:, 2])).any():
            placed[sizeless, 2:] = own_sizes_px()[sizeless]
        centred = (trials["anchor"] == "CENTER").to_numpy()
        placed[centred, :2] -= placed[centred, 2:] / 2
        placed[(trials["anchor"] == "FILL").to_numpy()] = 0, 0, *screen_px
    placed[~(np.isfinite(placed).all(axis=1) & (placed[:, 2:] >= 1).all(axis=1))] = np.nan
    if rect is not None:
        form = rect.strip().lower().replace("centered", "centred")
        if form in ("centred", "fit") and not catalogue:
            raise InputError(f"--stimulus-rect {form} needs each image's size. Give --stimuli DIR too.")
        if not geometry.screen_px and "," not in form:
            raise missing_geometry(path, geometry, ("screen_px",))
        given = np.broadcast_to(
            _given(form, screen_px, own_sizes_px() if form in ("centred", "fit") else None), placed.shape
        )
        if (np.abs(given - placed) > 1).any():
            notice(f"{path} states where its stimuli were; using --stimulus-rect {rect}, as given.")
        placed = given
    return trials.drop(columns="anchor", errors="ignore").assign(**dict(zip(RECTANGLE, placed.T, strict=True)))


def _given(form: str, screen_px: np.ndarray, sizes_px: np.ndarray | None) -> np.ndarray:
    numbers = np.array(re.findall(NUMBER, form), float)
    if re.fullmatch(r" *, *".join([NUMBER] * 4), form) and (numbers[2:] >= 1).all():
        return numbers
    if form == "screen":
        sizes_px = screen_px
    elif re.fullmatch(r"\d+ *[x×] *\d+", form) and len(numbers) == 2 and (numbers >= 1).all():
        sizes_px = numbers
    elif sizes_px is None:
        raise InputError(f"--stimulus-rect takes {RECT_FORMS}, not {form!r}.")
    elif form == "fit":
        sizes_px = np.round(sizes_px * (screen_px / sizes_px).min(axis=1, keepdims=True))
    return np.concatenate([(screen_px - sizes_px) // 2, sizes_px], axis=-1)

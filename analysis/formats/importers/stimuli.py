"""Which stimulus each trial showed, and where on the screen."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.private import in_coded_folder, with_codes
from sketchgaze.analysis.formats.importers.parsed import NUMBER, RECTANGLE
from sketchgaze.analysis.formats.importers.participants import named_participant
from sketchgaze.analysis.formats.importers.screen import missing_geometry
from sketchgaze.analysis.formats.importers.source import Source
from sketchgaze.errors import InputError, notice
from sketchgaze.stimuli.catalogue import UNCATEGORISED, Stimulus
from sketchgaze.stimuli.geometry import Geometry
from sketchgaze.stimuli.images import image_size
from sketchgaze.stimuli.names import Names, path_parts

ANCHOR = "_anchor"  # A passing column of trials: how `!V IMGLOAD` places the image.
RECT_FORMS = "LEFT,TOP,WIDTH,HEIGHT, or WIDTHxHEIGHT at the centre, or screen, centred or fit"
USUAL_NAMES = ("stimulus", "image", "picture", "sketch", "stim", "img", "imagename", "imagefile")
"""Of the column or variable that says what a trial showed."""
_HOME = re.compile(r"(?i)^\s*(?:[a-z]:)?[/\\]+(?:users|home|documents and settings)[/\\]+[^/\\]+(?=[/\\])")


def short_names(path: Path, names: Iterable[str]) -> dict[str, str]:
    """Each name as `<folder>/<name>`. Those that end alike also keep the folders that tell them apart.

    Ids reach exports, so the name of a user's home folder is never part of one.
    """
    parts = {name: path_parts(_HOME.sub("", name)) for name in names}
    alike, first = defaultdict(list), dict[tuple[str, ...], str]()
    for name, own in parts.items():
        if path_parts(other := first.setdefault(own, name)) != path_parts(name):
            raise InputError(
                f"{path}: {other!r} and {name!r} differ only in whose folder they are in. Say whether they are one "
                "stimulus with `stimuli=` DIR, or name each trial's with `trials=` TABLE.csv."
            )
    for own in first:
        alike[own[-2:]].append(own)
    ids: dict[tuple[str, ...], str] = {}
    for ending, paths in alike.items():
        depth = next(n for n in count(2) if len({own[-n:] for own in paths}) == len(paths))
        differing = [n for n in range(-depth, -2) if len({own[n : n + 1] for own in paths}) > 1]
        ids |= {own: "/".join([*(own[n] for n in differing if -n <= len(own)), *ending]) for own in paths}
    return {name: ids[own] for name, own in parts.items()}


def _without_own_folder(source: Source, names: pd.Series) -> pd.Series:
    """Scripts save copies or screenshots in a folder named after the recording. That name is no part of an id."""
    own = filter(None, [source.path.name.partition(".")[0], source.person, named_participant(source)])
    words = "|".join(map(re.escape, own)) or "$^"
    folder = re.compile(rf"(?i)^.*(?<![^\W_])(?:{words})(?![^\W_])[^/\\]*[/\\]")
    paths = [name for name in names.unique() if re.search(r"[/\\]", name)]
    below = {name: name[match.end() :] for name in paths if (match := folder.match(name))}
    if 2 * len(below) <= len(paths):
        return names  # It is one of several categories.
    said = f"{source.path}: its images lie in a folder named after it"
    if _count_up(list(below.values())):
        notice(f"{said}, and are numbered in order, so they count as its own. If others saw them too, give `stimuli=`.")
        below = {name: in_coded_folder("/".join(path_parts(name))) for name in below}
    else:
        notice(f"{said}. That is left out of their ids, so images of one name are one stimulus in all recordings.")
    return names.map(lambda name: below.get(name, name))


def _count_up(names: list[str]) -> bool:
    """As screenshots do. Another participant's `trial_1` then shows something else."""
    numbers = [list(map(int, re.findall(r"[0-9]+", name))) for name in names]
    return len({re.sub(r"[0-9]+", "", name) for name in names}) == 1 and all(numbers) and numbers == sorted(numbers)


def with_ids(source: Source, trials: pd.DataFrame, catalogue: Mapping[str, Stimulus]) -> pd.DataFrame:
    """Stimuli by their ids. With a catalogue, a trial that showed something else is left without a stimulus."""
    path = source.path
    if not catalogue:
        paths = trials["stimulus"] if source.options.trials else _without_own_folder(source, trials["stimulus"])
        ids = paths.map(short_names(path, paths.unique()))
        ids = pd.Series(with_codes({"stimulus": ids})["stimulus"], ids.index, str)
        unsorted = (trials["category"] == "") & (ids != "")
        if unsorted.any() and ids.str.rpartition("/")[0][unsorted].nunique() > 1:
            notice(f"{path}: its images lie in several folders, but are {UNCATEGORISED}. `stimuli=` gives categories.")
        return trials.assign(stimulus=ids, category=trials["category"].mask(unsorted, UNCATEGORISED))
    names = Names(catalogue)
    found_ids = [names.find(*pair) or "" for pair in zip(trials["stimulus"], trials["category"], strict=True)]
    absent = list(
        dict.fromkeys(name for name, found in zip(trials["stimulus"], found_ids, strict=True) if name and not found)
    )
    examples = ", ".join(map(repr, absent[:3]))
    if not any(found_ids):
        named = f"name stimuli such as {examples}" if absent else "name no stimulus"
        raise InputError(
            f"{path}: no trial shows one of `stimuli=`, such as {next(iter(catalogue))!r}. The trials {named}. "
            "Say what each showed with `trials=` TABLE.csv, `columns=` stimulus=NAME or `onset_message=`."
        )
    if absent:
        notice(f"{path}: {len(absent)} names match no single image of `stimuli=`, and are not analysed: {examples}.")
    categories = [catalogue[name].category if name else "" for name in found_ids]
    # A folder without categories does not overrule the file's own.
    categories = [
        own if own and found == UNCATEGORISED else found
        for own, found in zip(trials["category"], categories, strict=True)
    ]
    if any(own and found and own != found for own, found in zip(trials["category"], categories, strict=True)):
        notice(f"{path} names other categories than the folders of `stimuli=`, which are used.")
    return trials.assign(stimulus=found_ids, category=categories)


def with_rectangles(
    path: Path, trials: pd.DataFrame, catalogue: Mapping[str, Stimulus], geometry: Geometry, rect: str | None
) -> pd.DataFrame:
    """The rectangle that `rect` gives, else the file's. It stays NaN where neither says."""
    screen_px = np.array(geometry.screen_px or (np.nan, np.nan), float)
    placed = trials.reindex(columns=RECTANGLE).to_numpy(float, copy=True)
    if ANCHOR in trials:
        if (sizeless := trials[ANCHOR].isin(("CENTER", "TOP_LEFT")).to_numpy() & np.isnan(placed[:, 2])).any():
            placed[sizeless, 2:] = _own_sizes_px(trials["stimulus"][sizeless], catalogue)
        centred = (trials[ANCHOR] == "CENTER").to_numpy()
        placed[centred, :2] -= placed[centred, 2:] / 2
        placed[(trials[ANCHOR] == "FILL").to_numpy()] = 0, 0, *screen_px
    placed[~(np.isfinite(placed).all(axis=1) & (placed[:, 2:] >= 1).all(axis=1))] = np.nan
    if rect is not None:
        if not geometry.screen_px and "," not in rect:
            raise missing_geometry(path, geometry, ("screen_px",))
        given = np.broadcast_to(_given(rect, screen_px, trials["stimulus"], catalogue), placed.shape)
        if (np.abs(given - placed) > 1).any():
            notice(f"{path} states where its stimuli were; using `stimulus_rect=` {rect}, as given.")
        placed = given
    return trials.drop(columns=ANCHOR, errors="ignore").assign(**dict(zip(RECTANGLE, placed.T, strict=True)))


def _given(rect: str, screen_px: np.ndarray, names: pd.Series, catalogue: Mapping[str, Stimulus]) -> np.ndarray:
    form = rect.strip().lower().replace("centered", "centred")
    numbers = np.array(re.findall(NUMBER, form), float)
    if re.fullmatch(r" *, *".join([NUMBER] * 4), form) and (numbers[2:] >= 1).all():
        return numbers
    if form == "screen":
        sizes_px = screen_px
    elif re.fullmatch(r"\d+ *[x×] *\d+", form) and len(numbers) == 2 and (numbers >= 1).all():
        sizes_px = numbers
    elif form not in ("centred", "fit"):
        raise InputError(f"`stimulus_rect=` takes {RECT_FORMS}, not {form!r}.")
    elif not catalogue:
        raise InputError(f"`stimulus_rect=` {form} needs each image's size. Give `stimuli=` DIR too.")
    else:
        sizes_px = _own_sizes_px(names, catalogue)
    if form == "fit":
        sizes_px = np.round(sizes_px * (screen_px / sizes_px).min(axis=1, keepdims=True))
    return np.concatenate([(screen_px - sizes_px) // 2, sizes_px], axis=-1)


def _own_sizes_px(names: pd.Series, catalogue: Mapping[str, Stimulus]) -> np.ndarray:
    sizes = {name: image_size(catalogue[name].path) for name in names.unique() if name in catalogue}
    return np.array([sizes.get(name, (np.nan, np.nan)) for name in names], float).reshape(-1, 2)

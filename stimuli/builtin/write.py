"""The built-in sketches as a stimulus folder: PNG images, each with its part contours as LabelMe JSON."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from sketchgaze.files import new_file, refuse_existing
from sketchgaze.progress import track
from sketchgaze.stimuli.builtin.drawing import Drawing
from sketchgaze.stimuli.builtin.pen import put_on_paper
from sketchgaze.stimuli.builtin.sketches import DRAW
from sketchgaze.stimuli.catalogue import Stimulus

CATEGORIES = tuple(DRAW)


def write_builtin(folder: Path | str, per_category: int = 8, seed: int = 0) -> None:
    """Draw sketches of eight categories, 1,024 px square, with their part contours. No file is replaced.

    Args:
        folder: Gets `<category>/01.png`, `<category>/01.json` and so on.
        per_category: How many sketches of each category.
        seed: Another seed gives other sketches. A sketch depends only on its id and the seed.
    """
    sketches = [
        (_stimulus(Path(folder), category, f"{number:02d}"), (0, at, number, seed))
        for at, category in enumerate(CATEGORIES)
        for number in range(1, per_category + 1)
    ]
    for stimulus, _ in sketches:
        refuse_existing(stimulus.path)
        refuse_existing(stimulus.path.with_suffix(".json"))
    for stimulus, entropy in track(sketches, "Drawing sketches", len(sketches)):
        _write(stimulus, entropy)


def practice_categories(trials: int, avoid: Collection[str]) -> list[str]:
    """A category for each practice trial. A study's own are used only if it leaves no other, as they would prime."""
    taken = {word for category in avoid for word in category.lower().split()}
    free = [category for category in reversed(CATEGORIES) if category not in taken] or CATEGORIES
    return [free[trial % len(free)] for trial in range(trials)]


def practice_sketches(folder: Path, categories: Sequence[str]) -> list[Stimulus]:
    """What `write_practice` writes."""
    return [_stimulus(folder, category, f"practice-{number}") for number, category in enumerate(categories, 1)]


def write_practice(folder: Path, categories: Sequence[str], seed: int) -> list[Stimulus]:
    """One sketch for each entry of `categories`. `write_builtin` never draws the same, whatever its seed."""
    sketches = practice_sketches(folder, categories)
    for number, stimulus in enumerate(sketches):
        _write(stimulus, (1, 0, number, seed))
    return sketches


def _stimulus(folder: Path, category: str, name: str) -> Stimulus:
    path = folder / category / f"{name}.png"
    return Stimulus(f"{category}/{name}", category, path, path.with_suffix(".json"))


def _write(stimulus: Stimulus, entropy: Sequence[int]) -> None:
    drawing = Drawing(np.random.default_rng(entropy))
    DRAW[stimulus.category](drawing)
    image, parts = put_on_paper(drawing)
    shapes = [
        {"label": part, "points": points[:-1].round(1).tolist(), "group_id": None, "shape_type": "polygon", "flags": {}}
        for part, points in parts
    ]
    labelme: dict[str, object] = {
        "version": "5.0.1",
        "flags": {},
        "shapes": shapes,
        "imagePath": stimulus.path.name,
        "imageData": None,
        "imageWidth": image.width,
        "imageHeight": image.height,
    }
    with new_file(stimulus.path.with_suffix(".json")) as scratch:
        scratch.write_text(json.dumps(labelme), encoding="utf-8")
    with new_file(stimulus.path) as scratch:
        image.save(scratch, compress_level=3)

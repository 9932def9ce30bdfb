"""Sketches and protocols for studies of each size that `benchmarks.commands` times."""

import itertools
import os
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tomli_w
from PIL import Image

from sketchgaze.experiment.replacement import replace
from sketchgaze.experiment.trackers.simulated import SimulatedTracker
from sketchgaze.protocols.load import load_protocol
from sketchgaze.protocols.study import open_study
from sketchgaze.stimuli.builtin.write import write_builtin
from sketchgaze.stimuli.catalogue import read_catalogue
from tests.experiment.rigged import run_rigged

_PAPER_SKETCHES = Path(__file__).resolve().parents[2] / "shared/data/sketches"
_UNPRIMED_SKETCHES, _OTHER_CATEGORIES = 3904, 147
_FEW = {"participants": 8, "groups": 2}


class Design(NamedTuple):
    """One study."""

    template: str
    sketches: str
    """One of `_SKETCHES`."""
    changes: dict[str, int] | None = None
    """To the template's [design]."""


SIZES = {
    "tiny": [Design("primed", "48 built in", _FEW)],
    "conditions": [Design("mixed", "48 built in", _FEW)],
    "large-files": [Design("primed", "primed at 1111 px")],
    "small": [Design("primed", "64 built in"), Design("unprimed", "64 built in")],
    "paper": [Design("primed", "primed"), Design("unprimed", "unprimed")],
    "participants": [
        Design(name, name, {"participants": 10 * load_protocol(name).design.participants})
        for name in ("primed", "unprimed")
    ],
    "stimuli": [Design("primed", "tenfold primed"), Design("unprimed", "tenfold unprimed")],
}


def write_inputs(size: str, folder: Path, kept: Path) -> None:
    """Write `<template>.toml` and `<template>-sketches/` for each study. Images are drawn only if `kept` lacks them."""
    for design in SIZES[size]:
        link_tree(_sketches(kept, design.sketches), folder / f"{design.template}-sketches")
        protocol = load_protocol(design.template).model_dump(exclude_none=True)
        protocol["design"] |= design.changes or {}
        (folder / f"{design.template}.toml").write_text(tomli_w.dumps(protocol), encoding="utf-8")


def link_tree(source: Path, target: Path) -> None:
    """A copy that takes no room. It is safe, since sketchgaze replaces a file and never writes into it."""
    shutil.copytree(source, target, copy_function=os.link)


def once(folder: Path, write: Callable[[Path], object]) -> Path:
    """`folder`, which is written if it is missing. What an interrupted run left is not taken for it."""
    if not folder.exists():
        shutil.rmtree(scratch := folder.with_name(f"{folder.name}.partial"), ignore_errors=True)
        write(scratch)
        scratch.rename(folder)
    return folder


def _sketches(kept: Path, name: str) -> Path:
    return once(kept / "sketches" / name, partial(_SKETCHES[name], kept))


def _write_primed(kept: Path, folder: Path, side_px: int = 256) -> None:
    """The paper's, with their contours."""
    for sketch in read_catalogue(_PAPER_SKETCHES).values():
        path = folder / f"{sketch.id}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.open(sketch.path).resize((side_px, side_px), Image.Resampling.BILINEAR).save(path, compress_level=3)
        shutil.copyfile(sketch.contours_path, path.with_suffix(".json"))


def _write_unprimed(kept: Path, folder: Path) -> None:
    """The primed ones, and turned copies of them in further categories."""
    link_tree(_sketches(kept, "primed"), folder)
    sketches, rng = list(read_catalogue(folder).values()), np.random.default_rng(0)
    images = [
        [Image.open(sketch.path).copy() for sketch in group]
        for _, group in itertools.groupby(sketches, lambda sketch: sketch.category)
    ]
    for number in range(_UNPRIMED_SKETCHES - len(sketches)):
        category = number % _OTHER_CATEGORIES
        kind, path = images[category % len(images)], folder / f"turned {category}" / f"{number}.png"
        path.parent.mkdir(exist_ok=True)
        turn_deg = 30 * (1 + category // len(images)) + rng.normal(-15, 4)
        image = kind[rng.integers(len(kind))]
        image.rotate(turn_deg, Image.Resampling.BILINEAR, fillcolor=255).save(path, compress_level=3)


def _write_tenfold(kept: Path, folder: Path, of: str) -> None:
    for path, copy in itertools.product(_sketches(kept, of).glob("*/*"), range(10)):
        (category := folder / path.parent.name).mkdir(parents=True, exist_ok=True)
        os.link(path, category / f"{path.stem}-{copy}{path.suffix}")


_SKETCHES: dict[str, Callable[[Path, Path], None]] = {
    "48 built in": lambda _, folder: write_builtin(folder, per_category=6),
    "64 built in": lambda _, folder: write_builtin(folder),
    "primed": _write_primed,
    "primed at 1111 px": partial(_write_primed, side_px=1111),
    "unprimed": _write_unprimed,
    "tenfold primed": partial(_write_tenfold, of="primed"),
    "tenfold unprimed": partial(_write_tenfold, of="unprimed"),
}


def closing_s(folder: str) -> float:
    """From the end of a session's last trial to its closed file."""

    class Timing(SimulatedTracker):
        def end_trial(self, label, done):
            self.ended_s = time.perf_counter()

    tracker, participant = Timing(), replace(folder, "P03")
    run_rigged(open_study(folder), tracker=tracker, participant=participant)
    return time.perf_counter() - tracker.ended_s

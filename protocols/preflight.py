"""What would spoil a session or its analysis, found while the study is planned."""

import difflib
import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PureWindowsPath

from sketchgaze.errors import InputError, notice
from sketchgaze.progress import track
from sketchgaze.protocols.model import Protocol
from sketchgaze.protocols.phases import Phase
from sketchgaze.protocols.settings import keys_of, where
from sketchgaze.protocols.texts import screen_texts
from sketchgaze.stimuli.catalogue import UNCATEGORISED, Stimulus
from sketchgaze.stimuli.contours import Contours, read_contours
from sketchgaze.stimuli.images import load_image
from sketchgaze.stimuli.text import check_text
from sketchgaze.wording import listed

_MAX_LISTED = 10
_BATCH = 64
_NOT_ON_WINDOWS = re.compile(r'[<>:"\\|?*]|\./|(^|/)(con|prn|aux|nul|com\d|lpt\d)($|[./])', re.IGNORECASE)


def check_texts(protocol: Protocol, source: str, phases: Mapping[Phase, str], categories: set[str]) -> None:
    """Every screen and phase can be drawn on this machine. Whether it fits is known only with the rig.

    `phases` has the place of each one's first trial.
    """
    _check_cue_keys(protocol, source, sorted(categories))
    texts = {"": f"{source}, `appearance.font`"}
    texts |= {text: f"{source}, `texts.{key}`" for key, text in screen_texts(protocol).items()}
    for phase, place in phases.items():
        texts.setdefault(phase.text, f"{place}, phase {phase.name!r}")
        if UNCATEGORISED in phase.text + phase.correct:
            raise InputError(
                f"{place}: the phase {phase.name!r} names the category, and these images have none. Put them in a "
                "folder for each category, or use a protocol without that cue, such as `unprimed`."
            )
    for text, place in texts.items():
        try:
            check_text(text, protocol.appearance.font)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None


def find_images(phases: Mapping[Phase, str], folders: Sequence[Path]) -> dict[str, Path]:
    """The file of each `image`, in the first of `folders` that has it. Each decodes."""
    found: dict[str, Path] = {}
    for phase, place in phases.items():
        if (name := phase.image) and name not in found:
            if PureWindowsPath(name).anchor:  # It would be stored with every trial, and may hold a person's name.
                raise InputError(f"{place}: the image {name!r} has a whole path. Give it from {folders[0]} on.")
            paths = [folder / name.replace("\\", "/") for folder in folders]
            if not (path := next(filter(os.path.isfile, paths), None)):
                raise InputError(f"{place}: there is no image {name!r} in {listed(map(str, folders), 'or')}.")
            load_image(path)
            found[name] = path
    return found


def _check_cue_keys(protocol: Protocol, source: str, categories: list[str]) -> None:
    cues = protocol.cues
    without = {category.lower(): category for category in categories if category not in cues}
    for key in sorted(cues.keys() - set(categories)):
        if setting := next((known for known in keys_of(Protocol) if known[-1] == key), None):
            raise InputError(f"{source}: `{key}` under [texts.cues] is not a category. It belongs {where(setting)}.")
        if close := difflib.get_close_matches(key.lower(), without, 1, cutoff=0.65):
            raise InputError(
                f"{source}: {key!r} under [texts.cues] is not a category of this study. "
                f"Did you mean {without[close[0]]!r}? If not, remove it."
            )
    if cues and without and {"cue", "category"} & set(protocol.placeholders):
        names = ", ".join(list(without.values())[:_MAX_LISTED]) + ("…" if len(without) > _MAX_LISTED else ".")
        notice(f"These categories are not under [texts.cues], so their cue is their name: {names}")


def check_stimuli(catalogue: dict[str, Stimulus]) -> None:
    """Every image decodes and every contour file is read. Faults are listed together, to be mended in one go."""
    stimuli = list(catalogue.values())
    batches = [stimuli[start : start + _BATCH] for start in range(0, len(stimuli), _BATCH)]
    faults: list[str] = []
    problems: list[str] = []
    repairs = 0
    # Decoding frees the interpreter's lock. Few threads, since each may hold an image of the largest size.
    pool = ThreadPoolExecutor(min(4, os.cpu_count() or 1))
    try:
        for new_faults, contours in track(pool.map(_check_batch, batches), "Checking stimuli", len(batches)):
            faults += new_faults
            problems += [problem for found in contours for problem in found.problems if problem not in found.repairs]
            repairs += sum(len(found.repairs) for found in contours)
            if len(faults) > _MAX_LISTED:
                break
    finally:
        pool.shutdown(cancel_futures=True)
    if faults:
        raise InputError("\n".join(faults[:_MAX_LISTED] + ["There are more."] * (len(faults) > _MAX_LISTED)))
    _report(problems, repairs)
    if unportable := next(filter(_NOT_ON_WINDOWS.search, catalogue), None):
        notice(f"Windows forbids file names such as {unportable!r}, so this study cannot be moved there.")


def _check_batch(stimuli: list[Stimulus]) -> tuple[list[str], list[Contours]]:
    faults, contours = [], []
    for stimulus in stimuli:
        try:
            load_image(stimulus.path)
            contours.append(read_contours(stimulus))
        except InputError as error:
            faults.append(str(error))
    return faults, contours


def _report(problems: list[str], repairs: int) -> None:
    """Contours traced by hand nearly all touch themselves somewhere, so repairs are only counted."""
    if repairs:
        notice(f"Part contours that cross or touch themselves count as all that they enclose: {repairs:,}.")
    for problem in problems[:_MAX_LISTED]:
        notice(f"{problem}.")
    if len(problems) > _MAX_LISTED:
        notice(f"{len(problems) - _MAX_LISTED:,} more part contours were dropped or stretched.")

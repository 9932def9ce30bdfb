"""The image of each stimulus that the sources name. An id stands for one image, the one that was shown."""

import dataclasses
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from sketchgaze.analysis.dataset.cohorts import Cohort, study_at
from sketchgaze.analysis.dataset.private import in_coded_folder
from sketchgaze.errors import InputError
from sketchgaze.files import sha256
from sketchgaze.protocols.study import Study
from sketchgaze.stimuli.catalogue import UNCATEGORISED, Stimulus, read_catalogue


def find_stimuli(
    cohorts: Sequence[Cohort], categories: dict[str, str], given: Path | str | None, notes: list[str]
) -> dict[str, Stimulus]:
    """The stimuli among the keys of `categories` that have an image in `given` or in the sources' own folders."""
    catalogues = [] if given is None else [_matching(read_catalogue(Path(given)), categories)]
    if catalogues and categories and not catalogues[0]:
        name, category = next(iter(categories.items()))
        remedy = " If its subfolders are the categories, give `stimuli=` to the import too."
        raise InputError(
            f"{given} holds none of the stimuli, such as {name!r} of the category {category!r}. It should hold each as "
            f"<category>/<name>.png.{remedy if category == UNCATEGORISED else ''}"
        )
    for folder, study in _own_folders(cohorts):
        if study:
            study.check_stimuli([name for name in study.plan["stimulus"].unique().tolist() if name in categories])
        catalogues.append(_matching(study.catalogue if study else read_catalogue(folder), categories))
    found: dict[str, Stimulus] = {}
    for catalogue in catalogues:
        for name, stimulus in catalogue.items():
            first = found.setdefault(name, stimulus)
            if first.path != stimulus.path and sha256(first.path) != sha256(stimulus.path):
                raise InputError(
                    f"Stimulus {name!r} is {first.path} in one place and a different image, {stimulus.path}, in "
                    "another. Their fixations cannot share a map. Analyse these sources apart."
                )
            if first.contours_path is None:
                found[name] = stimulus
    lacking = [name for name in categories if name not in found]
    if lacking and (catalogues or any(cohort.sessions for cohort in cohorts)):
        notes.append(
            f"No image was found for {len(lacking)} of {len(categories)} stimuli, such as {lacking[0]!r}. "
            "`stimuli=` names their folder."
        )
    return dict(sorted(found.items()))


def _own_folders(cohorts: Sequence[Cohort]) -> Iterator[tuple[Path, Study | None]]:
    studies = {study.folder.resolve() / "stimuli": study for cohort in cohorts for study in cohort.studies}
    named = dict.fromkeys(
        (ref.path.parent / str(ref.session.details["stimuli_folder"])).resolve()
        for cohort in cohorts
        for ref in cohort.sessions
        if not ref.study and "stimuli_folder" in ref.session.details
    )
    yield from studies.items()
    for folder in named:
        if folder not in studies and folder.is_dir():
            yield folder, study_at(folder.parent) if folder.name == "stimuli" else None


def _matching(catalogue: dict[str, Stimulus], categories: dict[str, str]) -> dict[str, Stimulus]:
    """Other people's tables name `cat/12` as `12` or `12.png`, beside its category."""
    names = {
        unicodedata.normalize("NFC", name): stimulus
        for stimulus in catalogue.values()
        for name in (stimulus.id + stimulus.path.suffix, stimulus.id)
    }
    names |= {in_coded_folder(name): stimulus for name, stimulus in names.items()}
    matches = {
        name: names.get(name.replace("\\", "/"))
        or names.get(f"{category}/{name}")
        or names.get(f"{UNCATEGORISED}/{name}")
        for name, category in categories.items()
    }
    return {
        name: match if match.id == name else dataclasses.replace(match, id=name, category=categories[name])
        for name, match in matches.items()
        if match
    }

"""The files that a user means by names, folders and wildcards."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from sketchgaze.analysis.formats.importers.options import ImportOptions
from sketchgaze.errors import InputError, notice
from sketchgaze.wording import pluralize, some

Paths: TypeAlias = Path | str | Sequence[Path | str]
_TRACKERS_OWN = (".asc", ".edf", ".idf")
_MAY_BE_RECORDINGS = (*_TRACKERS_OWN, ".txt", ".tsv", ".csv", ".xls", ".xlsx", ".h5", ".hdf5", ".gazedata")
# How the name of a file ends that holds less of a recording than another, and how that one's ends.
_TWINS = {
    r"\.(edf)$": ".asc",
    r"\.idf$": " Samples.txt",
    r"Events\.txt$": "Samples.txt",
    r"(Fixation|Event)-Data\.tsv$": "All-Data.tsv",
    r"fixations\.csv$": "all_gaze.csv",
}
# Likewise, for the files that BIDS makes of every recording. In a folder they deserve no row of their own.
_BIDS_PARTS = {
    r"eye[23]_physio(events)?\.tsv\.gz$|eye1_physioevents\.tsv\.gz$": "eye1_physio.tsv.gz",
    r"physioevents\.tsv\.gz$": "physio.tsv.gz",
    r"events\.tsv$": "recording-eye1_physio.tsv.gz",
}


class Input(NamedTuple):
    path: Path
    is_optional: bool
    """It only lies in a folder, and may be something else than a recording."""
    skipped: str
    """Why it is not to be read, or ""."""


def expanded(paths: Paths) -> list[Path]:
    """Windows' shells leave wildcards to the program."""
    found = []
    for path in map(Path, [paths] if isinstance(paths, Path | str) else paths):
        if path.exists() or not re.search(r"[*?[]", str(path)):
            found.append(path)
        elif matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207, as it may be absolute
            found += map(Path, matches)
        else:
            raise InputError(f"No file matches {path}.")
    return found


def find_inputs(paths: Paths, options: ImportOptions, out: Path | None = None) -> list[Input]:
    """Each file once. Those in a folder, and in its folders, come in order of name."""
    found, others = dict[Path, tuple[Path, bool]](), list[Path]()
    known = [Path(path).resolve() for path in (out, options.trials, options.stimuli) if path]
    for given in expanded(paths):
        if not given.is_dir():
            found[given.resolve()] = given, False
            continue
        for path in sorted(filter(Path.is_file, given.rglob("*"))):
            inner = {
                given.resolve() / part for part in (path.relative_to(given), *path.relative_to(given).parents[:-1])
            }
            if inner.intersection(known) or any(part.name.startswith((".", "~$")) for part in inner):
                continue
            suffix = Path(path.name.lower().removesuffix(".gz")).suffix
            if suffix in _MAY_BE_RECORDINGS:
                found.setdefault(path.resolve(), (path, suffix not in _TRACKERS_OWN))
            else:
                others.append(path)
    if others:
        kinds = some(sorted({path.suffix or path.name for path in others}), "other")
        notice(f"Passing over {pluralize(len(others), 'file')} with no recording's suffix: {kinds}.")
    if not found:
        raise InputError("There is no file to import. Name recordings, or a folder that holds some.")
    by_name = {str(path).casefold(): path for path, _ in found.values()}
    parts = {path for path, is_optional in found.values() if is_optional and _twin_of(path, by_name, _BIDS_PARTS)}
    if parts:
        notice(f"Passing over {pluralize(len(parts), 'BIDS file')} of the same recording as another.")
    return [
        Input(path, is_optional, _twin_of(path, by_name, _TWINS | _BIDS_PARTS))
        for path, is_optional in found.values()
        if path not in parts
    ]


def _twin_of(path: Path, by_name: dict[str, Path], endings: dict[str, str]) -> str:
    for ending, fuller in endings.items():
        twin = by_name.get(re.sub(ending, fuller, str(path), flags=re.IGNORECASE).casefold(), path)
        if twin != path:
            return f"it belongs to the same recording as {twin.name}."
    return ""

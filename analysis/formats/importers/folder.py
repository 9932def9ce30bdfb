"""Many recordings into one folder of sessions. A bad file costs no other, and running it again is safe."""

import dataclasses
import hashlib
import itertools
import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import pandas as pd

from sketchgaze.analysis.dataset.file_names import file_names
from sketchgaze.analysis.dataset.stored import files_in, open_ref
from sketchgaze.analysis.formats.importers.importing import SOURCE_CODES, imported
from sketchgaze.analysis.formats.importers.inputs import Input, Paths, find_inputs
from sketchgaze.analysis.formats.importers.options import DEFAULTS, ImportOptions
from sketchgaze.analysis.formats.importers.participants import plain_name
from sketchgaze.analysis.formats.importers.readers import own
from sketchgaze.analysis.formats.importers.source import NoRecording, SeveralRecordings, Source
from sketchgaze.analysis.formats.importers.summary import TEXTS, folder_status
from sketchgaze.analysis.session.hdf5 import read_session, write_session
from sketchgaze.analysis.workers import started, workers_for_files
from sketchgaze.errors import InputError, log, notice
from sketchgaze.files import move, scratch_folder, sha256
from sketchgaze.progress import track
from sketchgaze.stimuli.catalogue import read_catalogue
from sketchgaze.wording import listed, some


@dataclasses.dataclass
class _Result:
    """Of one recording."""

    file: Path
    state: str = "imported"
    problem: str = ""
    notes: list[str] = dataclasses.field(default_factory=list)
    session: Path | None = None
    """At first in a scratch folder."""
    name: str = ""
    """For its session file."""
    codes: tuple[str, ...] = ()
    """As in `SOURCE_CODES`."""
    gaze: bytes = b""
    """Its fixations, which are the same in each format of one recording."""


def import_recordings(
    files: Paths, out: Path | str, options: ImportOptions = DEFAULTS, *, overwrite: bool = False
) -> pd.DataFrame:
    """Make a session file of each recording. A refused file does not stop the others: correct it, and call again.

    Args:
        files: Files that `import_recording` takes, folders with such files, or patterns with wildcards. A file that
            holds several recordings gives a session for each.
        out: The folder for the sessions, which `status`, `analyze` and `export` read.
        options: What the files do not say themselves.
        overwrite: Replace a session that an earlier call made of the same file, if the result now differs.

    Returns:
        A row for each `file`, and for each other `session` in the folder. `state` is imported, replaced, unchanged,
        skipped or failed. `problem` has the error or any warnings, and `notes` what was chosen or left out. The other
        columns are `participant, eye, rate_hz, loss, trials, usable_trials, fixations, variables, not_usable`.
    """
    out = Path(out)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Name a folder for the sessions.")
    if options.stimuli:
        read_catalogue(options.stimuli)  # A fault in it would fail every file.
    inputs = find_inputs(files, options, out)
    digests = {one.path: sha256(one.path) for one in inputs if one.path.is_file() and not one.skipped}
    inputs = _without_copies(inputs, digests)
    out.mkdir(parents=True, exist_ok=True)
    earlier, results = _earlier_sessions(out), list[_Result]()
    with scratch_folder(out) as scratch:
        jobs = [
            partial(_import_file, one, digests.get(one.path, ""), options, out, scratch / str(number))
            for number, one in enumerate(inputs)
        ]
        with started(jobs, workers_for_files([path.stat().st_size for path in digests])) as finished:
            for result in itertools.chain.from_iterable(track(finished, "Importing", len(jobs), every_s=0)):
                _skip_if_converted(result, results)
                _put_in_place(result, out, earlier, overwrite)
                results.append(result)
    _give_notes(results)
    table = _table(results, out)
    _note_people(table)
    with suppress(OSError):
        out.rmdir()  # If it is empty.
    return table


def _without_copies(inputs: list[Input], digests: dict[Path, str]) -> list[Input]:
    """A copy would count as another person. It has the longer name."""
    by_length = sorted(digests, key=lambda path: len(str(path)), reverse=True)
    originals = {digests[path]: path for path in by_length if path.stat().st_size}
    original_of = {path: originals.get(digest, path) for path, digest in digests.items()}
    return [
        one
        if (original := original_of.get(one.path, one.path)) == one.path
        else one._replace(skipped=f"it is a copy of {original}.")
        for one in inputs
    ]


def _earlier_sessions(out: Path) -> dict[str, Path]:
    """By each of their `SOURCE_CODES`."""
    found = dict[str, Path]()
    for path in files_in(out):
        with suppress(InputError):  # The closing table names one that is damaged.
            details = ref.session.details if (ref := open_ref(path)) else {}
            found |= {str(details[name]): path for name in SOURCE_CODES if name in details}
    return found


def _import_file(one: Input, digest: str, options: ImportOptions, out: Path, scratch: Path) -> list[_Result]:
    """A result for each of its recordings. This may run in another process."""
    if one.skipped:
        return [_Result(one.path, "skipped", f"Skipped: {one.skipped}")]
    whole, names = _Result(one.path), list[str]()
    with _reported(whole, one.is_optional):
        source = Source(one.path, options)
        if one.is_optional and own.recognises(source):
            raise NoRecording(f"{one.path} is a session file already.")
        try:
            _import_into(whole, source, digest, out, scratch / "session.h5")
        except SeveralRecordings as several:
            names = several.names
    parts = [_Result(one.path, notes=list(whole.notes)) for _ in names]
    for number, (name, part) in enumerate(zip(names, parts, strict=True)):
        with _reported(part, is_optional=False):
            _import_into(part, source.selecting(name), digest, out, scratch / f"{number}.h5")
    return parts or [whole]


def _import_into(result: _Result, source: Source, digest: str, out: Path, written: Path) -> None:
    session = imported(source, out)
    result.codes = tuple(_code(known_by, source.options.select) for known_by in (digest, source.path.resolve()))
    session.details.update(zip(SOURCE_CODES, result.codes, strict=True))
    result.gaze = session.fixations[["onset_ms", "x_px", "y_px"]].round().to_numpy().tobytes()
    result.name = plain_name(source.path)
    if not result.name or source.person or session.participant not in result.name:
        result.name = file_names([session.participant])[session.participant]
    write_session(session, written)
    result.session = written


def _code(known_by: Path | str, select: str | None) -> str:
    return hashlib.sha256(os.fsencode(f"{known_by}\0{select or ''}")).hexdigest()[:16]


@contextmanager
def _reported(result: _Result, is_optional: bool) -> Iterator[None]:
    """Notices and any error go into `result`."""

    def keep(record: logging.LogRecord) -> bool:
        result.notes += [record.getMessage()] * (record.getMessage() not in result.notes)
        return False

    log.addFilter(keep)
    try:
        yield
    except Exception as error:  # Not even a fault of ours may cost the other files.
        text = str(error) if isinstance(error, InputError | OSError) else f"sketchgaze failed on it: {error!r}"
        result.state, result.problem = "failed", f"FAILED: {text}"
        if is_optional and isinstance(error, NoRecording):
            result.state = "skipped"
            result.problem = "Skipped: it is in no format of a recording. Import it by itself to see why."
    finally:
        log.removeFilter(keep)


def _skip_if_converted(result: _Result, before: list[_Result]) -> None:
    """Labs also keep a tracker's file and its conversion in two folders."""
    for other in before:
        if result.gaze and other.session and other.gaze == result.gaze and other.file.suffix != result.file.suffix:
            result.state, result.session = "skipped", None
            result.problem = f"Skipped: it holds the same recording as {other.file}."


def _put_in_place(result: _Result, out: Path, earlier: dict[str, Path], overwrite: bool) -> None:
    """`earlier` loses the session that was made of this file, if any."""
    if not (new := result.session):
        return
    old = next((earlier[code] for code in result.codes if code in earlier), None)
    for code in [code for code, path in earlier.items() if path == old]:
        del earlier[code]
    try:
        if old and _are_alike(old, new):
            result.state, result.session = "unchanged", old
            return
        if old and not overwrite:
            raise InputError(f"{old.name} was made of it before, and now differs. `overwrite=True` replaces that.")
        # Sessions are analysed in order of name, and `_` comes after `.`.
        names = itertools.chain([result.name], (f"{result.name}_{number}" for number in itertools.count(2)))
        target = next(path for name in names if (path := out / f"{name}.h5") == old or not path.exists())
        if old:
            move(new, old, overwrite=True)
        move(old or new, target)
        result.state, result.session = "replaced" if old else "imported", target
    except (InputError, OSError) as error:
        result.state, result.problem, result.session = "failed", f"FAILED: {error}", None


def _are_alike(old: Path, new: Path) -> bool:
    def parts(path: Path) -> Iterator[object]:
        for name, value in vars(read_session(path)).items():
            if name == "details":
                yield {key: value[key] for key in value.keys() - {"software_version", *SOURCE_CODES}}
            elif isinstance(value, pd.DataFrame):
                yield list(value), pd.util.hash_pandas_object(value).sum()
            else:
                yield value if name != "rate_hz" else str(value)  # It may be NaN.

    return list(parts(old)) == list(parts(new))


def _give_notes(results: list[_Result]) -> None:
    """Once for all files of which the same is said, but for names and numbers."""
    alike = defaultdict[str, list[tuple[Path, str]]](list)
    for result in results:
        for note in result.notes if result.state in ("imported", "replaced") else ():
            alike[re.sub(r"'[^']*'|[\d.,]+", "", note.replace(str(result.file), ""))].append((result.file, note))
    for (first, note), *rest in alike.values():
        others = list(dict.fromkeys(file.name for file, text in rest if file != first and text != note))
        notice(note + f" Likewise {some(others, 'other file', 3)}." * bool(others))


def _table(results: list[_Result], out: Path) -> pd.DataFrame:
    rows = pd.DataFrame(
        {
            "file": [str(result.file) for result in results],
            "session": [result.session.name if result.session else "" for result in results],
            "notes": ["\n".join(result.notes) for result in results],
        },
        dtype=object,  # A file's name need not be UTF-8.
    )
    sessions = folder_status(out)
    table = rows.merge(sessions, how="left", on="session")
    table["state"] = [result.state for result in results]
    table["problem"] = pd.Series([result.problem for result in results], dtype=object).mask(
        rows["session"] != "", table["problem"]
    )
    others = sessions[~sessions["session"].isin(rows["session"])]
    table = pd.concat(
        [table, others.assign(state=others["state"].where(others["state"] == "damaged", "earlier"))], ignore_index=True
    )
    return table.fillna(dict.fromkeys(["file", "notes", *TEXTS], ""))[["file", *sessions.columns, "notes"]]


def _note_people(table: pd.DataFrame) -> None:
    """To take one person for two, or two for one, would change every interval."""
    sessions = table[table["participant"] != ""]
    twice = sessions[sessions["participant"].duplicated(keep=False)]
    remedy = "`participant_pattern=` says which part of a file's path is the id."
    if len(twice):
        people = some(twice["participant"].unique(), "other")
        notice(f"These have several sessions, and each counts as one person: {people}. {remedy}")
    ids = pd.Series(sessions["participant"].unique())
    stems = ids.str.extract(r"^(.*\d)(?:[_-][^_-]+|[A-Za-z])$")[0].mask(ids.str.fullmatch(r"R[0-9a-f]{8}"))
    if len(alike := ids[stems.fillna(ids).duplicated(keep=False)]):
        notice(f"{listed(alike[:2])} count as two people. If they are one, {remedy}")

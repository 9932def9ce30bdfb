"""The events of any recording, and a stored session detected again."""

import dataclasses
from pathlib import Path

import pandas as pd
from pydantic import ValidationError

from sketchgaze.analysis.events.annotate import stored_settings, with_events
from sketchgaze.analysis.events.detector import SPAN_COLUMNS, detect_events
from sketchgaze.analysis.formats.importers.importing import folder_from, settle_screen
from sketchgaze.analysis.formats.importers.options import DEFAULTS, ImportOptions
from sketchgaze.analysis.formats.importers.read import read_recording
from sketchgaze.analysis.session.hdf5 import read_session, write_session
from sketchgaze.analysis.session.model import Detail, Session
from sketchgaze.errors import InputError, check_choice, notice
from sketchgaze.files import new_file
from sketchgaze.protocols.model import DetectorSettings
from sketchgaze.tables import write_table
from sketchgaze.tables.layout import escape_filename

KINDS = ("fixations", "saccades", "blinks")
_SESSION_SUFFIXES = (".h5", ".hdf5")
_DETECTED_FROM = "detected_from"


def detect(
    file: Path | str,
    out: Path | str | None = None,
    options: ImportOptions = DEFAULTS,
    *,
    events: str = "fixations",
    overwrite: bool = False,
    **settings: float | None,
) -> pd.DataFrame:
    """The fixations, saccades or blinks of any file that `import` reads. `settings` are `DetectorSettings`' fields.

    They are written to `out`, if given. An `out` that ends in `.h5` becomes a copy of the session `file` with new
    events and quality. `overwrite` replaces an earlier result of this function, and nothing else.
    """
    check_choice("--events", events, KINDS)
    file, checked = Path(file), _checked(settings)
    if out is None:
        return _events_of(file, options, checked, events)
    out = Path(out)
    _check_free(out, file, overwrite)
    if out.suffix.lower() in _SESSION_SUFFIXES:
        session = _detected_again(file, out, options, checked)
        write_session(session, out, overwrite=overwrite)
        return getattr(session, events)
    found = _events_of(file, options, checked, events)
    with new_file(out, overwrite=overwrite) as scratch:
        write_table(found, scratch)
    return found


def _checked(settings: dict[str, float | None]) -> DetectorSettings:
    try:
        return DetectorSettings.model_validate({name: value for name, value in settings.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        flag = str(problem["loc"][0]).replace("_", "-")
        raise InputError(f"--{flag} cannot be {problem['input']!r}. {problem['msg']}.") from None


def _check_free(out: Path, file: Path, overwrite: bool) -> None:
    if not out.exists():
        return
    if not overwrite:
        raise InputError(f"{out} already exists, and is left as it is. Choose another name, or give --overwrite.")
    if out.resolve() == file.resolve() or not _is_our_result(out):
        raise InputError(
            f"{out} is the input, or was not written by `detect`, and is left as it is. Choose another name."
        )


def _is_our_result(path: Path) -> bool:
    if path.suffix.lower() in _SESSION_SUFFIXES:
        return _DETECTED_FROM in read_session(path, tables=()).details
    try:
        return list(pd.read_csv(path, nrows=0))[:3] == SPAN_COLUMNS
    except (ValueError, OSError, EOFError):
        return False


def _events_of(file: Path, options: ImportOptions, settings: DetectorSettings, kind: str) -> pd.DataFrame:
    recording = read_recording(file, options)
    samples = recording.samples
    _note_origin(file, recording.pilot, recording.details, settings)
    screen = settle_screen(recording, options.geometry)
    found = detect_events(
        samples["time_ms"], samples["x_px"], samples["y_px"], screen, settings, recording.recordings["start_ms"]
    )
    if samples.empty and len(recording.tracker_events):
        notice(f"{file} has no usable gaze: it holds no samples. `sketchgaze import` reads the tracker's own events.")
    elif found.fixations.empty:
        tracked = samples["x_px"].notna().sum()
        notice(
            f"{file} has no usable gaze: {tracked} of {len(samples)} samples are tracked, and none is in a fixation."
        )
    # A ten-thousandth of a millisecond or pixel is far below what any tracker resolves.
    return getattr(found, kind).round(4)


def _detected_again(file: Path, out: Path, options: ImportOptions, settings: DetectorSettings) -> Session:
    if file.suffix.lower() not in _SESSION_SUFFIXES:
        raise InputError(f"{file} is no session file. Make one with `sketchgaze import`, or end --out in .csv.")
    if options != DEFAULTS:
        raise InputError(f"{out} keeps the samples, eye and geometry of {file}. Give only the detector's options.")
    session = read_session(file)
    _note_origin(file, session.pilot, session.details, settings)
    details = session.details | {_DETECTED_FROM: escape_filename(file.name)}
    if "stimuli_folder" in details:
        details["stimuli_folder"] = folder_from(file.parent / str(details["stimuli_folder"]), out)
    return with_events(dataclasses.replace(session, details=details), settings)


def _note_origin(file: Path, pilot: bool, details: dict[str, Detail], settings: DetectorSettings) -> None:
    if pilot:
        notice(f"{file} is a pilot: its gaze is simulated, replayed or a mouse's, and no evidence about people.")
    stored = stored_settings(details).model_dump() if "detector" in details else {}
    for name, value in settings.model_dump().items():
        if stored.get(name, value) != value:
            before, now = ("adaptive" if it is None else f"{it:g}" for it in (stored[name], value))
            notice(f"{file} was detected with --{name.replace('_', '-')} {before}; this time it is {now}.")

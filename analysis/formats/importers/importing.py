"""From a tracker's file to a session file."""

import dataclasses
import json
import os
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from sketchgaze.analysis.events.annotate import stored_settings, with_events, with_trials
from sketchgaze.analysis.events.trial_quality import measure_trials
from sketchgaze.analysis.formats.importers.options import DEFAULTS, ImportOptions
from sketchgaze.analysis.formats.importers.placement import RECT_FORMS
from sketchgaze.analysis.formats.importers.read import read_recording
from sketchgaze.analysis.formats.importers.recording import Recording
from sketchgaze.analysis.formats.importers.screen import settled
from sketchgaze.analysis.session.hdf5 import write_session
from sketchgaze.analysis.session.model import Detail, Session, table
from sketchgaze.errors import InputError, check_choice, notice
from sketchgaze.files import refuse_existing
from sketchgaze.protocols.model import ExclusionRules
from sketchgaze.stimuli.geometry import Geometry, Screen
from sketchgaze.tables.layout import escape_filename
from sketchgaze.wording import pluralize


def import_recording(path: Path | str, out: Path | str, options: ImportOptions = DEFAULTS) -> Session:
    """Read a recording, detect its events, and write it as the new session file `out`."""
    out = Path(out)
    if out.suffix.lower() in (".tsv", ".txt", ".xls", ".xlsx", ".gz"):
        raise InputError(f"{out} would be an HDF5 file. End --out in .h5, or in .csv for a fixation table.")
    refuse_existing(out)
    _check_rules(options.exclusion)
    recording = read_recording(path, options)
    screen = settle_screen(recording, options.geometry)
    _check_trials(recording, options)
    session = Session(
        participant=participant_of(recording.path, recording.participant, options),
        regime=options.regime or recording.regime,
        tracker=recording.tracker,
        pilot=recording.pilot,
        complete=recording.complete,
        rate_hz=recording.rate_hz,
        eye=recording.eye,
        screen=screen,
        details=_details(recording, out, options),
        samples=recording.samples,
        trials=recording.trials,
        calibrations=recording.calibrations,
        messages=recording.messages,
        recordings=recording.recordings,
        tracker_events=recording.tracker_events,
        clocks=recording.clocks,
    )
    if recording.samples.empty and len(recording.tracker_events):
        notice(f"{recording.path} holds no samples, so the session's fixations are the tracker's own.")
        session = _with_tracker_events(session, recording)
    else:
        if recording.samples["x_px"].isna().all():
            notice(f"{recording.path} holds no usable gaze, so the session has no fixations.")
        session = with_events(session, stored_settings(session.details))
    write_session(session, out)
    return session


def settle_screen(recording: Recording, given: Geometry) -> Screen:
    """The screen from what the user gave and the file states. What neither does is asked for, never assumed."""
    return settled(recording.path, recording.geometry, given)


def describe_session(session: Session) -> str:
    samples, trials = session.samples, session.trials
    counts = [pluralize(len(session.recordings), "recording block"), pluralize(len(trials), "trial")]
    if len(samples):
        lost = samples["x_px"].isna().mean()
        counts.insert(0, f"{len(samples):,} samples at {session.rate_hz:g} Hz ({lost:.1%} lost)")
    text = f"{', '.join(counts)}, {pluralize(len(session.fixations), 'fixation')}. Eye: {session.eye}."
    named = trials[trials["stimulus"] != ""]
    if named.empty:
        return f"{text}\nTo analyse it, say what was shown: --trials, --onset-message or --column stimulus=NAME."
    lacking = {
        "--stimuli or --trials": (named["category"] == "").any(),
        "--stimulus-rect": named["width_px"].isna().any(),
    }
    flags = [flag for flag, needed in lacking.items() if needed]
    return f"{text}\nTo analyse it, import it with {', and '.join(flags)}." if flags else text


def participant_of(path: Path, stated: str, options: ImportOptions) -> str:
    """A vendor's own field for it is passed over, since it often holds a person's name."""
    if options.participant or stated:
        return options.participant or stated
    name = escape_filename(Path(path.name.removesuffix(".gz")).stem)
    notice(f"The participant is named {name!r}, after the file; --participant chooses.")
    return name


def folder_from(folder: Path | str, file: Path) -> str:
    """How the session `file` names its stimuli's folder: relative to itself, unless that is on another drive."""
    folder, home = Path(folder).resolve(), file.parent.resolve()
    return escape_filename(Path(os.path.relpath(folder, home) if folder.anchor == home.anchor else folder).as_posix())


def _check_rules(rules: Mapping[str, float]) -> None:
    for name, value in rules.items():
        check_choice("--exclusion", name, ExclusionRules.model_fields)
        try:
            ExclusionRules.model_validate({name: value})
        except ValidationError as error:
            raise InputError(f"--exclusion {name} cannot be {value!r}. {error.errors()[0]['msg']}.") from None


def _check_trials(recording: Recording, options: ImportOptions) -> None:
    """Whoever attaches stimuli means to analyse them, so stop now if `analyze` would."""
    trials = recording.trials
    if options.stimuli and trials.empty:
        raise InputError(
            f"{recording.path}: no trials were found for --stimuli. Name the message that marks a stimulus's onset "
            "with --onset-message, or give --trials TABLE.csv."
        )
    unplaced = trials[(trials["stimulus"] != "") & (trials["status"] == "done") & trials["width_px"].isna()]
    if (options.stimuli or options.trials) and len(unplaced):
        raise InputError(
            f"{recording.path} does not say where on the screen the stimulus of trial {unplaced['trial'].iloc[0]} was. "
            f"Give --stimulus-rect {RECT_FORMS}."
        )


def _details(recording: Recording, out: Path, options: ImportOptions) -> dict[str, Detail]:
    details = {"source_format": recording.source_format} | recording.details
    details.pop("software_version", None)
    if options.geometry.screen():
        details.pop("geometry_assumed", None)
    earlier = details.pop("stimuli_folder", None)
    if folder := options.stimuli or (earlier and recording.path.parent / str(earlier)):
        details["stimuli_folder"] = folder_from(folder, out)
    if options.exclusion:
        details["exclusion"] = json.dumps(json.loads(str(details.get("exclusion", "{}"))) | dict(options.exclusion))
    return details


def _with_tracker_events(session: Session, recording: Recording) -> Session:
    tables = {}
    for kind in ("fixation", "saccade", "blink"):
        events = with_trials(recording.events_of_eye(kind), session.trials)
        tables[f"{kind}s"] = table(f"{kind}s", events if kind == "fixation" else events.drop(columns=["x_px", "y_px"]))
    details = session.details | {"detector": json.dumps({"source": "tracker"})}
    session = dataclasses.replace(session, details=details, **tables)
    return dataclasses.replace(session, quality=measure_trials(session))

"""From a tracker's file to a session file."""

import dataclasses
import hashlib
import json
import os
import re
from pathlib import Path

import pandas as pd

from sketchgaze.analysis.events.annotate import annotated, stored_settings, with_events
from sketchgaze.analysis.events.detector import Events
from sketchgaze.analysis.formats.importers.options import DEFAULTS, ImportOptions
from sketchgaze.analysis.formats.importers.read import read_recording, tracker_events_of
from sketchgaze.analysis.formats.importers.screen import check_screen
from sketchgaze.analysis.formats.importers.stimuli import RECT_FORMS
from sketchgaze.analysis.session.hdf5 import write_session
from sketchgaze.analysis.session.model import Detail, Session
from sketchgaze.errors import InputError, notice
from sketchgaze.files import refuse_existing
from sketchgaze.protocols.model import ExclusionRules
from sketchgaze.protocols.settings import from_options
from sketchgaze.tables.layout import escape_filename
from sketchgaze.wording import pluralize

DETECTED_FROM = "detected_from"  # The detail that marks a session as written by `detect`.
# Such as P01, 007 or sub-03_run2: numbers, single letters and a few words that name nobody.
_ID_WORD = r"(?:[a-z]|pp|vp|id|sub|subj|subject|participant|pilot|ses|session|run|block|part|day)(?![a-z])"
_PLAIN_ID = re.compile(rf"(?i)(?:{_ID_WORD}|[0-9_-])+", re.ASCII)


def import_recording(path: Path | str, out: Path | str, options: ImportOptions = DEFAULTS) -> Session:
    """Read a tracker's recording, detect its events, and write it as a session file.

    Args:
        path: An EyeLink, SMI, Tobii, Gazepoint, ioHub or BIDS file, a table of samples, or a session file.
        out: The session file to write, which must not exist yet.
        options: What the file does not say itself.

    Returns:
        The session as it was written. Times are ms on the file's clock, and positions are screen pixels.
    """
    path, out = Path(path), Path(out)
    if out.suffix.lower() in (".tsv", ".txt", ".xls", ".xlsx", ".gz"):
        raise InputError(f"{out} would be an HDF5 file. End `out=` in .h5, or in .csv for a fixation table.")
    refuse_existing(out)
    from_options(ExclusionRules, options.exclusion, "exclusion")
    session = read_recording(path, options)
    check_screen(path, session.screen)
    _check_trials(path, session.trials, options)
    details = _details(path, session.details, out, options)
    session = dataclasses.replace(session, participant=participant_of(path, session.participant), details=details)
    if session.samples.empty and len(session.tracker_events):
        notice(f"{path} holds no samples, so the session's fixations are the tracker's own.")
        own = [tracker_events_of(session, kind) for kind in ("fixation", "saccade", "blink")]
        session = annotated(session, Events(*own), {"source": "tracker"})
    else:
        if session.samples["x_px"].isna().all():
            notice(f"{path} holds no usable gaze, so the session has no fixations.")
        session = with_events(session, stored_settings(session.details))
    write_session(session, out)
    return session


def describe_session(session: Session) -> str:
    samples, trials = session.samples, session.trials
    counts = [pluralize(len(session.recordings), "recording block"), pluralize(len(trials), "trial")]
    if len(samples):
        lost = samples["x_px"].isna().mean()
        counts.insert(0, f"{len(samples):,} samples at {session.rate_hz:g} Hz ({lost:.1%} lost)")
    text = f"{', '.join(counts)}, {pluralize(len(session.fixations), 'fixation')}. Eye: {session.eye}."
    named = trials[trials["stimulus"] != ""]
    if named.empty:
        return f"{text}\nTo analyse it, say what was shown: `trials=`, `onset_message=` or `columns=` stimulus=NAME."
    lacking = {
        "`stimuli=` or `trials=`": (named["category"] == "").any(),
        "`stimulus_rect=`": named["width_px"].isna().any(),
    }
    names = [name for name, needed in lacking.items() if needed]
    return f"{text}\nTo analyse it, import it with {', and '.join(names)}." if names else text


def participant_of(path: Path, stated: str) -> str:
    """A vendor's own field for it is passed over, since it often holds a person's name. So may a file's name."""
    if stated:
        return stated
    name = Path(path.name.removesuffix(".gz")).stem
    if _PLAIN_ID.fullmatch(name):
        notice(f"The participant is named {name!r}, after the file; `participant=` chooses.")
        return name
    with path.open("rb") as file:
        name = "R" + hashlib.sha256(b"%d %b" % (path.stat().st_size, file.read(1_000_000))).hexdigest()[:8]
    notice(
        f"The participant of {path} is named {name!r}, since a file's name may be a person's; `participant=` chooses."
    )
    return name


def folder_from(folder: Path | str, file: Path) -> str:
    """How the session `file` names its stimuli's folder: relative to itself, unless that is on another drive."""
    folder, home = Path(folder).resolve(), file.parent.resolve()
    return escape_filename(Path(os.path.relpath(folder, home) if folder.anchor == home.anchor else folder).as_posix())


def _check_trials(path: Path, trials: pd.DataFrame, options: ImportOptions) -> None:
    """Whoever attaches stimuli means to analyse them, so stop now if `analyze` would."""
    if options.stimuli and trials.empty:
        raise InputError(
            f"{path}: no trials were found for `stimuli=`. Name the message that marks a stimulus's onset "
            "with `onset_message=`, or give `trials=` TABLE.csv."
        )
    unplaced = trials[(trials["stimulus"] != "") & (trials["status"] == "done") & trials["width_px"].isna()]
    if (options.stimuli or options.trials) and len(unplaced):
        raise InputError(
            f"{path} does not say where on the screen the stimulus of trial {unplaced['trial'].iloc[0]} was. "
            f"Give `stimulus_rect=` {RECT_FORMS}."
        )


def _details(path: Path, given: dict[str, Detail], out: Path, options: ImportOptions) -> dict[str, Detail]:
    details = {name: value for name, value in given.items() if name not in ("software_version", DETECTED_FROM)}
    if options.geometry.screen():
        details.pop("geometry_assumed", None)
    earlier = details.pop("stimuli_folder", None)
    if folder := options.stimuli or (earlier and path.parent / str(earlier)):
        details["stimuli_folder"] = folder_from(folder, out)
    if options.exclusion:
        details["exclusion"] = json.dumps(json.loads(str(details.get("exclusion", "{}"))) | dict(options.exclusion))
    return details

"""From the journal to the session file."""

import dataclasses
from contextlib import suppress
from pathlib import Path
from typing import Any

from sketchgaze.analysis.events.annotate import with_events
from sketchgaze.analysis.session.hdf5 import read_session, write_session
from sketchgaze.analysis.session.journal import FORMAT_VERSION, read_journal
from sketchgaze.analysis.session.model import Detail, Session
from sketchgaze.errors import InputError, notice
from sketchgaze.experiment.trackers.base import Tracker
from sketchgaze.protocols.model import DetectorSettings
from sketchgaze.stimuli.geometry import Screen

_HARMLESS_RESIDUAL_MS = 2.0


def header(
    participant: str, regime: str, tracker: Tracker, screen: Screen, details: dict[str, Detail]
) -> dict[str, Any]:
    """The journal's `session` event, for an opened tracker."""
    return {
        "format_version": FORMAT_VERSION,
        "participant": participant,
        "regime": regime,
        "tracker": tracker.description.name,
        "pilot": tracker.description.pilot,
        "complete": False,
        "rate_hz": tracker.rate_hz,
        "eye": tracker.eye,
        "screen": dataclasses.astuple(screen),
        "details": details,
    }


def save(journal: Path, path: Path, settings: DetectorSettings) -> Session:
    """Write the session file. The journal goes only when the session is complete and its file has been read back."""
    recorded = read_journal(journal)
    assert recorded, "only a session that has begun is saved"
    session = with_events(recorded, settings)
    write_session(session, path, overwrite=True)
    if (residual_ms := session.clocks["residual_ms"].max()) > max(1000 / session.rate_hz, _HARMLESS_RESIDUAL_MS):
        notice(
            f"In {path}, gaze may be out of step with the screens by {residual_ms:.0f} ms. Check the tracker's link."
        )
    if session.complete:
        try:
            read_session(path)  # Every table has a checksum.
        except InputError:
            path.unlink()
            raise OSError(0, "it did not read back as written, so the disk may be failing", str(path)) from None
        with suppress(PermissionError):  # On Windows, while `status` reads it. It does no harm by staying.
            journal.unlink()
    return session

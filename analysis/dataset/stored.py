"""What a study holds of one participant, however their session ended."""

from collections.abc import Collection

from sketchgaze.analysis.session.hdf5 import read_session
from sketchgaze.analysis.session.model import COLUMNS, Session
from sketchgaze.protocols.study import Study


def read_participant(study: Study, participant: str, tables: Collection[str] = tuple(COLUMNS)) -> Session | None:
    """The session file, or the journal where that is ahead of it, as after a kill. None if nothing was recorded."""
    path, journal = study.session_path(participant), study.journal_path(participant)
    session = read_session(path, tables) if path.exists() else None
    if not journal.exists():
        return session
    if session and (session.complete or journalled_bytes(session) >= journal.stat().st_size):
        return session
    from sketchgaze.analysis.events.annotate import with_events
    from sketchgaze.analysis.session.journal import read_journal

    ahead = read_journal(journal)
    return with_events(ahead, study.protocol.detector) if ahead and has_begun(ahead) else session


def journalled_bytes(session: Session) -> int:
    """How much of its journal a session was made from."""
    return int(session.details.get("journal_bytes", 0))


def has_begun(session: Session) -> bool:
    """Consent was given. Gaze shows that too, so that no single damaged record makes a session look empty."""
    return len(session.samples) > 0 or bool((session.messages["kind"] == "consent").any())

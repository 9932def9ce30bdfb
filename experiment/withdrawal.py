"""Erasing a participant's data."""

from dataclasses import dataclass
from pathlib import Path

from sketchgaze.errors import InputError, notice
from sketchgaze.experiment.participant_files import ParticipantFiles
from sketchgaze.experiment.trackers.base import FILE_CREATED
from sketchgaze.files import new_file
from sketchgaze.protocols.study import open_study


@dataclass(frozen=True)
class Withdrawal:
    erased: list[Path]
    on_tracker: list[str]
    """Files on the tracker's PC, which have to be deleted there."""


def withdraw(study: Path | str, participant: str) -> Withdrawal:
    """Erase the participant's session, journal, fetched tracker files and intake. It cannot be undone.

    A small file marks the place as withdrawn, and keeps the names of the copies on the tracker's PC. `study` is
    the study's folder, and `participant` an id in its plan. Returns the paths `erased`, and the names `on_tracker`.
    """
    files = ParticipantFiles(open_study(study), participant)
    with files.locked():
        if not files.withdrawal.exists():
            with new_file(files.withdrawal) as scratch:
                scratch.write_text("".join(f"{name}\n" for name in _tracker_files(files)), encoding="utf-8")
        erased = files.existing()
        files.erase()
        return Withdrawal(erased, files.withdrawal.read_text(encoding="utf-8").splitlines())


def _tracker_files(files: ParticipantFiles) -> list[str]:
    try:
        session = files.stored_session()
    except InputError as error:  # A damaged file must not stand in the way of erasure.
        notice(f"Copies on the tracker's PC cannot be listed: {error}")
        return []
    return list(dict.fromkeys(session.messages["text"][session.messages["kind"] == FILE_CREATED])) if session else []

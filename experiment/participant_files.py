"""A participant's place in a study: who may record there, and which files are theirs."""

import itertools
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import tomli_w
from filelock import FileLock, Timeout
from pydantic import Field

from sketchgaze.analysis.dataset.stored import has_begun, journalled_bytes
from sketchgaze.analysis.session.hdf5 import read_session
from sketchgaze.analysis.session.journal import read_journal
from sketchgaze.analysis.session.model import Session
from sketchgaze.errors import InputError, notice
from sketchgaze.files import new_file
from sketchgaze.protocols.settings import Section
from sketchgaze.protocols.study import Study


class Intake(Section):
    """Notes on a participant, with `age` in years. They are kept apart from the gaze, and enter no export."""

    age: int | None = Field(None, ge=0, le=120)
    gender: str | None = None
    vision: str | None = None
    notes: str | None = None

    def write(self, path: Path) -> None:
        """An intake that is already stored stays, as when a session is resumed."""
        text = tomli_w.dumps(self.model_dump(exclude_none=True))
        if not path.exists():
            with new_file(path) as scratch:
                scratch.write_text(text, encoding="utf-8")
        elif path.read_text(encoding="utf-8", errors="replace") != text:
            notice(f"{path} already holds an intake, which stays. Edit that file to change it.")


@dataclass(frozen=True)
class ParticipantFiles:
    study: Study
    participant: str

    @property
    def session(self) -> Path:
        return self.study.session_path(self.participant)

    @property
    def journal(self) -> Path:
        return self.study.journal_path(self.participant)

    @property
    def tracker_folder(self) -> Path:
        return self.session.with_suffix(".tracker")

    @property
    def withdrawal(self) -> Path:
        return self.study.withdrawal_path(self.participant)

    def existing(self) -> list[Path]:
        """All that exists of this participant, with what a kill left half-written."""
        intake = self.study.intake_path(self.participant)
        return [p for p in (self.session, self.journal, self.tracker_folder, intake) if p.exists()] + self._partial()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system releases the lock when the process ends, so a kill leaves none behind."""
        self.session.parent.mkdir(exist_ok=True)
        lock = FileLock(self.study.lock_path(self.participant))
        try:
            lock.acquire(timeout=1)  # `status` holds it for an instant.
        except Timeout:
            raise InputError(f"{self.participant} is being run now, by another process. Wait for it to end.") from None
        try:
            yield
        finally:
            lock.release()

    def stored_session(self) -> Session | None:
        """The session that is here: from its journal if it can be resumed, and otherwise without its samples."""
        stored = read_session(self.session, ["messages"]) if self.session.exists() else None
        if not self.journal.exists() or (stored and (stored.complete or not self.has_journal_of(stored))):
            return stored
        journalled = read_journal(self.journal)
        return journalled if journalled and has_begun(journalled) else stored

    def has_journal_of(self, session: Session) -> bool:
        """A backup or a file-syncing program may have put an older journal here, which must never replace the file."""
        if not self.journal.exists():
            return False
        ahead_bytes = self.journal.stat().st_size - journalled_bytes(session)
        return ahead_bytes == 0 if session.complete else ahead_bytes >= 0

    def erase(self, keep: Collection[Path] = ()) -> None:
        for path in self.existing():
            if path not in keep:
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    def tidy(self) -> None:
        for path in self._partial():
            path.unlink()

    def move_to_pilots(self) -> None:
        pilots = self.study.folder / "pilots"
        pilots.mkdir(exist_ok=True)
        names = itertools.chain([self.participant], (f"{self.participant}-{number}" for number in itertools.count(2)))
        name = next(name for name in names if not any(pilots.glob(f"{name}.*")))
        self.tidy()
        for path in self.existing():
            path.rename(pilots / f"{name}{path.suffix}")
        notice(f"The pilot that held {self.participant}'s place is now {pilots / name}.*")

    def _partial(self) -> list[Path]:
        patterns = f"*/.partial-*-{self.participant}.*", f"sessions/.{self.journal.name}.*"
        return [path for pattern in patterns for path in self.study.folder.glob(pattern)]

"""The files that a run of one participant writes, and the lock on them."""

import itertools
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import tomli_w
from filelock import FileLock, Timeout
from pydantic import Field

from sketchgaze.analysis.dataset.stored import Place, read_places
from sketchgaze.errors import InputError, notice
from sketchgaze.files import discard, free_path, move_all
from sketchgaze.protocols.markers import INTAKE, Marker
from sketchgaze.protocols.settings import Section
from sketchgaze.protocols.study import Study


class Intake(Section):
    """Notes on a participant. They are kept apart from the gaze, and enter no export."""

    age: int | None = Field(None, ge=0, le=120)
    """In years."""
    gender: str | None = None
    """In the participant's words."""
    vision: str | None = None
    """Any correction, such as glasses or contact lenses."""
    notes: str | None = None
    """Anything else."""

    def write(self, study: Study, participant: str, *, anew: bool = False) -> None:
        """An intake that is already stored stays, unless the session starts `anew` and this one says something."""
        path, text = study.intake_path(participant), tomli_w.dumps(self.model_dump(exclude_none=True))
        if anew and text:
            path.unlink(missing_ok=True)
        if not path.exists():
            Marker(INTAKE, participant, study.id).write(path, text)
        elif not path.read_text(encoding="utf-8", errors="replace").endswith(text):
            notice(f"{path} already holds an intake, which stays. Edit that file to change it.")


@dataclass(frozen=True)
class ParticipantFiles:
    study: Study
    participant: str
    seen: Collection[Path] | None = None
    """Their recordings under any name, if `sessions/` has just been searched. It saves searching again."""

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
        """What exists under this participant's usual names, with what a kill left half-written."""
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

    def place(self) -> Place:
        paths = None if self.seen is None else sorted(filter(Path.exists, {self.session, self.journal, *self.seen}))
        return read_places(self.study, paths=paths)[self.participant]

    def take_up(self, journal: Path) -> None:
        """Give the journal that is to go on its usual name. An older state that has that name gets another."""
        if journal != self.journal:
            older = [(self.journal, free_path(self.journal))] * self.journal.exists()
            move_all([*older, (journal, self.journal)])

    def erase(self, keep: Collection[Path] = ()) -> None:
        for path in self.existing():
            if path not in keep:
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    def tidy(self) -> None:
        for path in self._partial():
            discard(path)

    def move_to_pilots(self) -> None:
        pilots = self.study.folder / "pilots"
        pilots.mkdir(exist_ok=True)
        names = itertools.chain([self.participant], (f"{self.participant}-{number}" for number in itertools.count(2)))
        name = next(name for name in names if not any(pilots.glob(f"{name}.*")))
        self.tidy()
        beside = filter(Path.exists, (self.tracker_folder, self.study.intake_path(self.participant)))
        paths = [*(ref.path for ref in self.place().refs if ref.session.pilot), *beside]
        move_all((path, free_path(pilots / f"{name}{path.suffix}")) for path in paths)
        notice(f"The pilot that held {self.participant}'s place is now {pilots / name}.*")

    def _partial(self) -> list[Path]:
        patterns = f"*/.partial-????????-{self.participant}.*", f"sessions/.{self.journal.name}.*"
        return [path for pattern in patterns for path in self.study.folder.glob(pattern)]

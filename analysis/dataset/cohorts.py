"""What each source holds. A cohort is a study, a folder of sessions or a table: within it, one id is one person."""

import dataclasses
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import h5py
import pandas as pd

from sketchgaze.analysis.dataset.fixation_table import read_fixation_table
from sketchgaze.analysis.dataset.stored import read_participant
from sketchgaze.analysis.session.hdf5 import read_session
from sketchgaze.analysis.session.model import COLUMNS, Session, table
from sketchgaze.errors import InputError
from sketchgaze.progress import track
from sketchgaze.protocols.study import Study, open_study
from sketchgaze.tables.layout import escape_filename

Source: TypeAlias = Path | str | pd.DataFrame
_ANALYSED = ("trials", "phases", "fixations", "calibrations", "recordings", "quality")


@dataclass(frozen=True, eq=False)
class SessionRef:
    """A session without its bulk, and where the rest is."""

    session: Session
    path: Path
    study: Study | None = None
    """The study in which it holds its participant's place."""

    def read(self, tables: Collection[str] = tuple(COLUMNS)) -> Session:
        session = read_participant(self.study, self.path.stem, tables) if self.study else None
        return session or read_session(self.path, tables)

    @property
    def files(self) -> list[Path]:
        journal = [self.study.journal_path(self.path.stem)] if self.study else []
        return [path for path in (self.path, *journal) if path.exists()]

    @property
    def replaced_by(self) -> str:
        return self.study.replaced.get(self.path.stem, "") if self.study else ""


@dataclass(eq=False)
class Cohort:
    name: str
    path: Path | None
    study: Study | None = None
    sessions: list[SessionRef] = field(default_factory=list)
    table: pd.DataFrame | None = None

    @property
    def files(self) -> list[Path]:
        own = [self.study.folder / name for name in ("study.toml", "plan.csv")] if self.study else []
        own += [self.path] if self.path and self.table is not None else []
        return own + [path for ref in self.sessions for path in ref.files]

    @property
    def participants(self) -> list[str]:
        listed = [] if self.table is None else self.table["participant"].unique().tolist()
        return list(dict.fromkeys([*listed, *(ref.session.participant for ref in self.sessions)]))


def open_cohorts(sources: Sequence[Source] | Source, px_per_degree: float | None, notes: list[str]) -> list[Cohort]:
    """Each session and table once, however often it is named or copied. Cohorts have distinct names."""
    cohorts: dict[object, Cohort] = {}
    for number, source in enumerate([sources] if isinstance(sources, Source) else sources, 1):
        if isinstance(source, pd.DataFrame):
            cohorts[number] = Cohort(f"table-{number}", None, table=read_fixation_table(source, px_per_degree))
        elif (path := Path(source)).is_dir():
            _add_folder(cohorts, path, notes)
        elif path.is_file() and (path.suffix.lower() in (".h5", ".hdf5", ".journal") or h5py.is_hdf5(path)):
            _add_session(cohorts, path, notes)
        elif path.resolve() in cohorts:
            notes.append(f"{path.name} is given twice, and counted once.")
        else:
            name = path.name.partition(".")[0]
            cohorts[path.resolve()] = Cohort(name, path, table=read_fixation_table(path, px_per_degree))
    if not cohorts:
        raise InputError("No source is given. Name a study folder, a session file or a fixation table.")
    _drop_copies(list(cohorts.values()), notes)
    kept = [cohort for cohort in cohorts.values() if cohort.sessions or cohort.table is not None]
    if not kept:
        folders = ", ".join(str(cohort.path) for cohort in cohorts.values())
        raise InputError(f"{folders}: nobody has been recorded yet. Use `sketchgaze run`, or `sketchgaze simulate`.")
    taken: set[str] = set()
    for cohort in kept:
        name = cohort.name = escape_filename(cohort.name)
        copy = 1
        while cohort.name.casefold() in taken:
            cohort.name = f"{name}-{(copy := copy + 1)}"
        taken.add(cohort.name.casefold())
    return kept


def study_at(folder: Path) -> Study | None:
    return open_study(folder) if (folder / "study.toml").exists() else None


def _study_cohort(cohorts: dict[object, Cohort], folder: Path) -> Cohort:
    key = folder.resolve()
    if key not in cohorts:
        cohorts[key] = Cohort(key.name, folder, open_study(folder))
    return cohorts[key]


def _add_folder(cohorts: dict[object, Cohort], folder: Path, notes: list[str]) -> None:
    if _holds_places(folder):
        folder = folder.resolve().parent
    if (folder / "study.toml").exists():
        cohort = _study_cohort(cohorts, folder)
        assert cohort.study
        for participant in track(cohort.study.participants, "Reading sessions", len(cohort.study.participants)):
            _add_participant(cohort, participant, notes)
        placed = {cohort.study.session_path(participant).name for participant in cohort.study.participants}
        for path in _session_files(folder / "sessions"):
            if path.name not in placed:
                notes.append(f"sessions/{path.name} is not the file of a participant in the plan, and is left out.")
        return
    files = _session_files(folder)
    if not files:
        raise InputError(
            f"{folder} is no study (it has no study.toml) and holds no session files (.h5). Name a study folder, "
            "a session file, a folder of them, or a fixation table."
        )
    for path in track(files, "Reading sessions", len(files)):
        _add_session(cohorts, path, notes)


def _session_files(folder: Path) -> list[Path]:
    """A leading dot marks a file that is still being written, or one that macOS left."""
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in (".h5", ".hdf5"))


def _holds_places(folder: Path) -> bool:
    return folder.resolve().name == "sessions" and (folder.resolve().parent / "study.toml").exists()


def session_in(study: Study, participant: str, tables: Collection[str] = _ANALYSED) -> SessionRef | None:
    """None if nothing was recorded of this participant."""
    if (session := read_participant(study, participant, tables)) is None:
        return None
    path = study.session_path(participant)
    if session.participant != participant:
        raise InputError(f"{path} holds participant {session.participant!r}. Give the file its own name again.")
    if session.details.get("study", study.id) != study.id:
        raise InputError(f"{path} was recorded in another study. Move it back there, and give both studies as sources.")
    if len(session.samples):  # A journal comes whole.
        session = dataclasses.replace(session, samples=table("samples"))
    return SessionRef(session, path, study)


def _add_participant(cohort: Cohort, participant: str, notes: list[str]) -> None:
    assert cohort.study
    if cohort.study.withdrawal_path(participant).exists():  # Also if a backup has brought their file back.
        notes.append(f"{participant} of {cohort.name} has withdrawn, and is left out.")
    elif ref := session_in(cohort.study, participant):
        cohort.sessions.append(ref)


def _add_session(cohorts: dict[object, Cohort], path: Path, notes: list[str]) -> None:
    folder = path.parent.resolve()
    if _holds_places(folder):
        cohort = _study_cohort(cohorts, folder.parent)
        if cohort.study and path.stem in cohort.study.participants:
            return _add_participant(cohort, path.stem, notes)
    session = read_session(path, _ANALYSED)
    cohort = cohorts.setdefault((folder, session.details.get("study")), Cohort(folder.name, path.parent))
    return cohort.sessions.append(SessionRef(session, path))


def _drop_copies(cohorts: list[Cohort], notes: list[str]) -> None:
    """Sessions with the same samples are one session. Samples are read only where all else agrees."""
    firsts: dict[object, list[SessionRef]] = {}
    for cohort in cohorts:
        kept = []
        for ref in cohort.sessions:
            session = ref.session
            shown = (*session.trials["stimulus"].tolist(), session.trials["onset_ms"].to_numpy().tobytes())
            alike = firsts.setdefault((shown, session.recordings.to_numpy().tobytes(), session.pilot), [])
            if first := next((other for other in alike if _same_gaze(other, ref)), None):
                notes.append(
                    f"The session of {session.participant} in {first.path.name} is given twice, and counted once."
                )
            else:
                alike.append(ref)
                kept.append(ref)
        cohort.sessions = kept


def _same_gaze(first: SessionRef, second: SessionRef) -> bool:
    if first.path.resolve() == second.path.resolve():
        return True
    one, other = first.session, second.session
    if len({session.details["study"] for session in (one, other) if "study" in session.details}) == 2:
        return False  # Two studies may have been planned and simulated alike.
    same_fixations = one.fixations.equals(other.fixations)
    if same_fixations and len(one.fixations):
        if one.participant == other.participant:
            return True
        raise InputError(
            f"{first.path} and {second.path} hold the same recording, as participants {one.participant!r} and "
            f"{other.participant!r}. Leave out the wrong one."
        )
    if one.participant != other.participant:
        return False
    if not first.read(["samples"]).samples["x_px"].equals(second.read(["samples"]).samples["x_px"]):
        return False
    if same_fixations:
        return True
    raise InputError(f"{first.path} and {second.path} hold the same samples with different fixations. Give only one.")

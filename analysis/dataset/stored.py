"""Whose each file is, and which file counts for a participant. Every command asks here, and goes by content."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from sketchgaze.analysis.events.annotate import measure_trials, with_events
from sketchgaze.analysis.events.drift import overruled_checks
from sketchgaze.analysis.session.hdf5 import read_session
from sketchgaze.analysis.session.identity import Contents, Identity, has_begun, holds_place, identity_of
from sketchgaze.analysis.session.journal import MARK, read_journal, read_opening
from sketchgaze.analysis.session.model import COLUMNS, Session, table
from sketchgaze.errors import InputError, notice
from sketchgaze.files import sha256
from sketchgaze.progress import track
from sketchgaze.protocols.load import protocol_changes, stored_protocol
from sketchgaze.protocols.markers import REPLACED, SPARE, WITHDRAWN, details_in, markers_in
from sketchgaze.protocols.model import DetectorSettings
from sketchgaze.protocols.personal import personal_columns
from sketchgaze.protocols.phases import variable_text
from sketchgaze.protocols.plan_checks import MEASURED, plain_cell
from sketchgaze.protocols.study import Study
from sketchgaze.wording import listed

Kind = Literal["session", "journal"]
_BY_OPENING: dict[bytes, Kind] = {b"\x89HDF": "session", MARK: "journal"}
_BY_SUFFIX: dict[str, Kind] = {".h5": "session", ".hdf5": "session", ".journal": "journal"}


class Conflict(InputError):
    """Files disagree with each other or with the plan, and only the lab can tell which is right."""


@dataclass(frozen=True, eq=False)
class SessionRef:
    """A session without its bulk, and the file that has the rest."""

    session: Session
    path: Path
    kind: Kind = "session"
    study: Study | None = None
    """The study in whose folder it holds its participant's place."""
    replaced_by: str = ""
    redetected: bool = False
    """Its events are those in memory, and no longer those of its file."""
    redacted: bool = False
    """Likewise its trials, which lack what may identify someone."""

    def with_redacted(self, trials: pd.DataFrame) -> "SessionRef":
        return dataclasses.replace(self, session=dataclasses.replace(self.session, trials=trials), redacted=True)

    def read(self, tables: Collection[str] = tuple(COLUMNS)) -> Session:
        own = ["fixations", "saccades", "blinks", "quality", "details"] * self.redetected + ["trials"] * self.redacted
        return dataclasses.replace(self._stored(tables), **{name: getattr(self.session, name) for name in own})

    def _stored(self, tables: Collection[str]) -> Session:
        if self.kind == "session":
            return _read_file(self.path, tables)
        session = read_journal(self.path)
        assert session, "its opening has been read"
        return detected(session)


def _read_file(path: Path, tables: Collection[str] = tuple(COLUMNS)) -> Session:
    """Quality that the first release measured with a skipped drift check is measured again."""
    session = read_session(path, {*tables, "calibrations"} if "quality" in tables else tables)
    if "quality" in tables and overruled_checks(session.calibrations).any():
        return dataclasses.replace(session, quality=measure_trials(read_session(path)))
    return session


def detected(session: Session) -> Session:
    """A journal's session with its events and quality."""
    protocol = stored_protocol(session.details)
    return with_events(session, protocol.detector if protocol else DetectorSettings())


def kind_of(path: Path) -> Kind | None:
    """What the file is meant to be. Its suffix counts only if its first bytes say nothing, as after damage."""
    try:
        with path.open("rb") as file:
            opening = file.read(4)
    except OSError:
        opening = b""
    return _BY_OPENING.get(opening) or _BY_SUFFIX.get(path.suffix.lower())


def files_in(folder: Path) -> list[Path]:
    """A leading dot marks a file that is still being written, or one that macOS left."""
    return sorted(path for path in folder.glob("[!.]*") if path.is_file())


def open_ref(path: Path, tables: Collection[str] = ()) -> SessionRef | None:
    """None if the file is no recording. Of a journal only the opening is read, which has no tables."""
    kind = kind_of(path)
    try:
        session = _read_file(path, tables) if kind == "session" else read_opening(path) if kind else None
    except FileNotFoundError:  # A run has just finished with its journal.
        return None
    return SessionRef(session, path, kind) if session and kind else None


def fullest(refs: Sequence[SessionRef]) -> list[SessionRef]:
    """Those of `refs` that no other holds, journals read in full. Of equals, an original session file is kept.

    No sample is read of a lone session file, of its identical copies, or of the journal that it was saved from.
    """
    if len(refs) > 1:
        saved_from = {ref.session.details.get("journal_sha256") for ref in refs if ref.kind == "session"}
        ranked = sorted(refs, key=lambda ref: (ref.kind == "journal", "detected_from" in ref.session.details))
        by_digest: dict[str, SessionRef] = {}
        for ref in ranked:
            by_digest.setdefault(sha256(ref.path), ref)
        refs = [ref for digest, ref in by_digest.items() if digest not in saved_from]
    if len(refs) == 1 and refs[0].kind == "session":
        return list(refs)
    kept: dict[SessionRef, tuple[Contents, Session]] = {}
    for ref in refs:
        whole = _read_file(ref.path) if ref.kind == "session" else read_journal(ref.path)
        if whole is None or (ref.kind == "journal" and not has_begun(whole)):
            continue
        if ref.kind == "journal" and "journal_damaged_bytes" in whole.details:
            notice(f"{ref.path} is damaged: {whole.details['journal_damaged_bytes']:,} bytes are lost. It is kept.")
        contents = Contents(whole)
        if holder := next((other for other, (theirs, _) in kept.items() if theirs >= contents), None):
            if contents >= kept[holder][0]:
                _refuse_other_events(holder, kept[holder][1], ref, whole)
            continue
        whole = detected(whole) if ref.kind == "journal" else whole
        kept = {other: state for other, state in kept.items() if not contents >= state[0]}
        kept[ref] = contents, dataclasses.replace(whole, samples=table("samples"))
    return [dataclasses.replace(ref, session=session) for ref, (_, session) in kept.items()]


def _refuse_other_events(first: SessionRef, one: Session, second: SessionRef, other: Session) -> None:
    """Only what `detect` left in a study's own folder gives way to the original."""
    gives_way = second.kind == "journal" or (second.study and "detected_from" in other.details)
    if not gives_way and not one.fixations.equals(other.fixations):
        raise Conflict(f"{first.path} and {second.path} hold the same samples with different fixations. Give only one.")


def the_recording(refs: Sequence[SessionRef]) -> SessionRef | None:
    """The one that counts among the files of one participant of a study. A person goes before a pilot."""
    found = fullest([ref for ref in refs if holds_place(ref.session)]) or fullest(
        [ref for ref in refs if not holds_place(ref.session)]
    )
    found = [ref for ref in found if not ref.session.pilot] or found
    if len(found) > 1:
        paths, who = listed(str(ref.path) for ref in found), found[0].session.participant
        if len({ref.session.details.get("started_utc") for ref in found}) > 1:
            raise Conflict(
                f"{paths} hold different recordings of {who}, as when two computers each ran that id. Move all but "
                "one out of the sources, each with its journal."
            )
        raise Conflict(
            f"{paths} each hold a part of {who}'s recording that another lacks: it went on in two places, or a file is "
            "damaged. Move all but the one that is to count out of the sources."
        )
    return found[0] if found else None


def is_displaced_pilot(ref: SessionRef) -> bool:
    """A pilot that gave up its place to a person. It has their id, and none of their gaze."""
    return ref.session.pilot and holds_place(ref.session) and ref.path.resolve().parent.name == "pilots"


def check_plan(ref: SessionRef, study: Study) -> None:
    who = ref.session.participant
    remedy = "Put back the plan.csv and study.toml that it was recorded with, or move it out of the sources."
    if who not in study.participants:
        raise Conflict(f"{ref.path} holds participant {who!r}, who is not in the plan. {remedy}")
    for trial, name, recorded, planned in _plan_changes(ref.session, study):
        if recorded:
            what = f"saw {recorded}" if name == "stimulus" else f"had {name} {recorded}"
            raise Conflict(
                f"{ref.path} differs from the plan: {who} {what} in trial {trial}, where plan.csv has "
                f"{planned or 'none'}. {remedy}"
            )


def _plan_changes(session: Session, study: Study) -> Iterator[tuple[int, str, str, str]]:
    """Each cell of plan.csv that is not what the session holds: its trial, its column, and both values."""
    if holds_place(session):
        (columns, rows), trials = _planned_trials(study), session.trials
        counted = np.flatnonzero(~trials["practice"].to_numpy() & (trials["stimulus"].to_numpy() != "")).tolist()
        numbers = trials["trial"].tolist()
        for name, planned in columns.items():
            cells = trials[name].tolist() if name in trials and name not in MEASURED else [""] * len(trials)
            for trial, cell in ((numbers[at], cells[at]) for at in counted):
                row = rows.get((session.participant, trial))
                recorded, now = variable_text(cell), "" if row is None else planned[row]
                # A condition that is spelt otherwise would be another level in later sessions.
                if recorded != now and (name == "condition" or plain_cell(recorded) != plain_cell(now)):
                    yield trial, name, recorded, now


@functools.lru_cache(maxsize=2)
def _planned_trials(study: Study) -> tuple[dict[str, list[str]], dict[tuple[str, int], int]]:
    """The columns to compare, and the row of each participant and trial. Notes on people may be edited at any time."""
    skipped = ["participant", "trial", "block", "category", *personal_columns(study.rows, study.protocol)]
    # A plan still runs without its `condition` or `cue`, so their loss must show here.
    plan = study.plan.reindex(columns=study.plan.columns.union(["condition", "cue"], sort=False), fill_value="")
    keys = zip(plan["participant"].tolist(), plan["trial"].tolist(), strict=True)
    columns = {name: list(map(variable_text, plan[name].tolist())) for name in plan.columns.drop(skipped)}
    return columns, {key: row for row, key in enumerate(keys)}


def plan_note(session: Session, study: Study) -> str:
    """What to say if plan.csv has gained a value for a trial that was recorded without it, or ""."""
    if not (names := list(dict.fromkeys(name for _, name, _, _ in _plan_changes(session, study)))):
        return ""
    return f"{study.folder / 'plan.csv'} has {listed(names)} for trials recorded without. They keep what they had."


def protocol_note(session: Session, study: Study) -> str:
    """What to say if study.toml was edited since the session was recorded, or ""."""
    if not (changes := protocol_changes(stored_protocol(session.details), study.protocol)):
        return ""
    note = f"{study.folder / 'study.toml'} was changed after recording, in {listed(changes)}. Sessions keep their own."
    if any(key.startswith("exclusion.") for key in changes):
        note += " To apply another limit, use `sketchgaze analyze --exclusion KEY=N`."
    return note


@dataclass
class Place:
    """What a study's folder holds of one participant."""

    refs: list[SessionRef] = field(default_factory=list)
    unreadable: dict[Path, InputError] = field(default_factory=dict)
    """Files with the participant's usual names that are damaged or of another study."""
    withdrawn: bool = False
    erased: set[str] = field(default_factory=set)
    """When each recording that was erased had begun, where its marker says so."""
    successors: list[str] = field(default_factory=list)
    spares: set[str] = field(default_factory=set)
    """The successors with whom `replace` was undone. An older copy of the study still names them."""

    @property
    def replaced_by(self) -> str:
        return next((one for one in reversed(self.successors) if one not in self.spares), "")

    def recording(self) -> SessionRef | None:
        """A damaged journal does not stand in the way of a session file."""
        ref = the_recording(self.refs)
        for path, error in self.unreadable.items():
            if ref is None or kind_of(path) == "session":
                raise error
            notice(f"{error} Until then, {ref.path} counts.")
        return ref and dataclasses.replace(ref, replaced_by=self.replaced_by)

    def recordings(self) -> list[SessionRef]:
        """Each once, where an id may have several."""
        states = defaultdict[Identity, list[SessionRef]](list)
        for ref in self.refs:
            states[identity_of(ref.session)].append(dataclasses.replace(ref, replaced_by=self.replaced_by))
        return [ref for refs in states.values() for ref in fullest(refs)]


Places = defaultdict[str, Place]


def read_places(
    study: Study, tables: Collection[str] = (), notes: list[str] | None = None, paths: Collection[Path] | None = None
) -> Places:
    """The place of each participant, also of any whom the plan lacks. `notes` gets the files that are nobody's.

    `paths` are the files to look at: by default, all in `sessions/`.
    """
    folder, places = study.folder / "sessions", Places(Place)
    for path in track(found := files_in(folder), "Reading sessions", len(found)) if paths is None else paths:
        try:
            if ref := open_ref(path, tables):
                if ref.session.details.get("study", study.id) != study.id:
                    raise InputError(f"{path} was recorded in another study. Move it back there.")
                places[ref.session.participant].refs.append(dataclasses.replace(ref, study=study))
        except InputError as error:
            if path.stem in study.participants and path.suffix in (".h5", ".journal"):
                places[path.stem].unreadable[path] = error
            elif notes is not None:
                notes.append(f"{error} It is left out.")
    mark_departures(places, folder, study.id, study)
    return places


def mark_departures(places: Places, folder: Path, study_id: str, study: Study | None) -> None:
    """Note who has left, by the markers in `folder` or by the `study` that it is in."""
    for marker in markers_in(folder, WITHDRAWN).values():
        if marker.is_of(study_id, marker.participant):
            places[marker.participant].withdrawn = True
            places[marker.participant].erased |= {marker.detail} - {""}
    for participant, successor in study.replaced.items() if study else details_in(folder, REPLACED, study_id):
        places[participant].successors.append(successor)
    for successor, participant in study.spares.items() if study else details_in(folder, SPARE, study_id):
        places[participant].spares.add(successor)


def read_participant(study: Study, participant: str) -> Session | None:
    """The participant's whole session, however it ended. None if nothing was recorded."""
    ref = read_places(study)[participant].recording()
    return ref.read() if ref else None

"""What each source holds. A cohort is a study, a folder of sessions or a table: within it, one id is one person.

All copies of a study are one cohort, wherever its sessions lie.
"""

import dataclasses
import functools
import itertools
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from sketchgaze.analysis.dataset.fixation_table import read_fixation_table
from sketchgaze.analysis.dataset.private import (
    FILE_VARIABLES,
    about_people,
    own_folders,
    with_codes,
    with_folder_codes,
    with_folders,
    withheld_note,
)
from sketchgaze.analysis.dataset.stored import (
    Place,
    Places,
    SessionRef,
    check_plan,
    files_in,
    is_displaced_pilot,
    kind_of,
    mark_departures,
    open_ref,
    plan_note,
    protocol_note,
    read_places,
)
from sketchgaze.analysis.dataset.viewings import further_columns
from sketchgaze.analysis.findings import POOLED
from sketchgaze.analysis.session.identity import holds_place, identity_of
from sketchgaze.errors import InputError
from sketchgaze.progress import track
from sketchgaze.protocols.load import stored_protocol
from sketchgaze.protocols.personal import personal_columns
from sketchgaze.protocols.study import Study, open_study
from sketchgaze.tables.cells import with_columns
from sketchgaze.wording import listed

Source: TypeAlias = Path | str | pd.DataFrame
_ANALYSED = ("trials", "phases", "fixations", "calibrations", "recordings", "quality")


@dataclass(eq=False)
class Cohort:
    source_name: str
    """Its folder's or file's name. That may be a person's, so it stays in the terminal."""
    path: Path | None
    table: pd.DataFrame | None = None
    study_id: str = ""
    is_study: bool = False
    """Each id has one recording. Imports, replays and pilots that gave up their place may have several."""
    studies: list[Study] = field(default_factory=list)
    """The copies of its study that were given."""
    places: Places = field(default_factory=lambda: Places(Place))
    sessions: list[SessionRef] = field(default_factory=list)
    """Those in `places` that count."""
    name: str = ""
    """What results call it."""

    @property
    def withdrawn(self) -> list[str]:
        return [who for who, place in self.places.items() if place.withdrawn and (self.is_study or place.refs)]

    @property
    def files(self) -> list[Path]:
        own = [study.folder / name for study in self.studies for name in ("study.toml", "plan.csv")]
        own += [self.path] if self.path and self.table is not None else []
        return own + [ref.path for ref in self.sessions]

    @property
    def participants(self) -> list[str]:
        in_table = [] if self.table is None else self.table["participant"].unique().tolist()
        return list(dict.fromkeys([*in_table, *(ref.session.participant for ref in self.sessions)]))


def open_cohorts(
    sources: Sequence[Source] | Source, px_per_degree: float | None, encoding: str | None, notes: list[str]
) -> list[Cohort]:
    """Each recording and table once, however often it is named or copied. Cohorts have distinct names."""
    found = _Sources(notes)
    for number, source in enumerate([sources] if isinstance(sources, Source) else sources, 1):
        if isinstance(source, pd.DataFrame):
            found.cohorts[number] = Cohort(f"table-{number}", None, table=read_fixation_table(source, px_per_degree))
        elif (path := Path(source)).is_dir():
            found.add_folder(path)
        elif path.is_file() and kind_of(path):
            found.add_session(path)
        elif path.resolve() in found.cohorts:
            notes.append(f"{path.name} is given twice, and counted once.")
        else:
            table = read_fixation_table(path, px_per_degree, encoding)
            found.cohorts[path.resolve()] = Cohort(path.name.partition(".")[0], path, table=table)
    if not found.cohorts:
        raise InputError("No source is given. Name a study folder, a session file or a fixation table.")
    cohorts = list(found.cohorts.values())
    for cohort in cohorts:
        found.mark_departures(cohort)
        _choose_sessions(cohort, notes)
    _drop_reimports(cohorts, notes)
    for cohort in cohorts:
        _compare_with_study(cohort, notes)
    if not (kept := [cohort for cohort in cohorts if cohort.sessions or cohort.table is not None]):
        folders = ", ".join(str(cohort.path) for cohort in cohorts)
        if any(cohort.withdrawn for cohort in cohorts):
            raise InputError(f"{folders}: all who were recorded have withdrawn, so there are no data.")
        raise InputError(f"{folders}: nobody has been recorded yet. Use `sketchgaze run`, or `sketchgaze simulate`.")
    for cohort in kept:
        _hide_names(cohort, notes)
    # A study that everyone has left has no data, but its withdrawals are counted.
    kept += [cohort for cohort in cohorts if cohort not in kept and cohort.is_study and cohort.withdrawn]
    _name(kept)
    return kept


def study_at(folder: Path) -> Study | None:
    return open_study(folder) if (folder / "study.toml").exists() else None


class _Sources:
    """Gathers every file before any is chosen, since one source may show that a participant of another has left."""

    def __init__(self, notes: list[str]) -> None:
        self.cohorts: dict[object, Cohort] = {}
        self._notes = notes
        self._study_at = functools.cache(study_at)
        self._marker_folders = defaultdict[str, set[Path]](set)  # By study id.

    def add_folder(self, folder: Path) -> None:
        if study := self._study_at(folder.resolve()) or self._study_holding(folder):
            places = read_places(study, _ANALYSED, self._notes)
            for who in dict.fromkeys([*study.participants, *places]):
                self._add_place(study, who, places[who])
            for below in sorted({path.parent for path in study.folder.glob("sessions/*/**/*.h5")}):
                self._notes.append(f"{below} holds session files. They count only if it is given as a source too.")
            return
        paths = files_in(folder)
        refs = [ref for path in track(paths, "Reading sessions", len(paths)) if (ref := open_ref(path, _ANALYSED))]
        if not refs:
            raise InputError(
                f"{folder} is no study (it has no study.toml) and holds no session files (.h5). Name a study folder, "
                "a session file, a folder of them, or a fixation table."
            )
        for ref in refs:
            self._add_loose(ref)

    def add_session(self, path: Path) -> None:
        if not (ref := open_ref(path, _ANALYSED)):
            raise InputError(f"{path} holds no recording. Its run was stopped before it began.")
        study, who = self._study_holding(path.parent), ref.session.participant
        if study and holds_place(ref.session) and identity_of(ref.session).study == study.id:
            journals = set(path.parent.glob("[!.]*.journal")) - {path}  # One of them may be ahead of the file.
            place = read_places(study, paths=sorted(journals))[who]
            self._add_place(study, who, Place([dataclasses.replace(ref, study=study), *place.refs]))
        else:
            self._add_loose(ref)

    def mark_departures(self, cohort: Cohort) -> None:
        for folder in sorted(filter(Path.is_dir, self._marker_folders[cohort.study_id] if cohort.study_id else ())):
            study = self._study_holding(folder)
            if study is None or study.id == cohort.study_id:
                mark_departures(cohort.places, folder, cohort.study_id, study)

    def _add_place(self, study: Study, who: str, place: Place) -> None:
        cohort = self.cohorts.setdefault(study.id, Cohort("", study.folder, study_id=study.id, is_study=True))
        if not cohort.studies:
            cohort.source_name = study.folder.name
        if study not in cohort.studies:
            cohort.studies.append(study)
            self._marker_folders[study.id].add(study.folder / "sessions")
        cohort.places[who].refs += place.refs
        cohort.places[who].unreadable |= place.unreadable

    def _add_loose(self, ref: SessionRef) -> None:
        session, folder = ref.session, ref.path.parent.resolve()
        study_id, displaced = identity_of(session).study, is_displaced_pilot(ref)
        is_study = holds_place(session) and not displaced
        cohort = Cohort(folder.name, ref.path.parent, study_id="" if displaced else study_id, is_study=is_study)
        cohort = self.cohorts.setdefault(study_id if is_study else (folder, study_id, displaced), cohort)
        cohort.places[session.participant].refs.append(ref)
        # Its study may lie around it, or around its stimuli.
        stimuli = (folder / str(session.details.get("stimuli_folder", "."))).resolve()
        self._marker_folders[study_id] |= {folder, *(home / "sessions" for home in (*folder.parents, stimuli.parent))}

    def _study_holding(self, folder: Path) -> Study | None:
        return self._study_at(folder.resolve().parent) if folder.resolve().name == "sessions" else None


def _choose_sessions(cohort: Cohort, notes: list[str]) -> None:
    notes += [f"{who} of {cohort.source_name} has withdrawn, and is left out." for who in cohort.withdrawn]
    for who, place in cohort.places.items():
        if place.withdrawn:
            notes += [
                f"{ref.path} may be of someone else: it is not the recording of {who} that was erased. If that person "
                "has not withdrawn, move it out of the study and analyse it by itself."
                for ref in place.refs
                if place.erased and not ref.session.pilot and ref.session.details.get("started_utc") not in place.erased
            ]
            continue
        chosen = list(filter(None, [place.recording()])) if cohort.is_study else place.recordings()
        cohort.sessions += chosen
        if chosen and sum(ref.kind == "session" for ref in place.refs) > len(chosen):
            names = listed(dict.fromkeys(ref.path.name for ref in place.refs))
            notes.append(f"{who} is given more than once ({names}), and counted once: {chosen[0].path}.")


def _compare_with_study(cohort: Cohort, notes: list[str]) -> None:
    """Afterwards, the cohort has only those copies of its study that a session is taken from."""
    if not cohort.studies:
        return
    has_people, used = not all(ref.session.pilot for ref in cohort.sessions), []
    for ref in cohort.sessions:
        listing = (study for study in cohort.studies if ref.session.participant in study.participants)
        used.append(study := ref.study or next(listing, cohort.studies[0]))
        if not (ref.session.pilot and has_people):  # Such a pilot is left out, and may be from before an edit.
            check_plan(ref, study)
            notes += filter(None, [protocol_note(ref.session, study), plan_note(ref.session, study)])
    cohort.studies = list(dict.fromkeys(used))


def _drop_reimports(cohorts: list[Cohort], notes: list[str]) -> None:
    """A session that was exported and imported again, or given another id, is known by its fixations."""
    firsts: dict[object, SessionRef] = {}
    for cohort in sorted(cohorts, key=lambda cohort: not cohort.is_study):  # Only a study knows who was replaced.
        for ref in [ref for ref in cohort.sessions if len(ref.session.fixations)]:
            session = ref.session
            gaze = b"".join(session.fixations[name].to_numpy().tobytes() for name in ("onset_ms", "x_px", "y_px"))
            first = firsts.setdefault((gaze, session.pilot, *session.trials["stimulus"].tolist()), ref)
            studies = {identity_of(one.session).study for one in (first, ref)} - {""}
            if first is ref or len(studies) == 2:  # Two studies may have been planned and simulated alike.
                continue
            if first.session.participant != session.participant:
                raise InputError(
                    f"{first.path} and {ref.path} hold the same recording, as participants "
                    f"{first.session.participant!r} and {session.participant!r}. Leave out the wrong one."
                )
            notes.append(f"{session.participant} is given more than once, and counted once: {first.path}.")
            cohort.sessions.remove(ref)


def _name(cohorts: list[Cohort]) -> None:
    """Each after its regime, and never as another's folder or file is named, so that either name means one cohort."""
    for cohort in cohorts:
        regimes = {ref.session.regime for ref in cohort.sessions}
        regimes |= set() if cohort.table is None else set(cohort.table["regime"].unique())
        stem = regimes.pop() if len(regimes) == 1 and not regimes & {"", POOLED} else "source"
        taken = {name.casefold() for one in cohorts if one is not cohort for name in (one.name, one.source_name)}
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        cohort.name = next(name for name in names if name.casefold() not in taken)


def _hide_names(cohort: Cohort, notes: list[str]) -> None:
    """A session's variables are hidden where they are taken from it, by `shared_variables`."""
    _hide_file_variables(cohort, notes)
    found = (personal_columns(ref.session.trials, stored_protocol(ref.session.details)) for ref in cohort.sessions)
    personal = list(dict.fromkeys(itertools.chain(*found)))
    if (table := cohort.table) is not None:
        table = table.drop(columns=(personal := personal_columns(table)))
        coded = with_codes({name: table[name] for name in ("stimulus", "session", *further_columns(table))})
        cohort.table = with_columns(table, coded)
    if personal:
        notes.append(
            f"{cohort.source_name}: no result or export has {listed(personal)}, which may identify someone. If a "
            "column is a variable of the design, give it another name."
        )


def hide_own_folders(notes: Mapping[Cohort, list[str]]) -> None:
    """For all cohorts of a call together: a lone participant's folder names nobody if others have it too."""
    if not (shown := {cohort: with_folders(_shown(cohort)) for cohort in notes if not cohort.is_study}):
        return
    everyones = pd.concat(shown.values())
    hidden = set().union(*(own_folders(own, everyones) for own in shown.values()))
    for cohort in [cohort for cohort, own in shown.items() if own["folder"].isin(hidden).any()]:
        cohort.sessions = [ref.with_redacted(with_folder_codes(ref.session.trials, hidden)) for ref in cohort.sessions]
        cohort.table = None if cohort.table is None else with_folder_codes(cohort.table, hidden)
        notes[cohort].append(
            f"{cohort.source_name}: images lie in folders that only one participant has. These may bear a name, and "
            "get codes. If others saw the same images, or to keep the folders' names, import with `stimuli=`."
        )


def _shown(cohort: Cohort) -> pd.DataFrame:
    columns = ["participant", "stimulus", "category"]
    shown = [ref.session.trials.assign(participant=ref.session.participant)[columns] for ref in cohort.sessions]
    shown += [] if cohort.table is None else [cohort.table[columns]]
    return pd.concat(shown, ignore_index=True).drop_duplicates()


def _hide_file_variables(cohort: Cohort, notes: list[str]) -> None:
    """Only all of the imports together show whether a value is a group's or one person's."""
    sessions = [ref.session for ref in cohort.sessions]
    brought = (one.trials.filter(json.loads(str(one.details.get(FILE_VARIABLES, "[]")))) for one in sessions)
    if personal := about_people(zip((one.participant for one in sessions), brought, strict=True)):
        cohort.sessions = [
            ref.with_redacted(ref.session.trials.drop(columns=personal, errors="ignore")) for ref in cohort.sessions
        ]
        notes.append(f"{cohort.source_name}: {withheld_note(personal)}")

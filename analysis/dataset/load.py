"""Studies, session files and fixation tables, joined into the one table that analyses read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from sketchgaze.analysis.dataset import fixation_table
from sketchgaze.analysis.dataset.cohorts import Cohort, SessionRef, Source, open_origins
from sketchgaze.analysis.dataset.fixation_checks import VIEWING, check_fixations
from sketchgaze.analysis.dataset.fixation_columns import RowLocator, map_texts, to_label
from sketchgaze.analysis.dataset.people import Member, SamePerson, member_labels, person_labels
from sketchgaze.analysis.dataset.session_fixations import lack_in_trials, session_table
from sketchgaze.analysis.dataset.source_stimuli import find_stimuli
from sketchgaze.analysis.dataset.trial_verdicts import Exclusion
from sketchgaze.analysis.session.model import Session
from sketchgaze.errors import InputError, notice
from sketchgaze.protocols.study import Study
from sketchgaze.stimuli.catalogue import Stimulus
from sketchgaze.tables.layout import escape_filename

_EXCLUSIONS = {"participant": str, "trial": int, "stimulus": str, "reason": str}


@dataclass(frozen=True, eq=False)
class Dataset:
    fixations: pd.DataFrame
    """The whole fixation table, excluded rows too, with each row's `session` and `trial` ("" and 0 from a table)."""
    catalogue: dict[str, Stimulus]
    """Those stimuli of the sources whose images were found."""
    stored: dict[str, SessionRef]
    """By session label, which is the participant's label unless they have several sessions."""
    people: dict[str, str]
    """The participant of each session."""
    studies: list[Study]
    files: list[Path]
    exclusions: pd.DataFrame
    """`participant, trial, stimulus, reason` for each trial left out. Trial 0 without a stimulus is a participant."""
    pilot: bool
    notes: list[str] = field(default_factory=list)

    @property
    def sessions(self) -> dict[str, Session]:
        """By session label, with only their trials, fixations, calibrations, recordings and quality."""
        return {label: stored.session for label, stored in self.stored.items()}

    def samples_of(self, label: str) -> pd.DataFrame:
        return self.stored[label].read(["samples"]).samples


def load_sources(
    sources: Sequence[Source] | Source,
    *,
    px_per_degree: float | None = None,
    stimuli: Path | str | None = None,
    keep_first_fixation: bool = False,
    keep_repeats: bool = False,
    same_person: SamePerson | None = None,
    need_trials: bool = True,
) -> Dataset:
    """Read study folders, session files, folders of them and fixation tables. No samples are read.

    Pilots are left out if there are people. Without `need_trials`, a session that does not say what was shown gives
    no rows instead of an error.
    """
    notes: list[str] = []
    origins = open_origins(sources, px_per_degree, notes)
    labels = member_labels(origins)
    people = person_labels(labels, same_person)
    if any(label != participant for (_, participant), label in labels.items()):
        notes.append(
            "The sources share participant ids, so each id has its source's name before it. They are different "
            "people, except where --same-person joins them."
        )
    pilot, listed = _leave_out_pilots(origins, labels, notes)

    stored, owners = dict[str, SessionRef](), dict[str, str]()
    for origin in origins:
        for label, one in _session_labels(origin, labels).items():
            stored[label], owners[label] = one, people[origin.name, one.session.participant]
    usable = {label: one for label, one in stored.items() if _says_what_was_shown(one, need_trials, notes)}
    tables, where = [], []
    if usable:
        table, left_out = session_table(usable, owners, keep_first_fixation, keep_repeats)
        tables.append(fixation_table.with_scale(table, px_per_degree, "The sessions' geometry"))
        where.append(map_texts(table["session"], lambda label: escape_filename(stored[label].path)))
        listed += left_out
    notes += _session_notes(stored, listed)
    for origin in origins:
        if origin.table is not None:
            ids = origin.table["participant"]
            own = {participant: person for (name, participant), person in people.items() if name == origin.name}
            tables.append(origin.table.assign(participant=map_texts(ids, own.__getitem__).array, session="", trial=0))
            where.append(pd.Series(escape_filename(origin.path) if origin.path else origin.name, ids.index, str))
            listed += _listed_in(tables[-1])
    fixations = _joined(tables, where)

    catalogue = find_stimuli(origins, _categories(stored, fixations), stimuli, notes)
    for note in (notes := list(dict.fromkeys(notes))):
        notice(note)
    studies = [origin.study for origin in origins if origin.study]
    files = [path for origin in origins for path in origin.files]
    exclusions = pd.DataFrame(listed, columns=list(_EXCLUSIONS)).astype(_EXCLUSIONS)
    return Dataset(fixations, catalogue, stored, owners, studies, files, exclusions, pilot, notes)


def _says_what_was_shown(stored: SessionRef, must: bool, notes: list[str]) -> bool:
    lack = lack_in_trials(stored.session)
    if lack and must:
        raise InputError(f"{stored.path}{lack}")
    if lack:
        notes.append(f"The fixation table gets no rows, since {escape_filename(stored.path.name)}{lack}")
    return not lack


def _categories(stored: dict[str, SessionRef], fixations: pd.DataFrame) -> dict[str, str]:
    """The category of each stimulus that was shown, fixated or not."""
    columns = ["stimulus", "category"]
    frames = [
        fixations[columns].drop_duplicates().assign(practice=False),
        *(one.session.trials for one in stored.values()),
    ]
    pairs = {
        (name, category): None
        for frame in frames
        for name, category, practice in zip(*(frame[column].tolist() for column in (*columns, "practice")), strict=True)
        if name and not practice
    }
    return {to_label(name): to_label(category) for name, category in pairs}


def _leave_out_pilots(
    origins: list[Cohort], labels: dict[Member, str], notes: list[str]
) -> tuple[bool, list[Exclusion]]:
    """Whether all are pilots. If not, the pilots go from `origins` and are listed."""
    flags = [one.session.pilot for origin in origins for one in origin.sessions]
    flags += [flag for origin in origins if origin.table is not None for flag in origin.table["pilot"].unique()]
    if all(flags) or not any(flags):
        return any(flags), []
    pilots = []
    for origin in origins:
        ids = [one.session.participant for one in origin.sessions if one.session.pilot]
        origin.sessions = [one for one in origin.sessions if not one.session.pilot]
        if origin.table is not None:
            ids += origin.table.loc[origin.table["pilot"], "participant"].unique().tolist()
            origin.table = origin.table[~origin.table["pilot"]]
        pilots += [labels[origin.name, participant] for participant in ids]
    notes.append(fixation_table.pilots_note(pilots))
    return False, [(label, 0, "", "pilot, which is never pooled with people") for label in pilots]


def _session_labels(origin: Cohort, labels: dict[Member, str]) -> dict[str, SessionRef]:
    counts, labelled = Counter[str](), {}
    for one in origin.sessions:
        label = labels[origin.name, one.session.participant]
        counts[label] += 1
        labelled[label if counts[label] == 1 else f"{label} ({counts[label]})"] = one
    return labelled


def _session_notes(stored: dict[str, SessionRef], listed: list[Exclusion]) -> list[str]:
    notes = [f"{label} is left out: {reason}." for label, trial, _, reason in listed if label in stored and not trial]
    if unfinished := [label for label, one in stored.items() if not one.session.complete]:
        notes.append(f"Only the finished trials are used of these unfinished sessions: {', '.join(unfinished)}.")
    if trials := sum(trial != 0 for _, trial, _, _ in listed):
        notes.append(f"Trials left out: {trials}. The list of exclusions gives each reason.")
    return notes


def _listed_in(table: pd.DataFrame) -> list[Exclusion]:
    """The viewings that a table leaves out whole, for a reason other than where and when each fixation fell."""
    rows = table[table["excluded"].ne("").groupby([table[name] for name in VIEWING]).transform("all")]
    rows = rows[~rows["excluded"].isin([fixation_table.OFF_STIMULUS, fixation_table.AT_ONSET])]
    rows = rows.drop_duplicates([*VIEWING, "excluded"])
    return list(rows[["participant", "trial", "stimulus", "excluded"]].itertuples(index=False, name=None))


def _joined(tables: list[pd.DataFrame], where: list[pd.Series]) -> pd.DataFrame:
    columns = [*fixation_table.COLUMNS, "session", "trial"]
    if not tables:
        return fixation_table.empty_table().assign(session="", trial=0)
    table = pd.concat([one[columns] for one in tables], ignore_index=True)
    if len(tables) > 1 or (table["session"] != "").any():
        places = pd.Index(pd.concat(where))
        if len(tables) > 1:
            _refuse_doubles(table, places)
        check_fixations(table, RowLocator("The sources", "at", places))
    return table


def _refuse_doubles(table: pd.DataFrame, places: pd.Index) -> None:
    """A table may be a copy of another, or an export of a study that is given too."""
    hashes = pd.util.hash_pandas_object(table[["stimulus", "regime", "x_px", "y_px"]].round(2), index=False)
    rows = table[["participant", "stimulus", "session"]].assign(place=places.array)
    viewings = hashes.groupby([rows[name] for name in rows], sort=False)
    # One or two fixations may coincide by chance.
    prints = viewings.sum()[viewings.size() > 2].rename("print").reset_index().drop_duplicates(["place", "print"])
    if len(doubles := prints[prints.duplicated("print") & (prints["session"] == "")]):
        second = doubles.iloc[0]
        first = prints[prints["print"] == second["print"]].iloc[0]
        raise InputError(
            f"{first['place']} and {second['place']} hold the same fixations of {first['participant']!r} on "
            f"{first['stimulus']!r}, which would count twice. Give only one of them."
        )

"""Studies, session files and fixation tables, joined into one dataset."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypedDict, Unpack

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset import decisions, fixation_table, gaze
from sketchgaze.analysis.dataset.cohorts import Cohort, Source, hide_own_folders, open_cohorts
from sketchgaze.analysis.dataset.fixation_checks import check_fixations
from sketchgaze.analysis.dataset.fixation_columns import COLUMNS, REQUIRED, RowLocator, to_label, to_variable
from sketchgaze.analysis.dataset.flow import Flow, absentees, flow_of
from sketchgaze.analysis.dataset.people import Member, SamePerson, member_labels, person_labels
from sketchgaze.analysis.dataset.sessions import PLACEMENT, Verdicts, judge_trials, lack_in_trials, session_tables
from sketchgaze.analysis.dataset.source_stimuli import find_stimuli
from sketchgaze.analysis.dataset.stored import SessionRef
from sketchgaze.analysis.dataset.viewings import (
    VIEWING,
    belong_to,
    further_columns,
    is_fixation,
    showing_numbers,
    variables_of,
    viewings_of,
)
from sketchgaze.analysis.dataset.window import Window, clip_to_window, read_window
from sketchgaze.analysis.session.model import Session
from sketchgaze.errors import InputError, notice
from sketchgaze.protocols.study import Study
from sketchgaze.stimuli.catalogue import Stimulus
from sketchgaze.tables.cells import map_texts, with_columns
from sketchgaze.tables.layout import escape_filename

_Exclusion = tuple[str, int, str, str]
_EXCLUSION_COLUMNS = {"participant": str, "trial": int, "stimulus": str, "reason": str}


class SourceOptions(TypedDict, total=False):
    """The keyword arguments that say how sources are read, in `load_sources` and every function that calls it."""

    px_per_degree: float | None
    """The width of 1° in pixels of the stimulus. It wins over what the sources state."""
    stimuli: Path | str | None
    """A folder with the images, as `<category>/<name>.png`, for sources that do not bring their own."""
    keep_first_fixation: bool
    """Count the fixation in progress at a stimulus's onset, cut to that onset. By default it is excluded."""
    drop_first_fixation: bool
    """Exclude each viewing's first fixation, in a table that does not mark the one in progress at onset."""
    keep_repeats: bool
    """Count a second showing of a stimulus to one person, as a viewing of its own. By default it is excluded."""
    same_person: SamePerson | None
    """Who is one person across sources: `["primed/P01=unprimed/P07"]`, or `["primed=unprimed"]` for all equal ids."""
    window: str | tuple[float, float] | None
    """Count only this stretch of each viewing, in ms from the stimulus's onset: `(0, 1000)` or `"0:1000"`."""
    exclude: Mapping[str, str] | None
    """Participants to leave out, each with the reason, as in `{"P03": "fell asleep"}`."""
    exclusion: Mapping[str, float] | None
    """Limits that replace those of the protocol's [exclusion], as in `{"max_trial_loss": 0.8}`."""
    threshold_deg_s: float | None
    """Detect every session's fixations again, with this fixed threshold in °/s."""
    encoding: str | None
    """The encoding of fixation tables that are not UTF-8 and have no byte-order mark, such as "cp1252"."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """Sources joined into one study, as `load_sources` returns them.

    In each table, `participant, stimulus, regime, showing` identify a viewing. Samples are read only when asked for,
    by `samples_of` or `viewing_samples`.
    """

    viewings: pd.DataFrame
    """A row for each viewing, also one without a fixation, with its variables. `excluded` is "" or the reason."""
    variables: list[str]
    """The columns of `viewings` and `fixations` that a design or a response gave, `regime` first."""
    fixations: pd.DataFrame
    """The whole fixation table, excluded rows too."""
    placements: pd.DataFrame
    """For each viewing of a session: `onset_ms, offset_ms` on its clock, and `left_px, top_px` on its screen."""
    exclusions: pd.DataFrame
    """`participant, trial, stimulus, reason` for each trial left out. Trial 0 without a stimulus is a participant."""
    catalogue: dict[str, Stimulus]
    """The stimuli whose images were found, by id."""
    session_refs: dict[str, SessionRef]
    """Each session's file, by label. A label is the participant's id, unless they have several sessions."""
    people: dict[str, str]
    """The participant of each session."""
    verdicts: dict[str, Verdicts]
    """Which trials of each session count."""
    studies: list[Study]
    withdrawn: dict[str, list[str]]
    """The ids of those who have withdrawn, by the name of their source."""
    absent: dict[str, int]
    """How many of the enrolled withdrew, or were never recorded."""
    files: list[Path]
    pilot: bool
    """All of the gaze came from a mouse, a simulation or a replay."""
    pilots: list[str]
    """The pilots who are excluded, because the sources also have real participants."""
    prefixed: bool
    """The sources share participant ids, so each id has its source's name before it."""
    window: Window
    """The stretch of each viewing to which `fixations` are cut. Saccades and samples are whole."""
    departures: list[str]
    """A sentence for each decision that was made after recording."""
    notes: list[str]

    @property
    def sessions(self) -> dict[str, Session]:
        """Each session by its label, with only its trials, fixations, calibrations, recordings and quality."""
        return {label: ref.session for label, ref in self.session_refs.items()}

    @cached_property
    def flow(self) -> Flow:
        """How many participants, trials and fixations each rule leaves out."""
        return flow_of(self)

    @cached_property
    def table_fixations(self) -> pd.DataFrame:
        """The rows of `fixations` that came from a table, and not from a session."""
        if len(self.placements) == len(self.viewings):
            return self.fixations[:0]
        return self.fixations[~belong_to(self.fixations, self.placements)]

    @cached_property
    def saccades(self) -> pd.DataFrame:
        """The saccades of every viewing, excluded or not. In a fixation table, the steps between fixations."""
        recorded = []
        for label, placements in self.placements.groupby("session", sort=False):
            ref = self.session_refs[str(label)]
            session = replace(ref.session, saccades=ref.read(["saccades"]).saccades)
            recorded.append(gaze.session_saccades(session, placements))
        return pd.concat([*recorded, gaze.steps_between(self.table_fixations)], ignore_index=True)

    def samples_of(self, label: str) -> pd.DataFrame:
        """All samples of the session `label`, on its screen and its clock."""
        return self.session_refs[label].read(["samples"]).samples

    def viewing_samples(self, label: str, before_ms: float = 0) -> pd.DataFrame:
        """`time_ms, x_px, y_px, pupil` for each viewing of the session `label`, from `before_ms` before its onset."""
        placements = self.placements[self.placements["session"] == label]
        return gaze.session_samples(self.session_refs[label].read(["samples"]), placements, before_ms)


def load_sources(
    sources: Sequence[Source] | Source, *, need_trials: bool = True, **options: Unpack[SourceOptions]
) -> Dataset:
    """Join sources into one dataset. No samples are read, and pilots are excluded if there are real participants.

    Args:
        sources: Study folders, session files, folders of these, and fixation tables as files or DataFrames.
        need_trials: If False, a session that does not say what was shown gives no viewings instead of an error.
        **options: See `SourceOptions`.

    Returns:
        The viewings with their variables, fixations and saccades. Times are ms from the stimulus's onset, and
        positions are pixels from its top-left corner.
    """
    return load_apart([sources], need_trials, options)[0]


def load_apart(groups: Sequence[Sequence[Source] | Source], need_trials: bool, options: SourceOptions) -> list[Dataset]:
    """`load_sources` for each group. An option need have an effect on only one of them."""
    if unknown := options.keys() - SourceOptions.__optional_keys__:
        raise TypeError(f"Unexpected keyword argument {min(unknown)!r}.")
    window = None if (stretch := options.get("window")) is None else read_window(stretch)
    if options.get("keep_first_fixation") and options.get("drop_first_fixation"):
        raise InputError("`keep_first_fixation=True` and `drop_first_fixation=True` contradict each other. Give one.")
    opened = []
    for sources in groups:
        notes: list[str] = []
        opened.append((open_cohorts(sources, options.get("px_per_degree"), options.get("encoding"), notes), notes))
    _refuse_idle_options([cohort for cohorts, _ in opened for cohort in cohorts], options)
    hide_own_folders({cohort: notes for cohorts, notes in opened for cohort in cohorts})
    return [_dataset(cohorts, notes, window, need_trials, options) for cohorts, notes in opened]


def _dataset(
    cohorts: list[Cohort], notes: list[str], window: Window | None, need_trials: bool, options: SourceOptions
) -> Dataset:
    keep_first, drop_first = (bool(options.get(name)) for name in ("keep_first_fixation", "drop_first_fixation"))
    labels = member_labels(cohorts)
    persons = person_labels(cohorts, labels, options.get("same_person"))
    if prefixed := any(label != participant for (_, participant), label in labels.items()):
        notes.append(
            "The sources share participant ids, so each id has its source's name before it. They are different "
            "people, except where `same_person=` joins them. "
            + " ".join(f"{one.source_name} is named {one.name}." for one in cohorts if one.name != one.source_name)
        )
    pilot, pilots = _leave_out_pilots(cohorts, labels, notes)
    refs, people = _label_sessions(cohorts, labels, persons)
    departures: list[str] = []
    analysed = {persons[cohort.name, participant]: None for cohort in cohorts for participant in cohort.participants}
    decided = decisions.excluded_people(options.get("exclude") or {}, analysed, departures)
    if (threshold_deg_s := options.get("threshold_deg_s")) is not None:
        refs = decisions.with_threshold(refs, threshold_deg_s, departures)
    refs = decisions.with_one_detector(refs, notes)
    if limits := options.get("exclusion"):
        refs = decisions.with_limits(refs, limits, departures)

    usable = {label: ref for label, ref in refs.items() if _says_what_was_shown(ref, need_trials, notes)}
    # Of two showings to one person, the one in the earlier session counts.
    seen = {person: None if options.get("keep_repeats") else set[tuple[str, str]]() for person in people.values()}
    verdicts = {
        label: judge_trials(ref, seen[people[label]], decided.get(people[label], "")) for label, ref in usable.items()
    }
    excluded = [(label, 0, "", "pilot, which is never pooled with people") for label in pilots]
    excluded += _session_exclusions(refs, verdicts, notes)
    excluded += [(person, 0, "", reason) for person, reason in decided.items() if person not in people.values()]

    tables, placements = [], pd.DataFrame(columns=list(PLACEMENT)).astype(PLACEMENT)
    if usable:
        table, placements = session_tables(usable, people, verdicts, keep_first)
        table = fixation_table.with_scale(table, options.get("px_per_degree"), "The sessions' geometry")
        tables.append(
            table.set_axis(pd.Index(map_texts(table["session"], lambda one: escape_filename(refs[one].path))))
        )
    for cohort in cohorts:
        if cohort.table is not None:
            table = cohort.table.set_axis(
                pd.Index([escape_filename(cohort.path or cohort.source_name)]).repeat(len(cohort.table))
            )
            own = {participant: person for (name, participant), person in persons.items() if name == cohort.name}
            table = table.assign(participant=map_texts(table["participant"], own.__getitem__).array)
            table = fixation_table.with_first_fixations(table, keep=keep_first, drop=drop_first)
            reasons = map_texts(table["participant"], lambda person: decided.get(person, "")).to_numpy()
            tables.append(table.assign(excluded=table["excluded"].where(reasons == "", reasons)))
            left_out = viewings_of(table[reasons == ""], []).query("excluded != ''")
            excluded += left_out[["participant", "trial", "stimulus", "excluded"]].itertuples(index=False, name=None)
    table = _joined(tables, has_sessions=bool(usable))
    fixations = table[is_fixation(table)].reset_index(drop=True)
    variables = variables_of(table)

    catalogue = find_stimuli(cohorts, _categories(refs, table), options.get("stimuli"), notes)
    dataset = Dataset(
        viewings=viewings_of(table, variables),
        variables=variables,
        fixations=fixations if window is None else clip_to_window(fixations, window),
        placements=placements,
        exclusions=pd.DataFrame(excluded, columns=list(_EXCLUSION_COLUMNS)).astype(_EXCLUSION_COLUMNS),
        catalogue=catalogue,
        session_refs=refs,
        people=people,
        verdicts=verdicts,
        studies=[study for cohort in cohorts for study in cohort.studies],
        withdrawn={cohort.name: cohort.withdrawn for cohort in cohorts if cohort.withdrawn},
        absent=absentees(cohorts, labels, options.get("same_person")),
        files=[path for cohort in cohorts for path in cohort.files],
        pilot=pilot,
        pilots=pilots,
        prefixed=prefixed,
        window=Window() if window is None else window,
        departures=departures,
        notes=list(dict.fromkeys(notes)),
    )
    if len(excluded) > len(pilots):
        dataset.notes.append(f"{dataset.flow.summary} The list of exclusions gives each reason.")
    for note in dataset.notes:
        notice(note)
    return dataset


def _refuse_idle_options(cohorts: list[Cohort], options: SourceOptions) -> None:
    tables = [cohort for cohort in cohorts if cohort.table is not None]
    if options.get("encoding") and not any(cohort.path for cohort in tables):
        raise InputError("`encoding=` is that of a fixation table's file, and no source is one. Leave it out.")
    if options.get("drop_first_fixation") and not tables:
        raise InputError(
            "`drop_first_fixation=True` acts on fixation tables, and no source is one. A session's fixation in "
            "progress at the onset is left out anyway. Leave it out."
        )
    if options.get("keep_repeats") and not any(cohort.sessions for cohort in cohorts):
        raise InputError(
            "`keep_repeats=True` acts on recorded sessions, and the sources are fixation tables. In a table, a "
            "repeat counts unless its column `excluded` gives a reason."
        )


def _says_what_was_shown(ref: SessionRef, must: bool, notes: list[str]) -> bool:
    lack = lack_in_trials(ref.session)
    if lack and must:
        raise InputError(f"{ref.path}{lack}")
    if lack:
        notes.append(f"The fixation table gets no rows, since {escape_filename(ref.path.name)}{lack}")
    return not lack


def _categories(refs: dict[str, SessionRef], fixations: pd.DataFrame) -> dict[str, str]:
    """The category of each stimulus that was shown, fixated or not."""
    columns = ["stimulus", "category"]
    frames = [
        fixations[columns].drop_duplicates().assign(practice=False),
        *(ref.session.trials for ref in refs.values()),
    ]
    pairs = {
        (name, category): None
        for frame in frames
        for name, category, practice in zip(*(frame[column].tolist() for column in (*columns, "practice")), strict=True)
        if name and not practice
    }
    return {to_label(name): to_label(category) for name, category in pairs}


def _leave_out_pilots(cohorts: list[Cohort], labels: dict[Member, str], notes: list[str]) -> tuple[bool, list[str]]:
    """Whether all are pilots. If not, the pilots go from `cohorts` and are listed."""
    flags = [one.session.pilot for cohort in cohorts for one in cohort.sessions]
    flags += [flag for cohort in cohorts if cohort.table is not None for flag in cohort.table["pilot"].unique()]
    if all(flags) or not any(flags):
        return any(flags), []
    pilots = []
    for cohort in cohorts:
        ids = [one.session.participant for one in cohort.sessions if one.session.pilot]
        cohort.sessions = [one for one in cohort.sessions if not one.session.pilot]
        if cohort.table is not None:
            ids += cohort.table.loc[cohort.table["pilot"], "participant"].unique().tolist()
            cohort.table = cohort.table[~cohort.table["pilot"]]
        pilots += [labels[cohort.name, participant] for participant in ids]
    notes.append(fixation_table.pilots_note(pilots))
    return False, pilots


def _label_sessions(
    cohorts: list[Cohort], labels: Mapping[Member, str], persons: Mapping[Member, str]
) -> tuple[dict[str, SessionRef], dict[str, str]]:
    """Each session, and whose it is, by a label of its own."""
    counts, refs, people = Counter[str](), {}, {}
    for cohort in cohorts:
        for ref in cohort.sessions:
            member = cohort.name, ref.session.participant
            counts[label := labels[member]] += 1
            label += f" ({counts[label]})" if counts[label] > 1 else ""
            refs[label], people[label] = ref, persons[member]
    return refs, people


def _session_exclusions(
    refs: Mapping[str, SessionRef], verdicts: Mapping[str, Verdicts], notes: list[str]
) -> list[_Exclusion]:
    listed = []
    for label, verdict in verdicts.items():
        if verdict.participant_reason:
            listed.append((label, 0, "", verdict.participant_reason))
            notes.append(f"{label} is left out: {verdict.participant_reason}.")
        trials, stimuli = (refs[label].session.trials[name].tolist() for name in ("trial", "stimulus"))
        listed += [(label, trials[row], stimuli[row], reason) for row, reason in verdict.reasons.items() if reason]
    if unfinished := [label for label, ref in refs.items() if not ref.session.complete]:
        notes.append(f"Only the finished trials are used of these unfinished sessions: {', '.join(unfinished)}.")
    return listed


def _joined(tables: list[pd.DataFrame], has_sessions: bool) -> pd.DataFrame:
    """One checked table. Each of `tables` has the names of its rows' files as its index, and sessions come first."""
    if not tables:
        return fixation_table.read_fixation_table(pd.DataFrame(columns=REQUIRED))
    table = pd.concat(tables)
    source, files = np.repeat(range(len(tables)), list(map(len, tables))), table.index
    table = table[[*COLUMNS, *further_columns(table)]].reset_index(drop=True)
    if len(tables) > 1:
        table = with_columns(table, {name: to_variable(table[name]) for name in further_columns(table)})
        table["showing"] = showing_numbers(table[VIEWING].assign(source=source), ["source", "showing"])
        _refuse_doubles(table[list(COLUMNS)].assign(file=files, recorded=(source == 0) & has_sessions))
    if len(tables) > 1 or has_sessions:
        check_fixations(table, RowLocator("The sources", "at", files))
    return table


def _refuse_doubles(table: pd.DataFrame) -> None:
    """A table may be a copy of another, or an export of a study that is given too."""
    hashes = pd.util.hash_pandas_object(table[["stimulus", "regime", "x_px", "y_px"]].round(2), index=False)
    viewings = hashes.groupby([table[name] for name in (*VIEWING, "file", "recorded")], sort=False)
    # One or two fixations may coincide by chance.
    prints = viewings.sum()[viewings.size() > 2].rename("print").reset_index().drop_duplicates(["file", "print"])
    if len(doubles := prints[prints.duplicated("print") & ~prints["recorded"]]):
        second = doubles.iloc[0]
        first = prints[prints["print"] == second["print"]].iloc[0]
        raise InputError(
            f"{first['file']} and {second['file']} hold the same fixations of {first['participant']!r} on "
            f"{first['stimulus']!r}, which would count twice. Give only one of them."
        )

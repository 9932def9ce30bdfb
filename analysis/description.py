"""What was recorded, how, and what of it counts, as findings for the report.

Results get shared, so they hold only the fields named here: never a file's name, a path or one person's own words.
`Dataset.notes` are for the operator and may name files, so the page has notes of its own.
"""

import json
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.fixation_columns import to_label
from sketchgaze.analysis.dataset.fixation_table import pilots_note
from sketchgaze.analysis.dataset.flow import Flow, rules_for
from sketchgaze.analysis.dataset.load import Dataset
from sketchgaze.analysis.dataset.viewings import AT_ONSET, SHORTEST_SACCADE_MS, VIEWING, belong_to
from sketchgaze.analysis.dataset.window import OUTSIDE_WINDOW
from sketchgaze.analysis.events.quality import quality_tables, rules_of
from sketchgaze.analysis.findings import POOLED, Findings
from sketchgaze.analysis.maps.examples import examples
from sketchgaze.analysis.provenance import provenance
from sketchgaze.analysis.session.eyes import SIDES, calibrations_of, rule_words
from sketchgaze.errors import InputError, notice
from sketchgaze.protocols.load import load_protocol, stored_protocol
from sketchgaze.protocols.methods import design_words
from sketchgaze.protocols.model import ExclusionRules, Protocol
from sketchgaze.protocols.trackers import TrackerDescription, describe_tracker
from sketchgaze.stimuli.geometry import Screen
from sketchgaze.wording import listed, some

_SMALLEST_GROUP = 5  # Fewer people would not hide what one of them said at intake.
_DETAILS = ("geometry_assumed", "display", "refresh_hz", "software_version", "psychopy_version")


@dataclass(frozen=True)
class SessionFacts:
    """What the methods text may say of a session."""

    level: str
    """Of the grouping variable, or "" if its trials differ in it."""
    analysed: bool
    """Some of its trials count."""
    tracker: TrackerDescription
    rate_hz: float
    eye: str
    eye_rule: str
    """How one gaze was made of two eyes, in words, if it was."""
    screen: Screen
    complete: bool
    protocol: Protocol | None
    design: str
    """The protocol's trials, conditions and order in words, or "" for an import."""
    exclusion_rules: ExclusionRules
    detector: dict[str, Any]
    details: dict[str, Any]
    timing_in_doubt: bool
    shown_ms: np.ndarray
    """How long the stimulus lasted in each completed trial."""
    validation_errors_deg: list[float]
    """The mean error of each accepted calibration."""
    eye_errors_deg: dict[str, list[float]]
    """The same for the left and the right eye alone, where both were validated."""
    one_eyed_calibrations: int
    """After how many of those only one eye counted."""


def describe(dataset: Dataset, fixations: pd.DataFrame, by: str, settings: dict[str, Any]) -> Findings:
    """`fixations` are those of `dataset` that count, and `by` is the variable that the results are grouped by."""
    flow, viewings = dataset.flow, dataset.viewings[dataset.viewings["excluded"] == ""]
    _tell_of_losses(flow)
    excluded = dataset.fixations[dataset.fixations["excluded"] != ""]
    by_rule = excluded.assign(excluded=excluded["excluded"].map(rules_for(excluded["excluded"].tolist())))
    tables = {
        "flow": flow.table(),
        "fixations_used": fixations.drop(columns="viewing"),
        "fixations_excluded": excluded,
        "fixations_excluded_by_reason": by_rule.groupby([by, "excluded"], as_index=False, dropna=False).agg(
            participants=("participant", "nunique"), fixations=("participant", "size")
        ),
        "exclusions": dataset.exclusions.assign(rule=pd.array(flow.rules, dtype="str")),
    }
    totals = {name: viewings[name].nunique() for name in ("participant", "stimulus", "category")}
    recorded = set(viewings["session"][belong_to(viewings, dataset.placements)].unique())
    facts = {
        "by": by,
        "settings": settings,
        "provenance": provenance(dataset, settings),
        "pilot_mark": pilot_mark(dataset),
        "flow": flow,
        "totals": totals | {"viewing": flow.trials.analysed, "fixation": flow.fixations.analysed},
        "participants_by_level": viewings.groupby(by)["participant"].nunique().rename(str).to_dict(),
        "from_table": len(dataset.placements) < len(dataset.viewings) or not dataset.sessions,
        "departures": dataset.departures,
        "lost": list(_lost_levels(dataset, viewings, [by, "condition", *settings.get("compare", ())])),
        "first_fixations": _first_fixations(dataset, settings),
        "intake": _intake(dataset, set(viewings["participant"].unique())),
        "sessions": [_session_facts(dataset, label, by, label in recorded) for label in dataset.session_refs],
        "papers_protocol": _papers_protocols(dataset, fixations, by),
    }
    if "maps" in settings["analyses"]:
        facts["examples"] = list(examples(fixations, dataset.catalogue, settings["sigma_deg"], settings["seed"]))
    findings = Findings(tables, notes=list(_notes(dataset, viewings, recorded)), facts=facts)
    if dataset.sessions:
        findings.tables |= quality_tables(dataset.sessions).tables
        # The rules alone do not know who was replaced, or excluded after recording.
        findings.tables["quality_by_participant"]["excluded"] = [
            dataset.verdicts[label].participant_reason for label in dataset.session_refs
        ]
    else:
        findings.left_out["tracking quality"] = "a fixation table holds no samples or calibrations to measure"
    return findings


def pilot_mark(dataset: Dataset) -> str:
    """One line for the page and for every figure, or "" for people's data."""
    if not dataset.pilot:
        return ""
    kinds = {describe_tracker(one.tracker, one.details).pilot_words for one in dataset.sessions.values()} - {""}
    # A fixation table or an import says that it is a pilot's, but not of which kind.
    return f"PILOT DATA: {', '.join(sorted(kinds)) or 'simulated, replayed or mouse gaze'}. No evidence about people."


def _first_fixations(dataset: Dataset, settings: dict[str, Any]) -> str:
    """What was done with the first fixations of tables, which need not show whether they began before the onset."""
    if (rows := dataset.table_fixations).empty:
        return ""
    if settings["drop_first_fixation"]:
        return "each viewing's first fixation was taken to have begun before the stimulus, and left out"
    if settings["keep_first_fixation"]:
        return "each viewing's first fixation was counted, and clipped to the stimulus's onset if it began earlier"
    if (rows["excluded"] == AT_ONSET).any():
        return "a fixation that began before the stimulus was left out"
    if not (rows["onset_ms"] > SHORTEST_SACCADE_MS).all():
        notice(
            "The table does not show whether a viewing's first fixation began before the stimulus, so it counts. "
            "`drop_first_fixation=True` leaves it out, as is done in a session."
        )
    return "each viewing's first fixation was counted"


def _tell_of_losses(flow: Flow) -> None:
    steps = [step for step in flow.fixations.steps if step.rule != OUTSIDE_WINDOW]
    lost = sum(step.left_out for step in steps)
    if lost > (total := flow.fixations.start) / 10:
        why = listed(f"{step.left_out:,} {step.rule}" for step in steps)
        notice(f"{lost:,} of {total:,} fixations ({lost / total:.0%}) are left out: {why}.")


def _lost_levels(dataset: Dataset, viewings: pd.DataFrame, variables: list[str]) -> Iterator[str]:
    """A level without `viewings` drops out of its comparison, and the last but one takes the comparison with it."""
    for name in dict.fromkeys(variables):
        if name in dataset.variables and len(viewings):
            shown, counted = (
                set(map(to_label, rows[name].dropna().unique().tolist())) for rows in (dataset.viewings, viewings)
            )
            if lost := sorted(shown - counted - {"", POOLED}):
                yield f"No trial counts in the {name} {some((f'“{level}”' for level in lost), 'other')}."


def _notes(dataset: Dataset, viewings: pd.DataFrame, recorded: set[str]) -> Iterator[str]:
    """`viewings` are those that count, and `recorded` has the labels of their sessions."""
    yield from (f"A departure from the protocol, decided after recording. {one}" for one in dataset.departures)
    if dataset.prefixed:
        yield (
            "The sources share participant ids, so each id has its source's name before it. They are different "
            "people, except where `same_person=` joins them."
        )
    if dataset.pilots:
        yield pilots_note(dataset.pilots)
    if dataset.flow.participants.steps or dataset.flow.trials.steps:
        yield f"{dataset.flow.summary} Data quality has each step."
    if unfinished := [label for label, one in dataset.sessions.items() if not one.complete and label in recorded]:
        yield f"Only the finished trials are used of these unfinished sessions: {', '.join(unfinished)}."
    if lost := sorted(set(dataset.viewings["category"].unique()) - set(viewings["category"].unique())):
        yield f"No result has these categories, since none of their trials counts: {some(lost, 'other', 20)}."
    stimuli = dataset.viewings["stimulus"].unique().tolist()
    if (dataset.catalogue or dataset.sessions) and (
        lacking := [one for one in stimuli if one not in dataset.catalogue]
    ):
        yield (
            f"No image was found for {len(lacking)} of {len(stimuli)} stimuli, such as {lacking[0]!r}. "
            "`stimuli=` names their folder."
        )


def _session_facts(dataset: Dataset, label: str, by: str, analysed: bool) -> SessionFacts:
    session = dataset.session_refs[label].session
    done, attempts = session.trials.iloc[dataset.verdicts[label].viewed], session.calibrations
    accepted = attempts[(attempts["kind"] == "calibration") & attempts["accepted"]].drop_duplicates("attempt")
    levels = done[by].unique() if by in done else [getattr(session, by, "")]
    return SessionFacts(
        level=str(levels[0]) if len(levels) == 1 else "",
        analysed=analysed,
        tracker=describe_tracker(session.tracker, session.details),
        rate_hz=session.rate_hz,
        eye=session.eye,
        eye_rule=rule_words(session),
        screen=session.screen,
        complete=session.complete,
        protocol=(protocol := stored_protocol(session.details)),
        design=design_words(protocol, own_cues="cue" in session.trials) if protocol else "",
        exclusion_rules=rules_of(session),
        detector=json.loads(str(session.details.get("detector", "{}"))),
        details={name: session.details[name] for name in _DETAILS if name in session.details},
        timing_in_doubt=bool(session.timing_problem),
        shown_ms=(done["offset_ms"] - done["onset_ms"]).to_numpy(),
        validation_errors_deg=accepted["mean_error_deg"].dropna().tolist(),
        eye_errors_deg={
            side: calibrations_of(attempts, side).loc[accepted.index, "mean_error_deg"].dropna().tolist()
            for side in SIDES
            if "eye" in attempts
        },
        one_eyed_calibrations=sum(eye in SIDES for eye in accepted.get("eye", [])),
    )


def _papers_protocols(dataset: Dataset, fixations: pd.DataFrame, by: str) -> dict[str, str]:
    """`primed` or `unprimed`, for each level that was recorded wholly with that protocol's phases and stimulus area."""

    def trial(protocol: Protocol | None) -> object:
        return protocol and protocol.is_plain and (protocol.timing, protocol.appearance.area_px)

    papers = {trial(load_protocol(name)): name for name in ("primed", "unprimed")}
    followed = {label: papers.get(trial(stored_protocol(one.details))) for label, one in dataset.sessions.items()}
    recorded = (
        fixations[list({*VIEWING, by})].drop_duplicates().merge(dataset.placements[[*VIEWING, "session"]], "left")
    )
    found = {}
    for level, sessions in recorded.groupby(by)["session"].unique().items():
        first, *others = {followed.get(label) for label in sessions}
        if first and not others and level != POOLED:
            found[str(level)] = first
    return found


def _intake(dataset: Dataset, analysed: set[str]) -> dict[str, Any]:
    """The ages in order, and how many gave each gender and vision. An answer that few gave is counted under ""."""
    people: dict[str, dict[str, Any]] = {}
    for label, ref in dataset.session_refs.items():
        person = dataset.people[label]
        if person in analysed and ref.study and (path := ref.study.intake_path(ref.session.participant)).exists():
            people[person] = _read_intake(path) | people.get(person, {})
    ages = sorted(answers["age"] for answers in people.values() if "age" in answers)
    intake: dict[str, Any] = {"age": ages if len(ages) >= _SMALLEST_GROUP else []}
    for question in ("gender", "vision"):
        given = [text for answers in people.values() if (text := str(answers.get(question, "")).strip().lower())]
        intake[question] = Counter(text if given.count(text) >= _SMALLEST_GROUP else "" for text in given)
    return intake


def _read_intake(path: Path) -> dict[str, Any]:
    try:
        answers = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML ({error}). Correct it, or remove it.") from None
    age = answers.get("age", 1)
    if isinstance(age, bool) or not isinstance(age, int | float) or not 0 <= age <= 120:
        raise InputError(f"{path}: age is {age!r}. Give it in years, without quotes, or remove the line.")
    return answers

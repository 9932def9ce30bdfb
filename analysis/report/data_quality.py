"""Who and what counts, and whose data are the worst."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from sketchgaze.analysis.report.elements import Columns, Element, Paragraphs, Table
from sketchgaze.analysis.report.results import Results, records
from sketchgaze.wording import UNKNOWN, fixed, hundredths, percent, pluralize, sentence, some, tenths, whole

if TYPE_CHECKING:
    from sketchgaze.analysis.dataset.flow import Flow, Stage

_MOST_NAMED = 8
_PARTICIPANT: Columns = {"Participant": lambda row: row.participant}
_TRIALS: Columns = {"Trials": lambda row: whole(row.trials), "Broke a rule": lambda row: whole(row.excluded_trials)}
_GAZE = {
    "loss": ("Loss", percent),
    "accuracy_deg": ("Accuracy (°)", hundredths),
    "drift_deg": ("Drift (°)", hundredths),
    "precision_rms_deg": ("RMS (°)", fixed(3)),
    "off_stimulus": ("Off the stimulus", percent),
}
_DETAILS = {
    "precision_sd_deg": ("SD (°)", fixed(3)),
    "rate_hz": ("Rate (Hz)", tenths),
    "late_frames": ("Late frames", whole),
    "onset_error_ms": ("Onset error (ms)", tenths),
}
# The measures that every protocol limits.
_LIMITED = {
    "loss": ("max_trial_loss", "a mean data loss", percent),
    "accuracy_deg": ("max_accuracy_deg", "a mean validation error", "{:.2f}°".format),
    "drift_deg": ("max_drift_deg", "a drift", "{:.2f}°".format),
}


def flow(results: Results) -> Iterator[Element]:
    found: Flow = results.facts["flow"]
    items = [("", found.summary)]
    for who, why in list(found.reasons.items())[:_MOST_NAMED]:
        lead, _, text = f"{who} is {'' if why.startswith('excluded ') else 'excluded: '}{why}".partition(": ")
        items.append((f"{lead}:", f"{text.removesuffix('.')}."))
    if (more := len(found.reasons) - _MOST_NAMED) > 0:
        items.append(("", f"The list of exclusions has the reasons for {pluralize(more, 'other')}."))
    yield Paragraphs([*items, *_worst(results)])

    note = f"A trial that broke several rules is counted under the first.{_by_level(results)}"
    yield from _stage("Participants", found.origin.capitalize(), found.participants, lambda who: some(who, "other"))
    yield from _stage("Their trials", "Shown, without practice", found.trials, _most_affected, note)
    note = f"No fixation remains in {pluralize(found.empty_trials, 'analysed trial')}." * bool(found.empty_trials)
    if found.participants.steps or found.trials.steps:
        note = f"{note} The files of excluded fixations also have those of excluded trials and participants.".strip()
    files = "flow", "fixations_excluded", "fixations_excluded_by_reason"
    yield from _stage("Fixations in the analysed trials", "Detected", found.fixations, lambda who: "", note, files)


def _most_affected(who: dict[str, int]) -> str:
    return some((f"{person} ({whole(count)})" for person, count in who.items()), "other", 4)


def _stage(
    title: str,
    first: str,
    stage: Stage,
    name: Callable[[dict[str, int]], str],
    note: str = "",
    files: tuple[str, ...] = (),
) -> Iterator[Table]:
    if not stage.steps:
        return
    steps = [(sentence(rule)[:-1], name(who), f"−{whole(left_out)}") for rule, left_out, who in stage.steps]
    rows = pd.DataFrame(
        [(first, "", whole(stage.start)), *steps, ("Analysed", "", whole(stage.analysed))],
        columns=["step", "who", "number"],
    )
    words: Columns = {"Step": lambda row: row.step} | ({"Who": lambda row: row.who} if rows["who"].any() else {})
    numbers: Columns = {"Number": lambda row: row.number}
    yield Table(title, rows, words, numbers, files, note, len(rows), sortable=False, style="flow")


def _by_level(results: Results) -> str:
    """A level that loses more trials than another may differ through that alone."""
    sentences, left_out = "", list(results.facts["flow"].reasons)
    for variable in (one for one in results.compared if len(one.rows)):
        viewings = results.tables["viewings"]
        viewings = viewings[~viewings["participant"].isin(left_out)]
        if variable.by in viewings and (excluded := viewings["excluded"] != "").any():
            shares = excluded.groupby(viewings[variable.by]).mean().sort_values(ascending=False, kind="stable")
            each = some((f"{percent(share)} in “{level}”" for level, share in shares.items()), "other level")
            sentences += f" By {variable.by}, the share of finished trials that is excluded is {each}."
    return sentences


def exclusions(results: Results) -> Iterator[Element]:
    words = _PARTICIPANT | {
        "Trial": lambda row: str(row.trial or (UNKNOWN if row.stimulus else "all")),
        "Stimulus": lambda row: row.stimulus,
        "Reason": lambda row: row.reason,
        "Counted under": lambda row: row.rule,
    }
    rows, files = results.table("exclusions"), ("exclusions", "flow")
    note = "It also has the bad trials of those who are excluded altogether, which no step above counts."
    note *= bool(results.facts["flow"].reasons)
    yield Table("The list of exclusions", rows, words, {}, files, note, open_rows=0, most_rows=5000)


def tracking(results: Results) -> Iterator[Element]:
    if (people := _worst_first(results)).empty:
        return
    note = (
        "The worst come first: by the share of trials that broke a rule, and then by how near they came to a limit. "
        "Accuracy is the mean validation error, drift is the largest in any trial, and RMS is the median precision "
        "within fixations."
    )
    words = _PARTICIPANT | ({results.by.capitalize(): lambda row: row.level} if _has_levels(people) else {})
    words |= {"Status": lambda row: row.status} if people["status"].any() else {}
    files: tuple[str, ...] = ("quality_by_participant",)
    yield Table("By participant", people, words, _TRIALS | _measured(people, _GAZE), files, note, open_rows=40)
    remarks = people[people["flags"] != ""]
    yield Table("What deserves a look", remarks, _PARTICIPANT | {"What": lambda row: row.flags}, {}, files, open_rows=0)
    blocks, files = results.table("quality_by_block"), ("quality_by_block", "quality_by_trial")
    words, numbers = _PARTICIPANT | {"Block": lambda row: str(row.block)}, _TRIALS | _measured(blocks, _GAZE | _DETAILS)
    yield Table("By block, with timing", blocks, words, numbers, files, "Onset error is the largest in any trial.", 0)


def _has_levels(people: pd.DataFrame) -> bool:
    return "level" in people and people["level"].nunique() > 1


def _measured(rows: pd.DataFrame, measures: dict[str, Any]) -> Columns:
    return {
        header: lambda row, name=name, form=form: form(getattr(row, name))  # type: ignore[misc]
        for name, (header, form) in measures.items()
        if rows[name].notna().any()
    }


def _worst_first(results: Results) -> pd.DataFrame:
    """`quality_by_participant`, with each session's `status` and the measure that came `nearest` to its `limit`."""
    if (people := results.table("quality_by_participant")).empty:
        return people
    sessions = results.facts["sessions"]
    limits = pd.DataFrame(
        [{name: getattr(one.exclusion_rules, rule) for name, (rule, *_) in _LIMITED.items()} for one in sessions]
    )
    closeness = (people[list(_LIMITED)] / limits).fillna(0)
    nearest = closeness.idxmax(axis=1)
    return people.assign(
        status=["excluded" if not one.analysed else "" if one.complete else "unfinished" for one in sessions],
        broken=(people["excluded_trials"] / people["trials"]).fillna(0),
        closeness=closeness.max(axis=1),
        nearest=nearest,
        limit=[limits.at[row, name] for row, name in nearest.items()],
    ).sort_values(["broken", "closeness"], ascending=False, kind="stable")


def _worst(results: Results) -> Iterator[tuple[str, str]]:
    people = _worst_first(results)
    if people.empty or len(counted := people[people["status"] != "excluded"]) < 2:
        return
    row = next(records(counted))
    lead = f"{row.participant} has the worst data{' of those who count' * (len(counted) < len(people))}:"
    if row.excluded_trials:
        yield lead, f"{whole(row.excluded_trials)} of {pluralize(row.trials, 'trial')} broke a rule ({row.flags})."
    elif row.closeness > 0:
        _, words, form = _LIMITED[row.nearest]
        value, usual = getattr(row, row.nearest), counted[row.nearest].median()
        text = f"{words} of {form(value)}, where the median is {form(usual)} and the limit is {form(row.limit)}."
        yield lead, f"{text} No trial of theirs, or of anyone else who counts, broke a rule."

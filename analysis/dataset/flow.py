"""From enrolled to analysed: the participants, then their trials, then the fixations in those.

Each is counted once, under the first rule that leaves it out, so every stage adds up. Pilots beside people, and
practice trials, are no part of the study and appear nowhere.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from sketchgaze.analysis.dataset.cohorts import Cohort
from sketchgaze.analysis.dataset.people import Member, SamePerson, person_labels
from sketchgaze.analysis.dataset.sessions import INTERRUPTED, REPEAT, UNNAMED
from sketchgaze.analysis.dataset.viewings import AT_ONSET, OFF_STIMULUS, VIEWING, belong_to
from sketchgaze.analysis.dataset.window import OUTSIDE_WINDOW
from sketchgaze.wording import pluralize, whole

if TYPE_CHECKING:
    from sketchgaze.analysis.dataset.load import Dataset

NEVER_RECORDED, WITHDREW, NO_TRIAL = "never recorded", "withdrew", "left without a trial"
BY_RULE, BY_DECISION, REPLACED = "excluded by rule", "excluded after recording", "replaced"
WITH_PARTICIPANT, WITH_SESSION = "its participant is left out", "its session is left out"
PILOT, OTHER_REASONS = "pilot", "other reasons"
# Reasons are stored as text, also in an exported table. Someone who was excluded and then replaced was excluded.
_OF_PARTICIPANTS = {
    BY_RULE: re.compile(r"(^|; )more than \S+ of the trials are excluded"),
    BY_DECISION: re.compile(r"(^|; )excluded after recording: "),
    REPLACED: re.compile(r"^replaced by "),
}
_BREACH = re.compile(r"(?P<measure>\D+) [\d.]+\D* is over (?P<limit>[\d.]+)(?P<unit>\D*)")
_NUMBER = re.compile(r"\d+(\.\d+)?")
_OURS = (
    *(*_OF_PARTICIPANTS, NO_TRIAL),
    *(WITH_SESSION, INTERRUPTED, UNNAMED, REPEAT),
    *(AT_ONSET, OFF_STIMULUS, OUTSIDE_WINDOW),
)
_MOST_OWN_REASONS = 6


class Step(NamedTuple):
    rule: str
    left_out: int
    who: dict[str, int]
    """How many are each participant's, the most first. Whoever withdrew or was never recorded is not named."""

    @property
    def clause(self) -> str:
        """Of participants: `2 were replaced`."""
        verb = "" if self.rule == WITHDREW else "was " if self.left_out == 1 else "were "
        return f"{whole(self.left_out)} {verb}{self.rule}"


@dataclass(frozen=True)
class Stage:
    start: int
    steps: list[Step]

    @property
    def left_out(self) -> int:
        return sum(step.left_out for step in self.steps)

    @property
    def analysed(self) -> int:
        return self.start - self.left_out


@dataclass(frozen=True)
class Flow:
    """What is left out of a dataset, by rule. Each stage starts with what the one before it has left."""

    participants: Stage
    trials: Stage
    """Each showing of a stimulus, also one that was interrupted. Those that are analysed are the viewings."""
    fixations: Stage
    empty_trials: int
    """Analysed trials with no fixation that counts. They add to a comparison, such as of counts, but to no map."""
    reasons: dict[str, str]
    """For each participant who was recorded and is left out, the reason in full."""
    rules: list[str]
    """The step that counts each row of the dataset's `exclusions`."""

    @property
    def unrecorded(self) -> Step | None:
        return next((step for step in self.participants.steps if step.rule == NEVER_RECORDED), None)

    @property
    def origin(self) -> str:
        """What the participants are at the start. A place in the plan that nobody took is no enrolled person."""
        return "planned" if self.unrecorded else "enrolled"

    @property
    def summary(self) -> str:
        people, trials, fixations = self.participants, self.trials, self.fixations
        if not people.analysed:
            return f"Of {pluralize(people.start, 'participant')}, none counts."
        if people.steps:
            who = f"{whole(people.analysed)} of {pluralize(people.start, 'participant')}"
        else:
            who = {1: "The one participant", 2: "Both participants"}.get(
                people.start, f"All {people.start:,} participants"
            )
        return (
            f"{who} count{'s' * (people.analysed == 1)}, with {_share(trials, 'their', 'trial')} and "
            f"{_share(fixations, 'the', 'fixation')} in those."
        )

    def table(self) -> pd.DataFrame:
        rows = []
        for unit, first in (("participants", self.origin), ("trials", "shown"), ("fixations", "detected")):
            stage: Stage = getattr(self, unit)
            rows.append((unit, first, 0, remaining := stage.start))
            rows += [(unit, step.rule, step.left_out, remaining := remaining - step.left_out) for step in stage.steps]
        return pd.DataFrame(rows, columns=["unit", "step", "left_out", "remaining"])


def _share(stage: Stage, whose: str, noun: str) -> str:
    return f"{whole(stage.analysed) if stage.steps else 'all'} of {whose} {pluralize(stage.start, noun)}"


def absentees(
    cohorts: Sequence[Cohort], labels: Mapping[Member, str], same_person: SamePerson | None
) -> dict[str, int]:
    """How many of the enrolled have no data, by the reason. The cohorts have lost any pilots, and so may be empty."""
    absent, present = dict[Member, str](), list[Member]()
    for cohort in cohorts:
        if not (recorded := cohort.participants) and any(name == cohort.name for name, _ in labels):
            continue  # It had only pilots.
        present += [(cohort.name, who) for who in recorded]
        for study in cohort.studies:
            if set(study.participants) <= cohort.places.keys():  # The whole study was given, and not one file of it.
                waiting = set(study.participants) - {*recorded, *study.spares_now}
                absent |= {(cohort.name, who): NEVER_RECORDED for who in waiting}
        absent |= {(cohort.name, who): WITHDREW for who in cohort.withdrawn}
    # Someone may be missing from one source, and have data in another.
    unlabelled = {member: "/".join(member) for member in absent if member not in labels}
    persons = person_labels(cohorts, {**labels, **unlabelled}, same_person)
    reasons = {persons[member]: reason for member, reason in sorted(absent.items(), key=lambda item: item[1])}
    with_data = {persons[member] for member in present}
    return dict(Counter(reason for person, reason in reasons.items() if person not in with_data))


def flow_of(dataset: Dataset) -> Flow:
    viewings, fixations = dataset.viewings, dataset.fixations
    included = viewings["excluded"] == ""
    analysed = set(viewings["participant"][included].unique())
    reasons = _reasons_of_participants(dataset, analysed)
    people = _stage(len(analysed), [(person, _participant_rule(why) or NO_TRIAL) for person, why in reasons.items()])
    absent = [Step(rule, dataset.absent[rule], {}) for rule in (NEVER_RECORDED, WITHDREW) if rule in dataset.absent]

    trials = _pairs(viewings[~included])
    for label, verdicts in dataset.verdicts.items():
        unfinished = verdicts.reasons.keys() - set(verdicts.viewed)
        trials += [(dataset.people[label], verdicts.reasons[row]) for row in sorted(unfinished)]
    trials = [(person, why) for person, why in trials if person in analysed]
    trial_rules = rules_for(why for _, why in trials)

    counted = fixations["excluded"] == ""
    dropped = fixations.loc[~counted, [*VIEWING, "excluded"]]
    lost = _pairs(dropped[~belong_to(dropped, viewings[~included])])
    fixation_rules = rules_for(why for _, why in lost)
    return Flow(
        participants=Stage(people.start + sum(dataset.absent.values()), absent + people.steps),
        trials=_stage(int(included.sum()), [(person, trial_rules[why]) for person, why in trials]),
        fixations=_stage(int(counted.sum()), [(person, fixation_rules[why]) for person, why in lost]),
        empty_trials=int(included.sum()) - fixations.loc[counted, VIEWING].groupby(VIEWING).ngroups,
        reasons=reasons,
        rules=_rules_of_exclusions(dataset, reasons, trial_rules),
    )


def rules_for(reasons: Iterable[str]) -> dict[str, str]:
    """The rule of each reason, which is the same whatever value broke it. A table's many own reasons are merged."""
    counts = Counter(reasons)
    rules = {why: _rule(why) for why in counts}
    own = [why for why, rule in rules.items() if not rule]
    rules |= {why: _NUMBER.sub("…", why) if len(own) > _MOST_OWN_REASONS else why for why in own}
    kinds = Counter[str]()
    for why in own:
        kinds[rules[why]] += counts[why]
    if len(kinds) > _MOST_OWN_REASONS:
        common = dict(kinds.most_common(_MOST_OWN_REASONS - 1))
        rules |= {why: OTHER_REASONS for why in own if rules[why] not in common}
    return rules


def _rule(reason: str) -> str:
    """It is "" for a reason that only a table gives."""
    if _participant_rule(reason):
        return WITH_SESSION
    if breach := _BREACH.fullmatch(first := reason.partition("; ")[0]):
        limit = breach["limit"].rstrip("0").rstrip(".") if "." in breach["limit"] else breach["limit"]
        return f"{breach['measure']} over {limit}{breach['unit']}"
    return first if first in _OURS else ""


def _participant_rule(reason: str) -> str:
    return next((rule for rule, pattern in _OF_PARTICIPANTS.items() if pattern.search(reason)), "")


def _reasons_of_participants(dataset: Dataset, analysed: Collection[str]) -> dict[str, str]:
    found = dict.fromkeys([*dataset.people.values(), *dataset.viewings["participant"].unique()], "")
    given = [(dataset.people[label], verdicts.participant_reason) for label, verdicts in dataset.verdicts.items()]
    for person, why in dict.fromkeys(given + _pairs(dataset.viewings[~dataset.viewings["participant"].isin(analysed)])):
        found[person] = found[person] or why * bool(_participant_rule(why))
    return {person: why or "no trial of theirs counts" for person, why in found.items() if person not in analysed}


def _rules_of_exclusions(dataset: Dataset, left_out: Mapping[str, str], of_trials: Mapping[str, str]) -> list[str]:
    """The pilots are listed first there. A session's rows have its label, which need not be its participant's."""
    rules = [PILOT] * len(dataset.pilots)
    for label, trial, stimulus, why in dataset.exclusions[len(rules) :].itertuples(index=False, name=None):
        person, verdicts = dataset.people.get(label, label), dataset.verdicts.get(label)
        is_trial = bool(trial or stimulus)
        if person in left_out:
            rules.append(WITH_PARTICIPANT if is_trial else _participant_rule(left_out[person]))
        elif verdicts and verdicts.participant_reason and why not in (INTERRUPTED, UNNAMED):
            rules.append(WITH_SESSION)
        else:
            rules.append(of_trials.get(why, WITH_SESSION))
    return rules


def _pairs(rows: pd.DataFrame) -> list[tuple[str, str]]:
    return list(zip(rows["participant"].tolist(), rows["excluded"].tolist(), strict=True))


def _stage(analysed: int, left_out: Collection[tuple[str, str]]) -> Stage:
    """`left_out` has the participant and the rule of each."""
    by_rule = defaultdict[str, dict[str, int]](dict)
    for (person, rule), count in Counter(left_out).most_common():
        by_rule[rule][person] = count
    steps = [Step(rule, sum(who.values()), who) for rule, who in by_rule.items()]
    places = {rule: place for place, rule in enumerate(_OURS)} | {OTHER_REASONS: len(_OURS) + 1}
    steps.sort(key=lambda step: (places.get(step.rule, len(_OURS)), -step.left_out, step.rule))
    return Stage(analysed + len(left_out), steps)

"""What an import gave, in words and as a table of many. No samples are needed."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.sessions import REPEAT, UNNAMED, judge_trials, lack_in_trials
from sketchgaze.analysis.dataset.stored import SessionRef, files_in, open_ref
from sketchgaze.analysis.dataset.viewings import VIEWING, variables_of
from sketchgaze.analysis.events.quality import judge
from sketchgaze.analysis.formats.importers.checks import table_warnings
from sketchgaze.analysis.session.model import Session, trial_variables
from sketchgaze.errors import InputError
from sketchgaze.wording import percent, pluralize, some, whole

# Details of an imported session.
WARNINGS, SAMPLE_LOSS = "import_warnings", "sample_loss"
TEXTS = ("session", "participant", "state", "eye", "variables", "not_usable", "problem")
_NUMBERS = {"rate_hz": "Hz", "loss": "lost", "trials": "trials", "usable_trials": "usable", "fixations": "fixations"}
_TABLES = ("trials", "phases", "fixations", "quality")
_EYES = {
    "both": "both, as one gaze",
    "mean": "the tracker's binocular gaze",
    "either": "whichever was tracked in each block",
}


class Outcome(NamedTuple):
    usable: int
    """The trials that `analyze` would count."""
    not_usable: str
    """Why the others would not, or ""."""
    advice: str
    """What the import must be told before `analyze` takes it, or ""."""
    warnings: list[str]


def outcome_of(session: Session, seen: set[tuple[str, str]] | None = None) -> Outcome:
    """`seen` is as for `judge_trials`."""
    trials, warnings = session.trials, str(session.details.get(WARNINGS, "")).splitlines()
    verdicts = judge_trials(SessionRef(session, Path()), set() if seen is None else seen)
    reasons = list(verdicts.reasons.values())
    counts = {
        "interrupted": np.count_nonzero((trials["status"] != "done") & ~trials["practice"]),
        "for practice": trials["practice"].sum(),
        "without a stimulus": reasons.count(UNNAMED),
        "of a stimulus already seen, which `sketchgaze analyze --keep-repeats` counts": sum(
            REPEAT in r for r in reasons
        ),
    }
    why = [f"{count} {text}" for text, count in counts.items() if count]
    why += [judge(session).flags] * (reasons.count("") + counts["without a stimulus"] < len(reasons))
    advice = ""
    if (trials["stimulus"] == "").all():
        advice = "To analyse it, say what was shown: `trials=`, `onset_message=` or `columns=` stimulus=NAME."
    elif lack := lack_in_trials(session):
        advice = f"It cannot be analysed yet{lack}"
    usable = 0 if advice or verdicts.participant_reason else reasons.count("")
    if verdicts.participant_reason:
        warnings.append(f"The whole session will be left out: {verdicts.participant_reason}. `exclusion=` sets limits.")
    elif not (usable or advice or warnings):
        warnings.append("No trial is usable.")
    return Outcome(usable, "; ".join(filter(None, why)), advice, warnings)


def describe_session(session: Session) -> str:
    """Warnings come first."""
    outcome, samples = outcome_of(session), session.samples
    counts = [pluralize(len(session.recordings), "recording block"), _trials(len(session.trials), outcome.usable)]
    if len(samples):
        counts.insert(
            0, f"{len(samples):,} samples at {session.rate_hz:g} Hz ({session.details[SAMPLE_LOSS]:.1%} lost)"
        )
    eye = _EYES.get(session.eye, session.eye)
    lines = [f"{', '.join(counts)}, {pluralize(len(session.fixations), 'fixation')}. Eye: {eye}."]
    lines += [f"Not usable: {outcome.not_usable}."] * bool(outcome.not_usable)
    return _summary(outcome.warnings, [*lines, _variables(trial_variables(session.trials)), outcome.advice])


def describe_fixations(table: pd.DataFrame) -> str:
    people, stimuli = table[["participant", "stimulus"]].nunique()
    usable = (table["excluded"] == "").groupby([table[name] for name in VIEWING]).any()
    counts = [
        pluralize(len(table), "fixation"),
        pluralize(people, "participant"),
        pluralize(stimuli, "stimulus", "stimuli"),
    ]
    reasons = table.loc[table["excluded"] != "", "excluded"].value_counts()
    lines = [f"{', '.join(counts)}, {_trials(len(usable), usable.sum())}."]
    lines += [f"Marked as excluded: {count:,} ({reason})." for reason, count in reasons.items()]
    return _summary(table_warnings(table), [*lines, _variables(variables_of(table)[1:])])


def _summary(warnings: list[str], lines: list[str]) -> str:
    return "\n".join([*(f"WARNING: {warning}" for warning in warnings), *filter(None, lines)])


def _trials(count: int, usable: int) -> str:
    return pluralize(count, "trial") + f" ({usable:,} usable)" * bool(count)


def _variables(names: Iterable[str]) -> str:
    return f"Variables: {listed}." if (listed := some(names, "other", 12)) else ""


def folder_status(folder: Path) -> pd.DataFrame:
    """A row for each session file. One person's are judged together, in the order in which `analyze` takes them."""
    rows, seen = list[dict[str, Any]](), defaultdict[str, set[tuple[str, str]]](set)
    for path in files_in(folder):
        try:
            if not (ref := open_ref(path, _TABLES)):
                continue
        except InputError as error:
            rows.append({"session": path.name, "state": "damaged", "problem": str(error)})
            continue
        session = ref.session
        outcome = outcome_of(session, seen[session.participant])
        rows.append(
            {
                "session": path.name,
                "participant": session.participant,
                "state": "complete" if session.complete else "cut short",
                "eye": session.eye,
                "rate_hz": session.rate_hz,
                "loss": session.details.get(SAMPLE_LOSS, np.nan),
                "trials": len(session.trials),
                "usable_trials": outcome.usable,
                "fixations": len(session.fixations),
                "variables": "\n".join(trial_variables(session.trials)),
                "not_usable": outcome.not_usable,
                "problem": "\n".join(
                    filter(None, [*(f"WARNING: {text}" for text in outcome.warnings), outcome.advice])
                ),
            }
        )
    table = pd.DataFrame(rows, columns=[*TEXTS[:4], *_NUMBERS, *TEXTS[4:]])
    return table.astype(dict.fromkeys(_NUMBERS, float) | dict.fromkeys(TEXTS, str)).fillna(dict.fromkeys(TEXTS, ""))


def describe_folder(table: pd.DataFrame) -> str:
    """A table of `folder_status` or `import_recordings` for a terminal: what needs attention, the rows, a count."""
    names = table["file"].mask(table["file"] == "", table["session"]) if "file" in table else table["session"]
    remarks = defaultdict[str, list[str]](list)
    for name, problem, not_usable in zip(names, table["problem"], table["not_usable"], strict=True):
        for remark in filter(None, [*problem.splitlines(), not_usable and f"Not usable: {not_usable}."]):
            remarks[remark.replace(name, "\0")].append(name)
    lines = []
    for files, alike in itertools.groupby(remarks, remarks.__getitem__):
        lines += [f"{some(files, 'other file')}:", *("  " + text.replace("\0", "the file") for text in alike)]
    sessions = table[table["participant"] != ""]
    counts = [pluralize(len(sessions), "session"), pluralize(sessions["participant"].nunique(), "participant")]
    counts.append(_trials(int(sessions["trials"].sum()), int(sessions["usable_trials"].sum())))
    closing = [
        f"{', '.join(counts)}.",
        _variables(dict.fromkeys(name for names in sessions["variables"] for name in names.splitlines())),
    ]
    if failed := (table["state"] == "failed").sum():
        closing.append(f"{pluralize(failed, 'file')} failed. After mending, run the same command again.")
    parts = [lines, _aligned(table), list(filter(None, closing))]
    return "\n\n".join("\n".join(part) for part in parts if part)


def _aligned(table: pd.DataFrame) -> list[str]:
    texts = [[name, *table[name]] for name in table.filter(["file", "session", "participant", "state", "eye"])]
    numbers = [[heading, *table[name].map(percent if name == "loss" else whole)] for name, heading in _NUMBERS.items()]
    columns = [np.strings.ljust(column, max(map(len, column))) for column in texts]
    columns += [np.strings.rjust(column, max(map(len, column))) for column in numbers]
    return ["  ".join(row) for row in zip(*columns, strict=True)]

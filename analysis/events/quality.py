"""A session's exclusion rules, and data quality by trial, block and participant. No samples are needed."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sketchgaze.analysis.events.drift import doubtful_checks_deg
from sketchgaze.analysis.findings import Findings
from sketchgaze.analysis.session.model import Session, trial_regimes
from sketchgaze.protocols.load import stored_protocol
from sketchgaze.protocols.model import ExclusionRules
from sketchgaze.wording import pluralize

# Each measure with the rule that limits it, its name in a reason, and the format of its values.
_LIMITS = {
    "loss": ("max_trial_loss", "data loss", "{:.1%}"),
    "accuracy_deg": ("max_accuracy_deg", "validation error", "{:.2f}°"),
    "drift_deg": ("max_drift_deg", "drift", "{:.2f}°"),
    "precision_rms_deg": ("max_precision_rms_deg", "RMS noise", "{:.2f}°"),
    "off_stimulus": ("max_off_stimulus", "fixations off the stimulus", "{:.1%}"),
    "onset_error_ms": ("max_onset_error_ms", "onset error", "{:.1f} ms"),
    "duration_error": ("max_duration_error", "error in a screen's duration", "{:.0%}"),
}
# An error within these bounds never counts: the first is about a frame, and the second a passing stall of the computer.
_HARMLESS_MS = (20.0, 100.0)
_BAD_LAG_MS = 100  # About half a fixation.
# Each measure, and how the values of several trials become one.
_MEASURES = {
    "accuracy_deg": "mean",
    "drift_deg": "max",
    "precision_rms_deg": "median",
    "precision_sd_deg": "median",
    "loss": "mean",
    "rate_hz": "mean",
    "late_frames": "sum",
    "onset_error_ms": "max",
    "gaze_lag_ms": "max",
    "fixations": "sum",
    "off_stimulus": "mean",
}
_LABELS = {"regime": str, "participant": str, "block": int, "trial": int, "stimulus": str}


@dataclass(frozen=True)
class Verdict:
    rows: np.ndarray
    """The rows of `trials` that are judged: those that were done, and are no practice."""
    reasons: list[str]
    """For each of these rows, why it is left out, or ""."""
    flags: str
    """What deserves a look, such as each rule that was broken and how often, or ""."""
    participant_reason: str
    """Why the whole participant is left out, or ""."""


def rules_of(session: Session) -> ExclusionRules:
    """The rules given at import, then those of the session's own protocol, then the defaults."""
    protocol = stored_protocol(session.details)
    given = json.loads(str(session.details.get("exclusion", "{}")))
    return ExclusionRules(**(protocol.exclusion.model_dump() if protocol else {}) | given)


def trial_measure(session: Session, name: str) -> np.ndarray:
    """A quality measure for each row of `trials`; NaN where it was not measured."""
    if name == "duration_error":
        return _duration_error(session)
    source = session.trials if name in ("late_frames", "onset_error_ms") else session.quality
    return source[name].to_numpy(float) if name in source else np.full(len(session.trials), np.nan)


def _duration_error(session: Session) -> np.ndarray:
    """The worst error, as a share of the planned duration, of a trial's timed screens up to its stimulus."""
    worst, phases = np.full(len(session.trials), np.nan), session.phases
    row, onset_ms, offset_ms, planned_ms = (
        phases[name].to_numpy() for name in ("trial_row", "onset_ms", "offset_ms", "planned_ms")
    )
    if np.isnan(planned_ms).any() and (protocol := stored_protocol(session.details)) and protocol.timing:
        stated_ms = phases["phase"].map({phase.name: phase.ms for phase in protocol.shown_phases}).to_numpy(float)
        planned_ms = np.where(np.isnan(planned_ms), stated_ms, planned_ms)  # The first release did not store it.
    error_ms = np.abs(offset_ms - onset_ms - planned_ms)
    timed = (phases["ended_by"] == "time").to_numpy() & (onset_ms <= session.trials["onset_ms"].to_numpy()[row])
    errors = error_ms / planned_ms * (error_ms > np.clip(planned_ms, *_HARMLESS_MS))
    np.fmax.at(worst, row[timed], errors[timed])
    return worst


def breach(measure: str, value: float, rules: ExclusionRules) -> str:
    """Why a trial with this value of a measure is left out, or ""."""
    rule, name, form = _LIMITS[measure]
    limit = getattr(rules, rule)
    is_over = limit is not None and abs(value) > limit
    return f"{name} {form.format(abs(value))} is over {form.format(limit)}" if is_over else ""


def most_excluded(trials: int, rules: ExclusionRules) -> int:
    """How many of a participant's trials may break a rule. With more, the participant is left out."""
    return math.floor(rules.max_excluded_share * trials)


def judged_rows(session: Session) -> np.ndarray:
    return np.flatnonzero((session.trials["status"].to_numpy() == "done") & ~session.trials["practice"].to_numpy())


def judge(session: Session) -> Verdict:
    rules, rows = rules_of(session), judged_rows(session)
    broken: list[list[str]] = [[] for _ in rows]
    flags = []
    for measure, (rule, name, form) in _LIMITS.items():
        if (limit := getattr(rules, rule)) is None:
            continue
        values = trial_measure(session, measure)[rows].tolist()
        over = {row: reason for row, value in enumerate(values) if (reason := breach(measure, value, rules))}
        for row, reason in over.items():
            broken[row].append(reason)
        if over:
            flags.append(f"{name} over {form.format(limit)} in {len(over)} of {len(rows)} trials")
    whole = ""
    if sum(map(bool, broken)) > most_excluded(len(rows), rules):
        whole = f"more than {rules.max_excluded_share:.0%} of the trials are excluded ({'; '.join(flags)})"
    # Steady loss can spoil a session while every trial stays just within the limit.
    losses = trial_measure(session, "loss")[rows]
    losses = losses[np.isfinite(losses)]
    if len(losses) and losses.mean() > rules.max_trial_loss / 2:
        flags.append(f"mean data loss of {losses.mean():.0%}")
    if lagged := np.count_nonzero(trial_measure(session, "gaze_lag_ms")[rows] > _BAD_LAG_MS):
        flags.append(f"the screen lagged behind the gaze by over {_BAD_LAG_MS} ms in {lagged} of {len(rows)} trials")
    if skipped_deg := doubtful_checks_deg(session):
        flags.append(f"{pluralize(len(skipped_deg), 'failed drift check')} skipped, up to {max(skipped_deg):.1f}° off")
    return Verdict(rows, ["; ".join(reasons) for reasons in broken], "; ".join(flags), whole)


def quality_tables(sessions: Mapping[str, Session]) -> Findings:
    """`quality_by_trial`, `quality_by_block` and `quality_by_participant`, for sessions keyed by participant label.

    Practice and interrupted trials do not count. What was not measured is NaN. `excluded` holds the reason, and
    `flags` names every rule that any of a participant's trials broke; both are "" for clean data.
    """
    verdicts = {label: judge(session) for label, session in sessions.items()}
    parts = [_trials(label, session, verdicts[label]) for label, session in sessions.items()]
    kinds = _LABELS | dict.fromkeys(_MEASURES, float) | {"excluded": str}
    by_trial = pd.DataFrame(
        {name: np.concatenate([part[name] for part in parts]) if parts else [] for name in kinds}
    ).astype(kinds)

    by_participant = _summary(by_trial, ["participant"]).reindex(pd.Index(list(sessions), str, name="participant"))
    by_participant = by_participant.fillna({"trials": 0, "excluded_trials": 0}).reset_index()
    by_participant = by_participant.astype({"trials": int, "excluded_trials": int})
    by_participant.insert(0, "regime", [session.regime for session in sessions.values()])
    by_participant["flags"] = [verdict.flags for verdict in verdicts.values()]
    by_participant["excluded"] = [verdict.participant_reason for verdict in verdicts.values()]
    return Findings(
        {
            "quality_by_trial": by_trial,
            "quality_by_block": _summary(by_trial, ["regime", "participant", "block"]).reset_index(),
            "quality_by_participant": by_participant,
        }
    )


def _trials(label: str, session: Session, verdict: Verdict) -> dict[str, np.ndarray]:
    rows = verdict.rows
    return {
        "regime": np.array(trial_regimes(session), object)[rows],
        "participant": np.full(len(rows), label, object),
        **{name: session.trials[name].to_numpy()[rows] for name in ("block", "trial", "stimulus")},
        **{name: trial_measure(session, name)[rows] for name in _MEASURES},
        "excluded": np.array(verdict.reasons, object),
    }


def _summary(by_trial: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    groups = by_trial.assign(
        onset_error_ms=by_trial["onset_error_ms"].abs(),
        excluded=by_trial["excluded"] != "",
        off=by_trial["off_stimulus"] * by_trial["fixations"],
        on_known_stimulus=by_trial["fixations"].where(by_trial["off_stimulus"].notna()),
    ).groupby(keys, sort=False)
    summary = {"trials": groups.size(), "excluded_trials": groups["excluded"].sum()}
    for name, how in _MEASURES.items():
        summary[name] = groups[name].sum(min_count=1) if how == "sum" else groups[name].agg(how)
    summary["off_stimulus"] = groups["off"].sum() / groups["on_known_stimulus"].sum(min_count=1)
    return pd.DataFrame(summary)

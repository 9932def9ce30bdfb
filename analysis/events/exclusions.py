"""Applying a protocol's exclusion rules to a session. No samples are needed."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sketchgaze.analysis.session.model import Session
from sketchgaze.protocols.load import stored_protocol
from sketchgaze.protocols.model import ExclusionRules

# Each measure with the rule that limits it, its name in a reason, and the format of its values.
_LIMITS = {
    "loss": ("max_trial_loss", "data loss", "{:.1%}"),
    "accuracy_deg": ("max_accuracy_deg", "validation error", "{:.2f}°"),
    "drift_deg": ("max_drift_deg", "drift", "{:.2f}°"),
    "precision_rms_deg": ("max_precision_rms_deg", "RMS noise", "{:.2f}°"),
    "off_stimulus": ("max_off_stimulus", "fixations off the stimulus", "{:.1%}"),
    "onset_error_ms": ("max_onset_error_ms", "onset error", "{:.1f} ms"),
}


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
    source = session.trials if name in ("late_frames", "onset_error_ms") else session.quality
    return source[name].to_numpy(float) if name in source else np.full(len(session.trials), np.nan)


def judge(session: Session) -> Verdict:
    rules = rules_of(session)
    rows = np.flatnonzero((session.trials["status"].to_numpy() == "done") & ~session.trials["practice"].to_numpy())
    broken: list[list[str]] = [[] for _ in rows]
    flags = []
    for measure, (rule, name, form) in _LIMITS.items():
        if (limit := getattr(rules, rule)) is None:
            continue
        values = np.abs(trial_measure(session, measure)[rows])
        over = np.flatnonzero(values > limit)
        for row in over:
            broken[row].append(f"{name} {form.format(values[row])} is over {form.format(limit)}")
        if len(over):
            flags.append(f"{name} over {form.format(limit)} in {len(over)} of {len(rows)} trials")
    count, whole = sum(map(bool, broken)), ""
    if count > rules.max_excluded_share * len(rows):
        whole = f"more than {rules.max_excluded_share:.0%} of the trials are excluded ({'; '.join(flags)})"
    # Steady loss can spoil a session while every trial stays just within the limit.
    losses = trial_measure(session, "loss")[rows]
    losses = losses[np.isfinite(losses)]
    if len(losses) and losses.mean() > rules.max_trial_loss / 2:
        flags.append(f"mean data loss of {losses.mean():.0%}")
    return Verdict(rows, ["; ".join(reasons) for reasons in broken], "; ".join(flags), whole)


def exclusions(session: Session) -> pd.DataFrame:
    """What the session's own rules leave out: `trial`, `stimulus` and `reason`. Trial 0 is the whole participant."""
    verdict = judge(session)
    trials, stimuli = (session.trials[name].to_numpy()[verdict.rows] for name in ("trial", "stimulus"))
    rows = [(0, "", verdict.participant_reason), *zip(trials, stimuli, verdict.reasons, strict=True)]
    listed = pd.DataFrame([row for row in rows if row[2]], columns=["trial", "stimulus", "reason"])
    return listed.astype({"trial": int, "stimulus": str, "reason": str})

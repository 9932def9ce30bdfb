"""Data quality by trial, block and participant, from what sessions store. No samples are needed."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from sketchgaze.analysis.events.exclusions import Verdict, judge, trial_measure
from sketchgaze.analysis.findings import Findings
from sketchgaze.analysis.session.model import Session, trial_regimes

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
    "fixations": "sum",
    "off_stimulus": "mean",
}
_LABELS = {"regime": str, "participant": str, "block": int, "trial": int, "stimulus": str}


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

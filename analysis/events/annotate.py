"""Giving a session its events and its quality."""

import dataclasses
import json
from collections.abc import Mapping

import numpy as np
import pandas as pd

from sketchgaze.analysis.events.constants import MAX_SACCADE_MS
from sketchgaze.analysis.events.detector import DEFAULTS, course, detect_events
from sketchgaze.analysis.events.trial_quality import measure_trials
from sketchgaze.analysis.session.model import Detail, Session, table
from sketchgaze.protocols.model import DetectorSettings


def with_events(session: Session, settings: DetectorSettings = DEFAULTS) -> Session:
    """`session` with the fixations, saccades, blinks and quality of its samples, and the settings that gave them."""
    samples = session.samples
    events = detect_events(
        samples["time_ms"], samples["x_px"], samples["y_px"], session.screen, settings, session.recordings["start_ms"]
    )
    used = {} if np.isnan(events.threshold_deg_s) else {"threshold_used_deg_s": round(events.threshold_deg_s, 2)}
    detected = dataclasses.replace(
        session,
        details=session.details | {"detector": json.dumps(settings.model_dump() | used)},
        fixations=table("fixations", with_trials(events.fixations, session.trials)),
        saccades=table("saccades", with_trials(events.saccades, session.trials)),
        blinks=table("blinks", with_trials(events.blinks, session.trials)),
    )
    return dataclasses.replace(detected, quality=measure_trials(detected))


def saccades_with_course(session: Session) -> pd.DataFrame:
    """The session's saccades. Where it does not store their endpoints, these are the fixations on either side."""
    saccades, fixations = session.saccades, session.fixations.sort_values("onset_ms")
    if saccades["start_x_px"].notna().any():
        return saccades
    following = fixations["onset_ms"].searchsorted(saccades["onset_ms"], "right")
    before, after = (fixations.reset_index(drop=True).reindex(rows) for rows in (following - 1, following))
    adjoin = after["onset_ms"].to_numpy() - before["offset_ms"].to_numpy() <= MAX_SACCADE_MS
    return saccades.assign(**course(*(np.where(adjoin, one[["x_px", "y_px"]].T, np.nan) for one in (before, after))))


def stored_settings(details: Mapping[str, Detail]) -> DetectorSettings:
    """The settings that gave a session's events; the defaults if it names none."""
    stored = json.loads(str(details.get("detector", "{}")))
    return DetectorSettings(**{name: stored[name] for name in DetectorSettings.model_fields if name in stored})


def with_trials(events: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """Name the trial whose stimulus each event overlaps: the first, if there are two."""
    ends_ms = trials["offset_ms"].fillna(trials["end_ms"]).fillna(trials["onset_ms"])
    shown = trials.assign(offset_ms=ends_ms).dropna(subset="onset_ms").sort_values("offset_ms")
    following = np.searchsorted(shown["offset_ms"], events["onset_ms"], "right")
    overlaps = np.append(shown["onset_ms"], np.inf)[following] <= events["offset_ms"].to_numpy()
    return events.assign(trial=np.append(shown["trial"], 0)[following] * overlaps)

"""Made-up gaze whose events are known."""

import numpy as np
import pandas as pd

from sketchgaze.analysis.events.detector import detect_events
from sketchgaze.analysis.events.quality import judge
from sketchgaze.analysis.session.model import Session, table
from sketchgaze.stimuli.geometry import PAPER_SCREEN as SCREEN

DEGREE_PX = SCREEN.px_per_degree
PLACES_PX = np.array([(640, 512), (900, 400), (400, 450), (470, 460), (700, 800), (640, 512)], float)


def scanpath(rate_hz=500, noise_deg=0.02, places_px=PLACES_PX, dwell_ms=400, saccade_ms=40, seed=0):
    """Times, x and y. Fixation i lasts from i × (dwell + saccade) for `dwell_ms`."""
    step_ms = dwell_ms + saccade_ms
    time_ms = np.arange(0, len(places_px) * step_ms - saccade_ms, 1000 / rate_hz)
    phase = np.clip((time_ms % step_ms - dwell_ms) / saccade_ms, 0, 1)
    progress = time_ms // step_ms + phase**3 * (10 - 15 * phase + 6 * phase**2)
    noise_px = np.random.default_rng(seed).normal(0, noise_deg * DEGREE_PX, (2, len(time_ms)))
    x_px, y_px = noise_px + [np.interp(progress, np.arange(len(axis)), axis) for axis in np.transpose(places_px)]
    return time_ms, x_px, y_px


def steady(duration_ms=2000, **how):
    return scanpath(places_px=PLACES_PX[:1], dwell_ms=duration_ms, **how)


def events_of(time_ms, x_px, y_px, *more):
    return detect_events(time_ms, x_px, y_px, SCREEN, *more)


def session_of(time_ms, x_px, y_px, trials=(), rate_hz=500, details=None, **tables):
    samples = table("samples", {"time_ms": time_ms, "x_px": x_px, "y_px": y_px})
    usual = {"block": 1, "status": "done", "left_px": 128, "top_px": 0, "width_px": 1024, "height_px": 1024}
    rows = [{"trial": n, "stimulus": f"cat/{n}"} | usual | row for n, row in enumerate(trials, 1)]
    tables = {name: table(name, given) for name, given in (tables | {"trials": rows}).items()}
    return Session("P01", "primed", "made up", True, True, rate_hz, "left", SCREEN, details or {}, samples, **tables)


def exclusions(session):
    """What the session's own rules leave out. Trial 0 is the whole participant."""
    verdict = judge(session)
    trials = session.trials.iloc[verdict.rows]
    rows = [
        (0, "", verdict.participant_reason),
        *zip(trials["trial"], trials["stimulus"], verdict.reasons, strict=True),
    ]
    return pd.DataFrame([row for row in rows if row[2]], columns=["trial", "stimulus", "reason"])

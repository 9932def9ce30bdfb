"""Gaze, its speed and the detector's threshold during each viewing, as finely as the room allows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.load import Dataset
from sketchgaze.analysis.events.annotate import stored_revision, stored_settings
from sketchgaze.analysis.events.detector import REVISION, speed_and_threshold_deg_s
from sketchgaze.analysis.events.trace import sample_period_ms
from sketchgaze.analysis.report.viewer.packing import best_that_fits, pack, spread
from sketchgaze.analysis.session.model import Session
from sketchgaze.progress import track
from sketchgaze.stimuli.geometry import Floats

_LONGEST_STEP_MS = 10.5  # Sparser samples would hide small saccades, so whole trials are left out instead.
_FAR_PX = 1e5


class Grain(NamedTuple):
    stride: int
    """One sample in so many is kept, with the highest speed among them."""
    step_deg: float
    """Of positions."""
    speed_steps: int
    """For each unit of the speed's square root, which the page draws, and for each °/s of the threshold."""


@dataclass(frozen=True)
class _Samples:
    time_ms: Floats
    x_px: Floats
    y_px: Floats
    speed_deg_s: Floats
    threshold_deg_s: Floats
    tick_ms: float
    px_per_degree: float


def trace_lines(dataset: Dataset, viewings: pd.DataFrame, budget_bytes: float) -> tuple[list[str], dict[str, dict]]:
    """The packed samples of each of `viewings` or "", and how to read those of each session that has samples.

    Where not all have room, those that are `pictured` come first.
    """
    lines, scales = pd.Series("", viewings.index, object), {}
    recorded = viewings[viewings["session"] != ""].sort_values("onset_ms")
    left_ms = (recorded["offset_ms"] - recorded["onset_ms"]).sum()
    for label, own in track(recorded.groupby("session"), "Packing gaze for the viewer", len(dataset.session_refs)):
        shown_ms = (own["offset_ms"] - own["onset_ms"]).sum()
        share_bytes = budget_bytes * shown_ms / max(left_ms, shown_ms)
        left_ms -= shown_ms
        if found := _session_lines(dataset.session_refs[label].session, dataset.samples_of(label), own, share_bytes):
            lines[own.index], scales[label] = found
            budget_bytes -= sum(map(len, found[0]))
    return lines.tolist(), scales


def _session_lines(
    session: Session, samples: pd.DataFrame, viewings: pd.DataFrame, budget_bytes: float
) -> tuple[list[str], dict] | None:
    time_ms, x_px, y_px = (samples[name].to_numpy() for name in ("time_ms", "x_px", "y_px"))
    if np.isnan(period_ms := sample_period_ms(time_ms)):
        return None
    # A session stores only the median threshold. It follows the noise around a trial too, so all samples are needed.
    settings, detector = stored_settings(session.details), _detector(session)
    speed_deg_s, threshold_deg_s = speed_and_threshold_deg_s(
        time_ms, x_px, y_px, session.screen, settings, session.recordings["start_ms"]
    )
    if detector not in ("fixed", "adaptive"):
        threshold_deg_s[:] = 0
    if not (np.isfinite(time_ms).all() and (time_ms[1:] >= time_ms[:-1]).all()):
        time_ms = np.fmax.accumulate(np.where(np.isfinite(time_ms), time_ms, -np.inf))
    gaze = _Samples(time_ms, x_px, y_px, speed_deg_s, threshold_deg_s, period_ms / 3, session.screen.px_per_degree)

    strides = sorted({max(1, int(step_ms / period_ms + 0.05)) for step_ms in (0, 1, 2, 4, 6, 8, _LONGEST_STEP_MS)})
    grains = [Grain(1, 0.01, 10), *(Grain(stride, 0.05, 2) for stride in strides)]
    placements = viewings[["onset_ms", "offset_ms", "left_px", "top_px"]].to_numpy()
    makers: list[Callable[[int], str]] = [partial(_line, gaze, placements, grain) for grain in grains]
    order = sorted(spread(len(placements)), key=viewings["pictured"].tolist().__getitem__, reverse=True)
    chosen, lines = best_that_fits(order, makers, budget_bytes)
    return lines, {
        "rateHz": 1000 / period_ms,
        "tickMs": gaze.tick_ms,
        "stride": grains[chosen].stride,
        "stepDeg": grains[chosen].step_deg,
        "speedSteps": grains[chosen].speed_steps,
        "detector": detector,
        "fixedDegS": settings.threshold_deg_s,
    }


def _detector(session: Session) -> str:
    """What found the fixations. Only the threshold of "fixed" and "adaptive" can be known."""
    if (revision := stored_revision(session.details)) is None:
        return "other"
    if stored_settings(session.details).threshold_deg_s:
        return "fixed"
    return "adaptive" if revision == REVISION else "earlier"


def _line(gaze: _Samples, placements: Floats, grain: Grain, at: int) -> str:
    """Five rows of steps: time since onset, x and y on the stimulus, speed (0 for lost gaze) and the threshold."""
    onset_ms, offset_ms, left_px, top_px = placements[at]
    start, stop = gaze.time_ms.searchsorted([onset_ms, offset_ms])
    if start == stop:
        return pack([])
    kept = slice(start, stop, grain.stride)
    tracked = ~np.isnan(gaze.speed_deg_s[kept])
    peak_deg_s = np.fmax.reduceat(gaze.speed_deg_s[start:stop], np.arange(0, stop - start, grain.stride))
    rows = np.empty((5, len(tracked)))
    # Ticks count from the first sample, so that even sampling gives equal steps, which take no room.
    rows[0] = (gaze.time_ms[kept] - gaze.time_ms[start]) / gaze.tick_ms
    rows[0] += round((gaze.time_ms[start] - onset_ms) / gaze.tick_ms)
    rows[1], rows[2] = gaze.x_px[kept] - left_px, gaze.y_px[kept] - top_px
    rows[1:3] = rows[1:3].clip(-_FAR_PX, _FAR_PX) / (grain.step_deg * gaze.px_per_degree)
    rows[3] = np.sqrt(peak_deg_s) * grain.speed_steps + 1
    rows[4] = gaze.threshold_deg_s[kept] * grain.speed_steps
    rows[1:, ~tracked] = 0
    steps = rows.round().astype(np.int32)
    steps[:, 1:] -= steps[:, :-1].copy()
    return pack(steps.ravel())

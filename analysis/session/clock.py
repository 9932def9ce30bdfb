"""Mapping a tracker's clock onto the session's.

A sample can be seen late but never early, so the true mapping is the line under all of (seen − tracker time).
Least squares would follow the delays instead.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from sketchgaze.stimuli.geometry import Floats

MAX_WINDOWS = 256
MIN_WINDOW_MS = 500.0
# Over less time, 100 ppm comes to under 1 ms, and a slope would say more about the delays than about the clocks.
MIN_DRIFT_SPAN_MS = 10_000.0
# A departure from the line that is shorter than this many windows is taken for a stall in delivery.
LASTING_WINDOWS = 4
GOOD_RESIDUAL_MS = 0.5
BREAK_MS = 1000.0


@dataclass(frozen=True)
class ClockFit:
    offset_ms: float
    drift_ppm: float
    residual_ms: float
    """The most by which even the promptest samples lay above the line for some seconds: the clocks may have wandered
    from it by that much. A delay that is always there cannot be told from the offset, and is not included."""

    def session_ms(self, tracker_ms: ArrayLike) -> Floats:
        return self.offset_ms + np.asarray(tracker_ms, float) * (1 + self.drift_ppm / 1e6)


def fit_stretches(tracker_ms: Floats, seen_ms: Floats) -> list[tuple[slice, ClockFit]]:
    """One line for a whole link or, if that fits much worse, one for each stretch between breaks in its samples.

    A clock wanders as it warms up, and ours stands still while the computer sleeps.
    """
    whole = fit_clock(tracker_ms, seen_ms)
    if whole.residual_ms <= GOOD_RESIDUAL_MS:
        return [(slice(None), whole)]
    edges = [0, *np.flatnonzero(np.abs(np.diff(tracker_ms)) > BREAK_MS) + 1, len(tracker_ms)]
    stretches = [(part, fit_clock(tracker_ms[part], seen_ms[part])) for part in map(slice, edges, edges[1:])]
    better = max(fit.residual_ms for _, fit in stretches) < whole.residual_ms / 2
    return stretches if better else [(slice(None), whole)]


def fit_clock(tracker_ms: ArrayLike, seen_ms: ArrayLike) -> ClockFit:
    """Fit one link's samples: their tracker times, and the session times by which each was known to exist."""
    tracker = np.asarray(tracker_ms, float)
    lag = np.asarray(seen_ms, float) - tracker
    known = np.isfinite(lag)
    if not known.any():
        raise ValueError("A clock cannot be fitted without a sample that has both times.")
    if not known.all():
        tracker, lag = tracker[known], lag[known]
    if (tracker[1:] < tracker[:-1]).any():
        order = np.argsort(tracker, kind="stable")
        tracker, lag = tracker[order], lag[order]

    span_ms = tracker[-1] - tracker[0]
    windows = int(np.clip(span_ms // MIN_WINDOW_MS, 1, MAX_WINDOWS))
    starts = np.unique(np.searchsorted(tracker, tracker[0] + span_ms * np.arange(windows) / windows))
    slope = 0.0
    if span_ms >= MIN_DRIFT_SPAN_MS:
        ends = [*starts[1:], len(lag)]
        promptest = [start + lag[start:end].argmin() for start, end in zip(starts, ends, strict=True)]
        slope = _slope_under(tracker[promptest], lag[promptest])

    lag -= slope * tracker
    floors = np.minimum.reduceat(lag, starts)
    lasting = sliding_window_view(floors, min(LASTING_WINDOWS, len(floors))).min(axis=1)
    return ClockFit(float(floors.min()), slope * 1e6, float(lasting.max() - floors.min()))


def _slope_under(x: Floats, y: Floats) -> float:
    """Of the line below all points that is nearest to them on average: their lower hull's edge at the mean x."""
    middle = x.mean()
    left, right = x <= middle, x > middle
    if not right.any():
        return 0.0
    x0, y0 = x[left, None], y[left, None]
    slopes = (y[right] - y0) / (x[right] - x0)
    return float(slopes.flat[(y0 + slopes * (middle - x0)).argmin()])

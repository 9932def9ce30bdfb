"""Telling moving gaze from still gaze, by thresholds that follow the noise."""

import numpy as np

from sketchgaze.analysis.events.constants import FLANK_MS, MAX_BURST_MS, ONSET_LEAD_MS, WINDOW_MS, Constants
from sketchgaze.analysis.events.spans import Indices, Mask, covered, inclusive_sums, pieces, runs
from sketchgaze.analysis.events.speed import Speed
from sketchgaze.analysis.events.trace import Trace


def thresholds_deg_s(trace: Trace, speed: Speed, constants: Constants) -> tuple[np.ndarray, np.ndarray]:
    """For each stretch, the speed that a saccade's peak exceeds, and the lower one that marks its edges."""
    # The smallest saccade is spread over its own duration and over the window.
    smallest_deg_s = 1000 * constants.min_saccade_deg / np.hypot(speed.window * trace.period_ms, WINDOW_MS[0])
    peak = np.hypot(smallest_deg_s, constants.peak_over_noise * speed.noise_deg_s).astype(np.float32)
    return peak, np.minimum(peak, np.hypot(constants.max_drift_deg_s, constants.edge_over_noise * speed.noise_deg_s))


def moving_samples(trace: Trace, speed: Speed, peak_deg_s: np.ndarray, edge_deg_s: np.ndarray, c: Constants) -> Mask:
    """The samples of saccades, of the oscillations after them, and of the lid's sweep around a long gap."""
    count, length = len(trace.rows), speed.deg_s.shape[1]
    fast = (speed.deg_s > edge_deg_s[:, None]).ravel()[:count]
    start, stop = runs(fast)
    if not len(start):
        return fast
    height = np.maximum.reduceat((speed.deg_s / peak_deg_s[:, None]).ravel()[:count] * fast, start)
    cuts = trace.cut.nonzero()[0]
    reach = trace.samples(WINDOW_MS[0])
    real = (height > 1) | (cuts.searchsorted(stop + reach) > cuts.searchsorted(start - reach))

    # A slower movement that follows a real one at once is its oscillation.
    rebounds = (start[1:] - stop[:-1]) * trace.period_ms <= c.oscillation_ms
    oscillation = trace.samples(c.oscillation_ms)
    stop[:-1] = np.where(rebounds, np.minimum(stop[1:], stop[:-1] + 2 * oscillation), stop[:-1])
    start, stop, height = start[real], stop[real], np.maximum(height[real], 1)

    # The window sees a movement before it begins, and the earlier, the further it rises above the threshold.
    early = speed.window[start // length] * (0.9 - 0.7 / np.sqrt(height)) - ONSET_LEAD_MS / trace.period_ms
    start = np.minimum(np.maximum(start + np.floor(early).astype(np.intp), 0), stop - 1)
    stop = np.minimum(stop + round(c.settling_ms / trace.period_ms), count)
    stop = np.maximum.accumulate(stop)
    start[1:] = np.maximum(start[1:], stop[:-1])
    return covered(start, stop, count)


def goes_nowhere(trace: Trace, first: Indices, last: Indices, constants: Constants) -> Mask:
    """For each pause between spans of still gaze: whether it is brief, and gaze comes out where it went in.

    This is what carries a fixation through a burst of noise that is too short to raise the threshold.
    """
    path = trace.path_deg
    roughness = np.zeros(len(path))
    for part in pieces(len(path) - 2):
        roughness[1:][part] = abs(path[2:][part] - 2 * path[1:][part] + path[part])

    reach = np.minimum(last - first, trace.samples(FLANK_MS))
    size = reach + 1
    flanks = (first, first + reach), (last - reach, last)
    (starts_at, rough_start), (ends_at, rough_end) = (
        [inclusive_sums(values, *flank) / size for values in (path, roughness)] for flank in flanks
    )
    doubt_deg2 = (rough_end**2 / size)[:-1] + (rough_start**2 / size)[1:]
    limit_deg2 = (constants.min_saccade_deg / 2) ** 2 + constants.step_over_noise**2 * doubt_deg2
    brief = trace.time_ms[first[1:]] - trace.time_ms[last[:-1]] <= MAX_BURST_MS
    return brief & (abs(starts_at[1:] - ends_at[:-1]) ** 2 < limit_deg2)

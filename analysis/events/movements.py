"""Telling moving gaze from still gaze, and the blinks and saccades between fixations."""

import math

import numpy as np

from sketchgaze.analysis.events.constants import (
    BLINK_LOSS_MS,
    FLANK_MS,
    LID_DEG,
    MAX_BURST_MS,
    MAX_SACCADE_MS,
    MIN_REST_MS,
    ONSET_LEAD_MS,
    WINDOW_MS,
    Constants,
)
from sketchgaze.analysis.events.spans import Indices, Mask, covered, inclusive_sums, members, pieces, runs
from sketchgaze.analysis.events.speed import Speed
from sketchgaze.analysis.events.trace import Trace
from sketchgaze.stimuli.geometry import Floats


def thresholds_deg_s(trace: Trace, speed: Speed, constants: Constants) -> tuple[np.ndarray, np.ndarray]:
    """For each stretch, the speed that a saccade's peak exceeds, and the lower one that marks its edges."""
    # The smallest saccade is spread over its own duration and over the window.
    smallest_deg_s = 1000 * constants.min_saccade_deg / np.hypot(speed.window * trace.period_ms, WINDOW_MS[0])
    peak = np.hypot(smallest_deg_s, constants.peak_over_noise * speed.noise_deg_s).astype(np.float32)
    return peak, np.minimum(peak, np.hypot(constants.max_drift_deg_s, constants.edge_over_noise * speed.noise_deg_s))


def moving_samples(
    trace: Trace, speed: Speed, peak_deg_s: np.ndarray, edge_deg_s: np.ndarray, constants: Constants
) -> Mask:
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
    rebounds = (start[1:] - stop[:-1]) * trace.period_ms <= constants.oscillation_ms
    oscillation = trace.samples(constants.oscillation_ms)
    stop[:-1] = np.where(rebounds, np.minimum(stop[1:], stop[:-1] + 2 * oscillation), stop[:-1])
    start, stop, height = start[real], stop[real], np.maximum(height[real], 1)

    # The window sees a movement before it begins, and the earlier, the further it rises above the threshold.
    early = speed.window[start // length] * (0.9 - 0.7 / np.sqrt(height)) - ONSET_LEAD_MS / trace.period_ms
    start = np.minimum(np.maximum(start + np.floor(early).astype(np.intp), 0), stop - 1)
    stop = np.minimum(stop + round(constants.settling_ms / trace.period_ms), count)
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


def lid_closures(trace: Trace, first: Indices, last: Indices) -> Indices:
    """The samples that follow a loss which is the lid's, given the spans of still gaze.

    That is a long loss, or a short one that gaze dives into vertically and comes back from. Samples that never
    arrived are no sign of a lid.
    """
    after = (trace.rows[1:] - trace.rows[:-1] >= 1 + math.ceil(BLINK_LOSS_MS[0] / trace.period_ms)).nonzero()[0] + 1
    # Gaze also stands still for a moment where the lid turns round.
    resting = last - first >= trace.samples(MIN_REST_MS)
    first, last = first[resting], last[resting]
    if not len(after) or not len(first):
        return after[trace.cut[after]]
    following = first.searchsorted(after)
    outside = (following > 0) & (following < len(first)) & (last[following - 1] < after)
    y_deg = trace.path_deg.imag
    rests = y_deg[last[following - 1]], y_deg[first.take(following, mode="clip")]
    edges = y_deg[after - 1], y_deg[after]
    beyond_deg = np.maximum(np.maximum(*edges) - np.maximum(*rests), np.minimum(*rests) - np.minimum(*edges))
    return after[trace.cut[after] | (outside & (beyond_deg > LID_DEG))]


def pauses_with(marks: Indices, first: Indices, last: Indices) -> Mask:
    """For each pause between spans, whether one of `marks`, each the sample after a gap, falls in it."""
    return marks.searchsorted(first[1:], "right") > marks.searchsorted(last[:-1], "right")


def blink_rows(trace: Trace, first: Indices, last: Indices, closures: Indices) -> tuple[Indices, Indices]:
    """The first and last row of each blink: a whole pause between fixations, so with the lid's sweep."""
    if not len(closures):
        return closures, closures
    # Where recording starts or stops, a pause ends too.
    starts = np.concatenate([[0], trace.new_block.nonzero()[0], [len(trace.rows)]])
    closures = closures[~trace.new_block[closures]]
    block, following = starts.searchsorted(closures, "right"), first.searchsorted(closures)
    before = np.maximum(np.concatenate([[0], last])[following], starts[block - 1])
    after = np.minimum(np.concatenate([first, starts[-1:]])[following], starts[block] - 1)
    lost_ms = trace.time_ms[after] - trace.time_ms[before] - (after - before) * trace.period_ms
    keep = lost_ms <= BLINK_LOSS_MS[1]
    keep[1:] &= before[1:] != before[:-1]
    return trace.rows[before[keep]] + 1, trace.rows[after[keep]] - 1


def saccade_spans(
    trace: Trace, first: Indices, last: Indices, centre_px: Floats, broken: Mask
) -> tuple[Indices, Indices, Indices]:
    """For each saccade: the fixation that it leaves, its first sample, and the one at which it has gone furthest.

    The oscillation that follows belongs to neither saccade nor fixation.
    """
    brief = trace.time_ms[first[1:]] - trace.time_ms[last[:-1]] <= MAX_SACCADE_MS
    leaves = (brief & ~broken & (first[1:] > last[:-1] + 1)).nonzero()[0]
    start, stop = last[leaves] + 1, first[leaves + 1]
    saccade, sample = members(start, stop)
    heading_px = centre_px[:, leaves + 1] - centre_px[:, leaves]
    ahead = (trace.gaze_px.take(sample, 1) * heading_px.take(saccade, 1)).sum(axis=0)
    furthest = sample[ahead == np.maximum.reduceat(ahead, sample.searchsorted(start))[saccade]]
    return leaves, start, furthest[furthest.searchsorted(start)]

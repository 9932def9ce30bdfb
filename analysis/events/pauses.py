"""What happens between fixations: blinks and saccades."""

import math

import numpy as np

from sketchgaze.analysis.events.constants import BLINK_LOSS_MS, LID_DEG, MAX_SACCADE_MS, MIN_REST_MS
from sketchgaze.analysis.events.spans import Indices, Mask, members
from sketchgaze.analysis.events.trace import Trace
from sketchgaze.stimuli.geometry import Floats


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

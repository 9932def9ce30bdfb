"""The speed of gaze. At each sample, it is from the mean of the window before it to that of the window it starts."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from sketchgaze.analysis.events.constants import (
    MIN_NOISE_SAMPLES,
    MIN_PURSUIT_DEG_S,
    NOISE_QUANTILE,
    USUAL_MAX_NOISE_DEG_S,
    WINDOW_MS,
    Constants,
)
from sketchgaze.analysis.events.spans import Indices, pieces
from sketchgaze.analysis.events.trace import Trace, median_of_three
from sketchgaze.stimuli.geometry import Floats


@dataclass(frozen=True)
class Speed:
    deg_s: NDArray[np.float32]
    """(stretches, samples in a stretch). The last stretch may run past the end of the trace."""
    window: Indices
    """For each stretch, the samples in one window."""
    noise_deg_s: NDArray[np.float32]
    """For each stretch."""


def plain_speed_deg_s(trace: Trace) -> Floats:
    """The speed in the narrowest window, over the time that the timestamps say it took."""
    window, count = trace.samples(WINDOW_MS[0]), len(trace.rows)

    def change(values: np.ndarray) -> Floats:
        total = _mirrored_total(values, -window, count + window)
        return abs(total[2 * window : -1] - 2 * total[window : window + count] + total[:count])

    took_ms = np.maximum(change(trace.time_ms - trace.time_ms[0]), window**2 * trace.period_ms)
    return 1000 * change(trace.path_deg) / took_ms


def adapted_speed(trace: Trace, constants: Constants) -> Speed:
    """The speed in a window that is, in each stretch, just wide enough to quieten the noise there."""
    count = len(trace.rows)
    length = min(max(trace.samples(constants.noise_span_ms), MIN_NOISE_SAMPLES), count)
    narrowest, widest = map(trace.samples, WINDOW_MS)
    start = np.arange(widest, widest + count, length)
    deg_s = np.empty((len(start), length), np.float32)

    @lru_cache(1)
    def shifted_totals(first: int, stop: int) -> np.ndarray:
        """Row i is total[i : i + length], and no copy, of the running total around these stretches."""
        total = _mirrored_total(trace.path_deg, first * length - widest, stop * length + widest)
        return np.ndarray((len(total) - length + 1, length), total.dtype, total, strides=total.strides * 2)

    def measure(window: Indices) -> NDArray[np.float32]:
        """Fill `deg_s`, and return the speed of fixating gaze in each stretch."""
        level = np.empty(len(start), np.float32)
        for part in pieces(len(start), length):
            shifted, at, width = shifted_totals(part.start, part.stop), start[: part.stop - part.start], window[part]
            change = shifted[at + width] + shifted[at - width] - 2 * shifted[at]
            deg_s[part] = abs(change) * (1000 / trace.period_ms / width**2)[:, None]
            level[part] = np.sort(deg_s[part])[:, int(NOISE_QUANTILE * length)]
        return _outvoted(level)

    raw_deg_s = measure(np.full(len(start), narrowest))
    # White noise in this filter falls as the window to the power 1.5.
    wanted = narrowest * (raw_deg_s / constants.quiet_deg_s) ** (2 / 3)
    window = np.minimum(np.maximum(wanted + 0.5, narrowest), widest).astype(np.intp)
    noise_deg_s = measure(window)

    if len(fast := (noise_deg_s > MIN_PURSUIT_DEG_S).nonzero()[0]):
        # An even speed on a straight course is pursuit, and no noise at all.
        first, last = fast * length, np.minimum((fast + 1) * length, count) - 1
        took_s = np.maximum(last - first, 1) * trace.period_ms / 1000
        net_deg_s = abs(trace.path_deg[last] - trace.path_deg[first]) / took_s
        pursuit = np.minimum(net_deg_s, noise_deg_s[fast]) > 0.7 * deg_s[fast].mean(axis=1)
        # Any other very fast stretch is the lid's, unless much of the recording is like it.
        ceiling_deg_s = max(USUAL_MAX_NOISE_DEG_S, 2 * np.sort(noise_deg_s)[len(start) // 2])
        noise_deg_s[fast] = np.minimum(noise_deg_s[fast], ceiling_deg_s) * ~pursuit
    return Speed(deg_s, window, noise_deg_s)


def _mirrored_total(values: np.ndarray, start: int, stop: int) -> np.ndarray:
    """The running total, from 0, of `values` from `start` to `stop`. Beyond both ends they are mirrored."""
    tail = values.take(len(values) - 1 - np.arange(stop - len(values)), mode="clip")
    padded = np.concatenate([[0], values[: max(-start, 0)][::-1], values[max(start, 0) : stop], tail])
    return padded.cumsum(out=padded)


def _outvoted(level: NDArray[np.float32]) -> NDArray[np.float32]:
    """Two neighbours outvote a stretch that a long saccade or a blink fills."""
    if len(level) < 3:
        return np.full_like(level, level.min())
    return median_of_three(np.concatenate([level[2:3], level[:-1]]), level, np.concatenate([level[1:], level[-3:-2]]))

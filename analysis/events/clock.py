"""What timestamps say about sampling, however they jitter, repeat or skip."""

import numpy as np

from sketchgaze.stimuli.geometry import Floats

# A thousand steps say as much as all. Evenly spaced ones would beat against the pattern of rounded timestamps.
_PICKS = np.random.default_rng(0).random(1000)
_STRETCH = 4096


def sample_period_ms(time_ms: Floats) -> float:
    """The time from one sample to the next while none is missing; NaN if the timestamps never advance."""
    # Of a long recording, stretches from all along it are enough.
    count = len(time_ms) // _STRETCH
    stretches = time_ms[: count * _STRETCH].reshape(count, -1)[:: count // 64] if count >= 128 else time_ms
    steps_ms = np.diff(stretches).ravel()
    longest_ms = 1.5 * _forward_quantile(steps_ms, 0.75)
    if np.isnan(longest_ms):
        return np.nan
    period_ms = steps_ms[(steps_ms >= 0) & (steps_ms <= longest_ms)].mean()
    # Samples that were stamped on arrival, in batches, show their period only over a longer stride.
    strided_ms = _forward_quantile(np.diff(time_ms[::32]), 0.25) / 32 if len(time_ms) > 256 else 0
    return float(strided_ms if period_ms < strided_ms / 3 else period_ms)


def _forward_quantile(steps_ms: Floats, share: float) -> float:
    forward_ms = steps_ms[steps_ms > 0]
    if len(forward_ms) > len(_PICKS):
        forward_ms = forward_ms[(_PICKS * len(forward_ms)).astype(np.intp)]
    rank = int(share * (len(forward_ms) - 1))
    return np.partition(forward_ms, rank)[rank] if len(forward_ms) else np.nan

"""A stretch of time after the stimulus's onset, to which an analysis is confined."""

import math
from typing import NamedTuple

import pandas as pd

from sketchgaze.errors import InputError

OUTSIDE_WINDOW = "outside the time window"


class Window(NamedTuple):
    from_ms: float = 0.0
    to_ms: float = math.inf


def read_window(given: str | tuple[float, float]) -> Window:
    """From a pair, or from text such as `0:1000`."""
    try:
        from_ms, to_ms = map(float, given.split(":") if isinstance(given, str) else given)
    except (TypeError, ValueError):
        from_ms = to_ms = math.nan
    if not 0 <= from_ms < to_ms < math.inf:
        raise InputError(
            f"`window=` is {given!r}. Give its start and its later end in ms from the stimulus's onset, as in "
            '`window="0:1000"`.'
        )
    return Window(from_ms, to_ms)


def clip_to_window(fixations: pd.DataFrame, window: Window) -> pd.DataFrame:
    """Fixations outside the window are excluded, and those across an edge are cut to it and marked `clipped`."""
    included, begins_ms = fixations["excluded"] == "", fixations["onset_ms"]
    ends_ms = begins_ms + fixations["duration_ms"]
    if (untimed := included & ends_ms.isna()).any():
        raise InputError(
            "`window=` needs the columns onset_ms (from the stimulus's onset) and duration_ms, which the fixations of "
            f"participant {fixations['participant'][untimed].iloc[0]!r} lack."
        )
    inside = included & (begins_ms < window.to_ms) & ((ends_ms > window.from_ms) | (begins_ms >= window.from_ms))
    if included.any() and not inside.any():
        raise InputError(
            f"`window=` is {window.from_ms:g} to {window.to_ms:g} ms, and holds no fixation. They lie between "
            f"{begins_ms[included].min():g} and {ends_ms[included].max():g} ms."
        )
    cut = inside & ((begins_ms < window.from_ms) | (ends_ms > window.to_ms))
    return fixations.assign(
        onset_ms=begins_ms.mask(cut, begins_ms.clip(*window)),
        duration_ms=fixations["duration_ms"].mask(cut, ends_ms.clip(*window) - begins_ms.clip(*window)),
        clipped=fixations["clipped"] | cut,
        excluded=fixations["excluded"].mask(included & ~inside, OUTSIDE_WINDOW),
    )

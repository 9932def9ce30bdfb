"""Fixations, saccades and blinks from gaze samples, by a velocity threshold in true visual angle."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.internals import create_dataframe_from_blocks

from sketchgaze.analysis.events.constants import CONSTANTS, PEAK_WINDOW_MS, Constants
from sketchgaze.analysis.events.movements import (
    blink_rows,
    goes_nowhere,
    lid_closures,
    moving_samples,
    pauses_with,
    saccade_spans,
    thresholds_deg_s,
)
from sketchgaze.analysis.events.spans import Indices, inclusive_sums, members, runs
from sketchgaze.analysis.events.speed import adapted_speed, plain_speed_deg_s
from sketchgaze.analysis.events.trace import Trace, make_trace
from sketchgaze.analysis.session.model import SACCADE_COURSE
from sketchgaze.errors import InputError
from sketchgaze.protocols.model import DetectorSettings
from sketchgaze.stimuli.geometry import Floats, Screen

REVISION = 2  # Raise it whenever the same samples and settings would give other events.
DEFAULTS = DetectorSettings()
SPAN_COLUMNS = ["onset_ms", "offset_ms", "duration_ms"]
_FIXATION = pd.Index([*SPAN_COLUMNS, "x_px", "y_px"])
_SACCADE = pd.Index([*SPAN_COLUMNS, "amplitude_deg", *SACCADE_COURSE])
_BLINK = pd.Index(SPAN_COLUMNS)


@dataclass(frozen=True, eq=False)
class Events:
    """Each table has `onset_ms` and `offset_ms`, the times of an event's first and last sample, and `duration_ms`."""

    fixations: pd.DataFrame
    """With `x_px` and `y_px`, the mean position."""
    saccades: pd.DataFrame
    """With `amplitude_deg` and the columns of `course`, from one fixation to the next, and `peak_speed_deg_s`."""
    blinks: pd.DataFrame
    threshold_deg_s: float = np.nan
    """The fixed threshold, or the median of the adapted one for a saccade's peak. NaN without gaze."""


def detect_events(
    time_ms: ArrayLike,
    x_px: ArrayLike,
    y_px: ArrayLike,
    screen: Screen,
    settings: DetectorSettings = DEFAULTS,
    block_starts_ms: ArrayLike = (),
    constants: Constants = CONSTANTS,
) -> Events:
    """Detect the fixations, saccades and blinks of one eye.

    Args:
        time_ms: The time of each sample.
        x_px: Gaze from the left of the screen, NaN where tracking was lost.
        y_px: Gaze from the top of the screen.
        screen: Its size and distance, which turn pixels into degrees.
        settings: The threshold, the shortest fixation and the longest gap.
        block_starts_ms: The times at which recording started. No event reaches across one.
        constants: The fitted constants, for the benchmark that chooses them.

    Returns:
        A table for each kind of event, on the same clock and screen, and the threshold that was used.
    """
    time_ms, x_px, y_px = _checked(screen, time_ms, x_px, y_px)
    trace = make_trace(time_ms, x_px, y_px, screen, settings.max_gap_ms, np.asarray(block_starts_ms, float))
    if trace is None:
        fixations, saccades, blinks = (pd.DataFrame(columns=c, dtype=float) for c in (_FIXATION, _SACCADE, _BLINK))
        return Events(fixations, saccades, blinks)

    if threshold_deg_s := settings.threshold_deg_s:
        moving = plain_speed_deg_s(trace) > threshold_deg_s
    else:
        speed = adapted_speed(trace, constants)
        peak_deg_s, edge_deg_s = thresholds_deg_s(trace, speed, constants)
        moving = moving_samples(trace, speed, peak_deg_s, edge_deg_s, constants)
        threshold_deg_s = float(np.sort(peak_deg_s)[len(peak_deg_s) // 2])

    # A run of still steps starts at its first sample and stops at its last.
    still_step = ~(moving[:-1] | moving[1:] | trace.cut[1:])
    closures = lid_closures(trace, *runs(still_step))
    still_step[closures - 1] = False
    first, last = runs(still_step)
    breaks = np.sort(np.concatenate([closures, trace.cut.nonzero()[0]]))
    separate = np.ones(len(first), bool)
    if settings.threshold_deg_s is None:
        separate[1:] = pauses_with(breaks, first, last) | ~goes_nowhere(trace, first, last, constants)
    first, last, centre_px = _fixations(trace, first, last, separate.nonzero()[0], settings.min_fixation_ms)

    leaves, start, end = saccade_spans(trace, first, last, centre_px, pauses_with(breaks, first, last))
    start_px, end_px = centre_px[:, leaves], centre_px[:, leaves + 1]
    measures = screen.angle_deg(*start_px, *end_px), *course(start_px, end_px).values(), _peak_deg_s(trace, start, end)
    return Events(
        _table(_FIXATION, trace.time_ms, first, last, *centre_px),
        _table(_SACCADE, trace.time_ms, start, end, *measures),
        _table(_BLINK, time_ms, *blink_rows(trace, first, last, closures)),
        threshold_deg_s,
    )


def course(start_px: Floats, end_px: Floats) -> dict[str, Floats]:
    """The endpoints and direction of movements, each given as (x, y). 0° is rightwards, and 90° upwards."""
    direction_deg = np.degrees(np.arctan2(start_px[1] - end_px[1], end_px[0] - start_px[0])) % 360
    return dict(zip(SACCADE_COURSE[:5], (*start_px, *end_px, direction_deg), strict=True))


def speed_and_threshold_deg_s(
    time_ms: Floats,
    x_px: Floats,
    y_px: Floats,
    screen: Screen,
    settings: DetectorSettings = DEFAULTS,
    block_starts_ms: ArrayLike = (),
) -> Floats:
    """The speed that `detect_events` sees and its threshold for a saccade's peak, as (2, samples); NaN without gaze."""
    speed_deg_s, threshold_deg_s = both = np.full((2, len(time_ms)), np.nan)
    trace = make_trace(time_ms, x_px, y_px, screen, settings.max_gap_ms, np.asarray(block_starts_ms, float))
    if trace and settings.threshold_deg_s:
        speed_deg_s[trace.rows], threshold_deg_s[trace.rows] = plain_speed_deg_s(trace), settings.threshold_deg_s
    elif trace:
        speed, count = adapted_speed(trace, CONSTANTS), len(trace.rows)
        peak_deg_s, _ = thresholds_deg_s(trace, speed, CONSTANTS)
        speed_deg_s[trace.rows] = speed.deg_s.ravel()[:count]
        threshold_deg_s[trace.rows] = peak_deg_s.repeat(speed.deg_s.shape[1])[:count]
    return both


def _checked(screen: Screen, *columns: ArrayLike) -> list[Floats]:
    if np.isnan(screen.px_per_degree):
        raise InputError("`screen=` lacks a size or the distance. Give `read_recording` the whole geometry.")
    arrays = [np.asarray(column, float) for column in columns]
    shapes = [array.shape for array in arrays]
    if len(set(shapes)) > 1 or arrays[0].ndim != 1:
        raise InputError(f"time_ms, x_px and y_px must each hold one value per sample, but have the shapes {shapes}.")
    return arrays


def _fixations(
    trace: Trace, first: Indices, last: Indices, heads: Indices, shortest_ms: float
) -> tuple[Indices, Indices, Floats]:
    """Join the spans of still gaze from each of `heads` to the next. Only their own samples give the position."""
    if not len(first):
        return first, last, np.empty((2, 0))
    count = np.add.reduceat(last + 1 - first, heads)
    centre_px = np.add.reduceat(inclusive_sums(trace.gaze_px, first, last), heads, axis=1) / count
    first, last = first[heads], np.maximum.reduceat(last, heads)
    # A few stray samples with gaps between them are no fixation, however long they take.
    keep = (trace.time_ms[last] - trace.time_ms[first] >= shortest_ms) & (2 * count * trace.period_ms >= shortest_ms)
    return first[keep], last[keep], centre_px[:, keep]


def _peak_deg_s(trace: Trace, first: Indices, last: Indices) -> Floats:
    """The highest speed in each span. The windows that find a saccade are too wide to measure its peak."""
    _, sample = members(first, last + 1)
    reach = trace.samples(PEAK_WINDOW_MS)
    before, after = np.maximum(sample - reach, 0), np.minimum(sample + reach, len(trace.rows) - 1)
    took_ms = np.maximum(trace.time_ms[after] - trace.time_ms[before], (after - before) * trace.period_ms)
    speed_deg_s = 1000 * abs(trace.path_deg[after] - trace.path_deg[before]) / took_ms
    return np.maximum.reduceat(speed_deg_s, sample.searchsorted(first))


def _table(columns: pd.Index, time_ms: Floats, first: Indices, last: Indices, *more: Floats) -> pd.DataFrame:
    onset_ms, offset_ms = time_ms[first], time_ms[last]
    values = np.array([onset_ms, offset_ms, offset_ms - onset_ms, *more])
    # The constructor's checks are a fixed cost that shows on short recordings.
    return create_dataframe_from_blocks([(values, np.arange(len(values)))], pd.RangeIndex(len(first)), columns.view())

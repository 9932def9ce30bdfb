"""What the model `best` sees of a viewing, and how its counts on a grid are smoothed.

Positions are fractions of the stimulus, so neither its size nor σ has any bearing.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sketchgaze.analysis.maps.viewings import Scanpaths

SIDE = 24
"""Positions and saccades are counted on grids of this many cells a side."""
GRIDS = ("early", "late", "saccade", "position", "dwell")
_WIDTHS = (0.5, 0.8, 1.3, 2.0)
_PRIOR_COUNTS = (8, 2, 4, 16, 32, 64, 128)


@dataclass(frozen=True)
class Features:
    """A row for each viewing."""

    grids: dict[str, sparse.csr_array]
    """Early and late fixations, saccade vectors, all fixations, and all fixations weighted by duration."""
    summaries: dict[str, np.ndarray]
    """`shape` of the scanpath and its `timing`, in a few numbers each."""

    def take(self, chosen: np.ndarray) -> "Features":
        grids = {name: rows[chosen] for name, rows in self.grids.items()}
        return Features(grids, {name: rows[chosen] for name, rows in self.summaries.items()})


def starts_at_one_place(paths: Scanpaths) -> bool:
    """Whether first fixations lie far closer together than later ones, as they do on a fixation cross."""
    first = np.zeros(len(paths.xy), bool)
    first[paths.bounds[:-1]] = True
    return not first.all() and _scatter(paths.xy[first]) < 0.5 * _scatter(paths.xy[~first])


def features(paths: Scanpaths, skip_first: bool) -> Features:
    """With `skip_first`, the place of a viewing's first fixation stays out of the grids."""
    order = np.arange(len(paths.xy)) - np.repeat(paths.bounds[:-1], paths.lengths)
    saccade = np.diff(paths.xy, axis=0, prepend=paths.xy[:1]) * (order > 0)[:, None]
    included = 1.0 * (order >= skip_first)
    early = included * (1.25 - 0.5 * (order - skip_first)).clip(0, 1)
    dwell = included * paths.duration / np.repeat(paths.total(paths.duration) / paths.lengths, paths.lengths)
    places = _corners(paths.xy)
    # The root of the amplitude spreads the many short saccades over more cells.
    vectors = _corners(0.5 + 0.5 * saccade / np.sqrt(np.hypot(*saccade.T) + 1e-9)[:, None])
    events = (places, early), (places, included - early), (vectors, order > 0), (places, included), (places, dwell)
    grids = {name: _counts(*where, weight, paths) for name, (where, weight) in zip(GRIDS, events, strict=True)}

    centre, spread = _mean_and_sd(paths.xy, paths)
    steps = paths.total(np.abs(saccade)) / paths.lengths[:, None]
    log_duration, firsts = np.log(paths.duration)[:, None], paths.bounds[:-1]
    shape = [np.log(paths.lengths), centre, spread, np.log(spread + 0.02), steps, paths.xy[firsts]]
    timing = [*_mean_and_sd(log_duration, paths), log_duration[firsts], np.log(paths.total(paths.duration))]
    return Features(grids, {"shape": np.column_stack(shape), "timing": np.column_stack(timing)})


def _scatter(xy: np.ndarray) -> float:
    return float(np.median(np.hypot(*(xy - np.median(xy, axis=0)).T)))


def _mean_and_sd(values: np.ndarray, paths: Scanpaths) -> tuple[np.ndarray, np.ndarray]:
    mean = paths.total(values) / paths.lengths[:, None]
    return mean, np.sqrt(paths.total((values - np.repeat(mean, paths.lengths, axis=0)) ** 2) / paths.lengths[:, None])


def _corners(xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The four cells around each point, and its bilinear share in each."""
    (right, down), (column, line) = (part.T[..., None] for part in np.modf((xy * SIDE - 0.5).clip(0, SIDE - 1.000001)))
    cells = (column * SIDE + line).astype(np.int32) + np.array([0, 1, SIDE, SIDE + 1], np.int32)
    return cells, np.hstack([(1 - right) * (1 - down), (1 - right) * down, right * (1 - down), right * down])


def _counts(cells: np.ndarray, shares: np.ndarray, weight: np.ndarray, paths: Scanpaths) -> sparse.csr_array:
    used = weight > 0
    starts = 4 * np.append(0, np.cumsum(used))[paths.bounds].astype(np.int32)
    values = (shares[used] * weight[used, None]).astype(np.float32).ravel()
    return sparse.csr_array((values, cells[used].ravel(), starts), shape=(len(paths), SIDE**2))


class Smoothing(NamedTuple):
    """Turns (cells, owners) counts into the log-odds that each cell lends each owner: a stimulus or a category."""

    width: float
    """The SD of the Gaussian, in cells."""
    prior_count: float
    """How many events' worth of the background is mixed in."""
    background: np.ndarray
    """(cells, 1): the share of everyone's events in each cell."""

    def log_odds(self, counts: np.ndarray) -> np.ndarray:
        table = _blurred(counts, self.width)
        table /= self.background
        table += self.prior_count
        table /= counts.sum(axis=0) + self.prior_count
        return np.log(table, out=table)


def tally(rows: sparse.csr_array, owner: np.ndarray, owners: int) -> np.ndarray:
    """The sum of the rows of each owner. Rows whose owner is negative are passed over."""
    column, cell, values = np.repeat(owner, np.diff(rows.indptr)), rows.indices, rows.data
    if (owner < 0).any():
        owned = column >= 0
        column, cell, values = column[owned], cell[owned], values[owned]
    sums = np.zeros(SIDE**2 * owners, values.dtype)
    np.add.at(sums, cell * np.intp(owners) + column, values)
    return sums.reshape(SIDE**2, owners)


def background(counts: np.ndarray, width: float) -> np.ndarray:
    everyone = _blurred(counts.sum(axis=1, keepdims=True), max(width, 1.0))
    everyone += np.float32((5 + 1e-3 * everyone.sum()) / len(everyone))
    return everyone / everyone.sum()


def likeliest_smoothing(own: np.ndarray, others: np.ndarray, everyone: np.ndarray) -> Smoothing:
    """The smoothing under which the counts of the `others` who saw a stimulus best predict a viewer's `own`."""
    cell, viewer = np.nonzero(own)
    events, totals = own[cell, viewer], others.sum(axis=0)[viewer]
    prior = np.array(_PRIOR_COUNTS, np.float32)[:, None]
    common = background(everyone, 1.0)
    likelihood = [
        np.log((_blurred(others, width)[cell, viewer] / common[cell, 0] + prior) / (totals + prior)) @ events
        for width in _WIDTHS
    ]
    width, count = np.unravel_index(np.argmax(likelihood), np.shape(likelihood)) if totals.any() else (2, 0)
    return Smoothing(_WIDTHS[width], _PRIOR_COUNTS[count], common)


def _blurred(counts: np.ndarray, width: float) -> np.ndarray:
    kernel, owners = _kernel(width), counts.shape[1]
    return (kernel @ (kernel @ counts.reshape(SIDE, -1)).reshape(SIDE, SIDE, owners)).reshape(SIDE**2, owners)


@cache
def _kernel(width: float) -> np.ndarray:
    """Each column sums to 1, so that nothing is lost over the edge."""
    distance = np.abs(np.arange(SIDE) - np.arange(SIDE)[:, None]) / width
    kernel = np.exp(-0.5 * distance**2) * (distance < 5)
    return (kernel / kernel.sum(axis=0)).astype(np.float32)

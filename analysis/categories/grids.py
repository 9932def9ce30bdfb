"""From counts on a grid to the log-odds that a cell lends each stimulus or category. Arrays are (cells, owners)."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sketchgaze.analysis.categories.features import SIDE

_WIDTHS = (0.5, 0.8, 1.3, 2.0)
_PRIOR_COUNTS = (8, 2, 4, 16, 32, 64, 128)


class Smoothing(NamedTuple):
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
    column = np.repeat(owner, np.diff(rows.indptr))
    owned = column >= 0
    return sparse.coo_array((rows.data[owned], (rows.indices[owned], column[owned])), shape=(SIDE**2, owners)).toarray()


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

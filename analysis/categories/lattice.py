"""Maps as short vectors, so that reading a map at a viewing's fixations is a dot product.

A Gaussian is the convolution of two narrower ones. The trapezoid rule on a lattice gives that integral to a known
relative error: one factor spreads a training fixation over the lattice, and the other gathers at a test fixation.
"""

import math
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from scipy import sparse

from sketchgaze.analysis.findings import Unsupported
from sketchgaze.analysis.maps.viewings import ranges

Rows: TypeAlias = np.ndarray | sparse.csr_array
_REACH_SD = 6.0
_MARGIN_SD = 4.5
# The finer step has a fifteenth of the error. That leaves a tenth of the near ties, each of which is summed over all
# of a category's fixations. It takes 40% more memory, so it is for fewer values.
_MOST_DENSE_VALUES_BY_STEP_SD = {0.63: 60_000_000, 0.75: 250_000_000}
_DENSE_CELLS = 25_000
_SPARSE_VALUES = 150_000_000
_AT_ONCE = 4096


class Lattice:
    """Fine enough for the smallest of `sigma` (fixations, 2). Rows are sparse where that takes many cells."""

    def __init__(self, sigma: np.ndarray, rows_kept: int) -> None:
        smallest = sigma.min(axis=0)
        resolved = np.minimum(smallest, 1 / 12)
        self._gather_sd = resolved / math.sqrt(2)
        self._origin = -_MARGIN_SD * self._gather_sd
        for step_sd, most_values in _MOST_DENSE_VALUES_BY_STEP_SD.items():
            self._step = step_sd * resolved
            self._shape = np.ceil((1 - 2 * self._origin) / self._step).astype(int) + 1
            self._cells = int(self._shape.prod())
            self._dense = self._cells <= min(_DENSE_CELLS, most_values / rows_kept)
            if self._dense:
                break
        if (
            not self._dense
            and (2 * _REACH_SD * sigma / self._step).clip(max=self._shape).prod(1).sum() > _SPARSE_VALUES
        ):
            raise Unsupported("σ is too small a share of some stimuli for so many fixations. Raise `sigma_deg=`.")
        product_variance = self._gather_sd**2 * (1 - (self._gather_sd / smallest) ** 2)
        aliasing = 2 * np.exp(-2 * np.pi**2 * product_variance / self._step**2).sum()
        self.relative_error = float(1.1 * aliasing + 3e-5)
        """A bound on the error of a dot product, with the margins' and single precision's share."""

    def spread(self, xy: np.ndarray, sigma: np.ndarray, weight: np.ndarray, bounds: np.ndarray) -> Rows:
        """A row for each run of fixations: their weighted sum of Gaussians."""
        sd = np.sqrt(sigma**2 - self._gather_sd**2)
        return self._rows(xy, sd, weight * (sigma / sd).prod(axis=1), bounds)

    def gather(self, xy: np.ndarray, weight: np.ndarray, bounds: np.ndarray) -> Rows:
        """A row for each run of positions. Times a row of `spread`, it is the weighted sum of that map at them."""
        height = (self._step / self._gather_sd).prod() / (2 * np.pi)
        return self._rows(xy, np.broadcast_to(self._gather_sd, xy.shape), weight * height, bounds)

    def _rows(self, xy: np.ndarray, sd: np.ndarray, weight: np.ndarray, bounds: np.ndarray) -> Rows:
        centre, sd = (xy - self._origin) / self._step, sd / self._step
        return (self._dense_rows if self._dense else self._sparse_rows)(centre, sd, weight, bounds)

    def _dense_rows(self, centre: np.ndarray, sd: np.ndarray, weight: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        rows = np.empty((len(bounds) - 1, *self._shape), np.float32)
        for first in range(0, len(rows), _AT_ONCE):
            edges = bounds[first : first + _AT_ONCE + 1]
            some = slice(edges[0], edges[-1])
            across, down = (_gaussians(centre[some, axis], sd[some, axis], self._shape[axis]) for axis in (0, 1))
            across *= weight[some, None].astype(np.float32)
            for row, (start, stop) in zip(rows[first:], pairwise((edges - edges[0]).tolist()), strict=False):
                np.dot(across[start:stop].T, down[start:stop], out=row)
        return rows.reshape(len(rows), self._cells)

    def _sparse_rows(
        self, centre: np.ndarray, sd: np.ndarray, weight: np.ndarray, bounds: np.ndarray
    ) -> sparse.csr_array:
        low = np.ceil(centre - _REACH_SD * sd).clip(0).astype(int)
        size = np.floor(centre + _REACH_SD * sd).clip(max=self._shape - 1).astype(int) - low + 1
        starts = np.append(0, np.cumsum(size.prod(axis=1)))
        values, cells = np.empty(starts[-1], np.float32), np.empty(starts[-1], np.int32)
        for first in range(0, len(centre), _AT_ONCE):
            some = np.arange(first, min(first + _AT_ONCE, len(centre)))
            of, column = np.repeat(some, size[some, 0]), ranges(low[some, 0], size[some, 0])
            across = weight[of] * np.exp(-0.5 * ((column - centre[of, 0]) / sd[of, 0]) ** 2)
            heights = size[of, 1]
            line, of = ranges(low[of, 1], heights), np.repeat(of, heights)
            filled = slice(starts[first], starts[some[-1] + 1])
            values[filled] = np.repeat(across, heights) * np.exp(-0.5 * ((line - centre[of, 1]) / sd[of, 1]) ** 2)
            cells[filled] = np.repeat(column, heights) * self._shape[1] + line
        return sparse.csr_array((values, cells, starts[bounds].astype(np.int32)), shape=(len(bounds) - 1, self._cells))


def dense(rows: Rows) -> np.ndarray:
    return rows if isinstance(rows, np.ndarray) else rows.toarray()


def _gaussians(centre: np.ndarray, sd: np.ndarray, nodes: int) -> np.ndarray:
    values = np.arange(nodes, dtype=np.float32) - centre.astype(np.float32)[:, None]
    values *= values
    values *= (-0.5 / sd**2).astype(np.float32)[:, None]
    within_reach = values > -0.5 * _REACH_SD**2
    np.exp(np.maximum(values, -0.5 * _REACH_SD**2, out=values), out=values)
    # Exact zeros keep subnormal numbers, which are slow, out of every later product.
    values *= within_reach
    return values

"""The HMM's emissions: a Gaussian kernel density for each part over (r, x, y).

The paper's r = (N_F − j + 1) / N_F is linear in j, so a kernel of width h on j is one of width h / N_F on r. All of
this works on j, where N_F, which the test viewings help to set, cancels.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sketchgaze.analysis.parts.fixations import Fixations, Labelled

ORDINAL_FLOOR = 0.5
POSITION_FLOOR = 0.01
WIDTHS = np.sqrt(2) ** np.arange(13)
"""The bandwidths tried, as multiples of the floor."""
_FALLBACK = WIDTHS[6]
_SEARCH_BINS = 160
_CELLS_PER_BANDWIDTH = 2.5
# Three kernels this small still multiply to a normal float32; subnormal numbers are very slow.
_LEAST_EXPONENT = -25.0
_TRUSTED_SUM = 1e-3


def choose_bandwidths(training: Labelled) -> np.ndarray:
    """(parts, 3) for j, x and y: each makes the fixations likeliest under the other sequences and their copies."""
    _, first, source = np.unique(
        training.fixations.viewing_of * training.parts + training.part, return_index=True, return_inverse=True
    )
    search = _Search(training.part, source, np.eye(training.parts, dtype=np.float32)[training.part[first]])
    x, y = training.augmented
    return np.stack(
        [
            search.best(training.fixations.ordinal[:, None].astype(np.float32), ORDINAL_FLOOR, 1.0),
            search.best(x, POSITION_FLOOR, POSITION_FLOOR),
            search.best(y, POSITION_FLOOR, POSITION_FLOOR),
        ],
        axis=1,
    )


@dataclass
class _Search:
    part: np.ndarray
    source: np.ndarray
    """Each fixation's pair of sequence and part."""
    membership: np.ndarray
    """(sources, parts)"""

    def best(self, values: np.ndarray, floor: float, finest_bin: float) -> np.ndarray:
        """Each part's bandwidth for `values`, which has a row of the original and its copies for each fixation."""
        low = values.min()
        bin_width = max(finest_bin, float(values.max() - low) / _SEARCH_BINS)
        floor *= bin_width / finest_bin
        index = ((values - low) / bin_width + 0.5).astype(np.intp)
        bins, at, sources = int(index.max()) + 1, index[:, 0], len(self.membership)
        own = np.bincount((index + (self.source * bins)[:, None]).ravel(), minlength=sources * bins)
        own = own.reshape(sources, bins).astype(np.float32)
        # Counts subtract exactly; densities would cancel in their tails.
        others = np.zeros((sources, 3 * bins - 2), np.float32)
        others[:, bins - 1 : 2 * bins - 1] = self.membership @ (self.membership.T @ own) - own
        around = sliding_window_view(others, 2 * bins - 1, axis=1)[self.source, at]
        distance = np.arange(1 - bins, bins)[:, None] * bin_width
        density = around @ (np.exp(-0.5 * (distance / (floor * WIDTHS)) ** 2) / WIDTHS)
        likelihood = self.membership[self.source].T @ np.log(np.maximum(density, 1e-300))
        return floor * np.where(self.membership.sum(axis=0) > 1, WIDTHS[likelihood.argmax(axis=1)], _FALLBACK)


class Emissions:
    """Summed on a grid, since an exact density over 51 versions of every fixation, as a library gives, is slow."""

    def __init__(self, training: Labelled) -> None:
        self.training, self.bandwidths = training, choose_bandwidths(training)

    def log_density(self, fixations: Fixations) -> np.ndarray:
        """(fixations, parts) over (j, x, y); −inf for a part that training lacks."""
        training, order = self.training, np.argsort(fixations.ordinal, kind="stable")
        points = np.vstack([fixations.ordinal, fixations.xy.T]).astype(np.float32)[:, order]
        levels, starts = np.unique(points[0], return_index=True)
        runs = list(map(slice, starts, [*starts[1:], None]))
        present, kernels = np.unique(training.part), []
        for part in present:
            rows = training.part == part
            bandwidth = self.bandwidths[part].astype(np.float32)
            kernels.append(_Kernels(training.fixations.ordinal[rows], training.augmented[:, rows], bandwidth))
        sums = np.array([one.binned_sum(points[1:], levels, runs) for one in kernels], dtype=float)
        log_sums = np.log(sums)
        # Far from every part the grid's error would decide, and its sums underflow.
        for column in np.flatnonzero(sums.max(axis=0) < _TRUSTED_SUM):
            log_sums[:, column] = [one.exact_log_sum(points[:, column]) for one in kernels]
        result = np.full((len(fixations), training.parts), -np.inf)
        result[order[:, None], present] = log_sums.T - [one.log_mass() for one in kernels]
        return result


@dataclass
class _Kernels:
    """One part's kernels, each of height 1."""

    ordinal: np.ndarray
    xy: np.ndarray
    """(2, fixations, copies)"""
    bandwidth: np.ndarray

    def log_mass(self) -> float:
        return np.log(self.xy[0].size * self.bandwidth.prod() * (2 * np.pi) ** 1.5)

    def exact_log_sum(self, point: np.ndarray) -> float:
        squares = (((self.xy - point[1:, None, None]) / self.bandwidth[1:, None, None]) ** 2).sum(axis=0)
        exponent = -0.5 * (squares + ((self.ordinal[:, None] - point[0]) / self.bandwidth[0]) ** 2)
        return exponent.max() + np.log(np.exp(exponent - exponent.max()).sum())

    def binned_sum(self, xy: np.ndarray, levels: np.ndarray, runs: list[slice]) -> np.ndarray:
        """The sum at (2, n) positions, each of whose `runs` has one of the `levels` for its j."""
        low, cell = self.xy.min(axis=(1, 2))[:, None], self.bandwidth[1:, None] / _CELLS_PER_BANDWIDTH
        own_levels, grid = self._spread((self.xy - low[:, None]) / cell[:, None])
        _, columns, rows = grid.shape
        grid = _gaussians(levels, own_levels, self.bandwidth[0] ** 2) @ grid.reshape(len(grid), -1)
        # Spreading over a cell adds a sixth of its square to the variance, which the kernels take off again.
        variance = _CELLS_PER_BANDWIDTH**2 - 1 / 6
        x, y = (xy - low) / cell
        along_x = _gaussians(x, np.arange(columns, dtype=np.float32), variance)
        down_each_row = np.empty((len(y), rows), np.float32)
        for run, plane in zip(runs, grid.reshape(-1, columns, rows), strict=True):
            np.matmul(along_x[run], plane, out=down_each_row[run])
        along_y = _gaussians(y, np.arange(rows, dtype=np.float32), variance)
        return np.einsum("nr,nr->n", down_each_row, along_y) * (_CELLS_PER_BANDWIDTH**2 / variance)

    def _spread(self, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values of j, and for each a grid over whose four nearest nodes every point is shared."""
        present = np.bincount(self.ordinal) > 0
        levels, level = np.flatnonzero(present), (np.cumsum(present) - 1)[self.ordinal]
        corner = np.floor(place)
        right, down = (place - corner).reshape(2, -1)
        columns, rows = (corner.max(axis=(1, 2)).astype(int) + 2).tolist()
        index = ((corner[0] * rows + corner[1]).astype(np.intp) + (level * columns * rows)[:, None]).ravel()
        grid, left, up = np.zeros(len(levels) * columns * rows, np.float32), 1 - right, 1 - down
        for shift, share in ((0, left * up), (1, left * down), (rows, right * up), (rows + 1, right * down)):
            np.add.at(grid[shift:], index, share)
        return levels.astype(np.float32), grid.reshape(-1, columns, rows)


def _gaussians(points: np.ndarray, nodes: np.ndarray, variance: float) -> np.ndarray:
    """(points, nodes)"""
    exponent = points[:, None] - nodes
    exponent *= exponent
    exponent *= -0.5 / variance
    return np.exp(np.maximum(exponent, _LEAST_EXPONENT, out=exponent), out=exponent)

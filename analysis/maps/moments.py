"""The mean and SD of a map over its stimulus's pixel centres (Eq. 2), without drawing it."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh_tridiagonal

from sketchgaze.analysis.maps.viewings import Viewings, ranges

_VALUES_AT_ONCE = 100_000


class ZScore(NamedTuple):
    """`F = scale · Σ t·Gaussian − offset`, one pair for each map. A flat map has 0 for both."""

    scale: np.ndarray
    offset: np.ndarray


def gaussians(centres: np.ndarray, sigma: np.ndarray, at: np.ndarray) -> np.ndarray:
    """(centres, points): a 1-D Gaussian of height 1 around each centre."""
    values = at - centres[:, None]
    values *= values
    values *= (-0.5 / sigma**2)[:, None]
    # Products of smaller values are subnormal, which is slow. No sum that a map is read for can feel them.
    return np.exp(np.maximum(values, -150, out=values), out=values)


def standards(gaze: Viewings) -> ZScore:
    """Of each stimulus that was seen."""
    bounds = gaze.paths.bounds[gaze.stimulus_runs]
    return _standard(*(np.add.reduceat(share, bounds[:-1]) for share in _shares(gaze, bounds)))


def standards_without_each_viewer(gaze: Viewings) -> tuple[ZScore, ZScore]:
    """Of each stimulus, and of its map less each of `gaze.viewer_runs` (flat where nobody is left)."""
    stimuli, viewers = gaze.paths.bounds[gaze.stimulus_runs], gaze.paths.bounds[gaze.viewer_runs]
    shares = _shares(gaze, stimuli)
    mean, square = (np.add.reduceat(share, stimuli[:-1]) for share in shares)
    own_mean, cross = (np.add.reduceat(share, viewers[:-1]) for share in shares)
    of = np.searchsorted(stimuli, viewers[:-1], side="right") - 1
    shared = np.bincount(of)[of] > 1
    own_square = np.add.reduceat(_shares(gaze, viewers, shared)[1], viewers[:-1])
    return _standard(mean, square), _standard((mean[of] - own_mean) * shared, square[of] - 2 * cross + own_square)


def _standard(mean: np.ndarray, mean_square: np.ndarray) -> ZScore:
    variance = mean_square - mean**2
    varies = (mean > 0) & (variance > 1e-14 * mean_square)
    scale = varies / np.sqrt(np.where(varies, variance, 1))
    return ZScore(scale, mean * scale)


def _shares(gaze: Viewings, bounds: np.ndarray, wanted: np.ndarray | bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Each fixation's share of the mean, and of the mean square, of the map of its run of fixations."""
    size_px = np.repeat(gaze.size_px[gaze.stimulus], gaze.paths.lengths, axis=0)
    mean, square = np.zeros((2, len(size_px)))
    lengths = np.diff(bounds) * wanted
    # Enough nodes to sum a product of two Gaussians to 8 digits.
    nodes = np.minimum(np.ceil(2.15 / gaze.sigma.min(axis=0)).astype(int) + 8, size_px.max(axis=0))
    for length in np.unique(lengths[lengths > 0]):
        starts = bounds[:-1][lengths == length]
        at_once = max(1, _VALUES_AT_ONCE // (length * nodes.max()))
        for some in np.split(starts, range(at_once, len(starts), at_once)):
            rows = ranges(some, np.full(len(some), length)).reshape(-1, length)
            (x, x_mean), (y, y_mean) = (
                _factor(gaze.paths.xy[rows, axis], gaze.sigma[rows, axis], size_px[some, axis], nodes[axis])
                for axis in (0, 1)
            )
            t = gaze.paths.duration[rows]
            mean[rows] = t * x_mean * y_mean
            if length < nodes.max():  # Pairs of fixations are fewer than pairs of nodes.
                square[rows] = t * np.einsum("gij,gij,gj->gi", x @ x.mT, y @ y.mT, t)
            else:
                square[rows] = t * np.einsum("gij,gij->gi", x @ (x.mT @ (y * t[..., None])), y)
    return mean, square


def _factor(centres: np.ndarray, sigma: np.ndarray, side_px: np.ndarray, nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Vectors whose dot products are means over pixel centres along one axis, and each Gaussian's own mean."""
    sides, which = np.unique(side_px, return_inverse=True)
    at, root_weight = np.stack([_pixel_rule(int(side), int(nodes)) for side in sides], axis=1)[:, which]
    values = gaussians(centres.ravel(), sigma.ravel(), np.repeat(at, centres.shape[1], axis=0)).reshape(
        *centres.shape, -1
    )
    values *= root_weight[:, None]
    return values, (values @ root_weight[..., None])[..., 0]


@lru_cache(maxsize=4096)
def _pixel_rule(side_px: int, nodes: int) -> np.ndarray:
    """Nodes and roots of weights of the Gauss rule for the mean over pixel centres (Golub and Welsch).

    With a node for each pixel the rule is the pixels themselves, so small stimuli need no other treatment.
    """
    if side_px <= nodes:
        rule = np.stack([(np.arange(side_px) + 0.5) / side_px, np.full(side_px, side_px**-0.5)])
        return np.pad(rule, ((0, 0), (0, nodes - side_px)))
    k = np.arange(1.0, nodes)
    at, vectors = eigh_tridiagonal(np.full(nodes, 0.5), k / 2 * np.sqrt((1 - (k / side_px) ** 2) / (4 * k**2 - 1)))
    return np.stack([at, np.abs(vectors[0])])

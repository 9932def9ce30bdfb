"""Fixation maps (Eq. 1–4). A map's mean and SD (Eq. 2) are found without drawing it."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.fixation_table import included_fixations
from sketchgaze.analysis.maps.viewings import Viewings, ranges, to_viewings
from sketchgaze.errors import InputError

_FIXATIONS_AT_ONCE = 1024
_VALUES_AT_ONCE = 100_000


def fixation_map(fixations: pd.DataFrame, size_px: tuple[int, int] | None = None, sigma_deg: float = 1.0) -> np.ndarray:
    """The standardised map F (Eq. 2) of `fixations`, which are on one stimulus, as (height, width) z-scores.

    `sigma_deg` is the SD of each fixation's Gaussian, in degrees. `size_px` (width, height) draws the same map at
    another size; its mean and SD stay those of the full size.
    """
    viewings = to_viewings(included_fixations(fixations), sigma_deg)
    if len(viewings.stimuli) > 1:
        raise InputError(f"A fixation map is of one stimulus, and these fixations are on {len(viewings.stimuli)}.")
    return next(category_maps(viewings, size_px or tuple(viewings.size_px[0])))


def category_maps(viewings: Viewings, size_px: tuple[int, int]) -> Iterator[np.ndarray]:
    """U of each category in turn: the mean of its stimuli's standardised maps."""
    scale, offset = zscores(viewings)
    stimulus = np.repeat(viewings.stimulus, viewings.paths.lengths)
    weight, category = viewings.paths.duration * scale[stimulus], viewings.category[stimulus]
    in_order = np.argsort(category, kind="stable")
    offsets, stimuli = np.bincount(viewings.category, offset), np.bincount(viewings.category)
    for number, rows in enumerate(np.split(in_order, np.cumsum(np.bincount(category))[:-1])):
        yield (draw(viewings.paths.xy[rows], viewings.sigma[rows], weight[rows], size_px) - offsets[number]) / stimuli[
            number
        ]


def draw(xy: np.ndarray, sigma: np.ndarray, weight: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    """(height, width): the weighted sum of Gaussians. Each is a column times a row, so the sum is one product."""
    image = np.zeros(size_px[::-1])
    for start in range(0, len(xy), _FIXATIONS_AT_ONCE):
        rows = slice(start, start + _FIXATIONS_AT_ONCE)
        across, down = (
            gaussians(xy[rows, axis], sigma[rows, axis], (np.arange(side) + 0.5) / side)
            for axis, side in enumerate(size_px)
        )
        product = down.T @ (across * weight[rows, None])
        image = image + product if start else product
    return image


class ZScore(NamedTuple):
    """`F = scale · Σ t·Gaussian − offset`, one pair for each map. A flat map has 0 for both."""

    scale: np.ndarray
    offset: np.ndarray


def gaussians(centres: np.ndarray, sigma: np.ndarray, at: np.ndarray) -> np.ndarray:
    """(centres, points): a 1-D Gaussian of height 1 around each centre."""
    values = at - centres[:, None]
    values *= values
    values *= (-0.5 / sigma**2)[:, None]
    # The floor changes no result, and keeps out subnormal numbers, which are slow.
    return np.exp(np.maximum(values, -150, out=values), out=values)


def zscores(viewings: Viewings) -> ZScore:
    """What standardises the map of each stimulus that was seen."""
    bounds = viewings.paths.bounds[viewings.stimulus_runs]
    return _zscore(*(np.add.reduceat(share, bounds[:-1]) for share in _shares(viewings, bounds)))


def zscores_without_each_viewer(viewings: Viewings) -> tuple[ZScore, ZScore]:
    """`zscores`, and the same without each of `viewer_runs` in turn. A map with no viewer left is flat."""
    stimuli, viewers = viewings.paths.bounds[viewings.stimulus_runs], viewings.paths.bounds[viewings.viewer_runs]
    shares = _shares(viewings, stimuli)
    mean, square = (np.add.reduceat(share, stimuli[:-1]) for share in shares)
    own_mean, cross = (np.add.reduceat(share, viewers[:-1]) for share in shares)
    of = np.searchsorted(stimuli, viewers[:-1], side="right") - 1
    shared = np.bincount(of)[of] > 1
    own_square = np.add.reduceat(_shares(viewings, viewers, shared)[1], viewers[:-1])
    return _zscore(mean, square), _zscore((mean[of] - own_mean) * shared, square[of] - 2 * cross + own_square)


def _zscore(mean: np.ndarray, mean_square: np.ndarray) -> ZScore:
    variance = mean_square - mean**2
    varies = (mean > 0) & (variance > 1e-14 * mean_square)
    scale = varies / np.sqrt(np.where(varies, variance, 1))
    return ZScore(scale, mean * scale)


def _shares(viewings: Viewings, bounds: np.ndarray, wanted: np.ndarray | bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Each fixation's share of the mean, and of the mean square, of the map of its run of fixations."""
    size_px = np.repeat(viewings.size_px[viewings.stimulus], viewings.paths.lengths, axis=0)
    mean, square = np.zeros((2, len(size_px)))
    lengths = np.diff(bounds) * wanted
    # Enough nodes to sum a product of two Gaussians to 8 digits.
    nodes = np.minimum(np.ceil(2.15 / viewings.sigma.min(axis=0)).astype(int) + 8, size_px.max(axis=0))
    for length in np.unique(lengths[lengths > 0]):
        starts = bounds[:-1][lengths == length]
        at_once = max(1, _VALUES_AT_ONCE // (length * nodes.max()))
        for some in np.split(starts, range(at_once, len(starts), at_once)):
            rows = ranges(some, np.full(len(some), length)).reshape(-1, length)
            (x, x_mean), (y, y_mean) = (
                _factor(viewings.paths.xy[rows, axis], viewings.sigma[rows, axis], size_px[some, axis], nodes[axis])
                for axis in (0, 1)
            )
            t = viewings.paths.duration[rows]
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
    values = gaussians(centres.ravel(), sigma.ravel(), np.repeat(at, centres.shape[1], axis=0))
    values = values.reshape(*centres.shape, -1) * root_weight[:, None]
    return values, (values @ root_weight[..., None])[..., 0]


@lru_cache(maxsize=4096)
def _pixel_rule(side_px: int, nodes: int) -> np.ndarray:
    """Nodes and roots of weights of the Gauss rule for the mean over pixel centres (Golub and Welsch).

    With a node for each pixel the rule is the pixels themselves, so small stimuli need no other treatment.
    """
    from scipy.linalg import eigh_tridiagonal  # It is slow to import, and `draw` does without it.

    if side_px <= nodes:
        rule = np.stack([(np.arange(side_px) + 0.5) / side_px, np.full(side_px, side_px**-0.5)])
        return np.pad(rule, ((0, 0), (0, nodes - side_px)))
    k = np.arange(1.0, nodes)
    at, vectors = eigh_tridiagonal(np.full(nodes, 0.5), k / 2 * np.sqrt((1 - (k / side_px) ** 2) / (4 * k**2 - 1)))
    return np.stack([at, np.abs(vectors[0])])

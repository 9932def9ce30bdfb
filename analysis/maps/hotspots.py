"""The peaks of a marginalised map, and whether they are higher than those of categories dealt at random."""

from itertools import pairwise

import numpy as np
from scipy import ndimage

from sketchgaze.analysis.maps.density import draw
from sketchgaze.analysis.maps.shuffles import category_sums, labellings
from sketchgaze.analysis.maps.viewings import Viewings
from sketchgaze.analysis.stats.resampling import permutation_p

SHARE_OF_PEAK = 0.7
CENTRAL_RADIUS = 0.15
"""In fractions of the stimulus's width and height."""
PERMUTATIONS = 499
_CELLS_A_SIDE = (8, 24)
# Maps have an SD of 1 before they are averaged, so anything lower is rounding.
_FLAT = 1e-6


def find_hotspots(marginal: np.ndarray) -> np.ndarray:
    """(hotspots, 3): x, y and height of each local maximum that reaches `SHARE_OF_PEAK`, the highest first."""
    high = marginal >= max(SHARE_OF_PEAK * marginal.max(), _FLAT)
    # Touching maxima are equally high: they are one peak that lies between pixels.
    peaks, _ = ndimage.label(high & (marginal == ndimage.maximum_filter(marginal, 3)), np.ones((3, 3)))
    rows, columns = np.nonzero(peaks)
    peak, (height, width) = peaks[rows, columns] - 1, marginal.shape
    values = (columns + 0.5) / width, (rows + 0.5) / height, marginal[rows, columns]
    found = np.column_stack([np.bincount(peak, value) / np.bincount(peak) for value in values])
    return found[np.argsort(-found[:, 2], kind="stable")]


def group_of(hotspots: np.ndarray) -> str:
    if len(hotspots) != 1:
        return "multiple" if len(hotspots) else "none"
    return "central" if np.hypot(*hotspots[0, :2] - 0.5) <= CENTRAL_RADIUS else "off-centre"


class HotspotTest:
    """Each category's marginalised map, against the highest point of any category's in each shuffle.

    That allows for the search over all places and categories. The maps are on a grid of about one cell to a σ.
    """

    def __init__(self, viewings: Viewings, seed: int) -> None:
        self._size = np.clip(np.round(1 / np.median(viewings.sigma, axis=0)), *_CELLS_A_SIDE).astype(int)
        maps, stimuli = self._stimulus_maps(viewings), np.bincount(viewings.category)[:, None].astype(np.float32)
        # Over its standard error, so that the noise of a small category does not hide the hotspots of a large one.
        count = len(stimuli)
        scale = ((1 - 2 / count) / stimuli + (1 / stimuli).sum() / count**2) ** -0.5
        peaks: list[np.ndarray] = []
        for heights in category_sums(labellings(viewings, PERMUTATIONS, seed), maps):
            heights /= stimuli
            heights -= heights.mean(axis=1, keepdims=True)
            if not peaks:
                self._heights = (heights[0] * scale).reshape(count, *self._size[::-1])
            peaks.append((heights.max(axis=2) * scale.T).max(axis=1))
        self._shuffled_peaks = np.concatenate(peaks)[1:]

    def p(self, category: int, x: float, y: float) -> float:
        column, row = (self._size * (x, y)).astype(int)
        return permutation_p(self._heights[category, row, column], self._shuffled_peaks)

    def _stimulus_maps(self, viewings: Viewings) -> np.ndarray:
        """(stimuli, cells), standardised. A σ under a cell is widened, or a peak could fall between the cells."""
        paths, sigma = viewings.paths, np.maximum(viewings.sigma, 1 / self._size)
        maps = np.empty((len(viewings.stimuli), self._size.prod()), np.float32)
        for cells, (start, stop) in zip(maps, pairwise(paths.bounds[viewings.stimulus_runs]), strict=True):
            own = slice(start, stop)
            image = draw(paths.xy[own], sigma[own], paths.duration[own], tuple(self._size)).ravel()
            cells[:] = (image - image.mean()) / (image.std() or 1)
        return maps

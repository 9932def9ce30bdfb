"""The paper's category prediction (Eq. 3–5), which leaves out a fold by subtracting its maps."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from sketchgaze.analysis.categories.lattice import Lattice, dense
from sketchgaze.analysis.categories.validation import CategoryModel, Fold, Split, category_weights, held_out
from sketchgaze.analysis.maps.density import zscores_without_each_viewer
from sketchgaze.analysis.maps.viewings import Scanpaths, Viewings, runs

_ROUNDING = 5e-6
_VIEWINGS_AT_ONCE = 512
_PAIRS_AT_ONCE = 200_000


class PaperModel(CategoryModel):
    """A viewing's score for a category is the duration-weighted mean of the marginalised map at its fixations."""

    def _fit(self, training: Viewings) -> None:
        self.viewings_ = training
        self.maps_ = {False: CategoryMaps(training.untimed())} | (
            {True: CategoryMaps(training)} if training.timed else {}
        )

    def with_categories(self, dealt: Viewings) -> Self:
        model = copy(self)
        model.viewings_, model.maps_ = dealt, {timed: copy(maps) for timed, maps in self.maps_.items()}
        for maps in model.maps_.values():
            maps.group_by(dealt.category)
        return model

    def scores(self, folds: Sequence[Fold], split: Split) -> list[dict[bool, np.ndarray]]:
        return [{timed: maps.scores(fold) for timed, maps in self.maps_.items()} for fold in folds]

    def _predict(self, test: Scanpaths) -> np.ndarray:
        """The softmax of Eq. 5, at the temperature that suits held-out training viewings best."""
        maps = self.maps_[self.viewings_.timed]
        folds = [chosen for split in self.splits for chosen in held_out(self.viewings_, split, self.seed)]
        scores = np.concatenate([maps.scores(Fold(chosen, self.viewings_.paths.take(chosen))) for chosen in folds])
        label = self.viewings_.label[np.concatenate(folds)]
        (weight,) = category_weights(scores[None], scores > -np.inf, label, np.zeros(1))
        return softmax(max(weight, 1e-6) * maps.scores(Fold.of_new(test)), axis=1)


class CategoryMaps:
    """The maps of every stimulus and category, on a lattice."""

    def __init__(self, viewings: Viewings) -> None:
        self.viewings, paths = viewings, viewings.paths
        self.whole, self.without_viewer = zscores_without_each_viewer(viewings)
        self.lattice = Lattice(viewings.sigma, len(viewings.stimuli))
        bounds = paths.bounds[viewings.stimulus_runs]
        self.stimulus_maps = self.lattice.spread(paths.xy, viewings.sigma, paths.duration, bounds)
        self.stimulus_peaks = dense(self.stimulus_maps.max(axis=1)).ravel()
        self.group_by(viewings.category)

    def group_by(self, category: np.ndarray) -> None:
        """Make the categories' maps, given each stimulus's category."""
        self.viewings = viewings = replace(self.viewings, category=category)
        self.category_maps = self._by_category(self.whole.scale) @ self.stimulus_maps
        self.category_peaks = dense(self.category_maps.max(axis=1)).ravel()
        by_label = np.argsort(viewings.label, kind="stable")
        self.of_category = np.split(by_label, runs(viewings.label[by_label])[1:-1])

    def scores(self, fold: Fold) -> np.ndarray:
        """(viewings, categories) of Eq. 5; −∞ for a category with nothing left to train on."""
        viewings = self.viewings
        scale, offset, remains = self._zscores(fold.left_out)
        stimuli = np.bincount(viewings.category, remains)
        if not stimuli.any():
            return np.full((len(fold.test), len(stimuli)), -np.inf)
        share = 1 / np.maximum(stimuli, 1)
        offsets = np.where(stimuli > 0, np.bincount(viewings.category, offset) * share, np.inf)
        duration = fold.test.duration if viewings.timed else np.ones(len(fold.test.xy))
        test = replace(fold.test, duration=duration / np.repeat(fold.test.total(duration), fold.test.lengths))
        sums = self._read(test, fold.left_out, scale) * share
        # Subtracting a fold can cancel, so the rounding error depends on the maps' heights before it.
        changed = scale != self.whole.scale
        peaks = self.category_peaks + np.bincount(viewings.category, scale * self.stimulus_peaks * changed)
        error = self.lattice.relative_error * np.abs(sums) + _ROUNDING * peaks * share
        scores = sums - offsets
        # Wherever the lattice's error could change the winner, every Gaussian is summed.
        close = scores + error >= (scores - error).max(axis=1, keepdims=True)
        close[close.sum(axis=1) == 1] = False
        for category in np.flatnonzero(close.any(axis=0)).tolist():
            chosen = np.flatnonzero(close[:, category])
            exact = self._summed(test.take(chosen), category, fold.left_out, scale)
            scores[chosen, category] = exact * share[category] - offsets[category]
        return scores - scores[:, stimuli > 0].mean(axis=1, keepdims=True)

    def _zscores(self, left_out: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Scale and offset of each stimulus, and whether it has a viewer left."""
        viewings = self.viewings
        viewers = np.unique(np.searchsorted(viewings.viewer_runs, left_out, side="right") - 1)
        stimulus = viewings.stimulus[viewings.viewer_runs[viewers]]
        gone = np.bincount(stimulus, minlength=len(viewings.stimuli))
        remains = gone < viewings.viewers
        if (remains & (gone > 1)).any():
            raise ValueError("A fold must leave out one viewer of a stimulus, or all of them.")
        scale, offset = self.whole.scale.copy(), self.whole.offset.copy()
        scale[stimulus], offset[stimulus] = (values[viewers] for values in self.without_viewer)
        return scale * remains, offset * remains, remains

    def _read(self, test: Scanpaths, left_out: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """(viewings, categories): the sum of each category's maps, read on the lattice at each test viewing."""
        viewings = self.viewings
        gone = left_out[scale[viewings.stimulus[left_out]] > 0]
        gone = gone[np.argsort(viewings.label[gone], kind="stable")]
        category = np.repeat(viewings.label[gone], viewings.paths.lengths[gone])
        bounds = np.searchsorted(category, np.arange(len(viewings.categories) + 1))
        change = self._by_category(scale - self.whole.scale) @ self.stimulus_maps
        maps = self.category_maps + change - self.lattice.spread(*self._gaussians(gone, scale), bounds)
        columns = maps.T if isinstance(maps, np.ndarray) else maps.T.tocsr()
        sums = np.empty((len(test), len(viewings.categories)))
        for chosen, some in test.pieces(_VIEWINGS_AT_ONCE):
            sums[chosen] = dense(self.lattice.gather(some.xy, some.duration, some.bounds) @ columns)
        return sums

    def _summed(self, test: Scanpaths, category: int, left_out: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """The same for one category, exactly."""
        kept = np.setdiff1d(self.of_category[category], left_out, assume_unique=True)
        centres, sigma, weight = self._gaussians(kept, scale)
        (x, y), (sd_x, sd_y) = centres.T, sigma.T
        heights = [
            np.exp(-0.5 * (((xy[:, :1] - x) / sd_x) ** 2 + ((xy[:, 1:] - y) / sd_y) ** 2).clip(max=1400)) @ weight
            for xy in np.array_split(test.xy, 1 + len(test.xy) * len(x) // _PAIRS_AT_ONCE)
        ]
        return test.total(np.concatenate(heights) * test.duration)

    def _gaussians(self, chosen: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The centre, σ and height of each fixation of some training viewings, in their standardised maps."""
        paths, rows = self.viewings.paths, self.viewings.paths.rows(chosen)
        height = paths.duration[rows] * np.repeat(scale[self.viewings.stimulus[chosen]], paths.lengths[chosen])
        return paths.xy[rows], self.viewings.sigma[rows], height

    def _by_category(self, weight: np.ndarray) -> sparse.csr_array:
        """Sums the rows of stimuli into rows of categories."""
        used = np.flatnonzero(weight)
        shape = len(self.viewings.categories), len(weight)
        return sparse.csr_array((weight[used].astype(np.float32), (self.viewings.category[used], used)), shape=shape)

"""The paper's category prediction (Eq. 3–5), with any participant or stimuli left out at the cost of those alone."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import sparse

from sketchgaze.analysis.categories.folds import Fold, Split, held_out
from sketchgaze.analysis.categories.lattice import Lattice, dense
from sketchgaze.analysis.categories.logit import fit_weights, softmax
from sketchgaze.analysis.maps.moments import standards_without_each_viewer
from sketchgaze.analysis.maps.viewings import Scanpaths, Viewings, runs

_ROUNDING = 5e-6
_VIEWINGS_AT_ONCE = 512
_PAIRS_AT_ONCE = 200_000


class PaperModel:
    """A viewing's score for a category is the duration-weighted mean of the marginalised map at its fixations."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit(self, gaze: Viewings) -> Self:
        self.gaze_ = gaze
        self.maps_ = {False: _Maps(gaze.untimed())} | ({True: _Maps(gaze)} if gaze.timed else {})
        return self

    def scores(self, folds: Sequence[Fold], split: Split) -> list[dict[bool, np.ndarray]]:
        return [{timed: maps.scores(fold) for timed, maps in self.maps_.items()} for fold in folds]

    def probabilities(self, paths: Scanpaths, splits: Sequence[Split]) -> np.ndarray:
        """The softmax of Eq. 5, at the temperature that suits held-out training viewings best."""
        maps = self.maps_[self.gaze_.timed]
        folds = [viewings for split in splits for viewings in held_out(self.gaze_, split, self.seed)]
        scores = np.concatenate([maps.scores(Fold(viewings, self.gaze_.paths.take(viewings))) for viewings in folds])
        weight = fit_weights(scores[None], scores > -np.inf, self.gaze_.label[np.concatenate(folds)], np.zeros(1))
        return softmax(max(weight[0], 1e-6) * maps.scores(Fold.of_new(paths)))


class _Maps:
    def __init__(self, gaze: Viewings) -> None:
        self.gaze, paths = gaze, gaze.paths
        self.whole, self.without_viewer = standards_without_each_viewer(gaze)
        self.lattice = Lattice(gaze.sigma, len(gaze.stimuli))
        self.stimulus_maps = self.lattice.spread(paths.xy, gaze.sigma, paths.duration, paths.bounds[gaze.stimulus_runs])
        self.category_maps = self._by_category(self.whole.scale) @ self.stimulus_maps
        self.stimulus_peaks, self.category_peaks = (
            dense(rows.max(axis=1)).ravel() for rows in (self.stimulus_maps, self.category_maps)
        )
        by_label = np.argsort(gaze.label, kind="stable")
        self.viewings_of = np.split(by_label, runs(gaze.label[by_label])[1:-1])

    def scores(self, fold: Fold) -> np.ndarray:
        """(viewings, categories) of Eq. 5; −∞ for a category with nothing left to train on."""
        gaze = self.gaze
        scale, offset, remains = self._standards(fold.left_out)
        stimuli = np.bincount(gaze.category, remains)
        if not stimuli.any():
            return np.full((len(fold.test), len(stimuli)), -np.inf)
        share = 1 / np.maximum(stimuli, 1)
        offsets = np.where(stimuli > 0, np.bincount(gaze.category, offset) * share, np.inf)
        duration = fold.test.duration if gaze.timed else np.ones(len(fold.test.xy))
        test = Scanpaths(
            fold.test.xy, duration / np.repeat(fold.test.total(duration), fold.test.lengths), fold.test.bounds
        )
        sums = self._read(test, fold.left_out, scale) * share
        # What was subtracted can have cancelled, so rounding goes by the heights before that.
        peaks = self.category_peaks + np.bincount(
            gaze.category, scale * self.stimulus_peaks * (scale != self.whole.scale)
        )
        error = self.lattice.relative_error * np.abs(sums) + _ROUNDING * peaks * share
        scores = sums - offsets
        # Wherever the lattice's error could change the winner, every Gaussian is summed.
        close = scores + error >= (scores - error).max(axis=1, keepdims=True)
        close[close.sum(axis=1) == 1] = False
        for category in np.flatnonzero(close.any(axis=0)).tolist():
            viewings = np.flatnonzero(close[:, category])
            exact = self._summed(test.take(viewings), category, fold.left_out, scale)
            scores[viewings, category] = exact * share[category] - offsets[category]
        return scores - scores[:, stimuli > 0].mean(axis=1, keepdims=True)

    def _standards(self, left_out: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Scale and offset of each stimulus, and whether it has a viewer left."""
        gaze = self.gaze
        viewers = np.unique(np.searchsorted(gaze.viewer_runs, left_out, side="right") - 1)
        stimulus = gaze.stimulus[gaze.viewer_runs[viewers]]
        gone = np.bincount(stimulus, minlength=len(gaze.stimuli))
        remains = gone < gaze.viewers
        if (remains & (gone > 1)).any():
            raise ValueError("A fold must leave out one viewer of a stimulus, or all of them.")
        scale, offset = self.whole.scale.copy(), self.whole.offset.copy()
        scale[stimulus], offset[stimulus] = (values[viewers] for values in self.without_viewer)
        return scale * remains, offset * remains, remains

    def _read(self, test: Scanpaths, left_out: np.ndarray, scale: np.ndarray) -> np.ndarray:
        gaze = self.gaze
        gone = left_out[scale[gaze.stimulus[left_out]] > 0]
        gone = gone[np.argsort(gaze.label[gone], kind="stable")]
        rows, lengths = gaze.paths.rows(gone), gaze.paths.lengths[gone]
        weight = gaze.paths.duration[rows] * np.repeat(scale[gaze.stimulus[gone]], lengths)
        bounds = np.searchsorted(np.repeat(gaze.label[gone], lengths), np.arange(len(gaze.categories) + 1))
        change = self._by_category(scale - self.whole.scale) @ self.stimulus_maps
        maps = self.category_maps + change - self.lattice.spread(gaze.paths.xy[rows], gaze.sigma[rows], weight, bounds)
        columns = maps.T if isinstance(maps, np.ndarray) else maps.T.tocsr()
        sums = np.empty((len(test), len(gaze.categories)))
        for viewings, some in test.pieces(_VIEWINGS_AT_ONCE):
            sums[viewings] = dense(self.lattice.gather(some.xy, some.duration, some.bounds) @ columns)
        return sums

    def _summed(self, test: Scanpaths, category: int, left_out: np.ndarray, scale: np.ndarray) -> np.ndarray:
        gaze = self.gaze
        kept = np.setdiff1d(self.viewings_of[category], left_out, assume_unique=True)
        rows = gaze.paths.rows(kept)
        weight = gaze.paths.duration[rows] * np.repeat(scale[gaze.stimulus[kept]], gaze.paths.lengths[kept])
        (x, y), (sd_x, sd_y) = gaze.paths.xy[rows].T, gaze.sigma[rows].T
        heights = [
            np.exp(-0.5 * (((xy[:, :1] - x) / sd_x) ** 2 + ((xy[:, 1:] - y) / sd_y) ** 2).clip(max=1400)) @ weight
            for xy in np.array_split(test.xy, 1 + len(test.xy) * len(rows) // _PAIRS_AT_ONCE)
        ]
        return test.total(np.concatenate(heights) * test.duration)

    def _by_category(self, weight: np.ndarray) -> sparse.csr_array:
        """Sums the rows of stimuli into rows of categories."""
        used = np.flatnonzero(weight)
        shape = len(self.gaze.categories), len(weight)
        return sparse.csr_array((weight[used].astype(np.float32), (self.gaze.category[used], used)), shape=shape)

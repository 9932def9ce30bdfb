"""The model `best`: evidence from places, order, saccades and durations, weighed within the training data."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from sketchgaze.analysis.categories.evidence import KINDS, UNTIMED_KINDS, Evidence, tune
from sketchgaze.analysis.categories.features import features, starts_at_one_place
from sketchgaze.analysis.categories.folds import Fold, Split, held_out
from sketchgaze.analysis.categories.logit import fit_weights, softmax
from sketchgaze.analysis.maps.viewings import Scanpaths, Viewings

_PRIOR_WEIGHT = 0.25
_TUNING_SCORES = 80_000
_TUNING_VIEWINGS = (500, 2500)
_TUNING_FOLDS = 20
_VIEWINGS_AT_ONCE = 4096


class BestModel:
    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit(self, gaze: Viewings) -> Self:
        self.gaze_ = gaze
        self.features_ = {skip_first: features(gaze.paths, skip_first) for skip_first in (False, True)}
        return self

    def scores(self, folds: Sequence[Fold], split: Split) -> list[dict[bool, np.ndarray]]:
        return list(self._scores(folds, [split]))

    def probabilities(self, paths: Scanpaths, splits: Sequence[Split]) -> np.ndarray:
        return softmax(next(self._scores([Fold.of_new(paths)], splits))[self.gaze_.timed].astype(float))

    def _scores(self, folds: Sequence[Fold], splits: Sequence[Split]) -> Iterator[dict[bool, np.ndarray]]:
        """Settings and weights are tuned once, on the viewings that none of `folds` leaves out."""
        whole, rng = self.gaze_, np.random.default_rng(self.seed)
        kinds = {False: UNTIMED_KINDS} | ({True: len(KINDS)} if whole.timed else {})
        kept = np.delete(np.arange(len(whole)), np.concatenate([fold.left_out for fold in folds]))
        if not len(kept):
            if len(folds) > 1:
                yield from (next(self._scores([fold], splits)) for fold in folds)
            else:
                yield dict.fromkeys(kinds, np.full((len(folds[0].test), len(whole.categories)), -np.inf))
            return
        gaze = whole.take(kept)
        skip_first = starts_at_one_place(gaze.paths)
        seen = self.features_[skip_first].take(kept)
        evidence = Evidence(tune(gaze, seen, rng), gaze, seen)
        trials = [trial for split in splits for trial in _trials(evidence, split, rng)]
        tried, possible, label = zip(*trials, strict=True)
        examples = np.concatenate(tried, axis=1), np.concatenate(possible), np.concatenate(label)
        weights = {
            timed: fit_weights(examples[0][:count], *examples[1:], np.full(count, _PRIOR_WEIGHT)).astype(np.float32)
            for timed, count in kinds.items()
        }
        if len(folds) == 1:  # Its training set is the tuning set.
            folds = [Fold.of_new(folds[0].test)]
        else:
            evidence = Evidence(evidence.settings, whole, self.features_[skip_first])
        for fold in folds:
            scores = {timed: np.empty((len(fold.test), len(whole.categories)), np.float32) for timed in weights}
            for some, paths in fold.test.pieces(_VIEWINGS_AT_ONCE):
                found, trained = evidence.of(features(paths, skip_first), fold.left_out)
                for timed, weight in weights.items():
                    scores[timed][some] = np.where(trained, np.tensordot(weight, found[: len(weight)], 1), -np.inf)
            yield scores


def _trials(
    evidence: Evidence, split: Split, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Evidence, possible categories and true category for a bounded number of viewings, held out as in `split`."""
    gaze = evidence.gaze
    wanted = int(np.clip(_TUNING_SCORES / len(gaze.categories), *_TUNING_VIEWINGS))
    groups = held_out(gaze, split, int(rng.integers(2**32)))
    for number in rng.permutation(len(groups))[:_TUNING_FOLDS]:
        viewings = rng.permutation(groups[number])[:wanted]
        found, trained = evidence.of(evidence.seen.take(viewings), groups[number])
        yield found, np.broadcast_to(trained, found.shape[1:]), gaze.label[viewings]
        wanted -= len(viewings)
        if not wanted:
            return

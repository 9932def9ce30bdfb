"""The model `best`: evidence from places, order, saccades and durations, weighed within the training data."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Self

import numpy as np
from scipy.special import softmax

from sketchgaze.analysis.categories.evidence import KINDS, UNTIMED_KINDS, Evidence, tune
from sketchgaze.analysis.categories.features import features, starts_at_one_place
from sketchgaze.analysis.categories.validation import CategoryModel, Fold, Split, category_weights, held_out
from sketchgaze.analysis.maps.viewings import Scanpaths, Viewings

_PRIOR_WEIGHT = 0.25
_TUNING_SCORES = 80_000
_TUNING_VIEWINGS = (500, 2500)
_TUNING_FOLDS = 20
_VIEWINGS_AT_ONCE = 4096


class BestModel(CategoryModel):
    def _fit(self, training: Viewings) -> None:
        self.viewings_ = training
        self.features_ = {skip_first: features(training.paths, skip_first) for skip_first in (False, True)}

    def with_categories(self, dealt: Viewings) -> Self:
        model = copy(self)
        model.viewings_ = dealt
        return model

    def scores(self, folds: Sequence[Fold], split: Split) -> list[dict[bool, np.ndarray]]:
        return list(self._scores(folds, [split]))

    def _predict(self, test: Scanpaths) -> np.ndarray:
        scores = next(self._scores([Fold.of_new(test)], self.splits))
        return softmax(scores[self.viewings_.timed].astype(float), axis=1)

    def _scores(self, folds: Sequence[Fold], splits: Sequence[Split]) -> Iterator[dict[bool, np.ndarray]]:
        """Settings and weights are tuned once, on the viewings that none of `folds` leaves out."""
        whole, rng = self.viewings_, np.random.default_rng(self.seed)
        kinds = {False: UNTIMED_KINDS} | ({True: len(KINDS)} if whole.timed else {})
        kept = np.delete(np.arange(len(whole)), np.concatenate([fold.left_out for fold in folds]))
        if not len(kept):
            if len(folds) > 1:
                yield from (next(self._scores([fold], splits)) for fold in folds)
            else:
                yield dict.fromkeys(kinds, np.full((len(folds[0].test), len(whole.categories)), -np.inf))
            return
        viewings = whole.take(kept)
        skip_first = starts_at_one_place(viewings.paths)
        seen = self.features_[skip_first].take(kept)
        evidence = Evidence(tune(viewings, seen, rng), viewings, seen)
        examples = [some for split in splits for some in _examples(evidence, split, rng)]
        tried, possible, label = zip(*examples, strict=True)
        given = np.concatenate(tried, axis=1), np.concatenate(possible), np.concatenate(label)
        weights = {
            timed: category_weights(given[0][:count], *given[1:], np.full(count, _PRIOR_WEIGHT))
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
                    total = np.tensordot(weight.astype(np.float32), found[: len(weight)], 1)
                    scores[timed][some] = np.where(trained, total, -np.inf)
            yield scores


def _examples(
    evidence: Evidence, split: Split, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Evidence, possible categories and true category for a bounded number of viewings, held out as in `split`."""
    viewings = evidence.viewings
    wanted = int(np.clip(_TUNING_SCORES / len(viewings.categories), *_TUNING_VIEWINGS))
    groups = held_out(viewings, split, int(rng.integers(2**32)))
    for number in rng.permutation(len(groups))[:_TUNING_FOLDS]:
        chosen = rng.permutation(groups[number])[:wanted]
        found, trained = evidence.of(evidence.seen.take(chosen), groups[number])
        yield found, np.broadcast_to(trained, found.shape[1:]), viewings.label[chosen]
        wanted -= len(chosen)
        if not wanted:
            return

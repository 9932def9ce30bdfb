"""Cross-validation: which viewings are held out together, and what a model predicts for them."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
from joblib import Parallel, delayed

from sketchgaze.analysis.maps.viewings import Scanpaths, Viewings, runs
from sketchgaze.analysis.stats.logit import fit_weights
from sketchgaze.analysis.stats.model import Model
from sketchgaze.analysis.workers import one_thread
from sketchgaze.progress import track

Split = Literal["subject", "stimulus"]
SPLITS: tuple[Split, ...] = ("subject", "stimulus")
STIMULUS_FOLDS = 5
BATCHES = 5
"""Folds are split into this many batches, for any number of workers. Each batch uses settings tuned on the others."""
NO_GUESS = -1
_PENALTY = 1.0


class Fold(NamedTuple):
    left_out: np.ndarray
    """The training viewings to do without, ascending: those of one participant, or all of some stimuli."""
    test: Scanpaths

    @classmethod
    def of_new(cls, paths: Scanpaths) -> "Fold":
        return cls(np.empty(0, int), paths)


def held_out(viewings: Viewings, split: Split, seed: int | tuple[int, ...]) -> list[np.ndarray]:
    """The viewings of each fold: one participant's, or those of a fifth of each category's stimuli."""
    group = viewings.participant if split == "subject" else _stimulus_folds(viewings.category, seed)[viewings.stimulus]
    order = np.argsort(group, kind="stable")
    return np.split(order, runs(group[order])[1:-1])


def can_split(viewings: Viewings, split: Split) -> bool:
    """Whether at least two categories can be both trained on and tested."""
    units = viewings.participant if split == "subject" else viewings.stimulus
    pairs = np.unique(units * len(viewings.categories) + viewings.label)
    return bool((np.bincount(pairs % len(viewings.categories)) > 1).sum() >= 2)


def _stimulus_folds(category: np.ndarray, seed: int | tuple[int, ...]) -> np.ndarray:
    """Each stimulus's fold. They are dealt like cards, category after category, so the folds are even in size."""
    dealt = np.lexsort((np.random.default_rng(seed).random(len(category)), category))
    return np.argsort(dealt) % STIMULUS_FOLDS


class CategoryModel(Model[Viewings, Scanpaths]):
    """Its labels are the training categories. It calibrates its probabilities on viewings held out by `splits`."""

    def __init__(self, seed: int = 0, splits: Sequence[Split] = SPLITS) -> None:
        super().__init__(seed)
        self.splits = splits

    def _count_labels(self, training: Viewings) -> int:
        return len(training.categories)

    @abstractmethod
    def with_categories(self, dealt: Viewings) -> Self:
        """A copy fitted to `dealt`, which differs from the training viewings only in its stimuli's categories."""

    @abstractmethod
    def scores(self, folds: Sequence[Fold], split: Split) -> list[dict[bool, np.ndarray]]:
        """Each fold's (test viewings, categories) scores, by whether durations are used. This saves a fit for each.

        Nothing that a fold leaves out bears on its scores. A category with nothing left scores −∞.
        """


def cross_validate(model: CategoryModel, viewings: Viewings, split: Split, seed: int) -> dict[bool, np.ndarray]:
    """The category that `model`, fitted to `viewings`, predicts for each of them while it is held out."""
    groups = held_out(viewings, split, seed)
    return predictions(model, viewings, groups, groups, split)


def predictions(
    model: CategoryModel, test: Viewings, groups: list[np.ndarray], left_out: list[np.ndarray], split: Split
) -> dict[bool, np.ndarray]:
    """The category predicted for each viewing of `test`, by whether durations are used.

    Each of `groups` is predicted without its training viewings in `left_out`. The work stays in this process unless
    `joblib.parallel_config` says otherwise.
    """
    folds = [Fold(gone, test.paths.take(group)) for gone, group in zip(left_out, groups, strict=True)]
    batches = np.array_split(np.arange(len(folds)), min(BATCHES, len(folds)))
    jobs = (delayed(_predict)(model, [folds[number] for number in batch], split) for batch in batches)
    results = Parallel()(track(jobs, f"Categories, split by {split}", len(batches)))
    place = np.argsort(np.concatenate(groups))
    return {timed: np.concatenate([batch[timed] for batch in results])[place] for timed in results[0]}


def _predict(model: CategoryModel, folds: list[Fold], split: Split) -> dict[bool, np.ndarray]:
    with one_thread():
        by_fold = model.scores(folds, split)
    scores = {timed: np.concatenate([fold[timed] for fold in by_fold]) for timed in by_fold[0]}
    return {
        timed: np.where(rows.max(axis=1) > -np.inf, rows.argmax(axis=1), NO_GUESS) for timed, rows in scores.items()
    }


def category_weights(evidence: np.ndarray, possible: np.ndarray, label: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The weight of each kind of `evidence` (kinds, viewings, categories), with every category counting equally.

    `possible` (viewings, categories) marks what was in training when the viewing was held out.
    """
    usable = possible[np.arange(len(label)), label]
    if not usable.any():
        return prior
    importance = 1 / np.bincount(label[usable])[label[usable]]
    importance /= importance.mean()
    return fit_weights(evidence[:, usable].mT, label[usable], importance, prior, _PENALTY, possible[usable].T)

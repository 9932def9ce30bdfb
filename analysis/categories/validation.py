"""Running the folds of a model through joblib."""

from collections.abc import Sequence

import numpy as np
from joblib import Parallel, delayed

from sketchgaze.analysis.categories.folds import Fold, Split
from sketchgaze.analysis.categories.model import CategoryModel
from sketchgaze.analysis.workers import one_thread
from sketchgaze.progress import track

BATCHES = 5
"""Folds go to workers, and are tuned, in this many batches, however many workers there are."""
NO_GUESS = -1


def predictions(model: CategoryModel, folds: Sequence[Fold], split: Split) -> dict[bool, np.ndarray]:
    """The category predicted for each test viewing, fold after fold, without durations and with.

    The folds run in this process unless `joblib.parallel_config` says otherwise.
    """
    batches = np.array_split(np.arange(len(folds)), min(BATCHES, len(folds)))
    jobs = (delayed(_predict)(model, [folds[number] for number in batch], split) for batch in batches)
    with one_thread():
        results = Parallel()(track(jobs, f"Categories, split by {split}", len(batches)))
    return {timed: np.concatenate([fold[timed] for batch in results for fold in batch]) for timed in results[0][0]}


def _predict(model: CategoryModel, folds: list[Fold], split: Split) -> list[dict[bool, np.ndarray]]:
    with one_thread():
        return [
            {
                timed: np.where(scores.max(axis=1) > -np.inf, scores.argmax(axis=1), NO_GUESS)
                for timed, scores in fold.items()
            }
            for fold in model.scores(folds, split)
        ]

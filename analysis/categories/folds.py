"""Which viewings are held out together."""

from typing import Literal, NamedTuple

import numpy as np

from sketchgaze.analysis.maps.viewings import Scanpaths, Unsupported, Viewings, runs

Split = Literal["subject", "stimulus"]
SPLITS: tuple[Split, ...] = ("subject", "stimulus")
STIMULUS_FOLDS = 5


class Fold(NamedTuple):
    left_out: np.ndarray
    """The training viewings to do without, ascending: those of one participant, or all of some stimuli."""
    test: Scanpaths

    @classmethod
    def of_new(cls, paths: Scanpaths) -> "Fold":
        return cls(np.empty(0, int), paths)


def held_out(gaze: Viewings, split: Split, seed: int) -> list[np.ndarray]:
    """The viewings of each fold: one participant's, or those of a fifth of each category's stimuli."""
    group = gaze.participant if split == "subject" else _stimulus_folds(gaze.category, seed)[gaze.stimulus]
    order = np.argsort(group, kind="stable")
    return np.split(order, runs(group[order])[1:-1])


def check_split(gaze: Viewings, split: Split) -> None:
    """Raise Unsupported unless at least two categories can be both trained on and tested."""
    units = gaze.participant if split == "subject" else gaze.stimulus
    pairs = np.unique(units * len(gaze.categories) + gaze.label)
    if (np.bincount(pairs % len(gaze.categories)) > 1).sum() < 2:
        need = "were each seen by two participants" if split == "subject" else "each have two stimuli"
        raise Unsupported(f"The split by {split} needs at least two categories that {need}.")


def _stimulus_folds(category: np.ndarray, seed: int) -> np.ndarray:
    """Dealing goes on from one category to the next, so that the folds are even as a whole too."""
    dealt = np.lexsort((np.random.default_rng(seed).random(len(category)), category))
    return np.argsort(dealt) % STIMULUS_FOLDS

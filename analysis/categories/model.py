"""What a model of categories must do."""

from collections.abc import Sequence
from typing import Protocol, Self

import numpy as np

from sketchgaze.analysis.categories.folds import Fold, Split
from sketchgaze.analysis.maps.viewings import Scanpaths, Viewings


class CategoryModel(Protocol):
    """The constructor only stores a seed. Columns are the categories of the fitted gaze."""

    def fit(self, gaze: Viewings) -> Self:
        """Learn from `gaze`, and forget any earlier fit."""

    def scores(self, folds: Sequence[Fold], split: Split) -> list[dict[bool, np.ndarray]]:
        """For each fold, without durations and (if the fitted gaze has them) with: (test viewings, categories).

        Nothing that a fold leaves out bears on its scores. A category with nothing left scores −∞.
        """

    def probabilities(self, paths: Scanpaths, splits: Sequence[Split]) -> np.ndarray:
        """(viewings, categories), calibrated on training viewings that are held out by each of `splits`."""

"""From predictions to rates, their intervals and their tests."""

import math
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from sketchgaze.analysis.categories.validation import NO_GUESS, Split
from sketchgaze.analysis.maps.shuffles import labellings
from sketchgaze.analysis.maps.viewings import Viewings
from sketchgaze.analysis.stats.resampling import PERMUTATIONS, permutation_p
from sketchgaze.analysis.stats.weighted import CROSS_VALIDATED, ONE_CATEGORY, Sample


class Rates:
    """Scores any model's predictions for the viewings of `viewings`, with the same permutations.

    `correct` says of each viewing whether its category was predicted, or in what share of several tries.
    """

    def __init__(self, viewings: Viewings, seed: int) -> None:
        self.viewings, self.seed, self.chance = viewings, seed, 1 / len(viewings.categories)
        _, cell, counts = np.unique(
            viewings.participant * len(viewings.categories) + viewings.label, return_inverse=True, return_counts=True
        )
        self.weight = 1 / counts[cell] / np.bincount(viewings.label, 1 / counts[cell])[viewings.label]
        """Each viewing's share of its category, such that a participant counts once in each that they saw."""

    @cached_property
    def sample(self) -> Sample:
        """For the mean over categories."""
        return Sample(self.viewings.participant, self.viewings.stimulus, self.weight)

    def of(self, correct: np.ndarray) -> np.ndarray:
        """Each category's rate."""
        label = self.viewings.label
        return np.bincount(label, self.weight * correct) / np.bincount(label, self.weight)

    def by_category(self, predicted: np.ndarray, split: Split) -> pd.DataFrame:
        """`n` counts what the split holds out: participants or stimuli.

        By the luck of its training stimuli, a model names some categories often, whatever it is shown. More viewers do
        not average that out, so how much the categories differ in being named wrongly widens each interval.
        """
        viewings, count = self.viewings, len(self.viewings.categories)
        wrong = (predicted != viewings.label) & (predicted != NO_GUESS)
        named_wrongly = np.bincount(predicted[wrong], self.weight[wrong], count) / (count - 1)
        luck = stdtrit(count - 1, 0.975) * named_wrongly.std(ddof=1)
        found = self._of_each_category.rate(predicted == viewings.label, ONE_CATEGORY)
        below, above = np.hypot([found.value - found.ci_low, found.ci_high - found.value], luck)
        ends = {"ci_low": np.maximum(found.value - below, 0), "ci_high": np.minimum(found.value + above, 1)}
        held_out = pd.Series(viewings.participant if split == "subject" else viewings.stimulus)
        columns = {"category": viewings.categories, "rate": found.value, "chance": self.chance} | ends
        return pd.DataFrame(columns | {"n": held_out.groupby(viewings.label).nunique()})

    def confusion(self, predicted: np.ndarray) -> pd.DataFrame:
        """`share` weighs viewings as the rates do, so its diagonal is the rates."""
        names, label, guessed = self.viewings.categories, self.viewings.label, predicted != NO_GUESS
        cells, cell, counts = np.unique(
            (label * len(names) + predicted)[guessed], return_inverse=True, return_counts=True
        )
        true, said = np.divmod(cells, len(names))
        share = np.bincount(cell, self.weight[guessed])
        return pd.DataFrame({"category": names[true], "predicted": names[said], "viewings": counts, "share": share})

    def p_permutation(self, predicted: np.ndarray) -> float:
        """How often the predictions fit shuffled labels as well as the true ones, each category counting equally."""
        viewings, guessed = self.viewings, predicted != NO_GUESS
        weight = 1 / (np.bincount(viewings.stimulus)[viewings.stimulus] * np.bincount(viewings.category)[predicted])
        fit = np.zeros((len(viewings.stimuli), len(viewings.categories)), np.float32)
        np.add.at(fit, (viewings.stimulus[guessed], predicted[guessed]), weight[guessed].astype(np.float32))
        totals = np.zeros(1 + PERMUTATIONS)
        for row, labels in zip(fit, self._labels_of_stimuli, strict=True):
            totals += row.take(labels)
        # The shuffles hold the predictions fixed, as the jackknife does, and so miss the same part of the variance.
        centre = totals[1:].mean()
        return permutation_p(totals[0], centre + math.sqrt(CROSS_VALIDATED) * (totals[1:] - centre))

    @cached_property
    def _of_each_category(self) -> Sample:
        return Sample(self.viewings.participant, self.viewings.stimulus, self.weight, self.viewings.label)

    @cached_property
    def _labels_of_stimuli(self) -> np.ndarray:
        return np.ascontiguousarray(labellings(self.viewings, PERMUTATIONS, self.seed).T)

"""From predictions to rates, their intervals and their test against chance."""

import math
from functools import cache, cached_property, partial

import numpy as np
import pandas as pd
from scipy import sparse

from sketchgaze.analysis.categories.validation import NO_GUESS, Split
from sketchgaze.analysis.maps.viewings import Viewings
from sketchgaze.analysis.stats.resampling import PERMUTATIONS, percentile_intervals, permutation_p, resampling_counts


class Rates:
    """Scores any model's predictions for the viewings of `viewings`, with the same resamples and permutations."""

    def __init__(self, viewings: Viewings, seed: int) -> None:
        self.viewings, self.seed, self.chance = viewings, seed, 1 / len(viewings.categories)
        _, cell, counts = np.unique(
            viewings.participant * len(viewings.categories) + viewings.label, return_inverse=True, return_counts=True
        )
        self._weight = 1 / counts[cell]
        """Of each viewing, such that a participant counts once in each category that they saw."""
        self._resampling_counts = cache(partial(resampling_counts, seed=seed))

    def of(self, predicted: np.ndarray) -> np.ndarray:
        """Each category's rate."""
        label = self.viewings.label
        return np.bincount(label, self._weight * (predicted == label)) / np.bincount(label, self._weight)

    def with_intervals(self, predicted: np.ndarray, split: Split) -> tuple[pd.DataFrame, dict[str, float]]:
        """A row for each category, and their mean. What the split holds out, participants or stimuli, is resampled."""
        viewings, rate = self.viewings, self.of(predicted)
        unit = viewings.participant if split == "subject" else viewings.stimulus
        seen = self._by_unit(self._weight, unit)
        right = self._by_unit(self._weight * (predicted == viewings.label), unit)
        counts = self._resampling_counts(seen.shape[1])
        totals = (seen @ counts).astype(float)
        resampled = right @ counts / np.where(totals > 0, totals, np.nan)
        units = (seen > 0).sum(axis=1)
        low, high = np.where(units > 1, percentile_intervals(resampled), np.nan)
        mean_low, mean_high = percentile_intervals(np.nanmean(resampled, axis=0)[None])[:, 0]
        if seen.shape[1] < 2:
            mean_low = mean_high = np.nan
        columns = {"rate": rate, "chance": self.chance, "ci_low": low, "ci_high": high, "n": units}
        summary = {"mean_rate": rate.mean(), "ci_low": mean_low, "ci_high": mean_high, "median_rate": np.median(rate)}
        return pd.DataFrame({"category": viewings.categories} | columns), summary | {"chance": self.chance}

    def confusion(self, predicted: np.ndarray) -> pd.DataFrame:
        """`share` weighs viewings as the rates do, so its diagonal is the rates."""
        names, label, guessed = self.viewings.categories, self.viewings.label, predicted != NO_GUESS
        cells, cell, counts = np.unique(
            (label * len(names) + predicted)[guessed], return_inverse=True, return_counts=True
        )
        true, said = np.divmod(cells, len(names))
        share = np.bincount(cell, self._weight[guessed]) / np.bincount(label, self._weight)[true]
        return pd.DataFrame({"category": names[true], "predicted": names[said], "viewings": counts, "share": share})

    def p_permutation(self, predicted: np.ndarray) -> float:
        """How often the predictions fit shuffled labels as well as the true ones, each category counting equally."""
        viewings, guessed = self.viewings, predicted != NO_GUESS
        weight = 1 / (np.bincount(viewings.stimulus)[viewings.stimulus] * np.bincount(viewings.category)[predicted])
        fit = np.zeros((len(viewings.stimuli), len(viewings.categories)), np.float32)
        np.add.at(fit, (viewings.stimulus[guessed], predicted[guessed]), weight[guessed].astype(np.float32))
        totals = np.zeros(1 + PERMUTATIONS)
        for row, labels in zip(fit, self._labellings, strict=True):
            totals += row.take(labels)
        # Two viewings each train the other's prediction. With predictions held fixed the shuffles miss that second
        # link, which can double the variance; widening them by √2 allows for it.
        return permutation_p(totals[0], totals[1:].mean() + math.sqrt(2) * (totals[1:] - totals[1:].mean()))

    @cached_property
    def _labellings(self) -> np.ndarray:
        """(stimuli, 1 + PERMUTATIONS): the true labels, then shuffles among stimuli that have the same viewers."""
        viewings, rng = self.viewings, np.random.default_rng(self.seed)
        viewers = np.split(viewings.participant[viewings.viewer_runs[:-1]], np.cumsum(viewings.viewers)[:-1])
        block = pd.factorize(np.array([people.tobytes() for people in viewers], object))[0]
        block[np.bincount(block)[block] == 1] = -1
        labels = np.tile(
            viewings.category.astype(np.min_scalar_type(len(viewings.categories)))[:, None], 1 + PERMUTATIONS
        )
        for stimuli in pd.Series(block).groupby(block).indices.values():
            labels[stimuli, 1:] = rng.permuted(np.ascontiguousarray(labels[stimuli, 1:].T), axis=1).T
        return labels

    def _by_unit(self, weight: np.ndarray, unit: np.ndarray) -> sparse.csc_array:
        shape = len(self.viewings.categories), unit.max() + 1
        return sparse.csc_array((weight.astype(np.float32), (self.viewings.label, unit)), shape=shape)

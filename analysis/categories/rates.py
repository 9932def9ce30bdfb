"""From predictions to rates, their intervals and their test against chance."""

import math
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from sketchgaze.analysis.categories.folds import Split
from sketchgaze.analysis.maps.viewings import Viewings
from sketchgaze.analysis.stats.resampling import PERMUTATIONS, percentile_intervals, permutation_p, resampling_counts

_STIMULI_AT_ONCE = 2048


class Rates:
    """Scores any model's predictions for the viewings of `gaze`, with the same resamples and permutations."""

    def __init__(self, gaze: Viewings, seed: int) -> None:
        self.gaze, self.seed, self.chance = gaze, seed, 1 / len(gaze.categories)
        _, cell, viewings = np.unique(
            gaze.participant * len(gaze.categories) + gaze.label, return_inverse=True, return_counts=True
        )
        self._weight = 1 / viewings[cell]
        """Each participant counts once in each category that they saw."""
        self._resamples: dict[Split, tuple[np.ndarray, np.ndarray]] = {}

    def of(self, predicted: np.ndarray) -> np.ndarray:
        label = self.gaze.label
        return np.bincount(label, self._weight * (predicted == label)) / np.bincount(label, self._weight)

    def with_intervals(self, predicted: np.ndarray, split: Split) -> tuple[pd.DataFrame, dict[str, float]]:
        """A row for each category, and their mean. What the split holds out, participants or stimuli, is resampled."""
        gaze, rate = self.gaze, self.of(predicted)
        unit = gaze.participant if split == "subject" else gaze.stimulus
        seen = self._by_unit(self._weight, unit)
        if split not in self._resamples:
            counts = resampling_counts(seen.shape[1], self.seed)
            totals = _resampled(seen, counts)
            self._resamples[split] = counts, np.where(totals > 0, totals, np.nan)
        counts, totals = self._resamples[split]
        resampled = _resampled(self._by_unit(self._weight * (predicted == gaze.label), unit), counts) / totals
        units = (seen > 0).sum(axis=1)
        low, high = np.where(units > 1, percentile_intervals(resampled), np.nan)
        mean_low, mean_high = percentile_intervals(np.nanmean(resampled, axis=0)[None])[:, 0]
        if seen.shape[1] < 2:
            mean_low = mean_high = np.nan
        columns = {"rate": rate, "chance": self.chance, "ci_low": low, "ci_high": high, "n": units}
        summary = {"mean_rate": rate.mean(), "ci_low": mean_low, "ci_high": mean_high, "median_rate": np.median(rate)}
        return pd.DataFrame({"category": gaze.categories} | columns), summary | {"chance": self.chance}

    def confusion(self, predicted: np.ndarray) -> pd.DataFrame:
        """`share` weighs viewings as the rates do, so its diagonal is the rates."""
        names, label, guessed = self.gaze.categories, self.gaze.label, predicted >= 0
        cells, cell, viewings = np.unique(
            (label * len(names) + predicted)[guessed], return_inverse=True, return_counts=True
        )
        true, said = np.divmod(cells, len(names))
        share = np.bincount(cell, self._weight[guessed]) / np.bincount(label, self._weight)[true]
        return pd.DataFrame({"category": names[true], "predicted": names[said], "viewings": viewings, "share": share})

    def p_permutation(self, predicted: np.ndarray) -> float:
        """How often the predictions fit shuffled labels as well as the true ones, each category counting equally."""
        gaze, guessed = self.gaze, predicted >= 0
        weight = 1 / (np.bincount(gaze.stimulus)[gaze.stimulus] * np.bincount(gaze.category)[predicted])
        fit = np.zeros((len(gaze.stimuli), len(gaze.categories)), np.float32)
        np.add.at(fit, (gaze.stimulus[guessed], predicted[guessed]), weight[guessed].astype(np.float32))
        totals = np.zeros(1 + PERMUTATIONS)
        for row, labels in zip(fit, self._labellings, strict=True):
            totals += row.take(labels)
        # Two viewings each train the other's prediction. With predictions held fixed the shuffles miss that second
        # link, which can double the variance; widening them by √2 allows for it.
        return permutation_p(totals[0], totals[1:].mean() + math.sqrt(2) * (totals[1:] - totals[1:].mean()))

    @cached_property
    def _labellings(self) -> np.ndarray:
        """(stimuli, 1 + PERMUTATIONS): the true labels, then shuffles among stimuli that have the same viewers."""
        gaze, rng = self.gaze, np.random.default_rng(self.seed)
        viewers = np.split(gaze.participant[gaze.viewer_runs[:-1]], np.cumsum(gaze.viewers)[:-1])
        block = pd.factorize(np.array([people.tobytes() for people in viewers], object))[0]
        block[np.bincount(block)[block] == 1] = -1
        labels = np.tile(gaze.category.astype(np.min_scalar_type(len(gaze.categories)))[:, None], 1 + PERMUTATIONS)
        for stimuli in pd.Series(block).groupby(block).indices.values():
            labels[stimuli, 1:] = rng.permuted(np.ascontiguousarray(labels[stimuli, 1:].T), axis=1).T
        return labels

    def _by_unit(self, weight: np.ndarray, unit: np.ndarray) -> sparse.csc_array:
        shape = len(self.gaze.categories), unit.max() + 1
        return sparse.csc_array((weight.astype(np.float32), (self.gaze.label, unit)), shape=shape)


def _resampled(by_unit: sparse.csc_array, counts: np.ndarray) -> np.ndarray:
    pieces = (slice(first, first + _STIMULI_AT_ONCE) for first in range(0, len(counts), _STIMULI_AT_ONCE))
    return np.asarray(sum(by_unit[:, some] @ counts[some].astype(np.float32) for some in pieces), float)

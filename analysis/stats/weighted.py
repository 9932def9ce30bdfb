"""Weighted means of scores, with participants and stimuli as crossed random samples.

A score may belong to a pair of viewings, as their similarity does. Leaving out a participant or a stimulus then leaves
out every pair that it is in.
"""

from collections.abc import Iterator
from dataclasses import fields
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.special import stdtr

from sketchgaze.analysis.stats.crossed import wilson
from sketchgaze.analysis.stats.design import Design
from sketchgaze.analysis.stats.jackknife import FEWEST_UNITS, Estimate, Variance, crossed_estimate, jackknife_variance

CROSS_VALIDATED = 1.5**2
"""What a variance is multiplied by if its scores are cross-validated predictions.

A jackknife of fixed predictions sees each viewing as a test and misses it as training for the others. Where there is
little to learn, the second role adds as much variance as the first. The rest is a margin.
"""
ONE_CATEGORY = 3
"""The same for one category's score, which also varies with the answer that a trained model happens to favour."""


class _Units(NamedTuple):
    """The participants, the stimuli or the viewers of each group. One that is in two groups has two entries."""

    group: np.ndarray
    code: np.ndarray
    members: csr_array
    """(entries, scores): which scores each entry has a part in."""
    shared: np.ndarray
    """Which scores belong to two entries."""

    @classmethod
    def of(cls, codes: np.ndarray, group: np.ndarray) -> "_Units":
        distinct = codes != codes[0]
        shared = distinct.any(axis=0)
        distinct[0] = True
        score, count = np.nonzero(distinct)[1], codes.max() + 1
        entry, keys = pd.factorize(group[score] * count + codes[distinct], sort=True)
        return cls(keys // count, keys % count, csr_array((np.ones(len(score)), (entry, score))), shared)


class Sample:
    """Where some scores come from. Each of `group`, numbered from 0 without gaps, has a mean of its own.

    `participant` and `stimulus` are whole numbers from 0: one for each score, or (2, scores) for pairs.
    """

    def __init__(
        self, participant: ArrayLike, stimulus: ArrayLike, weight: ArrayLike = 1.0, group: ArrayLike = 0
    ) -> None:
        people, stimuli = np.atleast_2d(participant).astype(np.int64), np.atleast_2d(stimulus).astype(np.int64)
        self._grouped = np.ndim(group) > 0
        self._group = np.broadcast_to(group, people.shape[1]).astype(np.int64)
        weights = np.broadcast_to(weight, people.shape[1])
        self._share = weights / np.bincount(self._group, weights)[self._group]
        viewers = people * (stimuli.max() + 1) + stimuli
        self._units = [_Units.of(codes, self._group) for codes in (people, stimuli, viewers)]

    def mean(self, scores: ArrayLike, inflation: float = 1) -> Estimate:
        """Numbers or, with groups, arrays. The variance is multiplied by `inflation`."""
        return self._as_given(self._means(scores, inflation))

    @np.errstate(divide="ignore", invalid="ignore")
    def rate(self, scores: ArrayLike, inflation: float = CROSS_VALIDATED) -> Estimate:
        """The `mean` of scores from 0 to 1, with Wilson's interval, which stays between them."""
        found, (means, pull) = self._means(scores, inflation), self._pulls(scores)
        people, stimuli, _ = (np.bincount(units.group) for units in self._units)
        # A few successes that happen to weigh little seem steady. The variance of independent scores is a floor.
        independent = np.bincount(self._group, pull**2 / self._share) * np.bincount(self._group, self._share**2)
        # Where every score is the same, nothing shows that the viewings of one stimulus are independent.
        count = np.where(np.isnan(found.se), stimuli, means * (1 - means) / independent / inflation)
        return self._as_given(wilson(found, np.where(np.minimum(people, stimuli) < FEWEST_UNITS, np.nan, count)))

    def p_above(self, scores: ArrayLike, inflation: float = 1) -> float:
        """That the mean of a sample without groups is above 0, one-sided."""
        found = self.mean(scores, inflation)
        people, stimuli, _ = (len(units.code) for units in self._units)
        if min(people, stimuli) >= FEWEST_UNITS and np.ptp(scores) < 1e-12:  # No variance, so a sign test of stimuli.
            return 0.5**stimuli if found.value > 1e-12 else 1.0
        return stdtr(found.df, -found.value / found.se)

    def difference(self, scores: ArrayLike, design: Design, inflation: float = 1) -> Estimate:
        """The mean of group 1 less that of group 0. `design` says whether participants and stimuli have both."""
        means, pull = self._pulls(scores)
        within = design.participants.within, design.stimuli.within, True
        variances = []
        for (units, changes, sizes), has_both in zip(self._without_each(pull), within, strict=True):
            unit, sign = np.unique(units.code, return_inverse=True)[1], 2 * units.group - 1
            groups = None if has_both else np.bincount(unit, sign * sizes) > 0
            variance = jackknife_variance(np.bincount(unit, sign * changes), groups, np.bincount(unit, sizes))
            variances.append(_counted_once(variance, (pull**2 * units.shared).sum(), inflation))
        return crossed_estimate(means[1] - means[0], *variances)

    def _means(self, scores: ArrayLike, inflation: float) -> Estimate:
        means, pull = self._pulls(scores)
        variances = []
        for units, changes, sizes in self._without_each(pull):
            # A column for each group, with only its own units, keeps the memory linear.
            place = np.arange(len(changes)) - np.searchsorted(units.group, units.group)
            table = np.full((2, place.max() + 1, len(means)), np.nan)
            table[:, place, units.group] = changes, sizes
            twice = np.bincount(self._group, pull**2 * units.shared)
            variances.append(_counted_once(jackknife_variance(table[0], sizes=table[1]), twice, inflation))
        return crossed_estimate(means, *variances)

    def _as_given(self, found: Estimate) -> Estimate:
        return found if self._grouped else of_group(found, 0)

    def _pulls(self, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Each group's mean, and how far each score pulls it up."""
        values = np.asarray(scores, float)
        # Shares sum to 1 only up to rounding, which must not move a rate of 1.
        means = np.bincount(self._group, self._share * values).round(12)
        return means, self._share * (values - means[self._group])

    def _without_each(self, pull: np.ndarray) -> Iterator[tuple[_Units, np.ndarray, np.ndarray]]:
        """How each entry's group's mean changes without it, and its share of that group."""
        for units in self._units:
            sizes = units.members @ self._share
            remaining = 1 - sizes
            changes = np.divide(-units.members @ pull, remaining, np.full(len(sizes), np.inf), where=remaining > 1e-9)
            yield units, changes, sizes


def of_group(estimate: Estimate, group: int) -> Estimate:
    return Estimate(*(getattr(estimate, field.name)[group] for field in fields(estimate)))


def interval(estimate: Estimate, prefix: str = "") -> dict[str, float]:
    """As the columns of a table."""
    return {f"{prefix}ci_low": estimate.ci_low, f"{prefix}ci_high": estimate.ci_high}


def _counted_once(variance: Variance, twice: np.ndarray, inflation: float) -> Variance:
    """A pair's own noise shows when either of its two units is left out. It is at most half of what they show."""
    return Variance(inflation * np.maximum(variance.value - twice, variance.value / 2), variance.df)

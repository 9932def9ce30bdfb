"""Means and differences of viewings, with participants and stimuli as crossed random samples.

Values have a row for each viewing. Further axes, such as time, are estimated place by place. NaN is missing.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from sketchgaze.analysis.stats.design import Design, Factor
from sketchgaze.analysis.stats.jackknife import Estimate, Variance, crossed_estimate, jackknife_variance

_MOST_SWEEPS = 500
_TINY = 1e-9


@np.errstate(divide="ignore", invalid="ignore")
def mean(values: ArrayLike, participant: ArrayLike, stimulus: ArrayLike) -> Estimate:
    """The mean over viewings. If all values are 0 or 1, the interval is Wilson's, which stays between them."""
    given = np.asarray(values, float)
    known = ~np.isnan(given)
    filled = np.where(known, given, 0)
    total, count = filled.sum(axis=0), known.sum(axis=0)
    people, stimuli = Factor.of(participant), Factor.of(stimulus)
    variances = []
    for units in (people, stimuli, people.crossed_with(stimuli)):
        sizes = units.sums(known)
        variances.append(jackknife_variance((total - units.sums(filled)) / (count - sizes), sizes=sizes))
    estimate = crossed_estimate(total / count, *variances)
    if not ((filled == 0) | (filled == 1)).all():
        return estimate
    return wilson(estimate, count + 0 * (variances[0].value + variances[1].value))


def wilson(share: Estimate, count: np.ndarray) -> Estimate:
    """For as many independent viewings as would give the same standard error. `count` is NaN if units are too few."""
    spread = share.value * (1 - share.value)
    effective = np.where(spread > 0, np.minimum(spread / share.se**2, count), count)
    pull = stdtrit(np.where(spread > 0, share.df, count - 1), 0.975) ** 2 / effective
    centre, reach = (share.value + pull / 2) / (1 + pull), np.sqrt(pull * spread + pull**2 / 4) / (1 + pull)
    return replace(
        share, ci_low=np.clip(centre - reach, 0, share.value), ci_high=np.clip(centre + reach, share.value, 1)
    )


def difference(values: ArrayLike, design: Design) -> Estimate:
    """Level minus reference. `values` has a row for every viewing that was given to `design_of`."""
    return centre(values, design).difference()


@dataclass(frozen=True)
class Centred:
    """The compared viewings, less the mean of each participant and stimulus that has both levels."""

    design: Design
    weights: np.ndarray
    """0 where the value is missing."""
    level: np.ndarray
    values: np.ndarray

    @cached_property
    def pull(self) -> np.ndarray:
        """How hard each viewing's value pulls the difference up."""
        return self.weights * self.level

    @np.errstate(divide="ignore", invalid="ignore")
    def difference(self) -> Estimate:
        """The weighted least-squares slope of the values on the level, with its jackknife in closed form."""
        people, stimuli, cells = self.design.participants, self.design.stimuli, self.design.cells
        information = (self.pull * self.level).sum(axis=0)
        slope = np.where(information > _TINY, (self.pull * self.values).sum(axis=0) / information, np.nan)
        residuals = self.values - slope * self.level
        inflations = [self._inflation(other) for other in (stimuli, people)]
        cell_noise = (cells.sums(self.pull * residuals) / information) ** 2 * inflations[0] * inflations[1]
        noise = cell_noise.sum(axis=0)

        # A small level in which a rare response never occurs seems free of noise. The pooled noise is a floor.
        known = self.weights > 0
        fitted = sum((own.sums(known) > 0).sum(axis=0) for own in (people, stimuli) if own.within)
        noise_df = np.maximum(known.sum(axis=0) - np.maximum(fitted, 2), 1)
        pooled = (known * residuals**2).sum(axis=0) / noise_df * (self.pull**2).sum(axis=0) / information**2
        lacking = np.maximum(pooled - noise, 0)

        variances = []
        for own, other, inflation in zip((people, stimuli), (stimuli, people), inflations, strict=True):
            value, df = self._jackknife(own, other, residuals)
            variances.append(Variance(value - (cell_noise * (inflation - 1)).sum(axis=0) + lacking, df))
        return crossed_estimate(slope, variances[0], variances[1], Variance(noise + lacking, noise_df))

    def _jackknife(self, own: Factor, other: Factor, residuals: np.ndarray) -> Variance:
        """Without one of `own`, the means that were taken off the remaining viewings move too."""
        shift = self._shift(self.design.cells, other) if other.within else self._shift(own, _all_in_one(own.codes))
        moved = self.pull + self.weights * shift
        sizes = own.sums(moved * self.level)
        remaining = (self.pull * self.level).sum(axis=0) - sizes
        changes = np.where(remaining > _TINY, -own.sums(moved * residuals) / remaining, np.nan)
        return jackknife_variance(changes, self.design.groups(own), np.where(sizes > _TINY, sizes, 0))

    def _shift(self, blocks: Factor, centred_in: Factor) -> np.ndarray:
        """For each viewing, how far the mean level of its unit in `centred_in` falls once its block is left out."""
        others = centred_in.sums(self.weights)[centred_in.codes] - blocks.sums(self.weights)[blocks.codes]
        return blocks.sums(self.pull)[blocks.codes] / np.where(others > _TINY, others, np.inf)

    def _inflation(self, other: Factor) -> np.ndarray:
        """How many times the jackknife counts each cell's noise: twice, if its stimulus has just one other viewer."""
        if not other.within:
            return np.ones(1)
        cells = self.design.cells
        own = np.maximum(cells.sums(self.pull * self.level), _TINY)
        return 1 + cells.sums(self.pull * self._shift(cells, other)) / own


def centre(values: ArrayLike, design: Design) -> Centred:
    given = np.asarray(values)[design.rows].astype(float)
    known, column = ~np.isnan(given), (-1, *[1] * (given.ndim - 1))
    # If nothing is missing, one column of weights and levels serves all.
    weights = design.weights.reshape(column) * (1 if known.all() else known)
    factors = [own for own in (design.participants, design.stimuli) if own.within] or [_all_in_one(design.rows)]
    level = _without_means(design.is_level.reshape(column), weights, factors)
    return Centred(design, weights, level, _without_means(np.where(known, given, 0), weights, factors))


def _all_in_one(viewings: np.ndarray) -> Factor:
    return Factor(np.zeros(len(viewings), int))


def _without_means(values: np.ndarray, weights: np.ndarray, factors: list[Factor]) -> np.ndarray:
    """Taking off one factor's means disturbs the other's where the design is unbalanced, so the two take turns."""
    totals = [np.maximum(own.sums(weights), _TINY) for own in factors]
    rounding = _TINY * np.abs(values).max(axis=0)
    for _ in range(_MOST_SWEEPS):
        for own, total in zip(factors, totals, strict=True):
            values = values - (own.sums(weights * values) / total)[own.codes]
        if (np.abs(factors[0].sums(weights * values) / totals[0]) <= rounding).all():
            break
    return np.where(np.abs(values) > 100 * rounding, values, 0)

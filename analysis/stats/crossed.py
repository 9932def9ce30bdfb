"""Means and differences of viewings, with participants and stimuli as crossed random samples.

Values have a row for each viewing. Further axes, such as time, are estimated place by place. NaN is missing.
"""

from dataclasses import dataclass, replace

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
    return _wilson(estimate, count + 0 * (variances[0].value + variances[1].value))


def _wilson(share: Estimate, count: np.ndarray) -> Estimate:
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
    """The compared viewings, less the mean of each participant and stimulus that has both levels. Missing is 0."""

    design: Design
    known: np.ndarray
    level: np.ndarray
    values: np.ndarray

    @np.errstate(divide="ignore", invalid="ignore")
    def difference(self) -> Estimate:
        """The least-squares slope of the values on the level, with its jackknife in closed form."""
        people, stimuli = self.design.participants, self.design.stimuli
        information = (self.level**2).sum(axis=0)
        slope = np.where(information > _TINY, (self.level * self.values).sum(axis=0) / information, np.nan)
        residuals = self.values - slope * self.level
        cells = people.crossed_with(stimuli)
        inflations = [self._inflation(cells, other) for other in (stimuli, people)]
        cell_noise = (cells.sums(self.level * residuals) / information) ** 2 * inflations[0] * inflations[1]
        noise = cell_noise.sum(axis=0)
        # A small level in which a rare response never occurs seems free of noise. The pooled noise is a floor.
        fitted = 1 + max(
            1, sum((own.sums(self.known) > 0).sum(axis=0).max() for own in (people, stimuli) if own.within)
        )
        noise_df = np.maximum(self.known.sum(axis=0) - fitted, 1)
        lacking = np.maximum((residuals**2).sum(axis=0) / noise_df / information - noise, 0)
        variances = []
        for own, other, inflation in zip((people, stimuli), (stimuli, people), inflations, strict=True):
            value, df = self._jackknife(own, other, residuals)
            variances.append(Variance(value - (cell_noise * (inflation - 1)).sum(axis=0) + lacking, df))
        return crossed_estimate(slope, variances[0], variances[1], Variance(noise + lacking, noise_df))

    def _jackknife(self, own: Factor, other: Factor, residuals: np.ndarray) -> Variance:
        """Without one unit, the means that were taken off the remaining viewings move too."""
        centred_in = other if other.within else Factor(np.zeros_like(other.codes))
        blocks = own.crossed_with(centred_in)
        shift = self._shift(blocks, centred_in)
        pull, sizes = (own.sums((self.level + shift) * part) for part in (residuals, self.level))
        remaining = (self.level**2).sum(axis=0) - sizes
        changes = np.where(remaining > _TINY, -pull / remaining, np.nan)
        return jackknife_variance(changes, self.design.groups(own), np.where(sizes > _TINY, sizes, 0))

    def _shift(self, blocks: Factor, centred_in: Factor) -> np.ndarray:
        """For each viewing, how far the mean level of its unit in `centred_in` falls once its block is left out."""
        others = centred_in.sums(self.known)[centred_in.codes] - blocks.sums(self.known)[blocks.codes]
        return blocks.sums(self.level)[blocks.codes] / np.maximum(others, 1)

    def _inflation(self, cells: Factor, other: Factor) -> np.ndarray:
        """How many times the jackknife counts each cell's noise: twice, if its stimulus has just one other viewer."""
        if not other.within:
            return np.ones(1)
        own = cells.sums(self.level**2)
        return 1 + cells.sums(self.level * self._shift(cells, other)) / np.maximum(own, _TINY)


def centre(values: ArrayLike, design: Design) -> Centred:
    given = np.asarray(values, float)[design.rows]
    known = ~np.isnan(given)
    given = np.where(known, given, 0)
    column = (-1, *[1] * (given.ndim - 1))
    # If nothing is missing, one column of levels serves all.
    weights = np.ones(len(given)).reshape(column) if known.all() else known.astype(float)
    factors = [own for own in (design.participants, design.stimuli) if own.within]
    factors = factors or [Factor(np.zeros(len(given), int))]
    level = _without_means(design.is_level.reshape(column) * weights, weights, factors)
    return Centred(design, weights, level, _without_means(given, weights, factors))


def _without_means(values: np.ndarray, known: np.ndarray, factors: list[Factor]) -> np.ndarray:
    """Taking off one factor's means disturbs the other's where the design is unbalanced, so the two take turns."""
    counts = [np.maximum(own.sums(known), 1) for own in factors]
    size = np.abs(values).max(axis=0)
    for _ in range(_MOST_SWEEPS):
        for own, count in zip(factors, counts, strict=True):
            values = values - (own.sums(values) / count)[own.codes] * known
        if (np.abs(factors[0].sums(values) / counts[0]) <= _TINY * size).all():
            break
    return np.where(np.abs(values) > 100 * _TINY * size, values, 0)

"""Intervals and p-values for any statistic, with participants and stimuli as crossed random samples.

The caller computes the statistic without each participant, without each stimulus and, if it can, without each viewing.
Arrays may have further axes after the first, such as time, and each place on them is treated alone.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

FEWEST_UNITS = 3
"""Two participants, or two stimuli, say too little about how others would differ."""

# Units that happen to agree must not hide the noise of single viewings. Up to this many degrees of freedom their
# variance is held at that noise. With more it can be trusted further, and so high a floor would only cost power.
_FEW_DF, _LOWEST_FLOOR = 10, 0.7
# A variance that is held at a floor varies about a third as much as one that is free.
_SHARE_AT_FLOOR = 1 / 3


class Variance(NamedTuple):
    value: Any
    df: Any


@dataclass(frozen=True)
class Estimate:
    """Numbers, or arrays of one shape. All but `value` are NaN where the data cannot say how it would vary."""

    value: Any
    se: Any
    df: Any
    ci_low: Any
    ci_high: Any

    @property
    def p(self) -> Any:
        """Two-sided, against 0."""
        return 2 * stdtr(self.df, -np.abs(self.value / self.se))


@np.errstate(divide="ignore", invalid="ignore")
def jackknife_variance(
    left_out: ArrayLike, groups: ArrayLike | None = None, sizes: ArrayLike | None = None
) -> Variance:
    """The variance that one kind of unit gives a statistic, from its value without each unit in turn.

    NaN marks a unit that has no part in the statistic. `groups` labels units that were sampled apart, such as the
    people of two regimes. `sizes` says how much each unit counts, such as its viewings: if a few units hold most of
    the data, there are few degrees of freedom. A group with fewer than `FEWEST_UNITS` makes the variance NaN.
    """
    values = np.asarray(left_out, float)
    size = np.where(np.isnan(values), 0.0, (np.ones(values.shape).T * (1 if sizes is None else np.transpose(sizes))).T)
    labels = np.zeros(len(values)) if groups is None else np.asarray(groups)
    variances, dfs = [], []
    for members in (labels == label for label in np.unique(labels)):
        own, weight = values[members], size[members]
        count = (weight > 0).sum(axis=0)
        deviations = np.where(weight > 0, own - np.where(weight > 0, own, 0).sum(axis=0) / count, 0)
        variances.append(np.where(count < FEWEST_UNITS, np.nan, (deviations**2).sum(axis=0) * (count - 1) / count))
        dfs.append(np.maximum(weight.sum(axis=0) ** 2 / (weight**2).sum(axis=0) - 1, 1))
    if not variances:
        return Variance(np.nan, np.nan)
    variance, df = np.array(variances), np.array(dfs)
    # Welch's rule trusts a small group that happens to agree, so its result for equally varied units is a ceiling.
    return Variance(variance.sum(axis=0), np.fmin(_satterthwaite(variance, df), _satterthwaite(1 / (df + 1), df)))


@np.errstate(divide="ignore", invalid="ignore")
def crossed_estimate(
    value: ArrayLike, participants: Variance, stimuli: Variance, viewings: Variance | None = None
) -> Estimate:
    """`value` with its 95% interval, from the `jackknife_variance` of each kind of unit.

    The noise of single viewings is in both of the first two, so it is taken off once. Without `viewings` it is counted
    twice, which errs on the wide side. The variance never falls far below that noise, and so is never negative.
    """
    noise, noise_df = viewings or Variance(0.0, np.inf)
    # Single viewings also differ because their participants and stimuli do, which shows when either are few.
    shared = sum(
        np.maximum(own.value - noise, 0) / other.df for own, other in ((participants, stimuli), (stimuli, participants))
    )
    noise = np.maximum(noise - shared, 0)
    variance, unsteadiness = -noise, noise**2 / noise_df
    for own in (participants, stimuli):
        floor = noise * np.clip(_FEW_DF / own.df, _LOWEST_FLOOR, 1)
        floored = np.maximum(own.value, floor)
        variance = variance + floored
        unsteadiness = unsteadiness + floored**2 / own.df * np.where(own.value < floor, _SHARE_AT_FLOOR, 1)
    variance = np.maximum(variance, _LOWEST_FLOOR * noise)
    estimate = np.asarray(value, float)
    # What is left of a constant after rounding is no variance.
    se = np.where(variance > (1e-10 * estimate) ** 2, np.sqrt(variance), np.nan)
    df = np.where(np.isnan(se), np.nan, np.maximum(variance**2 / unsteadiness, 1))
    reach = stdtrit(df, 0.975) * se
    return Estimate(estimate[()], se[()], df[()], estimate - reach, estimate + reach)


def _satterthwaite(variances: np.ndarray, dfs: np.ndarray) -> np.ndarray:
    """The degrees of freedom of a sum of variances."""
    return variances.sum(axis=0) ** 2 / (variances**2 / dfs).sum(axis=0)

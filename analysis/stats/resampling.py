"""Seeded intervals, tests and effect sizes."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy  # `scipy.stats` is slow to import, and this way loads only in a process that uses it.
from numpy.typing import ArrayLike

RESAMPLES = 1000
PERMUTATIONS = 999
_VALUES_AT_ONCE = 2_000_000


def bootstrap_interval(
    values: ArrayLike, statistic: Callable[..., Any] = np.mean, seed: int = 0
) -> tuple[float, float]:
    """The 95% percentile interval of `statistic`, which must take `axis`.

    NaNs are left out. Fewer than two values give NaN, since one value says nothing of the spread.
    """
    known = np.asarray(values, dtype=float)
    known = known[~np.isnan(known)]
    if len(known) < 2:
        return np.nan, np.nan
    batch = max(1, _VALUES_AT_ONCE // len(known))
    found = scipy.stats.bootstrap([known], statistic, n_resamples=RESAMPLES, batch=batch, method="percentile", rng=seed)
    return float(found.confidence_interval.low), float(found.confidence_interval.high)


def resampling_counts(units: int, seed: int) -> np.ndarray:
    """(units, RESAMPLES): how often each unit is drawn in each bootstrap resample.

    With counts, one matrix product resamples every category at once, which SciPy's bootstrap cannot do.
    """
    rng = np.random.default_rng(seed)
    counts = np.empty((RESAMPLES, units), np.uint8)
    for resample in counts:
        resample[:] = np.bincount(rng.integers(units, size=units), minlength=units)
    return np.ascontiguousarray(counts.T)


def percentile_intervals(resampled: np.ndarray) -> np.ndarray:
    """(2, rows): the central 95% of each row, without its NaNs. `np.nanpercentile` is slow on many rows."""
    last = np.maximum((~np.isnan(resampled)).sum(axis=1) - 1, 0)
    places = np.stack([np.floor(0.025 * last), np.ceil(0.975 * last)]).astype(int)
    return np.sort(resampled, axis=1)[np.arange(len(resampled)), places]


def cohens_d(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """The mean of `first - second` over the SD of the differences (paired), and over the pooled SD of the two."""
    difference = first - second
    spreads = difference.std(ddof=1), math.sqrt((first.var(ddof=1) + second.var(ddof=1)) / 2)
    paired, pooled = (float(difference.mean() / spread) if spread > 1e-12 else np.nan for spread in spreads)
    return paired, pooled


def sign_test(above: int, below: int) -> float:
    """The one-sided chance of at least `above` of `above + below` fair coins."""
    return float(scipy.special.bdtrc(above - 1, above + below, 0.5))


def correlation(first: np.ndarray, second: np.ndarray, seed: int = 0) -> dict[str, float]:
    """Pearson's `r`, its 95% bootstrap interval over pairs, and a two-sided permutation `p`."""
    rng = np.random.default_rng(seed)
    r = float(_pearson(first, second))
    drawn = rng.integers(len(first), size=(RESAMPLES, len(first)))
    low, high = percentile_intervals(_pearson(first[drawn], second[drawn])[None])[:, 0]
    shuffled = _pearson(first, rng.permuted(np.tile(second, (PERMUTATIONS, 1)), axis=1))
    return {"r": r, "ci_low": low, "ci_high": high, "p": permutation_p(abs(r), np.abs(shuffled))}


def permutation_p(observed: float, shuffled: np.ndarray) -> float:
    """The share of arrangements, the observed one among them, that are at least as high."""
    return float((1 + (shuffled >= observed - 1e-9).sum()) / (1 + len(shuffled)))


def _pearson(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Along the last axis. A resample that does not vary gives NaN."""
    with warnings.catch_warnings(action="ignore", category=scipy.stats.DegenerateDataWarning):
        return scipy.stats.pearsonr(first, second, axis=-1).statistic

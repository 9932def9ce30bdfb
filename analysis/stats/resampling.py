"""Tests by permutation and by signs, and an effect size."""

import math

import numpy as np
import pandas as pd
from scipy.special import bdtrc

PERMUTATIONS = 999


def shuffled_within(labels: np.ndarray, block: np.ndarray, count: int, seed: int) -> np.ndarray:
    """(1 + count, labels): the true labels, and then shuffles that keep each in its block."""
    rng = np.random.default_rng(seed)
    arranged = np.tile(labels.astype(np.min_scalar_type(labels.max())), (1 + count, 1))
    for members in pd.Series(block).groupby(block).indices.values():
        arranged[1:, members] = rng.permuted(arranged[1:, members], axis=1)
    return arranged


def permutation_p(observed: float, shuffled: np.ndarray) -> float:
    """The share of arrangements, the observed one among them, that are at least as high."""
    return float((1 + (shuffled >= observed - 1e-6 * abs(observed) - 1e-9).sum()) / (1 + len(shuffled)))


def sign_test(above: int, below: int) -> float:
    """The one-sided chance of at least `above` of `above + below` fair coins."""
    return float(bdtrc(above - 1, above + below, 0.5))


def cohens_d(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """The mean of `first - second` over the SD of the differences (paired), and over the pooled SD of the two."""
    difference = first - second
    spreads = difference.std(ddof=1), math.sqrt((first.var(ddof=1) + second.var(ddof=1)) / 2)
    paired, pooled = (float(difference.mean() / spread) if spread > 1e-12 else np.nan for spread in spreads)
    return paired, pooled

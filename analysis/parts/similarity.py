"""How alike the part sequences of a category are (§VIII)."""

from itertools import pairwise

import numpy as np
from rapidfuzz.distance import LCSseq
from rapidfuzz.process import cdist, cpdist

from sketchgaze.analysis.parts.fixations import Labelled, random_stream
from sketchgaze.analysis.stats.resampling import bootstrap_interval

MOST_PAIRS = 50_000
RANDOM_SEQUENCES = 100
_RANDOM_SETS = 8


def similarities(first: list[str], second: list[str]) -> np.ndarray:
    """Needleman-Wunsch with match 1, mismatch 0 and gap 0, over the longer length. A letter stands for a part."""
    return cpdist(first, second, scorer=LCSseq.normalized_similarity, dtype=np.float64)


def similarity_summary(data: Labelled) -> dict[str, float]:
    """One row of `part_similarity`, for a category with at least two viewers."""
    sequences, rng = data.sequences, random_stream(data.seed, "similarity")
    lengths, count = sequences.fixations.lengths, len(sequences.fixations.starts)
    text = _spelled(sequences.part[None])[0]
    words = np.array([text[start:stop] for start, stop in pairwise([0, *np.cumsum(lengths)])], object)

    possible = count * (count - 1)
    pairs = np.arange(possible) if possible <= MOST_PAIRS else rng.choice(possible, MOST_PAIRS, replace=False)
    first, second = np.divmod(pairs, count - 1)
    second += second >= first
    # Someone who saw a stimulus twice is not compared with themselves.
    viewer = sequences.fixations.viewer[sequences.fixations.starts]
    first, second = (member[viewer[first] != viewer[second]] for member in (first, second))
    similarity = similarities(words[first].tolist(), words[second].tolist())
    common = np.rint(similarity * np.maximum(lengths[first], lengths[second]))
    z = _z_scores(words, first, lengths[second], common, np.arange(data.parts), rng)
    matched = _z_scores(words, first, lengths[second], common, sequences.part, rng)

    medians, intervals = dict[str, float](), dict[str, float]()
    for name, prefix, values in (
        ("similarity", "", similarity),
        ("z", "z_", z),
        ("z_frequency_matched", "z_frequency_matched_", matched),
    ):
        medians[f"median_{name}"], low, high = _median_of_pairs(values, first, second, data.seed[0])
        intervals |= {f"{prefix}ci_low": low, f"{prefix}ci_high": high}
    counts = {"n": count, "pairs": len(first), "pairs_sampled": possible > MOST_PAIRS}
    return medians | intervals | counts | {"pairs_without_z": int(np.count_nonzero(np.isnan(z) | np.isnan(matched)))}


def _spelled(parts: np.ndarray) -> list[str]:
    """Each row as a string."""
    return (parts + 1).astype(np.uint32).view(f"U{parts.shape[1]}").ravel().tolist()


def _z_scores(
    words: np.ndarray,
    first: np.ndarray,
    second_length: np.ndarray,
    common: np.ndarray,
    urn: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each pair's common length against that of its first sequence with random ones drawn from `urn`.

    The longer length divides the value, the mean and the SD alike, so it cancels. NaN where the SD is 0.
    """
    lengths, column = np.unique(second_length, return_inverse=True)
    mean, sd = np.empty((2, len(words), len(lengths)))
    # Several independent sets, so that the luck of one draw does not move the median.
    for start in range(min(_RANDOM_SETS, len(words))):
        some = slice(start, None, _RANDOM_SETS)
        drawn = [word for n in lengths for word in _spelled(urn[rng.integers(len(urn), size=(RANDOM_SEQUENCES, n))])]
        by_chance = cdist(words[some].tolist(), drawn, scorer=LCSseq.similarity, dtype=np.float32)
        by_chance = by_chance.reshape(-1, len(lengths), RANDOM_SEQUENCES)
        mean[some], sd[some] = by_chance.mean(axis=2), by_chance.std(axis=2)
    return (common - mean[first, column]) / np.where(sd > 0, sd, np.nan)[first, column]


def _median_of_pairs(values: np.ndarray, first: np.ndarray, second: np.ndarray, seed: int) -> tuple[float, ...]:
    """The median and its 95% interval.

    Pairs share sequences, so the sequences are resampled: each has a share of its pairs below the median, the mean
    share has an interval, and that is carried back through the quantiles (Woodruff's method).
    """
    known = ~np.isnan(values)
    if not known.any():
        return np.nan, np.nan, np.nan
    values, members = values[known], np.concatenate([first[known], second[known]])
    median = np.median(values)
    below, pairs = np.bincount(members, np.tile(np.sign(median - values) / 2, 2)), np.bincount(members)
    shares = below[pairs > 0] / pairs[pairs > 0]
    if len(shares) < 4:
        return median, np.nan, np.nan
    # A sequence is either member of a pair, which doubles its pull on the median.
    reach = 2 * (np.array(bootstrap_interval(shares, seed=seed)) - shares.mean())
    return median, *np.quantile(values, np.clip(0.5 + reach, 0, 1))

"""How alike the part sequences of a category are (§VIII)."""

from itertools import pairwise

import numpy as np
from rapidfuzz.distance import LCSseq
from rapidfuzz.process import cdist, cpdist

from sketchgaze.analysis.parts.fixations import Labelled, random_stream
from sketchgaze.analysis.stats.weighted import Sample, interval

MOST_PAIRS = 50_000
RANDOM_SEQUENCES = 100
_RANDOM_SETS = 8
_SHUFFLED_PAIRS, _SHUFFLES = 20_000, (4, 100)


def similarities(first: list[str], second: list[str]) -> np.ndarray:
    """Needleman-Wunsch with match 1, mismatch 0 and gap 0, over the longer length. A letter stands for a part."""
    return cpdist(first, second, scorer=LCSseq.normalized_similarity, dtype=np.float64)


class Pairs:
    """The ordered pairs of a category's part sequences, or a seeded sample of `most`. Arrays are (2, pairs)."""

    def __init__(self, data: Labelled, most: int) -> None:
        self.sequences, self.rng = data.sequences, random_stream(data.seed, "similarity")
        fixations, count = self.sequences.fixations, len(self.sequences.fixations.starts)
        possible = count * (count - 1)
        self.sampled = possible > most
        chosen = self.rng.choice(possible, most, replace=False) if self.sampled else np.arange(possible)
        members = np.array(np.divmod(chosen, max(count - 1, 1)))
        members[1] += members[1] >= members[0]
        # Someone who saw a stimulus twice is not compared with themselves.
        self.members = members[:, np.not_equal(*fixations.viewer[fixations.starts[members]])]
        rows = fixations.starts[self.members]
        self.viewing, self.stimulus = fixations.viewing[rows], fixations.stimulus[rows]
        self.participant = fixations.participant[rows]
        self.of_two_people = np.not_equal(*self.participant) & (self.sampled | np.less(*self.members))
        """Marks these pairs in just one of their orders."""
        self.words = self._words(self.sequences.part)
        self.similarity = similarities(*self.words[self.members].tolist())

    def sample(self, chosen: np.ndarray) -> Sample:
        return Sample(self.participant[:, chosen], self.stimulus[:, chosen])

    def shuffled_similarity(self, chosen: np.ndarray) -> np.ndarray:
        """The mean similarity of each `chosen` pair with its sequences shuffled. Fewer pairs get more shuffles."""
        viewing, members, total = self.sequences.fixations.viewing_of, self.members[:, chosen], np.zeros(chosen.sum())
        shuffles = np.clip(_SHUFFLED_PAIRS // len(total), *_SHUFFLES)
        for _ in range(shuffles):
            words = self._words(self.sequences.part[np.argsort(viewing + self.rng.random(len(viewing)))])
            total += similarities(*words[members].tolist())
        return total / shuffles

    def _words(self, parts: np.ndarray) -> np.ndarray:
        text, starts = _spelled(parts[None])[0], self.sequences.fixations.starts.tolist()
        return np.array([text[start:stop] for start, stop in pairwise([*starts, len(text)])], object)


def similarity_summary(data: Labelled) -> dict[str, float]:
    """One row of `part_similarity`, for a category with at least two viewers."""
    pairs = Pairs(data, MOST_PAIRS)
    lengths = pairs.sequences.fixations.lengths[pairs.members]
    common = np.rint(pairs.similarity * lengths.max(axis=0))
    z, matched = (
        _z_scores(pairs.words, pairs.members[0], lengths[1], common, urn, pairs.rng)
        for urn in (np.arange(data.parts), pairs.sequences.part)
    )
    medians, intervals = dict[str, float](), dict[str, float]()
    for name, prefix, values in (
        ("similarity", "", pairs.similarity),
        ("z", "z_", z),
        ("z_frequency_matched", "z_frequency_matched_", matched),
    ):
        medians[f"median_{name}"], low, high = _median_of_pairs(values, pairs)
        intervals |= {f"{prefix}ci_low": low, f"{prefix}ci_high": high}
    counts = {"n": len(pairs.words), "pairs": len(common), "pairs_sampled": pairs.sampled}
    counts["pairs_without_z"] = int(np.count_nonzero(np.isnan(z) | np.isnan(matched)))
    return medians | intervals | counts | order_effect(pairs)


def order_effect(pairs: Pairs) -> dict[str, float]:
    """How much more alike two people's sequences are than the same parts in shuffled order, with a one-sided p."""
    chosen = pairs.of_two_people
    if not chosen.any():
        return dict.fromkeys(["order_effect", "order_ci_low", "order_ci_high", "p_order"], np.nan)
    sample, excess = pairs.sample(chosen), pairs.similarity[chosen] - pairs.shuffled_similarity(chosen)
    found = sample.mean(excess)
    return {"order_effect": found.value} | interval(found, "order_") | {"p_order": sample.p_above(excess)}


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


def _median_of_pairs(values: np.ndarray, pairs: Pairs) -> tuple[float, ...]:
    """The median and its 95% interval, by Woodruff's method.

    The share of pairs below the median has an interval, which is carried back through the quantiles. Similarities take
    few values, so the quantiles run between them.
    """
    known = ~np.isnan(values)
    if not known.any():
        return np.nan, np.nan, np.nan
    median = np.median(values[known])
    below = pairs.sample(known).mean(np.sign(median - values[known]) / 2)
    reach = below.ci_high - below.value
    distinct, counts = np.unique(values[known], return_counts=True)
    low, high = np.interp([0.5 - reach, 0.5 + reach], (np.cumsum(counts) - counts / 2) / counts.sum(), distinct)
    return (median, min(low, median), max(high, median)) if reach < 0.5 else (median, np.nan, np.nan)

"""Where two levels differ along time or over a map: a cluster permutation test (Maris and Oostenveld, 2007).

Exchanging people alone would take a quirk of the sampled stimuli for an effect. So each place's t has the variance of
both participants and stimuli, and a cluster must stand out both when people are exchanged and when stimuli are.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.special import stdtrit

from sketchgaze.analysis.stats.crossed import Centred, centre
from sketchgaze.analysis.stats.design import Design, Factor

PERMUTATIONS = 999
_VALUES_AT_ONCE, _FEWEST_PLACES_AT_ONCE = 100_000, 16


@dataclass(frozen=True)
class Clusters:
    difference: np.ndarray
    """Level minus reference, at each place."""
    labels: np.ndarray
    """At each place, the number of its cluster from 1, or 0."""
    p: np.ndarray
    """Of each cluster, allowing for the search over all places."""


def cluster_test(values: ArrayLike, design: Design, seed: int = 0) -> Clusters:
    """`values` is (viewings, times) or (viewings, rows, columns), for every viewing given to `design_of`.

    A cluster is a set of neighbouring places that differ in one direction with p < 0.05 each. Its mass is the sum of
    their |t|, and its p is the share of arrangements with a cluster at least as heavy anywhere.
    """
    given, factors = np.asarray(values), (design.participants, design.stimuli)
    shape, places = given.shape[1:], given.reshape(len(given), -1)
    rng = np.random.default_rng(seed)
    arrangements = [_arrangements(design, own, rng) for own in factors]
    at_once, pieces = max(_VALUES_AT_ONCE // len(design.rows), _FEWEST_PLACES_AT_ONCE), []
    for start in range(0, places.shape[1], at_once):
        centred = centre(places[:, start : start + at_once], design)
        found = centred.difference()
        dealt = [_arranged_t(centred, own, each) for own, each in zip(factors, arrangements, strict=True)]
        pieces.append((found.value[None], np.nan_to_num(found.value / found.se)[None], *dealt))
    (difference,), (t,), *arranged = (np.hstack(own).reshape(-1, *shape) for own in zip(*pieces, strict=True))
    # With no t above that of the real arrangement, p is never below what the number of arrangements allows.
    t = np.sign(t) * np.min([np.abs(t), *(np.abs(fields[0]) for fields in arranged)], axis=0)
    threshold = stdtrit(min(len(own) - (1 if own.within else 2) for own in factors), 0.975)
    labels, masses, _ = _clusters(t[None], threshold)
    p = np.zeros(len(masses))
    for fields in arranged if len(masses) else []:
        _, chance_masses, of_field = _clusters(fields, threshold)
        heaviest = np.zeros(len(fields))
        np.maximum.at(heaviest, of_field, chance_masses)
        p = np.maximum(p, (1 + (heaviest[1:, None] >= masses * (1 - 1e-4)).sum(axis=0)) / len(fields))
    return Clusters(difference, labels[0], p)


def _arrangements(design: Design, units: Factor, rng: np.random.Generator) -> np.ndarray:
    """(arrangements, units), the real one first: whether each unit keeps its two levels, or which group it is in."""
    groups = design.groups(units)
    if groups is None:
        return np.vstack([np.ones(len(units), bool), rng.integers(2, size=(PERMUTATIONS, len(units)), dtype=bool)])
    return np.vstack([groups, rng.permuted(np.tile(groups, (PERMUTATIONS, 1)), axis=1)])


@np.errstate(divide="ignore", invalid="ignore")
def _arranged_t(centred: Centred, units: Factor, arrangements: np.ndarray) -> np.ndarray:
    """(arrangements, places): the paired t over the units or, between groups, Welch's."""
    weights = units.sums(centred.weights)
    present = (weights > 0).astype(float)
    if units.within:
        differences, count = units.sums(centred.pull * centred.values), present.sum(axis=0)
        effect = (2 * (arrangements @ differences) - differences.sum(axis=0)) / count
        variance = ((differences**2).sum(axis=0) / count - effect**2) / (count - 1)
    else:
        means = units.sums(centred.weights * centred.values) / np.where(present, weights, 1)
        effect, variance = 0, 0
        for sign, members in ((1, arrangements), (-1, ~arrangements)):
            count = members @ present
            group_mean = members @ means / count
            effect += sign * group_mean
            variance += (members @ means**2 / count - group_mean**2) / (count - 1)
    return np.where(variance > 0, effect / np.sqrt(variance), 0)


def _clusters(fields: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Label the clusters in a stack of t fields. Also gives each cluster's mass, and the field that it is in."""
    neighbours = ndimage.generate_binary_structure(fields.ndim, 1)
    neighbours[[0, 2]] = False
    (above, count), (below, _) = (ndimage.label(sign * fields > threshold, neighbours) for sign in (1, -1))
    labels = np.where(below > 0, below + count, above)
    inside = np.flatnonzero(labels)
    cluster = labels.ravel()[inside] - 1
    masses = np.bincount(cluster, np.abs(fields.ravel()[inside]))
    of_field = np.zeros(len(masses), int)
    of_field[cluster] = inside // fields[0].size
    return labels, masses, of_field

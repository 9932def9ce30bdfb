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
from sketchgaze.analysis.stats.jackknife import Estimate

PERMUTATIONS = 999


@dataclass(frozen=True)
class Clusters:
    difference: Estimate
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
    centred = centre(values, design)
    difference = centred.difference()
    rng, factors = np.random.default_rng(seed), (design.participants, design.stimuli)
    arranged = [_arranged_t(centred, own, rng).reshape(-1, *difference.value.shape) for own in factors]
    t = np.nan_to_num(difference.value / difference.se)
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


@np.errstate(divide="ignore", invalid="ignore")
def _arranged_t(centred: Centred, units: Factor, rng: np.random.Generator) -> np.ndarray:
    """(arrangements, places): t over the units, as they were and then with the levels dealt anew."""

    def by_unit(values: np.ndarray) -> np.ndarray:
        return units.sums(np.broadcast_to(values, centred.values.shape).reshape(len(values), -1))

    counts = by_unit(centred.known)
    present = (counts > 0).astype(float)
    groups = centred.design.groups(units)
    if groups is None:  # Each unit swaps its two levels, or does not.
        differences, count = by_unit(centred.level * centred.values), present.sum(axis=0)
        signs = np.vstack([np.ones(len(units)), rng.integers(2, size=(PERMUTATIONS, len(units))) * 2.0 - 1])
        effect = signs @ differences / count
        variance = ((differences**2).sum(axis=0) / count - effect**2) / (count - 1)
    else:  # Units change groups, and t is Welch's.
        means = by_unit(centred.values) / np.maximum(counts, 1)
        dealt = np.vstack([groups, rng.permuted(np.tile(groups, (PERMUTATIONS, 1)), axis=1)]).astype(float)
        effect = variance = 0
        for sign, members in ((1, dealt), (-1, 1 - dealt)):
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

"""Shuffled AUC (§V) of each viewer's fixations, on the map of all the other viewers or of just one."""

import math
from collections.abc import Iterator
from itertools import accumulate, pairwise

import numpy as np

from sketchgaze.analysis.findings import Unsupported
from sketchgaze.analysis.maps.viewings import Viewings, ranges
from sketchgaze.progress import track

STANDARD_ERROR = 0.001
"""The sample of negatives grows until its estimated error in a stimulus's IOC is below this."""
_FIRST_SAMPLE = 1024
# For random IOC and for pairs, whose own noise a larger sample would not steady.
_SMALL_SAMPLE = 256
EXACT_UP_TO = 5477
"""In a set of up to this many fixations, every one is a negative. A larger set is sampled."""
_LARGEST_PANEL = 16
_VALUES_AT_ONCE = 500_000
_ROUNDING = 1e-15
Viewer = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The terms and factors of `_gaussians` for one viewer's fixations, and their durations."""
_CURVE_BITS = 16


def viewer_scores(viewings: Viewings) -> np.ndarray:
    """Of each of `viewer_runs`, on the map of the stimulus's other viewers; NaN if there are none."""
    return _scores(viewings, viewings.paths.xy, _FIRST_SAMPLE, STANDARD_ERROR)


def random_scores(viewings: Viewings, seed: int) -> np.ndarray:
    """The same, with every map drawn from uniform random positions in place of the viewers' own."""
    return _scores(viewings, np.random.default_rng(seed).random(viewings.paths.xy.shape), _SMALL_SAMPLE, np.inf)


def pair_scores(viewings: Viewings) -> tuple[np.ndarray, np.ndarray]:
    """(2, pairs) viewings that stand for two viewers of a stimulus, and their mean score on each other's map.

    Many viewers of a stimulus are dealt into panels, and paired only within these, so that the time stays linear.
    """
    negatives, rng, pairs, scores = Negatives(viewings.paths.xy), np.random.default_rng(0), [], []
    for first, viewers, own, steps in _shared_stimuli(viewings, viewings.paths.xy):
        lengths = np.array([len(duration) for _, _, duration in viewers])
        starts, elsewhere = own.start + np.cumsum(lengths) - lengths, negatives.sample(own, _SMALL_SAMPLE)
        for panel in np.array_split(rng.permutation(len(viewers)), math.ceil(len(viewers) / _LARGEST_PANEL)):
            points = np.hstack([viewings.paths.xy[ranges(starts[panel], lengths[panel])].T, elsewhere])
            auc = _on_each_map([viewers[number] for number in panel], lengths[panel], np.rint(points * steps))
            one, other = np.nonzero(np.tri(len(panel), k=-1, dtype=bool))
            pairs.append(viewings.viewer_runs[first + panel[[one, other]]])
            scores.append((auc[one, other] + auc[other, one]) / 2)
    return np.hstack(pairs), np.concatenate(scores)


def _on_each_map(viewers: list[Viewer], lengths: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(maps, viewers): each viewer's score on each one's map. `points` are their fixations and then the negatives."""
    count, below = lengths.sum(), []
    for heights in _own_maps(viewers, points):
        positives, ordered = heights[:count], np.sort(heights[count:])
        below.append(ordered.searchsorted(positives, "left") + ordered.searchsorted(positives, "right"))
    return np.add.reduceat(below, np.cumsum(lengths) - lengths, axis=1) / (2 * (points.shape[1] - count) * lengths)


def _scores(viewings: Viewings, centres: np.ndarray, first_sample: int, standard_error: float) -> np.ndarray:
    if len(viewings.stimuli) < 2:
        raise Unsupported("Shuffled AUC takes its negatives from other stimuli, and there is only one stimulus.")
    negatives = Negatives(viewings.paths.xy)
    if len(negatives) <= EXACT_UP_TO:
        first_sample = len(negatives)
    scores = np.full(viewings.viewers.sum(), np.nan)
    for first, viewers, own, steps in _shared_stimuli(viewings, centres):
        count = first_sample
        while True:
            points = np.concatenate([viewings.paths.xy[own].T, negatives.sample(own, count)], axis=1)
            wins = _wins(viewers, np.rint(points * steps))
            # Differences between neighbours on the curve give a cautious estimate of the sampling error.
            changes = np.diff(wins.mean(axis=0))
            error = np.sqrt(changes @ changes / 2) / wins.shape[1]
            if error <= standard_error or points.shape[1] == len(negatives):
                break
            count = int(count * 1.2 * error / standard_error)
        scores[first : first + len(viewers)] = wins.mean(axis=1)
    return scores


def _shared_stimuli(viewings: Viewings, centres: np.ndarray) -> Iterator[tuple[int, list[Viewer], slice, np.ndarray]]:
    """Of each stimulus with several viewers: the first one's number, all of them, their fixations, and `_steps`."""
    viewer_bounds = viewings.paths.bounds[viewings.viewer_runs].tolist()
    first_viewer, steps = np.append(0, np.cumsum(viewings.viewers)), _steps(viewings.size_px)
    terms, rates = _gaussians(
        centres, viewings.sigma, np.repeat(steps[viewings.stimulus], viewings.paths.lengths, axis=0)
    )
    shared = np.flatnonzero(viewings.viewers > 1)
    for number in track(shared, "Congruency", len(shared)):
        bounds = viewer_bounds[first_viewer[number] : first_viewer[number + 1] + 1]
        viewers = [(terms[a:b], rates[a:b], viewings.paths.duration[a:b]) for a, b in pairwise(bounds)]
        yield first_viewer[number], viewers, slice(bounds[0], bounds[-1]), steps[number, :, None]


def _steps(size_px: np.ndarray) -> np.ndarray:
    """Each stimulus's size in the finest binary fraction of a pixel whose squared distances are exact in a float.

    Points that are equally far from a fixation then tie exactly, as many do in whole-pixel data.
    """
    return size_px * 2.0 ** (25 - np.ceil(np.log2(size_px.max(axis=1, keepdims=True))))


def _gaussians(centres: np.ndarray, sigma: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The squared distance from each centre as terms of (x², y², x, y, 1), and the factor that makes it an exponent."""
    centres, sigma = np.rint(centres * steps), sigma * steps
    # Other than 1 only where a stimulus was shown in two shapes.
    stretch = np.round((sigma[:, :1] / sigma) ** 2, 12)
    return np.column_stack([stretch, -2 * stretch * centres, np.vecdot(stretch, centres**2)]), -0.5 / sigma[:, :1] ** 2


def _wins(viewers: list[Viewer], points: np.ndarray) -> np.ndarray:
    """(viewers, negatives): the share of each viewer's fixations that are higher on the others' map.

    `points` are the viewers' fixations and then the negatives. Standardising changes no rank, and would round the
    tails away, so the raw sums are compared.
    """
    lengths = [len(duration) for _, _, duration in viewers]
    bounds, viewer = [0, *accumulate(lengths)], np.repeat(np.arange(len(lengths)), lengths)
    heights, wins = np.empty(len(viewer)), []
    at_once = max(256, _VALUES_AT_ONCE // len(viewers))
    for start in range(0, points.shape[1], at_once):
        maps, whose = _others_maps(viewers, points[:, start : start + at_once]), viewer[start : start + at_once]
        heights[start : start + at_once] = maps[whose, np.arange(len(whose))]
        if len(whose) < maps.shape[1]:
            wins.append(_share_higher(heights, bounds, maps[:, len(whose) :]))
    return np.hstack(wins)


def _own_maps(viewers: list[Viewer], points: np.ndarray) -> Iterator[np.ndarray]:
    powers = np.concatenate([points * points, points, np.ones((1, points.shape[1]))])
    for terms, rates, duration in viewers:
        values = terms @ powers
        values *= rates
        yield duration @ np.exp(values, out=values)


def _others_maps(viewers: list[Viewer], points: np.ndarray) -> np.ndarray:
    """(viewers, points): the sum of everyone else's maps. Subtracting a viewer from the total would lose the tails."""
    own = list(_own_maps(viewers, points))
    maps = np.zeros((len(own), points.shape[1]))
    for viewer in range(1, len(own)):
        np.add(maps[viewer - 1], own[viewer - 1], out=maps[viewer])
    after = own[-1]
    for viewer in reversed(range(len(own) - 1)):
        maps[viewer] += after
        after += own[viewer]
    return maps


def _share_higher(heights: np.ndarray, bounds: list[int], maps: np.ndarray) -> np.ndarray:
    """Each height is compared from just below and from just above, so that a tie counts half."""
    limits = np.stack([heights * (1 - _ROUNDING), np.nextafter(heights * (1 + _ROUNDING), np.inf)], axis=1)
    shares = np.empty(maps.shape)
    for (start, stop), values, share in zip(pairwise(bounds), maps, shares, strict=True):
        higher = (values < limits[start:stop].reshape(-1, 1)).view(np.uint8)
        np.multiply(np.add.reduce(higher, dtype=np.min_scalar_type(len(higher))), 1 / len(higher), out=share)
    return shares


class Negatives:
    """The negatives of shuffled AUC, ordered along a Hilbert curve, so that neighbours are close on the stimulus.

    One fixation from each equal stretch of the curve is a stratified sample: unbiased whatever the map, and far
    closer than a simple random one.
    """

    def __init__(self, xy: np.ndarray) -> None:
        order = np.argsort(_hilbert_distance(xy), kind="stable")
        self._xy = np.ascontiguousarray(xy[order].T)
        self._place = np.argsort(order)
        # Fixed, so that IOC does not depend on the user's seed.
        self._jitter = np.random.default_rng(0).random(len(xy))

    def __len__(self) -> int:
        return len(self._place)

    def sample(self, own: slice, count: int) -> np.ndarray:
        """(2, count) positions of fixations outside `own`; all of them if `count` is as many."""
        skipped = np.sort(self._place[own])
        available = len(self) - len(skipped)
        if count >= available:
            return np.delete(self._xy, skipped, axis=1)
        first = own.start % (len(self) - count)
        picks = ((np.arange(count) + self._jitter[first : first + count]) * (available / count)).astype(np.intp)
        picks += np.searchsorted(skipped - np.arange(len(skipped)), picks, side="right")
        return self._xy.take(picks, axis=1)


def _hilbert_distance(xy: np.ndarray) -> np.ndarray:
    side = 1 << _CURVE_BITS
    x, y = (xy.T * side).astype(np.int64)
    distance = np.zeros(len(xy), np.int64)
    for bit in reversed(range(_CURVE_BITS)):
        right, low = (x >> bit) & 1, (y >> bit) & 1
        distance = distance << 2 | (3 * right) ^ low
        mirror = (right & ~low) * (side - 1)
        x, y = np.where(low, x, y ^ mirror), np.where(low, y, x ^ mirror)
    return distance

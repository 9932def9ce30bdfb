"""Inter-observer congruency (§V): shuffled AUC of each viewer's fixations on the other viewers' map."""

from itertools import accumulate, pairwise

import numpy as np

from sketchgaze.analysis.maps.negatives import Negatives
from sketchgaze.analysis.maps.viewings import Unsupported, Viewings
from sketchgaze.progress import track

STANDARD_ERROR = 0.001
"""The sample of negatives grows until its estimated error in a stimulus's IOC is below this."""
_FIRST_SAMPLE = 1024
# Random IOC is itself one noisy draw, which a larger sample would not steady.
_RANDOM_SAMPLE = 256
EXACT_UP_TO = 5477
"""So many fixations are all taken as negatives."""
_VALUES_AT_ONCE = 500_000
_ROUNDING = 1e-15
Viewer = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The terms and factors of `_gaussians` for one viewer's fixations, and their durations."""


def congruency(gaze: Viewings) -> np.ndarray:
    """The IOC of each stimulus; NaN with one viewer."""
    return _congruency(gaze, gaze.paths.xy, _FIRST_SAMPLE, STANDARD_ERROR)


def random_congruency(gaze: Viewings, seed: int) -> np.ndarray:
    """The same, with every map drawn from uniform random positions in place of the viewers' own."""
    return _congruency(gaze, np.random.default_rng(seed).random(gaze.paths.xy.shape), _RANDOM_SAMPLE, np.inf)


def _congruency(gaze: Viewings, centres: np.ndarray, first_sample: int, standard_error: float) -> np.ndarray:
    if len(gaze.stimuli) < 2:
        raise Unsupported("Shuffled AUC takes its negatives from other stimuli, and there is only one stimulus.")
    negatives = Negatives(gaze.paths.xy)
    if len(negatives) <= EXACT_UP_TO:
        first_sample = len(negatives)
    viewer_bounds, first_viewer = gaze.paths.bounds[gaze.viewer_runs].tolist(), np.append(0, np.cumsum(gaze.viewers))
    steps = _steps(gaze.size_px)
    terms, rates = _gaussians(centres, gaze.sigma, np.repeat(steps[gaze.stimulus], gaze.paths.lengths, axis=0))
    ioc = np.full(len(gaze.stimuli), np.nan)
    shared = np.flatnonzero(gaze.viewers > 1)
    for number in track(shared, "Congruency", len(shared)):
        bounds = viewer_bounds[first_viewer[number] : first_viewer[number + 1] + 1]
        viewers = [(terms[a:b], rates[a:b], gaze.paths.duration[a:b]) for a, b in pairwise(bounds)]
        own, count = slice(bounds[0], bounds[-1]), first_sample
        while True:
            points = np.concatenate([gaze.paths.xy[own].T, negatives.sample(own, count)], axis=1)
            wins = _wins(viewers, np.rint(points * steps[number, :, None]))
            # Neighbours on the curve tend to differ more than two draws from one stretch of it do.
            changes = wins[1:] - wins[:-1]
            error = np.sqrt(changes @ changes / 2) / len(wins)
            if error <= standard_error or points.shape[1] == len(negatives):
                break
            count = int(count * 1.2 * error / standard_error)
        ioc[number] = wins.mean()
    return ioc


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
    """For each negative, the share of a viewer's fixations that are higher on the others' map, averaged over viewers.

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
    return np.concatenate(wins)


def _others_maps(viewers: list[Viewer], points: np.ndarray) -> np.ndarray:
    """(viewers, points): the map of everyone else, as those before plus those after. A subtraction would cancel."""
    powers = np.concatenate([points * points, points, np.ones((1, points.shape[1]))])
    own = []
    for terms, rates, duration in viewers:
        values = terms @ powers
        values *= rates
        own.append(duration @ np.exp(values, out=values))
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
    total = np.zeros(maps.shape[1])
    for (start, stop), values in zip(pairwise(bounds), maps, strict=True):
        higher = (values < limits[start:stop].reshape(-1, 1)).view(np.uint8)
        total += np.add.reduce(higher, dtype=np.min_scalar_type(len(higher))) * (1 / len(higher))
    return total / len(maps)

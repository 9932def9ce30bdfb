"""Inter-observer congruency (§V): shuffled AUC of each viewer's fixations on the other viewers' map."""

from functools import partial
from itertools import accumulate, pairwise

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.fixation_table import included_fixations
from sketchgaze.analysis.findings import Findings, Unsupported
from sketchgaze.analysis.maps.viewings import Viewings, analyse_levels
from sketchgaze.analysis.stats.resampling import RESAMPLES, bootstrap_interval
from sketchgaze.progress import track

STANDARD_ERROR = 0.001
"""The sample of negatives grows until its estimated error in a stimulus's IOC is below this."""
_FIRST_SAMPLE = 1024
# Random IOC is itself one noisy draw, which a larger sample would not steady.
_RANDOM_SAMPLE = 256
EXACT_UP_TO = 5477
"""In a set of up to this many fixations, every one is a negative. A larger set is sampled."""
_VALUES_AT_ONCE = 500_000
_ROUNDING = 1e-15
Viewer = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The terms and factors of `_gaussians` for one viewer's fixations, and their durations."""
_CURVE_BITS = 16


def ioc_findings(fixations: pd.DataFrame, *, by: str = "regime", sigma_deg: float = 1.0, seed: int = 0) -> Findings:
    """Inter-observer congruency and its random baseline, by stimulus, by category and in all.

    `fixations` is a fixation table with a column `px_per_degree`. Results are for each level of the variable `by`, and
    for `all`. `sigma_deg` is the SD of a fixation's Gaussian in degrees. `seed` seeds the baseline and the intervals.
    """
    return analyse_levels("congruency", included_fixations(fixations), by, sigma_deg, partial(_ioc_tables, seed=seed))


def _ioc_tables(viewings: Viewings, seed: int) -> Findings:
    by_stimulus = pd.DataFrame(
        {
            "stimulus": viewings.stimuli,
            "category": viewings.categories[viewings.category],
            "viewers": viewings.viewers,
            "ioc": congruency(viewings),
            "random_ioc": random_congruency(viewings, seed),
        }
    )
    scores = by_stimulus[["ioc", "random_ioc"]].to_numpy()
    rows = []
    for category, stimuli in sorted(by_stimulus.groupby("category").indices.items()):
        shared = stimuli[viewings.viewers[stimuli] > 1]
        singles = {"single_viewer_stimuli": len(stimuli) - len(shared)}
        rows.append({"category": category, "stimuli": len(shared)} | _medians(scores[shared], seed) | singles)
    by_category = pd.DataFrame(rows)
    tables = {"ioc_by_stimulus": by_stimulus, "ioc_by_category": by_category}
    if not (viewings.viewers > 1).any():
        return Findings(tables, left_out={"congruency": "No stimulus has two viewers."})
    medians = by_category[["median_ioc", "median_random_ioc"]].dropna().to_numpy()
    summary = by_category[["stimuli", "single_viewer_stimuli"]].sum().to_dict() | {"categories": len(medians)}
    # One category has no spread over categories, but its stimuli have.
    summary |= _medians(medians if len(medians) > 1 else scores[viewings.viewers > 1], seed)
    summary |= {"mean_ioc": by_stimulus["ioc"].mean(), "mean_random_ioc": by_stimulus["random_ioc"].mean()}
    facts = {"resamples": RESAMPLES, "ioc_exact_up_to": EXACT_UP_TO, "ioc_standard_error": STANDARD_ERROR}
    return Findings(tables | {"ioc_summary": pd.DataFrame([summary])}, facts=facts)


def _medians(scores: np.ndarray, seed: int) -> dict[str, float]:
    """The medians of (n, 2) real and random IOCs, with their intervals."""
    names = "median_ioc", "median_random_ioc", "ci_low", "ci_high", "random_ci_low", "random_ci_high"
    medians = np.median(scores, axis=0) if len(scores) else [np.nan, np.nan]
    ends = [end for values in scores.T for end in bootstrap_interval(values, np.median, seed)]
    return dict(zip(names, [*medians, *ends], strict=True))


def congruency(viewings: Viewings) -> np.ndarray:
    """The IOC of each stimulus; NaN with one viewer."""
    return _congruency(viewings, viewings.paths.xy, _FIRST_SAMPLE, STANDARD_ERROR)


def random_congruency(viewings: Viewings, seed: int) -> np.ndarray:
    """The same, with every map drawn from uniform random positions in place of the viewers' own."""
    return _congruency(viewings, np.random.default_rng(seed).random(viewings.paths.xy.shape), _RANDOM_SAMPLE, np.inf)


def _congruency(viewings: Viewings, centres: np.ndarray, first_sample: int, standard_error: float) -> np.ndarray:
    if len(viewings.stimuli) < 2:
        raise Unsupported("Shuffled AUC takes its negatives from other stimuli, and there is only one stimulus.")
    negatives = Negatives(viewings.paths.xy)
    if len(negatives) <= EXACT_UP_TO:
        first_sample = len(negatives)
    viewer_bounds, first_viewer = (
        viewings.paths.bounds[viewings.viewer_runs].tolist(),
        np.append(0, np.cumsum(viewings.viewers)),
    )
    steps = _steps(viewings.size_px)
    terms, rates = _gaussians(
        centres, viewings.sigma, np.repeat(steps[viewings.stimulus], viewings.paths.lengths, axis=0)
    )
    ioc = np.full(len(viewings.stimuli), np.nan)
    shared = np.flatnonzero(viewings.viewers > 1)
    for number in track(shared, "Congruency", len(shared)):
        bounds = viewer_bounds[first_viewer[number] : first_viewer[number + 1] + 1]
        viewers = [(terms[a:b], rates[a:b], viewings.paths.duration[a:b]) for a, b in pairwise(bounds)]
        own, count = slice(bounds[0], bounds[-1]), first_sample
        while True:
            points = np.concatenate([viewings.paths.xy[own].T, negatives.sample(own, count)], axis=1)
            wins = _wins(viewers, np.rint(points * steps[number, :, None]))
            # Differences between neighbours on the curve give a cautious estimate of the sampling error.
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
    """(viewers, points): the sum of everyone else's maps. Subtracting a viewer from the total would lose the tails."""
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

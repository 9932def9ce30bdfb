"""How much data there is (§III), and the trade between the number and the duration of fixations."""

import numpy as np
import pandas as pd

from sketchgaze.analysis.findings import Findings, Unsupported
from sketchgaze.analysis.maps.shuffles import category_sums, labellings
from sketchgaze.analysis.maps.viewings import NO_DURATIONS, Viewings
from sketchgaze.analysis.stats.design import Factor
from sketchgaze.analysis.stats.jackknife import Estimate, Variance, crossed_estimate, jackknife_variance
from sketchgaze.analysis.stats.resampling import PERMUTATIONS, permutation_p


def counts(viewings: Viewings, fixations: pd.DataFrame) -> Findings:
    """`fixations` are the rows of `viewings`."""
    row = {
        "participants": len(viewings.participants),
        "stimuli": len(viewings.stimuli),
        "categories": len(viewings.categories),
        "viewings": len(viewings),
        "fixations": len(viewings.paths.xy),
        "mean_fixations_per_viewing": viewings.paths.lengths.mean(),
        "mean_viewers_per_stimulus": viewings.viewers.mean(),
        "single_viewer_stimuli": (viewings.viewers == 1).sum(),
        "median_duration_ms": _whole_durations(fixations).median() if viewings.timed else np.nan,
    }
    return Findings({"counts": pd.DataFrame([row])})


def _whole_durations(fixations: pd.DataFrame) -> pd.Series:
    """NaN for a fixation that was cut short."""
    return fixations["duration_ms"].mask(fixations["clipped"])


@np.errstate(divide="ignore", invalid="ignore")
def duration_and_count(viewings: Viewings, fixations: pd.DataFrame, seed: int) -> Findings:
    """Pearson's r, over categories, of the mean duration of a fixation with the mean fixations in a viewing."""
    if not viewings.timed:
        raise Unsupported(NO_DURATIONS)
    whole = _whole_durations(fixations).groupby(fixations["viewing"]).agg(["sum", "count"]).loc[viewings.number]
    by_viewing = np.column_stack([viewings.paths.lengths, np.ones(len(viewings)), whole])
    totals = Factor(viewings.label).sums(by_viewing)
    count, duration_ms = _means(totals)
    known = np.isfinite(duration_ms)
    if known.sum() < 3:
        raise Unsupported("A correlation over categories needs at least three of them.")
    if any(np.allclose(means, means[0], rtol=1e-9) for means in (count[known], duration_ms[known])):
        raise Unsupported("The categories do not differ in both the number and the duration of fixations.")

    z = _fisher_z(viewings, by_viewing, totals)
    # Viewings of a fixed length trade duration for count in any set of stimuli, so categories must do so more.
    sums = category_sums(labellings(viewings, PERMUTATIONS, seed), Factor(viewings.stimulus).sums(by_viewing))
    r, covariance = _correlation(np.concatenate([_moments(some).sum(axis=1) for some in sums]))
    p_shuffled = 2 * permutation_p(abs(covariance[0]), np.sign(r[0]) * covariance[1:])
    row = {"r": r[0], "ci_low": np.tanh(z.ci_low), "ci_high": np.tanh(z.ci_high), "control_r": pd.Series(r[1:]).mean()}
    row |= {"p": np.maximum(z.p, min(p_shuffled, 1)), "n": known.sum()}
    means = {"viewings": np.bincount(viewings.label), "mean_fixations": count, "mean_duration_ms": duration_ms}
    tables = {
        "duration_count_by_category": pd.DataFrame({"category": viewings.categories} | means),
        "duration_count_correlation": pd.DataFrame([row]),
    }
    return Findings(tables, facts={"permutations": PERMUTATIONS})


def _fisher_z(viewings: Viewings, by_viewing: np.ndarray, totals: np.ndarray) -> Estimate:
    """Of r. Its variance is Fisher's for a sample of categories, plus what participants add by the jackknife."""
    cells = Factor(viewings.participant).crossed_with(Factor(viewings.label))
    first, moments = np.unique(cells.codes, return_index=True)[1], _moments(totals)
    category, categories = viewings.label[first], moments[:, 0].sum()
    by_cell = _moments(totals[category] - cells.sums(by_viewing)) - moments[category]
    z, without_each_person, without_each_cell = (
        np.arctanh(_correlation(moments.sum(axis=0) + change)[0].round(9))
        for change in (0, Factor(viewings.participant[first]).sums(by_cell), by_cell)
    )
    # The noise of one person in one category is already in how the categories differ.
    people, noise = jackknife_variance(without_each_person), jackknife_variance(without_each_cell)
    added = Variance(np.maximum(people.value - noise.value, 0), people.df)
    return crossed_estimate(z, added, Variance(1 / (categories - 3), categories - 2))


def _means(totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fixations in a viewing and their duration, from sums of fixations, viewings, durations and whole fixations."""
    return totals[..., 0] / totals[..., 1], totals[..., 2] / totals[..., 3]


def _moments(totals: np.ndarray) -> np.ndarray:
    """What each category adds to the sums from which r follows. One without durations adds nothing."""
    x, y = _means(totals)
    moments = np.stack([np.ones(x.shape), x, y, x * x, y * y, x * y], axis=-1)
    return np.where(totals[..., 3:] > 0, moments, 0)


def _correlation(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """r and the covariance."""
    _, x, y, xx, yy, xy = moments.T / moments.T[0]
    return np.clip((xy - x * y) / np.sqrt((xx - x * x) * (yy - y * y)), -1, 1), xy - x * y

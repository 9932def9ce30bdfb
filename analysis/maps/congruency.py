"""Inter-observer congruency (§V) by stimulus, by category and in all, with intervals."""

import math
from functools import partial

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.fixation_table import included_fixations
from sketchgaze.analysis.findings import Findings
from sketchgaze.analysis.maps.shuffled_auc import EXACT_UP_TO, STANDARD_ERROR, random_scores, viewer_scores
from sketchgaze.analysis.maps.viewings import Viewings, analyse_levels
from sketchgaze.analysis.stats.jackknife import FEWEST_UNITS
from sketchgaze.analysis.stats.weighted import Sample

# How many times the variance of a median is that of a mean, for normal values.
_MEDIAN_INFLATION = math.pi / 2


def ioc_findings(fixations: pd.DataFrame, *, by: str = "regime", sigma_deg: float = 1.0, seed: int = 0) -> Findings:
    """Inter-observer congruency and its random baseline, by stimulus, by category and in all.

    `fixations` is a fixation table with a column `px_per_degree`. Results are for each level of the variable `by`, and
    for `all`. `sigma_deg` is the SD of a fixation's Gaussian in degrees, and `seed` seeds the baseline. Congruency
    rises with the number of viewers, so compare levels with `compare`, which matches them.
    """
    return analyse_levels("congruency", included_fixations(fixations), by, sigma_deg, partial(_ioc_tables, seed=seed))


def _ioc_tables(viewings: Viewings, seed: int) -> Findings:
    scores = {"": viewer_scores(viewings), "random_": random_scores(viewings, seed)}
    shared = viewings.viewers > 1
    by_stimulus = pd.DataFrame(
        {"stimulus": viewings.stimuli, "category": viewings.categories[viewings.category], "viewers": viewings.viewers}
        | {f"{prefix}ioc": stimulus_means(viewings, values) for prefix, values in scores.items()}
    )
    by_category = pd.DataFrame({"category": viewings.categories, "stimuli": _count(viewings, shared)})
    summary = {"stimuli": shared.sum(), "single_viewer_stimuli": (~shared).sum()}
    summary["categories"] = np.count_nonzero(by_category["stimuli"])
    for prefix, values in scores.items():
        ioc = by_stimulus[f"{prefix}ioc"]
        medians = ioc.groupby(viewings.category).median()
        reach, overall_reach = _reaches(viewings, values, medians.dropna()) if shared.any() else (np.nan, np.nan)
        by_category = by_category.assign(**_median_columns(prefix, medians, reach))
        summary |= _median_columns(prefix, medians.dropna().median(), overall_reach) | {f"mean_{prefix}ioc": ioc.mean()}
    by_category["single_viewer_stimuli"] = _count(viewings, ~shared)
    tables = {"ioc_by_stimulus": by_stimulus, "ioc_by_category": by_category}
    if not shared.any():
        return Findings(tables, left_out={"congruency": "No stimulus has two viewers."})
    facts = {"ioc_exact_up_to": EXACT_UP_TO, "ioc_standard_error": STANDARD_ERROR}
    return Findings(tables | {"ioc_summary": pd.DataFrame([summary])}, facts=facts)


def stimulus_means(viewings: Viewings, scores: np.ndarray) -> np.ndarray:
    """The IOC of each stimulus, from the scores of its viewers."""
    return np.bincount(viewings.stimulus[viewings.viewer_runs[:-1]], scores) / viewings.viewers


def _count(viewings: Viewings, stimuli: np.ndarray) -> np.ndarray:
    return np.bincount(viewings.category[stimuli], minlength=len(viewings.categories))


def _median_columns(prefix: str, median: pd.Series | float, reach: pd.Series | float) -> dict:
    low, high = np.clip(median - reach, 0, 1), np.clip(median + reach, 0, 1)
    return {f"median_{prefix}ioc": median, f"{prefix}ci_low": low, f"{prefix}ci_high": high}


def _reaches(viewings: Viewings, scores: np.ndarray, medians: pd.Series) -> tuple[pd.Series, float]:
    """Half the width of the interval of each of the categories' `medians`, and of their own median.

    Someone who is hard to predict also makes the others' map worse, by about as much. So each viewer is paired with
    the next of the stimulus, and answers for both pairs that they are in.
    """
    firsts = viewings.viewer_runs[:-1]
    viewer = np.flatnonzero(viewings.viewers[viewings.stimulus[firsts]] > 1)
    stimulus = viewings.stimulus[firsts[viewer]]
    viewers, start = viewings.viewers[stimulus], (np.cumsum(viewings.viewers) - viewings.viewers)[stimulus]
    pairs = np.stack([viewer, start + (viewer - start + 1) % viewers])
    values = scores[pairs].sum(axis=0) - stimulus_means(viewings, scores)[stimulus]
    people, stimuli = viewings.participant[firsts[pairs]], np.tile(stimulus, (2, 1))
    category = np.searchsorted(medians.index, viewings.category[stimulus])

    each = Sample(people, stimuli, 1 / viewers, category).mean(values, _MEDIAN_INFLATION)
    if len(medians) >= FEWEST_UNITS:  # The categories are then the sample, and each stands at its median.
        values = values + (medians.to_numpy() - each.value)[category]
        stimuli = np.tile(category, (2, 1))
    weight = 1 / viewers / np.bincount(category, 1 / viewers)[category]
    overall = Sample(people, stimuli, weight).mean(values, _MEDIAN_INFLATION)
    return pd.Series(each.ci_high - each.value, medians.index), overall.ci_high - overall.value

"""Congruency by stimulus, by category and in all."""

import numpy as np
import pandas as pd

from sketchgaze.analysis.findings import Findings
from sketchgaze.analysis.maps.congruency import EXACT_UP_TO, STANDARD_ERROR, congruency, random_congruency
from sketchgaze.analysis.maps.viewings import Viewings
from sketchgaze.analysis.stats.resampling import RESAMPLES, bootstrap_interval


def ioc_tables(gaze: Viewings, seed: int) -> Findings:
    by_stimulus = pd.DataFrame(
        {
            "stimulus": gaze.stimuli,
            "category": gaze.categories[gaze.category],
            "viewers": gaze.viewers,
            "ioc": congruency(gaze),
            "random_ioc": random_congruency(gaze, seed),
        }
    )
    scores = by_stimulus[["ioc", "random_ioc"]].to_numpy()
    rows = []
    for category, stimuli in sorted(by_stimulus.groupby("category").indices.items()):
        shared = stimuli[gaze.viewers[stimuli] > 1]
        singles = {"single_viewer_stimuli": len(stimuli) - len(shared)}
        rows.append({"category": category, "stimuli": len(shared)} | _medians(scores[shared], seed) | singles)
    by_category = pd.DataFrame(rows)
    tables = {"ioc_by_stimulus": by_stimulus, "ioc_by_category": by_category}
    if not (gaze.viewers > 1).any():
        return Findings(tables, left_out={"congruency": "No stimulus has two viewers."})
    medians = by_category[["median_ioc", "median_random_ioc"]].dropna().to_numpy()
    summary = by_category[["stimuli", "single_viewer_stimuli"]].sum().to_dict() | {"categories": len(medians)}
    # One category has no spread over categories, but its stimuli have.
    summary |= _medians(medians if len(medians) > 1 else scores[gaze.viewers > 1], seed)
    summary |= {"mean_ioc": by_stimulus["ioc"].mean(), "mean_random_ioc": by_stimulus["random_ioc"].mean()}
    facts = {"resamples": RESAMPLES, "ioc_exact_up_to": EXACT_UP_TO, "ioc_standard_error": STANDARD_ERROR}
    return Findings(tables | {"ioc_summary": pd.DataFrame([summary])}, facts=facts)


def _medians(scores: np.ndarray, seed: int) -> dict[str, float]:
    """Of (n, 2) real and random IOCs."""
    names = "median_ioc", "median_random_ioc", "ci_low", "ci_high", "random_ci_low", "random_ci_high"
    medians = np.median(scores, axis=0) if len(scores) else [np.nan, np.nan]
    ends = [end for values in scores.T for end in bootstrap_interval(values, _median, seed)]
    return dict(zip(names, [*medians, *ends], strict=True))


def _median(values: np.ndarray, axis: int) -> np.ndarray:
    """Several times as fast as NumPy's, for many short rows."""
    count = values.shape[axis]
    return np.sort(values, axis).take([(count - 1) // 2, count // 2], axis).sum(axis) / 2

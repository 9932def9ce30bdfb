"""How much data there is (§III), and the trade between the number and the duration of fixations."""

import numpy as np
import pandas as pd

from sketchgaze.analysis.findings import Findings, Unsupported
from sketchgaze.analysis.maps.viewings import NO_DURATIONS, Viewings
from sketchgaze.analysis.stats.resampling import PERMUTATIONS, RESAMPLES, correlation


def counts(viewings: Viewings) -> Findings:
    row = {
        "participants": len(viewings.participants),
        "stimuli": len(viewings.stimuli),
        "categories": len(viewings.categories),
        "viewings": len(viewings),
        "fixations": len(viewings.paths.xy),
        "mean_fixations_per_viewing": viewings.paths.lengths.mean(),
        "mean_viewers_per_stimulus": viewings.viewers.mean(),
        "single_viewer_stimuli": (viewings.viewers == 1).sum(),
        "median_duration_ms": np.median(viewings.paths.duration) if viewings.timed else np.nan,
    }
    return Findings({"counts": pd.DataFrame([row])})


def duration_and_count(viewings: Viewings, seed: int) -> Findings:
    """Pearson's r, over categories, of the mean duration of a fixation with the mean fixations in a viewing."""
    if not viewings.timed:
        raise Unsupported(NO_DURATIONS)
    if len(viewings.categories) < 3:
        raise Unsupported("A correlation over categories needs at least three of them.")
    label, paths = viewings.label, viewings.paths
    seen, fixations = np.bincount(label), np.bincount(label, paths.lengths)
    count, duration_ms = fixations / seen, np.bincount(label, paths.total(paths.duration)) / fixations
    if np.allclose(count, count[0], rtol=1e-9) or np.allclose(duration_ms, duration_ms[0], rtol=1e-9):
        raise Unsupported("The categories do not differ in both the number and the duration of fixations.")
    means = {"viewings": seen, "mean_fixations": count, "mean_duration_ms": duration_ms}
    tables = {
        "duration_count_by_category": pd.DataFrame({"category": viewings.categories} | means),
        "duration_count_correlation": pd.DataFrame([correlation(duration_ms, count, seed) | {"n": len(count)}]),
    }
    return Findings(tables, facts={"resamples": RESAMPLES, "permutations": PERMUTATIONS})

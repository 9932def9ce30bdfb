"""How much data there is (§III), and the trade between the number and the duration of fixations."""

import numpy as np
import pandas as pd

from sketchgaze.analysis.findings import Findings
from sketchgaze.analysis.maps.viewings import Unsupported, Viewings
from sketchgaze.analysis.stats.resampling import PERMUTATIONS, RESAMPLES, correlation

NO_DURATIONS = "Not every fixation has a duration."


def counts(gaze: Viewings) -> Findings:
    row = {
        "participants": len(gaze.participants),
        "stimuli": len(gaze.stimuli),
        "categories": len(gaze.categories),
        "viewings": len(gaze),
        "fixations": len(gaze.paths.xy),
        "mean_fixations_per_viewing": gaze.paths.lengths.mean(),
        "mean_viewers_per_stimulus": gaze.viewers.mean(),
        "single_viewer_stimuli": (gaze.viewers == 1).sum(),
        "median_duration_ms": np.median(gaze.paths.duration) if gaze.timed else np.nan,
    }
    return Findings({"counts": pd.DataFrame([row])})


def duration_and_count(gaze: Viewings, seed: int) -> Findings:
    """Pearson's r, over categories, of the mean duration of a fixation with the mean fixations in a viewing."""
    if not gaze.timed:
        raise Unsupported(NO_DURATIONS)
    if len(gaze.categories) < 3:
        raise Unsupported("A correlation over categories needs at least three of them.")
    viewings, fixations = np.bincount(gaze.label), np.bincount(gaze.label, gaze.paths.lengths)
    count, duration_ms = (
        fixations / viewings,
        np.bincount(gaze.label, gaze.paths.total(gaze.paths.duration)) / fixations,
    )
    if np.allclose(count, count[0], rtol=1e-9) or np.allclose(duration_ms, duration_ms[0], rtol=1e-9):
        raise Unsupported("The categories do not differ in both the number and the duration of fixations.")
    points = {
        "category": gaze.categories,
        "viewings": viewings,
        "mean_fixations": count,
        "mean_duration_ms": duration_ms,
    }
    return Findings(
        {
            "duration_count_by_category": pd.DataFrame(points),
            "duration_count_correlation": pd.DataFrame([correlation(duration_ms, count, seed) | {"n": len(count)}]),
        },
        facts={"resamples": RESAMPLES, "permutations": PERMUTATIONS},
    )

"""Categories dealt anew to the stimuli: what a result would be if they meant nothing."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from sketchgaze.analysis.maps.viewings import Viewings
from sketchgaze.analysis.stats.resampling import shuffled_within

_VALUES_AT_ONCE = 200_000


def labellings(viewings: Viewings, count: int, seed: int) -> np.ndarray:
    """(1 + count, stimuli): the true categories, and then shuffles among stimuli that have the same viewers.

    So a difference between people cannot pass for one between categories. Stimuli with no such partner form one block.
    """
    viewers = np.split(viewings.participant[viewings.viewer_runs[:-1]], np.cumsum(viewings.viewers)[:-1])
    block = pd.factorize(np.array([people.tobytes() for people in viewers], object))[0]
    block[np.bincount(block)[block] == 1] = -1
    return shuffled_within(viewings.category, block, count, seed)


def category_sums(labels: np.ndarray, values: np.ndarray) -> Iterator[np.ndarray]:
    """(stimuli, columns) `values` summed by category, as (labellings, categories, columns) for a few at a time."""
    stimuli, categories = len(values), int(labels[0].max()) + 1
    at_once = max(1, _VALUES_AT_ONCE // max(stimuli, categories * values.shape[1]))
    for some in np.split(labels, range(at_once, len(labels), at_once)):
        rows = (some.T + categories * np.arange(len(some))).ravel()
        members = csc_array((np.ones(len(rows), values.dtype), rows, len(some) * np.arange(stimuli + 1)))
        yield (members @ values).reshape(len(some), categories, -1)

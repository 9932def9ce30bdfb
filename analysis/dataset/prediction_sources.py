"""The two sources of a prediction: `train` to learn from, and `on` to predict."""

import pandas as pd

from sketchgaze.analysis.dataset.fixation_table import countable
from sketchgaze.analysis.dataset.load import Dataset
from sketchgaze.errors import InputError


def usable_fixations(source: Dataset, parameter: str) -> pd.DataFrame:
    """The fixations that count. There must be some."""
    fixations = countable(source.fixations)
    if fixations.empty:
        raise InputError(f"`{parameter}=` has no fixation that counts: all are excluded or off their stimulus.")
    return fixations


def in_training(training: pd.DataFrame, testing: pd.DataFrame) -> pd.Index:
    """The test viewings that training has too, under any name. Two people can share a pixel, but not a whole path."""

    def paths(fixations: pd.DataFrame) -> pd.Series:
        places = fixations[["stimulus", "fixation_index", "x_px", "y_px"]]
        return pd.util.hash_pandas_object(places, index=False).groupby(fixations["viewing"]).sum()

    tested = paths(testing)
    return tested.index[tested.isin(paths(training))]

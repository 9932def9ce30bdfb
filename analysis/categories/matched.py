"""The paper's model on new stimuli, trained on as many viewings at each level of a variable."""

import numpy as np
import pandas as pd

from sketchgaze.analysis.categories.paper_model import CategoryMaps
from sketchgaze.analysis.categories.validation import Fold, can_split, held_out
from sketchgaze.analysis.findings import Unsupported
from sketchgaze.analysis.maps.viewings import Viewings, check_categories

DRAWS = 3


def matched_correct(viewings: Viewings, level: np.ndarray, seed: int, across_levels: bool = False) -> np.ndarray:
    """(levels, viewings): the share of draws in which the maps of a level predict a viewing's category.

    `level` numbers each viewing's from 0, and every stimulus must have them all. A draw trains each level on as many
    viewings of a stimulus as its rarest level has, and has folds of its own. Only with `across_levels` are the maps
    tested on the viewings of other levels too.
    """
    if not can_split(viewings, "stimulus"):
        raise Unsupported("the levels do not share two stimuli in each of two categories")
    check_categories(viewings)
    levels, rng = level.max() + 1, np.random.default_rng(seed)
    cell = viewings.stimulus * levels + level
    quota = np.bincount(cell).reshape(-1, levels).min(axis=1)[viewings.stimulus]
    correct = np.zeros((levels, len(viewings)))
    for draw in range(DRAWS):
        drawn = pd.Series(rng.random(len(cell))).groupby(cell).rank(method="first").to_numpy() <= quota
        folds = held_out(viewings, "stimulus", (seed, draw))
        for trained in range(levels):
            training = np.flatnonzero(drawn & (level == trained))
            maps = CategoryMaps(viewings.take(training))
            for fold in folds:
                tested = fold if across_levels else fold[level[fold] == trained]
                scores = maps.scores(Fold(np.flatnonzero(np.isin(training, fold)), viewings.paths.take(tested)))
                correct[trained, tested] += scores.argmax(axis=1) == viewings.label[tested]
    return correct / DRAWS

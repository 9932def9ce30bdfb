"""The paper's experiment (§IX-B) on one category: seeded 60/40 splits, every model on the same ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from sketchgaze.analysis.parts.gaze import NO_PART, Training
from sketchgaze.analysis.parts.models.registry import MODELS

SPLITS = ("sequence", "stimulus")
TRIALS = 10
TRAINING_SHARE = 0.6
MOST_DTW_TESTS = 250
"""`dtw` aligns each test sequence with all of training, so it is scored on a sample of them: its time stays linear."""


def units_of(data: Training, split: str) -> np.ndarray:
    """For each viewing, the number from 0 of what `split` keeps together."""
    names = data.gaze.viewing if split == "sequence" else data.gaze.stimulus
    return np.unique(names[data.gaze.starts], return_inverse=True)[1]


def draw_split(data: Training, split: str, trial: int) -> tuple[Training, Training]:
    """The training and test viewings of one trial. Neither is empty, given two units."""
    data = replace(data, seed=(*data.seed, SPLITS.index(split), trial))
    unit = units_of(data, split)
    units = unit.max() + 1
    trains = (data.rng("split").permutation(units) < round(TRAINING_SHARE * units))[unit][data.gaze.owner]
    return data[trains], data[~trains]


def score_trials(data: Training, split: str, models: Sequence[str]) -> np.ndarray:
    """(models, trials, viewings): each test sequence's share of correct labels, and NaN where it was not tested.

    Every viewing in `data` must have a fixation with a part.
    """
    scores = np.full((len(models), TRIALS, len(data.gaze.starts)), np.nan)
    # One thread, so that sums are taken in one order however the work is shared out.
    with threadpool_limits(1):
        for trial in range(TRIALS):
            training, test = draw_split(data, split, trial)
            for row, name in enumerate(models):
                model, asked = MODELS[name]().fit(training), _sample(test, MOST_DTW_TESTS) if name == "dtw" else test
                truth = asked.sequences
                if model.whole_viewings:
                    answer = model.predict(asked.gaze).argmax(axis=1)[asked.part != NO_PART]
                else:
                    answer = model.predict(truth.gaze).argmax(axis=1)
                tested = np.searchsorted(data.gaze.viewing[data.gaze.starts], asked.gaze.viewing[asked.gaze.starts])
                scores[row, trial, tested] = np.bincount(truth.gaze.owner, answer == truth.part) / truth.gaze.lengths
    return scores


def _sample(test: Training, most: int) -> Training:
    return test[(test.rng("sample").permutation(len(test.gaze.starts)) < most)[test.gaze.owner]]

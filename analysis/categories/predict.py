"""The probability of each category for new viewings."""

from pathlib import Path

import numpy as np
import pandas as pd

from sketchgaze.analysis.categories.folds import SPLITS, Split
from sketchgaze.analysis.categories.prediction_tables import MODELS
from sketchgaze.analysis.dataset.fixation_table import countable
from sketchgaze.analysis.dataset.load import load_sources
from sketchgaze.analysis.dataset.viewings import VIEWING
from sketchgaze.analysis.maps.viewings import check_categories, gaze_of
from sketchgaze.analysis.workers import one_thread
from sketchgaze.errors import InputError, notice

_CALIBRATED_BY: dict[bool | None, tuple[Split, ...]] = {None: SPLITS, False: ("subject",), True: ("stimulus",)}


def predict_category(
    train: Path | str | pd.DataFrame,
    on: Path | str | pd.DataFrame,
    *,
    model: str = "best",
    px_per_degree: float | None = None,
    sigma_deg: float = 1.0,
    new_stimuli: bool | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """A row for each viewing of `on`: who saw what, the `predicted` category, its `probability`, and `p_<category>`.

    Only a viewing's gaze is used, so the model cannot know whether its stimulus was in training. `new_stimuli` says
    so, for the best calibrated probabilities; by default they are calibrated for an even mix of both.
    """
    if model not in MODELS:
        raise InputError(f"--model is {model!r}. For categories, choose from {', '.join(MODELS)}.")
    training, testing = (_fixations(source, px_per_degree, flag) for source, flag in ((train, "--train"), (on, "--on")))
    known, new = gaze_of(training, sigma_deg), gaze_of(testing, sigma_deg)
    if len(known.categories) < 2:
        raise InputError(f"--train has only the category {known.categories[0]!r}. Give data of at least two.")
    check_categories(known)
    if known.timed != new.timed:
        notice(f"Durations are not used, as {'--on' if known.timed else '--train'} lacks them.")
        known = known.untimed()
    keys = [*VIEWING, "x_px", "y_px"]
    matched = testing.merge(training[keys].drop_duplicates(), "left", keys, indicator=True)
    if repeats := (matched["_merge"] == "both").groupby(matched["viewing"]).all().sum():
        notice(f"{repeats:,} viewings of --on are in --train too. Their probabilities are too good to be a test.")
    if new_stimuli is None:
        notice(
            f"{len({*new.stimuli} & {*known.stimuli}):,} of the {len(new.stimuli):,} stimuli of --on are in --train. "
            "Probabilities are calibrated for an even mix; --seen-stimuli or --new-stimuli calibrates for one kind."
        )
    with one_thread():
        chances = MODELS[model](seed).fit(known).probabilities(new.paths, _CALIBRATED_BY[new_stimuli])
    # The table orders viewings by participant first, and `Gaze` by stimulus first.
    chances = chances[np.lexsort((new.stimulus, new.participant))]
    viewings = testing.drop_duplicates("viewing")[[*VIEWING, "category"]].reset_index(drop=True)
    viewings = viewings.assign(predicted=known.categories[chances.argmax(axis=1)], probability=chances.max(axis=1))
    viewings["pilot"] = bool(training["pilot"].any() or testing["pilot"].any())
    return viewings.join(pd.DataFrame(chances, columns=[f"p_{category}" for category in known.categories]))


def _fixations(source: Path | str | pd.DataFrame, px_per_degree: float | None, flag: str) -> pd.DataFrame:
    fixations = countable(load_sources([source], px_per_degree=px_per_degree).fixations)
    if fixations.empty:
        raise InputError(f"{flag} has no fixation that counts: all are excluded or off their stimulus.")
    return fixations

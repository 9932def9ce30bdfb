"""Category prediction (§VII) by every model and split, and the ablation, as tables."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from sketchgaze.analysis.categories.best_model import BestModel
from sketchgaze.analysis.categories.paper_model import PaperModel
from sketchgaze.analysis.categories.rates import Rates
from sketchgaze.analysis.categories.validation import (
    SPLITS,
    STIMULUS_FOLDS,
    CategoryModel,
    Split,
    can_split,
    cross_validate,
    held_out,
    predictions,
)
from sketchgaze.analysis.dataset.fixation_table import included_fixations
from sketchgaze.analysis.findings import POOLED, Findings, Unsupported, attempt, levels_of
from sketchgaze.analysis.maps.viewings import NO_DURATIONS, Viewings, analyse_levels, check_categories, to_viewings
from sketchgaze.analysis.stats.resampling import PERMUTATIONS, RESAMPLES, cohens_d, sign_test
from sketchgaze.analysis.workers import one_thread

CATEGORY_MODELS: dict[str, type[CategoryModel]] = {"paper": PaperModel, "best": BestModel}
_SPLIT_NEEDS = {"subject": "were each seen by two participants", "stimulus": "each have two stimuli"}
_CONFOUNDED = 0.25
_CONFOUNDED_NOTE = (
    "Different participants saw different categories. For a new stimulus, a model can then succeed by recognising the "
    "participant, so those rates and their p-values may say nothing about categories."
)


def category_findings(
    fixations: pd.DataFrame,
    *,
    by: str = "regime",
    models: Collection[str] | None = None,
    sigma_deg: float = 1.0,
    seed: int = 0,
) -> Findings:
    """How well gaze predicts the category, and the ablation that trains on one level of `by` and tests on another.

    `fixations` is a fixation table with a column `px_per_degree`. Results are for each level of the variable `by`, and
    for `all`. `models` names `paper`, `best` or, by default, both. `sigma_deg` is the SD of a fixation's Gaussian in
    degrees, and `seed` seeds the folds, intervals and tests.
    """
    chosen = [name for name in CATEGORY_MODELS if models is None or name in models]
    if not chosen:
        return Findings(left_out={"category prediction": f"`models=` names none of {', '.join(CATEGORY_MODELS)}."})
    fixations, analyse = included_fixations(fixations), partial(_prediction, models=chosen, seed=seed)
    found = analyse_levels("category prediction", fixations, by, sigma_deg, analyse)
    with one_thread():
        return Findings.joined([found, attempt(f"{by} ablation", _ablation, fixations, by, chosen, sigma_deg, seed)])


def _prediction(viewings: Viewings, models: Sequence[str], seed: int) -> Findings:
    if len(viewings.categories) < 2:
        raise Unsupported("There is only one category.")
    check_categories(viewings)
    splits = [split for split in SPLITS if can_split(viewings, split)]
    found = Findings(facts={"resamples": RESAMPLES, "permutations": PERMUTATIONS, "stimulus_folds": STIMULUS_FOLDS})
    for split in SPLITS:
        if split not in splits:
            reason = f"The split by {split} needs at least two categories that {_SPLIT_NEEDS[split]}."
            found.left_out[f"category prediction, split {split}"] = reason
    if not viewings.timed:
        found.left_out["effect of durations"] = NO_DURATIONS
    if "stimulus" in splits and _told_by_viewer(viewings) > _CONFOUNDED:
        found.notes.append(_CONFOUNDED_NOTE)
    rates = Rates(viewings, seed)
    scored = [attempt(f"category prediction, model {name}", _score, name, rates, splits) for name in models if splits]
    return Findings.joined([found, *scored])


def _told_by_viewer(viewings: Viewings) -> float:
    """How much more often a viewing's category is guessed by knowing who viewed it."""
    counts = sparse.coo_array((np.ones(len(viewings)), (viewings.participant, viewings.label))).tocsr()
    return float(counts.max(axis=1).sum() - counts.sum(axis=0).max()) / len(viewings)


def _score(name: str, rates: Rates, splits: Sequence[Split]) -> Findings:
    """The tables of one model."""
    model, found = CATEGORY_MODELS[name](rates.seed).fit(rates.viewings), []
    for split in splits:
        predicted, keys = cross_validate(model, rates.viewings, split, rates.seed), {"model": name, "split": split}
        for timed in sorted(predicted, reverse=True):
            by_category, summary = rates.with_intervals(predicted[timed], split)
            summary |= {"categories": len(by_category), "viewings": len(rates.viewings)}
            summary |= {"p_permutation": rates.p_permutation(predicted[timed]), "permutations": PERMUTATIONS}
            tables = {
                "category_prediction": by_category,
                "category_summary": pd.DataFrame([summary]),
                "category_confusion": rates.confusion(predicted[timed]),
            }
            found.append(Findings(tables).keyed(keys | {"durations": timed}))
        if True in predicted:
            found.append(_duration_effect(rates.of(predicted[True]), rates.of(predicted[False])).keyed(keys))
    return Findings.joined(found)


def _duration_effect(with_durations: np.ndarray, without: np.ndarray) -> Findings:
    effect = {"mean_with": with_durations.mean(), "mean_without": without.mean()}
    effect |= {"median_with": np.median(with_durations), "median_without": np.median(without)}
    effect["d_paired"], effect["d_pooled"] = cohens_d(with_durations, without)
    return Findings({"duration_effect": pd.DataFrame([effect | {"n": len(without)}])})


def _ablation(fixations: pd.DataFrame, by: str, models: Sequence[str], sigma_deg: float, seed: int) -> Findings:
    """The paper's model, trained on each level and tested on each, on the stimuli that all levels share (§VII-A)."""
    if "paper" not in models:
        raise Unsupported("It uses the model paper, which `models=` does not name.")
    levels = levels_of(fixations, by)
    if len(levels) < 2:
        raise Unsupported(f"There is only one {by}.")
    shared = set.intersection(*(set(rows["stimulus"].unique()) for rows in levels.values()))
    if fixations["category"][fixations["stimulus"].isin(shared)].nunique() < 2:
        raise Unsupported(f"The levels of {by} do not share stimuli of at least two categories.")
    viewings = {level: to_viewings(rows[rows["stimulus"].isin(shared)], sigma_deg) for level, rows in levels.items()}
    found = []
    for train_level, train in viewings.items():
        check_categories(train)
        model = PaperModel(seed).fit(train)
        for test_level, test in viewings.items():
            pair = attempt(f"{by} ablation, {train_level} to {test_level}", _transfer, model, test, by, seed)
            found.append(pair.keyed({by: POOLED, f"train_{by}": train_level, f"test_{by}": test_level}))
    return Findings.joined(found)


def _transfer(model: PaperModel, test: Viewings, by: str, seed: int) -> Findings:
    """Each participant of `test` is predicted without any of their own training viewings."""
    train = model.viewings_
    if len({*train.participants, *test.participants}) < 2:
        raise Unsupported("The one participant who could be tested is the only one to train on.")
    viewer = train.participants[train.participant]
    own = [np.flatnonzero(viewer == name) for name in test.participants]
    predicted = predictions(model, test, held_out(test, "subject", seed), own, "subject")
    rates, found = Rates(test, seed), []
    for timed in (True, False) if train.timed and test.timed else (False,):
        by_category, summary = rates.with_intervals(predicted[timed], "subject")
        excess = by_category["rate"] - rates.chance
        above, below = int((excess > 1e-12).sum()), int((excess < -1e-12).sum())
        summary |= {"above_chance": above, "below_chance": below, "p_sign": sign_test(above, below)}
        summary |= {"n": len(by_category), "stimuli": len(test.stimuli)}
        tables = {
            f"{by}_ablation": pd.DataFrame([summary]),
            f"{by}_ablation_by_category": by_category[["category", "rate", "chance"]],
        }
        found.append(Findings(tables).keyed({"durations": timed}))
    return Findings.joined(found)

"""Category prediction (§VII) by every model and split, and the ablation, as tables."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from sketchgaze.analysis.categories.ablation import ablation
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
)
from sketchgaze.analysis.dataset.fixation_table import included_fixations
from sketchgaze.analysis.findings import Findings, Unsupported, attempt
from sketchgaze.analysis.maps.viewings import NO_DURATIONS, Viewings, analyse_levels, check_categories
from sketchgaze.analysis.stats.resampling import PERMUTATIONS, cohens_d
from sketchgaze.analysis.stats.weighted import CROSS_VALIDATED, interval
from sketchgaze.analysis.workers import one_thread
from sketchgaze.wording import some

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
    degrees, and `seed` seeds the folds, the control and the tests.
    """
    chosen = [name for name in CATEGORY_MODELS if models is None or name in models]
    if not chosen:
        return Findings(left_out={"category prediction": f"`models=` names none of {', '.join(CATEGORY_MODELS)}."})
    fixations, analyse = included_fixations(fixations), partial(_prediction, models=chosen, seed=seed)
    found = analyse_levels("category prediction", fixations, by, sigma_deg, analyse)
    with one_thread():
        return Findings.joined([found, attempt(f"{by} ablation", ablation, fixations, by, chosen, sigma_deg, seed)])


def _prediction(viewings: Viewings, models: Sequence[str], seed: int) -> Findings:
    if len(viewings.categories) < 2:
        raise Unsupported("There is only one category.")
    check_categories(viewings)
    splits = [split for split in SPLITS if can_split(viewings, split)]
    found = Findings(facts={"permutations": PERMUTATIONS, "stimulus_folds": STIMULUS_FOLDS})
    for split in SPLITS:
        if split not in splits:
            reason = f"The split by {split} needs at least two categories that {_SPLIT_NEEDS[split]}."
            found.left_out[f"category prediction, split {split}"] = reason
    if not viewings.timed:
        found.left_out["effect of durations"] = NO_DURATIONS
    if "stimulus" in splits and _told_by_viewer(viewings) > _CONFOUNDED:
        found.notes.append(_CONFOUNDED_NOTE)
        found.facts["categories_by_viewer"] = True
    if "stimulus" in splits and len(lone := viewings.categories[np.bincount(viewings.category) == 1]):
        found.notes.append(
            "A category with only one stimulus cannot be named on new stimuli, which lowers the mean rate: "
            f"{some(lone, 'other')}."
        )
    rates = Rates(viewings, seed)
    scored = [attempt(f"category prediction, model {name}", _score, name, rates, splits) for name in models if splits]
    return Findings.joined([found, *scored])


def _told_by_viewer(viewings: Viewings) -> float:
    """How much more often a viewing's category is guessed by knowing who viewed it."""
    counts = sparse.coo_array((np.ones(len(viewings)), (viewings.participant, viewings.label))).tocsr()
    return float(counts.max(axis=1).sum() - counts.sum(axis=0).max()) / len(viewings)


def _score(name: str, rates: Rates, splits: Sequence[Split]) -> Findings:
    """The tables of one model."""
    viewings, found = rates.viewings, []
    model = CATEGORY_MODELS[name](rates.seed).fit(viewings)
    for split in splits:
        predicted, keys = cross_validate(model, viewings, split, rates.seed), {"model": name, "split": split}
        correct = {timed: guess == viewings.label for timed, guess in predicted.items()}
        control = _control(model, rates) if split == "subject" else {}
        for timed in sorted(predicted, reverse=True):
            tables = {
                "category_prediction": rates.by_category(predicted[timed], split),
                "category_summary": pd.DataFrame([_summary(rates, predicted[timed], control.get(timed))]),
                "category_confusion": rates.confusion(predicted[timed]),
            }
            found.append(Findings(tables).keyed(keys | {"durations": timed}))
        if True in correct:
            found.append(_duration_effect(rates, correct[True], correct[False]).keyed(keys))
    return Findings.joined(found)


def _control(model: CategoryModel, rates: Rates) -> dict[bool, np.ndarray]:
    """The split by subject, refitted with the categories dealt anew: what recognising the stimulus is worth.

    Each viewing's score is scaled so that, under the weights of `rates`, their mean is the control's own rate.
    """
    dealt = replace(rates.viewings, category=np.random.default_rng(rates.seed).permutation(rates.viewings.category))
    predicted = cross_validate(model.with_categories(dealt), dealt, "subject", rates.seed)
    scale = Rates(dealt, rates.seed).weight / rates.weight
    return {timed: (guess == dealt.label) * scale for timed, guess in predicted.items()}


def _summary(rates: Rates, predicted: np.ndarray, control: np.ndarray | None) -> dict[str, float]:
    """The rate must beat its `control`, if it has one, and otherwise chance."""
    correct = predicted == rates.viewings.label
    rate, each = rates.sample.rate(correct), rates.of(correct)
    excess = correct - (rates.chance if control is None else control)
    return {
        "mean_rate": rate.value,
        **interval(rate),
        "median_rate": np.median(each),
        "chance": rates.chance,
        "control_rate": np.nan if control is None else rates.of(control).mean(),
        "categories": len(each),
        "viewings": len(correct),
        "p_permutation": np.maximum(rates.p_permutation(predicted), rates.sample.p_above(excess, CROSS_VALIDATED)),
        "permutations": PERMUTATIONS,
    }


def _duration_effect(rates: Rates, correct_with: np.ndarray, correct_without: np.ndarray) -> Findings:
    with_durations, without = rates.of(correct_with), rates.of(correct_without)
    gain = rates.sample.mean(correct_with.astype(float) - correct_without, CROSS_VALIDATED)
    effect = {"mean_with": with_durations.mean(), "mean_without": without.mean(), "gain": gain.value} | interval(gain)
    effect |= {"median_with": np.median(with_durations), "median_without": np.median(without)}
    effect["d_paired"], effect["d_pooled"] = cohens_d(with_durations, without)
    return Findings({"duration_effect": pd.DataFrame([effect | {"n": len(without)}])})

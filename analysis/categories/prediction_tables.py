"""Category prediction (§VII) for every model and split, as tables."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from sketchgaze.analysis.categories.best_model import BestModel
from sketchgaze.analysis.categories.folds import SPLITS, STIMULUS_FOLDS, Fold, Split, check_split, held_out
from sketchgaze.analysis.categories.model import CategoryModel
from sketchgaze.analysis.categories.paper_model import PaperModel
from sketchgaze.analysis.categories.rates import Rates
from sketchgaze.analysis.categories.validation import predictions
from sketchgaze.analysis.findings import Findings
from sketchgaze.analysis.maps.counts import NO_DURATIONS
from sketchgaze.analysis.maps.viewings import Unsupported, Viewings, check_categories
from sketchgaze.analysis.stats.resampling import PERMUTATIONS, RESAMPLES, cohens_d

MODELS: dict[str, Callable[[int], CategoryModel]] = {"paper": PaperModel, "best": BestModel}
_CONFOUNDED = 0.25
_CONFOUNDED_NOTE = (
    "Different participants saw different categories. For a new stimulus, a model can then succeed by recognising the "
    "participant, so those rates and their p-values may say nothing about categories."
)


def category_prediction(gaze: Viewings, models: Sequence[str], seed: int) -> Findings:
    if len(gaze.categories) < 2:
        raise Unsupported("There is only one category.")
    check_categories(gaze)
    facts: dict[str, float] = {"resamples": RESAMPLES, "permutations": PERMUTATIONS, "stimulus_folds": STIMULUS_FOLDS}
    found, splits = [Findings(facts=facts)], []
    for split in SPLITS:
        try:
            check_split(gaze, split)
            splits.append(split)
        except Unsupported as reason:
            found.append(Findings(left_out={f"category prediction, split {split}": str(reason)}))
    if not gaze.timed:
        found.append(Findings(left_out={"effect of durations": NO_DURATIONS}))
    if "stimulus" in splits and _told_by_viewer(gaze) > _CONFOUNDED:
        found.append(Findings(notes=[_CONFOUNDED_NOTE]))
    rates = Rates(gaze, seed)
    for name in models if splits else ():
        try:
            model = MODELS[name](seed).fit(gaze)
        except Unsupported as reason:
            found.append(Findings(left_out={f"category prediction, model {name}": str(reason)}))
            continue
        for split in splits:
            found += _tables(rates, cross_validate(model, gaze, split, seed), name, split)
    return Findings.joined(found)


def _told_by_viewer(gaze: Viewings) -> float:
    """How much more often a viewing's category is guessed by knowing who viewed it."""
    viewings = sparse.coo_array((np.ones(len(gaze)), (gaze.participant, gaze.label))).tocsr()
    return float(viewings.max(axis=1).sum() - viewings.sum(axis=0).max()) / len(gaze)


def cross_validate(model: CategoryModel, gaze: Viewings, split: Split, seed: int) -> dict[bool, np.ndarray]:
    """The category that `model`, fitted to `gaze`, predicts for each viewing while it is held out."""
    groups = held_out(gaze, split, seed)
    place = np.argsort(np.concatenate(groups))
    folds = [Fold(viewings, gaze.paths.take(viewings)) for viewings in groups]
    return {timed: predicted[place] for timed, predicted in predictions(model, folds, split).items()}


def _tables(rates: Rates, predicted: dict[bool, np.ndarray], model: str, split: Split) -> list[Findings]:
    found = []
    for timed in sorted(predicted, reverse=True):
        by_category, summary = rates.with_intervals(predicted[timed], split)
        summary |= {"categories": len(by_category), "viewings": len(rates.gaze)}
        summary |= {"p_permutation": rates.p_permutation(predicted[timed]), "permutations": PERMUTATIONS}
        tables = {
            "category_prediction": by_category,
            "category_summary": pd.DataFrame([summary]),
            "category_confusion": rates.confusion(predicted[timed]),
        }
        keys = {"model": model, "split": split, "durations": timed}
        found.append(Findings({name: keyed(table, keys) for name, table in tables.items()}))
    if True in predicted:
        with_durations, without = rates.of(predicted[True]), rates.of(predicted[False])
        effect = {"model": model, "split": split, "mean_with": with_durations.mean(), "mean_without": without.mean()}
        effect |= {"median_with": np.median(with_durations), "median_without": np.median(without)}
        effect |= dict(zip(("d_paired", "d_pooled"), cohens_d(with_durations, without), strict=True))
        found.append(Findings({"duration_effect": pd.DataFrame([effect | {"n": len(without)}])}))
    return found


def keyed(table: pd.DataFrame, keys: dict[str, object]) -> pd.DataFrame:
    """`table` with `keys` as its first columns."""
    return table.assign(**keys)[[*keys, *table.columns]]

"""The measures that a level has only as a whole, compared at matched numbers.

Congruency, category rates and the similarity of part sequences all rise with the number of viewers of a stimulus. Here
that number has no bearing on what is to be expected.
"""

import numpy as np
import pandas as pd

from sketchgaze.analysis.categories.matched import matched_correct
from sketchgaze.analysis.categories.rates import Rates
from sketchgaze.analysis.compare.contrasts import Comparison, ConditionMeasure, Contrast
from sketchgaze.analysis.findings import Unsupported
from sketchgaze.analysis.maps.shuffled_auc import pair_scores
from sketchgaze.analysis.maps.viewings import to_viewings
from sketchgaze.analysis.parts.fixations import Labelled, labelled_categories, past_limits
from sketchgaze.analysis.parts.similarity import Pairs
from sketchgaze.analysis.stats.design import Design
from sketchgaze.analysis.stats.jackknife import FEWEST_UNITS
from sketchgaze.analysis.stats.weighted import CROSS_VALIDATED, Sample, of_group

_MOST_PAIRS = 10_000
"""Of part sequences, in each category at each level."""


def _ioc(contrast: Contrast, sigma_deg: float, seed: int) -> Comparison:
    design, fixations = _compared(contrast, contrast.data.fixations)
    viewers = fixations.groupby(["stimulus", "is_level"])["participant"].transform("nunique")
    paired = fixations[viewers > 1]
    if paired["duration_ms"].isna().any():  # Both levels' maps must be made alike.
        paired = paired.assign(duration_ms=np.nan)
    if design.stimuli.within:
        paired = paired[paired.groupby("stimulus")["is_level"].transform("nunique") == 2]
    levels = [paired[paired["is_level"] == side] for side in (False, True)]
    if min(rows["stimulus"].nunique() for rows in levels) < FEWEST_UNITS:
        raise Unsupported(f"it takes {FEWEST_UNITS} stimuli that have two viewers at each level")
    scored = []
    for viewings in (to_viewings(rows, sigma_deg) for rows in levels):
        pairs, scores = pair_scores(viewings)
        stimulus = viewings.stimulus[pairs[0]]
        scored.append(_scored(viewings.number[pairs], scores, 1 / np.bincount(stimulus)[stimulus]))
    return _comparison(contrast, design, pd.concat(scored), "pairs of viewers")


def _category_rate(contrast: Contrast, sigma_deg: float, seed: int) -> Comparison:
    design, fixations = _compared(contrast, contrast.data.fixations)
    if not design.stimuli.within:
        raise Unsupported("it is compared only on stimuli that the levels share")
    shared = fixations[fixations.groupby("stimulus")["is_level"].transform("nunique") == 2]
    viewings = to_viewings(shared, sigma_deg)
    level, scored = contrast.is_level[viewings.number].astype(int), []
    for side, correct in enumerate(matched_correct(viewings, level, seed)):
        own = np.flatnonzero(level == side)
        scored.append(_scored(viewings.number[[own, own]], correct[own], Rates(viewings.take(own), seed).weight))
    method = "new stimuli, equal training viewings"
    return _comparison(contrast, design, pd.concat(scored), method, cross_validated=True)


def _part_similarity(contrast: Contrast, sigma_deg: float, seed: int) -> Comparison:
    looks = contrast.data.fixations[contrast.data.fixations["part"] != ""]
    if looks.empty:
        raise Unsupported("no fixation is on a part")
    design, fixations = _compared(contrast, looks)
    fixations = fixations[~fixations["category"].isin(list(past_limits(fixations)))]
    reference, level = (
        {names.category: _similarities(data) for names, data in labelled_categories(rows, seed)}
        for rows in (fixations[fixations["is_level"] == side] for side in (False, True))
    )
    both = [
        pd.concat([reference[name], own]) for name, own in level.items() if len(own) and len(reference.get(name, []))
    ]
    if not both:
        raise Unsupported("no category has part sequences of two people on two stimuli at each level")
    # What a category adds at both levels is no noise, so each is moved to the mean of all.
    means = np.array([np.average(own["score"], weights=own["weight"]) for own in both])
    scored = [own.assign(score=own["score"] - shift) for own, shift in zip(both, means - means.mean(), strict=True)]
    return _comparison(contrast, design, pd.concat(scored), "pairs of different people and stimuli")


def _similarities(data: Labelled) -> pd.DataFrame:
    """Pairs that share a person or a stimulus are more alike, and one level may have more of them. They stay out."""
    pairs = Pairs(data, _MOST_PAIRS)
    apart = pairs.of_two_people & (pairs.stimulus[0] != pairs.stimulus[1])
    weight = 1 / np.bincount(data.fixations.stimulus[data.fixations.starts])[pairs.stimulus[:, apart]].prod(axis=0)
    return _scored(pairs.viewing[:, apart], pairs.similarity[apart], weight / weight.sum())


def _compared(contrast: Contrast, fixations: pd.DataFrame) -> tuple[Design, pd.DataFrame]:
    """The design of the viewings that have any of `fixations`, and theirs. A viewing's number is its row."""
    design = contrast.design(np.where(contrast.data.counts(fixations), 0, np.nan))
    rows = fixations[fixations["row"].isin(design.rows)]
    return design, rows.assign(viewing=rows["row"], is_level=contrast.is_level[rows["row"]])


def _scored(rows: np.ndarray, score: np.ndarray, weight: np.ndarray) -> pd.DataFrame:
    """`rows` is (2, scores): the viewings of each pair, or a single viewing twice."""
    return pd.DataFrame({"first": rows[0], "second": rows[1], "score": score, "weight": weight})


def _comparison(
    contrast: Contrast, design: Design, scored: pd.DataFrame, method: str, cross_validated: bool = False
) -> Comparison:
    rows, scores = scored[["first", "second"]].to_numpy().T, scored["score"].to_numpy()
    people, stimuli = contrast.data.participant[rows], contrast.data.stimulus[rows]
    sample = Sample(people, stimuli, scored["weight"].to_numpy(), contrast.is_level[rows[0]])
    difference = sample.difference(scores, design, CROSS_VALIDATED if cross_validated else 1)
    if np.isnan(difference.p):
        raise Unsupported("too few participants or stimuli vary in it to say how others would")
    means = sample.rate(scores) if cross_validated else sample.mean(scores)
    counts = len(np.unique(people)), len(np.unique(stimuli))
    words = f"{method}; two-way jackknife; {design.words}"
    return Comparison(difference, of_group(means, 1), of_group(means, 0), *counts, words)


CONDITION_MEASURES = (
    ConditionMeasure("ioc", "", "congruency between two viewers", _ioc),
    ConditionMeasure("category_rate", "share", "category rate on new stimuli", _category_rate),
    ConditionMeasure("part_similarity", "", "similarity of part sequences", _part_similarity),
)
"""Compared, adjusted and reported with the measures of a viewing."""

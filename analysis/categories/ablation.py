"""The paper's model, trained on each level of a variable and tested on each, on the stimuli that all share (§VII-A).

The paper's rates rise with the number of training viewers of a stimulus, so they get neither an interval nor a test.
Those go with the matched rates.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sketchgaze.analysis.categories.matched import DRAWS, matched_correct
from sketchgaze.analysis.categories.paper_model import PaperModel
from sketchgaze.analysis.categories.rates import Rates
from sketchgaze.analysis.categories.validation import can_split, held_out, predictions
from sketchgaze.analysis.findings import POOLED, Findings, Unsupported, attempt, levels_of
from sketchgaze.analysis.maps.viewings import Viewings, check_categories, to_viewings
from sketchgaze.analysis.stats.resampling import sign_test
from sketchgaze.analysis.stats.weighted import CROSS_VALIDATED, interval

_MATCHED = ["matched_rate", "matched_ci_low", "matched_ci_high", "matched_above_chance", "p_sign"]


def ablation(fixations: pd.DataFrame, by: str, models: Sequence[str], sigma_deg: float, seed: int) -> Findings:
    if "paper" not in models:
        raise Unsupported("It uses the model paper, which `models=` does not name.")
    levels = levels_of(fixations, by)
    if len(levels) < 2:
        raise Unsupported(f"There is only one {by}.")
    shared = set.intersection(*(set(rows["stimulus"].unique()) for rows in levels.values()))
    if fixations["category"][fixations["stimulus"].isin(shared)].nunique() < 2:
        raise Unsupported(f"The levels of {by} do not share stimuli of at least two categories.")
    levels = {level: rows[rows["stimulus"].isin(shared)] for level, rows in levels.items()}
    viewings, found = {level: to_viewings(rows, sigma_deg) for level, rows in levels.items()}, []
    for train_level, train in viewings.items():
        check_categories(train)
        model = PaperModel(seed).fit(train)
        for test_level, test in viewings.items():
            pair = attempt(f"{by} ablation, {train_level} to {test_level}", _as_in_the_paper, model, test, by, seed)
            found.append(pair.keyed({by: POOLED, f"train_{by}": train_level, f"test_{by}": test_level}))
    whole = Findings.joined([*found, Findings(facts={"matched_draws": DRAWS})])
    if (name := f"{by}_ablation") in whole.tables:
        matched = matched_ablation(levels, sigma_deg, seed)
        whole.tables[name] = whole.tables[name].join(matched, on=[f"train_{by}", f"test_{by}", "durations"])
    return whole


def _as_in_the_paper(model: PaperModel, test: Viewings, by: str, seed: int) -> Findings:
    """Each participant of `test` is predicted without any of their own training viewings."""
    train = model.viewings_
    if len({*train.participants, *test.participants}) < 2:
        raise Unsupported("The one participant who could be tested is the only one to train on.")
    viewer = train.participants[train.participant]
    own = [np.flatnonzero(viewer == name) for name in test.participants]
    predicted = predictions(model, test, held_out(test, "subject", seed), own, "subject")
    rates, found = Rates(test, seed), []
    for timed in (True, False) if train.timed and test.timed else (False,):
        rate = rates.of(predicted[timed] == test.label)
        above, below = _above_and_below(rate, rates.chance)
        summary = {"mean_rate": rate.mean(), "median_rate": np.median(rate), "chance": rates.chance}
        summary |= {"above_chance": above, "below_chance": below, "n": len(rate), "stimuli": len(test.stimuli)}
        tables = {
            f"{by}_ablation": pd.DataFrame([summary]),
            f"{by}_ablation_by_category": pd.DataFrame(
                {"category": test.categories, "rate": rate, "chance": rates.chance}
            ),
        }
        found.append(Findings(tables).keyed({"durations": timed}))
    return Findings.joined(found)


def matched_ablation(levels: dict[str, pd.DataFrame], sigma_deg: float, seed: int) -> pd.DataFrame:
    """Indexed by the level trained on, the level tested on, and whether durations are used."""
    viewings = to_viewings(pd.concat(levels.values()), sigma_deg)
    level = np.argmax([np.isin(viewings.number, rows["viewing"]) for rows in levels.values()], axis=0)
    tests = {name: level == number for number, name in enumerate(levels)}
    rates = {name: Rates(viewings.take(np.flatnonzero(tested)), seed) for name, tested in tests.items()}
    variants = {viewings.timed: viewings, False: viewings.untimed()} if can_split(viewings, "stimulus") else {}
    rows = [
        {"train": train, "test": test, "durations": timed} | _matched_row(rates[test], correct[tested])
        for timed, variant in variants.items()
        for train, correct in zip(levels, matched_correct(variant, level, seed, across_levels=True), strict=True)
        for test, tested in tests.items()
    ]
    keys = {"train": str, "test": str, "durations": bool}
    table = pd.DataFrame(rows, columns=[*keys, *_MATCHED]).astype(keys | dict.fromkeys(_MATCHED, float))
    return table.set_index(list(keys))


def _matched_row(rates: Rates, correct: np.ndarray) -> dict[str, float]:
    found, (above, below) = rates.sample.rate(correct), _above_and_below(rates.of(correct), rates.chance)
    # The sign test takes the participants as fixed.
    p = np.maximum(sign_test(above, below), rates.sample.p_above(correct - rates.chance, CROSS_VALIDATED))
    return {"matched_rate": found.value, "matched_above_chance": above, "p_sign": p} | interval(found, "matched_")


def _above_and_below(rate: np.ndarray, chance: float) -> tuple[int, int]:
    return int((rate > chance + 1e-12).sum()), int((rate < chance - 1e-12).sum())

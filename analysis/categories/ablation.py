"""Training on one regime and testing on another (§VII-A), by the paper's model."""

import numpy as np
import pandas as pd

from sketchgaze.analysis.categories.folds import Fold, held_out
from sketchgaze.analysis.categories.paper_model import PaperModel
from sketchgaze.analysis.categories.prediction_tables import keyed
from sketchgaze.analysis.categories.rates import Rates
from sketchgaze.analysis.categories.validation import predictions
from sketchgaze.analysis.findings import POOLED, Findings
from sketchgaze.analysis.maps.viewings import Unsupported, Viewings, check_categories, gaze_of
from sketchgaze.analysis.stats.resampling import sign_test


def regime_ablation(fixations: pd.DataFrame, sigma_deg: float, seed: int) -> Findings:
    """Every pair of regimes, on the stimuli that all of them share."""
    regimes = fixations["regime"].nunique()
    if regimes < 2:
        raise Unsupported("There is only one regime.")
    shared = fixations[fixations.groupby("stimulus")["regime"].transform("nunique") == regimes]
    if shared["category"].nunique() < 2:
        raise Unsupported("The regimes do not share stimuli of at least two categories.")
    gazes = {str(regime): gaze_of(rows, sigma_deg) for regime, rows in shared.groupby("regime")}
    check_categories(next(iter(gazes.values())))
    found = []
    for train_regime, train in gazes.items():
        model = PaperModel(seed).fit(train)
        for test_regime, test in gazes.items():
            if len({*train.participants, *test.participants}) < 2:
                reason = "The one participant who could be tested is the only one to train on."
                found.append(Findings(left_out={f"regime ablation, {train_regime} to {test_regime}": reason}))
                continue
            rates = Rates(test, seed)
            for timed, predicted in sorted(_predict(model, train, test, seed).items(), reverse=True):
                if test.timed or not timed:
                    keys = {
                        "regime": POOLED,
                        "train_regime": train_regime,
                        "test_regime": test_regime,
                        "durations": timed,
                    }
                    found.append(_tables(rates, predicted, keys))
    return Findings.joined(found)


def _predict(model: PaperModel, train: Viewings, test: Viewings, seed: int) -> dict[bool, np.ndarray]:
    groups = held_out(test, "subject", seed)
    own = dict(zip(train.participants, held_out(train, "subject", seed), strict=True))
    folds = [
        Fold(own.get(name, np.empty(0, int)), test.paths.take(viewings))
        for name, viewings in zip(test.participants, groups, strict=True)
    ]
    place = np.argsort(np.concatenate(groups))
    return {timed: predicted[place] for timed, predicted in predictions(model, folds, "subject").items()}


def _tables(rates: Rates, predicted: np.ndarray, keys: dict[str, object]) -> Findings:
    by_category, summary = rates.with_intervals(predicted, "subject")
    excess = by_category["rate"] - rates.chance
    above, below = int((excess > 1e-12).sum()), int((excess < -1e-12).sum())
    summary |= {"above_chance": above, "below_chance": below, "p_sign": sign_test(above, below)}
    summary |= {"n": len(by_category), "stimuli": len(rates.gaze.stimuli)}
    return Findings(
        {
            "regime_ablation": pd.DataFrame([keys | summary]),
            "regime_ablation_by_category": keyed(by_category[["category", "rate", "chance"]], keys),
        }
    )

"""What category models must do, beyond the contract of every model."""

from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest

from benchmarks.categories import calibration_error, shuffled_stimuli, shuffled_viewings
from benchmarks.cohorts import cohort
from sketchgaze.analysis.categories.analysis import CATEGORY_MODELS, category_findings
from sketchgaze.analysis.categories.predict import predict_category
from sketchgaze.analysis.categories.validation import SPLITS, Fold, held_out
from sketchgaze.analysis.dataset.fixation_table import included_fixations
from sketchgaze.analysis.maps.viewings import to_viewings
from tests.analysis.maps.tables import generated, listed, pooled

pytestmark = pytest.mark.parametrize("model", CATEGORY_MODELS)


def summary(table, model, **keys):
    return pooled(category_findings(table, models=[model]), "category_summary", **keys)


def probabilities(predicted):
    return predicted.filter(regex="^p_").to_numpy()


def test_a_planted_effect_is_recovered(model):
    found = summary(cohort(), model)
    assert len(found) == 4 and (found["ci_low"] > 2 * found["chance"]).all() and (found["p_permutation"] < 0.01).all()
    assert (found["p_permutation"][found["split"] == "stimulus"] == 0.001).all()


def test_an_effect_of_the_stimulus_alone_does_not_reach_new_stimuli(model):
    table = cohort(stimuli=200, category_share=0, stimulus_share=0.7)
    seen, new = (rows for _, rows in summary(table, model).groupby("split", sort=False))
    assert seen.eval("ci_low > 0.22 and ci_low < control_rate < ci_high and p_permutation > 0.05").all()
    assert new.eval("abs(mean_rate - 0.2) < 0.06 and p_permutation > 0.05").all()


@pytest.mark.parametrize(("split", "shuffled"), [("subject", shuffled_viewings), ("stimulus", shuffled_stimuli)])
def test_shuffled_labels_fall_to_chance(model, split, shuffled):
    found = summary(shuffled(included_fixations(cohort(stimuli=300)), seed=0), model, split=split)
    assert (abs(found["mean_rate"] - 0.2) < 0.05).all() and (found["p_permutation"] > 0.01).all()


@pytest.mark.parametrize("split", SPLITS)
def test_what_a_fold_leaves_out_has_no_bearing(model, split):
    table = included_fixations(
        pd.concat([cohort(regime=name).replace(f"^{name}0", "P", regex=True) for name in ("r", "s")])
    )
    viewings = to_viewings(table)
    groups = held_out(viewings, split, 0)[:2]
    folds = [Fold(chosen, viewings.paths.take(chosen)) for chosen in groups]
    before = CATEGORY_MODELS[model](0).fit(viewings).scores(folds, split)[0]
    changed, rows = to_viewings(table), viewings.paths.rows(groups[0])
    changed.paths.xy[rows] = 0.9 - 0.8 * changed.paths.xy[rows]
    changed.paths.duration[rows] *= np.linspace(0.5, 3, len(rows))
    after = CATEGORY_MODELS[model](0).fit(changed).scores(folds, split)[0]
    for durations in (True, False):
        np.testing.assert_allclose(after[durations], before[durations], atol=2e-3)


def test_dealing_the_categories_anew_equals_a_new_fit_and_leaves_the_model_alone(model):
    viewings = to_viewings(included_fixations(cohort()))
    dealt = replace(viewings, category=np.random.default_rng(0).permutation(viewings.category))
    folds = [Fold(chosen, viewings.paths.take(chosen)) for chosen in held_out(viewings, "subject", 0)[:2]]
    fitted = CATEGORY_MODELS[model](0).fit(viewings)
    for found, training in ((fitted.with_categories(dealt), dealt), (fitted, viewings)):
        expected = CATEGORY_MODELS[model](0).fit(training).scores(folds, "subject")
        np.testing.assert_equal(found.scores(folds, "subject"), expected)


def test_without_durations_none_is_used(model):
    table = cohort()
    timed, untimed = (summary(rows, model, durations=False) for rows in (table, table.drop(columns="duration_ms")))
    assert timed["mean_rate"].tolist() == untimed["mean_rate"].tolist()


def test_only_the_gaze_of_a_test_viewing_is_used(model):
    train, on = cohort(), cohort(regime="new", participants=1)
    disguised = on.assign(participant="all000", stimulus="other " + on["stimulus"], category="?", px_per_degree=3.0)
    disguised[["x_px", "stimulus_width_px"]] *= 2
    disguised[["y_px", "stimulus_height_px"]] /= 4
    plain = probabilities(predict_category(train, on, model=model))
    np.testing.assert_array_equal(probabilities(predict_category(train, disguised, model=model)), plain)
    alone = probabilities(predict_category(train, on[on["stimulus"] == on["stimulus"].min()], model=model))
    np.testing.assert_allclose(alone, plain[:1], atol=1e-3)


@pytest.mark.parametrize("new_stimuli", [False, True])
def test_probabilities_are_calibrated(model, new_stimuli):
    design = {"stimuli": 400, "category_share": 0.15}
    train, on = cohort(**design), cohort(**design, regime="new", participants=8)
    if new_stimuli:
        train, on = train[train["stimulus"].str[-3] < "2"], on[on["stimulus"].str[-3] >= "2"]
    predicted = predict_category(train, on, model=model, new_stimuli=new_stimuli)
    np.testing.assert_allclose(probabilities(predicted).sum(axis=1), 1)
    assert (predicted["predicted"] == predicted["category"]).mean() > 0.3
    assert calibration_error(predicted) < 0.08


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_change_nothing(model, backend):
    table = cohort(participants=7)
    with joblib.parallel_config(backend, n_jobs=2):
        shared_out = category_findings(table, models=[model]).tables
    for name, frame in category_findings(table, models=[model]).tables.items():
        pd.testing.assert_frame_equal(shared_out[name], frame, check_exact=True)


def test_a_category_that_only_the_test_participant_saw_is_never_predicted(model):
    table = cohort()
    table = table[(table["category"] != "c000") | (table["participant"] == "all000")]
    found = category_findings(table, models=[model])
    lone = pooled(found, "category_prediction", split="subject", category="c000")
    assert (lone["rate"] == 0).all() and (lone["n"] == 1).all() and lone["ci_low"].isna().all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(8))
def test_scant_data_gives_finite_answers(model, seed):
    table = generated(seed, categories=2, stimuli=2 + seed, people=2, longest=1 + seed % 3, snap_px=20 * (seed % 2))
    assert pooled(category_findings(table, models=[model]), "category_prediction")["rate"].between(0, 1).all()
    assert np.isfinite(probabilities(predict_category(table, table, model=model))).all()


@pytest.mark.filterwarnings("error")
def test_one_viewing_of_each_category_is_enough_to_predict(model):
    train = listed([("A", "a/1", 10, 10), ("A", "b/1", 80, 80)])
    assert predict_category(train, listed([("B", "x/1", 78, 80)]), model=model)["predicted"].item() == "b"

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from sketchgaze.analysis.categories import lattice
from sketchgaze.analysis.categories.analysis import category_findings
from sketchgaze.analysis.categories.paper_model import PaperModel
from sketchgaze.analysis.categories.validation import Fold
from sketchgaze.analysis.maps.viewings import to_viewings
from tests.analysis.maps import brute_force
from tests.analysis.maps.tables import generated, listed, pooled, real


@pytest.mark.parametrize("name", ["figrim", "poet_sample"])
def test_expected_files(shared, name):
    expected = pd.read_csv(shared / "expected" / f"{name}_category_rates.csv", index_col=["durations", "category"])
    found = pooled(category_findings(real(shared, name), models=["paper"]), "category_prediction", split="subject")
    error = (found.set_index(["durations", "category"])["rate"] - expected["rate"]).abs()
    assert error.notna().all() and error.max() < 1e-4


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([0.3, 1, 4, 30, 600]), st.integers(1, 2))
def test_rates_are_the_equations(seed, sigma_px, regimes):
    table = generated(seed, sigma_px=sigma_px, regimes=regimes)
    found = category_findings(table, models=["paper"])
    for durations in (True, False):
        rates = pooled(found, "category_prediction", split="subject", durations=durations)["rate"]
        np.testing.assert_allclose(rates, brute_force.rates(table, table, durations), atol=1e-12)


@pytest.mark.parametrize("rows", ["dense", "sparse"])
@pytest.mark.parametrize("sigma_px", [1, 5, 200])
def test_the_lattice_keeps_its_error_bound(monkeypatch, rows, sigma_px):
    monkeypatch.setattr(lattice, "_DENSE_CELLS", 10**6 if rows == "dense" else 0)
    table = generated(0, sigma_px=sigma_px, stimuli=1, longest=40, regimes=2)
    viewings, at = to_viewings(table), np.random.default_rng(0).random((5000, 2)).round(2)
    grid, weight = lattice.Lattice(viewings.sigma, 1), viewings.paths.duration / viewings.paths.duration.sum()
    image = grid.spread(viewings.paths.xy, viewings.sigma, weight, np.array([0, len(weight)]))
    read = lattice.dense(grid.gather(at, np.ones(len(at)), np.arange(len(at) + 1)) @ image.T)
    np.testing.assert_allclose(read[:, 0], brute_force.raw_map(table, at), rtol=grid.relative_error, atol=1e-7)


def test_the_lattice_is_fine_enough_to_leave_few_near_ties_unless_it_would_not_fit():
    sigma = np.full((1, 2), 1 / 30)
    assert lattice.Lattice(sigma, 4_000).relative_error < 5e-5 < lattice.Lattice(sigma, 40_000).relative_error


def test_scores_are_equation_five():
    train, test = generated(1), generated(2, stimuli=1, people=8, sides=(300, 400))
    scores = PaperModel().fit(to_viewings(train)).scores([Fold.of_new(to_viewings(test).paths)], "subject")[0]
    for durations in (True, False):
        np.testing.assert_allclose(scores[durations], brute_force.scores(train, test, None, durations), atol=2e-3)


def test_a_near_tie_is_decided_as_the_equations_decide_it():
    train = listed([("A", "a/1", 30.3, 50), ("A", "b/1", 69.7, 50)])
    near = [("B", f"x/{number}", 50 + shift, 40 + number) for number, shift in enumerate([-1e-6, 1e-6] * 8)]
    test = listed(near)
    scores = PaperModel().fit(to_viewings(train)).scores([Fold.of_new(to_viewings(test).paths)], "subject")[0][False]
    assert scores.argmax(axis=1).tolist() == (test["x_px"] > 50).tolist()


def test_ablation_is_the_equations_on_the_shared_stimuli():
    table = generated(4, regimes=2, stimuli=12, people=4, sides=(20, 30))
    shared = table[table["stimulus"] < "s0009"]
    found = category_findings(
        pd.concat([shared, table.query("stimulus >= 's0009' and regime == 'r0'")]), models=["paper"]
    )
    by_category = found.tables["regime_ablation_by_category"].groupby(["train_regime", "test_regime", "durations"])
    assert len(by_category) == 8
    for (train, test, durations), rows in by_category:
        expected = brute_force.rates(*(shared[shared["regime"] == regime] for regime in (train, test)), durations)
        np.testing.assert_allclose(rows["rate"], expected, atol=1e-12)
        summary = pooled(found, "regime_ablation", train_regime=train, test_regime=test, durations=durations)
        assert summary[["above_chance", "stimuli"]].to_numpy().tolist() == [[(expected > 1 / 3 + 1e-9).sum(), 9]]

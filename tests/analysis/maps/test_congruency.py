import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from benchmarks.cohorts import cohort
from sketchgaze.analysis.dataset.fixation_table import included_fixations
from sketchgaze.analysis.maps import shuffled_auc as module
from sketchgaze.analysis.maps.congruency import ioc_findings, stimulus_means
from sketchgaze.analysis.maps.shuffled_auc import Negatives, pair_scores, random_scores, viewer_scores
from sketchgaze.analysis.maps.viewings import to_viewings
from tests.analysis.maps import brute_force
from tests.analysis.maps.tables import generated, listed, pooled, real


def congruency(viewings):
    return stimulus_means(viewings, viewer_scores(viewings))


@pytest.mark.parametrize("name", ["osie", "poet_sample"])
def test_expected_files(shared, name):
    expected = pd.read_csv(shared / "expected" / f"{name}_ioc.csv", dtype={"stimulus": str}, index_col="stimulus")
    found = pooled(ioc_findings(real(shared, name)), "ioc_by_stimulus").set_index("stimulus")
    assert found["viewers"].to_dict() == expected["viewers"].to_dict()
    error = (found["ioc"] - expected["ioc"]).abs()
    assert error.notna().all() and error.max() < 0.01 and error.mean() < 0.001
    assert found["random_ioc"].mean() == pytest.approx(0.5, abs=0.02)


@given(st.integers(0, 10**6), st.sampled_from([0.3, 2, 8, 500]), st.sampled_from([0, 1, 10]), st.integers(1, 2))
def test_small_sets_are_exact(seed, sigma_px, snap_px, regimes):
    table = generated(seed, sigma_px=sigma_px, snap_px=snap_px, regimes=regimes, stimuli=8)
    # With the tiniest σ, a few values lie where two ways of writing the sum underflow differently.
    np.testing.assert_allclose(
        congruency(to_viewings(table)), brute_force.ioc(table), atol=5e-3 if sigma_px < 1 else 1e-9
    )


@pytest.mark.parametrize(
    "case",
    [
        {"sigma_px": 30, "sides": (200, 1000)},
        {"sigma_px": 2, "sides": (200, 1000)},
        {"sigma_px": 3000, "sides": (200, 1000)},
        {"sigma_px": 1, "sides": (12, 12), "snap_px": 1},
        {"sigma_px": 20, "sides": (400, 400), "snap_px": 100},
        {"sigma_px": 30, "sides": (800, 800), "longest": 1, "stimuli": 7000},
        {"sigma_px": 10, "sides": (800, 800), "longest": 40, "stimuli": 400},
    ],
    ids=["sizes", "tiny σ", "huge σ", "tiny stimuli", "heavy ties", "single fixations", "long viewings"],
)
def test_sampled_negatives_keep_the_tolerance_with_two_viewers(case):
    table = generated(1, **{"people": 2, "stimuli": 2500} | case)
    viewings = to_viewings(table)
    assert len(table) > module.EXACT_UP_TO
    error = np.abs(congruency(viewings)[:60] - brute_force.ioc(table, 60)).dropna()
    assert error.max() < 0.005 and error.mean() < 0.001


def test_many_viewers_are_taken_in_pieces(monkeypatch):
    table = generated(2, people=40, stimuli=3, longest=30)
    monkeypatch.setattr(module, "_VALUES_AT_ONCE", 1)
    np.testing.assert_allclose(congruency(to_viewings(table)), brute_force.ioc(table), atol=1e-9)


def test_a_sample_skips_the_own_stimulus_and_is_even():
    xy = np.random.default_rng(0).random((20_000, 2)) / 2
    xy[5000:15_000] += 0.5
    sample = Negatives(xy).sample(slice(5000, 15_000), 1000)
    assert sample.shape == (2, 1000) and sample.max() < 0.5
    assert (sample[0] < 0.2).mean() == pytest.approx((xy[:, 0] < 0.2).sum() / 10_000, abs=0.005)


def test_ranks_hold_far_in_the_tails():
    # Each viewer is 14 σ from the other, and the negative 20 σ from both: e⁻⁹⁸ against e⁻²⁰⁰.
    table = listed([("A", "a/1", 2, 2), ("B", "a/1", 58, 2), ("A", "a/2", 30, 77)], px_per_degree=4)
    assert congruency(to_viewings(table))[0] == 1


def test_ties_count_half():
    table = listed([("A", "a/1", 10, 10), ("B", "a/1", 10, 10), ("A", "a/2", 10, 10), ("A", "a/2", 60, 60)])
    assert congruency(to_viewings(table))[0] == 0.75


def test_a_person_is_not_their_own_other_viewer():
    rows = [
        ("A", "a/1", 10, 10, 100, "primed"),
        ("A", "a/1", 10, 10, 100, "unprimed"),
        ("B", "a/2", 60, 60, 9, "primed"),
    ]
    found = ioc_findings(listed(rows))
    assert pooled(found, "ioc_by_stimulus")["viewers"].tolist() == [1, 1]
    assert pooled(found, "ioc_by_stimulus")[["ioc", "random_ioc"]].isna().all(axis=None)
    assert pooled(found, "ioc_by_category")[["stimuli", "single_viewer_stimuli"]].to_numpy().tolist() == [[0, 2]]
    assert "two viewers" in found.left_out["congruency (all)"]
    assert "only one stimulus" in found.left_out["congruency (unprimed)"]


def test_category_is_the_median_of_its_stimuli_with_two_viewers():
    found = ioc_findings(generated(3, stimuli=30))
    medians = pooled(found, "ioc_by_stimulus").groupby("category")["ioc"].median()
    by_category = pooled(found, "ioc_by_category")
    np.testing.assert_allclose(by_category["median_ioc"], medians)
    assert by_category.eval("ci_low <= median_ioc <= ci_high").all()
    assert pooled(found, "ioc_summary")["median_ioc"].item() == pytest.approx(medians.median())


def test_only_the_random_baseline_follows_the_seed():
    viewings = to_viewings(included_fixations(cohort()))
    first, again, other = (random_scores(viewings, seed) for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()
    assert first.mean() == pytest.approx(0.5, abs=0.03) and congruency(viewings).mean() > 0.7


def test_with_two_viewers_a_pair_is_the_papers_congruency():
    viewings = to_viewings(generated(1, stimuli=8, people=2, snap_px=1))
    pairs, scores = pair_scores(viewings)
    assert (viewings.participant[pairs[0]] != viewings.participant[pairs[1]]).all()
    np.testing.assert_allclose(scores, congruency(viewings)[viewings.stimulus[pairs[0]]], atol=1e-9)


def test_more_viewers_raise_the_papers_congruency_and_not_that_of_pairs():
    many, two = (to_viewings(included_fixations(cohort(stimuli=150, participants=count))) for count in (6, 2))
    assert congruency(many).mean() > congruency(two).mean() + 0.04
    assert pair_scores(many)[1].mean() == pytest.approx(pair_scores(two)[1].mean(), abs=0.015)


def test_many_viewers_are_paired_within_panels(monkeypatch):
    viewings = to_viewings(included_fixations(cohort(stimuli=5, participants=40)))
    pairs, scores = pair_scores(viewings)
    assert len(scores) == 5 * (14 * 13 + 2 * 13 * 12) / 2
    monkeypatch.setattr(module, "_LARGEST_PANEL", 40)
    every_pair, every_score = pair_scores(viewings)
    expected = dict(zip(map(frozenset, every_pair.T), every_score, strict=True))
    np.testing.assert_allclose(scores, [expected[frozenset(pair)] for pair in pairs.T])


def test_participants_who_differ_widen_the_interval():
    table = cohort(stimuli=100, participants=6)
    shifted = table.assign(x_px=table["x_px"] + 90 * (table["participant"] < "all002"))
    alike, unlike = (
        pooled(ioc_findings(one), "ioc_summary").eval("ci_high - ci_low").item() for one in (table, shifted)
    )
    assert unlike > 1.5 * alike

from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given, strategies as st

from sketchgaze.analysis.parts import similarity
from sketchgaze.analysis.parts.fixations import Labelled
from sketchgaze.analysis.parts.similarity import similarities, similarity_summary
from tests.analysis.parts.made import gaze, viewings


def needleman_wunsch(one, other):
    score = np.zeros((len(one) + 1, len(other) + 1))
    for i, j in product(range(len(one)), range(len(other))):
        score[i + 1, j + 1] = max(score[i, j] + (one[i] == other[j]), score[i, j + 1], score[i + 1, j])
    return score[-1, -1] / max(len(one), len(other))


def training(sequences, parts):
    part = np.concatenate(sequences)
    return Labelled(gaze(np.zeros((len(part), 2)), [len(one) for one in sequences]), part, parts, (0,))


@given(st.text("abcd", min_size=1, max_size=80), st.text("abcd", min_size=1, max_size=80))
def test_equals_the_plain_dynamic_programme(one, other):
    assert similarities([one], [other])[0] == pytest.approx(needleman_wunsch(one, other))


@pytest.mark.parametrize(
    ("column", "probabilities"), [("median_z", [1 / 3] * 3), ("median_z_frequency_matched", [3 / 4, 1 / 8, 1 / 8])]
)
def test_z_approaches_its_value_over_all_random_sequences(column, probabilities):
    sequences = [[0, 0, 1, 0], [0, 2, 0, 0]] * 12
    every = list(product(range(3), repeat=4))
    weights = [np.prod(np.take(probabilities, one)) for one in every]
    expected = []
    for first in sequences[:2]:
        by_chance = [needleman_wunsch(first, one) for one in every]
        mean, sd = np.average(by_chance, weights=weights), np.cov(by_chance, aweights=weights, bias=True) ** 0.5
        expected += [(needleman_wunsch(first, second) - mean) / sd for second in sequences[:2]]
    unlike = sorted(expected)[:2]
    # The unlike pairs are a bare majority, so the median is the highest of their eight estimates.
    assert max(unlike) - 0.1 < similarity_summary(training(sequences, 3))[column] < max(unlike) + 0.45


def test_the_median_is_over_all_pairs_of_labelled_fixations():
    sequences = [[0, 1, 2], [0, -1, 2], [1], [2, 2, 1, 0], [0, 1, 1, -1, 2]]
    kept = [[part for part in one if part >= 0] for one in sequences]
    row = similarity_summary(training(sequences, 3))
    assert row["median_similarity"] == pytest.approx(np.median([needleman_wunsch(*p) for p in permutations(kept, 2)]))
    assert (row["n"], row["pairs"], row["pairs_sampled"]) == (5, 20, False)
    assert np.isnan([row["ci_low"], row["p_order"]]).all(), "two stimuli say too little about others"


def test_only_a_shared_order_has_an_order_effect():
    rng = np.random.default_rng(0)
    # Each viewing has two parts of its own, so that neither of the z-scores' baselines fits it.
    sequences = [rng.choice(rng.choice(4, 2, replace=False), 6) for _ in range(60)]
    free, ordered = (similarity_summary(training(own, 4)) for own in (sequences, np.sort(sequences)))
    assert free["order_ci_low"] < 0 < free["order_ci_high"]
    assert free["p_order"] > 0.05
    assert free["ci_low"] < free["median_similarity"] < free["ci_high"]
    assert ordered["order_ci_low"] > 0
    assert ordered["p_order"] < 0.01


def test_the_order_effect_of_two_parts_in_one_order_is_a_quarter():
    assert similarity_summary(training([[0, 1]] * 16, 2))["order_effect"] == pytest.approx(1 - 0.75, abs=0.01)


def test_a_person_is_not_compared_with_their_own_second_viewing():
    data = training([[0, 1], [0, 1], [2, 2], [2, 2]], 3)
    twice = replace(data, fixations=replace(data.fixations, participant=data.fixations.participant // 2))
    assert [similarity_summary(one)["pairs"] for one in (data, twice)] == [12, 8]


def test_pairs_without_random_spread_are_left_out():
    row = similarity_summary(training([[0], [0, 0], [0]], 1))
    assert np.isnan(row["median_z"]) and row["pairs_without_z"] == 6


def test_a_large_category_uses_a_seeded_sample(monkeypatch):
    data = viewings(150)
    whole = similarity_summary(data)
    monkeypatch.setattr(similarity, "MOST_PAIRS", 3000)
    sampled = similarity_summary(data)
    assert (sampled["pairs"], sampled["pairs_sampled"]) == (3000, True)
    assert sampled == similarity_summary(data)
    assert sampled["median_z"] == pytest.approx(whole["median_z"], abs=0.15)

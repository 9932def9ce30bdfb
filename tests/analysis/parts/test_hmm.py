from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.special import logsumexp
from scipy.stats import norm

from sketchgaze.analysis.parts.fixations import COPIES, Labelled
from sketchgaze.analysis.parts.models import kde
from sketchgaze.analysis.parts.models.hmm import best_paths, count_chain, posteriors
from tests.analysis.parts.made import gaze, viewings


@given(
    st.lists(st.integers(1, 5), min_size=1, max_size=4), st.integers(1, 3), st.sampled_from([1, 2000]), st.integers(0)
)
def test_both_decoders_equal_exhaustive_enumeration(lengths, states, spread, seed):
    rng, layout = np.random.default_rng(seed), gaze(np.zeros((sum(lengths), 2)), lengths)
    initial, transition = rng.dirichlet(np.ones(states)), rng.dirichlet(np.ones(states), states)
    log_emission = rng.normal(-spread, spread, (sum(lengths), states))
    chain = initial, transition, log_emission, layout.steps
    for start, length in zip(layout.starts, lengths, strict=True):
        rows, paths = np.arange(start, start + length), np.array(list(product(range(states), repeat=length)))
        score = np.log(initial[paths[:, 0]]) + np.log(transition[paths[:, :-1], paths[:, 1:]]).sum(axis=1)
        score += log_emission[rows, paths].sum(axis=1)
        expected = np.tensordot(np.exp(score - logsumexp(score)), np.eye(states)[paths], 1)
        np.testing.assert_allclose(posteriors(*chain)[rows], expected, atol=1e-9)
        assert best_paths(*chain)[rows].tolist() == paths[score.argmax()].tolist()


def test_counts_are_smoothed_over_the_training_parts_and_stop_between_sequences():
    initial, transition = count_chain(Labelled(gaze(np.zeros((5, 2)), [3, 2]), np.array([0, 0, 1, 0, 1]), 3, (0,)))
    np.testing.assert_allclose(initial, [3 / 4, 1 / 4, 0])
    np.testing.assert_allclose(transition[:2], [[2 / 5, 3 / 5, 0], [1 / 2, 1 / 2, 0]])


def test_copies_fill_a_disc_of_one_degree():
    training = viewings()
    training = replace(training, fixations=replace(training.fixations, size_deg=training.fixations.size_deg * [1, 0.5]))
    moved_deg = np.hypot(
        *(training.augmented - training.fixations.xy.T[..., None]) * training.fixations.size_deg.T[..., None]
    )
    assert moved_deg.shape[1] == 1 + COPIES == 51
    assert moved_deg[:, 0].max() < 1e-5 and 0.99 < moved_deg.max() < 1 + 1e-5
    assert np.median(moved_deg[:, 1:]) == pytest.approx(0.5**0.5, abs=0.02)


def points_of(training):
    """(3, fixations, copies)"""
    return np.stack(np.broadcast_arrays(training.fixations.ordinal[:, None], *training.augmented))


@pytest.mark.parametrize("noise", [0.002, 0.04, 0.2])
def test_the_binned_density_is_close_to_the_sum_over_every_copy(noise):
    training, test = viewings(noise=noise), viewings(seed=1, noise=0.15, longest=12).fixations
    emissions, at = kde.Emissions(training), np.vstack([test.ordinal, test.xy.T])
    exact = np.empty((len(test), 3))
    for part, bandwidth in enumerate(emissions.bandwidths):
        points = points_of(training)[:, training.part == part].reshape(3, 1, -1)
        log_kernel = norm.logpdf(at[..., None], points, bandwidth[:, None, None]).sum(axis=0)
        exact[:, part] = logsumexp(log_kernel, axis=1) - np.log(points.shape[2])
    error = np.abs(emissions.log_density(test) - exact)
    in_the_running = exact > exact.max(axis=1, keepdims=True) - np.log(1000)
    assert error[in_the_running].max() < 0.1
    assert np.median(error[in_the_running]) < 0.005


@pytest.mark.parametrize("noise", [0.03, 0.15])
def test_bandwidths_maximise_the_likelihood_with_the_source_sequence_left_out(noise):
    training = viewings(noise=noise)
    points, viewing_of = points_of(training), training.fixations.viewing_of
    floors = (kde.ORDINAL_FLOOR, kde.POSITION_FLOOR, kde.POSITION_FLOOR)

    def likelihood(part, axis, width):
        values, source = points[axis, training.part == part], viewing_of[training.part == part]
        density = (np.exp(-0.5 * ((values[:, :1, None] - values) / width) ** 2) / width).sum(axis=2)
        return np.log((density * (source[:, None] != source)).sum(axis=1) + 1e-300).mean()

    for (part, axis), chosen in np.ndenumerate(kde.choose_bandwidths(training)):
        assert chosen >= floors[axis]
        assert likelihood(part, axis, chosen) > max(likelihood(part, axis, w) for w in floors[axis] * kde.WIDTHS) - 0.01

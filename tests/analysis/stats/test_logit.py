import numpy as np
import pytest
from scipy.special import softmax

from sketchgaze.analysis.stats.logit import fit_weights


def test_weights_that_made_the_labels_are_recovered():
    rng = np.random.default_rng(0)
    evidence, weights = rng.normal(size=(3, 4, 6000)), np.array([1.5, 0, -0.7])
    label = (softmax(np.tensordot(weights, evidence, 1), axis=0).cumsum(axis=0) > rng.random(6000)).argmax(axis=0)
    assert fit_weights(evidence, label, np.ones(6000), np.zeros(3), 1.0) == pytest.approx(weights, abs=0.07)


def test_a_label_that_a_case_cannot_have_has_no_bearing():
    evidence, label = np.random.default_rng(0).normal(size=(2, 3, 50)), np.arange(50) % 2
    given, possible = (label, np.ones(50), np.ones(2), 1.0), np.array([[True], [True], [False]])
    evidence[:, 2] = -np.inf
    assert fit_weights(evidence, *given, possible) == pytest.approx(fit_weights(evidence[:, :2], *given), abs=1e-6)

"""Conditional logistic regression: how much to trust each of several kinds of evidence for a label."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax


def fit_weights(
    evidence: np.ndarray,
    label: np.ndarray,
    importance: np.ndarray,
    prior: np.ndarray,
    penalty: float,
    possible: np.ndarray | bool = True,
) -> np.ndarray:
    """The weight of each kind of `evidence` (kinds, labels, cases) under which each case's `label` is likeliest.

    A case counts as much as its `importance`. A ridge `penalty` draws the weights towards `prior` where data is scant.
    `possible` (labels, cases) marks the labels that a case can have.
    """
    evidence = np.ascontiguousarray(np.where(possible, evidence, 0), float)
    evidence -= evidence[:, label, np.arange(len(label))][:, None]  # The true label then scores 0.
    flat, barred = evidence.reshape(len(prior), -1), np.where(possible, 0, -np.inf)

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = (weights @ flat).reshape(evidence.shape[1:]) + barred
        probabilities, departure = softmax(scores, axis=0), weights - prior
        # The true label's −log probability, by way of the likeliest label, whose probability cannot underflow.
        surprise = scores.max(axis=0) - np.log(probabilities.max(axis=0))
        loss = importance @ surprise + penalty / 2 * departure @ departure
        return loss, flat @ (probabilities * importance).ravel() + penalty * departure

    return minimize(loss_and_gradient, prior, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x

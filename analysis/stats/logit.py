"""Conditional logistic regression: how much to trust each of several kinds of evidence for a label."""

import numpy as np
import scipy  # It loads `optimize` on first use, which spares a process that leaves the fitting to workers.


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
        scores, departure = (weights @ flat).reshape(evidence.shape[1:]), weights - prior
        scores += barred
        highest = scores.max(axis=0)
        scores -= highest
        odds = np.exp(scores, out=scores)
        total = odds.sum(axis=0)
        # The true label's −log probability, by way of the likeliest label, whose probability cannot underflow.
        loss = importance @ (highest + np.log(total)) + penalty / 2 * departure @ departure
        odds *= importance / total
        return loss, flat @ odds.ravel() + penalty * departure

    return scipy.optimize.minimize(loss_and_gradient, prior, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x

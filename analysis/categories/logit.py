"""Weighing several kinds of evidence for each category, by conditional logistic regression."""

import numpy as np

_RIDGE = 1.0
_STEPS = 12


def softmax(scores: np.ndarray) -> np.ndarray:
    # The floor keeps subnormal numbers, which are slow, out of later sums.
    odds = np.exp((scores - scores.max(axis=-1, keepdims=True)).clip(-60))
    return odds / odds.sum(axis=-1, keepdims=True)


def fit_weights(evidence: np.ndarray, possible: np.ndarray, label: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The most likely weights of `evidence` (kinds, viewings, categories), drawn towards `prior` where data is scant.

    `possible` (viewings, categories) marks what was in training. Each category's viewings count equally in all.
    """
    usable = np.flatnonzero(possible[np.arange(len(label)), label])
    if not len(usable):
        return prior
    evidence, possible, label = evidence[:, usable], possible[usable], label[usable]
    importance = 1 / np.bincount(label)[label]
    importance = (importance / importance.mean()).astype(evidence.dtype)
    # Against the true category, whose score is then 0.
    evidence = np.where(possible, evidence, 0)
    evidence -= evidence[:, np.arange(len(label)), label][..., None]
    barred = np.where(possible, 0, -1e9).astype(evidence.dtype)
    flat = evidence.reshape(len(prior), -1)

    def loss_and_chances(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = (weights.astype(flat.dtype) @ flat).reshape(barred.shape) + barred
        chances = softmax(scores)
        surprise = scores.max(axis=1) - np.log(chances.max(axis=1))
        return float(importance @ surprise + _RIDGE / 2 * ((weights - prior) ** 2).sum()), chances

    weights = prior
    loss, chances = loss_and_chances(weights)
    for _ in range(_STEPS):
        expected = np.vecdot(evidence, chances)
        gradient = expected @ importance + _RIDGE * (weights - prior)
        curvature = (flat * (chances * importance[:, None]).ravel()) @ flat.T - (expected * importance) @ expected.T
        step = np.linalg.solve(curvature + _RIDGE * np.eye(len(prior)), gradient)
        if gradient @ step < 0.05:
            return weights - step
        for _ in range(20):
            new_loss, chances = loss_and_chances(weights - step)
            if new_loss <= loss:
                break
            step /= 2
        weights, loss = weights - step, new_loss
    return weights

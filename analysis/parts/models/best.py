"""The model that goes beyond the paper: the viewing's whole gaze, and other viewers of the same stimulus."""

import numpy as np

from sketchgaze.analysis.parts.gaze import Gaze, Training
from sketchgaze.analysis.parts.models.base import PartModel, softmax
from sketchgaze.analysis.parts.models.neighbours import Neighbours
from sketchgaze.analysis.parts.models.regression import GazeRegression, fixation_weights

_PENALTY = 2.0
_MOST_STEPS = 30
_ENOUGH_GAIN = 0.05


class Best(PartModel):
    """A regression on gaze alone, which on a stimulus seen in training is weighed against the neighbours' evidence."""

    whole_viewings = True
    graded = True

    def _fit(self, training: Training) -> None:
        self.training_, self.regression_ = training, GazeRegression(training)
        # Left until a seen stimulus comes, which in the split by stimulus is never.
        self.combination_: tuple[Neighbours, np.ndarray] | None = None

    def _predict(self, gaze: Gaze) -> np.ndarray:
        probability = self.regression_.predict(gaze)
        seen = np.isin(gaze.stimulus, self.training_.gaze.stimulus)
        if seen.any():
            neighbours, weights = self.combination_ = self.combination_ or self._combination()
            evidence = _with_regression(probability[seen], neighbours.evidence(gaze[seen]))
            absent = np.where(self.regression_.prior > 0, 0, -np.inf)
            probability[seen] = softmax(np.tensordot(weights, evidence, 1) + absent[:, None], axis=0).T
        return probability

    def _combination(self) -> tuple[Neighbours, np.ndarray]:
        neighbours, sequences = Neighbours(self.training_), self.training_.sequences
        evidence = _with_regression(self.regression_.held_out, neighbours.held_out)
        return neighbours, conditional_logit(evidence, sequences.part, fixation_weights(sequences.gaze))


def _with_regression(probability: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    return np.concatenate([np.log(probability.T + 1e-6)[None], evidence], dtype=np.float32)


def conditional_logit(evidence: np.ndarray, truth: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The weight of each kind of (kinds, parts, fixations) evidence under which `truth` is likeliest.

    Newton's method, with a penalty that pulls towards trusting the first kind alone.
    """
    flat, weight = evidence.reshape(len(evidence), -1), weight.astype(np.float32)
    observed = evidence[:, truth, np.arange(len(truth))] @ weight
    start = np.eye(len(evidence), dtype=np.float32)[0]

    def assess(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = (weights @ flat).reshape(evidence.shape[1:])
        top = scores.max(axis=0)
        odds = np.exp(np.maximum(scores - top, -30))
        total = odds.sum(axis=0)
        fit = weights @ observed - weight @ (top + np.log(total)) - _PENALTY / 2 * ((weights - start) ** 2).sum()
        return float(fit), odds / total

    weights = start
    fit, probability = assess(weights)
    for _ in range(_MOST_STEPS):
        weighted = evidence * (probability * weight)
        expected = weighted.sum(axis=1)
        curvature = weighted.reshape(flat.shape) @ flat.T - (expected / weight) @ expected.T
        slope = observed - expected.sum(axis=1) - _PENALTY * (weights - start)
        step = np.linalg.solve(curvature + _PENALTY * np.eye(len(weights)), slope).astype(np.float32)
        while (gain := step @ slope) > _ENOUGH_GAIN and (tried := assess(weights + step))[0] < fit:
            step /= 2
        if gain <= _ENOUGH_GAIN:
            break
        weights, (fit, probability) = weights + step, tried
    return weights

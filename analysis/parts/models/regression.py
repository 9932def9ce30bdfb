"""Parts from a viewing's own gaze: kernel ridge regressions, blended by how they do on held-out stimuli."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import nnls

from sketchgaze.analysis.parts.gaze import NO_PART, Gaze, Training
from sketchgaze.analysis.parts.models.cues import gaze_cues

FOLDS = 4
_PENALTIES = (1.5, 6.0)
# The held-out errors of a few dozen stimuli are noisy, so they must earn any move away from this blend.
_USUAL_BLEND, _BLEND_PULL = np.array([0.35, 0.65, 0.0, 0.0]), 25.0
_SHARED_ERROR = 0.2
_MOST_LANDMARKS = 128
_MOST_PARTICIPANTS = 64
_GRID = np.linspace(0.08, 0.92, 7, dtype=np.float32)[:, None]


class GazeRegression:
    """Two experts at each penalty: one sees all cues and who is looking, and the other only the position."""

    def __init__(self, training: Training) -> None:
        rng, sequences = training.rng("regression"), training.sequences
        cues = gaze_cues(training.gaze)[:, training.part != NO_PART]
        spread = cues.std(axis=1, keepdims=True)
        self.centre, self.scale = cues.mean(axis=1, keepdims=True), np.where(spread > 1e-4, spread, np.inf)
        counts = np.bincount(sequences.gaze.participant)
        self.participants = np.argsort(-counts, kind="stable")[: min(_MOST_PARTICIPANTS, np.count_nonzero(counts))]
        landmarks = rng.permutation(cues.shape[1])[: min(_MOST_LANDMARKS, 1 + cues.shape[1] // 12)]
        self.landmarks = self._standard(cues[:, landmarks])

        weight, truth = fixation_weights(sequences.gaze), np.eye(training.parts)[sequences.part]
        self.prior = weight @ truth / weight.sum()
        departure, fold = truth - self.prior, folds_of(sequences.gaze, rng)
        designs = self._designs(cues, sequences.gaze)
        roughness = [np.eye(len(design)) for design in designs]
        roughness[0][-len(landmarks) :, -len(landmarks) :] = designs[0][-len(landmarks) :, landmarks]
        fits = [_ridge(*expert, departure, sequences.gaze, fold) for expert in zip(designs, roughness, strict=True)]
        coefficients, held_out = zip(*fits, strict=True)

        experts = np.concatenate(held_out)
        blend = _blend(experts, departure, weight).reshape(len(fits), -1)
        self.coefficients = [np.tensordot(share, fit, 1) for share, fit in zip(blend, coefficients, strict=True)]
        self.held_out = self._probabilities(np.tensordot(blend.ravel(), experts, 1))
        """(labelled fixations, parts), each from a fit without its fold."""

    def predict(self, gaze: Gaze) -> np.ndarray:
        designs = self._designs(gaze_cues(gaze), gaze)
        estimates = [design.T @ fit[1:] + fit[0] for design, fit in zip(designs, self.coefficients, strict=True)]
        return self._probabilities(np.sum(estimates, axis=0))

    def _probabilities(self, departure: np.ndarray) -> np.ndarray:
        # Least squares can go below zero, and no part that was seen is impossible.
        estimate = np.maximum(self.prior + departure, 0.05 * self.prior)
        return estimate / estimate.sum(axis=1, keepdims=True)

    def _standard(self, cues: np.ndarray) -> np.ndarray:
        return np.clip((cues - self.centre) / self.scale, -3, 3)

    def _designs(self, cues: np.ndarray, gaze: Gaze) -> list[np.ndarray]:
        """Each expert's (inputs, fixations). An input's scale sets how hard the penalty holds it back."""
        standard = self._standard(cues)
        squares = (self.landmarks**2).sum(axis=0)[:, None] + (standard**2).sum(axis=0) - 2 * self.landmarks.T @ standard
        who = (self.participants[:, None] == gaze.participant) * np.float32(0.3)
        away = (gaze.xy.T.astype(np.float32)[:, None] - _GRID) / (0.8 * (_GRID[1] - _GRID[0]))
        across, down = np.exp(-0.5 * np.minimum(away**2, 30))  # Denormal numbers would be very slow.
        bumps = (across[:, None] * down).reshape(-1, len(gaze))
        return [np.vstack([0.06 * standard, who, np.exp(-0.4 / len(cues) * squares)]), bumps]


def fixation_weights(sequences: Gaze) -> np.ndarray:
    """Accuracy is averaged over sequences, so a fixation in a short one counts for more. The mean weight is 1."""
    weight = sequences.lengths[sequences.owner] ** -0.5
    return weight / weight.mean()


def folds_of(gaze: Gaze, rng: np.random.Generator) -> np.ndarray:
    """Each fixation's fold: by stimulus, or by viewing if there is only one."""
    unit = np.unique(gaze.stimulus, return_inverse=True)[1] if np.ptp(gaze.stimulus) else gaze.owner
    return rng.permutation(unit.max() + 1)[unit] % FOLDS


def _ridge(
    design: np.ndarray, roughness: np.ndarray, target: np.ndarray, gaze: Gaze, fold: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """At each penalty, the coefficients (intercept first) and the held-out estimates of (fixations, parts) `target`."""
    offset, size = design.mean(axis=1, keepdims=True), 1 + len(design)
    inputs = np.vstack([np.ones((1, len(gaze)), np.float32), design - offset]).T
    rows = np.hstack([inputs, target], dtype=np.float32)
    # Generalised least squares: the fixations of one viewing err together, so what they share counts for less.
    shared = (1 - (1 + _SHARED_ERROR * gaze.lengths) ** -0.5) / gaze.lengths
    rows -= (np.add.reduceat(rows, gaze.starts) * shared[:, None].astype(np.float32))[gaze.owner]
    rows *= np.sqrt(fixation_weights(gaze), dtype=np.float32)[:, None]
    members = [np.flatnonzero(fold == number) for number in range(fold.max() + 1)]
    moments = [(block[:, :size].T @ block).astype(float) for block in map(rows.__getitem__, members)]
    whole = np.sum(moments, axis=0)
    stiffness = 1e-3 * np.eye(size)  # Also keeps landmarks that coincide from making it singular.
    stiffness[1:, 1:] += roughness
    penalties = [penalty * stiffness for penalty in _PENALTIES]

    def solved(moment: np.ndarray) -> np.ndarray:
        gram, pull = moment[:, :size], moment[:, size:]
        # As departures from these rows' own mean: a fold's mean is low just where the held-out fold's is high.
        pull = pull - np.outer(gram[:, 0], pull[0] / max(gram[0, 0], 1e-9))
        factors = (cho_factor((gram + penalty).T, lower=True, check_finite=False) for penalty in penalties)
        return np.array([cho_solve(factor, pull, check_finite=False) for factor in factors])

    held_out = np.empty((len(_PENALTIES), *target.shape))
    for member, moment in zip(members, moments, strict=True):
        held_out[:, member] = inputs[member] @ solved(whole - moment).astype(np.float32)
    coefficients = solved(whole)
    coefficients[:, 0] -= offset[:, 0] @ coefficients[:, 1:]
    return coefficients, held_out


def _blend(experts: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The weights, none negative, that bring (experts, fixations, parts) closest to the target."""
    root, pull = np.sqrt(weight)[:, None], np.sqrt(_BLEND_PULL)
    estimates = np.vstack([(experts * root).reshape(len(experts), -1).T, pull * np.eye(len(experts))])
    return nnls(estimates, np.concatenate([(target * root).ravel(), pull * _USUAL_BLEND]))[0]

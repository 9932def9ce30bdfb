"""The paper's supervised hidden Markov model (§IX-A), with its two decoders."""

from functools import lru_cache

import numpy as np
from scipy.special import softmax

from sketchgaze.analysis.parts.fixations import Fixations, Labelled
from sketchgaze.analysis.parts.models.base import PartModel
from sketchgaze.analysis.parts.models.kde import Emissions

PSEUDOCOUNT = 1.0


def count_chain(training: Labelled) -> tuple[np.ndarray, np.ndarray]:
    """Initial (parts,) and transition (from, to) probabilities, from counts before augmentation plus `PSEUDOCOUNT`."""
    part, parts = training.part, training.parts
    added = PSEUDOCOUNT * (np.bincount(part, minlength=parts) > 0)
    initial = np.bincount(part[training.fixations.starts], minlength=parts) + added
    pairs = (part[:-1] * parts + part[1:])[np.diff(training.fixations.viewing_of) == 0]
    transition = np.bincount(pairs, minlength=parts**2).reshape(parts, parts) + added
    return initial / initial.sum(), transition / transition.sum(axis=1, keepdims=True)


def posteriors(
    initial: np.ndarray, transition: np.ndarray, log_emission: np.ndarray, steps: list[np.ndarray]
) -> np.ndarray:
    """Forward-backward over all sequences at once. Each step is rescaled, so no length or distance underflows."""
    emission = softmax(log_emission, axis=1)
    forward, backward = emission * initial, np.ones_like(emission)
    for rows in steps[1:]:
        forward[rows] = _normalised(forward[rows - 1]) @ transition * emission[rows]
    for rows in steps[:0:-1]:
        backward[rows - 1] = _normalised(backward[rows] * emission[rows]) @ transition.T
    return _normalised(forward * backward)


def best_paths(
    initial: np.ndarray, transition: np.ndarray, log_emission: np.ndarray, steps: list[np.ndarray]
) -> np.ndarray:
    """Viterbi over all sequences at once: each fixation's state."""
    with np.errstate(divide="ignore"):
        score, log_arrival = log_emission + np.log(initial), np.log(transition.T)
    for rows in steps[1:]:
        score[rows] = (score[rows - 1].T[:, :, None] + log_arrival.T[:, None]).max(axis=0) + log_emission[rows]
    state = score.argmax(axis=1)
    for rows in steps[:0:-1]:
        state[rows - 1] = (score[rows - 1] + log_arrival[state[rows]]).argmax(axis=1)
    return state


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=1, keepdims=True)


# The emissions are nearly all of the work, and the two decoders run one after the other on the same objects.
_emissions = lru_cache(maxsize=1)(Emissions)
_log_density = lru_cache(maxsize=1)(Emissions.log_density)


class _Hmm(PartModel):
    def _fit(self, training: Labelled) -> None:
        self.initial_, self.transition_ = count_chain(training)
        self.emissions_ = _emissions(training)


class Pmap(_Hmm):
    """Each fixation's posterior, given the whole sequence (Eq. 6)."""

    graded = True

    def _predict(self, fixations: Fixations) -> np.ndarray:
        return posteriors(self.initial_, self.transition_, _log_density(self.emissions_, fixations), fixations.steps)


class Viterbi(_Hmm):
    """The likeliest whole path (Eq. 7)."""

    def _predict(self, fixations: Fixations) -> np.ndarray:
        log_emission = _log_density(self.emissions_, fixations)
        return self._certain(best_paths(self.initial_, self.transition_, log_emission, fixations.steps))

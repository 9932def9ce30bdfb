"""The model that goes beyond the paper: the viewing's whole gaze, and other viewers of the same stimulus."""

import numpy as np
from scipy.special import softmax

from sketchgaze.analysis.parts.fixations import NO_PART, Fixations, Labelled, random_stream
from sketchgaze.analysis.parts.models.base import PartModel
from sketchgaze.analysis.parts.models.regression import FOLDS, GazeRegression, fixation_weights, folds_of
from sketchgaze.analysis.stats.logit import fit_weights

_PENALTY = 2.0
MOST_PER_STIMULUS = 160
_WIDTHS_DEG = (0.7, 2.0)
_RINGS_DEG = (0.5, 1.2, 2.5, 5.0)
_ZONES = 3 * (len(_RINGS_DEG) + 1)
_FAR_DEG = 12.0
_FIXATIONS_AT_ONCE = 512
_PRIOR_COUNT = 3.0


class Neighbours:
    """What training viewers did near a fixation on the same stimulus, as (kinds, parts, fixations) evidence.

    The last kind is the layout: how much likelier a part is for lying above, beside or below each labelled
    neighbour, as an eye lies above a muzzle. It can speak for a part that nobody else fixated on this stimulus.
    """

    def __init__(self, training: Labelled, rng: np.random.Generator) -> None:
        fixations, sequences = training.fixations, training.sequences
        order = rng.permutation(len(fixations))
        order = order[np.argsort(fixations.stimulus[order], kind="stable")]
        stimulus = fixations.stimulus[order]
        order = order[np.arange(len(order)) - np.searchsorted(stimulus, stimulus) < MOST_PER_STIMULUS]
        self.parts = training.parts
        self.stimulus, self.participant = fixations.stimulus[order], fixations.participant[order]
        self.xy = fixations.xy[order].T.astype(np.float32, order="C")
        # Training viewers' fixations on no part show where the object is not.
        self.label = np.where(training.part == NO_PART, self.parts, training.part)[order]

        votes, zones = self._survey(sequences.fixations, others_only=True)
        truth, fold = np.eye(self.parts, dtype=np.float32)[sequences.part], folds_of(sequences.fixations, rng)
        prior = truth.mean(axis=0) + 1e-4
        counts = np.stack([zones[fold == number].T @ truth[fold == number] for number in range(FOLDS)])
        self.layout = _log_lift(counts.sum(axis=0), prior)
        layouts = _log_lift(counts.sum(axis=0) - counts, prior)
        self.held_out = np.concatenate([votes, (zones @ layouts)[fold, np.arange(len(fold))].T[None]])
        """The evidence for each labelled training fixation, as if it were a test fixation."""

    def evidence(self, fixations: Fixations) -> np.ndarray:
        votes, zones = self._survey(fixations, others_only=False)
        return np.concatenate([votes, (zones @ self.layout).T[None]])

    def _survey(self, fixations: Fixations, *, others_only: bool) -> tuple[np.ndarray, np.ndarray]:
        """The neighbours' votes, and their weight in each pair of label and zone: (fixations, labels × zones)."""
        batches = np.split(np.arange(len(fixations)), np.arange(_FIXATIONS_AT_ONCE, len(fixations), _FIXATIONS_AT_ONCE))
        votes, zones = zip(*(self._survey_batch(fixations[rows], others_only) for rows in batches), strict=True)
        return np.concatenate(votes, axis=2, dtype=np.float32), np.concatenate(zones, dtype=np.float32)

    def _survey_batch(self, fixations: Fixations, others_only: bool) -> tuple[np.ndarray, np.ndarray]:
        n, labels = len(fixations), self.parts + 1
        low, high = np.searchsorted(self.stimulus, [fixations.stimulus, fixations.stimulus + 1])
        count = high - low
        ours = np.repeat(np.arange(n), count)
        theirs = np.arange(len(ours)) + np.repeat(high - np.cumsum(count), count)
        if others_only:
            other = fixations.participant[ours] != self.participant[theirs]
            ours, theirs = ours[other], theirs[other]
        offset = fixations.xy.T.astype(np.float32).take(ours, axis=1) - self.xy.take(theirs, axis=1)
        dx, dy = offset * fixations.size_deg.T.astype(np.float32).take(ours, axis=1)
        distance, label = np.sqrt(dx**2 + dy**2), self.label[theirs]

        cell = label * n + ours
        nearest = np.full(labels * n, _FAR_DEG, np.float32)
        np.minimum.at(nearest, cell, distance)
        nearest = nearest.reshape(labels, n)[:-1]
        votes = [nearest < _FAR_DEG, np.log(nearest + 0.3)]
        for width_deg in _WIDTHS_DEG:
            kernel = np.exp(-0.5 * np.minimum(distance / width_deg, 10) ** 2)
            vote = np.bincount(cell, kernel, labels * n).reshape(labels, n)[:-1].astype(np.float32)
            votes += [vote / (vote.sum(axis=0) + 0.1), np.log(vote + 0.05)]

        ring = sum((distance > edge_deg).view(np.int8) for edge_deg in _RINGS_DEG)
        side = (dy > 0.6 * np.abs(dx)) + np.int8(2) * (-dy > 0.6 * np.abs(dx))
        key = (ours * labels + label) * _ZONES + (3 * ring + side)
        zones = np.bincount(key, (distance + 0.5) ** -2, n * labels * _ZONES).reshape(n, -1).astype(np.float32)
        return np.stack(votes), zones / (zones.sum(axis=1, keepdims=True) + 0.1)


def _log_lift(counts: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """How much commoner than overall each part (the last axis) is."""
    return np.log((counts / prior + _PRIOR_COUNT) / (counts.sum(axis=-1, keepdims=True) + _PRIOR_COUNT))


class Best(PartModel):
    """A regression on gaze alone, which on a stimulus seen in training is weighed against the neighbours' evidence."""

    whole_viewings = True
    graded = True

    def _fit(self, training: Labelled) -> None:
        self.training_, self.regression_ = training, GazeRegression(training, random_stream(self.seed, "regression"))
        # Fitted when a stimulus from training is first asked about, which never happens in the split by stimulus.
        self.combination_: tuple[Neighbours, np.ndarray] | None = None

    def _predict(self, fixations: Fixations) -> np.ndarray:
        probability = self.regression_.predict(fixations)
        seen = np.isin(fixations.stimulus, self.training_.fixations.stimulus)
        if seen.any():
            neighbours, weights = self.combination_ = self.combination_ or self._combination()
            evidence = _with_regression(probability[seen], neighbours.evidence(fixations[seen]))
            absent = np.where(self.regression_.prior > 0, 0, -np.inf)
            probability[seen] = softmax(np.tensordot(weights, evidence, 1) + absent[:, None], axis=0).T
        return probability

    def _combination(self) -> tuple[Neighbours, np.ndarray]:
        neighbours = Neighbours(self.training_, random_stream(self.seed, "neighbours"))
        sequences = self.training_.sequences
        evidence = _with_regression(self.regression_.held_out, neighbours.held_out)
        only_regression, importance = np.eye(len(evidence))[0], fixation_weights(sequences.fixations)
        return neighbours, fit_weights(evidence, sequences.part, importance, only_regression, _PENALTY)


def _with_regression(probability: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    return np.concatenate([np.log(probability.T + 1e-6)[None], evidence], dtype=np.float32)

"""What training viewers did near a fixation, on the same stimulus."""

import numpy as np

from sketchgaze.analysis.parts.gaze import NO_PART, Gaze, Training
from sketchgaze.analysis.parts.models.regression import FOLDS, folds_of

MOST_PER_STIMULUS = 160
_WIDTHS_DEG = (0.7, 2.0)
_RINGS_DEG = (0.5, 1.2, 2.5, 5.0)
_ZONES = 3 * (len(_RINGS_DEG) + 1)
_FAR_DEG = 12.0
_FIXATIONS_AT_ONCE = 512
_PRIOR_COUNT = 3.0


class Neighbours:
    """Evidence for each part, as (kinds, parts, fixations).

    The last kind is the layout: how much likelier a part is for lying above, beside or below each labelled
    neighbour, as an eye lies above a muzzle. It can speak for a part that nobody else fixated on this stimulus.
    """

    def __init__(self, training: Training) -> None:
        gaze, sequences, rng = training.gaze, training.sequences, training.rng("neighbours")
        order = rng.permutation(len(gaze))
        order = order[np.argsort(gaze.stimulus[order], kind="stable")]
        stimulus = gaze.stimulus[order]
        order = order[np.arange(len(order)) - np.searchsorted(stimulus, stimulus) < MOST_PER_STIMULUS]
        self.parts, self.stimulus, self.viewing = training.parts, gaze.stimulus[order], gaze.viewing[order]
        self.xy = gaze.xy[order].T.astype(np.float32, order="C")
        # Training viewers' fixations on no part show where the object is not.
        self.label = np.where(training.part == NO_PART, self.parts, training.part)[order]

        votes, zones = self._survey(sequences.gaze, without_own_viewing=True)
        truth, fold = np.eye(self.parts, dtype=np.float32)[sequences.part], folds_of(sequences.gaze, rng)
        prior = truth.mean(axis=0) + 1e-4
        counts = np.stack([zones[fold == number].T @ truth[fold == number] for number in range(FOLDS)])
        self.layout = _log_lift(counts.sum(axis=0), prior)
        layouts = _log_lift(counts.sum(axis=0) - counts, prior)
        self.held_out = np.concatenate([votes, (zones @ layouts)[fold, np.arange(len(fold))].T[None]])
        """The evidence for each labelled training fixation, as if it were a test fixation."""

    def evidence(self, gaze: Gaze) -> np.ndarray:
        votes, zones = self._survey(gaze, without_own_viewing=False)
        return np.concatenate([votes, (zones @ self.layout).T[None]])

    def _survey(self, gaze: Gaze, *, without_own_viewing: bool) -> tuple[np.ndarray, np.ndarray]:
        """The neighbours' votes, and their weight in each pair of label and zone: (fixations, labels × zones)."""
        batches = np.split(np.arange(len(gaze)), np.arange(_FIXATIONS_AT_ONCE, len(gaze), _FIXATIONS_AT_ONCE))
        votes, zones = zip(*(self._survey_batch(gaze[rows], without_own_viewing) for rows in batches), strict=True)
        return np.concatenate(votes, axis=2, dtype=np.float32), np.concatenate(zones, dtype=np.float32)

    def _survey_batch(self, gaze: Gaze, without_own_viewing: bool) -> tuple[np.ndarray, np.ndarray]:
        n, labels = len(gaze), self.parts + 1
        low, high = np.searchsorted(self.stimulus, [gaze.stimulus, gaze.stimulus + 1])
        count = high - low
        ours = np.repeat(np.arange(n), count)
        theirs = np.arange(len(ours)) + np.repeat(high - np.cumsum(count), count)
        if without_own_viewing:
            other = gaze.viewing[ours] != self.viewing[theirs]
            ours, theirs = ours[other], theirs[other]
        offset = gaze.xy.T.astype(np.float32).take(ours, axis=1) - self.xy.take(theirs, axis=1)
        dx, dy = offset * gaze.size_deg.T.astype(np.float32).take(ours, axis=1)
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

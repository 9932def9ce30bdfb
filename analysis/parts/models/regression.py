"""Parts from a viewing's own gaze: kernel ridge regressions, blended by how they do on held-out stimuli."""

import numpy as np
import scipy  # Its modules load on first use, which spares a process that only queues the work.

from sketchgaze.analysis.parts.fixations import NO_PART, Fixations, Labelled

FOLDS = 4
_PENALTIES = (1.5, 6.0)
# The held-out errors of a few dozen stimuli are noisy, so they must earn any move away from this blend.
_USUAL_BLEND, _BLEND_PULL = np.array([0.35, 0.65, 0.0, 0.0]), 25.0
_SHARED_ERROR = 0.2
_MOST_LANDMARKS = 128
_MOST_PARTICIPANTS = 64
_GRID = np.linspace(0.08, 0.92, 7, dtype=np.float32)[:, None]
# Keeps the direction of a step that is mostly noise from counting in full.
_SHORT_STEP = 0.03
_NEAR = (0.04, 0.12)
_NEAR_IN_ORDER = 3


class GazeRegression:
    """Two experts at each penalty: one sees all cues and who is looking, and the other only the position."""

    def __init__(self, training: Labelled, rng: np.random.Generator) -> None:
        sequences = training.sequences
        cues = gaze_cues(training.fixations)[:, training.part != NO_PART]
        spread = cues.std(axis=1, keepdims=True)
        self.centre, self.scale = cues.mean(axis=1, keepdims=True), np.where(spread > 1e-4, spread, np.inf)
        counts = np.bincount(sequences.fixations.participant)
        self.participants = np.argsort(-counts, kind="stable")[: min(_MOST_PARTICIPANTS, np.count_nonzero(counts))]
        landmarks = rng.permutation(cues.shape[1])[: min(_MOST_LANDMARKS, 1 + cues.shape[1] // 12)]
        self.landmarks = self._standard(cues[:, landmarks])

        weight, truth = fixation_weights(sequences.fixations), np.eye(training.parts)[sequences.part]
        self.prior = weight @ truth / weight.sum()
        departure, fold = truth - self.prior, folds_of(sequences.fixations, rng)
        designs = self._designs(cues, sequences.fixations)
        roughness = [np.eye(len(design)) for design in designs]
        roughness[0][-len(landmarks) :, -len(landmarks) :] = designs[0][-len(landmarks) :, landmarks]
        fits = [
            _ridge(*expert, departure, sequences.fixations, fold) for expert in zip(designs, roughness, strict=True)
        ]
        coefficients, held_out = zip(*fits, strict=True)

        experts = np.concatenate(held_out)
        blend = _blend(experts, departure, weight).reshape(len(fits), -1)
        self.coefficients = [np.tensordot(share, fit, 1) for share, fit in zip(blend, coefficients, strict=True)]
        self.held_out = self._probabilities(np.tensordot(blend.ravel(), experts, 1))
        """(labelled fixations, parts), each from a fit without its fold."""

    def predict(self, fixations: Fixations) -> np.ndarray:
        designs = self._designs(gaze_cues(fixations), fixations)
        estimates = [design.T @ fit[1:] + fit[0] for design, fit in zip(designs, self.coefficients, strict=True)]
        return self._probabilities(np.sum(estimates, axis=0))

    def _probabilities(self, departure: np.ndarray) -> np.ndarray:
        # Least squares can go below zero, and no part that was seen is impossible.
        estimate = np.maximum(self.prior + departure, 0.05 * self.prior)
        return estimate / estimate.sum(axis=1, keepdims=True)

    def _standard(self, cues: np.ndarray) -> np.ndarray:
        return np.clip((cues - self.centre) / self.scale, -3, 3)

    def _designs(self, cues: np.ndarray, fixations: Fixations) -> list[np.ndarray]:
        """Each expert's (inputs, fixations). An input's scale sets how hard the penalty holds it back."""
        standard = self._standard(cues)
        squares = (self.landmarks**2).sum(axis=0)[:, None] + (standard**2).sum(axis=0) - 2 * self.landmarks.T @ standard
        who = (self.participants[:, None] == fixations.participant) * np.float32(0.3)
        away = (fixations.xy.T.astype(np.float32)[:, None] - _GRID) / (0.8 * (_GRID[1] - _GRID[0]))
        across, down = np.exp(-0.5 * np.minimum(away**2, 30))  # Subnormal numbers would be very slow.
        bumps = (across[:, None] * down).reshape(-1, len(fixations))
        return [np.vstack([0.06 * standard, who, np.exp(-0.4 / len(cues) * squares)]), bumps]


def fixation_weights(sequences: Fixations) -> np.ndarray:
    """Accuracy is averaged over sequences, so a fixation in a short one counts for more. The mean weight is 1."""
    weight = sequences.lengths[sequences.viewing_of] ** -0.5
    return weight / weight.mean()


def folds_of(fixations: Fixations, rng: np.random.Generator) -> np.ndarray:
    """Each fixation's fold: by stimulus, or by viewer if there is only one."""
    unit = np.unique(fixations.stimulus, return_inverse=True)[1] if np.ptp(fixations.stimulus) else fixations.viewer
    return rng.permutation(unit.max() + 1)[unit] % FOLDS


def _ridge(
    design: np.ndarray, roughness: np.ndarray, target: np.ndarray, fixations: Fixations, fold: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """At each penalty, the coefficients (intercept first) and the held-out estimates of (fixations, parts) `target`."""
    offset, size = design.mean(axis=1, keepdims=True), 1 + len(design)
    inputs = np.vstack([np.ones((1, len(fixations)), np.float32), design - offset]).T
    rows = np.hstack([inputs, target], dtype=np.float32)
    # Generalised least squares: the fixations of one viewing err together, so what they share counts for less.
    shared = (1 - (1 + _SHARED_ERROR * fixations.lengths) ** -0.5) / fixations.lengths
    rows -= (np.add.reduceat(rows, fixations.starts) * shared[:, None].astype(np.float32))[fixations.viewing_of]
    rows *= np.sqrt(fixation_weights(fixations), dtype=np.float32)[:, None]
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
        return np.array([_cholesky_solve(gram + penalty, pull) for penalty in penalties])

    held_out = np.empty((len(_PENALTIES), *target.shape))
    for member, moment in zip(members, moments, strict=True):
        held_out[:, member] = inputs[member] @ solved(whole - moment).astype(np.float32)
    coefficients = solved(whole)
    coefficients[:, 0] -= offset[:, 0] @ coefficients[:, 1:]
    return coefficients, held_out


def _cholesky_solve(gram: np.ndarray, pull: np.ndarray) -> np.ndarray:
    """Straight from LAPACK: on systems this small, SciPy's wrappers take as long as the solution."""
    _, solution, failed = scipy.linalg.lapack.dposv(gram.T, pull, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("A regression's moments are not positive definite.")
    return solution


def _blend(experts: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The weights, none negative, that bring (experts, fixations, parts) closest to the target."""
    root, pull = np.sqrt(weight)[:, None], np.sqrt(_BLEND_PULL)
    estimates = np.vstack([(experts * root).reshape(len(experts), -1).T, pull * np.eye(len(experts))])
    return scipy.optimize.nnls(estimates, np.concatenate([(target * root).ravel(), pull * _USUAL_BLEND]))[0]


def gaze_cues(fixations: Fixations) -> np.ndarray:
    """(cues, fixations): what a viewing's own gaze says about each fixation. No cue tells left from right."""
    starts, viewing_of, row = fixations.starts, fixations.viewing_of, np.arange(len(fixations))
    first, length = starts[viewing_of], fixations.lengths[viewing_of]
    last = first + length - 1
    before, after = np.maximum(row - 1, first), np.minimum(row + 1, last)
    # In units of the longer side, so that a step's length and direction do not depend on the image's proportions.
    xy = np.ascontiguousarray(((fixations.xy - 0.5) * fixations.size_deg).T) / np.maximum(*fixations.size_deg.T)
    duration = np.maximum(np.nan_to_num(fixations.duration_ms, nan=1.0), 1.0)
    total, elapsed = np.add.reduceat(duration, starts)[viewing_of], np.cumsum(duration) - duration
    elapsed -= elapsed[first]

    centroid = np.add.reduceat(xy * duration, starts, axis=1)[:, viewing_of] / total
    origins = [0 * xy, xy[:, before] * (row > first), xy[:, after], xy[:, first], xy[:, last], centroid]
    offsets = xy - np.stack(origins)
    # Objects face either way, so "towards the near edge" says more than "to the right".
    offsets[:, 0] *= np.where(xy[0] < 0, -1, 1)
    distances = np.sqrt((offsets**2).sum(axis=1))
    low, high = (extreme.reduceat(xy, starts, axis=1)[:, viewing_of] for extreme in (np.minimum, np.maximum))
    log_duration = np.log(duration)
    # A part that holds the gaze is fixated again close by, which one duration alone does not show.
    others = row + np.arange(-_NEAR_IN_ORDER, _NEAR_IN_ORDER + 1)[:, None]
    around = np.clip(others, first, last)
    dx, dy = xy[:, None] - xy[:, around]
    near = np.exp(-0.5 * np.minimum((dx**2 + dy**2) / np.square(_NEAR)[:, None, None], 30)) * (around == others)
    return np.vstack(
        [
            fixations.xy[:, 1] - 0.5,
            *offsets,
            *(offsets / (distances[:, None] + _SHORT_STEP)),
            np.abs(offsets[[1, 2, 4]]).reshape(6, -1),
            np.abs(xy[1]),
            np.sqrt(distances),
            [xy[1] - low[1], high[1] - xy[1], *(high - low)],
            [row == first, row == last, *np.log([row - first + 1, last - row + 1, length])],
            [log_duration, log_duration[before], log_duration[after], np.log(total), duration / total, elapsed / total],
            np.log((near * duration[around]).sum(axis=1)),
            (near * dy).sum(axis=1),
            np.log(fixations.size_deg[:, 0] / fixations.size_deg[:, 1]),
        ],
        dtype=np.float32,
    )

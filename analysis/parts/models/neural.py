"""Recurrent networks that label each fixation from those so far (§IX-C2).

Only the gradients need JAX. Its input always has one shape, so that it compiles once for each kind of cell.
"""

from collections.abc import Callable, Iterator
from functools import cache
from types import ModuleType
from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

from sketchgaze.analysis.parts.fixations import COPIES, Fixations, Labelled, draw_units, random_stream
from sketchgaze.analysis.parts.models.base import PartModel

HIDDEN = 16
SETTINGS = ((0.12, 0.0), (0.03, 0.2))
"""Learning rate and dropout. The validation viewings choose one pair, and when to stop."""
VALIDATION_SHARE = 0.2
_WINDOW, _BATCH, _STEPS_A_ROUND = 12, 16, 20
_ROUNDS = (2, 40)
_PATIENCE = 4
_OUTPUTS_IN_STEPS_OF = 16

Weights = dict[str, Any]
Cell = Callable[[ModuleType, Any, Any], tuple[Any, Any]]


def _plain_cell(xp: ModuleType, drive: Any, memory: Any) -> tuple[Any, Any]:
    return xp.tanh(drive), memory


def _lstm_cell(xp: ModuleType, drive: Any, memory: Any) -> tuple[Any, Any]:
    candidate, *gates = xp.split(xp.tanh(drive), 4, axis=1)
    write, keep, show = (0.5 + 0.5 * gate for gate in gates)  # The logistic function of twice the drive.
    memory = keep * memory + write * candidate
    return show * xp.tanh(memory), memory


class _Recurrent(PartModel):
    graded = True
    cell: ClassVar[Cell]
    drives: ClassVar[int]

    def _fit(self, training: Labelled) -> None:
        rng, fixations = random_stream(self.seed, "neural"), training.fixations
        features = np.column_stack([fixations.ordinal, fixations.xy])
        self.centre_, self.scale_ = features.mean(axis=0), np.maximum(features.std(axis=0), [1, 0.02, 0.02])
        counts = np.bincount(training.part, minlength=training.parts)
        self.absent_ = np.where(counts > 0, 0, -np.inf)
        held = draw_units(fixations.viewer, np.ceil(VALIDATION_SHARE * (fixations.viewer.max() + 1)), rng)
        # A lone viewer has to serve for both.
        validation, learning = training[held], held if held.all() else ~held
        ordinal = np.broadcast_to(fixations.ordinal[:, None], training.augmented.shape[1:])
        copies = self._standard(np.stack([ordinal, *training.augmented], axis=2)[learning])
        # About one pass over the sequences and their copies.
        rounds = int(np.clip(round(copies[..., 0].size / (_WINDOW * _BATCH * _STEPS_A_ROUND)), *_ROUNDS))

        rates, dropouts = np.array(SETTINGS, np.float32).T
        # All settings train side by side, along a first axis.
        weights = {name: np.stack([value] * len(rates)) for name, value in _initial(self.drives, counts, rng).items()}
        zeros = {name: np.zeros_like(value) for name, value in weights.items()}
        state, least_loss, best_round = (weights, zeros, zeros, 0 * rates), np.inf, 0
        for done, batches in enumerate(_rounds(training[learning], copies, rounds, rng)):
            state = _trainer(type(self).cell)(state, batches, rates * (1 - done / rounds), dropouts)
            trained = {name: np.asarray(value) for name, value in state[0].items()}
            for setting in range(len(rates)):
                weights = {name: value[setting] for name, value in trained.items()}
                probability = self._probabilities(weights, validation.fixations)
                loss = -np.log(probability[np.arange(len(probability)), validation.part] + 1e-9).mean()
                if loss < least_loss:
                    self.weights_, least_loss, best_round = weights, loss, done
            if done - best_round >= max(_PATIENCE, rounds // 2):
                break

    def _predict(self, fixations: Fixations) -> np.ndarray:
        return self._probabilities(self.weights_, fixations)

    def _standard(self, features: np.ndarray) -> np.ndarray:
        return ((features - self.centre_) / self.scale_).astype(np.float32)

    def _probabilities(self, weights: Weights, fixations: Fixations) -> np.ndarray:
        drive = self._standard(np.column_stack([fixations.ordinal, fixations.xy])) @ weights["input"] + weights["bias"]
        # The extra last row is the state before any fixation.
        hidden, memory = np.zeros((2, len(fixations) + 1, HIDDEN), np.float32)
        for step, rows in enumerate(fixations.steps):
            before = rows - 1 if step else np.full(len(rows), -1)
            total = drive[rows] + hidden[before] @ weights["recurrent"]
            hidden[rows], memory[rows] = type(self).cell(np, total, memory[before])
        return softmax((hidden[:-1] @ weights["output"] + weights["prior"])[:, : self.labels_] + self.absent_, axis=1)


class Rnn(_Recurrent):
    cell, drives = _plain_cell, HIDDEN


class Lstm(_Recurrent):
    cell, drives = _lstm_cell, 4 * HIDDEN


def _initial(drives: int, counts: np.ndarray, rng: np.random.Generator) -> Weights:
    """Units start as sharp edges spread over the image and with little memory, which a short training can use."""
    padded = np.pad(counts, (0, -len(counts) % _OUTPUTS_IN_STEPS_OF))
    weights = {
        "input": rng.normal(0, 1.2, (3, drives)) * [[0.1], [1], [1]],
        "recurrent": rng.normal(0, 0.1 / np.sqrt(HIDDEN), (HIDDEN, drives)),
        "bias": rng.normal(0, 1.2, drives),
        "output": np.zeros((HIDDEN, len(padded))),
        "prior": np.log(padded / padded.sum() + 1e-12),
    }
    return {name: value.astype(np.float32) for name, value in weights.items()}


def _rounds(
    training: Labelled, copies: np.ndarray, rounds: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, ...]]:
    """Batches of windows, each from the start of a sequence on through the next ones, in one of the copies.

    A sequence longer than a window also has windows that start inside it.
    """
    fixations = training.fixations
    place = np.arange(len(fixations)) - fixations.starts[fixations.viewing_of]
    openings, carried = np.flatnonzero(place % _WINDOW == 0), (place > 0).astype(np.float32)
    part, shape = training.part.astype(np.int32), (_STEPS_A_ROUND, 1, _BATCH)
    for _ in range(rounds):
        rows = (rng.choice(openings, shape) + np.arange(_WINDOW)[:, None]) % len(fixations)
        luck = rng.random((*shape, HIDDEN), np.float32)
        yield copies[rows, rng.integers(1 + COPIES, size=shape)], carried[rows, None], luck, part[rows]


@cache
def _trainer(cell: Cell) -> Callable[..., Any]:
    """A compiled round of Adam steps."""
    import jax
    import jax.numpy as jnp

    def loss(weights: Weights, dropout: Any, features: Any, carried: Any, luck: Any, part: Any) -> Any:
        def advance(state: Any, inputs: Any) -> Any:
            drive, carry = inputs
            state = cell(jnp, drive + (carry * state[0]) @ weights["recurrent"], carry * state[1])
            return state, state[0]

        blank = jnp.zeros((_BATCH, HIDDEN), jnp.float32)
        _, hidden = jax.lax.scan(advance, (blank, blank), (features @ weights["input"] + weights["bias"], carried))
        kept = (luck >= dropout) / (1 - dropout)
        log_probability = jax.nn.log_softmax((hidden * kept) @ weights["output"] + weights["prior"])
        return -(log_probability * jax.nn.one_hot(part, len(weights["prior"]), dtype=jnp.float32)).sum(-1).mean()

    def train(state: Any, batches: Any, rate: Any, dropout: Any) -> Any:
        def adam(state: Any, batch: Any) -> Any:
            weights, mean, square, steps = state
            gradient, steps = jax.grad(loss)(weights, dropout, *batch), steps + 1
            mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
            square = jax.tree.map(lambda s, g: 0.99 * s + 0.01 * g * g, square, gradient)
            size = rate * jnp.sqrt(1 - 0.99**steps) / (1 - 0.9**steps)
            weights = jax.tree.map(lambda w, m, s: w - size * m / (jnp.sqrt(s) + 1e-7), weights, mean, square)
            return (weights, mean, square, steps), None

        return jax.lax.scan(adam, state, batches)[0]

    return jax.jit(jax.vmap(train, (0, None, 0, 0)))

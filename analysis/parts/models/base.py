"""The contract of every part model."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np

from sketchgaze.analysis.parts.gaze import NO_PART, Gaze, Training


class PartModel(ABC):
    """Learns from one category's labelled viewings, and names the parts under the fixations of others."""

    whole_viewings: ClassVar[bool] = False
    """Whether it takes every fixation. The paper's models are trained and scored on part sequences only."""
    graded: ClassVar[bool] = False
    """Whether it gives probabilities. The others put all the weight on their one answer."""

    def fit(self, training: Training) -> Self:
        """Forget any earlier fit, and learn from `training`."""
        if (training.part == NO_PART).all():
            raise ValueError("No training fixation has a part.")
        self.parts_ = training.parts
        self._fit(training if self.whole_viewings else training.sequences)
        return self

    def predict(self, gaze: Gaze) -> np.ndarray:
        """(fixations, parts), each row summing to 1. Its highest entry is the model's answer."""
        if not hasattr(self, "parts_"):
            raise RuntimeError("Call fit before predict.")
        return self._predict(gaze) if len(gaze) else np.empty((0, self.parts_))

    @abstractmethod
    def _fit(self, training: Training) -> None: ...

    @abstractmethod
    def _predict(self, gaze: Gaze) -> np.ndarray: ...

    def _certain(self, part: np.ndarray) -> np.ndarray:
        return np.eye(self.parts_)[part]


def softmax(scores: np.ndarray, axis: int = -1) -> np.ndarray:
    weights = np.exp(scores - scores.max(axis=axis, keepdims=True))
    return weights / weights.sum(axis=axis, keepdims=True)

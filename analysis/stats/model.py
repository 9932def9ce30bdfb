"""The contract of every model, of categories or of parts."""

from abc import ABC, abstractmethod
from collections.abc import Sized
from typing import Generic, Self, TypeVar

import numpy as np

Training = TypeVar("Training")
Test = TypeVar("Test", bound=Sized)


class Model(ABC, Generic[Training, Test]):
    """The constructor only stores settings. What is learned ends in an underscore, as in scikit-learn."""

    def __init__(self, seed: int | tuple[int, ...] = 0) -> None:
        self.seed = seed

    def fit(self, training: Training) -> Self:
        """Forget any earlier fit, and learn from `training`."""
        self.labels_ = self._count_labels(training)
        self._fit(training)
        return self

    def predict(self, test: Test) -> np.ndarray:
        """(len(test), labels), each row summing to 1. Its highest entry is the model's answer."""
        if not hasattr(self, "labels_"):
            raise RuntimeError("Call fit before predict.")
        return self._predict(test) if len(test) else np.empty((0, self.labels_))

    @abstractmethod
    def _count_labels(self, training: Training) -> int: ...

    @abstractmethod
    def _fit(self, training: Training) -> None: ...

    @abstractmethod
    def _predict(self, test: Test) -> np.ndarray: ...

"""What every part model shares, and the two baselines that never look at the gaze."""

from typing import ClassVar, Self

import numpy as np

from sketchgaze.analysis.parts.fixations import NO_PART, Fixations, Labelled, random_stream
from sketchgaze.analysis.stats.model import Model


class PartModel(Model[Labelled, Fixations]):
    """Learns from one category's labelled viewings, and names the parts under the fixations of others."""

    whole_viewings: ClassVar[bool] = False
    """Whether it takes every fixation. The paper's models are trained and scored on part sequences only."""
    graded: ClassVar[bool] = False
    """Whether it gives probabilities. The others put all the weight on their one answer."""

    def fit(self, training: Labelled) -> Self:
        if (training.part == NO_PART).all():
            raise ValueError("No training fixation has a part.")
        return super().fit(training if self.whole_viewings else training.sequences)

    def _count_labels(self, training: Labelled) -> int:
        return training.parts

    def _certain(self, part: np.ndarray) -> np.ndarray:
        return np.eye(self.labels_)[part]


class Random(PartModel):
    """Uniform over the category's parts."""

    def _fit(self, training: Labelled) -> None:
        self.seed_ = random_stream(self.seed, "random").integers(2**63)

    def _predict(self, fixations: Fixations) -> np.ndarray:
        return self._certain(np.random.default_rng(self.seed_).integers(self.labels_, size=len(fixations)))


class Majority(PartModel):
    """Always the commonest training part."""

    def _fit(self, training: Labelled) -> None:
        self.commonest_ = np.bincount(training.part).argmax()

    def _predict(self, fixations: Fixations) -> np.ndarray:
        return self._certain(np.full(len(fixations), self.commonest_))

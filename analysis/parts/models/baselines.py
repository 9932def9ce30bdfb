"""What can be scored without looking at the gaze."""

import numpy as np

from sketchgaze.analysis.parts.gaze import Gaze, Training
from sketchgaze.analysis.parts.models.base import PartModel


class Random(PartModel):
    """Uniform over the category's parts."""

    def _fit(self, training: Training) -> None:
        self.seed_ = training.rng("random").integers(2**63)

    def _predict(self, gaze: Gaze) -> np.ndarray:
        return self._certain(np.random.default_rng(self.seed_).integers(self.parts_, size=len(gaze)))


class Majority(PartModel):
    """Always the commonest training part."""

    def _fit(self, training: Training) -> None:
        self.commonest_ = np.bincount(training.part).argmax()

    def _predict(self, gaze: Gaze) -> np.ndarray:
        return self._certain(np.full(len(gaze), self.commonest_))

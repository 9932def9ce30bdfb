from itertools import product

import numpy as np
import pytest

from sketchgaze.analysis.parts.models import dtw
from tests.analysis.parts.made import viewings


def plain_labels(test, training):
    """§IX-C1, by aligning `test` with every training sequence and every copy."""
    least, labels = np.inf, None
    for start, length in zip(training.fixations.starts, training.fixations.lengths, strict=True):
        cost = np.hypot(*(test.T[:, :, None, None] - training.augmented[:, None, start : start + length]))
        total = np.full((len(test) + 1, length + 1, cost.shape[2]), np.inf)
        total[0, 0] = 0
        for i, j in product(range(len(test)), range(length)):
            total[i + 1, j + 1] = cost[i, j] + np.min([total[i, j], total[i, j + 1], total[i + 1, j]], axis=0)
        copy = total[-1, -1].argmin()
        if total[-1, -1, copy] < least:
            least, path = total[-1, -1, copy], [(len(test), length)]
            while path[-1] != (1, 1):
                i, j = path[-1]
                path.append(min([(i - 1, j - 1), (i - 1, j), (i, j - 1)], key=lambda cell: total[(*cell, copy)]))
            closest = [min((cost[i, j - 1, copy], j - 1) for row, j in path if row == i + 1) for i in range(len(test))]
            labels = [training.part[start + j] for _, j in closest]
    return labels


@pytest.mark.parametrize(("seed", "longest", "small_batches"), [(0, 2, False), (1, 9, False), (2, 6, True)])
def test_the_pruned_search_equals_trying_every_copy(seed, longest, small_batches, monkeypatch):
    if small_batches:
        monkeypatch.setattr(dtw, "_PAIRS_AT_ONCE", 100)
        monkeypatch.setattr(dtw, "_CELLS_WORTH_A_PASS", 50)
    training, test = viewings(24, seed, 0.06, longest=longest), viewings(16, seed + 9, 0.06, longest=longest).fixations
    # A label for each fixation, so that only the very same match passes.
    training = type(training)(
        training.fixations, np.arange(len(training.fixations)), len(training.fixations), training.seed
    )
    expected = [label for xy in np.split(test.xy, test.starts[1:]) for label in plain_labels(xy, training)]
    assert dtw.Dtw().fit(training).predict(test).argmax(axis=1).tolist() == expected

import numpy as np
import pytest
from scipy import stats

from sketchgaze.analysis.stats.resampling import cohens_d, shuffled_within, sign_test


def test_shuffles_stay_in_their_blocks_after_the_true_labels():
    arranged = shuffled_within(np.arange(6), np.array([0, 1, 0, 1, 0, 2]), 200, seed=0)
    assert arranged[0].tolist() == list(range(6))
    assert [set(column) for column in arranged.T[[0, 1, 5]].tolist()] == [{0, 2, 4}, {1, 3}, {5}]
    assert (np.sort(arranged) == np.arange(6)).all()


def test_cohens_d():
    assert cohens_d(np.array([2.0, 4, 6]), np.array([1.0, 2, 3])) == pytest.approx((2, 2 / np.sqrt(2.5)))
    assert np.isnan(cohens_d(np.ones(3), np.ones(3))).all()


@pytest.mark.parametrize(("above", "below"), [(12, 1), (0, 5), (700, 650)])
def test_sign_test(above, below):
    assert sign_test(above, below) == pytest.approx(stats.binomtest(above, above + below, alternative="greater").pvalue)

import numpy as np
import pytest
from scipy import stats

from sketchgaze.analysis.stats.resampling import (
    bootstrap_interval,
    cohens_d,
    correlation,
    percentile_intervals,
    sign_test,
)


def test_the_interval_of_a_mean_is_the_normal_one():
    values = np.random.default_rng(0).normal(size=3000)
    half = 1.96 * values.std() / np.sqrt(len(values))
    assert bootstrap_interval([*values, np.nan]) == pytest.approx(values.mean() + np.array([-half, half]), abs=half / 8)
    assert bootstrap_interval(values, seed=1) == bootstrap_interval(values, seed=1) != bootstrap_interval(values)
    assert np.isnan(bootstrap_interval([1, np.nan])).all()


def test_percentiles_pass_over_nan():
    rows = np.array([[*range(201), np.nan], [np.nan] * 202])
    np.testing.assert_array_equal(percentile_intervals(rows), [[5, np.nan], [195, np.nan]])


def test_cohens_d():
    assert cohens_d(np.array([2.0, 4, 6]), np.array([1.0, 2, 3])) == pytest.approx((2, 2 / np.sqrt(2.5)))
    assert np.isnan(cohens_d(np.ones(3), np.ones(3))).all()


@pytest.mark.parametrize(("above", "below"), [(12, 1), (0, 5), (700, 650)])
def test_sign_test(above, below):
    assert sign_test(above, below) == pytest.approx(stats.binomtest(above, above + below, alternative="greater").pvalue)


def test_correlation():
    first, noise = np.random.default_rng(0).normal(size=(2, 80))
    found, expected = correlation(first, noise - 0.2 * first), stats.pearsonr(first, noise - 0.2 * first)
    assert found["r"] == pytest.approx(expected.statistic)
    assert found["p"] == pytest.approx(expected.pvalue, abs=0.04)
    assert (found["ci_low"], found["ci_high"]) == pytest.approx(tuple(expected.confidence_interval()), abs=0.06)

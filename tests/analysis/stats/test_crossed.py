import numpy as np
import pytest
from scipy import stats

from benchmarks.comparisons import design_rates
from benchmarks.designs import DESIGNS, NOISES, layout, null_values
from sketchgaze.analysis.findings import Unsupported
from sketchgaze.analysis.stats.crossed import difference, mean
from sketchgaze.analysis.stats.design import design_of
from sketchgaze.analysis.stats.holm import holm
from sketchgaze.analysis.stats.jackknife import Variance, crossed_estimate, jackknife_variance


def crossed(people, stimuli):
    return np.indices((people, stimuli)).reshape(2, -1)


@pytest.mark.parametrize("name", DESIGNS)
def test_no_design_claims_too_much_or_covers_too_little(name):
    for noise in NOISES:
        false_alarms, coverage = design_rates(name, noise, cohorts=1000)
        assert false_alarms <= 0.08 and coverage >= 0.9, noise


def test_when_only_people_vary_it_is_welchs_test():
    participant, stimulus = crossed(12, 5)
    people = np.random.default_rng(0).normal(size=12) * np.repeat([1, 2], 6)
    ours = difference(people[participant], design_of(participant, stimulus, participant >= 6, True, False))
    welch = stats.ttest_ind(people[6:], people[:6], equal_var=False)
    assert ours.value == pytest.approx(people[6:].mean() - people[:6].mean())
    assert ours.p == pytest.approx(welch.pvalue, rel=0.1)


def test_people_and_stimuli_that_fall_unevenly_do_not_leak_in():
    rng = np.random.default_rng(0)
    participant, stimulus = crossed(10, 30)
    level = rng.random(300) < 0.15 + 0.04 * participant + 0.012 * stimulus
    values = 100.0 * participant + 30 * stimulus + 2 * level + rng.normal(0, 0.1, 300)
    found = difference(values, design_of(participant, stimulus, level, True, False))
    assert values[level].mean() - values[~level].mean() > 100
    assert 1.9 < found.ci_low < 2 < found.ci_high < 2.1


def test_regimes_are_compared_on_the_stimuli_that_they_share():
    participant, stimulus = crossed(8, 40)
    seen = (participant >= 4) | (stimulus < 10)
    design = design_of(participant[seen], stimulus[seen], participant[seen] >= 4, True, False)
    assert (len(design.stimuli), design.words) == (10, "between participants, within stimuli")
    assert difference(1.0 * stimulus[seen], design).value == pytest.approx(0)


def test_each_column_is_estimated_alone_without_its_missing_values():
    participant, stimulus, level = layout("within, 24 people in 4 groups")
    values = null_values(participant, stimulus, level, "slopes", cohorts=2)
    known = np.random.default_rng(0).random(len(values)) < 0.9
    values[~known, 1] = np.nan
    together = difference(values, design_of(participant, stimulus, level, 1, 0))
    alone = difference(values[known, 1], design_of(participant[known], stimulus[known], level[known], 1, 0))
    assert together.value[1] == pytest.approx(alone.value, abs=0.01)
    assert together.se[1] == pytest.approx(alone.se, rel=0.02)
    assert mean(values, participant, stimulus).se[1] == pytest.approx(
        mean(values[known, 1], participant[known], stimulus[known]).se
    )


def test_a_constant_has_no_p_and_a_share_stays_between_0_and_1():
    participant, stimulus, level = layout("within, 6 people")
    found = difference(np.full(len(level), 0.1), design_of(participant, stimulus, level, 1, 0))
    assert found.value == 0 and np.isnan(found.p)
    for wrong in (0, 1):
        share = mean(np.arange(len(level)) >= wrong, participant, stimulus)
        assert 0.95 < share.ci_low < share.value <= share.ci_high <= 1


def test_the_jackknife_of_a_mean_is_its_squared_standard_error():
    values = np.array([1.0, 2, 4, 8, 9])
    left_out = np.append((values.sum() - values) / 4, np.nan)
    assert jackknife_variance(left_out) == pytest.approx((stats.sem(values) ** 2, 4))
    assert np.isnan(jackknife_variance(left_out, groups=[0, 0, 1, 1, 1, 1]).value)
    assert jackknife_variance(left_out, sizes=[100, 1, 1, 1, 1, 1]).df == 1


def test_a_variance_that_would_be_negative_is_the_noise():
    found = crossed_estimate(1, Variance(1.0, 4), Variance(1.0, 9), Variance(4.0, 49))
    assert found.se == 2 and found.ci_low < -2.9
    assert 1.6 < crossed_estimate(1, Variance(1.0, 39), Variance(1.0, 99), Variance(4.0, 3999)).se < 2


@pytest.mark.parametrize(
    ("level", "between_stimuli", "reason"),
    [
        (lambda participant, stimulus: participant == 0, False, "True has 1 participant, and it takes at least 3"),
        (lambda participant, stimulus: stimulus < 5, False, "share no stimulus, so the variable is confounded"),
        (lambda participant, stimulus: stimulus == 0, True, "True has 1 stimulus, and"),
        (lambda participant, stimulus: stimulus < 5 + (participant < 3), False, "share 1 stimulus"),
    ],
)
def test_a_design_without_an_answer_says_why(level, between_stimuli, reason):
    participant, stimulus = crossed(6, 10)
    with pytest.raises(Unsupported, match=reason):
        design_of(participant, stimulus, level(participant, stimulus), True, False, between_stimuli=between_stimuli)


def test_holm():
    assert holm([0.04, np.nan, 0.01, 0.03, 0.6]) == pytest.approx([0.09, np.nan, 0.04, 0.09, 0.6], nan_ok=True)

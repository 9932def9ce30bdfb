import numpy as np
import pytest

from sketchgaze.analysis.stats import crossed
from sketchgaze.analysis.stats.design import design_of
from sketchgaze.analysis.stats.weighted import Sample

PEOPLE, STIMULI = (codes.ravel() for codes in np.indices((12, 15)))


def test_with_equal_weights_it_is_the_mean_over_viewings():
    rng = np.random.default_rng(0)
    values = rng.normal(size=12)[PEOPLE] + rng.normal(size=15)[STIMULI] + rng.normal(size=180)
    found, expected = Sample(PEOPLE, STIMULI).mean(values), crossed.mean(values, PEOPLE, STIMULI)
    assert (found.value, found.ci_low, found.p) == pytest.approx((expected.value, expected.ci_low, expected.p))
    assert Sample(PEOPLE, STIMULI).mean(values, inflation=4).se == pytest.approx(2 * found.se)
    assert Sample(PEOPLE, STIMULI).p_above(values - found.ci_low) == pytest.approx(0.025)


def test_each_group_is_estimated_as_if_it_were_alone():
    values, weight = np.random.default_rng(0).random((2, 180))
    group = (STIMULI > 3).astype(int)
    together = Sample(PEOPLE, STIMULI, weight, group).rate(values)
    for number, own in enumerate((group == 0, group == 1)):
        alone = Sample(PEOPLE[own], STIMULI[own], weight[own]).rate(values[own])
        assert alone.value == pytest.approx(np.average(values[own], weights=weight[own]))
        assert (together.ci_low[number], together.ci_high[number]) == pytest.approx((alone.ci_low, alone.ci_high))


@pytest.mark.filterwarnings("error")
def test_a_perfect_rate_has_an_interval_and_two_people_have_none():
    perfect = Sample(PEOPLE, STIMULI, 1 / 7).rate(np.ones(180))
    assert (perfect.value, perfect.ci_high) == (1, 1)
    assert 0.7 < perfect.ci_low < 0.85
    assert [Sample(PEOPLE, STIMULI).p_above(np.full(180, score)) for score in (0.5, 0)] == [0.5**15, 1]
    for people in (PEOPLE % 2, 0 * PEOPLE):
        assert np.isnan(Sample(people, STIMULI).rate(STIMULI % 2).ci_low)
        assert np.isnan(Sample(people, STIMULI).p_above(np.ones(180)))


@pytest.mark.parametrize("source", ["participants", "stimuli", "viewings", "pairs"])
def test_the_interval_of_a_mean_over_pairs_covers_whatever_varies(source):
    pairs, rng = np.array(np.triu_indices(180, 1))[:, ::7], np.random.default_rng(0)
    sample = Sample(PEOPLE[pairs], STIMULI[pairs])
    units = {"participants": PEOPLE[pairs], "stimuli": STIMULI[pairs], "viewings": pairs}
    unit = units.get(source, np.arange(pairs.shape[1])[None])
    found = [sample.mean(rng.normal(size=unit.max() + 1)[unit].sum(axis=0)) for _ in range(150)]
    assert np.mean([one.ci_low < 0 < one.ci_high for one in found]) >= 0.9
    assert np.mean([one.se for one in found]) < 1.5 * np.std([one.value for one in found])


@pytest.mark.parametrize(("level", "cancels"), [((PEOPLE + STIMULI) % 2, True), (PEOPLE % 2, False)])
def test_people_who_differ_widen_a_difference_only_between_them(level, cancels):
    rng, design = np.random.default_rng(0), design_of(PEOPLE, STIMULI, level, 1, 0)
    values, sample = level + rng.normal(size=180), Sample(PEOPLE, STIMULI, group=level)
    alike, unlike = (sample.difference(values + sd * np.linspace(-1, 1, 12)[PEOPLE], design) for sd in (0, 1.5))
    assert alike.ci_low < 1 < alike.ci_high
    assert (unlike.se < 1.6 * alike.se) == cancels

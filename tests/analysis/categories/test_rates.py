import numpy as np
import pytest

from benchmarks.cohorts import cohort
from sketchgaze.analysis.categories.paper_model import PaperModel
from sketchgaze.analysis.categories.rates import Rates
from sketchgaze.analysis.categories.validation import cross_validate, held_out
from sketchgaze.analysis.dataset.fixation_table import included_fixations
from sketchgaze.analysis.maps.viewings import to_viewings
from tests.analysis.maps.tables import listed


def test_each_participant_counts_once_in_a_category():
    rows = [("A", "a/1", 1, 1), ("B", "a/1", 2, 2), ("A", "a/2", 3, 3), ("A", "a/3", 4, 4), ("A", "b/1", 5, 5)]
    rates, predicted = Rates(to_viewings(listed(rows)), 0), np.array([0, 0, 1, 1, 1])
    assert rates.of(predicted == rates.viewings.label) == pytest.approx([(1 / 3 + 1) / 2, 1])
    confusion = rates.confusion(predicted)
    assert confusion[["category", "predicted", "viewings"]].to_numpy().tolist() == [
        ["a", "a", 2],
        ["a", "b", 2],
        ["b", "b", 1],
    ]
    assert confusion["share"].tolist() == pytest.approx([2 / 3, 1 / 3, 1])


@pytest.mark.parametrize("unit", ["stimulus", "participant"])
def test_both_stimuli_and_participants_widen_the_interval(unit):
    viewings = to_viewings(included_fixations(cohort(categories=2, stimuli=100, participants=100, fixations=1)))
    # Half of one kind of unit are always right, so they differ as coins do, while the other kind agree exactly.
    found = Rates(viewings, 0).sample.rate(getattr(viewings, unit) % 2)
    assert found.ci_high - found.ci_low == pytest.approx(1.5 * 2 * 1.96 * 0.05, abs=0.03)


def test_a_category_that_is_one_group_of_participants_is_never_significant():
    table = cohort(categories=2)
    viewings = to_viewings(
        included_fixations(table[(table["category"] == "c000") == (table["participant"] < "all003")])
    )
    assert Rates(viewings, 0).p_permutation(viewings.label) == 1


def test_many_viewers_of_few_stimuli_are_little_evidence():
    viewings = to_viewings(included_fixations(cohort(categories=2, stimuli=4, participants=50)))
    assert Rates(viewings, 0).p_permutation(viewings.label) == pytest.approx(1 / 6, abs=0.04)


def test_the_permutation_test_keeps_its_level():
    p = []
    for seed in range(60):
        viewings = to_viewings(
            included_fixations(cohort(categories=3, stimuli=30, participants=3, category_share=0, seed=seed))
        ).untimed()
        p.append(
            Rates(viewings, seed).p_permutation(
                cross_validate(PaperModel().fit(viewings), viewings, "stimulus", seed)[False]
            )
        )
    assert np.mean(np.array(p) <= 0.05) <= 0.1 and 0.35 < np.mean(p) < 0.65


def test_stimulus_folds_keep_a_stimulus_whole_and_balance_categories():
    viewings = to_viewings(included_fixations(cohort(stimuli=62)))
    folds = [np.unique(viewings.stimulus[chosen]) for chosen in held_out(viewings, "stimulus", 0)]
    assert sorted(np.concatenate(folds)) == list(range(62))
    assert np.ptp([np.bincount(viewings.category[stimuli]) for stimuli in folds], axis=0).max() == 1
    assert held_out(viewings, "stimulus", 1)[0].tolist() != held_out(viewings, "stimulus", 0)[0].tolist()


def test_a_category_that_the_model_names_whatever_it_sees_is_not_above_chance():
    viewings = to_viewings(included_fixations(cohort(stimuli=200, participants=30, fixations=1)))
    predicted = np.random.default_rng(0).choice(5, len(viewings), p=[0.4, 0.3, 0.15, 0.1, 0.05])
    assert Rates(viewings, 0).by_category(predicted, "stimulus").eval("ci_low < chance < ci_high").all()

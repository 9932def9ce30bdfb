import numpy as np

from benchmarks.cohorts import cohort
from sketchgaze.analysis.categories import evidence
from sketchgaze.analysis.categories.analysis import category_findings
from sketchgaze.analysis.categories.features import starts_at_one_place
from sketchgaze.analysis.dataset.fixation_table import included_fixations
from sketchgaze.analysis.maps.viewings import to_viewings
from tests.analysis.maps.tables import pooled, real


def mean_rates(table, **options):
    summary = pooled(category_findings(table, **options), "category_summary")
    return summary.set_index(["model", "split", "durations"])["mean_rate"].sort_index()


def test_figrim_targets(shared):
    rates = mean_rates(real(shared, "figrim"))
    assert rates["best", "subject", False] >= 0.27
    assert rates["best", "stimulus", False] >= 1.4 * rates["paper", "stimulus", False]


def test_no_worse_than_the_paper_on_poet(shared):
    rates = mean_rates(real(shared, "poet_sample"))
    assert (rates["best"] >= rates["paper"]).all()


def test_order_is_used():
    table = cohort(categories=2, stimuli=100, category_share=0, stimulus_share=0)
    table = table.assign(key=table["x_px"] * np.where(table["category"] == "c000", 1, -1)).sort_values("key")
    rates = mean_rates(table)
    assert rates["best"].min() > 0.9 and rates["paper"].max() < 0.6


def test_durations_are_used():
    table = cohort(categories=2, stimuli=100, category_share=0, stimulus_share=0)
    table["duration_ms"] *= np.where(table["category"] == "c000", 1, 2)
    rates = mean_rates(table, models=["best"])["best"].unstack()
    assert rates[True].min() > 0.9 and rates[False].max() < 0.6


def test_more_stimuli_than_exemplars(monkeypatch):
    monkeypatch.setattr(evidence, "MAX_EXEMPLARS", 3)
    assert mean_rates(cohort(), models=["best"]).min() > 0.5


def test_a_fixation_cross_is_noticed():
    table = included_fixations(cohort())
    assert not starts_at_one_place(to_viewings(table).paths)
    table.loc[table["fixation_index"] == 1, ["x_px", "y_px"]] = 512.0
    assert starts_at_one_place(to_viewings(table).paths)

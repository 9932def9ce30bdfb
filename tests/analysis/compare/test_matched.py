"""Measures of a condition, between a level with many viewers a stimulus and one with few."""

import numpy as np
import pandas as pd
import pytest

import sketchgaze as sg
from benchmarks.claims import MATCHED
from benchmarks.cohorts import cohort
from tests.analysis.maps.tables import pooled

pytestmark = pytest.mark.filterwarnings("error")


def regimes(**of_many):
    """Six viewers a stimulus against two. A part is a quarter of the image."""
    many = cohort(regime="many", participants=12, groups=2, **{"category_share": 0.1} | of_many)
    table = pd.concat([many, cohort(regime="two", participants=8, groups=4, category_share=0.1)])
    quarter = (table["x_px"] > 512) + 2 * (table["y_px"] > 512)
    return table.assign(part=np.array(list("abcd"))[quarter], pilot=False)


def compared(table, **options):
    return sg.compare(table, measures=MATCHED, **options)


def test_more_viewers_alone_make_no_difference():
    rows = compared(regimes()).tables["comparisons"].set_index("measure")
    assert rows.index.tolist() == MATCHED
    assert rows.eval("ci_low < 0 < ci_high").all()
    assert (rows["estimate"].abs() < [0.04, 0.08, 0.02]).all()
    assert rows[["participants", "stimuli"]].drop_duplicates().to_numpy().tolist() == [[20, 60]]


def test_viewers_who_agree_more_are_found():
    rows = compared(regimes(category_share=0.8, stimulus_share=0.2)).tables["comparisons"]
    assert rows.eval("ci_high < 0 and p_adjusted < 0.05").tolist() == [True] * 3


def test_the_ablation_gives_more_training_viewers_no_advantage():
    found = sg.category_findings(regimes(), models=["paper"])
    rows = pooled(found, "regime_ablation", test_regime="two", durations=True).set_index("train_regime")
    assert rows.loc["many", "mean_rate"] > rows.loc["two", "mean_rate"] + 0.08
    assert rows.loc["many", "matched_ci_low"] < rows.loc["two", "matched_rate"] < rows.loc["many", "matched_ci_high"]
    assert "ci_low" not in rows


@pytest.mark.parametrize(
    ("change", "measure", "reason"),
    [
        (lambda table: table[~table["participant"].between("two004", "two007")], "ioc", "two viewers at each level"),
        (lambda table: table.assign(category="one"), "category_rate", "two categories"),
        (lambda table: table.assign(category=table["stimulus"]), "part_similarity", "two people on two stimuli"),
        (
            lambda table: table.assign(part="a", fixation_index=1).drop_duplicates(["participant", "stimulus"]),
            "part_similarity",
            "too few participants or stimuli vary",
        ),
    ],
)
def test_what_cannot_be_matched_gets_a_reason(change, measure, reason):
    found = sg.compare(change(regimes()), measures=measure)
    assert found.tables["comparisons"].empty
    assert reason in found.left_out[f"{measure} (regime)"]


def test_sets_of_stimuli_are_compared_in_congruency_and_not_in_category_rate():
    table = regimes().query("regime == 'many'")
    found = compared(table.assign(style=table["stimulus"].str[-5:].astype(int) < 30), by="style", between_stimuli=True)
    assert found.tables["comparisons"]["measure"].tolist() == ["ioc", "part_similarity"]
    assert "stimuli that the levels share" in found.left_out["category_rate (style)"]

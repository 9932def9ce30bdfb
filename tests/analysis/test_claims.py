"""A small sample of `benchmarks.claims`: real gaze in which conditions, categories and order mean nothing."""

import pytest

from benchmarks.claims import CHECKS, planted_found, rates
from benchmarks.null_cohorts import DESIGNS, null_cohort

pytestmark = pytest.mark.usefixtures("shared")


@pytest.mark.parametrize("name", ["matched", "maps", "paper", "order", "ablation", "congruency", "latency", "parts"])
def test_nothing_is_found_where_there_is_nothing(name):
    check, _ = CHECKS[name]
    alarms, covers = rates([one for seed in (0, 1) for one in check(null_cohort(DESIGNS[seed], seed), seed)])
    assert (alarms < 0.2).all()
    assert covers["covers"].min() >= 0.8


def test_planted_effects_are_found():
    assert [effect for effect, found in planted_found("between", 0).items() if not found] == []

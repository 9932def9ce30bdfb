"""The paper's statistics are shown, and no sentence takes them for an effect that is not there."""

import re

import numpy as np
import pytest

import sketchgaze as sg
from benchmarks.cohorts import cohort
from tests.analysis.report.tables import fixation_table, section, words


def with_parts(table, ordered):
    """One part is the commonest. The rest are visited in one order, or in none."""
    turn = table.groupby(["participant", "stimulus"]).cumcount().clip(upper=5)
    drawn = np.random.default_rng(0).choice(list("aaabcdef"), len(table))
    return table.assign(part=np.array(list("bcdefa"))[turn] if ordered else drawn)


@pytest.fixture(scope="module")
def without_effects(tmp_path_factory):
    """Each stimulus has its own places, whatever its category. Only the number of viewers differs between regimes."""
    table = cohort(categories=4, stimuli=32, participants=11, category_share=0, stimulus_share=0.9)
    table = with_parts(table.assign(regime=np.where(table["participant"] < "all008", "many", "few")), ordered=False)
    folder = tmp_path_factory.mktemp("null")
    return folder, sg.analyze(table, folder, models="paper,pmap").tables


def test_a_recognised_stimulus_and_a_common_part_are_no_findings(without_effects):
    folder, tables = without_effects
    seen = tables["category_summary"].query("regime == 'all' and split == 'subject' and durations").iloc[0]
    assert seen["ci_low"] > seen["chance"] and (tables["part_similarity"]["median_z"] > 0).any()
    answers = dict(re.findall(r"(\w+)\? (Yes|Not clearly)\.", section(folder, "summary")))
    assert answers == dict.fromkeys(("differ", "category", "order", "part"), "Not clearly") | {"places": "Yes"}
    charts = re.findall(
        r'<div class="answer">.*?(?=<div class="answer">)', (folder / "report.html").read_text("utf-8"), re.S
    )
    assert ['class="clear"' in chart for chart in charts] == [False, True, False, False, False]  # Only congruency.
    assert "shuffled categories" in words(folder / "figures/figure6_all.svg")


def test_peaks_of_noise_are_not_marked(without_effects):
    folder, tables = without_effects
    for level, peaks in tables["hotspots"].groupby("regime"):
        figure, clear = folder / f"figures/figure5_{level}.svg", (peaks["p"] <= 0.05).sum()
        assert clear < len(peaks) - 2 and "No clear hotspot" in words(figure)
        assert figure.read_text("utf-8").count("<use ") == (clear + 1 if clear else 0)  # With the legend's.
    assert "all of the colour may be noise" in section(folder, "maps")


@pytest.mark.parametrize(
    ("name", "measure"), [("ioc", "ioc"), ("categories", "category_rate"), ("parts", "part_similarity")]
)
def test_the_matched_comparison_stands_above_regimes_side_by_side(without_effects, name, measure):
    folder, tables = without_effects
    means = tables["comparison_means"].set_index("measure").loc[measure, ["reference_mean", "level_mean"]]
    text = section(folder, name).partition("Figure")[0]
    said = re.search(r"At matched numbers\..* is ([\d.]+)(%?) for “few” and ([\d.]+)%? for “many”\. No clear", text)
    factor = 100 if said[2] else 1
    assert [float(said[1]) / factor, float(said[3]) / factor] == pytest.approx(means.tolist(), abs=0.005)
    assert "3.0 for “few” and 8.0 for “many”" in text


def test_regimes_that_were_not_compared_say_how_to(tmp_path):
    table = fixation_table(participants=list("abcd"))
    sg.analyze(table.assign(regime=np.where(table["participant"] < "c", "x", "y")), tmp_path, only="ioc")
    assert "were not compared" in section(tmp_path, "ioc") and "--compare regime" in section(tmp_path, "ioc")


def test_effects_that_are_there_are_stated(tmp_path):
    table = with_parts(cohort(categories=3, stimuli=24, participants=6, category_share=0.7, stimulus_share=0), True)
    sg.analyze(table, tmp_path, models="paper,pmap")
    assert section(tmp_path, "summary").count("? Yes.") == 4 and not section(tmp_path, "comparison")
    assert "Hotspot" in words(tmp_path / "figures/figure5_all.svg")
    assert "neither regime nor condition has several levels" in section(tmp_path, "notes").lower()


def test_the_methods_text_describes_the_tests_that_were_run(without_effects):
    text = (without_effects[0] / "methods.txt").read_text("utf-8")
    for said in ("“many” was compared with “few”, between participants", "Holm's", "one other's map", "999 rearrange"):
        assert said in text
    assert text.index("new stimuli was tested") < text.index("one participant was left out")
    assert "bootstrap" not in text + words(without_effects[0] / "report.html") and "pupil" not in text.lower()

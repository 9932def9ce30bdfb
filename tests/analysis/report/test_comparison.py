"""The page says what differs between the levels of a variable, and nothing where nothing does."""

import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import sketchgaze as sg
from benchmarks.cohorts import cohort
from benchmarks.null_cohorts import timed
from sketchgaze.analysis.report.figures.patterns import _edges
from tests.analysis.report.tables import section, words
from tests.browser import offline_page

LEVELS = ["a neutral cue " + "with a long name " * 9 + "!", "größe 猫", "</svg><img src=x onerror=alert(1)>"]


def study(levels=("a", "b"), participants=12):
    """Everyone sees 24 stimuli, with the levels in turn. Nothing differs between them."""
    table = timed(cohort(categories=3, stimuli=24, participants=participants)).assign(pilot=False)
    turn = pd.factorize(table["participant"])[0] + pd.factorize(table["stimulus"])[0] // 3
    return table.assign(condition=np.array(levels)[turn % len(levels)])


def by_viewing(table, draw):
    codes = table.groupby(["participant", "stimulus"]).ngroup().to_numpy()
    return draw(np.random.default_rng(0), codes.max() + 1)[codes]


def report(table, folder, **options):
    return sg.analyze(table, folder, only="compare", **options).tables


def claims(folder):
    """Every phrase with which the page states a difference."""
    text = " ".join(section(folder, name) for name in ("summary", "comparison", "where-and-when"))
    return re.findall(
        r"Yes\.|is (?:higher|lower|longer|shorter)|A region|Saccades go|shows? a clear|Outlines|A bar|A star", text
    )


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """In b, fixations are longer, and a fifth of them go to the upper left."""
    table, folder = study(), tmp_path_factory.mktemp("planted")
    moved = (table["condition"] == "b") & (np.random.default_rng(0).random(len(table)) < 0.2)
    table.loc[moved, ["x_px", "y_px"]] = 100.0, 300.0
    table["duration_ms"] += 80 * (table["condition"] == "b")
    return folder, report(timed(table), folder)


def test_the_page_leads_with_what_differs(planted):
    folder, tables = planted
    assert re.findall(r'<(?:section|figure) id="([^"]+)"', (folder / "report.html").read_text("utf-8"))[:3] == [
        "summary",
        "comparison",
        "comparison_condition",
    ]
    rows, text = tables["comparisons"].set_index("measure"), section(folder, "comparison")
    longer, count = rows.loc["mean_duration_ms"], rows.loc["fixations"]
    said = re.search(r"duration\. It is longer for “b” than for “a”, by (\S+) ms \(95% CI (\S+) to (\S+);", text)
    assert list(map(float, said.groups())) == pytest.approx(longer[["estimate", "ci_low", "ci_high"]].tolist(), abs=0.5)
    first = re.search(r"Do the levels of condition differ\? (Yes\. For “b”, [^.]* than for “a”\.)", text)[1]
    assert "mean fixation duration is longer" in first and "different people" not in text
    assert section(folder, "summary").startswith(f"Summary Do the conditions differ? {first}")
    assert f"Mean fixation duration (ms) b +{said[1]} same as a" in section(folder, "summary")
    said = re.search(r"Number of fixations\. No clear difference; more than (\S+) is ruled out", text)
    assert float(said[1]) == pytest.approx(max(-count["ci_low"], count["ci_high"]), abs=0.05)
    assert "Left out: change in pupil size. A fixation table holds no pupil sizes." in text


def test_the_figure_puts_each_mean_and_difference_on_its_own_scale(planted):
    folder, tables = planted
    svg = ElementTree.parse(folder / "figures/comparison_condition.svg").getroot()
    texts = [(one.text, float(one.get("x")), float(one.get("y"))) for one in svg.iterfind(".//{*}text")]
    y = next(y for text, _, y in texts if text.startswith("Mean fixation"))
    marks = sorted(float(one.get("x")) for one in svg.iterfind(".//{*}use") if abs(float(one.get("y")) - y) < 9)
    ticks = [(x, float(text.replace("−", "-"))) for text, x, below in texts if 9 < below - y < 20]
    means, differences = (np.array([tick for tick in ticks if (tick[0] < 255) == left]).T for left in (True, False))
    row = tables["comparisons"].merge(tables["comparison_means"]).set_index("measure").loc["mean_duration_ms"]
    read = [*np.interp(marks[:2], *means), np.interp(marks[2], *differences)]
    assert read == pytest.approx(row[["reference_mean", "level_mean", "estimate"]].tolist(), abs=0.1)


def test_where_and_when_are_said_and_marked(planted):
    text = section(planted[0], "where-and-when")
    assert re.search(r"peaks 10% from the left and (27|31)% from the top gets \S+ percentage points more", text)
    assert "Fixation duration is longer for “b” than for “a” in a cluster" in text
    assert {"Yes.", "Outlines", "A bar"} <= set(claims(planted[0]))


def test_an_outline_follows_the_cells_of_a_cluster():
    sides = {tuple(edge.ravel()) for edge in _edges(np.array([[0, 0, 1], [0, 0, 0]]))}
    assert sides == {(2, 0, 3, 0), (2, 1, 3, 1), (2, 0, 2, 1), (3, 0, 3, 1)}


def test_an_interval_that_leaves_out_zero_is_no_claim_by_itself(tmp_path, monkeypatch):
    monkeypatch.setattr("sketchgaze.analysis.compare.analysis.holm", lambda p: np.full(len(p), 0.06))
    table = study().drop(columns="onset_ms")
    report(table.assign(duration_ms=table["duration_ms"] + 80 * (table["condition"] == "b")), tmp_path)
    assert "Its interval leaves out 0, but among this many" in section(tmp_path, "comparison")
    assert "When. Not tested: the fixations have no onset_ms." in section(tmp_path, "where-and-when")
    assert not claims(tmp_path)


def test_a_difference_only_in_the_map_is_neither_a_yes_nor_hidden(tmp_path, monkeypatch):
    monkeypatch.setattr("sketchgaze.analysis.compare.analysis.holm", lambda p: np.ones(len(p)))
    table = study().drop(columns="onset_ms")
    table.loc[(table["condition"] == "b") & (table.index % 4 == 0), ["x_px", "y_px"]] = 100.0, 300.0
    report(table, tmp_path)
    text = section(tmp_path, "summary")
    assert "differ? Not in the main test." in text and re.search("the map.* a clear difference", text)


def test_two_simulated_regimes_show_no_effect_of_priming(tmp_path):
    sg.write_builtin(tmp_path / "sketches", per_category=4)
    for regime in ("primed", "unprimed"):
        sg.simulate(sg.plan(tmp_path / "sketches", regime, tmp_path / regime, seed=1))
    tables = report([tmp_path / "primed", tmp_path / "unprimed"], tmp_path / "out")
    text = section(tmp_path / "out", "comparison")
    assert {"fixations", "pupil_change", "dwell_body_ms"} <= set(tables["comparisons"]["measure"])
    assert not claims(tmp_path / "out")
    for said in (
        "there is no clear difference in any of",
        "no evidence about people",
        "different people",
        "brightness",
    ):
        assert said in text
    assert all("PILOT DATA" in words(path) for path in tmp_path.glob("out/figures/*.svg"))


def test_a_variable_that_cannot_be_compared_gets_its_reason_and_no_number(tmp_path):
    table = study()
    table = table.assign(
        room="lab",
        glasses=np.where(table["participant"] == "all000", "yes", "no"),
        style=np.where(table["stimulus"].str[-1] < "5", "ink", "pencil"),
    )
    report(table, tmp_path, compare=["room", "glasses", "style"])
    answers = section(tmp_path, "comparison").split("Do the levels of ")[1:]
    reasons = ["room has only one level", "yes has 1 participant", "confounded with the stimuli"]
    for answer, reason in zip(answers, reasons, strict=True):
        assert "The data cannot say" in answer and reason in answer and "ruled out" not in answer
    assert "--between-stimuli" in answers[2] and not list(tmp_path.glob("figures/*"))
    assert "could not be compared by room, glasses and style" in (tmp_path / "methods.txt").read_text("utf-8")


def test_levels_with_odd_names_responses_and_dozens_of_parts(tmp_path):
    table = study(LEVELS)
    cued = table["condition"] == LEVELS[1]
    table["question_correct"] = by_viewing(table, lambda rng, count: rng.random(count)) < np.where(cued, 0.95, 0.4)
    table["question_rt_ms"] = by_viewing(table, lambda rng, count: rng.normal(900, 50, count))
    table["part"] = np.random.default_rng(0).choice([f"part {number}" for number in range(30)], len(table))
    table.loc[cued & (table.index % 3 == 0), "part"] = "part 7"
    report(table.assign(regime=table["condition"]), tmp_path)
    text = section(tmp_path, "comparison")
    assert text.count("Do the levels of") == 1 and "The results by condition are the same." in text
    assert re.search(
        r"correct responses \(question\)\..*?higher for “größe 猫” than for “</svg>[^”]*”, by \d+ perc", text
    )
    summary = section(tmp_path, "summary")
    assert "Yes. For “größe 猫”, " in summary and f"“{LEVELS[0]}” shows no clear difference" in summary
    assert "Response time (question). No clear difference for" in text and "Looking at each of 29 other parts" in text
    with offline_page(tmp_path / "report.html", width=360) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 360 and not page.locator("img[src=x]").count()
        figure = page.locator("#comparison_regime svg").text_content()
        assert "größe 猫" in figure and "Dwell on part 7" in figure and "part 8" not in figure
        assert "part 8" in page.locator("[id^=part_differences] svg").first.text_content()


def test_many_levels_of_stimuli_get_a_figure_for_each_measure(tmp_path):
    table = cohort(categories=8, stimuli=40, participants=6)
    table["duration_ms"] += 200 * (table["category"] == "c005")
    report(table, tmp_path, compare="category")
    text = section(tmp_path, "comparison")
    assert "It is longer for “c005” than for “c000”. No clear difference in 6 other comparisons" in text
    assert "the sets of stimuli" in text and "at most 6 levels" in section(tmp_path, "where-and-when")
    assert "c007" in words(tmp_path / "figures/comparison_category_mean_duration_ms.svg")


def test_any_level_can_be_the_reference(tmp_path):
    table = study(("misled", "primed", "unprimed"))
    table["duration_ms"] += 80 * (table["condition"] == "primed")
    found = sg.analyze(table, tmp_path, only="compare,ioc", reference="unprimed").tables["comparisons"]
    found = found.query("measure == 'mean_duration_ms'")
    assert found[["level", "reference"]].to_numpy().tolist() == [["misled", "unprimed"], ["primed", "unprimed"]]
    assert found["estimate"].tolist() == pytest.approx([0, 80], abs=25)
    summary = section(tmp_path, "summary")
    assert "a time course shows a clear difference for “primed”." in summary
    assert "Only differences from “unprimed” were tested; --reference changes that." in summary
    assert "this summary pools the levels of condition." in summary
    with pytest.raises(sg.InputError, match="Did you mean unprimed"):
        sg.compare(table, reference="Unprimed")

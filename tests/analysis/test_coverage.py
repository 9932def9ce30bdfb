"""Each result says what it rests on, and names the categories that it lacks."""

import pytest

from sketchgaze.analysis.analyze import analyze
from sketchgaze.analysis.categories.analysis import category_findings
from tests.analysis.report.tables import fixation_table, section


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    """Six people in two regimes see three stimuli a category, with four fixations, of which three are on a part."""
    rows = fixation_table(("cat", "dog", "bare", "lone", "single", "early"), list("abcdef"), stimuli=3)
    rows["regime"] = rows["participant"].map(dict(zip("abcdef", "xxxyyy", strict=True)))
    category = rows["category"]
    rows.loc[(category == "bare") | (rows.index % 4 == 0), "part"] = ""
    rows.loc[(category == "single") & (rows["stimulus"] != "single/0"), "part"] = ""
    rows = rows[
        ((category != "lone") | (rows["participant"] == "a")) & ((category != "early") | (rows["regime"] == "x"))
    ]
    out = tmp_path_factory.mktemp("coverage")
    return out, analyze(rows, out, models="paper,majority").tables


@pytest.mark.parametrize(
    ("result", "viewings", "each", "lacking"),
    [
        ("category maps", 84, 4, {}),
        ("category prediction", 84, 4, {}),
        ("congruency", 81, 4, {"lone": "two viewers"}),
        ("differences by regime", 72, 4, {"early": "counterpart", "lone": "counterpart"}),
        ("training on one regime and testing on another", 72, 4, {"early": "every regime", "lone": "every regime"}),
        ("dwell on parts", 54, 4, {"bare": "contours or labels"}),
        ("part similarity", 54, 3, {"bare": "contours or labels"}),
        ("part prediction on new stimuli", 48, 3, {"bare": "contours or labels", "single": "only one stimulus"}),
    ],
)
def test_each_result_has_its_known_extent(done, result, viewings, each, lacking):
    tables = done[1]["coverage"], done[1]["coverage_gaps"]
    covered, gaps = (one[(one["regime"] == "all") & (one["result"] == result)] for one in tables)
    assert covered[["categories", "viewings", "fixations"]].to_numpy().tolist() == [
        [6 - len(lacking), viewings, viewings * each]
    ]
    assert gaps["category"].tolist() == list(lacking)
    assert all(words in reason for words, reason in zip(lacking.values(), gaps["reason"], strict=True))


def test_the_extent_is_that_which_the_results_count_themselves(done):
    tables = done[1]
    covered = tables["coverage"].set_index(["result", "regime"])
    for level in ("x", "y", "all"):
        own = {name: table[table["regime"] == level] for name, table in tables.items() if "regime" in table}
        predicted = own["part_prediction"].query("split == 'stimulus'")
        assert covered.loc[("congruency", level), "stimuli"] == own["ioc_summary"]["stimuli"].item()
        assert covered.loc[("dwell on parts", level), "fixations"] == own["part_assignment"]["fixations"].sum()
        assert covered.loc[("part similarity", level), "viewings"] == own["part_similarity"]["n"].sum()
        assert covered.loc[("part prediction on new stimuli", level), "viewings"] == predicted["n"].sum()


def test_each_section_and_the_methods_name_what_drops_out(done):
    extent = "5 of 6 categories, 13 of 18 stimuli, all 6 participants and 216 of 336 fixations."
    said = f"{extent} That leaves out 1 category (bare), in which no stimulus has part contours or labels."
    assert said in section(done[0], "parts") and said in (done[0] / "methods.txt").read_text("utf-8")
    assert "That leaves out 1 category (lone), in which no stimulus has two viewers." in section(done[0], "ioc")
    assert "all 6 categories, all 18 stimuli, all 6 participants and all 336 fixations." in section(done[0], "maps")


def test_a_category_that_can_only_be_named_wrongly_is_named():
    rows = fixation_table(stimuli=2)
    found = category_findings(rows[rows["stimulus"] != "fish/1"], models=["paper"])
    rates = found.tables["category_prediction"].query("category == 'fish' and split == 'stimulus'")["rate"]
    assert set(rates) == {0} and found.notes[0].endswith("lowers the mean rate: fish.")

"""Every analysis groups by any variable, and takes a second showing for a viewing of its own."""

import numpy as np
import pandas as pd
import pytest

import sketchgaze as sg
from tests.analysis.maps.tables import generated, listed, pooled


def everything(table, **options):
    return sg.Findings.joined(
        [
            sg.map_findings(table, {}, **options),
            sg.ioc_findings(table, **options),
            sg.category_findings(table, models=["paper"], **options),
            sg.part_findings(table, {}, models=["majority"], **options),
        ]
    )


@pytest.fixture
def table():
    rows = generated(4, regimes=2, people=4).drop(columns="viewing")
    return rows.assign(part=np.where(rows["x_px"] < 20, "head", "tail"))


def test_another_variable_gives_what_the_regime_gives(table):
    as_showings = table.assign(cue=table["regime"], regime="all", showing=1 + (table["regime"] == "r1"))
    by_regime, by_cue = everything(table), everything(as_showings, by="cue")
    assert by_cue.facts["by"] == "cue" and by_cue.arrays.keys() == by_regime.arrays.keys()
    assert {"cue_ablation", "part_prediction", "ioc_summary"} <= by_cue.tables.keys()
    for name, expected in by_regime.tables.items():
        expected = expected.rename(columns=lambda column: column.replace("regime", "cue"))
        columns = expected.columns.drop("showing", errors="ignore")
        pd.testing.assert_frame_equal(by_cue.tables[name.replace("regime", "cue")][columns], expected[columns])


def test_saliency_scores_are_grouped_by_a_number(tmp_path):
    table = listed([("A", "a/1", 10, 10), ("B", "a/1", 90, 10), ("C", "a/1", 90, 10)]).assign(size=[10, 2, 2])
    np.save(tmp_path / "1.npy", np.tile(np.arange(100.0), (100, 1)))
    scores = sg.score_maps(table, tmp_path, by="size")
    assert scores[["size", "viewers"]].to_numpy().tolist() == [["2", 2], ["10", 1], ["all", 3]]
    assert scores["nss"][0] > 0 > scores["nss"][1]


@pytest.mark.parametrize("blank", ["", np.nan, "all"])
def test_a_viewing_without_a_level_is_only_pooled_and_that_is_said(table, blank):
    found = sg.map_findings(table.assign(cue=table["regime"].replace("r1", blank)), {}, by="cue")
    assert found.tables["counts"].set_index("cue")["fixations"].to_dict() == {
        "r0": (table["regime"] == "r0").sum(),
        "all": len(table),
    }
    assert any("only in the pooled" in note for note in found.notes)


@pytest.mark.parametrize(
    ("by", "message"),
    [("regmie", "Did you mean regime"), ("part", "changes within a viewing"), ("category", "have as a column")],
)
def test_what_cannot_be_grouped_by_is_refused(table, by, message):
    with pytest.raises(sg.InputError, match=message):
        sg.ioc_findings(table, by=by)


def test_two_showings_to_one_person_are_two_sequences_and_one_viewer():
    once = listed([("A", "a/1", 10, 10), ("A", "a/1", 60, 60), ("A", "b/1", 30, 30)]).assign(part=["p", "q", "p"])
    found = everything(pd.concat([once, once.assign(showing=2)]))
    steps = found.tables["part_transitions_by_viewing"][["showing", "from_part", "to_part", "count"]]
    assert steps.to_numpy().tolist() == [[1, "p", "q", 1], [2, "p", "q", 1]]
    assert pooled(found, "counts")["viewings"].item() == 4
    assert not {"ioc_summary", "category_prediction", "part_similarity", "part_prediction"} & found.tables.keys()

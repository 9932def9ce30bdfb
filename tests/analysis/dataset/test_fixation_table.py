import io

import numpy as np
import pandas as pd
import pytest

from sketchgaze.analysis.dataset.fixation_columns import COLUMNS
from sketchgaze.analysis.dataset.fixation_table import countable, read_fixation_table
from sketchgaze.analysis.dataset.viewings import OFF_STIMULUS
from sketchgaze.errors import InputError
from sketchgaze.tables import write_table

TEXT = """\
participant,stimulus,category,fixation_index,x_px,y_px,duration_ms,stimulus_width_px,stimulus_height_px
P2,s1,NA,1,0,0,100,80,60
007,s1,NA,3,79.9,59.9,200,80,60
007,s1,NA,2,80,10,300,80,60
007,s1,NA,1,5,10,400,80,60
"""


def frame(**changes):
    return pd.read_csv(io.StringIO(TEXT), dtype={"participant": str}, keep_default_na=False).assign(**changes)


@pytest.fixture
def saved(tmp_path):
    def save(table):
        table.to_csv(tmp_path / "f.csv", index=False)
        return tmp_path / "f.csv"

    return save


def test_a_file_and_a_frame_give_one_whole_table(saved, tmp_path):
    table = read_fixation_table(saved(frame()), 24)
    assert tuple(table) == COLUMNS
    assert table.iloc[1][["participant", "category", "regime", "part", "pilot"]].tolist() == [
        "007",
        "NA",
        "all",
        "",
        False,
    ]
    assert table["excluded"].tolist() == ["", "", OFF_STIMULUS, ""]
    for other in (frame(), frame().astype(str), frame().convert_dtypes(), frame().set_axis([5, 5, 1, 0]), table):
        pd.testing.assert_frame_equal(read_fixation_table(other, 24), table)
    write_table(table, tmp_path / "out.csv.gz")
    pd.testing.assert_frame_equal(read_fixation_table(tmp_path / "out.csv.gz"), table)


def test_countable_sorts_and_renumbers_what_counts():
    counted = countable(read_fixation_table(frame(), 24))
    assert counted[["viewing", "fixation_index", "duration_ms"]].to_numpy().tolist() == [
        [0, 1, 400],
        [0, 2, 200],
        [1, 1, 100],
    ]
    pd.testing.assert_frame_equal(countable(counted), counted)
    pd.testing.assert_frame_equal(countable(read_fixation_table(counted)), counted)


def test_without_an_index_the_order_is_that_of_onsets_or_else_of_rows():
    plain = frame().drop(columns="fixation_index")
    assert read_fixation_table(plain)["fixation_index"].tolist() == [1, 1, 2, 3]
    assert read_fixation_table(plain.assign(onset_ms=[0, 50, 900, 10]))["fixation_index"].tolist() == [1, 2, 3, 1]


def test_the_scale_is_asked_for_and_the_flag_wins(caplog):
    with pytest.raises(InputError, match="px_per_degree="):
        countable(read_fixation_table(frame()))
    assert (read_fixation_table(frame(px_per_degree=30), 24)["px_per_degree"] == 24).all()
    assert "states 30 px per degree; using 24" in caplog.text
    for wrong in (0, -1, np.nan, np.inf):
        with pytest.raises(InputError, match="above 0"):
            read_fixation_table(frame(), wrong)


def test_reasons_are_honoured_and_excuse_a_missing_position(saved):
    table = read_fixation_table(saved(frame(excluded=["FALSE", "blink", "NA", ""], x_px=[1, None, 1, 1])), 24)
    assert table["excluded"].tolist() == ["", "blink", "", ""]
    assert len(countable(table)) == 3


def test_the_missing_value_of_r_is_no_part(saved):
    assert read_fixation_table(saved(frame(part=["NA", "head", "", "#N/A"])))["part"].tolist() == ["", "head", "", ""]


def test_pilots_count_only_among_themselves(caplog):
    assert set(countable(read_fixation_table(frame(pilot=["TRUE", 0, "no", ""]), 24))["participant"]) == {"007"}
    assert "left out: P2" in caplog.text
    assert len(countable(read_fixation_table(frame(pilot=True), 24))) == 3


def test_a_scaled_size_is_rounded_and_a_duration_may_be_zero():
    table = read_fixation_table(frame(stimulus_width_px=682.67, duration_ms=[0, 1, 2, 3]))
    assert table.iloc[0][["stimulus_width_px", "duration_ms"]].tolist() == [683, 0]


def test_accents_match_however_they_are_stored():
    assert read_fixation_table(frame(category=["é", "e\u0301", "é", "é"]))["category"].nunique() == 1


def test_a_column_with_nearly_the_right_name_is_pointed_out(saved, caplog):
    assert read_fixation_table(saved(frame().rename(columns={"duration_ms": "Duration"})))["duration_ms"].isna().all()
    assert "name it duration_ms" in caplog.text


FAULTS = {
    "two categories": ({"category": list("aaba")}, "line 4: category is 'b', but 'a' in line 2 for the same stimulus"),
    "two spellings": ({"participant": ["P2", "p2", "P2", "P2"]}, "line 3.*Other rows have 'P2'"),
    "no name": ({"participant": ["a", "", "b", "c"]}, "line 3: participant is empty"),
    "control character": ({"stimulus": ["a", "b", "c\x1b[0m", "d"]}, r"line 4: stimulus is 'c\\x1b"),
    "index twice": ({"fixation_index": [1, 1, 2, 1]}, "line 5: participant '007' has fixation_index 1 .* line 3"),
    "broken index": ({"fixation_index": [1, 1.5, 2, 3]}, "line 3: fixation_index is 1.5"),
    "negative duration": ({"duration_ms": [1, 2, -3, 4]}, "line 4: duration_ms is -3"),
    "some durations": ({"duration_ms": [1, None, None, 4]}, r"line 3 \(as in 1 more\): duration_ms is empty"),
    "only zeros": ({"duration_ms": 0}, "So are all"),
    "seconds": ({"duration_ms": [0.2, 0.3, 1.1, 0.4]}, "look like seconds"),
    "no position": ({"y_px": [1, 2, 3, None]}, "line 5: y_px is empty"),
    "no width": ({"stimulus_width_px": [0, 80, 80, 80]}, "line 2: stimulus_width_px is 0"),
    "two sizes": ({"stimulus_height_px": [60, 60, 61, 60]}, "line 4: stimulus_height_px is 61, but 60 in line 3"),
    "negative scale": ({"px_per_degree": -2}, "px_per_degree is -2"),
    "some regimes": ({"regime": ["primed", "", "", ""]}, "line 3.*Other rows name a regime"),
    "pilot": ({"pilot": ["maybe", "", "", ""]}, "line 2: pilot is 'maybe'"),
}


@pytest.mark.parametrize(("changes", "message"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_named_with_its_line(saved, changes, message):
    with pytest.raises(InputError, match=f"f.csv.*{message}"):
        read_fixation_table(saved(frame(**changes)))
    with pytest.raises(InputError, match="The DataFrame, row"):
        read_fixation_table(frame(**changes))


def test_fractions_are_not_taken_for_pixels():
    table = pd.concat([frame()] * 3).assign(fixation_index=range(12), x_px=0.4, y_px=0.7)
    with pytest.raises(InputError, match="fractions"):
        read_fixation_table(table)


def test_poet_has_the_counts_that_its_authors_give(shared):
    table = read_fixation_table(shared / "data/poet/fixations.csv.gz", 30)
    assert (len(table), (table["excluded"] == OFF_STIMULUS).sum(), (table["part"] != "").sum()) == (
        97_084,
        2919,
        42_620,
    )

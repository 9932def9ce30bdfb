import numpy as np
import pandas as pd
import pytest

from sketchgaze.analysis.parts.analysis import part_findings
from sketchgaze.analysis.parts.assign import assign_parts
from sketchgaze.analysis.parts.checks import similar_names
from sketchgaze.stimuli.catalogue import read_catalogue
from tests.analysis.parts.made import counted, viewing, write_sketch

BOXES = [("Body ", 10, 10, 60, 60), ("eye", 20, 20, 30, 30), ("eye", 40, 20, 50, 30), ("tail", 70, 10, 80, 20)]


@pytest.fixture
def catalogue(tmp_path):
    write_sketch(tmp_path / "cat" / "1.png", BOXES)
    write_sketch(tmp_path / "cat" / "2.png", BOXES, outlined=False)
    return read_catalogue(tmp_path)


@pytest.mark.parametrize(
    ("point", "part", "stage"),
    [
        ((15, 50), "body", "only"),
        ((25, 25), "eye", "smallest"),
        ((64, 15), "body", "nearest"),
        ((66, 15), "tail", "nearest"),
        ((30, 69.9), "body", "nearest"),
        ((30, 70.1), "", "none"),
        ((68, 68), "", "none"),
    ],
)
def test_stages(catalogue, point, part, stage):
    assigned = assign_parts(counted(viewing([point])), catalogue)
    assert assigned[["part", "part_stage"]].to_numpy().tolist() == [[part, stage]]


def test_contours_scale_with_the_image_and_the_reach_does_not(catalogue):
    shown = viewing([(100, 50), (249, 100), (251, 100), (100, 129), (100, 131)], size_px=(400, 200))
    assert assign_parts(counted(shown), catalogue)["part"].tolist() == ["eye", "body", "", "body", ""]


def test_given_labels_skip_assignment_for_their_participant_only(catalogue):
    points = [(25, 25), (15, 50)]
    both = pd.concat([viewing(points, part=[" NOSE\t", ""]), viewing(points, participant="P2", part="")])
    assigned = assign_parts(counted(both), catalogue)
    assert assigned["part"].tolist() == ["nose", "", "eye", "body"]
    assert assigned["part_stage"].tolist() == ["given", "none", "smallest", "only"]


def test_a_sketch_without_contours_is_not_counted_as_missed(catalogue):
    fixations = counted(viewing([(25, 25)], "cat/2"))
    assert assign_parts(fixations, catalogue)["part_stage"].tolist() == [""]
    findings = part_findings(fixations, catalogue)
    assert not findings.tables
    assert "`stimuli=`" in findings.left_out["parts"]


def test_an_edited_contour_file_is_read_again(catalogue):
    fixations = counted(viewing([(15, 50)]))
    assert assign_parts(fixations, catalogue)["part"].tolist() == ["body"]
    write_sketch(catalogue["cat/1"].path, [("wing", 10, 10, 60, 60)])
    assert assign_parts(fixations, catalogue)["part"].tolist() == ["wing"]


def test_areas_of_interest(catalogue):
    points = [(15, 50), (25, 25), (45, 25), (95, 95), (25, 25), (15, 50)]
    looked = viewing(points, duration_ms=[100, 200, 300, 150, 50, 200], onset_ms=[80, 200, 420, 750, 920, 990])
    tables = part_findings(counted(looked), catalogue, models=[]).tables
    expected = pd.DataFrame(
        {
            "part": ["body", "eye", "tail"],
            "fixations": [2, 3, 0],
            "dwell_ms": [300, 550, 0],
            "dwell_share": [0.3, 0.55, 0],
            "time_to_first_fixation_ms": [80, 200, np.nan],
            "revisits": [1, 1, 0],
            "area_share": [0.25, 0.02, 0.01],
            "relative_dwell": [1.2, 27.5, 0],
        }
    )
    for name in ("part_aoi_by_viewing", "part_aoi_by_category"):
        pd.testing.assert_frame_equal(tables[name][expected.columns], expected, check_dtype=False)
    steps = tables["part_transitions"][["from_part", "to_part", "count", "probability"]]
    assert steps.to_numpy().tolist() == [["body", "eye", 1, 1], ["eye", "body", 1, 1 / 3], ["eye", "eye", 2, 2 / 3]]
    counts = tables["part_assignment"].iloc[0]
    assert counts[["fixations", "only", "smallest", "nearest", "given", "none"]].tolist() == [6, 2, 3, 0, 0, 1]


def test_unknown_times_and_areas_stay_unknown_and_no_step_joins_two_viewings():
    both = [viewing([(1, 1), (2, 2)], participant=name, part=["a", "b"]) for name in ("P1", "P2")]
    tables = part_findings(counted(pd.concat(both)), {}, models=[]).tables
    aoi = tables["part_aoi_by_viewing"]
    assert aoi[["dwell_ms", "time_to_first_fixation_ms", "area_share", "relative_dwell"]].isna().all(axis=None)
    assert aoi["dwell_share"].tolist() == [0.5] * 4
    assert tables["part_transitions"][["from_part", "to_part", "count"]].to_numpy().tolist() == [["a", "b", 2]]


def test_dropped_contours_and_similar_names_are_reported_and_not_merged(tmp_path):
    boxes = [("Select ..", 0, 0, 9, 9), ("wheel", 10, 10, 30, 30), ("wheels", 60, 60, 90, 90)]
    write_sketch(tmp_path / "cat" / "1.png", boxes)
    findings = part_findings(counted(viewing([(20, 20), (70, 70)])), read_catalogue(tmp_path), models=[])
    (problem,) = findings.tables["contour_problems"]["problem"]
    assert problem.startswith("1.json") and "placeholder" in problem
    assert findings.tables["similar_part_names"][["part", "other_part"]].to_numpy().tolist() == [["wheel", "wheels"]]
    assert findings.tables["part_aoi_by_viewing"]["part"].tolist() == ["wheel", "wheels"]


@pytest.mark.parametrize(
    ("one", "other", "within", "across"),
    [
        ("wind shield", "windshield", True, True),
        ("leaf", "leaves", True, True),
        ("tête", "tete", True, True),
        ("chimney", "chimeny", True, False),
        ("hand", "head", False, False),
        ("wheel 1", "wheel 2", False, False),
    ],
)
def test_similar_names(one, other, within, across):
    assert len(similar_names([("a", one), ("a", other)])) == within
    assert len(similar_names([("a", one), ("b", other)])) == across


def test_the_real_contours(shared):
    catalogue = read_catalogue(shared / "data" / "sketches")
    points = [(x, y) for x in range(20, 100, 15) for y in range(20, 100, 15)]
    fixations = counted(pd.concat([viewing(points, name) for name in catalogue]))
    tables = part_findings(fixations, catalogue, models=[]).tables
    assert len(tables["part_similarity"]) == 13
    assert (tables["part_assignment"][["only", "smallest", "nearest", "none"]] > 0).all(axis=None)
    assert tables["contour_problems"]["problem"].str.contains("placeholder").sum() == 2
    assert ["wind shield", "windshield"] in tables["similar_part_names"][["part", "other_part"]].to_numpy().tolist()
    assert tables["contour_problems"]["problem"].str.contains("repaired").is_monotonic_increasing
    assert not tables["part_aoi_by_category"]["part"].str.contains(r"^\s|\s$|select").any()


def test_a_table_as_the_user_has_it_is_counted_first(catalogue):
    raw = viewing([(25, 25), (-5, 50), (15, 50), (75, 15)], excluded=["", "", "", "blink"])
    assert assign_parts(raw, catalogue)["part"].tolist() == ["eye", "body"]
    assert part_findings(raw, catalogue, models=[]).tables["part_aoi_by_viewing"]["fixations"].tolist() == [1, 1, 0]


def test_a_viewing_without_dwell_time_has_no_share_of_it(catalogue):
    both = pd.concat([viewing([(25, 25)], participant=name, duration_ms=ms) for name, ms in (("P1", 0), ("P2", 200))])
    tables = part_findings(both, catalogue, models=[]).tables
    assert tables["part_aoi_by_viewing"]["relative_dwell"].isna().tolist() == [True] * 3 + [False] * 3
    assert tables["part_aoi_by_category"]["dwell_share"].tolist() == [0, 1, 0]


def test_fixations_and_contours_that_go_unused_are_named(catalogue):
    both = pd.concat([viewing([(25, 25)], part="nose"), viewing([(1, 1), (2, 2)], participant="P2", part="")])
    (note,) = part_findings(both, {}, models=[]).notes
    assert "2 of 3 fixations, in viewings" in note and "on no part (0)" in note and "participants: P2." in note
    (note,) = part_findings(both, catalogue, models=[]).notes
    assert "used as given" in note
    assert not part_findings(both.assign(part=""), catalogue, models=[]).notes

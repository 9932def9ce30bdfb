"""Filters pick the rows that pandas picks, and the counts and the heat map follow."""

import re

import numpy as np
import pandas as pd
import pytest
import shapely

from sketchgaze.analysis.analyze import analyze
from sketchgaze.analysis.dataset.fixation_table import countable
from sketchgaze.analysis.dataset.load import load_sources
from sketchgaze.analysis.maps.density import fixation_map
from tests.analysis.report.viewer.pages import Viewer, fixation_table, opened, write_page
from tests.analysis.session.made import make_session, saved, with_trials
from tests.markers import MARKER, files_holding

NAME, TEXT = "<b id=x>&a=b.c#", "</script><img src=x onerror=alert(1)> 100% +&猫"


@pytest.fixture(scope="module")
def sources():
    table, rng = fixation_table(10, [f"p{at}" for at in range(10)], excluded=""), np.random.default_rng(0)
    viewing = table.index // 4
    table.loc[::9, "excluded"] = "blink"
    columns = {
        "condition": np.array(["cued", "free", ""])[viewing % 3],
        "rt_ms": np.where(viewing % 7, 300 + 10.5 * viewing, np.nan),
        "level": viewing % 4 * 5,
        "seen": viewing % 3 == 0,
        "word": [f"word {at}" for at in viewing],
        NAME: np.where(viewing % 2, TEXT, "__proto__"),
        "pupil": rng.normal(4, 1, len(table)),
        "duration_ms": rng.integers(80, 600, len(table)),
    }
    return load_sources(table.assign(**columns))


@pytest.fixture(scope="module")
def browser(sources, tmp_path_factory):
    page = write_page(sources, tmp_path_factory.mktemp("filters") / "page.html", compared=["word", NAME])
    with opened(page) as viewer:
        yield viewer


@pytest.fixture
def viewer(browser):
    return browser.restart()


@pytest.fixture
def other(browser, tmp_path):
    """Opens other sources in the same browser."""
    page = browser.page.context.new_page()

    def show(sources, **options):
        page.goto(write_page(sources, tmp_path / "page.html", **options).as_uri())
        return Viewer(page).settle()

    yield show
    page.close()


@pytest.mark.parametrize(
    ("steps", "picks"),
    [
        ([("condition", "cued"), ("condition", "(blank)")], lambda t: t["condition"] != "free"),
        ([("level", "10"), ("seen", "True")], lambda t: (t["level"] == 10) & t["seen"]),
        ([("rt_ms", "from", 510), ("rt_ms", "to", 982.5)], lambda t: t["rt_ms"].between(510, 982.5)),
        ([("rt_ms", "to", 400), ("rt_ms", "(blank)")], lambda t: ~(t["rt_ms"] > 400)),
        ([(NAME, TEXT)], lambda t: t[NAME] == TEXT),
        ([("pupil", "from", 4.5), ("category", "c1")], lambda t: (t["pupil"] >= 4.5) & (t["category"] == "c1")),
        (
            [("fixation_index", "1"), ("duration_ms", "to", 400)],
            lambda t: t.eval("fixation_index == 1 & duration_ms <= 400"),
        ),
    ],
    ids=["blank", "two", "range", "range or blank", "hostile", "column of fixations", "first fixations"],
)
def test_counts_and_the_map_follow_the_filters_also_from_the_address(viewer, sources, steps, picks):
    viewer.click("heat")
    for step in steps:
        (viewer.tick if len(step) == 2 else viewer.limit)(*step)
    used = countable(sources.fixations).loc[picks]
    said = viewer.text("passed")
    assert said.endswith(f" {len(used)} fixations used")
    assert viewer.visit(viewer.address()).text("passed") == said
    own = used[used["stimulus"] == viewer.view("stimulus.name")]
    expected = fixation_map(own, (viewer.view("heat.width"), viewer.view("heat.height")), 1.0)
    assert abs(viewer.numbers("heat.z") - expected.ravel()).max() < 0.004 * expected.max()
    assert viewer.view("marks.filter((mark) => !mark.fixation.excluded).length") == len(own)
    assert viewer.page.locator("#sv :is(img, script, #x)").count() == 0


def test_one_of_many_levels_is_found_by_typing(viewer):
    box = viewer.box("word")
    assert box.get_by_role("checkbox").count() == 60
    assert "and 40 more" in box.text_content()
    viewer.page.keyboard.type("ORD 87")
    assert box.locator("label").all_text_contents() == ["word 87"]
    viewer.tick("word", "word 87")
    assert (viewer.view("stimulus.name"), viewer.chosen) == ("s8", ["p7"])
    assert viewer.text("passed").startswith("1 of 100 viewings · 1 stimulus")


def test_a_filter_is_added_from_the_keyboard(viewer):
    viewer.page.focus("#sv-next")
    viewer.press("Tab", "ArrowDown", "ArrowDown", "ArrowDown", "Tab")
    assert viewer.texts(".sv-filter b") == ["condition", "level"]


def test_filters_that_nothing_passes_leave_a_working_viewer(viewer):
    viewer.limit("rt_ms", "from", 1e6)
    assert viewer.text("passed") == "0 of 100 viewings · 0 stimuli · 0 fixations used"
    viewer.click("stage")
    viewer.press(*"nphztljo+", "ArrowDown")
    assert viewer.save()[0].startswith("s0_rt-ms-from-1000000")
    assert viewer.visit(viewer.address()).chosen == []
    viewer.limit("rt_ms", "from", "")
    assert len(viewer.chosen) == 10


def test_many_people_look_different_with_marks_of_one_area(other):
    viewer = other(load_sources(fixation_table(1, [f"p{at}" for at in range(77)], each=1)))
    assert len(set(viewer.view("paths.map((path) => path.colour + path.shape)"))) == 77
    clips = viewer.page.locator(".sv-person i").evaluate_all("(all) => all.map((one) => one.style.clipPath)")
    areas = [shapely.Polygon(np.reshape(re.findall(r"-?[\d.]+", clip), (-1, 2)).astype(float)).area for clip in clips]
    np.testing.assert_allclose(areas, areas[0], rtol=0.01)


def test_a_variable_without_room_is_named(other):
    table = fixation_table(20, each=40, group=lambda t: t["participant"], noise=np.random.default_rng(0).random(1600))
    viewer = other(load_sources(table), data_bytes=40_000, compared=["group"])
    assert "1 variable had no room" in viewer.text("holds")
    assert viewer.texts("#sv-filter optgroup:disabled option") == ["noise"]
    viewer.tick("group", "b")
    assert viewer.chosen == ["b"]


def test_only_variables_that_the_tables_hold_are_in_the_page(other, tmp_path):
    columns = {
        "cue": ["a", "b"],
        "Last name": ["Ada", "Bo"],
        "file": ["C:\\Users\\ada\\1.edf", "C:\\Users\\ada\\2.edf"],
    }
    sources = load_sources(saved(with_trials(**columns)(make_session()), tmp_path / "P01.h5"))
    viewer, table = other(sources), countable(sources.fixations)
    viewer.click("fixations summary")
    viewer.page.locator("#sv-values dt").first.wait_for()
    shown = pd.Series(viewer.texts("#sv-values dd"), viewer.texts("#sv-values dt"))
    assert shown.to_dict() == table.loc[0, shown.index].astype(str).to_dict()
    assert shown["cue"] == "a" and "Last name" not in shown and "ada" not in shown.sum().lower()


def test_what_may_identify_someone_stays_out_of_the_page(other, tmp_path):
    table = fixation_table(4, "abc")
    person, stimulus = table.index // 4 % 3, table.index // 12
    personal = {
        "nick": np.where(person == 0, MARKER, ""),
        "years": 20 + person + ((person == 0) & (stimulus == 3)),
        "diagnosis": np.where(person, "none", MARKER),
        "day": np.where(stimulus < 2, "2026-03-04", "11.3.2026"),
        "clock": 1.7e9 + table.index,
    }
    said = np.where(table.index < 4, f"my sister {MARKER}", table["category"])
    table = table.assign(**personal, response=said, correct=1, rt_ms=table.index // 4, arm=np.where(person, "x", "y"))
    viewer = other(load_sources(table), compared=["arm"])
    assert files_holding(tmp_path) == []
    assert viewer.texts("#sv-filter optgroup:disabled option") == list(personal)
    assert viewer.text("responses") == "Response: “(withheld)”, correct, 0 ms."
    viewer.tick("response", "c0")
    viewer.tick("arm", "y")
    assert viewer.text("passed").startswith("1 of 12 viewings")


def test_a_variable_of_people_is_in_the_viewer_once_it_is_compared(browser, tmp_path):
    table = fixation_table(2, "abcd", arm=lambda t: np.where(t["participant"] < "c", "x", "y"), age=30)
    analyze(table, tmp_path / "out", only="compare", compare="arm")
    with browser.page.context.new_page() as page:
        page.goto((tmp_path / "out/report.html").as_uri())
        assert Viewer(page).settle().texts("#sv-filter optgroup:disabled option") == ["age"]

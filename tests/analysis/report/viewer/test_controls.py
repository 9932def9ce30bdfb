"""Every control, by mouse and by keyboard. Leaving a page fails on any console error or request."""

import json

import pytest
from PIL import Image

from sketchgaze.analysis.dataset.load import load_sources
from tests.analysis.report.viewer.pages import opened, write_page
from tests.analysis.session.made import make_session, make_study, record, saved

PEOPLE = ["P01", "P02", "P03"]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("controls")
    primed = make_study(folder / "primed")
    head = {"label": "head", "shape_type": "rectangle", "points": [[4, 6], [20, 24]]}
    (primed.folder / "stimuli/cat/1.json").write_text(json.dumps({"shapes": [head]}))
    for participant in PEOPLE:
        record(primed, participant)
    unprimed = make_session(["dog/1", "dog/2"], "U01", regime="unprimed")
    return load_sources([primed.folder, saved(unprimed, folder / "U01.h5")])


@pytest.fixture(scope="module")
def browser(sources, tmp_path_factory):
    with opened(write_page(sources, tmp_path_factory.mktemp("page") / "viewer.html")) as viewer:
        yield viewer


@pytest.fixture
def viewer(browser):
    return browser.restart()


def test_stimuli_are_chosen_by_menu_button_and_key(viewer):
    assert viewer.texts("#sv-category option") == ["cat", "dog"]
    seen = [viewer.view("stimulus.name")]
    viewer.page.focus("#sv-stage")
    for act in (
        lambda: viewer.press("n"),
        lambda: viewer.click("next"),
        lambda: viewer.pick("stimulus", "2"),
        lambda: viewer.click("next"),
        lambda: viewer.press("p"),
        lambda: viewer.click("previous"),
        lambda: viewer.pick("category", "cat"),
    ):
        act()
        seen.append(viewer.view("stimulus.name"))
        assert "/".join(viewer.texts("#sv-category :checked, #sv-stimulus :checked")) == seen[-1]
    assert seen == ["cat/1", "cat/2", "dog/1", "dog/2", "cat/1", "dog/2", "dog/1", "cat/1"]
    viewer.page.focus("#sv-category")
    viewer.press("ArrowDown", "Tab", "ArrowDown")
    assert viewer.view("stimulus.name") == "dog/2"


def test_a_regime_offers_its_own_stimuli_and_viewings(viewer):
    viewer.pick("regime", "unprimed")
    assert (viewer.texts("#sv-category option"), len(viewer.chosen)) == (["dog"], 1)
    viewer.pick("regime", "primed")
    assert (viewer.view("stimulus.name"), len(viewer.chosen)) == ("dog/1", 3)
    viewer.pick("regime", "every")
    assert len(viewer.chosen) == 4


def test_the_choice_of_participants_lasts_from_stimulus_to_stimulus(viewer):
    boxes = viewer.page.locator("#sv-people [type=checkbox]")
    boxes.nth(0).click()
    viewer.press("n")
    assert (viewer.chosen, boxes.nth(0).is_checked()) == (PEOPLE[1:], False)
    viewer.press("ArrowDown", "o")
    assert viewer.chosen == ["P03"]
    viewer.press("o", "ArrowUp")
    assert viewer.chosen == PEOPLE
    assert "P02" in viewer.text("traced")
    viewer.click("none")
    viewer.press("h", "z", "l", "j", "t", "k", "k")
    assert (viewer.chosen, viewer.text("traced"), viewer.view("heat")) == ([], "", None)
    viewer.page.locator("#sv-people [type=radio]").nth(2).click()
    assert viewer.settle().chosen == ["P03"]
    viewer.click("all")
    assert viewer.chosen == PEOPLE
    assert "P03" in viewer.text("traced")


@pytest.mark.parametrize(
    ("layer", "key"),
    [("paths", "s"), ("heat", "h"), ("parts", "c"), ("gaze", "g"), ("excluded", "e"), ("close", "z")],
)
def test_a_layer_changes_the_picture_and_changes_it_back(viewer, layer, key):
    before = viewer.pixels()
    viewer.click(layer)
    switched = viewer.pixels()
    assert switched != before
    viewer.press(key)
    assert viewer.pixels() == before
    viewer.press("Space")
    assert viewer.pixels() == switched


def test_stepping_tells_of_each_fixation(viewer):
    viewer.click("forward")
    assert "fixation 1 of 3" in viewer.text("now")
    assert "excluded: in progress at stimulus onset" in viewer.text("now")
    viewer.press("l")
    assert "x 100, y 150 · part: head" in viewer.text("now")
    viewer.page.focus("#sv-trace")
    steps = []
    for key in ("ArrowRight", "j", "ArrowLeft", "End", "Home"):
        viewer.press(key)
        steps.append(viewer.text("now")[:11])
    assert steps == ["fixation 3 ", "fixation 2 ", "fixation 1 ", "3 fixations", "fixation 1 "]
    viewer.press("End")
    viewer.click("back")
    assert "x 650, y 420" in viewer.text("now")


def test_playing_follows_the_clock_at_the_chosen_speed(viewer):
    viewer.page.evaluate("() => { window.nowMs = 0; performance.now = () => nowMs; }")

    def after(ms):
        viewer.page.evaluate(f"nowMs += {ms}; new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        return viewer.text("clock"), viewer.text("play")

    viewer.click("play")
    assert after(200) == ("200 / 1,000 ms", "Pause")
    viewer.press("<")
    assert after(200) == ("300 / 1,000 ms", "Pause")
    viewer.press("k")
    assert after(200) == ("300 / 1,000 ms", "Play")
    viewer.pick("speed", "2×")
    viewer.page.focus("#sv-stage")
    viewer.press(">", "Space")
    assert after(100) == ("700 / 1,000 ms", "Pause")
    assert after(100) == ("1,000 / 1,000 ms", "Play")


def test_scrubbing_by_slider_traces_and_picture(viewer):
    viewer.page.locator("#sv-time").click()
    assert viewer.view("timeMs") == pytest.approx(500, abs=10)
    assert viewer.view("marks.length") == 2 * len(PEOPLE)
    viewer.press("Home", "ArrowRight")
    assert viewer.view("timeMs") == 1

    box = viewer.page.locator("#sv-trace").bounding_box()
    viewer.page.mouse.move(box["x"] + 5, box["y"] + 50)
    viewer.page.mouse.down()
    assert viewer.view("timeMs") == 0
    viewer.page.mouse.move(box["x"] + 74 + 0.8 * (box["width"] - 84), box["y"] + 50)
    viewer.page.mouse.up()
    assert viewer.view("timeMs") == pytest.approx(800, abs=2)

    x, y = viewer.view("marks.filter((mark) => mark.fixation.number === 2).map(({ x, y }) => [x, y])[0]")
    viewer.page.locator("#sv-stage").click(position={"x": x, "y": y})
    assert "fixation 2 of 3" in viewer.settle().text("now")


def test_pointing_at_a_participant_brings_them_to_the_front(viewer):
    viewer.page.locator(".sv-person").nth(1).hover()
    assert viewer.view("marks.at(-1).path.viewing.participant").endswith("P02")


def test_zoom_narrows_the_traces_around_the_playhead(viewer):
    viewer.page.locator("#sv-time").fill("500")
    whole = viewer.pixels("trace")
    viewer.pick("zoom", "4×")
    assert viewer.view("fromMs") == 375
    assert viewer.pixels("trace") != whole
    viewer.page.focus("#sv-trace")
    viewer.press("+")
    assert viewer.view("fromMs") == 437.5
    viewer.press("-", "-", "-")
    assert viewer.pixels("trace") == whole


def test_a_participant_is_followed_in_the_order_of_their_trials(viewer, sources):
    order = sources.sessions[viewer.chosen[0]].trials["stimulus"].tolist()
    at = order.index("cat/1")
    for act, step in (
        (lambda: viewer.click("later"), 1),
        (lambda: viewer.press("t"), 2),
        (lambda: viewer.press("Shift+T"), 1),
        (lambda: viewer.click("earlier"), 0),
    ):
        act()
        assert viewer.view("stimulus.name") == order[(at + step) % 4]
        assert viewer.text("traced").endswith(f"P01, primed, trial {(at + step) % 4 + 1}")


def test_the_table_and_the_keys_unfold(viewer):
    viewer.click("fixations summary")
    cells = viewer.page.locator("#sv-rows tr").nth(1).locator("td")
    cells.first.wait_for()
    assert cells.all_text_contents()[3:] == ["100", "150", "head", ""]
    viewer.page.focus("#sv-keys summary")
    viewer.press("Enter")
    assert viewer.page.is_visible("#sv-keys dl")


def test_the_picture_is_saved(viewer):
    with viewer.page.expect_download() as saved:
        viewer.click("save")
    assert saved.value.suggested_filename == "cat_1.png"
    assert Image.open(saved.value.path()).height > 700


def test_tab_reaches_every_control_and_each_has_a_name(viewer):
    controls = viewer.page.locator("#sv :is(button, select, input, canvas, summary):not([type=radio]:not(:checked))")
    for control in controls.all():
        viewer.page.keyboard.press("Tab")
        assert control.evaluate("(control) => control === document.activeElement")
    assert controls.count() > 25
    unnamed = "(all) => all.filter((one) => !(one.ariaLabel || (one.labels?.[0] ?? one).textContent.trim())).length"
    assert controls.evaluate_all(unnamed) == 0


def test_it_fits_a_phone(viewer):
    viewer.page.set_viewport_size({"width": 340, "height": 700})
    assert viewer.page.evaluate("document.documentElement.scrollWidth") == 340
    viewer.page.set_viewport_size({"width": 1280, "height": 900})

"""Every control, by mouse and by keyboard. Leaving a page fails on any console error or request."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

from sketchgaze.analysis.dataset.load import load_sources
from tests.analysis.report.viewer.pages import opened, write_page
from tests.analysis.session.made import make_session, make_study, record, saved, with_trials

PEOPLE = ["P01", "P02", "P03"]
REASON = "the glasses reflected the illuminator, and " * 6 + "so on"
ANSWERS = {
    "question_response": ["j", "f", "", "j"],
    "question_correct": [1, 0, 0, 1],
    "question_rt_ms": [512.3, 1200, np.nan, 700],
    "question_outcome": ["answer", "answer", "timeout", "answer"],
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("controls")
    primed = make_study(folder / "primed")
    head = {"label": "head", "shape_type": "rectangle", "points": [[4, 6], [20, 24]]}
    (primed.folder / "stimuli/cat/1.json").write_text(json.dumps({"shapes": [head]}))
    for participant in PEOPLE:
        record(primed, participant, with_trials(**ANSWERS))
    unprimed = make_session(["dog/1", "dog/2"], "U01", regime="unprimed")
    return load_sources([primed.folder, saved(unprimed, folder / "U01.h5")], exclude={"U01": REASON})


@pytest.fixture(scope="module")
def browser(sources, tmp_path_factory):
    with opened(write_page(sources, tmp_path_factory.mktemp("page") / "viewer.html")) as viewer:
        yield viewer


@pytest.fixture
def viewer(browser):
    browser.page.set_viewport_size({"width": 1280, "height": 900})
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
    viewer.page.focus("#elsewhere")
    viewer.press("Tab", "ArrowDown", "Tab", "ArrowDown")
    assert viewer.view("stimulus.name") == "dog/2"


def test_a_regime_offers_its_own_stimuli_and_viewings(viewer):
    viewer.tick("regime", "unprimed")
    assert (viewer.texts("#sv-category option"), len(viewer.chosen)) == (["dog"], 1)
    viewer.tick("regime", "primed")
    assert len(viewer.chosen) == 4
    viewer.tick("regime", "unprimed")
    assert (viewer.view("stimulus.name"), len(viewer.chosen)) == ("dog/1", 3)
    viewer.box("regime").get_by_role("button").click()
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
    viewer.press("Tab", "Shift+Tab", "Space")
    assert viewer.pixels() == switched


def test_stepping_tells_of_each_fixation(viewer):
    viewer.click("forward")
    assert "Excluded fixation" in viewer.text("now")
    assert "reason: in progress at stimulus onset" in viewer.text("now")
    viewer.press("l")
    assert "x 100, y 150 · part: head" in viewer.text("now")
    viewer.page.focus("#sv-trace")
    steps = []
    for key in ("ArrowRight", "j", "ArrowLeft", "End", "Home"):
        viewer.press(key)
        steps.append(viewer.text("now")[:11])
    assert steps == ["Fixation 2 ", "Fixation 1 ", "Excluded fi", "2 fixations", "Excluded fi"]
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
    viewer.page.mouse.move(box["x"] + 74 + 0.8 * (box["width"] - 84), box["y"] + 50)
    viewer.page.mouse.up()
    assert viewer.view("timeMs") == pytest.approx(800, abs=2)

    x, y = viewer.view("marks.filter((mark) => mark.fixation.number === 1).map(({ x, y }) => [x, y])[0]")
    viewer.page.locator("#sv-stage").click(position={"x": x, "y": y})
    assert "Fixation 1 of 2" in viewer.settle().text("now")


def test_pointing_at_a_participant_brings_them_to_the_front(viewer):
    viewer.page.locator(".sv-person").nth(1).hover()
    assert viewer.view("marks.at(-1).path.viewing.participant").endswith("P02")


def test_zoom_narrows_the_traces_around_the_playhead(viewer):
    viewer.page.locator("#sv-time").fill("500")
    whole = viewer.pixels("trace")
    viewer.click("closer")
    viewer.click("closer")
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


def margins_px(image):
    rows, columns = (image < 255).any(axis=2).nonzero()
    return [rows.min(), columns.min(), len(image) - 1 - rows.max(), image.shape[1] - 1 - columns.max()]


def test_a_saved_picture_has_a_key_even_margins_and_a_telling_name(viewer):
    name, image = viewer.save()
    assert name == "cat-1_P01-primed-trial-{}_3-participants_scanpaths.png".format(viewer.view("traced.viewing.trial"))
    assert margins_px(image) == pytest.approx([70] * 4, abs=2)
    key = image[:, 1900:].astype(int)
    for colour in viewer.view("paths.map((path) => path.colour)"):
        on_white = 0.75 * np.array(list(bytes.fromhex(colour[1:]))) + 0.25 * 255
        assert (abs(key - on_white).max(axis=2) < 3).sum() > 500
    viewer.page.set_viewport_size({"width": 390, "height": 800})
    assert (viewer.save()[1] == image).all()
    viewer.tick("regime", "primed")
    viewer.page.locator("#sv-stage").click(position={"x": 2, "y": 2})
    viewer.press("n", "o", "s", "h", "z")
    name, image = viewer.save()
    assert name == "cat-2_P01_regime-primed_heat-map_close-up.png"
    assert margins_px(image) == pytest.approx([70] * 4, abs=2)


def test_raw_gaze_lies_over_the_scanpaths(viewer):
    x, y = viewer.view("marks.filter((mark) => mark.fixation.number === 1).map(({ x, y }) => [x, y]).at(-1)")
    viewer.click("gaze")
    at_mark = f"[...document.getElementById('sv-stage').getContext('2d').getImageData({2 * x}, {2 * y}, 1, 1).data]"
    assert viewer.page.evaluate(at_mark) == [0x3B, 0x0F, 0x70, 255]


def test_area_is_duration_alone_and_a_person_keeps_their_look(viewer):
    per_ms = "marks.map(({ radius, fixation }) => radius ** 2 / fixation.duration)"
    looks = "paths.map(({ viewing, colour, shape }) => [viewing.participant, colour + shape])"
    before, first = viewer.view(per_ms), dict(viewer.view(looks))
    viewer.pick("participant", "P02")
    np.testing.assert_allclose(before + viewer.view(per_ms), before[0])
    viewer.tick("participant", "P03")
    viewer.tick("participant", "U01")
    viewer.pick("category", "dog")
    later = dict(viewer.view(looks))
    assert later["P03"] == first["P03"]
    assert len(set((first | later).values())) == 4


def test_the_address_brings_back_the_whole_view(viewer):
    steps, state = viewer.page.evaluate("history.length"), "#sv :is(.sv-about, #sv-passed, #sv-zoom, :checked)"
    assert viewer.address() == ""
    viewer.tick("regime", "primed")
    viewer.tick("fixation_index", "1")
    viewer.page.locator("#sv-people [type=checkbox]").nth(0).click()
    viewer.press("n", "n", "ArrowDown", "h", "g", "e", "l", "<", "+", "+", "Shift+ArrowRight")
    before = viewer.pixels(), viewer.texts(state)
    window = [viewer.view(name) for name in ("timeMs", "fromMs", "zoom")]
    address = viewer.address()
    assert viewer.page.evaluate("history.length") == steps
    viewer.visit(address)
    assert (viewer.pixels(), viewer.texts(state)) == before
    assert [viewer.view(name) for name in ("timeMs", "fromMs", "zoom")] == pytest.approx(window, abs=0.051)
    assert (viewer.view("stimulus.name"), viewer.chosen, viewer.text("unknown")) == ("dog/1", PEOPLE[1:], "")
    expect(viewer.page.locator("#sv-stage")).to_be_in_viewport(ratio=0.9)

    viewer.page.get_by_role("link", name="Methods").click()
    viewer.page.set_viewport_size({"width": 1000, "height": 900})
    assert viewer.address() == "#methods"
    viewer.page.go_back()
    assert (viewer.address(), viewer.view("stimulus.name")) == (address, "dog/1")


def test_an_address_may_name_only_a_trial_and_is_told_what_is_not_there(viewer, sources):
    viewer.visit("#viewer?participant=P02&trial=3")
    assert viewer.view("stimulus.name") == sources.sessions["P02"].trials["stimulus"][2]
    viewer.visit("#viewer?stimulus=dog/2&participant=P09&is.regime=free&from.age=3&time=x&zoom=-1&speed=9")
    assert viewer.text("unknown").endswith("address: is.regime=free, from.age=3, participant=P09.")
    assert (viewer.view("stimulus.name"), viewer.view("zoom"), viewer.view("timeMs")) == ("dog/2", 1, 1000)


def test_keys_work_after_a_click_on_the_link_a_menu_or_a_button(viewer):
    viewer.page.get_by_role("link", name="Viewer").click()
    expect(viewer.page.locator("#sv-stage")).to_be_focused()
    viewer.press("n", "ArrowDown")
    assert (viewer.view("stimulus.name"), viewer.text("traced")[:3]) == ("cat/2", "P02")
    for key in ("c", "ArrowDown"):  # Either would make this menu jump.
        viewer.click("category")
        viewer.press("Escape", key)
    assert (viewer.view("stimulus.name"), viewer.text("traced")[:3]) == ("cat/2", "P03")
    assert viewer.page.is_checked("#sv-parts")
    viewer.click("next")
    viewer.press("Home", "Space")
    assert viewer.view("stimulus.name") == "dog/1"
    expect(viewer.page.locator("#sv-clock")).to_have_text("1,000 / 1,000 ms")


def test_keys_leave_typing_and_scrolling_alone(viewer):
    viewer.page.locator("#elsewhere").press_sequentially("n h")
    assert viewer.page.input_value("#elsewhere") == "n h"
    viewer.page.locator("#sv-previous").focus()
    viewer.press("Shift+Tab", "Shift+Tab", "Shift+Tab", "Tab", "c")
    assert not viewer.page.is_checked("#sv-parts")
    viewer.page.mouse.click(900, 10)
    viewer.press("ArrowDown")
    viewer.page.wait_for_function("() => scrollY > 0")
    viewer.click("trace")
    viewer.page.evaluate("methods.scrollIntoView()")
    viewer.press("n", "ArrowDown", "Home")
    viewer.page.wait_for_function("() => scrollY === 0")
    assert (viewer.view("stimulus.name"), viewer.text("traced")[:3]) == ("cat/1", "P01")


def test_menus_go_straight_to_a_participant_or_trial_and_show_the_response(viewer):
    viewer.pick("participant", "P03")
    assert viewer.view("stimulus.name") == "cat/1"
    said = []
    for label in viewer.texts("#sv-trial option")[:3]:
        viewer.pick("trial", label)
        assert label == f"{len(said) + 1} · {viewer.view('stimulus.name')}"
        assert viewer.text("traced") == f"P03, primed, trial {len(said) + 1}"
        said.append((viewer.text("responses"), viewer.texts(".sv-person em")[2]))
    assert said == [
        ("Response (question): “j”, correct, 512 ms.", "✓ j"),
        ("Response (question): “f”, wrong, 1,200 ms.", "✗ f"),
        ("Response (question): timeout, wrong.", "✗"),
    ]
    viewer.pick("category", "cat")
    viewer.pick("participant", "U01")
    assert (viewer.view("stimulus.name"), viewer.text("responses")) == ("dog/1", "")


def test_zoomed_traces_pan_by_drag_wheel_and_key(viewer):
    mouse, trace = viewer.page.mouse, viewer.page.locator("#sv-trace")

    def wheel(across, down):
        with_event = "new Promise((done) => addEventListener('wheel', (event) => done(event.defaultPrevented)))"
        viewer.page.evaluate(f"() => {{ window.taken = {with_event}; }}")
        mouse.wheel(across, down)
        return viewer.page.evaluate("taken")

    trace.hover()
    assert not wheel(0, -100)
    box = trace.bounding_box()
    across = box["width"] - 84
    x, y = box["x"] + 74 + across / 2, box["y"] + 50
    mouse.click(x, y)
    assert all(wheel(0, -100) for _ in range(4))
    assert (viewer.view("zoom"), viewer.view("fromMs")) == pytest.approx((4, 375), abs=1)
    mouse.down()
    mouse.move(x - 0.4 * across, y)
    mouse.up()
    assert (viewer.view("fromMs"), viewer.view("timeMs")) == pytest.approx((475, 500), abs=1)
    assert wheel(across / 5, 0)
    assert viewer.view("fromMs") == pytest.approx(525, abs=1)
    viewer.press("Shift+ArrowRight")
    assert viewer.view("fromMs") == pytest.approx(587.5, abs=1)
    viewer.press("0")
    assert (viewer.view("zoom"), viewer.view("fromMs"), wheel(0, 100)) == (1, 0, False)


def test_tab_reaches_every_control_and_each_has_a_name(viewer):
    controls = viewer.page.locator("#sv :is(button, select, input, canvas, summary):not([type=radio]:not(:checked))")
    viewer.page.focus("#elsewhere")
    for control in controls.all():
        viewer.page.keyboard.press("Tab")
        assert control.evaluate("(control) => control === document.activeElement")
    assert controls.count() > 25
    unnamed = "(all) => all.filter((one) => !(one.ariaLabel || (one.labels?.[0] ?? one).textContent.trim())).length"
    assert controls.evaluate_all(unnamed) == 0


@pytest.mark.parametrize("width", [1280, 960, 600, 390, 340])
def test_reasons_are_whole_and_play_is_under_the_picture_at_any_width(viewer, width):
    viewer.page.set_viewport_size({"width": width, "height": 700})
    viewer.pick("participant", "U01")
    viewer.click("forward")
    assert viewer.text("reason") == f"Excluded after recording: {REASON}"
    assert viewer.text("now").endswith(REASON)
    cut = "(all) => all.filter((one) => one.scrollWidth > one.clientWidth || one.scrollHeight > one.clientHeight + 1)"
    assert viewer.page.locator(".sv-about").evaluate_all(cut + ".length") == 0
    assert viewer.page.evaluate("document.documentElement.scrollWidth") == width
    stage, play = (viewer.page.locator(f"#sv-{name}").bounding_box() for name in ("stage", "play"))
    assert 0 < play["y"] - stage["y"] - stage["height"] < 16
    assert play["y"] + play["height"] - stage["y"] < 600

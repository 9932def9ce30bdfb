"""What the page draws is what Python knows."""

import dataclasses
import json
import re
from unittest import mock
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect

from sketchgaze.analysis.analyze import analyze
from sketchgaze.analysis.dataset.fixation_table import countable
from sketchgaze.analysis.dataset.load import load_sources
from sketchgaze.analysis.events.annotate import with_events
from sketchgaze.analysis.events.detector import speed_and_threshold_deg_s
from sketchgaze.analysis.events.movements import moving_samples
from sketchgaze.analysis.maps.density import fixation_map
from tests.analysis.report.viewer.pages import fixation_table, opened, write_page
from tests.analysis.session.made import RECT, make_session, saved

HOSTILE = ["<img src=x onerror=alert(1)>", "</script><!--<script>", "=1+1", "$x_{$", "größe 猫", "../x", "__proto__"]
PILOT_PAPER = (0xFF, 0xF1, 0xE3)
PICTURE = """() => {
    const { width, height } = sv.view.picture, pen = new OffscreenCanvas(width, height).getContext("2d");
    Object.assign(pen, { fillStyle: "#fff" }).fillRect(0, 0, width, height);
    pen.drawImage(sv.view.picture, 0, 0);
    return [height, width, pen.getImageData(0, 0, width, height).data.join()];
}"""


def picture(viewer):
    height, width, values = viewer.page.evaluate(PICTURE)
    return np.array(values.split(","), int).reshape(height, width, 4)[..., :3]


def sketch(size_px, seed=0):
    image = Image.new("L", size_px, 255)
    ImageDraw.Draw(image).line((np.random.default_rng(seed).random((8, 2)) * size_px).ravel().tolist(), 0, 2)
    return image


def with_images(folder, table, image_of):
    for at, (category, name) in enumerate(table[["category", "stimulus"]].drop_duplicates().to_numpy()):
        (folder / category).mkdir(parents=True, exist_ok=True)
        image_of(at).save(folder / category / f"{name}.png")
    return table.assign(stimulus=table["category"] + "/" + table["stimulus"])


@pytest.mark.parametrize(("timed", "sigma_deg"), [(True, 1.0), (False, 0.3)])
def test_the_heat_map_is_the_python_map_of_the_chosen_participants(tmp_path, timed, sigma_deg):
    table = fixation_table(participants=("a", "b", "c"), excluded=lambda t: np.where(t.index == 13, "blink", ""))
    table.loc[table["participant"] == "c", ["x_px", "y_px", "stimulus_width_px", "stimulus_height_px"]] *= 2
    if timed:
        table["duration_ms"] = np.random.default_rng(1).uniform(50, 900, len(table))
    sources = load_sources(table)
    with opened(write_page(sources, tmp_path / "page.html", sigma_deg)) as viewer:
        viewer.click("heat")
        viewer.click("next")
        for chosen in ("abc", "ac"):
            own = countable(sources.fixations).query(f"stimulus == 's1' and participant in {list(chosen)}")
            expected = fixation_map(own, (viewer.view("heat.width"), viewer.view("heat.height")), sigma_deg)
            assert abs(viewer.numbers("heat.z") - expected.ravel()).max() < 0.004 * expected.max()
            assert f"The map is of {len(own)} fixations" in viewer.text("key")
            viewer.page.locator("#sv-people [type=checkbox]").nth(1).click()
            viewer.settle()


def test_traces_are_the_samples_and_the_detectors_speed_at_any_grain(tmp_path):
    session = make_session([f"cat/{at}" for at in range(1, 41)])
    session.samples.loc[400:419, ["x_px", "y_px"]] = np.nan
    samples = session.samples
    speed_deg_s, _ = speed_and_threshold_deg_s(*samples[["time_ms", "x_px", "y_px"]].to_numpy(float).T, session.screen)
    shown = samples.assign(speed=speed_deg_s)[samples["time_ms"].between(201, 1201)]
    sources = load_sources(saved(session, tmp_path / "P01.h5"))
    page = write_page(sources, tmp_path / "page.html")

    with opened(page) as viewer:
        strides = []
        for data_bytes in (1_000_000, 23_000, 12_000):
            write_page(sources, page, data_bytes=data_bytes)
            scale = viewer.restart().view("traced.viewing.scale")
            strides.append(stride := scale["stride"])
            kept = shown[::stride]
            np.testing.assert_allclose(viewer.numbers("samples.time"), kept["time_ms"] - 201, atol=0.7)
            half_step_px = 0.51 * scale["stepDeg"] * session.screen.px_per_degree
            for axis, edge, side in (("x", "left_px", "width_px"), ("y", "top_px", "height_px")):
                drawn_px = viewer.numbers(f"samples.{axis}") * RECT[side] + RECT[edge]
                np.testing.assert_allclose(drawn_px, kept[f"{axis}_px"], atol=half_step_px)
            peaks = shown["speed"].groupby(np.arange(len(shown)) // stride).max().to_numpy()
            peaks = np.where(kept["x_px"].isna(), np.nan, peaks)
            np.testing.assert_allclose(
                viewer.numbers("samples.speed") ** 0.5, peaks**0.5, atol=0.51 / scale["speedSteps"]
            )
            assert (f"1 in {stride} samples of 500 Hz" if stride > 1 else "Every sample") in viewer.text("key")
            assert ("thinned" in viewer.text("holds")) == (stride > 1)
        assert strides[0] == 1 < strides[1] < strides[2] == 5

        # The last budget holds only some viewings, and stepping goes to those.
        kept = int(re.search(r"only (\d+) of the 40 recorded viewings", viewer.text("holds"))[1])
        viewer.page.focus("#sv-stage")
        visited = set()
        for _ in range(kept):
            viewer.press("t")
            assert viewer.view("samples.time.length") == 100
            visited.add(viewer.view("traced.viewing.trial"))
        assert len(visited) == kept
        assert max(visited) > 30
        viewer.pick("stimulus", str(min(set(range(1, 41)) - visited)))
        assert "samples had no room" in viewer.text("key")


def test_repeats_lost_trials_and_pilots_are_shown_as_such(tmp_path):
    session = make_session(["cat/1", "cat/1", "cat/2", "cat/3", "cat/4"], lost_trials=[3])
    pilot = dataclasses.replace(session, pilot=True, tracker="simulated")
    page = write_page(sources := load_sources(saved(pilot, tmp_path / "pilot.h5")), tmp_path / "page.html")
    corner = "() => [...document.getElementById('sv-stage').getContext('2d').getImageData(4, 4, 1, 1).data]"
    with opened(page) as viewer:
        assert viewer.texts(".sv-person span") == ["P01, trial 1", "P01, trial 2"]
        assert viewer.texts(".sv-person small") == ["2 of 3 fix.", "excluded"]
        assert not viewer.texts(".sv-filter")
        viewer.page.focus("#sv-stage")
        viewer.press("ArrowDown")
        assert viewer.text("reason") == "Excluded: repeat of a sketch already seen"
        viewer.press("n", "h", "g", "z", "l")
        assert viewer.texts(".sv-person small") == ["excluded"]
        assert viewer.text("reason") == f"Excluded: {sources.viewings.set_index('stimulus').excluded['cat/2']}"
        assert viewer.text("now") == "0 fixations used"
        assert np.isnan(viewer.numbers("samples.x")).all()

        marked = viewer.page.evaluate(corner)
        name, image = viewer.save()
        assert name.startswith("pilot_cat-2") and tuple(image[80, 100]) == PILOT_PAPER
        write_page(load_sources(saved(session, tmp_path / "person.h5")), page)
        assert marked == [*PILOT_PAPER, 255] != viewer.restart().page.evaluate(corner)
        name, image = viewer.save()
        assert name.startswith("cat-1") and not (image == PILOT_PAPER).all(axis=2).any()


def test_the_threshold_is_the_one_that_was_used_in_each_trial(tmp_path):
    session = make_session([f"cat/{at}" for at in range(1, 6)])
    noisy = session.samples["time_ms"].between(1500, 3000)
    session.samples.loc[noisy, ["x_px", "y_px"]] += np.random.default_rng(0).normal(0, 25, (noisy.sum(), 2))
    session, page = with_events(session), tmp_path / "page.html"
    stored = json.loads(session.details["detector"])

    def shown(viewer, options=None, **detector):
        details = {"detector": json.dumps(detector or stored)}
        path = saved(dataclasses.replace(session, details=details), tmp_path / f"{len(list(tmp_path.iterdir()))}.h5")
        write_page(load_sources(path, **options or {}), page)
        return viewer and viewer.restart().numbers("samples.threshold")

    # The detector's own run, watched, is the reference.
    with mock.patch("sketchgaze.analysis.events.detector.moving_samples", wraps=moving_samples) as watched:
        with_events(session)
    trace, speed, peak_deg_s, *_ = watched.call_args.args
    used = pd.Series(peak_deg_s.repeat(speed.deg_s.shape[1])[: len(trace.rows)], trace.time_ms)
    shown(None)
    with opened(page) as viewer:
        for onset_ms in (201, 1701):
            drawn = viewer.numbers("samples.threshold")
            np.testing.assert_allclose(drawn, used.loc[onset_ms : onset_ms + 1000], atol=0.06)
            assert f"to {drawn.max():.0f}°/s in this trial" in viewer.text("key") or np.ptp(drawn.round()) == 0
            viewer.click("next")
        assert np.median(drawn) > 1.3 * stored["threshold_used_deg_s"]

        assert set(shown(viewer, {"threshold_deg_s": 42.25})) == {42.25}
        assert "the fixed threshold, 42.25°/s" in viewer.text("key")
        for detector, said in (({"source": "tracker"}, "The tracker"), (stored | {"revision": 1}, "Another release")):
            assert np.isnan(shown(viewer, **detector)).all()
            assert said in viewer.text("key")


@pytest.mark.parametrize("recorded", [True, False])
def test_fixations_have_their_numbers_in_fixations_used(tmp_path, recorded):
    table = fixation_table(each=6, fixation_index=lambda t: 3 * t["fixation_index"], duration_ms=100.0)
    table = table.assign(onset_ms=50 * table["fixation_index"], excluded="")
    table.loc[[0, 8], "excluded"], table.loc[15, "x_px"] = "blink", -5
    source = saved(make_session(), tmp_path / "P01.h5") if recorded else table[::-1]
    analyze(source, tmp_path / "results", only="ioc", window=None if recorded else (300, 800))
    used = pd.read_csv(tmp_path / "results/fixations_used.csv")
    with opened(tmp_path / "results/report.html") as viewer:
        viewer.click("fixations summary")
        for (stimulus, participant), own in used.groupby(["stimulus", "participant"]):
            viewer.page.evaluate(f"location.hash = '#viewer?stimulus={stimulus}&participant={participant}'")
            viewer.page.wait_for_function("name => !sv.view.loading && sv.view.stimulus.name === name", arg=stimulus)
            rows = np.reshape(viewer.settle().texts("#sv-rows td"), (-1, 7))
            assert set(rows[rows[:, 6] != "", 0]) == {"–"}
            numbered = rows[rows[:, 6] == ""][:, [0, 3]].astype(float)
            np.testing.assert_allclose(numbered, own[["fixation_index", "x_px"]], atol=0.6)


@pytest.mark.parametrize(("column", "word"), [("trial", "trial"), ("condition", "showing")])
def test_two_viewings_of_a_stimulus_by_one_person_are_two_scanpaths(tmp_path, column, word):
    first, second = fixation_table(1, ["a"], each=3), fixation_table(1, ["a"], each=2)
    table = pd.concat([first.assign(**{column: 1}), second.assign(**{column: 2})])
    with opened(write_page(load_sources(table), tmp_path / "page.html")) as viewer:
        assert viewer.texts(".sv-person span") == [f"a, {word} 1", f"a, {word} 2"]
        assert viewer.view("paths.map((path) => path.fixations.length)") == [3, 2]


def test_a_table_plays_by_what_it_knows_of_time(tmp_path):
    page, base = tmp_path / "page.html", fixation_table(each=3)
    onsets_ms = base["fixation_index"] * 500.0
    with opened(write_page(load_sources(base), page)) as viewer:
        assert "no image here" in viewer.page.get_attribute("#sv-stage", "aria-label")
        assert "no gaze samples" in viewer.text("holds")
        assert viewer.page.is_disabled("#sv-parts")
        assert viewer.page.is_disabled("#sv-gaze")
        for columns, starts_ms, clock, said in (
            ({}, [0, 300, 600], "step 3 / 3", "even pace"),
            ({"duration_ms": 120.0}, [0, 120, 240], "360 / 360 ms", "back to back"),
            ({"duration_ms": 120.0, "onset_ms": onsets_ms}, [500, 1000, 1500], "1,620 / 1,620 ms", ""),
            ({"onset_ms": onsets_ms}, [500, 1000, 1500], "1,800 / 1,800 ms", ""),
            ({"duration_ms": 120.0, "onset_ms": onsets_ms + 1.7e12}, [0, 500, 1000], "1,120 / 1,120 ms", ""),
        ):
            write_page(load_sources(base.assign(**columns)), page)
            assert viewer.restart().view("traced.fixations.map((one) => one.start)") == starts_ms
            assert viewer.text("clock") == clock
            assert said in viewer.text("key")


def test_excluded_rows_need_no_numbers_and_keep_their_place_in_the_order(tmp_path):
    table = fixation_table(duration_ms=200.0, excluded="", part=lambda t: "p" + t["fixation_index"].astype(str))
    table.loc[1, ["x_px", "duration_ms", "excluded"]] = np.nan, np.nan, "blink"
    table.loc[2, "x_px"] = -1e12
    with opened(write_page(load_sources(table[::-1]), tmp_path / "page.html")) as viewer:
        said = viewer.view("traced.fixations.map((one) => one.excluded || one.part)")
        assert said == ["p1", "blink", "off the stimulus", "p4"]
        assert viewer.view("marks.length") == 7


def test_images_arrive_and_an_unreadable_one_is_owned_up_to(tmp_path):
    ramp = np.dstack(np.broadcast_arrays(np.arange(90)[:, None] * 2, np.arange(120) * 2, 40)).astype(np.uint8)
    images = [sketch((201, 155)), Image.fromarray(ramp), sketch((64, 64)), sketch((1500, 900)).convert("RGB")]
    table = with_images(tmp_path / "images", fixation_table(4, category="c"), images.__getitem__)
    sources = load_sources(table, stimuli=tmp_path / "images")
    (tmp_path / "images/c/s2.png").write_bytes(b"damaged")
    with opened(write_page(sources, tmp_path / "page.html")) as viewer:
        assert viewer.texts("#sv-stimulus option") == ["s0", "s1", "s2 (no image)", "s3"]
        assert "1 of the 4 images had no room in this file or could not be read" in viewer.text("holds")
        np.testing.assert_array_equal(picture(viewer)[..., 0], images[0])
        viewer.click("next")
        assert abs(picture(viewer) - ramp).mean() < 4
        viewer.pick("stimulus", "s3")
        assert viewer.view("picture.width") == 720


def test_images_shrink_and_then_stimuli_go_to_keep_the_budget(tmp_path):
    table = with_images(tmp_path / "images", fixation_table(60, each=40), lambda at: sketch((400, 400), at))
    sources, page = load_sources(table, stimuli=tmp_path / "images"), tmp_path / "page.html"
    with opened(write_page(sources, page, data_bytes=120_000)) as viewer:
        side_px = int(re.search(r"at most (\d+) px", viewer.text("holds"))[1])
        assert "no room" not in viewer.text("holds")
        assert viewer.view("picture.width") == side_px < 400
        shrunk = np.asarray(sketch((400, 400)).resize((side_px, side_px), Image.Resampling.BOX))
        assert np.corrcoef(picture(viewer)[..., 0].ravel(), shrunk.ravel())[0, 1] > 0.9

        write_page(sources, page, data_bytes=25_000)
        assert re.search(r"Only \d+ of the 60 stimuli have room", viewer.restart().text("holds"))
        assert viewer.view("paths.map((path) => path.fixations.length)") == [40, 40]


def test_contours_keep_their_places(tmp_path):
    table = with_images(tmp_path / "images", fixation_table(1), lambda at: sketch((100, 200)))
    shapes = [
        {"label": "wing", "points": [[10, 20], [50, 20], [30, 100]]},
        {"label": "bow", "points": [[60, 100], [90, 180], [90, 100], [60, 180]]},
    ]
    (tmp_path / "images/c0/s0.json").write_text(json.dumps({"shapes": shapes}))
    with opened(write_page(load_sources(table, stimuli=tmp_path / "images"), tmp_path / "page.html")) as viewer:
        wing, bow = viewer.view("parts")
    assert {tuple(point) for point in wing["rings"][0]} == {(0.1, 0.1), (0.5, 0.1), (0.3, 0.5)}
    assert (wing["label"], wing["x"], bow["label"], len(bow["rings"])) == ("wing", 0.3, "bow", 2)


def test_hostile_names_stay_text_in_the_report(tmp_path):
    table = pd.concat(
        fixation_table(1, HOSTILE, stimulus=name, category=name, regime=HOSTILE[at % 2], part=name).assign(
            excluded=lambda t, name=name: np.where(t["fixation_index"] == 1, name, "")
        )
        for at, name in enumerate(HOSTILE)
    )
    analyze(table, tmp_path / "results", only="ioc")
    with opened(tmp_path / "results/report.html") as viewer:
        assert set(viewer.texts("#sv-category option")) == set(HOSTILE)
        assert set(viewer.texts(".sv-filter label")) == set(HOSTILE[:2])
        viewer.click("fixations summary")
        for name in HOSTILE:
            viewer.pick("category", name)
            viewer.click("forward")
            assert viewer.text("now").endswith(f"reason: {name}")
            assert viewer.texts("#sv-rows tr:nth-child(2) td")[5] == name
            assert set(viewer.texts(".sv-person span")) == set(HOSTILE)
            assert viewer.page.locator("#sv :is(img, script)").count() == 0
        viewer.pick("category", "../x")
        assert re.fullmatch(r"x_[\w-]+\.png", viewer.save()[0])
        for name in HOSTILE:
            viewer.page.evaluate("hash => location.hash = hash", "#viewer?" + urlencode({"stimulus": name + "?"}))
            expect(viewer.page.locator("#sv-unknown")).to_contain_text(f"stimulus={name}?")


def test_the_same_sources_give_the_same_page(tmp_path):
    path = saved(make_session(), tmp_path / "P01.h5")
    first, second = (
        write_page(load_sources([path, fixation_table(regime="free", duration_ms=90)]), tmp_path / name)
        for name in "ab"
    )
    assert first.read_bytes() == second.read_bytes()

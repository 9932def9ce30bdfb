"""Sessions in a real PsychoPy window, driven by real keys, and what a screenshot shows of them."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps

from sketchgaze.analysis.dataset.load import load_sources
from sketchgaze.analysis.formats.importers.importing import import_recording
from sketchgaze.analysis.formats.importers.options import ImportOptions
from sketchgaze.analysis.session.hdf5 import read_session
from sketchgaze.errors import InputError
from sketchgaze.experiment.displays.window import pixel_scale
from sketchgaze.experiment.live_phase import ScreenTrial
from sketchgaze.experiment.run import run
from sketchgaze.protocols.planning import plan
from sketchgaze.stimuli.geometry import PAPER_SCREEN, Geometry, Rect, Screen
from sketchgaze.stimuli.images import load_image
from tests.studies import QUICK, SKETCHGAZE, protocol_with, small_study, write_rig
from tests.window import USUAL_KEYS, Desk, WindowRun, dark_box


def still_recording(path, seconds=120, at_px=(20.0, 20.0)):
    time_ms = np.arange(0, seconds * 1000, 2.0)
    pd.DataFrame({"time_ms": time_ms, "x_px": at_px[0], "y_px": at_px[1]}).to_csv(path, index=False)
    return path


def test_the_primed_study_runs_on_real_sketches_with_real_gaze(screen_env, shared, tmp_path):
    study = plan(shared / "data/sketches", "primed", tmp_path / "study")
    source = shared / "data/lund/UH21_img_Rome.csv"
    with WindowRun(screen_env, study, "P01", "--tracker", "replay", "--recording", source) as window:
        shots = {}
        for kind in ("consent", "instructions", "cue", "stimulus", "gray"):
            window.until(kind)
            shots[kind] = window.screenshot()
            shots[kind].save(tmp_path / f"{kind}.png")
            if kind in USUAL_KEYS:
                window.press(USUAL_KEYS[kind])
        assert window.finish() == 0
        assert "Assuming 1280×1024 px" in window.output and "the recording ran out" in window.output

    first = study.trials_of("P01").iloc[0]
    sketch = load_image(study.catalogue[first.stimulus].path).resize((1024, 1024), Image.Resampling.LANCZOS)
    differs = np.asarray(shots["stimulus"].convert("L"))[:, 128:1152] != np.asarray(sketch)
    assert differs.sum() < 40**2  # The gaze cursor.
    assert np.median(np.asarray(shots["gray"])) == 128
    assert np.median(np.asarray(shots["cue"])) == 255
    left, top, right, bottom = dark_box(shots["cue"].getchannel("R"))
    assert (left + right) / 2 == pytest.approx(640, abs=8) and (top + bottom) / 2 == pytest.approx(512, abs=15)

    session, recorded = read_session(study.session_path("P01")), pd.read_csv(source)
    assert (session.pilot, session.complete, session.details["geometry_assumed"]) == (True, False, True)
    for column in ("x_px", "y_px", "pupil"):
        np.testing.assert_array_equal(session.samples[column], recorded[column])
    np.testing.assert_array_equal(session.samples["tracker_time_ms"], recorded["time_ms"])
    assert list(session.trials["status"]) == ["done", "interrupted"]
    assert list(session.calibrations["outcome"]) == ["not_measured"]
    fixations = load_sources([study.folder]).fixations
    assert set(fixations["stimulus"]) == {first.stimulus} and len(fixations) > 5


def test_declining_stores_nothing(screen_env, tmp_path):
    study = small_study(tmp_path)
    with WindowRun(screen_env, study, "P01", "--tracker", "simulated", "--intake", "age=30") as window:
        assert window.finish({"consent": "n"}) == 0
        assert "Nothing was stored" in window.output
    assert not list(study.folder.glob("*/P01*"))


def test_the_operator_pauses_recalibrates_quits_and_resumes(screen_env, tmp_path):
    study = small_study(tmp_path, design={"breaks": 0}, timing=QUICK | {"stimulus_ms": 1500})
    flags = "--tracker", "replay", "--recording", still_recording(tmp_path / "still.csv")
    with WindowRun(screen_env, study, "P01", *flags) as window:
        window.until("stimulus")
        window.press("p")
        window.until("pause")
        window.press("c")
        window.until("stimulus", 2)
        window.press("Escape", "Escape")
        assert window.finish() == 0
        assert "--resume" in window.output and "Trial 2/8" in window.output
    stopped = read_session(study.session_path("P01"))
    assert list(stopped.trials["status"]) == ["done", "done", "interrupted"]
    assert list(stopped.trials["calibration"]) == [1, 2, 2]

    resumed = run(study, "P01", "replay", recording=flags[-1], display="virtual", resume=True).session
    assert resumed.complete and list(resumed.trials["trial"][resumed.trials["repeat"]]) == [3]


@pytest.mark.parametrize(("screen_mm", "distance_mm"), [((376, 301), 600), ((300, 240), 900)])
def test_a_target_measures_one_degree_on_any_rig(screen_env, tmp_path, screen_mm, distance_mm):
    study = small_study(tmp_path)
    rig = write_rig(tmp_path / "rig.toml", screen_mm=screen_mm, distance_mm=distance_mm)
    with WindowRun(
        screen_env, study, "P01", "--tracker", "simulated", "--rig", rig, "--fault", "calibrations=silent"
    ) as window:
        window.until("target")
        left, top, right, bottom = dark_box(window.screenshot())
        window.press("Escape")  # Keys work while the tracker is silent.
        window.until("result")
        window.press("Escape")
        assert window.finish() == 0
    width_mm = (right - left) * screen_mm[0] / 1280
    assert np.degrees(2 * np.arctan(width_mm / 2 / distance_mm)) == pytest.approx(1, abs=0.03)
    assert ((left + right) / 2, (top + bottom) / 2) == pytest.approx((640, 512), abs=1)
    assert list(read_session(study.session_path("P01")).calibrations["outcome"]) == ["aborted"]


def test_samples_fixation_and_map_agree_on_a_scaled_wide_image(screen_env, tmp_path):
    from sketchgaze.analysis.dataset.fixation_table import countable
    from sketchgaze.analysis.maps.density import fixation_map

    image = Image.new("L", (400, 200), 255)
    image.paste(0, (295, 45, 305, 55))
    (tmp_path / "sketches/dot").mkdir(parents=True)
    image.save(tmp_path / "sketches/dot/a.png")
    protocol = protocol_with(
        "unprimed",
        design={"groups": 1, "participants": 1, "breaks": 0},
        appearance={"photodiode": "bottom-left"},
        calibration={"points": 5},
    )
    study = plan(tmp_path / "sketches", protocol, tmp_path / "study")
    with WindowRun(screen_env, study, "P01", "--tracker", "mouse") as window:
        window.until("instructions")
        assert window.screenshot().getpixel((5, 1020)) == (0, 0, 0)
        window.press("space")
        for x, y in [(640, 512), (256, 128), (1024, 128), (256, 896), (1024, 896)]:
            window.until("validation")
            window.point(x, y)
        window.until("result")
        window.screenshot().save(tmp_path / "result.png")
        window.press("space")
        window.until("stimulus")
        shot = window.screenshot()
        assert shot.getpixel((5, 1020)) == (255, 255, 255)
        left, top, right, bottom = dark_box(shot.crop((0, 0, 1000, 800)))
        window.point((left + right) / 2, (top + bottom) / 2)
        assert window.finish() == 0
    session = read_session(study.session_path("P01"))
    assert list(session.calibrations["outcome"].unique()) == ["good"]
    assert session.samples[["x_px", "y_px"]].iloc[-1].tolist() == pytest.approx([128 + 768, 256 + 128], abs=1)
    fixations = countable(load_sources([study.folder]).fixations).nlargest(1, "duration_ms")
    assert fixations[["x_px", "y_px"]].iloc[0].tolist() == pytest.approx([768, 128], abs=1)
    density = fixation_map(fixations)
    assert np.unravel_index(density.argmax(), density.shape) == pytest.approx((128, 768), abs=1.01)


def test_a_window_that_differs_from_the_rig_stops_the_run(screen_env, tmp_path):
    study, rig = small_study(tmp_path), write_rig(tmp_path / "rig.toml", (1920, 1080), (531, 299))
    with WindowRun(screen_env, study, "P01", "--tracker", "simulated", "--rig", rig) as window:
        assert window.finish() == 2
        assert "1280×1024 px monitor is too small for the rig's 1920×1080" in window.output
    assert not list(study.folder.glob("*/P01*"))


def test_pixel_scale():
    laptop = Screen(1440, 900, 286, 179, 500)
    assert pixel_scale(laptop, (1440, 900), (2880, 1800), "exact") == 2
    assert pixel_scale(Screen(2880, 1800, 286, 179, 500), (1440, 900), (2880, 1800), "exact") == 1
    assert pixel_scale(PAPER_SCREEN, (1920, 1080), (1920, 1080), "within") == 1
    assert pixel_scale(PAPER_SCREEN, (1366, 768), (1366, 768), "shrink") == 0.75
    with pytest.raises(InputError, match="differs from"):
        pixel_scale(PAPER_SCREEN, (1920, 1080), (1920, 1080), "exact")
    with pytest.raises(InputError, match="too small"):
        pixel_scale(PAPER_SCREEN, (1366, 768), (1366, 768), "within")


HIDPI = """
import sys
from PIL import ImageGrab
from sketchgaze.experiment.displays import window
from sketchgaze.experiment.displays.window import WindowDisplay
from sketchgaze.experiment.scene import Scene
from sketchgaze.protocols.model import Appearance
from sketchgaze.stimuli.geometry import Screen

def halved(*arguments, open_window=window._open_window):
    opened = open_window(*arguments)
    opened.clientSize = opened.clientSize // 2
    assert tuple(opened.frameBufferSize) == (1280, 1024)
    return opened

window._open_window = halved
display = WindowDisplay(Screen(640, 512, 376, 301, 600), Appearance())
display.draw(Scene("target", target_px=(600, 40)))
display.flip(0)
ImageGrab.grab().save(sys.argv[1])
display.close()
"""


def test_a_buffer_twice_the_window_keeps_places_and_degrees(screen_env, tmp_path):
    subprocess.run([sys.executable, "-c", HIDPI, tmp_path / "shot.png"], env=screen_env, check=True)
    left, top, right, bottom = dark_box(Image.open(tmp_path / "shot.png"))
    assert ((left + right) / 2, (top + bottom) / 2) == pytest.approx((1200, 80), abs=1)
    assert right - left == pytest.approx(PAPER_SCREEN.px_per_degree, abs=2)


def test_an_imported_session_replays_without_images_until_escape(screen_env, shared, tmp_path):
    options = ImportOptions(geometry=Geometry(screen_mm=(380, 285), distance_mm=600))
    source = import_recording(
        shared / "data/tracker_files/eyelink_asc/mono250_eyelink1.asc", tmp_path / "in.h5", options
    )
    command = [*SKETCHGAZE, "replay", tmp_path / "in.h5", "--out", tmp_path / "out.h5"]
    with subprocess.Popen(command, env=screen_env, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            Desk(screen_env).press("Escape")
            time.sleep(0.3)
        assert process.returncode == 0 and "gaze is shown alone" in process.stderr.read()
    again = read_session(tmp_path / "out.h5")
    assert not again.complete and len(again.trials) < len(source.trials)
    pd.testing.assert_frame_equal(again.samples, source.samples[: len(again.samples)])


def test_replay_shows_a_cursor_and_obeys_its_keys(screen_env, tmp_path):
    study = small_study(tmp_path, "unprimed", design={"breaks": 0}, timing={"stimulus_ms": 20_000})
    source = run(study, "P01", "simulated", display="virtual").session
    command = [*SKETCHGAZE, "replay", study.session_path("P01"), "--out", tmp_path / "again.h5"]
    window = Desk(screen_env)

    def cursor():
        red, _, blue = window.screenshot().split()
        return Image.fromarray(np.asarray(red).astype(int) - np.asarray(blue) > 100).getbbox()

    def soon(condition):
        end_s = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < end_s

    def still():
        before = cursor()
        time.sleep(1.5)
        return before == cursor()

    with subprocess.Popen(command, env=screen_env) as process:
        soon(cursor)
        window.press("space")
        soon(still)
        paused_at = cursor()
        soon(lambda: window.press("Right") or cursor() != paused_at)
        soon(still)
        for key in ["space"] + ["Up"] * 6:
            window.press(key)
        assert process.wait(120) == 0  # Of 168 s at the recorded speed.
    again = read_session(tmp_path / "again.h5")
    for name in ("samples", "trials", "fixations"):
        pd.testing.assert_frame_equal(getattr(again, name), getattr(source, name))


STROKES = "M100 100H900", "M100 500H900", "M100 900H900"


@pytest.fixture
def two_layouts(screen_env):
    """For a letter that the layout lacks, xdotool maps a key for an instant, which a busy window misses."""
    Desk(screen_env).press("Shift_L")  # Its first key would reset the layout.
    subprocess.run(["setxkbmap", "-layout", "us,ru", "-variant", "intl,"], env=screen_env, check=True)
    yield
    subprocess.run(["setxkbmap", "-layout", "us", "-variant", ""], env=screen_env, check=True)


def test_a_window_a_mask_the_manuals_screen_and_real_answers(screen_env, two_layouts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = "".join(f'<path d="{d}" stroke="black" stroke-width="200"/>' for d in STROKES)
    (tmp_path / "sketches/bars").mkdir(parents=True)
    (tmp_path / "sketches/bars/a.svg").write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1024 1024">{paths}</svg>'
    )
    Image.new("L", (8, 8)).save(tmp_path / "black.png")
    shows = {
        "window": {"show": "image", "image": "black.png", "window_deg": 4, "keys": ["space"]},
        "mask": {"show": "image", "image": "black.png", "mask_deg": 4, "scale": [1, 7]},
        "stimulus": {"show": "strokes", "keys": ["f", "j"], "correct": "j"},
        "name": {"show": "blank", "typed": True},
    }
    protocol = protocol_with(
        design={"groups": 1, "participants": 1, "breaks": 0},
        timing=None,
        phase=[{"name": name, "ms": 60_000} | keys for name, keys in shows.items()],
        texts={"instructions": "Look."},
    )
    study = plan(tmp_path / "sketches", protocol, tmp_path / "study")
    manual = (Path(__file__).parents[2] / "docs/reference/responses.md").read_text("utf-8")
    script = manual.partition("```python")[2].partition("```")[0] + (
        "\nsg.run('study', 'P01', 'replay', recording='still.csv', screens={'strokes': strokes})"
    )
    still_recording(tmp_path / "still.csv", seconds=240, at_px=(400, 300))
    command = [sys.executable, "-c", script]
    with WindowRun(screen_env | {"LC_ALL": "C.UTF-8"}, study, "P01", command=command) as window:
        radius_px = 2 * PAPER_SCREEN.px_per_degree
        circle = pytest.approx((400 - radius_px, 300 - radius_px, 400 + radius_px, 300 + radius_px), abs=1.5)
        window.until("window")
        assert dark_box(window.screenshot()) == circle
        window.press("space")
        window.until("mask")
        left, top, right, bottom = dark_box(ImageOps.invert(window.screenshot().crop((128, 0, 1152, 800))))
        assert (left + 128, top, right + 128, bottom) == circle
        window.press("KP_5")
        window.until("stimulus")
        time.sleep(1.5)
        assert dark_box(window.screenshot()) == (228, 0, 1028, 1000)
        window.press("j")
        window.until("name")
        for key in ("p", "c", "x", "BackSpace", "dead_acute", "a", "Cyrillic_ka", "Return"):
            window.press(key)
        assert window.finish() == 0
        assert "without their own times" not in window.output
    session = read_session(study.session_path("P01"))
    assert session.trials.filter(like="_response").iloc[0].tolist() == ["space", 5, "j", "pcáк"]
    assert list(session.phases["ended_by"]) == ["key"] * 4 and session.trials["stimulus_rt_ms"][0] > 1500

    example = {}
    exec(script.rpartition("\n")[0], example)
    trial = ScreenTrial(1, {}, study.catalogue["bars/a"].path, Rect(0, 0, 256, 256), PAPER_SCREEN)
    bottoms_px = [dark_box(example["strokes"](trial, time_ms, None))[3] for time_ms in (0, 249, 250, 500)]
    assert bottoms_px == [50, 50, 150, 250]

"""What the runner relies on in every display. The window's checks run in one process of their own, on Xvfb."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

from sketchgaze.experiment.displays.playback import Playback
from sketchgaze.experiment.displays.virtual import VirtualDisplay
from sketchgaze.experiment.displays.window import WindowDisplay
from sketchgaze.experiment.scene import Scene, phase_scene
from sketchgaze.protocols.model import Appearance
from sketchgaze.protocols.phases import PAPER_PHASES
from sketchgaze.stimuli.catalogue import Stimulus
from sketchgaze.stimuli.geometry import PAPER_SCREEN, Rect

START_MS = 5_000_000
WITHOUT_A_SCREEN = {
    "virtual": lambda: VirtualDisplay(PAPER_SCREEN, START_MS),
    "real time": lambda: VirtualDisplay(PAPER_SCREEN, START_MS, real_time=True),
    "playback": lambda: Playback(VirtualDisplay(PAPER_SCREEN), START_MS),
}


def it_says_what_it_is(display, scenes):
    assert display.screen == PAPER_SCREEN and display.details["display"] in ("window", "virtual")
    assert min(display.frame_ms, display.step_ms) > 0 and min(display.draw_lead_ms, display.flip_lead_ms) >= 0
    assert display.keys() == [] and len(display.pointer_px()) == 2


def its_clock_goes_on_from_the_start_and_never_back(display, scenes):
    before_ms = display.now_ms()
    assert START_MS <= before_ms < START_MS + 600_000
    display.sleep_until(before_ms + 30)
    after_ms = display.now_ms()
    assert after_ms >= before_ms + 30
    display.sleep_until(before_ms)
    assert display.now_ms() >= after_ms


def every_scene_is_flipped_on_its_clock_prepared_or_not(display, scenes):
    for scene in scenes[::2]:
        display.prepare(scene)
        display.prepare(scene)
    for scene in [*scenes, *scenes[:2]]:
        display.idle((float("nan"), float("nan")))
        display.idle((640.0, 512.0))
        display.draw(scene)
        display.sleep_until(due_ms := display.now_ms() + 2)
        assert due_ms <= display.flip(due_ms) <= display.now_ms()


CHECKS = [
    it_says_what_it_is,
    its_clock_goes_on_from_the_start_and_never_back,
    every_scene_is_flipped_on_its_clock_prepared_or_not,
]


def every_kind_of_scene(folder):
    Image.new("L", (64, 64)).save(folder / "a.png")
    stimulus, rect = Stimulus("cat/a", "cat", folder / "a.png", None), Rect(600, 400, 64, 64)
    return [
        *(phase_scene(phase.filled({"cue": "cat"}, {}), stimulus, rect, PAPER_SCREEN) for phase in PAPER_PHASES),
        phase_scene(PAPER_PHASES[2].filled({}, {}), None, None, PAPER_SCREEN),  # As in a replay without images.
        Scene("target", target_px=(0, 1023)),
        Scene("instructions", "größe"),
        Scene("result", picture=Image.new("RGB", (80, 60))),
        Scene("blank"),
    ]


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("name", WITHOUT_A_SCREEN)
def test_a_display_without_a_screen(name, check, tmp_path):
    with closing(WITHOUT_A_SCREEN[name]()) as display:
        check(display, every_kind_of_scene(tmp_path))


def test_the_window_and_playback_in_it(screen_env, tmp_path):
    command = [sys.executable, "-m", "tests.experiment.test_display_contract", tmp_path]
    done = subprocess.run(
        command, env=screen_env, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0 and done.stdout.count("passed") == 2 * len(CHECKS), done.stderr


if __name__ == "__main__":
    window = WindowDisplay(PAPER_SCREEN, Appearance(photodiode="top-left"), START_MS, cursor=True)
    with closing(Playback(window, START_MS)) as playback:
        for subject in (window, playback):
            for one in CHECKS:
                one(subject, every_kind_of_scene(Path(sys.argv[1])))
                print("passed", one.__name__)

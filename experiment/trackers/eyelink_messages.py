"""The messages by which SR Research's Data Viewer finds trials, images and variables in an EDF file."""

import os
import re
from pathlib import Path

from sketchgaze.experiment.scene import Scene
from sketchgaze.experiment.trackers.base import TrialLabel
from sketchgaze.experiment.trackers.wording import screen_message, tracker_word
from sketchgaze.stimuli.geometry import Screen

MAX_CHARS = 112  # SR Research advises under 120, and a time offset goes in front.


def pixel_coords(screen: Screen) -> str:
    return f"0 0 {screen.width_px - 1} {screen.height_px - 1}"


def of_scene(scene: Scene, edf_folder: Path) -> list[str]:
    texts = [screen_message(scene)]
    if scene.stimulus and scene.rect:
        left, top, width, height = scene.rect
        path = Path(os.path.relpath(scene.stimulus.path, edf_folder)).as_posix()
        image = f"!V IMGLOAD CENTER {path} {left + width // 2} {top + height // 2} {width} {height}"
        # An escaped or shortened path would name another file, so such an image is left out.
        if len(image) <= MAX_CHARS and re.fullmatch(r"[A-Za-z0-9_./-]+", path):
            texts.append(image)
        texts.append(f"!V IAREA RECTANGLE 1 {left} {top} {left + width - 1} {top + height - 1} sketch")
    return texts


def of_trial_end(label: TrialLabel, done: bool) -> list[str]:
    return [
        f"!V TRIAL_VAR trial {label.trial}",
        f"!V TRIAL_VAR stimulus {tracker_word(label.stimulus)}",
        f"!V TRIAL_VAR category {tracker_word(label.category)}",
        f"TRIAL_RESULT {0 if done else -1}",
    ]

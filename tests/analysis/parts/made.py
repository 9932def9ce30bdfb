"""Small made-up viewings and sketches whose parts are known."""

import json

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from sketchgaze.analysis.dataset.fixation_table import countable, read_fixation_table
from sketchgaze.analysis.parts.fixations import Fixations, Labelled

SPOTS = np.array([[0.2, 0.25], [0.75, 0.3], [0.5, 0.8]])
NAMES = np.array(["head", "tail", "leg"])
SIDE_PX, PX_PER_DEGREE = 400, 20


def gaze(xy, lengths, stimulus=None, size_deg=(20.0, 20.0)):
    viewing = np.repeat(np.arange(len(lengths)), lengths)
    return Fixations(
        viewing=viewing,
        stimulus=viewing // 4 if stimulus is None else np.asarray(stimulus)[viewing],
        participant=viewing % 4,
        ordinal=np.arange(len(viewing)) - np.searchsorted(viewing, viewing) + 1,
        xy=np.asarray(xy, float),
        size_deg=np.tile(size_deg, (len(viewing), 1)),
        duration_ms=np.full(len(viewing), 250.0),
    )


def viewings(count=40, seed=0, noise=0.04, parts=3, longest=7):
    """Fixations around the three `SPOTS`, with four viewings of each stimulus."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, longest + 1, count)
    part = rng.choice(3, lengths.sum(), p=[0.5, 0.3, 0.2])
    return Labelled(gaze(rng.normal(SPOTS[part], noise).clip(0, 0.999), lengths), part, parts, (seed,))


def table(count=40, seed=0, category="cat", first_stimulus=0, **columns):
    """`viewings` as a fixation table."""
    data = viewings(count, seed)
    return pd.DataFrame(
        {
            "participant": [f"P{number}" for number in data.fixations.participant],
            "stimulus": [f"{category}/{first_stimulus + number}" for number in data.fixations.stimulus],
            "category": category,
            "x_px": data.fixations.xy[:, 0] * SIDE_PX,
            "y_px": data.fixations.xy[:, 1] * SIDE_PX,
            "duration_ms": data.fixations.duration_ms,
            "stimulus_width_px": SIDE_PX,
            "stimulus_height_px": SIDE_PX,
            "px_per_degree": PX_PER_DEGREE,
            "part": NAMES[data.part],
        }
    ).assign(**columns)


def counted(frame):
    return countable(read_fixation_table(frame))


def viewing(points, stimulus="cat/1", size_px=(100, 100), **columns):
    """One viewing, at 10 px per degree."""
    frame = pd.DataFrame(points, columns=["x_px", "y_px"], dtype=float)
    frame = frame.assign(participant="P1", stimulus=stimulus, category=stimulus.split("/")[0], px_per_degree=10)
    return frame.assign(stimulus_width_px=size_px[0], stimulus_height_px=size_px[1]).assign(**columns)


def write_sketch(path, boxes, outlined=True):
    """A 100 px image of (label, left, top, right, bottom) boxes, and its contours."""
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.new("L", (100, 100), 255)
    for _, *box in boxes:
        ImageDraw.Draw(image).rectangle(box, outline=0)
    image.save(path)
    shapes = [{"label": label, "points": [[a, b], [c, b], [c, d], [a, d]]} for label, a, b, c, d in boxes]
    if outlined:
        path.with_suffix(".json").write_text(json.dumps({"shapes": shapes}))

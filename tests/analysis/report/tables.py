"""Small fixation tables, and ways to read a report."""

import html
import re

import numpy as np
import pandas as pd

QUICK = "paper,pmap,majority"


def fixation_table(categories=("cat", "dog", "fish"), participants=("a", "b", "c"), parts=("head", "tail"), stimuli=5):
    """Each category draws the eye to a place of its own."""
    rng = np.random.default_rng(0)
    index = pd.MultiIndex.from_product(
        [participants, range(len(categories)), range(stimuli), range(4)], names=["participant", "c", "s", "f"]
    )
    rows = index.to_frame(index=False)
    angle = 2 * np.pi * rows["c"] / len(categories)
    return pd.DataFrame(
        {
            "participant": rows["participant"],
            "stimulus": [f"{categories[c]}/{s}" for c, s in zip(rows["c"], rows["s"], strict=True)],
            "category": np.array(categories)[rows["c"]],
            "x_px": np.clip(200 + 100 * np.cos(angle) + rng.normal(0, 25, len(rows)), 0, 399),
            "y_px": np.clip(150 + 80 * np.sin(angle) + rng.normal(0, 25, len(rows)), 0, 299),
            "duration_ms": rng.uniform(100, 500, len(rows)),
            "part": rng.choice(parts, len(rows)),
            "stimulus_width_px": 400,
            "stimulus_height_px": 300,
            "px_per_degree": 20,
        }
    )


def words(path):
    """The text of a page or an SVG file."""
    return _text(path.read_text(encoding="utf-8"))


def _text(markup):
    markup = re.sub(r"<(script|style).*?</\1>", "", markup, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def section(folder, name):
    """The text of one section of the page in `folder`, or ""."""
    found = re.search(rf'<section id="{name}">.*?</section>', (folder / "report.html").read_text("utf-8"), re.DOTALL)
    return _text(found[0]) if found else ""

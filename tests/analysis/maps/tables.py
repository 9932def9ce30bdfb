"""Fixation tables to test with."""

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.fixation_table import countable, included_fixations, read_fixation_table

SETS = {"osie": ("osie/fixations", 24), "figrim": ("figrim/fixations", 33), "poet_sample": ("poet/sample", 30)}


def real(shared, name):
    file, px_per_degree = SETS[name]
    return countable(read_fixation_table(shared / "data" / f"{file}.csv.gz", px_per_degree))


def listed(rows, size_px=(100, 100), px_per_degree=5.0):
    """From (participant, "category/name", x, y) and perhaps a duration and a regime."""
    names = ["participant", "stimulus", "x_px", "y_px", "duration_ms", "regime"]
    table = pd.DataFrame(rows, columns=names[: len(rows[0])])
    table["category"] = table["stimulus"].str.split("/").str[0]
    return included_fixations(
        table.assign(stimulus_width_px=size_px[0], stimulus_height_px=size_px[1], px_per_degree=px_per_degree)
    )


def generated(
    seed, *, sigma_px=4.0, sides=(20, 60), stimuli=6, people=3, longest=5, regimes=1, snap_px=0, categories=3
):
    """Stimuli of different sizes, each seen by some of the people, on rigs of different scales."""
    rng, pieces = np.random.default_rng(seed), []
    for stimulus in range(stimuli):
        size_px, spot = rng.integers(sides[0], sides[1] + 1, 2), rng.random(2)
        for regime in range(regimes):
            fewest = 2 if stimulus < 2 * categories - 1 else 1
            for person in rng.permutation(people)[: rng.integers(fewest, people + 1)]:
                count = rng.integers(1, longest + 1)
                near = rng.normal(spot, 0.05, (count, 2)) % 1
                xy = np.where(rng.random((count, 1)) < 0.5, near, rng.random((count, 2))) * size_px * (1 + regime)
                xy = xy // snap_px * snap_px if snap_px else xy
                keys = f"P{person}", f"s{stimulus:04}", f"c{stimulus % categories}", f"r{regime}"
                scale = (*size_px * (1 + regime), sigma_px * (1 + person % 2 / 2))
                pieces += [(*keys, *at, rng.uniform(50, 900), *scale) for at in xy]
    names = "participant stimulus category regime x_px y_px duration_ms stimulus_width_px stimulus_height_px"
    return included_fixations(pd.DataFrame(pieces, columns=[*names.split(), "px_per_degree"]))


def pooled(findings, name, **keys):
    table = findings.tables[name]
    for column, value in ({"regime": "all"} | keys).items():
        table = table[table[column] == value]
    return table

"""A fair sample of the stimuli, for the report's gallery."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.viewings import SIZE
from sketchgaze.analysis.maps.density import fixation_map
from sketchgaze.stimuli.catalogue import Stimulus
from sketchgaze.stimuli.images import ink_of, scaled, small_image

_MOST_EXAMPLES, _SIDE_PX = 12, 256


class Example(NamedTuple):
    stimulus: str
    category: str
    density: np.ndarray
    ink: np.ndarray | None
    """As `ink_of` gives it, at the size of `density`."""
    scanpaths: list[np.ndarray]
    """Of each viewing in random order, with a row for each fixation: x and y as fractions, and the duration in ms."""


def examples(
    fixations: pd.DataFrame, catalogue: Mapping[str, Stimulus], sigma_deg: float, seed: int
) -> Iterator[Example]:
    """A random stimulus of each category, then a second, and so on, the categories taking turns in random order.

    Stimuli that have an image come first. Neither a name nor the gaze bears on the choice.
    """
    rng = np.random.default_rng(seed)
    stimuli = fixations[["category", "stimulus"]].drop_duplicates("stimulus").sort_values("stimulus")
    stimuli = stimuli.sample(frac=1, random_state=rng)
    stimuli["blank"] = [name not in catalogue for name in stimuli["stimulus"]]
    stimuli["turn"] = stimuli.groupby(["blank", "category"]).cumcount()
    codes, categories = pd.factorize(stimuli["category"], sort=True)
    stimuli["place"] = rng.permutation(len(categories))[codes]
    chosen = stimuli.sort_values(["blank", "turn", "place"])["stimulus"].head(_MOST_EXAMPLES)
    for (category, name), seen in fixations[fixations["stimulus"].isin(chosen)].groupby(["category", "stimulus"]):
        sizes = seen[SIZE].to_numpy(float)
        size_px = scaled(sizes[0], _SIDE_PX)
        points = np.column_stack([seen[["x_px", "y_px"]].to_numpy() / sizes, seen["duration_ms"]])
        scanpaths = np.split(points, np.flatnonzero(np.diff(seen["viewing"])) + 1)
        stimulus = catalogue.get(str(name))
        yield Example(
            str(name),
            str(category),
            fixation_map(seen, size_px, sigma_deg).astype(np.float32),
            ink_of(small_image(stimulus.path, _SIDE_PX), size_px) if stimulus else None,
            [scanpaths[at] for at in rng.permutation(len(scanpaths))],
        )

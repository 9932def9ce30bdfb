"""Fixation maps as images (Eq. 1–4)."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.fixation_table import included_fixations
from sketchgaze.analysis.maps.moments import gaussians, standards
from sketchgaze.analysis.maps.viewings import Viewings, gaze_of
from sketchgaze.errors import InputError

_FIXATIONS_AT_ONCE = 1024


def fixation_map(fixations: pd.DataFrame, size_px: tuple[int, int] | None = None, sigma_deg: float = 1.0) -> np.ndarray:
    """The standardised map F of one stimulus's fixations, as (height, width).

    `size_px` (width, height) samples the same map at other pixel centres; mean and SD stay those of the full size.
    """
    gaze = gaze_of(included_fixations(fixations), sigma_deg)
    if len(gaze.stimuli) > 1:
        raise InputError(f"A fixation map is of one stimulus, and these fixations are on {len(gaze.stimuli)}.")
    return next(category_maps(gaze, size_px or tuple(gaze.size_px[0])))


def category_maps(gaze: Viewings, size_px: tuple[int, int]) -> Iterator[np.ndarray]:
    """U of each category in turn: the mean of its stimuli's standardised maps."""
    scale, offset = standards(gaze)
    stimulus = np.repeat(gaze.stimulus, gaze.paths.lengths)
    weight, category = gaze.paths.duration * scale[stimulus], gaze.category[stimulus]
    in_order = np.argsort(category, kind="stable")
    offsets, stimuli = np.bincount(gaze.category, offset), np.bincount(gaze.category)
    for number, rows in enumerate(np.split(in_order, np.cumsum(np.bincount(category))[:-1])):
        yield (draw(gaze.paths.xy[rows], gaze.sigma[rows], weight[rows], size_px) - offsets[number]) / stimuli[number]


def draw(xy: np.ndarray, sigma: np.ndarray, weight: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    """(height, width): the weighted sum of Gaussians. Each is a column times a row, so the sum is one product."""
    image = np.zeros(size_px[::-1])
    for start in range(0, len(xy), _FIXATIONS_AT_ONCE):
        rows = slice(start, start + _FIXATIONS_AT_ONCE)
        across, down = (
            gaussians(xy[rows, axis], sigma[rows, axis], (np.arange(side) + 0.5) / side)
            for axis, side in enumerate(size_px)
        )
        image += down.T @ (across * weight[rows, None])
    return image

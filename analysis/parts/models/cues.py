"""What a viewing's own gaze says about each of its fixations, as numbers for regression."""

import numpy as np

from sketchgaze.analysis.parts.gaze import Gaze

# Keeps the direction of a step that is mostly noise from counting in full.
_SHORT_STEP = 0.03
_NEAR = (0.04, 0.12)
_NEAR_IN_ORDER = 3


def gaze_cues(gaze: Gaze) -> np.ndarray:
    """(cues, fixations). No cue looks beyond its own viewing, or tells left from right."""
    starts, owner, row = gaze.starts, gaze.owner, np.arange(len(gaze))
    first, length = starts[owner], gaze.lengths[owner]
    last = first + length - 1
    before, after = np.maximum(row - 1, first), np.minimum(row + 1, last)
    # In units of the longer side, so that a step's length and direction do not depend on the image's proportions.
    xy = np.ascontiguousarray(((gaze.xy - 0.5) * gaze.size_deg).T) / np.maximum(*gaze.size_deg.T)
    duration = np.maximum(np.nan_to_num(gaze.duration_ms, nan=1.0), 1.0)
    total, elapsed = np.add.reduceat(duration, starts)[owner], np.cumsum(duration) - duration
    elapsed -= elapsed[first]

    centroid = np.add.reduceat(xy * duration, starts, axis=1)[:, owner] / total
    origins = [0 * xy, xy[:, before] * (row > first), xy[:, after], xy[:, first], xy[:, last], centroid]
    offsets = xy - np.stack(origins)
    # Objects face either way, so "towards the near edge" says more than "to the right".
    offsets[:, 0] *= np.where(xy[0] < 0, -1, 1)
    distances = np.sqrt((offsets**2).sum(axis=1))
    low, high = (extreme.reduceat(xy, starts, axis=1)[:, owner] for extreme in (np.minimum, np.maximum))
    log_duration = np.log(duration)
    # A part that holds the gaze is fixated again close by, which one duration alone does not show.
    others = row + np.arange(-_NEAR_IN_ORDER, _NEAR_IN_ORDER + 1)[:, None]
    around = np.clip(others, first, last)
    dx, dy = xy[:, None] - xy[:, around]
    near = np.exp(-0.5 * np.minimum((dx**2 + dy**2) / np.square(_NEAR)[:, None, None], 30)) * (around == others)
    return np.vstack(
        [
            gaze.xy[:, 1] - 0.5,
            *offsets,
            *(offsets / (distances[:, None] + _SHORT_STEP)),
            np.abs(offsets[[1, 2, 4]]).reshape(6, -1),
            np.abs(xy[1]),
            np.sqrt(distances),
            [xy[1] - low[1], high[1] - xy[1], *(high - low)],
            [row == first, row == last, *np.log([row - first + 1, last - row + 1, length])],
            [log_duration, log_duration[before], log_duration[after], np.log(total), duration / total, elapsed / total],
            np.log((near * duration[around]).sum(axis=1)),
            (near * dy).sum(axis=1),
            np.log(gaze.size_deg[:, 0] / gaze.size_deg[:, 1]),
        ],
        dtype=np.float32,
    )

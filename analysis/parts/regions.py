"""From the part probabilities of several viewers' fixations to regions of a sketch."""

import numpy as np
import shapely
from scipy import ndimage

from sketchgaze.analysis.parts.gaze import NO_PART

GRID_PX = 192
REACH_DEG = 3.0
_SIGMA_DEG = 1.0
_MARGIN_PX = 3
_INKED = 0.15
_LEAST_INK_PX = 4


def part_map(xy: np.ndarray, size_deg: np.ndarray, chances: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The part at each pixel of a (height, width) grid, or `NO_PART` where no fixation is within `REACH_DEG`.

    Each fixation, at `xy` in fractions of `size_deg`, votes with its (fixations, parts) `chances` under a Gaussian.
    """
    down, across = (
        (((np.arange(side) + 0.5) / side - xy[:, [axis]]) * size_deg[:, [axis]]) ** 2
        for axis, side in zip((1, 0), shape, strict=True)
    )
    along_y, along_x = (np.exp(-0.5 * np.minimum(squares / _SIGMA_DEG**2, 200)) for squares in (down, across))
    votes = np.stack([(along_y * chance[:, None]).T @ along_x for chance in chances.T])
    nearest = np.full(shape, np.inf)
    for y_squares, x_squares in zip(down, across, strict=True):
        np.minimum(nearest, y_squares[:, None] + x_squares, out=nearest)
    return np.where(nearest <= REACH_DEG**2, votes.argmax(axis=0), NO_PART)


def outlines(parts: np.ndarray, darkness: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """(part, corners) for each patch of `parts` that has ink, cut to the figure. Corners are fractions of the image.

    LabelMe's polygons have no holes. None are needed, since of nested contours the smallest counts.
    """
    inked = darkness > _INKED
    if not inked.any():
        return []
    figure = ndimage.binary_fill_holes(ndimage.distance_transform_edt(~inked) <= _MARGIN_PX)
    found = []
    for part in np.unique(parts[inked & (parts != NO_PART)]):
        patches, _ = ndimage.label(figure & (parts == part))
        ink_px = np.bincount(patches[inked])
        for patch in np.flatnonzero(ink_px[1:] >= _LEAST_INK_PX) + 1:
            rows, columns = np.nonzero(np.diff(patches == patch, axis=1, prepend=False, append=False))
            area = shapely.union_all(shapely.box(columns[::2], rows[::2], columns[1::2], rows[::2] + 1))
            # Few corners, since a person has to drag them.
            corners = shapely.get_coordinates(shapely.Polygon(area.exterior).simplify(1.5))[:-1]
            found.append((int(part), corners / parts.shape[::-1]))
    return found

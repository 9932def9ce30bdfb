"""Predicted parts as regions of a sketch: in pictures to look at, and in LabelMe contours to correct."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from scipy import ndimage

from sketchgaze.analysis.parts.fixations import NO_PART
from sketchgaze.analysis.parts.picture import PILOT_MARK, SIDE_PX, picture
from sketchgaze.errors import notice
from sketchgaze.files import output_folder
from sketchgaze.progress import track
from sketchgaze.stimuli.catalogue import Stimulus
from sketchgaze.stimuli.images import image_size, ink, scaled
from sketchgaze.wording import pluralize

_LABELME_VERSION = "5.0.0"
GRID_PX = 192
REACH_DEG = 3.0
_SIGMA_DEG = 1.0
_MARGIN_PX = 3
_INKED = 0.15
_LEAST_INK_PX = 4


def write_sketches(predictions: pd.DataFrame, catalogue: Mapping[str, Stimulus], folder: Path) -> None:
    """Write `coloured/<category>/<name>.png` and the stimulus folder `contours/` from `predict_parts`' table."""
    predicted = predictions[predictions["predicted"] != ""]
    rows_of = predicted.groupby("stimulus").indices
    drawable = [name for name in rows_of if name in catalogue]
    if len(drawable) < len(rows_of):
        notice(
            f"{len(rows_of) - len(drawable):,} of {len(rows_of):,} stimuli get no picture or contours, as their images "
            "were not found. `stimuli=` names their folder."
        )
    if not drawable:
        return
    if outlined := sum(catalogue[name].contours_path is not None for name in drawable):
        notice(
            f"{outlined:,} of the {len(drawable):,} sketches have contours already. Delete their drafts before giving "
            f"{folder / 'contours'} to `sketchgaze analyze --stimuli`, which would use the drafts instead."
        )
    with output_folder(folder, "parts") as scratch:
        for name in track(drawable, "Colouring sketches", len(drawable)):
            _write_sketch(predicted.iloc[rows_of[name]], catalogue[name], scratch)


def _write_sketch(rows: pd.DataFrame, stimulus: Stimulus, folder: Path) -> None:
    probabilities = rows.filter(regex="^p_").dropna(axis=1)
    names = [column.removeprefix("p_") for column in probabilities]
    shown_px = rows[["stimulus_width_px", "stimulus_height_px"]].to_numpy(float)
    xy, size_deg = rows[["x_px", "y_px"]].to_numpy() / shown_px, shown_px / rows[["px_per_degree"]].to_numpy()
    size_px, viewers, pilot = image_size(stimulus.path), rows["participant"].nunique(), bool(rows["pilot"].any())
    grid_px, picture_px = (scaled(size_px, side_px) for side_px in (GRID_PX, SIDE_PX))
    parts = part_map(xy, size_deg, probabilities.to_numpy(), grid_px[::-1])
    origin = f"Predicted from {pluralize(viewers, 'viewer')}"

    # These are the names of an existing file and its folder, and keep the stimulus's id.
    place = Path(stimulus.path.parent.name, stimulus.path.name)
    coloured, copy = folder / "coloured" / place.with_suffix(".png"), folder / "contours" / place
    for path in (coloured, copy):
        path.parent.mkdir(parents=True, exist_ok=True)
    page = picture(ink(stimulus.path, picture_px), parts, names, xy, [stimulus.id, origin], pilot)
    page.save(coloured, compress_level=1)
    shutil.copyfile(stimulus.path, copy)
    shapes = [(names[part], corners * size_px) for part, corners in outlines(parts, ink(stimulus.path, grid_px))]
    document = _labelme(shapes, copy.name, size_px, [origin, *[PILOT_MARK] * pilot])
    copy.with_suffix(".json").write_text(json.dumps(document), encoding="ascii")


def _labelme(
    shapes: Sequence[tuple[str, np.ndarray]], image_name: str, size_px: tuple[int, int], remarks: Sequence[str]
) -> dict[str, object]:
    """LabelMe shows `flags` as ticked boxes beside the image."""
    polygon: dict[str, object] = {"shape_type": "polygon", "group_id": None, "flags": {}}
    return {
        "version": _LABELME_VERSION,
        "flags": dict.fromkeys(remarks, True),
        "shapes": [{"label": label, "points": points.round(2).tolist()} | polygon for label, points in shapes],
        "imagePath": image_name,
        "imageData": None,
        "imageHeight": size_px[1],
        "imageWidth": size_px[0],
    }


def part_map(xy: np.ndarray, size_deg: np.ndarray, probabilities: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The part at each pixel of a (height, width) grid, or `NO_PART` where no fixation is within `REACH_DEG`.

    Each fixation, at `xy` in fractions of `size_deg`, votes with its row of `probabilities` under a Gaussian.
    """
    down, across = (
        (((np.arange(side) + 0.5) / side - xy[:, [axis]]) * size_deg[:, [axis]]) ** 2
        for axis, side in zip((1, 0), shape, strict=True)
    )
    along_y, along_x = (np.exp(-0.5 * np.minimum(squares / _SIGMA_DEG**2, 200)) for squares in (down, across))
    votes = np.stack([(along_y * chance[:, None]).T @ along_x for chance in probabilities.T])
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

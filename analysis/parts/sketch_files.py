"""Predicted parts as pictures to look at, and as LabelMe contours to correct."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from sketchgaze.analysis.parts.picture import PILOT_MARK, SIDE_PX, picture
from sketchgaze.analysis.parts.regions import GRID_PX, outlines, part_map
from sketchgaze.errors import notice
from sketchgaze.files import output_folder
from sketchgaze.progress import track
from sketchgaze.stimuli.catalogue import Stimulus
from sketchgaze.stimuli.images import image_size, ink
from sketchgaze.wording import pluralize

_LABELME_VERSION = "5.0.0"


def write_sketches(predictions: pd.DataFrame, catalogue: Mapping[str, Stimulus], folder: Path) -> None:
    """Write `coloured/<category>/<name>.png` and the stimulus folder `contours/` from `predict_parts`' table."""
    predicted = predictions[predictions["predicted"] != ""]
    rows_of = predicted.groupby("stimulus").indices
    drawable = [name for name in rows_of if name in catalogue]
    if len(drawable) < len(rows_of):
        notice(
            f"{len(rows_of) - len(drawable):,} of {len(rows_of):,} stimuli get no picture or contours, as their images "
            "were not found. --stimuli names their folder."
        )
    if not drawable:
        return
    if outlined := sum(catalogue[name].contours_path is not None for name in drawable):
        notice(
            f"{outlined:,} of the {len(drawable):,} sketches have contours already. Delete their drafts before giving "
            f"{folder / 'contours'} to `analyze --stimuli`, which would use the drafts instead."
        )
    with output_folder(folder, "parts") as scratch:
        for name in track(drawable, "Colouring sketches", len(drawable)):
            _write_sketch(predicted.iloc[rows_of[name]], catalogue[name], scratch)


def _write_sketch(rows: pd.DataFrame, stimulus: Stimulus, folder: Path) -> None:
    chances = rows.filter(regex="^p_").dropna(axis=1)
    names = [column.removeprefix("p_") for column in chances]
    shown_px = rows[["stimulus_width_px", "stimulus_height_px"]].to_numpy(float)
    xy, size_deg = rows[["x_px", "y_px"]].to_numpy() / shown_px, shown_px / rows[["px_per_degree"]].to_numpy()
    size_px, viewers, pilot = image_size(stimulus.path), rows["participant"].nunique(), bool(rows["pilot"].any())
    grid_px, picture_px = (_fitted(size_px, side_px) for side_px in (GRID_PX, SIDE_PX))
    parts = part_map(xy, size_deg, chances.to_numpy(), grid_px[::-1])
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


def _fitted(size_px: tuple[int, int], side_px: int) -> tuple[int, int]:
    width, height = (max(1, round(length * side_px / max(size_px))) for length in size_px)
    return width, height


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

"""Which part each fixation is on."""

import unicodedata
from collections.abc import Mapping

import numpy as np
import pandas as pd
import shapely

from sketchgaze.analysis.dataset.fixation_table import included_fixations
from sketchgaze.stimuli.catalogue import Stimulus
from sketchgaze.stimuli.contours import Contours, Part, contours_of

STAGES = ("only", "smallest", "nearest", "given", "none")
REACH_DEG = 1.0


def assign_parts(fixations: pd.DataFrame, catalogue: Mapping[str, Stimulus]) -> pd.DataFrame:
    """The fixations that count, with `part` filled in, and `part_stage` saying how.

    `fixations` is a fixation table with a column `px_per_degree`, and `catalogue` has its stimuli's contours.
    The stage is `only` (the one contour that holds the fixation), `smallest` (of several), `nearest` (outline
    within 1°), `given` (by the table) or `none`. It is empty on a stimulus that has neither contours nor labels.
    If the table already has part labels for a participant, those are kept, trimmed and case-folded.
    """
    fixations = included_fixations(fixations)
    return assign_to_contours(fixations, contours_of(fixations["stimulus"].unique(), catalogue))


def assign_to_contours(fixations: pd.DataFrame, contours: Mapping[str, Contours]) -> pd.DataFrame:
    """`assign_parts`, for a `countable` table and contours that have been read."""
    codes, names = pd.factorize(fixations["part"])
    part = np.array([unicodedata.normalize("NFC", name.strip().casefold()) for name in names], dtype=object)[codes]
    given = part != ""
    comes_labelled = fixations["participant"].isin(fixations["participant"][given].unique()).to_numpy()
    on_labelled = fixations["stimulus"].isin(fixations["stimulus"][given].unique()).to_numpy()
    stage = np.select([given, comes_labelled & on_labelled], ["given", "none"], "").astype(object)

    outlined = fixations["stimulus"].isin([name for name, found in contours.items() if found.parts]).to_numpy()
    open_rows = np.flatnonzero(outlined & ~comes_labelled)
    table = fixations.iloc[open_rows]
    xy_px, reach_px = table[["x_px", "y_px"]].to_numpy(float), REACH_DEG * table["px_per_degree"].to_numpy(float)
    shown = table.groupby(["stimulus", "stimulus_width_px", "stimulus_height_px"]).indices
    for (stimulus, *size_px), rows in shown.items():
        at = open_rows[rows]
        part[at], stage[at] = _locate(contours[stimulus].parts, np.array(size_px), xy_px[rows], reach_px[rows])
    return fixations.assign(part=part, part_stage=stage).astype({"part": str, "part_stage": str})


def _locate(
    parts: list[Part], size_px: np.ndarray, xy_px: np.ndarray, reach_px: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's label and stage."""
    # Smallest first, and then by name, so that no tie depends on the order in the file.
    parts = sorted(parts, key=lambda part: (part.shape.area, part.label))
    shapes = shapely.transform([part.shape for part in parts], lambda fractions: fractions * size_px)
    bounds = shapely.bounds(shapes)[:, None]
    off_box_px = np.maximum(bounds[..., :2] - xy_px, xy_px - bounds[..., 2:]).max(axis=2)

    holds = off_box_px <= 0
    shape, point = np.nonzero(holds)
    shapely.prepare(shapes)
    holds[shape, point] = shapely.intersects_xy(shapes[shape], xy_px[point])
    holders = holds.sum(axis=0)

    distance_px = np.where(holds, 0.0, np.inf)
    shape, point = np.nonzero((off_box_px <= reach_px) & (holders == 0))
    distance_px[shape, point] = shapely.distance(shapes[shape], shapely.points(xy_px[point]))
    reached = distance_px.min(axis=0) <= reach_px

    labels = np.array([part.label for part in parts], dtype=object)[distance_px.argmin(axis=0)]
    stages = np.select([holders == 1, holders > 1, reached], ["only", "smallest", "nearest"], "none")
    return np.where(reached, labels, ""), stages


def stage_counts(assigned: pd.DataFrame) -> pd.DataFrame:
    """Each category's fixations by stage."""
    counts = assigned.groupby(["category", "part_stage"]).size().unstack(fill_value=0)
    counts = counts.reindex(columns=list(STAGES), fill_value=0).rename_axis(columns=None)
    counts.insert(0, "fixations", counts.sum(axis=1))
    return counts.reset_index()

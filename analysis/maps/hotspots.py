"""The peaks of a category's marginalised map, and the groups that they make (§VI)."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import ndimage

from sketchgaze.analysis.parts.assign import assign_to_contours
from sketchgaze.stimuli.contours import Contours

SHARE_OF_PEAK = 0.7
CENTRAL_RADIUS = 0.15
"""In fractions of the stimulus's width and height."""
# Maps have an SD of 1 before they are averaged, so anything lower is rounding.
_FLAT = 1e-6


def hotspot_tables(
    marginals: Mapping[str, np.ndarray], fixations: pd.DataFrame, contours: Mapping[str, Contours]
) -> dict[str, pd.DataFrame]:
    found = {category: find_hotspots(marginal) for category, marginal in marginals.items()}
    hotspots = pd.DataFrame(
        [
            (category, rank, x, y, value, value / spots[0, 2])
            for category, spots in found.items()
            for rank, (x, y, value) in enumerate(spots, 1)
        ],
        columns=["category", "rank", "x", "y", "value", "share_of_peak"],
    )
    groups = [(category, _group(spots), len(spots)) for category, spots in found.items()]
    return {
        "hotspots": _with_parts(hotspots, fixations, contours),
        "category_groups": pd.DataFrame(groups, columns=["category", "group", "hotspots"]),
    }


def find_hotspots(marginal: np.ndarray) -> np.ndarray:
    """(hotspots, 3): x, y and height of each local maximum that reaches `SHARE_OF_PEAK`, the highest first."""
    high = marginal >= max(SHARE_OF_PEAK * marginal.max(), _FLAT)
    # Touching maxima are equally high: they are one peak that lies between pixels.
    peaks, _ = ndimage.label(high & (marginal == ndimage.maximum_filter(marginal, 3)), np.ones((3, 3)))
    rows, columns = np.nonzero(peaks)
    peak, (height, width) = peaks[rows, columns] - 1, marginal.shape
    values = (columns + 0.5) / width, (rows + 0.5) / height, marginal[rows, columns]
    found = np.column_stack([np.bincount(peak, value) / np.bincount(peak) for value in values])
    return found[np.argsort(-found[:, 2], kind="stable")]


def _group(hotspots: np.ndarray) -> str:
    if len(hotspots) != 1:
        return "multiple" if len(hotspots) else "none"
    return "central" if np.hypot(*hotspots[0, :2] - 0.5) <= CENTRAL_RADIUS else "off-centre"


def _with_parts(hotspots: pd.DataFrame, fixations: pd.DataFrame, contours: Mapping[str, Contours]) -> pd.DataFrame:
    """A hotspot is assigned, like a fixation, on each of its category's contoured sketches; the commonest part wins."""
    outlined = fixations[fixations["stimulus"].isin([name for name, found in contours.items() if found.parts])]
    if outlined.empty or hotspots.empty:
        return hotspots.assign(part="", part_share=np.nan)
    spots = hotspots.reset_index(names="hotspot").merge(outlined.drop_duplicates("stimulus"), on="category")
    spots = spots.assign(x_px=spots["x"] * spots["stimulus_width_px"], y_px=spots["y"] * spots["stimulus_height_px"])
    assigned = assign_to_contours(spots.assign(part=""), contours)
    shares = assigned.groupby("hotspot")["part"].value_counts(normalize=True).reset_index(name="part_share")
    named = shares[shares["part"] != ""].sort_values(["part_share", "part"], ascending=[False, True])
    return hotspots.join(named.drop_duplicates("hotspot").set_index("hotspot")).fillna({"part": ""})

"""Each category's map, marginalised map and sketch (§VI)."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd
from PIL import Image

from sketchgaze.analysis.findings import POOLED, Findings
from sketchgaze.analysis.maps.density import category_maps
from sketchgaze.analysis.maps.hotspots import SHARE_OF_PEAK, hotspot_tables
from sketchgaze.analysis.maps.viewings import Viewings, check_categories
from sketchgaze.stimuli.contours import Contours
from sketchgaze.stimuli.thumbnails import Thumbnails

_LONG_SIDE_PX = (128, 256)


def map_size(gaze: Viewings) -> tuple[int, int]:
    """Width and height of the drawn maps: the median stimulus's shape, with 2 px to a σ if the limits allow."""
    size_px = np.median(gaze.size_px, axis=0)
    long_side = np.clip(2 / np.median(gaze.sigma.min(axis=1)), *_LONG_SIDE_PX)
    width, height = np.maximum(np.round(size_px * long_side / size_px.max()), 1)
    return int(width), int(height)


def maps_and_hotspots(
    gaze: Viewings, size_px: tuple[int, int], fixations: pd.DataFrame, contours: Mapping[str, Contours]
) -> Findings:
    check_categories(gaze)
    maps = dict(zip(gaze.categories, category_maps(gaze, size_px), strict=True))
    arrays = {f"category_map/{category}": image.astype(np.float32) for category, image in maps.items()}
    if len(maps) < 2:
        reason = "There is only one category, and a marginalised map is a difference from the others."
        return Findings(arrays=arrays, left_out={"marginalised maps and hotspots": reason})
    mean = sum(maps.values()) / len(maps)
    for image in maps.values():
        image -= mean
    arrays |= {f"marginal_map/{category}": image.astype(np.float32) for category, image in maps.items()}
    return Findings(hotspot_tables(maps, fixations, contours), arrays, facts={"hotspot_share_of_peak": SHARE_OF_PEAK})


def category_sketches(fixations: pd.DataFrame, images: Thumbnails, size_px: tuple[int, int]) -> Findings:
    """The mean ink of the images that each regime showed of each category."""
    if not images.paths:
        reason = "There is no image of these stimuli. Name their folder with --stimuli."
        return Findings(left_out={"category sketches": reason})
    sketches: dict[str, set[str]] = {}
    for category, name, regime in fixations[["category", "stimulus", "regime"]].drop_duplicates().to_numpy():
        sketches.setdefault(name, set()).update(f"{each}/category_sketch/{category}" for each in (regime, POOLED))
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(size_px[::-1], np.uint32))
    counts = Counter[str]()
    for name in sorted(sketches.keys() & images.paths.keys()):
        gray = np.asarray(images[name].convert("L").resize(size_px, Image.Resampling.BOX))
        for sketch in sorted(sketches[name]):
            totals[sketch] += gray
            counts[sketch] += 1
    missing = sorted(sketches.keys() - images.paths.keys())
    return Findings(
        arrays={name: (1 - total / (255 * counts[name])).astype(np.float32) for name, total in totals.items()},
        notes=[
            f"The category sketches lack {len(missing):,} stimuli that have no image, such as {name!r}."
            for name in missing[:1]
        ],
    )

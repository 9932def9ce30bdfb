"""Each category's map, marginalised map, hotspots and sketch (§VI)."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.fixation_table import included_fixations
from sketchgaze.analysis.findings import POOLED, Findings, Unsupported, attempt, levels_of
from sketchgaze.analysis.maps.counts import counts, duration_and_count
from sketchgaze.analysis.maps.density import category_maps
from sketchgaze.analysis.maps.hotspots import PERMUTATIONS, SHARE_OF_PEAK, HotspotTest, find_hotspots, group_of
from sketchgaze.analysis.maps.viewings import Viewings, analyse_levels, check_categories, to_viewings
from sketchgaze.analysis.parts.assign import assign_to_contours
from sketchgaze.stimuli.catalogue import Stimulus
from sketchgaze.stimuli.contours import Contours, contours_of
from sketchgaze.stimuli.images import ink_of
from sketchgaze.stimuli.thumbnails import Thumbnails

_LONG_SIDE_PX = (128, 256)
SIGNIFICANT = 0.05


def map_findings(
    fixations: pd.DataFrame,
    catalogue: Mapping[str, Stimulus],
    *,
    by: str = "regime",
    sigma_deg: float = 1.0,
    seed: int = 0,
    images: Thumbnails | None = None,
) -> Findings:
    """Counts, the correlation of duration with count, category maps and sketches, hotspots and their groups.

    `fixations` is a fixation table with a column `px_per_degree`, and `catalogue` has its stimuli's images and
    contours, or is empty. Results are for each level of the variable `by`, and for `all`. `sigma_deg` is the SD of a
    fixation's Gaussian in degrees, and `seed` seeds the permutations. `images` are thumbnails already in memory.
    """
    fixations = included_fixations(fixations)
    shown = fixations.drop_duplicates("stimulus")
    size_px, contours = _map_size(to_viewings(fixations, sigma_deg)), contours_of(shown["stimulus"], catalogue)

    def analyse(viewings: Viewings) -> Findings:
        rows = fixations[fixations["viewing"].isin(viewings.number)]
        correlation = attempt("correlation of duration with count", duration_and_count, viewings, rows, seed)
        maps = attempt("category maps", _maps_and_hotspots, viewings, size_px, rows, contours, seed)
        return Findings.joined([counts(viewings, rows), correlation, maps])

    maps = analyse_levels("maps", fixations, by, sigma_deg, analyse)
    images = images or Thumbnails(catalogue, set(shown["stimulus"])).wait()
    return Findings.joined([maps, attempt("category sketches", _category_sketches, fixations, by, images, size_px)])


def _map_size(viewings: Viewings) -> tuple[int, int]:
    """Width and height of the drawn maps: the median stimulus's shape, with 2 px to a σ if the limits allow."""
    size_px = np.median(viewings.size_px, axis=0)
    long_side = np.clip(2 / np.median(viewings.sigma.min(axis=1)), *_LONG_SIDE_PX)
    width, height = np.maximum(np.round(size_px * long_side / size_px.max()), 1)
    return int(width), int(height)


def _maps_and_hotspots(
    viewings: Viewings, size_px: tuple[int, int], fixations: pd.DataFrame, contours: Mapping[str, Contours], seed: int
) -> Findings:
    check_categories(viewings)
    maps = dict(zip(viewings.categories, category_maps(viewings, size_px), strict=True))
    arrays = {f"category_map/{category}": image.astype(np.float32) for category, image in maps.items()}
    if len(maps) < 2:
        reason = "There is only one category, and a marginalised map is a difference from the others."
        return Findings(arrays=arrays, left_out={"marginalised maps and hotspots": reason})
    mean = sum(maps.values()) / len(maps)
    test, hotspots, groups = HotspotTest(viewings, seed), [], []
    for number, (category, image) in enumerate(maps.items()):
        arrays[f"marginal_map/{category}"] = (image - mean).astype(np.float32)
        spots = find_hotspots(image - mean)
        p = np.array([test.p(number, x, y) for x, y, _ in spots])
        hotspots += [(category, rank + 1, *spot, spot[2] / spots[0, 2], p[rank]) for rank, spot in enumerate(spots)]
        significant = spots[p <= SIGNIFICANT]
        groups.append((category, group_of(significant), len(significant)))
    table = pd.DataFrame(hotspots, columns=["category", "rank", "x", "y", "value", "share_of_peak", "p"])
    tables = {
        "hotspots": _with_parts(table, fixations, contours),
        "category_groups": pd.DataFrame(groups, columns=["category", "group", "hotspots"]),
    }
    return Findings(
        tables, arrays, facts={"hotspot_share_of_peak": SHARE_OF_PEAK, "hotspot_permutations": PERMUTATIONS}
    )


def _category_sketches(fixations: pd.DataFrame, by: str, images: Thumbnails, size_px: tuple[int, int]) -> Findings:
    """The mean ink of the images of each category that were shown at each level, in colour if any has it."""
    if not images.paths:
        raise Unsupported("There is no image of these stimuli. Name their folder with `stimuli=`.")
    levels = levels_of(fixations, by) | {POOLED: fixations}
    found, shown_at = Findings(), {level: set(rows["stimulus"].unique()) for level, rows in levels.items()}
    for category, shown in fixations.drop_duplicates("stimulus").groupby("category")["stimulus"]:
        totals: dict[str, np.ndarray] = {}
        names = [name for name in shown if name in images.paths]
        for name in names:
            ink = np.atleast_3d(ink_of(images[name], size_px))
            totals |= {level: totals.get(level, 0) + ink for level, stimuli in shown_at.items() if name in stimuli}
        for level, total in totals.items():
            mean = total / len(shown_at[level].intersection(names))
            found.arrays[f"{level}/category_sketch/{category}"] = mean if mean.shape[2] == 3 else mean[..., 0]
    if missing := shown_at[POOLED] - images.paths.keys():
        found.notes.append(
            f"The category sketches lack {len(missing):,} stimuli that have no image, such as {min(missing)!r}."
        )
    return found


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

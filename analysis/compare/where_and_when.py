"""How two levels differ over the stimulus, over time and in the direction of saccades."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from sketchgaze.analysis.compare.contrasts import KEYS, Contrast, for_each_contrast, mean_of, typed_table
from sketchgaze.analysis.compare.viewing_data import ViewingData
from sketchgaze.analysis.findings import Findings, Unsupported, attempt
from sketchgaze.analysis.maps.density import gaussians
from sketchgaze.analysis.stats.clusters import Clusters, cluster_test
from sketchgaze.analysis.stats.crossed import difference
from sketchgaze.analysis.stats.design import Design
from sketchgaze.analysis.stats.holm import holm

MAP_CELLS = 24
"""Along the longer side of a typical stimulus."""
PARTS_OVER_TIME = 6
DIRECTIONS = 8
_EVENT_BINS = 12  # A viewing has few fixations, so their bins are wider than those of looking and of the pupil.
_TIME_CLUSTERS = KEYS | {"measure": str, "from_ms": float, "to_ms": float, "estimate": float, "p": float}
_MAP_CLUSTERS = KEYS | {"cluster": int, "x": float, "y": float, "area_share": float, "estimate": float, "p": float}

Binned = tuple[np.ndarray, np.ndarray]
"""The edges of the bins in ms, and the values as (viewings, bins)."""


@dataclass(frozen=True)
class Course:
    name: str
    unit: str
    words: str
    of: Callable[[ViewingData], Binned]


def _by_onset(data: ViewingData, events: pd.DataFrame, column: str) -> Binned:
    """The mean of the events that begin in each bin."""
    edges_ms = data.bin_edges_ms(_EVENT_BINS)
    bins = edges_ms.searchsorted(events["onset_ms"], "right") - 1
    means = events[column].groupby([events["row"], bins]).mean().unstack()
    return edges_ms, means.reindex(index=range(len(data)), columns=range(len(edges_ms) - 1)).to_numpy(float)


def _looking_at(part: str, data: ViewingData) -> Binned:
    """The share of each bin that is spent on the part."""
    edges_ms, looks = data.bin_edges_ms(), data.fixations[data.fixations["part"] == part]
    so_far_ms = np.clip(edges_ms - looks[["onset_ms"]].to_numpy(), 0, looks[["duration_ms"]].to_numpy())
    shown_ms = np.diff(np.minimum(edges_ms, data.ends_ms[:, None]))
    timed = ~np.isnan(data.sums(data.fixations, data.fixations["onset_ms"] + data.fixations["duration_ms"]))
    known = (shown_ms > 0) & (data.parts[part] & timed)[:, None]
    return edges_ms, data.sums(looks, np.diff(so_far_ms)) / np.where(known, shown_ms, np.nan)


COURSES = (
    Course(
        "mean_duration_ms",
        "ms",
        "fixation duration",
        lambda data: _by_onset(data, data.fixations[~data.fixations["clipped"]], "duration_ms"),
    ),
    Course(
        "saccade_amplitude_deg", "°", "saccade amplitude", lambda data: _by_onset(data, data.saccades, "amplitude_deg")
    ),
    Course("pupil_change", "", "change in pupil size", lambda data: (data.bin_edges_ms(), data.pupil[:, 1:])),
)


def courses_of(data: ViewingData) -> list[Course]:
    parts = list(data.parts)[:PARTS_OVER_TIME]
    return [*COURSES, *(Course(f"looking_at_{p}", "share", f"looking at {p}", partial(_looking_at, p)) for p in parts)]


def time_findings(contrasts: Sequence[Contrast], seed: int) -> Findings:
    data, by = contrasts[0].data, contrasts[0].by
    data.bin_edges_ms()  # Without times, one reason serves for all courses.
    courses = courses_of(data)
    found = [attempt(f"time course of {one.name} ({by})", _course_findings, one, contrasts, seed) for one in courses]
    return _adjusted(Findings.joined(found), "time_clusters", sum(len(one.arrays) for one in found))


def _course_findings(course: Course, contrasts: Sequence[Contrast], seed: int) -> Findings:
    edges_ms, values = course.of(contrasts[0].data)
    designs, arrays, rows = _designs(contrasts, values), {}, []
    for contrast, design in designs.items():
        clusters = cluster_test(values, design, seed)
        arrays[f"{contrast.by}/{contrast.level}/{course.name}_difference"] = clusters.difference
        for (bins,), row in _described(clusters):
            span = {"from_ms": edges_ms[bins.min()], "to_ms": edges_ms[bins.max() + 1]}
            rows.append(contrast.keys | {"measure": course.name} | span | row)
    places = {"measure": course.name, "time_ms": (edges_ms[:-1] + edges_ms[1:]) / 2}
    tables = {
        "time_course": _level_means(designs, values, places),
        "time_clusters": typed_table(rows, _TIME_CLUSTERS),
    }
    return Findings(tables, arrays)


def place_findings(contrasts: Sequence[Contrast], sigma_deg: float, seed: int) -> Findings:
    maps, arrays, rows = viewing_maps(contrasts[0].data, sigma_deg), dict[str, np.ndarray](), []
    designs = _designs(contrasts, maps[:, 0, 0])
    for contrast, design in designs.items():
        clusters, name = cluster_test(maps, design, seed), f"{contrast.by}/{contrast.level}"
        arrays |= {f"{name}/difference_map": clusters.difference, f"{name}/map_clusters": clusters.labels}
        for number, (cells, row) in enumerate(_described(clusters), 1):
            peak = np.abs(clusters.difference[cells]).argmax()
            y, x = ((axis[peak] + 0.5) / side for axis, side in zip(cells, maps.shape[1:], strict=True))
            place = {"cluster": number, "x": x, "y": y, "area_share": len(cells[0]) / clusters.labels.size}
            rows.append(contrast.keys | place | row | {"estimate": clusters.difference[cells].sum()})
    table = typed_table(rows, _MAP_CLUSTERS)
    return _adjusted(Findings({"map_clusters": table}, arrays), "map_clusters", len(designs))


@np.errstate(invalid="ignore")
def viewing_maps(data: ViewingData, sigma_deg: float) -> np.ndarray:
    """(viewings, rows, columns): the share of each viewing's looking time in each cell of its stimulus."""
    fixations = data.fixations
    size_px = fixations[["stimulus_width_px", "stimulus_height_px"]].to_numpy(float)
    typical_px = np.median(size_px, axis=0)
    cells = np.maximum(np.round(MAP_CELLS * typical_px / typical_px.max()), 1).astype(int)
    xy = fixations[["x_px", "y_px"]].to_numpy() / size_px
    # A Gaussian much narrower than a cell would fall between their centres.
    sigma = np.maximum(sigma_deg * fixations[["px_per_degree"]].to_numpy() / size_px, 0.5 / cells)
    bells = (gaussians(xy[:, axis], sigma[:, axis], (np.arange(side) + 0.5) / side) for axis, side in enumerate(cells))
    across, down = (bell / bell.sum(axis=1, keepdims=True) for bell in bells)
    weight = fixations["duration_ms"].to_numpy() if fixations["duration_ms"].notna().all() else np.ones(len(xy))
    maps = np.empty((len(data), *cells[::-1]), np.float32)
    for row, heights in enumerate(down.T):
        maps[:, row] = data.sums(fixations, (weight * heights)[:, None] * across)
    maps /= maps.sum(axis=(1, 2), keepdims=True)
    return maps


def direction_findings(contrasts: Sequence[Contrast]) -> Findings:
    """Each level's share of saccades in each direction. `p_adjusted` is against the reference, over all directions."""
    data = contrasts[0].data
    moved = data.saccades[(data.saccades["amplitude_deg"] > 0) & data.saccades["direction_deg"].notna()]
    sector = (moved["direction_deg"] * DIRECTIONS / 360).round() % DIRECTIONS
    shares = np.column_stack([data.means(moved, sector == number) for number in range(DIRECTIONS)])
    designs = _designs(contrasts, shares)
    table = _level_means(designs, shares, {"direction_deg": np.arange(DIRECTIONS) * 360 / DIRECTIONS})
    p = np.concatenate([np.full(DIRECTIONS, np.nan), *(difference(shares, design).p for design in designs.values())])
    return Findings({"saccade_directions": table.assign(p_adjusted=holm(p))})


def _designs(contrasts: Sequence[Contrast], values: np.ndarray) -> dict[Contrast, Design]:
    """Of the contrasts that have one."""
    designs, reason = for_each_contrast(contrasts, lambda contrast: contrast.design(values))
    if not designs:
        raise Unsupported(reason)
    return designs


def _level_means(designs: dict[Contrast, Design], values: np.ndarray, places: dict[str, object]) -> pd.DataFrame:
    """The reference and then each level, over the viewings that are compared."""
    first = next(iter(designs))
    rows = {first.reference: np.unique(np.concatenate([one.rows[~one.is_level] for one in designs.values()]))}
    rows |= {contrast.level: design.rows[design.is_level] for contrast, design in designs.items()}
    frames = []
    for level, own in rows.items():
        found = mean_of(first.data, values, own)
        numbers = {"mean": found.value, "ci_low": found.ci_low, "ci_high": found.ci_high}
        frames.append(pd.DataFrame({"by": first.by, "level": level} | places | numbers))
    return pd.concat(frames, ignore_index=True)


def _described(clusters: Clusters) -> list[tuple[tuple[np.ndarray, ...], dict[str, float]]]:
    """Each cluster's places, with its mean difference and its p."""
    places = [np.nonzero(clusters.labels == number + 1) for number in range(len(clusters.p))]
    return [
        (own, {"estimate": clusters.difference[own].mean(), "p": p}) for own, p in zip(places, clusters.p, strict=True)
    ]


def _adjusted(findings: Findings, table: str, tests: int) -> Findings:
    """A cluster's p allows for the search within its test. `p_adjusted` allows for all the tests too (Bonferroni)."""
    if table in findings.tables:
        findings.tables[table]["p_adjusted"] = np.minimum(findings.tables[table]["p"] * tests, 1)
    return findings

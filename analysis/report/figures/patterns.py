"""The levels of a variable over the stimulus, over time and by the direction of saccades."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from sketchgaze.analysis.report.compared import ALPHA, Compared, factor_of, quoted, with_unit
from sketchgaze.analysis.report.elements import Figure
from sketchgaze.analysis.report.figures.axis import Axis, round_ticks
from sketchgaze.analysis.report.figures.canvas import Canvas, Drawing, Symbol
from sketchgaze.analysis.report.figures.differences import level_legend, level_symbols
from sketchgaze.analysis.report.figures.fonts import shortened, width_mm
from sketchgaze.analysis.report.figures.pixels import DIVERGING, Mosaic, colour_bar, coloured
from sketchgaze.analysis.report.results import Results, records
from sketchgaze.analysis.report.style import BLACK, COLUMN_MM, LINE, MUTED, PAGE_MM, SMALL_PT, TEXT_PT, WHITE
from sketchgaze.files import safe_name
from sketchgaze.wording import whole

DIRECTIONS = dict(
    zip(
        np.arange(0.0, 360, 45),
        ("right", "up and right", "up", "up and left", "left", "down and left", "down", "down and right"),
        strict=True,
    )
)
_INTERVAL = ["mean", "ci_low", "ci_high"]
_CELL_PX = 16
_PLOT_MM, _BAR_MM = 26.0, 1.2
_RADIUS_MM = 27.0


def difference_maps(results: Results, variable: Compared) -> Iterator[Figure]:
    clusters, maps = variable.tables.get("map_clusters"), {}
    for level in variable.levels:
        if (difference := results.array(variable.by, level, "difference_map")) is not None:
            clear = (
                [] if clusters is None else clusters.loc[clusters["clear"] & (clusters["level"] == level), "cluster"]
            )
            labels = results.array(variable.by, level, "map_clusters")
            title = f"{quoted(level)} minus {quoted(variable.reference)}"
            maps[title] = difference, np.where(np.isin(labels, clear), labels, 0)
    looking = "looking time" if results.fixations["duration_ms"].notna().all() else "fixations"
    draw = partial(_maps, maps, looking, _sample(variable))
    yield Figure(
        f"difference_map_{safe_name(variable.by)}", f"Difference map by {variable.by}", ("map_clusters",), draw
    )


def _maps(maps: dict[str, tuple[np.ndarray, np.ndarray]], looking: str, sample: str) -> Drawing:
    """Each map has the difference in every cell, and the number of the clear cluster there or 0."""
    canvas, columns = Canvas(COLUMN_MM if len(maps) == 1 else PAGE_MM), min(len(maps), 3)
    pitch, shape = (canvas.width_mm - 1) / columns, next(iter(maps.values()))[0].shape
    cell_mm = min((pitch - 2) / shape[1], 62 / shape[0])
    mosaic, outlines = Mosaic(_CELL_PX / cell_mm), []
    # The scale spans at least three times a cell's even share, so that slight differences stay pale.
    largest = max(3 / math.prod(shape), *(np.nanmax(np.abs(difference)) for difference, _ in maps.values()))
    limit = round_ticks([0, 100 * largest], 5)[-1]
    for place, (title, (difference, clusters)) in enumerate(maps.items()):
        left, top = 1 + place % columns * pitch, 5 + place // columns * (shape[0] * cell_mm + 6)
        title = shortened(title, pitch - 27, TEXT_PT) + ("" if clusters.any() else ": no clear cluster")
        canvas.text(left, top - 2.2, title, TEXT_PT)
        picture = coloured(100 * difference / limit / 2 + 0.5, DIVERGING).repeat(_CELL_PX, 0).repeat(_CELL_PX, 1)
        corner = mosaic.add(picture, left, top)[:2]
        outlines += list(corner + cell_mm * _edges(clusters))
    mosaic.draw(canvas)
    canvas.lines(outlines, BLACK, 0.9, zorder=3, capstyle="round")
    ticks = [f"−{limit:g}", "0", f"{limit:g}"]
    canvas.height_mm = colour_bar(
        canvas, DIVERGING, 4, top + shape[0] * cell_mm + 3, ticks, "Percentage points in a cell"
    )
    caption = (
        f"The difference in the share of a viewing's {looking} in each cell, with all stimuli scaled to one frame. "
        "Red is more for the level named first. "
        + (
            f"Outlines mark the clear clusters (adjusted p ≤ {ALPHA}); colour elsewhere may be noise."
            if outlines
            else "No cluster is clear, so all of the colour may be noise."
        )
    )
    return canvas, f"{caption} {sample}"


def _edges(clusters: np.ndarray) -> np.ndarray:
    """(edges, 2, 2): the ends, as x and y in cells, of each side at which a cluster stops."""
    padded = np.pad(clusters, 1)
    across = np.argwhere(np.diff(padded, axis=0)[:, 1:-1])[:, None, ::-1] + [(0, 0), (1, 0)]
    upright = np.argwhere(np.diff(padded, axis=1)[1:-1])[:, None, ::-1] + [(0, 0), (0, 1)]
    return np.concatenate([across, upright])


def time_courses(results: Results, variable: Compared) -> Iterator[Figure]:
    if "time_course" in variable.tables:
        clusters = variable.tables.get("time_clusters", pd.DataFrame(columns=["measure", "level", "clear"]))
        titles = {name: (with_unit(*each), factor_of(each[1])) for name, each in results.facts["time_courses"].items()}
        symbols, clear = level_symbols(variable.reference, variable.levels), clusters[clusters["clear"].astype(bool)]
        draw = partial(_courses, variable.tables["time_course"], clear, titles, symbols, _sample(variable))
        name, title = f"time_courses_{safe_name(variable.by)}", f"Time courses by {variable.by}"
        yield Figure(name, title, ("time_course", "time_clusters"), draw)


def _courses(
    courses: pd.DataFrame,
    clusters: pd.DataFrame,
    titles: dict[str, tuple[str, int]],
    symbols: dict[str, Symbol],
    sample: str,
) -> Drawing:
    """`titles` has each measure's title, and the factor that its values are shown by."""
    names, canvas = list(courses["measure"].unique()), Canvas(PAGE_MM)
    columns = 2 if len(names) in (1, 2, 4) else 3
    bar = {"Bar above a plot: clear difference": Symbol(MUTED, "")} if len(clusters) else {}
    first, pitch, bars_mm = level_legend(canvas, symbols, bar) + 1, PAGE_MM / columns, _BAR_MM * (len(symbols) - 1)
    for place, name in enumerate(names):
        left, top = place % columns * pitch + 10, first + place // columns * (_PLOT_MM + bars_mm + 14)
        rows, (title, factor) = courses[courses["measure"] == name], titles[name]
        canvas.text(left - 9, top + 1.5, shortened(title, pitch - 3, TEXT_PT), TEXT_PT)
        values = factor * _in_frame(rows[_INTERVAL], factor > 1)
        time = Axis(left, left + pitch - 15, round_ticks(rows["time_ms"], 4))
        size = Axis(top + 4.5 + bars_mm + _PLOT_MM, top + 4.5 + bars_mm, round_ticks(values, 4))
        time.draw_across(canvas, size.start_mm)
        size.draw_upright(canvas, left)
        canvas.text(time.middle_mm, size.start_mm + 5.6, "Time from the onset (ms)", ha="center")
        for level, own in rows.groupby("level", sort=False):
            _course(canvas, time.at(own["time_ms"]), size.at(values.loc[own.index]), symbols[str(level)])
        for row in records(clusters[clusters["measure"] == name]):
            y = top + 2.8 + _BAR_MM * list(symbols).index(row.level)
            start, end = np.clip(time.at([row.from_ms, row.to_ms]), time.start_mm, time.end_mm)
            canvas.boxes([(start, y - 0.4, end, y + 0.4)], symbols[row.level].colour)
    canvas.height_mm = size.start_mm + 8
    caption = "Lines are means, and bands are each bin's 95% interval over participants and stimuli, cut if very wide. "
    caption += (
        f"A bar above a plot marks a cluster in which that level differs clearly from {quoted(next(iter(symbols)))} "
        f"(adjusted p ≤ {ALPHA})."
        if len(clusters)
        else "No cluster is clear, so any gap between the lines may be noise."
    )
    if "mean_duration_ms" in names:
        caption += " Durations may fall in the last bins, where only short fixations end in time to count."
    if any(titles[name][1] > 1 for name in names):
        caption += " Saccades, and fixations that do not count, are on no part."
    if "pupil_change" in names:
        caption += " The pupil is in the tracker's unit; gaze position and brightness also move it."
    return canvas, f"{caption} {sample}"


def _in_frame(values: pd.DataFrame, shares: bool) -> pd.DataFrame:
    """A bin with few viewings has an interval so wide that it would flatten the rest, and so is cut."""
    usual = (values["ci_high"] - values["ci_low"]).median()
    values = values.clip(values["mean"].min() - usual, values["mean"].max() + usual)
    return values.clip(0, 1) if shares else values


def _course(canvas: Canvas, x: np.ndarray, y: np.ndarray, symbol: Symbol) -> None:
    """`y` has a row for each bin: the mean and the ends of its interval. An empty bin leaves a gap."""

    def runs(known: np.ndarray) -> list[np.ndarray]:
        bins = np.flatnonzero(known)
        return [run for run in np.split(bins, np.flatnonzero(np.diff(bins) > 1) + 1) if len(run) > 1]

    bands = [
        np.column_stack([np.r_[x[run], x[run[::-1]]], np.r_[y[run, 1], y[run[::-1], 2]]])
        for run in runs(np.isfinite(y).all(axis=1))
    ]
    canvas.areas(bands, symbol.colour, opacity=0.16)
    canvas.lines(
        [np.column_stack([x[run], y[run, 0]]) for run in runs(np.isfinite(y[:, 0]))], symbol.colour, 0.8, zorder=3
    )
    canvas.marks(x, y[:, 0], symbol, 1.5)


def saccade_directions(results: Results, variable: Compared) -> Iterator[Figure]:
    symbols = level_symbols(variable.reference, variable.levels)
    draw = partial(_rose, variable.tables["saccade_directions"], symbols, _sample(variable))
    name, title = f"saccade_directions_{safe_name(variable.by)}", f"Saccade directions by {variable.by}"
    yield Figure(name, title, ("saccade_directions",), draw)


def _rose(shares: pd.DataFrame, symbols: dict[str, Symbol], sample: str) -> Drawing:
    canvas = Canvas(COLUMN_MM)
    centre = complex(COLUMN_MM / 2, level_legend(canvas, symbols) + _RADIUS_MM + 5)
    radius = Axis(0, _RADIUS_MM, round_ticks(100 * np.append(shares[_INTERVAL].clip(0, 1), 0), 5))

    def points(radius_mm: np.ndarray | float, direction_deg: np.ndarray | float) -> np.ndarray:
        places = centre + radius_mm * np.exp(-1j * np.radians(direction_deg))
        return np.stack([np.real(places), np.imag(places)], axis=-1)

    rings = [points(at, np.linspace(0, 360, 73)) for at in radius.at(radius.ticks[1:])]
    canvas.lines(rings + [points(np.array([0, _RADIUS_MM]), direction) for direction in DIRECTIONS], LINE, 0.4)
    for at, label in radius.labels()[1:]:
        x, y = points(at + 1.3, 67.5)
        half_mm = width_mm(f"{label}%", SMALL_PT) / 2 + 0.2
        canvas.boxes([(x - half_mm, y - 1.1, x + half_mm, y + 1)], WHITE, zorder=2)
        canvas.text(x, y, f"{label}%", colour=MUTED, ha="center")
    for direction, words in list(DIRECTIONS.items())[::2]:
        x, y = points(_RADIUS_MM + (2.5 if direction % 180 else 5), direction)
        canvas.text(x, y, words.capitalize(), TEXT_PT, ha="center")
    for place, (level, own) in enumerate(shares.groupby("level", sort=False)):
        # Each level is turned a little, so that its intervals do not hide the others'.
        symbol, direction = symbols[str(level)], own["direction_deg"].to_numpy() + 3 * (place - (len(symbols) - 1) / 2)
        ends = points(radius.at(100 * own[_INTERVAL].clip(0, 1)), direction[:, None])
        canvas.lines([np.vstack([ends[:, 0], ends[:1, 0]])], symbol.colour, 0.4)
        canvas.lines(ends[np.isfinite(ends).all(axis=(1, 2)), 1:], symbol.colour, 0.9, zorder=3)
        canvas.marks(ends[:, 0, 0], ends[:, 0, 1], symbol, 2.6)
        for x, y in points(_RADIUS_MM + 1.2, direction[own["clear"]] + 6):
            canvas.text(x, y, "*", TEXT_PT + 2, symbol.colour, ha="center")
    canvas.height_mm = centre.imag + _RADIUS_MM + 5
    caption = (
        "The share of a viewing's saccades in each sector of 45°, with 95% intervals over participants and stimuli."
    )
    if shares["clear"].any():
        caption += f" A star marks a clear difference from {quoted(next(iter(symbols)))} (adjusted p ≤ {ALPHA})."
    return canvas, f"{caption} {sample}"


def _sample(variable: Compared) -> str:
    people, stimuli = variable.rows[["participants", "stimuli"]].max()
    return f"n = up to {whole(people)} participants and {whole(stimuli)} stimuli."

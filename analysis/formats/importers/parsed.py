"""What the reader of a format is given, and what it hands over before an eye is chosen and times are checked."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sketchgaze.analysis.formats.importers.options import ImportOptions
from sketchgaze.analysis.session.model import Detail, table
from sketchgaze.errors import InputError
from sketchgaze.stimuli.geometry import Floats, Geometry
from sketchgaze.tables.layout import Header, letters, quote_list
from sketchgaze.tables.lines import first_bytes, first_lines

NUMBER = r"-?\d{1,9}(?:\.\d+)?"
_NO_POSITION = 9_999_999  # ioHub writes this for a missing value, and an EyeLink 100,000,000.
_KINDS = {"fixation": "fixation", "visual intake": "fixation", "saccade": "saccade", "blink": "blink"}
_NOTHING_SHOWN = ("", "-", "No media", "NoImage", "Eyetracker Calibration")


class Source:
    """A file to read: its first bytes, the lines in them, and what the user says of it."""

    def __init__(self, path: Path | str, options: ImportOptions) -> None:
        self.path, self.options = Path(path), options
        self.start = first_bytes(self.path)
        self.head = first_lines(self.start)

    def column(self, header: Header, role: str, *patterns: str) -> int | None:
        """The place of the column that the user named for `role`, else of the one that `patterns` find."""
        if (name := self.options.columns.get(role)) is None:
            return header.place(*patterns)
        if (at := header.place(letters(name))) is None:
            present = quote_list(header.names, 60)
            raise InputError(f"{self.path} has no column {name!r} for `columns=` {role}. It has {present}.")
        return at


class EyeSamples(NamedTuple):
    x: Floats
    y: Floats
    pupil: Floats


@dataclass(eq=False)
class Parsed:
    source_format: str
    tracker: str
    time_ms: Floats = field(default_factory=lambda: np.empty(0))
    gaze: dict[str, EyeSamples] = field(default_factory=dict)
    """By eye: left, right, or the only entry: both (combined by the tracker) or unknown."""
    first_eye_chosen: bool = False
    position_unit: str | None = "px"
    """None where the file does not say."""
    rate_hz: float | None = None
    geometry: Geometry = field(default_factory=Geometry)
    messages: pd.DataFrame = field(default_factory=lambda: table("messages"))
    events: pd.DataFrame = field(default_factory=lambda: table("tracker_events"))
    calibrations: dict[str, pd.DataFrame] = field(default_factory=dict)
    """By eye."""
    blocks: pd.DataFrame | None = None
    """None where the file does not mark them: a pause then starts a new one."""
    trials: pd.DataFrame | None = None
    """None where the file has no table of them."""
    shown: pd.DataFrame | None = None
    """What the samples' own columns say was on the screen: `onset_ms`, `offset_ms` and other columns of trials."""
    clocks: pd.DataFrame = field(default_factory=lambda: table("clocks"))
    tracker_time_ms: Floats | None = None
    participant: str = ""
    regime: str = ""
    pilot: bool = False
    complete: bool = True
    details: dict[str, Detail] = field(default_factory=dict)


def gaze(x: ArrayLike, y: ArrayLike, pupil: ArrayLike | None = None, lost: ArrayLike = False) -> EyeSamples:
    """One eye's samples. A position is missing where `lost` or where half of it is; so is a pupil of no size."""
    xs, ys = np.asarray(x, float), np.asarray(y, float)
    missing = np.asarray(lost, bool) | ~(np.abs(xs) < _NO_POSITION) | ~(np.abs(ys) < _NO_POSITION)
    sizes = np.full(len(xs), np.nan) if pupil is None else np.asarray(pupil, float)
    return EyeSamples(
        np.where(missing, np.nan, xs),
        np.where(missing, np.nan, ys),
        np.where((sizes > 0) & (sizes < _NO_POSITION), sizes, np.nan),
    )


def as_written(x: ArrayLike, y: ArrayLike, pupil: ArrayLike | None, lost: ArrayLike = False) -> EyeSamples:
    """`gaze` for a format that is no vendor's, whose pupil sizes may be on any scale."""
    position = gaze(x, y, lost=lost)
    return position if pupil is None else position._replace(pupil=np.asarray(pupil, float))


def messages(time_ms: ArrayLike, texts: Iterable[str], **more: ArrayLike) -> pd.DataFrame:
    """The vendor's messages, in order of time."""
    frame = table("messages", {"time_ms": np.asarray(time_ms, float), "kind": "tracker", "text": list(texts), **more})
    return frame.dropna(subset="time_ms").sort_values("time_ms", kind="stable", ignore_index=True)


def spans(time_ms: Floats, labels: ArrayLike) -> pd.DataFrame:
    """`start_ms`, `end_ms` and `label` of each run of samples with the same label."""
    values = pd.Series(labels).reset_index(drop=True)
    codes = pd.factorize(values)[0]
    first = np.flatnonzero(np.diff(codes, prepend=-2))
    last = np.append(first[1:], len(codes))[: len(first)] - 1
    return pd.DataFrame({"start_ms": time_ms[first], "end_ms": time_ms[last], "label": values[first].to_numpy()})


def shown_by(time_ms: Floats, columns: pd.DataFrame) -> pd.DataFrame | None:
    """A row for each run of samples with one `stimulus` and `trial`, with the run's first value of each column."""
    keys = [name for name in ("stimulus", "trial") if name in columns]
    if not keys or not len(columns):
        return None
    first = np.flatnonzero(np.diff(sum(run_numbers(columns[key]) for key in keys), prepend=0))
    last = np.append(first[1:], len(columns)) - 1
    runs = columns.iloc[first].assign(onset_ms=time_ms[first], offset_ms=time_ms[last])
    return runs[~runs[keys[0]].isin(_NOTHING_SHOWN)].drop(columns="trial", errors="ignore").reset_index(drop=True)


def events_of(kinds: pd.Series, numbers: ArrayLike, time_ms: Floats, eye: str, position: EyeSamples) -> pd.DataFrame:
    """The tracker's events, from the kind of event that each sample is part of and that event's number."""
    codes, names = pd.factorize(kinds)
    columns = {"kind": codes, "n": np.asarray(numbers), "t": time_ms, "x": position.x, "y": position.y}
    grouped = pd.DataFrame(columns, copy=False).groupby(["kind", "n"], sort=False)
    events = grouped.agg(onset_ms=("t", "min"), offset_ms=("t", "max"), x_px=("x", "mean"), y_px=("y", "mean"))
    events = events.reset_index().drop(columns="n").assign(eye=eye)
    events["kind"] = [_KINDS.get(names[code].lower()) for code in events["kind"]]
    events = events.dropna(subset="kind")
    events.loc[events["kind"] != "fixation", ["x_px", "y_px"]] = np.nan
    return table("tracker_events", events)


def run_numbers(labels: ArrayLike) -> np.ndarray:
    return np.cumsum(np.diff(pd.factorize(pd.Series(labels))[0], prepend=-2) != 0)


def selected(path: Path, names: Iterable[str], select: str | None) -> str:
    """Which of the recordings in a file to read."""
    found = list(dict.fromkeys(names))
    if len(found) == 1 or select in found:
        return select if select in found else found[0]
    raise InputError(f"{path} holds {len(found)} recordings: {quote_list(found)}. Name one with `select=`.")

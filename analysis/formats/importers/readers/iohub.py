"""PsychoPy's ioHub data store. Positions are in the experiment's units, from the screen's centre with y up."""

import re
from collections.abc import Mapping
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sketchgaze.analysis.formats.importers.options import POSITION_UNITS
from sketchgaze.analysis.formats.importers.parsed import EyeSamples, Parsed, Source, gaze, messages
from sketchgaze.analysis.formats.importers.screen import stated_geometry
from sketchgaze.analysis.formats.importers.timing import in_ms
from sketchgaze.analysis.session.model import table
from sketchgaze.errors import InputError, notice
from sketchgaze.tables.lines import MAX_LINES

ROOT = "data_collection"
_EYES = {21: "left", 22: "right"}
_EVENTS = {"FixationEndEvent": "fixation", "SaccadeEndEvent": "saccade", "BlinkEndEvent": "blink"}
_SCREEN = re.compile(r"Size \(pixels\): [\[(](\d{1,5})L?, *(\d{1,5})L?[\])], CoordType: (\w+)")
_ONLY_PIXELS = 100  # No screen is this many degrees or cm from its centre.
_SAMPLE = ("gaze_x", "gaze_y", "pupil_measure1")


def recognises(source: Source) -> bool:
    if not source.start.startswith(b"\x89HDF"):
        return False
    try:
        with h5py.File(source.path, "r") as file:
            return ROOT in file
    except (OSError, RuntimeError, LookupError) as error:
        raise InputError(f"{source.path} is a damaged HDF5 file ({error}). Restore it from a backup.") from None


def read(source: Source) -> Parsed:
    try:
        with h5py.File(source.path, "r") as file:
            return _read(source, file[ROOT])
    except InputError:
        raise
    except (OSError, LookupError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{source.path} is a damaged ioHub file ({error}). Copy it again from its source.") from None


def _read(source: Source, root: h5py.Group) -> Parsed:
    path, session = source.path, _session(source, root)

    def rows(name: str, *columns: str) -> pd.DataFrame:
        frame = _table(path, root, f"events/{name}", "session_id", "filter_id", "time", *columns)
        # Filters store their output beside the tracker's own samples.
        return frame[(frame["session_id"] == session) & ((frame["filter_id"] == 0) | ("Sample" not in name))]

    of_both = ["status", *(f"{eye}_{column}" for eye in _EYES.values() for column in _SAMPLE)]
    # A Gazepoint's samples have a table of their own, with the same columns.
    both = max((rows(f"eyetracker/{kind}SampleEvent", *of_both) for kind in ("BinocularEye", "Gazepoint")), key=len)
    one = rows("eyetracker/MonocularEyeSampleEvent", "status", "eye", *_SAMPLE)
    if both.empty and one.empty:
        raise InputError(f"{path} holds no eye-tracker samples. In the experiment, start the tracker's recording.")
    if len(both):  # The status has a digit for each eye, which is 0 while it is tracked.
        lost = {"left": both["status"] // 10 != 0, "right": both["status"] % 10 != 0}
        eyes = {eye: _gaze(both, f"{eye}_", lost[eye]) for eye in lost}
    else:
        names = one["eye"].map(_EYES).fillna("both")
        eyes = {eye: _gaze(one, "", (one["status"] != 0) | (names != eye)) for eye in sorted(set(names))}
    said = rows("experiment/MessageEvent", "msg_offset", "text")
    parsed = Parsed(
        "iohub_hdf5",
        "iohub",
        time_ms=in_ms((both if len(both) else one)["time"], "s"),
        gaze=eyes,
        messages=messages(in_ms(said["time"].astype(float) + said["msg_offset"], "s"), said["text"]),
        events=pd.concat(
            _events(rows(f"eyetracker/{name}", "eye", "duration", *_averages(kind)), kind)
            for name, kind in _EVENTS.items()
        ),
        trials=_conditions(path, root, session, source.options.columns),
    )
    if match := _SCREEN.search("\n".join(said["text"])):
        parsed.geometry = stated_geometry((int(match[1]), int(match[2])))
    parsed.position_unit = source.options.position_unit or _unit(path, match[3] if match else "", eyes)
    return parsed


def _table(path: Path, root: h5py.Group, name: str, *columns: str) -> pd.DataFrame:
    if name not in root or not len(root[name]):
        return pd.DataFrame({column: [] for column in columns})
    if len(root[name]) > MAX_LINES:
        raise InputError(f"{path} has more than the limit of {MAX_LINES:,} rows in {name}. Record shorter sessions.")
    rows = root[name].fields(list(columns))[:]
    return pd.DataFrame({column: _decoded(rows[column]) for column in columns})


def _decoded(values: np.ndarray) -> ArrayLike:
    return [text.decode(errors="backslashreplace") for text in values] if values.dtype.kind == "S" else values


def _session(source: Source, root: h5py.Group) -> int:
    sessions = _table(source.path, root, "session_meta_data", "session_id", "code")
    names = sessions["code" if sessions["code"].is_unique else "session_id"].astype(str)
    return int(sessions["session_id"][names == source.selected(names)].iloc[0]) if len(sessions) else 0


def _gaze(rows: pd.DataFrame, prefix: str, lost: pd.Series) -> EyeSamples:
    return gaze(*(rows[prefix + column] for column in _SAMPLE), lost)  # type: ignore[call-arg]


def _averages(kind: str) -> tuple[str, ...]:
    return ("average_gaze_x", "average_gaze_y") if kind == "fixation" else ()


def _events(rows: pd.DataFrame, kind: str) -> pd.DataFrame:
    end_ms = in_ms(rows["time"], "s")
    columns = {"onset_ms": end_ms - in_ms(rows["duration"], "s"), "offset_ms": end_ms}
    if kind == "fixation":
        columns["x_px"], columns["y_px"], _ = gaze(*(rows[name] for name in _averages(kind)))
    return table("tracker_events", {**columns, "kind": kind, "eye": [_EYES.get(eye, "both") for eye in rows["eye"]]})


def _conditions(path: Path, root: h5py.Group, session: int, columns: Mapping[str, str]) -> pd.DataFrame | None:
    """Trials from the table of condition variables, if the user says which of them is the stimulus."""
    if "stimulus" not in columns:
        return None
    wanted = {role: columns[role] for role in ("stimulus", "category") if role in columns}
    for name, dataset in root.get("condition_variables", {}).items():
        names = {column.casefold(): column for column in dataset.dtype.names}
        needed = ["session_id", "trial_start", "trial_end", *(column.casefold() for column in wanted.values())]
        if set(needed) <= set(names):
            rows = _table(path, root, f"condition_variables/{name}", *(names[column] for column in needed))
            rows.columns = ["session", "onset_ms", "offset_ms", *wanted]
            rows[["onset_ms", "offset_ms"]] = in_ms(rows[["onset_ms", "offset_ms"]], "s")
            return rows[rows.pop("session") == session].astype(dict.fromkeys(wanted, str))
    return None


def _unit(path: Path, stated: str, eyes: dict[str, EyeSamples]) -> str | None:
    if stated in POSITION_UNITS:
        return stated
    distances = np.concatenate([np.fmax(np.abs(eye.x), np.abs(eye.y)) for eye in eyes.values()])
    if np.count_nonzero(distances > _ONLY_PIXELS) > 0.1 * np.count_nonzero(distances >= 0):
        notice(f"{path} does not name its units. Only PsychoPy's pix fits its values; `position_unit=` chooses.")
        return "pix"
    return None

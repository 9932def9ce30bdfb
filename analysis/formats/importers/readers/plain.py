"""Plain sample tables: `time_ms, x_px, y_px`, optional `pupil`, or the columns that the user names."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from sketchgaze.analysis.formats.importers.options import MS_PER_UNIT
from sketchgaze.analysis.formats.importers.parsed import EyeSamples, Parsed, Source, as_written, shown_by, spans
from sketchgaze.analysis.formats.importers.timing import in_ms, time_unit
from sketchgaze.errors import InputError
from sketchgaze.tables import read_table
from sketchgaze.tables.cells import place_in, to_flags
from sketchgaze.tables.layout import MissingColumnsError, column_key, find_header

_OTHER = ("other_x_px", "other_y_px", "other_pupil")
_FLAGS = ("pilot", "zero_is_gaze")
_LABELS = ("trial", "stimulus", "category")


def recognises(source: Source) -> bool:
    return {"x", "y"} <= set(source.options.columns) or bool(find_header(source.head, "timems", "xpx", "ypx"))


def read(source: Source) -> Parsed:
    path, options = source.path, source.options
    names = {"time": "time_ms", "x": "x_px", "y": "y_px", "pupil": "pupil"} | dict(options.columns)
    time, x, y, pupil = (names[role] for role in ("time", "x", "y", "pupil"))
    required = list(dict.fromkeys([time, x, y, *options.columns.values()]))
    numbers = (time, x, y, pupil, "tracker_time_ms", "recording_block", *_OTHER)
    try:
        rows = read_table(path, required, numbers=numbers, texts=_FLAGS, by_line=True, keep_whole=True)
    except MissingColumnsError as error:
        raise InputError(
            f"{error} Or name them, as in `columns=` time=NAME, and likewise x and y. "
            "It is none of the trackers' formats that sketchgaze reads."
        ) from None
    complete = not rows.attrs.pop("cut", False)
    participant = ""
    if "participant" in names and len(rows):
        participant = source.selected(rows[names["participant"]].unique())
        rows = rows[rows[names["participant"]] == participant]
    if (untimed := rows[time].isna()).any():
        raise InputError(f"{path}, line {untimed.idxmax()}: {time} is empty. Fill it in, or delete the row.")

    stated = tuple(unit for unit in MS_PER_UNIT if re.search(rf"(^|_){unit}$", column_key(time)))
    time_ms = in_ms(rows[time], time_unit(source, time, rows[time], stated))
    flags = {name for name in rows.filter(_FLAGS) if to_flags(rows[name], place_in(path, rows.index)).any()}
    eyes = {"unknown": _gaze(rows, x, y, pupil, flags)}
    if options.position_unit is None:
        _refuse_fractions(path, eyes["unknown"])
    if _OTHER[0] in rows and _OTHER[1] in rows:
        eyes["other"] = _gaze(rows, *_OTHER, flags)
    labels = pd.DataFrame({role: rows[names[role]].astype(str) for role in _LABELS if role in names})
    return Parsed(
        "sample_table",
        "unknown",
        time_ms=time_ms,
        tracker_time_ms=rows["tracker_time_ms"].to_numpy() if "tracker_time_ms" in rows else None,
        gaze=eyes,
        first_eye_chosen=True,
        blocks=spans(time_ms, rows["recording_block"]) if "recording_block" in rows else None,
        shown=shown_by(time_ms, labels),
        participant=participant,
        pilot="pilot" in flags,
        complete=complete,
    )


def _gaze(rows: pd.DataFrame, x: str, y: str, pupil: str, flags: set[str]) -> EyeSamples:
    # Our export marks a recording in which the tracker really gave (0, 0).
    lost = (rows[x] == 0) & (rows[y] == 0) & ("zero_is_gaze" not in flags)
    return as_written(rows[x], rows[y], rows.get(pupil), lost)


def _refuse_fractions(path: Path, position: EyeSamples) -> None:
    tracked = np.count_nonzero(~np.isnan(position.x))
    if tracked >= 10 and np.count_nonzero((np.abs(position.x) < 2) & (np.abs(position.y) < 2)) > 0.95 * tracked:
        raise InputError(
            f"{path}: nearly all positions are within 2 of zero, which is unlike pixels. "
            "Say what they are with `position_unit=` fraction|norm|height|px."
        )

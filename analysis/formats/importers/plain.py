"""Plain sample tables: `time_ms, x_px, y_px`, optional `pupil`, or the columns that the user names."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from sketchgaze.analysis.formats.importers.options import MS_PER_UNIT, ImportOptions
from sketchgaze.analysis.formats.importers.parsed import EyeSamples, Parsed, as_written, selected, shown_by, spans
from sketchgaze.analysis.formats.importers.timing import in_ms, time_unit
from sketchgaze.errors import InputError
from sketchgaze.tables import read_table
from sketchgaze.tables.layout import column_key, find_header

_OTHER = ("other_x_px", "other_y_px", "other_pupil")
_LABELS = ("participant", "trial", "stimulus", "category")


def read_sample_table(path: Path, options: ImportOptions) -> Parsed:
    names = {"time": "time_ms", "x": "x_px", "y": "y_px", "pupil": "pupil"} | dict(options.columns)
    time, x, y, pupil = (names[role] for role in ("time", "x", "y", "pupil"))
    required = list(dict.fromkeys([time, x, y, *options.columns.values()]))
    try:
        find_header(path, required, required)
    except InputError as error:
        if "no column" not in str(error):
            raise
        raise InputError(
            f"{error} Or name them, as in --column time=NAME --column x=NAME --column y=NAME. "
            "It is none of the trackers' formats that sketchgaze reads."
        ) from None
    numbers = (time, x, y, pupil, "tracker_time_ms", "recording_block", *_OTHER)
    rows = read_table(path, required, numbers=numbers, texts=["pilot", "zero_is_gaze"], by_line=True, keep_whole=True)
    participant = ""
    if "participant" in names and len(rows):
        participant = selected(path, rows[names["participant"]].unique(), options.select)
        rows = rows[rows[names["participant"]] == participant]
    if (untimed := rows[time].isna()).any():
        raise InputError(f"{path}, line {untimed.idxmax()}: {time} is empty. Fill it in, or delete the row.")

    stated = tuple(unit for unit in MS_PER_UNIT if re.search(rf"(^|_){unit}$", column_key(time)))
    time_ms = in_ms(rows[time], time_unit(path, time, rows[time], stated, options.time_unit))
    eyes = {"unknown": _gaze(rows, x, y, pupil)}
    if options.position_unit is None:
        _refuse_fractions(path, eyes["unknown"])
    if _OTHER[0] in rows and _OTHER[1] in rows:
        eyes["other"] = _gaze(rows, *_OTHER)
    labels = pd.DataFrame({role: rows[names[role]].astype(str) for role in _LABELS[1:] if role in names})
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
        pilot=_says(rows, "pilot"),
    )


def _gaze(rows: pd.DataFrame, x: str, y: str, pupil: str) -> EyeSamples:
    # Our export marks a recording in which the tracker really gave (0, 0).
    lost = (rows[x] == 0) & (rows[y] == 0) & (not _says(rows, "zero_is_gaze"))
    return as_written(rows[x], rows[y], rows.get(pupil), lost)


def _says(rows: pd.DataFrame, flag: str) -> bool:
    return flag in rows and any(text.lower() in ("true", "1", "yes") for text in rows[flag].unique())


def _refuse_fractions(path: Path, position: EyeSamples) -> None:
    tracked = np.count_nonzero(~np.isnan(position.x))
    if tracked >= 10 and np.count_nonzero((np.abs(position.x) < 2) & (np.abs(position.y) < 2)) > 0.95 * tracked:
        raise InputError(
            f"{path}: nearly all positions are within 2 of zero, which is unlike pixels. "
            "Say what they are with --position-unit fraction|norm|height|px."
        )

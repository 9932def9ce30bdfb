"""Fixation reports of Data Viewer and BeGaze: a row for each fixation, in columns that the user chose."""

from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from sketchgaze.analysis.formats.importers.parsed import Source
from sketchgaze.analysis.formats.importers.readers.vendor_text import Places, Rows, to_frame
from sketchgaze.analysis.formats.importers.stimuli import USUAL_NAMES
from sketchgaze.analysis.formats.importers.timing import in_ms
from sketchgaze.errors import InputError, notice
from sketchgaze.tables.cells import place_in, to_numbers
from sketchgaze.tables.layout import Header, find_header, quote_cell

_BEGAZE_X = "(fixation|visualintake)?position{}(px)?"
_NUMBERS = {
    "x": ("currentfixx", _BEGAZE_X.format("x")),
    "y": ("currentfixy", _BEGAZE_X.format("y")),
    "time": ("currentfixstart", "(event|fixation)start(trialtime)?ms"),
    "end": ("currentfixend", "(event|fixation)end(trialtime)?ms"),
    "duration": ("currentfixduration", "(event|fixation)durationms"),
    "index": ("currentfixindex",),
}
_TEXTS = {
    "participant": ("recordingsessionlabel", "datafile", "participant", "subject"),
    "trial": ("trialindex", "triallabel", "trial"),
    "stimulus": USUAL_NAMES,
    "category": (),
    "regime": ("regime",),
    "eye": ("eyeused", "eyelr"),
}
_EMPTY = (".", "-", "UNDEFINEDnull")
_FIXATION = ("Fixation", "Visual Intake")


def recognises(source: Source) -> Header | None:
    head = source.head
    return find_header(head, "currentfix.*") or find_header(head, "(event|fixation)(start(trialtime)?|duration)ms")


def read(source: Source) -> NoReturn:
    raise InputError(
        f"{source.path} is a fixation report, with neither samples nor a clock for a session. Make a fixation table "
        "of it, which `analyze` reads, with `sketchgaze import FILE --out FIXATIONS.csv`."
    )


def read_report(source: Source) -> pd.DataFrame:
    """`viewing` (a number for each trial), `x`, `y`, `duration_ms`, `onset_ms` and the labels, by line."""
    path, options, header = source.path, source.options, recognises(source)
    assert header
    # In BeGaze, Category is the kind of event.
    category = "kind" if header.place("currentfix.*") is None else "category"
    numbers, texts = source.places(header, _NUMBERS), source.places(header, _TEXTS | {category: ("category",)})
    if "x" not in numbers or "y" not in numbers:
        raise InputError(
            f"{path} has no fixation positions. Export it again with CURRENT_FIX_X and CURRENT_FIX_Y (Data Viewer) "
            "or Fixation Position (BeGaze), or name them with `columns=` x=NAME `columns=` y=NAME."
        )
    rows = _read_rows(path, header, numbers, texts)
    if (empty := rows["x"].isna() | rows["y"].isna()).any():
        notice(f"{path}: {empty.sum()} rows hold no position, and are left out.")
    rows = _one_eye(path, rows[~empty], options.eye)
    times = rows.reindex(columns=["time", "end", "duration"])
    durations = times["duration"].fillna(times["end"] - times["time"])
    unit = options.time_unit or "ms"
    return rows.assign(
        viewing=_viewings(path, rows), onset_ms=in_ms(times["time"], unit), duration_ms=in_ms(durations, unit)
    )


def _read_rows(path: Path, header: Header, numbers: Places, texts: Places) -> pd.DataFrame:
    """People open reports in spreadsheets, so their numbers are read as those of any saved table."""
    places = {**numbers, **texts}
    parts = []
    for cells in Rows(path, header):
        if "kind" in places:
            cells = cells.where(np.any([cells.equal(places["kind"], kind) for kind in _FIXATION], axis=0))
        if (short := cells.counts <= max(places.values())).any():
            raise InputError(
                f"{cells.locate(short.argmax())}: fewer cells than the header has. Complete the row, or delete it."
            )
        parts.append(to_frame(cells, {}, places).set_axis(cells.line_numbers))
    rows = pd.concat(parts).replace(list(_EMPTY), "")
    named = {header.names[at]: role for role, at in numbers.items()}
    columns = {name: rows[role] for name, role in named.items()}
    values = to_numbers(columns, place_in(path, rows.index), header.separator)
    return rows.assign(**{role: values[name] for name, role in named.items()})


def _one_eye(path: Path, rows: pd.DataFrame, wanted: str | None) -> pd.DataFrame:
    """Of a participant with both eyes in one trial, the eye with more fixations. Others have only one to give."""
    if "eye" not in rows or rows.empty:
        return rows
    eyes = rows["eye"].str.lower().str[:1]
    if wanted:
        if (other := eyes == {"left": "r", "right": "l"}[wanted]).all():
            raise InputError(f"{path} has no fixations of the {wanted} eye. Leave `eye=` out.")
        if other.any():
            notice(f"{path}: {other.sum()} fixations are not of the {wanted} eye, and are left out.")
        return rows[~other]
    people = rows.get("participant", pd.Series("", rows.index))
    binocular = eyes.groupby([people, *(rows[name] for name in rows.filter(["trial", "stimulus"]))]).transform(
        "nunique"
    )
    other = (binocular > 1) & (eyes != eyes.groupby(people).transform(lambda eye: eye.mode().iloc[0]))
    if other.any():
        notice(f"{path} holds both eyes. Using each participant's eye with more fixations; `eye=` chooses.")
    return rows[~other]


def _viewings(path: Path, rows: pd.DataFrame) -> np.ndarray:
    """Without a column for the trial, one begins wherever the fixations' times or numbers start again."""
    for role in rows.filter(["participant", "trial"]):
        if (blank := rows[role] == "").any() and not blank.all():
            raise InputError(f"{path}, line {blank.idxmax()}: the {role} is empty. Fill it in, or delete the row.")
    if "trial" not in rows or (rows["trial"] == "").all():
        labels = rows.filter(["participant", "stimulus", "regime"])
        begins = (labels != labels.shift()).any(axis=1) | (rows.filter(["time", "index"]).diff() <= 0).any(axis=1)
        return begins.cumsum().to_numpy()
    trials = rows.groupby(list(rows.filter(["participant", "trial"])), sort=False)
    for role in rows.filter(["stimulus", "category", "regime"]):
        first = trials[role].transform("first")
        if (differs := rows[role].str.normalize("NFC") != first.str.normalize("NFC")).any():
            line = differs.idxmax()
            raise InputError(
                f"{path}, line {line}: the {role} is {quote_cell(rows[role][line])}, "
                f"but {quote_cell(first[line])} earlier in the same trial. Spell them alike, or name the column "
                "that tells trials apart with `columns=` trial=NAME."
            )
    return trials.ngroup().to_numpy()

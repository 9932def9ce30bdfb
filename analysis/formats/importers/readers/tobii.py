"""Tobii's data exports: Pro Lab, Studio 3, and the All-Data file of earlier Studios."""

import re

import numpy as np
import pandas as pd

from sketchgaze.analysis.formats.importers.parsed import EyeSamples, Parsed, Source, gaze, messages, shown_by, spans
from sketchgaze.analysis.formats.importers.readers.vendor_text import Rows
from sketchgaze.analysis.formats.importers.screen import stated_geometry
from sketchgaze.analysis.formats.importers.timing import in_ms, time_unit
from sketchgaze.analysis.session.model import table
from sketchgaze.errors import InputError
from sketchgaze.stimuli.geometry import Floats, Geometry
from sketchgaze.tables.layout import Header, find_header

_TIME = r"(recording)?timestamp(ms|\w{1,4}s)?"
_PX = "(dacspx|adcspx|px)?"  # Not the same columns in mm, or in the media's own coordinates.
_NUMBERS = {
    "time": (f"recording{_TIME}", _TIME),
    **{f"{e}_{c}": (f"gazepoint({e}{c}|{c}{e}){_PX}",) for e in ("left", "right") for c in "xy"},
    **{f"both_{c}": (f"gazepoint{c}{_PX}",) for c in "xy"},
    **{f"{e}_pupil": (f"pupil(diameter)?{e}(mm)?",) for e in ("left", "right")},
    "both_pupil": ("pupildiameterfiltered(mm)?",),
    "fine_time": ("microsecondtimestamp",),
    "number": ("eyemovementtypeindex", "fixationindex"),
    **{f"fixation_{c}": (f"fixationpoint{c}{_PX}",) for c in "xy"},
    "left_px": (f"(presentedmediaposition|mediapos)x{_PX}",),
    "top_px": (f"(presentedmediaposition|mediapos)y{_PX}",),
    **{f"{side}_px": (f"(presented)?media{side}{_PX}",) for side in ("width", "height")},
    **{f"screen_{side}": (f"recordingresolution{side}(px)?",) for side in ("width", "height")},
    "accuracy_deg": ("averagevalidationaccuracydegrees", "averagecalibrationaccuracydegrees"),
}
_TEXTS = {
    **{f"{eye}_validity": (f"validity{eye}",) for eye in ("left", "right")},
    "participant": ("participantname",),
    "stimulus": ("presentedmedianame", "presentedstimulusname", "medianame", "stimuliname"),
    "sensor": ("sensor",),
    "tracker_time": ("eyetrackertimestamp.*",),
    "recording": ("recordingname",),
    "resolution": ("recordingresolution",),
    "movement": ("eyemovementtype", "gazeeventtype"),
    "event": ("event", "studioevent"),
    "event_value": ("eventvalue", "studioeventdata", "descriptor"),
    "external": ("externalevent",),
    "external_value": ("externaleventvalue",),
    "key": ("keypressevent",),
    "mouse": ("mouseevent",),
}
_MESSAGES = ("event", "external", "key", "mouse")
_VALID = ("Valid", "valid", "VALID", "0", "0.0", "0,0")  # pandas writes a column with gaps with decimals.
_GOOD_DEG = 1.0


def recognises(source: Source) -> Header | None:
    return find_header(source.head, "gazepoint.*", _TIME) or find_header(source.head, "recordingtimestamp.*")


def read(source: Source) -> Parsed:
    header = recognises(source)
    assert header
    numbers = source.places(header, _NUMBERS)
    eyes = [eye for eye in ("left", "right", "both") if f"{eye}_x" in numbers and f"{eye}_y" in numbers]
    if not eyes or "time" not in numbers:
        raise InputError(
            f"{source.path} lacks a timestamp or a gaze point in pixels of the screen. Export it again with Recording "
            "timestamp and with Gaze point in DACS or ADCS pixels."
        )
    reader = Rows(source.path, header)
    rows = _one_recording(source, reader.read(numbers, source.places(header, _TEXTS)))
    said, is_sample = rows[(rows.filter(_MESSAGES) != "").any(axis=1)], _is_sample(rows).to_numpy()
    # A column at a time, so that a long recording is not held twice.
    kept = rows.filter([*_NUMBERS, "left_validity", "right_validity", "resolution", "movement", "stimulus"]).columns
    rows = pd.DataFrame({name: rows.pop(name).array[is_sample] for name in kept}, copy=False)
    # Without a unit in its name the column is in ms or µs, by version. Only one gives a rate that a Tobii has.
    name = header.names[numbers["time"]]
    possible = ("ms",) if "ms" in name else ("us",) if re.search(r"s[\])]$", name) else ("ms", "us")
    unit = time_unit(source, name, rows["time"], possible)
    time_ms = _finest_ms(rows, unit)
    parsed = Parsed(
        "tobii",
        "tobii",
        time_ms=time_ms,
        gaze={eye: _gaze(rows, eye) for eye in eyes if eye != "both" or len(eyes) == 1},
        geometry=_geometry(source.head[: header.line - 1], rows),
        messages=_messages(said, unit),
        calibrations=dict.fromkeys([*eyes, "either"], _calibration(rows)),
        blocks=spans(time_ms, np.zeros(len(time_ms))),
        shown=shown_by(time_ms, rows.filter(["stimulus", "left_px", "top_px", "width_px", "height_px"])),
        complete=not reader.lines.cut,
    )
    if "movement" in rows or "number" in rows:  # Studio's FixationIndex numbers the fixations alone.
        kinds = rows["movement"] if "movement" in rows else rows["number"].notna().map({True: "fixation", False: ""})
        has_points = "fixation_x" in rows and "fixation_y" in rows
        position = gaze(rows["fixation_x"], rows["fixation_y"]) if has_points else _gaze(rows, eyes[-1])
        parsed.add_events("both", kinds, time_ms, position, rows.get("number", np.nan))
    return parsed


def _one_recording(source: Source, rows: pd.DataFrame) -> pd.DataFrame:
    names = rows.filter(["participant", "recording"])
    recordings = names[(names != "").all(axis=1)].drop_duplicates()
    if names.empty or len(recordings) < 2:
        return rows
    column = next((name for name in names if recordings[name].is_unique), None)
    labels = names[column] if column else names["participant"] + "/" + names["recording"]
    return rows[labels == source.selected(labels[recordings.index])]


def _is_sample(rows: pd.DataFrame) -> pd.Series:
    if "sensor" in rows:
        return rows["sensor"].str.lower() == "eye tracker"
    for marks in (rows.filter(like="_validity"), rows.filter(["tracker_time"])):
        if len(marks.columns):
            return (marks != "").any(axis=1)
    return (rows.filter(_MESSAGES) == "").all(axis=1)


def _finest_ms(samples: pd.DataFrame, unit: str) -> Floats:
    time_ms = in_ms(samples["time"], unit)
    fine_ms = in_ms(samples["fine_time"], "us") if "fine_time" in samples else time_ms
    return fine_ms if (np.abs(fine_ms - time_ms) <= 1).all() else time_ms


def _gaze(samples: pd.DataFrame, eye: str) -> EyeSamples:
    validity = samples.filter(like="_validity" if eye == "both" else f"{eye}_validity")
    x, y = samples[f"{eye}_x"], samples[f"{eye}_y"]
    # Studio writes minus the screen's size for a lost eye, or zeros for the two together.
    unmarked = ((x == 0) & (y == 0)) | ((x <= -640) & (y <= -480))
    lost = ~validity.isin(_VALID).any(axis=1) if len(validity.columns) else unmarked
    return gaze(x, y, samples.get(f"{eye}_pupil"), lost)


def _geometry(above: list[str], samples: pd.DataFrame) -> Geometry:
    if "screen_width" in samples and "screen_height" in samples:
        return stated_geometry((samples["screen_width"].max(), samples["screen_height"].max()))
    texts = [*samples.get("resolution", [])[:1], *(line for line in above if "resolution" in line.lower())]
    match = re.search(r"(\d{1,5}) ?x ?(\d{1,5})", " ".join(texts))
    return stated_geometry(tuple(map(float, match.groups())) if match else ())


def _messages(rows: pd.DataFrame, unit: str) -> pd.DataFrame:
    times, texts = [], []
    for name in rows.filter(_MESSAGES):
        said = rows[rows[name] != ""]
        times += said["time"].tolist()
        texts += (said[name] + " " + said.get(f"{name}_value", "")).str.strip().tolist()
    return messages(in_ms(times, unit), texts)


def _calibration(samples: pd.DataFrame) -> pd.DataFrame:
    if "accuracy_deg" not in samples or np.isnan(error_deg := samples["accuracy_deg"].max()):
        return table("calibrations")
    attempt = {"attempt": 1, "kind": "calibration", "accepted": True, "mean_error_deg": error_deg}
    return table("calibrations", [attempt | {"outcome": "good" if error_deg <= _GOOD_DEG else "poor"}])

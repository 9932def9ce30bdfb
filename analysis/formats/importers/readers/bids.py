"""BIDS eye tracking: a table with no header for each eye, described by the JSON files beside and above it."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sketchgaze.analysis.formats.importers.options import ImportOptions
from sketchgaze.analysis.formats.importers.parsed import EyeSamples, Parsed, Source, as_written, messages, spans
from sketchgaze.analysis.formats.importers.readers.vendor_text import Rows
from sketchgaze.analysis.formats.importers.screen import stated_geometry
from sketchgaze.analysis.formats.importers.timing import in_ms, time_unit
from sketchgaze.analysis.formats.importers.trials import read_trial_columns
from sketchgaze.analysis.session.model import table
from sketchgaze.errors import InputError, notice
from sketchgaze.stimuli.geometry import Floats, Geometry
from sketchgaze.tables.layout import Header

Meta = dict[str, Any]
_MAX_JSON_BYTES = 10_000_000
_TIME_UNITS = {"s": "s", "sec": "s", "second": "s", "ms": "ms", "millisecond": "ms", "ns": "ns", "nanosecond": "ns"}
_TIME_UNITS |= dict.fromkeys(("us", "µs", "μs", "microsecond"), "us")
_COLUMNS = {
    "time": ["(eye)?timestamp"],
    "x": ["(eye1)?xcoordinate"],
    "y": ["(eye1)?ycoordinate"],
    "pupil": ["(eye1)?pupilsize"],
    "tracker_time": ["trackertimestamp"],
    "block": ["recordingblock"],
}
_ORIGINS = {("top", "left"): "px", ("bottom", "left"): "px-up"}


def recognises(source: Source) -> bool:
    """No header, but a row that starts with numbers. Further columns may hold anything."""
    return bool(re.match(r"(?i)(?:(?:-?[\d.]+(?:e[-+]?\d+)?|n/a|nan)(?:\t|$)){2}", source.head[0]))


def read(source: Source) -> Parsed:
    try:
        return _read(source)
    except InputError:
        raise
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        raise InputError(f"{source.path}: its JSON files break BIDS ({error!r}). Run the BIDS validator.") from None


def _read(source: Source) -> Parsed:
    path, options = source.path, source.options
    meta = _sidecar(path, _stem(path))
    if "Columns" not in meta:
        raise InputError(
            f"{path} has no header row. If it is BIDS, put {_stem(path)}.json, which names its Columns, beside it. "
            "Otherwise add a header with time_ms, x_px and y_px."
        )
    rows, cut = _samples(source, meta)
    rate_hz = float(meta.get("SamplingFrequency", 0))
    if "time" in rows:
        known = _stated_unit(meta, "timestamp")
        # The sidecar's rate leaves no doubt about a unit that it does not name.
        possible = (known,) if known else ("ms", "s", "us", "ns") if rate_hz > 0 else ()
        unit = time_unit(source, "timestamp", rows["time"], possible)
        time_ms = in_ms(rows["time"], unit)
    elif rate_hz > 0:
        unit, time_ms = "s", np.arange(len(rows)) * 1000 / rate_hz
    else:
        raise InputError(f"{path} has neither timestamps nor a SamplingFrequency. Add that to its JSON file.")
    run = re.sub(r"(_recording-[^_]*)?_[^_]*$", "", _stem(path))
    screen = _sidecar(path, f"{run}_events").get("StimulusPresentation", {})
    eyes = {_eye(meta): as_written(rows["x"], rows["y"], rows.get("pupil"))} | _other_eye(path, meta, rows, options)
    entities = dict(part.split("-", 1) for part in run.split("_") if "-" in part)
    parsed = Parsed(
        "bids",
        str(meta.get("Manufacturer", "unknown")),
        time_ms=time_ms,
        tracker_time_ms=rows["tracker_time"].to_numpy() if "tracker_time" in rows else None,
        gaze=eyes,
        first_eye_chosen=True,
        position_unit=_position_unit(meta, screen),
        rate_hz=rate_hz if 0 < rate_hz < 1e5 else None,
        geometry=_geometry(screen),
        blocks=spans(time_ms, rows["block"]) if "block" in rows else None,
        participant=entities.get("sub", ""),
        pilot=meta.get("Pilot") is True,
        complete=not cut,
        details={"geometry_assumed": True} if screen.get("ScreenGeometryAssumed") is True else {},
    )
    if len(time_ms):
        zero_ms = time_ms[0] - float(meta.get("StartTime", 0)) * 1000
        parsed.trials = _trials(path.with_name(f"{run}_events.tsv"), zero_ms, time_ms, options)
        _add_physio_events(parsed, path.with_name(f"{_stem(path)}events.tsv.gz"), unit)
    return parsed


def _stated_unit(meta: Meta, column: str) -> str | None:
    stated = str(meta.get(column, {}).get("Units", "")).lower()
    return _TIME_UNITS.get(stated) or _TIME_UNITS.get(stated.removesuffix("s"))


def _stem(path: Path) -> str:
    return re.sub(r"(\.tsv)?(\.gz)?$", "", path.name, count=1, flags=re.IGNORECASE)


def _sidecar(path: Path, stem: str) -> Meta:
    """By the inheritance principle: a JSON file applies if its entities are among the file's, and the nearest wins."""
    *entities, suffix = stem.split("_")
    folders = list(path.absolute().parents[:4])  # Data type, session, subject, data set.
    root = next((n for n, folder in enumerate(folders) if (folder / "dataset_description.json").is_file()), 0)
    meta: Meta = {}
    for folder in reversed(folders[: root + 1]):
        for file in sorted(folder.glob("*.json"), key=lambda file: len(file.name)):
            *named, kind = file.stem.split("_")
            if kind == suffix and set(named) <= set(entities):
                meta |= _json(file)
    return meta


def _json(path: Path) -> Meta:
    if path.stat().st_size > _MAX_JSON_BYTES:
        raise InputError(f"{path} is larger than the limit of {_MAX_JSON_BYTES:,} bytes. Check that it is a sidecar.")
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Mend it.") from None


def _samples(source: Source, meta: Meta) -> tuple[pd.DataFrame, bool]:
    header = Header(0, "\t", list(meta["Columns"]))
    places = source.places(header, _COLUMNS)
    if "x" not in places or "y" not in places:
        raise InputError(f"{source.path} lists no x_coordinate and y_coordinate. Name them with `columns=` x=NAME.")
    reader = Rows(source.path, header)
    return reader.read(places, {}, timed=True), reader.lines.cut


def _eye(meta: Meta) -> str:
    eye = str(meta.get("RecordedEye")).lower()
    return {"left": "left", "right": "right", "cyclopean": "both"}.get(eye, "unknown")


def _other_eye(path: Path, meta: Meta, rows: pd.DataFrame, options: ImportOptions) -> dict[str, EyeSamples]:
    twin = path.with_name(re.sub(r"recording-eye([12])", lambda match: f"recording-eye{3 - int(match[1])}", path.name))
    if twin == path or not twin.is_file():
        return {}
    twin_meta = _sidecar(twin, _stem(twin))
    if {_eye(meta), _eye(twin_meta)} != {"left", "right"}:
        return {}
    other, _ = _samples(Source(twin, options), twin_meta)
    if not other.filter(["time"]).equals(rows.filter(["time"])):
        return {}
    return {_eye(twin_meta): as_written(other["x"], other["y"], other.get("pupil"))}


def _position_unit(meta: Meta, screen: Meta) -> str | None:
    """BIDS does not say which way y runs from an origin at the centre."""
    in_pixels = re.fullmatch(r"px|pix(el)?s?", str(meta.get("x_coordinate", {}).get("Units", "")).lower())
    on_screen = meta.get("SampleCoordinateSystem", "gaze-on-screen") == "gaze-on-screen"
    return _ORIGINS.get(tuple(screen.get("ScreenOrigin", ("top", "left")))) if in_pixels and on_screen else None


def _geometry(screen: Meta) -> Geometry:
    def numbers(name: str, scale: float) -> tuple[float, ...]:
        values = np.ravel(screen.get(name, [])).tolist()
        return tuple(round(value * scale, 6) for value in values if isinstance(value, int | float))

    distance_mm = numbers("ScreenDistance", 1000)  # One number, or the eye's x, y and z.
    return stated_geometry(numbers("ScreenResolution", 1), numbers("ScreenSize", 1000), *distance_mm[-1:])


def _trials(path: Path, zero_ms: float, time_ms: Floats, options: ImportOptions) -> pd.DataFrame | None:
    if not path.is_file():
        return None
    stimulus = options.columns.get("stimulus", "stim_file")
    category = options.columns.get("category", "category")
    rows = read_trial_columns(path, ["onset", "duration"], ["onset", "duration"], ["trial_type", stimulus, category])
    rows = rows.replace("n/a", "")
    if "trial_type" in rows and (rows["trial_type"] == "stimulus").any():
        rows = rows[rows["trial_type"] == "stimulus"]
    if stimulus in rows and ("stimulus" not in rows or "stimulus" in options.columns):
        rows = rows[rows[stimulus] != ""].assign(stimulus=lambda rows: rows[stimulus])
    if "onset_ms" not in rows or "offset_ms" not in rows:  # Our own export has both, exactly.
        onset_ms = zero_ms + rows["onset"] * 1000
        rows = rows.assign(onset_ms=onset_ms, offset_ms=onset_ms + rows["duration"] * 1000)
    rows = rows[rows["offset_ms"] > rows["onset_ms"]]
    if len(rows) and not ((rows["offset_ms"] > time_ms[0]) & (rows["onset_ms"] < time_ms[-1])).any():
        notice(
            f"{path}: no event falls within the samples, so none is taken as a trial. StartTime must be the first "
            "sample's time in seconds, on the clock of these onsets."
        )
        return None
    return rows.assign(category=rows.get(category, "")).filter(table("trials").columns)


def _add_physio_events(parsed: Parsed, path: Path, unit: str) -> None:
    if not path.is_file() or "Columns" not in (meta := _sidecar(path, _stem(path))):
        return
    header = Header(0, "\t", list(meta["Columns"]))
    numbers = header.places({"onset": ["onset"], "duration": ["duration"]})
    rows = Rows(path, header).read(numbers, header.places({"trialtype": ["trialtype"], "message": ["message"]}))
    onset_ms = in_ms(rows["onset"], unit)
    if meta.get("OnsetSource", meta.get("ForeignIndexColumn")) in (None, "n/a"):  # Onsets are then row numbers.
        within = np.clip(rows["onset"].to_numpy(), 0, len(parsed.time_ms) - 1)
        onset_ms = np.interp(within, np.arange(len(parsed.time_ms)), parsed.time_ms)
        onset_ms += (rows["onset"].to_numpy() - within) * 1000 / (parsed.rate_hz or np.inf)
    if "message" in rows:
        said = ~rows["message"].isin(("", "n/a")).to_numpy()
        parsed.messages = messages(onset_ms[said], rows["message"][said])
    if "trialtype" in rows and "duration" in rows:
        events = pd.DataFrame({"kind": rows["trialtype"], "eye": next(iter(parsed.gaze)), "onset_ms": onset_ms})
        events = events[events["kind"].isin(("fixation", "saccade", "blink"))]
        durations = rows["duration"][events.index]
        # BIDS asks for seconds, but its own example has the timestamps' unit. Seconds would then not fit in the file.
        fits = durations.sum() * 1000 <= 10 * np.ptp(parsed.time_ms)
        duration_unit = _stated_unit(meta, "duration") or ("s" if fits else unit)
        offset_ms = events["onset_ms"] + in_ms(durations, duration_unit)
        parsed.events = table("tracker_events", events.assign(offset_ms=offset_ms))

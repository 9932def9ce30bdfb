"""SMI samples: the IDF Converter's and BeGaze's text exports, and BeGaze's "Raw Data" table."""

import re

import numpy as np
import pandas as pd

from sketchgaze.analysis.formats.importers.parsed import (
    NUMBER,
    Parsed,
    Source,
    events_of,
    gaze,
    messages,
    run_numbers,
    selected,
    shown_by,
    spans,
)
from sketchgaze.analysis.formats.importers.readers.vendor_text import Rows, to_frame
from sketchgaze.analysis.formats.importers.screen import stated_geometry
from sketchgaze.analysis.formats.importers.timing import in_ms, time_unit
from sketchgaze.analysis.session.model import table
from sketchgaze.errors import InputError
from sketchgaze.tables.layout import Header, find_header

_EYES = {"left": "(l|left)", "right": "(r|right)", "both": "(b|binocular)"}
_COLUMNS = {
    "x": ("{}porxpx", "pointofregard{}xpx"),
    "y": ("{}porypx", "pointofregard{}ypx"),
    "pupil": ("{}(mapped|pupil)diametermm", "pupildiameter{}mm", "{}diax?px", "pupilsize{}xpx", "{}areapx.?"),
    "event": ("{}eventinfo", "category{}"),
}


def recognises(source: Source) -> Header | None:
    return find_header(source.head, "time", "type", "trial|[lrb]porxpx") or find_header(source.head, "recordingtimems")


def stated(head: list[str], name: str) -> tuple[float, ...]:
    """The numbers of a line above the columns, such as `## Calibration Area: 1024 768`."""
    for line in head:
        if match := re.match(rf'[#"\s]*{re.escape(name)}:(.*)', line):
            decimals = match[1].replace(",", ".") if re.search("[\t;]", match[1]) else match[1]
            return tuple(map(float, re.findall(NUMBER, decimals)))
    return ()


def stated_rate_hz(head: list[str]) -> float | None:
    return next((rate_hz for rate_hz in stated(head, "Sample Rate") if rate_hz > 0), None)


def message_text(text: str) -> str:
    return text.removeprefix("# Message:").strip()


def read(source: Source) -> Parsed:
    path, options, header = source.path, source.options, recognises(source)
    assert header
    above = source.head[: header.line - 1]
    places = {
        f"{eye}_{name}": header.place(*(pattern.format(word) for pattern in patterns))
        for eye, word in _EYES.items()
        for name, patterns in _COLUMNS.items()
    }
    eyes = [eye for eye in _EYES if places[f"{eye}_x"] is not None and places[f"{eye}_y"] is not None]
    if not eyes:
        raise InputError(f"{path} has no gaze columns, such as `L POR X [px]`. Export it again with Gaze Position.")
    eyes = [eye for eye in eyes if eye != "both"] or eyes
    time_name = header.name("time", "recordingtimems") or ""
    numbers = {"time": header.place("time", "recordingtimems")}
    numbers |= {f"{eye}_{name}": places[f"{eye}_{name}"] for eye in eyes for name in ("x", "y", "pupil")}
    texts = {f"{eye}_event": places[f"{eye}_event"] for eye in eyes}
    texts |= {role: source.column(header, role, role) for role in ("participant", "trial", "stimulus")}

    reader = Rows(path, header)
    rows, said = _samples_and_messages(reader, numbers, texts)
    participant = ""
    if "participant" in rows and len(rows):
        participant = selected(path, rows["participant"].unique(), options.select)
        rows, said = (frame[frame["participant"] == participant].reset_index(drop=True) for frame in (rows, said))
    possible = ("ms",) if "ms" in time_name else ("us",)
    unit = time_unit(path, time_name, rows["time"], possible, options.time_unit)
    time_ms = in_ms(rows["time"], unit)
    parsed = Parsed(
        "smi_samples",
        "smi",
        time_ms=time_ms,
        rate_hz=stated_rate_hz(above),
        geometry=stated_geometry(
            stated(above, "Calibration Area"),
            stated(above, "Stimulus Dimension [mm]"),
            *stated(above, "Head Distance [mm]")[:1],
        ),
        messages=messages(in_ms(said["time"], unit), map(message_text, said["text"])),
        calibrations=dict.fromkeys([*_EYES, "either"], _calibration(above)),
        blocks=spans(time_ms, rows["trial"]) if "trial" in rows else None,
        shown=shown_by(time_ms, rows.filter(["stimulus", "trial"])) if "stimulus" in rows else None,
        complete=not reader.lines.cut,
    )
    for eye in eyes:
        x, y = rows[f"{eye}_x"], rows[f"{eye}_y"]
        parsed.gaze[eye] = gaze(x, y, rows.get(f"{eye}_pupil"), lost=(x == 0) & (y == 0))
        if (kinds := rows.get(f"{eye}_event")) is not None:
            events = events_of(kinds, run_numbers(kinds), time_ms, eye, parsed.gaze[eye])
            parsed.events = pd.concat([parsed.events, events], ignore_index=True)
    return parsed


def _samples_and_messages(
    reader: Rows, numbers: dict[str, int | None], texts: dict[str, int | None]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    header = reader.header
    kind_at, group_at, content_at = (header.place(name) for name in ("type", "categorygroup", "content"))
    samples, said = [], []
    for cells in reader:
        if kind_at is not None:
            is_sample, remarks = cells.equal(kind_at, "SMP"), cells.where(cells.equal(kind_at, "MSG"))
            text = remarks.rest(kind_at + 1 + (header.place("trial") == kind_at + 1), header.separator)
        else:
            is_sample = np.ones(len(cells), bool) if group_at is None else cells.equal(group_at, "Eye")
            remarks = cells.where(~is_sample & (content_at is not None))
            text = remarks.texts(content_at or 0).to_pylist()
        samples.append(to_frame(cells.where(is_sample), numbers, texts, timed=True))
        said.append(
            to_frame(remarks, {"time": numbers["time"]}, {"participant": texts["participant"]}).assign(text=text)
        )
    return pd.concat(samples, ignore_index=True), pd.concat(said, ignore_index=True)


def _calibration(above: list[str]) -> pd.DataFrame:
    """The export lists the targets, but neither the time nor any error."""
    points = re.findall(rf"Calibration Point \d+:.*?\(({NUMBER});({NUMBER})\)", "\n".join(above))
    attempt = {"attempt": 1, "kind": "calibration", "outcome": "not_measured", "accepted": True}
    return table("calibrations", (attempt | {"target_x_px": float(x), "target_y_px": float(y)} for x, y in points))

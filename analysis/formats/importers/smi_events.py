"""SMI events: the IDF Event Detector's and BeGaze's export, in which each kind of row has its own columns."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from sketchgaze.analysis.formats.importers.cells import Cells, Header, find_header
from sketchgaze.analysis.formats.importers.lines import Batch, Lines
from sketchgaze.analysis.formats.importers.options import ImportOptions
from sketchgaze.analysis.formats.importers.parsed import Parsed, messages
from sketchgaze.analysis.formats.importers.smi import message_text, stated_rate_hz
from sketchgaze.analysis.formats.importers.timing import in_ms
from sketchgaze.analysis.session.model import table
from sketchgaze.errors import InputError

_EYES = {"L": "left", "R": "right", "B": "both"}
_KINDS = {"Fixation": "fixation", "Visual Intake": "fixation", "Saccade": "saccade", "Blink": "blink"}
_SPACES = "  +"  # An editor has turned the tabs into runs of spaces. Names hold single ones.


def is_smi_events(head: list[str]) -> bool:
    return any(line.lstrip('"').startswith("Table Header for ") for line in head)


def read_smi_events(path: Path, head: list[str], options: ImportOptions) -> Parsed:
    spaced = not any(re.match('"?Event Type"?[\t,;]', line) for line in head)
    head = [re.sub(_SPACES, "\t", line) for line in head] if spaced else head
    header = find_header(head, "eventtype", "start", "end", "locationx", "locationy")
    if not header:
        raise InputError(f"{path} has no table of fixations with Start, End and Location. Export it with fixations.")
    remarks = find_header(head, "eventtype", "start", "description")
    lines = Lines(path, None if spaced else header.separator)
    events, said = [], []
    for batch in lines:
        tabbed = Batch.of(batch.first_line, re.sub(_SPACES.encode(), b"\t", batch.data)) if spaced else batch
        cells = Cells.of(path, tabbed, header.separator)
        events += _events(cells, header)
        if remarks:
            rows = cells.where(cells.equal(0, "UserEvent"))
            text = rows.rest(remarks.place("description") or 0)
            said.append(rows.frame({"time": remarks.place("start")}, {}).assign(text=text))
    unit = options.time_unit or "us"
    found = pd.concat(events, ignore_index=True)
    found[["onset_ms", "offset_ms"]] = in_ms(found[["onset_ms", "offset_ms"]], unit)
    trials = found.groupby(found.pop("trial") if "trial" in found else np.zeros(len(found)))
    parsed = Parsed(
        "smi_events",
        "smi",
        rate_hz=stated_rate_hz(head[: header.line]),
        events=table("tracker_events", found),
        blocks=trials.agg(start_ms=("onset_ms", "min"), end_ms=("offset_ms", "max")).sort_values("start_ms"),
        complete=not lines.cut,
    )
    if said:
        remarked = pd.concat(said)
        parsed.messages = messages(in_ms(remarked["time"], unit), map(message_text, remarked["text"]))
    return parsed


def _events(cells: Cells, header: Header) -> list[pd.DataFrame]:
    """The rows of all kinds begin alike, up to the duration."""
    times = {"trial": header.place("trial"), "onset_ms": header.place("start"), "offset_ms": header.place("end")}
    position = {"x_px": header.place("locationx"), "y_px": header.place("locationy")}
    return [
        cells.where(cells.equal(0, f"{name} {letter}"))
        .frame(times | (position if kind == "fixation" else {}), {})
        .assign(kind=kind, eye=eye)
        for name, kind in _KINDS.items()
        for letter, eye in _EYES.items()
    ]

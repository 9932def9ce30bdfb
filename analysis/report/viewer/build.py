"""The viewer as an HTML fragment that keeps within a number of bytes, and says what it left out to do so."""

import json
from collections.abc import Collection
from importlib.resources import files

import pandas as pd
from jinja2 import StrictUndefined, Template

from sketchgaze.analysis.dataset.load import Dataset
from sketchgaze.analysis.report.style import COLOURS, YELLOW
from sketchgaze.analysis.report.viewer.packing import deflated, spread
from sketchgaze.analysis.report.viewer.pictures import contour_lines, picture_lines
from sketchgaze.analysis.report.viewer.traces import trace_lines
from sketchgaze.analysis.report.viewer.variables import variable_lines
from sketchgaze.analysis.report.viewer.viewings import ViewerData, packed, viewer_data
from sketchgaze.errors import InputError, as_flags
from sketchgaze.stimuli.contours import contours_of
from sketchgaze.stimuli.thumbnails import Thumbnails
from sketchgaze.wording import pluralize

_SCRIPTS = (
    *("data", "filters", "heat", "drawing", "stage", "traces", "words", "snapshot", "lists", "facets"),
    *("view", "address", "pointer", "keys", "controls"),
)
# Each is of what those before it have left.
_FIXATIONS_SHARE, _VARIABLES_SHARE, _CONTOURS_SHARE, _TRACES_SHARE = 0.6, 0.15, 0.15, 0.45
_BYTES_PER_SAMPLE = 3  # More than the finest trace takes.
_RESERVE_BYTES, _SESSION_BYTES = 4_000, 200  # For the notes, and for how to read a session's traces.


def viewer_html(
    dataset: Dataset,
    fixations: pd.DataFrame,
    images: Thumbnails,
    sigma_deg: float,
    pilot_mark: str,
    budget_bytes: int,
    compared: Collection[str] = (),
) -> str:
    """Markup, style, script and data for one section of a page. `fixations` is the `countable` table of `dataset`.

    The report states the `compared` variables anyway, so they are here even if they describe people.
    """
    assets = files(__package__) / "assets"
    markup, style, *scripts = (
        (assets / name).read_text("utf-8") for name in ("viewer.html", "viewer.css", *(f"{s}.js" for s in _SCRIPTS))
    )
    room = budget_bytes - _RESERVE_BYTES - sum(len(text.encode()) for text in (markup, style, *scripts))
    everything = viewer_data(dataset, fixations)
    viewings, data = _fitted(everything, room * _FIXATIONS_SHARE)
    ids = viewings.stimuli
    room -= len(json.dumps(data)) + 2 * len(ids) + len(viewings.table) + _SESSION_BYTES * len(dataset.session_refs)
    variables, unfit, personal = variable_lines(dataset, viewings, compared, room * _VARIABLES_SHARE)
    room -= sum(map(len, variables)) + len(variables) + len(deflated(unfit + personal))

    found = {name: dataset.catalogue[name] for name in ids if name in dataset.catalogue}
    unread = []
    try:
        outlined = contours_of(viewings.table["stimulus"], found)
    except InputError:  # An analysis that needs contours has stopped at it. The others must not fail for it.
        outlined, unread = {}, ["No contours are shown, since a file of them could not be read."]
    contours, labels = contour_lines(list(outlined.values()), room * _CONTOURS_SHARE)
    room -= sum(map(len, contours)) + len(deflated(labels))
    for_traces = min(room * _TRACES_SHARE, _finest_traces_bytes(dataset))
    pictures, side_px = picture_lines(list(found), images, room - for_traces)
    pictured = viewings.table["stimulus"].isin([name for name, line in zip(found, pictures, strict=True) if line])
    traces, scales = trace_lines(dataset, viewings.table.assign(pictured=pictured), room - sum(map(len, pictures)))

    notes = _notes(len(everything.stimuli), len(ids), pictures, side_px, contours) + unread
    notes += _trace_notes(viewings.table["session"].isin(list(scales)).sum(), traces, scales)
    if unfit:
        notes.append(f"{pluralize(len(unfit), 'variable')} had no room in this file. The Filter menu names them.")
    if personal:
        notes.append(
            f"{pluralize(len(personal), 'variable')} may identify someone and cannot be seen here. "
            "The Filter menu names them."
        )
    colours = [colour for colour in COLOURS if colour != YELLOW]  # It is too faint on white.
    settings = {"sigmaDeg": sigma_deg, "pilot": pilot_mark, "colours": colours, "scales": list(scales.items())}
    lines = {"traces": traces, "variables": variables}
    for kind, names, own in (("pictures", found, pictures), ("contours", outlined, contours)):
        lines[kind] = list((dict.fromkeys(ids, "") | dict(zip(names, own, strict=True))).values())
    return Template(markup, autoescape=True, undefined=StrictUndefined).render(
        style=style,
        script="\n".join(scripts),
        data=json.dumps(
            data | {"settings": deflated(settings | {"labels": labels, "unfit": unfit, "personal": personal})}
        ),
        lines={kind: "\n".join(own) for kind, own in lines.items()},
        notes=map(as_flags, notes),
    )


def _fitted(everything: ViewerData, budget_bytes: float) -> tuple[ViewerData, dict]:
    """As many stimuli as have room. Each keeps all of its fixations, so that its map stays true."""
    viewings, stimuli = everything, everything.stimuli
    kept = [stimuli[at] for at in spread(len(stimuli))]
    while True:
        names, columns = packed(viewings)
        data = {"names": deflated(names), **columns}
        if (size := len(json.dumps(data))) <= budget_bytes or len(kept) == 1:
            return viewings, data
        kept = kept[: max(1, int(0.95 * len(kept) * budget_bytes / size))]
        viewings = everything.of(kept)


def _finest_traces_bytes(dataset: Dataset) -> float:
    samples = [
        (s.trials["offset_ms"] - s.trials["onset_ms"]).sum() / 1000 * s.rate_hz for s in dataset.sessions.values()
    ]
    return _BYTES_PER_SAMPLE * pd.Series(samples, dtype=float).sum()


def _notes(stimuli: int, kept: int, pictures: list[str], side_px: int, contours: list[str]) -> list[str]:
    notes = ["Every fixation during a stimulus is here, the excluded ones too."]
    if kept < stimuli:
        notes = [
            f"Only {kept:,} of the {stimuli:,} stimuli have room here, evenly spread, each with all its fixations."
        ]
    if any(pictures):
        notes.append(f"Images are compressed copies, of at most {side_px} px a side.")
    if len(pictures) < kept:
        notes.append(f"No image file was found for {kept - len(pictures):,} of {kept:,} stimuli (see `stimuli=`).")
    for kind, lines in (("images", pictures), ("contour files", contours)):
        if absent := lines.count(""):
            notes.append(f"{absent:,} of the {len(lines):,} {kind} had no room in this file or could not be read.")
    return notes


def _trace_notes(recorded: int, traces: list[str], scales: dict[str, dict]) -> list[str]:
    if not scales:
        return ["The data holds no gaze samples, so the traces show the fixations alone."]
    kept, stride = len(traces) - traces.count(""), max(scale["stride"] for scale in scales.values())
    which = "every recorded viewing"
    if kept < recorded:
        which = f"only {kept:,} of the {recorded:,} recorded viewings, spread over each session"
    if stride == 1:
        return [f"Gaze samples are here for {which}, at their full rate."]
    return [
        f"Gaze samples are here for {which}, thinned to as few as 1 in {stride} with the peaks of speed kept. "
        "Fixations were detected from all samples. A report of fewer sessions holds more of each."
    ]

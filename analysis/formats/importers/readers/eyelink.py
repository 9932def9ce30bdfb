"""What ASC and EDF files share: blocks of one or two eyes, and the tracker's messages and calibrations."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sketchgaze.analysis.formats.importers.parsed import NUMBER, EyeSamples, Parsed, gaze, messages
from sketchgaze.analysis.formats.importers.screen import stated_geometry
from sketchgaze.analysis.session.model import table
from sketchgaze.errors import InputError, notice
from sketchgaze.stimuli.geometry import Floats

MAX_NOTES = 2_000_000
_LOST = np.float64(np.nan).tobytes()
_OFFSET = re.compile(r"(-?\d{1,9})\s+(\S.*)", re.DOTALL)
_COORDS = re.compile(r"(DISPLAY|GAZE)_COORDS" + rf"[\s=,]+({NUMBER})" * 4)
_N = f"({NUMBER})"
_RESULT = re.compile(rf"!CAL (CALIBRATION|VALIDATION)\b.*?\b(LEFT|RIGHT)\s+(\w+)(?:\s+ERROR {_N} avg\. {_N} max)?")
_POINT = re.compile(rf"(VALIDATE|DRIFTCORRECT)\b.*?\b(LEFT|RIGHT)\s+at {_N},{_N}\s+OFFSET {_N} deg\.\s+{_N},{_N}")
_ABORTED = re.compile(r"!CAL (CALIBRATION|VALIDATION) (LR|L|R) +ABORTED")
_OUTCOMES = {"GOOD": "good", "FAIR": "poor", "POOR": "poor", "ABORTED": "aborted"}
EYES = {"L": "left", "R": "right"}


@dataclass
class Block:
    start_ms: float
    end_ms: float = np.nan
    rate_hz: float | None = None


Run = tuple[Floats, dict[str, EyeSamples]]
"""Some samples: their times and, by eye, x, y and pupil."""


@dataclass
class Log:
    """An EyeLink file as it is read."""

    blocks: list[Block] = field(default_factory=list)
    messages: list[tuple[float, str]] = field(default_factory=list)
    events: list[tuple[str, str, float, float, float, float]] = field(default_factory=list)
    # These grow in place, so that a long recording is held only once.
    _time_ms: bytearray = field(default_factory=bytearray)
    _eyes: dict[str, list[bytearray]] = field(default_factory=dict)

    def add(self, run: Run) -> None:
        time_ms, eyes = run
        for name in eyes.keys() - self._eyes.keys():
            self._eyes[name] = [bytearray(_LOST) * (len(self._time_ms) // len(_LOST)) for _ in EyeSamples._fields]
        self._time_ms += time_ms.data
        for name, columns in self._eyes.items():
            for n, column in enumerate(columns):
                column += eyes[name][n].data if name in eyes else _LOST * len(time_ms)

    def samples(self) -> Run:
        eyes = {name: EyeSamples(*map(np.frombuffer, self._eyes[name])) for name in sorted(self._eyes)}
        return np.frombuffer(self._time_ms), eyes


def to_parsed(path: Path, log: Log, source_format: str, cut: bool) -> Parsed:
    time_ms, eyes = log.samples()
    events = table("tracker_events", pd.DataFrame(log.events, columns=list(table("tracker_events"))))
    events["x_px"], events["y_px"], _ = gaze(events["x_px"], events["y_px"])
    said = _with_offsets(log.messages)
    blocks = _closed(log.blocks, time_ms if len(time_ms) else np.sort(events["offset_ms"]))
    unfinished = bool(log.blocks) and np.isnan(log.blocks[-1].end_ms)
    if unfinished and not cut:
        notice(f"{path} ends at {blocks['end_ms'].iloc[-1]:.15g} ms, while it was still recording. All of it is kept.")
    rates = Counter(block.rate_hz for block in log.blocks if block.rate_hz)
    rate_hz = rates.most_common(1)[0][0] if rates else None
    if len(rates) > 1:
        notice(f"{path} has blocks at {' and '.join(f'{r:g}' for r in rates)} Hz. Its rate is stored as {rate_hz:g}.")
    parsed = Parsed(
        source_format,
        "eyelink",
        time_ms=time_ms,
        gaze=eyes,
        rate_hz=rate_hz,
        messages=said,
        events=events,
        calibrations=_calibrations(log.messages, blocks["start_ms"].to_numpy()),
        blocks=blocks if log.blocks else None,
        complete=not (cut or unfinished),
    )
    _onto_screen(path, parsed, log.messages)
    return parsed


def not_gaze(path: Path, place: str, kind: str) -> InputError:
    return InputError(
        f"{path}, {place}: the samples are {kind} data, not positions on the screen. "
        "Convert the EDF with gaze samples (edf2asc -sg)."
    )


def _closed(blocks: list[Block], data_ms: Floats) -> pd.DataFrame:
    """A block with no end lasts until its last datum."""
    frame = table("recordings", {"start_ms": [b.start_ms for b in blocks], "end_ms": [b.end_ms for b in blocks]})
    last_ms = np.append(-np.inf, data_ms)[data_ms.searchsorted(frame["start_ms"].shift(-1).fillna(np.inf))]
    return frame.assign(end_ms=frame["end_ms"].fillna(np.maximum(frame["start_ms"], last_ms)))


def _with_offsets(said: list[tuple[float, str]]) -> pd.DataFrame:
    """A number before a message's text says how long before the message the event happened."""
    parts = [(int(match[1]), match[2]) if (match := _OFFSET.match(text)) else (0, text) for _, text in said]
    delay_ms = np.array([delay for delay, _ in parts], float)
    sent_ms = np.array([time_ms for time_ms, _ in said], float)
    return messages(sent_ms - delay_ms, (text for _, text in parts), sent_ms=sent_ms)


def _onto_screen(path: Path, parsed: Parsed, said: list[tuple[float, str]]) -> None:
    """Set the screen's size, and move positions to its top-left corner."""
    bounds: dict[str, list[float]] = {}
    gaze_sizes = set()
    for _, text in said:
        if "_COORDS" in text and (match := _COORDS.search(text)):
            bounds[match[1]] = left, top, right, bottom = [float(side) for side in match.groups()[1:]]
            if match[1] == "GAZE":
                gaze_sizes.add(f"{_side_px(left, right)}×{_side_px(top, bottom)}")
    if not bounds:
        return
    # Gaze is scaled to GAZE_COORDS, whatever the experiment said of its display.
    left, top, right, bottom = bounds.get("GAZE") or bounds["DISPLAY"]
    sizes = {name: (_side_px(b[0], b[2]), _side_px(b[1], b[3])) for name, b in bounds.items()}
    size_px = sizes.get("GAZE") or sizes["DISPLAY"]
    if len(set(sizes.values())) > 1:
        notice(
            f"{path}: DISPLAY_COORDS and GAZE_COORDS differ. Positions are in the latter, {size_px[0]}×{size_px[1]}."
        )
    if len(gaze_sizes) > 1:
        notice(
            f"{path}: GAZE_COORDS changes ({', '.join(sorted(gaze_sizes))}). Positions stay as written, and the "
            f"screen is the last, {size_px[0]}×{size_px[1]}; split the file to analyse the other blocks."
        )
    parsed.geometry = stated_geometry(size_px)
    if left or top:
        x_sign, y_sign = np.sign(right - left), np.sign(bottom - top)
        for name, (x, y, pupil) in parsed.gaze.items():
            parsed.gaze[name] = EyeSamples((x - left) * x_sign, (y - top) * y_sign, pupil)
        moved = [(parsed.events, "")] + [(t, p) for t in parsed.calibrations.values() for p in ("target_", "gaze_")]
        for frame, prefix in moved:
            frame[f"{prefix}x_px"] = (frame[f"{prefix}x_px"] - left) * x_sign
            frame[f"{prefix}y_px"] = (frame[f"{prefix}y_px"] - top) * y_sign


def _side_px(low: float, high: float) -> int:
    """Bounds are written as 0 to 1023 and as 0 to 1024."""
    span = round(abs(high - low))
    return span + span % 2


def _calibrations(said: list[tuple[float, str]], starts_ms: Floats) -> dict[str, pd.DataFrame]:
    """The table of each eye, from the messages and the start of each recording block."""
    attempts: dict[str, list[dict[str, Any]]] = {"left": [], "right": []}
    for time_ms, text in said:
        if not text.startswith(("!CAL ", "VALIDATE", "DRIFTCORRECT")):
            continue
        if match := _RESULT.match(text):
            _add_result(attempts[match[2].lower()], time_ms, match)
        elif match := _POINT.match(text):
            _add_point(attempts[match[2].lower()], time_ms, match)
        elif match := _ABORTED.match(text):
            for letter in match[2]:
                attempts[EYES[letter]].append(_attempt("calibration", time_ms, "aborted", match[1].lower()))
    return {eye: _attempt_rows(listed, starts_ms) for eye, listed in attempts.items()}


def _attempt(kind: str, time_ms: float, outcome: str, note: str) -> dict[str, Any]:
    return {"kind": kind, "time_ms": time_ms, "outcome": outcome, "note": note, "points": []}


def _add_result(attempts: list[dict[str, Any]], time_ms: float, match: re.Match[str]) -> None:
    step, _, grade, mean_deg, max_deg = match.groups()
    outcome, note = _OUTCOMES.get(grade, "failed"), f"{step.lower()} {grade}"
    if step == "CALIBRATION":  # Its grade judges the fit; only a validation measures an error.
        attempts.append(
            _attempt("calibration", time_ms, "not_measured" if outcome in ("good", "poor") else outcome, note)
        )
        return
    if attempts and attempts[-1]["outcome"] == "not_measured" and attempts[-1]["kind"] == "calibration":
        note = f"{attempts.pop()['note']}, {note}"
    errors = {"mean_error_deg": float(mean_deg), "max_error_deg": float(max_deg)} if mean_deg else {}
    attempts.append(_attempt("calibration", time_ms, outcome, note) | errors)


def _add_point(attempts: list[dict[str, Any]], time_ms: float, match: re.Match[str]) -> None:
    x, y, error_deg, dx, dy = map(float, match.groups()[2:])
    if match[1] == "DRIFTCORRECT":
        errors = {"mean_error_deg": error_deg, "max_error_deg": error_deg}
        attempts.append(_attempt("drift_check", time_ms, "good", "accepted by the tracker") | errors)
    if attempts:
        point = {"target_x_px": x, "target_y_px": y, "gaze_x_px": x + dx, "gaze_y_px": y + dy, "error_deg": error_deg}
        attempts[-1]["points"].append(point)


def _attempt_rows(attempts: list[dict[str, Any]], starts_ms: Floats) -> pd.DataFrame:
    """Of the calibrations before a block, the last that was not given up is the one that was accepted."""
    blocks = np.sort(starts_ms).searchsorted([attempt["time_ms"] for attempt in attempts])
    usable = (
        n for n, a in enumerate(attempts) if a["kind"] == "calibration" and a["outcome"] not in ("aborted", "failed")
    )
    accepted = set({blocks[n]: n for n in usable}.values())
    return table(
        "calibrations",
        (
            attempt | point | {"attempt": n + 1, "accepted": n in accepted or attempt["kind"] == "drift_check"}
            for n, attempt in enumerate(attempts)
            for point in attempt.pop("points") or [{}]
        ),
    )

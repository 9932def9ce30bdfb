"""Calibrations, validations and drift checks, from an EyeLink's messages."""

import re
from typing import Any

import numpy as np
import pandas as pd

from sketchgaze.analysis.formats.importers.parsed import NUMBER
from sketchgaze.analysis.session.model import table
from sketchgaze.stimuli.geometry import Floats

_N = f"({NUMBER})"
_RESULT = re.compile(rf"!CAL (CALIBRATION|VALIDATION)\b.*?\b(LEFT|RIGHT)\s+(\w+)(?:\s+ERROR {_N} avg\. {_N} max)?")
_POINT = re.compile(rf"(VALIDATE|DRIFTCORRECT)\b.*?\b(LEFT|RIGHT)\s+at {_N},{_N}\s+OFFSET {_N} deg\.\s+{_N},{_N}")
_ABORTED = re.compile(r"!CAL (CALIBRATION|VALIDATION) (LR|L|R) +ABORTED")
_OUTCOMES = {"GOOD": "good", "FAIR": "poor", "POOR": "poor", "ABORTED": "aborted"}
_EYES = {"L": "left", "R": "right"}


def calibrations_of(said: list[tuple[float, str]], starts_ms: Floats) -> dict[str, pd.DataFrame]:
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
                attempts[_EYES[letter]].append(_attempt("calibration", time_ms, "aborted", match[1].lower()))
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

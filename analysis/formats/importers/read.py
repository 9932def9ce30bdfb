"""A file's content in the session's own tables: one eye, in pixels, in order of time."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from sketchgaze.analysis.formats.importers import timing
from sketchgaze.analysis.formats.importers.options import DEFAULTS, POSITION_UNITS, ImportOptions
from sketchgaze.analysis.formats.importers.parsed import EyeSamples, Parsed, Source
from sketchgaze.analysis.formats.importers.readers import parse
from sketchgaze.analysis.formats.importers.screen import stated_screen, to_pixels
from sketchgaze.analysis.formats.importers.trials import find_trials, with_calibration
from sketchgaze.analysis.session.model import Session, table
from sketchgaze.analysis.session.phases import phases_of
from sketchgaze.errors import InputError, notice
from sketchgaze.stimuli.geometry import Floats

_SWAPPED_MS = 50.0  # Trackers now and then deliver neighbouring samples in the wrong order.


def read_recording(path: Path | str, options: ImportOptions = DEFAULTS) -> Session:
    """Read a tracker's recording, without detecting events or writing anything.

    Args:
        path: Any file that `import_recording` takes, or a session file.
        options: What the file does not say itself.

    Returns:
        A session without fixations, saccades, blinks or quality. Times are ms on the file's clock, and positions are
        screen pixels. What neither the file nor `options` states is NaN in `screen`, and "" for the participant.
    """
    path, parsed = Path(path), parse(Source(path, options))
    time_ms, order = _ordered(path, parsed, options.backward_times)
    rate_hz = parsed.rate_hz or timing.nominal_rate_hz(time_ms)
    if np.isnan(rate_hz) and len(time_ms) > 1:
        raise InputError(f"{path}: all samples have the same time. Name the time column with `columns=` time=NAME.")
    tracker_time_ms = parsed.time_ms if parsed.tracker_time_ms is None else parsed.tracker_time_ms
    columns = {"time_ms": timing.spread(path, time_ms, rate_hz), "tracker_time_ms": tracker_time_ms[order]}

    unit = options.position_unit or parsed.position_unit
    if unit is None:
        raise InputError(
            f"{path} does not say what its positions are in. Give `position_unit=` {'|'.join(POSITION_UNITS)}."
        )
    geometry = options.geometry.filled_from(parsed.geometry).filled_from(options.fallback_geometry)
    eye, kept = _choose_eye(path, parsed, options.eye)
    for prefix, (x, y, pupil) in zip(("", "other_"), kept, strict=False):
        x_px, y_px = to_pixels(path, x[order], y[order], unit, geometry)
        columns |= {f"{prefix}x_px": x_px, f"{prefix}y_px": y_px, f"{prefix}pupil": pupil[order]}
    events = parsed.events.dropna(subset=["onset_ms", "offset_ms"])
    events = events.sort_values("onset_ms", kind="stable", ignore_index=True)
    events["x_px"], events["y_px"] = to_pixels(
        path, events["x_px"].to_numpy(), events["y_px"].to_numpy(), unit, geometry
    )

    blocks = timing.between_pauses(columns["time_ms"]) if parsed.blocks is None else parsed.blocks
    blocks = table("recordings", blocks[["start_ms", "end_ms"]])
    calibrations = parsed.calibrations.get(eye, table("calibrations"))
    session = Session(
        tracker=parsed.tracker,
        participant=options.participant or parsed.participant,
        regime=options.regime or parsed.regime,
        pilot=parsed.pilot,
        complete=parsed.complete,
        rate_hz=rate_hz,
        eye=eye,
        screen=stated_screen(path, parsed.geometry, options.geometry),
        details={"source_format": parsed.source_format} | parsed.details,
        samples=table("samples", columns),
        trials=with_calibration(find_trials(path, parsed, blocks, geometry, options), calibrations),
        messages=parsed.messages,
        calibrations=calibrations,
        tracker_events=events,
        recordings=blocks,
        clocks=parsed.clocks,
    )
    return replace(session, phases=phases_of(session))


def tracker_events_of(session: Session, kind: str) -> pd.DataFrame:
    """The tracker's own fixations, saccades or blinks of the chosen eye, with their durations."""
    events, eye = session.tracker_events, session.eye
    events = events[(events["kind"] == kind) & (events["eye"].isin((eye, "both")) | (eye == "either"))]
    position = ["x_px", "y_px"] if kind == "fixation" else []
    events = events[["onset_ms", "offset_ms", *position]].dropna()
    return events.assign(duration_ms=events["offset_ms"] - events["onset_ms"]).reset_index(drop=True)


def _ordered(path: Path, parsed: Parsed, remedy: str | None) -> tuple[Floats, slice | np.ndarray]:
    """The times in order, and the index that puts the samples in that order."""
    time_ms = parsed.time_ms
    if not np.isfinite(time_ms).all():
        raise InputError(f"{path}: sample {np.isfinite(time_ms).argmin() + 1} has no time. Mend or delete that row.")
    steps_ms = np.diff(time_ms)
    back = np.flatnonzero(steps_ms < 0)
    if not len(back):
        return time_ms, slice(None)
    # Messages and events carry no sign of the side of a restart that they belong to.
    can_restart = parsed.messages.empty and parsed.events.empty and parsed.trials is None
    if remedy == "restart" and can_restart:
        parsed.blocks = None
        return timing.restarted(time_ms), slice(None)
    where = f"time goes back from {time_ms[back[0]]:.15g} to {time_ms[back[0] + 1]:.15g} ms at sample {back[0] + 2}"
    if remedy != "sort":
        if parsed.source_format == "sample_table" or steps_ms.min() < -_SWAPPED_MS:
            restart = 'give `backward_times="restart"`' if can_restart else "split the file there"
            raise InputError(
                f'{path}: {where}. If rows are out of order, give `backward_times="sort"`; '
                f"if the clock started again, {restart}."
            )
        notice(f"{path}: {where}, and {len(back)} times in all. Samples are put in order.")
    else:
        parsed.blocks = None  # Those of the file were told by the order of its rows.
    order = np.argsort(time_ms, kind="stable")
    return time_ms[order], order


def _choose_eye(path: Path, parsed: Parsed, wanted: str | None) -> tuple[str, list[EyeSamples]]:
    """The eye to analyse, and its samples followed by the other eye's."""
    eyes = list(parsed.gaze) or sorted(set(parsed.events["eye"])) or ["unknown"]
    if wanted and wanted not in eyes:
        if eyes[0] in ("left", "right"):
            raise InputError(f'{path} holds only the {eyes[0]} eye. Give `eye="{eyes[0]}"`, or leave `eye=` out.')
        if eyes[0] == "unknown":
            return wanted, list(parsed.gaze.values())
        notice(f"{path} holds one gaze for both eyes, so `eye=` has no effect.")
        wanted = None
    if not wanted and len(eyes) > 1 and not parsed.first_eye_chosen:
        return _eye_with_less_loss(path, parsed, eyes)
    eye = wanted or eyes[0]
    return eye, [parsed.gaze[name] for name in sorted(parsed.gaze, key=lambda name: name != eye)]


def _eye_with_less_loss(path: Path, parsed: Parsed, eyes: list[str]) -> tuple[str, list[EyeSamples]]:
    if not len(parsed.time_ms):
        fixations = parsed.events[parsed.events["kind"] == "fixation"]
        total_ms = (fixations["offset_ms"] - fixations["onset_ms"]).groupby(fixations["eye"]).sum()
        eye = max(eyes, key=lambda name: total_ms.get(name, 0))
        notice(f"{path} holds both eyes. Using the {eye}, which fixates no less of the time; `eye=` chooses.")
        return eye, []
    lost = {name: np.isnan(parsed.gaze[name].x) for name in eyes}
    eye, other = sorted(eyes, key=lambda name: lost[name].sum())
    if (lost[eye] | lost[other]).all() and not lost[other].all():
        notice(f"{path} holds one eye at a time. Using whichever was tracked; `eye=` keeps to one.")
        pairs = zip(parsed.gaze[other], parsed.gaze[eye], strict=True)
        return "either", [EyeSamples(*(np.where(lost[eye], *pair) for pair in pairs))]
    notice(
        f"{path} holds both eyes. Using the {eye}, with {lost[eye].mean():.1%} of its samples lost "
        f"against {lost[other].mean():.1%}; `eye=` chooses."
    )
    return eye, [parsed.gaze[eye], parsed.gaze[other]]

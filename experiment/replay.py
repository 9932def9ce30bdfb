"""Replaying a stored session through the runner, with its own trials and onsets."""

import dataclasses
import math
import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np

from sketchgaze.analysis.events.annotate import stored_settings, with_events
from sketchgaze.analysis.session.hdf5 import read_session, write_session
from sketchgaze.analysis.session.journal import read_journal
from sketchgaze.analysis.session.model import Session
from sketchgaze.errors import InputError, check_choice, notice
from sketchgaze.experiment.displays.base import Display
from sketchgaze.experiment.displays.playback import KEYS, Playback
from sketchgaze.experiment.displays.virtual import VirtualDisplay
from sketchgaze.experiment.displays.window import WindowDisplay
from sketchgaze.experiment.journal import Journal
from sketchgaze.experiment.monitor import Monitor
from sketchgaze.experiment.runner import Quit, Runner
from sketchgaze.experiment.saving import header
from sketchgaze.experiment.scene import Scene
from sketchgaze.experiment.trackers.base import TrialLabel
from sketchgaze.experiment.trackers.replay import ReplayTracker
from sketchgaze.experiment.trial_log import ONSET_COLUMNS, Trial
from sketchgaze.files import refuse_existing
from sketchgaze.protocols.model import Appearance, Protocol
from sketchgaze.protocols.texts import cue_text
from sketchgaze.stimuli.catalogue import Stimulus, read_catalogue
from sketchgaze.stimuli.geometry import Rect

_FLIP_COLUMNS = (*ONSET_COLUMNS.values(), "end_ms")
_KEPT_DETAILS = ("study", "protocol", "geometry_assumed", "source_format")


def replay(
    session: Path | str, out: Path | str, *, display: str = "window", stimuli: Path | str | None = None
) -> Session:
    """Play `session` again into the new file `out`, which is marked as a pilot. Escape leaves it incomplete."""
    check_choice("--display", display, ("window", "virtual"))
    out, source = Path(out), read_session(session)
    refuse_existing(out)
    if source.samples.empty:
        raise InputError(f"{session} holds no samples to replay. Import an export that has them.")
    protocol = Protocol.model_validate_json(str(source.details["protocol"])) if "protocol" in source.details else None
    folder = Path(stimuli) if stimuli else Path(session).parent / str(source.details.get("stimuli_folder", "stimuli"))
    catalogue = {}
    if display == "window" and (stimuli or "stimuli_folder" in source.details):
        catalogue = _catalogue(source, folder, session)
    elif display == "window":
        notice(f"{session} names no folder of images, so its gaze is shown alone. Give one with --stimuli.")
    details = {name: source.details[name] for name in _KEPT_DETAILS if name in source.details}
    details["replay_of"] = source.details.get("replay_of", source.tracker)
    if folder.is_dir():
        with suppress(ValueError):  # Windows has no relative path to another drive.
            details["stimuli_folder"] = Path(os.path.relpath(folder.resolve(), out.parent.resolve())).as_posix()
    inner: Display = VirtualDisplay(source.screen)
    if display == "window":
        notice(KEYS)
        inner = WindowDisplay(
            source.screen, protocol.appearance if protocol else Appearance(), fit="shrink", cursor=True
        )
    start_ms = np.nanmin(source.trials[list(_FLIP_COLUMNS)].to_numpy(), initial=source.samples["time_ms"].iloc[0])
    with closing(Playback(inner, start_ms - 1)) as playback, tempfile.TemporaryDirectory() as scratch:
        tracker = ReplayTracker(source.samples, source.rate_hz, source.eye, keep_times=True)
        path = Path(scratch) / "replay.journal"
        with closing(Journal(path)) as journal:
            runner = Runner(playback, tracker, journal, Monitor())
            runner.connect(Path(scratch))
            finished = _play(runner, playback, source, protocol, catalogue)
            facts = header(source.participant, source.regime, tracker, source.screen, details | playback.details)
            journal.add("session", **facts | {"complete": finished and source.complete})
        played = read_journal(path)
    assert played
    replayed = with_events(_with_source_tables(played, source, finished=finished), stored_settings(source.details))
    write_session(replayed, out)
    return replayed


def _catalogue(source: Session, folder: Path, path: Path | str) -> dict[str, Stimulus]:
    found = read_catalogue(folder) if folder.is_dir() else {}
    shown = source.trials[~source.trials["practice"] & (source.trials["stimulus"] != "")]
    if missing := [stimulus for stimulus in shown["stimulus"] if stimulus not in found]:
        raise InputError(f"{path} shows {missing[0]}, which is not in {folder}. Name the folder with --stimuli.")
    practice = folder.parent / "practice"
    return (read_catalogue(practice) if practice.is_dir() else {}) | found


def _play(
    runner: Runner, playback: Playback, source: Session, protocol: Protocol | None, catalogue: dict[str, Stimulus]
) -> bool:
    """Returns whether it was played to the end."""
    rows = source.trials.to_dict("records")
    scripts = [list(_screens(row, protocol, catalogue)) for row in rows]
    for attempt in sorted({row["calibration"] for row in rows} - {0}):
        facts = {"attempt": attempt, "kind": "calibration", "outcome": "not_measured", "note": "replayed gaze"}
        runner.journal.add("calibration", row=attempt, accepted=True, **facts)
    runner.start_recording()
    playback.skipping = bool(rows)  # Calibrations and breaks are not sat through.
    try:
        for row, screens, following in zip(rows, scripts, [*scripts[1:], []], strict=False):
            trial = Trial(TrialLabel(row["trial"], row["stimulus"], row["category"]))
            for number, (scene, due_ms) in enumerate(screens):
                runner.show(scene, due_ms, trial if number == 0 else None)
            for scene, _ in following:
                playback.prepare(scene)
            in_a_break = not following or following[0][1] > row["end_ms"]
            if (in_a_break or math.isnan(row["offset_ms"])) and math.isfinite(row["end_ms"]):
                runner.wait_until(row["end_ms"])
                runner.end_trial(row["end_ms"])
                runner.show(Scene("blank"))
            playback.skipping |= in_a_break
        runner.wait_until(source.samples["time_ms"].iloc[-1])
    except Quit:
        return False
    finally:
        runner.disconnect()
    return True


def _screens(
    row: dict[str, Any], protocol: Protocol | None, catalogue: dict[str, Stimulus]
) -> Iterator[tuple[Scene, float]]:
    sides = [row[side] for side in Rect._fields]
    rect = Rect(*map(round, sides)) if all(map(math.isfinite, sides)) else None
    contents: dict[str, dict[str, Any]] = {
        "cue": {"text": cue_text(protocol, row["category"]) if protocol else row["category"]},
        "cross": {"target_px": rect and (rect.left_px + rect.width_px / 2, rect.top_px + rect.height_px / 2)},
        "stimulus": {"stimulus": catalogue.get(row["stimulus"]), "rect": rect},
    }
    for kind, column in ONSET_COLUMNS.items():
        if math.isfinite(row[column]):
            yield Scene(kind, **contents.get(kind, {})), row[column]


def _with_source_tables(played: Session, source: Session, *, finished: bool) -> Session:
    """Add what playing cannot know: the other eye, when the tracker was recording, and how each trial went."""
    samples = source.samples.iloc[: len(played.samples)].assign(**dict(played.samples.items()))
    shown = source.trials.dropna(subset=list(ONSET_COLUMNS.values()), how="all").index[: len(played.trials)]
    trials, recordings = source.trials.copy(), source.recordings
    trials.loc[shown, list(_FLIP_COLUMNS)] = played.trials[list(_FLIP_COLUMNS)].to_numpy()
    if not finished:
        trials = trials.iloc[: max(shown, default=-1) + 1]
        trials.loc[trials["offset_ms"].isna(), "status"] = "interrupted"
        ended_ms = played.recordings["end_ms"].max()
        recordings = recordings[recordings["start_ms"] <= ended_ms].clip(upper=ended_ms)
    return dataclasses.replace(played, samples=samples, trials=trials, recordings=recordings)

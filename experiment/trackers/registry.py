"""Trackers by name."""

from collections.abc import Callable
from pathlib import Path

from sketchgaze.analysis.session.model import Session
from sketchgaze.errors import InputError, notice
from sketchgaze.experiment.displays.base import Display
from sketchgaze.experiment.trackers.base import Tracker
from sketchgaze.protocols.rig import Rig
from sketchgaze.stimuli.geometry import PAPER_SCREEN, Geometry, Screen

DEVICES = ("eyelink", "iviewx")
NAMES = (*DEVICES, "mouse", "simulated", "replay")
MakeTracker = Callable[[Display, Session | None], Tracker]
"""Makes a tracker, given the display and the session so far."""


def device_tracker(name: str, rig: Rig | None, eye: str | None = None) -> Tracker:
    """An adapter for real hardware. Nothing is contacted until it is opened."""
    if rig is None:
        raise InputError(
            f"The tracker {name} needs a rig file with its address and the screen's geometry. "
            "Make one with `sketchgaze template rig --out rig.toml`, and pass it as --rig."
        )
    link = rig.tracker.model_copy(update={"eye": eye} if eye else {})
    if name == "eyelink":
        from sketchgaze.experiment.trackers.eyelink import EyeLinkTracker

        return EyeLinkTracker(link)
    from sketchgaze.experiment.trackers.iviewx import IViewXTracker

    return IViewXTracker(link)


def replay_tracker(path: Path | str | None, rig: Rig | None, eye: str | None) -> tuple[MakeTracker, Screen, bool]:
    """The tracker, the screen of its recording, and whether part of that is assumed."""
    from sketchgaze.analysis.formats.importers.options import ImportOptions
    from sketchgaze.analysis.formats.importers.read import read_recording
    from sketchgaze.analysis.formats.importers.screen import known_geometry
    from sketchgaze.experiment.trackers.replay import ReplayTracker, unplayed

    if path is None:
        raise InputError("The replay tracker needs a file to play. Name it with --recording.")
    fallback = Geometry.of(rig.screen if rig else PAPER_SCREEN)
    recording = read_recording(path, ImportOptions(eye=eye, fallback_geometry=fallback))
    if recording.samples.empty:
        raise InputError(f"{path} holds no samples to play. Export it with its samples, or choose another file.")
    screen = known_geometry(recording.screen).filled_from(fallback).screen()
    assert screen
    assumed = rig is None and known_geometry(recording.screen).screen() is None
    if assumed:
        notice(
            f"{path} does not state its whole geometry, and there is no --rig. Assuming {screen.width_px}×"
            f"{screen.height_px} px, {screen.width_mm:g}×{screen.height_mm:g} mm, at {screen.distance_mm:g} mm."
        )

    def make(display: Display, earlier: Session | None) -> Tracker:
        samples = unplayed(recording.samples, earlier.samples) if earlier else recording.samples
        return ReplayTracker(samples, recording.rate_hz, recording.eye)

    return make, screen, assumed

"""Running a participant."""

import dataclasses
import zlib
from pathlib import Path

from sketchgaze.errors import InputError, check_choice, notice
from sketchgaze.experiment.displays.base import Display
from sketchgaze.experiment.displays.virtual import VirtualDisplay
from sketchgaze.experiment.displays.window import Fit, WindowDisplay
from sketchgaze.experiment.intake import Intake
from sketchgaze.experiment.monitor import TerminalMonitor
from sketchgaze.experiment.participant_files import ParticipantFiles
from sketchgaze.experiment.recording import Apparatus, record
from sketchgaze.experiment.result import RunResult
from sketchgaze.experiment.trackers import registry
from sketchgaze.experiment.trackers.mouse import MouseTracker
from sketchgaze.experiment.trackers.registry import MakeTracker
from sketchgaze.experiment.trackers.simulated import Faults, SimulatedTracker
from sketchgaze.protocols.load import load_rig
from sketchgaze.protocols.rig import PAPER_RIG, Rig
from sketchgaze.protocols.study import Study, open_study
from sketchgaze.stimuli.geometry import Screen


def run(
    study: Study | Path | str,
    participant: str,
    tracker: str,
    *,
    recording: Path | str | None = None,
    rig: Rig | Path | str | None = None,
    eye: str | None = None,
    display: str = "window",
    real_time: bool = False,
    resume: bool = False,
    intake: Intake | None = None,
    faults: Faults | None = None,
) -> RunResult:
    """Run one participant's session, and save it however it ends.

    `tracker` is eyelink, iviewx, mouse, simulated (which `faults` can tell to fail) or replay (which plays
    `recording`). `display` is window or virtual.
    """
    check_choice("--tracker", tracker, registry.NAMES)
    check_choice("--display", display, ("window", "virtual"))
    check_choice("--eye", eye or "left", ("left", "right"))
    for flag, value, owner in (("--recording", recording, "replay"), ("--fault", faults, "simulated")):
        if value is not None and tracker != owner:
            raise InputError(f"{flag} goes with --tracker {owner}, not {tracker}.")
    if tracker in ("mouse", "eyelink") and display == "virtual":
        raise InputError(
            f"--tracker {tracker} needs a window. Leave out --display virtual, or use --tracker simulated."
        )
    place = ParticipantFiles(study if isinstance(study, Study) else open_study(study), participant)
    given = rig if rig is None or isinstance(rig, Rig) else load_rig(rig)
    rig, is_device, assumed = given or PAPER_RIG, tracker in registry.DEVICES, given is None
    screen, protocol = rig.screen, place.study.protocol
    make: MakeTracker
    if is_device:
        device = registry.device_tracker(tracker, given, eye)
        make = lambda display, earlier: device  # noqa: E731
        if display == "virtual":
            notice("On the virtual display nobody sees the sketches. Use such a session only to test the link.")
    elif tracker == "replay":
        make, screen, assumed = registry.replay_tracker(recording, given, eye)
        if (screen.width_px, screen.height_px) != rig.screen_px:
            place = ParticipantFiles(_fitted(place.study, screen), participant)
    elif tracker == "mouse":
        make = lambda display, earlier: MouseTracker(display.pointer_px, eye or rig.tracker.eye)  # noqa: E731
    else:
        make = simulated_tracker(place, 0, eye or rig.tracker.eye, faults)
    fit: Fit = "exact" if given and screen == given.screen else "within"

    def open_display(start_ms: float) -> Display:
        if display == "virtual":
            return VirtualDisplay(screen, start_ms, real_time=real_time or is_device)
        return WindowDisplay(
            screen,
            protocol.appearance,
            start_ms,
            screen_number=rig.screen_number,
            fit=fit,
            pointer=tracker == "mouse",
            cursor=tracker == "replay",
        )

    apparatus = Apparatus(
        screen,
        pilot=not is_device,
        rate_hz=rig.tracker.rate_hz,
        drawn=display == "window",
        display=open_display,
        tracker=make,
        monitor=lambda: TerminalMonitor(screen, protocol.calibration.max_drift_deg),
        details={"geometry_assumed": assumed},
    )
    return record(place, apparatus, resume=resume, intake=intake)


def _fitted(study: Study, screen: Screen) -> Study:
    """A recording's own screen cannot be changed, and replaying it measures nobody, so the stimulus area gives way."""
    look = study.protocol.appearance
    scale = min(screen.width_px / look.area_px[0], screen.height_px / look.area_px[1])
    if scale >= 1:
        return study
    width, height = (round(side * scale) for side in look.area_px)
    notice(f"The stimulus area is reduced to {width}×{height} px, to fit the screen of the recording.")
    look = look.model_copy(update={"area_px": (width, height)})
    return dataclasses.replace(study, protocol=study.protocol.model_copy(update={"appearance": look}))


def simulated_tracker(place: ParticipantFiles, seed: int, eye: str, faults: Faults | None) -> MakeTracker:
    """Each participant of each regime is another viewer."""
    who = zlib.crc32(f"{place.study.protocol.regime}/{place.participant}".encode())
    return lambda display, earlier: SimulatedTracker([abs(seed), abs(place.study.seed), who], eye, faults)

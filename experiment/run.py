"""Running a participant."""

import dataclasses
import zlib
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from sketchgaze.analysis.session.resuming import RunOptions, path_from
from sketchgaze.analysis.standing import Assessor
from sketchgaze.errors import InputError, check_choice, notice
from sketchgaze.experiment.console.link import ConsoleLink
from sketchgaze.experiment.console.place import console_place
from sketchgaze.experiment.displays.base import DISPLAYS, Display
from sketchgaze.experiment.displays.virtual import VirtualDisplay
from sketchgaze.experiment.displays.window import WindowDisplay, monitors
from sketchgaze.experiment.live_phase import OwnScreen
from sketchgaze.experiment.monitor import TerminalMonitor
from sketchgaze.experiment.participant_files import Intake, ParticipantFiles
from sketchgaze.experiment.preflight import check_own_screens
from sketchgaze.experiment.recording import Apparatus, RunResult, record
from sketchgaze.experiment.tally import AssessorProcess
from sketchgaze.experiment.trackers.base import Request, make_tracker
from sketchgaze.experiment.trackers.simulated import Faults
from sketchgaze.experiment.triggers.sending import triggers_for
from sketchgaze.protocols.rig import PAPER_RIG, Rig, load_rig
from sketchgaze.protocols.study import Study, open_study
from sketchgaze.protocols.trackers import TRACKERS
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
    screens: Mapping[str, OwnScreen] | None = None,
) -> RunResult:
    """Run one participant's session, and save it however it ends.

    - `study`, `participant`: a `Study` or its folder, and an id in its plan.
    - `tracker`: its name, as listed by `sketchgaze run --help`.
    - `recording`: the file that the replay tracker plays.
    - `rig`: a `Rig` or its file. Without one, the paper's screen is assumed. A real tracker needs it. If it has
      an `operator_screen`, the console opens there, beside the window.
    - `eye`: `"left"`, `"right"` or `"both"`, in place of the rig's. With `resume`, it changes the eye.
    - `display`: `"window"`, or `"virtual"`, which shows nothing and takes no time unless `real_time` is set.
    - `resume`: go on with an interrupted session. If that showed no stimulus, a plain run starts it again.
    - `intake`: notes on the participant, stored once they have consented.
    - `faults`: how the simulated tracker is to fail.
    - `screens`: your own screens, by the names that the protocol gives in `show`. Each is called for every frame with
      the `ScreenTrial`, the ms since the phase's onset, and the gaze in screen px or None. It returns a Pillow image,
      which is shown at the centre.

    Returns a `RunResult` with the `ending`, and the stored `session` and its `path`.
    """
    check_choice("`tracker=`", tracker, TRACKERS)
    check_choice("`display=`", display, DISPLAYS)
    check_choice("`eye=`", eye or "left", ("left", "right", "both"))
    description = TRACKERS[tracker]
    if description.needs_window and display == "virtual":
        raise InputError(
            f'`tracker="{tracker}"` needs a window. Leave out `display="virtual"`, or use `tracker="simulated"`.'
        )
    study = study if isinstance(study, Study) else open_study(study)
    check_own_screens(study, participant, screens or {})
    given = rig if rig is None or isinstance(rig, Rig) else load_rig(rig)
    options = {name: value for name, value in {"recording": recording, "faults": faults}.items() if value is not None}
    adapter = make_tracker(tracker, Request(given, eye, viewer_seed(study, participant), options))
    rig = given or PAPER_RIG
    screen = adapter.screen or rig.screen
    if (screen.width_px, screen.height_px) != rig.screen_px:
        study = _fitted(study, screen)
    if display == "virtual" and not description.pilot:
        notice("On the virtual display nobody sees the sketches. Use such a session only to test the link.")
    console, place = ConsoleLink(screen, study.protocol), None
    if rig.operator_screen is not None and display == "window":
        place = console_place(monitors(), rig.operator_screen, rig.screen_number, pilot=description.pilot)
    real_time = real_time or display == "window" or not description.pilot

    def open_display(start_ms: float) -> Display:
        if display == "virtual":
            return VirtualDisplay(screen, start_ms, real_time=real_time)
        if place:
            console.open(place)
        return WindowDisplay(
            screen,
            study.protocol.appearance,
            start_ms,
            screen_number=rig.screen_number,
            fit="exact" if given and screen == given.screen else "within",
            pointer=description.follows_pointer,
            cursor=not description.live,
        )

    apparatus = Apparatus(
        screen,
        adapter,
        open_display,
        drawn=display == "window",
        listeners=[TerminalMonitor, lambda: console] if place else [TerminalMonitor],
        details={"geometry_assumed": not (given or adapter.states_geometry)},
        own_screens=screens or {},
        triggers=triggers_for(study, participant, rig.triggers, pilot=description.pilot, real_time=real_time),
        assessor=AssessorProcess if real_time else Assessor,
        rig=given,
        options=RunOptions(
            eye=eye or "",
            recording=path_from(study.folder, recording) if recording else "",
            real_time=real_time and display == "virtual" and description.pilot,
            screens=tuple(screens or ()),
        ),
    )
    with closing(console):
        return record(ParticipantFiles(study, participant), apparatus, resume=resume, intake=intake)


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


def viewer_seed(study: Study, participant: str, seed: int = 0) -> list[int]:
    """Each participant of each regime is another simulated viewer."""
    return [abs(seed), abs(study.seed), zlib.crc32(f"{study.protocol.regime}/{participant}".encode())]

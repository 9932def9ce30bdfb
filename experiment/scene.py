"""What is on the screen, described apart from how it is drawn."""

from dataclasses import dataclass

from PIL.Image import Image

from sketchgaze.protocols.phases import Phase
from sketchgaze.stimuli.catalogue import Stimulus
from sketchgaze.stimuli.geometry import Rect, Screen


@dataclass(frozen=True, eq=False)
class Scene:
    kind: str
    """A phase's name. Outside trials: consent, instructions, calibration, target, validation, result, start, practice,
    drift_check, break, pause, question, blank or closing."""
    text: str = ""
    stimulus: Stimulus | None = None
    rect: Rect | None = None
    """Where the stimulus goes."""
    target_px: tuple[float, float] | None = None
    """What the participant is to look at: a calibration target, or a cross."""
    picture: Image | None = None
    """Fills the screen, for the operator."""
    show: str | None = None
    """What a phase shows. None outside trials."""


def phase_scene(phase: Phase, stimulus: Stimulus | None, rect: Rect | None, screen: Screen) -> Scene:
    """`stimulus` and `rect` are those of one trial."""
    if phase.show == "stimulus":
        return Scene(phase.name, stimulus=stimulus, rect=rect, show=phase.show)
    return Scene(phase.name, phase.text, target_px=screen.centre_px if phase.show == "cross" else None, show=phase.show)

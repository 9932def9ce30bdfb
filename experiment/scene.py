"""What is on the screen, described apart from how it is drawn."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sketchgaze.stimuli.geometry import Rect

if TYPE_CHECKING:
    from PIL.Image import Image

    from sketchgaze.stimuli.catalogue import Stimulus


@dataclass(frozen=True, eq=False)
class Scene:
    kind: str
    """consent, instructions, calibration, target, validation, result, start, practice, cue, cross, stimulus, gray,
    drift_check, break, pause, question, blank or closing."""
    text: str = ""
    stimulus: "Stimulus | None" = None
    rect: Rect | None = None
    """Where the stimulus goes."""
    target_px: tuple[float, float] | None = None
    """What the participant is to look at: a calibration target, or the cross."""
    picture: "Image | None" = None
    """Fills the screen, for the operator."""

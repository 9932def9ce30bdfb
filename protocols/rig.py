"""A lab's screen and tracker, as a rig file states them."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import Field, create_model, field_validator, model_validator

from sketchgaze.errors import notice
from sketchgaze.protocols.lsl import GazeStream
from sketchgaze.protocols.settings import Section, read_toml
from sketchgaze.protocols.trackers import TRACKERS
from sketchgaze.stimuli.geometry import PAPER_SCREEN, Screen

Pixels = Annotated[int, Field(ge=64, le=32_768)]
Millimetres = Annotated[float, Field(ge=20, le=20_000)]
_OWN_SETTINGS: dict[str, Any] = {
    key: (type(field["default"]), Field(**field))
    for tracker in TRACKERS.values()
    for key, field in tracker.settings.items()
}


class TrackerLink(create_model("OwnSettings", __base__=Section, **_OWN_SETTINGS)):  # type: ignore[misc]
    """The settings that all trackers share, and those that each one's description adds."""

    address: str = ""
    """The tracker PC's IP address, or a Tobii's URL. It has no default, since a guess could reach another lab's
    tracker."""
    rate_hz: float = Field(500, ge=30, le=4000)
    """The sampling rate. The tracker is checked against it before a session."""
    eye: Literal["left", "right", "both"] = "right"
    """The eye to record."""
    lsl: GazeStream = GazeStream()
    """Only for a gaze stream over Lab Streaming Layer. Give `stream`, and `sketchgaze doctor` says which other keys
    that stream needs."""


class TriggerOutputs(Section):
    """Where the codes of a protocol's phases go: to a serial port, to a stream of LSL markers, or to both."""

    serial: str = Field("", max_length=200)
    """The trigger box's port, such as "COM3" or "/dev/ttyUSB0". A code is one byte."""
    baud: int = Field(115_200, ge=1200, le=12_000_000)
    """The port's speed, as the box's manual gives it."""
    pulse_ms: float = Field(10, ge=1, le=1000)
    """How long after a code 0 is written. Make it at least two of the amplifier's samples, and shorter than any phase
    between two codes."""
    lsl: str = Field("", max_length=100)
    """The name for a stream of LSL markers, such as "sketchgaze". It needs the `lsl` extra."""
    send: bool = True
    """Set it to false to run a protocol that has triggers without sending them."""

    @property
    def in_use(self) -> bool:
        return self.send and bool(self.serial or self.lsl)

    @field_validator("lsl")
    @classmethod
    def _can_be_searched_for(cls, name: str) -> str:
        if not re.fullmatch(r"[\w .-]*", name):
            raise ValueError("A recorder searches by this name, so use only letters, digits, spaces and . _ -")
        return name


class Rig(Section):
    screen_px: tuple[Pixels, Pixels]
    """The screen's width and height, as set in the operating system."""
    screen_mm: tuple[Millimetres, Millimetres]
    """The width and height of the lit picture, without the frame."""
    distance_mm: Annotated[float, Field(ge=100, le=20_000)]
    """The distance from the eye to the centre of the screen."""
    screen_number: int = Field(0, ge=0, le=15)
    """The screen that the participant sees. The first is 0."""
    operator_screen: int | None = Field(None, ge=0, le=15)
    """The screen for the operator's console. Without it, the operator has the terminal."""
    tracker: TrackerLink = TrackerLink()
    """How to reach the tracker, and what it records."""
    triggers: TriggerOutputs = TriggerOutputs()
    """Where each phase's `trigger` goes, as for EEG. Give a serial port, a marker stream, or both."""

    @model_validator(mode="after")
    def _plausible(self) -> Self:
        """Either slip would scale every degree in the results."""
        if max(self.screen_mm) < 100:
            raise ValueError("`screen_mm` is under 100 mm. Give millimetres, not centimetres or inches")
        if (self.screen_px[0] - self.screen_px[1]) * (self.screen_mm[0] - self.screen_mm[1]) < 0:
            raise ValueError(
                "One of `screen_px` and `screen_mm` is upright and one is not. Give both as [width, height]"
            )
        return self

    @property
    def screen(self) -> Screen:
        return Screen(*self.screen_px, *self.screen_mm, self.distance_mm)


PAPER_RIG = Rig(
    screen_px=(PAPER_SCREEN.width_px, PAPER_SCREEN.height_px),
    screen_mm=(PAPER_SCREEN.width_mm, PAPER_SCREEN.height_mm),
    distance_mm=PAPER_SCREEN.distance_mm,
)


def rig_text(rig: Rig) -> str:
    """A file that `load_rig` reads as this rig."""
    return tomli_w.dumps(rig.model_dump(exclude_none=True, exclude_defaults=True))


def load_rig(path: str | Path) -> Rig:
    """Read and check the rig file at `path`. Returns its `Rig`, whose sizes are in px and mm as their names say."""
    rig = read_toml(Path(path), Rig)
    stretch = rig.screen_mm[0] / rig.screen_px[0] / (rig.screen_mm[1] / rig.screen_px[1])
    if abs(stretch - 1) > 0.06:
        notice(
            f"By {path}, a pixel is {stretch:.2f} times as wide as high, which distorts the sketches. "
            "Check `screen_mm`, and run the screen at its native resolution."
        )
    return rig

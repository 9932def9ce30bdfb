"""What a protocol may say, with the limits of each value."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from sketchgaze.protocols.detection import DetectorSettings
from sketchgaze.protocols.exclusion import ExclusionRules
from sketchgaze.protocols.section import Section


def _at_least_a_frame(duration_ms: float) -> float:
    if 0 < duration_ms < 8:
        raise ValueError("No screen is shown for less than 8 ms. Give milliseconds, not seconds: 3 s is 3000")
    return duration_ms


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("It should not be blank")
    return text


Channel = Annotated[int, Field(ge=0, le=255)]
Colour = tuple[Channel, Channel, Channel]
Milliseconds = Annotated[float, Field(ge=0, le=600_000), AfterValidator(_at_least_a_frame)]
Text = Annotated[str, Field(max_length=5000), AfterValidator(_not_blank)]
Name = Annotated[str, Field(max_length=100), AfterValidator(_not_blank)]
Side = Annotated[int, Field(ge=16, le=16_384)]


class Design(Section):
    groups: int = Field(ge=1, le=1000)
    participants: int = Field(ge=1, le=10_000)
    breaks: int = Field(ge=0, le=1000)
    practice_trials: int = Field(0, ge=0, le=100)


class Timing(Section):
    """A trial is cue, cross, stimulus, gray. A screen of 0 ms is not shown."""

    cue_ms: Milliseconds
    cross_ms: Milliseconds = 0
    stimulus_ms: Annotated[float, Field(gt=0, le=600_000), AfterValidator(_at_least_a_frame)]
    gray_ms: Milliseconds


class Appearance(Section):
    area_px: tuple[Side, Side] = (1024, 1024)
    background: Colour = (255, 255, 255)
    gray: Colour = (128, 128, 128)
    text: Colour = (0, 0, 0)
    text_height_deg: float = Field(0.8, ge=0.1, le=10)
    cue_height_deg: float = Field(1.5, ge=0.1, le=20)
    font: str = Field("", max_length=100)
    photodiode: Literal["none", "top-left", "top-right", "bottom-left", "bottom-right"] = "none"
    photodiode_px: int = Field(60, ge=4, le=1000)

    @model_validator(mode="after")
    def _text_shows(self) -> Self:
        if self.text == self.background:
            raise ValueError("`text` and `background` are one colour, so nothing could be read. Change one")
        return self


class Texts(Section):
    """Each screen's text, with the placeholders that `protocols.texts` fills in."""

    consent: Text
    instructions: Text
    calibration: Text
    practice: Text
    start: Text
    rest: Text
    pause: Text
    closing: Text
    cues: dict[str, Text] = Field(default_factory=dict)  # Category to cue; the default is the category's name.


class Calibration(Section):
    points: Literal[5, 9, 13] = 9
    max_mean_error_deg: float = Field(1.0, gt=0, le=45)
    max_point_error_deg: float = Field(1.5, gt=0, le=45)
    max_loss: float = Field(0.2, ge=0, le=1)
    timeout_s: float = Field(300, gt=0, le=3600)
    drift_check_every: int = Field(0, ge=0, le=100_000)
    max_drift_deg: float = Field(2.0, gt=0, le=45)
    drift_timeout_s: float = Field(30, gt=0, le=3600)


class Protocol(Section):
    regime: Name
    intake: bool = False
    design: Design
    timing: Timing
    texts: Texts
    appearance: Appearance = Appearance()
    calibration: Calibration = Calibration()
    detector: DetectorSettings = DetectorSettings()
    exclusion: ExclusionRules = ExclusionRules()

    @field_validator("regime")
    @classmethod
    def _not_reserved(cls, regime: str) -> str:
        if regime.strip().lower() == "all":
            raise ValueError("Results use that name for every regime pooled. Choose another")
        return regime.strip()

"""What a protocol may say, with the limits of each value."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from sketchgaze.protocols.settings import Section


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


Show = Literal["text", "cross", "stimulus", "blank", "gray"]
CENTRAL: tuple[Show, ...] = ("text", "cross")  # These draw gaze to the centre of the screen.


@dataclass(frozen=True)
class Phase:
    """One screen of a trial. A phase of 0 ms is not shown."""

    name: str
    show: Show
    ms: float = 0
    text: str = ""  # `{name}` stands for a variable of the trial.

    @property
    def words(self) -> str:
        """What it shows, as a methods section would say."""
        if self.show == "text":
            return "a cue for the category" if self.text == "{cue}" else f"the text “{self.text}”"
        return _WORDS[self.show]


_WORDS = {"cross": "a fixation cross", "stimulus": "the stimulus", "blank": "a blank screen", "gray": "a gray screen"}
PAPER_PHASES = (
    Phase("cue", "text", text="{cue}"),
    Phase("cross", "cross"),
    Phase("stimulus", "stimulus"),
    Phase("gray", "gray"),
)


class Timing(Section):
    """The short form for `PAPER_PHASES`: how long each lasts."""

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


class DetectorSettings(Section):
    """How fixations are found. A protocol fixes this before the data exist.

    - `threshold_deg_s`: the speed in °/s above which the eye is moving. None adapts it to the recording's noise.
    - `min_fixation_ms`: shorter fixations are dropped.
    - `max_gap_ms`: a fixation goes on through lost tracking up to this long.
    """

    threshold_deg_s: float | None = Field(None, gt=0, le=1000)
    min_fixation_ms: float = Field(40, ge=0, le=2000)
    max_gap_ms: float = Field(100, ge=0, le=1000)


class ExclusionRules(Section):
    """A trial is left out when a measure exceeds its limit. What was not measured excludes nothing."""

    max_trial_loss: float = Field(0.5, ge=0, le=1)
    max_accuracy_deg: float = Field(2.0, gt=0, le=180)
    max_drift_deg: float = Field(2.0, gt=0, le=180)
    max_duration_error: float = Field(0.1, gt=0, le=1000)  # Of the stimulus or an earlier screen, as a share.
    # These three apply only where a protocol sets them.
    max_precision_rms_deg: float | None = Field(None, gt=0, le=180)
    max_off_stimulus: float | None = Field(None, ge=0, le=1)
    max_onset_error_ms: float | None = Field(None, ge=0, le=600_000)

    max_excluded_share: float = Field(0.5, ge=0, le=1)  # Of a participant's trials; beyond it, all are left out.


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

    @property
    def phases(self) -> tuple[Phase, ...]:
        """The phases of a trial in order, with those of 0 ms."""
        return tuple(replace(phase, ms=getattr(self.timing, f"{phase.name}_ms")) for phase in PAPER_PHASES)

    @property
    def shown_phases(self) -> tuple[Phase, ...]:
        return tuple(phase for phase in self.phases if phase.ms)

    @field_validator("regime")
    @classmethod
    def _not_reserved(cls, regime: str) -> str:
        if regime.strip().lower() == "all":
            raise ValueError("Results use that name for every regime pooled. Choose another")
        return regime.strip()

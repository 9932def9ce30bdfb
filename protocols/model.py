"""What a protocol may say, with the limits of each value."""

import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, field_validator, model_validator

from sketchgaze.errors import InputError
from sketchgaze.protocols.phases import (
    PAPER_PHASES,
    KeyName,
    Milliseconds,
    Phase,
    PhaseTable,
    at_least_a_frame,
    placeholders,
    variable_text,
)
from sketchgaze.protocols.settings import Section

MAX_PARTICIPANTS = 10_000
ONE_VIEWING = 'A trial needs exactly one phase with `show = "stimulus"`, or your own screen in a phase named stimulus'


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("It should not be blank")
    return text


Channel = Annotated[int, Field(ge=0, le=255)]
Colour = tuple[Channel, Channel, Channel]
Text = Annotated[str, Field(max_length=5000), AfterValidator(_not_blank)]
Name = Annotated[str, Field(max_length=100), AfterValidator(_not_blank)]
Side = Annotated[int, Field(ge=16, le=16_384)]


class Design(Section):
    groups: int = Field(ge=1, le=1000)
    """The sketches are dealt at random into this many groups, balanced by category."""
    participants: int = Field(ge=1, le=MAX_PARTICIPANTS)
    """How many people are planned. Each sees one group of sketches, in their own random order."""
    breaks: int = Field(ge=0, le=1000)
    """How many breaks split a session into even blocks. A calibration follows each."""
    practice_trials: int = Field(0, ge=0, le=100)
    """How many trials come first, with built-in sketches that are not in the study."""
    conditions: Literal["within", "between"] | None = None
    """Whether conditions vary within each participant, as by default, or between participants."""
    trial_list: Literal["shuffled", "exact"] | None = None
    """`plan` sets this to record how a trial list was used. Leave it out."""


def _one_value(value: object) -> object:
    if not isinstance(value, str | int | float):
        raise ValueError("A variable is one text or number. For values that take turns, use [balanced]")
    return value


class Condition(Section):
    """A [conditions.<name>] table. Any further key is a variable."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Annotated[Any, AfterValidator(_one_value)]] = Field(init=False)

    block: int | None = Field(None, ge=1, le=1000)
    """The block that holds this condition's trials. Breaks then come between the blocks."""
    repeats: str | None = None
    """Show again the sketches of this other condition, from an earlier `block`. Both viewings count."""

    @property
    def variables(self) -> dict[str, str]:
        return {name: variable_text(value) for name, value in self.__pydantic_extra__.items()}


class Timing(Section):
    """The short form for `PAPER_PHASES`: how long each lasts."""

    cue_ms: Milliseconds
    """How long the category's name is shown, at the centre."""
    cross_ms: Milliseconds = 0
    """How long a fixation cross is shown, at the centre."""
    stimulus_ms: Annotated[float, Field(gt=0, le=600_000), AfterValidator(at_least_a_frame)]
    """How long the sketch is shown."""
    gray_ms: Milliseconds
    """How long an empty gray screen is shown."""


class Appearance(Section):
    area_px: tuple[Side, Side] = (1024, 1024)
    """Each sketch is scaled to fit this width and height. The screen must be as large."""
    background: Colour = (255, 255, 255)
    """The colour around the sketches, and behind texts and calibration targets. Keep it as light as the sketches: a
    change of brightness changes the pupil's size, which shifts the measured gaze."""
    gray: Colour = (128, 128, 128)
    """The colour of the gray screen."""
    text: Colour = (0, 0, 0)
    """The colour of texts and cues."""
    text_height_deg: float = Field(0.8, ge=0.1, le=10)
    """The font size (em) of texts, in degrees of visual angle."""
    cue_height_deg: float = Field(1.5, ge=0.1, le=20)
    """The font size (em) of cues."""
    font: str = Field("", max_length=100)
    """An installed font family, such as "Arial". Without one, DejaVu Sans is used."""
    photodiode: Literal["none", "top-left", "top-right", "bottom-left", "bottom-right"] = "none"
    """The corner for a patch that is white during a sketch, and otherwise black."""
    photodiode_px: int = Field(60, ge=4, le=1000)
    """The side of the photodiode's patch."""

    @model_validator(mode="after")
    def _text_shows(self) -> Self:
        if self.text == self.background:
            raise ValueError("`text` and `background` are one colour, so nothing could be read. Change one")
        return self


class Texts(Section):
    """Each screen's text, with the placeholders that `protocols.texts` fills in."""

    consent: Text = (
        "In this study you will look at sketches while a camera records where your eye is directed. It takes about "
        "{minutes} minutes.\n\nYour eye movements are stored under a code, not under your name. Taking part is "
        "voluntary. You may stop at any time without giving a reason, and you may ask for your data to be erased.\n\n"
        "Press Y if you agree to take part, or N if you do not.\n"
    )
    """Shown first. Write what your ethics board has approved. With a real tracker, the default gets a warning."""
    instructions: Text = "You will see sketches, one at a time. Please keep your head still.\n\nPress Space to go on.\n"
    """Shown after consent. Say what your trials ask of the participant."""
    calibration: Text = (
        "A dot will appear at several places. Look at its centre until it moves, and keep your head still.\n\n"
        "Press Space to begin.\n"
    )
    """Shown before each calibration."""
    practice: Text = "First comes some practice, which does not count.\n\nPress Space to begin.\n"
    """Shown before the practice trials, if there are any."""
    start: Text = "That was the practice. The study begins now.\n\nPress Space when you are ready.\n"
    """Shown after the practice trials."""
    rest: Text = (
        "Time for a break. Rest your eyes for as long as you like.\n\nPress Space when you are ready to go on.\n"
    )
    """Shown at each break."""
    pause: Text = "The study is paused.\n\nPress Space to go on.\n"
    """Shown while the operator has paused the session."""
    closing: Text = "That was the last sketch. Thank you for taking part.\n"
    """Shown at the end, while the data are saved. It waits for no key."""
    cues: dict[str, Text] = Field(default_factory=dict)
    """The word for a category, where it differs from the folder's name. Texts and typed answers use it."""


class Keys(Section):
    """What the participant presses outside trials."""

    yes: KeyName = "y"
    """Gives consent."""
    no: KeyName = "n"
    """Declines consent."""
    go_on: KeyName = "space"
    """Goes on to the next screen."""

    @model_validator(mode="after")
    def _differ(self) -> Self:
        if self.yes == self.no:
            raise ValueError("`yes` and `no` are one key. Change one")
        return self


class Calibration(Section):
    points: Literal[5, 9, 13] = 9
    """The number of targets."""
    max_mean_error_deg: float = Field(1.0, gt=0, le=45)
    """The limit on the mean error over the targets."""
    max_point_error_deg: float = Field(1.5, gt=0, le=45)
    """The limit on the error at the worst target."""
    max_loss: float = Field(0.2, ge=0, le=1)
    """The limit on the share of the validation's samples that have no gaze."""
    timeout_s: float = Field(300, gt=0, le=3600)
    """A calibration that takes longer is given up."""
    drift_check_every: int = Field(0, ge=0, le=100_000)
    """The number of trials between drift checks, or 0 for no checks."""
    max_drift_deg: float = Field(2.0, gt=0, le=45)
    """A drift check with a larger error fails."""
    drift_timeout_s: float = Field(30, gt=0, le=3600)
    """How long a drift check waits for an eye to be tracked."""


class DetectorSettings(Section):
    """How fixations are found. A protocol fixes this before the data exist."""

    threshold_deg_s: float | None = Field(None, gt=0, le=1000)
    """The speed above which the eye is moving. By default it adapts to the recording's noise."""
    min_fixation_ms: float = Field(40, ge=0, le=2000)
    """Shorter fixations are dropped."""
    max_gap_ms: float = Field(100, ge=0, le=1000)
    """A fixation continues through a loss of tracking up to this long."""


class ExclusionRules(Section):
    """A trial is left out when a measure exceeds its limit. What was not measured excludes nothing."""

    max_trial_loss: float = Field(0.5, ge=0, le=1)
    """The share of the trial's samples that have no gaze."""
    max_accuracy_deg: float = Field(2.0, gt=0, le=180)
    """The error of the trial's calibration."""
    max_drift_deg: float = Field(2.0, gt=0, le=180)
    """The drift since calibration, measured from the cue, drift checks or a trend in gaze."""
    # Format 1 lacks this key, so its default is not stored.
    max_duration_error: float = Field(0.1, gt=0, le=1000, exclude_if=lambda share: share == 0.1)
    """The share by which the sketch, or a screen before it, lasted too long or too short."""
    max_precision_rms_deg: float | None = Field(None, gt=0, le=180)
    """The noise from sample to sample. It applies only if set."""
    max_off_stimulus: float | None = Field(None, ge=0, le=1)
    """The share of fixations that are off the sketch. It applies only if set."""
    max_onset_error_ms: float | None = Field(None, ge=0, le=600_000)
    """How far from its planned time the sketch appeared. It applies only if set."""
    max_excluded_share: float = Field(0.5, ge=0, le=1)
    """A participant with a larger share of excluded trials is excluded altogether."""


class Protocol(Section):
    regime: Name = "viewing"
    """Names this protocol in session files, tables and figures. It cannot be "all". Only a protocol with conditions may
    leave it out."""
    intake: bool = False
    """Ask the operator for age, gender, vision correction and notes. They are kept apart from the gaze."""
    consent_on_paper: bool = Field(False, exclude_if=lambda on_paper: not on_paper)  # Format 1 lacks it, and `keys`.
    """Ask the operator whether the form is signed, in place of showing the consent text."""
    design: Design
    """Who sees which sketches."""
    timing: Timing | None = None
    """The paper's trial: cue, cross, sketch and gray screen. 0 ms leaves out any screen but the sketch."""
    phase: list[PhaseTable] | None = Field(None, max_length=50)
    """One table for each screen of a trial, in order. Exactly one shows the stimulus. Any value but the name may hold a
    {variable}. A protocol has either these tables or `timing`."""
    conditions: dict[Name, Condition] | None = Field(None, max_length=100)
    """One table for each condition. Its name becomes the variable `condition`. Each key other than `block` and
    `repeats` sets a variable of your own."""
    balanced: dict[Name, list[Annotated[Any, AfterValidator(_one_value)]]] | None = None
    """Variables whose values take turns. Each key has a list, and all lists are equally long. In each condition, equal
    shares of a participant's trials take the first values, the second values, and so on."""
    texts: Texts = Texts()
    """What the participant reads, in any script."""
    keys: Keys = Field(Keys(), exclude_if=lambda keys: keys == Keys())
    """What the participant presses outside trials: a letter, a digit, space, return, left, right, up or down. If you
    change a key, change the texts that name it."""
    appearance: Appearance = Appearance()
    """Sizes and colours. A colour is [red, green, blue]."""
    calibration: Calibration = Calibration()
    """Each calibration is validated. If it exceeds a limit, the operator is asked to retry."""
    detector: DetectorSettings = DetectorSettings()
    """How fixations are found."""
    exclusion: ExclusionRules = ExclusionRules()
    """A trial is excluded from analyses, and listed with the reason, when a measure exceeds its limit."""

    @property
    def phases(self) -> tuple[PhaseTable, ...]:
        """The phases of a trial in order, with those of 0 ms."""
        return tuple(self.phase or ()) or tuple(
            one.model_copy(update={"ms": getattr(self.timing, f"{one.name}_ms")}) for one in PAPER_PHASES
        )

    @property
    def shown_phases(self) -> tuple[PhaseTable, ...]:
        return tuple(phase for phase in self.phases if phase.ms)

    @property
    def is_plain(self) -> bool:
        """The paper's phases with nothing that differs between trials, as in a study of format 1."""
        return not (self.phase or self.conditions or self.balanced or self.design.conditions or self.design.trial_list)

    @property
    def asks_template_consent(self) -> bool:
        return not self.consent_on_paper and self.texts.consent.split() == Texts().consent.split()

    @property
    def rotated(self) -> list[str]:
        """The conditions among which stimuli or participants are shared out."""
        return [name for name, one in (self.conditions or {}).items() if not one.repeats]

    @property
    def variations(self) -> list[dict[str, str]]:
        """The first values of [balanced], its second values, and so on."""
        lists = self.balanced or {}
        return [
            dict(zip(lists, map(variable_text, values), strict=True)) for values in zip(*lists.values(), strict=True)
        ]

    @property
    def variables(self) -> list[str]:
        """The columns that the protocol gives a plan, besides `condition` and `other_category`."""
        conditions = (self.conditions or {}).values()
        return [
            *["block"] * any(one.block for one in conditions),
            *dict.fromkeys(name for one in conditions for name in one.variables),
            *(self.balanced or {}),
            *(f"{phase.name}_ms" for phase in self.phases if phase.is_drawn),
        ]

    @property
    def placeholders(self) -> list[str]:
        """The variables that it uses."""
        conditions = [one.variables for one in (self.conditions or {}).values()]
        return placeholders([conditions, self.balanced, [phase.values for phase in self.shown_phases]])

    @property
    def cues(self) -> dict[str, str]:
        """The cue of each category that has one, with the category spelt as in a catalogue."""
        return {unicodedata.normalize("NFC", category.strip()): cue for category, cue in self.texts.cues.items()}

    def trial_phases(self, variables: Mapping[str, Any]) -> tuple[Phase, ...]:
        """What a trial shows, from its row of the plan or of /trials. Without a `cue`, that is its category."""
        variables, cues = {"cue": variables["category"], **variables}, self.cues
        phases = tuple(phase for table in self.shown_phases if (phase := table.filled(variables, cues)).ms)
        if sum(phase.is_viewing for phase in phases) != 1:
            raise InputError(f"{ONE_VIEWING}.")
        return phases

    @model_validator(mode="after")
    def _has_phases(self) -> Self:
        if bool(self.timing) == bool(self.phase):
            raise ValueError("A protocol has either [timing] or [[phase]] tables, and not both")
        names = [phase.name for phase in self.phases]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"Two phases are named {twice!r}. Rename one")
        return self

    @model_validator(mode="after")
    def _texts_name_the_keys(self) -> Self:
        """A template's text would tell the participant to press a key that does nothing."""
        if self.asks_template_consent and (self.keys.yes, self.keys.no) != ("y", "n"):
            raise ValueError("`consent` under [texts] still says Y and N. Write your own, with the keys under [keys]")
        unseen = [] if self.design.practice_trials else ["practice", "start"]
        stale = [name for name, text in self.texts if name not in unseen and "Press Space" in str(text)]
        if stale and self.keys.go_on != "space":
            raise ValueError(f"`go_on` is {self.keys.go_on}, but these [texts] say Press Space: {', '.join(stale)}")
        return self

    @model_validator(mode="after")
    def _variables_agree(self) -> Self:
        conditions = self.conditions or {}
        variables = dict.fromkeys(name for one in conditions.values() for name in one.variables)
        for name, one in conditions.items():
            if lacking := [variable for variable in variables if variable not in one.variables]:
                raise ValueError(f'[conditions.{name}] lacks `{lacking[0]}`, which another has. Add it, if only as ""')
            if one.repeats and not (
                one.repeats in self.rotated and (one.block or 1) > (conditions[one.repeats].block or 1)
            ):
                raise ValueError(f"[conditions.{name}] `repeats` must name a condition with an earlier `block`")
        if self.balanced and (len(lengths := set(map(len, self.balanced.values()))) > 1 or min(lengths) < 2):
            raise ValueError(
                "The lists under [balanced] go together, so give each the same number of values, from 2 up"
            )
        names = [*self.variables, "participant", "trial", "stimulus", "category", "condition", "other_category"]
        names += ["block"] * ("block" in (self.balanced or {}))
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"The variable `{twice}` is set in two places, or by sketchgaze itself. Rename it")
        return self

    @model_validator(mode="after")
    def _is_named(self) -> Self:
        """Without conditions, only its regime tells a study from another that it is analysed with."""
        if "regime" not in self.model_fields_set and not self.conditions:
            raise ValueError("`regime` is missing. Add it at the top level")
        return self

    @field_validator("regime")
    @classmethod
    def _not_reserved(cls, regime: str) -> str:
        if regime.strip().lower() == "all":
            raise ValueError("Results use that name for every regime pooled. Choose another")
        return regime.strip()

"""The screens of a trial: a `PhaseTable` as a protocol has it, and the `Phase` that it gives in one trial."""

import difflib
import math
import re
import string
import unicodedata
from collections.abc import Callable, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, field_validator

from sketchgaze.errors import InputError
from sketchgaze.protocols.settings import Section, from_cells, from_tables

SHOWS = ("text", "cross", "stimulus", "image", "blank", "gray")
CENTRAL = ("text", "cross")  # These draw gaze to the centre of the screen.
NAMED_KEYS = ("space", "return", "left", "right", "up", "down")
_PLACEHOLDER = re.compile(r"\{(\{[^{}]+\})\}|\{([^{}]+)\}")


def at_least_a_frame(duration_ms: float) -> float:
    if 0 < duration_ms < 8:
        raise ValueError("No screen is shown for less than 8 ms. Give milliseconds, not seconds: 3 s is 3000")
    return duration_ms


def _key(name: str) -> str:
    name = unicodedata.normalize("NFC", name).lower()
    if not (name in NAMED_KEYS or (len(name) == 1 and (name.isalpha() or name in string.digits))):
        raise ValueError(f"A key is one letter, a digit, or one of {', '.join(NAMED_KEYS)}")
    return name


Milliseconds = Annotated[float, Field(ge=0, le=600_000), AfterValidator(at_least_a_frame)]
Degrees = Annotated[float, Field(ge=0, le=90)]
Answer = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
KeyName = Annotated[Answer, AfterValidator(_key)]


class Gate(Section):
    """Gaze must stay `within_deg` of the screen's centre for `hold_ms`."""

    within_deg: float = Field(1.5, gt=0, le=45)
    """How near to the screen's centre gaze must be."""
    hold_ms: float = Field(300, ge=0, le=60_000)
    """How long gaze must stay there."""


class Phase(Section):
    """One screen of one trial, with nothing left to fill in."""

    name: str
    """Up to 30 small letters, digits and underscores. The names of the phase's columns begin with it."""
    show: str = ""
    """One of text, cross, stimulus, image, blank and gray, or the name of a screen of your own."""
    ms: Milliseconds = 0
    """How long it lasts, unless a response or gaze ends it sooner. 0 leaves it out. With a range such as [800, 1200],
    `plan` draws a length for each trial."""
    text: str = Field("", max_length=5000)
    """The words of a phase with `show = "text"`."""
    image: str = ""
    """The file of a phase with `show = "image"`. Its path starts at the trial list's folder, or else at the protocol's.
    It is copied into the study."""
    keys: tuple[KeyName, ...] = ()
    """The keys that answer. A press ends the phase."""
    typed: bool = False
    """The participant types an answer. Return ends the phase."""
    scale: tuple[Annotated[int, Field(ge=0, le=9)], Annotated[int, Field(ge=0, le=9)]] | None = None
    """The lowest and highest digit of a rating. A press ends the phase."""
    correct: Answer = ""
    """The right answer, if there is one."""
    gaze: Gate | None = None
    """A gate: the phase ends once gaze has stayed at the centre. If `ms` passes first, the operator is offered a
    recalibration. A phase has a gate or a response, not both."""
    window_deg: Degrees = 0
    """Show the picture only in a circle of this diameter around the gaze. 0 is none."""
    mask_deg: Degrees = 0
    """Hide the picture in a circle of this diameter around the gaze. 0 is none."""
    trigger: int = Field(0, ge=0, le=255)
    """The code to send when the phase appears, as for EEG. 0 is none."""

    @property
    def asks(self) -> bool:
        return bool(self.keys or self.typed or self.scale)

    @property
    def choices(self) -> tuple[str, ...]:
        """The keys that answer it, also on a scale."""
        return tuple(map(str, range(self.scale[0], self.scale[1] + 1))) if self.scale else self.keys

    @property
    def is_viewing(self) -> bool:
        return is_viewing(self.name, self.show)

    @field_validator("show")
    @classmethod
    def _spelt_rightly(cls, show: str) -> str:
        if show in SHOWS:
            return show
        if difflib.get_close_matches(show.lower(), SHOWS, 1, cutoff=0.75) or not show.isidentifier():
            raise ValueError(f"It should be one of {', '.join(SHOWS)}, or a name unlike those for a screen of your own")
        return show


def is_viewing(name: str, show: str) -> bool:
    """Whether gaze in this phase is what gets analysed. A lab's own screen is so in the phase named `stimulus`."""
    return (show if show in SHOWS else name) == "stimulus"


class PhaseTable(Section):
    """A [[phase]] table. It has the keys of `Phase`, but any value may hold a `{variable}`, and `ms` may be a range."""

    model_config = ConfigDict(extra="allow")

    name: str
    show: str
    ms: Any
    text: str = ""

    @field_validator("name")
    @classmethod
    def _fit_for_a_column(cls, name: str) -> str:
        if not re.fullmatch("[a-z][a-z0-9_]{0,29}", name):
            raise ValueError("It names columns, so it should be up to 30 small letters, digits and underscores")
        return name

    def get(self, key: str) -> Any:
        return getattr(self, key, None)

    @property
    def is_drawn(self) -> bool:
        """`ms` is a range, and each trial's draw is its variable `<name>_ms`."""
        return isinstance(self.ms, list | tuple)

    @property
    def values(self) -> dict[str, Any]:
        return self.model_dump() | ({"ms": f"{{{self.name}_ms}}"} if self.is_drawn else {})

    @property
    def variables(self) -> list[str]:
        return placeholders(self.values)

    @property
    def gate(self) -> dict[str, Any] | None:
        """The keys of `gaze`, with their defaults."""
        return Gate().model_dump() | gaze if isinstance(gaze := self.get("gaze"), dict) else None

    @property
    def may_end_early(self) -> bool:
        return self.gate is not None or any(self.get(key) for key in ("keys", "typed", "scale"))

    @property
    def may_be_viewing(self) -> bool:
        return is_viewing(self.name, self.show) or bool(placeholders(self.show))

    @property
    def words(self) -> str:
        """What it shows, as a methods section would say."""
        if self.show == "text":
            return "a cue" if self.text == "{cue}" else f"the text “{' '.join(self.text.split())}”"
        if self.show == "image":
            return "an image"  # A file's name is not for sharing.
        if placeholders(self.show):
            return f"the screen {self.show}"
        return _WORDS.get(self.show, f"{'the stimulus on ' * self.may_be_viewing}the lab's own screen “{self.show}”")

    def ms_in(self, variables: Mapping[str, Any]) -> float:
        """Its length in the trial that has these variables."""
        if isinstance(self.ms, int | float):
            return self.ms
        cell = fill(self.values["ms"], lambda name: variable_text(variables.get(name, "")))
        return from_cells(Phase, {"name": self.name, "ms": cell}, f"phase {self.name!r}").ms

    def check(self, source: object) -> None:
        """Refuse what is wrong whatever the trial."""
        where, values = f"{source}, phase {self.name!r}", self.values
        fixed = {
            key: value for key, value in values.items() if key not in Phase.model_fields or not placeholders(value)
        }
        phase = from_tables(Phase, fixed, where)
        if self.is_drawn:
            ends = [from_tables(Phase, {"name": self.name, "ms": end}, where).ms for end in self.ms]
            if len(ends) != 2 or not 0 < ends[0] <= ends[1] - 1:
                raise InputError(f"{where}: `ms` is {self.ms}. A range is [shortest, longest], from 8 ms up.")
        elif fixed == values:
            _check_keys_agree(phase, where)

    def filled(self, variables: Mapping[str, Any], cues: Mapping[str, str]) -> Phase:
        """The phase in the trial that has these variables. Where a participant reads a category, it is its cue."""
        where, values = f"phase {self.name!r}", self.values
        try:
            cells = {name: variable_text(variables[name]) for name in self.variables}
        except KeyError as error:
            raise InputError(f"{where}: {no_such_variable(error.args[0], variables)}") from None
        worded = {name: cues.get(cell, cell) for name, cell in cells.items()}
        filled = {key: fill(value, (worded if key == "text" else cells).__getitem__) for key, value in values.items()}
        # An empty cell switches a key off, and one cell can hold several keys or both ends of a scale.
        filled = {key: value for key, value in filled.items() if value != "" or key in ("show", "ms")}
        filled |= {key: re.split(r"[\s,;]+", filled[key]) for key in ("keys", "scale") if type(filled.get(key)) is str}
        if not self.ms_in(variables):
            return Phase(name=self.name)
        phase = from_cells(Phase, filled, where)
        if phase.correct:
            correct = cues.get(phase.correct, phase.correct) if phase.typed else phase.correct.lower()
            phase = phase.model_copy(update={"correct": correct})
        _check_keys_agree(phase, where)
        return phase


_WORDS = {"cross": "a fixation cross", "stimulus": "the stimulus", "blank": "a blank screen", "gray": "a gray screen"}
PAPER_PHASES = (  # [timing] replaces their lengths.
    PhaseTable(name="cue", show="text", text="{cue}", ms=2000),
    PhaseTable(name="cross", show="cross", ms=500),
    PhaseTable(name="stimulus", show="stimulus", ms=3000),
    PhaseTable(name="gray", show="gray", ms=2000),
)


def _check_keys_agree(phase: Phase, where: str) -> None:
    ends = [key for key in ("keys", "typed", "scale", "gaze") if getattr(phase, key)]
    faults = {
        f"it has `{'` and `'.join(ends)}`, and only one can end it. Make two phases": len(ends) > 1,
        f"`text` is not drawn on {phase.show}. Give it a phase of its own": phase.text and phase.show in SHOWS[1:],
        '`show = "image"` and `image`, the name of a file, need each other': (phase.show == "image")
        != bool(phase.image),
        "`window_deg` and `mask_deg` need the stimulus or an image": (phase.window_deg or phase.mask_deg)
        and phase.show not in ("stimulus", "image"),
        "it has both `window_deg` and `mask_deg`. Set one to 0": phase.window_deg and phase.mask_deg,
        "`scale` should be [lowest, highest]": phase.scale and len(phase.choices) < 2,
        "`correct` needs `keys`, `typed` or `scale`": phase.correct and not phase.asks,
        f"`correct` is {phase.correct!r}, which is none of {', '.join(phase.choices)}": phase.correct
        and phase.choices
        and phase.correct.lower() not in phase.choices,
        "`gaze.hold_ms` is not less than `ms`, so nobody could pass": phase.gaze and 0 < phase.ms <= phase.gaze.hold_ms,
    }
    if fault := next((fault for fault, found in faults.items() if found), None):
        raise InputError(f"{where}: {fault}.")


def placeholders(value: Any) -> list[str]:
    """The names in braces, also within lists and tables."""
    names: dict[str, str] = {}
    fill(value, lambda name: names.setdefault(name, ""))
    return list(names)


def fill(value: Any, look_up: Callable[[str], str]) -> Any:
    """`value` with each `{name}` looked up. `{{word}}` gives `{word}`."""
    if isinstance(value, dict):
        return {key: fill(inner, look_up) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [fill(inner, look_up) for inner in value]
    return _PLACEHOLDER.sub(lambda found: found[1] or look_up(found[2]), value) if isinstance(value, str) else value


def no_such_variable(name: str, known: Mapping[str, Any]) -> str:
    close = difflib.get_close_matches(name.lower(), (by_case := {one.lower(): one for one in known}), 1)
    hint = f"Did you mean {{{by_case[close[0]]}}}?" if close else f"There are {', '.join(f'{{{n}}}' for n in known)}."
    return f"there is no variable {{{name}}}. {hint} For a word in braces, double them."


def variable_text(value: str | float) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.15g}"
    return str(value)

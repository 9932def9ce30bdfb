"""A simulated participant's answers, and what a condition may be told to do to them and to the eye."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from sketchgaze.errors import InputError
from sketchgaze.experiment.displays.base import ENTER, Key
from sketchgaze.protocols.phases import Phase, variable_text
from sketchgaze.protocols.settings import Section
from sketchgaze.wording import listed

_KEYSTROKE_MS = 150
_WRONG_NAME = "something"


class Effect(Section):
    """What a condition does to simulated participants. Each value is added to what they would do without it."""

    fixation_ms: float = Field(0, ge=-100, le=2000)
    """Added to the duration of each fixation on the stimulus."""
    x_deg: float = Field(0, ge=-20, le=20)
    """Moves each fixation on the stimulus to the right."""
    y_deg: float = Field(0, ge=-20, le=20)
    """Moves each fixation on the stimulus down."""
    rt_ms: float = Field(0, ge=-300, le=60_000)
    """Added to each reaction time."""
    accuracy: float = Field(0, ge=-1, le=1)
    """Added to the share of right answers, which is 0.8 on average."""


NO_EFFECT = Effect()


def check_effects(effects: Mapping[str, Effect], plan: pd.DataFrame) -> None:
    """An effect that no trial has would pass for a rehearsal in which it was not found."""
    for target in effects:
        variable, level = _variable_and_level(target)
        if variable not in plan:
            raise InputError(f"`effects=` names {target!r}, but the plan has no {variable!r}, only {listed(plan)}.")
        if level not in (levels := sorted(map(variable_text, plan[variable].drop_duplicates().tolist()))):
            raise InputError(f"`effects=` names {target!r}, but the levels of {variable} are {listed(levels[:20])}.")


def effect_on(variables: Mapping[str, Any], effects: Mapping[str, Effect]) -> Effect:
    """The sum of the effects that a trial with these variables has."""
    total = NO_EFFECT
    for target, effect in effects.items():
        variable, level = _variable_and_level(target)
        if variable in variables and variable_text(variables[variable]) == level:
            total = total.model_copy(update={name: value + getattr(total, name) for name, value in effect})
    return total


def _variable_and_level(target: str) -> tuple[str, str]:
    """`primed` is short for `condition=primed`."""
    variable, equals, level = target.partition("=")
    return (variable, level) if equals else ("condition", target)


class Respondent:
    """Has a pace and an accuracy of their own, which no screen changes."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._rt_ms, self._accuracy = rng, rng.uniform(550, 800), rng.uniform(0.72, 0.88)

    def answer(self, phase: Phase, onset_ms: float, effect: Effect) -> list[Key]:
        time_ms = onset_ms + max(0.0, self._rt_ms * self._rng.lognormal(0, 0.2) + effect.rt_ms)
        right = self._rng.random() < self._accuracy + effect.accuracy and phase.correct
        wrong = [choice for choice in phase.choices or [_WRONG_NAME] if choice != phase.correct] or [phase.correct]
        response = right or wrong[self._rng.integers(len(wrong))]
        if not phase.typed:
            return [Key(response, time_ms)]
        return [Key("", time_ms + _KEYSTROKE_MS * count, text) for count, text in enumerate(response + ENTER)]

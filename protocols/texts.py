"""The words on each screen, with the protocol's own values filled in."""

import difflib
import math
import re
from collections.abc import Mapping
from typing import TypeVar

from sketchgaze.errors import InputError
from sketchgaze.protocols.model import Protocol

T = TypeVar("T")
CALIBRATION_MINUTES = 1.5  # Allowances for the estimate of a session's length, not limits.
BREAK_MINUTES = 1.0
_CONDITION = re.compile(r"\s*\{(if[ _][\w ]*)\} ?", re.IGNORECASE)
# `{cue_s:.1f}` and `{ cue_s }` are caught too, to be refused rather than shown to a participant as they stand.
_PLACEHOLDER = re.compile(r"\{(\{\w+\})\}|\{( *[A-Za-z_]\w*(?:[.:!\[][^{}\s]*)? *|if [\w ]*)\}")


def block_count(protocol: Protocol, trials: int) -> int:
    """No block is empty, so a short session has fewer breaks than the protocol asks for."""
    return max(1, min(protocol.design.breaks + 1, trials))


def trial_ms(protocol: Protocol) -> float:
    return sum(phase.ms for phase in protocol.phases if isinstance(phase.ms, int | float))


def session_minutes(protocol: Protocol, trials: int) -> int:
    """An estimate with practice, calibrations and breaks, rounded up."""
    blocks = block_count(protocol, trials)
    viewing = (trials + protocol.design.practice_trials) * trial_ms(protocol) / 60_000
    return math.ceil(viewing + blocks * CALIBRATION_MINUTES + (blocks - 1) * BREAK_MINUTES)


def screen_texts(protocol: Protocol, trials: int) -> dict[str, str]:
    """The text of each screen, by its key under [texts], for a participant who has this many trials."""
    values: dict[str, float] = {
        f"{phase.name}_s": phase.ms / 1000 for phase in protocol.phases if isinstance(phase.ms, int | float)
    }
    values |= {
        "trials": trials,
        "practice_trials": protocol.design.practice_trials,
        "breaks": block_count(protocol, trials) - 1,
        "minutes": session_minutes(protocol, trials),
    }
    features = {phase.name: f"{phase.name}_s" for phase in protocol.phases if f"{phase.name}_s" in values}
    features |= {"practice": "practice_trials", "breaks": "breaks"}
    conditions = {f"if {name}": values[key] > 0 for name, key in features.items()}
    conditions |= {f"if no {name}": values[key] == 0 for name, key in features.items()}
    texts = protocol.texts.model_dump(exclude={"cues"})
    return {key: _fill(text, values, conditions, key) for key, text in texts.items()}


def _fill(text: str, values: Mapping[str, float], conditions: Mapping[str, bool], key: str) -> str:
    def look_up(name: str, known: Mapping[str, T]) -> T:
        if name in known:
            return known[name]
        if name in conditions:
            raise InputError(f"`texts.{key}` has {{{name}}} within a line. Put it at the start of a line.")
        close = difflib.get_close_matches(re.split(r"[.:!\[]", name.lower())[0], [*values, *conditions], 1)
        hint = f"Did you mean {{{close[0]}}}?" if close else f"There are {', '.join(f'{{{n}}}' for n in known)}."
        raise InputError(
            f"`texts.{key}` has the unknown placeholder {{{name}}}. {hint} For a word in braces, double them."
        )

    lines = []
    for line in text.strip().splitlines():
        shown = True
        while condition := _CONDITION.match(line):
            shown &= look_up(condition[1], conditions)
            line = line[condition.end() :]
        line = _PLACEHOLDER.sub(lambda found: found[1] or f"{look_up(found[2], values):.10g}", line)
        lines += [line] if shown else []
    return "\n".join(lines)

"""The words on each screen, with the protocol's own values filled in."""

import difflib
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from sketchgaze.errors import InputError
from sketchgaze.protocols.model import Protocol
from sketchgaze.protocols.phases import variable_text

T = TypeVar("T")
Rows = Sequence[Mapping[str, Any]]  # One participant's rows of the plan, with practice as block 0.
CALIBRATION_MINUTES = 1.5  # Allowances for the estimate of a session's length, not limits.
BREAK_MINUTES = 1.0
_CONDITION = re.compile(r"\s*\{(if[ _][\w -]*)\} ?", re.IGNORECASE)
# `{cue_s:.1f}` and `{ cue_s }` are caught too, to be refused rather than shown to a participant as they stand.
_PLACEHOLDER = re.compile(r"\{(\{\w+\})\}|\{( *[A-Za-z_]\w*(?:[.:!\[][^{}\s]*)? *|if [\w -]*)\}")


def block_count(protocol: Protocol, trials: int) -> int:
    """No block is empty, so a short session has fewer breaks than the protocol asks for."""
    return max(1, min(protocol.design.breaks + 1, trials))


def trial_ms(protocol: Protocol, rows: Rows) -> float:
    """The mean length of these trials, if no response or gaze ends a phase early."""
    return sum(phase.ms_in(row) for phase in protocol.phases for row in rows) / len(rows)


def session_minutes(protocol: Protocol, rows: Rows) -> int:
    """An estimate with calibrations and breaks, rounded up."""
    blocks, viewing = max(row["block"] for row in rows), len(rows) * trial_ms(protocol, rows) / 60_000
    return math.ceil(viewing + blocks * CALIBRATION_MINUTES + (blocks - 1) * BREAK_MINUTES)


def lengths_s(protocol: Protocol, rows: Rows) -> dict[str, str]:
    """How long each phase lasts where it is shown: `2`, or `0.8–1.2`. It is `0` if it never is."""
    lengths = {}
    for phase in protocol.phases:
        shown_ms = sorted(set(phase.ms if phase.is_drawn else map(phase.ms_in, rows)) - {0}) or [0]
        lengths[phase.name] = "–".join(dict.fromkeys(f"{ms / 1000:.10g}" for ms in (shown_ms[0], shown_ms[-1])))
    return lengths


def screen_texts(protocol: Protocol, rows: Rows = ()) -> dict[str, str]:
    """The text of each screen, by its key under [texts]. Without rows, only the placeholders' names are right."""
    trials, lengths = [row for row in rows if row["block"]], lengths_s(protocol, rows)
    counts = {
        "trials": len(trials),
        "practice_trials": len(rows) - len(trials),
        "breaks": max((row["block"] - 1 for row in trials), default=0),
        "minutes": session_minutes(protocol, rows) if rows else 0,
    }
    values = {f"{name}_s": length for name, length in lengths.items()} | {name: str(n) for name, n in counts.items()}
    own = {variable_text(row.get("condition", "")) for row in rows}
    features = {name: name in own for name in protocol.conditions or {}}
    features |= {name: length != "0" for name, length in lengths.items()}
    features |= {"practice": counts["practice_trials"] > 0, "breaks": counts["breaks"] > 0}
    conditions = {f"if {name}": present for name, present in features.items()}
    conditions |= {f"if no {name}": not present for name, present in features.items()}
    texts = protocol.texts.model_dump(exclude={"cues"})
    return {key: _fill(text, values, conditions, key) for key, text in texts.items()}


def _fill(text: str, values: Mapping[str, str], conditions: Mapping[str, bool], key: str) -> str:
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
        line = _PLACEHOLDER.sub(lambda found: found[1] or look_up(found[2], values), line)
        lines += [line] if shown else []
    return "\n".join(lines)

"""A protocol as a methods section would describe it."""

from sketchgaze.protocols.model import Protocol
from sketchgaze.protocols.phases import PhaseTable, placeholders, variable_text
from sketchgaze.wording import listed, pluralize

_ANSWERS = {"keys": "a key was pressed", "typed": "an answer was typed", "scale": "a rating was given"}


def design_words(protocol: Protocol, *, own_cues: bool = False) -> str:
    """The trial, the conditions, and each participant's share and order. `own_cues`: the plan has a column `cue`."""
    area = protocol.appearance.area_px
    own_cues = own_cues or "cue" in protocol.variables
    phases = listed(f"{_what(phase, own_cues)} ({_how_long(phase)})" for phase in protocol.shown_phases)
    trial = f"A trial showed {phases}, with the stimulus fitted into {area[0]} × {area[1]} px at the centre."
    return " ".join(filter(None, [trial, _variables(protocol), _conditions(protocol), _session(protocol)]))


def _what(phase: PhaseTable, own_cues: bool) -> str:
    words = phase.words + " for the category" * (phase.text == "{cue}" and not own_cues)
    sizes = {kind: size for kind in ("window", "mask") if (size := phase.get(f"{kind}_deg"))}
    if moving := listed((f"a {kind} of diameter {variable_text(size)}°" for kind, size in sizes.items()), "or"):
        words += f" with {moving} that followed the gaze" + ", unless that was 0°" * bool(placeholders(sizes))
    return words


def _how_long(phase: PhaseTable) -> str:
    if phase.is_drawn:
        length = f"{phase.ms[0] / 1000:g} to {phase.ms[1] / 1000:g} s, drawn at random"
    else:
        length = f"{phase.ms} ms" if isinstance(phase.ms, str) else f"{phase.ms / 1000:g} s"
    if (gate := phase.gate) is not None:
        within_deg, hold_ms = (variable_text(gate[key]) for key in ("within_deg", "hold_ms"))
        return f"until gaze had stayed within {within_deg}° of the centre for {hold_ms} ms, for at most {length}"
    answers = listed((words for key, words in _ANSWERS.items() if phase.get(key)), "or")
    if isinstance(scale := phase.get("scale"), list):
        answers += f" from {scale[0]} to {scale[1]}"
    return f"until {answers}, for at most {length}" if answers else length


def _variables(protocol: Protocol) -> str:
    if protocol.is_plain or not protocol.placeholders:
        return ""
    sentences = ["A name in braces stands for a variable of the trial."]
    if any(isinstance(phase.ms, str) for phase in protocol.phases):
        sentences.append("A screen of 0 ms was left out.")
    if "other_category" in protocol.placeholders:
        sentences.append("{other_category} was a category of the study other than the stimulus's own.")
    if protocol.balanced:
        sentences.append(
            f"Within each participant and condition, trials were split evenly among "
            f"{listed(f'({_values(one)})' for one in protocol.variations)}."
        )
    return " ".join(sentences)


def _conditions(protocol: Protocol) -> str:
    if not protocol.conditions:
        return ""
    described = []
    for name, one in protocol.conditions.items():
        details = [
            f"in block {one.block}" if one.block else "",
            f"the stimuli of {one.repeats} again" if one.repeats else "",
            _values(one.variables),
        ]
        described.append(f"{name} ({', '.join(filter(None, details))})" if any(details) else name)
    named = f"The conditions were {listed(described)}."
    if protocol.design.trial_list:
        return named
    if protocol.design.conditions == "between":
        return f"{named} Each participant had one of {listed(protocol.rotated)}, assigned in turn."
    return f"{named} Stimuli were rotated through {listed(protocol.rotated)} over participants, in a Latin square."


def _values(variables: dict[str, str]) -> str:
    return ", ".join(f"{name} “{value}”" if value else f"no {name}" for name, value in variables.items())


def _session(protocol: Protocol) -> str:
    design = protocol.design
    breaks = f"{pluralize(design.breaks, 'break')}, {'each ' * (design.breaks > 1)}followed by a new calibration"
    breaks = breaks if design.breaks else "no break"
    practice = f"{pluralize(design.practice_trials, 'practice trial')} and " if design.practice_trials else ""
    share = f"one of {design.groups} groups of stimuli" if design.groups > 1 else "all stimuli"
    order = "in their own random order" + " within each block" * ("block" in protocol.variables)
    if design.trial_list == "exact":
        most = "up to " * bool(practice or design.breaks)
        return f"A list gave each participant's trials and their order, with {most}{practice}{breaks}."
    if design.trial_list:
        share = "trials from a list" + f", for {share}," * (design.groups > 1)
        order = "in their own random order within any blocks that it named"
    return f"The protocol gave each participant {share} {order}, with {practice}{breaks}."

"""What `plan` says of a design: its size, its balance, and the questions that it could not answer."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations

import pandas as pd

from sketchgaze.protocols.markers import WITHDRAWN, markers_in
from sketchgaze.protocols.newcomers import cycle_of
from sketchgaze.protocols.phases import SHOWS, placeholders, variable_text
from sketchgaze.protocols.plan_table import category_of
from sketchgaze.protocols.study import Study
from sketchgaze.protocols.texts import Rows, lengths_s, screen_texts, session_minutes, trial_ms
from sketchgaze.wording import listed, pluralize, span, whole

_FEWEST = 3  # Of participants and of stimuli in a condition. With fewer, a comparison has no interval.
_LONG_MINUTES = 90
_MOST_CONDITIONS = 12


def describe(study: Study) -> str:
    """The design in a few lines: groups, conditions, viewers per sketch and minutes per participant."""
    protocol, rows = study.protocol, _in_force(study)
    ids = set(rows["stimulus"] if protocol.design.trial_list else study.hashes)
    total = len(ids)
    groups = min(protocol.design.groups, total)
    small, large = divmod(total, groups)
    sizes = [small + 1] * large + [small] * (groups - large)
    if large and groups <= 6:
        dealt = f"{groups} of {listed(map(str, sizes))}"
    else:
        dealt = " and ".join(f"{sizes.count(size):,} of {size:,}" for size in dict.fromkeys(sizes))
    longest = _longest_session(study)
    trials = [row for row in longest if row["block"]]
    lengths = lengths_s(protocol, trials)
    phases = (
        f"{'sketch' if one.show == 'stimulus' else one.name} {'up to ' * one.may_end_early}{lengths[one.name]} s"
        for one in protocol.phases
        if lengths[one.name] != "0"
    )
    categories = set(map(category_of, ids))
    breaks = pluralize(trials[-1]["block"] - 1, "break")
    lines = [
        f"Study {study.folder}: {protocol.regime}, seed {study.seed}",
        f"Sketches: {total:,} in {pluralize(len(categories), 'category', 'categories')}",
        f"Groups: {dealt}",
        *_balance(study, rows),
        f"Trial: {', '.join(phases)}",
        f"Minutes per participant: {'up to ' * any(one.may_end_early for one in protocol.phases)}"
        f"{len(trials) * trial_ms(protocol, trials) / 60_000:.1f} of trials; "
        f"about {session_minutes(protocol, longest)} with calibration and {breaks}",
    ]
    if again := len(trials) - len({row["stimulus"] for row in trials}):
        lines.append(f"Trials that show a participant a sketch again, and count: {again:,} of {len(trials):,}")
    if 1 in _viewers(study, rows):
        lines.append("A sketch with one viewer gives no inter-observer congruency.")
    return "\n".join(lines)


def describe_balance(study: Study) -> str:
    """How the participants in the plan are shared out, and how many more would complete the rotation."""
    withdrawn = {one.participant for one in markers_in(study.folder / "sessions", WITHDRAWN).values()}
    rows = _in_force(study)
    lines = _balance(study, rows[~rows["participant"].isin(withdrawn)])
    if vacant := sorted(withdrawn & set(rows["participant"])):
        lines.append(f"{listed(vacant)} withdrew. `sketchgaze replace` fills such a place, and `enrol` does not.")
    cycle, planned = cycle_of(study), study.protocol.design.participants
    last = max([planned, *study.enrolled.values()])
    if lacking := -last % cycle + last - planned - len(set(study.enrolled.values())):
        lines.append(f"The rotation takes {cycle} participants to come round. Enrol {lacking} more to complete it.")
    elif len(set(study.enrolled.values())) < len(study.enrolled):
        lines.append("Two copies of the study gave out the same place, so some trials have a viewer more.")
    elif not vacant:
        lines.append("The rotation is complete.")
    return "\n".join(lines)


def weaknesses(study: Study) -> Iterator[str]:
    """A sentence for each reason why the design may not answer its question."""
    protocol, rows = study.protocol, _in_force(study)
    if (minutes := session_minutes(protocol, _longest_session(study))) > _LONG_MINUTES:
        yield f"A session takes about {minutes} minutes. Raise `groups`, so that each person sees fewer sketches."
    for phase in protocol.shown_phases:
        if phase.show not in SHOWS and not placeholders(phase.show):
            yield f"{phase.show!r} is none of {listed(SHOWS)}, so the study needs your function for it, from Python."
        if phase.get("correct") and not phase.get("typed"):
            asked = rows.drop_duplicates(["category", *rows.columns.intersection(phase.variables)]).to_dict("records")
            answers = {phase.filled({"cue": row["category"], **row}, {}).correct for row in asked} - {""}
            if len(answers) == 1:
                yield f"The right answer in {phase.name!r} is always {min(answers)!r}, so nobody needs to look."
    if conditions := _conditions(rows):
        yield from _of_conditions(conditions, study)


def _of_conditions(conditions: dict[str, pd.DataFrame], study: Study) -> Iterator[str]:
    protocol, design = study.protocol, study.protocol.design
    if len(conditions) == 1:
        yield f"Every trial has the condition {min(conditions)!r}, so there is nothing to compare it with."
        return
    if len(conditions) > _MOST_CONDITIONS:
        yield f"There are {len(conditions):,} conditions. Is `condition` the right name for that column?"
        return
    for column, unit, units in (("participant", "participant", ""), ("stimulus", "sketch", "sketches")):
        name = min(conditions, key=lambda name: conditions[name][column].nunique())
        if (count := conditions[name][column].nunique()) < _FEWEST:
            yield f"The condition {name!r} has {pluralize(count, unit, units)}. A comparison needs {_FEWEST} or more."

    # A condition that is shown again, like the study phase of a memory test, is meant to come first.
    first = {one.repeats for one in (protocol.conditions or {}).values()}
    pairs = list(combinations([name for name in conditions if name not in first], 2))

    def apart(column: str) -> list[tuple[str, str]]:
        return [(a, b) for a, b in pairs if not conditions[a][column].isin(conditions[b][column]).any()]

    for a, b in apart("stimulus")[:1]:
        yield f"No sketch is both {a!r} and {b!r}, so a difference may be one between the sketches."
    for a, b in apart("block")[:1]:
        yield f"No block has both {a!r} and {b!r}, for anyone, so a difference may be one of practice or fatigue."
    if design.trial_list != "exact" and len(apart("stimulus")) < len(pairs):
        cycle = min(design.groups, len(study.hashes)) * len(protocol.rotated or conditions)
        uneven = any(rows["stimulus"].value_counts().nunique() > 1 for rows in conditions.values())
        if design.participants % cycle and (uneven or design.conditions == "between" or design.participants < cycle):
            yield (
                f"With {design.participants} participants, sketches are not seen equally often in each condition. "
                f"Set `participants` to a multiple of {cycle}."
            )
    if _look_alike(conditions, study):
        yield "Nothing that a participant sees differs between the conditions. Use one of their variables in a phase."


def _look_alike(conditions: dict[str, pd.DataFrame], study: Study) -> bool:
    """Whether the protocol's conditions set nothing apart that a phase or the instructions use."""
    protocol = study.protocol
    if not protocol.conditions or any(phase.show not in SHOWS for phase in protocol.phases):
        return False
    used = {name for phase in protocol.shown_phases for name in phase.variables} | set(placeholders(protocol.balanced))
    settings = {
        (one.repeats, *(one.variables.get(variable) for variable in used), name * ("condition" in used))
        for name, one in protocol.conditions.items()
    }
    people = (rows["participant"].iloc[0] for rows in conditions.values())
    texts = {screen_texts(protocol, study.rows_of(who)[-1:])["instructions"] for who in people}
    return len(settings) == 1 and (len(texts) == 1 or protocol.design.conditions != "between")


def _viewers(study: Study, rows: pd.DataFrame) -> dict[int, int]:
    """How many sketches have each number of viewers."""
    ids = study.plan["stimulus"].unique() if study.protocol.design.trial_list else list(study.hashes)
    viewers = rows.groupby("stimulus")["participant"].nunique().reindex(ids, fill_value=0)
    return dict(sorted(Counter(viewers.tolist()).items(), reverse=True))


def _balance(study: Study, rows: pd.DataFrame) -> list[str]:
    conditions, viewers = _conditions(rows), _viewers(study, rows)
    seen = ", ".join(f"{count} for {pluralize(sketches, 'sketch', 'sketches')}" for count, sketches in viewers.items())
    replaced = "".join(f", {old} replaced by {new}" for old, new in study.replaced.items())
    return [f"Participants: {rows['participant'].nunique():,}{replaced}", f"Viewers per sketch: {seen}"] + [
        f"Condition {name}: {pluralize(own['participant'].nunique(), 'participant')} with "
        f"{span(own['participant'].value_counts(), whole)} trials each; "
        f"{pluralize(own['stimulus'].nunique(), 'sketch', 'sketches')} with "
        f"{span(own['stimulus'].value_counts(), whole)} viewings each"
        for name, own in conditions.items()
        if len(conditions) <= _MOST_CONDITIONS
    ]


def _conditions(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    if "condition" not in rows:
        return {}
    return {str(name): own for name, own in rows.groupby(rows["condition"].map(variable_text)) if name}


def _in_force(study: Study) -> pd.DataFrame:
    idle = [who for who in study.spares_now if not study.session_path(who).exists()]
    return study.plan[~study.plan["participant"].isin([*study.replaced, *idle])]


def _longest_session(study: Study) -> Rows:
    return study.rows_of(study.plan["participant"].iloc[study.plan["trial"].argmax()])

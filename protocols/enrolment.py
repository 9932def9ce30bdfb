"""Changing who takes part: adding participants, replacing one, and undoing that."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from sketchgaze.errors import InputError
from sketchgaze.files import new_file, refuse_open
from sketchgaze.protocols.markers import ENROLLED, REPLACED, SPARE, Marker
from sketchgaze.protocols.model import MAX_PARTICIPANTS
from sketchgaze.protocols.newcomers import with_enrolled, with_successor
from sketchgaze.protocols.participant_ids import id_problem, likeness, number_in, participant_id
from sketchgaze.protocols.phases import variable_text
from sketchgaze.protocols.plan_table import MAX_ROWS
from sketchgaze.protocols.study import FORMAT_VERSION, Study, open_study, read_study_file, write_study_file
from sketchgaze.tables import write_table


def enrol(study: Path | str, count: int | None = None, *, participant: str | None = None) -> list[str]:
    """Add participants, who get the groups and conditions that `plan` would have given to the next places.

    Args:
        study: The study's folder.
        count: How many to add, with the next free ids. One by default.
        participant: In place of `count`, your own id for one new participant.

    Returns:
        The new ids.
    """
    if count is not None and participant is not None:
        raise InputError("`participant=` names one new participant. Leave out `count=`.")
    count = 1 if count is None else count
    with _changing(study) as opened:
        rows_each = opened.rows["participant"].value_counts().max()
        room = min(MAX_PARTICIPANTS - len(opened.participants), (MAX_ROWS - len(opened.rows)) // rows_each)
        if not 1 <= count <= room:
            raise InputError(f"`count=` is {count}. This study has room for 1 to {room:,} more participants.")
        given = set(opened.enrolled.values())
        free_places = (at for at in itertools.count(opened.protocol.design.participants + 1) if at not in given)
        places = dict(zip(_new_ids(opened, participant, count), free_places, strict=False))
        changed = dataclasses.replace(
            opened.with_rows(with_enrolled(opened, places)), enrolled=opened.enrolled | places
        )
        changed.check_rows(*places)
        _store(changed, [Marker(ENROLLED, who, opened.id, str(at)) for who, at in places.items()])
    return list(places)


def add_successor(study: Path | str, participant: str, successor: str | None = None) -> str:
    """Give a participant's trials to a new one, and return the new id. The old rows and data stay as they are."""
    with _changing(study) as opened:
        opened.check_known(participant)
        if (earlier := opened.replaced.get(participant)) and participant not in without_successor(opened):
            raise InputError(f"{participant} of {opened.folder} was already replaced by {earlier}. Replace {earlier}.")
        [successor] = _new_ids(opened, successor, 1)
        rows = with_successor(opened, participant, successor)
        changed = dataclasses.replace(opened.with_rows(rows), replaced=opened.replaced | {participant: successor})
        _store(changed, [Marker(REPLACED, participant, opened.id, successor)])
    return successor


def undo_replacement(study: Path | str, participant: str) -> str:
    """Let a participant count again. Their successor may have been run elsewhere, and so stays as a spare.

    Returns who had the place last, since a successor may have been replaced in turn.
    """
    with _changing(study) as opened:
        last = opened.succession(opened.check_known(participant))[-1]
        if not (successor := opened.replaced.get(participant)):
            raise InputError(f"{participant} of {opened.folder} has not been replaced, so there is nothing to undo.")
        if opened.withdrawal_path(participant).exists():
            raise InputError(f"{participant} withdrew, and has no data that could count again. Run {last}.")
        replaced = {old: new for old, new in opened.replaced.items() if old != participant}
        changed = dataclasses.replace(opened, replaced=replaced, spares=opened.spares | {successor: participant})
        _store(changed, [Marker(SPARE, successor, opened.id, participant)])
    return last


def without_successor(study: Study) -> list[str]:
    """Those whose successor has another's place, since two copies of the study gave out the same id."""

    def trials(who: str) -> set[tuple[str, ...]]:
        return set(study.trials_of(who).filter(["stimulus", "condition"]).map(variable_text).itertuples(False, None))

    lacking = []
    for successor in dict.fromkeys(study.replaced.values()):
        claims = [old for old, new in study.replaced.items() if new == successor]
        if len(claims) > 1 or successor in study.enrolled:
            heirs = sorted(old for old in claims if trials(old) == trials(successor))[:1]
            lacking += [old for old in claims if old not in heirs]
    return lacking


@contextmanager
def _changing(folder: Path | str) -> Iterator[Study]:
    """The study as it is once no other command can change it."""
    folder = open_study(folder).folder
    try:
        with FileLock(folder / ".plan.lock", timeout=60):
            yield open_study(folder)
    except Timeout:
        raise InputError(f"Another command is changing the plan of {folder}. Try again when it has ended.") from None


def _new_ids(study: Study, own: str | None, count: int) -> list[str]:
    """No id is given twice, also if all that is left of it is a file from another copy of the study."""
    files = (path.name.partition(".")[0] for path in study.folder.glob("sessions/[!.]*"))
    taken = {likeness(id_): id_ for id_ in [*files, *study.participants]}
    if own is None:
        ids = map(participant_id, itertools.count(max(map(number_in, study.participants)) + 1))
        return list(itertools.islice((id_ for id_ in ids if likeness(id_) not in taken), count))
    if problem := id_problem(own):
        raise InputError(f"{own!r} cannot be a participant's id. {problem}.")
    if twin := taken.get(likeness(own)):
        problem = "An id is never given out again" if twin == own else f"{own} would be taken for it"
        raise InputError(f"{study.folder} already has {twin}. {problem}, so choose another.")
    return [own]


def _store(study: Study, markers: Iterable[Marker]) -> None:
    """study.toml decides. After a kill that follows it, `open_study` makes up the rows that plan.csv lacks."""
    path = study.folder / "study.toml"
    refuse_open([path, study.folder / "plan.csv"])
    before = read_study_file(path)
    is_new = study.enrolled or study.spares or not all(map(number_in, study.participants))
    changes = {"replaced": study.replaced, "enrolled": study.enrolled, "spares": study.spares}
    version = FORMAT_VERSION if is_new else before.format_version
    write_study_file(before.model_copy(update=changes | {"format_version": version}), path)
    try:
        with new_file(study.folder / "plan.csv", overwrite=True) as scratch:
            write_table(study.rows, scratch)
    except (OSError, InputError):
        write_study_file(before, path)
        raise
    for marker in markers:
        marker.write(study.session_path(marker.participant).with_suffix(f".{marker.kind}"))

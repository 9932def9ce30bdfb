"""Giving a participant's place to another, without leaving out usable data by mistake."""

import dataclasses
from pathlib import Path

from sketchgaze.analysis.dataset.sessions import JUDGED_TABLES, judge_trials
from sketchgaze.analysis.dataset.stored import read_places
from sketchgaze.errors import InputError
from sketchgaze.experiment.participant_files import ParticipantFiles
from sketchgaze.protocols.enrolment import add_successor, undo_replacement
from sketchgaze.protocols.study import Study, open_study
from sketchgaze.wording import pluralize


def replace(
    study_folder: Path | str, participant: str, *, by: str | None = None, yes: bool = False, undo: bool = False
) -> str:
    """Leave a participant out of all analyses, and give their trials to a new one. To add people, use `enrol`.

    The new participant sees the same stimuli with the same variables, in an order of their own. Nothing is erased.

    Args:
        study_folder: The study's folder.
        participant: An id in its plan.
        by: Your own id for the new participant. By default, the next free one.
        yes: Do it even though the participant has trials that count. A pilot's need no confirmation.
        undo: Let a replaced participant count again. Their successor stays in the plan, and need not be run.

    Returns:
        The successor's id. After `undo`, the id of the one who is now spare.
    """
    if undo:
        if by:
            raise InputError("`undo=True` enrols nobody. Leave out `by=`.")
        return undo_replacement(study_folder, participant)
    study = open_study(study_folder)
    with ParticipantFiles(study, participant).locked():
        if not yes and (loss := loss_by_replacing(study, participant, pilots=False)):
            raise InputError(f"{loss} To replace them all the same, add `yes=True`.")
        return add_successor(study_folder, participant, by)


def loss_by_replacing(study: Study, participant: str, *, pilots: bool) -> str:
    """What to say before a participant with usable trials is replaced, or ""."""
    study.check_known(participant)
    place = read_places(study)[participant]
    try:
        ref = None if place.withdrawn else place.recording()
        if ref and ref.kind == "session":
            ref = dataclasses.replace(ref, session=ref.read(JUDGED_TABLES))
    except InputError:  # Files that are damaged or in conflict give no usable trial.
        return ""
    if ref is None or (ref.session.pilot and not pilots):
        return ""
    verdicts = judge_trials(ref, set())
    if verdicts.participant_reason or not (usable := sum(not verdicts.reasons[row] for row in verdicts.viewed)):
        return ""
    return (
        f"{participant} has {pluralize(usable, 'usable trial')}, which replacing would leave out of every analysis. "
        "To add a participant and keep this one, use `sketchgaze enrol`."
    )

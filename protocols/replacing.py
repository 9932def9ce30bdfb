"""Enrolling a participant in place of one who dropped out or was excluded."""

from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from sketchgaze.errors import InputError
from sketchgaze.files import new_file
from sketchgaze.protocols.markers import REPLACED, Marker
from sketchgaze.protocols.plan_table import participant_id, replacement_rows
from sketchgaze.protocols.study import Study, open_study, read_study_file, write_study_file
from sketchgaze.tables import write_table


def replace(study_folder: Path | str, participant: str) -> str:
    """Enrol a new participant in `study_folder` in place of `participant`, and return the new id.

    They see the same stimuli with the same variables, in an order of their own. The old rows and data stay as they are.
    """
    folder = open_study(study_folder).folder
    try:
        with FileLock(folder / ".plan.lock", timeout=10):
            return _replace(open_study(folder), participant)
    except Timeout:
        raise InputError(f"Another command is changing the plan of {folder}. Try again when it has ended.") from None
    except OSError as error:
        raise InputError(
            f"The plan of {folder} cannot be written: {error.strerror}. Close plan.csv in other programs and try again."
        ) from None


def _replace(study: Study, participant: str) -> str:
    marker_path = study.session_path(participant).with_suffix(f".{REPLACED}")
    if participant in study.replaced and participant not in without_successor(study):
        successor = study.replaced[participant]
        raise InputError(f"{participant} of {study.folder} was already replaced by {successor}. Replace {successor}.")
    number = max(int(name[1:]) for name in study.participants) + 1
    successor, path = participant_id(number), study.folder / "study.toml"
    rows = replacement_rows(study.rows, participant, number, study.protocol, study.seed)
    before = read_study_file(path)
    # After a kill between the two files, `open_study` makes up the rows that plan.csv lacks.
    write_study_file(before.model_copy(update={"replaced": study.replaced | {participant: successor}}), path)
    try:
        with new_file(study.folder / "plan.csv", overwrite=True) as scratch:
            write_table(pd.concat([study.rows, rows]), scratch)
    except OSError:
        write_study_file(before, path)
        raise
    Marker(REPLACED, participant, study.id, successor).write(marker_path)
    return successor


def without_successor(study: Study) -> list[str]:
    """Those whose successor has another's place, since two copies of the study gave out the same id."""
    lacking = []
    for successor in dict.fromkeys(study.replaced.values()):
        if len(claims := [old for old, new in study.replaced.items() if new == successor]) > 1:
            stimuli = set(study.trials_of(successor)["stimulus"])
            lacking += sorted(claims, key=lambda old: (set(study.trials_of(old)["stimulus"]) != stimuli, old))[1:]
    return lacking

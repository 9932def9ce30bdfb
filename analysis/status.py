"""Where a study stands, participant by participant, while there is still time to recruit another."""

import os
import re
import shlex
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from sketchgaze.analysis.dataset.sessions import JUDGED_TABLES, judge_trials
from sketchgaze.analysis.dataset.stored import Conflict, SessionRef, check_plan, plan_note, protocol_note, read_places
from sketchgaze.analysis.events.quality import quality_tables
from sketchgaze.analysis.formats.importers.summary import describe_folder, folder_status
from sketchgaze.analysis.session.model import Session
from sketchgaze.analysis.session.resuming import run_options
from sketchgaze.errors import InputError, as_flags, notice
from sketchgaze.files import is_locked
from sketchgaze.protocols.enrolment import without_successor
from sketchgaze.protocols.study import Study, open_study
from sketchgaze.protocols.trackers import describe_tracker

# Each measure's heading and format.
_MEASURES = {
    "accuracy_deg": ("accuracy", "{:.2f}°"),
    "drift_deg": ("drift", "{:.2f}°"),
    "precision_rms_deg": ("RMS", "{:.2f}°"),
    "precision_sd_deg": ("SD", "{:.2f}°"),
    "loss": ("loss", "{:.1%}"),
    "rate_hz": ("Hz", "{:.0f}"),
    "late_frames": ("late", "{:.0f}"),
    "onset_error_ms": ("onset", "{:.1f} ms"),
    "off_stimulus": ("off", "{:.1%}"),
}
_LEGEND = (
    "accuracy: validation error; RMS, SD: precision; late: late frames; onset: worst onset error; "
    "off: fixations off the stimulus"
)
_MAX_LISTED = 10


def status(study_folder: Path | str) -> pd.DataFrame:
    """Where a study stands. No samples are read, except from the journal of a session cut short.

    Args:
        study_folder: The folder that `plan` made. For a folder of imports, the table is that of `import_recordings`.

    Returns:
        A row for each participant of the plan, with their trials done and their data quality. `state` is not started,
        running, interrupted, complete, withdrawn, damaged or conflict; `problem` says what is wrong with which files.
        `excluded` is why the whole participant is left out, and `exclusions` has a line for each trial that is.
        `timing_problem` is why the display's timing is in doubt, if it is.
        `next_step` is the command that resumes the session or replaces the participant, if either is due.
        A `spare` was to replace someone who counts again, and need not be run.
    """
    folder = Path(study_folder)
    if not (folder / "study.toml").exists() and len(imports := folder_status(folder)):
        return imports
    study = open_study(study_folder)
    planned = Counter(study.plan["participant"].tolist())
    rows, sessions, notes = [], {}, list[str]()
    places, unfilled = read_places(study, JUDGED_TABLES, notes), without_successor(study)
    for participant in study.participants:
        row: dict[str, Any] = {
            "participant": participant,
            "state": "not started",
            "pilot": False,
            "tracker": "",
            "replaced_by": study.replaced.get(participant, ""),
            "spare": participant in study.spares_now,
            "trials_done": 0,
            "trials": planned[participant],
            "excluded_trials": 0,
            "excluded": "",
            "exclusions": "",
            "problem": "",
            "timing_problem": "",
            "next_step": "",
        }
        replace = _command("replace", str(study.folder), "--participant", participant)
        try:
            if places[participant].withdrawn:
                row |= {"state": "withdrawn", "next_step": "" if row["replaced_by"] else replace}
            elif ref := places[participant].recording():
                check_plan(ref, study)
                row |= _progress(study, ref)
                sessions[participant] = ref.session
                notes += [protocol_note(ref.session, study), plan_note(ref.session, study)]
        except InputError as error:
            row |= {"state": "conflict" if isinstance(error, Conflict) else "damaged", "problem": str(error)}
        if row["spare"] and row["next_step"] == replace:  # A spare leaves no place to fill.
            row["next_step"] = ""
        if participant in unfilled:
            problem = f"Two copies of the study gave out the id {row['replaced_by']}, and it has another's place."
            row |= {"problem": row["problem"] or problem, "next_step": replace}
        if row["state"] != "complete" and is_locked(study.lock_path(participant)):
            row |= {"state": "running", "next_step": ""}
        rows.append(row)
    strays = [ref for who in places.keys() - planned.keys() for ref in places[who].refs]
    notes += [f"{ref.path} holds participant {ref.session.participant!r}, who is not in the plan." for ref in strays]
    for note in filter(None, dict.fromkeys(notes)):
        notice(note)
    quality = quality_tables(sessions).tables["quality_by_participant"]
    table = pd.DataFrame(rows).merge(quality[["participant", *_MEASURES, "flags"]], how="left", on="participant")
    return table.assign(flags=[flags if isinstance(flags, str) else "" for flags in table["flags"]])


def _progress(study: Study, ref: SessionRef) -> dict[str, Any]:
    session = ref.session
    verdicts = judge_trials(ref, set())
    done, whole = verdicts.viewed, verdicts.participant_reason
    numbers, stimuli = (session.trials[name].tolist() for name in ("trial", "stimulus"))
    trials = [f"trial {numbers[row]}, {stimuli[row]}: {reason}" for row in done if (reason := verdicts.reasons[row])]
    next_step = ""
    if not session.complete:
        next_step = _resume_command(study, session)
    elif whole:
        next_step = _command("replace", str(study.folder), "--participant", session.participant)
    return {
        "state": "complete" if session.complete else "interrupted",
        "pilot": session.pilot,
        "tracker": session.tracker,
        "timing_problem": session.timing_problem,
        "trials_done": len(done),
        "excluded_trials": len(done) if whole else len(trials),
        "excluded": whole,
        "exclusions": "\n".join(trials),
        "next_step": "" if ref.replaced_by else next_step,
    }


def _resume_command(study: Study, session: Session) -> str:
    """A file that the session does not name, as in the first release, is left for the reader to fill in."""
    stored, needs = run_options(session), describe_tracker(session.tracker, session.details).needs
    options: dict[str, str | bool] = {"participant": session.participant, "tracker": session.tracker}
    if stored.rig and (study.folder / stored.rig).is_file():
        options["rig"] = str(study.folder / stored.rig)
    elif stored.rig or needs == "rig" or (not needs and session.details.get("geometry_assumed") is False):
        options["rig"] = "RIG.toml"
    if needs == "recording":
        options["recording"] = str((study.folder / stored.recording).resolve()) if stored.recording else "FILE"
    display = "virtual" if session.details.get("display") == "virtual" else ""
    options |= {"eye": stored.eye, "display": display, "real_time": stored.real_time, "resume": True}
    options = {name: value for name, value in options.items() if value}
    if stored.screens:  # Only Python can give them.
        given = "".join(f"{name}={value!r}, " for name, value in options.items())
        return f"sg.run({str(study.folder)!r}, {given}screens={{{', '.join(f'{n!r}: {n}' for n in stored.screens)}}})"
    words = (word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value))
    return _command("run", str(study.folder), *(word for word in words if isinstance(word, str)))


def _command(*words: str) -> str:
    return " ".join(["sketchgaze", *map(_quoted_for_windows if os.name == "nt" else shlex.quote, words)])


def _quoted_for_windows(word: str) -> str:
    """cmd and PowerShell also split at & ; , ( and more. A backslash at the end would escape the quote."""
    return word if re.fullmatch(r"[\w.:/\\-]+", word) else '"' + word.rstrip("\\") + '"'


def describe_status(table: pd.DataFrame) -> str:
    """The result of `status` for a terminal: the table, a count, and what needs attention."""
    if "session" in table:
        return as_flags(describe_folder(table))
    rows = table.to_dict("records")
    measures = {name: shown for name, shown in _MEASURES.items() if table[name].notna().any()}
    cells = [["participant", "state", "trials", "excluded", *(heading for heading, _ in measures.values())]]
    for row in rows:
        counts = [f"{row['trials_done']}/{row['trials']}", str(row["excluded_trials"] if row["trials_done"] else "")]
        values = ["" if pd.isna(row[name]) else form.format(row[name]) for name, (_, form) in measures.items()]
        cells.append([row["participant"], _state(row), *counts, *values])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join(cell.ljust(widths[at]) if at < 2 else cell.rjust(widths[at]) for at, cell in enumerate(line)).rstrip()
        for line in cells
    ]
    is_lost = (table["state"] == "withdrawn") | (table["excluded"] != "")
    needed = (table["replaced_by"] == "") & ~(table["spare"] & (is_lost | (table["state"] == "not started")))
    usable = needed & (table["state"] == "complete") & (table["excluded"] == "") & ~table["pilot"]
    lines += [_LEGEND] * bool(measures) + ["", f"Complete and usable: {usable.sum()} of {needed.sum()} people."]
    if pilots := table["pilot"].sum():
        lines.append(f"Pilots: {pilots}. They are never pooled with people, and a real run takes a pilot's place.")
    if not (needed & ((table["state"] == "not started") | table["pilot"])).any():
        lines.append("Every id has been used. `sketchgaze enrol` adds participants.")
    return "\n".join(lines + [line for row in rows for line in _remarks(row)])


def _state(row: dict[Any, Any]) -> str:
    ending = f"replaced by {row['replaced_by']}" if row["replaced_by"] else "excluded" * bool(row["excluded"])
    return ", ".join(
        filter(None, [row["state"], f"pilot ({row['tracker']})" * row["pilot"], "spare" * row["spare"], ending])
    )


def _remarks(row: dict[Any, Any]) -> list[str]:
    trials = [] if row["excluded"] else row["exclusions"].splitlines()
    remarks = [row["problem"], row["excluded"] and f"Left out: {row['excluded']}."]
    remarks.append(row["timing_problem"] and f"Timing in doubt: {row['timing_problem']}")
    remarks += [f"Left out: {trial}" for trial in trials[:_MAX_LISTED]]
    if len(trials) > _MAX_LISTED:
        remarks.append(f"And {len(trials) - _MAX_LISTED} more, which the report lists.")
    if row["flags"] and not row["excluded"]:
        remarks.append(f"{'In all' if trials else 'To check'}: {row['flags']}.")
    if row["next_step"]:
        remarks.append(f"{'To go on' if row['state'] == 'interrupted' else 'To fill their place'}: {row['next_step']}")
    remarks = [f"  {remark}" for remark in remarks if remark]
    return ["", row["participant"], *remarks] if remarks else []

"""What is checked before the participant sees anything."""

import dataclasses
import shutil
from collections.abc import Mapping
from pathlib import Path

from sketchgaze.analysis.dataset.stored import Place, SessionRef, check_plan, open_ref, read_places, the_recording
from sketchgaze.analysis.session.identity import Contents
from sketchgaze.analysis.session.journal import read_journal
from sketchgaze.analysis.session.model import Session
from sketchgaze.analysis.session.resuming import has_seen, has_trials, run_options
from sketchgaze.errors import InputError, notice
from sketchgaze.experiment.displays.artwork import artwork
from sketchgaze.experiment.displays.base import Display
from sketchgaze.experiment.participant_files import ParticipantFiles
from sketchgaze.experiment.procedure import PlannedTrial, planned_trials
from sketchgaze.experiment.scene import Scene
from sketchgaze.experiment.trackers.base import Tracker
from sketchgaze.protocols.load import protocol_changes, stored_protocol
from sketchgaze.protocols.phases import SHOWS, Phase
from sketchgaze.protocols.study import Study
from sketchgaze.protocols.texts import screen_texts, session_minutes
from sketchgaze.stimuli.geometry import Screen
from sketchgaze.wording import listed

_BYTES_PER_SAMPLE = 200  # The journal, the session file and the tracker's own file, with room to spare.
_SPARE_BYTES = 50_000_000
_FASTEST_HZ = 2000


def check_place(files: ParticipantFiles, place: Place, *, pilot: bool, resume: bool) -> Path | None:
    """Refuse a run that would cost a session. Returns the journal to go on with, or None to begin anew.

    A person may take a pilot's place, and a session with no trial done may start again.
    """
    who, study = files.participant, files.study
    if place.withdrawn or place.replaced_by:
        remedy = f"Run {place.replaced_by} instead" if place.replaced_by else "Fill the place with `sketchgaze replace`"
        remedy += "" if place.withdrawn else ", or take that back with `sketchgaze replace --undo`"
        raise InputError(f"{who} has left the study {study.folder}. {remedy}.")
    for error in place.unreadable.values():
        raise error
    for path in filter(Path.exists, (files.session, files.journal)):
        if (ref := open_ref(path)) and ref.session.participant != who:
            raise InputError(f"{path} holds participant {ref.session.participant!r}. Give the file its own name again.")
    stored = the_recording([ref for ref in place.refs if pilot or not ref.session.pilot])
    if stored is None:
        return None
    journal = _journal_holding(stored, place) if resume or not stored.session.complete else None
    if journal is None and stored.session.complete:
        raise InputError(f"{who} has finished, and {stored.path} is never overwritten. {_free_id(study, pilot)}")
    if journal is None:
        raise InputError(
            f"{stored.path} is unfinished, but its journal is missing or older, damaged, or of another recording, so "
            f"it cannot be resumed. Put the latest {files.journal.name} back, or give their place to another with "
            "`sketchgaze replace`."
        )
    stored = dataclasses.replace(stored, session=stored.read(["trials"])) if stored.kind == "session" else stored
    check_plan(stored, study)
    if has_seen(stored.session) and not resume:
        raise InputError(
            f"{who} has an interrupted session in {study.folder}. Add `resume=True` to go on with the same person. "
            f"{_free_id(study, pilot)}"
        )
    changes = protocol_changes(stored_protocol(stored.session.details), study.protocol)
    if changes and has_trials(stored.session):
        raise InputError(
            f"{study.folder / 'study.toml'} was changed since {who}'s session began, in {listed(changes)}. One session "
            "has one protocol. Undo the edit to go on."
        )
    return journal


def _free_id(study: Study, pilot: bool) -> str:
    """Advice for running someone new."""
    places = read_places(study)
    for who in study.participants:
        place = places[who]
        is_taken = place.unreadable or any(pilot or not ref.session.pilot for ref in place.refs)
        if not (is_taken or place.withdrawn or place.replaced_by or who in study.spares_now):
            return f"For a new participant, {who} is free."
    return "For a new participant, add an id with `sketchgaze enrol`."


def check_consent(study: Study, tracker: Tracker) -> None:
    if study.protocol.asks_template_consent and not tracker.description.pilot:
        notice(
            "The consent text is the template's, which no ethics board has approved. In the protocol, or in "
            f"{study.folder / 'study.toml'}, write your own as `consent`, or set `consent_on_paper = true` beside "
            "`regime`."
        )


def _journal_holding(stored: SessionRef, place: Place) -> Path | None:
    if stored.kind == "journal":
        return stored.path
    for path in (ref.path for ref in place.refs if ref.kind == "journal"):
        if (journalled := read_journal(path)) and Contents(journalled) >= Contents(stored.read()):
            return path
    return None


def check_same(earlier: Session, tracker: Tracker, display: Display, *, eye_is_chosen: bool) -> None:
    """From its first trial on, a session has one tracker, screen and rate, and a person's has one kind of display.

    The eye may change, but not by a slip.
    """
    who, eye = earlier.participant, run_options(earlier).eye
    unseen = not earlier.pilot and display.details["display"] == "virtual" != earlier.details["display"]
    if not (has_trials(earlier) or earlier.pilot != tracker.description.pilot or unseen):
        return
    then_and_now: dict[str, tuple[object, object]] = {
        "tracker": (earlier.tracker, tracker.description.name),
        "screen": (earlier.screen, display.screen),
    }
    if tracker.rate_hz > 0:  # Otherwise the runner compares it, once the tracker is open.
        then_and_now["rate_hz"] = f"{earlier.rate_hz:g}", f"{tracker.rate_hz:g}"
    if not earlier.pilot:
        then_and_now["display"] = earlier.details["display"], display.details["display"]
    for name, (then, now) in then_and_now.items():
        if then != now:
            raise InputError(
                f"{who}'s session began with {name} {then}, and cannot go on with {now}. `sketchgaze status` prints "
                "the command that resumes it as it was."
            )
    if eye not in ("", tracker.eye) and not eye_is_chosen:
        raise InputError(
            f'{who} was last run with `eye="{eye}"`, and the rig says {tracker.eye}. Add `eye="{eye}"` to keep to '
            f'that, or `eye="{tracker.eye}"` to change the eye.'
        )


def check_materials(study: Study, plan: list[PlannedTrial], screen: Screen, *, drawn: bool) -> None:
    look = study.protocol.appearance
    screen.fit(look.area_px, look.area_px)
    if drawn:
        in_trials = {phase.text for planned in plan for phase in study.protocol.trial_phases(planned.variables)} - {""}
        texts = screen_texts(study.protocol, [planned.variables for planned in plan])
        scenes = [Scene("instructions", text) for text in texts.values()]
        for scene in scenes + [Scene("text", text, phase=Phase(name="text")) for text in in_trials]:
            artwork(scene, screen, look)


def check_own_screens(study: Study, participant: str, screens: Mapping[str, object]) -> None:
    """A protocol only names a lab's own screen. The function comes from the caller, and never from a file."""
    if built_in := set(screens) & set(SHOWS):
        raise InputError(f"`screens=` has {min(built_in)!r}, which is the name of a built-in screen. Choose another.")
    if all(table.show in SHOWS for table in study.protocol.phases):
        return
    for planned in planned_trials(study, participant):
        for phase in study.protocol.trial_phases(planned.variables):
            if phase.show not in SHOWS and not callable(screens.get(phase.show)):
                raise InputError(
                    f"The phase {phase.name!r} shows {phase.show!r}, a screen of your own. Run the study from Python, "
                    f'and pass its function: sg.run(..., screens={{"{phase.show}": function}}).'
                )


def check_disk(study: Study, plan: list[PlannedTrial], rate_hz: float) -> None:
    minutes = session_minutes(study.protocol, [planned.variables for planned in plan])
    needed = _SPARE_BYTES + minutes * 60 * (rate_hz if rate_hz > 0 else _FASTEST_HZ) * _BYTES_PER_SAMPLE
    free = shutil.disk_usage(study.folder).free
    if free < needed:
        raise InputError(
            f"The disk of {study.folder} has {free / 1e6:.0f} MB free, and this session may need "
            f"{needed / 1e6:.0f} MB. Free some space, or move the study."
        )

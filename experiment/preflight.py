"""What is checked before the participant sees anything."""

import shutil

from sketchgaze.analysis.session.model import Session
from sketchgaze.errors import InputError
from sketchgaze.experiment.displays.artwork import artwork
from sketchgaze.experiment.displays.base import Display
from sketchgaze.experiment.participant_files import ParticipantFiles
from sketchgaze.experiment.procedure import Planned
from sketchgaze.experiment.scene import Scene
from sketchgaze.experiment.trackers.base import Tracker
from sketchgaze.protocols.texts import cue_text, screen_texts, session_minutes
from sketchgaze.stimuli.geometry import Screen

_BYTES_PER_SAMPLE = 200  # The journal, the session file and the tracker's own file, with room to spare.
_SPARE_BYTES = 50_000_000


def check_place(place: ParticipantFiles, holder: Session | None, *, pilot: bool, resume: bool) -> None:
    """Refuse a run that would overwrite a session. A person may take a pilot's place."""
    who, folder = place.participant, place.study.folder
    if place.withdrawal.exists() or who in place.study.replaced:
        successor = place.study.replaced.get(who)
        remedy = f"Run {successor} instead" if successor else "Enrol another with `sketchgaze replace`"
        raise InputError(f"{who} has left the study {folder}. {remedy}.")
    if holder is None or (holder.pilot and not pilot):
        return
    if holder.complete and not (resume and place.has_journal_of(holder)):
        raise InputError(f"{who} has finished, and {place.session} is never overwritten. Choose another participant.")
    if not place.has_journal_of(holder):
        raise InputError(
            f"{place.session} is unfinished, but {place.journal.name} is missing or older, so it cannot be resumed. "
            "Put the latest journal back, or enrol another participant with `sketchgaze replace`."
        )
    if (holder.details.get("study"), holder.participant) != (place.study.id, who):
        raise InputError(f"{place.journal} is of another study or participant. Move it back to where it was recorded.")
    if not resume:
        raise InputError(f"{who} has an interrupted session in {folder}. Add --resume to go on with it.")


def check_same(earlier: Session, tracker: Tracker, display: Display) -> None:
    """One session has one tracker, screen, eye and rate, and a person's has one kind of display."""
    then_and_now: dict[str, tuple[object, object]] = {
        "tracker": (earlier.tracker, tracker.name),
        "screen": (earlier.screen, display.screen),
        "eye": (earlier.eye, tracker.eye),
        "rate_hz": (f"{earlier.rate_hz:g}", f"{tracker.rate_hz:g}"),
    }
    if not earlier.pilot:
        then_and_now["display"] = earlier.details["display"], display.details["display"]
    for name, (then, now) in then_and_now.items():
        if then != now:
            raise InputError(
                f"{earlier.participant}'s session began with {name} {then}, and cannot go on with {now}. Resume it "
                "with the same --tracker, --rig, --eye and --display."
            )


def check_materials(place: ParticipantFiles, plan: list[Planned], screen: Screen, *, drawn: bool) -> None:
    study, look = place.study, place.study.protocol.appearance
    screen.fit(look.area_px, look.area_px)
    if drawn:
        cues = {cue_text(study.protocol, p.stimulus.category) for p in plan if study.protocol.timing.cue_ms}
        texts = screen_texts(study.protocol, len(plan)).values()
        for scene in [*(Scene("cue", cue) for cue in cues), *(Scene("instructions", text) for text in texts)]:
            artwork(scene, screen, look)


def check_disk(place: ParticipantFiles, trials: int, rate_hz: float) -> None:
    needed = _SPARE_BYTES + session_minutes(place.study.protocol, trials) * 60 * rate_hz * _BYTES_PER_SAMPLE
    free = shutil.disk_usage(place.study.folder).free
    if free < needed:
        raise InputError(
            f"The disk of {place.study.folder} has {free / 1e6:.0f} MB free, and this session may need "
            f"{needed / 1e6:.0f} MB. Free some space, or move the study."
        )

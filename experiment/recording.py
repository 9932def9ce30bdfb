"""One run of a participant's session, from the checks to the session file, however it ends."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from sketchgaze.analysis.session.model import Detail, Session
from sketchgaze.errors import InputError, notice
from sketchgaze.experiment import preflight
from sketchgaze.experiment.displays.base import Display
from sketchgaze.experiment.intake import Intake
from sketchgaze.experiment.journal import Journal
from sketchgaze.experiment.monitor import Monitor
from sketchgaze.experiment.participant_files import ParticipantFiles
from sketchgaze.experiment.procedure import Declined, Planned, Procedure, planned_trials
from sketchgaze.experiment.result import RunResult
from sketchgaze.experiment.runner import Quit, Runner, Stopped
from sketchgaze.experiment.saving import header, save
from sketchgaze.experiment.trackers.base import LinkLost, Tracker
from sketchgaze.experiment.trackers.registry import MakeTracker
from sketchgaze.experiment.trackers.replay import RecordingEnded
from sketchgaze.stimuli.geometry import Screen


@dataclass(frozen=True)
class Apparatus:
    """All that differs between a live, a replayed and a simulated session."""

    screen: Screen
    pilot: bool
    rate_hz: float
    drawn: bool
    display: Callable[[float], Display]
    """Opens the display, with its clock at the given ms."""
    tracker: MakeTracker
    monitor: Callable[[], Monitor] = Monitor
    details: dict[str, Detail] = field(default_factory=dict)


def record(
    place: ParticipantFiles, apparatus: Apparatus, *, resume: bool = False, intake: Intake | None = None
) -> RunResult:
    with place.locked():
        earlier = place.holder()
        preflight.check_place(place, earlier, pilot=apparatus.pilot, resume=resume)
        displaces_pilot = bool(earlier and earlier.pilot and not apparatus.pilot)
        earlier = None if displaces_pilot else earlier
        if earlier and earlier.complete:  # It was killed while its file was written.
            return _saved(place, RunResult("complete"))
        plan = planned_trials(place.study, place.participant)
        preflight.check_materials(place, plan, apparatus.screen, drawn=apparatus.drawn)
        preflight.check_disk(place, len(plan), apparatus.rate_hz)
        with closing(apparatus.display(_resumed_at_ms(earlier) if earlier else 0)) as display:
            tracker = apparatus.tracker(display, earlier)
            if earlier:
                preflight.check_same(earlier, tracker, display)
            elif displaces_pilot:
                if place.journal.exists():  # After a kill, it has no file that could be opened.
                    _saved(place, RunResult("stopped"))
                place.move_to_pilots()
            else:
                place.journal.unlink(missing_ok=True)  # One that was stopped before consent holds no gaze.
                if resume:
                    notice(f"{place.participant} has no session to resume, and starts from the beginning.")
            return _Run(place, apparatus, display, tracker, earlier).conduct(plan, intake)


class _Run:
    def __init__(
        self, place: ParticipantFiles, apparatus: Apparatus, display: Display, tracker: Tracker, earlier: Session | None
    ) -> None:
        self._place, self._apparatus, self._earlier = place, apparatus, earlier
        self._runner = Runner(display, tracker, Journal(place.journal), apparatus.monitor(), earlier)
        self._consented = earlier is not None
        self._found = set(place.files()) - {place.journal}
        self._header: dict[str, Any] = {}
        self._closing_ms = -float("inf")

    def conduct(self, plan: list[Planned], intake: Intake | None) -> RunResult:
        try:
            result = self._until_the_end(Procedure(self._runner, self._place.study, plan, self._earlier), intake)
        except BaseException:
            if (kept := self._wind_up(plan, RunResult("stopped", "of an error"))).path:
                notice(kept.summary(self._place.participant))
            raise
        result = self._wind_up(plan, result)
        self._runner.display.sleep_until(self._closing_ms + 2 * self._runner.display.reading_ms)
        return result

    def _until_the_end(self, procedure: Procedure, intake: Intake | None) -> RunResult:
        try:
            self._connect_first()
            if not self._consented:
                procedure.ask_consent()
                self._consented = True
            if intake:
                intake.write(self._place.study.intake_path(self._place.participant))
            procedure.run(self._connect)
            self._closing_ms = procedure.close()
        except Declined:
            return RunResult("declined", "consent was declined")
        except RecordingEnded:
            return RunResult("recording_ended", "the recording ran out")
        except KeyboardInterrupt:
            return RunResult("stopped", "the program was interrupted")
        except LinkLost as error:
            return RunResult("stopped", f"the link to the tracker was lost ({error})")
        except Stopped as error:
            return RunResult("quit" if isinstance(error, Quit) else "stopped", str(error))
        return RunResult("complete")

    def _connect_first(self) -> None:
        try:
            self._connect()
        except LinkLost as error:
            raise InputError(f"The tracker cannot be reached: {error}") from None
        study, runner = self._place.study, self._runner
        details = {
            **runner.display.details,
            **self._apparatus.details,
            "study": study.id,
            "protocol": study.protocol.model_dump_json(),
            "stimuli_folder": "../stimuli",
            "started_utc": datetime.now(UTC).isoformat(timespec="seconds"),
        } | (self._earlier.details if self._earlier else {})
        self._header = header(
            self._place.participant, study.protocol.regime, runner.tracker, runner.display.screen, details
        )
        runner.journal.add("session", **self._header)

    def _connect(self) -> None:
        self._runner.connect(self._place.tracker_folder)

    def _wind_up(self, plan: list[Planned], result: RunResult) -> RunResult:
        """Every step is tried, even if one before it fails."""
        runner = self._runner
        with _uninterrupted():
            try:
                with ExitStack() as steps:
                    steps.callback(runner.monitor.close)
                    steps.callback(runner.journal.close)
                    steps.callback(self._seal, plan)
                    runner.disconnect()
            finally:
                if self._consented:
                    result = _saved(self._place, result)
                else:
                    self._place.erase(keep=self._found)
        return result

    def _seal(self, plan: list[Planned]) -> None:
        """The header is repeated, so that no single damaged record costs the session."""
        if self._header:
            complete = all(planned.trial in self._runner.trials.done for planned in plan)
            self._runner.journal.add("session", **self._header | {"complete": complete})


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """An impatient Ctrl-C must not cut short the tracker's file or ours."""

    def refuse(*_: object) -> None:
        notice("The session is being saved. Please wait.")

    with ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():  # No other thread gets signals.
            for number in (signal.SIGINT, signal.SIGTERM):
                handlers.callback(signal.signal, number, signal.signal(number, refuse))
        yield


def _saved(place: ParticipantFiles, result: RunResult) -> RunResult:
    place.tidy()
    try:
        session = save(place.journal, place.session, place.study.protocol.detector)
    except OSError as error:
        reason = f"the session file cannot be written ({error.strerror or error}); the data are in {place.journal}"
        return RunResult("stopped", "; ".join(filter(None, (result.reason, reason))), kept=True)
    if session.complete:
        return RunResult("complete", "", place.session, session)
    if result.ending == "complete":
        result = RunResult("stopped", "the end of the journal could not be written; free some disk space")
    return RunResult(result.ending, result.reason, place.session, session)


def _resumed_at_ms(earlier: Session) -> float:
    """The session clock has run on while the session was stopped."""
    elapsed_s = time.time() - datetime.fromisoformat(str(earlier.details["started_utc"])).timestamp()
    last_ms = max(frame["time_ms"].to_numpy().max(initial=0) for frame in (earlier.samples, earlier.messages))
    return round(max(last_ms + 1000, elapsed_s * 1000))

"""The order of a participant's session: consent, instructions, then calibrated blocks of trials."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sketchgaze.analysis.session.model import Session
from sketchgaze.errors import InputError
from sketchgaze.experiment.calibration import Calibrator
from sketchgaze.experiment.runner import PAUSE, RECALIBRATE, Runner, Stopped
from sketchgaze.experiment.scene import Scene, phase_scene
from sketchgaze.experiment.trackers.base import LinkLost, TrialLabel
from sketchgaze.experiment.trial_log import Trial
from sketchgaze.protocols.model import Protocol
from sketchgaze.protocols.phases import Phase
from sketchgaze.protocols.study import Study
from sketchgaze.protocols.texts import screen_texts, trial_ms
from sketchgaze.stimuli.catalogue import Stimulus
from sketchgaze.stimuli.images import image_size

_LEAD_IN_MS = 1000  # In which the first sketch is prepared.
_TAIL_MS = 250  # In which the last trial's samples arrive.
_CATCH_UP_SHARE = 0.1
_PREPARING_MS = 1000  # If the last phase is shorter, the next sketch is prepared during this one.


class Declined(Exception):
    """The participant did not consent."""


@dataclass(frozen=True)
class PlannedTrial:
    trial: int
    variables: dict[str, Any]
    """Its row of the plan, from `block` on."""
    stimulus: Stimulus

    @property
    def block(self) -> int:
        return self.variables["block"]


def planned_trials(study: Study, participant: str) -> list[PlannedTrial]:
    """Practice trials, as block 0, and then the plan. A sketch that is missing or has changed is refused."""
    rows = study.trials_of(participant).drop(columns="participant")
    study.check_stimuli(rows["stimulus"])
    practice = [
        PlannedTrial(-number, {"block": 0, "stimulus": stimulus.id, "category": stimulus.category}, stimulus)
        for number, stimulus in enumerate(study.practice, 1)
    ]
    plan = [PlannedTrial(row.pop("trial"), row, study.catalogue[row["stimulus"]]) for row in rows.to_dict("records")]
    return practice + plan


class Procedure:
    def __init__(self, runner: Runner, protocol: Protocol, plan: list[PlannedTrial], earlier: Session | None) -> None:
        self._runner, self._protocol, self._plan = runner, protocol, plan
        self._count = sum(planned.trial > 0 for planned in plan)
        self._texts = screen_texts(protocol, self._count)
        attempts = int(earlier.calibrations["attempt"].to_numpy().max(initial=0)) if earlier else 0
        self._calibrator = Calibrator(runner, protocol, self._texts["calibration"], attempts)
        self._trial_ms = trial_ms(protocol)
        self._phases: tuple[Phase, ...] = ()  # Of the next trial.
        self._scenes: list[Scene] = []  # Of the next trial.

    def left(self) -> list[PlannedTrial]:
        return [planned for planned in self._plan if planned.trial not in self._runner.trials.done]

    def ask_consent(self) -> None:
        if self._runner.ask(Scene("consent", self._texts["consent"]), ("y", "n"), unattended="y") == "n":
            raise Declined
        self._runner.log("consent", "given")

    def run(self, reconnect: Callable[[], None]) -> None:
        self._runner.stream.publish("plan", trials=self._count, left=len(self.left()), trial_ms=self._trial_ms)
        if self.left():
            self._runner.ask(Scene("instructions", self._texts["instructions"]))
        while self.left():
            try:
                self._blocks()
            except LinkLost as error:
                self._recover(error, reconnect)

    def close(self) -> float:
        """Put up the closing screen, which stays while the data are saved."""
        return self._runner.show(Scene("closing", self._texts["closing"]))

    def _blocks(self) -> None:
        runner, previous = self._runner, None
        while left := self.left():
            block = left[0].block
            if previous:
                runner.ask(Scene("break", self._texts["rest"]))
            if previous != 0:
                self._calibrator.calibrate(max(block, 1))
            if 0 in (block, previous):
                kind = "practice" if block == 0 else "start"
                runner.ask(Scene(kind, self._texts[kind]))
            trials = [planned for planned in left if planned.block == block]
            self._trials(trials)
            runner.stop_recording()
            if any(planned.trial not in runner.trials.done for planned in trials):
                raise LinkLost("no samples came at the end of the block")
            previous = block

    def _trials(self, trials: list[PlannedTrial]) -> None:
        runner = self._runner
        self._prepare(trials[0])
        due_ms = self._lead_in()
        for planned, following in zip(trials, [*trials[1:], None], strict=True):
            while self._interlude(max(planned.block, 1), due_ms):
                due_ms = self._lead_in()
            due_ms = self._trial(planned, following, due_ms)
        runner.wait_until(runner.show(Scene("blank"), due_ms) + _TAIL_MS)

    def _lead_in(self) -> float:
        """Record, and return when the next trial is due."""
        if not self._runner.recording:
            self._runner.start_recording()
        return self._runner.show(Scene("blank")) + _LEAD_IN_MS

    def _prepare(self, planned: PlannedTrial) -> None:
        screen, stimulus = self._runner.display.screen, planned.stimulus
        rect = screen.fit(image_size(stimulus.path), self._protocol.appearance.area_px)
        self._phases = self._protocol.trial_phases(planned.variables)
        self._scenes = [phase_scene(phase, stimulus, rect, screen) for phase in self._phases]
        for scene in self._scenes:
            self._runner.display.prepare(scene)

    def _trial(self, planned: PlannedTrial, following: PlannedTrial | None, start_ms: float) -> float:
        """Show the prepared trial up to the onset of its last phase, and return when the next one is due."""
        phases, scenes, last = self._phases, self._scenes, self._phases[-1]
        columns = next(scene.rect for scene in scenes if scene.rect)._asdict() | {
            "practice": planned.trial < 0,
            "repeat": planned.trial in self._runner.trials.seen,
            "calibration": self._calibrator.in_force,
        }
        trial, due_ms = Trial(TrialLabel(planned.trial, planned.variables), columns), start_ms
        for phase, scene in zip(phases, scenes, strict=True):
            # Each phase lasts from its measured flip, so that a late sketch is still seen in full.
            due_ms = self._runner.show(scene, due_ms, trial if scene is scenes[0] else None) + phase.ms
            if following and (phase is last if last.ms >= _PREPARING_MS else phase.show == "stimulus"):
                self._prepare(following)
        self._calibrator.trials_unchecked += 1
        # An empty last phase takes up small errors, so that they do not add up over a block.
        slack_ms = _CATCH_UP_SHARE * last.ms if last.show in ("gray", "blank") else self._runner.display.frame_ms / 2
        return min(max(start_ms + sum(phase.ms for phase in phases), due_ms - slack_ms), due_ms + slack_ms)

    def _interlude(self, block: int, due_ms: float) -> bool:
        """Before a trial: pause, recalibrate or check drift, if that is due. Returns whether it was."""
        runner, calibrator = self._runner, self._calibrator
        runner.wait_to_draw(due_ms)
        if not runner.requests and not calibrator.drift_check_is_due:
            return False
        runner.wait_until(runner.show(Scene("blank"), due_ms) + _TAIL_MS)
        if PAUSE in runner.requests:
            runner.stream.publish("say", text="Paused. Space: go on     C: recalibrate     Escape: quit")
            runner.ask(Scene("pause", self._texts["pause"]), ("space", RECALIBRATE))
        if RECALIBRATE in runner.requests:
            calibrator.calibrate(block)
        elif calibrator.drift_check_is_due:
            calibrator.check_drift(block)
        return True

    def _recover(self, error: LinkLost | InputError, reconnect: Callable[[], None]) -> None:
        runner = self._runner
        while True:
            runner.log("warning", f"the link to the tracker was lost: {error}")
            runner.disconnect()
            question = Scene("question", "The link to the tracker was lost.\n\nR: reconnect     Escape: quit")
            if runner.ask(question, ("r",), unattended="quit") != "r":
                raise Stopped(f"the link to the tracker was lost ({error})")
            try:
                return reconnect()
            except (LinkLost, InputError) as again:  # A restarted tracker may have another rate or eye.
                error = again

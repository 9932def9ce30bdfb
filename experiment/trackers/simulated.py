"""A monocular tracker that watches a simulated eye, and can be told to fail."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field

from sketchgaze.experiment.displays.base import Key
from sketchgaze.experiment.scene import Scene
from sketchgaze.experiment.trackers.base import (
    NO_SAMPLES,
    LinkLost,
    Outcome,
    Request,
    Setup,
    Stage,
    Tracker,
    TrialLabel,
)
from sketchgaze.experiment.trackers.simulated_answers import NO_EFFECT, Effect, Respondent, effect_on
from sketchgaze.experiment.trackers.simulated_eye import Eye
from sketchgaze.protocols.phases import Phase
from sketchgaze.protocols.settings import Section
from sketchgaze.protocols.trackers import TRACKERS
from sketchgaze.stimuli.geometry import Floats

_TARGET_MS = 600
_STEP_PX = 1 / 16  # Like a real tracker, it reports at a finite resolution.
_LOSS_BURST_MS = 200
_Ending = Literal["good", "poor", "failed", "aborted", "silent"]
_COMMA_SEPARATED = BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value)


class Faults(Section):
    """How the simulated tracker is to fail. Each field has its unit in its name."""

    drift_deg_per_min: float = 0
    """Added to the ordinary slow drift, from each calibration on."""
    loss: float = Field(0, ge=0, le=1)
    """The share of samples lost, in bursts."""
    calibrations: Annotated[tuple[_Ending, ...], _COMMA_SEPARATED] = ()
    """How the first attempts end. A silent one lasts until the timeout."""
    link_lost_at_ms: float = math.inf
    """The session time at which samples stop, once."""
    clock_drift_ppm: float = 0
    delay_ms: float = Field(0, ge=0)
    """The mean delay of delivery."""


class SimulatedTracker(Tracker):
    description = TRACKERS["simulated"]

    def __init__(
        self,
        seed: int | Sequence[int] = 0,
        eye: str = "right",
        faults: Faults | None = None,
        *,
        rate_hz: float = 500,
        effects: Mapping[str, Effect] | None = None,
    ) -> None:
        self.eye, self.rate_hz, self._faults = eye, float(rate_hz), faults or Faults()
        self._period_ms, self._effects, self._effect = 1000 / rate_hz, effects or {}, NO_EFFECT
        self.own_clock = bool(self._faults.clock_drift_ppm or self._faults.delay_ms)
        # A stream each, so that the gaze does not depend on how often it is polled.
        self._traits, self._moves, self._noise, self._losses, self._fits, answers = np.random.default_rng(seed).spawn(6)
        self._respondent = Respondent(answers)
        self._noise_deg = self._traits.uniform(0.015, 0.04)
        self._pupil = self._traits.uniform(900, 1500)
        # With one phase for all, the pupil's slow wave would keep step with the trials and pass for their effect.
        self._pupil_phase = self._traits.spawn(1)[0].uniform(0, 2 * math.pi)
        self._lost_at_ms = self._faults.link_lost_at_ms
        self._outcomes = iter(self._faults.calibrations)
        self._eye: Eye | None = None
        self._burst = (-1, False)

    @property
    def true_fixations(self) -> pd.DataFrame:
        """Where the eye really rested, before the tracker's errors."""
        return pd.DataFrame(self._eye.fixations if self._eye else [], columns=["onset_ms", "offset_ms", "x_px", "y_px"])

    @classmethod
    def create(cls, request: Request) -> Self:
        return cls(request.seed, request.link.eye, request.options.get("faults"), rate_hz=request.link.rate_hz)

    def open(self, setup: Setup) -> None:
        self._now_ms, self._degree_px = setup.now_ms, setup.screen.px_per_degree
        if self._now_ms() >= self._lost_at_ms:
            self._lost_at_ms = math.inf
        self._eye = self._eye or Eye(setup.screen, self._now_ms(), self._traits, self._moves)
        self._recording = False
        self._fit(0.0)

    def calibrate(self, stage: Stage, targets_px: Sequence[tuple[float, float]], timeout_ms: float) -> Outcome:
        outcome, deadline_ms = next(self._outcomes, "good"), self._now_ms() + timeout_ms
        for target_px in targets_px:
            stage.show_target(target_px)
            end_ms = deadline_ms if outcome == "silent" else min(deadline_ms, self._now_ms() + _TARGET_MS)
            while self._now_ms() < end_ms:
                if "escape" in stage.wait(end_ms - self._now_ms()):
                    return Outcome("aborted")
            if end_ms == deadline_ms:
                return Outcome("failed", "the tracker did not answer in time")
        if outcome in ("failed", "aborted"):
            return Outcome("failed" if outcome == "failed" else "aborted", "told to fail")
        self._fit(3.0 if outcome == "poor" else self._fits.uniform(0.1, 0.4))
        return Outcome("done")

    def start(self) -> None:
        self._tick, self._recording = math.floor(self._now_ms() / self._period_ms) + 1, True

    def begin_trial(self, label: TrialLabel) -> None:
        self._effect = effect_on(label.variables, self._effects)

    def answer(self, phase: Phase, onset_ms: float) -> list[Key]:
        return self._respondent.answer(phase, onset_ms, self._effect)

    def shown(self, scene: Scene, flip_ms: float) -> None:
        assert self._eye
        if not self._recording:
            self._eye.skip_to(flip_ms)
        self._eye.show(scene, flip_ms, self._effect if scene.stimulus else NO_EFFECT)

    def poll(self) -> Floats:
        samples = self._due()
        if not len(samples) and self._now_ms() >= self._lost_at_ms:
            raise LinkLost("the simulated tracker was told to go silent")
        return samples

    def stop(self) -> Floats:
        self._recording = False
        return self._due()

    def close(self) -> None:
        self._recording = False

    def _fit(self, error_deg: float) -> None:
        """A new calibration: an offset, which then drifts away in some direction."""
        offset, drift = np.exp(2j * math.pi * self._fits.random(2)) * self._degree_px
        drift_deg_per_ms = (self._fits.uniform(0.02, 0.1) + self._faults.drift_deg_per_min) / 60_000
        self._offset_px, self._drift_px_per_ms, self._fitted_ms = (
            offset * error_deg,
            drift * drift_deg_per_ms,
            self._now_ms(),
        )

    def _due(self) -> Floats:
        assert self._eye
        end = math.floor(min(self._now_ms(), self._lost_at_ms) / self._period_ms) + 1
        if end <= self._tick:
            return NO_SAMPLES
        time_ms, self._tick = np.arange(self._tick, end, dtype=np.float64) * self._period_ms, end
        x_px, y_px = self._eye.gaze_px(time_ms)
        noise = self._noise.standard_normal((len(time_ms), 3))
        error_px = self._offset_px + self._drift_px_per_ms * (time_ms - self._fitted_ms)
        samples = np.empty((len(time_ms), 5))
        samples[:, 0] = time_ms + self._faults.delay_ms * noise[:, 2] ** 2
        samples[:, 1] = 1_000_000 + time_ms * (1 + self._faults.clock_drift_ppm / 1e6)
        samples[:, 2] = np.rint((x_px + error_px.real + noise[:, 0] * self._noise_deg * self._degree_px) / _STEP_PX)
        samples[:, 3] = np.rint((y_px + error_px.imag + noise[:, 1] * self._noise_deg * self._degree_px) / _STEP_PX)
        samples[:, 2:4] *= _STEP_PX
        samples[:, 4] = np.rint(self._pupil * (1 + 0.04 * np.sin(time_ms / 900 + self._pupil_phase)))
        samples[np.isnan(x_px) | self._in_lost_burst(time_ms), 2:] = np.nan
        return samples

    def _in_lost_burst(self, time_ms: Floats) -> np.ndarray | bool:
        if not self._faults.loss:
            return False
        bursts = (time_ms // _LOSS_BURST_MS).astype(int)
        goes_on = int(bursts[0] == self._burst[0])
        new = self._losses.random(bursts[-1] - bursts[0] + 1 - goes_on) < self._faults.loss
        lost = np.concatenate([np.full(goes_on, self._burst[1]), new])
        self._burst = bursts[-1], lost[-1]
        return lost[bursts - bursts[0]]

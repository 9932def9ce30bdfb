"""A tracker that watches a simulated eye, and can be told to fail."""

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
    """Added to the ordinary slow drift, which starts again at each calibration."""
    loss: float = Field(0, ge=0, le=1)
    """The share of samples lost, in bursts."""
    left_loss: float = Field(0, ge=0, le=1)
    """A further share of samples, in which only the left eye is lost."""
    right_loss: float = Field(0, ge=0, le=1)
    """A further share of samples, in which only the right eye is lost."""
    left_error_deg: float = Field(0, ge=0)
    """Added to the left eye's error after each calibration."""
    right_error_deg: float = Field(0, ge=0)
    """Added to the right eye's error after each calibration."""
    noise_deg: float = Field(0, ge=0)
    """The SD of further noise, along each axis."""
    calibrations: Annotated[tuple[_Ending, ...], _COMMA_SEPARATED] = ()
    """How the first calibration attempts end. A silent one lasts until the timeout."""
    link_lost_at_ms: float = math.inf
    """The session time at which samples stop, once."""
    clock_drift_ppm: float = 0
    """How far the tracker's clock drifts from the computer's, in parts per million."""
    delay_ms: float = Field(0, ge=0)
    """The mean delay of delivery."""
    burst_ms: float = Field(0, ge=0, le=10_000)
    """Samples are delivered together, this often."""
    jitter_ms: float = Field(0, ge=0)
    """The most by which a timestamp is off. It is kept below half the time between samples."""
    rate_error: float = Field(0, ge=-0.5, le=0.5)
    """The share by which the tracker samples faster than it says."""


class _Losses:
    """Bursts of lost tracking."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._burst = rng, (-1, False)

    def at(self, time_ms: Floats, share: float) -> np.ndarray | bool:
        if not share:
            return False
        bursts = (time_ms // _LOSS_BURST_MS).astype(int)
        goes_on = int(bursts[0] == self._burst[0])
        new = self._rng.random(bursts[-1] - bursts[0] + 1 - goes_on) < share
        lost = np.concatenate([np.full(goes_on, self._burst[1]), new])
        self._burst = bursts[-1], lost[-1]
        return lost[bursts - bursts[0]]


class _Camera:
    """What the tracker makes of one eye: it has its own noise, pupil, losses and error of calibration."""

    def __init__(self, side: str, faults: Faults, *streams: np.random.Generator) -> None:
        traits, self.noise, self._fits = streams
        self._noise_deg = math.hypot(traits.uniform(0.015, 0.04), faults.noise_deg)
        self._pupil = traits.uniform(900, 1500)
        self.side, self.losses = side, _Losses(self.noise.spawn(1)[0])
        self._error_deg, self._drift_deg_per_min = getattr(faults, f"{side}_error_deg"), faults.drift_deg_per_min

    def fit(self, now_ms: float, degree_px: float, error_deg: float | None) -> None:
        """A new calibration, by default a good one: an offset, which then drifts away in some direction."""
        error_deg = self._fits.uniform(0.1, 0.4) if error_deg is None else error_deg
        offset, drift = np.exp(2j * math.pi * self._fits.random(2)) * degree_px
        drift_deg_per_ms = (self._fits.uniform(0.02, 0.1) + self._drift_deg_per_min) / 60_000
        self._offset_px, self._drift_px_per_ms = offset * (error_deg + self._error_deg), drift * drift_deg_per_ms
        self._fitted_ms, self._degree_px = now_ms, degree_px

    def measure(self, time_ms: Floats, gaze_px: tuple[Floats, Floats], dilation: Floats, noise: Floats) -> Floats:
        """Rows of x, y and pupil."""
        error_px = self._offset_px + self._drift_px_per_ms * (time_ms - self._fitted_ms)
        rows = np.empty((len(time_ms), 3))
        rows[:, 0] = np.rint((gaze_px[0] + error_px.real + noise[:, 0] * self._noise_deg * self._degree_px) / _STEP_PX)
        rows[:, 1] = np.rint((gaze_px[1] + error_px.imag + noise[:, 1] * self._noise_deg * self._degree_px) / _STEP_PX)
        rows[:, :2] *= _STEP_PX
        rows[:, 2] = np.rint(self._pupil * dilation)
        return rows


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
        faults = self._faults
        self._period_ms = 1000 / (rate_hz * (1 + faults.rate_error))
        self._effects, self._effect = effects or {}, NO_EFFECT
        self.own_clock = bool(faults.clock_drift_ppm or faults.delay_ms or faults.burst_ms or faults.jitter_ms)
        # A stream each, so that the gaze does not depend on how often it is polled.
        streams = np.random.default_rng(seed).spawn(8)
        self._traits, self._moves, noise, losses, fits, answers, second_eye, self._jitter = streams
        self._respondent, self._losses = Respondent(answers), _Losses(losses)
        self._cameras = [_Camera("left" if eye == "left" else "right", faults, self._traits, noise, fits)]
        if eye == "both":
            self._cameras.insert(0, _Camera("left", faults, *second_eye.spawn(3)))
        # With one phase for all, the pupil's slow wave would keep step with the trials and pass for their effect.
        self._pupil_phase = self._traits.spawn(1)[0].uniform(0, 2 * math.pi)
        self._lost_at_ms = self._faults.link_lost_at_ms
        self._outcomes = iter(self._faults.calibrations)
        self._eye: Eye | None = None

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
        self._fit(3.0 if outcome == "poor" else None)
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

    def _fit(self, error_deg: float | None) -> None:
        for camera in self._cameras:
            camera.fit(self._now_ms(), self._degree_px, error_deg)

    def _due(self) -> Floats:
        assert self._eye
        faults, until_ms = self._faults, self._now_ms()
        if faults.burst_ms and self._recording:
            until_ms -= until_ms % faults.burst_ms
        end = math.floor(min(until_ms, self._lost_at_ms) / self._period_ms) + 1
        if end <= self._tick:
            return NO_SAMPLES
        time_ms, self._tick = np.arange(self._tick, end, dtype=np.float64) * self._period_ms, end
        gaze_px, dilation = self._eye.gaze_px(time_ms), 1 + 0.04 * np.sin(time_ms / 900 + self._pupil_phase)
        samples = np.empty((len(time_ms), 2 + 3 * len(self._cameras)))
        for number, camera in enumerate(self._cameras):
            noise = camera.noise.standard_normal((len(time_ms), 3))
            rows = camera.measure(time_ms, gaze_px, dilation, noise)
            rows[camera.losses.at(time_ms, getattr(faults, f"{camera.side}_loss"))] = np.nan
            samples[:, 2 + 3 * number :][:, :3] = rows
        samples[np.isnan(gaze_px[0]) | self._losses.at(time_ms, faults.loss), 2:] = np.nan
        samples[:, 0] = time_ms + faults.delay_ms * noise[:, 2] ** 2
        samples[:, 1] = 1_000_000 + time_ms * (1 + faults.clock_drift_ppm / 1e6)
        if faults.burst_ms:
            samples[:, 0] += np.minimum(-time_ms % faults.burst_ms, until_ms - time_ms)
        if faults.jitter_ms:
            samples[:, 1] += min(faults.jitter_ms, 0.49 * self._period_ms) * self._jitter.uniform(-1, 1, len(time_ms))
        return samples

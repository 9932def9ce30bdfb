"""How far measured gaze has drifted since the last calibration, at each trial.

Offsets are complex degrees, x + iy. Evidence is taken in order of directness: gaze on a central text or cross, drift
checks, and a trend of free gaze. Where there is none, drift is NaN.
"""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from sketchgaze.analysis.events.spans import ratio, sums
from sketchgaze.analysis.session.model import Session
from sketchgaze.analysis.session.phases import phases_of
from sketchgaze.protocols.phases import CENTRAL
from sketchgaze.stimuli.geometry import Floats

_BEFORE_ONSET_MS = 300.0
_ARRIVAL_MS = 300.0  # For gaze to reach the centre.
_MAX_SCATTER_DEG = 0.8  # Someone whose gaze scatters more than this is not really looking at the cue.
_MIN_TREND_TRIALS = 5
_TREND_P = 1e-5  # A study has hundreds of blocks, and hardly any may be flagged by chance.
_SD_PER_MAD = 1.4826


def drift_deg(session: Session, validated: np.ndarray, offsets: tuple[np.ndarray, np.ndarray] | None = None) -> Floats:
    """For each row of `trials`; `validated` says which had a measured calibration in force.

    Given the session's `gaze_offsets`, it needs no samples.
    """
    trials = session.trials
    checked = _from_checks(session)
    # Only of our own trials, on a tracker that was watching them, is it known where people tend to look.
    usable = validated & ("protocol" in session.details)
    if not usable.any():
        return checked
    onset_ms, calibration = trials["onset_ms"].to_numpy(), trials["calibration"].to_numpy()
    before, during = offsets or gaze_offsets(session)

    def stretches(rows: np.ndarray) -> list[np.ndarray]:
        return [np.flatnonzero(rows & (calibration == attempt)) for attempt in np.unique(calibration[rows])]

    drift = _from_cues(before, stretches(usable & _held_at_centre(session) & np.isfinite(before)))
    drift = np.where(np.isnan(drift), checked, drift)
    for rows in stretches(usable & np.isfinite(onset_ms)):
        elapsed_ms = onset_ms[rows] - onset_ms[rows].min()
        trends = np.fmin(_from_trend(elapsed_ms, before[rows]), _from_trend(elapsed_ms, during[rows]))
        drift[rows] = np.where(np.isnan(drift[rows]), trends, drift[rows])
    return drift


def _held_at_centre(session: Session) -> np.ndarray:
    """For each trial, whether a central text or cross led up to the stimulus for long enough to draw gaze there."""
    phases = phases_of(session)
    central = phases[phases["show"].isin(CENTRAL)]
    onset_ms = session.trials["onset_ms"].to_numpy()[central["trial_row"]]
    held_ms = np.minimum(central["offset_ms"], onset_ms) - np.maximum(central["onset_ms"], onset_ms - _ARRIVAL_MS)
    return np.isclose(np.bincount(central["trial_row"], held_ms.clip(0), len(session.trials)), _ARRIVAL_MS)


def gaze_offsets(session: Session) -> tuple[np.ndarray, np.ndarray]:
    """Mean gaze from the screen's centre, where cue and stimulus are: just before the stimulus, and during it."""
    screen, samples = session.screen, session.samples
    x_mm, y_mm = screen.offset_mm(samples["x_px"], samples["y_px"])
    on_screen = (abs(x_mm) < screen.width_mm) & (abs(y_mm) < screen.height_mm)
    onset_ms, offset_ms = (session.trials[name].to_numpy() for name in ("onset_ms", "offset_ms"))
    edges = (
        samples["time_ms"]
        .to_numpy()
        .searchsorted([onset_ms - _BEFORE_ONSET_MS, onset_ms, np.fmax(onset_ms, offset_ms)])
    )
    count = sums(on_screen, edges[:2], edges[1:])
    x_deg, y_deg = (
        np.degrees(np.arctan(ratio(sums(np.where(on_screen, mm, 0), edges[:2], edges[1:]), count) / screen.distance_mm))
        for mm in (x_mm, y_mm)
    )
    before, during = x_deg + 1j * y_deg
    return before, during


def _median(offsets: np.ndarray) -> np.ndarray:
    return np.median(offsets.real, axis=-1) + 1j * np.median(offsets.imag, axis=-1)


def _from_cues(offsets: np.ndarray, stretches: list[np.ndarray]) -> Floats:
    """The running median of five trials' offsets, unless that is where this person always looks on a cue."""
    drift = np.full(len(offsets), np.nan)
    stretches = [rows for rows in stretches if len(rows) >= 3]
    if not stretches:
        return drift
    changes = np.concatenate([np.diff(offsets[rows]) - _median(np.diff(offsets[rows])) for rows in stretches])
    if _SD_PER_MAD * np.median(abs(changes.view(float))) / np.sqrt(2) > _MAX_SCATTER_DEG:
        return drift
    habit = _median(offsets[[rows[0] for rows in stretches]])
    for rows in stretches:
        smooth = _median(sliding_window_view(np.pad(offsets[rows], 2, "reflect"), 5))
        drift[rows] = np.minimum(abs(smooth), abs(smooth - habit))
    return drift


def _from_trend(elapsed_ms: Floats, offsets: np.ndarray) -> Floats:
    """A straight line through the offsets, if its slope is beyond doubt and as far as it leads away from the centre."""
    known = np.isfinite(offsets)
    if known.sum() < _MIN_TREND_TRIALS or not np.ptp(elapsed_ms[known]):
        return np.full(len(offsets), np.nan)
    middle = _median(offsets[known])
    spread = offsets[known] - middle
    # A few trials spent looking elsewhere are pulled in, so that they neither make nor hide a trend.
    reach = 2.5 * np.median(abs(spread)) + 1e-9
    pulled = middle + spread * reach / np.maximum(abs(spread), reach)
    time_ms, change = elapsed_ms[known] - elapsed_ms[known].mean(), pulled - pulled.mean()
    slope = (time_ms @ change) / (time_ms @ time_ms)
    unexplained = (np.sum(abs(change - slope * time_ms) ** 2) + 1e-9) / (np.sum(abs(change) ** 2) + 1e-9)
    if unexplained ** (known.sum() - 2) > _TREND_P:  # The F test of two slopes.
        return np.full(len(offsets), np.nan)
    fitted = pulled.mean() + slope * (elapsed_ms - elapsed_ms[known].mean())
    return np.minimum(abs(slope) * elapsed_ms, abs(fitted))


def overruled_checks(attempts: pd.DataFrame) -> np.ndarray:
    """How the first release stored a drift check that the operator skipped. It counted them as drift."""
    kind, outcome, accepted = (attempts[name].to_numpy() for name in ("kind", "outcome", "accepted"))
    return (kind == "drift_check") & (outcome == "poor") & accepted


def _skipped(attempts: pd.DataFrame) -> np.ndarray:
    return (attempts["outcome"].to_numpy() == "skipped") | overruled_checks(attempts)


def _attempts(session: Session) -> pd.DataFrame:
    return session.calibrations.drop_duplicates(["kind", "attempt"]).dropna(subset="time_ms").sort_values("time_ms")


def doubtful_checks_deg(session: Session) -> list[float]:
    """The error of each drift check that was skipped, unless a later one of the same calibration was passed."""
    if not _skipped(session.calibrations).any():
        return []
    attempts = _attempts(session)
    is_check = attempts["kind"] == "drift_check"
    passed_ms = attempts["time_ms"].where(is_check & (attempts["outcome"] == "good"))
    cleared = attempts["time_ms"] < passed_ms.groupby((~is_check).cumsum()).transform("max")
    return attempts["mean_error_deg"][_skipped(attempts) & ~cleared].dropna().tolist()


def _from_checks(session: Session) -> Floats:
    """The checks' error, interpolated in time from none at the calibration's end, and held after the last."""
    onset_ms, calibration = session.trials["onset_ms"].to_numpy(), session.trials["calibration"].to_numpy()
    drift = np.full(len(onset_ms), np.nan)
    attempts = _attempts(session)
    is_check = attempts["kind"] == "drift_check"
    checks = attempts[is_check].dropna(subset="mean_error_deg")
    if checks.empty:
        return drift
    calibrations = attempts[~is_check]
    for attempt, start_ms in zip(calibrations["attempt"], calibrations["time_ms"], strict=True):
        end_ms = calibrations["time_ms"][calibrations["time_ms"] > start_ms].min()
        own = checks[(checks["time_ms"] > start_ms) & (pd.isna(end_ms) | (checks["time_ms"] < end_ms))]
        rows = calibration == attempt
        if len(own) and rows.any() and len(best := _telling_checks(own, onset_ms)):
            times_ms = [_calibrated_ms(session, start_ms), *best["time_ms"]]
            drift[rows] = np.interp(onset_ms[rows], times_ms, [0, *best["mean_error_deg"]])
    return drift


def _telling_checks(checks: pd.DataFrame, onset_ms: Floats) -> pd.DataFrame:
    """Of one calibration's checks, those that show where the tracker was, and not that the eye was elsewhere.

    Of checks with no trial between them, that is the best. If the operator skipped it, it counts only if the check
    before or after it failed in the same way: a glance seldom lands twice on one spot, but drift stays.
    """
    pauses = checks.assign(skipped=_skipped(checks)).groupby(np.sort(onset_ms).searchsorted(checks["time_ms"]))
    best = checks.loc[pauses["mean_error_deg"].idxmin()].assign(time_ms=pauses["time_ms"].min().to_numpy())
    off_px = best["gaze_x_px"] - best["target_x_px"] + 1j * (best["gaze_y_px"] - best["target_y_px"])
    failed_px = np.where(best["outcome"] == "good", np.nan, off_px)
    alike = abs(np.diff(failed_px)) < np.maximum(abs(failed_px[:-1]), abs(failed_px[1:])) / 2
    return best[~pauses["skipped"].all().to_numpy() | np.append(alike, False) | np.append(False, alike)]


def _calibrated_ms(session: Session, time_ms: float) -> float:
    """The end of the calibration that is stored at `time_ms`.

    An import stores the end. Our runner stores the start, and the recording that follows is the validation.
    """
    ends_ms = session.recordings["end_ms"][session.recordings["start_ms"] >= time_ms]
    return ends_ms.min() if "display" in session.details and len(ends_ms) else time_ms

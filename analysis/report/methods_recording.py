"""The methods text on how the data were recorded. A fact that no session holds gets no sentence."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sketchgaze.analysis.events.quality import rules_of
from sketchgaze.analysis.report.quoted import protocol_of
from sketchgaze.analysis.session.model import Session
from sketchgaze.wording import hundredths, listed, pluralize, span, tenths, whole

_TRACKERS = {
    "eyelink": "recorded with an SR Research EyeLink tracker",
    "iviewx": "recorded with an SMI iView X system",
    "simulated": "simulated",
    "replay": "replayed from an earlier recording",
    "mouse": "imitated with a mouse",
}
_RULES = {
    "max_trial_loss": "data loss exceeded {:.0%}",
    "max_accuracy_deg": "the validation error exceeded {:g}°",
    "max_drift_deg": "drift exceeded {:g}°",
    "max_precision_rms_deg": "RMS noise exceeded {:g}°",
    "max_off_stimulus": "more than {:.0%} of its fixations were off the stimulus",
    "max_onset_error_ms": "its onset was more than {:g} ms off",
}


def each(sessions: Sequence[Session], describe: Callable[[Session], str]) -> str:
    """One sentence if it is true of all sessions. Otherwise each version says how many it is true of."""
    versions: dict[str, list[Session]] = {}
    for session in sessions:
        versions.setdefault(describe(session), []).append(session)
    if len(versions) == 1:
        return next(iter(versions))
    return " ".join(
        f"In {_which(some, sessions)}, {text[0].lower()}{text[1:]}" for text, some in versions.items() if text
    )


def _which(some: list[Session], sessions: Sequence[Session]) -> str:
    regime = some[0].regime
    whole_regime = Counter(one.regime for one in some) == {regime: sum(one.regime == regime for one in sessions)}
    return f"the {regime} regime" if whole_regime else pluralize(len(some), "session")


def tracker(session: Session) -> str:
    how = _TRACKERS.get(session.tracker) or "imported" + _detail(session, "source_format", " from {} files")
    rate = f" at {whole(session.rate_hz)} Hz" if session.rate_hz > 0 else ""
    eye = f" ({session.eye} eye)" if session.eye in ("left", "right") and session.tracker != "mouse" else ""
    return f"Gaze was {how}{rate}{eye}."


def screen(session: Session) -> str:
    shown = session.screen
    verb = "was assumed to be" if session.details.get("geometry_assumed") else "was"
    virtual = session.details.get("display") == "virtual"
    refresh = "" if virtual else _detail(session, "refresh_hz", " and refreshed at {:.0f} Hz")
    return (
        f"The {'virtual ' * virtual}screen {verb} {shown.width_px} × {shown.height_px} px ({shown.width_mm:g} × "
        f"{shown.height_mm:g} mm){refresh}; at a viewing distance of {shown.distance_mm:g} mm, 1° was "
        f"{tenths(shown.px_per_degree)} px."
    )


def trial(session: Session) -> str:
    if not (protocol := protocol_of(session)):
        return ""
    timing, area = protocol.timing, protocol.appearance.area_px
    screens = {
        "a cue for the category": timing.cue_ms,
        "a fixation cross": timing.cross_ms,
        "the stimulus": timing.stimulus_ms,
        "a gray screen": timing.gray_ms,
    }
    design = protocol.design
    breaks = f"{pluralize(design.breaks, 'break')}, each followed by a new calibration" if design.breaks else "no break"
    share = f"one of {design.groups} groups of stimuli" if design.groups > 1 else "all stimuli"
    practice = f"{pluralize(design.practice_trials, 'practice trial')} and " if design.practice_trials else ""
    return (
        f"A trial showed {listed(f'{name} ({ms / 1000:g} s)' for name, ms in screens.items() if ms)}, with the "
        f"stimulus fitted into {area[0]} × {area[1]} px at the centre. The protocol gave each participant "
        f"{share} in their own random order, with {practice}{breaks}."
    )


def measured_trials(sessions: Sequence[Session]) -> str:
    done = [one.trials[(one.trials["status"] == "done") & ~one.trials["practice"]] for one in sessions]
    shown_ms = np.concatenate([(trials["offset_ms"] - trials["onset_ms"]).dropna() for trials in done])
    text = f"Completed trials numbered {span(map(len, done), whole)} a session"
    if len(shown_ms):
        text += f", and the stimulus was measured to last {span([shown_ms.min(), shown_ms.max()], whole)} ms"
    unfinished = sum(not one.complete for one in sessions)
    return f"{text}." + (f" {pluralize(unfinished, 'session')} ended early." if unfinished else "")


def calibration(sessions: Sequence[Session]) -> str:
    attempts = [_accepted(session) for session in sessions]
    errors = pd.concat(attempts)["mean_error_deg"].dropna()
    if errors.empty:
        return "No validation of a calibration was stored."
    measured = [one for one, accepted in zip(sessions, attempts, strict=True) if accepted["mean_error_deg"].count()]
    return (
        f"{each(measured, _calibration_rule)} The {pluralize(len(errors), 'accepted calibration')} of "
        f"{pluralize(len(measured), 'session')} had a mean validation error of {hundredths(errors.mean())}° "
        f"(range {span(errors, hundredths)}°)."
    ).strip()


def _accepted(session: Session) -> pd.DataFrame:
    rows = session.calibrations
    return rows[(rows["kind"] == "calibration") & rows["accepted"]].drop_duplicates("attempt")


def _calibration_rule(session: Session) -> str:
    if not (protocol := protocol_of(session)):
        return ""
    rule = protocol.calibration
    drift = f" Drift was checked every {pluralize(rule.drift_check_every, 'trial')}." if rule.drift_check_every else ""
    return (
        f"Calibration used {rule.points} points, and a validation counted as good up to a mean error of "
        f"{rule.max_mean_error_deg:g}° and a largest error of {rule.max_point_error_deg:g}°.{drift}"
    )


def detection(sessions: Sequence[Session]) -> str:
    used = [_detector(session).get("threshold_used_deg_s") for session in sessions]
    adapted = [value for value, one in zip(used, sessions, strict=True) if not _detector(one).get("threshold_deg_s")]
    known = [value for value in adapted if value is not None]
    return each(sessions, _detector_rule) + (f" Its median in a session was {span(known, tenths)}°/s." if known else "")


def _detector(session: Session) -> dict[str, Any]:
    return dict(json.loads(str(session.details.get("detector", "{}"))))


def _detector_rule(session: Session) -> str:
    if not (settings := _detector(session)):
        return ""
    if settings.get("source") == "tracker":
        return "Fixations were those that the tracker's own software detected."
    fixed = settings["threshold_deg_s"]
    return (
        f"Fixations of at least {settings['min_fixation_ms']:g} ms, with no gap in tracking over "
        f"{settings['max_gap_ms']:g} ms, were detected by a velocity threshold "
        f"{f'of {fixed:g}°/s' if fixed else 'that adapted to the noise of the recording'}."
    )


def exclusion_rules(session: Session) -> str:
    rules = rules_of(session)
    broken = [form.format(limit) for name, form in _RULES.items() if (limit := getattr(rules, name)) is not None]
    return (
        f"By {'the rules of the protocol' if 'protocol' in session.details else 'default rules'}, a trial was excluded "
        f"if {listed(broken, 'or')}, and a participant if more than {rules.max_excluded_share:.0%} of their trials "
        "were."
    )


def versions(sessions: Iterable[Session], key: str) -> str:
    return listed(sorted({str(session.details[key]) for session in sessions if key in session.details}))


def _detail(session: Session, key: str, form: str) -> str:
    return form.format(session.details[key]) if key in session.details else ""

"""A methods section, written from what was recorded, set and run. What is unknown is said to be, or left unsaid."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from sketchgaze import __version__
from sketchgaze.analysis.report.methods_analysis import analysis_paragraphs
from sketchgaze.analysis.report.results import Results
from sketchgaze.wording import hundredths, listed, percent, pluralize, span, tenths, whole

if TYPE_CHECKING:
    from sketchgaze.analysis.dataset.flow import Flow, Stage
    from sketchgaze.analysis.description import SessionFacts

_MEASURES = {
    "max_trial_loss": ("loss", "Data loss"),
    "max_accuracy_deg": ("accuracy_deg", "The validation error"),
    "max_drift_deg": ("drift_deg", "Drift"),
    "max_precision_rms_deg": ("precision_rms_deg", "RMS noise"),
    "max_off_stimulus": ("off_stimulus", "The share of fixations off the stimulus"),
    "max_onset_error_ms": ("onset_error_ms", "The onset error"),
}
_RULES = {
    "max_trial_loss": "data loss exceeded {:.0%}",
    "max_accuracy_deg": "the validation error exceeded {:g}°",
    "max_drift_deg": "drift exceeded {:g}°",
    "max_precision_rms_deg": "RMS noise exceeded {:g}°",
    "max_off_stimulus": "more than {:.0%} of its fixations were off the stimulus",
    "max_onset_error_ms": "its onset was more than {:g} ms off",
    "max_duration_error": (
        "its stimulus or an earlier screen missed the planned duration by more than {:.0%} and more than 100 ms (for "
        "a briefer screen, its own duration or 20 ms)"
    ),
}
_EYES = {
    "left": "left eye",
    "right": "right eye",
    "both": "both eyes",
    "mean": "the tracker's mean of both eyes",
    "mixed": "the eye was changed during the session",
}
_CALIBRATED_ELSEWHERE = "The tracker was calibrated in its own software"
_pixels = "{:.0f}".format


def methods_text(results: Results) -> dict[str, str]:
    """Paragraphs by their titles."""
    facts = results.facts
    sessions = [one for one in facts["sessions"] if one.analysed or not facts["totals"]["viewing"]]
    paragraphs = {
        "Status": [facts["pilot_mark"]],
        "Participants": _participants(results),
        "Stimuli": [_stimuli(results)],
    }
    if sessions:
        paragraphs |= {
            "Apparatus": [_each(sessions, results.by, _tracker), _each(sessions, results.by, _screen)],
            "Procedure": [_each(sessions, results.by, lambda one: one.design), _measured_trials(sessions)],
            "Calibration": _calibration(sessions, results.by),
            "Fixation detection": [_each(sessions, results.by, _detector), _thresholds(sessions)],
        }
    if facts["from_table"]:
        paragraphs["Fixation tables"] = [
            f"{'Some fixations' if facts['sessions'] else 'The fixations'} came from a table, which does not state the "
            "apparatus, procedure, calibration or detector."
        ]
    paragraphs["Exclusions"] = _exclusions(results)
    if departures := facts["departures"]:
        paragraphs["Departures from the protocol"] = ["The following was decided after recording.", *departures]
    paragraphs |= {**analysis_paragraphs(results), "Software": _software(results)}
    return {title: text for title, sentences in paragraphs.items() if (text := " ".join(filter(None, sentences)))}


def _opened_by(opening: str, sentence: str) -> str:
    return f"{opening}, {sentence[0].lower()}{sentence[1:]}"


def _each(sessions: list[SessionFacts], by: str, describe: Callable[[SessionFacts], str]) -> str:
    """One sentence if it is true of all sessions. Otherwise each version says which it is true of."""
    versions: dict[str, list[str]] = {}
    for session in sessions:
        versions.setdefault(describe(session), []).append(session.level)
    if len(versions) == 1:
        return next(iter(versions))

    def which(levels: list[str]) -> str:
        whole_level = levels[0] and levels == [one.level for one in sessions if one.level == levels[0]]
        return f"In the {levels[0]} {by}" if whole_level else f"In {pluralize(len(levels), 'session')}"

    return " ".join(_opened_by(which(levels), text) for text, levels in versions.items() if text)


def _participants(results: Results) -> list[str]:
    flow, intake = results.facts["flow"], results.facts["intake"]
    people = flow.participants
    count, noun = people.analysed, "pilot participant" if results.facts["pilot_mark"] else "participant"
    text = f"The analyses are of {pluralize(count, noun)}"
    if people.steps:
        clauses = listed(step.clause for step in people.steps)
        text = f"Of {pluralize(people.start, noun)} {flow.origin}, {clauses}. {text}"
    if len(results.levels) > 1:
        by_level = results.facts["participants_by_level"]
        text += f" ({listed(f'{by_level[level]} in the {results.phrase(level)}' for level in results.named_levels)})"

    def among(answered: int) -> str:
        return f", among the {answered} who gave it" if answered < count else ""

    sentences = [f"{text}."]
    if ages := intake["age"]:
        mean = f", mean {tenths(sum(ages) / len(ages))}" if min(ages) < max(ages) else ""
        sentences.append(f"Age was {span(ages, whole)} years{mean}{among(len(ages))}.")
    for question in ("gender", "vision"):
        given = intake[question]
        if tally := [f"{answer} ({given[answer]})" for answer in sorted(given) if answer]:
            tally += [f"otherwise ({given['']})"] if given[""] else []
            sentences.append(f"{question.capitalize()} was reported as {listed(tally)}{among(given.total())}.")
    return sentences


def _stimuli(results: Results) -> str:
    used, totals = results.fixations, results.facts["totals"]
    if used.empty:
        return ""
    width, height, degree = (
        used[name].unique() for name in ("stimulus_width_px", "stimulus_height_px", "px_per_degree")
    )
    return (
        f"Their viewings were of {pluralize(totals['stimulus'], 'stimulus', 'stimuli')} in "
        f"{pluralize(totals['category'], 'category', 'categories')}. These were {span(width, _pixels)} px wide and "
        f"{span(height, _pixels)} px high, and 1° was taken as {span(degree, tenths)} px."
    )


def _tracker(session: SessionFacts) -> str:
    tracker, device = session.tracker, session.tracker.device
    name = f"{device.manufacturer} {device.model}".strip()
    facts = name, device.version and f"version {device.version}"
    which = f" ({', '.join(filter(None, facts))})" if any(facts) else ""
    rate = f" at {whole(session.rate_hz)} Hz" if session.rate_hz > 0 else ""
    eye = f" ({_EYES[session.eye]})" if session.eye in _EYES and not tracker.follows_pointer else ""
    sentences = (
        f"Gaze was {tracker.methods}{which}{rate}{eye}.",
        device.mode and f"The tracking mode was {device.mode}.",
        device.filters and f"The tracker's own filtering was: {device.filters}.",
        session.eye_rule,
    )
    return " ".join(filter(None, sentences))


def _screen(session: SessionFacts) -> str:
    screen, details = session.screen, session.details
    verb = "was assumed to be" if details.get("geometry_assumed") else "was"
    virtual = details.get("display") == "virtual"
    refresh = f" and refreshed at {details['refresh_hz']:.0f} Hz" if "refresh_hz" in details and not virtual else ""
    return (
        f"The {'virtual ' * virtual}screen {verb} {screen.width_px} × {screen.height_px} px ({screen.width_mm:g} × "
        f"{screen.height_mm:g} mm){refresh}; at a viewing distance of {screen.distance_mm:g} mm, 1° was "
        f"{tenths(screen.px_per_degree)} px."
    )


def _measured_trials(sessions: list[SessionFacts]) -> str:
    text = f"The number of completed trials in a session was {span((len(one.shown_ms) for one in sessions), whole)}"
    if np.isfinite(shown_ms := np.concatenate([one.shown_ms for one in sessions])).any():
        text += f", and the stimulus was measured to last {span(shown_ms, whole)} ms"
    unfinished, doubt = sum(not one.complete for one in sessions), ""
    if in_doubt := sum(one.timing_in_doubt for one in sessions):
        doubt = (
            f" In {pluralize(in_doubt, 'session')} the display failed its timing check, so onsets, durations and "
            "reaction times may be off by a frame or more."
        )
    return f"{text}." + (f" {pluralize(unfinished, 'session')} ended early." if unfinished else "") + doubt


def _calibration(sessions: list[SessionFacts], by: str) -> list[str]:
    if not (measured := [one for one in sessions if one.validation_errors_deg]):
        return ["No validation of a calibration was stored."]
    errors = [error for one in measured for error in one.validation_errors_deg]
    return [
        _each(measured, by, _calibration_rule),
        f"The {pluralize(len(errors), 'accepted calibration')} of {pluralize(len(measured), 'session')} had a mean "
        f"validation error of {hundredths(sum(errors) / len(errors))}° (range {span(errors, hundredths)}°).",
        _each_eye([one for one in measured if one.eye_rule]),
    ]


def _each_eye(sessions: list[SessionFacts]) -> str:
    errors = {
        side: [error for one in sessions for error in one.eye_errors_deg.get(side, [])] for side in ("left", "right")
    }
    means = [f"{hundredths(sum(own) / len(own))}° for the {side} eye" for side, own in errors.items() if own]
    if not means:
        return ""
    alone = sum(one.one_eyed_calibrations for one in sessions)
    return (
        f"Taken alone, it was {listed(means)}. Where one eye validated clearly better than the mean of both, only that "
        f"eye was used until the next calibration; that happened after {alone or 'none'} of them."
    )


def _calibration_rule(session: SessionFacts) -> str:
    if not session.protocol:
        return ""
    rule = session.protocol.calibration
    drift = f" Drift was checked every {pluralize(rule.drift_check_every, 'trial')}." if rule.drift_check_every else ""
    points = session.tracker.device.calibration_points or str(rule.points)
    calibration = f"Calibration used {points} points" if session.tracker.calibrates else _CALIBRATED_ELSEWHERE
    validation = (
        "validation"
        if session.tracker.calibrates and points == str(rule.points)
        else f"validation on {rule.points} points"
    )
    return (
        f"{calibration}, and a {validation} counted as good up to a mean error of "
        f"{rule.max_mean_error_deg:g}°, a largest error of {rule.max_point_error_deg:g}° and a data loss of "
        f"{rule.max_loss:.0%}.{drift}"
    )


def _detector(session: SessionFacts) -> str:
    if not (settings := session.detector):
        return ""
    if settings.get("source") == "tracker":
        return "Fixations were those that the tracker's own software detected."
    fixed = settings["threshold_deg_s"]
    return (
        f"Fixations of at least {settings['min_fixation_ms']:g} ms, with no gap in tracking over "
        f"{settings['max_gap_ms']:g} ms, were detected by a velocity threshold "
        f"{f'of {fixed:g}°/s' if fixed else 'that adapted to the noise of the recording'}."
    )


def _thresholds(sessions: list[SessionFacts]) -> str:
    adapted = [one.detector.get("threshold_used_deg_s") for one in sessions if not one.detector.get("threshold_deg_s")]
    known = [value for value in adapted if value is not None]
    return f"A session's median adapted threshold, for a saccade's peak, was {span(known, tenths)}°/s." if known else ""


def _exclusions(results: Results) -> list[str]:
    facts, settings = results.facts, results.facts["settings"]
    flow: Flow = facts["flow"]
    trials, fixations = [], []
    if sessions := facts["sessions"]:
        # Only our own sessions show whether a repeat was planned.
        repeats = "unplanned repeats" if all(one.protocol for one in sessions) else "repeats"
        trials = [
            _each(sessions, results.by, _exclusion_rules),
            *_not_measured(results),
            "Interrupted trials were excluded, and repeats of a stimulus were kept."
            if settings["keep_repeats"]
            else f"Interrupted trials and {repeats} of a stimulus were also excluded.",
        ]
        fixations.append(
            f"{'In a session, the' if facts['from_table'] else 'The'} fixation in progress at stimulus onset was "
            f"{'clipped to it' if settings['keep_first_fixation'] else 'left out'}, and the last was clipped at offset."
        )
    if first := facts["first_fixations"]:
        fixations.append(f"In {'a' if sessions else 'the'} table, {first}.")
    if window := settings.get("window"):
        fixations.append(f"Only the time from {window} after stimulus onset counted, and fixations were clipped to it.")
    if not flow.participants.analysed:
        return [*trials, *fixations]
    theirs = "the analysed participants' " * bool(flow.participants.steps)
    return [
        *trials,
        _stage(flow.trials, theirs + pluralize(flow.trials.start, "trial"), "excluded"),
        *fixations,
        _stage(flow.fixations, f"the {pluralize(flow.fixations.start, 'fixation')} in the analysed trials", "left out"),
        f"No fixation remained in {pluralize(flow.empty_trials, 'analysed trial')}." * bool(flow.empty_trials),
    ]


def _stage(stage: Stage, of_what: str, verb: str) -> str:
    if not stage.steps:
        return f"Of {of_what}, none was {verb}."
    rules = listed(step.rule + f" ({whole(step.left_out)})" * (len(stage.steps) > 1) for step in stage.steps)
    return (
        f"Of {of_what}, {whole(stage.left_out)} ({percent(stage.left_out / stage.start)}) "
        f"{'was' if stage.left_out == 1 else 'were'} {verb}: {rules}. That left {whole(stage.analysed)}."
    )


def _not_measured(results: Results) -> Iterator[str]:
    """A rule excludes nothing where its measure is missing, so stating the rule alone would claim a check."""
    sessions, quality = results.facts["sessions"], results.tables["quality_by_participant"]
    judged = quality["trials"] > 0
    for rule, (measure, name) in _MEASURES.items():
        limited = [getattr(one.exclusion_rules, rule) is not None for one in sessions]
        if count := (judged & quality[measure].isna() & np.array(limited)).sum():
            where = "any session" if count == judged.sum() else pluralize(count, "session")
            yield f"{name} was not measured in {where}."


def _exclusion_rules(session: SessionFacts) -> str:
    rules = session.exclusion_rules
    limits = dict(rules) | ({} if session.protocol else {"max_duration_error": None})  # An import plans no durations.
    broken = [form.format(limits[name]) for name, form in _RULES.items() if limits[name] is not None]
    if session.protocol:
        whose = "the rules of the protocol" if rules == session.protocol.exclusion else "rules changed after recording"
    else:
        whose = "default rules" if rules == type(rules)() else "rules set after recording"
    return (
        f"By {whose}, a trial was excluded if {listed(broken, 'or')}. A participant was excluded if more than "
        f"{rules.max_excluded_share:.0%} of their completed trials broke these rules."
    )


def _software(results: Results) -> list[str]:
    sentences = [f"The analyses used sketchgaze {__version__} with seed {results.facts['settings']['seed']}."]
    for detail, lead in (
        ("software_version", "The sessions were stored by sketchgaze"),
        ("psychopy_version", "Stimuli were shown with PsychoPy"),
    ):
        if versions := {str(one.details[detail]) for one in results.facts["sessions"] if detail in one.details}:
            sentences.append(f"{lead} {listed(sorted(versions))}.")
    return sentences

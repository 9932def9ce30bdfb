"""A methods section, written from what was recorded, set and run. What is unknown is said to be, or left unsaid."""

import tomllib
from collections import Counter
from pathlib import Path

from sketchgaze import __version__
from sketchgaze.analysis.findings import POOLED
from sketchgaze.analysis.report import methods_recording as recording
from sketchgaze.analysis.report.methods_analysis import analysis_paragraphs
from sketchgaze.analysis.report.pilots import pilot_mark
from sketchgaze.analysis.report.results import Results
from sketchgaze.errors import InputError
from sketchgaze.wording import listed, pluralize, span, tenths, whole

_MEASURES = {"loss": "Data loss", "accuracy_deg": "The validation error", "drift_deg": "Drift"}
_pixels = "{:.0f}".format


def methods_text(results: Results) -> list[tuple[str, str]]:
    """Paragraphs, each with its title."""
    sessions = list(results.sources.sessions.values())
    paragraphs = {"Status": [pilot_mark(results.sources)], "Participants": _participants(results)}
    paragraphs["Stimuli"] = [_stimuli(results)]
    if sessions:
        paragraphs |= {
            "Apparatus": [recording.each(sessions, recording.tracker), recording.each(sessions, recording.screen)],
            "Procedure": [recording.each(sessions, recording.trial), recording.measured_trials(sessions)],
            "Calibration": [recording.calibration(sessions)],
            "Fixation detection": [recording.detection(sessions)],
        }
    if not sessions or (results.sources.fixations["session"] == "").any():
        paragraphs["Fixation tables"] = [
            f"{'Some fixations' if sessions else 'The fixations'} came from a table, which does not state the "
            "apparatus, procedure, calibration or detector."
        ]
    paragraphs["Exclusions"] = _exclusions(results)
    paragraphs |= analysis_paragraphs(results)
    paragraphs["Software"] = [_software(results)]
    return [(title, text) for title, parts in paragraphs.items() if (text := " ".join(filter(None, parts)))]


def exclusion_sentence(results: Results) -> str:
    rows = results.sources.exclusions
    rows = rows[~rows["reason"].str.startswith("pilot, ")]  # A pilot was never a participant.
    people = (rows["trial"] == 0) & (rows["stimulus"] == "")
    whole_people = rows.loc[people, "participant"]
    trials = (~people & ~rows["participant"].isin(whole_people)).sum()
    counts = {"participant": whole_people.nunique(), "further trial" if people.any() else "trial": trials}
    what = listed(pluralize(count, noun) for noun, count in counts.items() if count) or "no participant or trial"
    return f"In all, {what} {'were' if sum(counts.values()) > 1 else 'was'} excluded."


def _participants(results: Results) -> list[str]:
    people = results.fixations[["regime", "participant"]].drop_duplicates()
    count = people["participant"].nunique()
    text = f"The analyses are of {pluralize(count, 'pilot participant' if results.sources.pilot else 'participant')}"
    by_regime = people.loc[people["regime"] != POOLED, "regime"].value_counts().sort_index()
    if len(results.regimes) > 1:
        text += f" ({listed(f'{number} in the {regime} regime' for regime, number in by_regime.items())})"
    answers = _intake(results, set(people["participant"]))
    ages = [age for one in answers if isinstance(age := one.get("age"), int | float)]
    sentences = [f"{text}."]
    if ages:
        mean = f", mean {tenths(sum(ages) / len(ages))}" if min(ages) < max(ages) else ""
        sentences.append(f"Age was {span(ages, whole)} years{mean}{_of_those(len(ages), count)}.")
    for key in ("gender", "vision"):
        if given := Counter(str(one[key]).strip().lower() for one in answers if str(one.get(key, "")).strip()):
            tally = listed(f"{value} ({number})" for value, number in sorted(given.items()))
            sentences.append(f"{key.capitalize()} was reported as {tally}{_of_those(given.total(), count)}.")
    return sentences


def _of_those(answered: int, count: int) -> str:
    return f", among the {answered} who gave it" if answered < count else ""


def _intake(results: Results, analysed: set[str]) -> list[dict[str, object]]:
    """One set of answers for each person, however many sessions they sat."""
    answers: dict[str, dict[str, object]] = {}
    for label, stored in results.sources.session_refs.items():
        person = results.sources.people[label]
        if person in analysed and stored.study and (path := stored.study.intake_path(stored.path.stem)).exists():
            answers[person] = _read_intake(path) | answers.get(person, {})
    return list(answers.values())


def _read_intake(path: Path) -> dict[str, object]:
    try:
        answers = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML ({error}). Correct it, or remove it.") from None
    age = answers.get("age", 1)
    if isinstance(age, bool) or not isinstance(age, int | float) or not 0 <= age <= 120:
        raise InputError(f"{path}: age is {age!r}. Give it in years, without quotes, or remove the line.")
    return answers


def _stimuli(results: Results) -> str:
    used = results.fixations
    if used.empty:
        return ""
    width, height, scale = used["stimulus_width_px"], used["stimulus_height_px"], used["px_per_degree"]
    across, down, degree = ([values.min(), values.max()] for values in (width, height, scale))
    return (
        f"They viewed {pluralize(used['stimulus'].nunique(), 'stimulus', 'stimuli')} in "
        f"{pluralize(used['category'].nunique(), 'category', 'categories')}, {span(across, _pixels)} px wide and "
        f"{span(down, _pixels)} px high. The analyses took 1° as {span(degree, tenths)} px."
    )


def _exclusions(results: Results) -> list[str]:
    sessions, settings = list(results.sources.sessions.values()), results.settings
    sentences = []
    if sessions:
        sentences = [
            recording.each(sessions, recording.exclusion_rules),
            *_unmeasured(results),
            f"Trials with a stimulus already seen were {'kept' if settings.keep_repeats else 'excluded'}.",
            exclusion_sentence(results),
            "The fixation in progress at stimulus onset was "
            f"{'clipped to it' if settings.keep_first_fixation else 'left out'}, and the last was clipped at offset.",
        ]
    elif len(results.sources.exclusions):
        sentences = [f"The table excluded {pluralize(len(results.sources.exclusions), 'viewing')}."]
    used = f"{whole(len(results.fixations))} of {pluralize(len(results.sources.fixations), 'fixation')} remained"
    viewings = pluralize(results.fixations["viewing"].nunique(), "viewing")
    return [*sentences, f"Fixations outside the stimulus were left out. {used}, in {viewings}."]


def _unmeasured(results: Results) -> list[str]:
    """A rule excludes nothing where its measure is missing, so stating the rule alone would claim a check."""
    sessions = results.findings.tables["quality_by_participant"]
    return [
        f"{name} was not measured in {'any session' if missing == len(sessions) else pluralize(missing, 'session')}."
        for column, name in _MEASURES.items()
        if (missing := sessions[column].isna().sum())
    ]


def _software(results: Results) -> str:
    sessions = results.sources.sessions.values()
    text = f"The analyses used sketchgaze {__version__} with seed {results.settings.seed}."
    if recorder := recording.versions(sessions, "software_version"):
        text += f" The sessions were stored by sketchgaze {recorder}."
    if psychopy := recording.versions(sessions, "psychopy_version"):
        text += f" Stimuli were shown with PsychoPy {psychopy}."
    return text

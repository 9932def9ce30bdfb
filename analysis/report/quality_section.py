"""The section on data quality: how well each participant was tracked, and everything that was excluded."""

import pandas as pd

from sketchgaze.analysis.report.blocks import Block, Cell, Notes, listing
from sketchgaze.analysis.report.results import Results
from sketchgaze.wording import UNKNOWN, Format, fixed, hundredths, percent, pluralize, tenths, whole

_MEASURES: dict[str, tuple[str, Format]] = {
    "accuracy_deg": ("Accuracy (°)", hundredths),
    "drift_deg": ("Drift (°)", hundredths),
    "precision_rms_deg": ("RMS (°)", fixed(3)),
    "precision_sd_deg": ("SD (°)", fixed(3)),
    "loss": ("Loss", percent),
    "rate_hz": ("Rate (Hz)", tenths),
    "late_frames": ("Late frames", whole),
    "onset_error_ms": ("Onset error (ms)", tenths),
    "off_stimulus": ("Off the stimulus", percent),
}
_MEANINGS = (
    "Accuracy is the mean validation error; drift and onset error are the largest of any trial; RMS and SD are the "
    "median precision within fixations. A dash stands for what was not measured."
)
_MOST_EXCLUSIONS = 5000


def quality_blocks(results: Results) -> list[Block]:
    tables = results.findings.tables
    blocks: list[Block] = []
    regime: dict[str, Cell] = {"Regime": lambda row: row.regime}
    if (people := tables.get("quality_by_participant")) is not None:
        blocks += _tracking(people, tables["quality_by_block"])
    blocks += listing(
        "Excluded participants and trials",
        tables["exclusions"],
        {
            "Participant": lambda row: row.participant,
            "Trial": lambda row: str(row.trial or (UNKNOWN if row.stimulus else "all")),
            "Stimulus": lambda row: row.stimulus,
            "Reason": lambda row: row.reason,
        },
        {},
        ("exclusions",),
        most_rows=_MOST_EXCLUSIONS,
    )
    blocks += listing(
        "Fixations that do not count",
        tables["fixations_excluded_by_reason"],
        (regime if results.sources.fixations["regime"].nunique() > 1 else {}) | {"Reason": lambda row: row.excluded},
        {"Participants": lambda row: whole(row.participants), "Fixations": lambda row: whole(row.fixations)},
        ("fixations_excluded_by_reason", "fixations_excluded"),
    )
    if tables["exclusions"].empty and tables["fixations_excluded"].empty:
        blocks.append(Notes([("", "Nothing was excluded.")]))
    return blocks


def _tracking(people: pd.DataFrame, by_block: pd.DataFrame) -> list[Block]:
    flagged = people[people["flags"] != ""]
    verdict = f"Of {pluralize(len(people), 'session')}, {whole(len(flagged)) if len(flagged) else 'none'} broke a rule"
    items = [("", f"{verdict} for exclusion in any trial.")]
    for row in flagged.itertuples():
        items.append((f"{row.participant} is {'excluded' if row.excluded else 'flagged'}:", f"{row.flags}."))
    who: dict[str, Cell] = {"Participant": lambda row: row.participant, "Regime": lambda row: row.regime}
    trials: dict[str, Cell] = {
        "Trials": lambda r: whole(r.trials),
        "Excluded by rule": lambda r: whole(r.excluded_trials),
    }
    measures = trials | {header: _cell(column, form) for column, (header, form) in _MEASURES.items()}
    per_block: dict[str, Cell] = {"Participant": who["Participant"], "Block": lambda row: str(row.block)}
    return [
        Notes(items),
        *listing("By participant", people, who, measures, ("quality_by_participant",), _MEANINGS, open_rows=40),
        *listing("By block", by_block, per_block, measures, ("quality_by_block", "quality_by_trial"), open_rows=0),
    ]


def _cell(column: str, form: Format) -> Cell:
    return lambda row: form(getattr(row, column))

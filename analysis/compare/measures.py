"""The measures of a viewing. To add one, write its function and give it a line in `MEASURES`."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from sketchgaze.analysis.compare.viewing_data import ViewingData
from sketchgaze.analysis.dataset.viewings import AT_ONSET
from sketchgaze.analysis.findings import Unsupported

_RESPONSE = re.compile(r"(?:(?P<phase>.+)_)?(?P<kind>response|rt_ms|correct)", re.IGNORECASE)
_FLAGS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_NO_VALUE = ["", "na", "n/a", "nan", "none", ".", "inf", "-inf"]


@dataclass(frozen=True)
class Measure:
    name: str
    unit: str
    """`ms`, `°`, `share` (from 0 to 1), or "" for a count or an unknown unit."""
    words: str
    """As a sentence has it."""
    of: Callable[[ViewingData], np.ndarray]
    """A value for each viewing, or NaN. It raises `Unsupported` if the data hold none."""


def fixation_count(data: ViewingData) -> np.ndarray:
    return data.counts(data.fixations)


def mean_duration_ms(data: ViewingData) -> np.ndarray:
    whole = data.fixations[~data.fixations["clipped"]]
    if whole["duration_ms"].isna().all():
        raise Unsupported("no fixation has a whole duration")
    return data.means(whole, whole["duration_ms"])


def first_saccade_latency_ms(data: ViewingData) -> np.ndarray:
    """Only where the eye was known to be at rest at the onset: otherwise the first saccade may have been missed."""
    if data.dataset.window.from_ms > 0:
        raise Unsupported("the time window begins after the stimulus's onset")
    every = data.dataset.fixations
    resting = data.with_rows(every[(every["onset_ms"] <= 0) | (every["excluded"] == AT_ONSET)])
    first_ms = data.saccades["onset_ms"].groupby(data.saccades["row"]).min().reindex(range(len(data)))
    latency_ms = np.where(data.counts(resting) > 0, first_ms, np.nan)
    if np.isnan(latency_ms).all():
        raise Unsupported("no viewing shows when the fixation in progress at its onset ended")
    return latency_ms


def saccade_amplitude_deg(data: ViewingData) -> np.ndarray:
    return data.means(data.saccades, data.saccades["amplitude_deg"])


def spread_deg(data: ViewingData) -> np.ndarray:
    """The root mean square distance of the fixations from their mean position."""
    fixations = data.fixations
    axes_deg = (fixations[name] / fixations["px_per_degree"] for name in ("x_px", "y_px"))
    squares = sum((deg - data.means(fixations, deg)[fixations["row"]]) ** 2 for deg in axes_deg)
    return np.sqrt(data.means(fixations, squares))


def pupil_change(data: ViewingData) -> np.ndarray:
    if np.isnan(data.pupil[:, 0]).all():
        raise Unsupported("no viewing has pupil sizes from just before its onset")
    return data.pupil[:, 0]


MEASURES = (
    Measure("fixations", "", "number of fixations", fixation_count),
    Measure("mean_duration_ms", "ms", "mean fixation duration", mean_duration_ms),
    Measure("first_saccade_latency_ms", "ms", "latency of the first saccade", first_saccade_latency_ms),
    Measure("saccade_amplitude_deg", "°", "saccade amplitude", saccade_amplitude_deg),
    Measure("spread_deg", "°", "spread of the fixations", spread_deg),
    Measure("pupil_change", "", "change in pupil size", pupil_change),
)


def dwell_measures(data: ViewingData) -> list[Measure]:
    """One for each part. Without durations, fixations are counted."""
    timed = data.fixations["duration_ms"].notna().all()

    def dwell(part: str, data: ViewingData) -> np.ndarray:
        looks = data.fixations[data.fixations["part"] == part]
        total = data.sums(looks, looks["duration_ms"]) if timed else data.counts(looks)
        return np.where(data.parts[part], total, np.nan)

    name, unit, words = ("dwell_{}_ms", "ms", "dwell on {}") if timed else ("fixations_on_{}", "", "fixations on {}")
    return [
        Measure(name.format(label), unit, words.format(part), partial(dwell, part))
        for part, label in sorted(_column_names(data.parts).items())
    ]


def _column_names(parts: Collection[str]) -> dict[str, str]:
    """R would change a name with a space in it. Parts keep their own if two would otherwise be the same."""
    names = {part: re.sub(r"\W+", "_", part) for part in parts}
    return names if len(set(names.values())) == len(names) else {part: part for part in parts}


def is_response(variable: str) -> bool:
    return bool(_RESPONSE.fullmatch(variable))


def variable_measure(data: ViewingData, variable: str) -> Measure:
    """A response, or any other variable, as numbers. Of two kinds of answer, the later in the alphabet counts 1."""
    given = data.viewings[variable]
    texts = given.astype(str).str.strip().str.lower().where(data.included)
    texts = texts.mask(texts.isin(_NO_VALUE))
    numbers, answers = pd.to_numeric(texts.replace(_FLAGS), errors="coerce"), sorted(texts.dropna().unique())
    named = _RESPONSE.fullmatch(variable)
    kind = named["kind"].lower() if named else ""
    words = {"response": "response", "rt_ms": "response time", "correct": "share of correct responses"}.get(kind)
    words = f"{words} ({named['phase']})" if named and named["phase"] else words or variable
    unit = {"rt_ms": "ms", "correct": "share"}.get(kind, "")
    if numbers.isna().sum() > texts.isna().sum() and len(answers) <= 2:
        numbers, unit, words = (texts == answers[-1]).where(texts.notna()), "share", f"{answers[-1]!r} as the {words}"

    def values(data: ViewingData) -> np.ndarray:
        if numbers.isna().sum() > texts.isna().sum():
            raise Unsupported(f"it has {len(answers):,} different answers, and not all are numbers")
        return numbers.to_numpy(float, na_value=np.nan)

    return Measure(variable, unit, words, values)

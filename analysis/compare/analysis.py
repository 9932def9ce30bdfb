"""The table of viewings, and the comparison of each measure between the levels of a variable."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from sketchgaze.analysis.compare import pupil, where_and_when
from sketchgaze.analysis.compare.contrasts import (
    KEYS,
    Comparison,
    ConditionMeasure,
    Contrast,
    Question,
    compare_values,
    contrasts_of,
    for_each_contrast,
    question_for,
    typed_table,
)
from sketchgaze.analysis.compare.matched import CONDITION_MEASURES
from sketchgaze.analysis.compare.measures import MEASURES, Measure, dwell_measures, is_response, variable_measure
from sketchgaze.analysis.compare.viewing_data import ViewingData
from sketchgaze.analysis.dataset.cohorts import Source
from sketchgaze.analysis.dataset.fixation_table import countable
from sketchgaze.analysis.dataset.load import Dataset, SourceOptions, load_sources
from sketchgaze.analysis.findings import Findings, Pending, Unsupported, attempt, check_sigma_and_seed
from sketchgaze.analysis.parts.assign import assign_parts
from sketchgaze.analysis.stats.clusters import PERMUTATIONS
from sketchgaze.analysis.stats.holm import holm
from sketchgaze.analysis.workers import Pool, one_thread
from sketchgaze.errors import check_choice, notice

MOST_LEVELS_IN_DETAIL = 6
_ALIKE_PERIODS_MS = 1.5
_MOST_FIXATIONS_SENT = 20_000  # A worker gets a copy of the dataset. In a large study, that costs more than it saves.

_COMPARISONS = KEYS | {"measure": str} | dict.fromkeys(["estimate", "ci_low", "ci_high", "p", "p_adjusted"], float)
_COMPARISONS |= {"participants": int, "stimuli": int, "method": str}
_MEANS = [f"{side}_{name}" for side in ("level", "reference") for name in ("mean", "ci_low", "ci_high")]
_FIRST_COLUMNS = ["participant", "stimulus", "category", "trial", "regime"]

Comparer = Callable[[Contrast], Comparison]


def compare(
    sources: Source | Sequence[Source],
    by: str | Sequence[str] | None = None,
    measures: str | Sequence[str] | None = None,
    *,
    reference: str | None = None,
    between_stimuli: bool = False,
    sigma_deg: float = 1.0,
    seed: int = 0,
    **options: Unpack[SourceOptions],
) -> Findings:
    """Say whether the levels of a variable differ, with participants and stimuli both as random samples.

    Args:
        sources: Study folders, session files, folders of these, and fixation tables as files or DataFrames.
        by: A variable, `category`, or several of these. Each level is compared with the reference. By default,
            `regime` and `condition` where they have several levels.
        measures: Compare only these, such as `["fixations", "mean_duration_ms"]`, without the difference maps, time
            courses and directions. A variable that holds numbers may be named too. By default, all measures.
        reference: The level that the others are compared with. By default, the first in alphabetical order.
        between_stimuli: The variable describes the stimuli, so levels that share none are compared as two sets.
        sigma_deg: The SD of each fixation's Gaussian in degrees, from 0.05 to 20.
        seed: Seeds the permutations.
        **options: How the sources are read, such as `px_per_degree` and `window`. See `SourceOptions`.

    Returns:
        The tables `viewings`, `comparisons` (level minus reference, in the measure's unit) and `comparison_means`,
        with those of where and when. `left_out` has the reason wherever the data give no answer.
    """
    check_sigma_and_seed(sigma_deg, seed)
    dataset = load_sources(sources, **options)
    question = question_for(dataset, by, reference, between_stimuli, "`by=`")
    assigned = assign_parts(countable(dataset.fixations), dataset.catalogue)
    with Pool(workers=1) as pool:
        pending = queue_comparison(assigned, dataset, question, pool, sigma_deg, seed, measures)
        pool.start()
        found = pending()
    if dataset.pilot:
        found.notes.append("The gaze is pilot data, so the result is no evidence about people.")
        notice(found.notes[-1])
        found.tables = {name: table.assign(pilot=True) for name, table in found.tables.items()}
    return found


def queue_comparison(
    assigned: pd.DataFrame,
    dataset: Dataset,
    question: Question,
    pool: Pool,
    sigma_deg: float,
    seed: int,
    measures: str | Sequence[str] | None = None,
) -> Pending:
    """`compare`, for a dataset and its fixations from `assign_parts`. `pool` may get the tests."""
    data, variables = ViewingData(dataset, assigned), question.compare
    chosen, left_out = _chosen(data, measures), {}
    values: dict[str, np.ndarray] = {}
    comparers: dict[str, Comparer] = {}
    for measure in chosen:
        if isinstance(measure, ConditionMeasure):
            comparers[measure.name] = partial(measure.compare, sigma_deg=sigma_deg, seed=seed)
            continue
        try:
            values[measure.name] = np.where(data.included, measure.of(data), np.nan)
            comparers[measure.name] = partial(compare_values, values[measure.name])
        except Unsupported as reason:
            values[measure.name], left_out[measure.name] = np.full(len(data), np.nan), str(reason)

    facts = _facts(data, chosen, variables)
    parts = [Findings({"viewings": _viewings_table(dataset, values)}, left_out=left_out, facts=facts)]
    if not variables:
        left_out["comparisons"] = "neither regime nor condition has several levels, and no other variable was named"
    jobs = []
    for by in variables:
        contrasts = _answerable(data, by, question, left_out)
        parts.append(_unequal_rates(contrasts))
        others = {name: one for name, one in comparers.items() if name != by}
        jobs.append(partial(_tests, contrasts, others, measures is None, sigma_deg, seed))
    # The caller goes on filling the caches of the dataset and its studies, and that would break their pickling.
    data.dataset = replace(dataset, studies=[])
    tested = pool.add(jobs) if len(dataset.fixations) <= _MOST_FIXATIONS_SENT else [job() for job in jobs]
    return lambda: Findings.joined([*parts, *tested])


def _tests(
    contrasts: Sequence[Contrast], comparers: dict[str, Comparer], in_detail: bool, sigma_deg: float, seed: int
) -> Findings:
    """Of one variable. They read no file, since measuring has left all that they need in the contrasts' data."""
    with one_thread():
        parts = [_comparisons(contrasts, comparers)]
        if contrasts and in_detail:
            parts.append(attempt(f"where and when ({contrasts[0].by})", _where_and_when, contrasts, sigma_deg, seed))
    return Findings.joined(parts)


def _chosen(data: ViewingData, names: str | Sequence[str] | None) -> list[Measure | ConditionMeasure]:
    own: list[Measure | ConditionMeasure] = [*MEASURES, *CONDITION_MEASURES, *dwell_measures(data)]
    known, variables = {measure.name: measure for measure in own}, data.dataset.variables
    if names is None:
        names = [*known, *filter(is_response, variables)]
    names = list(dict.fromkeys(map(str.strip, names.split(",") if isinstance(names, str) else names)))
    for name in names or [""]:
        check_choice("`measures=`", name, [*known, *variables])
    return [known.get(name) or variable_measure(data, name) for name in names]


def _viewings_table(dataset: Dataset, values: dict[str, np.ndarray]) -> pd.DataFrame:
    """Responses stay as they were given. A variable that is named like a measure gets `trial_` before it."""
    viewings = dataset.viewings[list(dict.fromkeys([*_FIRST_COLUMNS, "showing", *dataset.variables]))]
    viewings = viewings.rename(columns={one.name: f"trial_{one.name}" for one in MEASURES if one.name in values})
    measured = pd.DataFrame({name: own for name, own in values.items() if name not in viewings}, viewings.index)
    return viewings.join(measured).join(dataset.viewings["excluded"])


def _answerable(data: ViewingData, by: str, question: Question, left_out: dict[str, str]) -> list[Contrast]:
    """The contrasts whose design has an answer. The reason for any other goes into `left_out`, and to the user."""
    try:
        contrasts = contrasts_of(data, by, question)
        designs, reason = for_each_contrast(contrasts, Contrast.design)
    except Unsupported as unsupported:
        designs, reason = {}, str(unsupported)
    if reason:
        left_out[f"comparison ({by})"] = reason
        notice(f"Left out of the comparison by {by}: {reason}.")
    return list(designs)


def _unequal_rates(contrasts: Sequence[Contrast]) -> Findings:
    """Fewer samples make fixations shorter by about their spacing, which would pass for an effect."""
    for contrast in contrasts:
        periods_ms = pd.Series(contrast.data.period_ms[contrast.rows]).groupby(contrast.is_level[contrast.rows]).mean()
        if abs(periods_ms[True] - periods_ms[False]) > _ALIKE_PERIODS_MS:
            warning = (
                f"{contrast.level} was recorded at about {1000 / periods_ms[True]:.0f} Hz and {contrast.reference} at "
                f"{1000 / periods_ms[False]:.0f} Hz. That alone makes durations, latencies and speeds differ."
            )
            notice(warning := f"By {contrast.by}, {warning}")
            return Findings(notes=[warning], facts={f"unequal rates ({contrast.by})": warning})
    return Findings()


def _comparisons(contrasts: Sequence[Contrast], comparers: dict[str, Comparer]) -> Findings:
    """Of one variable, whose levels and measures are adjusted for together."""
    rows, left_out = [], {}
    for name, comparer in comparers.items():
        found, reason = for_each_contrast(contrasts, comparer)
        rows += [contrast.keys | {"measure": name} | _row(one) for contrast, one in found.items()]
        if reason:
            left_out[f"{name} ({contrasts[0].by})"] = reason
    comparisons = typed_table(rows, _COMPARISONS)
    means = typed_table(rows, KEYS | {"measure": str} | dict.fromkeys([*_MEANS, "ruled_out_above"], float))
    tables = {"comparisons": comparisons.assign(p_adjusted=holm(comparisons["p"])), "comparison_means": means}
    return Findings(tables, left_out=left_out)


def _row(found: Comparison) -> dict[str, Any]:
    difference = found.difference
    means = [number for own in (found.level, found.reference) for number in (own.value, own.ci_low, own.ci_high)]
    return {
        "estimate": difference.value,
        "ci_low": difference.ci_low,
        "ci_high": difference.ci_high,
        "p": difference.p,
        "participants": found.participants,
        "stimuli": found.stimuli,
        "method": found.method,
        **dict(zip(_MEANS, means, strict=True)),
        "ruled_out_above": max(-difference.ci_low, difference.ci_high),
    }


def _where_and_when(contrasts: Sequence[Contrast], sigma_deg: float, seed: int) -> Findings:
    if len(contrasts) >= MOST_LEVELS_IN_DETAIL:
        raise Unsupported(f"maps and time courses are compared for at most {MOST_LEVELS_IN_DETAIL} levels")
    by = contrasts[0].by
    return Findings.joined(
        [
            attempt(f"difference map ({by})", where_and_when.place_findings, contrasts, sigma_deg, seed),
            attempt(f"time courses ({by})", where_and_when.time_findings, contrasts, seed),
            attempt(f"saccade directions ({by})", where_and_when.direction_findings, contrasts),
        ]
    )


def _facts(data: ViewingData, measures: Sequence[Measure | ConditionMeasure], variables: Sequence[str]) -> dict:
    return {
        "compared": list(variables),
        "measures": {one.name: (one.words, one.unit) for one in measures},
        "time_courses": {one.name: (one.words, one.unit) for one in where_and_when.courses_of(data)},
        "cluster_permutations": PERMUTATIONS,
        "map_cells": where_and_when.MAP_CELLS,
        "pupil_baseline_ms": pupil.BASELINE_MS,
        "blink_margin_ms": pupil.BLINK_MARGIN_MS,
    }

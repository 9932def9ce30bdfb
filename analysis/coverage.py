"""What each result rests on, and which categories it lacks and why."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from sketchgaze.analysis.compare.contrasts import Contrast, Question, contrasts_of, for_each_contrast
from sketchgaze.analysis.compare.viewing_data import ViewingData
from sketchgaze.analysis.dataset.load import Dataset
from sketchgaze.analysis.findings import POOLED, Findings
from sketchgaze.analysis.stats.design import Factor

_UNITS = {"participants": "participant", "stimuli": "stimulus", "categories": "category"}
_UNSUPPORTED = "the analysis could not be run"
_TOO_LARGE = "there are too many part names, or a viewing is too long"

Need = tuple[str, Callable[[pd.DataFrame], pd.Series]]
"""Why a category drops out if none of its viewings has what is needed, and which viewings have it."""


class Result(NamedTuple):
    analysis: str
    name: str
    categories: Mapping[str, set[str]]
    """Those that it has, at each level."""
    needs: tuple[Need, ...]
    counted: str = "fixations"
    """The column that has the number of each viewing's fixations that it uses."""
    pooled_only: bool = False


def _several(rows: pd.DataFrame, within: str, column: str) -> pd.Series:
    return rows.groupby(within)[column].transform("nunique") > 1


_FIXATED: Need = "no fixation counts", lambda rows: rows["fixations"] > 0
_LABELLED: Need = "no stimulus has part contours or labels", lambda rows: rows["labelled"] > 0
_ON_PART: Need = "no fixation is on a part", lambda rows: rows["on_part"] > 0
_WHOLE: Need = "no fixation has a whole duration", lambda rows: rows.groupby("category")["whole"].transform("sum") > 0
_TWO_VIEWERS: Need = "no stimulus has two viewers", lambda rows: _several(rows, "stimulus", "participant")
_TWO_SEQUENCES: Need = "only one viewing reached a part", lambda rows: _several(rows, "category", "viewer")
_TWO_STIMULI: Need = "parts were fixated on only one stimulus", lambda rows: _several(rows, "category", "stimulus")


def coverage_findings(dataset: Dataset, fixations: pd.DataFrame, found: Findings, question: Question) -> Findings:
    """The tables `coverage` and `coverage_gaps`, for the results in `found`. `fixations` are those that count."""
    if fixations.empty:
        return Findings()
    by, data = found.facts.get("by", "regime"), ViewingData(dataset, fixations)
    viewings = _viewings(data, by)
    levels = {str(level): rows for level, rows in viewings.groupby("level") if level != ""} | {POOLED: viewings}
    covered, gaps = [], []
    for result in [*_comparisons(data, found, question), *_results(found, by)]:
        for level, rows in {POOLED: viewings}.items() if result.pooled_only else levels.items():
            rows, lacking = _narrowed(rows, result, result.categories.get(level, set()))
            counts = {name: rows[column].nunique() for name, column in _UNITS.items()}
            counts |= {"viewings": len(rows), "fixations": rows[result.counted].sum()}
            covered.append({by: level, "analysis": result.analysis, "result": result.name} | counts)
            gaps += [(level, result.analysis, result.name, *gap) for gap in lacking.items()]
    if not covered:
        return Findings()
    columns = [by, "analysis", "result", "category", "reason"]
    return Findings(
        {"coverage": pd.DataFrame(covered), "coverage_gaps": pd.DataFrame(gaps, columns=columns, dtype=str)}
    )


def _viewings(data: ViewingData, by: str) -> pd.DataFrame:
    """Those that count, with how many of their fixations are of each kind. The index is the dataset's."""
    fixations = data.fixations
    kinds = {
        "fixations": np.ones(len(fixations)),
        "whole": fixations["duration_ms"].notna() & ~fixations["clipped"],
        "labelled": fixations.get("part_stage", fixations["part"]) != "",
        "on_part": fixations["part"] != "",
    }
    people, stimuli = Factor(data.participant), Factor(data.stimulus)
    columns = {"participant": people.codes, "stimulus": stimuli.codes, "viewer": people.crossed_with(stimuli).codes}
    columns |= {name: data.sums(fixations, values).astype(int) for name, values in kinds.items()}
    viewings = pd.DataFrame(columns).assign(category=data.viewings["category"].astype("category"))
    return viewings.assign(level=data.viewings[by].astype(str))[data.included]


def _narrowed(rows: pd.DataFrame, result: Result, present: set[str]) -> tuple[pd.DataFrame, dict[str, str]]:
    """The viewings that the result uses, and the reason for each category that has none."""
    last = _TOO_LARGE if result.analysis == "parts" else _UNSUPPORTED
    lacking, before = dict[str, str](), set(rows["category"].unique())
    for reason, has in (*result.needs, (last, lambda rows: rows["category"].isin(present))):
        rows = rows[has(rows)]
        after = set(rows["category"].unique())
        lacking |= dict.fromkeys(sorted(before - after), reason)
        before = after
    return rows, lacking


def _results(found: Findings, by: str) -> Iterator[Result]:
    def categories(table: str, **equal: str) -> dict[str, set[str]]:
        if (rows := found.tables.get(table)) is None:
            return {}
        for column, value in equal.items():
            rows = rows[rows[column] == value]
        return {str(level): set(own) for level, own in rows.groupby(by)["category"].unique().items()}

    mapped = dict[str, set[str]]()
    for name in found.arrays:
        level, is_map, category = name.partition("/category_map/")
        if is_map:
            mapped.setdefault(level, set()).add(category)
    at_each_level: Need = f"no stimulus was seen in every {by}", _at_each_level
    parts = _FIXATED, _LABELLED, _ON_PART
    results = [
        Result("maps", "category maps", mapped, (_FIXATED,)),
        Result("maps", "duration against count", categories("duration_count_by_category"), (_FIXATED, _WHOLE)),
        Result("ioc", "congruency", categories("ioc_by_category"), (_FIXATED, _TWO_VIEWERS)),
        Result("categories", "category prediction", categories("category_prediction"), (_FIXATED,)),
        Result(
            "categories",
            f"training on one {by} and testing on another",
            categories(f"{by}_ablation_by_category"),
            (_FIXATED, at_each_level),
            pooled_only=True,
        ),
        Result("parts", "dwell on parts", categories("part_assignment"), (_FIXATED, _LABELLED)),
        Result("parts", "part similarity", categories("part_similarity"), (*parts, _TWO_SEQUENCES), "on_part"),
    ]
    stimuli, viewings = (categories("part_prediction", split=split) for split in ("stimulus", "sequence"))
    if stimuli == viewings:
        results.append(Result("parts", "part prediction", viewings, (*parts, _TWO_SEQUENCES), "on_part"))
    else:
        results += [
            Result("parts", "part prediction on new stimuli", stimuli, (*parts, _TWO_STIMULI), "on_part"),
            Result("parts", "part prediction on new viewings", viewings, (*parts, _TWO_SEQUENCES), "on_part"),
        ]
    return (one for one in results if one.categories and (one.analysis != "ioc" or "ioc_summary" in found.tables))


def _at_each_level(rows: pd.DataFrame) -> pd.Series:
    levels = rows["level"].where(rows["level"] != "")
    return levels.notna() & (levels.groupby(rows["stimulus"]).transform("nunique") == levels.nunique())


def _comparisons(data: ViewingData, found: Findings, question: Question) -> Iterator[Result]:
    """Of the viewings that any measure of a variable could use."""
    everything = {POOLED: set(data.viewings["category"].unique())}
    for by in found.tables["comparisons"]["by"].unique() if "comparisons" in found.tables else ():
        designs, _ = for_each_contrast(contrasts_of(data, by, question), Contrast.design)
        compared = np.concatenate([design.rows for design in designs.values()])
        need = "no viewing has a counterpart at another level", lambda rows, own=compared: rows.index.isin(own)
        yield Result("compare", f"differences by {by}", everything, (need,), pooled_only=True)

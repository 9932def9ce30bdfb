"""What can be concluded of where, when and in which directions the levels of a variable differ."""

from collections.abc import Iterator

import pandas as pd

from sketchgaze.analysis.report.compared import ALPHA, Compared, higher_or_lower, quoted
from sketchgaze.analysis.report.elements import Element, Paragraphs
from sketchgaze.analysis.report.figures import differences, patterns
from sketchgaze.analysis.report.results import Results, records
from sketchgaze.errors import as_flags
from sketchgaze.wording import listed, p_equals, sentence, tenths, whole

_MOST_NAMED = 6
_PATTERNS = {"map_clusters": "the map", "time_clusters": "a time course", "saccade_directions": "a saccade direction"}
_HOW_TO_READ = (
    f"The map, the time courses and the directions are three further sets of tests, each with its own {ALPHA:.0%} risk "
    "of a false finding. A marked cluster shows that the levels differ, but its edges are not exact. Finding none "
    "rules nothing out, least of all with few participants or stimuli."
)


def elements(results: Results) -> Iterator[Element]:
    answered = [variable for variable in results.compared if len(variable.rows)]
    if any(variable.tables for variable in answered):
        yield Paragraphs([("", _HOW_TO_READ)])
    for variable in answered:
        by, why = variable.by, results.left_out("compare")
        which = f", by {by}" * (len(answered) > 1)
        if reason := why.get(f"where and when ({by})"):
            yield Paragraphs([(f"Not tested by {by}.", sentence(as_flags(reason)))], "absent")
            continue
        for lead, name, conclusion, figures in (
            ("Where", "difference map", _where, patterns.difference_maps),
            ("When", "time courses", _when, patterns.time_courses),
            ("Direction of saccades", "saccade directions", _directions, patterns.saccade_directions),
        ):
            if reason := why.get(f"{name} ({by})"):
                yield Paragraphs([(f"{lead}{which}.", f"Not tested: {as_flags(reason)}.")])
            else:
                yield Paragraphs([(f"{lead}{which}.", conclusion(results, variable))])
                yield from figures(results, variable)
        yield from differences.part_figures(variable)


def names_left_out(results: Results, by: str) -> list[str]:
    """The names in `left_out` whose reasons this section gives."""
    courses = (f"time course of {name}" for name in results.facts["time_courses"])
    return [
        f"{name} ({by})"
        for name in ("where and when", "difference map", "time courses", "saccade directions", *courses)
    ]


def clear_patterns(variable: Compared) -> list[str]:
    return [words for name, words in _PATTERNS.items() if len(_clear(variable, name))]


def levels_with_patterns(variable: Compared) -> list[str]:
    found = {level for name in _PATTERNS for level in _clear(variable, name).get("level", [])}
    return [level for level in variable.levels if level in found]


def _clear(variable: Compared, table: str) -> pd.DataFrame:
    rows = variable.tables.get(table)
    return pd.DataFrame() if rows is None else rows[rows["clear"]].sort_values("p_adjusted", kind="stable")


def _findings(texts: list[str], none: str) -> str:
    more = f" The table has {whole(len(texts) - _MOST_NAMED)} more." * (len(texts) > _MOST_NAMED)
    return " ".join(texts[:_MOST_NAMED]) + more if texts else none


def _where(results: Results, variable: Compared) -> str:
    texts = [
        f"A region that peaks {row.x:.0%} from the left and {row.y:.0%} from the top gets "
        f"{tenths(100 * abs(row.estimate))} percentage points {'more' if row.estimate > 0 else 'less'} of the looking "
        f"for {quoted(row.level)} than for {quoted(variable.reference)} (adjusted {p_equals(row.p_adjusted)})."
        for row in records(_clear(variable, "map_clusters"))
    ]
    return _findings(texts, "No region of the stimulus differs clearly.")


def _when(results: Results, variable: Compared) -> str:
    courses, why = results.facts["time_courses"], results.left_out("compare")
    clear = _clear(variable, "time_clusters")
    texts = [
        sentence(
            f"{courses[row.measure][0]} is {higher_or_lower(row.estimate, courses[row.measure][1])} for "
            f"{quoted(row.level)} than "
            f"for {quoted(variable.reference)} in a cluster at about {whole(row.from_ms)} to {whole(row.to_ms)} ms "
            f"(adjusted {p_equals(row.p_adjusted)})"
        )
        for row in records(clear)
    ]
    untested: dict[str, list[str]] = {}
    for name, (words, _) in courses.items():
        if reason := why.get(f"time course of {name} ({variable.by})"):
            untested.setdefault(reason, []).append(words)
    text = _findings(texts, "No stretch of time differs clearly." * ("time_course" in variable.tables))
    return text + "".join(f" Not tested for {listed(names)}: {as_flags(why)}." for why, names in untested.items())


def _directions(results: Results, variable: Compared) -> str:
    shares = variable.tables["saccade_directions"].set_index(["level", "direction_deg"])["mean"]
    texts = [
        f"Saccades go {patterns.DIRECTIONS[row.direction_deg]} in {row.mean:.1%} of cases for {quoted(row.level)}, "
        f"and in {shares[variable.reference, row.direction_deg]:.1%} for {quoted(variable.reference)} "
        f"(adjusted {p_equals(row.p_adjusted)})."
        for row in records(_clear(variable, "saccade_directions"))
    ]
    return _findings(texts, "No direction differs clearly in its share of the saccades.")

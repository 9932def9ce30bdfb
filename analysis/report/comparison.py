"""What can be concluded from the comparison of each variable, measure by measure."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from sketchgaze.analysis.report import where_and_when
from sketchgaze.analysis.report.compared import ALPHA, Compared, format_of, higher_or_lower, quoted, with_unit
from sketchgaze.analysis.report.elements import Answer, Columns, Content, Element, Paragraphs, Table, reasons
from sketchgaze.analysis.report.figures import differences
from sketchgaze.analysis.report.figures.overview import Chart, Row, signed
from sketchgaze.analysis.report.results import Results, records
from sketchgaze.errors import as_flags
from sketchgaze.wording import (
    estimate,
    listed,
    p_equals,
    p_value,
    percent,
    pluralize,
    sentence,
    some,
    span,
    tenths,
    whole,
)

_MOST_LEVELS_NAMED, _MEASURES_NAMED, _MOST_LEVELS_CHARTED = 3, 2, 5
_UNITS = {"ms": " ms", "°": "°", "share": " percentage points"}
_GROW_WITH_FIXATIONS = ("ioc", "category_rate", "part_similarity")
_PUPIL = (
    "Gaze position and brightness also move the pupil, so a difference need not mean effort or arousal. Sizes are in "
    "the tracker's own unit."
)


def elements(results: Results) -> Iterator[Element]:
    for variable in results.compared:
        yield Paragraphs([(f"Do the levels of {variable.by} differ?", _verdict(results, variable))], "verdict")
        if len(variable.rows):
            yield Paragraphs([("", " ".join(_scope(results, variable)))])
            yield from differences.figures(variable)
            yield Paragraphs(list(_measures(variable)), "measures")
            yield _table(variable)
    if results.compared:
        yield from left_out(results)


def answers(results: Results) -> Iterator[Answer]:
    """For the summary."""
    for variable in results.compared:
        by = variable.by
        question = f"Do the {by}s differ?" if by in ("condition", "regime") else f"Do the levels of {by} differ?"
        if variable.rows.empty:
            yield Answer(question, "The data cannot say.", sentence(_why_not(results, variable)), "comparison")
            continue
        verdict = "Not in the main test." if where_and_when.clear_patterns(variable) else "Not clearly."
        if variable.rows["clear"].any():
            verdict = "Yes."
        charts = tuple(_chart(variable, measure) for measure in _charted_measures(variable))
        note = " ".join([*_beyond_the_sentence(results, variable), *_cautions(results, variable)])
        yield Answer(question, verdict, _what_differs(variable), "comparison", charts, note)


def left_out(results: Results) -> Iterator[Element]:
    """What no sentence gives the reason for, with measures in their words."""
    why, facts = dict(results.left_out("compare")), results.facts
    names = {name: words for name, (words, _) in facts.get("measures", {}).items()}
    for by in facts.get("compared", []):
        names |= {f"{name} ({by})": f"{words} ({by})" for name, (words, _) in facts["measures"].items()}
        for name in where_and_when.names_left_out(results, by):
            why.pop(name, "")
    for variable in results.compared:
        why.pop(f"comparison ({variable.by})", "")
    yield from reasons({names.get(name, name): reason for name, reason in why.items()})


def matched(measure: str, warning: str, tables: tuple[str, ...]) -> Content:
    """What must stand with the `tables` of the paper's statistics, wherever they set levels side by side."""

    def paragraphs(results: Results) -> Iterator[Element]:
        if len(results.named_levels) < 2 or not results.tables.keys() & set(tables):
            return
        by, viewings = results.by, results.fixations.drop_duplicates(["participant", "stimulus", results.by])
        viewers = viewings.groupby([by, "stimulus"]).size().groupby(by).mean()
        counts = some((f"{tenths(count)} for {quoted(str(level))}" for level, count in viewers.items()), "other")
        why_not = f"{warning} The mean number of viewers of a stimulus is {counts}."
        items = [(f"Do not compare {by}s by the results below.", why_not)]
        yield Paragraphs([*items, ("At matched numbers.", _matched_conclusion(results, measure))], "absent")

    return paragraphs


def _matched_conclusion(results: Results, measure: str) -> str:
    by, why = results.by, results.left_out("compare")
    for variable in results.compared:
        if by in (variable.by, *variable.same_split):
            if (rows := variable.rows[variable.rows["measure"] == measure]).empty:
                reason = why.get(f"{measure} ({variable.by})") or why[f"comparison ({variable.by})"]
                return f"There is no answer: {as_flags(reason)}."
            row = next(records(rows))
            written = percent if row.unit == "share" else format_of(row)
            means = {row.reference: row.reference_mean} | dict(zip(rows["level"], rows["level_mean"], strict=True))
            each = some((f"{written(mean)} for {quoted(level)}" for level, mean in means.items()), "other")
            return f"The {row.words} is {each}. {_conclusions(rows, variable)}"
    return as_flags(
        f'The {by}s were not compared. To compare them, give `compare="{by}"`, with compare among any `only=`.'
    )


def _why_not(results: Results, variable: Compared) -> str:
    """Why some levels, or all, were not compared."""
    reason = as_flags(results.left_out("compare").get(f"comparison ({variable.by})", ""))
    return reason or "no measure has an answer, for the reasons under Comparison" * variable.rows.empty


def _verdict(results: Results, variable: Compared) -> str:
    if variable.rows.empty:
        return f"The data cannot say: {_why_not(results, variable)}."
    verdict = ["Yes."] if variable.rows["clear"].any() else []
    return " ".join([*verdict, _what_differs(variable), *_beyond_the_sentence(results, variable)])


def _named(variable: Compared) -> pd.DataFrame:
    """The clearest differences of the level that differs most clearly."""
    clear = variable.rows[variable.rows["clear"]].sort_values("p", kind="stable")
    return clear[clear["level"].isin(clear["level"][:1])].head(_MEASURES_NAMED)


def _what_differs(variable: Compared) -> str:
    reference = quoted(variable.reference)
    if (named := _named(variable)).empty:
        levels = some(map(quoted, variable.levels), "other level", _MOST_LEVELS_NAMED)
        between = f"{levels} {'and' if len(variable.levels) == 1 else 'against'} {reference}"
        measures = pluralize(variable.rows["measure"].nunique(), "measure")
        return f"Comparing {between}, there is no clear difference in any of {measures}."
    changes = (f"{row.words} is {higher_or_lower(row.estimate, row.unit)}" for row in records(named))
    return f"For {quoted(named['level'].iloc[0])}, {listed(changes)} than for {reference}."


def _beyond_the_sentence(results: Results, variable: Compared) -> Iterator[str]:
    """What else differs, and what does not, so that the clearest differences are not taken for the only ones."""
    named, clear = _named(variable), variable.rows[variable.rows["clear"]]
    if len(named):
        level, counts = named["level"].iloc[0], clear["level"].value_counts()
        measures = pluralize((variable.rows["level"] == level).sum(), "measure")
        yield f"They differ clearly in {counts[level]} of {measures}."
        for differs, says in ((True, "a clear difference too"), (False, "no clear difference")):
            if others := [quoted(one) for one in variable.levels if one != level and (one in counts) == differs]:
                levels = some(others, "other level", _MOST_LEVELS_NAMED)
                yield f"Against {quoted(variable.reference)}, {levels} {'show' if others[1:] else 'shows'} {says}."
    if patterns := where_and_when.clear_patterns(variable):
        verb = "shows" if len(patterns) == 1 else "show"
        own = where_and_when.levels_with_patterns(variable)
        whose = f" for {listed(map(quoted, own), 'or' if patterns[1:] else 'and')}" * (len(variable.levels) > 1)
        yield f"Under Where and when, {listed(patterns)} {verb} a clear difference{whose}."
    if reason := _why_not(results, variable):
        yield sentence(reason)


def _cautions(results: Results, variable: Compared) -> Iterator[str]:
    """The gist of `_scope`."""
    if len(variable.levels) > 1:
        flag = as_flags("`reference=`")
        yield f"Only differences from {quoted(variable.reference)} were tested; {flag} changes that."
    if not (variable.rows["clear"].any() or where_and_when.clear_patterns(variable)):
        yield "This does not show that the levels are alike."
    elif apart := [units for units in ("participants", "stimuli") if variable.is_between(units)]:
        yield f"The levels also have different {listed(apart)}."
    if warning := results.facts.get(f"unequal rates ({variable.by})"):
        yield warning


def _charted_measures(variable: Compared) -> list[str]:
    """Where nothing is clear, the first ones: the nearest misses of many would look like a trend."""
    named = _named(variable)
    return list((named if len(named) else variable.rows)["measure"].unique()[:_MEASURES_NAMED])


def _chart(variable: Compared, measure: str) -> Chart:
    own = variable.rows[variable.rows["measure"] == measure]
    shown = own.sort_values("p", kind="stable").head(_MOST_LEVELS_CHARTED).sort_index()
    rows = [
        Row(row.level, [row.estimate], signed(format_of(row)(row.estimate)), row.clear, row.ci_low, row.ci_high)
        for row in records(shown)
    ]
    words, unit = own[["words", "unit"]].iloc[0]
    title = with_unit(words, "percentage points" if unit == "share" else unit)
    title += f", clearest {len(shown)} of {len(own)}" * (len(shown) < len(own))
    reach = shown["ruled_out_above"].max()
    return Chart(title, rows, 0, f"same as {variable.reference}", (-reach, reach))


def _scope(results: Results, variable: Compared) -> Iterator[str]:
    """What a reader must know before taking the verdict for an effect of the variable."""
    if results.facts["pilot_mark"]:
        yield "This is a pilot, so it is no evidence about people."
    if len(variable.levels) > 1:
        yield "Each level is compared with the reference alone, and not with the others."
    if variable.same_split:
        yield f"The results by {listed(variable.same_split)} are the same."
    if variable.is_between("participants"):
        yield (
            f"The levels have different people, so a difference is an effect of {variable.by} only if they were "
            "assigned at random and recorded alike."
        )
    if warning := results.facts.get(f"unequal rates ({variable.by})"):
        yield warning
    if variable.is_between("stimuli"):
        yield (
            "The levels have different stimuli. What is compared is the sets of stimuli, and a difference may come "
            "from anything in which they differ."
        )
    if window := results.facts["settings"].get("window"):
        yield f"Only the time from {window} after the onset counts."
    if results.facts["departures"]:
        yield "The analysis departs from the protocol, as the Notes say."
    yield (
        f"A difference is called clear if its p is at most {ALPHA} after adjusting for all "
        f"{pluralize(len(variable.rows), 'comparison')} of this variable. No clear difference does not mean none: "
        "only sizes beyond the 95% interval are ruled out."
    )


def _measures(variable: Compared) -> Iterator[tuple[str, str]]:
    leading = variable.leading
    for name, rows in leading.groupby("measure", sort=False):
        text = _conclusions(rows, variable)
        if name == "pupil_change":
            text += f" {_PUPIL}"
        elif name in _GROW_WITH_FIXATIONS and rows["clear"].any():
            text += " It also depends on the number of fixations in a viewing, so read it beside that."
        yield f"{with_unit(rows['words'].iloc[0], '')}.", text
    if len(parts := variable.parts.drop(leading.index, errors="ignore")):
        count = pluralize(parts["measure"].nunique(), "other part" if len(parts) < len(variable.parts) else "part")
        yield f"Looking at each of {count}.", _in_bulk(parts, "part")


def _conclusions(rows: pd.DataFrame, variable: Compared) -> str:
    """Of one measure."""
    if len(rows) > _MOST_LEVELS_NAMED:
        return _in_bulk(rows, "level")
    return " ".join(_conclusion(row, len(variable.levels) > 1) for row in records(rows))


def _conclusion(row: Any, several: bool) -> str:
    """Of one level against the reference."""
    written, unit = format_of(row), _UNITS.get(row.unit, "")
    level, reference = quoted(row.level), quoted(row.reference)
    p = f"adjusted {p_equals(row.p_adjusted)}"
    if row.clear:
        low, high = sorted([abs(row.ci_low), abs(row.ci_high)])
        return (
            f"It is {higher_or_lower(row.estimate, row.unit)} for {level} than for {reference}, by "
            f"{written(abs(row.estimate))}{unit} (95% CI {written(low)} to {written(high)}; {p})."
        )
    text = (
        f"No clear difference{f' for {level}' * several}; more than {written(row.ruled_out_above)}{unit} is ruled out."
    )
    if row.ci_low > 0 or row.ci_high < 0:
        text += f" Its interval leaves out 0, but among this many comparisons that may be chance ({p})."
    return text


def _in_bulk(rows: pd.DataFrame, each: str) -> str:
    """Of too many comparisons to word one by one. `each` is what they differ in: `level` or `part`."""
    clear, unclear, texts = rows[rows["clear"]].sort_values("p"), rows[~rows["clear"]], []
    reference, unit = rows[["reference", "unit"]].iloc[0]
    for _, own in clear.groupby(clear["estimate"] > 0, sort=False):
        names = own["level"].map(quoted) + ("" if each == "level" else " in " + own["words"])
        side = higher_or_lower(own["estimate"].iloc[0], unit)
        texts.append(f"It is {side} for {some(names, 'other')} than for {quoted(reference)}.")
    if len(unclear):
        sizes = span(unclear["ruled_out_above"], format_of(next(records(unclear)))) + _UNITS.get(unit, "")
        texts.append(
            f"No clear difference in {pluralize(len(unclear), 'other comparison' if len(clear) else 'comparison')}; "
            f"depending on the {each}, more than {sizes} is ruled out."
        )
    return " ".join(texts)


def _table(variable: Compared) -> Table:
    words: Columns = {"Measure": lambda row: with_unit(row.words, row.unit)}
    if len(variable.levels) > 1:
        words["Level"] = lambda row: row.level
    numbers: Columns = {
        "Difference (95% CI)": lambda row: estimate(row.estimate, row.ci_low, row.ci_high, format_of(row)),
        "Adjusted p": lambda row: p_value(row.p_adjusted),
        "People": lambda row: whole(row.participants),
        "Stimuli": lambda row: whole(row.stimuli),
    }
    level = quoted(variable.levels[0]) if len(variable.levels) == 1 else "the level"
    note = f"Each difference is {level} minus {quoted(variable.reference)}. viewings.csv is ready for a mixed model."
    files = ("comparisons", "comparison_means", "viewings")
    return Table(f"Every comparison by {variable.by}", variable.rows, words, numbers, files, note, open_rows=0)

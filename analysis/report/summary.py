"""The top of the page: the study's name, its size, and a sentence on each question."""

from collections.abc import Iterator

from sketchgaze.analysis.report import comparison, questions
from sketchgaze.analysis.report.compared import quoted
from sketchgaze.analysis.report.elements import Answer, Element, Paragraphs
from sketchgaze.analysis.report.figures.overview import Chart, Row
from sketchgaze.analysis.report.results import Results
from sketchgaze.wording import some, whole

_PLURALS = {"stimulus": "stimuli", "category": "categories"}


def default_title(results: Results) -> str:
    """The name of a folder or a file may be a person's, so the levels name the study, or else its categories."""
    if levels := results.named_levels:
        return f"Eye-tracking {'studies' if levels[1:] else 'study'} {some(map(quoted, levels), 'other', 3)}"
    categories = sorted(results.fixations["category"].unique())
    return "Eye-tracking study" + f" of {some(categories, 'other', 3)}" * (len(categories) > 1)


def headline(results: Results) -> dict[str, str]:
    totals = results.facts["totals"].items()
    return {noun if count == 1 else _PLURALS.get(noun, f"{noun}s"): whole(count) for noun, count in totals}


def elements(results: Results) -> Iterator[Element]:
    if results.fixations.empty:
        (reason,) = results.by_section[results.facts["settings"]["analyses"][0]].left_out.values()
        yield Paragraphs([("", f"Nothing could be analysed, because {reason}.")])
    pooled = list(questions.answers(results))
    answers = [*comparison.answers(results), *pooled]
    yield from (*answers, _data(results))
    charted = any(answer.charts for answer in answers)
    if notes := " ".join(_notes(results, bool(pooled), charted)):
        yield Paragraphs([("", notes)], "note")


def _data(results: Results) -> Answer:
    flow = results.facts["flow"]
    stages = {"Participants": flow.participants, "Their trials": flow.trials, "Their fixations": flow.fixations}
    rows = [  # Rounded down, so that 100% means all.
        Row(name, [stage.analysed / stage.start], f"{100 * stage.analysed // stage.start}%", True)
        for name, stage in stages.items()
        if stage.start
    ]
    notes = [f"Of those in the plan, {flow.unrecorded.clause}."] if flow.unrecorded else []
    notes += results.facts["lost"]
    chart = Chart("Analysed", rows, include=(1,))
    return Answer("How much of the data counts?", "", flow.summary, "data", (chart,), " ".join(notes))


def _notes(results: Results, pools: bool, charted: bool) -> Iterator[str]:
    facts = results.facts
    if facts["pilot_mark"]:
        yield "This is a pilot: the numbers test the set-up, and say nothing about people."
    if window := facts["settings"].get("window"):
        yield f"Only the time from {window} after the onset counts."
    if facts["departures"]:
        yield "The analysis departs from the protocol, as the Notes say."
    pooled = [f"the {results.by}s {some(results.named_levels, 'other')}"] * (len(results.named_levels) > 1)
    pooled += [f"the levels of {one.by}" for one in results.compared if len(one.rows) and one.by != results.by]
    if pools and pooled:
        which = "Apart from the comparison, this" if results.compared else "This"
        yield f"{which} summary pools {', and '.join(pooled)}."
    if charted:
        yield "In the charts, lines are 95% intervals, and a dot is filled only if its result is clear."

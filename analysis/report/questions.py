"""The paper's questions, each answered by the test that shows nothing where there is nothing.

The answers are of all viewings together. Levels side by side would invite a comparison that these measures cannot bear.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from sketchgaze.analysis.findings import POOLED
from sketchgaze.analysis.report.compared import ALPHA, with_unit
from sketchgaze.analysis.report.elements import Answer, Content, Element, Paragraphs
from sketchgaze.analysis.report.figures.charts import PART_MODELS
from sketchgaze.analysis.report.figures.overview import Chart, Row, signed
from sketchgaze.analysis.report.paper import AUTHORS
from sketchgaze.analysis.report.results import Results, records
from sketchgaze.errors import as_flags
from sketchgaze.wording import estimate, fixed, hundredths, listed, percent, pluralize, sentence, some, span, tenths

_CI = "95% CI "
_MODELS = {"best": "the model “best”", "paper": "the paper's method", "pmap": "the paper's model"}
_BASELINES = ("majority", "random")
_BEST = f"“Best” is the name of sketchgaze's own model, which uses more cues than the paper by {AUTHORS}."
_YES, _NO, _UNKNOWN = "Yes.", "Not clearly.", "The data cannot say."
_TOO_FEW, _NO_NEW_STIMULI = (
    "There are too few participants or stimuli.",
    "Too few stimuli are left to test on new ones.",
)


class _Found(NamedTuple):
    verdict: str
    sentence: str
    details: str = ""
    charts: tuple[Chart, ...] = ()
    categories: int = 0
    """How many it covers."""


def answers(results: Results) -> Iterator[Answer]:
    """For the summary."""
    explained, every = False, results.facts["totals"]["category"]
    for question, section, rows, found in _asked(results):
        notes = []
        if 0 < found.categories < every:
            notes.append(f"This covers {found.categories:,} of the {every:,} categories.")
        if not explained and "best" in set(rows.get("model", [])):
            notes.append(_BEST)
            explained = True
        if section == "categories":
            notes += map(as_flags, results.by_section[section].notes)
        yield Answer(question, found.verdict, found.sentence, section, found.charts, " ".join(notes))


def in_full(section: str) -> Content:
    """The answers that open a section, with their intervals and controls."""

    def paragraphs(results: Results) -> Iterator[Element]:
        pooled = f" This pools the {results.by}s." * (len(results.named_levels) > 1)
        for question, _, _, found in _asked(results, section):
            reason = f" {found.sentence}" * (found.verdict == _UNKNOWN)
            yield Paragraphs([(question, f"{found.verdict}{reason} {found.details}".strip() + pooled)])

    return paragraphs


def left_out(results: Results, section: str) -> dict[str, str]:
    """A list of the models that were not run may be where a reader first meets `best`."""
    return {
        name: f"{sentence(why)} {_BEST}" if name.startswith(f"{section} by ") and name.endswith(" best") else why
        for name, why in results.left_out(section).items()
    }


def _asked(results: Results, only: str | None = None) -> Iterator[tuple[str, str, pd.DataFrame, _Found]]:
    for question, section, table, answer in (
        ("Do viewers look at the same places?", "ioc", "ioc_summary", _congruency),
        ("Does gaze reveal the category?", "categories", "category_summary", _categories),
        ("Are parts visited in a shared order?", "parts", "part_similarity", _order),
        ("Does gaze reveal the part?", "parts", "part_prediction_summary", _parts),
    ):
        if only in (None, section) and len(rows := results.rows(table, POOLED)) and (found := answer(results, rows)):
            yield question, section, rows, found


def _judged(clear: bool, testable: bool, yes: str, no: str) -> tuple[str, str]:
    return (_YES, yes) if clear else (_NO, no) if testable else (_UNKNOWN, _TOO_FEW)


def _congruency(results: Results, rows: pd.DataFrame) -> _Found:
    row = next(records(rows))
    clear = row.ci_low > 0.5
    verdict = _judged(
        clear,
        pd.notna(row.ci_low),
        "One person's gaze on a stimulus can be predicted from the others'.",
        "Apart from places that draw gaze on any stimulus, their agreement could be chance.",
    )
    stimuli = pluralize(row.stimuli, "stimulus", "stimuli")
    over = f"{row.categories:,} categories ({stimuli})" if row.categories > 1 else stimuli
    alone = f" {pluralize(row.single_viewer_stimuli, 'stimulus', 'stimuli')} with one viewer gave no value."
    details = (
        f"The median congruency over {over} was {estimate(row.median_ioc, row.ci_low, row.ci_high, hundredths, _CI)}, "
        "where 0.5 is chance and 1 is the most."
    ) + alone * bool(row.single_viewer_stimuli)
    mark = Row("Median", [row.median_ioc], hundredths(row.median_ioc), clear, row.ci_low, row.ci_high)
    return _Found(*verdict, details, (Chart("Congruency, at most 1", [mark], 0.5, "chance", (1,)),), row.categories)


def _categories(results: Results, rows: pd.DataFrame) -> _Found:
    rows = rows[rows["durations"] == rows["durations"].max()].sort_values("model")
    new, seen = (rows[rows["split"] == split] for split in ("stimulus", "subject"))
    as_in_paper = (
        "The paper's test, on stimuli that others have seen, also rewards recognising the stimulus: "
        f"{listed(f'{_MODELS[row.model]} scored {percent(row.mean_rate)}' for row in records(seen))}, against "
        f"{listed(map(percent, seen['control_rate']))} with the categories shuffled."
    ) * bool(len(seen))
    if new.empty:
        return _Found(_UNKNOWN, _NO_NEW_STIMULI, as_in_paper)
    new = new.assign(clear=new["p_permutation"] * len(new) <= ALPHA)  # Each model is a further chance to be lucky.
    verdict = _judged(
        new["clear"].any(),
        new["p_permutation"].notna().any(),
        "From gaze alone, the category of a new stimulus is guessed more often than by chance.",
        "For new stimuli, the right guesses from gaze alone could be chance.",
    )
    if new["clear"].any() and results.facts.get("categories_by_viewer"):
        verdict, new = (_UNKNOWN, "A model may have recognised the viewer instead."), new.assign(clear=False)
    chance = new["chance"].iloc[0]
    rates = (
        f"{estimate(row.mean_rate, row.ci_low, row.ci_high, percent, _CI)} for {_MODELS[row.model]}"
        for row in records(new)
    )
    details = f"On new stimuli, where chance is {percent(chance)}, the rate was {listed(rates)}. {as_in_paper}"
    marks = [
        Row(_label(row.model), [row.mean_rate], percent(row.mean_rate), row.clear, row.ci_low, row.ci_high)
        for row in records(new)
    ]
    chart = Chart("Right guesses", marks, chance, f"chance, {percent(chance)}", (0, 1))
    return _Found(*verdict, details, (chart,), new["categories"].iloc[0])


def _order(results: Results, rows: pd.DataFrame) -> _Found:
    tested, clear = rows.dropna(subset="p_order"), rows[rows["p_order_adjusted"] <= ALPHA]
    categories = pluralize(len(tested), "category", "categories")
    verdict = _judged(
        len(clear) > 0,
        len(tested) > 0,
        f"In {len(clear)} of {categories}, people agree on the order more than by chance, by up to "
        f"{fixed(3)(clear['order_effect'].max())} on a scale from 0 to 1.",
        "In every category, the agreement on the order of parts could be chance.",
    )
    if tested.empty:
        return _Found(*verdict)
    details = f"In none of {categories} were sequences clearly more alike than the same parts in shuffled order."
    if len(clear):
        details = (
            f"In {len(clear)} of {categories} ({some(clear['category'], 'other')}), two people's sequences were "
            f"clearly more alike than the same parts in shuffled order, by {span(clear['order_effect'], fixed(3))} on "
            "a scale from 0 to 1."
        )
    groups = (("Shared order", clear, True), ("No clear order", tested.drop(clear.index), False))
    marks = [Row(label, list(own["order_effect"]), "", filled) for label, own, filled in groups if len(own)]
    reach = max(0.05, tested["order_effect"].abs().max())  # Or noise would fill the scale.
    chart = Chart("Agreement on order, a dot for each category", marks, 0, "shuffled order", (-reach, reach))
    return _Found(*verdict, details, (chart,), len(tested))


def _parts(results: Results, rows: pd.DataFrame) -> _Found | None:
    if (rows := rows[~rows["model"].isin(_BASELINES)]).empty:
        return None
    if (new := rows[rows["split"] == "stimulus"].set_index("model")).empty:
        return _Found(_UNKNOWN, _NO_NEW_STIMULI)
    # Two models, chosen beforehand: the best of many would beat the baseline by luck.
    new = new.loc[[model for model in PART_MODELS if model in new.index][:2]]
    first = next(records(new))
    verdict = _judged(
        (new["gain_ci_low"] > 0).any(),
        new["gain_ci_low"].notna().any(),
        "On a new stimulus, guessing the fixated part from gaze beats always naming the commonest one.",
        "On a new stimulus, guessing from gaze does not clearly beat always naming the commonest part.",
    )
    details = (
        f"On new stimuli, always naming the commonest part was right for {percent(first.accuracy - first.gain)} of "
        f"fixations. The gain over that, in percentage points, was {listed(map(_gain, records(new)))}."
    )
    marks = [
        Row(_label(model), [gain], signed(tenths(100 * gain)), low > 0, low, high)
        for model, gain, low, high in new[["gain", "gain_ci_low", "gain_ci_high"]].itertuples()
    ]
    chart = Chart("Gain in right guesses (percentage points)", marks, 0, "commonest part")
    return _Found(*verdict, details, (chart,), first.n)


def _gain(row: Any) -> str:
    gain = estimate(100 * row.gain, 100 * row.gain_ci_low, 100 * row.gain_ci_high, fixed(1), _CI)
    return f"{gain} for {_name(row.Index)}"


def _name(model: str) -> str:
    return _MODELS.get(model) or PART_MODELS[model][0]


def _label(model: str) -> str:
    return with_unit(_name(model).removeprefix("the "), "")

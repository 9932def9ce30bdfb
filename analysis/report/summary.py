"""The paper's questions, each answered by the test that shows nothing where there is nothing."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from sketchgaze.analysis.findings import POOLED
from sketchgaze.analysis.report.compared import ALPHA
from sketchgaze.analysis.report.elements import Element, Paragraphs
from sketchgaze.analysis.report.figures.charts import PART_MODELS
from sketchgaze.analysis.report.methods import exclusion_sentence
from sketchgaze.analysis.report.results import Results, records
from sketchgaze.errors import as_flags
from sketchgaze.wording import estimate, fixed, hundredths, listed, percent, pluralize, some, span, whole

_CI = "95% CI "
_PLURALS = {"stimulus": "stimuli", "category": "categories"}
_MODELS = {"best": "the model “best”", "paper": "the paper's method", "pmap": "the paper's model"}
_BASELINES = ("majority", "random")
_NO_NEW_STIMULI = "The data cannot say, as there are too few stimuli to test on new ones."


def headline(results: Results) -> dict[str, str]:
    totals = results.facts["totals"].items()
    return {noun if count == 1 else _PLURALS.get(noun, f"{noun}s"): whole(count) for noun, count in totals}


def answers(results: Results) -> Iterator[Element]:
    """Of all viewings together. Levels side by side would invite a comparison that these measures cannot bear."""
    items = [("The data.", _data(results))]
    for question, table, answer in (
        ("Do viewers look at the same places?", "ioc_summary", _congruency),
        ("Does gaze reveal the category?", "category_summary", _categories),
        ("Are parts visited in a shared order?", "part_similarity", _order),
        ("Does gaze reveal the part?", "part_prediction_summary", _parts),
    ):
        if len(rows := results.table(table)) and len(rows := rows[rows["level"] == POOLED]):
            items.append((question, answer(results, rows)))
        if answer is _categories:
            items += [("", as_flags(note)) for note in results.by_section["categories"].notes]
    yield Paragraphs([item for item in items if item[1]])


def _data(results: Results) -> str:
    facts, used = results.facts, len(results.fixations)
    text = "This is a pilot: the numbers test the set-up, and say nothing about people. " if facts["pilot_mark"] else ""
    if not used:
        (reason,) = results.by_section[facts["settings"]["analyses"][0]].left_out.values()
        text += f"Nothing could be analysed, because {reason}."
    else:
        text += f"Of {pluralize(facts['fixations_read'], 'fixation')}, {whole(used)} counted"
        text += "; Data quality says why the rest did not." if used < facts["fixations_read"] else "."
    if facts["sessions"] and len(results.tables["exclusions"]):
        text += f" {exclusion_sentence(results)}"
    if len(results.named_levels) > 1:
        text += f" This summary pools the {results.by}s {some(results.named_levels, 'other')}."
    return text


def _verdict(clear: bool, testable: bool) -> str:
    return "Yes." if clear else "Not clearly." if testable else "There are too few participants or stimuli to say."


def _congruency(results: Results, rows: pd.DataFrame) -> str:
    row = next(records(rows))
    stimuli = pluralize(row.stimuli, "stimulus", "stimuli")
    over = f"{row.categories:,} categories ({stimuli})" if row.categories > 1 else stimuli
    alone = f" {pluralize(row.single_viewer_stimuli, 'stimulus', 'stimuli')} with one viewer gave no value."
    return (
        f"{_verdict(row.ci_low > 0.5, pd.notna(row.ci_low))} The median congruency over {over} was "
        f"{estimate(row.median_ioc, row.ci_low, row.ci_high, hundredths, _CI)}, where 0.5 is chance and 1 is the most."
    ) + alone * bool(row.single_viewer_stimuli)


def _categories(results: Results, rows: pd.DataFrame) -> str:
    rows = rows[rows["durations"] == rows["durations"].max()].sort_values("model")
    new, seen = (rows[rows["split"] == split] for split in ("stimulus", "subject"))
    if len(new):
        # Each model is a further chance to be lucky.
        clear = (new["p_permutation"] * len(new) <= ALPHA).any()
        text = _verdict(clear, new["p_permutation"].notna().any())
        if clear and results.facts.get("categories_by_viewer"):
            text = "The data cannot say."
        rates = (
            f"{estimate(row.mean_rate, row.ci_low, row.ci_high, percent, _CI)} for {_MODELS[row.model]}"
            for row in records(new)
        )
        text += f" On new stimuli, where chance is {percent(new['chance'].iloc[0])}, the rate was {listed(rates)}."
    else:
        text = _NO_NEW_STIMULI
    if len(seen):
        text += (
            " The paper's test, on stimuli that others have seen, also rewards recognising the stimulus: "
            f"{listed(f'{_MODELS[row.model]} scored {percent(row.mean_rate)}' for row in records(seen))}, against "
            f"{listed(map(percent, seen['control_rate']))} with the categories shuffled."
        )
    return text


def _order(results: Results, rows: pd.DataFrame) -> str:
    tested, clear = rows.dropna(subset="p_order"), rows[rows["p_order_adjusted"] <= ALPHA]
    text, categories = _verdict(len(clear) > 0, len(tested) > 0), pluralize(len(tested), "category", "categories")
    if len(clear):
        return (
            f"{text} In {len(clear)} of {categories} ({some(clear['category'], 'other')}), two people's sequences were "
            f"clearly more alike than the same parts in shuffled order, by {span(clear['order_effect'], fixed(3))} on "
            "a scale from 0 to 1."
        )
    if tested.empty:
        return text
    return f"{text} In none of {categories} were sequences clearly more alike than the same parts in shuffled order."


def _parts(results: Results, rows: pd.DataFrame) -> str:
    if (rows := rows[~rows["model"].isin(_BASELINES)]).empty:
        return ""
    if (new := rows[rows["split"] == "stimulus"].set_index("model")).empty:
        return _NO_NEW_STIMULI
    # Two models, chosen beforehand: the best of many would beat the baseline by luck.
    new = new.loc[[model for model in PART_MODELS if model in new.index][:2]]
    first = next(records(new))
    return (
        f"{_verdict((new['gain_ci_low'] > 0).any(), new['gain_ci_low'].notna().any())} On new stimuli, always naming "
        f"the commonest part was right for {percent(first.accuracy - first.gain)} of fixations. "
        f"The gain over that, in percentage points, was {listed(map(_gain, records(new)))}."
    )


def _gain(row: Any) -> str:
    gain = estimate(100 * row.gain, 100 * row.gain_ci_low, 100 * row.gain_ci_high, fixed(1), _CI)
    return f"{gain} for {_MODELS.get(row.Index, PART_MODELS[row.Index][0])}"

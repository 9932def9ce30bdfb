"""The results in plain words."""

from collections.abc import Iterator
from typing import Any

from sketchgaze.analysis.findings import POOLED
from sketchgaze.analysis.report.elements import Element, Paragraphs
from sketchgaze.analysis.report.figures.charts import PART_MODELS, SPLITS
from sketchgaze.analysis.report.methods import exclusion_sentence, opened_by
from sketchgaze.analysis.report.results import Results
from sketchgaze.errors import as_flags
from sketchgaze.wording import estimate, hundredths, listed, percent, pluralize, span, whole

_CI = "95% CI "
_MOST_LEVELS = 3
_PLURALS = {"stimulus": "stimuli", "category": "categories"}


def headline(results: Results) -> dict[str, str]:
    totals = results.facts["totals"].items()
    return {noun if count == 1 else _PLURALS.get(noun, f"{noun}s"): whole(count) for noun, count in totals}


def answers(results: Results) -> Iterator[Element]:
    items = [("The data.", _data(results))]
    for question, answer in (
        ("Do viewers look at the same places?", _congruency),
        ("Does gaze reveal the category?", _categories),
        ("Are parts visited in a similar order?", _similarity),
        ("Does gaze reveal the part?", _parts),
    ):
        texts = {level: text for level in results.levels if (text := answer(results, level))}
        # A few levels speak for themselves, and otherwise their pool does. Each section's tables have them all.
        named = [level for level in texts if level != POOLED]
        for place, level in enumerate(named if 0 < len(named) <= _MOST_LEVELS or POOLED not in texts else [POOLED]):
            text = texts[level]
            if len(results.levels) > 1:
                text = opened_by(f"{'With' if level == POOLED else 'In the'} {results.phrase(level)}", text)
            items.append(("" if place else question, text))
        if answer is _categories:
            items += [("", as_flags(note)) for note in results.by_section["categories"].notes]
    yield Paragraphs(items)


def _data(results: Results) -> str:
    facts, used = results.facts, len(results.fixations)
    text = "This is a pilot: the numbers test the set-up, and say nothing about people. " if facts["pilot_mark"] else ""
    if not used:
        (reason,) = results.by_section[facts["settings"]["analyses"][0]].left_out.values()
        text += f"Nothing could be analysed, because {reason}."
    else:
        text += f"Of {pluralize(facts['fixations_read'], 'fixation')}, {whole(used)} counted"
        if len(results.named_levels) > 1:
            text += f", in the {results.by}s {listed(results.named_levels)}"
        text += "; Data quality says why the rest did not." if used < facts["fixations_read"] else "."
    if facts["sessions"] and len(results.tables["exclusions"]):
        text += f" {exclusion_sentence(results)}"
    return text


def _congruency(results: Results, level: str) -> str:
    row: Any = next(results.rows("ioc_summary", level).itertuples(), None)
    if not row:
        return ""
    stimuli = pluralize(row.stimuli, "stimulus", "stimuli")
    over = f"{row.categories:,} categories ({stimuli})" if row.categories > 1 else stimuli
    alone = f" {pluralize(row.single_viewer_stimuli, 'stimulus', 'stimuli')} with one viewer gave no value."
    return (
        f"The median congruency over {over} was {estimate(row.median_ioc, row.ci_low, row.ci_high, hundredths, _CI)}, "
        f"where 0.5 is chance and 1 is the most possible. Random positions gave {hundredths(row.median_random_ioc)}."
    ) + alone * bool(row.single_viewer_stimuli)


def _categories(results: Results, level: str) -> str:
    rows = results.rows("category_summary", level)
    if rows.empty:
        return ""
    rows = rows.sort_values(["split", "model", "durations"], ascending=False).drop_duplicates(["split", "model"])
    names = {"paper": "the paper's method", "best": "the model “best”"}
    tests = {
        "subject": "For a new participant, on stimuli that others may have seen",
        "stimulus": "For a stimulus never seen in training, which is the stricter test",
    }
    text = f"Chance is {percent(rows['chance'].iloc[0])}, and rates are means over categories."
    for split, tested in rows.groupby("split", sort=False):
        first, *others = (
            (names[row.model], estimate(row.mean_rate, row.ci_low, row.ci_high, percent, _CI))
            for row in tested.itertuples()
        )
        text += f" {tests[str(split)]}, {first[0]} was right in {first[1]} of viewings"
        text += "".join(f", and {name} in {rate}" for name, rate in others) + "."
    return text


def _similarity(results: Results, level: str) -> str:
    rows = results.rows("part_similarity", level)
    if rows.empty:
        return ""
    return (
        f"Depending on the category, two viewings had a median similarity of "
        f"{span(rows['median_similarity'], hundredths)}, where 1 is the same sequence. Median z-scores were "
        f"{span(rows['median_z'], hundredths)} against random parts, and "
        f"{span(rows['median_z_frequency_matched'], hundredths)} once each part's popularity is allowed for."
    )


def _parts(results: Results, level: str) -> str:
    rows = results.rows("part_prediction_summary", level)
    if rows.empty:
        return ""
    names = {"pmap": "the paper's model", "best": "the model “best”", "majority": "always naming the commonest part"}
    models = [model for model in names if model in set(rows["model"])] or list(rows["model"].unique())
    first, *other = sorted(rows["split"].unique())
    accuracy = rows.set_index(["split", "model"])["accuracy"]
    scores = [f"{percent(accuracy[first, model])} for {names.get(model, PART_MODELS[model][0])}" for model in models]
    text = f"The mean share of fixations given the right part, for a {SPLITS[first].lower()}, was {listed(scores)}."
    for split in other:
        text += f" For a {SPLITS[split].lower()}, it was {listed(percent(accuracy[split, model]) for model in models)}."
    return text

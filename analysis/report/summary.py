"""The results in plain words, and beside the paper's."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from sketchgaze.analysis.findings import POOLED
from sketchgaze.analysis.report import quoted
from sketchgaze.analysis.report.blocks import Block, Notes, Table
from sketchgaze.analysis.report.figures.charts import PART_MODELS, SPLITS
from sketchgaze.analysis.report.methods import exclusion_sentence
from sketchgaze.analysis.report.results import Results
from sketchgaze.wording import estimate, hundredths, listed, percent, pluralize, span, whole

_CI = "95% CI "
_MOST_REGIMES = 3


def headline(results: Results) -> dict[str, str]:
    fixations = results.fixations
    nouns = {
        "participant": "participants",
        "stimulus": "stimuli",
        "category": "categories",
        "viewing": "viewings",
    }
    counts = {(one, many): fixations[one].nunique() for one, many in nouns.items()}
    counts["fixation", "fixations"] = len(fixations)
    return {one if count == 1 else many: whole(count) for (one, many), count in counts.items()}


def summary(results: Results) -> list[Block]:
    items = [("The data.", _data(results))]
    for lead, describe in (
        ("Do viewers look at the same places?", _congruency),
        ("Does gaze reveal the category?", _categories),
        ("Are parts visited in a similar order?", _similarity),
        ("Does gaze reveal the part?", _parts),
    ):
        texts = {regime: text for regime in results.regimes if (text := describe(results, regime))}
        if len(results.regimes) > 1:
            texts = {
                regime: f"{'With all regimes pooled' if regime == POOLED else f'In the {regime} regime'}, "
                f"{text[0].lower()}{text[1:]}"
                for regime, text in texts.items()
            }
        items += [("" if place else lead, text) for place, text in enumerate(_in_short(texts))]
        if describe is _categories:
            items += [("", note) for note in results.stages["categories"].notes]
    return [Notes(items), *_beside_the_paper(results)]


def _in_short(texts: dict[str, str]) -> list[str]:
    """A few regimes speak for themselves, and otherwise their pool does. Each section's tables have them all."""
    named = [text for regime, text in texts.items() if regime != POOLED]
    return named if 0 < len(named) <= _MOST_REGIMES or POOLED not in texts else [texts[POOLED]]


def _data(results: Results) -> str:
    every, used = results.sources.fixations, results.fixations
    text = "This is a pilot: the numbers test the set-up, and say nothing about people. " * results.sources.pilot
    if used.empty:
        (reason,) = results.stages[results.settings.analyses[0]].left_out.values()
        text += f"Nothing could be analysed, because {reason}."
    else:
        text += f"Of {pluralize(len(every), 'fixation')}, {whole(len(used))} counted"
        if len(regimes := [regime for regime in results.regimes if regime != POOLED]) > 1:
            text += f", in the regimes {listed(regimes)}"
        text += "; Data quality says why the rest did not." if len(used) < len(every) else "."
    if results.sources.sessions and len(results.sources.exclusions):
        text += f" {exclusion_sentence(results)}"
    return text


def _first(rows: pd.DataFrame) -> Any:
    return next(rows.itertuples(), None)


def _congruency(results: Results, regime: str) -> str:
    if not (row := _first(results.rows("ioc_summary", regime))):
        return ""
    stimuli = pluralize(row.stimuli, "stimulus", "stimuli")
    over = f"{row.categories:,} categories ({stimuli})" if row.categories > 1 else stimuli
    alone = f" {pluralize(row.single_viewer_stimuli, 'stimulus', 'stimuli')} with one viewer gave no value."
    return (
        f"The median congruency over {over} was {estimate(row.median_ioc, row.ci_low, row.ci_high, hundredths, _CI)}, "
        f"where 0.5 is chance and 1 is the most possible. Random positions gave {hundredths(row.median_random_ioc)}."
    ) + alone * bool(row.single_viewer_stimuli)


def _categories(results: Results, regime: str) -> str:
    rows = results.rows("category_summary", regime)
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


def _similarity(results: Results, regime: str) -> str:
    rows = results.rows("part_similarity", regime)
    if rows.empty:
        return ""
    return (
        f"Depending on the category, two viewings had a median similarity of "
        f"{span(rows['median_similarity'], hundredths)}, where 1 is the same sequence. Median z-scores were "
        f"{span(rows['median_z'], hundredths)} against random parts, and "
        f"{span(rows['median_z_frequency_matched'], hundredths)} once each part's popularity is allowed for."
    )


def _parts(results: Results, regime: str) -> str:
    rows = results.rows("part_prediction_summary", regime)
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


def _beside_the_paper(results: Results) -> list[Block]:
    rows = [
        [regime, *cells]
        for regime in results.regimes
        if (paper := quoted.papers_regime(results, regime))
        for cells in _comparisons(results, regime, paper)
    ]
    note = (
        "These sessions had the paper's timings and stimulus area; their stimuli and participants may differ, and "
        f"chance depends on the number of categories. The last column is quoted from {quoted.CITATION}."
    )
    headers = ["Regime", "Measure", "This pilot" if results.sources.pilot else "This study", "Paper (quoted)"]
    return [Table("Beside the paper", note, headers, rows, 2)] if rows else []


def _comparisons(results: Results, regime: str, paper: str) -> Iterator[tuple[str, str, str]]:
    if counts := _first(results.rows("counts", regime)):
        for name, value in quoted.COUNTS[paper].items():
            yield name.capitalize(), whole(getattr(counts, name)), whole(value)
    if paper != "primed":
        return
    for row in results.rows("category_summary", regime, model="paper", split="subject").itertuples():
        measure = f"Median category rate, {'with' if row.durations else 'without'} durations"
        yield measure, percent(row.median_rate), f"{100 * quoted.MEDIAN_RATE[row.durations]:g}%"
    if effect := _first(results.rows("duration_effect", regime, model="paper", split="subject")):
        ours = f"{hundredths(effect.d_paired)} paired, {hundredths(effect.d_pooled)} pooled"
        yield "Effect of durations, Cohen's d", ours, hundredths(quoted.DURATION_D)
    if len(similarity := results.rows("part_similarity", regime)):
        ours = span(similarity["median_similarity"], hundredths)
        yield "Median part-sequence similarity, by category", ours, span(quoted.SIMILARITY, hundredths)
    if len(accuracy := results.rows("part_prediction", regime, model="pmap", split="sequence")):
        yield "PMAP accuracy, by category", span(accuracy["accuracy"], percent), f"at least {quoted.PMAP_AT_LEAST:.0%}"

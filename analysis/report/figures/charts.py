"""Figures 3, 4, 6, 7 and 8: estimates by category."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from sketchgaze.analysis.findings import POOLED
from sketchgaze.analysis.report import paper
from sketchgaze.analysis.report.compared import ALPHA
from sketchgaze.analysis.report.elements import Figure, level_title
from sketchgaze.analysis.report.figures.canvas import Drawing, Symbol
from sketchgaze.analysis.report.figures.dots import FEW_ROWS, Panel, Rule, Series, dot_chart
from sketchgaze.analysis.report.results import Results, records
from sketchgaze.analysis.report.style import BLACK, BLUE, GREEN, GREY, MUTED, ORANGE, PURPLE, SKY, VERMILION
from sketchgaze.wording import percent, pluralize, whole

_CHANCE = Symbol(MUTED, "", dashes="--")
_PUBLISHED = Symbol(PURPLE, "", dashes="-.")
SPLITS = {"stimulus": "New stimulus", "subject": "New participant", "sequence": "New viewing"}
_CATEGORY_LOOKS = {"paper": Symbol(BLUE, "o"), "best": Symbol(VERMILION, "D")}
_INTERVALS = "lines are 95% intervals over participants and stimuli"
CATEGORY_MODELS = {"paper": "Paper's method", "best": "Model “best”"}
PART_MODELS = {
    "best": ("Model “best”", Symbol(VERMILION, "D")),
    "pmap": ("HMM, PMAP", Symbol(BLUE, "o")),
    "viterbi": ("HMM, Viterbi", Symbol(SKY, "s")),
    "dtw": ("DTW", Symbol(GREEN, "^")),
    "rnn": ("RNN", Symbol(ORANGE, "v")),
    "lstm": ("LSTM", Symbol(PURPLE, "P")),
    "majority": ("Commonest part", Symbol(BLACK, "o", filled=False)),
    "random": ("Random", Symbol(GREY, "x")),
}


def congruency(results: Results) -> Iterator[Figure]:
    """The paper's Figure 3 is of each level, and its Figure 4 of their pool."""
    for level in results.drawn_levels:
        if len(rows := results.rows("ioc_by_category", level)) and rows["median_ioc"].notna().any():
            name, number = ("figure4", "Figure 4") if level == POOLED else ("figure3", "Figure 3")
            if len(results.levels) == 1:
                name, number = "figure3-4", "Figure 3 and Figure 4"
            title = level_title(results, f"{number}. Inter-observer congruency", level)
            yield Figure(name, title, ("ioc_by_category", "ioc_by_stimulus"), partial(_congruency, rows), level)


def _congruency(by_category: pd.DataFrame) -> Drawing:
    known = by_category.dropna(subset="median_ioc")
    series = [
        Series("Other viewers", Symbol(VERMILION), _values(known, "median_ioc")),
        Series("Random positions", Symbol(BLUE, "s", filled=False), _values(known, "median_random_ioc", "random_")),
    ]
    panel = Panel("", "Median IOC (shuffled AUC)", series, [Rule("Chance", _CHANCE, (0.5,))], include=())
    rows, order = _rows(known, "median_ioc", "stimuli")
    caption = (
        "How well the other viewers' map of a stimulus predicts one viewer's fixations on it, and the same with the "
        "others' positions drawn at random. It rises with the number of viewers. Marks are medians over a "
        f"category's stimuli, and {_INTERVALS}. n = {pluralize(known['stimuli'].sum(), 'stimulus', 'stimuli')} in "
        f"{_categories(rows)}; each category's n is in brackets.{order}"
    )
    if alone := by_category["single_viewer_stimuli"].sum():
        caption += f" {pluralize(alone, 'stimulus', 'stimuli')} with one viewer gave no IOC."
    if lost := len(by_category) - len(known):
        caption += f" That leaves out {pluralize(lost, 'category', 'categories')}."
    return dot_chart(rows, [panel]), caption


def category_prediction(results: Results) -> Iterator[Figure]:
    for level in results.drawn_levels:
        if len(rates := results.rows("category_prediction", level)):
            draw = partial(_category_rates, rates, results.rows("category_summary", level), results.as_in_paper(level))
            title = level_title(results, "Figure 6. Category prediction", level)
            yield Figure("figure6", title, ("category_prediction", "category_summary"), draw, level)


def _category_rates(rates: pd.DataFrame, summary: pd.DataFrame, as_in_paper: bool) -> Drawing:
    both, omitted = rates["durations"].nunique() > 1, ""
    if both and rates["category"].nunique() > FEW_ROWS:
        rates, omitted = rates[rates["durations"]], " The rates without durations are in the table."
    panels = []
    for split, tested in rates.groupby("split", sort=False):
        series = []
        for model, symbol in _CATEGORY_LOOKS.items():
            for durations in (True, False):
                rows = tested[(tested["model"] == model) & (tested["durations"] == durations)]
                label = CATEGORY_MODELS[model] + (f", {'with' if durations else 'without'} durations" if both else "")
                if len(rows):
                    series.append(Series(label, symbol._replace(filled=durations or not both), _values(rows, "rate")))
        rules = [Rule("Chance", _CHANCE, tuple(tested["chance"].unique()))]
        if split == "subject":
            rules += _controls(summary)
            if as_in_paper:
                median = paper.MEDIAN_RATE[True]
                rules.append(Rule(f"Published median, {percent(median)} (quoted)", _PUBLISHED, (median,)))
        panels.append(Panel(_split_title(str(split)), "Viewings identified (%)", series, rules, 100, "rate"))
    first = rates.drop_duplicates("category")
    rows_shown, order = _rows(first, "rate", "n")
    meanings = {
        "stimulus": "“New stimulus” tests on stimuli that training never saw.",
        "subject": (
            "“New participant” is the paper's test, on stimuli that others have seen. A model can pass it by "
            "recognising the stimulus, so read it against the mean rate with shuffled categories, and not chance."
        ),
    }
    caption = (
        "The share of viewings whose category was identified from the fixations alone. "
        f"{' '.join(meanings[split] for split in rates['split'].unique())} Marks are means over participants, and "
        f"{_INTERVALS}. A category that a model names often is above chance even if gaze says nothing, so only the "
        f"mean over categories is tested. n = {_categories(rows_shown)}; each one's "
        f"{'stimuli' if first['split'].iloc[0] == 'stimulus' else 'participants'} are in brackets.{order}{omitted}"
    )
    return dot_chart(rows_shown, panels), caption


def _controls(summary: pd.DataFrame) -> Iterator[Rule]:
    """Each model's mean rate with shuffled categories, with durations if there are any."""
    for row in records(summary.dropna(subset="control_rate").drop_duplicates("model")):
        symbol = Symbol(_CATEGORY_LOOKS[row.model].colour, "", dashes=":")
        yield Rule(f"{CATEGORY_MODELS[row.model]}, shuffled categories", symbol, (row.control_rate,))


def part_similarity(similarity: pd.DataFrame, as_in_paper: bool) -> Drawing:
    clear, effect = similarity["p_order_adjusted"] <= ALPHA, partial(_values, column="order_effect", prefix="order_")
    effects = [
        Series(f"Shared order (adjusted p ≤ {ALPHA})", Symbol(BLACK), effect(similarity[clear])),
        Series("No clear order", Symbol(BLACK, filled=False), effect(similarity[~clear])),
    ]
    published = Rule("Published range, {} to {} (quoted)".format(*paper.SIMILARITY), _PUBLISHED, paper.SIMILARITY)
    observed = Series("", Symbol(VERMILION), _values(similarity, "median_similarity"))
    matched = _values(similarity, "median_z_frequency_matched", "z_frequency_matched_")
    scores = [
        Series("Uniformly random parts, as in the paper", Symbol(BLUE, "s"), _values(similarity, "median_z", "z_")),
        Series("Parts at their observed frequencies", Symbol(GREEN, "^", filled=False), matched),
    ]
    zero = Rule("", _CHANCE, (0,))
    panels = [
        Panel("Order", "Similarity above shuffled order", effects, [zero], apart=False),
        Panel("As in the paper", "Median similarity", [observed], [published] * as_in_paper, include=(0, 1)),
        Panel("Against random parts", "Median z-score", scores, [zero]),
    ]
    rows, order = _rows(similarity, "order_effect", "n")
    caption = (
        "Left: how much more alike two people's sequences of parts are than the same sequences shuffled. Only this "
        "shows a shared order. Staying on a part lowers it, so a value below 0 is no finding. "
        "Middle: their similarity (1 is identical). Right: its z-score against random parts. These two also rise when "
        f"people look at the same parts in any order. Marks are over pairs of viewings, and {_INTERVALS}. "
        f"n = {pluralize(similarity['n'].sum(), 'sequence')} in {_categories(rows)}; each "
        f"category's n is in brackets.{order}"
    )
    if sampled := similarity["pairs_sampled"].sum():
        caption += f" In {pluralize(sampled, 'category', 'categories')} the pairs are a seeded sample."
    return dot_chart(rows, panels), caption


def part_prediction(accuracy: pd.DataFrame, as_in_paper: bool) -> Drawing:
    panels = []
    for split, tested in accuracy.groupby("split", sort=False):
        series = [
            Series(label, symbol, _values(tested[tested["model"] == model], "accuracy"))
            for model, (label, symbol) in PART_MODELS.items()
            if model in set(tested["model"])
        ]
        published = f"Published for PMAP: at least {paper.PMAP_AT_LEAST:.0%} (quoted)"
        rules = [Rule(published, _PUBLISHED, (paper.PMAP_AT_LEAST,))] if as_in_paper and split == "sequence" else []
        panels.append(
            Panel(_split_title(str(split)), "Fixations labelled correctly (%)", series, rules, 100, "accuracy")
        )
    places = {model: place for place, model in enumerate(PART_MODELS)}
    first = accuracy.sort_values("model", key=lambda model: model.map(places), kind="stable")
    first = first.drop_duplicates("category")
    rows, order = _rows(first, "accuracy", "n")
    caption = (
        "The share of a test viewing's fixations whose part was predicted correctly. A model has learnt from gaze only "
        "as far as it beats naming the commonest part. “New stimulus” holds out 40% of the stimuli. “New viewing” "
        "holds out 40% of the viewings, as the paper does, so others' viewings of the stimulus are in training. Marks "
        f"are means over random splits, in the legend's order from the top, and {_INTERVALS}. "
        f"n = {pluralize(first['n'].sum(), 'sequence')} in {_categories(rows)}; "
        f"each category's n is in brackets.{order}"
    )
    return dot_chart(rows, panels), caption


def _split_title(split: str) -> str:
    return SPLITS[split] + ", as in the paper" * (split != "stimulus")


def _values(table: pd.DataFrame, column: str, prefix: str = "") -> pd.DataFrame:
    return table.set_index("category")[[column, f"{prefix}ci_low", f"{prefix}ci_high"]]


def _rows(table: pd.DataFrame, value: str, n: str) -> tuple[dict[str, str], str]:
    """Rows for `dot_chart`, and a sentence on their order. A long list is easier to take in when it is ranked."""
    ranked = len(table) > FEW_ROWS
    table = table.sort_values("category")
    if ranked:
        table = table.sort_values(value, ascending=False, kind="stable")
    rows = {name: f" ({whole(count)})" for name, count in zip(table["category"], table[n], strict=True)}
    return rows, " Categories are ranked, so even noise looks like a trend." if ranked else ""


def _categories(rows: dict[str, str]) -> str:
    return pluralize(len(rows), "category", "categories")

"""Figures 3, 4, 6, 7 and 8: estimates by category."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from sketchgaze.analysis.findings import POOLED
from sketchgaze.analysis.report import paper
from sketchgaze.analysis.report.elements import Figure, level_title
from sketchgaze.analysis.report.figures.canvas import Drawing, Symbol
from sketchgaze.analysis.report.figures.dots import FEW_ROWS, Panel, Rule, Series, dot_chart
from sketchgaze.analysis.report.results import Results
from sketchgaze.analysis.report.style import BLACK, BLUE, GREEN, GREY, MUTED, ORANGE, PURPLE, SKY, VERMILION
from sketchgaze.wording import percent, pluralize, whole

_CHANCE = Symbol(MUTED, "", dashes="--")
_PUBLISHED = Symbol(PURPLE, "", dashes="-.")
SPLITS = {"subject": "New participant", "sequence": "New viewing", "stimulus": "New stimulus"}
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
        "others' positions drawn at random. Marks are medians over a category's stimuli, and lines are 95% bootstrap "
        f"intervals. n = {pluralize(known['stimuli'].sum(), 'stimulus', 'stimuli')} in {_categories(rows)}; each "
        f"category's n is in brackets.{order}"
    )
    if alone := by_category["single_viewer_stimuli"].sum():
        caption += f" {pluralize(alone, 'stimulus', 'stimuli')} with one viewer gave no IOC."
    if lost := len(by_category) - len(known):
        caption += f" That leaves out {pluralize(lost, 'category', 'categories')}."
    return dot_chart(rows, [panel]), caption


def category_prediction(rates: pd.DataFrame, as_in_paper: bool) -> Drawing:
    both, omitted = rates["durations"].nunique() > 1, ""
    if both and rates["category"].nunique() > FEW_ROWS:
        rates, omitted = rates[rates["durations"]], " The rates without durations are in the table."
    panels = []
    for split in [split for split in SPLITS if split in set(rates["split"])]:
        tested = rates[rates["split"] == split]
        series = []
        for model, colour, marker in (("paper", BLUE, "o"), ("best", VERMILION, "D")):
            for durations in (True, False):
                rows = tested[(tested["model"] == model) & (tested["durations"] == durations)]
                label = CATEGORY_MODELS[model] + (f", {'with' if durations else 'without'} durations" if both else "")
                if len(rows):
                    series.append(Series(label, Symbol(colour, marker, durations or not both), _values(rows, "rate")))
        rules = [Rule("Chance", _CHANCE, tuple(tested["chance"].unique()))]
        if as_in_paper and split == "subject":
            median = paper.MEDIAN_RATE[True]
            rules.append(Rule(f"Published median, {percent(median)} (quoted)", _PUBLISHED, (median,)))
        panels.append(Panel(SPLITS[split], "Viewings identified (%)", series, rules, 100, "rate"))
    first = rates.sort_values(["split", "model", "durations"], ascending=False, kind="stable")
    rows_shown, order = _rows(first.drop_duplicates("category"), "rate", "n")
    units = "participants" if "subject" in set(rates["split"]) else "stimuli"
    meanings = {
        "subject": "“New participant” leaves one participant out of training at a time, as the paper does.",
        "stimulus": "“New stimulus” tests on stimuli that training never saw.",
    }
    caption = (
        "The share of viewings whose category was identified from the fixations alone. "
        f"{' '.join(meaning for split, meaning in meanings.items() if split in set(rates['split']))} "
        "Marks are means over participants, and lines are 95% bootstrap intervals over what was held out. "
        f"n = {_categories(rows_shown)}; each one's {units} are in brackets.{order}{omitted}"
    )
    return dot_chart(rows_shown, panels), caption


def part_similarity(similarity: pd.DataFrame, as_in_paper: bool) -> Drawing:
    published = Rule("Published range, {} to {} (quoted)".format(*paper.SIMILARITY), _PUBLISHED, paper.SIMILARITY)
    observed = Series("", Symbol(VERMILION), _values(similarity, "median_similarity"))
    matched = _values(similarity, "median_z_frequency_matched", "z_frequency_matched_")
    scores = [
        Series("Against uniformly random parts", Symbol(BLUE, "s"), _values(similarity, "median_z", "z_")),
        Series("Against parts at their observed frequencies", Symbol(GREEN, "^", filled=False), matched),
    ]
    panels = [
        Panel("", "Median similarity", [observed], [published] if as_in_paper else [], include=(0, 1)),
        Panel("", "Median z-score", scores, [Rule("As similar as random sequences", _CHANCE, (0,))]),
    ]
    rows, order = _rows(similarity, "median_similarity", "n")
    caption = (
        "How alike two viewings of a category are in the parts that they visit, in order (left; 1 is identical), and "
        "how far that lies above random sequences (right). Marks are medians over pairs of viewings, and lines are 95% "
        f"bootstrap intervals. n = {pluralize(similarity['n'].sum(), 'sequence')} in {_categories(rows)}; each "
        f"category's n is in brackets.{order}"
    )
    if sampled := similarity["pairs_sampled"].sum():
        caption += f" In {pluralize(sampled, 'category', 'categories')} the pairs are a seeded sample."
    return dot_chart(rows, panels), caption


def part_prediction(accuracy: pd.DataFrame, as_in_paper: bool) -> Drawing:
    panels = []
    for split in [split for split in SPLITS if split in set(accuracy["split"])]:
        tested = accuracy[accuracy["split"] == split]
        series = [
            Series(label, symbol, _values(tested[tested["model"] == model], "accuracy"))
            for model, (label, symbol) in PART_MODELS.items()
            if model in set(tested["model"])
        ]
        published = f"Published for PMAP: at least {paper.PMAP_AT_LEAST:.0%} (quoted)"
        rules = [Rule(published, _PUBLISHED, (paper.PMAP_AT_LEAST,))] if as_in_paper and split == "sequence" else []
        panels.append(Panel(SPLITS[split], "Fixations labelled correctly (%)", series, rules, 100, "accuracy"))
    places = {model: place for place, model in enumerate(PART_MODELS)}
    first = accuracy.assign(place=accuracy["model"].map(places)).sort_values(["split", "place"], kind="stable")
    first = first.drop_duplicates("category")
    rows, order = _rows(first, "accuracy", "n")
    caption = (
        "The share of a test viewing's fixations whose part was predicted correctly. “New viewing” holds out 40% of "
        "the viewings, as the paper does; “New stimulus” holds out 40% of the stimuli. Marks are means over random "
        "splits, in the legend's order from the top, and lines are 95% bootstrap intervals over stimuli. "
        f"n = {pluralize(first['n'].sum(), 'sequence')} in {_categories(rows)}; "
        f"each category's n is in brackets.{order}"
    )
    return dot_chart(rows, panels), caption


def _values(table: pd.DataFrame, column: str, prefix: str = "") -> pd.DataFrame:
    return table.set_index("category")[[column, f"{prefix}ci_low", f"{prefix}ci_high"]]


def _rows(table: pd.DataFrame, value: str, n: str) -> tuple[dict[str, str], str]:
    """Rows for `dot_chart`, and a sentence on their order. A long list is easier to take in when it is ranked."""
    ranked = len(table) > FEW_ROWS
    table = table.sort_values("category")
    if ranked:
        table = table.sort_values(value, ascending=False, kind="stable")
    rows = {name: f" ({whole(count)})" for name, count in zip(table["category"], table[n], strict=True)}
    return rows, " Categories are ranked by their first mark." if ranked else ""


def _categories(rows: dict[str, str]) -> str:
    return pluralize(len(rows), "category", "categories")

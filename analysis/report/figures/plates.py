"""Which figures a result gets, and their files."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from sketchgaze.analysis.findings import POOLED
from sketchgaze.analysis.report.blocks import Figure
from sketchgaze.analysis.report.figures import charts
from sketchgaze.analysis.report.figures.category_maps import category_maps
from sketchgaze.analysis.report.figures.confusion import confusion
from sketchgaze.analysis.report.figures.gallery import gallery
from sketchgaze.analysis.report.figures.inline import inline_svg
from sketchgaze.analysis.report.figures.sheet import house_style
from sketchgaze.analysis.report.quoted import papers_regime
from sketchgaze.analysis.report.results import Results
from sketchgaze.files import safe_name

_MOST_REGIMES, _MOST_CATEGORIES = 8, 2000


@dataclass(frozen=True)
class Order:
    """A figure that is yet to be drawn."""

    topic: str
    stem: str
    title: str
    tables: tuple[str, ...]
    draw: Callable[[], charts.Drawn]


def order_plates(results: Results) -> list[Order]:
    orders = [order for regime in _drawn_regimes(results) for order in _for_regime(results, regime)]
    if "maps" in results.settings.analyses and len(results.fixations):
        draw = partial(gallery, results.fixations, results.sources.catalogue, results.settings.sigma_deg)
        orders.insert(0, Order("gallery", "gallery", "Fixation maps and scanpaths", ("fixations_used",), draw))
    return orders


def undrawn(results: Results) -> list[str]:
    """A note on the regimes that get no figures, if there are any."""
    limits = f"Figures are drawn for up to {_MOST_REGIMES} regimes of up to {_MOST_CATEGORIES:,} categories"
    drawn = _drawn_regimes(results)
    rest = [regime for regime in results.regimes if regime not in drawn]
    return [f"{limits}, so only the tables cover these: {', '.join(rest)}."] if rest else []


def _drawn_regimes(results: Results) -> list[str]:
    named = [regime for regime in results.regimes if regime != POOLED]
    chosen = [regime for regime in results.regimes if regime not in named[_MOST_REGIMES:]]
    return [regime for regime in chosen if results.fixations_in(regime)["category"].nunique() <= _MOST_CATEGORIES]


def draw_plate(order: Order, folder: Path, pilot_mark: str) -> Figure:
    folder.mkdir(exist_ok=True)
    with house_style():
        sheet, caption = order.draw()
        svg = sheet.save(folder / order.stem, pilot_mark)
    return Figure(order.topic, order.stem, order.title, caption, order.tables, inline_svg(svg), sheet.width_mm)


def _for_regime(results: Results, regime: str) -> Iterator[Order]:
    def order(topic: str, title: str, tables: tuple[str, ...], draw: Callable[[], charts.Drawn]) -> Order:
        return Order(topic, f"{topic}_{safe_name(regime)}", title + results.where(regime), tables, draw)

    primed = papers_regime(results, regime) == "primed"
    if len(ioc := results.rows("ioc_by_category", regime)) and ioc["median_ioc"].notna().any():
        topic, number = ("figure4", "Figure 4") if regime == POOLED else ("figure3", "Figure 3")
        if len(results.regimes) == 1:
            topic, number = "figure3-4", "Figure 3 and Figure 4"
        title = f"{number}. Inter-observer congruency"
        yield order(topic, title, ("ioc_by_category", "ioc_by_stimulus"), partial(charts.congruency, ioc))

    if maps := _arrays(results, regime, "marginal_map") or _arrays(results, regime, "category_map"):
        grouped = results.rows("category_groups", regime)
        groups = dict(zip(grouped["category"], grouped["group"], strict=True)) if len(grouped) else {}
        sketches, hotspots = _arrays(results, regime, "category_sketch"), results.rows("hotspots", regime)
        seen = results.fixations_in(regime)
        draw = partial(category_maps, maps, sketches, groups, hotspots, seen.groupby("category")["stimulus"].nunique())
        yield order("figure5", "Figure 5. Category maps", ("hotspots", "category_groups", "counts"), draw)

    for topic, title, table, chart in (
        ("figure6", "Figure 6. Category prediction", "category_prediction", charts.category_prediction),
        ("figure7", "Figure 7. Similarity of part sequences", "part_similarity", charts.part_similarity),
        ("figure8", "Figure 8. Part prediction", "part_prediction", charts.part_prediction),
    ):
        if len(rows := results.rows(table, regime)):
            yield order(topic, title, (table,), partial(chart, rows, primed))

    if len(cells := results.rows("category_confusion", regime)):
        yield order("confusion", "Confusion between categories", ("category_confusion",), partial(confusion, cells))


def _arrays(results: Results, regime: str, kind: str) -> dict[str, np.ndarray]:
    prefix = f"{regime}/{kind}/"
    arrays = results.findings.arrays
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}

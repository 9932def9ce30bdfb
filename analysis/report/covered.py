"""What each result covers, in words."""

from collections.abc import Iterator, Mapping

import pandas as pd

from sketchgaze.analysis.findings import POOLED
from sketchgaze.analysis.report.elements import Columns, Content, Element, Paragraphs, Table, level_column
from sketchgaze.analysis.report.results import Results, records
from sketchgaze.wording import listed, pluralize, sentence, some, whole

_UNITS = {"categories": "category", "stimuli": "stimulus", "participants": "participant", "fixations": "fixation"}
_MOST_NAMED = 8
_FILES = ("coverage", "coverage_gaps")


def of(analysis: str) -> Content:
    """What the analysis's results cover. Those that cover the same are named together."""

    def paragraphs(results: Results) -> Iterator[Element]:
        items = [(f"The data for {names}:", f"{extent}.{gaps}") for names, extent, gaps in _extents(results, analysis)]
        if items:
            yield Paragraphs(items)

    return paragraphs


def shortfalls(results: Results, analysis: str) -> Iterator[str]:
    """For the methods text, the same of those results that cover less than all that counts."""
    everything = _extent(results, {many: results.facts["totals"][one] for many, one in _UNITS.items()})
    for names, extent, gaps in _extents(results, analysis):
        if extent != everything:
            yield f"For {names}, the data were {extent}.{gaps}"


def _extents(results: Results, analysis: str) -> Iterator[tuple[str, str, str]]:
    """Results that cover the same, what that is, and any sentences on categories that no earlier result lacks."""
    alike, said = dict[tuple[str, ...], list[str]](), set[str]()
    for row in records(results.rows("coverage", POOLED, analysis=analysis)):
        alike.setdefault((_extent(results, row._asdict()), *_gaps(results, row.result)), []).append(row.result)
    for (extent, *gaps), names in alike.items():
        yield listed(names), extent, "".join(f" {gap}" for gap in gaps if gap not in said)
        said.update(gaps)


def _extent(results: Results, counts: Mapping[str, int]) -> str:
    """Such as `6 of 8 categories, 36 of 48 stimuli, all 12 participants and 3,900 of 5,300 fixations`."""
    shares = []
    for many, one in _UNITS.items():
        total = results.facts["totals"][one]
        lead = f"{whole(counts[many])} of " if counts[many] < total else "all " * (total > 2)
        shares.append(lead + pluralize(total, one, many))
    return listed(shares)


def _gaps(results: Results, result: str) -> Iterator[str]:
    """A level's own gaps are named only if the pool does not have them too."""
    gaps = results.table("coverage_gaps")
    gaps = gaps[gaps["result"] == result]
    pooled = gaps[gaps["level"] == POOLED]
    own = gaps[gaps["level"].isin(results.drawn_levels) & ~gaps["category"].isin(pooled["category"])]
    for (level, reason), names in pd.concat([pooled, own]).groupby(["level", "reason"], sort=False)["category"]:
        where = "That leaves out " if level == POOLED else f"The {results.phrase(str(level))} alone lacks "
        which = f"{pluralize(len(names), 'category', 'categories')} ({some(names, 'other', _MOST_NAMED)})"
        yield f"{where}{which}, in which {reason}."


def tables(results: Results) -> Iterator[Element]:
    if "coverage" not in results.tables:
        return
    rows, gaps = (results.table(name) for name in _FILES)
    if len(results.levels) == 1:
        rows, gaps = (table[table["level"] == POOLED].assign(level=results.levels[0]) for table in (rows, gaps))
    words: Columns = {"Result": lambda row: sentence(row.result)[:-1], **level_column(results, rows)}
    numbers: Columns = {
        name.capitalize(): lambda row, name=name: whole(getattr(row, name))  # type: ignore[misc]
        for name in ("participants", "categories", "stimuli", "viewings", "fixations")
    }
    note = "Part similarity and prediction count only the fixations that are on a part."
    yield Table(
        "What each result covers", rows, words, numbers, _FILES, note * ("part_assignment" in results.tables), 0
    )
    words = words | {"Category": lambda row: row.category, "Why": lambda row: row.reason}
    yield Table("Categories that a result lacks", gaps, words, {}, _FILES[1:], open_rows=0)

"""What a section of the page is built from. Every `str` is plain text, which the template escapes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pandas as pd

from sketchgaze.analysis.findings import POOLED
from sketchgaze.analysis.report.figures.canvas import Drawing
from sketchgaze.analysis.report.figures.overview import Chart
from sketchgaze.analysis.report.results import Results
from sketchgaze.errors import as_flags
from sketchgaze.files import safe_name
from sketchgaze.wording import listed, sentence

_MOST_REASONS, _ROWS_ON_A_SHEET = 8, 50

Columns = dict[str, Callable[[Any], str]]
"""Each header, and how its cell is written from a row of `DataFrame.itertuples`."""


@dataclass(frozen=True)
class Paragraphs:
    items: list[tuple[str, str]]
    """Each text follows its lead, which is set in bold and may be empty."""
    style: str = "plain"
    kind = "paragraphs"


@dataclass(frozen=True)
class Answer:
    """A question of the summary."""

    question: str
    verdict: str
    sentence: str
    section: str
    """The id of the section with the details."""
    charts: tuple[Chart, ...] = ()
    note: str = ""
    kind = "answer"


@dataclass(frozen=True)
class Table:
    title: str
    rows: pd.DataFrame
    words: Columns
    numbers: Columns
    files: tuple[str, ...] = ()
    """The result files that it links to. A name without an ending is a table's."""
    note: str = ""
    open_rows: int = 16
    """A longer table is folded away."""
    most_rows: int = 400
    sortable: bool = True
    style: str = ""
    kind = "table"

    @property
    def always_printed(self) -> bool:
        """Even if it is folded. A listing, which is long or never open, is left to its file."""
        return not self.files or (self.open_rows > 0 and len(self.rows) <= _ROWS_ON_A_SHEET)

    @cached_property
    def cells(self) -> list[list[str]]:
        columns = [*self.words.values(), *self.numbers.values()]
        return [[cell(row) for cell in columns] for row in self.rows.head(self.most_rows).itertuples()]


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    files: tuple[str, ...]
    """The names of the result tables that it links to."""
    draw: Callable[[], Drawing]
    """It may run in another process, so it is a `partial` that holds only what it draws."""
    level: str = ""
    folded: bool = False
    kind = "figure"

    @property
    def stem(self) -> str:
        """Of its PDF and SVG files."""
        return f"{self.name}_{safe_name(self.level)}" if self.level else self.name


Element = Paragraphs | Answer | Table | Figure
Content = Callable[[Results], Iterable[Element]]
"""An entry in the page's contents. It gives nothing if the results lack what it shows."""


def reasons(left_out: dict[str, str]) -> Iterator[Element]:
    """Why each thing is left out. Many reasons are folded away."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        by_reason.setdefault(sentence(as_flags(reason)), []).append(name)
    if len(by_reason) > _MOST_REASONS:
        rows = pd.DataFrame({"what": map(listed, by_reason.values()), "why": by_reason.keys()})
        yield Table("Left out", rows, {"What": lambda row: row.what, "Why": lambda row: row.why}, {}, open_rows=0)
    elif by_reason:
        yield Paragraphs([(f"Left out: {listed(names)}.", why) for why, names in by_reason.items()], "absent")


def level_column(results: Results, rows: pd.DataFrame) -> Columns:
    """A column for the level of each of `rows`, unless the page is about a single level."""
    several = len({*results.levels, *rows["level"].unique()}) > 1
    return {results.by.capitalize(): lambda row: row.level} if several else {}


def level_title(results: Results, title: str, level: str) -> str:
    return title if results.levels == [POOLED] else f"{title}, {results.phrase(level)}"


def table_of(
    name: str, title: str, words: Columns, numbers: Columns, note: str = "", also: tuple[str, ...] = (), **limits: Any
) -> Content:
    """The result table `name` on the page, with links to it and to those in `also`."""

    def tables(results: Results) -> Iterator[Table]:
        rows = results.rows(name)
        yield Table(title, rows, level_column(results, rows) | words, numbers, (name, *also), note, **limits)

    return tables


def figure_of(table: str, name: str, title: str, draw: Callable[[pd.DataFrame, bool], Drawing]) -> Content:
    """A figure for each level. `draw` gets its rows of `table`, and whether the paper's results apply to it."""

    def figures(results: Results) -> Iterator[Figure]:
        for level in results.drawn_levels:
            if len(rows := results.rows(table, level)):
                drawing = partial(draw, rows, results.as_in_paper(level))
                yield Figure(name, level_title(results, title, level), (table,), drawing, level)

    return figures

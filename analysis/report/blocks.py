"""What a section of the page is built from. Every `str` is plain text, which the template escapes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from markupsafe import Markup

_MOST_ROWS = 400
Cell = Callable[[Any], str]
"""Writes one cell from a row of `DataFrame.itertuples`."""


@dataclass(frozen=True)
class Figure:
    """A figure that was written as `figures/<stem>.pdf` and `.svg`."""

    topic: str
    stem: str
    title: str
    caption: str
    tables: tuple[str, ...]
    svg: Markup
    width_mm: float
    folded: bool = False
    kind = "plate"


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    headers: list[str]
    rows: list[list[str]]
    text_columns: int
    """How many columns, from the left, hold words; the rest hold numbers."""
    tables: tuple[str, ...] = ()
    more: int = 0
    folded: bool = False
    kind = "listing"


@dataclass(frozen=True)
class Notes:
    """Paragraphs, each after its own lead, which may be empty."""

    items: list[tuple[str, str]]
    style: str = "plain"
    kind = "notes"


Block = Figure | Table | Notes


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    blocks: Sequence[Block] = field(default_factory=list)


def listing(
    title: str,
    frame: pd.DataFrame,
    words: dict[str, Cell],
    numbers: dict[str, Cell],
    tables: tuple[str, ...],
    note: str = "",
    most_rows: int = _MOST_ROWS,
    open_rows: int = 16,
) -> list[Block]:
    """A table for the page, folded away if it is long, or nothing if `frame` is empty."""
    if frame.empty:
        return []
    cells = words | numbers
    rows = [[cell(row) for cell in cells.values()] for row in frame.head(most_rows).itertuples()]
    return [Table(title, note, list(cells), rows, len(words), tables, len(frame) - len(rows), len(rows) > open_rows)]

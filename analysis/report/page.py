"""The report as one HTML file that needs nothing else."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from sketchgaze.analysis.report.blocks import Figure, Section, Table
from sketchgaze.analysis.report.pilots import pilot_mark
from sketchgaze.analysis.report.results import Results
from sketchgaze.analysis.report.summary import headline
from sketchgaze.wording import pluralize

_EMBEDDED_BYTES = 1_600_000
_VIEWER_PLACE = "<!--viewer-->"


@dataclass(frozen=True)
class _File:
    name: str
    rows: int
    address: str
    """The table itself as a data URL, or "" if it is only beside the page."""


def page_html(results: Results, sections: Sequence[Section], folder: Path) -> tuple[str, str]:
    """The page before and after the viewer. The tables must be in `folder` already."""
    environment = Environment(
        loader=PackageLoader("sketchgaze.analysis.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["pluralize"] = pluralize
    html = environment.get_template("report.html").render(
        headline=headline(results),
        pilot_mark=pilot_mark(results.sources),
        sections=sections,
        files=_files(results, sections, folder),
    )
    before, _, after = html.partition(_VIEWER_PLACE)
    return before, after


def _files(results: Results, sections: Sequence[Section], folder: Path) -> dict[str, _File]:
    """Each figure's own table travels inside the page. So do the others, the smallest first, while there is room."""
    blocks = [block for section in sections for block in section.blocks if isinstance(block, Figure | Table)]
    needed = {block.tables[0] for block in blocks if isinstance(block, Figure) and block.topic.startswith("figure")}
    linked = {name for block in blocks for name in block.tables}
    paths = {name: folder / f"{name}.csv" for name in results.findings.tables}
    files, room = {}, _EMBEDDED_BYTES
    for name in sorted(paths, key=lambda name: (name not in needed, name not in linked, paths[name].stat().st_size)):
        size, address = paths[name].stat().st_size, ""
        if name in needed or size <= room:
            room -= size
            address = "data:text/csv;charset=utf-8;base64," + base64.b64encode(paths[name].read_bytes()).decode()
        files[name] = _File(paths[name].name, len(results.findings.tables[name]), address)
    return dict(sorted(files.items()))

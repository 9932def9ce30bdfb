"""Writing findings to a folder: tables, figures, methods text, provenance, and a page that needs nothing else."""

import base64
import json
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from sketchgaze.analysis.findings import Findings
from sketchgaze.analysis.report.contents import Section, sections_of
from sketchgaze.analysis.report.elements import Figure, Table
from sketchgaze.analysis.report.figures.canvas import Drawn, save_drawing
from sketchgaze.analysis.report.methods import methods_text
from sketchgaze.analysis.report.results import Results
from sketchgaze.analysis.report.summary import headline
from sketchgaze.analysis.workers import started, workers_for
from sketchgaze.progress import track
from sketchgaze.tables import write_table
from sketchgaze.wording import pluralize

_PAGE_BYTES = 24_500_000  # Many mail servers refuse more than 25 MB.
VIEWER_BYTES = 17_000_000
_EMBEDDED_BYTES = 1_600_000


def write_report(by_section: Mapping[str, Findings], viewer: Callable[[int], str], folder: Path) -> None:
    """Fill an empty scratch folder from `output_folder`. `viewer` gives the viewer's HTML within so many bytes."""
    results = Results(by_section)
    sections, pilot_mark = list(sections_of(results)), results.facts["pilot_mark"]
    figures = [element for section in sections for element in section.elements if isinstance(element, Figure)]
    jobs = [partial(save_drawing, figure.draw, folder / "figures" / figure.stem, pilot_mark) for figure in figures]
    with started(jobs, workers_for(len(results.fixations))) as finished:
        for name, table in results.tables.items():
            write_table(table.assign(pilot=bool(pilot_mark)), folder / f"{name}.csv")
        methods = "\n".join(f"{title}\n\n{text}\n" for title, text in methods_text(results).items())
        _write_text(folder / "methods.txt", methods)
        _write_text(folder / "provenance.json", json.dumps(results.facts["provenance"], indent=2) + "\n")
        drawn = dict(zip((figure.stem for figure in figures), track(finished, "Drawing", len(jobs)), strict=True))
    before, _, after = _page(results, sections, drawn, folder).partition("<!--viewer-->")
    room_bytes = _PAGE_BYTES - len(before.encode()) - len(after.encode())
    if len((fragment := viewer(VIEWER_BYTES)).encode()) > room_bytes:
        fragment = viewer(max(room_bytes, VIEWER_BYTES // 4))
    _write_text(folder / "report.html", before + fragment + after)


def _page(results: Results, sections: list[Section], drawn: dict[str, Drawn], folder: Path) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["pluralize"] = pluralize
    return environment.get_template("report.html").render(
        headline=headline(results),
        pilot_mark=results.facts["pilot_mark"],
        sections=sections,
        drawn=drawn,
        tables=results.tables,
        embedded=_embedded({name: folder / f"{name}.csv" for name in results.tables}, sections),
    )


def _embedded(paths: dict[str, Path], sections: list[Section]) -> dict[str, str]:
    """Tables in Base64: each numbered figure's own, and then the others, the smallest first, while there is room."""
    shown = [element for section in sections for element in section.elements if isinstance(element, Figure | Table)]
    needed = {one.files[0] for one in shown if isinstance(one, Figure) and one.name.startswith("figure")}
    linked = {name for one in shown for name in one.files}
    sizes = {name: path.stat().st_size for name, path in paths.items()}
    embedded, room_bytes = {}, _EMBEDDED_BYTES
    for name in sorted(paths, key=lambda name: (name not in needed, name not in linked, sizes[name])):
        if name in needed or sizes[name] <= room_bytes:
            room_bytes -= sizes[name]
            embedded[name] = base64.b64encode(paths[name].read_bytes()).decode()
    return embedded


def _write_text(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", newline="\n")

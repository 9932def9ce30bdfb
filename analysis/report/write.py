"""Writing findings to a folder: tables, figures, methods text, provenance, and a page that needs nothing else."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from sketchgaze.analysis.findings import Findings
from sketchgaze.analysis.report.contents import sections_of
from sketchgaze.analysis.report.elements import Figure
from sketchgaze.analysis.report.figures.canvas import save_drawing
from sketchgaze.analysis.report.methods import methods_text
from sketchgaze.analysis.report.page import page_html
from sketchgaze.analysis.report.results import Results
from sketchgaze.analysis.workers import started
from sketchgaze.progress import track
from sketchgaze.tables import write_table

VIEWER_BYTES = 17_000_000


def write_report(
    by_section: Mapping[str, Findings],
    viewer: Callable[[int], str],
    folder: Path,
    title: str | None = None,
    workers: int = 1,
) -> None:
    """Fill an empty scratch folder from `output_folder`. `viewer` gives the viewer's HTML within so many bytes."""
    results = Results(by_section)
    sections, pilot_mark = list(sections_of(results)), results.facts["pilot_mark"]
    figures = [element for section in sections for element in section.elements if isinstance(element, Figure)]
    jobs = [partial(save_drawing, figure.draw, folder / "figures" / figure.stem, pilot_mark) for figure in figures]
    with started(jobs, workers) as finished:
        for name, table in results.tables.items():
            write_table(table.assign(pilot=bool(pilot_mark)), folder / f"{name}.csv")
        methods = "\n".join(f"{title}\n\n{text}\n" for title, text in methods_text(results).items())
        _write_text(folder / "methods.txt", methods)
        _write_text(folder / "provenance.json", json.dumps(results.facts["provenance"], indent=2) + "\n")
        drawn = dict(zip((figure.stem for figure in figures), track(finished, "Drawing", len(jobs)), strict=True))
    page = page_html(results, title, sections, drawn, folder, lambda room_bytes: viewer(min(room_bytes, VIEWER_BYTES)))
    _write_text(folder / "report.html", page)


def _write_text(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", newline="\n")

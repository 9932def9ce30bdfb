"""Writing results to a folder: tables, figures, methods text, provenance and the page."""

import json
from functools import partial
from pathlib import Path

from sketchgaze.analysis.report.figures.plates import draw_plate, order_plates
from sketchgaze.analysis.report.methods import methods_text
from sketchgaze.analysis.report.page import page_html
from sketchgaze.analysis.report.pilots import pilot_mark
from sketchgaze.analysis.report.provenance import provenance
from sketchgaze.analysis.report.results import Results
from sketchgaze.analysis.report.sections import sections
from sketchgaze.analysis.workers import started, workers_for
from sketchgaze.progress import track
from sketchgaze.tables import write_table

_PAGE_BYTES = 24_500_000  # Many mail servers refuse more than 25 MB.
VIEWER_BYTES = 17_000_000


def write_report(results: Results, folder: Path) -> None:
    """`folder` is an empty scratch folder from `output_folder`."""
    mark, methods = pilot_mark(results.sources), methods_text(results)
    jobs = [partial(draw_plate, order, folder / "figures", mark) for order in order_plates(results)]
    with started(jobs, workers_for(len(results.fixations))) as finished:
        for name, table in results.findings.tables.items():
            write_table(table.assign(pilot=results.sources.pilot), folder / f"{name}.csv")
        origin = provenance(results)
        _write_text(folder / "methods.txt", "\n".join(f"{title}\n\n{text}\n" for title, text in methods))
        _write_text(folder / "provenance.json", json.dumps(origin, indent=2) + "\n")
        plates = list(track(finished, "Drawing", len(jobs)))
    before, after = page_html(results, sections(results, plates, methods, origin), folder)
    room_bytes = _PAGE_BYTES - len(before.encode()) - len(after.encode())
    if len((fragment := results.viewer(VIEWER_BYTES)).encode()) > room_bytes:
        fragment = results.viewer(max(room_bytes, VIEWER_BYTES // 4))
    _write_text(folder / "report.html", before + fragment + after)


def _write_text(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", newline="\n")

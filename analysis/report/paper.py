"""The values that the paper published. They are quoted, never computed, and shown only for its own protocols."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from sketchgaze.analysis.report.elements import Columns, Element, Table
from sketchgaze.analysis.report.results import Results
from sketchgaze.wording import hundredths, percent, span, whole

AUTHORS = "Sarvadevabhatla, Suresh and Babu (2017)"
CITATION = f"{AUTHORS}, Object category understanding via eye fixations on freehand sketches, arXiv:1703.06554"

COUNTS = {
    "primed": {"participants": 16, "stimuli": 283, "categories": 13},
    "unprimed": {"participants": 20, "stimuli": 3904, "categories": 160, "viewings": 4880, "fixations": 42_943},
}
# The rest are of the primed regime.
MEDIAN_RATE = {True: 0.372, False: 0.32}  # With durations, and without.
DURATION_D = 0.54
SIMILARITY = (0.57, 0.73)
PMAP_AT_LEAST = 0.61


def beside_the_paper(results: Results) -> Iterator[Element]:
    rows = [(level, *cells) for level in results.facts["papers_protocol"] for cells in _comparisons(results, level)]
    words: Columns = {results.by.capitalize(): lambda row: row.level, "Measure": lambda row: row.measure}
    numbers: Columns = {
        "This pilot" if results.facts["pilot_mark"] else "This study": lambda row: row.ours,
        "Paper (quoted)": lambda row: row.published,
    }
    note = (
        "These sessions had the paper's timings and stimulus area; their stimuli and participants may differ, and "
        "chance depends on the number of categories. These are the paper's own statistics, for replication. They can "
        f"be high without the effect, so no answer above rests on them. The last column is quoted from {CITATION}."
    )
    frame = pd.DataFrame(rows, columns=["level", "measure", "ours", "published"])
    yield Table("These results and the published ones", frame, words, numbers, note=note, open_rows=len(rows))


def _comparisons(results: Results, level: str) -> Iterator[tuple[str, str, str]]:
    protocol = results.facts["papers_protocol"][level]
    row: Any
    for row in results.rows("counts", level).itertuples():
        for name, value in COUNTS[protocol].items():
            yield name.capitalize(), whole(getattr(row, name)), whole(value)
    if protocol != "primed":
        return
    for row in results.rows("category_summary", level, model="paper", split="subject").itertuples():
        measure = f"Median category rate on seen stimuli, {'with' if row.durations else 'without'} durations"
        ours = f"{percent(row.median_rate)} (mean {percent(row.mean_rate)}, shuffled {percent(row.control_rate)})"
        yield measure, ours, f"{100 * MEDIAN_RATE[row.durations]:g}%"
    for row in results.rows("duration_effect", level, model="paper", split="subject").itertuples():
        ours = f"{hundredths(row.d_paired)} paired, {hundredths(row.d_pooled)} pooled"
        yield "Effect of durations, Cohen's d", ours, hundredths(DURATION_D)
    if len(similarity := results.rows("part_similarity", level)):
        ours = span(similarity["median_similarity"], hundredths)
        yield "Median part-sequence similarity, by category", ours, span(SIMILARITY, hundredths)
    if len(accuracy := results.rows("part_prediction", level, model="pmap", split="sequence")):
        yield (
            "PMAP accuracy on seen stimuli, by category",
            span(accuracy["accuracy"], percent),
            f"at least {PMAP_AT_LEAST:.0%}",
        )

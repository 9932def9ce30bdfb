"""What the page shows, in order. A new figure or table is one line in `CONTENTS`."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from sketchgaze.analysis.report import (
    comparison,
    covered,
    data_quality,
    paper,
    questions,
    summary,
    tables,
    where_and_when,
)
from sketchgaze.analysis.report.elements import Content, Element, Paragraphs, Table, figure_of, reasons
from sketchgaze.analysis.report.figures import category_maps, charts, confusion, gallery
from sketchgaze.analysis.report.methods import methods_text
from sketchgaze.analysis.report.results import Results
from sketchgaze.errors import as_flags


def _viewer(results: Results) -> Iterator[Element]:
    if len(results.fixations):
        yield Paragraphs([("", "Every stimulus and viewing, to play back and to check the detected fixations by eye.")])


def _notes(results: Results) -> Iterator[Element]:
    if results.notes:
        yield Paragraphs([("", as_flags(note)) for note in results.notes])
    if not results.compared:
        yield from comparison.left_out(results)


def _methods(results: Results) -> Iterator[Element]:
    yield Paragraphs([(f"{title}.", text) for title, text in methods_text(results).items()], "methods")


def _provenance(results: Results) -> Iterator[Element]:
    provenance = results.facts["provenance"]
    yield Paragraphs(
        [("", "The same inputs, settings and versions give the same tables. provenance.json holds all three.")]
    )
    settings = [
        (name.replace("_", " "), ", ".join(value) if isinstance(value, tuple) else str(value))
        for name, value in provenance["settings"].items()
        if value is not None
    ]
    settings.append(("versions", ", ".join(f"{name} {version}" for name, version in provenance["versions"].items())))
    rows = pd.DataFrame(settings, columns=["name", "value"])
    words, files = {"Setting": lambda row: row.name, "Value": lambda row: row.value}, ("provenance.json",)
    yield Table("Settings", rows, words, {}, files, open_rows=0)
    rows = pd.DataFrame(provenance["inputs"])
    words = {"Input": lambda row: row.kind, "Id": lambda row: row.id, "SHA-256": lambda row: row.sha256}
    yield Table("Inputs", rows, words, {}, files, open_rows=0)


# Each section by its id and title. One that has the id of an analysis ends with what that analysis left out.
CONTENTS: dict[tuple[str, str], list[Content]] = {
    ("summary", "Summary"): [summary.elements],
    ("comparison", "Comparison"): [comparison.elements, covered.of("compare")],
    ("where-and-when", "Where and when"): [where_and_when.elements],
    ("data", "Data quality"): [
        data_quality.flow,
        data_quality.exclusions,
        data_quality.tracking,
        tables.COUNTS,
        covered.tables,
    ],
    ("ioc", "Congruency"): [
        questions.in_full("ioc"),
        covered.of("ioc"),
        comparison.matched("ioc", "Congruency rises with the number of viewers.", ("ioc_summary",)),
        charts.congruency,
        tables.CONGRUENCY,
    ],
    ("maps", "Fixation maps"): [
        covered.of("maps"),
        category_maps.figures,
        gallery.figures,
        tables.hotspots,
        tables.DURATION_AND_COUNT,
    ],
    ("categories", "Category prediction"): [
        questions.in_full("categories"),
        covered.of("categories"),
        comparison.matched(
            "category_rate",
            "Rates rise with the viewings to train on, and fall with more categories.",
            ("category_summary",),
        ),
        charts.category_prediction,
        figure_of("category_confusion", "confusion", "Confusion between categories", confusion.confusion),
        tables.confusions,
        tables.CATEGORY_RATES,
        tables.DURATION_EFFECT,
        tables.regime_ablation,
    ],
    ("parts", "Parts"): [
        questions.in_full("parts"),
        covered.of("parts"),
        comparison.matched(
            "part_similarity",
            "Similarity and accuracy rise with the viewers of a stimulus, and only similarity is matched.",
            ("part_similarity", "part_prediction"),
        ),
        figure_of("part_similarity", "figure7", "Figure 7. Similarity of part sequences", charts.part_similarity),
        figure_of("part_prediction", "figure8", "Figure 8. Part prediction", charts.part_prediction),
        tables.PART_ACCURACY,
        tables.AREAS_OF_INTEREST,
        tables.PART_ASSIGNMENT,
        tables.contour_checks,
    ],
    ("paper", "Beside the paper"): [paper.beside_the_paper],
    ("viewer", "Scanpath viewer"): [_viewer],
    ("notes", "Notes"): [_notes],
    ("methods", "Methods text"): [_methods],
    ("provenance", "Provenance"): [_provenance],
}


class Section(NamedTuple):
    id: str
    title: str
    elements: list[Element]


def sections_of(results: Results) -> Iterator[Section]:
    """Those that have something to show."""
    for (name, title), contents in CONTENTS.items():
        elements = [element for content in contents for element in content(results)]
        elements = [element for element in elements if not (isinstance(element, Table) and element.rows.empty)]
        elements += reasons(questions.left_out(results, name))
        if elements:
            yield Section(name, title, elements)

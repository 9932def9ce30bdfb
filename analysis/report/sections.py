"""What the page says, in order."""

from dataclasses import replace
from typing import Any

from sketchgaze.analysis.findings import POOLED
from sketchgaze.analysis.report import listings
from sketchgaze.analysis.report.blocks import Block, Figure, Notes, Section, Table
from sketchgaze.analysis.report.figures.plates import undrawn
from sketchgaze.analysis.report.quality_section import quality_blocks
from sketchgaze.analysis.report.results import Results
from sketchgaze.analysis.report.summary import summary
from sketchgaze.wording import listed, sentence

_VIEWER = "Every stimulus and viewing, to play back and to check the detected fixations by eye."


def sections(
    results: Results, plates: list[Figure], methods: list[tuple[str, str]], provenance: dict[str, Any]
) -> list[Section]:
    def figures(*topics: str) -> list[Block]:
        """Of a topic with a figure for each regime, all but the first are folded away."""
        by_topic = ([plate for plate in plates if plate.topic == topic] for topic in topics)
        return [replace(plate, folded=place > 0) for some in by_topic for place, plate in enumerate(some)]

    notes = [("", note) for note in (*results.findings.notes, *undrawn(results))]
    content = {
        "data": [*quality_blocks(results), *listings.counts(results)],
        "ioc": [*figures("figure3-4", "figure3", "figure4"), *listings.congruency(results)],
        "maps": [*figures("figure5", "gallery"), *listings.maps(results)],
        "categories": [*figures("figure6", "confusion"), *listings.categories(results)],
        "parts": [*figures("figure7", "figure8"), *listings.parts(results)],
    }
    titles = {
        "data": "Data quality",
        "ioc": "Congruency",
        "maps": "Fixation maps",
        "categories": "Category prediction",
        "parts": "Parts",
    }
    found = [
        Section("summary", "Summary", summary(results)),
        *(Section(name, title, content[name] + _left_out(results, name)) for name, title in titles.items()),
        Section("viewer", "Scanpath viewer", [Notes([("", _VIEWER)])] if len(results.fixations) else []),
        Section("notes", "Notes", [Notes(notes)] if notes else []),
        Section("methods", "Methods text", [Notes([(f"{title}.", text) for title, text in methods], "methods")]),
        Section("provenance", "Provenance", _provenance(provenance)),
    ]
    return [section for section in found if section.blocks]


def _left_out(results: Results, stage: str) -> list[Block]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in results.stages[stage].left_out.items():
        if len(results.regimes) == 1:  # It is also the pool.
            name = name.removesuffix(f" ({results.regimes[0]})").removesuffix(f" ({POOLED})")
        if name not in by_reason.setdefault(reason, []):
            by_reason[reason].append(name)
    items = [(f"Left out: {listed(names)}.", sentence(reason)) for reason, names in by_reason.items()]
    return [Notes(items, "absent")] if items else []


def _provenance(provenance: dict[str, Any]) -> list[Block]:
    facts = [
        [name.replace("_", " "), ", ".join(value) if isinstance(value, tuple) else str(value)]
        for name, value in provenance["settings"].items()
        if value is not None
    ]
    versions = ", ".join(f"{name} {version}" for name, version in provenance["versions"].items())
    inputs = [[item["name"], item["sha256"]] for item in provenance["inputs"]]
    return [
        Notes([("", "The same inputs, settings and versions give the same tables. provenance.json holds all three.")]),
        Table("Settings", "", ["Setting", "Value"], [*facts, ["versions", versions]], 2, folded=True),
        Table("Inputs", "", ["Input", "SHA-256"], inputs, 2, folded=True),
    ]

"""What a person should check: faulty contours, part names that look alike, and fixations that go unused."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from itertools import combinations

import pandas as pd
from rapidfuzz.distance import OSA

from sketchgaze.analysis.findings import Findings
from sketchgaze.stimuli.catalogue import Stimulus
from sketchgaze.stimuli.contours import Contours
from sketchgaze.wording import some

# Shorter words that are one letter apart are mostly different things: hand and head, tail and nail.
_TYPO_FROM_LETTERS = 5
_MOST_NAMED = 8


def coverage_notes(assigned: pd.DataFrame, contours: Mapping[str, Contours]) -> list[str]:
    """What the part tables lack although the user may expect it there."""
    uncovered, notes = assigned["part_stage"] == "", list[str]()
    if uncovered.all():
        return notes
    if uncovered.any():
        note = (
            f"The part analyses leave out {uncovered.sum():,} of {len(assigned):,} fixations, in viewings with no part "
            "labels or contours to go by. Part sequences also leave out the fixations on no part "
            f"({(assigned['part_stage'] == 'none').sum():,}), which leaves {(assigned['part'] != '').sum():,}."
        )
        for column, units in (("category", "categories"), ("participant", "participants")):
            if lost := sorted(set(assigned[column].unique()) - set(assigned[column][~uncovered].unique())):
                note += f" No part result has these {units}: {some(lost, 'other', _MOST_NAMED)}."
        notes.append(note)
    if contours and (assigned["part_stage"] == "given").any():
        notes.append("The labels in the `part` column are used as given. To use the contours instead, delete it.")
    return notes


def contour_findings(
    assigned: pd.DataFrame, contours: Mapping[str, Contours], catalogue: Mapping[str, Stimulus]
) -> Findings:
    labelled = assigned.loc[assigned["part"] != "", ["category", "part"]].drop_duplicates()
    if not contours and labelled.empty:
        return Findings()
    # Repairs are routine in hand-drawn contours, so they come last. Without folders, the table is the same anywhere.
    rows = [
        (name, catalogue[name].category, problem.replace(f"{catalogue[name].path.parent}{os.sep}", ""))
        for repaired in (False, True)
        for name, found in contours.items()
        for problem in found.problems
        if (problem in found.repairs) == repaired
    ]
    problems = pd.DataFrame(rows, columns=["stimulus", "category", "problem"], dtype=str)
    repairs = sum(len(found.repairs) for found in contours.values())
    drawn = {(catalogue[name].category, part.label) for name, found in contours.items() for part in found.parts}
    similar = similar_names(drawn | set(labelled.itertuples(index=False, name=None)))
    tables = {"contour_problems": problems, "similar_part_names": similar}
    notes = [
        f"The part names '{row.part}' ({row.category}) and '{row.other_part}' ({row.other_category}) look alike, and "
        "are kept apart. If they mean the same, rename one."
        for row in similar.itertuples()
    ]
    if len(problems):
        notes.append(
            f"Contours on {problems['stimulus'].nunique():,} of {len(contours):,} stimuli had faults: "
            f"{len(rows) - repairs:,} dropped or stretched, {repairs:,} repaired. contour_problems.csv lists each."
        )
    return Findings(tables, notes=notes)


def similar_names(named: Iterable[tuple[str, str]]) -> pd.DataFrame:
    """Pairs among (category, part) that differ only in spacing, accents, a plural or, within a category, a typo."""
    categories: dict[str, set[str]] = {}
    for category, part in named:
        categories.setdefault(part, set()).add(category)
    letters = {part: re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", part)) for part in categories}
    rows = []
    for part, other in combinations(sorted(categories), 2):
        short, long = sorted((letters[part], letters[other]), key=len)
        shared = sorted(categories[part] & categories[other])
        respelled = long in (short, f"{short}s", f"{short}es", re.sub("fe?$", "ves", short), re.sub("y$", "ies", short))
        mistyped = len(long) >= _TYPO_FROM_LETTERS and OSA.distance(short, long, score_cutoff=1) <= 1
        numbered = re.findall(r"\d+", short) != re.findall(r"\d+", long)
        if shared and (respelled or (mistyped and not numbered)):
            rows += [(category, part, category, other) for category in shared]
        elif respelled:
            rows.append((min(categories[part]), part, min(categories[other]), other))
    return pd.DataFrame(sorted(rows), columns=["category", "part", "other_category", "other_part"], dtype=str)

"""Everything that `analyze` reports on parts (§VIII–IX)."""

import os
from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from sketchgaze.analysis.dataset.fixation_table import included_fixations
from sketchgaze.analysis.findings import POOLED, Findings, for_each_regime
from sketchgaze.analysis.parts.aoi import (
    aoi_by_category,
    aoi_by_viewing,
    transitions_by_category,
    transitions_by_viewing,
)
from sketchgaze.analysis.parts.assign import REACH_DEG, assign_to_contours, contours_of, stage_counts
from sketchgaze.analysis.parts.encoding import labelled_categories, past_limits
from sketchgaze.analysis.parts.models.registry import HOW_TO_ADD_NEURAL, PART_MODELS, is_installed
from sketchgaze.analysis.parts.names import similar_names
from sketchgaze.analysis.parts.prediction_tables import prediction_findings
from sketchgaze.analysis.parts.similarity import MOST_PAIRS, RANDOM_SEQUENCES, similarity_summary
from sketchgaze.analysis.stats.resampling import RESAMPLES
from sketchgaze.analysis.workers import workers_for
from sketchgaze.stimuli.catalogue import Stimulus
from sketchgaze.stimuli.contours import Contours


def part_findings(
    fixations: pd.DataFrame,
    catalogue: Mapping[str, Stimulus],
    *,
    models: Collection[str] | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> Findings:
    """The part tables of a fixation table, which `assign_parts` may have been through already.

    `models` limits the prediction to those of `PART_MODELS` that it names. `workers` is the number of processes,
    by default one for each core on a large table; the result does not depend on it.
    """
    fixations = included_fixations(fixations)
    contours = contours_of(fixations, catalogue)
    assigned = fixations if "part_stage" in fixations else assign_to_contours(fixations, contours)
    findings = _contour_findings(assigned, contours, catalogue)
    findings.notes += _coverage_notes(assigned, contours)
    assigned = assigned[assigned["part_stage"] != ""]
    if (assigned["part"] == "").all():
        findings.left_out["parts"] = (
            "No fixation is on a part or within 1° of one."
            if len(assigned)
            else "No viewed stimulus has part contours, and the fixations have no part labels. Put LabelMe contours "
            "beside the images and name their folder with --stimuli, or fill the table's `part` column."
        )
        return findings

    wanted = [name for name in PART_MODELS if models is None or name in models]
    chosen = [name for name in wanted if is_installed(name)]
    if missing := [name for name in wanted if name not in chosen]:
        findings.left_out[f"part models {' and '.join(missing)}"] = f"JAX is missing. To add it, {HOW_TO_ADD_NEURAL}."
    findings.facts |= {"resamples": RESAMPLES, "part_reach_deg": REACH_DEG}
    findings.facts |= {"random_sequences": RANDOM_SEQUENCES, "most_pairs": MOST_PAIRS}
    workers = workers or workers_for(len(assigned))
    aoi, transitions = aoi_by_viewing(assigned, contours), transitions_by_viewing(assigned)
    findings.tables |= {"part_aoi_by_viewing": aoi, "part_transitions_by_viewing": transitions}

    def analyse(rows: pd.DataFrame) -> Findings:
        regimes = rows["regime"].unique()
        tables = {
            "part_assignment": stage_counts(rows),
            "part_aoi_by_category": aoi_by_category(aoi[aoi["regime"].isin(regimes)]),
            "part_transitions": transitions_by_category(transitions[transitions["regime"].isin(regimes)]),
        }
        return Findings.joined([Findings(tables), _sequence_findings(rows, chosen, seed, workers)])

    return Findings.joined([for_each_regime(assigned, analyse), findings])


def _sequence_findings(assigned: pd.DataFrame, models: Sequence[str], seed: int, workers: int) -> Findings:
    refused = past_limits(assigned)
    assigned = assigned[~assigned["category"].isin(list(refused))]
    categories = {names.category: data for names, data in labelled_categories(assigned, seed)}
    findings = prediction_findings(categories, models, seed, workers) if models else Findings()
    if refused:
        findings.left_out["part similarity and prediction"] = " ".join(refused.values())
    rows = [
        {"category": name} | similarity_summary(data) for name, data in categories.items() if len(data.gaze.starts) > 1
    ]
    if rows:
        findings.tables["part_similarity"] = pd.DataFrame(rows)
    if too_small := sorted(set(assigned["category"].unique()) - {row["category"] for row in rows}):
        findings.left_out["part similarity"] = f"A category needs two part sequences: {', '.join(too_small)}."
    if any(row["pairs_sampled"] for row in rows):
        findings.notes.append(
            f"Part similarity uses a seeded sample of {MOST_PAIRS:,} ordered pairs in categories that have more."
        )
    return findings


def _coverage_notes(assigned: pd.DataFrame, contours: Mapping[str, Contours]) -> list[str]:
    """What the part tables lack although the user may expect it there."""
    uncovered, notes = assigned["part_stage"] == "", list[str]()
    if uncovered.all():
        return notes
    blank = set(assigned["participant"].unique()) - set(assigned["participant"][~uncovered].unique())
    if uncovered.any():
        notes.append(
            f"The part analyses leave out {uncovered.sum():,} of {len(assigned):,} fixations, in viewings with no part "
            "labels or contours to go by"
            + (f", and with them {len(blank):,} of the participants, such as {min(blank)!r}." if blank else ".")
        )
    if contours and (assigned["part_stage"] == "given").any():
        notes.append("The labels in the `part` column are used as given. To use the contours instead, delete it.")
    return notes


def _contour_findings(
    assigned: pd.DataFrame, contours: Mapping[str, Contours], catalogue: Mapping[str, Stimulus]
) -> Findings:
    """What a person should check in the contours and the names."""
    labelled = assigned.loc[assigned["part"] != "", ["category", "part"]].drop_duplicates()
    if not contours and labelled.empty:
        return Findings()
    problems = pd.DataFrame(
        [
            # Without the folder, so that the table is the same wherever the study lies.
            (name, catalogue[name].category, problem.replace(f"{catalogue[name].path.parent}{os.sep}", ""))
            for name, found in contours.items()
            for problem in found.problems
        ],
        columns=["stimulus", "category", "problem"],
        dtype=str,
    )
    # A repair is routine in hand-drawn contours, and must not bury what changes a part.
    repaired = pd.Series([each in found.repairs for found in contours.values() for each in found.problems], dtype=bool)
    problems = pd.concat([problems[~repaired], problems[repaired]], ignore_index=True)
    drawn = {(catalogue[name].category, part.label) for name, found in contours.items() for part in found.parts}
    similar = similar_names(drawn | set(labelled.itertuples(index=False, name=None)))
    tables = {"contour_problems": problems, "similar_part_names": similar}
    for table in tables.values():
        table.insert(0, "regime", POOLED)
    notes = [
        f"The part names '{row.part}' ({row.category}) and '{row.other_part}' ({row.other_category}) look alike, and "
        "are kept apart. If they mean the same, rename one."
        for row in similar.itertuples()
    ]
    if len(problems):
        notes.append(
            f"Contours on {problems['stimulus'].nunique():,} of {len(contours):,} stimuli had faults: "
            f"{(~repaired).sum():,} dropped or stretched, {repaired.sum():,} repaired. contour_problems.csv lists each."
        )
    return Findings(tables, notes=notes)

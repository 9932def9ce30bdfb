"""Everything that `analyze` reports on parts (§VIII–IX)."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

import pandas as pd

from sketchgaze.analysis.dataset.fixation_table import included_fixations
from sketchgaze.analysis.dataset.viewings import VIEWING
from sketchgaze.analysis.findings import POOLED, Findings, Pending, check_variable, start_each_level
from sketchgaze.analysis.parts.aoi import (
    aoi_by_category,
    aoi_by_viewing,
    transitions_by_category,
    transitions_by_viewing,
)
from sketchgaze.analysis.parts.assign import REACH_DEG, assign_to_contours, stage_counts
from sketchgaze.analysis.parts.checks import contour_findings, coverage_notes
from sketchgaze.analysis.parts.evaluation import queue_prediction
from sketchgaze.analysis.parts.fixations import Labelled, labelled_categories, past_limits
from sketchgaze.analysis.parts.models.registry import HOW_TO_ADD_NEURAL, PART_MODELS, is_installed
from sketchgaze.analysis.parts.similarity import MOST_PAIRS, RANDOM_SEQUENCES, similarity_summary
from sketchgaze.analysis.stats.holm import holm
from sketchgaze.analysis.workers import Pool, one_thread, workers_for
from sketchgaze.stimuli.catalogue import Stimulus
from sketchgaze.stimuli.contours import contours_of

_NO_PARTS = (
    "No viewed stimulus has part contours, and the fixations have no part labels. Put LabelMe contours beside the "
    "images and name their folder with `stimuli=`, or fill the table's `part` column."
)


def part_findings(
    fixations: pd.DataFrame,
    catalogue: Mapping[str, Stimulus],
    *,
    by: str = "regime",
    models: Collection[str] | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> Findings:
    """Dwell on parts, transitions between them, the similarity of part sequences, and how well gaze predicts parts.

    `fixations` is a fixation table with a column `px_per_degree`, perhaps from `assign_parts`. `catalogue` has its
    stimuli's contours, or is empty if the table has a column `part`. Results are for each level of the variable `by`,
    and for `all`. `models` names the part models to run, by default all, and `seed` seeds every random draw. `workers`
    is the number of processes, by default up to four on a large table; the result does not depend on it.
    """
    with Pool(workers or workers_for(len(fixations))) as pool:
        pending = queue_parts(fixations, catalogue, pool, by=by, models=models, seed=seed)
        pool.start()
        return pending()


def queue_parts(
    fixations: pd.DataFrame,
    catalogue: Mapping[str, Stimulus],
    pool: Pool,
    *,
    by: str = "regime",
    models: Collection[str] | None = None,
    seed: int = 0,
) -> Pending:
    """Add the work of `part_findings` to `pool`, for every level."""
    fixations = included_fixations(fixations)
    check_variable(fixations, by)
    contours = contours_of(fixations["stimulus"].unique(), catalogue)
    assigned = fixations if "part_stage" in fixations else assign_to_contours(fixations, contours)
    found = contour_findings(assigned, contours, catalogue).keyed({by: POOLED})
    found.notes += coverage_notes(assigned, contours)
    assigned = assigned[assigned["part_stage"] != ""]
    if (assigned["part"] == "").all():
        found.left_out["parts"] = "No fixation is on a part or within 1° of one." if len(assigned) else _NO_PARTS
        return lambda: found

    wanted = [name for name in PART_MODELS if models is None or name in models]
    chosen = [name for name in wanted if is_installed(name)]
    if missing := [name for name in wanted if name not in chosen]:
        found.left_out[f"part models {' and '.join(missing)}"] = f"JAX is missing. To add it, {HOW_TO_ADD_NEURAL}."
    found.facts |= {"part_reach_deg": REACH_DEG}
    keys = list(dict.fromkeys([by, "participant", "stimulus", "category", *VIEWING, "viewing"]))
    aoi, transitions = aoi_by_viewing(assigned, keys, contours), transitions_by_viewing(assigned, keys)
    found.tables["part_aoi_by_viewing"] = aoi.drop(columns="viewing")
    found.tables["part_transitions_by_viewing"] = transitions.drop(columns="viewing")

    def start(rows: pd.DataFrame) -> Pending:
        sequences = _queue_sequences(rows, chosen, seed, pool)
        tables = {
            "part_assignment": stage_counts(rows),
            "part_aoi_by_category": aoi_by_category(aoi[aoi["viewing"].isin(rows["viewing"])]),
            "part_transitions": transitions_by_category(transitions[transitions["viewing"].isin(rows["viewing"])]),
        }
        return lambda: Findings.joined([Findings(tables), sequences()])

    levels = start_each_level(assigned, by, start)
    return lambda: Findings.joined([levels(), found])


def _queue_sequences(assigned: pd.DataFrame, models: Sequence[str], seed: int, pool: Pool) -> Pending:
    found, refused = Findings(), past_limits(assigned)
    assigned = assigned[~assigned["category"].isin(list(refused))]
    categories = {names.category: data for names, data in labelled_categories(assigned, seed)}
    predicted = queue_prediction(categories, models, pool) if models else Findings
    if refused:
        found.left_out["part similarity and prediction"] = " ".join(refused.values())
    comparable = [name for name, data in categories.items() if data.fixations.viewer.max() > 0]
    if too_small := ", ".join(sorted(set(assigned["category"].unique()) - set(comparable))):
        found.left_out["part similarity"] = f"A category needs part sequences of two people or stimuli: {too_small}."
    rows = pool.add([partial(_similarity_row, name, categories[name]) for name in comparable])
    return lambda: Findings.joined([predicted(), found, _similarity_findings(pd.DataFrame(list(rows)))])


def _similarity_row(category: str, data: Labelled) -> dict[str, object]:
    with one_thread():
        return {"category": category, **similarity_summary(data)}


def _similarity_findings(table: pd.DataFrame) -> Findings:
    found = Findings()
    if len(table):
        found.tables["part_similarity"] = table.assign(p_order_adjusted=holm(table["p_order"]))
        found.facts |= {"random_sequences": RANDOM_SEQUENCES, "most_pairs": MOST_PAIRS}
        if table["pairs_sampled"].any():
            found.notes.append(
                f"Part similarity uses a seeded sample of {MOST_PAIRS:,} ordered pairs in categories that have more."
            )
    return found

"""From sessions or fixation tables to every table and figure, and the report that presents them."""

import inspect
import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import pandas as pd

from sketchgaze.analysis.categories.analysis import CATEGORY_MODELS, category_findings
from sketchgaze.analysis.dataset.cohorts import Source
from sketchgaze.analysis.dataset.fixation_table import countable
from sketchgaze.analysis.dataset.load import Dataset, load_sources
from sketchgaze.analysis.dataset.people import SamePerson
from sketchgaze.analysis.events.quality import quality_tables
from sketchgaze.analysis.findings import Findings
from sketchgaze.analysis.maps.category_maps import map_findings
from sketchgaze.analysis.maps.congruency import ioc_findings
from sketchgaze.analysis.parts.analysis import part_findings
from sketchgaze.analysis.parts.assign import assign_parts
from sketchgaze.analysis.parts.models.registry import PART_MODELS
from sketchgaze.analysis.report.results import Results, Settings
from sketchgaze.analysis.report.viewer.build import viewer_html
from sketchgaze.analysis.report.write import VIEWER_BYTES, write_report
from sketchgaze.analysis.workers import started, workers_for
from sketchgaze.errors import InputError, check_choice
from sketchgaze.files import output_folder
from sketchgaze.progress import track
from sketchgaze.stimuli.thumbnails import Thumbnails

ANALYSES: dict[str, Callable[..., Findings]] = {
    "maps": map_findings,
    "ioc": ioc_findings,
    "categories": category_findings,
    "parts": part_findings,
}
"""Each is given the fixations, and any that it names of the options in `_analyses`."""
MODELS = tuple(dict.fromkeys((*CATEGORY_MODELS, *PART_MODELS)))


def analyze(
    sources: Source | Sequence[Source],
    out: Path | str,
    *,
    only: str | Sequence[str] | None = None,
    models: str | Sequence[str] | None = None,
    px_per_degree: float | None = None,
    stimuli: Path | str | None = None,
    sigma_deg: float = 1.0,
    keep_first_fixation: bool = False,
    keep_repeats: bool = False,
    same_person: SamePerson | None = None,
    seed: int = 0,
) -> Findings:
    """Write `report.html`, the tables, the figures, the methods text and the provenance to the folder `out`.

    A source is a study folder, a session file or a fixation table. `only` names some of `ANALYSES` and `models` some
    of `MODELS`, as a list or separated by commas. What the data cannot support is in the result's `left_out`.
    """
    if not (math.isfinite(sigma_deg) and 0.05 <= sigma_deg <= 20):
        raise InputError(f"--sigma-deg is {sigma_deg:g}. Give the Gaussian's SD in degrees, from 0.05 to 20.")
    if not 0 <= seed < 2**32:
        raise InputError(f"--seed is {seed}. Give a whole number from 0 to {2**32 - 1}.")
    settings = Settings(
        analyses=_chosen("--only", only, tuple(ANALYSES)),
        models=_chosen("--models", models, MODELS),
        px_per_degree=px_per_degree,
        sigma_deg=sigma_deg,
        keep_first_fixation=keep_first_fixation,
        keep_repeats=keep_repeats,
        same_person=same_person,
        seed=seed,
    )
    with output_folder(Path(out), "analysis") as folder:
        loaded = load_sources(
            sources,
            px_per_degree=px_per_degree,
            stimuli=stimuli,
            keep_first_fixation=keep_first_fixation,
            keep_repeats=keep_repeats,
            same_person=same_person,
        )
        results = _run(loaded, settings)
        write_report(results, folder)
    return results.findings


def _chosen(flag: str, given: str | Sequence[str] | None, known: tuple[str, ...]) -> tuple[str, ...]:
    if given is None:
        return known
    names = [name.strip().lower() for name in (given.split(",") if isinstance(given, str) else given) if name.strip()]
    for name in names or [""]:
        check_choice(flag, name, known)
    return tuple(name for name in known if name in names)


def _run(sources: Dataset, settings: Settings) -> Results:
    fixations = countable(sources.fixations)
    fixations, found, viewer = _analyses(sources, fixations, settings) if len(fixations) else (fixations, {}, _nothing)
    stages = {
        name: found.get(name) or Findings(left_out={name: _why_not(name, settings, sources)}) for name in ANALYSES
    }
    for name, known in (("categories", CATEGORY_MODELS), ("parts", PART_MODELS)):
        if stages[name].tables and (skipped := ", ".join(model for model in known if model not in settings.models)):
            stages[name].left_out[f"{name} by {skipped}"] = f"not asked for (--models {','.join(settings.models)})"
    return Results(sources, settings, fixations, {"data": _data_findings(sources, fixations)} | stages, viewer)


def _analyses(
    sources: Dataset, fixations: pd.DataFrame, settings: Settings
) -> tuple[pd.DataFrame, dict[str, Findings], Callable[[int], str]]:
    """The fixations with their parts, what was asked for, and the viewer.

    Whatever needs images or contours stays in this process, so that each is read once, while the workers do the rest.
    """
    catalogue, workers = sources.catalogue, workers_for(len(fixations))
    images = Thumbnails(catalogue, set(fixations["stimulus"].unique()))
    options = {"catalogue": catalogue, "images": images, "workers": workers}
    options |= {"models": settings.models, "sigma_deg": settings.sigma_deg, "seed": settings.seed}
    jobs = {name: _with_options(ANALYSES[name], options) for name in settings.analyses}
    elsewhere = [name for name, job in jobs.items() if "catalogue" not in job.keywords]
    with started([partial(jobs.pop(name), fixations) for name in elsewhere], workers) as finished:
        if "parts" in jobs:
            fixations = assign_parts(fixations, catalogue)
        viewer = cache(partial(viewer_html, sources, fixations, images, settings.sigma_deg))
        viewer(VIEWER_BYTES)  # Now, since every later stage keeps all cores busy.
        found = {name: job(fixations) for name, job in jobs.items()}
        # Without workers, each analysis shows its own progress.
        rest = track(finished, "Other analyses", len(elsewhere)) if workers > 1 else finished
        return fixations, found | dict(zip(elsewhere, rest, strict=True)), viewer


def _with_options(analysis: Callable[..., Findings], options: dict[str, object]) -> partial[Findings]:
    named = inspect.signature(analysis).parameters
    return partial(analysis, **{name: value for name, value in options.items() if name in named})


def _nothing(budget_bytes: int) -> str:
    return ""


def _data_findings(sources: Dataset, fixations: pd.DataFrame) -> Findings:
    excluded = sources.fixations[sources.fixations["excluded"] != ""]
    by_reason = excluded.groupby(["regime", "excluded"], as_index=False).agg(
        participants=("participant", "nunique"), fixations=("participant", "size")
    )
    tables = {
        "fixations_used": fixations.drop(columns="viewing"),
        "fixations_excluded": excluded,
        "fixations_excluded_by_reason": by_reason,
        "exclusions": sources.exclusions,
    }
    if not sources.sessions:
        reason = "a fixation table holds no samples or calibrations to measure"
        return Findings(tables, left_out={"tracking quality": reason}, notes=sources.notes)
    return Findings(tables | quality_tables(sources.sessions).tables, notes=sources.notes)


def _why_not(analysis: str, settings: Settings, sources: Dataset) -> str:
    if analysis not in settings.analyses:
        return f"not asked for (--only {','.join(settings.analyses)})"
    if sources.fixations.empty:
        return "the data holds no fixation on any stimulus"
    return f"every one of the {len(sources.fixations):,} fixations is excluded, for the reasons under Data quality"

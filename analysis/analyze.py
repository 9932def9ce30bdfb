"""From sessions or fixation tables to every table and figure, and the report that presents them."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from sketchgaze.analysis.categories.analysis import CATEGORY_MODELS, category_findings
from sketchgaze.analysis.compare.analysis import queue_comparison
from sketchgaze.analysis.compare.contrasts import Question, question_for
from sketchgaze.analysis.coverage import coverage_findings
from sketchgaze.analysis.dataset.cohorts import Source
from sketchgaze.analysis.dataset.fixation_table import countable
from sketchgaze.analysis.dataset.load import Dataset, SourceOptions, load_sources
from sketchgaze.analysis.description import describe, pilot_mark
from sketchgaze.analysis.findings import Findings, Pending, check_sigma_and_seed
from sketchgaze.analysis.maps.category_maps import map_findings
from sketchgaze.analysis.maps.congruency import ioc_findings
from sketchgaze.analysis.parts.analysis import queue_parts
from sketchgaze.analysis.parts.assign import assign_parts
from sketchgaze.analysis.parts.models.registry import PART_MODELS
from sketchgaze.analysis.report.viewer.build import viewer_html
from sketchgaze.analysis.report.write import VIEWER_BYTES, write_report
from sketchgaze.analysis.workers import Pool, started, workers_for
from sketchgaze.errors import InputError, check_choice
from sketchgaze.files import output_folder
from sketchgaze.progress import track
from sketchgaze.stimuli.thumbnails import Thumbnails

ANALYSES: dict[str, Callable[..., Any]] = {
    "compare": queue_comparison,
    "maps": map_findings,
    "ioc": ioc_findings,
    "categories": category_findings,
    "parts": queue_parts,
}
"""Each is given the fixations, and any that it names of the options in `_start`.

It returns `Findings` or, if it names the `pool` to share its work out, `Pending` ones.
"""
MODELS = tuple(dict.fromkeys((*CATEGORY_MODELS, *PART_MODELS)))


@dataclass(frozen=True)
class Settings:
    analyses: tuple[str, ...]
    models: tuple[str, ...]
    question: Question
    sigma_deg: float
    seed: int


def analyze(
    sources: Source | Sequence[Source],
    out: Path | str,
    *,
    only: str | Sequence[str] | None = None,
    models: str | Sequence[str] | None = None,
    compare: str | Sequence[str] | None = None,
    reference: str | None = None,
    between_stimuli: bool = False,
    sigma_deg: float = 1.0,
    seed: int = 0,
    title: str | None = None,
    **options: Unpack[SourceOptions],
) -> Findings:
    """Run the analyses, and write `report.html`, the tables, the figures, the methods text and the provenance.

    Args:
        sources: Study folders, session files, folders of these, and fixation tables as files or DataFrames.
        out: The folder for the results. An earlier result there is replaced whole, and other files are left alone.
        only: Some of `compare`, `maps`, `ioc`, `categories` and `parts`, as a list or with commas. By default, all.
        models: Some of the prediction models, given likewise. By default, all that are installed.
        compare: The variable whose levels are compared, or several. By default, `regime` and `condition`.
        reference: The level that the others are compared with. By default, the first in alphabetical order.
        between_stimuli: That variable describes the stimuli, so levels that share none are compared as two sets.
        sigma_deg: The SD of each fixation's Gaussian in degrees, from 0.05 to 20.
        seed: Seeds every split, baseline and interval.
        title: The study's name, as the heading of the report. By default, it is named after its regimes.
        **options: How the sources are read, and what was decided after recording. See `SourceOptions`.

    Returns:
        Every table by its file's name, the category maps, and why anything was left out.
    """
    check_sigma_and_seed(sigma_deg, seed)
    has_models = models is not None
    analyses, models = _chosen("`only=`", only, tuple(ANALYSES)), _chosen("`models=`", models, MODELS)
    if (compare or reference) and "compare" not in analyses:
        given = "`compare=` names a variable" if compare else "`reference=` names a level"
        raise InputError(f"{given}, but `only=` leaves the comparison out. Add compare to it.")
    if between_stimuli and "compare" not in analyses:
        raise InputError(
            "`between_stimuli=True` is for the comparison, but `only=` leaves that out. Add compare to it."
        )
    predicts = bool({"categories", "parts"} & set(analyses))
    if has_models and not predicts:
        raise InputError("`models=` is for categories and parts, but `only=` leaves both out. Add one to it.")
    with output_folder(Path(out), "analysis") as folder:
        dataset = load_sources(sources, **options)
        question = question_for(dataset, compare, reference, between_stimuli, "`compare=`")
        workers = workers_for(len(dataset.fixations), predicts)
        by_section, viewer = _run(dataset, Settings(analyses, models, question, sigma_deg, seed), options, workers)
        write_report(by_section, viewer, folder, title, workers)
    return Findings.joined(by_section.values())


def _chosen(parameter: str, given: str | Sequence[str] | None, known: tuple[str, ...]) -> tuple[str, ...]:
    if given is None:
        return known
    names = [name.strip().lower() for name in (given.split(",") if isinstance(given, str) else given) if name.strip()]
    for name in names or [""]:
        check_choice(parameter, name, known)
    return tuple(name for name in known if name in names)


def _run(
    dataset: Dataset, settings: Settings, options: SourceOptions, workers: int
) -> tuple[dict[str, Findings], Callable[[int], str]]:
    fixations = countable(dataset.fixations)
    with Pool(workers) as pool:
        fixations, finish, viewer = (
            _start(dataset, fixations, settings, pool) if len(fixations) else (fixations, dict, _nothing)
        )
        data = describe(dataset, fixations, "regime", _stated(settings, options, dataset))
        found = finish()
    stages = {
        name: found.get(name) or Findings(left_out={name: _why_not(name, settings, dataset)}) for name in ANALYSES
    }
    for name, known in (("categories", CATEGORY_MODELS), ("parts", PART_MODELS)):
        if stages[name].tables and (skipped := ", ".join(model for model in known if model not in settings.models)):
            stages[name].left_out[f"{name} by {skipped}"] = f"not asked for (`models={','.join(settings.models)!r}`)"
    stages["coverage"] = coverage_findings(dataset, fixations, Findings.joined(stages.values()), settings.question)
    return {"data": data} | stages, viewer


def _stated(settings: Settings, options: SourceOptions, dataset: Dataset) -> dict[str, object]:
    """What the report may state of the call: no path, and of `same_person`, which names files, only its use."""
    switches = ("keep_first_fixation", "drop_first_fixation", "keep_repeats", "same_person")
    return {
        **{name: value for name, value in vars(settings).items() if name != "question"},
        **asdict(settings.question),
        **{name: options.get(name) for name in ("px_per_degree", "threshold_deg_s")},
        **{name: bool(options.get(name)) for name in switches},
        "window": "{:g} to {:g} ms".format(*dataset.window) if options.get("window") else None,
        "exclude": dict(options.get("exclude") or {}),
        "exclusion": dict(options.get("exclusion") or {}),
    }


def _start(
    dataset: Dataset, fixations: pd.DataFrame, settings: Settings, pool: Pool
) -> tuple[pd.DataFrame, Callable[[], dict[str, Findings]], Callable[[int], str]]:
    """The fixations with their parts, a call that waits for what was asked for, and the viewer.

    The workers get their jobs as early as possible. Whatever needs images, contours or samples is done here, so that
    no other process reads them too.
    """
    catalogue, options = dataset.catalogue, vars(settings) | {"dataset": dataset, "catalogue": dataset.catalogue}
    named = {name: inspect.signature(ANALYSES[name]).parameters.keys() for name in settings.analyses}
    shared = [name for name in named if "pool" in named[name]]
    here = [name for name in named if name not in shared and named[name] & {"catalogue", "dataset", "images"}]
    elsewhere = [name for name in named if name not in (*shared, *here)]

    def job(name: str, rows: pd.DataFrame, **more: object) -> Callable[[], Any]:
        given = {option: value for option, value in (options | more).items() if option in named[name]}
        return partial(ANALYSES[name], rows, **given)

    finished = pool.enter_context(started([job(name, fixations) for name in elsewhere], pool.workers))
    images = pool.enter_context(closing(Thumbnails(catalogue, set(fixations["stimulus"].unique()))))
    if named.keys() & {"parts", "compare"}:
        fixations = assign_parts(fixations, catalogue)
    pending: dict[str, Pending] = {name: job(name, fixations, pool=pool)() for name in shared}
    pool.start()
    images.wait()
    shown = dataset, fixations, images, settings.sigma_deg, pilot_mark(dataset)
    viewer = cache(partial(viewer_html, *shown, compared=settings.question.compare))
    viewer(VIEWER_BYTES)  # Now, while the workers are busy.
    found = {name: job(name, fixations, images=images)() for name in here}

    def finish() -> dict[str, Findings]:
        # Without workers, each analysis shows its own progress.
        rest = track(finished, "Other analyses", len(elsewhere)) if pool.workers > 1 else finished
        return found | {name: wait() for name, wait in pending.items()} | dict(zip(elsewhere, rest, strict=True))

    return fixations, finish, viewer


def _nothing(budget_bytes: int) -> str:
    return ""


def _why_not(analysis: str, settings: Settings, dataset: Dataset) -> str:
    if analysis not in settings.analyses:
        return f"not asked for (`only={','.join(settings.analyses)!r}`)"
    if dataset.fixations.empty:
        return "the data holds no fixation on any stimulus"
    return f"every one of the {len(dataset.fixations):,} fixations is excluded, for the reasons under Data quality"

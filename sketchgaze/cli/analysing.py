"""The commands that work on what has been recorded."""

import os
import re
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import sketchgaze as sg
from sketchgaze.cli import options
from sketchgaze.cli.options import text_option
from sketchgaze.errors import InputError, as_flags
from sketchgaze.files import refuse_existing
from sketchgaze.wording import pluralize


def status(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="A folder made by `plan` or `import`.")],
) -> None:
    """Show each participant's progress, quality and exclusions."""
    from sketchgaze.analysis import status as study_status

    print(study_status.describe_status(study_status.status(study)))


@options.takes_reading_options
def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Recordings or tables, or folders of them.")],
    out: Annotated[
        Path,
        text_option(
            "FOLDER|FILE",
            "A folder for the sessions, or SESSION.h5 for one recording, or FIXATIONS.csv for files without samples.",
        ),
    ],
    participant: Annotated[
        str | None, text_option("ID", "The participant's id. Default: taken from the file's name.")
    ] = None,
    participant_pattern: Annotated[
        str | None,
        text_option("REGEX", "A pattern that finds the participant's id in each file's path, such as (p[0-9]+)_."),
    ] = None,
    regime: Annotated[str | None, text_option("NAME", "The regime of all trials, such as primed.")] = None,
    stimuli: Annotated[Path | None, text_option("DIR", "The images that were shown, as <category>/<name>.png.")] = None,
    stimulus_rect: Annotated[
        str | None,
        text_option(
            "RECT",
            "Where the images were: LEFT,TOP,WIDTH,HEIGHT in px, WxH at the centre, screen, centred or fit.",
        ),
    ] = None,
    trials: Annotated[
        Path | None,
        text_option("TABLE.csv", "A table with each trial's stimulus, and any category, times, position or variables."),
    ] = None,
    onset_message: Annotated[
        str | None,
        text_option("REGEX", "The message that marks stimulus onset. (?P<stimulus>...) captures the stimulus's name."),
    ] = None,
    offset_message: Annotated[str | None, text_option("REGEX", "The message that marks stimulus offset.")] = None,
    keep_interrupted: Annotated[
        bool,
        typer.Option(
            "--keep-interrupted", help="Count trials that a message marks as aborted, or that lack an end message."
        ),
    ] = False,
    exclusion: options.Exclusion = None,
    overwrite: Annotated[
        bool,
        typer.Option(
            "--overwrite", help="In the --out folder, replace sessions that were imported from the same files."
        ),
    ] = False,
    **reading: Any,
) -> None:
    """Import recordings or fixation reports from other software.

    A recording with samples becomes a session file. Fixation reports become one fixation table.
    """
    from sketchgaze.analysis.formats.importers import inputs, summary

    chosen = sg.ImportOptions(
        participant=participant,
        participant_pattern=participant_pattern,
        regime=regime,
        stimuli=stimuli,
        stimulus_rect=stimulus_rect,
        trials=trials,
        onset_message=onset_message,
        offset_message=offset_message,
        keep_interrupted=keep_interrupted,
        exclusion=options.exclusion_limits(exclusion),
        **reading,
    )
    if out.is_dir() or not re.fullmatch(r"\.[A-Za-z]\w*", out.suffix):
        table = sg.import_recordings(files, out, chosen, overwrite=overwrite)
        print(as_flags(summary.describe_folder(table)))
        has_sessions = table["state"].isin(("imported", "replaced", "unchanged")).any()
        raise typer.Exit(int((table["state"] == "failed").any()) if has_sessions else 2)
    if overwrite:
        raise InputError("--overwrite acts on a folder of sessions. A single file is never overwritten.")
    if out.name.lower().endswith((".csv", ".csv.gz")):
        from sketchgaze.analysis.formats.importers.fixations import write_fixations

        print(f"{out}: {as_flags(summary.describe_fixations(write_fixations(files, out, chosen)))}")
        return
    from sketchgaze.analysis.formats.importers.importing import write_import

    file, *more = inputs.expanded(files)
    if more or file.is_dir():
        raise InputError(f"{out} can hold one recording. For several, give --out a folder, such as sessions.")
    print(f"{out}: {as_flags(summary.describe_session(write_import(file, out, chosen)))}")


@options.takes_reading_options
def detect(
    file: Annotated[Path, typer.Argument(help="Any file that `import` reads, or a session file.")],
    out: Annotated[
        Path,
        typer.Option(
            metavar="FIXATIONS.csv", help="The table to write. With NEW.h5, a copy of the session gets the new events."
        ),
    ],
    events: Annotated[
        str, typer.Option(metavar="KIND", help="The events to write: fixations, saccades or blinks.")
    ] = "fixations",
    threshold_deg_s: Annotated[
        float | None,
        typer.Option(metavar="N", help="A fixed velocity threshold in °/s. Default: adapted to the noise."),
    ] = None,
    min_fixation_ms: Annotated[
        float | None, typer.Option(metavar="N", help="The shortest fixation to keep. Default: 40.")
    ] = None,
    max_gap_ms: Annotated[
        float | None, typer.Option(metavar="N", help="The longest loss of tracking within a fixation. Default: 100.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result of this command.")] = False,
    **reading: Any,
) -> None:
    """Detect fixations, saccades or blinks in a recording."""
    found = sg.detect(
        file,
        out,
        sg.ImportOptions(**reading),
        events=events,
        overwrite=overwrite,
        threshold_deg_s=threshold_deg_s,
        min_fixation_ms=min_fixation_ms,
        max_gap_ms=max_gap_ms,
    )
    print(f"Wrote {pluralize(len(found), events.removesuffix('s'))} to {out}.")


@options.takes_source_options
def analyze(
    sources: options.Sources,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the report, tables and figures.")],
    only: Annotated[
        str | None,
        typer.Option(
            metavar="NAME,...", help="Run only these analyses: compare, maps, ioc (congruency), categories, parts."
        ),
    ] = None,
    models: Annotated[
        str | None,
        typer.Option(
            metavar="NAME,...",
            help="Run only these prediction models. Categories: paper, best. "
            "Parts: pmap, viterbi, dtw, rnn, lstm, random, majority, best.",
        ),
    ] = None,
    compare: Annotated[
        list[str] | None, text_option("VARIABLE", "Compare this variable's levels. Default: regime and condition.")
    ] = None,
    reference: Annotated[
        str | None, text_option("LEVEL", "Compare the other levels with this one. Default: the first alphabetically.")
    ] = None,
    between_stimuli: Annotated[
        bool,
        typer.Option("--between-stimuli", help="Compare levels even if they share no stimuli, as two sets of stimuli."),
    ] = False,
    window: Annotated[
        str | None, text_option("FROM_MS:TO_MS", "Analyse only this time after stimulus onset, such as 0:1000.")
    ] = None,
    sigma_deg: options.SigmaDeg = 1.0,
    seed: options.Seed = 0,
    title: Annotated[str | None, text_option("TEXT", "The study's name, as the heading of the report.")] = None,
    **reading: Any,
) -> None:
    """Analyse studies or tables, and write the report."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads would spin on the workers' cores.
    from sketchgaze.analysis.workers import importing_early

    with nullcontext() if only else importing_early():
        sg.analyze(
            sources,
            out,
            only=only,
            models=models,
            compare=compare or None,
            reference=reference,
            between_stimuli=between_stimuli,
            window=window,
            sigma_deg=sigma_deg,
            seed=seed,
            title=title,
            **reading,
        )
    print(out.resolve() / "report.html")


class Target(StrEnum):
    category = "category"
    parts = "parts"


def predict(
    target: Annotated[
        Target,
        typer.Argument(
            metavar="category|parts", help="What to predict: each viewing's category, or each fixation's part."
        ),
    ],
    train: Annotated[Path, typer.Option(metavar="SOURCE", help="The study, session or fixation table to learn from.")],
    on: Annotated[Path, typer.Option(metavar="SOURCE", help="The study, session or fixation table to predict.")],
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The table of predictions and probabilities.")],
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="The model. For category: best or paper. For parts: best, pmap, rnn or lstm."
        ),
    ] = "best",
    px_per_degree: options.PxPerDegree = None,
    stimuli: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For parts: a folder with the images and contours that a source lacks."),
    ] = None,
    pictures: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="For parts: the folder for coloured sketches and predicted contours. Default: FILE-sketches.",
        ),
    ] = None,
    sigma_deg: Annotated[
        float | None,
        typer.Option(
            metavar="N",
            min=0.05,
            max=20,
            help="For category: the SD of each fixation's Gaussian, in degrees. Default: 1.",
        ),
    ] = None,
    new_stimuli: Annotated[
        bool | None,
        typer.Option(
            "--new-stimuli/--seen-stimuli",
            help="For category: say whether the stimuli of --on were in training. This improves the probabilities.",
        ),
    ] = None,
    seed: options.Seed = 0,
    encoding: options.Encoding = None,
) -> None:
    """Predict categories or parts from gaze."""
    from sketchgaze.tables import write_table

    for_parts = {"--stimuli": stimuli, "--pictures": pictures}
    for_category = {"--sigma-deg": sigma_deg, "--new-stimuli or --seen-stimuli": new_stimuli}
    if stray := [
        flag for flag, value in (for_category if target == "parts" else for_parts).items() if value is not None
    ]:
        raise InputError(f"{stray[0]} does not apply to `predict {target}`. Leave it out.")
    refuse_existing(out)
    shared: dict[str, Any] = {"model": model, "px_per_degree": px_per_degree, "seed": seed, "encoding": encoding}
    if target == "category":
        table = sg.predict_category(train, on, sigma_deg=sigma_deg or 1.0, new_stimuli=new_stimuli, **shared)
    else:
        pictures = pictures or out.with_name(f"{Path(out.name.removesuffix('.gz')).stem}-sketches")
        table = sg.predict_parts(train, on, stimuli=stimuli, pictures=pictures, **shared)
    write_table(table, out)
    print(out.resolve())
    if pictures and pictures.is_dir():
        print(pictures.resolve())


def score(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A study folder, session file or fixation table.")],
    maps: Annotated[
        Path,
        typer.Option(metavar="DIR", help="The model's maps: gray images or .npy files, named after their stimuli."),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The table of scores for each stimulus.")],
    px_per_degree: options.PxPerDegree = None,
    sigma_deg: options.SigmaDeg = 1.0,
    durations: Annotated[bool, typer.Option(help="Weigh fixations by their duration in CC, SIM and KL.")] = True,
    encoding: options.Encoding = None,
) -> None:
    """Score a saliency model's maps against fixations.

    The scores are NSS, CC, SIM, KL, AUC and shuffled AUC.
    """
    from sketchgaze.analysis.findings import POOLED
    from sketchgaze.analysis.maps.scoring import METRICS, score_maps
    from sketchgaze.tables import write_table

    refuse_existing(out)
    table = score_maps(
        source, maps, px_per_degree=px_per_degree, sigma_deg=sigma_deg, durations=durations, encoding=encoding
    )
    write_table(table, out)
    scored = table.loc[table["regime"] == POOLED, list(METRICS)].dropna(how="all")
    means = ", ".join(f"{name} {mean:.3f}" for name, mean in scored.mean().dropna().items())
    print(f"Mean over {len(scored):,} stimuli{' (pilot data)' if table['pilot'].any() else ''}: {means}")
    print(out.resolve())


@options.takes_source_options
def export(
    sources: options.Sources,
    to: Annotated[
        str, typer.Option(metavar="csv|bids|maps", help="The format: tables, a BIDS data set, or fixation maps.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    sigma_deg: options.SigmaDeg = 1.0,
    eye: Annotated[
        str | None,
        typer.Option(metavar="left|right|cyclopean", help="For BIDS: the eye to state, if a session names none."),
    ] = None,
    **reading: Any,
) -> None:
    """Write samples, fixations and trials for other programs."""
    folder = sg.export(sources, to, out, sigma_deg=sigma_deg, eye=eye, **reading)
    print(folder.resolve())


COMMANDS = (status, import_, detect, analyze, predict, score, export)

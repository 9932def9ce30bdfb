"""Options that several commands share: the screen's geometry, how to read a recording, and the sources."""

import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sketchgaze.errors import InputError

if TYPE_CHECKING:
    from sketchgaze.analysis.dataset.load import SourceOptions
    from sketchgaze.analysis.formats.importers.options import ImportOptions
    from sketchgaze.stimuli.geometry import Geometry


def text_option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


RigFile = Annotated[Path | None, text_option("RIG.toml", "A rig file that states the screen and the distance.")]
ScreenPx = Annotated[str | None, text_option("WxH", "The screen's size in pixels, such as 1024x768.")]
ScreenMm = Annotated[str | None, text_option("WxH", "The screen's size in mm, such as 380x300.")]
DistanceMm = Annotated[float | None, text_option("N", "From the eye to the screen's centre.")]
Eye = Annotated[str | None, text_option("left|right", "The eye to use. Default: the one with less loss.")]
Column = Annotated[
    list[str] | None,
    text_option(
        "ROLE=NAME", "The file's column for time, x, y, pupil, participant, trial, stimulus, category or regime."
    ),
]
TimeUnit = Annotated[str | None, text_option("s|ms|us|ns", "The unit of the time column.")]
PositionUnit = Annotated[
    str | None,
    text_option("UNIT", "px, px-up, px-centre, fraction, or PsychoPy's pix, norm, height, cm or deg."),
]
BackwardTimes = Annotated[
    str | None, text_option("sort|restart", "Where time goes back: sort rows, or take it as a restart.")
]
Select = Annotated[str | None, text_option("NAME", "The recording to read, of a file that holds several.")]

Sources = Annotated[
    list[Path], typer.Argument(metavar="SOURCE...", help="Study folders, session files or fixation tables.")
]
PxPerDegree = Annotated[float | None, text_option("N", "Stimulus pixels in 1°, for a table that does not state it.")]
SigmaDeg = Annotated[float, typer.Option(metavar="N", help="The SD of each fixation's Gaussian, in degrees.")]
Exclusion = Annotated[list[str] | None, text_option("KEY=N", "An exclusion limit, such as max_trial_loss=0.8.")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="The same seed gives the same result.")]


def _source_options(
    px_per_degree: PxPerDegree = None,
    stimuli: Annotated[Path | None, text_option("DIR", "The images and contours, for a source that has none.")] = None,
    keep_first_fixation: Annotated[
        bool, typer.Option("--keep-first-fixation", help="Count the fixation in progress at stimulus onset, clipped.")
    ] = False,
    drop_first_fixation: Annotated[
        bool, typer.Option("--drop-first-fixation", help="In a table, take each viewing's first fixation to be that.")
    ] = False,
    keep_repeats: Annotated[
        bool, typer.Option("--keep-repeats", help="Count trials whose sketch the participant had already seen.")
    ] = False,
    same_person: Annotated[
        list[str] | None, text_option("A/ID=B/ID", "Ids of two sources that are one person; A=B joins all equal ids.")
    ] = None,
    exclude: Annotated[list[str] | None, text_option("ID=REASON", "Leave a participant out, and say why.")] = None,
    exclusion: Exclusion = None,
    threshold_deg_s: Annotated[float | None, text_option("N", "Detect fixations again, with this threshold.")] = None,
) -> "SourceOptions":
    return {
        "px_per_degree": px_per_degree,
        "stimuli": stimuli,
        "keep_first_fixation": keep_first_fixation,
        "drop_first_fixation": drop_first_fixation,
        "keep_repeats": keep_repeats,
        "same_person": same_person,
        "exclude": _pairs("--exclude", "ID=REASON, such as P03=drowsy", exclude),
        "exclusion": exclusion_limits(exclusion),
        "threshold_deg_s": threshold_deg_s,
    }


def takes_source_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` the flags of `SourceOptions`, which reach it as its `**reading`."""
    shared = inspect.signature(_source_options).parameters
    *own, _ = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def with_options(*positional: Any, **given: Any) -> None:
        reading = _source_options(**{name: given.pop(name) for name in shared if name in given})
        command(*positional, **given, **reading)

    with_options.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    return with_options


def geometry_of(
    rig: Path | None, screen_px: str | None, screen_mm: str | None, distance_mm: float | None
) -> "Geometry":
    """What the GEOMETRY options state. A single flag wins over the rig file."""
    from sketchgaze.analysis.formats.importers.screen import stated_geometry
    from sketchgaze.stimuli.geometry import Geometry

    given = stated_geometry(_sides(screen_px), _sides(screen_mm), distance_mm or 0)
    for flag, typed, taken, wanted in (
        ("--screen-px", screen_px, given.screen_px, "WIDTHxHEIGHT, each from 64 to 32768, such as 1024x768"),
        (
            "--screen-mm",
            screen_mm,
            given.screen_mm,
            "WIDTHxHEIGHT in mm (not cm), from 100 to 20000 wide, such as 380x300",
        ),
        ("--distance-mm", distance_mm, given.distance_mm, "millimetres, from 100 to 20000, such as 670"),
    ):
        if typed is not None and taken is None:
            raise InputError(f"{flag} takes {wanted}, not {typed!r}.")
    if rig is None:
        return given
    from sketchgaze.protocols.rig import load_rig

    return given.filled_from(Geometry.of(load_rig(rig).screen))


def import_options(geometry: "Geometry", column: list[str] | None = None, **fields: Any) -> "ImportOptions":
    """`fields` are those of `ImportOptions`, which are named as the options are."""
    from sketchgaze.analysis.formats.importers.options import ImportOptions

    roles = _pairs("--column", "ROLE=NAME, such as x=GazeX", column)
    columns = {role.removesuffix("_px").removesuffix("_ms"): name for role, name in roles.items()}
    return ImportOptions(geometry=geometry, columns=columns, **fields)


def exclusion_limits(given: list[str] | None) -> dict[str, float]:
    return _pairs("--exclusion", "KEY=NUMBER, such as max_trial_loss=0.8", given, float)


def _pairs(flag: str, form: str, given: list[str] | None, kind: type = str) -> dict[str, Any]:
    pairs = {}
    for pair in given or ():
        name, _, value = map(str.strip, pair.partition("="))
        try:
            pairs[name] = kind(value)
        except ValueError:
            value = ""
        if not value:
            raise InputError(f"{flag} takes {form}, not {pair!r}.")
    return pairs


def _sides(text: str | None) -> tuple[float, ...]:
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*[xX×]\s*(\d+(?:\.\d+)?)\s*", text or "")
    return tuple(map(float, match.groups())) if match else ()

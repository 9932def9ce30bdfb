"""Options that several commands share: the screen's geometry, how to read a recording, and the sources."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sketchgaze.errors import InputError

if TYPE_CHECKING:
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
Stimuli = Annotated[Path | None, text_option("DIR", "The images and contours, for a source that has none.")]
KeepFirstFixation = Annotated[
    bool, typer.Option("--keep-first-fixation", help="Count the fixation in progress at stimulus onset, clipped.")
]
KeepRepeats = Annotated[
    bool, typer.Option("--keep-repeats", help="Count trials whose sketch the participant had already seen.")
]
SamePerson = Annotated[
    list[str] | None, text_option("A/ID=B/ID", "Ids of two sources that are one person; A=B joins all equal ids.")
]
SigmaDeg = Annotated[float, typer.Option(metavar="N", help="The SD of each fixation's Gaussian, in degrees.")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="The same seed gives the same result.")]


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

    columns = {}
    for pair in column or ():
        role, _, name = pair.partition("=")
        if not name:
            raise InputError(f"--column takes ROLE=NAME, such as x=GazeX, not {pair!r}.")
        columns[role.strip().removesuffix("_px").removesuffix("_ms")] = name.strip()
    return ImportOptions(geometry=geometry, columns=columns, **fields)


def numbers_by_name(flag: str, pairs: list[str]) -> dict[str, float]:

    try:
        return {name.strip(): float(value) for name, value in (pair.split("=") for pair in pairs)}
    except ValueError:
        raise InputError(f"{flag} takes KEY=NUMBER, not {' '.join(pairs)!r}.") from None


def _sides(text: str | None) -> tuple[float, ...]:
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*[xX×]\s*(\d+(?:\.\d+)?)\s*", text or "")
    return tuple(map(float, match.groups())) if match else ()

"""Options that several commands share: the screen's geometry, how to read a recording, and the sources."""

import functools
import inspect
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sketchgaze.errors import InputError

if TYPE_CHECKING:
    from sketchgaze.analysis.dataset.load import SourceOptions
    from sketchgaze.stimuli.geometry import Geometry


def text_option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


Encoding = Annotated[str | None, text_option("NAME", "The encoding of text files that are not UTF-8, such as cp1252.")]
Sources = Annotated[
    list[Path],
    typer.Argument(metavar="SOURCE...", help="Studies, session files, folders of sessions, or fixation tables."),
]
PxPerDegree = Annotated[
    float | None, text_option("N", "The width of 1° in stimulus pixels. It overrides the source's.")
]
SigmaDeg = Annotated[float, typer.Option(metavar="N", help="The SD of each fixation's Gaussian, in degrees.")]
Exclusion = Annotated[
    list[str] | None, text_option("KEY=N", "Override a limit of [exclusion], as in max_trial_loss=0.8.")
]
Seed = Annotated[
    int, typer.Option(metavar="N", min=0, help="Seeds all random draws. The same seed gives the same result.")
]


def _source_options(
    px_per_degree: PxPerDegree = None,
    stimuli: Annotated[
        Path | None, text_option("DIR", "A folder of images and contours, for sources without their own.")
    ] = None,
    keep_first_fixation: Annotated[
        bool,
        typer.Option(
            "--keep-first-fixation", help="Count the fixation in progress at stimulus onset, from the onset on."
        ),
    ] = False,
    drop_first_fixation: Annotated[
        bool,
        typer.Option(
            "--drop-first-fixation",
            help="Exclude each viewing's first fixation, in a table that does not mark the one in progress at onset.",
        ),
    ] = False,
    keep_repeats: Annotated[
        bool, typer.Option("--keep-repeats", help="Count trials whose sketch the participant had already seen.")
    ] = False,
    same_person: Annotated[
        list[str] | None,
        text_option("A/ID=B/ID", "Treat ids in sources A and B as one person. A=B joins all equal ids."),
    ] = None,
    exclude: Annotated[
        list[str] | None, text_option("ID=REASON", "Exclude a participant. The report prints the reason.")
    ] = None,
    exclusion: Exclusion = None,
    threshold_deg_s: Annotated[
        float | None, text_option("N", "Detect fixations again, with this fixed velocity threshold in °/s.")
    ] = None,
    encoding: Encoding = None,
) -> "SourceOptions":
    """These say how sources are read, and what was decided after recording. They change no source."""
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
        "encoding": encoding,
    }


def _reading_options(
    rig: Annotated[Path | None, text_option("RIG.toml", "A rig file that states the screen and the distance.")] = None,
    screen_px: Annotated[str | None, text_option("WxH", "The screen's size in pixels, such as 1024x768.")] = None,
    screen_mm: Annotated[str | None, text_option("WxH", "The screen's size in mm, such as 380x300.")] = None,
    distance_mm: Annotated[float | None, text_option("N", "The distance from the eye to the screen's centre.")] = None,
    eye: Annotated[
        str | None, text_option("left|right|both", "The eye to read. Default: the one with less data loss.")
    ] = None,
    column: Annotated[
        list[str] | None,
        text_option(
            "ROLE=NAME",
            "Name the column or variable that has a role, as in x=GazeX. The roles are time, x, y, pupil, duration, "
            "end, participant, trial, stimulus, category, regime and condition.",
        ),
    ] = None,
    time_unit: Annotated[str | None, text_option("s|ms|us|ns", "The unit of the time column.")] = None,
    position_unit: Annotated[
        str | None,
        text_option(
            "UNIT", "The unit of positions: px, px-up, px-centre, fraction, or PsychoPy's pix, norm, height, cm or deg."
        ),
    ] = None,
    backward_times: Annotated[
        str | None,
        text_option("sort|restart", "If time runs backwards, sort the rows, or assume that the clock restarted."),
    ] = None,
    select: Annotated[str | None, text_option("NAME", "Which recording to read, if the file holds several.")] = None,
    encoding: Encoding = None,
) -> dict[str, Any]:
    """These supply what a recording does not say, or says wrongly. A flag wins over the rig file and the recording."""
    roles = _pairs("--column", "ROLE=NAME, such as x=GazeX", column)
    words = {role: role.removesuffix("_px").removesuffix("_ms") for role in roles}  # As a fixation table names them.
    return {
        "geometry": geometry_of(rig, screen_px, screen_mm, distance_mm),
        "eye": eye,
        "columns": {{"onset": "time", "offset": "end"}.get(word, word): roles[role] for role, word in words.items()},
        "time_unit": time_unit,
        "position_unit": position_unit,
        "backward_times": backward_times,
        "select": select,
        "encoding": encoding,
    }


def _with_flags_of(shared: Callable[..., Mapping[str, Any]], command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` the flags of `shared`. What that makes of them reaches it as its `**reading`."""
    flags = inspect.signature(shared).parameters
    *own, _ = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def with_flags(*positional: Any, **given: Any) -> None:
        reading = shared(**{name: given.pop(name) for name in flags if name in given})
        command(*positional, **given, **reading)

    with_flags.__signature__ = inspect.Signature([*own, *flags.values()])  # type: ignore[attr-defined]
    return with_flags


SHARED_FLAGS = {"Flags for reading recordings": _reading_options, "Flags for reading sources": _source_options}
takes_source_options = functools.partial(_with_flags_of, _source_options)
takes_reading_options = functools.partial(_with_flags_of, _reading_options)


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


def exclusion_limits(given: list[str] | None) -> dict[str, float]:
    return _pairs("--exclusion", "KEY=NUMBER, such as max_trial_loss=0.8", given, float)


def _pairs(flag: str, form: str, given: list[str] | None, kind: type = str) -> dict[str, Any]:
    pairs = {}
    for pair in given or ():
        name, _, value = map(str.strip, pair.partition("="))
        if name in pairs:
            raise InputError(f"{flag} names {name} twice. Give one.")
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

"""What a user can say about a file that the file does not say itself."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sketchgaze.errors import InputError, check_choice
from sketchgaze.stimuli.geometry import Geometry
from sketchgaze.tables.lines import check_encoding

MS_PER_UNIT = {"s": 1000.0, "ms": 1.0, "us": 0.001, "ns": 1e-6}
POSITION_UNITS = ("px", "px-up", "px-centre", "fraction", "pix", "norm", "height", "cm", "deg")
COLUMN_ROLES = (
    *("time", "x", "y", "pupil", "duration", "end"),
    *("participant", "trial", "stimulus", "category", "regime", "condition"),
)


@dataclass(frozen=True)
class ImportOptions:
    """What a file does not say, or says wrongly. These are the flags of `sketchgaze import`.

    An option that can have no effect on the file is refused.

    Attributes:
        eye: "left", "right", or "both" for one gaze made of the two. By default the eye with less loss.
        geometry: The screen's size in pixels and mm, and its distance in mm. It wins over the file.
        fallback_geometry: Turns positions into pixels where neither the file nor `geometry` says enough.
        columns: The file's column or variable for a role: time, x, y, pupil, participant, trial, stimulus, category,
            regime or condition; in a table of fixations also duration or end.
        time_unit: "s", "ms", "us" or "ns".
        position_unit: "px", "px-up", "px-centre", "fraction", or PsychoPy's "pix", "norm", "height", "cm" or "deg".
        backward_times: If time runs backwards, "sort" the rows, or assume a "restart" of the clock.
        select: Which recording to read, of a file that holds several.
        participant: The id to store. By default, the one in a BIDS or session file, or else the file's name.
        regime: The regime of all trials.
        onset_message: A regular expression for the message at a stimulus's onset. Its groups `stimulus` and
            `category`, if it has them, give the trial's stimulus and category.
        offset_message: A regular expression for the message at a stimulus's offset.
        trials: A CSV file with a column `stimulus`, and any times in ms, places in pixels and variables of the trials.
        stimuli: The folder of images, as `<category>/<name>.png`.
        stimulus_rect: Where the images were: "LEFT,TOP,WIDTH,HEIGHT" in screen pixels, "WIDTHxHEIGHT" at the centre,
            "screen", "centred" or "fit".
        exclusion: Keys of a protocol's `[exclusion]`, which win over the defaults and over a session's own.
        encoding: The encoding of the file and of `trials`, such as "cp1252". UTF-8 and a byte-order mark need none.
        participant_pattern: A regular expression that finds the id in the file's path. Its groups are joined by "-".
        keep_interrupted: Count the trials that a message marks as given up, or that lack their end message.
    """

    eye: str | None = None
    geometry: Geometry = field(default_factory=Geometry)
    fallback_geometry: Geometry = field(default_factory=Geometry)
    columns: Mapping[str, str] = field(default_factory=dict)
    time_unit: str | None = None
    position_unit: str | None = None
    backward_times: str | None = None
    select: str | None = None
    participant: str | None = None
    regime: str | None = None
    onset_message: str | None = None
    offset_message: str | None = None
    trials: Path | str | None = None
    stimuli: Path | str | None = None
    stimulus_rect: str | None = None
    exclusion: Mapping[str, float] = field(default_factory=dict)
    encoding: str | None = None
    participant_pattern: str | None = None
    keep_interrupted: bool = False

    def __post_init__(self) -> None:
        choices = [
            ("`eye=`", self.eye, ("left", "right", "both")),
            ("`time_unit=`", self.time_unit, tuple(MS_PER_UNIT)),
            ("`position_unit=`", self.position_unit, POSITION_UNITS),
            ("`backward_times=`", self.backward_times, ("sort", "restart")),
            *(("`columns=`", role, COLUMN_ROLES) for role in self.columns),
        ]
        for name, value, allowed in choices:
            if value is not None:
                check_choice(name, value, allowed)
        check_encoding(self.encoding)
        for name in ("onset_message", "offset_message", "participant_pattern"):
            try:
                re.compile(pattern := getattr(self, name) or "")
            except re.error as error:
                raise InputError(f"`{name}=` {pattern!r} is not a regular expression: {error}.") from None
        if self.participant and self.participant_pattern:
            raise InputError("`participant=` and `participant_pattern=` both name the participant. Give one.")


DEFAULTS = ImportOptions()

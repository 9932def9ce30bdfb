"""What a user can say about a file that the file does not say itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sketchgaze.errors import check_choice
from sketchgaze.stimuli.geometry import Geometry

MS_PER_UNIT = {"s": 1000.0, "ms": 1.0, "us": 0.001, "ns": 1e-6}
POSITION_UNITS = ("px", "px-up", "px-centre", "fraction", "pix", "norm", "height", "cm", "deg")
COLUMN_ROLES = ("time", "x", "y", "pupil", "participant", "trial", "stimulus", "category", "regime")


@dataclass(frozen=True)
class ImportOptions:
    """Each field but `fallback_geometry` is a flag of `sketchgaze import`."""

    eye: str | None = None
    geometry: Geometry = field(default_factory=Geometry)
    """Wins over the file."""
    fallback_geometry: Geometry = field(default_factory=Geometry)
    """Used only where neither the file nor `geometry` says."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The file's column for each of `COLUMN_ROLES` that needs naming."""
    time_unit: str | None = None
    position_unit: str | None = None
    backward_times: str | None = None
    select: str | None = None
    """Which recording to read, of a file that holds several."""
    participant: str | None = None
    regime: str | None = None
    onset_message: str | None = None
    """A regular expression; its groups `stimulus` and `category`, if any, name the trial's."""
    offset_message: str | None = None
    trials: Path | str | None = None
    stimuli: Path | str | None = None
    stimulus_rect: str | None = None
    """`LEFT,TOP,WIDTH,HEIGHT` in screen pixels, or `screen`, `centred` or `fit`."""
    exclusion: Mapping[str, float] = field(default_factory=dict)
    """Keys of a protocol's `[exclusion]`, which win over the defaults and over a session's own."""

    def __post_init__(self) -> None:
        choices = [
            ("--eye", self.eye, ("left", "right")),
            ("--time-unit", self.time_unit, tuple(MS_PER_UNIT)),
            ("--position-unit", self.position_unit, POSITION_UNITS),
            ("--backward-times", self.backward_times, ("sort", "restart")),
            *(("--column", role, COLUMN_ROLES) for role in self.columns),
        ]
        for flag, value, allowed in choices:
            if value is not None:
                check_choice(flag, value, allowed)


DEFAULTS = ImportOptions()

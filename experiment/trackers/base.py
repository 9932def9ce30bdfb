"""The contract of every tracker.

The runner calls, from one thread: `open`; for each block `calibrate`, `start`, then `poll` every few ms with `shown`
and the trial calls between, and `stop`; last `close`, however the session ends. After `LinkLost` it calls `close`, and
may then `open` the same tracker again. No call waits without a deadline.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Literal, Protocol, Self

import numpy as np

from sketchgaze.analysis.session.model import Session
from sketchgaze.errors import InputError
from sketchgaze.experiment.decision import Choice
from sketchgaze.experiment.displays.base import Key
from sketchgaze.experiment.scene import Scene
from sketchgaze.protocols.phases import Phase
from sketchgaze.protocols.rig import PAPER_RIG, Rig, TrackerLink
from sketchgaze.protocols.trackers import TRACKERS, Device, TrackerDescription
from sketchgaze.stimuli.geometry import Floats, Screen
from sketchgaze.wording import listed

SEEN_MS, TRACKER_MS, X_PX, Y_PX, PUPIL = range(5)
NO_SAMPLES: Floats = np.empty((0, 5))
_RATE_TOLERANCE = 0.03  # Tells 240 Hz from 250, and lets a "60 Hz" tracker run at 60.9.

# Kinds of message that say what exists on the tracker's PC. The text is the file's name there.
FILE_CREATED, FILE_FETCHED = "tracker_file", "tracker_file_fetched"
# A tracker that records into a buffer was told to save it under this name, and then to empty it.
BUFFER_SAVED, BUFFER_CLEARED = "tracker_buffer_saved", "tracker_buffer_cleared"


def eyes_in(samples: Floats) -> dict[str, Floats]:
    """Each eye's x, y and pupil, which end a row of two eyes: as `poll` gives it, or as the runner publishes it."""
    return {"left": samples[:, -6:-3], "right": samples[:, -3:]} if samples.shape[1] > PUPIL + 1 else {}


def tracked_ms(samples: Floats) -> list[float]:
    """The `SEEN_MS` of those that have gaze."""
    return samples[:, SEEN_MS][~np.isnan(samples[:, X_PX])].tolist()


def joined(chunks: Iterable[Floats]) -> Floats:
    """The samples of several polls, of one eye or of two."""
    return np.concatenate([chunk for chunk in chunks if len(chunk)] or [NO_SAMPLES])


def runs_at(measured_hz: float, rate_hz: float) -> bool:
    return abs(measured_hz / rate_hz - 1) <= _RATE_TOLERANCE


class LinkLost(Exception):
    """The tracker does not answer, or has stopped recording."""


@dataclass(frozen=True)
class Setup:
    screen: Screen
    now_ms: Callable[[], float]
    """The session clock. Any thread may read it."""
    pointer_px: Callable[[], tuple[float, float]]
    log: Callable[[str, str], None]
    """Stores a message (kind, text) in the session. Kind `warning` also reaches the operator."""
    folder: Path
    """Where files fetched from the tracker go. It may not exist yet."""
    unfetched: Sequence[str] = ()
    """Files of this session that were created and never fetched, as after a kill."""
    earlier: Session | None = None
    """The session so far, if it is resumed."""


class Stage(Protocol):
    """The display, as a tracker's own calibration uses it."""

    @property
    def window(self) -> Any:
        """The PsychoPy window, for a vendor's own graphics; None on the virtual display."""

    def show_target(self, target_px: tuple[float, float] | None) -> None:
        """Show a target on the sketches' background, or the background alone."""

    def wait(self, duration_ms: float) -> list[str]:
        """Let time pass, and return the keys pressed, by PsychoPy's names. It returns early on a key."""


@dataclass(frozen=True)
class Outcome:
    """How the tracker's own calibration ended. The runner measures accuracy afterwards, from the samples."""

    status: Literal["done", "failed", "aborted", "not_measured"]
    note: str = ""


@dataclass(frozen=True)
class TrialLabel:
    trial: int
    variables: Mapping[str, Any]
    """The rest of its row in the plan, such as `block` and `stimulus`. At its end, also its responses."""


@dataclass(frozen=True)
class Request:
    """What a run was given, from which a tracker is made."""

    rig: Rig | None = None
    eye: str | None = None
    """Overrides the rig's."""
    seed: Sequence[int] = (0,)
    options: Mapping[str, Any] = field(default_factory=dict)
    """The parameters that the tracker's description `takes`, where they were given."""

    @property
    def link(self) -> TrackerLink:
        return (self.rig or PAPER_RIG).tracker.model_copy(update={"eye": self.eye} if self.eye else {})


def make_tracker(name: str, request: Request) -> "Tracker":
    """The adapter of the tracker `name`. Nothing is contacted until it is opened."""
    description = TRACKERS[name]
    for option in request.options:
        if option not in description.takes:
            owners = listed((f'`tracker="{one.name}"`' for one in TRACKERS.values() if option in one.takes), "or")
            raise InputError(f"`{option}=` goes with {owners}, not {name}.")
    if description.needs == "rig" and request.rig is None:
        raise InputError(
            f"The tracker {name} needs a rig file with its settings and the screen's geometry. "
            "Make one with `sketchgaze template rig --out rig.toml`, and pass it as `rig=`."
        )
    return resolve_name(f"{__package__}.{description.adapter}").create(request)


class Tracker(ABC):
    description: ClassVar[TrackerDescription]

    screen: Screen | None = None
    """The screen of gaze that was recorded earlier, which takes the place of the rig's."""
    states_geometry = False
    """That screen is known in full without a rig."""
    setup_keys: tuple[Choice, ...] = (Choice("", "Cancel", ("escape",)),)
    """The keys that its own calibration takes, of which the console makes up to six buttons."""
    own_clock: bool = True
    """False where `SEEN_MS` is the sample's exact time on the session clock."""
    rate_hz: float
    """`open` refuses a device that differs. If it is NaN until then, `open` sets it."""
    eye: str
    """Left, right or both; `open` refuses a device that differs. It becomes "mean" where the tracker turns out to give
    one gaze for both eyes."""
    device = Device()
    """Set by `open`, and anew if the operator can change it at the tracker."""

    def __init__(self, link: TrackerLink) -> None:
        self.rate_hz, self.eye = link.rate_hz, link.eye

    @classmethod
    def create(cls, request: Request) -> Self:
        """Override it where the rig's settings are not enough. Raises `InputError` if the request cannot be met."""
        return cls(request.link)

    @abstractmethod
    def open(self, setup: Setup) -> None:
        """Connect and configure. Raises `LinkLost` without an answer, and `InputError` if it differs from the rig."""

    def calibrate(self, stage: Stage, targets_px: Sequence[tuple[float, float]], timeout_ms: float) -> Outcome:
        """Run the tracker's calibration, while not recording. Escape aborts it, and the timeout fails it.

        Override it if the description `calibrates`.
        """
        return Outcome("done")

    def head_position(self) -> Floats | None:
        """Where the eyes are in the tracker's range, without waiting. None if it cannot tell.

        It is asked 20 times a second before a calibration, while not recording. The rows are the left and the right
        eye, NaN if unseen. The columns run from 0 to 1 with 0.5 as the ideal: to the participant's own right, down,
        and away from the screen.
        """
        return None

    @abstractmethod
    def start(self) -> None:
        """Start recording."""

    @abstractmethod
    def poll(self) -> Floats:
        """Every sample since the last call, once each and in order of time, without waiting.

        A row is (`SEEN_MS`, `TRACKER_MS`, `X_PX`, `Y_PX`, `PUPIL`). `SEEN_MS` is the earliest session time by which
        the sample is known to have existed; a line under these times maps the tracker's clock onto ours. Lost
        tracking is NaN. Raises `LinkLost` when the samples have stopped, after all that came have been returned.

        With `eye="both"`, the two times are followed by the left eye's x, y and pupil, and then the right eye's. An
        adapter never combines them. An empty result may have any width.
        """

    @abstractmethod
    def stop(self) -> Floats:
        """Stop recording, and return the samples that `poll` has not."""

    def begin_trial(self, label: TrialLabel) -> None:  # noqa: B027
        """Called right after the flip of a trial's first screen, before `shown`."""

    def shown(self, scene: Scene, flip_ms: float) -> None:  # noqa: B027
        """Called right after each flip."""

    def answer(self, phase: Phase, onset_ms: float) -> list[Key]:
        """The keys that a simulated participant will press, where nobody is there."""
        return []

    def end_trial(self, label: TrialLabel, done: bool) -> None:  # noqa: B027
        """Called when the trial's last screen has ended, or the trial was interrupted."""

    @abstractmethod
    def close(self) -> None:
        """Save or fetch the tracker's own file and disconnect. Safe in any state, twice, and on a dead link.

        What could not be saved is logged as a `warning`, by name.
        """

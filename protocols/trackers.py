"""The one description of each tracker. `--help` reads it, so it imports nothing heavy.

To add a tracker, write its adapter in experiment/trackers/ and describe it in `_DESCRIPTIONS`.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class Device:
    """What one tracker says of itself once it is open. A session stores each as the root attribute `tracker_<name>`."""

    manufacturer: str = ""
    model: str = ""
    serial: str = ""
    """It names the lab's own unit, so it stays in the session file."""
    version: str = ""
    """Of its software or firmware."""
    mode: str = ""
    """How it tracks, such as "pupil and corneal reflection"."""
    filters: str = ""
    """What it does to the samples before they reach us."""
    calibration_points: str = ""
    """Where it may not take the protocol's number."""
    pupil: str = ""
    pupil_unit: str = ""

    @classmethod
    def stored_in(cls, details: Mapping[str, Any]) -> "Device":
        return cls(**{name: str(details.get(f"tracker_{name}", "")) for name in asdict(cls())})

    @property
    def details(self) -> dict[str, str]:
        return {f"tracker_{name}": text for name, text in asdict(self).items() if text}


@dataclass(frozen=True)
class TrackerDescription:
    name: str
    adapter: str
    """Its `module:class` in experiment/trackers/."""
    methods: str
    """Completes "Gaze was ..." in the methods text."""
    manufacturer: str | None = None
    pupil: str | None = None
    """What it reports of the pupil: area or diameter."""
    pupil_unit: str = "arbitrary"
    pilot_words: str = ""
    """What its gaze is, if that is no evidence about people."""
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Its own keys under [tracker] in a rig, each with a `default`, a `description` and any limits, for `Field`."""
    needs: str = "rig"
    """The parameter of `run` that it cannot do without, or ""."""
    takes: tuple[str, ...] = ()
    """The parameters of `run` that go only with it."""
    needs_window: bool = False
    calibrates: bool = True
    """False where only another program can calibrate it. The runner still validates."""
    live: bool = True
    """False for gaze that was recorded earlier: its accuracy cannot be measured, and a gap in it is no lost link."""
    follows_pointer: bool = False
    """It follows the mouse pointer, which is then shown, and not an eye."""
    device: Device = Device()
    """What may be shared of it. Only the description of a stored session has this."""

    @property
    def pilot(self) -> bool:
        return bool(self.pilot_words)


_PORT = {"ge": 1, "le": 65_535}
_DESCRIPTIONS = (
    TrackerDescription(
        "eyelink",
        "eyelink:EyeLinkTracker",
        "recorded with an SR Research EyeLink tracker",
        manufacturer="SR Research",
        pupil="area",
        needs_window=True,
    ),
    TrackerDescription(
        "iviewx",
        "iviewx:IViewXTracker",
        "recorded with an SMI iView X system",
        manufacturer="SensoMotoric Instruments",
        pupil="diameter",
        settings={
            "port": {"default": 4444, **_PORT, "description": "iView X only: the UDP port on which it listens."},
            "listen_port": {"default": 5555, **_PORT, "description": "iView X only: the UDP port to which it sends."},
            "save_folder": {
                "default": "",
                "description": r"iView X only: the folder on its PC for its own files, in single quotes: 'D:\data'.",
            },
        },
    ),
    TrackerDescription(
        "tobii",
        "tobii:TobiiTracker",
        "recorded with a Tobii eye tracker",
        manufacturer="Tobii",
        pupil="diameter",
        pupil_unit="mm",
        settings={
            "sdk_version": {
                "default": 2,
                "ge": 1,
                "le": 2,
                "description": "Tobii only: 2 for a Spectrum, Fusion, Nano or Spark, and 1 for older models.",
            },
            "licence_file": {
                "default": "",
                "description": "Tobii only: the full path of its licence key, if it needs one.",
            },
        },
    ),
    TrackerDescription(
        "lsl", "lsl:LslTracker", "recorded with an eye tracker over Lab Streaming Layer", calibrates=False
    ),
    TrackerDescription(
        "mouse",
        "mouse:MouseTracker",
        "imitated with a mouse",
        pilot_words="mouse movements",
        needs="",
        needs_window=True,
        follows_pointer=True,
    ),
    TrackerDescription(
        "simulated",
        "simulated:SimulatedTracker",
        "simulated",
        pilot_words="simulated gaze",
        needs="",
        takes=("faults",),
    ),
    TrackerDescription(
        "replay",
        "replay:ReplayTracker",
        "replayed from an earlier recording",
        pilot_words="replayed gaze",
        needs="recording",
        takes=("recording",),
        live=False,
    ),
)
TRACKERS = {description.name: description for description in _DESCRIPTIONS}
_IMPORTED_FROM = {"smi": "SensoMotoric Instruments", "gazepoint": "Gazepoint"}


def describe_tracker(name: str, details: Mapping[str, Any]) -> TrackerDescription:
    """The description for any session's `tracker` and `details`: also an import's, or a later release's."""
    described, device = _describe_kind(name, details), Device.stored_in(details)
    return replace(
        described,
        device=replace(device, serial=""),
        manufacturer=device.manufacturer or described.manufacturer,
        pupil=device.pupil or described.pupil,
        pupil_unit=device.pupil_unit or described.pupil_unit,
    )


def _describe_kind(name: str, details: Mapping[str, Any]) -> TrackerDescription:
    if "display" in details:  # Only the runner stores that.
        return TRACKERS.get(name) or TrackerDescription(name, "", f"recorded with the tracker “{name}”")
    if name in TRACKERS:
        return replace(TRACKERS[name], pupil=None)  # Another program chose what it reports of the pupil.
    files = f" from {details['source_format']} files" if "source_format" in details else ""
    return TrackerDescription(name, "", f"imported{files}", manufacturer=_IMPORTED_FROM.get(name))

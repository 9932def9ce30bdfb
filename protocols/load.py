"""Protocols and rigs from their files."""

from pathlib import Path

from sketchgaze.errors import InputError, notice
from sketchgaze.protocols.model import Protocol
from sketchgaze.protocols.rig import Rig
from sketchgaze.protocols.texts import screen_texts
from sketchgaze.protocols.toml_file import read_toml

BUILT_IN = ("primed", "unprimed")
TEMPLATES = (*BUILT_IN, "rig")


def load_protocol(source: str | Path) -> Protocol:
    """`"primed"`, `"unprimed"`, or the path of a TOML file."""
    path = _built_in(str(source)) if source in BUILT_IN else Path(source)
    if not path.exists():
        raise InputError(f"There is no protocol {source}. Give primed, unprimed or the path of a TOML file.")
    protocol = read_toml(path, Protocol)
    check_placeholders(protocol, path)
    return protocol


def check_placeholders(protocol: Protocol, path: Path) -> None:
    try:
        screen_texts(protocol, trials=1)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def load_rig(path: str | Path) -> Rig:
    rig = read_toml(Path(path), Rig)
    stretch = rig.screen_mm[0] / rig.screen_px[0] / (rig.screen_mm[1] / rig.screen_px[1])
    if abs(stretch - 1) > 0.06:
        notice(
            f"By {path}, a pixel is {stretch:.2f} times as wide as high, which distorts the sketches. "
            "Check `screen_mm`, and run the screen at its native resolution."
        )
    return rig


def template(name: str) -> str:
    """The commented TOML of `primed`, `unprimed` or an example `rig`, for a lab to copy and change."""
    if name not in TEMPLATES:
        raise InputError(f"There is no template {name!r}. Choose {', '.join(TEMPLATES)}.")
    return _built_in(name).read_text(encoding="utf-8")


def _built_in(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.toml")

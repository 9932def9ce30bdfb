"""What we say to a real tracker: its address, names for its files, and text that cannot turn into a command."""

import hashlib
import re
import secrets
import string
from ipaddress import IPv4Address

from sketchgaze.errors import InputError
from sketchgaze.experiment.scene import Scene

MAX_WORD_CHARS = 60


def checked_address(address: str, device: str) -> str:
    """Only one computer's number will do: a vendor's library may take anything else as leave to search the network."""
    remedy = f'Set `address = "…"` under [tracker] in the rig file to the IP address of the {device} PC, as 4 numbers.'
    if not address.strip():
        raise InputError(f"The rig has no tracker address. {remedy}")
    try:
        number = IPv4Address(address.strip())
    except ValueError:
        number = None
    if number is None or number.is_unspecified or number.is_multicast or number.is_reserved:
        raise InputError(f"The rig's tracker address {address!r} is not the address of one computer. {remedy}")
    return str(number)


def unused_name() -> str:
    """8 characters, all that an EyeLink allows, drawn from 2×10¹² names.

    Neither tracker can list its files, and a counter or a participant's id would repeat in another study.
    """
    letters = string.ascii_uppercase
    return secrets.choice(letters) + "".join(secrets.choice(letters + string.digits) for _ in range(7))


def tracker_word(text: str, max_chars: int = MAX_WORD_CHARS) -> str:
    """A user's text as one short ASCII word. Other bytes become `~XX`; what is too long ends in a hash of it all.

    Full stops are escaped too, since a remark that names an image file starts a trial in BeGaze.
    """
    data = text.encode(errors="backslashreplace")
    word = re.sub(rb"[^A-Za-z0-9_/-]", lambda match: b"~%02X" % match[0][0], data).decode() or "~"
    if len(word) <= max_chars:
        return word
    return f"{word[: max_chars - 10]}~~{hashlib.sha256(data).hexdigest()[:8]}"


def screen_message(scene: Scene) -> str:
    """Such as `SCREEN gray`, or `SCREEN cross 640 512` where there is a target."""
    target = f" {scene.target_px[0]:.0f} {scene.target_px[1]:.0f}" if scene.target_px else ""
    return f"SCREEN {scene.kind}{target}"

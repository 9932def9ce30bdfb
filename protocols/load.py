"""Protocols and rigs from their files."""

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sketchgaze.errors import InputError
from sketchgaze.protocols.keys import commented
from sketchgaze.protocols.model import Protocol
from sketchgaze.protocols.settings import from_tables, read_toml
from sketchgaze.protocols.texts import screen_texts

BUILT_IN = ("primed", "unprimed", "mixed", "naming", "memory", "window")
TEMPLATES = (*BUILT_IN, "rig")
RENAMED_KEYS: dict[tuple[str, str], str] = {}
"""(table, key as an earlier release stored it): its name today. Renaming a key of a protocol needs a line here."""


def load_protocol(source: str | Path) -> Protocol:
    """Read and check a protocol.

    `source` is the name of a `template`, or the path of a TOML file. Returns the `Protocol`, with an attribute for each
    table. Its `phases` are the screens of a trial, each with `name`, `show`, `text` and its length in `ms`.
    """
    path = _built_in(str(source)) if source in BUILT_IN else Path(source)
    if not path.exists():
        raise InputError(f"There is no protocol {source}. Give {', '.join(BUILT_IN)} or the path of a TOML file.")
    protocol = read_toml(path, Protocol)
    check_placeholders(protocol, path)
    return protocol


def restore_protocol(stored: Mapping[str, Any], source: Path | str) -> Protocol:
    """The one reader of a protocol that any release stored, in study.toml or in a session."""
    current = {
        table: {RENAMED_KEYS.get((table, key), key): value for key, value in keys.items()}
        for table, keys in stored.items()
        if isinstance(keys, dict)
    }
    return from_tables(Protocol, {**stored, **current}, source)


def stored_protocol(details: Mapping[str, Any]) -> Protocol | None:
    """The protocol in a session's `details`. An import has none."""
    return _from_json(details["protocol"]) if "protocol" in details else None


@functools.lru_cache(maxsize=16)  # The sessions of a study share one.
def _from_json(text: str) -> Protocol:
    return restore_protocol(json.loads(text), "A session's `protocol` attribute")


def protocol_changes(then: Protocol | None, now: Protocol) -> list[str]:
    """The keys that differ, such as `timing.cue_ms`. The number of participants changes no session."""
    if then is None or then == now:
        return []
    before, after, changes = then.model_dump(), now.model_dump(), []
    for name in after | before:
        old, new = before.get(name), after.get(name)
        if isinstance(old, dict) and isinstance(new, dict):
            changes += [f"{name}.{key}" for key in old | new if old.get(key) != new.get(key)]
        elif old != new:
            changes.append(name)
    return [key for key in changes if key != "design.participants"]


def check_placeholders(protocol: Protocol, path: Path | str) -> None:
    for phase in protocol.phases:
        phase.check(path)
    try:
        screen_texts(protocol)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def template(name: str) -> str:
    """Return commented TOML for a lab to copy and change.

    `name` is `"rig"`, or a protocol: `"primed"`, `"unprimed"`, `"mixed"`, `"naming"`, `"memory"` or `"window"`.
    """
    if name not in TEMPLATES:
        raise InputError(f"There is no template {name!r}. Choose {', '.join(TEMPLATES)}.")
    text = _built_in(name).read_text(encoding="utf-8")
    if name != "rig":
        return commented(text, Protocol)
    from sketchgaze.protocols.rig import Rig  # It loads NumPy.

    return commented(text, Rig)


def _built_in(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.toml")

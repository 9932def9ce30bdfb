"""How the product speaks up: one error for bad input, one channel for notices."""

import difflib
import logging
import re
from collections.abc import Collection

log = logging.getLogger("sketchgaze")

_PARAMETER = re.compile(r"`([a-z_]+)=([^`]*)`")
# These are given once for each item, and so named in the singular.
_FLAGS = {"columns": "--column", "effects": "--effect", "faults": "--fault"}


class InputError(ValueError):
    """Something that the user can put right. The message names the file, the place and the remedy.

    A parameter is written as in a call, in backticks: `rig=`, `eye="left"` or `resume=True`. The command prints the
    message with `as_flags`, without a traceback, and ends with status 2.
    """


def notice(message: str) -> None:
    """Tell the user of a choice made for them, or of data left out. It reaches stderr, also in a notebook."""
    log.warning("%s", message.encode(errors="backslashreplace").decode())  # A file's name need not be UTF-8.


def as_flags(message: str) -> str:
    """A message for the command line: `rig=` becomes --rig, `eye="left"` --eye left, and `resume=True` --resume."""

    def flag(found: re.Match[str]) -> str:
        name, value = found[1], "" if found[2] == "True" else found[2].strip("\"'")
        return f"{_FLAGS.get(name, '--' + name.replace('_', '-'))} {value}".rstrip()

    return _PARAMETER.sub(flag, message)


def check_choice(name: str, value: str, allowed: Collection[str]) -> None:
    if value not in allowed:
        close = difflib.get_close_matches(value.lower(), allowed, 1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise InputError(f"{name} takes one of {', '.join(allowed)}, not {value!r}.{hint}")

"""Small text files whose first line says whose they are, so that they may be copied, merged and renamed.

Those that say who has joined or left lie beside the sessions, one for each participant. So they go wherever the
sessions are copied, and merging two folders keeps those of both.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from sketchgaze.files import free_path, new_file

WITHDRAWN, REPLACED, ENROLLED, SPARE, INTAKE = "withdrawn", "replaced", "enrolled", "spare", "intake"
_FIRST_LINE = re.compile(r"# ([a-z]+): participant (.+) of study ([0-9a-f]{16})(?:, (.+))?")
_NAME_OF_FORMAT_1 = re.compile(r"(P\d+)(?!\d).*\.withdrawn")


@dataclass(frozen=True)
class Marker:
    kind: str
    participant: str
    study: str
    """Its id, or "" if a withdrawal of format 1 does not say."""
    detail: str = ""
    """Who replaced them, their place, whom they were to replace, or when the recording that was erased had begun."""

    def text(self, body: str = "") -> str:
        detail = f", {self.detail}" if self.detail else ""
        return f"# {self.kind}: participant {self.participant} of study {self.study}{detail}\n{body}"

    def write(self, path: Path, body: str = "") -> None:
        """It replaces only the same participant's of this kind. If anything else has the name, it takes another."""
        there = read_marker(path) if path.exists() else None
        if not (there and there.kind == self.kind and there.is_of(self.study, self.participant)):
            path = free_path(path)
        with new_file(path, overwrite=True) as scratch:
            scratch.write_text(self.text(body), encoding="utf-8")

    def is_of(self, study: str, participant: str) -> bool:
        return self.participant == participant and self.study in (study, "")


def read_marker(path: Path) -> Marker | None:
    with path.open("rb", buffering=0) as file:
        line, *_ = file.read(500).splitlines() or [b""]
    if found := _FIRST_LINE.fullmatch(line.decode("utf-8-sig", "replace").strip()):
        return Marker(*found.groups(""))
    found = _NAME_OF_FORMAT_1.match(path.name)
    return Marker(WITHDRAWN, found[1], "") if found else None


def markers_in(folder: Path, kind: str) -> dict[Path, Marker]:
    """A leading dot marks a file that is still being written."""
    paths = sorted(path for path in folder.glob(f"[!.]*.{kind}*") if path.is_file())
    return {path: marker for path in paths if (marker := read_marker(path)) and marker.kind == kind}


def details_in(folder: Path, kind: str, study: str) -> list[tuple[str, str]]:
    """The participant and the detail of each of this study's markers of a kind."""
    return [(one.participant, one.detail) for one in markers_in(folder, kind).values() if one.study == study]

"""What a lab may note about a participant. It is kept apart from the gaze, and enters no export."""

from pathlib import Path

import tomli_w
from pydantic import Field

from sketchgaze.errors import notice
from sketchgaze.files import new_file
from sketchgaze.protocols.settings import Section


class Intake(Section):
    age: int | None = Field(None, ge=0, le=120)
    gender: str | None = None
    vision: str | None = None
    notes: str | None = None

    def write(self, path: Path) -> None:
        """An intake that is already stored stays, as when a session is resumed."""
        text = tomli_w.dumps(self.model_dump(exclude_none=True))
        if not path.exists():
            with new_file(path) as scratch:
                scratch.write_text(text, encoding="utf-8")
        elif path.read_text(encoding="utf-8", errors="replace") != text:
            notice(f"{path} already holds an intake, which stays. Edit that file to change it.")

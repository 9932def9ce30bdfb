"""How a run ended, in words for the operator."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sketchgaze.analysis.session.model import Session
from sketchgaze.wording import pluralize

Ending = Literal["complete", "declined", "recording_ended", "quit", "stopped"]


@dataclass(frozen=True)
class RunResult:
    ending: Ending
    reason: str = ""
    path: Path | None = None
    """The session file, unless nothing was stored or it could not be written."""
    session: Session | None = None
    kept: bool = False
    """The data are in the journal, though no session file could be written."""

    def summary(self, participant: str) -> str:
        if self.session is None:
            kept = "Add --resume to the same command to go on." if self.kept else "Nothing was stored."
            return f"{participant}'s session ended because {self.reason}. {kept}"
        trials = self.session.trials
        done = ((trials["status"] == "done") & ~trials["practice"]).sum()
        where = f"{self.path}, a pilot," if self.session.pilot else self.path
        saved = f"{where} holds {pluralize(done, 'finished trial')}."
        if self.ending == "complete":
            return f"{participant}'s session is complete. {saved}"
        resume = "" if self.ending == "recording_ended" else " Add --resume to the same command to go on."
        return f"{participant}'s session is incomplete, because {self.reason}. {saved}{resume}"

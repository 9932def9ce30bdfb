"""What a participant answers in one phase, from the keys that they press."""

import math
import unicodedata
from typing import Any

from sketchgaze.experiment.displays.base import BACKSPACE, ENTER, Key
from sketchgaze.protocols.phases import Phase

ANTICIPATION_MS = 100  # Nobody reacts to a screen sooner.
MAX_TYPED_CHARS = 200


class Question:
    """One asking phase of one trial. It exists from the trial's start, so that it hears keys that come too early."""

    def __init__(self, phase: Phase) -> None:
        self.phase = phase
        self.onset_ms = math.inf
        self.response = ""
        """Empty until it is answered."""
        self.response_ms = math.nan
        """The time of the key, or of the first character typed."""
        self._typed, self._early_keys = "", 0

    @property
    def typed(self) -> str:
        # Windows sends some characters in two halves.
        whole = self._typed.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
        return unicodedata.normalize("NFC", whole)

    def press(self, key: Key) -> bool:
        """Returns whether the key is one of those that it takes."""
        if not (key.text if self.phase.typed else key.name in self.phase.choices):
            return False
        if key.time_ms < self.onset_ms:
            self._early_keys += 1
        elif not self.phase.typed:
            self.response, self.response_ms = key.name, key.time_ms
        elif key.text == ENTER:
            self.response = self.typed.strip()
        elif key.text == BACKSPACE:
            self._typed = self.typed[:-1]
        else:
            self._typed = (self._typed + key.text)[:MAX_TYPED_CHARS]
            if math.isnan(self.response_ms) and self._typed.strip():
                self.response_ms = key.time_ms
        return True

    def columns(self) -> dict[str, Any]:
        """Its columns of /trials, once it has ended."""
        phase, rt_ms = self.phase, round(self.response_ms - self.onset_ms, 2)
        outcome = "timeout" if not self.response else "anticipation" if rt_ms < ANTICIPATION_MS else "answer"
        scored = self.response and phase.correct
        values = {
            "response": float(self.response or "nan") if phase.scale else self.response,
            "rt_ms": rt_ms if outcome == "answer" else math.nan,
            "correct": float(_plain(self.response) == _plain(phase.correct)) if scored else math.nan,
            "outcome": outcome,
            "early_keys": self._early_keys,
        }
        return {f"{phase.name}_{name}": value for name, value in values.items()}


def _plain(answer: str) -> list[str]:
    """Letter case and spacing make no answer wrong."""
    return unicodedata.normalize("NFKC", answer).casefold().split()

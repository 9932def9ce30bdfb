"""A file to import, what the user says of it, and how much of that has been put to use."""

import copy
import dataclasses
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from sketchgaze.analysis.formats.importers.options import ImportOptions
from sketchgaze.errors import InputError
from sketchgaze.tables.layout import Header, letters, quote_cell, quote_list
from sketchgaze.tables.lines import NAME_ENCODING, TextFile

T = TypeVar("T")
Patterns = Mapping[str, Sequence[str]]
"""Our name for each column, and regular expressions for the `letters` of the file's."""
VARIABLE = "variable "
"""Stands before the name of a lab's own column or variable, until it is sure not to clash with one of ours."""
VARIABLE_ROLES = ("stimulus", "category", "regime", "condition")
EYES = ("left", "right", "mean")
ESCAPE = r"\\x[89a-f][0-9a-f]"
# The options that only some files have a use for, and why a file may have none.
_IDLE = {
    "eye": "it does not tell the eyes apart",
    "time_unit": "its format fixes the unit",
    "backward_times": "it has no samples",
    "select": "it does not name several recordings",
    "encoding": "its format fixes the encoding",
    "onset_message": "its trials do not come from messages",
    "offset_message": "its trials do not come from messages",
    "keep_interrupted": "its trials do not come from messages",
    "stimulus_rect": "no trials were found in it",
    "exclusion": "a fixation table has no data quality to judge",
}


class NoRecording(InputError):
    """The file is something else, as many in a folder of recordings are."""


class SeveralRecordings(InputError):
    def __init__(self, path: Path, names: list[str]) -> None:
        super().__init__(
            f"{path} holds {len(names)} recordings: {quote_list(names)}. Name one with `select=`, or import them all "
            "into a folder."
        )
        self.names = names


class Source(TextFile):
    def __init__(self, path: Path | str, options: ImportOptions) -> None:
        super().__init__(path, options.encoding)
        self.options = options
        self.is_hdf5 = self.start.startswith(b"\x89HDF")
        # Trackers' files hold stray bytes. These stay as escapes, which `refuse_escapes` keeps out of names.
        self.errors = "strict" if options.encoding else "backslashreplace"
        self.used = set() if self.is_hdf5 else {"encoding"}
        """The options and the roles of `columns` that have had an effect."""
        self.offered: list[str] = []
        """The names of its columns and variables."""
        self.passed_over: list[str] = []
        """Those of them that are not kept."""
        self.warnings: list[str] = []
        """Signs of a misread, which head the summary."""
        self.person = ""
        """The file's name for the participant, where that says more than the file's own name."""
        self._kept: dict[str, Any] = {}

    def selecting(self, name: str) -> "Source":
        """For one of the file's several recordings. It shares what was read `once`."""
        one = copy.copy(self)
        one.options, one.used = dataclasses.replace(self.options, select=name), set(self.used)
        one.offered, one.passed_over, one.warnings = map(list, (self.offered, self.passed_over, self.warnings))
        return one

    def once(self, name: str, work: Callable[[], T]) -> T:
        """For work on the whole file, which its recordings would each repeat."""
        if name not in self._kept:
            self._kept[name] = work()
        return self._kept[name]

    def take(self, option: str) -> Any:
        self.used.add(option)
        return getattr(self.options, option)

    def refuse_unused(self) -> None:
        for option, why in _IDLE.items():
            if getattr(self.options, option) and option not in self.used:
                raise InputError(f"`{option}=` has no effect on {self.path}, since {why}. Leave it out.")
        for role, name in self.options.columns.items():
            if role in self.used:
                continue
            if letters(name) not in map(letters, self.offered):
                raise self._lacks(role)
            why = f"no trial has one value of {name!r}" if role in VARIABLE_ROLES else "its format has no such role"
            raise InputError(f"`columns=` {role} has no effect on {self.path}, since {why}. Leave it out.")

    def _lacks(self, role: str) -> InputError:
        present = f"It has {quote_list(dict.fromkeys(self.offered), 60)}." if self.offered else "It names none."
        name = self.options.columns[role]
        return InputError(f"{self.path} has no column {name!r}, nor such a variable, for `columns=` {role}. {present}")

    def decode(self, text: bytes) -> str:
        """A text from a binary file."""
        self.used.add("encoding")
        try:
            return text.decode(self.encoding, self.errors)
        except UnicodeError:
            raise self.not_text(f", at {text[:60]!r},") from None

    def refuse_escapes(self, names: Iterable[str]) -> None:
        if self.errors != "strict" and (name := next(filter(re.compile(ESCAPE).search, names), None)):
            raise InputError(f"{self.path}: {quote_cell(name)} is not UTF-8. To read it, {NAME_ENCODING}.")

    def places(self, header: Header, patterns: Patterns) -> dict[str, int]:
        """The place of each column that the file has: the one that the user named for it, else by its patterns."""
        self.offered += filter(None, header.names)
        places = header.places({role: patterns[role] for role in patterns if role not in self.options.columns})
        for role in filter(self.options.columns.__contains__, patterns):
            if (at := header.named(self.options.columns[role])) is not None:
                places[role] = at
                self.used.add(role)
            elif role not in VARIABLE_ROLES:  # A message may yet give it.
                raise self._lacks(role)
        return places

    def variables(self, header: Header, taken: Collection[int], vendors: str = "$") -> dict[str, int]:
        """The places of the lab's own columns: those not `taken`, whose names do not start like the vendor's."""
        asked = {header.named(name) for role, name in self.options.columns.items() if role in VARIABLE_ROLES[1:]}
        places = dict[str, int]()
        for at, name in enumerate(header.names):
            if not name or (at in taken and at not in asked):
                continue
            if VARIABLE + name in places or (re.match(vendors, name) and at not in asked):
                self.passed_over.append(name)
            else:
                places[VARIABLE + name] = at
        return places

    @property
    def names_gaze(self) -> bool:
        return {"x", "y"} <= self.options.columns.keys()

    def eyes(self, header: Header, patterns: Patterns) -> list[str]:
        """The eyes with both `<eye>_x` and `<eye>_y`. If the user names x and y, only the eye that those are of."""
        places, named = header.places(patterns), self.options.columns
        pairs = {eye: (places.get(f"{eye}_x"), places.get(f"{eye}_y")) for eye in EYES}
        eyes = [eye for eye, pair in pairs.items() if None not in pair]
        if not self.names_gaze:
            return eyes
        self.used |= {"x", "y"}
        wanted = header.named(named["x"]), header.named(named["y"])
        return [eye for eye in eyes if pairs[eye] == wanted and "pupil" not in named]

    def vendors_header(self, header: Header | None, patterns: Patterns) -> Header | None:
        """None if the user names other columns than one eye's, for which the vendor's codes would not hold."""
        return header if header and (not self.names_gaze or self.eyes(header, patterns)) else None

    def selected(self, names: Iterable[str]) -> str:
        """Which of the recordings in the file to read."""
        found, select = list(dict.fromkeys(names)), self.take("select")
        self.refuse_escapes(found if len(found) > 1 else ())
        if select is None and len(found) > 1:
            raise SeveralRecordings(self.path, found)
        if select is not None and select not in found:
            raise InputError(f"{self.path} has no recording {select!r} for `select=`. It has {quote_list(found)}.")
        self.person = select if len(found) > 1 else ""
        return select or found[0]

    def selected_rows(self, rows: pd.DataFrame, labels: pd.Series) -> tuple[str, pd.DataFrame]:
        """The `selected` recording and its rows. `labels` name each row's recording."""

        def places() -> dict[str, np.ndarray]:
            found = labels.groupby(labels).indices
            return {name: np.asarray(found[name]) for name in labels.dropna().unique()}

        by_name = self.once("places", places)
        name = self.selected(by_name)
        return name, rows.iloc[by_name[name]]

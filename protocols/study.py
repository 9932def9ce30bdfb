"""A study folder: study.toml with the frozen protocol and the stimuli's hashes, the plan, and where its files are."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import tomli_w
from pydantic import Field, field_validator

from sketchgaze.errors import InputError, notice
from sketchgaze.files import new_file, sha256
from sketchgaze.protocols.load import check_placeholders, restore_protocol
from sketchgaze.protocols.markers import replacements_in
from sketchgaze.protocols.model import Protocol
from sketchgaze.protocols.plan_checks import check_columns, contradiction, distinct_phases
from sketchgaze.protocols.plan_table import category_of, read_plan, replacement_rows
from sketchgaze.protocols.settings import Section, read_toml
from sketchgaze.stimuli.catalogue import Stimulus, read_catalogue

FORMAT_VERSION = 2
"""Format 2 has phases, conditions or a list, which the reader of format 1 would not follow."""
MAX_SEED = 2**63 - 1
_HEADER = "# Written by `sketchgaze plan`. Every session of the study relies on it: to change it, plan a new study.\n\n"
_HASH_LINE = re.compile("([0-9a-f]{64})  (.+)")


class Hashes(Section):
    """Lines of `<SHA-256>  <id>`. As one string, 40,000 of them are parsed many times faster than as keys."""

    stimuli: str
    practice: str
    images: str | None = None  # Those of `show = "image"`, by the name that the protocol or list gave.


class StudyFile(Section):
    format_version: int
    id: str = Field(pattern="^[0-9a-f]{16}$")
    seed: int = Field(ge=0, le=MAX_SEED)
    protocol: dict[str, Any]  # As the release that planned the study stored it.
    replaced: dict[str, str]
    sha256: Hashes

    @field_validator("format_version")
    @classmethod
    def _readable(cls, version: int) -> int:
        if not 1 <= version <= FORMAT_VERSION:
            raise ValueError(f"This release reads formats up to {FORMAT_VERSION}. Install a newer sketchgaze")
        return version


def read_study_file(path: Path) -> StudyFile:
    return read_toml(path, StudyFile, max_bytes=100_000_000)


def write_study_file(content: StudyFile, path: Path) -> None:
    text = tomli_w.dumps(content.model_dump(exclude={"sha256"}), multiline_strings=True)
    hashes = "".join(f"{key} = '''\n{lines}'''\n" for key, lines in content.sha256 if lines is not None)
    with new_file(path, overwrite=True) as scratch:
        scratch.write_text(f"{_HEADER}{text}\n[sha256]\n{hashes}", encoding="utf-8", newline="\n")


def hash_lines(hashes: Mapping[str, str]) -> str:
    # Three apostrophes in a name would end the string.
    return "".join(f"{digest}  {id_}\n" for id_, digest in hashes.items()).replace("%", "%25").replace("'", "%27")


def image_file(name: str, digest: str) -> str:
    """The file in `images/`. A name may lead through any folders, so only its suffix is kept."""
    return digest[:16] + Path(name).suffix.lower()


def parse_hashes(lines: str, path: Path) -> dict[str, str]:
    hashes = {}
    for line in filter(None, map(str.strip, unquote(lines).split("\n"))):
        if not (found := _HASH_LINE.fullmatch(line)):
            raise InputError(f"{path}: {line[:100]!r} under [sha256] is not a hash and an id. Restore the file.")
        hashes[found[2]] = found[1]
    return hashes


@dataclass(frozen=True, eq=False)
class Study:
    """A study folder, as `plan` and `open_study` return it."""

    folder: Path
    id: str
    """Random, so that two studies differ even if they were planned alike."""
    seed: int
    protocol: Protocol = field(repr=False)
    rows: pd.DataFrame = field(repr=False)
    """All of plan.csv: `plan`, and any rows of practice trials."""
    participants: list[str]
    replaced: dict[str, str]
    """Each participant who was replaced, and by whom."""
    hashes: dict[str, str] = field(repr=False)
    practice_hashes: dict[str, str] = field(repr=False)
    image_hashes: dict[str, str] = field(repr=False)

    @cached_property
    def plan(self) -> pd.DataFrame:
        """The trials that count: participant, trial, block, stimulus, category, and any further variables."""
        return self.rows[self.rows["trial"] > 0].reset_index(drop=True)

    @cached_property
    def catalogue(self) -> dict[str, Stimulus]:
        found = read_catalogue(self.folder / "stimuli")
        return {id_: stimulus for id_, stimulus in found.items() if id_ in self.hashes}

    @cached_property
    def practice(self) -> list[Stimulus]:
        """The built-in sketches of the practice trials, in order and unchanged."""
        if not self.practice_hashes:
            return []
        found = read_catalogue(self.folder / "practice")
        _verify(self.practice_hashes, self.practice_hashes, found, self.folder / "practice")
        return [found[id_] for id_ in self.practice_hashes]

    @cached_property
    def images(self) -> dict[str, Stimulus]:
        """What phases with `show = "image"` show, by their `image`, and unchanged."""
        folder = self.folder / "images"
        found = {
            name: Stimulus(name, "", folder / image_file(name, digest)) for name, digest in self.image_hashes.items()
        }
        _verify(found, self.image_hashes, found, folder)
        return found

    def rows_of(self, participant: str) -> list[dict[str, Any]]:
        """A participant's practice trials and then the others, each from `trial` on."""
        rows = self.rows[self.rows["participant"] == self._known(participant)].drop(columns="participant")
        practice = [
            {"trial": -number, "block": 0, "stimulus": id_, "category": category_of(id_)}
            | ({"cue": category_of(id_)} if "cue" in rows else {})
            for number, id_ in enumerate(self.practice_hashes, 1)
            if self.protocol.is_plain and rows["trial"].min() > 0  # Format 1 has no rows for them.
        ]
        return [*practice, *rows.to_dict("records")]

    def check_rows(self, participant: str) -> None:
        """Raise InputError if an edit of plan.csv would not be followed, or would mislabel one of their trials."""
        path, protocol = self.folder / "plan.csv", self.protocol
        rows = self.rows[self.rows["participant"] == self._known(participant)]

        def place(at: int) -> str:
            return f"{path}, participant {participant!r}, trial {rows['trial'].iloc[at]}"

        check_columns(rows.columns.drop("trial"), protocol, path, ["condition", "cue", *protocol.placeholders])
        for phase, at in distinct_phases(rows, protocol, place).items():
            if phase.image and phase.image not in self.images:
                raise InputError(f"{place(at)}: the image {phase.image!r} is not in the study. Plan a new one with it.")
        for at, row in enumerate(rows.to_dict("records")):
            if problem := contradiction(row, protocol):
                raise InputError(f"{place(at)}: {problem}. Undo the edit, or plan a new study.")

    def trials_of(self, participant: str) -> pd.DataFrame:
        return self.plan[self.plan["participant"] == self._known(participant)].reset_index(drop=True)

    def check_stimuli(self, ids: Iterable[str]) -> None:
        """Raise InputError if one of these images is missing, or is not the file that was planned."""
        _verify(ids, self.hashes, self.catalogue, self.folder / "stimuli")

    def session_path(self, participant: str) -> Path:
        return self.folder / "sessions" / f"{self._known(participant)}.h5"

    def journal_path(self, participant: str) -> Path:
        return self.folder / "sessions" / f"{self._known(participant)}.journal"

    def lock_path(self, participant: str) -> Path:
        """Locked while the participant is being run."""
        return self.folder / "sessions" / f".{self._known(participant)}.lock"

    def withdrawal_path(self, participant: str) -> Path:
        """Exists once the participant's data have been erased."""
        return self.folder / "sessions" / f"{self._known(participant)}.withdrawn"

    def intake_path(self, participant: str) -> Path:
        return self.folder / "intake" / f"{self._known(participant)}.toml"

    def _known(self, participant: str) -> str:
        if participant not in self.participants:
            raise InputError(
                f"{self.folder / 'plan.csv'} has no participant {participant!r}. "
                f"Choose one from {self.participants[0]} to {self.participants[-1]}."
            )
        return participant


def open_study(folder: Path | str) -> Study:
    """Return the `Study` in `folder`, after checking that study.toml and plan.csv agree. No stimulus is touched."""
    folder = Path(folder)
    path = folder / "study.toml"
    if not path.is_file():
        raise InputError(f"{folder} is not a study: it has no study.toml. Name a folder made by `sketchgaze plan`.")
    content = read_study_file(path)
    protocol = restore_protocol(content.protocol, f"{path}, [protocol]")
    check_placeholders(protocol, path)
    design = protocol.design
    hashes, practice_hashes, images = (parse_hashes(lines or "", path) for _, lines in content.sha256)
    plan = read_plan(folder / "plan.csv", protocol, hashes, practice_hashes)
    replaced = replacements_in(folder / "sessions", content.id) | content.replaced
    plan = _with_successors(plan, replaced, protocol, content.seed)
    participants = list(plan["participant"].unique())
    successors = set(replaced.values())
    if len(participants) != design.participants + len(successors) or not {*replaced, *successors} <= set(participants):
        raise InputError(
            f"{folder / 'plan.csv'} has {len(participants)} participants, which does not match the "
            f"{design.participants} planned and {len(replaced)} replaced in {path}. Undo the edit; to add a "
            "participant, use `sketchgaze replace`."
        )
    if len(practice_hashes) != design.practice_trials and not design.trial_list:
        raise InputError(
            f"{path} asks for {design.practice_trials} practice trials, but the study was planned with "
            f"{len(practice_hashes)}. Undo the edit, or plan a new study."
        )
    return Study(
        folder, content.id, content.seed, protocol, plan, participants, replaced, hashes, practice_hashes, images
    )


def _with_successors(plan: pd.DataFrame, replaced: Mapping[str, str], protocol: Protocol, seed: int) -> pd.DataFrame:
    """A spreadsheet or a merge may have put back a plan.csv from before `replace`."""
    numbers = {old: int(new[1:]) for old, new in replaced.items() if re.fullmatch(r"P\d+", new)}
    listed = set(plan["participant"].unique())
    for old in sorted(numbers, key=numbers.__getitem__):
        if old in listed and replaced[old] not in listed:
            notice(f"plan.csv lacks {replaced[old]}, who replaced {old}. Their rows are made again from {old}'s.")
            rows = replacement_rows(plan, old, numbers[old], protocol, seed)
            plan = pd.concat([plan, rows], ignore_index=True)
            listed.add(replaced[old])
    return plan


def _verify(ids: Iterable[str], hashes: dict[str, str], found: dict[str, Stimulus], folder: Path) -> None:
    faults = []
    for id_ in dict.fromkeys(ids):
        if id_ not in found or not found[id_].path.is_file():
            faults.append(f"{id_} is missing")
        elif sha256(found[id_].path) != hashes[id_]:
            faults.append(f"{id_} has changed since the study was planned")
    if faults:
        more = f", and {len(faults) - 5} more" if len(faults) > 5 else ""
        raise InputError(f"{folder}: {', '.join(faults[:5])}{more}. Put the original images back.")

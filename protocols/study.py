"""A study folder: study.toml with the frozen protocol and the stimuli's hashes, the plan, and where its files are."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote

import pandas as pd
import tomli_w
from pydantic import Field, field_validator

from sketchgaze.errors import InputError, notice
from sketchgaze.files import new_file, sha256
from sketchgaze.protocols.load import check_placeholders, restore_protocol
from sketchgaze.protocols.markers import ENROLLED, REPLACED, SPARE, details_in
from sketchgaze.protocols.model import Protocol
from sketchgaze.protocols.newcomers import with_enrolled, with_successor
from sketchgaze.protocols.participant_ids import id_order, id_problem, likeness
from sketchgaze.protocols.plan_checks import check_columns, contradiction, distinct_phases
from sketchgaze.protocols.plan_table import category_of, read_plan
from sketchgaze.protocols.settings import Section, read_toml
from sketchgaze.stimuli.catalogue import Stimulus, read_catalogue
from sketchgaze.wording import some

FORMAT_VERSION = 2
"""Format 2 has phases, conditions, a list or added participants, which the reader of format 1 would not follow."""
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
    enrolled: dict[str, Annotated[int, Field(ge=1)]] = Field({}, exclude_if=lambda table: not table)
    spares: dict[str, str] = Field({}, exclude_if=lambda table: not table)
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
    enrolled: dict[str, int] = field(default_factory=dict)
    """Each participant whom `enrol` added, and their place in the rotation, from 1."""
    spares: dict[str, str] = field(default_factory=dict)
    """Each replacement who is no longer needed because `replace` was undone, and whom they were to replace."""

    @property
    def newcomers(self) -> set[str]:
        """The participants who joined after the study was planned."""
        return {*self.replaced.values(), *self.enrolled, *self.spares}

    @property
    def spares_now(self) -> set[str]:
        """Those who need not be run: `spares`, and whoever took the place of one."""
        return {who for spare in self.spares for who in self.succession(spare)}

    def succession(self, participant: str) -> list[str]:
        """The participant, their successor, that one's successor, and so on."""
        line = [participant]
        while (successor := self.replaced.get(line[-1])) and successor not in line:
            line.append(successor)
        return line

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
        """The built-in sketches of the practice trials, in order. A changed file is refused."""
        if not self.practice_hashes:
            return []
        found = read_catalogue(self.folder / "practice")
        _verify(self.practice_hashes, self.practice_hashes, found, self.folder / "practice")
        return [found[id_] for id_ in self.practice_hashes]

    @cached_property
    def images(self) -> dict[str, Stimulus]:
        """The images of phases with `show = "image"`, by name. A changed file is refused."""
        folder = self.folder / "images"
        found = {
            name: Stimulus(name, "", folder / image_file(name, digest)) for name, digest in self.image_hashes.items()
        }
        _verify(found, self.image_hashes, found, folder)
        return found

    def with_rows(self, rows: pd.DataFrame) -> "Study":
        """The study as it would be with these `rows`. Nothing is written."""
        participants = sorted(rows["participant"].unique(), key=id_order)
        order = pd.Index(participants).get_indexer(pd.Index(rows["participant"])).argsort(kind="stable")
        return dataclasses.replace(self, rows=rows.iloc[order].reset_index(drop=True), participants=participants)

    def rows_of(self, participant: str) -> list[dict[str, Any]]:
        """A participant's practice trials and then the others, each from `trial` on."""
        rows = self.rows[self.rows["participant"] == self.check_known(participant)].drop(columns="participant")
        practice = [
            {"trial": -number, "block": 0, "stimulus": id_, "category": category_of(id_)}
            | ({"cue": category_of(id_)} if "cue" in rows else {})
            for number, id_ in enumerate(self.practice_hashes, 1)
            if self.protocol.is_plain and rows["trial"].min() > 0  # Format 1 has no rows for them.
        ]
        return [*practice, *rows.to_dict("records")]

    def check_rows(self, *participants: str) -> None:
        """Raise InputError if an edit of plan.csv would not be followed, or would mislabel one of their trials."""
        path, protocol = self.folder / "plan.csv", self.protocol
        rows = self.rows[self.rows["participant"].isin(map(self.check_known, participants))]

        def place(at: int) -> str:
            return f"{path}, participant {rows['participant'].iloc[at]!r}, trial {rows['trial'].iloc[at]}"

        check_columns(rows.columns.drop("trial"), protocol, path, ["condition", "cue", *protocol.placeholders])
        for phase, at in distinct_phases(rows, protocol, place).items():
            if phase.image and phase.image not in self.images:
                raise InputError(f"{place(at)}: the image {phase.image!r} is not in the study. Plan a new one with it.")
        for at, row in enumerate(rows.to_dict("records")):
            if problem := contradiction(row, protocol):
                raise InputError(f"{place(at)}: {problem}. Undo the edit, or plan a new study.")

    def trials_of(self, participant: str) -> pd.DataFrame:
        return self.plan[self.plan["participant"] == self.check_known(participant)].reset_index(drop=True)

    def check_stimuli(self, ids: Iterable[str]) -> None:
        """Raise InputError if one of these images is missing, or is not the file that was planned."""
        _verify(ids, self.hashes, self.catalogue, self.folder / "stimuli")

    def session_path(self, participant: str) -> Path:
        return self.folder / "sessions" / f"{self.check_known(participant)}.h5"

    def journal_path(self, participant: str) -> Path:
        return self.folder / "sessions" / f"{self.check_known(participant)}.journal"

    def lock_path(self, participant: str) -> Path:
        """Locked while the participant is being run."""
        return self.folder / "sessions" / f".{self.check_known(participant)}.lock"

    def withdrawal_path(self, participant: str) -> Path:
        """Exists once the participant's data have been erased."""
        return self.folder / "sessions" / f"{self.check_known(participant)}.withdrawn"

    def intake_path(self, participant: str) -> Path:
        return self.folder / "intake" / f"{self.check_known(participant)}.toml"

    def check_known(self, participant: str) -> str:
        """Return the id, if the plan has it."""
        if participant not in self.participants:
            typed = likeness(str(participant))
            meant = next((one for one in self.participants if likeness(one) in (typed, f"p{typed}")), None)
            choice = f"Choose one from {self.participants[0]} to {self.participants[-1]}"
            remedy = f"Did you mean {meant}?" if meant else f"{choice}, or add one with `sketchgaze enrol`."
            raise InputError(f"{self.folder / 'plan.csv'} has no participant {participant!r}. {remedy}")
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
    if len(practice_hashes) != design.practice_trials and not design.trial_list:
        raise InputError(
            f"{path} asks for {design.practice_trials} practice trials, but the study was planned with "
            f"{len(practice_hashes)}. Undo the edit, or plan a new study."
        )
    sessions = folder / "sessions"
    enrolled = {who: int(at) for who, at in details_in(sessions, ENROLLED, content.id) if at.isdecimal()}
    spares = dict(details_in(sessions, SPARE, content.id)) | content.spares
    successions = [*details_in(sessions, REPLACED, content.id), *content.replaced.items()]
    replaced = {old: new for old, new in successions if spares.get(new) != old}
    successions += [(old, new) for new, old in spares.items()]
    participants = list(plan["participant"].unique())
    parts = folder, content.id, content.seed, protocol, plan, participants, replaced, hashes, practice_hashes, images
    study = Study(*parts, enrolled | content.enrolled, spares)
    newcomers = {*study.enrolled, *(new for _, new in successions)}
    if (planned := len(set(participants) - newcomers)) != design.participants:
        raise InputError(
            f"{folder / 'plan.csv'} has {planned} participants besides the {len(newcomers)} who joined later, but "
            f"{path} was planned with {design.participants}. Undo the edit; to add one, use `sketchgaze enrol`."
        )
    if newcomers - set(participants):
        study = _with_newcomers(study, successions)
    if unknown := sorted({*newcomers, *(old for old, _ in successions)} - set(study.participants)):
        raise InputError(f"{path} or a file in {sessions} names {unknown[0]!r}, who is not in plan.csv. Undo the edit.")
    return study


def _with_newcomers(study: Study, successions: list[tuple[str, str]]) -> Study:
    """A spreadsheet or a merge may have put back a plan.csv from before `enrol` or `replace`."""
    before = set(study.participants)

    def is_lacking(who: str) -> bool:
        return who not in study.participants and not id_problem(who)

    if places := {who: at for who, at in study.enrolled.items() if is_lacking(who)}:
        study = study.with_rows(with_enrolled(study, places))
    while pair := next(((old, new) for old, new in successions if old in study.participants and is_lacking(new)), None):
        study = study.with_rows(with_successor(study, *pair))
    if made := [who for who in study.participants if who not in before]:
        notice(f"plan.csv lacks {some(made, 'other')}, who joined later. Their rows are made again.")
    return study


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

"""A study folder: its protocol, its plan, and where its files are."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from sketchgaze.errors import InputError
from sketchgaze.files import sha256
from sketchgaze.protocols.model import Protocol
from sketchgaze.protocols.plan_table import read_plan
from sketchgaze.protocols.study_file import parse_hashes, read_study_file
from sketchgaze.stimuli.catalogue import Stimulus, read_catalogue


@dataclass(frozen=True, eq=False)
class Study:
    folder: Path
    id: str
    """Random, so that two studies differ even if they were planned alike."""
    seed: int
    protocol: Protocol = field(repr=False)
    plan: pd.DataFrame = field(repr=False)
    """participant, trial, block, stimulus, category."""
    participants: list[str]
    replaced: dict[str, str]
    """Each participant who was replaced, and by whom."""
    hashes: dict[str, str] = field(repr=False)
    practice_hashes: dict[str, str] = field(repr=False)

    @cached_property
    def catalogue(self) -> dict[str, Stimulus]:
        found = read_catalogue(self.folder / "stimuli")
        return {id_: stimulus for id_, stimulus in found.items() if id_ in self.hashes}

    @cached_property
    def practice(self) -> list[Stimulus]:
        """The sketches of the practice trials, in order and unchanged. None of them is in the plan."""
        if not self.practice_hashes:
            return []
        found = read_catalogue(self.folder / "practice")
        _verify(self.practice_hashes, self.practice_hashes, found, self.folder / "practice")
        return [found[id_] for id_ in self.practice_hashes]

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
    """Read study.toml and plan.csv, and check that they agree. No stimulus is touched."""
    folder = Path(folder)
    path = folder / "study.toml"
    if not path.is_file():
        raise InputError(f"{folder} is not a study: it has no study.toml. Name a folder made by `sketchgaze plan`.")
    content = read_study_file(path)
    design = content.protocol.design
    hashes, practice_hashes = parse_hashes(content.sha256.stimuli, path), parse_hashes(content.sha256.practice, path)
    plan = read_plan(folder / "plan.csv", content.protocol, hashes)
    participants = list(plan["participant"].unique())
    # `replace` writes study.toml first. If it was cut short there, it has not happened.
    replaced = {old: new for old, new in content.replaced.items() if new in participants}
    if len(participants) != design.participants + len(replaced) or not replaced.keys() <= set(participants):
        raise InputError(
            f"{folder / 'plan.csv'} has {len(participants)} participants, which does not match the "
            f"{design.participants} planned and {len(replaced)} replaced in {path}. Undo the edit; to add a "
            "participant, use `sketchgaze replace`."
        )
    if len(practice_hashes) != design.practice_trials:
        raise InputError(
            f"{path} asks for {design.practice_trials} practice trials, but the study was planned with "
            f"{len(practice_hashes)}. Undo the edit, or plan a new study."
        )
    return Study(
        folder, content.id, content.seed, content.protocol, plan, participants, replaced, hashes, practice_hashes
    )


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

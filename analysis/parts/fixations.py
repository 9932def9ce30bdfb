"""One category's fixations as plain arrays, which is all that a part model sees."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

NO_PART = -1
COPIES = 50
JITTER_DEG = 1.0
MOST_PARTS = 100
LONGEST_VIEWING = 500


@dataclass(frozen=True, eq=False)
class Fixations:
    """Viewings laid end to end. Every array has a row for each fixation, and none says anything of parts."""

    viewing: np.ndarray
    """Equal within a viewing, and different in the next."""
    stimulus: np.ndarray
    """A number that names the same stimulus in training and test."""
    participant: np.ndarray
    """A number that names the same person in training and test, and in every category."""
    ordinal: np.ndarray
    """The paper's j: the place among all of the viewing's fixations, from 1."""
    xy: np.ndarray
    """(n, 2), in fractions of the stimulus's width and height."""
    size_deg: np.ndarray
    """(n, 2), the stimulus's width and height."""
    duration_ms: np.ndarray
    """NaN if unknown."""

    def __len__(self) -> int:
        return len(self.viewing)

    def __getitem__(self, rows: np.ndarray) -> "Fixations":
        return Fixations(*(getattr(self, name)[rows] for name in self.__dataclass_fields__))

    @cached_property
    def starts(self) -> np.ndarray:
        """Each viewing's first row."""
        return np.flatnonzero(np.diff(self.viewing, prepend=self.viewing[:1] - 1))

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts, append=len(self))

    @cached_property
    def viewing_of(self) -> np.ndarray:
        """Each row's viewing, counted from 0."""
        return np.repeat(np.arange(len(self.starts)), self.lengths)

    @cached_property
    def viewer(self) -> np.ndarray:
        """Each row's pair of participant and stimulus, counted from 0. Someone who saw it twice is one viewer."""
        return pd.factorize(self.participant * (self.stimulus.max() + 1) + self.stimulus)[0]

    @cached_property
    def steps(self) -> list[np.ndarray]:
        """The rows that come first in their viewing, those that come second, and so on."""
        return [self.starts[self.lengths > step] + step for step in range(self.lengths.max(initial=0))]


@dataclass(frozen=True, eq=False)
class Labelled:
    """One category's fixations with their parts. Jittered copies are made from these alone, and so after any split."""

    fixations: Fixations
    part: np.ndarray
    """Each fixation's part, from 0, or `NO_PART`."""
    parts: int
    """How many the category has. Some may be absent here."""
    seed: tuple[int, ...]
    """For the splits and the copies."""

    def __getitem__(self, rows: np.ndarray) -> "Labelled":
        return replace(self, fixations=self.fixations[rows], part=self.part[rows])

    @cached_property
    def sequences(self) -> "Labelled":
        """The paper's part sequences: the fixations that have a part."""
        return self[self.part != NO_PART]

    @cached_property
    def augmented(self) -> np.ndarray:
        """(2, n, 1 + COPIES): x and y of each fixation, and then of its copies, uniform within `JITTER_DEG` of it."""
        area, turn = random_stream(self.seed, "copies").random((2, len(self.fixations), 1 + COPIES), dtype=np.float32)
        radius_deg = JITTER_DEG * np.sqrt(area)
        radius_deg[:, 0] = 0
        turn *= 2 * np.pi
        moved = np.stack([np.cos(turn), np.sin(turn)])
        moved *= radius_deg
        moved /= self.fixations.size_deg.T[..., None].astype(np.float32)
        moved += self.fixations.xy.T[..., None].astype(np.float32)
        return moved


@dataclass(frozen=True)
class Names:
    """What the numbers in one category's arrays stand for. A name that is not here is numbered −1."""

    category: str
    parts: pd.Index
    stimuli: pd.Index
    participants: pd.Index


def random_stream(seed: int | tuple[int, ...], purpose: str) -> np.random.Generator:
    """Each purpose has its own, so that no model's result depends on which others run."""
    return np.random.default_rng([*np.atleast_1d(seed), *purpose.encode()])


def draw_units(unit: np.ndarray, count: float, rng: np.random.Generator) -> np.ndarray:
    """Which rows belong to `count` units drawn at random, given each row's `unit`, numbered from 0."""
    return (rng.permutation(unit.max() + 1) < count)[unit]


def to_fixations(table: pd.DataFrame, names: Names) -> Fixations:
    """From rows of a `countable` table."""
    size_px = np.column_stack([table["stimulus_width_px"], table["stimulus_height_px"]])
    return Fixations(
        viewing=table["viewing"].to_numpy(np.intp),
        stimulus=names.stimuli.get_indexer(table["stimulus"]),
        participant=names.participants.get_indexer(table["participant"]),
        ordinal=table["fixation_index"].to_numpy(np.intp),
        xy=np.column_stack([table["x_px"], table["y_px"]]) / size_px,
        size_deg=size_px / table["px_per_degree"].to_numpy(float)[:, None],
        duration_ms=table["duration_ms"].to_numpy(float),
    )


def labelled_categories(assigned: pd.DataFrame, seed: int) -> Iterator[tuple[Names, Labelled]]:
    """Each category that has labels, with the viewings that reach a part."""
    reaching = assigned["viewing"].isin(assigned["viewing"][assigned["part"] != ""])
    participants = pd.Index(sorted(assigned["participant"].unique()))
    for category, rows in assigned[reaching].groupby("category"):
        parts, stimuli = (pd.Index(sorted(set(rows[name].unique().tolist()) - {""})) for name in ("part", "stimulus"))
        names = Names(category, parts, stimuli, participants)
        # Seeded by name, so that a category's result does not depend on which others are in the table.
        seeds = (seed, zlib.crc32(category.encode(errors="backslashreplace")))
        yield names, Labelled(to_fixations(rows, names), names.parts.get_indexer(rows["part"]), len(names.parts), seeds)


def past_limits(assigned: pd.DataFrame) -> dict[str, str]:
    """The categories that are too large for the part models, each with a sentence that says why."""
    labelled = assigned[assigned["part"] != ""].groupby("category")
    parts = labelled["part"].nunique()
    longest = labelled["fixation_index"].max()
    return {
        category: f"{category!r} has {count:,} part names, and the limit is {MOST_PARTS}. Check the `part` column."
        for category, count in parts[parts > MOST_PARTS].items()
    } | {
        category: f"{category!r} has a viewing of {count:,} fixations or more, and the limit is {LONGEST_VIEWING}. "
        "Cut long viewings into shorter ones."
        for category, count in longest[longest > LONGEST_VIEWING].items()
    }

"""How two levels of a variable fall on participants and stimuli, and whether they can be compared."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from sketchgaze.analysis.findings import Unsupported
from sketchgaze.analysis.stats.jackknife import FEWEST_UNITS
from sketchgaze.wording import pluralize


@dataclass(frozen=True)
class Factor:
    """Participants, or stimuli."""

    codes: np.ndarray
    """The unit of each viewing, numbered from 0 without gaps."""
    within: bool = False
    """The units have both levels, and each is compared with itself."""

    @classmethod
    def of(cls, labels: ArrayLike, within: bool = False) -> "Factor":
        return cls(pd.factorize(np.asarray(labels), sort=True)[0], within)

    def __len__(self) -> int:
        return int(self.codes.max(initial=-1)) + 1

    def crossed_with(self, other: "Factor") -> "Factor":
        return Factor.of(self.codes * len(other) + other.codes)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Each unit's sum over its viewings, which are the first axis."""
        return (self._members @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])

    @cached_property
    def _members(self) -> csr_array:
        viewings = len(self.codes)
        return csr_array((np.ones(viewings), (self.codes, np.arange(viewings))), shape=(len(self), viewings))


@dataclass(frozen=True)
class Design:
    rows: np.ndarray
    """Which of the given viewings are compared. The other fields describe only these."""
    is_level: np.ndarray
    """False for the reference."""
    participants: Factor
    stimuli: Factor

    @cached_property
    def cells(self) -> Factor:
        """Each participant's viewings of each stimulus."""
        return self.participants.crossed_with(self.stimuli)

    @cached_property
    def weights(self) -> np.ndarray:
        """Of each viewing. Someone with twice the usual viewings counts more than others, but not twice as much.

        Weighing viewings alike is best if people do not differ, and weighing people alike if they differ much. This
        is halfway, and loses little in either case.
        """
        people, groups = self.participants, self.groups(self.participants)
        of_level, of_reference = people.sums(self.is_level), people.sums(~self.is_level)
        if groups is None:  # The rarer of someone's two levels limits what they can tell.
            sizes = of_level * of_reference / (of_level + of_reference)
            usual = sizes.mean()
        else:
            sizes = of_level + of_reference
            usual = pd.Series(sizes).groupby(groups).transform("mean").to_numpy()
        return (usual / (usual + sizes))[people.codes]

    def groups(self, factor: Factor) -> np.ndarray | None:
        """Whether each unit belongs to the level, going by most of its viewings. None if units have both levels."""
        return None if factor.within else factor.sums(self.is_level - 0.5) > 0

    @property
    def words(self) -> str:
        people, stimuli = ("within" if factor.within else "between" for factor in (self.participants, self.stimuli))
        return f"{people} participants, {stimuli} stimuli"


def design_of(
    participant: ArrayLike,
    stimulus: ArrayLike,
    levels: ArrayLike,
    level: object,
    reference: object,
    *,
    between_stimuli: bool = False,
) -> Design:
    """The design of `level` against `reference`, from each viewing's labels. Raises `Unsupported` if there is none.

    The levels are compared on the stimuli that have both. Levels with stimuli of their own could differ through those
    alone, so they are compared only if `between_stimuli` says that this is the question. If most participants of the
    rarer level also have the other, those are compared with themselves. Otherwise the two groups of people are.
    """
    labels = np.asarray(levels)
    rows, is_level = np.flatnonzero((labels == level) | (labels == reference)), labels == level
    people, stimuli = Factor.of(participant).codes, Factor.of(stimulus).codes

    def check_enough(rows: np.ndarray, where: str = "") -> None:
        for codes, one, many in ((people, "participant", "participants"), (stimuli, "stimulus", "stimuli")):
            for name, count in zip(
                (reference, level), _has_level(codes[rows], is_level[rows]).sum(axis=0), strict=True
            ):
                if count < FEWEST_UNITS:
                    raise Unsupported(
                        f"{name} has {pluralize(count, one, many)}{where}, and it takes at least {FEWEST_UNITS} to "
                        f"tell a difference between the levels from one between {many}"
                    )

    check_enough(rows)
    shared, mostly = _with_both(stimuli[rows], is_level[rows])
    within_stimuli = mostly or not between_stimuli
    if within_stimuli:
        if (count := len(np.unique(stimuli[rows[shared]]))) < FEWEST_UNITS:
            raise Unsupported(
                f"{level} and {reference} share {pluralize(count, 'stimulus', 'stimuli') if count else 'no stimulus'}, "
                "so the variable is confounded with the stimuli: any difference could come from the pictures alone. "
                "If the variable describes the stimuli, compare the two sets with `between_stimuli=True`"
            )
        rows = rows[shared]
    paired, within_people = _with_both(people[rows], is_level[rows])
    if within_people:
        rows = rows[paired]
    check_enough(rows, " among the viewings that can be compared")
    return Design(
        rows, is_level[rows], Factor.of(people[rows], within_people), Factor.of(stimuli[rows], within_stimuli)
    )


def _has_level(codes: np.ndarray, is_level: np.ndarray) -> np.ndarray:
    """(units, 2): whether each has a viewing of the reference, and one of the level."""
    found = np.zeros((codes.max(initial=0) + 1, 2), bool)
    found[codes, is_level.astype(int)] = True
    return found


def _with_both(codes: np.ndarray, is_level: np.ndarray) -> tuple[np.ndarray, bool]:
    """The viewings of the units that have both levels, and whether those are enough, and most of the rarer level."""
    found = _has_level(codes, is_level)
    both = found[:, 0] & found[:, 1]
    return both[codes], bool(both.sum() >= max(FEWEST_UNITS, found.sum(axis=0).min() / 2))

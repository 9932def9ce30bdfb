"""The fixation table as arrays. Positions and σ are fractions of the stimulus's width and height, y down."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from sketchgaze.analysis.findings import Findings, Unsupported, attempt, for_each_level
from sketchgaze.analysis.workers import one_thread
from sketchgaze.errors import InputError

MIN_SIGMA_PX = 0.25
SIGMA_SHARE_LIMITS = (1 / 2500, 100.0)
"""The smallest and largest σ, as a share of the stimulus's longer side."""
MAX_CATEGORIES = 2000
NO_DURATIONS = "Not every fixation has a duration."
# A viewing whose durations are all 0 still has a map.
_SHORTEST_MS = 1e-3


def runs(*keys: np.ndarray) -> np.ndarray:
    """The bounds of the runs in which no key changes: run i is `bounds[i]:bounds[i + 1]`."""
    starts = np.zeros(len(keys[0]) + 1, bool)
    starts[[0, -1]] = True
    for key in keys:
        starts[1:-1] |= key[1:] != key[:-1]
    return np.flatnonzero(starts)


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`arange(start, start + length)` of each pair, end to end."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


@dataclass(frozen=True)
class Scanpaths:
    """Viewings with nothing but their gaze: all that a model is shown of a test viewing."""

    xy: np.ndarray
    """(fixations, 2)"""
    duration: np.ndarray
    """In ms, or 1 throughout."""
    bounds: np.ndarray
    """Viewing i is the fixations `bounds[i]:bounds[i + 1]`, in order."""

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    def total(self, values: np.ndarray) -> np.ndarray:
        """The sum over each viewing of a value per fixation."""
        return np.add.reduceat(values, self.bounds[:-1])

    def rows(self, chosen: np.ndarray) -> np.ndarray:
        return ranges(self.bounds[chosen], self.lengths[chosen])

    def take(self, chosen: np.ndarray) -> "Scanpaths":
        rows = self.rows(chosen)
        return Scanpaths(self.xy[rows], self.duration[rows], np.append(0, np.cumsum(self.lengths[chosen])))

    def pieces(self, size: int) -> Iterator[tuple[np.ndarray, "Scanpaths"]]:
        """The viewings in pieces of `size`, each with their numbers."""
        for chosen in np.split(np.arange(len(self)), range(size, len(self), size)):
            yield chosen, self.take(chosen)


@dataclass(frozen=True)
class Viewings:
    """Sorted by stimulus and then participant. Each of these, and a category, is an index into its list of names."""

    paths: Scanpaths
    sigma: np.ndarray
    """(fixations, 2). Each fixation has its own, since one stimulus may have been shown on several rigs."""
    number: np.ndarray
    """Each viewing's `viewing` in the fixation table."""
    stimulus: np.ndarray
    """Of each viewing."""
    participant: np.ndarray
    """Of each viewing."""
    category: np.ndarray
    """Of each stimulus."""
    size_px: np.ndarray
    """(stimuli, 2): the largest at which each was shown."""
    stimuli: np.ndarray
    participants: np.ndarray
    categories: np.ndarray
    timed: bool
    """Whether every fixation has a duration."""

    def __len__(self) -> int:
        return len(self.stimulus)

    @cached_property
    def label(self) -> np.ndarray:
        """The category of each viewing."""
        return self.category[self.stimulus]

    @cached_property
    def stimulus_runs(self) -> np.ndarray:
        """Bounds, in viewings, of each stimulus that was seen."""
        return runs(self.stimulus)

    @cached_property
    def viewer_runs(self) -> np.ndarray:
        """Bounds, in viewings, of each viewer of each stimulus. Someone who saw it twice is one viewer."""
        return runs(self.stimulus, self.participant)

    @cached_property
    def viewers(self) -> np.ndarray:
        """How many people saw each stimulus."""
        return np.bincount(self.stimulus[self.viewer_runs[:-1]], minlength=len(self.stimuli))

    def take(self, chosen: np.ndarray) -> "Viewings":
        """Some viewings, in ascending order. Stimuli, participants and categories keep their numbers."""
        return replace(
            self,
            paths=self.paths.take(chosen),
            sigma=self.sigma[self.paths.rows(chosen)],
            number=self.number[chosen],
            stimulus=self.stimulus[chosen],
            participant=self.participant[chosen],
        )

    def untimed(self) -> "Viewings":
        return replace(self, paths=replace(self.paths, duration=np.ones(len(self.sigma))), timed=False)


def to_viewings(fixations: pd.DataFrame, sigma_deg: float = 1.0) -> Viewings:
    """From rows of a `countable` table. Unless all of them have a duration, each weighs 1."""
    if fixations.empty:
        raise Unsupported("There is no fixation that counts.")
    (stimulus, stimuli), (participant, participants), (category, categories) = (
        pd.factorize(fixations[name], sort=True) for name in ("stimulus", "participant", "category")
    )
    viewing = fixations["viewing"].to_numpy()
    order = np.lexsort((fixations["fixation_index"].to_numpy(), viewing, participant, stimulus))
    bounds = runs(stimulus[order], participant[order], viewing[order])
    firsts = order[bounds[:-1]]
    size_px = fixations[["stimulus_width_px", "stimulus_height_px"]].to_numpy(int)
    sigma_px = sigma_deg * fixations["px_per_degree"].to_numpy(float)
    _check_sigma(sigma_deg, sigma_px, size_px.max(axis=1))
    duration_ms = fixations["duration_ms"].to_numpy(float)
    timed = not np.isnan(duration_ms).any()
    duration = np.maximum(duration_ms, _SHORTEST_MS) if timed else np.ones(len(order))
    stimulus_starts = runs(stimulus[order])[:-1]
    return Viewings(
        paths=Scanpaths((fixations[["x_px", "y_px"]].to_numpy(float) / size_px)[order], duration[order], bounds),
        sigma=(sigma_px[:, None] / size_px)[order],
        number=viewing[firsts],
        stimulus=stimulus[firsts],
        participant=participant[firsts],
        category=category[order[stimulus_starts]],
        size_px=np.maximum.reduceat(size_px[order], stimulus_starts),
        stimuli=np.asarray(stimuli, object),
        participants=np.asarray(participants, object),
        categories=np.asarray(categories, object),
        timed=timed,
    )


def analyse_levels(
    name: str, fixations: pd.DataFrame, by: str, sigma_deg: float, analyse: Callable[[Viewings], Findings]
) -> Findings:
    """`for_each_level`, for an analysis of `Viewings`. A level that cannot support it is left out under `name`."""

    def analyse_level(rows: pd.DataFrame) -> Findings:
        found = attempt(name, lambda: analyse(to_viewings(rows, sigma_deg)))
        if rows["duration_ms"].isna().nunique() > 1:
            found.notes.append(
                "Only some fixations have a duration. Where they are pooled with the rest, every fixation weighs 1."
            )
        return found

    with one_thread():
        return for_each_level(fixations, by, analyse_level)


def check_categories(viewings: Viewings) -> None:
    """For analyses whose memory grows with categories × pixels or categories × viewings."""
    if len(viewings.categories) > MAX_CATEGORIES:
        raise Unsupported(f"There are {len(viewings.categories):,} categories, and the limit is {MAX_CATEGORIES:,}.")


def _check_sigma(sigma_deg: float, sigma_px: np.ndarray, side_px: np.ndarray) -> None:
    if not (math.isfinite(sigma_deg) and sigma_deg > 0):
        raise InputError(f"`sigma_deg=` is {sigma_deg:g}. Give the SD of the Gaussian in degrees, a number above 0.")
    least_px, most_px = np.maximum(side_px * SIGMA_SHARE_LIMITS[0], MIN_SIGMA_PX), side_px * SIGMA_SHARE_LIMITS[1]
    for row in np.flatnonzero((sigma_px < least_px) | (sigma_px > most_px))[:1]:
        raise InputError(
            f"σ = {sigma_deg:g}° is {sigma_px[row]:.4g} px, and on a stimulus of {side_px[row]} px it must be between "
            f"{least_px[row]:.4g} and {most_px[row]:.0f} px. Check `px_per_degree=` and `sigma_deg=`."
        )

"""Simulated fixation tables with a known structure. They are no evidence about people."""

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.fixation_table import countable, read_fixation_table

SIDE_PX, PX_PER_DEGREE = 1024, 36.0


def cohort(
    *,
    categories: int = 5,
    stimuli: int = 60,
    participants: int = 6,
    groups: int = 1,
    regime: str = "all",
    category_share: float = 0.3,
    stimulus_share: float = 0.4,
    fixations: float = 9.0,
    seed: int = 0,
) -> pd.DataFrame:
    """Participants take `groups` of stimuli in turn.

    A fixation falls near one of its category's three spots, or near one of its stimulus's three, in the given shares,
    and otherwise anywhere around the centre. The spots depend on the seed, and the noise on the regime too.
    """
    spots = [np.random.default_rng([seed, kind]).uniform(0.15, 0.85, (stimuli, 3, 2)) for kind in (0, 1)]
    rng = np.random.default_rng([seed, *regime.encode()])
    group = np.arange(stimuli) // categories % groups
    person, stimulus = np.nonzero(np.arange(participants)[:, None] % groups == group)
    lengths = 1 + rng.poisson(fixations - 1, len(person))
    person, stimulus = np.repeat(person, lengths), np.repeat(stimulus, lengths)
    category, count = stimulus % categories, len(person)
    draw, spot = rng.random((count, 1)), rng.integers(3, size=count)
    near = np.where(draw < category_share, spots[0][category, spot], spots[1][stimulus, spot])
    xy = np.where(draw < category_share + stimulus_share, rng.normal(near, 0.04), rng.normal(0.5, 0.17, (count, 2)))
    return pd.DataFrame(
        {
            "participant": np.array([f"{regime}{number:03}" for number in range(participants)])[person],
            "stimulus": np.array([f"c{number % categories:03}/{number:05}" for number in range(stimuli)])[stimulus],
            "category": np.array([f"c{number:03}" for number in range(categories)])[category],
            "regime": regime,
            "x_px": xy[:, 0] * SIDE_PX,
            "y_px": xy[:, 1] * SIDE_PX,
            "duration_ms": rng.gamma(4, 65, count),
            "stimulus_width_px": SIDE_PX,
            "stimulus_height_px": SIDE_PX,
            "px_per_degree": PX_PER_DEGREE,
            "pilot": True,
        }
    )


def paper_sized(times_participants: int = 1, times_stimuli: int = 1) -> pd.DataFrame:
    """Both of the paper's studies, ready for analysis. The primed stimuli are among the unprimed ones."""
    people, stimuli = times_participants, 3904 * times_stimuli
    unprimed = cohort(categories=160, stimuli=stimuli, participants=20 * people, groups=16, regime="unprimed")
    primed = cohort(categories=160, stimuli=stimuli, participants=16 * people, groups=4, regime="primed")
    annotated = sorted(primed.loc[primed["category"] < "c013", "stimulus"].unique(), key=lambda name: name[-5:])
    primed = primed[primed["stimulus"].isin(annotated[: 283 * times_stimuli])]
    return countable(read_fixation_table(pd.concat([unprimed, primed], ignore_index=True)))

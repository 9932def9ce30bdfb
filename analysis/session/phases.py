"""/phases and the columns of /trials that say the same: each from the other."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sketchgaze.analysis.session.model import Session, table
from sketchgaze.protocols.phases import PAPER_PHASES

FLIP_COLUMNS = ["cue_onset_ms", "cross_onset_ms", "onset_ms", "offset_ms"]  # Where `PAPER_PHASES` begin.


def phases_of(session: Session) -> pd.DataFrame:
    """The session's phases. An import, or a session of the first release, has them only as columns of /trials."""
    if len(session.phases) or session.trials.empty:
        return session.phases
    return phases_from_columns(session.trials, recorded="display" in session.details)


def phases_from_columns(trials: pd.DataFrame, *, recorded: bool) -> pd.DataFrame:
    """A phase lasts until the next that was shown. `recorded` says that our runner showed the trials."""
    flips_ms = trials[[*FLIP_COLUMNS, "end_ms"]].to_numpy()
    onsets_ms, ends_ms = flips_ms[:, :-1], pd.DataFrame(flips_ms[:, 1:]).bfill(axis=1).to_numpy()
    shown = np.isfinite(onsets_ms)
    # An imported trial's offset says only that the stimulus ended, not that a gray screen followed.
    shown[:, -1] &= recorded & (ends_ms[:, -1] > onsets_ms[:, -1])
    row, number = np.nonzero(shown)
    return table(
        "phases",
        {
            "trial": trials["trial"].to_numpy()[row],
            "phase": [PAPER_PHASES[at].name for at in number],
            "onset_ms": onsets_ms[shown],
            "offset_ms": ends_ms[shown],
            "ended_by": np.where(recorded & np.isin(ends_ms[shown], onsets_ms), "time", ""),
            "show": [PAPER_PHASES[at].show for at in number],
            "trial_row": trials.index[row],
        },
    )


def columns_from_phases(phases: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    """One trial's flips: `onset_ms` and `offset_ms` of its stimulus, and the onsets of phases that have a column."""
    columns = {f"{phase['phase']}_onset_ms": phase["onset_ms"] for phase in phases}
    for phase in phases:
        if phase["show"] == "stimulus":
            columns |= {
                "onset_ms": phase["onset_ms"],
                "offset_ms": phase["offset_ms"] if phase.get("ended_by") else np.nan,
            }
    return {name: time_ms for name, time_ms in columns.items() if name in FLIP_COLUMNS}

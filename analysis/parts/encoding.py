"""From the fixation table to the arrays that the part models take."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sketchgaze.analysis.parts.gaze import Gaze, Training

MOST_PARTS = 100
LONGEST_VIEWING = 500


@dataclass(frozen=True)
class Names:
    """What the numbers in one category's arrays stand for. A name that is not here is numbered −1."""

    category: str
    parts: pd.Index
    stimuli: pd.Index
    participants: pd.Index


def gaze_of(fixations: pd.DataFrame, names: Names) -> Gaze:
    """The gaze in a `countable` table."""
    size_px = fixations[["stimulus_width_px", "stimulus_height_px"]].to_numpy(float)
    return Gaze(
        viewing=fixations["viewing"].to_numpy(np.intp),
        stimulus=names.stimuli.get_indexer(fixations["stimulus"]),
        participant=names.participants.get_indexer(fixations["participant"]),
        ordinal=fixations["fixation_index"].to_numpy(np.intp),
        xy=fixations[["x_px", "y_px"]].to_numpy(float) / size_px,
        size_deg=size_px / fixations[["px_per_degree"]].to_numpy(float),
        duration_ms=fixations["duration_ms"].to_numpy(float),
    )


def labelled_categories(assigned: pd.DataFrame, seed: int) -> Iterator[tuple[Names, Training]]:
    """Each category that has labels, with the viewings that reach a part."""
    reaching = assigned["viewing"].isin(assigned["viewing"][assigned["part"] != ""])
    for category, rows in assigned[reaching].groupby("category"):
        seen = (
            pd.Index(sorted(set(rows[column].unique().tolist()) - {""}))
            for column in ("part", "stimulus", "participant")
        )
        names = Names(category, *seen)
        # Seeded by name, so that a category's result does not depend on which others are in the table.
        seeds = (seed, zlib.crc32(category.encode(errors="backslashreplace")))
        yield names, Training(gaze_of(rows, names), names.parts.get_indexer(rows["part"]), len(names.parts), seeds)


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

"""Real gaze dealt into conditions at random by ../shared/tools/null_cohorts.py, and effects to plant in it."""

import importlib.util
import os
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd

from benchmarks.peers import WORK

SHARED = Path(__file__).resolve().parents[2] / "shared"
DESIGNS = ("between", "within")
LEVEL = {"between": "unprimed", "within": "b"}
"""The level of `condition` that is not the reference."""

_VIEWING = ["participant", "stimulus"]


@cache
def tool() -> ModuleType:
    spec = importlib.util.spec_from_file_location("null_cohorts", SHARED / "tools" / "null_cohorts.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def null_cohort(design: str, seed: int) -> pd.DataFrame:
    """A fixation table in which neither `condition` nor `category` has an effect. It is kept on disk."""
    path = WORK / "null_cohorts" / f"{design}-{seed}.parquet"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = path.with_suffix(f".{os.getpid()}")  # Another run may want the same cohort.
        tool().cohort(design, seed).to_parquet(scratch)
        scratch.replace(path)
    return pd.read_parquet(path)


def timed(table: pd.DataFrame) -> pd.DataFrame:
    """With onsets, as if each saccade took 40 ms and the first fixation began after 200."""
    step_ms = table["duration_ms"] + 40
    return table.assign(onset_ms=200 + step_ms.groupby([table[name] for name in _VIEWING]).cumsum() - step_ms)


def longer(table: pd.DataFrame, level: str, factor: float) -> pd.DataFrame:
    return table.assign(duration_ms=table["duration_ms"] * np.where(table["condition"] == level, factor, 1))


def fewer(table: pd.DataFrame, level: str, share: float, seed: int) -> pd.DataFrame:
    """Without the last fixation of `share` of the level's viewings."""
    last = ~table.duplicated(_VIEWING, keep="last") & (table["condition"] == level)
    return table[~(last & (np.random.default_rng(seed).random(len(table)) < share))]


def drawn_to(table: pd.DataFrame, level: str, xy_px: tuple[float, float], share: float, seed: int) -> pd.DataFrame:
    """With `share` of the level's fixations moved to within about 1° of one place."""
    rng = np.random.default_rng(seed)
    moved = (table["condition"] == level).to_numpy() & (rng.random(len(table)) < share)
    table = table.copy()
    table.loc[moved, ["x_px", "y_px"]] = rng.normal(xy_px, tool().PX_PER_DEGREE, (moved.sum(), 2))
    return table


def longer_between(table: pd.DataFrame, level: str, from_ms: float, to_ms: float, factor: float) -> pd.DataFrame:
    """With the level's fixations longer if they begin in a stretch of time. Those after them begin later."""
    inside = (table["condition"] == level) & table["onset_ms"].between(from_ms, to_ms)
    return timed(table.assign(duration_ms=table["duration_ms"] * np.where(inside, factor, 1)))

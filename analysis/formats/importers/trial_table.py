"""The user's table of trials: their times, or what each showed, or only what each stimulus is."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from sketchgaze.analysis.formats.importers.options import ImportOptions
from sketchgaze.analysis.formats.importers.stimulus_names import Names
from sketchgaze.analysis.session.model import COLUMNS
from sketchgaze.errors import InputError
from sketchgaze.tables import read_table

_NUMBERS = [name for name, kind in COLUMNS["trials"].items() if kind in (int, float) and name != "calibration"]
_FLAGS = [name for name, kind in COLUMNS["trials"].items() if kind is bool]
_TEXTS = [name for name, kind in COLUMNS["trials"].items() if kind is str]


def read_trial_columns(
    path: Path | str, required: Sequence[str], numbers: Sequence[str] = (), texts: Sequence[str] = ()
) -> pd.DataFrame:
    """Whichever columns of `/trials` a table has, and the further ones named. The index is the line."""
    rows = read_table(path, required, numbers=[*_NUMBERS, *numbers], texts=[*_TEXTS, *_FLAGS, *texts], by_line=True)
    for name in rows.filter(_FLAGS):
        rows[name] = rows[name].str.lower().isin(("true", "1", "yes"))
    for name in rows.filter(["trial", "block"]):
        if (wrong := ~(rows[name].abs() < 1e9) | (rows[name] % 1 != 0)).any() and rows[name].notna().any():
            raise InputError(f"{path}, line {wrong.idxmax()}: {name} must be a whole number.")
    return rows.dropna(axis=1, how="all") if len(rows) and "onset" not in required else rows


def read_trial_table(options: ImportOptions) -> pd.DataFrame:
    assert options.trials
    rows = read_trial_columns(options.trials, ["stimulus"], texts=["participant", "regime"])
    if rows.empty:
        raise InputError(f"{options.trials} lists no trials. Give it a row for each.")
    for name, wanted in (("participant", options.participant), ("regime", options.regime)):
        names = rows.pop(name) if name in rows else pd.Series()
        if wanted in set(names):
            rows = rows[names == wanted]
        elif names.nunique() > 1:
            listed = ", ".join(map(repr, names.unique()[:12]))
            raise InputError(f"{options.trials} has the trials of several: {listed}. Name one with --{name}.")
    if "status" in rows and (wrong := ~rows["status"].isin(("done", "interrupted"))).any():
        raise InputError(f"{options.trials}, line {wrong.idxmax()}: status must be done or interrupted.")
    if "onset_ms" in rows:
        done = rows.get("status", "done") == "done"
        if (wrong := done & ~(rows.get("offset_ms", np.nan) > rows["onset_ms"])).any():
            raise InputError(f"{options.trials}, line {wrong.idxmax()}: give an onset_ms, and an offset_ms after it.")
    return rows


def with_table(path: Path, found: pd.DataFrame, given: pd.DataFrame, source: Path | str) -> pd.DataFrame:
    """The trials that were found, with what a table without times says of them. The table wins."""
    given = given.rename_axis("line").reset_index()
    found = found.reset_index(drop=True)
    if "trial" not in given and (found["stimulus"] != "").any():
        given = given.drop_duplicates(list(given.columns.drop("line")))
        if (twice := given["stimulus"].duplicated()).any():
            line, name = given.loc[twice.idxmax(), ["line", "stimulus"]]
            raise InputError(f"{source}, line {line}: {name!r} is described twice. Delete one, or add a column trial.")
        names = Names(given["stimulus"])
        rows = given.set_index("stimulus", drop=False).reindex([names.find(name) for name in found["stimulus"]])
    elif len(given) == len(found):
        rows = given.sort_values("trial", kind="stable") if "trial" in given else given
    else:
        raise InputError(
            f"{source} lists {len(given)} trials, but {path} has {len(found)}. Give it a row for each, in order, "
            "or give it the columns onset_ms and offset_ms."
        )
    rows = rows.reset_index(drop=True).drop(columns="line").replace("", np.nan)
    if "anchor" in found and "left_px" in rows:
        found["anchor"] = found["anchor"].where(rows["left_px"].isna())
    return rows.combine_first(found)

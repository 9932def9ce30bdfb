"""The user's table of trials: their times, or what each showed, or only what each stimulus is."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from sketchgaze.analysis.formats.importers.options import ImportOptions
from sketchgaze.analysis.formats.importers.stimuli import ANCHOR, Names
from sketchgaze.analysis.session.model import COLUMNS
from sketchgaze.errors import InputError
from sketchgaze.tables import read_table
from sketchgaze.tables.cells import numbers_or_texts, place_in, to_flags

_NUMBERS = [name for name, kind in COLUMNS["trials"].items() if kind in (int, float) and name != "calibration"]
_FLAGS = [name for name, kind in COLUMNS["trials"].items() if kind is bool]
_TEXTS = [name for name, kind in COLUMNS["trials"].items() if kind is str]
_ADDED_BY_EXPORT = ["session", "pilot", "excluded", "calibration"]


def read_trial_columns(
    path: Path | str,
    required: Sequence[str],
    numbers: Sequence[str] = (),
    texts: Sequence[str] = (),
    others: bool = False,
) -> pd.DataFrame:
    """Whichever columns of `/trials` a table has, and further ones as `read_table` has it. The index is the line."""
    numbers, texts = [*_NUMBERS, *numbers], [*_TEXTS, *_FLAGS, *texts]
    rows = read_table(path, required, numbers=numbers, texts=texts, others=others, by_line=True)
    for name in rows.filter(_FLAGS):
        rows[name] = to_flags(rows[name], place_in(path, rows.index))
    for name in rows.filter(["trial", "block"]):
        if (wrong := ~(rows[name].abs() < 1e9) | (rows[name] % 1 != 0)).any() and rows[name].notna().any():
            raise InputError(f"{path}, line {wrong.idxmax()}: {name} must be a whole number.")
    return rows.dropna(axis=1, how="all") if len(rows) and "onset" not in required else rows


def read_trial_table(options: ImportOptions) -> pd.DataFrame:
    """The rows of this participant. A column that `/trials` does not have is a variable."""
    assert options.trials
    rows = read_trial_columns(options.trials, ["stimulus"], texts=["participant", "regime"], others=True)
    if rows.empty:
        raise InputError(f"{options.trials} lists no trials. Give it a row for each.")
    if set(_ADDED_BY_EXPORT) <= set(rows):
        rows = rows.drop(columns=_ADDED_BY_EXPORT)
    rows = rows.rename(columns={name: f"trial_{name}" for name in ("calibration", "exposed")})  # Ours in `/trials`.
    for name in rows.columns.difference([*COLUMNS["trials"], "participant", "regime"]):
        rows[name] = numbers_or_texts(rows[name])
    rows = _chosen(options.trials, rows, "participant", options.participant)
    # Regimes may change within a session. Where the trials' numbers start again, they are of several sessions.
    if options.regime or rows.filter(["trial", "regime"]).drop_duplicates().filter(["trial"]).duplicated().any():
        rows = _chosen(options.trials, rows, "regime", options.regime)
    if "status" in rows and (wrong := ~rows["status"].isin(("done", "interrupted"))).any():
        raise InputError(f"{options.trials}, line {wrong.idxmax()}: status must be done or interrupted.")
    if "onset_ms" in rows:
        done = rows.get("status", "done") == "done"
        if (wrong := done & ~(rows.get("offset_ms", np.nan) > rows["onset_ms"])).any():
            raise InputError(f"{options.trials}, line {wrong.idxmax()}: give an onset_ms, and an offset_ms after it.")
    return rows


def _chosen(path: Path | str, rows: pd.DataFrame, column: str, wanted: str | None) -> pd.DataFrame:
    """The rows of one participant or regime, without that column."""
    names = rows.pop(column) if column in rows else pd.Series()
    if wanted in set(names):
        return rows[names == wanted]
    if names.nunique() > 1:
        listed = ", ".join(map(repr, names.unique()[:12]))
        raise InputError(f"{path} has the trials of several: {listed}. Name one with `{column}=`.")
    return rows


def with_table(path: Path, found: pd.DataFrame, given: pd.DataFrame, source: Path | str) -> pd.DataFrame:
    """The trials that were found, with what a table without times says of them. The table wins."""
    found = found.reset_index(drop=True)
    if "trial" not in given and (found["stimulus"] != "").any():
        given = given.drop_duplicates()
        if (twice := given["stimulus"].duplicated()).any():
            line, name = twice.idxmax(), given["stimulus"][twice].iloc[0]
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
    rows = rows.reset_index(drop=True).replace("", np.nan)
    if ANCHOR in found and "left_px" in rows:
        found[ANCHOR] = found[ANCHOR].where(rows["left_px"].isna())
    trials = rows.combine_first(found)[found.columns.union(rows.columns, sort=False)]
    return trials.fillna(dict.fromkeys(given.select_dtypes("str"), ""))

"""A recording's trials, from the best source there is: the user, the file's own table, messages, or columns."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.private import FILE_VARIABLES
from sketchgaze.analysis.formats.importers.options import ImportOptions
from sketchgaze.analysis.formats.importers.parsed import Parsed, shown_by
from sketchgaze.analysis.formats.importers.participants import named_participant
from sketchgaze.analysis.formats.importers.source import VARIABLE, Source
from sketchgaze.analysis.formats.importers.stimuli import ANCHOR, with_ids, with_rectangles
from sketchgaze.analysis.formats.importers.trial_messages import trials_from_messages, variables_from_messages
from sketchgaze.analysis.formats.importers.variables import with_sample_columns, with_variables
from sketchgaze.analysis.session.model import COLUMNS, table
from sketchgaze.errors import InputError, notice
from sketchgaze.stimuli.catalogue import read_catalogue
from sketchgaze.stimuli.geometry import Geometry
from sketchgaze.stimuli.names import Names
from sketchgaze.tables import TextFile, read_table
from sketchgaze.tables.cells import numbers_or_texts, place_in, to_flags, with_columns
from sketchgaze.tables.layout import quote_list

_NUMBERS = [name for name, kind in COLUMNS["trials"].items() if kind in (int, float) and name != "calibration"]
_FLAGS = [name for name, kind in COLUMNS["trials"].items() if kind is bool]
_TEXTS = [name for name, kind in COLUMNS["trials"].items() if kind is str]
_ADDED_BY_EXPORT = ["session", "pilot", "excluded", "calibration"]


def find_trials(source: Source, parsed: Parsed, blocks: pd.DataFrame, geometry: Geometry) -> pd.DataFrame:
    """The table `trials`, but for the calibration in force."""
    path, options = source.path, source.options
    catalogue = read_catalogue(options.stimuli) if options.stimuli else {}
    participant = options.participant or parsed.participant
    given = read_trial_table(source, participant or named_participant(source)) if options.trials else None
    own_messages = options.onset_message is not None or options.offset_message is not None
    if given is not None and "onset_ms" in given:
        _check_clock(path, given, blocks, options)
        trials, given = given.reset_index(drop=True), None
        if not own_messages and not parsed.is_ours:
            trials = _with_shown(trials, variables_from_messages(source, parsed))
        trials = trials.drop(columns=[VARIABLE + name for name in trials], errors="ignore")  # The table wins.
    elif parsed.trials is not None and not own_messages and (len(parsed.trials) or parsed.source_format == "session"):
        trials = parsed.trials
    else:
        names = Names(catalogue or ([] if given is None else given["stimulus"]))
        trials = _found_trials(source, parsed, blocks, lambda name: bool(names.find(name)))
        if trials.empty and given is not None:
            trials = blocks[["start_ms", "end_ms"]].set_axis(["onset_ms", "offset_ms"], axis=1)
    trials = with_sample_columns(source, _with_labels(trials), parsed.time_ms, parsed.labels)
    trials, variables = with_variables(source, trials)
    if given is not None:
        trials = _with_labels(with_table(path, trials, given, options.trials or ""))
    if variables := [name for name in variables if given is None or name not in given]:
        parsed.details[FILE_VARIABLES] = json.dumps(variables)
    if trials.empty:
        return table("trials")
    if catalogue or parsed.source_format != "session":
        trials = with_ids(source, trials, catalogue)
    trials = with_rectangles(path, trials, catalogue, geometry, source.take("stimulus_rect"))
    shown = trials["stimulus"].where(trials["onset_ms"].notna(), "")
    defaults = {
        "trial": np.arange(len(trials)) + 1,
        "block": 1,
        "end_ms": trials["offset_ms"],
        "status": "done",
        "repeat": shown.duplicated() & (shown != ""),
    }
    return table("trials", trials.assign(**{name: value for name, value in defaults.items() if name not in trials}))


def with_calibration(trials: pd.DataFrame, calibrations: pd.DataFrame) -> pd.DataFrame:
    """Tie each trial to the last calibration that was accepted before it. One without a time came before them all."""
    accepted = calibrations[calibrations["accepted"] & (calibrations["kind"] == "calibration")]
    latest = np.sort(accepted["time_ms"].fillna(-np.inf)).searchsorted(trials["onset_ms"], "right")
    in_force = np.append(0, accepted["attempt"])[latest]
    return trials.assign(calibration=trials["calibration"].where(trials["calibration"] > 0, in_force))


def _with_labels(trials: pd.DataFrame) -> pd.DataFrame:
    labels = trials.reindex(columns=["stimulus", "category"]).astype(object).fillna("").astype(str)
    return with_columns(trials, labels).reset_index(drop=True)


def _found_trials(source: Source, parsed: Parsed, blocks: pd.DataFrame, known: Callable[[str], bool]) -> pd.DataFrame:
    """From the messages, from what the file says was shown, or from both."""
    shown = shown_by(parsed.time_ms, parsed.labels) if parsed.shown is None else parsed.shown
    if shown is not None:
        source.refuse_escapes(shown.get("stimulus", ()))
    column_is_named = "stimulus" in source.used
    trials = trials_from_messages(source, parsed, blocks, known)
    if shown is None or shown.empty:
        return trials
    if trials.empty:
        return shown
    timed = trials.dropna(subset="onset_ms")
    begun = np.sort(timed["onset_ms"]).searchsorted(shown["offset_ms"], "right")
    if unmarked := np.count_nonzero(begun == np.sort(timed["offset_ms"]).searchsorted(shown["onset_ms"], "right")):
        notice(f"{source.path}: {unmarked} of the {len(shown)} stimuli that it lists lie in no trial of its messages.")
    return _with_shown(trials, shown, column_is_named)


def _with_shown(trials: pd.DataFrame, shown: pd.DataFrame, shown_wins: bool = False) -> pd.DataFrame:
    """Add what `shown` says of the middle of each trial."""
    middle_ms = ((trials["onset_ms"] + trials["offset_ms"]) / 2).to_numpy()
    shown = shown.sort_values("onset_ms", ignore_index=True)
    during = shown.reindex(shown["onset_ms"].searchsorted(middle_ms, "right") - 1).reset_index(drop=True)
    during = during.where(during["offset_ms"] >= middle_ms).drop(columns=["onset_ms", "offset_ms"])
    both = trials.columns.intersection(during.columns)
    own = trials[both].replace("", np.nan)
    merged = during[both].combine_first(own) if shown_wins else own.combine_first(during[both])
    return with_columns(trials, merged).join(during.drop(columns=both))


def _check_clock(path: Path, given: pd.DataFrame, blocks: pd.DataFrame, options: ImportOptions) -> None:
    first_ms, last_ms = blocks["start_ms"].min(), blocks["end_ms"].max()
    inside = (given["offset_ms"] > first_ms) & (given["onset_ms"] < last_ms)
    if not inside.any() or (given["offset_ms"] - given["onset_ms"]).max() < 20:
        raise InputError(
            f"{options.trials}: its trials run from {given['onset_ms'].min():.15g} to {given['offset_ms'].max():.15g}, "
            f"but {path} from {first_ms:.15g} to {last_ms:.15g} ms. Give the times in ms on the recording's clock."
        )
    if outside := (~inside & given["onset_ms"].notna()).sum():
        notice(f"{options.trials}: {outside} of its {len(given)} trials lie outside {path}, and so have no gaze.")


def read_trial_columns(
    file: TextFile, required: Sequence[str], numbers: Sequence[str] = (), texts: Sequence[str] = ()
) -> pd.DataFrame:
    """Whichever columns of `/trials` a table has, and further ones as `read_table` has it. The index is the line."""
    path, numbers, texts = file.path, [*_NUMBERS, *numbers], [*_TEXTS, *_FLAGS, *texts]
    rows = read_table(file, required, numbers=numbers, texts=texts, others=True, by_line=True)
    for name in rows.filter(_FLAGS):
        rows[name] = to_flags(rows[name], place_in(path, rows.index))
    for name in rows.filter(["trial", "block"]):
        if (wrong := ~(rows[name].abs() < 1e9) | (rows[name] % 1 != 0)).any() and rows[name].notna().any():
            raise InputError(f"{path}, line {wrong.idxmax()}: {name} must be a whole number.")
    return rows.dropna(axis=1, how="all") if len(rows) and "onset" not in required else rows


def _everyones_trials(path: Path | str, encoding: str | None) -> pd.DataFrame:
    rows = read_trial_columns(TextFile(path, encoding), ["stimulus"], texts=["participant", "regime", "condition"])
    if rows.empty:
        raise InputError(f"{path} lists no trials. Give it a row for each.")
    if set(_ADDED_BY_EXPORT) <= set(rows):
        rows = rows.drop(columns=_ADDED_BY_EXPORT)
    rows = rows.rename(columns={name: f"trial_{name}" for name in ("calibration", "exposed")})  # Ours in `/trials`.
    for name in rows.columns.difference([*COLUMNS["trials"], "participant", "regime"]):
        rows[name] = numbers_or_texts(rows[name])
    return rows


def read_trial_table(source: Source, participant: str | None) -> pd.DataFrame:
    """The rows of this participant. A column that `/trials` does not have is a variable."""
    options = source.options
    assert options.trials
    rows = source.once("trial table", partial(_everyones_trials, options.trials, source.take("encoding")))
    rows = _chosen(options.trials, rows.copy(deep=False), "participant", participant)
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
    if (own := names == wanted).any():
        return rows[own]
    if names.nunique() > 1:
        raise InputError(f"{path} has the trials of several: {quote_list(names.unique())}. Name one with `{column}=`.")
    if wanted and names.any():
        notice(f"{path} has the trials of {column} {names.iloc[0]!r}. They are used for {wanted!r}.")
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
        if len(absent := found["stimulus"][rows["stimulus"].isna().to_numpy() & (found["stimulus"] != "")]):
            notice(f"{source} has no row for {len(absent)} trials of {path}, such as {quote_list(absent.unique(), 3)}.")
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

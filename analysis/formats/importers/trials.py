"""A recording's trials, from the best source there is: the user, the file's own table, messages, or columns."""

from pathlib import Path

import numpy as np
import pandas as pd

from sketchgaze.analysis.formats.importers.options import ImportOptions
from sketchgaze.analysis.formats.importers.parsed import Parsed
from sketchgaze.analysis.formats.importers.stimuli import RECTANGLE, Names, with_ids, with_rectangles
from sketchgaze.analysis.formats.importers.trial_messages import trials_from_messages
from sketchgaze.analysis.formats.importers.trial_table import read_trial_table, with_table
from sketchgaze.analysis.session.model import table
from sketchgaze.errors import InputError
from sketchgaze.stimuli.catalogue import read_catalogue
from sketchgaze.stimuli.geometry import Geometry


def find_trials(
    path: Path, parsed: Parsed, blocks: pd.DataFrame, geometry: Geometry, options: ImportOptions
) -> pd.DataFrame:
    """The table `trials`, but for the calibration in force."""
    catalogue = read_catalogue(options.stimuli) if options.stimuli else {}
    given = read_trial_table(options) if options.trials else None
    own_messages = options.onset_message is not None or options.offset_message is not None
    if given is not None and "onset_ms" in given:
        _check_clock(path, given, blocks, options)
        trials, given = given, None
    elif parsed.trials is not None and not own_messages and (len(parsed.trials) or parsed.source_format == "session"):
        trials = parsed.trials
    else:
        names = Names(catalogue or ([] if given is None else given["stimulus"]))
        trials = trials_from_messages(path, parsed, blocks, options, lambda name: bool(names.find(name)))
        if parsed.shown is not None and len(parsed.shown):
            trials = _with_shown(trials, parsed.shown, "stimulus" in options.columns) if len(trials) else parsed.shown
        if trials.empty and given is not None:
            trials = blocks.rename(columns={"start_ms": "onset_ms", "end_ms": "offset_ms"})
    trials = _with_labels(trials)
    if given is not None:
        trials = _with_labels(with_table(path, trials, given, options.trials or ""))
    if trials.empty:
        return table("trials")
    if catalogue or parsed.source_format != "session":
        trials = with_ids(path, trials, catalogue)
    trials = with_rectangles(path, trials, catalogue, geometry, options.stimulus_rect)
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
    return trials.assign(**labels).reset_index(drop=True)


def _with_shown(trials: pd.DataFrame, shown: pd.DataFrame, named_by_user: bool) -> pd.DataFrame:
    """Add what the samples' columns say was on the screen in the middle of each trial."""
    middle_ms = ((trials["onset_ms"] + trials["offset_ms"]) / 2).to_numpy()
    shown = shown.sort_values("onset_ms", ignore_index=True)
    during = shown.reindex(shown["onset_ms"].searchsorted(middle_ms, "right") - 1).reset_index(drop=True)
    during = during.where(during["offset_ms"] >= middle_ms).filter(["stimulus", "category", *RECTANGLE])
    own = trials.replace("", np.nan)
    return during.combine_first(own) if named_by_user else own.combine_first(during)


def _check_clock(path: Path, given: pd.DataFrame, blocks: pd.DataFrame, options: ImportOptions) -> None:
    first_ms, last_ms = blocks["start_ms"].min(), blocks["end_ms"].max()
    inside = (given["offset_ms"] > first_ms) & (given["onset_ms"] < last_ms)
    if not inside.any() or (given["offset_ms"] - given["onset_ms"]).max() < 20:
        raise InputError(
            f"{options.trials}: its trials run from {given['onset_ms'].min():.15g} to {given['offset_ms'].max():.15g}, "
            f"but {path} from {first_ms:.15g} to {last_ms:.15g} ms. Give the times in ms on the recording's clock."
        )

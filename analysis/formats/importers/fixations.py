"""From a fixation report, or a file of the tracker's events, to a fixation table."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.fixation_table import read_fixation_table
from sketchgaze.analysis.dataset.sessions import (
    INTERRUPTED,
    REPEAT,
    UNNAMED,
    closes_recording,
    opens_recording,
    variable_columns,
)
from sketchgaze.analysis.dataset.viewings import AT_ONSET, PAIRING, SHORTEST_SACCADE_MS
from sketchgaze.analysis.events.annotate import with_trials
from sketchgaze.analysis.formats.importers.importing import participant_of
from sketchgaze.analysis.formats.importers.options import DEFAULTS, ImportOptions
from sketchgaze.analysis.formats.importers.parsed import Source
from sketchgaze.analysis.formats.importers.read import read_recording, tracker_events_of
from sketchgaze.analysis.formats.importers.readers import reports
from sketchgaze.analysis.formats.importers.screen import known_geometry, missing_geometry, to_pixels
from sketchgaze.analysis.formats.importers.stimuli import RECT_FORMS, RECTANGLE, with_ids, with_rectangles
from sketchgaze.analysis.formats.importers.trials import read_trial_table, with_table
from sketchgaze.analysis.session.model import Session
from sketchgaze.errors import InputError, notice
from sketchgaze.files import refuse_existing
from sketchgaze.stimuli.catalogue import read_catalogue
from sketchgaze.stimuli.geometry import Geometry
from sketchgaze.tables import write_table
from sketchgaze.tables.cells import numbers_or_texts, with_columns
from sketchgaze.wording import pluralize

_LABELS = [*PAIRING, "category", "trial"]


def import_fixations(
    path: Path | str, out: Path | str | None = None, options: ImportOptions = DEFAULTS
) -> pd.DataFrame:
    """Make a fixation table of a file that has fixations and no samples.

    Args:
        path: A fixation report of Data Viewer or BeGaze, or a tracker's file of events alone.
        out: A CSV file to write the table to, which must not exist yet.
        options: What the file does not say itself.

    Returns:
        The table as from `read_fixation_table`. Positions are pixels of the stimulus, and times are ms.
    """
    if out is not None:
        refuse_existing(Path(out))
    path, source = Path(path), Source(path, options)
    if reports.recognises(source):
        geometry = options.geometry
        fixations, viewings = _from_report(path, reports.read_report(source), options)
    else:
        session = read_recording(path, options)
        geometry = known_geometry(session.screen)
        fixations, viewings = _from_events(path, session, options)
    if fixations.empty:
        raise InputError(f"{path} holds no fixations. Export it again with them.")
    fixations = fixations.sort_values(["viewing", "onset_ms"], kind="stable", ignore_index=True)
    variables = variable_columns(viewings.drop(columns="participant").loc[fixations["viewing"]])
    rows = with_columns(_on_stimuli(fixations, _completed(path, viewings, geometry, options), geometry), variables)
    rows.attrs["name"] = f"The fixation table of {path}"
    table = read_fixation_table(rows)
    if out is not None:
        write_table(table, out)
    return table


def describe_fixations(table: pd.DataFrame) -> str:
    reasons = table.loc[table["excluded"] != "", "excluded"].value_counts()
    people, stimuli = table[["participant", "stimulus"]].nunique()
    text = f"{pluralize(len(table), 'fixation')}, {pluralize(people, 'participant')}, "
    text += f"{pluralize(stimuli, 'stimulus', 'stimuli')}."
    return text + "".join(f"\nMarked as excluded: {count:,} ({reason})." for reason, count in reasons.items())


def _from_report(path: Path, rows: pd.DataFrame, options: ImportOptions) -> tuple[pd.DataFrame, pd.DataFrame]:
    x_px, y_px = to_pixels(
        path, rows["x"].to_numpy(), rows["y"].to_numpy(), options.position_unit or "px", options.geometry
    )
    fixations = rows[["viewing", "onset_ms", "duration_ms"]].assign(x_px=x_px, y_px=y_px)
    # A report cuts its trials' first and last fixations where the recording of each begins and ends.
    in_order = fixations.sort_values("onset_ms", kind="stable")["viewing"]
    in_progress = (fixations["onset_ms"] < 0) | (
        ~in_order.duplicated() & (fixations["onset_ms"] <= SHORTEST_SACCADE_MS)
    )
    fixations = fixations.assign(
        excluded=in_progress.map({True: AT_ONSET, False: ""}), clipped=~in_order.duplicated(keep="last")
    )
    viewings = rows.drop_duplicates("viewing").set_index("viewing").reindex(columns=_LABELS, fill_value="")
    if viewings.empty:
        return fixations, viewings
    if viewings["participant"].nunique() > 1:
        if options.participant:
            raise InputError(f"{path} names several participants itself. Leave `participant=` out.")
    else:
        viewings["participant"] = participant_of(path, options.participant or viewings["participant"].iloc[0])
    viewings = _numbered(viewings)
    if options.trials:
        viewings = pd.concat(
            with_table(path, own, read_trial_table(dataclasses.replace(options, participant=str(name))), options.trials)
            .set_axis(own.index)
            for name, own in viewings.groupby("participant", sort=False)
        )  # fmt: skip
    catalogue = read_catalogue(options.stimuli) if options.stimuli else {}
    viewings = with_ids(path, viewings, catalogue)
    return fixations, with_rectangles(path, viewings, catalogue, options.geometry, options.stimulus_rect)


def _numbered(viewings: pd.DataFrame) -> pd.DataFrame:
    """Trials keep the report's own numbers. Failing those they are counted, and any names are kept in `trial_label`."""
    own = numbers_or_texts(viewings["trial"])
    if own.dtype.kind == "i":
        return viewings.assign(trial=own)
    counted = viewings.assign(trial=viewings.groupby("participant").cumcount() + 1)
    return counted.assign(trial_label=viewings["trial"]) if (viewings["trial"] != "").any() else counted


def _from_events(path: Path, session: Session, options: ImportOptions) -> tuple[pd.DataFrame, pd.DataFrame]:
    trials = session.trials
    if len(session.samples):
        raise InputError(
            f"{path} holds samples, which a fixation table would lose. Import it with `out=` SESSION.h5, which "
            "`analyze` and `export` read, or list its fixations with `sketchgaze detect`."
        )
    if trials.empty:
        blocks = session.recordings.set_axis(["onset_ms", "offset_ms"], axis=1)
        trials = blocks.assign(trial=blocks.index + 1, end_ms=np.nan, stimulus="", category="", status="done")
        trials = with_rectangles(path, trials, {}, known_geometry(session.screen), options.stimulus_rect)
    trials = trials.set_axis(pd.RangeIndex(1, len(trials) + 1, name="viewing"))
    # A trial that was shown again has two rows, so fixations go by the row and not by its number.
    events = with_trials(tracker_events_of(session, "fixation"), trials.assign(trial=trials.index))
    if outside := (events["trial"] == 0).sum():
        notice(f"{path}: {outside} fixations lie outside every trial, and are left out.")
    events = events[events["trial"] > 0]
    own = trials.loc[events["trial"]].set_axis(events.index)
    onset_ms = np.maximum(events["onset_ms"], own["onset_ms"])
    in_progress = (events["onset_ms"] <= own["onset_ms"]) | opens_recording(session, events["onset_ms"].to_numpy())
    reasons = {INTERRUPTED: own["status"] != "done", AT_ONSET: in_progress & ~events["trial"].duplicated()}
    fixations = events[["x_px", "y_px"]].assign(
        viewing=events["trial"],
        onset_ms=(onset_ms - own["onset_ms"]).round(3),
        duration_ms=(np.minimum(events["offset_ms"], own["offset_ms"]) - onset_ms).round(3),
        excluded=np.select(list(reasons.values()), list(reasons), ""),
        clipped=(events["offset_ms"] >= own["offset_ms"]) | closes_recording(session, events["offset_ms"].to_numpy()),
    )
    participant = participant_of(path, session.participant)
    return fixations, trials.assign(participant=participant, regime=trials.get("regime", ""))


def _completed(path: Path, viewings: pd.DataFrame, geometry: Geometry, options: ImportOptions) -> pd.DataFrame:
    """Fill in what a fixation table must have, in ways that cannot pool what does not belong together."""
    viewings = viewings.assign(regime=options.regime or viewings["regime"], excluded="")
    if (unnamed := viewings["stimulus"] == "").any():
        nth = (viewings.groupby("participant").cumcount() + 1).astype(str)
        viewings["stimulus"] = viewings["stimulus"].mask(unnamed, viewings["participant"] + " trial " + nth)
        if unnamed.all():
            notice(
                f"{path} does not say what each trial showed, so each counts as a stimulus of its own. "
                "Say it with `columns=` stimulus=NAME or `trials=` TABLE.csv."
            )
        else:
            viewings.loc[unnamed, "excluded"] = UNNAMED
    viewings["category"] = viewings["category"].replace("", "uncategorised")
    viewings.loc[viewings.duplicated(PAIRING), "excluded"] = REPEAT
    if (unplaced := viewings["width_px"].isna()).any():
        if (unplaced & (viewings["excluded"] == "")).any():
            if options.stimuli:
                raise InputError(f"{path} does not say where the stimuli were. Give `stimulus_rect=` {RECT_FORMS}.")
            if geometry.screen_px:
                notice(
                    f"{path} does not say where the stimuli were. Taking the whole screen; `stimulus_rect=` chooses."
                )
        if not geometry.screen_px:
            raise missing_geometry(path, geometry, ("screen_px",))
        viewings.loc[unplaced, RECTANGLE] = 0, 0, *geometry.screen_px
    return viewings


def _on_stimuli(fixations: pd.DataFrame, viewings: pd.DataFrame, geometry: Geometry) -> pd.DataFrame:
    own = viewings.loc[fixations["viewing"]].reset_index(drop=True)
    screen = geometry.screen()
    excluded = own["excluded"].where(own["excluded"] != "", fixations["excluded"])
    return own[_LABELS].assign(
        fixation_index=fixations.groupby("viewing").cumcount() + 1,
        showing=fixations["viewing"].map(viewings.groupby(PAIRING).cumcount() + 1),
        x_px=fixations["x_px"] - own["left_px"],
        y_px=fixations["y_px"] - own["top_px"],
        duration_ms=fixations["duration_ms"],
        onset_ms=fixations["onset_ms"],
        stimulus_width_px=own["width_px"].round(),
        stimulus_height_px=own["height_px"].round(),
        px_per_degree=screen.px_per_degree if screen else np.nan,
        excluded=excluded.mask((excluded == "") & (fixations["duration_ms"] <= 0), "no duration"),
        clipped=fixations["clipped"],
    )

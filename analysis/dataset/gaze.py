"""The saccades and samples of each viewing, timed from the stimulus's onset and placed from its top-left corner."""

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.viewings import VIEWING, viewing_numbers
from sketchgaze.analysis.events.annotate import saccades_with_course
from sketchgaze.analysis.events.detector import course
from sketchgaze.analysis.events.spans import members
from sketchgaze.analysis.session.model import SACCADE_COURSE, Session


def session_saccades(session: Session, placements: pd.DataFrame) -> pd.DataFrame:
    """Those that begin while a stimulus is shown."""
    names = ["onset_ms", "duration_ms", "amplitude_deg", *SACCADE_COURSE]
    return _in_viewings(saccades_with_course(session), names, placements)


def session_samples(session: Session, placements: pd.DataFrame, before_ms: float) -> pd.DataFrame:
    return _in_viewings(session.samples, ["time_ms", "x_px", "y_px", "pupil"], placements, before_ms)


def _in_viewings(rows: pd.DataFrame, names: list[str], placements: pd.DataFrame, before_ms: float = 0) -> pd.DataFrame:
    """The columns `names` of the rows in each viewing. The first of them is the time."""
    onset_ms, offset_ms, left_px, top_px = (
        placements[name].to_numpy() for name in ("onset_ms", "offset_ms", "left_px", "top_px")
    )
    time_ms = rows[names[0]].to_numpy()
    order = time_ms.argsort(kind="stable")
    viewing, at = members(*time_ms[order].searchsorted([onset_ms - before_ms, offset_ms]))
    columns = {name: rows[name].to_numpy()[order[at]] for name in names}
    for ending, origin in ((names[0], onset_ms), ("x_px", left_px), ("y_px", top_px)):
        columns |= {name: columns[name] - origin[viewing] for name in names if name.endswith(ending)}
    return pd.DataFrame({name: placements[name].array.take(viewing) for name in VIEWING} | columns, copy=False)


def steps_between(fixations: pd.DataFrame) -> pd.DataFrame:
    """A table has no saccades, so each step from a fixation to the one with the next index stands for one."""
    fixations = fixations.dropna(subset=["x_px", "y_px"])
    viewing, index = viewing_numbers(fixations), fixations["fixation_index"].to_numpy()
    order = np.lexsort((index, viewing))
    step = (np.diff(viewing[order]) == 0) & (np.diff(index[order]) == 1)
    start, end = (fixations.take(rows[step]).reset_index(drop=True) for rows in (order[:-1], order[1:]))
    onset_ms = start["onset_ms"] + start["duration_ms"]
    return start[VIEWING].assign(
        onset_ms=onset_ms,
        duration_ms=end["onset_ms"] - onset_ms,
        amplitude_deg=np.hypot(end["x_px"] - start["x_px"], end["y_px"] - start["y_px"]) / start["px_per_degree"],
        **course(*(one[["x_px", "y_px"]].to_numpy().T for one in (start, end))),
        peak_speed_deg_s=np.nan,
    )

"""The pupil's change from its size just before the stimulus's onset, in the tracker's own unit."""

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.load import Dataset
from sketchgaze.analysis.events.spans import members
from sketchgaze.analysis.findings import Unsupported
from sketchgaze.analysis.session.model import Session

BASELINE_MS = 200.0
BLINK_MARGIN_MS = 100.0
"""The lid covers part of the pupil for a moment before and after it is lost."""


def pupil_changes(dataset: Dataset, stretches_ms: np.ndarray) -> np.ndarray:
    """(placements, stretches): the mean size in each (from, to) after the onset, less that in the baseline.

    It is NaN where nothing was measured, or less than half of the baseline.
    """
    if not dataset.sessions:
        raise Unsupported("a fixation table holds no pupil sizes")
    # Any maker's tracker may come over Lab Streaming Layer.
    trackers = {str(one.details.get("tracker_manufacturer", one.tracker)) for one in dataset.sessions.values()}
    if len(trackers) > 1:
        raise Unsupported(f"the trackers ({', '.join(sorted(trackers))}) may measure the pupil in different units")
    changes = np.full((len(dataset.placements), len(stretches_ms)), np.nan)
    for label, rows in dataset.placements.groupby("session").indices.items():
        session = dataset.session_refs[str(label)].read(["samples", "blinks"])
        changes[rows] = _changes(session, dataset.placements.iloc[rows], stretches_ms)
    return changes


@np.errstate(divide="ignore", invalid="ignore")
def _changes(session: Session, placements: pd.DataFrame, stretches_ms: np.ndarray) -> np.ndarray:
    samples = session.samples
    if not samples["time_ms"].is_monotonic_increasing:
        samples = samples.sort_values("time_ms", kind="stable")
    time_ms, pupil = samples["time_ms"].to_numpy(), samples["pupil"].to_numpy()
    seen = (pupil > 0) & samples["x_px"].notna().to_numpy()
    blinks_ms = [session.blinks["onset_ms"] - BLINK_MARGIN_MS, session.blinks["offset_ms"] + BLINK_MARGIN_MS]
    seen[members(*time_ms.searchsorted(blinks_ms))[1]] = False

    onset_ms, offset_ms = (placements[name].to_numpy()[:, None, None] for name in ("onset_ms", "offset_ms"))
    bounds = time_ms[seen].searchsorted(np.minimum(onset_ms + np.vstack([(-BASELINE_MS, 0), stretches_ms]), offset_ms))
    totals, counts = (np.diff(ends)[..., 0] for ends in (np.append(0, pupil[seen].cumsum())[bounds], bounds))
    means = totals / counts
    half_baseline = np.nan_to_num(session.rate_hz) * BASELINE_MS / 2000
    # Running sums leave a trace of rounding, which would pass for variation where the size never changes.
    return (means[:, 1:] - np.where(counts[:, :1] >= half_baseline, means[:, :1], np.nan)).round(6)

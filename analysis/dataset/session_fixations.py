"""From a session's fixations on the screen to rows of the fixation table."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.cohorts import SessionRef
from sketchgaze.analysis.dataset.fixation_checks import VIEWING
from sketchgaze.analysis.dataset.fixation_columns import map_texts, to_label
from sketchgaze.analysis.dataset.fixation_table import AT_ONSET, mark_off_stimulus
from sketchgaze.analysis.dataset.trial_verdicts import Exclusion, trial_verdicts
from sketchgaze.analysis.events.exclusions import judge
from sketchgaze.analysis.findings import POOLED
from sketchgaze.analysis.session.model import Session

_RECTANGLE = ["left_px", "top_px", "width_px", "height_px"]
# No saccade is shorter, so a fixation that is found this soon after the first sample had begun before it.
_SHORTEST_SACCADE_MS = 20.0


def lack_in_trials(session: Session) -> str:
    """What an imported session fails to say of its stimuli, as a message that follows its file's name; or ""."""
    if session.trials.empty and "study" not in session.details:
        return (
            " has no trials, so its fixations belong to no stimulus. Import the recording again with "
            "--trials TABLE.csv, or with --onset-message and --offset-message to name its messages."
        )
    rows = judge(session).rows
    named = rows[session.trials["stimulus"].to_numpy()[rows] != ""]
    if len(rows) and not len(named):
        return " names no stimulus for its trials. Import it again with --trials TABLE.csv, or with --onset-message."
    trial, category, onset, offset, left, top, width, height = (
        session.trials[name].to_numpy()[named] for name in ("trial", "category", "onset_ms", "offset_ms", *_RECTANGLE)
    )
    placed = np.isfinite(left + top + width + height) & (width >= 1) & (height >= 1)
    for right, lack, remedy in (
        (offset > onset, "no onset with an offset after it", "--offset-message or --trials TABLE.csv"),
        (placed, "no place on the screen", "--stimulus-rect"),
        (category != "", "no category", "--stimuli DIR or --trials TABLE.csv"),
    ):
        if not right.all():
            return f", trial {trial[np.argmin(right)]}: the stimulus has {lack}. Import it again with {remedy}."
    return ""


def session_table(
    sessions: Mapping[str, SessionRef], people: Mapping[str, str], keep_first_fixation: bool, keep_repeats: bool
) -> tuple[pd.DataFrame, list[Exclusion]]:
    """The fixation table of sessions, with `session` and `trial`, and the trials that it leaves out.

    Both mappings are by session label. Of two showings to one person, the one in the earlier session counts.
    """
    parts, listed = [], []
    seen: dict[tuple[str, str], set[str]] = {}
    for label, stored in sessions.items():
        session = stored.session
        earlier = None if keep_repeats else seen.setdefault((people[label], session.regime), set())
        rows, reasons, left_out = trial_verdicts(stored, label, earlier)
        part = _fixation_rows(session, rows, reasons, keep_first_fixation)
        size = len(part["trial"])
        texts = {"participant": people[label], "session": label, "regime": session.regime or POOLED, "part": ""}
        part |= {name: np.full(size, text, object) for name, text in texts.items()}
        parts.append(part | {"pilot": np.full(size, session.pilot)})
        listed += left_out
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    table = pd.DataFrame(
        {
            name: map_texts(values, str if name == "session" else to_label) if values.dtype == object else values
            for name, values in columns.items()
        }
    )
    return mark_off_stimulus(table.assign(fixation_index=table.groupby(VIEWING, sort=False).cumcount() + 1)), listed


def _fixation_rows(
    session: Session, rows: np.ndarray, reasons: Sequence[str], keep_first_fixation: bool
) -> dict[str, np.ndarray]:
    """A row for each fixation that overlaps the stimulus of one of `rows`, clipped to the time it was shown.

    `reasons` says for each of `rows` why the whole trial is left out, or holds "".
    """
    order = np.argsort(session.fixations["onset_ms"].to_numpy(), kind="stable")
    begins, ends, durations, x_px, y_px = (
        session.fixations[name].to_numpy()[order] for name in ("onset_ms", "offset_ms", "duration_ms", "x_px", "y_px")
    )
    trials = {name: session.trials[name].to_numpy()[rows] for name in ("onset_ms", "offset_ms")}
    first = ends.searchsorted(trials["onset_ms"], "right")
    counts = np.maximum(begins.searchsorted(trials["offset_ms"]) - first, 0)
    of_trial = np.arange(len(rows)).repeat(counts)
    nth = np.arange(counts.sum()) - (counts.cumsum() - counts)[of_trial]
    at = first[of_trial] + nth

    def of_trials(name: str) -> np.ndarray:
        return session.trials[name].to_numpy()[rows[of_trial]]

    early_ms, late_ms = of_trials("onset_ms") - begins[at], ends[at] - of_trials("offset_ms")
    excluded = np.array(reasons, object)[of_trial]
    if not keep_first_fixation:
        in_progress = (early_ms >= 0) | ((nth == 0) & _opens_recording(session, begins[at]))
        excluded[in_progress & (excluded == "")] = AT_ONSET
    return {
        **{name: of_trials(name) for name in ("trial", "stimulus", "category")},
        "x_px": x_px[at] - of_trials("left_px"),
        "y_px": y_px[at] - of_trials("top_px"),
        "duration_ms": durations[at] - np.maximum(early_ms, 0) - np.maximum(late_ms, 0),
        "onset_ms": np.maximum(-early_ms, 0) + 0.0,
        "stimulus_width_px": of_trials("width_px").round().astype(int),
        "stimulus_height_px": of_trials("height_px").round().astype(int),
        "px_per_degree": np.full(len(at), session.screen.px_per_degree),
        "excluded": excluded,
    }


def _opens_recording(session: Session, begins_ms: np.ndarray) -> np.ndarray:
    """Many trackers record trial by trial, so the fixation in progress seems to begin just after the onset."""
    starts_ms = np.append(-np.inf, np.sort(session.recordings["start_ms"].to_numpy()))
    since_ms = begins_ms - starts_ms[starts_ms.searchsorted(begins_ms, "right") - 1]
    return since_ms <= max(_SHORTEST_SACCADE_MS, 1500 / session.rate_hz if session.rate_hz > 0 else 0)

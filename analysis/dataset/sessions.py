"""From sessions to viewings: which trials count, and their fixations as seen on the stimulus."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sketchgaze.analysis.dataset.fixation_columns import COLUMNS, to_variable
from sketchgaze.analysis.dataset.fixation_table import mark_off_stimulus
from sketchgaze.analysis.dataset.private import with_codes
from sketchgaze.analysis.dataset.stored import SessionRef
from sketchgaze.analysis.dataset.viewings import AT_ONSET, PAIRING, SHORTEST_SACCADE_MS, with_empty_viewings
from sketchgaze.analysis.events.quality import judge, judged_rows
from sketchgaze.analysis.events.spans import members
from sketchgaze.analysis.findings import POOLED
from sketchgaze.analysis.session.model import Session, trial_regimes, trial_variables
from sketchgaze.protocols.load import stored_protocol
from sketchgaze.protocols.personal import personal_columns
from sketchgaze.tables.cells import map_texts, with_columns

INTERRUPTED = "interrupted"
UNNAMED = "no stimulus is named"
REPEAT = "repeat of a sketch already seen"
JUDGED_TABLES = ("trials", "phases", "quality")
"""Those that `judge_trials` needs."""
PLACEMENT = {
    **dict.fromkeys(PAIRING, str),
    "showing": int,
    "session": str,
    **dict.fromkeys(("onset_ms", "offset_ms", "left_px", "top_px"), float),
}
_RECTANGLE = ["left_px", "top_px", "width_px", "height_px"]


@dataclass(frozen=True)
class Verdicts:
    """Which of a session's trials count."""

    reasons: dict[int, str]
    """For each row of `trials` whose stimulus was shown in earnest: why it is left out, or ""."""
    viewed: list[int]
    """Those of these rows that were finished and name a stimulus. Each is a viewing."""
    participant_reason: str
    """Why the whole session is left out, or ""."""


def judge_trials(ref: SessionRef, seen: set[tuple[str, str]] | None, decided: str = "") -> Verdicts:
    """`seen` holds each regime and stimulus that this person was shown earlier, and grows. With None, repeats count.

    `decided` is the user's own reason to leave the person out.
    """
    trials, by_rules = ref.session.trials, judge(ref.session)
    broken = dict(zip(by_rules.rows.tolist(), by_rules.reasons, strict=True))
    shown = list(zip(trial_regimes(ref.session), trials["stimulus"].tolist(), strict=True))
    repeat, practice, onset_ms = (trials[name].tolist() for name in ("repeat", "practice", "onset_ms"))
    # Our runner marks its own repeats, so a stimulus that comes again without that mark was planned to.
    earlier = seen.copy() if seen is not None and "study" in ref.session.details else seen
    reasons, viewed = {}, []
    for row, (regime, stimulus) in enumerate(shown):
        if practice[row] or (row not in broken and np.isnan(onset_ms[row])):
            continue
        if row not in broken or not stimulus:
            reasons[row] = UNNAMED if row in broken else INTERRUPTED
        else:
            again = earlier is not None and (repeat[row] or (regime, stimulus) in earlier)
            reasons[row] = "; ".join(filter(None, [REPEAT * again, broken[row]]))
            viewed.append(row)
        if seen is not None:
            seen.add((regime, stimulus))
    replaced = ref.replaced_by and f"replaced by {ref.replaced_by}"
    return Verdicts(reasons, viewed, "; ".join(filter(None, [replaced, decided, by_rules.participant_reason])))


def lack_in_trials(session: Session) -> str:
    """What an imported session fails to say of its stimuli, as a message that follows its file's name; or ""."""
    if session.trials.empty and "study" not in session.details:
        return (
            " has no trials, so its fixations belong to no stimulus. Import the recording again with "
            "`trials=`, or with `onset_message=` and `offset_message=` to name its messages."
        )
    rows = judged_rows(session)
    named = rows[session.trials["stimulus"].to_numpy()[rows] != ""]
    if len(rows) and not len(named):
        return " names no stimulus for its trials. Import it again with `trials=`, or with `onset_message=`."
    trial, category, onset, offset, left, top, width, height = (
        session.trials[name].to_numpy()[named] for name in ("trial", "category", "onset_ms", "offset_ms", *_RECTANGLE)
    )
    placed = np.isfinite(left + top + width + height) & (width >= 1) & (height >= 1)
    for right, lack, remedy in (
        (offset > onset, "no onset with an offset after it", "`offset_message=` or `trials=`"),
        (placed, "no place on the screen", "`stimulus_rect=`"),
        (category != "", "no category", "`stimuli=` or `trials=`"),
    ):
        if not right.all():
            return f", trial {trial[np.argmin(right)]}: the stimulus has {lack}. Import it again with {remedy}."
    return ""


def session_tables(
    refs: Mapping[str, SessionRef],
    people: Mapping[str, str],
    verdicts: Mapping[str, Verdicts],
    keep_first_fixation: bool,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The fixation table `with_empty_viewings`, and the `PLACEMENT` of each viewing. Mappings are by session label."""
    of_viewings, of_fixations, count = [], [], 0
    for label, ref in refs.items():
        of_viewings.append(_viewings(ref.session, verdicts[label], participant=people[label], session_label=label))
        of_fixations.append(fixations_within(ref.session, of_viewings[-1], keep_first_fixation))
        of_fixations[-1]["row"] += count
        count += len(verdicts[label].viewed)
    viewings = pd.concat(map(pd.DataFrame, of_viewings), ignore_index=True)
    viewings = with_columns(viewings, {name: to_variable(viewings[name]) for name in viewings.columns.drop("session")})
    viewings = viewings.assign(
        session=map_texts(viewings["session"], str), showing=viewings.groupby(PAIRING).cumcount() + 1
    )

    own = {name: np.concatenate([part[name] for part in of_fixations]) for name in of_fixations[0]}
    described = viewings.drop(columns=["onset_ms", "offset_ms", "left_px", "top_px"])
    fixations = described.take(own.pop("row")).reset_index(drop=True)
    at_onset = own.pop("at_onset") & (fixations["excluded"] == "")
    fixations = fixations.assign(**own, part="", excluded=fixations["excluded"].mask(at_onset, AT_ONSET))
    return with_empty_viewings(mark_off_stimulus(fixations), described), viewings[list(PLACEMENT)]


def variable_columns(trials: pd.DataFrame) -> dict[str, np.ndarray]:
    """The variables of a session's trials. One named like a column of the fixation table gets `trial_` before it."""
    return {
        f"trial_{name}" if name in (*COLUMNS, "viewing") else name: trials[name].to_numpy()
        for name in trial_variables(trials)
    }


def shared_variables(session: Session) -> dict[str, np.ndarray]:
    """Its variables as results and exports have them."""
    personal = personal_columns(session.trials, stored_protocol(session.details))
    return with_codes(variable_columns(session.trials.drop(columns=personal)))


def _viewings(session: Session, verdicts: Verdicts, participant: str, session_label: str) -> dict[str, np.ndarray]:
    trials = {name: values.to_numpy() for name, values in session.trials.items()}
    columns = {
        **{name: trials[name] for name in ("trial", "block", "stimulus", "category", "onset_ms", "offset_ms")},
        **{name: trials[name] for name in ("left_px", "top_px")},
        "regime": np.array([regime or POOLED for regime in trial_regimes(session)], object),
        **shared_variables(session),
    }
    rows = np.array(verdicts.viewed, int)
    return {name: values[rows] for name, values in columns.items()} | {
        "participant": np.full(len(rows), participant, object),
        "session": np.full(len(rows), session_label, object),
        "pilot": np.full(len(rows), session.pilot),
        "stimulus_width_px": trials["width_px"][rows].round().astype(int),
        "stimulus_height_px": trials["height_px"][rows].round().astype(int),
        "px_per_degree": np.full(len(rows), session.screen.px_per_degree),
        "excluded": np.array([verdicts.participant_reason or verdicts.reasons[row] for row in rows], object),
    }


def fixations_within(session: Session, viewings: dict[str, np.ndarray], keep_first: bool) -> dict[str, np.ndarray]:
    """Each fixation that overlaps a viewing, cut to the time that the stimulus was shown, with the viewing's `row`."""
    order = np.argsort(session.fixations["onset_ms"].to_numpy(), kind="stable")
    begins_ms, ends_ms, durations_ms, x_px, y_px = (
        session.fixations[name].to_numpy()[order] for name in ("onset_ms", "offset_ms", "duration_ms", "x_px", "y_px")
    )
    first = ends_ms.searchsorted(viewings["onset_ms"], "right")
    row, at = members(first, np.maximum(begins_ms.searchsorted(viewings["offset_ms"]), first))
    early_ms, late_ms = viewings["onset_ms"][row] - begins_ms[at], ends_ms[at] - viewings["offset_ms"][row]
    in_progress = (early_ms >= 0) | ((at == first[row]) & _opens_recording(session, begins_ms[at]))
    return {
        "row": row,
        "fixation_index": at - first[row] + 1,
        "x_px": x_px[at] - viewings["left_px"][row],
        "y_px": y_px[at] - viewings["top_px"][row],
        "duration_ms": durations_ms[at] - np.maximum(early_ms, 0) - np.maximum(late_ms, 0),
        "onset_ms": np.maximum(-early_ms, 0) + 0.0,
        "clipped": (late_ms >= 0) | _closes_recording(session, ends_ms[at]) | (in_progress & keep_first),
        "at_onset": in_progress & (not keep_first),
    }


def _opens_recording(session: Session, begins_ms: np.ndarray) -> np.ndarray:
    """Many trackers record trial by trial, so the fixation in progress seems to begin just after the onset."""
    starts_ms = np.append(-np.inf, np.sort(session.recordings["start_ms"].to_numpy()))
    since_ms = begins_ms - starts_ms[starts_ms.searchsorted(begins_ms, "right") - 1]
    return since_ms <= _margin_ms(session)


def _closes_recording(session: Session, ends_ms: np.ndarray) -> np.ndarray:
    """Likewise, the last fixation seems to end just before the offset."""
    stops_ms = np.append(np.sort(session.recordings["end_ms"].dropna().to_numpy()), np.inf)
    return stops_ms[stops_ms.searchsorted(ends_ms)] - ends_ms <= _margin_ms(session)


def _margin_ms(session: Session) -> float:
    return max(SHORTEST_SACCADE_MS, 1500 / session.rate_hz if session.rate_hz > 0 else 0)

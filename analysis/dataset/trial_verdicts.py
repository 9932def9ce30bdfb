"""Which of a session's trials count, and why the others do not."""

import numpy as np

from sketchgaze.analysis.dataset.cohorts import SessionRef
from sketchgaze.analysis.events.exclusions import judge

Exclusion = tuple[str, int, str, str]
"""Participant, trial, stimulus and reason."""
INTERRUPTED = "interrupted"
UNNAMED = "no stimulus is named"
REPEAT = "repeat of a sketch already seen"


def trial_verdicts(
    stored: SessionRef, label: str, seen: set[str] | None
) -> tuple[np.ndarray, list[str], list[Exclusion]]:
    """The finished rows of `trials` that name a stimulus, the reason to leave each out or "", and a list of these.

    `seen` holds what this person was shown earlier in this regime, and grows. With None, repeats count.
    """
    verdict = judge(stored.session)
    whole = "; ".join(
        filter(None, [stored.replaced_by and f"replaced by {stored.replaced_by}", verdict.participant_reason])
    )
    by_rule = dict(zip(verdict.rows.tolist(), verdict.reasons, strict=True))
    rows, reasons, listed = [], [], [(label, 0, "", whole)] if whole else []
    columns = (stored.session.trials[name].tolist() for name in ("trial", "stimulus", "repeat", "practice", "onset_ms"))
    for row, (trial, stimulus, repeat, practice, onset_ms) in enumerate(zip(*columns, strict=True)):
        if practice or (row not in by_rule and np.isnan(onset_ms)):
            continue
        if row not in by_rule or not stimulus:
            reason = INTERRUPTED if row not in by_rule else UNNAMED
        else:
            again = seen is not None and (repeat or stimulus in seen)
            reason = "; ".join(filter(None, [REPEAT * again, by_rule[row]]))
            rows.append(row)
            reasons.append(whole or reason)
        if reason:
            listed.append((label, trial, stimulus, reason))
        if seen is not None:
            seen.add(stimulus)
    return np.array(rows, int), reasons, listed

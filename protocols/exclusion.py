"""Rules that leave trials and participants out, which a protocol fixes before the data exist."""

from pydantic import Field

from sketchgaze.protocols.section import Section


class ExclusionRules(Section):
    """A trial is left out when a measure exceeds its limit. What was not measured excludes nothing."""

    max_trial_loss: float = Field(0.5, ge=0, le=1)
    max_accuracy_deg: float = Field(2.0, gt=0, le=180)
    max_drift_deg: float = Field(2.0, gt=0, le=180)
    # These three apply only where a protocol sets them.
    max_precision_rms_deg: float | None = Field(None, gt=0, le=180)
    max_off_stimulus: float | None = Field(None, ge=0, le=1)
    max_onset_error_ms: float | None = Field(None, ge=0, le=600_000)

    max_excluded_share: float = Field(0.5, ge=0, le=1)  # Of a participant's trials; beyond it, all are left out.

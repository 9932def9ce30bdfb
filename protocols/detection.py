"""Settings of the fixation detector, which a protocol fixes before the data exist."""

from pydantic import Field

from sketchgaze.protocols.section import Section


class DetectorSettings(Section):
    threshold_deg_s: float | None = Field(None, gt=0, le=1000)  # None adapts it to the recording's noise.
    min_fixation_ms: float = Field(40, ge=0, le=2000)
    max_gap_ms: float = Field(100, ge=0, le=1000)  # A fixation goes on through lost tracking up to this long.

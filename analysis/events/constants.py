"""The detector's constants."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """Those that `python -m benchmarks.constants` chooses against human coders, and scores on people left out."""

    quiet_deg_s: float = 4
    """The speed window widens until the noise is this slow."""
    noise_span_ms: float = 300
    """Noise is measured in stretches this long, about one fixation and its saccade."""
    peak_over_noise: float = 3.5
    edge_over_noise: float = 1.5
    """A saccade's peak, and its start and end, are this many times faster than the noise."""
    min_saccade_deg: float = 0.4
    """A smaller one is a microsaccade, and part of its fixation."""
    max_drift_deg_s: float = 20
    """An eye that is slower has not left its fixation."""
    oscillation_ms: float = 12
    """An eye that moves again so soon after a saccade is still oscillating."""
    settling_ms: float = 4
    """A fixation begins this long after the last movement that can be seen."""
    step_over_noise: float = 1.5
    """Gaze that ends up no further than this from where it was has not moved."""


CONSTANTS = Constants()

# These follow from the eye's physiology and from sampling, and are not fitted.
SPIKE_MS = 5.0  # No eye goes out and back so quickly.
WINDOW_MS = (8.0, 48.0)  # On each side of a sample: from half the shortest saccade to a whole ordinary one.
PEAK_WINDOW_MS = 2.0  # On each side of a sample, for a saccade's peak speed.
NOISE_QUANTILE = 0.35  # Low enough to fall within fixation in a stretch that is half saccade.
MIN_NOISE_SAMPLES = 24
MIN_PURSUIT_DEG_S = 10.0  # Slower pursuit is not told from a fixation's drift.
USUAL_MAX_NOISE_DEG_S = 15.0  # In the widest window.
ONSET_LEAD_MS = 3.0  # A saccade takes this long to reach the threshold.
FLANK_MS = 80.0  # Of gaze on each side of a movement, to say how far it went.
MAX_BURST_MS = 200.0  # Of noise that a fixation goes on through.
MAX_SACCADE_MS = 300.0
MIN_REST_MS = 30.0
BLINK_LOSS_MS = (20.0, 1000.0)
LID_DEG = 1.5  # A closing lid drags the measured gaze up or down by at least this.

"""Choose the detector's constants against the Lund coders, and score that choice on participants it never saw.

python -m benchmarks.constants
"""

import dataclasses
from functools import cache

import numpy as np

from benchmarks.lund import agreement, fixations_of, read_lund, tally, under
from sketchgaze.analysis.events.constants import CONSTANTS, Constants

# The search starts from the middle value of each.
GRID = {
    "quiet_deg_s": (1.5, 2, 2.5, 3, 4),
    "noise_span_ms": (150, 200, 300, 400, 600),
    "peak_over_noise": (2.5, 3, 3.5, 4, 5),
    "edge_over_noise": (1.5, 2, 2.5, 3, 3.5),
    "min_saccade_deg": (0.2, 0.3, 0.4, 0.5, 0.7),
    "max_drift_deg_s": (10, 15, 20, 25, 30),
    "oscillation_ms": (4, 8, 12, 16, 24),
    "settling_ms": (0, 2, 4, 6, 10),
    "step_over_noise": (0.5, 1, 1.5, 2, 3),
}
# Clean data count most, but constants that suit nothing else would be of no use on other trackers.
WEIGHTS = {
    "as recorded": 5,
    "0.3° noise": 2,
    "0.2° coloured noise": 1,
    "0.3° slow coloured noise": 1,
    "0.1° noise with short bursts": 1,
    "60 Hz, 0.2° noise": 1,
    "120 Hz, 0.1° noise": 1,
    "250 Hz": 1,
    "300 Hz, 0.15° noise with bursts, spikes, flicker": 2,
}


def held_out() -> tuple[Constants, dict[str, tuple[float, float]]]:
    """The constants chosen on everyone, and the scores when each participant gets those chosen on the others."""
    recordings = read_lund()
    changed = [under(condition, recordings) for condition in WEIGHTS]
    people = np.array([recording.name.split("_")[0] for recording in recordings])

    @cache
    def counts(constants: Constants) -> np.ndarray:
        return np.array([[tally(r, *fixations_of(r, constants)) for r in versions] for versions in changed])

    def choose(training: np.ndarray) -> Constants:
        def merit(constants: Constants) -> float:
            scores = [sum(agreement(total)) for total in counts(constants)[:, training].sum(axis=1)]
            return float(np.dot(scores, list(WEIGHTS.values())))

        best, before = Constants(**{name: values[2] for name, values in GRID.items()}), None
        while best != before:
            before = best
            for name, values in GRID.items():
                best = max([best, *(dataclasses.replace(best, **{name: value}) for value in values)], key=merit)
        return best

    totals = sum(counts(choose(people != person))[:, people == person].sum(axis=1) for person in np.unique(people))
    return choose(people != ""), dict(zip(WEIGHTS, map(agreement, totals), strict=True))


def main() -> None:
    chosen, scores = held_out()
    print("Each participant left out in turn (kappa / event F1)")
    for condition, (kappa, f1) in scores.items():
        print(f"  {condition:50} {kappa:.3f} / {f1:.3f}")
    print(f"Chosen on everyone: {chosen}")
    print("These are the constants in use." if chosen == CONSTANTS else f"In use instead: {CONSTANTS}")


if __name__ == "__main__":
    main()

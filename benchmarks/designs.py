"""Awkward designs with simulated values in which the levels do not differ."""

import numpy as np

# People, stimuli, groups that share stimuli, and the level of person p on stimulus s given a draw from 0 to 1.
DESIGNS = {
    "within, 3 people": (3, 40, 1, lambda p, s, draw: draw < 0.5),
    "within, 4 people": (4, 40, 1, lambda p, s, draw: (p + s) % 2),
    "within, 6 people": (6, 40, 1, lambda p, s, draw: (p + s) % 2),
    "within, 4 stimuli": (24, 4, 1, lambda p, s, draw: (p + s) % 2),
    "within, 24 people in 4 groups": (24, 80, 4, lambda p, s, draw: (p // 4 + s // 4) % 2),
    "within, 2 viewers a stimulus": (12, 120, 6, lambda p, s, draw: (p // 6 + s // 6) % 2),
    "within, one level in 15% of trials": (10, 30, 1, lambda p, s, draw: draw < 0.15),
    "within, unbalanced": (12, 40, 1, lambda p, s, draw: (p + s) % 2),
    "between, 3 and 3 people": (6, 30, 1, lambda p, s, draw: p < 3),
    "between, 3 and 20 people": (23, 20, 1, lambda p, s, draw: p < 3),
    "between, 8 and 8 people on 6 stimuli": (16, 6, 1, lambda p, s, draw: p < 8),
    "between, unbalanced": (16, 40, 1, lambda p, s, draw: p < 8),
    "between stimuli, 6 and 6": (10, 12, 1, lambda p, s, draw: s < 6),
}
# The SD of the level's effect among people and among stimuli, where a viewing's own noise has an SD of 1.
NOISES = {
    "none": (0, 0),
    "slopes": (0.5, 0.5),
    "strong participant slopes": (1, 0),
    "strong stimulus slopes": (0, 1),
    "unequal": (0, 0),
    "binary": (0.3, 0.3),
}
# Design, noise, and an effect that is found about half of the time.
BESIDE_THE_PEER = [
    ("within, 6 people", "slopes", 0.6),
    ("within, 6 people", "none", 0.3),
    ("within, 2 viewers a stimulus", "slopes", 0.6),
    ("within, unbalanced", "strong participant slopes", 0.9),
    ("between, 8 and 8 people on 6 stimuli", "slopes", 1.0),
    ("between, unbalanced", "slopes", 0.9),
]


def layout(name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each viewing's participant, stimulus and level. Where it is unbalanced, people keep 10% to 100% of trials."""
    people, stimuli, groups, level_of = DESIGNS[name]
    rng = np.random.default_rng(0)
    participant, stimulus = np.nonzero(np.arange(people)[:, None] % groups == np.arange(stimuli) % groups)
    level = level_of(participant, stimulus, rng.random(len(stimulus))).astype(int)
    kept = rng.random(len(level)) < (rng.uniform(0.1, 1, people)[participant] if "unbalanced" in name else 1)
    return participant[kept], stimulus[kept], level[kept]


def null_values(
    participant: np.ndarray, stimulus: np.ndarray, level: np.ndarray, noise: str, cohorts: int
) -> np.ndarray:
    """(viewings, cohorts). `unequal` is three times as noisy in one level, and `binary` is 1 in about 5% of trials."""
    rng = np.random.default_rng(1)
    values = rng.normal(size=(len(level), cohorts)) * (1 + 2 * level[:, None] if noise == "unequal" else 1)
    for units, slope_sd in zip((participant, stimulus), NOISES[noise], strict=True):
        own, slope = rng.normal(size=(2, units.max() + 1, cohorts))[:, units]
        values += (0.1 if noise == "none" else 0.5) * own + slope_sd * slope * (level[:, None] - 0.5)
    return (values > 2).astype(float) if noise == "binary" else values

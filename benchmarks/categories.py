"""Category prediction on the public sets, its controls, and the time of all the map analyses.

python -m benchmarks.categories [rates] [calibration] [speed] [scaling]
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.cohorts import paper_sized
from benchmarks.yardstick import g_seconds
from sketchgaze.analysis.categories.analysis import CATEGORY_MODELS, category_findings
from sketchgaze.analysis.categories.predict import predict_category
from sketchgaze.analysis.dataset.fixation_table import countable, included_fixations, read_fixation_table
from sketchgaze.analysis.maps.category_maps import map_findings
from sketchgaze.analysis.maps.congruency import ioc_findings

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data"
SETS = {
    "FIGRIM": ("figrim/fixations.csv.gz", 33),
    "POET sample": ("poet/sample.csv.gz", 30),
    "POET": ("poet/fixations.csv.gz", 30),
    "OSIE": ("osie/fixations.csv.gz", 24),
}


def read_set(name: str) -> pd.DataFrame:
    file, px_per_degree = SETS[name]
    return countable(read_fixation_table(FOLDER / file, px_per_degree))


def shuffled_stimuli(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Categories dealt anew to the stimuli: the control for the split by stimulus."""
    labels = table.groupby("stimulus")["category"].first()
    labels[:] = np.random.default_rng(seed).permutation(labels)
    return table.assign(category=table["stimulus"].map(labels))


def shuffled_viewings(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each participant's scanpaths dealt anew to the stimuli they saw: the control for the split by subject.

    Shuffling stimuli is none there, since a stimulus that others saw is rightly recognised under any label.
    """
    viewings, rng = table.drop_duplicates("viewing").set_index("viewing"), np.random.default_rng(seed)
    donor = viewings.index.to_series().groupby([viewings["participant"], viewings["regime"]]).transform(rng.permutation)
    given = viewings.loc[donor[table["viewing"]]].set_index(table.index)
    moved = table.assign(**given[["stimulus", "category", "stimulus_width_px", "stimulus_height_px"]])
    for axis, side in (("x_px", "stimulus_width_px"), ("y_px", "stimulus_height_px")):
        moved[axis] = table[axis] / table[side] * moved[side]
    return included_fixations(moved.drop(columns="viewing"))


def calibration_error(predicted: pd.DataFrame) -> float:
    """The mean gap between the top probability and the share correct, in tenths of the viewings by that probability."""
    gaps = (predicted["probability"] - (predicted["predicted"] == predicted["category"])).to_numpy()
    return float(np.mean([abs(gaps[tenth].mean()) for tenth in np.array_split(predicted["probability"].argsort(), 10)]))


def rates() -> None:
    for name in ("FIGRIM", "POET sample", "POET"):
        table = read_set(name)
        found = _summary(table)[["mean_rate", "ci_low", "ci_high", "chance", "control_rate", "p_permutation"]]
        controls = {"subject": shuffled_viewings, "stimulus": shuffled_stimuli}
        found["shuffled"] = pd.concat(
            _summary(shuffled(table, 0))["mean_rate"].xs(split, level="split", drop_level=False)
            for split, shuffled in controls.items()
        )
        print(f"\n{name}\n{found.round(3).to_string()}")


def calibration() -> None:
    """Trained on four fifths of FIGRIM's participants and stimuli; tested on the other participants."""
    table = read_set("FIGRIM")
    new_person, new_stimulus = (
        table.groupby(name).ngroup().to_numpy() % 5 == 0 for name in ("participant", "stimulus")
    )
    for model in CATEGORY_MODELS:
        for new in (False, True):
            for told in (new, None):
                on = table[new_person & (new_stimulus == new)]
                found = predict_category(table[~new_person & ~new_stimulus], on, model=model, new_stimuli=told)
                print(
                    f"{model}, {'new' if new else 'seen'} stimuli, new_stimuli={told}: "
                    f"{(found['predicted'] == found['category']).mean():.3f} correct of {len(found)}, "
                    f"mean probability {found['probability'].mean():.3f}, error {calibration_error(found):.3f}"
                )


def speed() -> None:
    g_s = g_seconds()
    for name, table in ({"The paper's size": paper_sized()} | {name: read_set(name) for name in SETS}).items():
        times_s = _times_s(table)
        print(f"{name}: {sum(times_s.values()) / g_s:.0f} G;", ", ".join(f"{k} {v:.1f} s" for k, v in times_s.items()))


def scaling() -> None:
    base_s = sum(_times_s(paper_sized()).values())
    for name, factors in (("participants", (10, 1)), ("stimuli", (1, 10))):
        print(f"Ten times the {name}: {sum(_times_s(paper_sized(*factors)).values()) / base_s:.1f}× the time")


def _summary(table: pd.DataFrame) -> pd.DataFrame:
    return category_findings(table).tables["category_summary"].set_index(["model", "split", "durations"])


def _times_s(table: pd.DataFrame) -> dict[str, float]:
    times_s = {}
    for name, analyse in (
        ("maps", lambda rows: map_findings(rows, {})),
        ("ioc", ioc_findings),
        ("categories", category_findings),
    ):
        start_s = time.process_time()
        analyse(table)
        times_s[name] = time.process_time() - start_s
    return times_s


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (rates, calibration, speed, scaling)}
    if not set(sys.argv[1:]) <= set(PARTS):
        raise SystemExit(__doc__)
    for chosen in sys.argv[1:] or PARTS:
        PARTS[chosen]()

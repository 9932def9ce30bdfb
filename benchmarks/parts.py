"""The part analyses: every model's score on POET, the time at the paper's size, and peers on the costly steps.

    python -m benchmarks.parts scores [--seed N] [--models NAME,...]
    python -m benchmarks.parts speed [--tenfold]
    python -m benchmarks.parts peers

`scores` fails if `best` misses a target, and `peers` if an answer differs or we are not twice as fast. Times are CPU
times in one process. The gaze in `speed` and `peers` is simulated.
"""

import argparse
import dataclasses
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.neighbors import KernelDensity
from threadpoolctl import threadpool_limits

from benchmarks.cohorts import cohort
from benchmarks.peers import peer_python
from benchmarks.yardstick import g_seconds
from sketchgaze.analysis.dataset.fixation_table import countable, read_fixation_table
from sketchgaze.analysis.parts.analysis import part_findings
from sketchgaze.analysis.parts.assign import assign_parts
from sketchgaze.analysis.parts.evaluation import draw_split
from sketchgaze.analysis.parts.fixations import labelled_categories
from sketchgaze.analysis.parts.models.dtw import Dtw
from sketchgaze.analysis.parts.models.kde import Emissions
from sketchgaze.analysis.parts.models.registry import NEURAL, PART_MODELS
from sketchgaze.analysis.parts.similarity import similarities
from sketchgaze.stimuli.catalogue import Stimulus, read_catalogue

T = TypeVar("T")
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
_PEER = """
import json, sys, time
import numpy as np
from Bio.Align import PairwiseAligner
from dtaidistance import dtw_ndim
given = json.load(open(sys.argv[1]))
tests, copies = ([np.array(one) for one in given[name]] for name in ("tests", "copies"))
start_s = time.process_time()
block = ((0, len(tests)), (len(tests), len(tests) + len(copies)))
distances = dtw_ndim.distance_matrix(
    tests + copies, ndim=2, block=block, compact=True, use_c=True, parallel=False, inner_dist="euclidean"
)
nearest = np.reshape(distances, (len(tests), -1)).argmin(axis=1).tolist()
middle_s = time.process_time()
aligner = PairwiseAligner(match_score=1, mismatch_score=0, gap_score=0)
alike = [aligner.score(a, b) / max(len(a), len(b)) for a, b in zip(given["first"], given["second"])]
print(json.dumps([nearest, middle_s - start_s, alike, time.process_time() - middle_s]))
"""


def timed(work: Callable[[], T]) -> tuple[T, float]:
    start_s = time.process_time()
    return work(), time.process_time() - start_s


def on_the_sketches(people: int = 1, stimuli: int = 1) -> tuple[pd.DataFrame, dict[str, Stimulus]]:
    """Four primed viewers and one unprimed of each real sketch, times `people`, on `stimuli` copies of each."""
    sketches = list(read_catalogue(DATA / "sketches").values()) * stimuli
    tables = [
        cohort(categories=13, stimuli=len(sketches), participants=viewers * people, groups=4, regime=regime)
        for regime, viewers in (("primed", 16), ("unprimed", 4))
    ]
    table = pd.concat(tables, ignore_index=True)
    names = sorted(table["stimulus"].unique())
    catalogue = {name: dataclasses.replace(sketch, id=name) for name, sketch in zip(names, sketches, strict=True)}
    table["category"] = table["stimulus"].map({name: sketch.category for name, sketch in catalogue.items()})
    return countable(read_fixation_table(table)), catalogue


def scores(seed: int, models: list[str]) -> bool:
    fixations = countable(read_fixation_table(DATA / "poet" / "fixations.csv.gz", 30))
    tables = part_findings(fixations, {}, models=[*models, "pmap", "majority", "best"], seed=seed).tables
    percent = 100 * tables["part_prediction"].pivot(index=["split", "model"], columns="category", values="accuracy")
    mean = percent.mean(axis=1)
    print(percent.assign(mean=mean).round(1).to_string())
    print(tables["part_similarity"].iloc[:, 1:5].round(2).to_string(index=False))
    over_pmap = mean["sequence", "best"] - mean["sequence", "pmap"]
    over_both = mean["stimulus", "best"] - mean["stimulus"][["pmap", "majority"]].max()
    print(f"sequence: best is {mean['sequence', 'best']:.1f}% (target 68), {over_pmap:.1f} points over pmap (15)")
    print(f"stimulus: best is {over_both:.2f} points over both pmap and majority (4)")
    return bool(mean["sequence", "best"] >= 68 and over_pmap >= 15 and over_both >= 4)


def speed(tenfold: bool) -> None:
    g_s, plain = g_seconds(), [name for name in PART_MODELS if name not in NEURAL]
    runs = [("the paper's size", 1, 1, plain), ("rnn and lstm", 1, 1, list(NEURAL))]
    runs += [("10× the participants", 10, 1, plain), ("10× the stimuli", 1, 10, plain)] * tenfold
    for name, people, stimuli, models in runs:
        fixations, catalogue = on_the_sketches(people, stimuli)
        start_s = time.process_time()
        part_findings(fixations, catalogue, models=models, workers=1)
        taken_s = time.process_time() - start_s
        print(f"{name}, {len(fixations):,} fixations: {taken_s:.1f} s, {taken_s / g_s:.0f} G", flush=True)


def peers() -> bool:
    """One trial on one category. Our density includes the search for its bandwidths, which the peer is given."""
    _, data = next(labelled_categories(assign_parts(*on_the_sketches()), 0))
    training, test = (half.sequences for half in draw_split(data, "sequence", 0))
    copies = training.augmented.transpose(1, 2, 0)
    points = np.dstack([np.broadcast_to(training.fixations.ordinal[:, None], copies.shape[:2]), copies])
    at, bandwidths = np.column_stack([test.fixations.ordinal, test.fixations.xy]), Emissions(training).bandwidths
    present = np.unique(training.part)

    def peer_density(part: int) -> np.ndarray:
        fitted = KernelDensity(rtol=1e-3).fit(points[training.part == part].reshape(-1, 3) / bandwidths[part])
        return fitted.score_samples(at / bandwidths[part]) - np.log(bandwidths[part].prod())

    density, density_s = timed(lambda: Emissions(training).log_density(test.fixations)[:, present])
    their_density, their_density_s = timed(lambda: np.column_stack([peer_density(part) for part in present]))
    (source, copy), dtw_s = timed(lambda: Dtw().fit(training).nearest(test.fixations))
    words = ["".join(chr(65 + part) for part in one) for one in np.split(training.part, training.fixations.starts[1:])]
    first, second = [word for word in words for _ in words], words * len(words)
    alike, alike_s = timed(lambda: similarities(first, second))

    given = {
        "tests": [one.tolist() for one in np.split(test.fixations.xy, test.fixations.starts[1:])],
        "copies": [
            one.tolist() for rows in np.split(copies, training.fixations.starts[1:]) for one in rows.swapaxes(0, 1)
        ],
        "first": first,
        "second": second,
    }
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "given.json")).write_text(json.dumps(given), encoding="ascii")
        python = peer_python("parts", ["dtaidistance>=2.3.13", "biopython>=1.84", "numpy"])
        printed = subprocess.run([python, "-c", _PEER, path], check=True, stdout=subprocess.PIPE).stdout
    nearest, their_dtw_s, their_alike, their_alike_s = json.loads(printed)
    same_density = np.allclose(softmax(density, axis=1), softmax(their_density, axis=1), atol=0.02)
    rows = [
        ("emissions", "scikit-learn", density_s, their_density_s, same_density),
        ("nearest by DTW", "dtaidistance", dtw_s, their_dtw_s, (source * copies.shape[1] + copy).tolist() == nearest),
        ("similarity", "Biopython", alike_s, their_alike_s, np.allclose(alike, their_alike)),
    ]
    for step, peer, ours_s, theirs_s, agrees in rows:
        verdict = "the same answer" if agrees else "A DIFFERENT ANSWER"
        print(f"{step}: {1000 * ours_s:.1f} ms; {peer} {1000 * theirs_s:.1f} ms; {theirs_s / ours_s:.1f}×; {verdict}")
    return all(agrees and theirs_s >= 2 * ours_s for _, _, ours_s, theirs_s, agrees in rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["scores", "speed", "peers"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--models", default=",".join(PART_MODELS))
    parser.add_argument("--tenfold", action="store_true")
    options = parser.parse_args()
    with threadpool_limits(1):
        if options.what == "speed":
            speed(options.tenfold)
        elif not (peers() if options.what == "peers" else scores(options.seed, options.models.split(","))):
            sys.exit("A target is missed.")

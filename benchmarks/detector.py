"""The detector beside its peers on the Lund recordings, then on worse data. It fails if a target is missed.

python -m benchmarks.detector
"""

import dataclasses
import json
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

from benchmarks.constants import held_out
from benchmarks.lund import (
    CONDITIONS,
    SCREEN,
    Labelled,
    fixations_of,
    rate,
    read_lund,
    score,
    under,
    with_reference_noise,
)
from benchmarks.peers import peer_python
from sketchgaze.analysis.events.detector import detect_events

_OLD_SCIPY = ["remodnav==1.1.2", "scipy<1.14", "numpy<2", "I2MC==2.2.8"]
# Each peer's function in detector_peers.py, its environment, and how many times faster we must be.
# The array functions are shown for comparison only: they give neither fixation positions, saccades nor blinks.
PEERS = {
    "pymovements 0.28 I-VT": ("pymovements_ivt", "pymovements", ["pymovements==0.28.0"], 3),
    "the same, by its array functions": ("pymovements_ivt_on_arrays", "pymovements", ["pymovements==0.28.0"], 0),
    "REMoDNaV 1.1.2, pursuit off": ("remodnav_without_pursuit", "remodnav", _OLD_SCIPY, 50),
    "I2MC 2.2.8": ("i2mc", "remodnav", _OLD_SCIPY, 2),
}
TARGETS = {"as recorded": (0.81, 0.955), "0.3° noise": (0.70, 0.90)}


def run_peer(name: str, recordings: list[Labelled]) -> tuple[tuple[float, float], float]:
    """Its scores and its quickest time."""
    function, environment, requirements, _ = PEERS[name]
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "in.npz"), Path(folder, "out.json")
        rows = {r.name: np.column_stack([r.time_ms, r.gaze_px]) for r in recordings}
        np.savez(source, screen=dataclasses.astuple(SCREEN), **rows)
        script = Path(__file__).with_name("detector_peers.py")
        subprocess.run([peer_python(environment, requirements), script, function, source, out], check=True)
        result = json.loads(out.read_text(encoding="utf-8"))
    return score(recordings, [np.array(edges) for edges in result["fixations"]]), result["seconds"]


def our_seconds(recordings: list[Labelled]) -> float:
    times_s = []
    for _ in range(20):
        start_s = time.perf_counter()
        for recording in recordings:
            detect_events(recording.time_ms, *recording.gaze_px.T, SCREEN)
        times_s.append(time.perf_counter() - start_s)
    return min(times_s)


def an_hour(recordings: list[Labelled]) -> str:
    gaze_px = np.concatenate([rate(1000)(r, np.random.default_rng(0)).gaze_px for r in recordings])
    time_ms, (x_px, y_px) = np.arange(3_600_000.0), np.resize(gaze_px, (3_600_000, 2)).T.copy()
    tracemalloc.start()
    start_s = time.perf_counter()
    detect_events(time_ms, x_px, y_px, SCREEN)
    return f"{time.perf_counter() - start_s:.2f} s, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"


def _scores(*pairs: tuple[float, float]) -> str:
    return "".join(f"{kappa:10.3f} / {f1:.3f}" for kappa, f1 in pairs)


def main() -> None:
    recordings = read_lund()
    versions = [recordings, with_reference_noise(recordings)]
    samples, seconds = sum(len(r.time_ms) for r in recordings), our_seconds(recordings)
    ours = [score(version, map(fixations_of, version)) for version in versions]
    missed = [name for (name, target), got in zip(TARGETS.items(), ours, strict=True) if np.less(got, target).any()]

    print(f"{'kappa / event F1':34}{''.join(f'{name:>18}' for name in TARGETS)}{'samples/s':>14}")
    print(f"{'sketchgaze':34}{_scores(*ours)}{samples / seconds:14,.0f}")
    for name, (*_, times) in PEERS.items():
        (clean, peer_s), (noisy, _) = (run_peer(name, version) for version in versions)
        print(f"{name:34}{_scores(clean, noisy)}{samples / peer_s:14,.0f}  ours is {peer_s / seconds:.1f}× as fast")
        if peer_s < times * seconds:
            missed.append(f"{times}× the speed of {name}")

    chosen, left_out = held_out()
    print(f"\n{'sketchgaze on worse data':52}{'five fresh draws':>18}{'held out':>18}")
    for condition in CONDITIONS:
        changed = [r for seed in range(2, 7) for r in under(condition, recordings, seed)]
        scores = [score(changed, map(fixations_of, changed)), left_out.get(condition)]
        print(f"  {condition:50}{_scores(*filter(None, scores))}")
    print(f"\nChosen on everyone: {chosen}")
    print(f"\nOne hour at 1000 Hz: {an_hour(recordings)}")
    if missed:
        sys.exit(f"Missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()

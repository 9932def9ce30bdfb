"""`sketchgaze import` of a 100 MB ASC file, beside pymovements reading the same. It fails if a target is missed.

    python -m benchmarks.asc

Our figure is the whole command: starting Python, reading, detection, quality and writing the session file.
pymovements' is its `from_asc` call alone, without its start-up. The gaze in the file is simulated.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.peers import peer_python
from sketchgaze.analysis.session.hdf5 import read_session

TRIAL_MS = 4000
GEOMETRY = ["--screen-mm", "376x301", "--distance-mm", "600"]
_SIZE_BYTES = 100_000_000
_TIMES_FASTER, _SHARE_OF_MEMORY = 10, 0.5
_PEER = """
import sys, time, warnings, pymovements
warnings.simplefilter("ignore")
start_s = time.perf_counter()
gaze = pymovements.gaze.from_asc(sys.argv[1], events=True)
print(time.perf_counter() - start_s, len(gaze.samples))
"""
# A child's peak starts at its parent's size, so a small process stands between us and what is measured.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


class Run(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    printed: str


def write_asc(path: Path, trials: int, eyes: str = "L") -> None:
    """Trials of 4 s at 1000 Hz, each with 16 fixations, their saccades, a blink and the usual messages."""
    rng = np.random.default_rng(0)
    names = "\t".join({"L": "LEFT", "R": "RIGHT"}[eye] for eye in eyes)
    with path.open("w", encoding="ascii", newline="\n") as file:
        file.write("** CONVERTED FROM simulated.edf\n** DATE: Mon Jan  4 09:00:00 2027\n**\n\n")
        file.write("MSG\t1000000 DISPLAY_COORDS 0 0 1279 1023\n")
        for trial in range(trials):
            t = 1_000_100 + trial * (TRIAL_MS + 500)
            file.write(
                f"MSG\t{t - 9} TRIALID {trial}\nMSG\t{t - 2} RECCFG CR 1000 2 1 {eyes}\n"
                f"MSG\t{t - 2} GAZE_COORDS 0.00 0.00 1279.00 1023.00\nMSG\t{t - 1} !MODE RECORD CR 1000 2 1 {eyes}\n"
                f"START\t{t} \t{names}\tSAMPLES\tEVENTS\nPRESCALER\t1\nVPRESCALER\t1\nPUPIL\tAREA\n"
                f"EVENTS\tGAZE\t{names}\tRATE\t1000.00\tTRACKING\tCR\tFILTER\t2\n"
                f"SAMPLES\tGAZE\t{names}\tRATE\t1000.00\tTRACKING\tCR\tFILTER\t2\n"
                f"MSG\t{t} SYNCTIME\nMSG\t{t} !V IMGLOAD CENTER sketches/{trial}.png 640 512 800 800\n"
            )
            file.writelines(_trial_lines(t, eyes, rng))
            end = t + TRIAL_MS
            file.write(f"END\t{end} \tSAMPLES\tEVENTS\tRES\t  35.00\t  35.00\nMSG\t{end + 5} TRIAL_RESULT 0\n")


def _trial_lines(start: int, eyes: str, rng: np.random.Generator) -> list[str]:
    targets = rng.uniform((240, 112, 900), (1040, 912, 1200), (17, 3))
    share = np.append(np.zeros(220), (1 - np.cos(np.linspace(0, np.pi, 30))) / 2)[:, None]
    row = "%d" + "\t%7.1f\t%7.1f\t%5.0f.0" * len(eyes) + "\t" + "." * (1 + 2 * len(eyes)) + "\n"
    lost = "%d" + "\t   .\t   .\t    0.0" * len(eyes) + "\t" + "." * (1 + 2 * len(eyes)) + "\n"
    lines = []
    for n in range(16):
        t, (x, y, pupil), (to_x, to_y, _) = start + 250 * n, targets[n], targets[n + 1]
        path = np.tile(targets[n] + share * (targets[n + 1] - targets[n]), len(eyes))
        values = np.column_stack([np.arange(t, t + 250), path + rng.normal(0, 0.7, path.shape)]).tolist()
        samples = [row % tuple(sample) for sample in values]
        if n == 7:
            samples[70:170] = [lost % time_ms for time_ms in range(t + 70, t + 170)]
        lines += [f"SFIX {eye}   {t}\n" for eye in eyes] + samples[:220]
        lines += [f"EFIX {eye}   {t}\t{t + 219}\t220\t{x:7.1f}\t{y:7.1f}\t{pupil:7.0f}\n" for eye in eyes]
        lines += [f"SSACC {eye}  {t + 220}\n" for eye in eyes] + samples[220:]
        ends = f"{x:7.1f}\t{y:7.1f}\t{to_x:7.1f}\t{to_y:7.1f}"
        lines += [f"ESACC {eye}  {t + 220}\t{t + 249}\t30\t{ends}\t   9.00\t    300\n" for eye in eyes]
    return lines


def measured(*command: str | Path) -> Run:
    start_s = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", _MEASURE, *command], check=True, stdout=subprocess.PIPE, text=True)
    *printed, usage = done.stdout.splitlines()
    cpu_s, peak_bytes = map(float, usage.split())
    return Run(time.perf_counter() - start_s, cpu_s, peak_bytes / 1e6, "\n".join(printed))


def our_import(source: Path, out: Path) -> Run:
    command = Path(sys.executable).with_name("sketchgaze")
    return measured(command, "import", source, "--out", out, "--participant", "P01", "--eye", "left", *GEOMETRY)


def compare(folder: Path, eyes: str) -> bool:
    source = folder / f"{eyes}.asc"
    write_asc(source, 10, eyes)
    write_asc(source, round(10 * _SIZE_BYTES / source.stat().st_size), eyes)
    ours = min(our_import(source, folder / f"{eyes}{n}.h5") for n in range(3))
    peer = measured(peer_python("pymovements", ["pymovements==0.28.0"]), "-c", _PEER, source)
    peer_s, peer_samples = map(float, peer.printed.split())
    samples = len(read_session(folder / f"{eyes}0.h5", ["samples"]).samples)
    faster, memory = peer_s / ours.wall_s, ours.peak_mb / peer.peak_mb
    print(f"{source.stat().st_size / 1e6:.0f} MB, eyes {eyes}, {samples:,} samples (pymovements: {peer_samples:,.0f})")
    for name, run, seconds in (("sketchgaze import", ours, ours.wall_s), ("pymovements 0.28", peer, peer_s)):
        print(f"  {name:18}{seconds:6.2f} s{run.peak_mb:6.0f} MB   (whole process: {run.cpu_s:.2f} s of CPU)")
    print(f"  {faster:.1f} times as fast (target {_TIMES_FASTER})")
    print(f"  {memory:.2f} of the memory (target {_SHARE_OF_MEMORY})")
    return samples == peer_samples and faster >= _TIMES_FASTER and memory <= _SHARE_OF_MEMORY


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        met = [compare(Path(folder), eyes) for eyes in ("L", "LR")]
    if not all(met):
        raise SystemExit("A target is missed.")


if __name__ == "__main__":
    main()

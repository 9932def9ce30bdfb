"""IOC and the saliency scores at 1024², beside pysaliency with SciPy's maps: `python -m benchmarks.congruency`.

The gaze is simulated: 1,500 stimuli with four viewers each, about as many fixations as in the paper.
"""

import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.cohorts import PX_PER_DEGREE, SIDE_PX, cohort
from benchmarks.peers import peer_python
from sketchgaze.analysis.dataset.fixation_table import included_fixations
from sketchgaze.analysis.maps.congruency import stimulus_means
from sketchgaze.analysis.maps.density import draw
from sketchgaze.analysis.maps.scoring import METRICS, score_maps
from sketchgaze.analysis.maps.shuffled_auc import viewer_scores
from sketchgaze.analysis.maps.viewings import Viewings, to_viewings
from sketchgaze.analysis.workers import one_thread

MAPS = 8
TIMES_FASTER, IOC_WITHIN, SCORES_WITHIN = 500, 0.01, 1e-5


def main() -> None:
    table = cohort(categories=13, stimuli=1500, participants=16, groups=4)
    # On pixel centres, so that the peer's impulses stand exactly where the fixations do.
    table[["x_px", "y_px"]] = np.floor(table[["x_px", "y_px"]]) + 0.5
    fixations = included_fixations(table)
    viewings = to_viewings(fixations)
    with one_thread():
        start_s = time.process_time()
        timed = to_viewings(fixations)
        ioc = stimulus_means(timed, viewer_scores(timed))
        ours_s = (time.process_time() - start_s) / len(viewings)

    with tempfile.TemporaryDirectory() as name:
        folder, maps = Path(name), _model_maps(viewings)
        for stimulus, image in zip(viewings.stimuli, maps, strict=False):
            (folder / stimulus).parent.mkdir(exist_ok=True)
            np.save(folder / f"{stimulus}.npy", image)
        start_s = time.process_time()
        scores = score_maps(fixations, folder).head(MAPS)
        map_s = (time.process_time() - start_s) / MAPS
        peer = _run_peer(fixations, maps, folder)

    ratio, ioc_gap = peer["s_per_viewing"] / ours_s, np.abs(ioc[: len(peer["ioc"])] - peer["ioc"]).max()
    gaps = (scores[list(METRICS)] - pd.DataFrame(peer["scores"])).abs().max()
    print(f"IOC per viewing: {ours_s * 1e3:.3f} ms; pysaliency {peer['s_per_viewing'] * 1e3:.0f} ms; {ratio:.0f}×")
    print(f"Scores per map: {map_s * 1e3:.0f} ms with reading; pysaliency {peer['s_per_map'] * 1e3:.0f} ms without")
    print(
        f"Largest difference from pysaliency: ioc {ioc_gap:.1e}", *(f"{k} {v:.1e}" for k, v in gaps.items()), sep=", "
    )
    if not (ratio >= TIMES_FASTER and ioc_gap <= IOC_WITHIN and (gaps <= SCORES_WITHIN).all()):
        raise SystemExit(f"Missed: {TIMES_FASTER}× as fast, IOC within {IOC_WITHIN}, scores within {SCORES_WITHIN}.")


def _model_maps(viewings: Viewings) -> np.ndarray:
    """Broad maps of a few fixations each. Some have 8 bits, and so ties; some have negative values."""
    maps = []
    for number, start in enumerate(viewings.paths.bounds[viewings.stimulus_runs[:MAPS]]):
        image = draw(viewings.paths.xy[start : start + 6], np.full((6, 2), 0.1), np.ones(6), (SIDE_PX, SIDE_PX))
        maps.append([image, np.rint(image * 255 / image.max()), image - image.mean()][number % 3])
    return np.stack(maps)


def _run_peer(fixations: pd.DataFrame, maps: np.ndarray, folder: Path) -> dict:
    np.savez(
        folder / "in.npz",
        **{name: pd.factorize(fixations[name], sort=True)[0] for name in ("stimulus", "participant")},
        xy_px=fixations[["x_px", "y_px"]].to_numpy(),
        duration_ms=fixations["duration_ms"].to_numpy(),
        side_px=SIDE_PX,
        sigma_px=PX_PER_DEGREE,
        saliency=maps,
    )
    python = peer_python("pysaliency", ["pysaliency==0.2.22", "numpy<2", "setuptools<80"])
    script = Path(__file__).with_name("congruency_peer.py")
    subprocess.run([python, "-P", "-W", "ignore", script, folder / "in.npz", folder / "out.json"], check=True)
    return json.loads((folder / "out.json").read_text(encoding="utf-8"))


if __name__ == "__main__":
    main()

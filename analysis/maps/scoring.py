"""Scoring a saliency model's maps against fixations."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, cpu_count, delayed
from PIL import Image

from sketchgaze.analysis.dataset.fixation_table import countable
from sketchgaze.analysis.dataset.load import load_sources
from sketchgaze.analysis.findings import Findings, for_each_regime
from sketchgaze.analysis.maps import metrics
from sketchgaze.analysis.maps.density import draw
from sketchgaze.analysis.maps.saliency_files import find_maps, read_map
from sketchgaze.analysis.maps.viewings import Viewings, gaze_of
from sketchgaze.analysis.workers import one_thread
from sketchgaze.errors import InputError, notice
from sketchgaze.progress import track
from sketchgaze.stimuli.images import MAX_PIXELS

METRICS = ("nss", "cc", "sim", "kl", "auc", "sauc")
_MAX_THREADS = 4


def score_maps(
    source: Path | str | pd.DataFrame,
    maps: Path | str,
    *,
    px_per_degree: float | None = None,
    sigma_deg: float = 1.0,
    durations: bool = True,
) -> pd.DataFrame:
    """A row of `METRICS` for each regime and stimulus, empty where the folder `maps` has no map of it.

    CC, SIM and KL compare with the map of Eq. 1, which without `durations` weighs every fixation 1.
    """
    sources = load_sources([source], px_per_degree=px_per_degree)
    fixations = countable(sources.fixations)
    if fixations.empty:
        raise InputError("No fixation counts, so there is nothing to score. `export --to csv` lists the reasons.")
    categories = dict(fixations.drop_duplicates("stimulus")[["stimulus", "category"]].to_numpy())
    paths = find_maps(Path(maps), categories)
    if missing := sorted(categories.keys() - paths.keys()):
        notice(f"{maps} has no map of {len(missing):,} stimuli, such as {missing[0]!r}. Their scores are empty.")
    found = for_each_regime(fixations, lambda rows: _scores(gaze_of(rows, sigma_deg), paths, durations))
    for note in found.notes:
        notice(note)
    return found.tables["scores"].assign(pilot=sources.pilot)


def _scores(gaze: Viewings, paths: Mapping[str, Path], durations: bool) -> Findings:
    gaze = gaze if durations else gaze.untimed()
    bounds, mapped = gaze.paths.bounds[gaze.stimulus_runs], np.flatnonzero([name in paths for name in gaze.stimuli])
    jobs = (
        delayed(_score)(gaze, number, slice(*bounds[number : number + 2]), paths[gaze.stimuli[number]])
        for number in mapped
    )
    with one_thread():
        results = Parallel(min(cpu_count(), _MAX_THREADS), prefer="threads")(track(jobs, "Scoring", len(mapped)))
    stimuli = {"stimulus": gaze.stimuli, "category": gaze.categories[gaze.category], "viewers": gaze.viewers}
    scores = pd.DataFrame([values for values, _ in results], mapped, METRICS, float)
    table = pd.DataFrame(stimuli | {"fixations": np.diff(bounds)}).join(scores)
    return Findings({"scores": table}, notes=sorted({note for _, notes in results for note in notes}))


def _score(gaze: Viewings, stimulus: int, own: slice, path: Path) -> tuple[list[float], list[str]]:
    width, height = gaze.size_px[stimulus].tolist()
    if width * height > MAX_PIXELS:
        raise InputError(f"{gaze.stimuli[stimulus]!r} is {width}×{height} px, over the limit of {MAX_PIXELS:,} pixels.")
    saliency, notes = read_map(path), []
    if saliency.shape != (height, width):
        if saliency.shape == (width, height):
            raise InputError(f"{path} is {height}×{width} px and its stimulus {width}×{height}. Transpose the map.")
        stretched = Image.fromarray(saliency.astype(np.float32)).resize((width, height), Image.Resampling.BILINEAR)
        saliency = np.asarray(stretched, float)
        notes.append("Maps of another size than their stimulus are stretched to it, bilinearly.")
    if saliency.min() < 0:
        notes.append("Maps with negative values are lifted to 0 for SIM and KL. Give densities, not their logarithms.")
    # A whole number of pixels, divided by the side and multiplied again, can fall just short of itself.
    column, row = np.minimum(gaze.paths.xy * (width, height) + 1e-9, (width - 1, height - 1)).astype(int).T
    everywhere = saliency[row, column]
    fixated = everywhere[own]
    observed = metrics.as_density(draw(gaze.paths.xy[own], gaze.sigma[own], gaze.paths.duration[own], (width, height)))
    predicted = metrics.as_density(saliency)
    return [
        metrics.nss(saliency, fixated),
        metrics.cc(saliency, observed),
        metrics.sim(predicted, observed),
        metrics.kl(predicted, observed),
        metrics.auc(fixated, saliency),
        metrics.auc(fixated, np.delete(everywhere, own)),
    ], notes

"""Scoring a saliency model's maps against fixations, with the conventions of the MIT/Tübingen benchmark."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
from joblib import Parallel, cpu_count, delayed
from PIL import Image

from sketchgaze.analysis.dataset.cohorts import Source
from sketchgaze.analysis.dataset.fixation_table import countable
from sketchgaze.analysis.dataset.load import SourceOptions, load_sources
from sketchgaze.analysis.events.spans import pieces
from sketchgaze.analysis.findings import Findings, for_each_level
from sketchgaze.analysis.maps.density import draw
from sketchgaze.analysis.maps.saliency_files import find_maps, read_map
from sketchgaze.analysis.maps.viewings import Viewings, to_viewings
from sketchgaze.analysis.workers import one_thread
from sketchgaze.errors import InputError, notice
from sketchgaze.progress import track
from sketchgaze.stimuli.images import MAX_PIXELS

METRICS = ("nss", "cc", "sim", "kl", "auc", "sauc")
_MAX_THREADS = 4
_EPSILON = 2.2204e-16


def score_maps(
    source: Source,
    maps: Path | str,
    *,
    by: str = "regime",
    sigma_deg: float = 1.0,
    durations: bool = True,
    **options: Unpack[SourceOptions],
) -> pd.DataFrame:
    """A row of NSS, CC, SIM, KL, AUC and shuffled AUC for each stimulus, at each level of `by` and for `all`.

    `source` is a study, session or fixation table, and `options` are the `SourceOptions`. `maps` is the folder of
    saliency maps; a stimulus without one gets empty scores. CC, SIM and KL compare with the map of Eq. 1, whose
    Gaussians have an SD of `sigma_deg` degrees, and which without `durations` weighs every fixation 1.
    """
    sources = load_sources([source], **options)
    fixations = countable(sources.fixations)
    if fixations.empty:
        raise InputError(
            "No fixation counts, so there is nothing to score. `sketchgaze export --to csv` lists the reasons."
        )
    categories = dict(fixations.drop_duplicates("stimulus")[["stimulus", "category"]].to_numpy())
    paths = find_maps(Path(maps), categories)
    if missing := sorted(categories.keys() - paths.keys()):
        notice(f"{maps} has no map of {len(missing):,} stimuli, such as {missing[0]!r}. Their scores are empty.")
    found = for_each_level(fixations, by, lambda rows: _scores(to_viewings(rows, sigma_deg), paths, durations))
    for note in found.notes:
        notice(note)
    return found.tables["scores"].assign(pilot=sources.pilot)


def _scores(viewings: Viewings, paths: Mapping[str, Path], durations: bool) -> Findings:
    viewings = viewings if durations else viewings.untimed()
    bounds, mapped = (
        viewings.paths.bounds[viewings.stimulus_runs],
        np.flatnonzero([name in paths for name in viewings.stimuli]),
    )
    pixels = lru_cache(maxsize=_MAX_THREADS)(partial(_pixels, viewings.paths.xy))
    jobs = (
        delayed(_score)(viewings, number, slice(*bounds[number : number + 2]), paths[viewings.stimuli[number]], pixels)
        for number in mapped
    )
    with one_thread():
        results = Parallel(min(cpu_count(), _MAX_THREADS), prefer="threads")(track(jobs, "Scoring", len(mapped)))
    stimuli = {
        "stimulus": viewings.stimuli,
        "category": viewings.categories[viewings.category],
        "viewers": viewings.viewers,
    }
    scores = pd.DataFrame([values for values, _ in results], mapped, METRICS, float)
    table = pd.DataFrame(stimuli | {"fixations": np.diff(bounds)}).join(scores)
    return Findings({"scores": table}, notes=sorted({note for _, notes in results for note in notes}))


def _pixels(xy: np.ndarray, width: int, height: int) -> np.ndarray:
    """Where each fixation lies in a flattened map of this size."""
    # A whole number of pixels, divided by the side and multiplied again, can fall just short of itself.
    column, row = np.minimum(xy * (width, height) + 1e-9, (width - 1, height - 1)).astype(int).T
    return row * width + column


def _score(
    viewings: Viewings, stimulus: int, own: slice, path: Path, pixels: Callable[[int, int], np.ndarray]
) -> tuple[list[float], list[str]]:
    width, height = viewings.size_px[stimulus].tolist()
    if width * height > MAX_PIXELS:
        raise InputError(
            f"{viewings.stimuli[stimulus]!r} is {width}×{height} px, over the limit of {MAX_PIXELS:,} pixels."
        )
    saliency, notes = read_map(path), []
    if saliency.shape != (height, width):
        if saliency.shape == (width, height):
            raise InputError(f"{path} is {height}×{width} px and its stimulus {width}×{height}. Transpose the map.")
        stretched = Image.fromarray(saliency.astype(np.float32)).resize((width, height), Image.Resampling.BILINEAR)
        saliency = np.asarray(stretched, float)
        notes.append("Maps of another size than their stimulus are stretched to it, bilinearly.")
    if saliency.min() < 0:
        notes.append("Maps with negative values are lifted to 0 for SIM and KL. Give densities, not their logarithms.")
    everywhere = saliency.take(pixels(width, height))
    fixated = everywhere[own]
    observed = as_density(
        draw(viewings.paths.xy[own], viewings.sigma[own], viewings.paths.duration[own], (width, height))
    )
    predicted = as_density(saliency)
    scores = [nss(saliency, fixated), cc(saliency, observed), sim(predicted, observed), kl(predicted, observed)]
    return [*scores, auc(fixated, saliency), auc(fixated, np.delete(everywhere, own))], notes


def nss(saliency: np.ndarray, fixated: np.ndarray) -> float:
    """The mean z-score of the `fixated` values among all of the map's; 0 for a flat map."""
    mean = saliency.mean()
    variance = _summed(lambda part: np.vdot(off := part - mean, off), saliency) / saliency.size
    return float((fixated.mean() - mean) / np.sqrt(variance)) if np.ptp(saliency) else 0.0


def auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    """The share of pairs in which the positive is higher; ties count half. NaN without negatives."""
    if not negatives.size:
        return np.nan
    ordered = np.sort(negatives, axis=None)
    below = np.searchsorted(ordered, positives, "left") + np.searchsorted(ordered, positives, "right")
    return float(below.mean() / (2 * len(ordered)))


def cc(first: np.ndarray, second: np.ndarray) -> float:
    """Pearson's r over pixels; 0 if either map is flat."""
    if not (np.ptp(first) and np.ptp(second)):
        return 0.0
    first_mean, second_mean = first.mean(), second.mean()

    def products(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        one, other = one - first_mean, other - second_mean
        return np.array([one @ other, one @ one, other @ other])

    cross, *squares = _summed(products, first, second)
    return float(np.clip(cross / np.sqrt(squares).prod(), -1, 1))


def as_density(image: np.ndarray) -> np.ndarray:
    """Scaled to sum to 1, after lifting a negative minimum to 0. A map of zeros is uniform."""
    lifted = image - least if (least := image.min()) < 0 else image
    total = lifted.sum()
    return lifted / total if total else np.full(image.shape, 1 / image.size)


def sim(predicted: np.ndarray, observed: np.ndarray) -> float:
    """The overlap of two densities."""
    return float(_summed(lambda p, o: np.minimum(p, o).sum(), predicted, observed))


def kl(predicted: np.ndarray, observed: np.ndarray) -> float:
    """The Kullback-Leibler divergence of the observed density from the predicted one, in nats. Lower is better."""
    return float(_summed(lambda p, o: o @ np.log(o / (p + _EPSILON) + _EPSILON), predicted, observed))


def _summed(term: Callable[..., Any], *maps: np.ndarray) -> Any:
    """The sum of `term` over pieces of the maps. On whole maps, most of the time would go on waiting for memory."""
    flat = [one.ravel() for one in maps]
    return sum(term(*(one[piece] for one in flat)) for piece in pieces(flat[0].size))

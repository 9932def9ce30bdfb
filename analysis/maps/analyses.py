"""The analyses of §III–VII, for each regime and for all of them pooled.

Each takes a fixation table: any DataFrame that `read_fixation_table` reads, with a column `px_per_degree`.
"""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from sketchgaze.analysis.categories.ablation import regime_ablation
from sketchgaze.analysis.categories.prediction_tables import MODELS, category_prediction
from sketchgaze.analysis.dataset.fixation_table import included_fixations
from sketchgaze.analysis.findings import Findings, for_each_regime
from sketchgaze.analysis.maps.category_maps import category_sketches, map_size, maps_and_hotspots
from sketchgaze.analysis.maps.counts import counts, duration_and_count
from sketchgaze.analysis.maps.ioc_tables import ioc_tables
from sketchgaze.analysis.maps.viewings import Unsupported, Viewings, gaze_of
from sketchgaze.analysis.parts.assign import contours_of
from sketchgaze.analysis.workers import one_thread
from sketchgaze.stimuli.catalogue import Stimulus
from sketchgaze.stimuli.thumbnails import Thumbnails

CATEGORY_MODELS = tuple(MODELS)


def map_findings(
    fixations: pd.DataFrame,
    catalogue: Mapping[str, Stimulus],
    *,
    sigma_deg: float = 1.0,
    seed: int = 0,
    images: Thumbnails | None = None,
) -> Findings:
    """Counts, the correlation of duration with count, category maps and sketches, hotspots and their groups.

    `images` are those of `catalogue`, if they have been read already.
    """
    fixations = included_fixations(fixations)
    size_px, contours = map_size(gaze_of(fixations, sigma_deg)), contours_of(fixations, catalogue)

    def analyse(gaze: Viewings, rows: pd.DataFrame) -> Findings:
        correlation = _attempt("correlation of duration with count", lambda: duration_and_count(gaze, seed))
        maps = _attempt("category maps", lambda: maps_and_hotspots(gaze, size_px, rows, contours))
        return Findings.joined([counts(gaze), correlation, maps])

    maps = _by_regime("maps", fixations, sigma_deg, analyse)
    images = images or Thumbnails(catalogue, set(fixations["stimulus"].unique()))
    return Findings.joined([maps, category_sketches(fixations, images, size_px)])


def ioc_findings(fixations: pd.DataFrame, *, sigma_deg: float = 1.0, seed: int = 0) -> Findings:
    """Inter-observer congruency and its random baseline."""
    return _by_regime("congruency", included_fixations(fixations), sigma_deg, lambda gaze, _: ioc_tables(gaze, seed))


def category_findings(
    fixations: pd.DataFrame, *, models: Sequence[str] | None = None, sigma_deg: float = 1.0, seed: int = 0
) -> Findings:
    """Category prediction by those of `models` that are in `CATEGORY_MODELS`, and the regime ablation."""
    chosen = [name for name in CATEGORY_MODELS if models is None or name in models]
    if not chosen:
        return Findings(left_out={"category prediction": f"--models names none of {', '.join(CATEGORY_MODELS)}."})
    fixations = included_fixations(fixations)
    found = _by_regime(
        "category prediction", fixations, sigma_deg, lambda gaze, _: category_prediction(gaze, chosen, seed)
    )
    if "paper" not in chosen:
        ablation = Findings(left_out={"regime ablation": "It uses the model paper, which --models does not name."})
    else:
        ablation = _attempt("regime ablation", lambda: regime_ablation(fixations, sigma_deg, seed))
    return Findings.joined([found, ablation])


def _by_regime(
    name: str, fixations: pd.DataFrame, sigma_deg: float, analyse: Callable[[Viewings, pd.DataFrame], Findings]
) -> Findings:
    def of_regime(rows: pd.DataFrame) -> Findings:
        found = _attempt(name, lambda: analyse(gaze_of(rows, sigma_deg), rows))
        if rows["duration_ms"].isna().nunique() > 1:
            note = "Only some fixations have a duration. Where they are pooled with the rest, every fixation weighs 1."
            return Findings.joined([found, Findings(notes=[note])])
        return found

    return for_each_regime(fixations, of_regime)


def _attempt(name: str, analyse: Callable[[], Findings]) -> Findings:
    try:
        with one_thread():
            return analyse()
    except Unsupported as reason:
        return Findings(left_out={name: str(reason)})

"""Every part model on every category, as tables (Figure 8)."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from sketchgaze.analysis.findings import Findings
from sketchgaze.analysis.parts.evaluation import MOST_DTW_TESTS, SPLITS, TRAINING_SHARE, TRIALS, score_trials, units_of
from sketchgaze.analysis.parts.gaze import COPIES, JITTER_DEG, Training
from sketchgaze.analysis.parts.models.registry import NEURAL
from sketchgaze.analysis.stats.resampling import bootstrap_interval
from sketchgaze.progress import track

# joblib takes the memory that JAX loads for a leak, and replaces the worker, which loses no job. It says so from
# another thread, possibly after our last result has come, so the filter cannot be limited to the call.
warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="joblib")

_FIXATIONS_WORTH_COMPILING = 10_000
_Job = tuple[str, str]
"""A split and a category."""


def prediction_findings(categories: Mapping[str, Training], models: Sequence[str], seed: int, workers: int) -> Findings:
    findings, jobs = Findings(), []
    for split in SPLITS:
        too_small = [name for name, data in categories.items() if units_of(data, split).max() == 0]
        jobs += [(split, name) for name in categories if name not in too_small]
        if too_small:
            findings.left_out[f"part prediction, split {split}"] = (
                f"A category needs parts on more than one {split} to be split: {', '.join(too_small)}."
            )
    if not jobs:
        return findings
    findings.facts |= {"part_trials": TRIALS, "part_training_share": TRAINING_SHARE}
    findings.facts |= {"part_copies": COPIES, "part_jitter_deg": JITTER_DEG}
    scores = _scores(categories, jobs, models, workers)
    table = pd.DataFrame(
        {"model": model, "split": split, "category": name}
        | _accuracy(scores[model, split, name], categories[name], seed)
        for model in models
        for split, name in jobs
    )
    if "dtw" in models and any(np.isfinite(scores["dtw", *job]).sum(axis=1).max() == MOST_DTW_TESTS for job in jobs):
        findings.facts["most_dtw_tests"] = MOST_DTW_TESTS
        findings.notes.append(f"dtw is scored on at most {MOST_DTW_TESTS} test sequences a trial, a seeded sample.")
    if lone := [name for name, data in categories.items() if data.parts == 1]:
        findings.notes.append(
            f"Only one part was fixated in {', '.join(lone)}, where every model is right. That raises the mean."
        )
    summary = [
        (model, split, accuracy.mean(), *bootstrap_interval(accuracy, seed=seed), len(accuracy))
        for (model, split), accuracy in table.groupby(["model", "split"], sort=False)["accuracy"]
    ]
    findings.tables = {
        "part_prediction": table,
        "part_prediction_summary": pd.DataFrame(
            summary, columns=["model", "split", "accuracy", "ci_low", "ci_high", "n"]
        ),
    }
    return findings


def _scores(
    categories: Mapping[str, Training], jobs: Sequence[_Job], models: Sequence[str], workers: int
) -> dict[tuple[str, str, str], np.ndarray]:
    """(trials, viewings) scores by model, split and category."""
    # A process must compile a network before it trains one, so a small study gives each network to one process.
    batch = np.cumsum([len(categories[name].gaze) for _, name in jobs]) // _FIXATIONS_WORTH_COMPILING
    batches = [list(compress(jobs, batch == number)) for number in np.unique(batch)]
    tasks = [([model], some) for model in models if model in NEURAL for some in batches]
    if plain := [model for model in models if model not in NEURAL]:
        tasks += [(plain, [job]) for job in jobs]
    work = (delayed(_score)({job: categories[job[1]] for job in some}, group) for group, some in tasks)
    results = track(Parallel(workers, return_as="generator", batch_size=1)(work), "Part models", len(tasks))
    return {key: scores for result in results for key, scores in result.items()}


def _score(jobs: Mapping[_Job, Training], models: Sequence[str]) -> dict[tuple[str, str, str], np.ndarray]:
    return {
        (model, split, name): scores
        for (split, name), data in jobs.items()
        for model, scores in zip(models, score_trials(data, split, models), strict=True)
    }


def _accuracy(scores: np.ndarray, data: Training, seed: int) -> dict[str, float]:
    """The mean over sequences and then trials of (trials, viewings) scores.

    The interval resamples stimuli. Trials reuse the same viewings, so their spread would be far too narrow.
    """
    by_trial = np.nanmean(scores, axis=1)
    tested = ~np.isnan(scores)
    weight, stimulus = tested / tested.sum(axis=1, keepdims=True), units_of(data, "stimulus")
    right, whole = (np.bincount(stimulus, np.nansum(values, axis=0)) for values in (weight * scores, weight))

    def pooled(drawn: np.ndarray, axis: int) -> np.ndarray:
        stimuli = drawn.astype(np.intp)
        return right[stimuli].sum(axis) / whole[stimuli].sum(axis)

    low, high = bootstrap_interval(np.flatnonzero(whole), pooled, seed)
    return {"accuracy": by_trial.mean(), "sd": by_trial.std(ddof=1), "ci_low": low, "ci_high": high, "n": len(stimulus)}

"""The paper's experiment (§IX-B, Figure 8): every part model on the same seeded 60/40 splits of each category."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from sketchgaze.analysis.findings import Findings
from sketchgaze.analysis.parts.fixations import COPIES, JITTER_DEG, NO_PART, Labelled, draw_units, random_stream
from sketchgaze.analysis.parts.models.registry import NEURAL, PART_MODELS
from sketchgaze.analysis.stats.resampling import bootstrap_interval
from sketchgaze.analysis.workers import one_thread
from sketchgaze.progress import track

# joblib takes the memory that JAX loads for a leak, and replaces the worker, which loses no job. It says so from
# another thread, possibly after our last result has come, so the filter cannot be limited to the call.
warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="joblib")

_FIXATIONS_WORTH_COMPILING = 10_000
_Job = tuple[str, str]
"""A split and a category."""
SPLITS = ("sequence", "stimulus")
TRIALS = 10
TRAINING_SHARE = 0.6
MOST_DTW_TESTS = 250
"""`dtw` aligns each test sequence with all of training, so it is scored on a sample of them: its time stays linear."""


def prediction_findings(categories: Mapping[str, Labelled], models: Sequence[str], seed: int, workers: int) -> Findings:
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
    columns = ["model", "split", "accuracy", "ci_low", "ci_high", "n"]
    findings.tables = {"part_prediction": table, "part_prediction_summary": pd.DataFrame(summary, columns=columns)}
    return findings


def _scores(
    categories: Mapping[str, Labelled], jobs: Sequence[_Job], models: Sequence[str], workers: int
) -> dict[tuple[str, str, str], np.ndarray]:
    """(trials, viewings) scores by model, split and category."""
    # A process must compile a network before it trains one, so a small study gives each network to one process.
    batch = np.cumsum([len(categories[name].fixations) for _, name in jobs]) // _FIXATIONS_WORTH_COMPILING
    batches = [list(compress(jobs, batch == number)) for number in np.unique(batch)]
    tasks = [([model], some) for model in models if model in NEURAL for some in batches]
    if plain := [model for model in models if model not in NEURAL]:
        tasks += [(plain, [job]) for job in jobs]
    work = (delayed(_score)({job: categories[job[1]] for job in some}, group) for group, some in tasks)
    results = track(Parallel(workers, return_as="generator", batch_size=1)(work), "Part models", len(tasks))
    return {key: scores for result in results for key, scores in result.items()}


def _score(jobs: Mapping[_Job, Labelled], models: Sequence[str]) -> dict[tuple[str, str, str], np.ndarray]:
    return {
        (model, split, name): scores
        for (split, name), data in jobs.items()
        for model, scores in zip(models, score_trials(data, split, models), strict=True)
    }


def _accuracy(scores: np.ndarray, data: Labelled, seed: int) -> dict[str, float]:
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


def units_of(data: Labelled, split: str) -> np.ndarray:
    """Each viewing's unit, from 0. A split keeps together one person's viewings of a stimulus, or everyone's."""
    names = data.fixations.viewer if split == "sequence" else data.fixations.stimulus
    return np.unique(names[data.fixations.starts], return_inverse=True)[1]


def draw_split(data: Labelled, split: str, trial: int) -> tuple[Labelled, Labelled]:
    """The training and test viewings of one trial. Neither is empty, given two units."""
    data = replace(data, seed=(*data.seed, SPLITS.index(split), trial))
    unit = units_of(data, split)[data.fixations.viewing_of]
    trains = draw_units(unit, round(TRAINING_SHARE * (unit.max() + 1)), random_stream(data.seed, "split"))
    return data[trains], data[~trains]


def score_trials(data: Labelled, split: str, models: Sequence[str]) -> np.ndarray:
    """(models, trials, viewings): each test sequence's share of correct labels, and NaN where it was not tested.

    Every viewing in `data` must have a fixation with a part.
    """
    viewings = data.fixations.viewing[data.fixations.starts]
    scores = np.full((len(models), TRIALS, len(viewings)), np.nan)
    with one_thread():
        for trial in range(TRIALS):
            training, test = draw_split(data, split, trial)
            sample = test[draw_units(test.fixations.viewing_of, MOST_DTW_TESTS, random_stream(test.seed, "sample"))]
            for row, name in enumerate(models):
                model = PART_MODELS[name](training.seed).fit(training)
                asked = sample if name == "dtw" else test
                truth = asked.sequences
                if model.whole_viewings:
                    answer = model.predict(asked.fixations).argmax(axis=1)[asked.part != NO_PART]
                else:
                    answer = model.predict(truth.fixations).argmax(axis=1)
                right = np.bincount(truth.fixations.viewing_of, answer == truth.part)
                scores[row, trial, np.isin(viewings, asked.fixations.viewing)] = right / truth.fixations.lengths
    return scores

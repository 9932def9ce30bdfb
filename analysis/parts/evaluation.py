"""The paper's experiment (§IX-B, Figure 8): every part model on the same seeded 60/40 splits of each category."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress, product

import numpy as np
import pandas as pd

from sketchgaze.analysis.findings import Findings, Pending
from sketchgaze.analysis.parts.fixations import COPIES, JITTER_DEG, NO_PART, Labelled, draw_units, random_stream
from sketchgaze.analysis.parts.models.registry import NEURAL, PART_MODELS
from sketchgaze.analysis.stats.weighted import ONE_CATEGORY, Sample, interval
from sketchgaze.analysis.workers import Pool, one_thread
from sketchgaze.progress import track

# joblib takes the memory that JAX loads for a leak, and replaces the worker, which loses no job. It says so from
# another thread, possibly after our last result has come, so the filter cannot be limited to the call.
warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="joblib")

_FIXATIONS_WORTH_COMPILING = 10_000
# Of the variance. In a small category the luck of the sample also decides which part a model favours.
_SUMMARY_INFLATION = 2.5**2
_Job = tuple[str, str]
"""A split and a category."""
_Scores = dict[tuple[str, str, str], np.ndarray]
"""(trials, viewings) scores by model, split and category."""
SPLITS = ("sequence", "stimulus")
TRIALS = 10
TRAINING_SHARE = 0.6
MOST_DTW_TESTS = 250
"""`dtw` aligns each test sequence with all of training, so it is scored on a sample of them: its time stays linear."""


def queue_prediction(categories: Mapping[str, Labelled], models: Sequence[str], pool: Pool) -> Pending:
    findings, jobs = Findings(), []
    for split in SPLITS:
        too_small = [name for name, data in categories.items() if units_of(data, split).max() == 0]
        jobs += [(split, name) for name in categories if name not in too_small]
        if too_small:
            findings.left_out[f"part prediction, split {split}"] = (
                f"A category needs parts on more than one {split} to be split: {', '.join(too_small)}."
            )
    if not jobs:
        return lambda: findings
    findings.facts |= {"part_trials": TRIALS, "part_training_share": TRAINING_SHARE}
    findings.facts |= {"part_copies": COPIES, "part_jitter_deg": JITTER_DEG}
    tasks = _tasks(categories, jobs, list(dict.fromkeys([*models, "majority"])))
    results = track(pool.add(tasks), "Part models", len(tasks))
    return lambda: Findings.joined([findings, _prediction_findings(categories, jobs, models, results)])


def _prediction_findings(
    categories: Mapping[str, Labelled], jobs: Sequence[_Job], models: Sequence[str], results: Iterable[_Scores]
) -> Findings:
    scores = {key: own for result in results for key, own in result.items()}
    findings, tables = Findings(), []
    for model, split in product(models, dict(jobs)):
        tested = {name: categories[name] for own, name in jobs if own == split}
        own, baseline = ([scores[scorer, split, name] for name in tested] for scorer in (model, "majority"))
        tables.append(_accuracy(tested, own, baseline).keyed({"model": model, "split": split}))
    if "dtw" in models and any(np.isfinite(scores["dtw", *job]).sum(axis=1).max() == MOST_DTW_TESTS for job in jobs):
        findings.facts["most_dtw_tests"] = MOST_DTW_TESTS
        findings.notes.append(f"dtw is scored on at most {MOST_DTW_TESTS} test sequences a trial, a seeded sample.")
    if lone := [name for name, data in categories.items() if data.parts == 1]:
        findings.notes.append(
            f"Only one part was fixated in {', '.join(lone)}, where every model is right. That raises the mean."
        )
    return Findings.joined([findings, *tables])


def _tasks(
    categories: Mapping[str, Labelled], jobs: Sequence[_Job], models: Sequence[str]
) -> list[Callable[[], _Scores]]:
    # A process must compile a network before it trains one, so a small study gives each network to one process.
    batch = np.cumsum([len(categories[name].fixations) for _, name in jobs]) // _FIXATIONS_WORTH_COMPILING
    batches = [list(compress(jobs, batch == number)) for number in np.unique(batch)]
    tasks = [([model], some) for model in models if model in NEURAL for some in batches]
    if plain := [model for model in models if model not in NEURAL]:
        tasks += [(plain, [job]) for job in jobs]
    return [partial(_score, {job: categories[job[1]] for job in some}, group) for group, some in tasks]


def _score(jobs: Mapping[_Job, Labelled], models: Sequence[str]) -> _Scores:
    return {
        (model, split, name): scores
        for (split, name), data in jobs.items()
        for model, scores in zip(models, score_trials(data, split, models), strict=True)
    }


def _accuracy(categories: Mapping[str, Labelled], scores: list[np.ndarray], majority: list[np.ndarray]) -> Findings:
    """The tables of one model and split, from each category's (trials, viewings) scores and those of `majority`.

    Trials reuse the same viewings, so their spread would make far too narrow an interval.
    """
    viewings = pd.concat(map(_by_viewing, categories.values(), scores, majority), keys=range(len(scores)))
    category, accuracy = viewings.index.get_level_values(0).to_numpy(), viewings["accuracy"].to_numpy()
    stimulus = viewings.groupby([category, "stimulus"]).ngroup()
    origin = viewings["participant"], stimulus, viewings["weight"]
    each, overall = Sample(*origin, category).rate(accuracy, ONE_CATEGORY), Sample(*origin)
    # The mean is of these categories, so how they differ from each other is no noise.
    mean = overall.mean(accuracy - each.value[category] + each.value.mean(), _SUMMARY_INFLATION)
    gain = overall.mean(viewings["gain"], _SUMMARY_INFLATION)
    sd = [np.nanmean(own, axis=1).std(ddof=1) for own in scores]
    table = {"category": list(categories), "accuracy": each.value, "sd": sd} | interval(each)
    summary = {"accuracy": mean.value, "ci_low": mean.ci_low.clip(0), "ci_high": mean.ci_high.clip(max=1)}
    summary |= {"n": len(scores), "gain": gain.value} | interval(gain, "gain_")
    return Findings(
        {
            "part_prediction": pd.DataFrame(table | {"n": [own.shape[1] for own in scores]}),
            "part_prediction_summary": pd.DataFrame([summary]),
        }
    )


def _by_viewing(data: Labelled, scores: np.ndarray, majority: np.ndarray) -> pd.DataFrame:
    """The viewings that were tested, weighed so that their mean is that over sequences and then over trials."""
    tested = ~np.isnan(scores)
    share, ever = tested / tested.sum(axis=1, keepdims=True), tested.any(axis=0)
    weight, firsts = share.sum(axis=0)[ever], data.fixations.starts[ever]
    accuracy, gain = (np.nansum(share * values, axis=0)[ever] / weight for values in (scores, scores - majority))
    origin = {"participant": data.fixations.participant[firsts], "stimulus": data.fixations.stimulus[firsts]}
    return pd.DataFrame(origin | {"weight": weight, "accuracy": accuracy, "gain": gain})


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

"""False alarms, coverage and power of the paper's analyses: `python -m benchmarks.claims [--cohorts N] [CHECK...]`.

The cohorts are real gaze from ../shared, in which neither conditions nor categories mean anything. Each is analysed at
one of its two conditions or pooled, in turn. The networks run on only a share of the cohorts, which `CHECKS` states.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import sketchgaze as sg
from benchmarks.comparisons import LEAST_COVERAGE, LEAST_FOUND, MOST_FALSE_ALARMS, Alarm, Interval, main
from benchmarks.null_cohorts import DESIGNS, LEVEL, null_cohort, timed
from sketchgaze.analysis.categories.ablation import matched_ablation
from sketchgaze.analysis.findings import levels_of
from sketchgaze.analysis.parts.evaluation import queue_prediction
from sketchgaze.analysis.parts.fixations import labelled_categories
from sketchgaze.analysis.parts.models.registry import NEURAL, PART_MODELS
from sketchgaze.analysis.parts.similarity import MOST_PAIRS, Pairs, order_effect
from sketchgaze.analysis.stats.holm import holm
from sketchgaze.analysis.workers import Pool

MOST_IOC_BIAS = 0.005
MATCHED = ["ioc", "category_rate", "part_similarity"]
_XY = ["x_px", "y_px"]
_POOLED = 2
"""A seed at which `one_level` keeps both conditions."""
Checked = Iterator[Alarm | Interval]


def with_parts(cohort: pd.DataFrame, seed: int = 0, ordered_share: float = 0.0) -> pd.DataFrame:
    """The middle of the image is a part, and so is the rest of each quarter.

    Real gaze has an order, from the middle outwards, so the parts are shuffled within each viewing. Those of
    `ordered_share` of the viewings are then sorted.
    """
    x, y, rng = cohort["x_px"] - 400, cohort["y_px"] - 300, np.random.default_rng(seed)
    part = np.where(x.abs().lt(130) & y.abs().lt(100), 0, 1 + (x > 0) + 2 * (y > 0))
    viewing = np.cumsum(cohort["fixation_index"].to_numpy() == 1)
    ordered = rng.random(viewing.max() + 1)[viewing] < ordered_share
    return cohort.assign(part=np.array(list("abcde"))[part[np.lexsort((rng.random(len(x)), part * ordered, viewing))]])


def with_category_spots(cohort: pd.DataFrame, rows: pd.Series, share: float, seed: int) -> pd.DataFrame:
    """With `share` of the fixations in `rows` moved to within about 1° of a place that each category has of its own."""
    rng, codes = np.random.default_rng(seed), pd.factorize(cohort["category"])[0]
    spots = rng.uniform((100, 100), (700, 500), (codes.max() + 1, 2))
    moved, cohort = rows.to_numpy() & (rng.random(len(cohort)) < share), cohort.copy()
    cohort.loc[moved, _XY] = rng.normal(spots[codes[moved]], 24)
    return cohort


def with_strays(cohort: pd.DataFrame, rows: pd.Series, share: float, seed: int) -> pd.DataFrame:
    """With `share` of the fixations in `rows` swapping places, so that they have nothing to do with their image."""
    rng = np.random.default_rng(seed)
    moved, cohort = rows.to_numpy() & (rng.random(len(cohort)) < share), cohort.copy()
    cohort.loc[moved, _XY] = rng.permutation(cohort.loc[moved, _XY].to_numpy())
    return cohort


def one_level(cohort: pd.DataFrame, seed: int) -> tuple[str, pd.DataFrame]:
    level = [*sorted(cohort["condition"].unique()), "all"][seed % 3]
    rows = cohort if level == "all" else cohort[cohort["condition"] == level]
    return level, sg.countable(sg.read_fixation_table(rows.assign(regime="all")))


def _intervals(name: str, table: pd.DataFrame, column: str, prefix: str = "", truth: float | None = None) -> Checked:
    for ends in table[[column, f"{prefix}ci_low", f"{prefix}ci_high"]].dropna(subset=column).to_numpy():
        yield Interval(name, *ends, truth)


def matched(cohort: pd.DataFrame, seed: int) -> Checked:
    return _compared(sg.compare(with_parts(cohort, seed), by="condition", measures=MATCHED, seed=seed).tables)


def _compared(tables: dict[str, pd.DataFrame]) -> Checked:
    for row, means in zip(tables["comparisons"].itertuples(), tables["comparison_means"].itertuples(), strict=True):
        yield Alarm(f"difference in {row.measure}", row.p)
        yield Interval(f"difference in {row.measure}", row.estimate, row.ci_low, row.ci_high, truth=0)
        name = f"mean {row.measure} @ "
        yield Interval(name + row.level, means.level_mean, means.level_ci_low, means.level_ci_high)
        yield Interval(name + row.reference, means.reference_mean, means.reference_ci_low, means.reference_ci_high)


def maps(cohort: pd.DataFrame, seed: int) -> Checked:
    level, fixations = one_level(cohort, seed)
    tables = sg.map_findings(fixations, {}, seed=seed).tables
    yield Alarm(f"any hotspot @ {level}", tables["hotspots"]["p"].min())
    yield Alarm(f"duration with count @ {level}", tables["duration_count_correlation"]["p"].item())
    yield from _intervals(f"duration with count @ {level}", tables["duration_count_correlation"], "r")


def congruency(cohort: pd.DataFrame, seed: int) -> Checked:
    level, fixations = one_level(cohort, seed)
    tables = sg.ioc_findings(fixations, seed=seed).tables
    for name in ("ioc_summary", "ioc_by_category"):
        for prefix in ("", "random_"):
            yield from _intervals(f"{prefix}{name} @ {level}", tables[name], f"median_{prefix}ioc", prefix)


def categories(model: str, cohort: pd.DataFrame, seed: int) -> Checked:
    level, fixations = one_level(cohort, seed)
    tables = sg.category_findings(fixations, models=[model], seed=seed).tables
    for (split, durations), row in tables["category_summary"].groupby(["split", "durations"]):
        name = f"split {split}, {'with' if durations else 'without'} durations @ {level}"
        chance = row["chance"].item() if split == "stimulus" else None
        yield Alarm(name, row["p_permutation"].item())
        yield from _intervals(name, row, "mean_rate", truth=chance)
        each = tables["category_prediction"].query("split == @split and durations == @durations")
        yield from _intervals(f"a category, {name}", each, "rate", truth=chance)
    for split, row in tables["duration_effect"].groupby("split"):
        yield from _intervals(f"effect of durations, split {split} @ {level}", row, "gain")


def ablation(cohort: pd.DataFrame, seed: int) -> Checked:
    fixations = sg.countable(sg.read_fixation_table(cohort))
    table = matched_ablation(levels_of(fixations, "condition"), 1.0, seed)
    for (train, test, _), row in table.iterrows():
        yield Alarm(f"{train} to {test}", row["p_sign"])
        ends = row[["matched_rate", "matched_ci_low", "matched_ci_high"]]
        yield Interval(f"{train} to {test}", *ends, truth=1 / fixations["category"].nunique())


def order(cohort: pd.DataFrame, seed: int, ordered_share: float = 0.0) -> Checked:
    level, fixations = one_level(with_parts(cohort, seed, ordered_share), seed)
    table = pd.DataFrame(order_effect(Pairs(data, MOST_PAIRS)) for _, data in labelled_categories(fixations, seed))
    yield from (Alarm(f"p_order @ {level}", p) for p in table["p_order"])
    yield Alarm(f"any p_order_adjusted @ {level}", np.nanmin(holm(table["p_order"])))
    yield from _intervals(f"order_effect @ {level}", table, "order_effect", "order_", truth=0)


def similarity(cohort: pd.DataFrame, seed: int) -> Checked:
    level, fixations = one_level(with_parts(cohort, seed), seed)
    table = sg.part_findings(fixations, {}, models=[], seed=seed).tables["part_similarity"]
    for name, prefix in (("similarity", ""), ("z", "z_"), ("z_frequency_matched", "z_frequency_matched_")):
        yield from _intervals(f"median_{name} @ {level}", table, f"median_{name}", prefix)


def parts(models: list[str], cohort: pd.DataFrame, seed: int) -> Checked:
    level, fixations = one_level(with_parts(cohort, seed), seed)
    labelled = {names.category: data for names, data in labelled_categories(fixations, seed)}
    with Pool(1) as pool:
        predicted = queue_prediction(labelled, models, pool)
        pool.start()
        tables = predicted().tables
    for name, table in tables.items():
        for (model, split), rows in table.groupby(["model", "split"]):
            yield from _intervals(f"{name}, {model}, split {split} @ {level}", rows, "accuracy")
            if "gain" in rows and model != "majority":
                yield from _intervals(f"gain, {model}, split {split} @ {level}", rows, "gain", "gain_")


def latency(cohort: pd.DataFrame, seed: int) -> Checked:
    """The clock starts within each viewing's first fixation, whose end is then the first saccade."""
    early = timed(cohort).eval("onset_ms = onset_ms - 210")
    return _compared(sg.compare(early, by="condition", measures="first_saccade_latency_ms").tables)


CHECKS = {
    "matched": (matched, 1),
    "maps": (maps, 1),
    "paper": (partial(categories, "paper"), 1),
    "order": (order, 1),
    "ablation": (ablation, 1),
    "congruency": (congruency, 1),
    "similarity": (similarity, 1),
    "best": (partial(categories, "best"), 1),
    "latency": (latency, 1),
    "parts": (partial(parts, [model for model in PART_MODELS if model not in NEURAL]), 1),
    "networks": (partial(parts, list(NEURAL)), 0.05),
}
"""Each with the share of the cohorts that it runs on."""


def rates(found: list[Alarm | Interval]) -> tuple[pd.Series, pd.DataFrame]:
    """By name without the level: the share with p ≤ 0.05, and the share of intervals that are given and that cover."""
    alarms, intervals = (
        pd.DataFrame([one for one in found if isinstance(one, kind)], columns=kind._fields)
        for kind in (Alarm, Interval)
    )
    truth = intervals["truth"].astype(float).fillna(intervals.groupby("name")["value"].transform("mean"))
    given = intervals["ci_low"].notna()
    covers = pd.DataFrame({"given": given, "covers": truth.between(intervals["ci_low"], intervals["ci_high"])[given]})
    covers = covers.astype(float).assign(mean=intervals["value"], width=intervals["ci_high"] - intervals["ci_low"])
    names = [table["name"].map(lambda name: name.split(" @ ")[0]) for table in (alarms, intervals)]
    return (alarms["p"].dropna() <= 0.05).groupby(names[0]).mean(), covers.groupby(names[1]).mean()


def check_null(name: str, cohorts: int) -> Iterator[bool]:
    check, share = CHECKS[name]
    for design in DESIGNS:
        seeds = range(max(round(share * cohorts), 1))
        alarms, covers = rates([one for seed in seeds for one in check(null_cohort(design, seed), seed)])
        print(f"\n{name}, {len(seeds)} {design} cohorts\n{covers.round(4).to_string()}", flush=True)
        if len(alarms):
            print(f"p ≤ 0.05:\n{alarms.to_string(header=False, float_format='{:.1%}'.format)}", flush=True)
        yield (alarms <= MOST_FALSE_ALARMS).all() and covers["covers"].min() >= LEAST_COVERAGE
        if name == "matched":
            yield abs(covers["mean"]["difference in ioc"]) < MOST_IOC_BIAS


def planted_found(design: str, seed: int) -> dict[str, bool]:
    """Whether each effect, planted alone, is found in its direction.

    A shared order takes two viewings, and one in order is less like a shuffled one, so that share is large.
    """
    cohort = null_cohort(design, seed)
    in_level, share = cohort["condition"] == LEVEL[design], 0.25 if design == "between" else 0.1
    agreeing = with_strays(cohort, ~in_level, share, seed)
    telling = with_category_spots(cohort, in_level, 0.1, seed)
    in_order = with_parts(cohort, seed).mask(in_level, with_parts(cohort, seed, 0.8))
    _, with_hotspot = one_level(with_category_spots(cohort, cohort["category"] == "c00", 0.15, seed), _POOLED)
    hotspots = sg.map_findings(with_hotspot, {}).tables["hotspots"]
    (p_order,) = (one.p for one in order(cohort, _POOLED, 0.8) if one.name.startswith("any"))

    def higher(planted: pd.DataFrame, measure: str) -> bool:
        table = sg.compare(planted, by="condition", measures=measure).tables["comparisons"]
        return not table.query("p <= 0.05 and estimate > 0").empty

    return {
        f"ioc: {share:.0%} of a level's fixations astray": higher(agreeing, "ioc"),
        "category_rate: 10% of a level's fixations at a category's own place": higher(telling, "category_rate"),
        "part_similarity: 80% of a level's viewings in one order": higher(in_order, "part_similarity"),
        "p_order_adjusted: 80% of all viewings in one order": p_order <= 0.05,
        "hotspot: 15% of one category's fixations at one place": hotspots.query("category == 'c00'")["p"].min() <= 0.05,
    }


def check_planted(cohorts: int) -> Iterator[bool]:
    for design in DESIGNS:
        found = pd.DataFrame([planted_found(design, seed) for seed in range(max(cohorts // 20, 1))])
        print(f"\nplanted, found in {len(found)} {design} cohorts\n{found.sum().to_string()}", flush=True)
        yield found.mean().min() >= LEAST_FOUND


if __name__ == "__main__":
    main({name: partial(check_null, name) for name in CHECKS} | {"planted": check_planted}, __doc__)

"""False alarms, coverage and power of the comparisons: `python -m benchmarks.comparisons [--cohorts N] [PART...]`.

The parts `null`, `planted` and `peer` use real gaze from ../shared, and `designs` and `designs-peer` use simulated
values. The peer is R's lmerTest.

To check a further p or interval on the null cohorts, yield it from a function in `NULL_CHECKS`.
"""

import argparse
import logging
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

import sketchgaze as sg
from benchmarks import designs, null_cohorts
from benchmarks.lmer import lmer_tests
from benchmarks.null_cohorts import DESIGNS, LEVEL, null_cohort, timed
from sketchgaze.analysis.stats.crossed import difference, mean
from sketchgaze.analysis.stats.design import design_of
from sketchgaze.analysis.workers import one_thread

MOST_FALSE_ALARMS, LEAST_COVERAGE, LEAST_FOUND, LEAST_POWER_RATIO, TIMES_FASTER = 0.08, 0.9, 0.8, 0.85, 20


class Alarm(NamedTuple):
    """A p, or the lowest of a search's, where there is no effect."""

    name: str
    p: float


class Interval(NamedTuple):
    """Without `truth`, it is to cover the mean of `value` over all cohorts."""

    name: str
    value: float
    ci_low: float
    ci_high: float
    truth: float | None = None


def comparison_checks(cohort: pd.DataFrame) -> Iterator[Alarm | Interval]:
    tables = sg.compare(with_parts_and_responses(timed(cohort)), by="condition").tables
    for row in tables["comparisons"].itertuples():
        yield Alarm(row.measure, row.p)
        yield Interval(f"difference in {row.measure}", row.estimate, row.ci_low, row.ci_high, truth=0)
    for row in tables["comparison_means"].itertuples():
        yield Interval(f"mean {row.measure} ({row.level})", row.level_mean, row.level_ci_low, row.level_ci_high)
        reference = row.reference_mean, row.reference_ci_low, row.reference_ci_high
        yield Interval(f"mean {row.measure} ({row.reference})", *reference)
    for row in tables["time_course"].itertuples():
        yield Interval(f"course of {row.measure} ({row.level}) @ {row.time_ms}", row.mean, row.ci_low, row.ci_high)
    for row in tables["saccade_directions"].itertuples():
        yield Interval(f"direction ({row.level}) @ {row.direction_deg}", row.mean, row.ci_low, row.ci_high)
    clusters = tables["time_clusters"]
    for measure in tables["time_course"]["measure"].unique():
        yield Alarm(f"any cluster in the course of {measure}", clusters["p"][clusters["measure"] == measure].min())
    for name in ("comparisons", "time_clusters", "map_clusters", "saccade_directions"):
        yield Alarm(f"any p_adjusted in {name}", tables[name]["p_adjusted"].min())


NULL_CHECKS: list[Callable[[pd.DataFrame], Iterator[Alarm | Interval]]] = [comparison_checks]


def with_parts_and_responses(table: pd.DataFrame) -> pd.DataFrame:
    """The middle of the image is a part. A response is wrong in about 5% of viewings, more so for slow people."""
    middle = (table["x_px"] - 400).abs().lt(130) & (table["y_px"] - 300).abs().lt(100)
    first_ms = table.groupby(["participant", "stimulus"])["duration_ms"].transform("first")
    return table.assign(part=np.where(middle, "middle", ""), correct=first_ms < 400)


def null_rates(design: str, seeds: range, checks=NULL_CHECKS) -> tuple[pd.Series, pd.Series]:
    """By name, the share of cohorts with p ≤ 0.05 and the share whose interval covers. Names are pooled after `@`."""
    found = [one for seed in seeds for check in checks for one in check(null_cohort(design, seed))]
    alarms, intervals = (pd.DataFrame([one for one in found if isinstance(one, kind)]) for kind in (Alarm, Interval))
    truth = intervals["truth"].astype(float).fillna(intervals.groupby("name")["value"].transform("mean"))
    covers = truth.between(intervals["ci_low"], intervals["ci_high"])[intervals["ci_low"].notna()]
    return (alarms["p"] <= 0.05).groupby(alarms["name"]).mean(), covers.groupby(intervals["name"]).mean()


def planted_found(design: str, seed: int) -> dict[str, bool]:
    """Whether each effect, planted alone, is found after adjustment, in its direction and at its place or time."""
    cohort, level = timed(null_cohort(design, seed)), LEVEL[design]

    def rows(planted: pd.DataFrame, table: str, query: str) -> bool:
        return not sg.compare(planted, by="condition").tables[table].query(f"p_adjusted <= 0.05 and {query}").empty

    factor = 1.3 if design == "between" else 1.08
    return {
        f"durations × {factor}": rows(
            null_cohorts.longer(cohort, level, factor), "comparisons", "measure == 'mean_duration_ms' and estimate > 0"
        ),
        "0.5 fewer fixations": rows(
            null_cohorts.fewer(cohort, level, 0.5, seed), "comparisons", "measure == 'fixations' and estimate < 0"
        ),
        "5% of fixations at one place": rows(
            null_cohorts.drawn_to(cohort, level, (600, 180), 0.05, seed),
            "map_clusters",
            "estimate > 0 and abs(x - 0.75) < 0.06 and abs(y - 0.3) < 0.08",
        ),
        "durations × 1.4 from 750 to 1,500 ms": rows(
            null_cohorts.longer_between(cohort, level, 750, 1500, 1.4),
            "time_clusters",
            "measure == 'mean_duration_ms' and estimate > 0 and from_ms < 1500 and to_ms > 750",
        ),
    }


def check_null(cohorts: int) -> Iterator[bool]:
    for design in DESIGNS:
        alarms, covers = null_rates(design, range(cohorts))
        print(f"\n{design}: p ≤ 0.05 without an effect\n{alarms.to_string(header=False, float_format='{:.1%}'.format)}")
        pooled = covers.groupby(covers.index.str.split(" @").str[0]).agg(["mean", "min"])
        print(
            f"\n{design}: coverage, on average and at the worst place\n{pooled.to_string(float_format='{:.1%}'.format)}"
        )
        yield alarms.max() <= MOST_FALSE_ALARMS and covers.min() >= LEAST_COVERAGE


def check_planted(cohorts: int) -> Iterator[bool]:
    for design in DESIGNS:
        found = pd.DataFrame([planted_found(design, seed) for seed in range(max(cohorts // 40, 1))])
        print(f"\n{design}: found in {len(found)} cohorts\n{found.sum().to_string()}")
        yield found.mean().min() >= LEAST_FOUND


def check_peer(cohorts: int) -> Iterator[bool]:
    """The effects are small, so that power is near a half, where a weaker test shows most."""
    for design, factor in zip(DESIGNS, (1.15, 1.025), strict=True):
        level = LEVEL[design]
        longer = (null_cohorts.longer(null_cohort(design, seed), level, factor) for seed in range(cohorts))
        fewer = (null_cohorts.fewer(null_cohort(design, seed), level, 0.25, seed) for seed in range(cohorts // 4))
        for measure, planted in (("mean_duration_ms", longer), ("fixations", fewer)):
            yield _beside_lmer(f"{design}, {measure}", [_viewing_values(table, measure, level) for table in planted])


def check_peer_on_designs(cohorts: int) -> Iterator[bool]:
    for name, noise, effect in designs.BESIDE_THE_PEER:
        labels = dict(zip(("participant", "stimulus", "level"), designs.layout(name), strict=True))
        values = designs.null_values(*labels.values(), noise, cohorts // 4) + effect * labels["level"][:, None]
        yield _beside_lmer(f"{name}, {noise}", [pd.DataFrame(labels | {"value": own}) for own in values.T])


def _viewing_values(cohort: pd.DataFrame, measure: str, level: str) -> pd.DataFrame:
    on_stimulus = cohort.query("0 <= x_px < stimulus_width_px and 0 <= y_px < stimulus_height_px")
    viewings = on_stimulus.assign(level=(on_stimulus["condition"] == level).astype(int))
    summary = {"mean_duration_ms": "mean", "fixations": "size"}[measure]
    return viewings.groupby(["participant", "stimulus", "level"], as_index=False).agg(value=("duration_ms", summary))


def _beside_lmer(name: str, tables: list[pd.DataFrame]) -> bool:
    start_s = time.process_time()
    designed = (design_of(t.participant, t.stimulus, t.level, 1, 0, between_stimuli=True) for t in tables)
    p = np.array([difference(table.value, design).p for table, design in zip(tables, designed, strict=True)])
    ours_s, peer = (time.process_time() - start_s) / len(tables), lmer_tests(tables)
    found, peer_found, peer_s = (p <= 0.05).sum(), (peer["p"] <= 0.05).sum(), peer["seconds"].mean()
    print(
        f"{name}: found in {found} of {len(tables)}, lmerTest {peer_found} ({found / peer_found:.2f}); "
        f"{ours_s * 1e3:.1f} ms against {peer_s * 1e3:.0f} ({peer_s / ours_s:.0f}×)"
    )
    return found >= LEAST_POWER_RATIO * peer_found and peer_s >= TIMES_FASTER * ours_s


def check_designs(cohorts: int) -> Iterator[bool]:
    print(f"\nFalse alarms / coverage of the mean, in %, with the noise: {', '.join(designs.NOISES)}")
    for name in designs.DESIGNS:
        rates = [design_rates(name, noise, 5 * cohorts) for noise in designs.NOISES]
        print(f"{name:40}", *(f"{100 * alarms:4.1f} /{100 * covers:3.0f} " for alarms, covers in rates))
        yield all(alarms <= MOST_FALSE_ALARMS and covers >= LEAST_COVERAGE for alarms, covers in rates)


def design_rates(name: str, noise: str, cohorts: int) -> tuple[float, float]:
    participant, stimulus, level = designs.layout(name)
    values = designs.null_values(participant, stimulus, level, noise, cohorts)
    p = difference(values, design_of(participant, stimulus, level, 1, 0, between_stimuli=True)).p
    own, truth = mean(values, participant, stimulus), values.mean()
    return (p <= 0.05).mean(), ((own.ci_low <= truth) & (truth <= own.ci_high)).mean()


PARTS = {
    "null": check_null,
    "planted": check_planted,
    "peer": check_peer,
    "designs": check_designs,
    "designs-peer": check_peer_on_designs,
}


def main(parts: dict[str, Callable[[int], Iterator[bool]]], description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--cohorts", type=int, default=400, help="of each design")
    given = parser.parse_args()
    logging.getLogger("sketchgaze").setLevel(logging.ERROR)
    with one_thread():
        missed = {part: None for part in given.parts for met in parts[part](given.cohorts) if not met}
    if missed:
        raise SystemExit(f"A target was missed in: {', '.join(missed)}.")


if __name__ == "__main__":
    main(PARTS, __doc__)

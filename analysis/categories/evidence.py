"""The kinds of evidence that the model `best` weighs, each as log-odds for every category.

All that is learned is a sum over viewings, so a fold is left out by subtracting its viewings.
"""

from dataclasses import dataclass

import numpy as np

from sketchgaze.analysis.categories.features import Features, Smoothing, background, likeliest_smoothing, tally
from sketchgaze.analysis.maps.viewings import Viewings, runs

MAX_EXEMPLARS = 1536
"""How many stimuli keep a model of their own. Without a limit, time would grow with stimuli × viewings."""
_FINE, _COARSE = 0.8, 2.4
_CATEGORY_GRIDS = (
    ("position", _FINE),
    ("position", _COARSE),
    ("saccade", _FINE),
    ("saccade", _COARSE),
    ("dwell", _FINE),
)
_CATEGORY_PRIOR_COUNT = 100
KINDS = ("exemplar", "shape", *(name for name, _ in _CATEGORY_GRIDS), "timing")
UNTIMED_KINDS = KINDS.index("dwell")
"""The kinds before this one use no durations."""
# Neither the fixations of a viewing nor its saccades, which are their differences, are independent.
_EXEMPLAR_WEIGHTS = {"early": 0.8, "late": 0.8, "saccade": 0.5}
_OTHER_PHASE = 0.35
_SMOOTHING_VIEWINGS = 400


@dataclass(frozen=True)
class Settings:
    exemplars: np.ndarray
    """Stimuli, sorted by category."""
    of_exemplars: dict[str, Smoothing]
    of_categories: list[Smoothing]
    whitening: dict[str, tuple[np.ndarray, np.ndarray]]
    """Of each summary: its mean, and the inverse of its covariance within categories."""


def tune(viewings: Viewings, seen: Features, rng: np.random.Generator) -> Settings:
    # Each category's most viewed stimuli, in turn.
    order = np.lexsort((rng.random(len(viewings.stimuli)), -viewings.viewers, viewings.category))
    rank = np.arange(len(order)) - np.searchsorted(viewings.category[order], viewings.category[order])
    exemplars = order[np.sort(np.argsort(rank, kind="stable")[:MAX_EXEMPLARS])]
    totals = {name: rows.sum(axis=0)[:, None] for name, rows in seen.grids.items()}
    return Settings(
        exemplars,
        _exemplar_smoothing(viewings, seen, totals, rng),
        [Smoothing(width, _CATEGORY_PRIOR_COUNT, background(totals[name], width)) for name, width in _CATEGORY_GRIDS],
        {name: _whitening(rows, viewings.label) for name, rows in seen.summaries.items()},
    )


def _exemplar_smoothing(
    viewings: Viewings, seen: Features, totals: dict[str, np.ndarray], rng: np.random.Generator
) -> dict[str, Smoothing]:
    """Chosen by how well the others predict one viewer of each of some stimuli."""
    stimuli = rng.permutation(np.flatnonzero(viewings.viewers > 1))[:_SMOOTHING_VIEWINGS]
    first, end = np.searchsorted(viewings.stimulus, [stimuli, stimuli + 1])
    column = _columns(stimuli, len(viewings.stimuli))[viewings.stimulus]
    chosen = np.flatnonzero(column >= 0)
    column, sample = column[chosen], seen.take(chosen)
    is_own = viewings.participant[chosen] == viewings.participant[rng.integers(first, end)][column]
    own, others = (_exemplar_counts(sample, np.where(mask, column, -1), len(stimuli)) for mask in (is_own, ~is_own))
    return {name: likeliest_smoothing(own[name], _pooled(others, name), totals[name]) for name in own}


def _whitening(rows: np.ndarray, label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means = _sums(rows, label, label.max() + 1) / np.maximum(np.bincount(label), 1)[:, None]
    within = rows - means[label]
    ridge = (0.02 + rows.shape[1] / len(rows)) * rows.var(axis=0) + 1e-8
    return rows.mean(axis=0), np.linalg.inv(within.T @ within / len(rows) + np.diag(ridge))


class Evidence:
    def __init__(self, settings: Settings, viewings: Viewings, seen: Features) -> None:
        self.settings, self.viewings, self.seen = settings, viewings, seen
        self._column = _columns(settings.exemplars, len(viewings.stimuli))[viewings.stimulus]
        self._exemplar_counts = _exemplar_counts(seen, self._column, len(settings.exemplars))
        self._exemplar_tables = self._tables(self._exemplar_counts)
        self._category_sums = self._by_category(seen, viewings.label)

    def of(self, test: Features, left_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(kinds, viewings, categories) without the viewings `left_out`, and which categories have any left."""
        viewings, gone = self.viewings, self.seen.take(left_out)
        viewing_counts = np.bincount(np.delete(viewings.stimulus, left_out), minlength=len(viewings.stimuli))
        category_viewings = np.bincount(viewings.category, viewing_counts)
        lost = self._by_category(gone, viewings.label[left_out])
        sums = {name: total - lost[name] for name, total in self._category_sums.items()}
        grids = [
            test.grids[name] @ smoothing.log_odds(sums[name].clip(0))
            for (name, _), smoothing in zip(_CATEGORY_GRIDS, self.settings.of_categories, strict=True)
        ]
        shape, timing = (self._discriminant(name, test, sums[name], category_viewings) for name in ("shape", "timing"))
        exemplar = self._mixture(test, gone, self._column[left_out], viewing_counts[self.settings.exemplars] > 0)
        return np.stack([exemplar, shape, *grids, timing], dtype=np.float32), category_viewings > 0

    def _mixture(self, test: Features, gone: Features, gone_column: np.ndarray, remains: np.ndarray) -> np.ndarray:
        """The log of the mean likelihood ratio over a category's exemplars: the viewing is of one like any of them."""
        log_odds = _read(test, self._exemplar_tables)
        touched = np.unique(gone_column[(gone_column >= 0) & remains[gone_column]])
        if len(touched):
            column = np.where(gone_column >= 0, _columns(touched, len(remains))[gone_column], -1)
            lost = _exemplar_counts(gone, column, len(touched))
            counts = {
                name: (whole.take(touched, axis=1) - lost[name]).clip(0)
                for name, whole in self._exemplar_counts.items()
            }
            log_odds[:, touched] = _read(test, self._tables(counts))
        log_odds += np.where(remains, 0, -1e9).astype(np.float32)
        log_odds -= log_odds.max(axis=1, keepdims=True)
        odds = np.exp(np.maximum(log_odds, -60, out=log_odds), out=log_odds)
        category = self.viewings.category[self.settings.exemplars]
        starts = runs(category)[:-1]
        exemplars = np.add.reduceat(remains, starts, dtype=np.float32)
        known = exemplars > 0
        mixture = np.zeros((len(odds), len(self.viewings.categories)), np.float32)
        if known.any():
            means = np.log(np.add.reduceat(odds, starts, axis=1)[:, known] / exemplars[known])
            mixture[:, category[starts][known]] = means - means.mean(axis=1, keepdims=True)
        return mixture

    def _discriminant(self, name: str, test: Features, sums: np.ndarray, viewing_counts: np.ndarray) -> np.ndarray:
        """Gaussians of one covariance around each category's mean summary."""
        mean, precision = self.settings.whitening[name]
        offsets = (sums - viewing_counts[:, None] * mean) / (viewing_counts[:, None] + 2)
        slopes = offsets @ precision
        return (test.summaries[name] - mean) @ slopes.T - 0.5 * np.vecdot(slopes, offsets)

    def _tables(self, counts: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {
            name: smoothing.log_odds(_pooled(counts, name)) for name, smoothing in self.settings.of_exemplars.items()
        }

    def _by_category(self, seen: Features, label: np.ndarray) -> dict[str, np.ndarray]:
        count = len(self.viewings.categories)
        grids = {name: tally(seen.grids[name], label, count) for name in dict(_CATEGORY_GRIDS)}
        return grids | {name: _sums(rows, label, count) for name, rows in seen.summaries.items()}


def _read(test: Features, tables: dict[str, np.ndarray]) -> np.ndarray:
    total, *rest = ((test.grids[name] * weight) @ tables[name] for name, weight in _EXEMPLAR_WEIGHTS.items())
    for part in rest:
        total += part
    return total


def _exemplar_counts(seen: Features, column: np.ndarray, columns: int) -> dict[str, np.ndarray]:
    return {name: tally(seen.grids[name], column, columns) for name in _EXEMPLAR_WEIGHTS}


def _pooled(counts: dict[str, np.ndarray], name: str) -> np.ndarray:
    """What draws early looks draws late ones too, so each phase borrows from the other."""
    return (
        counts[name]
        if name == "saccade"
        else counts[name] + _OTHER_PHASE * counts["late" if name == "early" else "early"]
    )


def _columns(chosen: np.ndarray, count: int) -> np.ndarray:
    """The place in `chosen` of each number below `count`, or −1."""
    place = np.full(count, -1, np.int32)
    place[chosen] = np.arange(len(chosen))
    return place


def _sums(rows: np.ndarray, label: np.ndarray, count: int) -> np.ndarray:
    return np.column_stack([np.bincount(label, values, count) for values in rows.T])

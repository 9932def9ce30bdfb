"""Labels from the training sequence, or copy, that is nearest under dynamic time warping (§IX-C1).

A library would align each test sequence with all 51 versions of every training sequence. Pruning them is much faster.
Many alignments run side by side, each in one *lane* of the arrays.
"""

from collections.abc import Iterator

import numpy as np

from sketchgaze.analysis.parts.fixations import JITTER_DEG, Fixations, Labelled
from sketchgaze.analysis.parts.models.base import PartModel

_PAIRS_AT_ONCE = 1_000_000
_LANES = 4096
_CELLS_WORTH_A_PASS = 150_000
_ROUNDING = 1 + 1e-5


class Dtw(PartModel):
    """The search is exact. Copies lie close to their source, so one alignment with it can rule out all of them."""

    def _fit(self, training: Labelled) -> None:
        self.fixations_, self.part_, self.copies_ = training.fixations, training.part, training.augmented
        shorter_side_deg = self.fixations_.size_deg.min(axis=1)[self.fixations_.starts]
        self.slack_ = (JITTER_DEG / shorter_side_deg).astype(np.float32)

    def _predict(self, fixations: Fixations) -> np.ndarray:
        source, copy = self.nearest(fixations)
        xy, matched = fixations.xy.T.astype(np.float32), np.empty(len(fixations), np.intp)
        for tests in _alike(fixations.lengths, self.fixations_.lengths[source], 1):
            rows, their_rows = _rows(fixations, tests), _rows(self.fixations_, source[tests])
            lengths = fixations.lengths[tests]
            theirs = self.copies_[:, their_rows, copy[tests]]
            match = _closest_on_path(xy[:, rows], theirs, lengths, self.fixations_.lengths[source[tests]])
            real = np.arange(len(rows))[:, None] < lengths
            matched[rows[real]] = (their_rows[0] + match)[real]
        return self._certain(self.part_[matched])

    def nearest(self, fixations: Fixations) -> tuple[np.ndarray, np.ndarray]:
        """For each test sequence, the nearest training sequence and which of its copies (0 is the original)."""
        xy = fixations.xy.T.astype(np.float32)
        source, copy = np.empty((2, len(fixations.starts)), np.intp)
        order = np.argsort(fixations.lengths, kind="stable")
        at_once = max(1, _PAIRS_AT_ONCE // len(self.slack_))
        for tests in np.split(order, np.arange(at_once, len(order), at_once)):
            bound = self._lower_bounds(fixations, xy, tests)
            distance, copies = np.full(bound.shape, np.inf, np.float32), np.zeros(bound.shape, np.int8)
            first = np.arange(len(tests)), bound.argmin(axis=1)
            distance[first], copies[first] = self._nearest_copies(fixations, xy, tests, first[1])
            bound[first] = np.inf
            rivals = np.nonzero(bound <= _ROUNDING * distance[first][:, None])
            distance[rivals], copies[rivals] = self._nearest_copies(fixations, xy, tests[rivals[0]], rivals[1])
            source[tests] = distance.argmin(axis=1)
            copy[tests] = copies[first[0], source[tests]]
        return source, copy

    def _lower_bounds(self, fixations: Fixations, xy: np.ndarray, tests: np.ndarray) -> np.ndarray:
        """(tests, sources): no copy of the source is nearer than this."""
        bound = np.empty((len(tests), len(self.slack_)), np.float32)
        lengths, their_lengths = fixations.lengths[tests], self.fixations_.lengths
        typical, their_typical = np.full(len(their_lengths), lengths.mean()), np.full(len(tests), their_lengths.mean())
        for sources in _alike(their_lengths, typical, len(tests), lanes=_LANES * len(tests)):
            theirs = self.copies_[:, _rows(self.fixations_, sources), 0][:, :, None]
            for some in _alike(lengths, their_typical, len(sources)):
                ours = xy[:, _rows(fixations, tests[some]), None]
                ends = lengths[some, None], their_lengths[sources]
                bound[np.ix_(some, sources)] = _distances(ours, theirs, *ends, self.slack_[sources])
        return bound

    def _nearest_copies(
        self, fixations: Fixations, xy: np.ndarray, tests: np.ndarray, sources: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The distance and number of the nearest copy, for each pair of a test sequence and a source."""
        distance = np.empty((len(tests), self.copies_.shape[2]), np.float32)
        lengths, their_lengths = fixations.lengths[tests], self.fixations_.lengths[sources]
        for some in _alike(lengths, their_lengths, distance.shape[1]):
            ours = xy[:, _rows(fixations, tests[some]), None]
            theirs = self.copies_[:, _rows(self.fixations_, sources[some])]
            distance[some] = _distances(ours, theirs, lengths[some, None], their_lengths[some, None])
        return distance.min(axis=1), distance.argmin(axis=1)


def _rows(fixations: Fixations, sequences: np.ndarray) -> np.ndarray:
    """(longest, sequences): their rows, padded with the last."""
    lengths = fixations.lengths[sequences]
    return fixations.starts[sequences] + np.minimum(np.arange(lengths.max())[:, None], lengths - 1)


def _alike(lengths: np.ndarray, other_lengths: np.ndarray, width: int, lanes: int = _LANES) -> Iterator[np.ndarray]:
    """Batches of items, each `width` alignments wide, that fit the cache and waste few cells on padding."""
    order = np.lexsort((other_lengths, lengths))
    while len(order):
        batch = order[: max(1, lanes // width)]
        ours, theirs = lengths[batch], other_lengths[batch]
        padding = ours * np.maximum.accumulate(theirs) * np.arange(1, len(batch) + 1) - np.cumsum(ours * theirs)
        count = np.count_nonzero(padding * width <= _CELLS_WORTH_A_PASS)
        yield batch[:count]
        order = order[count:]


def _diagonals(ours: np.ndarray, theirs: np.ndarray, slack: np.ndarray | None = None) -> Iterator[np.ndarray]:
    """The warping table of (2, length, lanes) positions: in diagonal s, row i + 1 is the cell (i, s − i).

    Each diagonal is overwritten three steps later. `slack` is taken off every distance between two fixations.
    """
    length, their_length = ours.shape[1], theirs.shape[1]
    theirs = theirs[:, ::-1].copy()
    older, old, new = np.full((3, length + 1, ours.shape[2]), np.inf, np.float32)
    for diagonal in range(length + their_length - 1):
        low, high = max(0, diagonal - their_length + 1), min(length, diagonal + 1)
        shift = their_length - 1 - diagonal
        step = ours[:, low:high] - theirs[:, low + shift : high + shift]
        step *= step
        cost = np.add(step[0], step[1], out=step[0])
        np.sqrt(cost, out=cost)
        if slack is not None:
            np.maximum(cost, slack, out=cost)
            cost -= slack
        if diagonal:
            before = np.minimum(old[low:high], old[low + 1 : high + 1], out=step[1])
            np.add(cost, np.minimum(before, older[low:high], out=before), out=new[low + 1 : high + 1])
        else:
            new[1] = cost[0]
        yield new
        older, old, new = old, new, older


def _distances(
    ours: np.ndarray,
    theirs: np.ndarray,
    lengths: np.ndarray,
    their_lengths: np.ndarray,
    slack: np.ndarray | None = None,
) -> np.ndarray:
    """Warping distances between (2, length, a, b) positions, with lengths and slack that broadcast to (a, b)."""
    shape = np.broadcast_shapes(ours.shape[2:], theirs.shape[2:])

    def in_lanes(values: np.ndarray, lead: tuple[int, ...] = ()) -> np.ndarray:
        lanes = np.empty(lead + shape, values.dtype)
        lanes[...] = values
        return lanes.reshape(*lead, -1)

    last = in_lanes(lengths + their_lengths - 2)
    end = in_lanes(lengths) * len(last) + np.arange(len(last))
    distance, first_end = np.empty(len(last), np.float32), last.min()
    table = _diagonals(
        in_lanes(ours, ours.shape[:2]), in_lanes(theirs, theirs.shape[:2]), None if slack is None else in_lanes(slack)
    )
    for diagonal, cells in zip(range(last.max() + 1), table, strict=False):
        if diagonal >= first_end:
            (done,) = (last == diagonal).nonzero()
            distance[done] = cells.take(end[done])
    return distance.reshape(shape)


def _closest_on_path(
    ours: np.ndarray, theirs: np.ndarray, lengths: np.ndarray, their_lengths: np.ndarray
) -> np.ndarray:
    """(length, lanes): of the fixations that the best path aligns with each of ours, the closest, or the earlier."""
    length, their_length = ours.shape[1], theirs.shape[1]
    table = np.stack([cells.copy() for cells in _diagonals(ours, theirs)])
    i, j = np.ogrid[:length, :their_length]
    total = np.full((length + 1, their_length + 1, len(lengths)), np.inf, np.float32)
    total[1:, 1:] = table[i + j, i + 1]
    # The way back from every cell, as a step in the flattened table. A tie goes to the diagonal.
    both, ours_only, theirs_only = total[:-1, :-1], total[:-1, 1:], total[1:, :-1]
    back = np.where(ours_only <= theirs_only, their_length, 1)
    back[both <= np.minimum(ours_only, theirs_only)] = their_length + 1
    back[0, 0] = 0
    lane = np.arange(len(lengths))
    cell = ((lengths - 1) * their_length + their_lengths - 1) * len(lane) + lane
    on_path = np.zeros(back.shape, bool)
    for _ in table:
        on_path.put(cell, True)
        cell = cell - back.take(cell) * len(lane)
    return np.where(on_path, ((ours[:, :, None] - theirs[:, None]) ** 2).sum(axis=0), np.inf).argmin(axis=1)

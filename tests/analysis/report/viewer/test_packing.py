import numpy as np
from hypothesis import given, strategies as st

from sketchgaze.analysis.report.viewer.packing import best_that_fits, spread


@given(st.integers(1, 3000), st.floats(0, 1))
def test_any_beginning_of_a_spread_leaves_no_long_gap(count, share):
    order = spread(count)
    kept = order[: max(1, int(share * count))]
    assert sorted(order) == list(range(count))
    assert np.diff([*sorted(kept), count]).max() <= 3 * count / len(kept)


@given(st.lists(st.integers(1, 500), max_size=200), st.integers(-10, 60_000))
def test_lines_keep_the_budget_and_go_only_at_the_coarsest(sizes, budget_bytes):
    makers = [lambda at, factor=factor: "x" * factor * sizes[at] for factor in (4, 2, 1)]
    chosen, lines = best_that_fits(spread(len(sizes)), makers, budget_bytes)
    assert sum(map(len, lines)) <= max(budget_bytes, 0)
    assert all(line in ("", makers[chosen](at)) for at, line in enumerate(lines))
    assert all(lines) == (sum(sizes) <= max(budget_bytes, 0))

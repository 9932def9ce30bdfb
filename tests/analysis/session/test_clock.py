import numpy as np
import pytest
from hypothesis import given, strategies as st

from sketchgaze.analysis.session.clock import ClockFit, fit_clock

HOUR_MS = 3_600_000


def tracker_clock(true_ms, drift_ppm=100):
    return 1_000_000 + true_ms * (1 + drift_ppm / 1e6)


def delivered(true_ms, how, rng):
    if how == "jitter":
        return true_ms + 0.1 + rng.exponential(8, len(true_ms))
    if how == "once a frame":
        return np.ceil((true_ms + 0.1) / 16.67) * 16.67
    if how == "stalls":  # Nothing comes for the last 3 s of every 10.
        return np.where(true_ms % 10_000 > 7000, np.ceil(true_ms / 10_000) * 10_000, true_ms) + 0.1
    assert how == "ever later"
    return true_ms + 0.1 + rng.exponential(1, len(true_ms)) * (1 + true_ms / 100_000)


@pytest.mark.parametrize("how", ["jitter", "once a frame", "stalls", "ever later"])
@pytest.mark.parametrize(("rate_hz", "drift_ppm"), [(500, 100), (2000, -100)])
def test_after_an_hour_onsets_map_within_one_sample(how, rate_hz, drift_ppm):
    true_ms = np.arange(0, HOUR_MS, 1000 / rate_hz)
    true_ms = true_ms[true_ms % 900_000 < 150_000 + 750_000 * (true_ms > HOUR_MS - 60_000)]  # Blocks, with breaks.
    fit = fit_clock(tracker_clock(true_ms, drift_ppm), delivered(true_ms, how, np.random.default_rng(1)))
    onsets_ms = np.linspace(0, HOUR_MS, 7)
    assert np.abs(fit.session_ms(tracker_clock(onsets_ms, drift_ppm)) - onsets_ms).max() < 1000 / rate_hz
    assert fit.drift_ppm == pytest.approx(-drift_ppm, abs=0.1)
    assert fit.residual_ms < 0.5


def test_one_sample_gives_its_offset():
    assert fit_clock([5000.0], [20.0]) == ClockFit(-4980.0, 0.0, 0.0)


def test_a_few_seconds_give_no_slope_from_their_delays():
    true_ms = np.arange(0, 3000, 2.0)
    fit = fit_clock(true_ms + 700, true_ms + np.where(true_ms < 500, 0, 30))
    assert (fit.offset_ms, fit.drift_ppm) == (-700, 0)


@pytest.mark.parametrize(
    ("wander", "at_least_ms"),
    [(lambda t: 4 * np.sin(t / HOUR_MS * 2 * np.pi), 3), (lambda t: 25.0 * (t > 0.96 * HOUR_MS), 24)],
    ids=["swing", "late step"],
)
def test_the_residual_covers_a_clock_that_leaves_the_line(wander, at_least_ms):
    true_ms = np.arange(0, HOUR_MS, 20.0)
    tracker_ms = tracker_clock(true_ms) - wander(true_ms)
    fit = fit_clock(tracker_ms, true_ms)
    assert fit.residual_ms >= at_least_ms
    assert fit.residual_ms == pytest.approx(np.abs(fit.session_ms(tracker_ms) - true_ms).max(), rel=0.1)


def test_unknown_times_are_left_out_and_none_is_an_error():
    assert fit_clock([1, np.nan, 5], [11, 0, np.nan]).offset_ms == 10
    with pytest.raises(ValueError, match="without a sample"):
        fit_clock([], [])


@given(st.lists(st.tuples(st.integers(0, HOUR_MS), st.integers(0, 500)), min_size=1, max_size=60))
def test_no_sample_is_mapped_after_it_was_seen_and_one_is_on_time(points):
    tracker_ms, delay_ms = np.array(points, float).T
    early_ms = tracker_ms + delay_ms - fit_clock(tracker_ms, tracker_ms + delay_ms).session_ms(tracker_ms)
    assert early_ms.min() == pytest.approx(0, abs=1e-5)

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, strategies as st

from sketchgaze.analysis.events.annotate import with_events
from sketchgaze.analysis.events.detector import detect_events, speed_and_threshold_deg_s
from sketchgaze.analysis.events.quality import quality_tables
from sketchgaze.analysis.events.trace import sample_period_ms
from sketchgaze.errors import InputError
from sketchgaze.protocols.model import DetectorSettings
from sketchgaze.stimuli.geometry import Screen
from tests.analysis.events.gaze import DEGREE_PX, PLACES_PX, SCREEN, events_of, scanpath, session_of, steady

FIXED = DetectorSettings(threshold_deg_s=30)
either = pytest.mark.parametrize("settings", [DetectorSettings(), FIXED], ids=["adaptive", "fixed"])


def assert_scanpath(fixations, within_ms, within_px=2):
    assert len(fixations) == len(PLACES_PX)
    onsets_ms = 440 * np.arange(len(PLACES_PX))
    np.testing.assert_allclose(fixations[["x_px", "y_px"]], PLACES_PX, atol=within_px)
    np.testing.assert_allclose(fixations["onset_ms"], onsets_ms, atol=within_ms)
    np.testing.assert_allclose(fixations["offset_ms"], onsets_ms + 400, atol=within_ms)


@either
@pytest.mark.parametrize("rate_hz", [60, 120, 250, 500, 1000, 2000])
def test_known_fixations_at_every_rate(rate_hz, settings):
    events = events_of(*scanpath(rate_hz), settings)
    assert_scanpath(events.fixations, within_ms=8 + 1000 / rate_hz)
    true_deg = SCREEN.angle_deg(*PLACES_PX[:-1].T, *PLACES_PX[1:].T)
    np.testing.assert_allclose(events.saccades["amplitude_deg"], true_deg, atol=0.05)
    np.testing.assert_allclose(events.saccades["duration_ms"], 36, atol=14 + 1000 / rate_hz)
    assert events.blinks.empty


@pytest.mark.parametrize("rate_hz", [60, 300, 2000])
@pytest.mark.parametrize("noise_deg", [0, 0.1, 0.3])
def test_known_fixations_at_every_noise_level(rate_hz, noise_deg):
    assert_scanpath(events_of(*scanpath(rate_hz, noise_deg)).fixations, within_ms=50, within_px=7)


def test_noise_that_sets_in_halfway_raises_the_threshold_only_there():
    places_px = [(600 + 25 * (i % 2), 500) for i in range(8)]  # Saccades of 0.7°.
    time_ms, x_px, y_px = scanpath(places_px=places_px, saccade_ms=20)
    loud_ms, loud_x, loud_y = scanpath(noise_deg=0.5)
    events = events_of(np.r_[time_ms, time_ms[-1] + 2 + loud_ms], np.r_[x_px, loud_x + 200], np.r_[y_px, loud_y])
    assert len(events.fixations) == 8 + 6


def test_very_heavy_noise_is_still_fixation():
    fixations = events_of(*steady(20_000, rate_hz=60, noise_deg=2)).fixations
    assert fixations["duration_ms"].sum() > 19_000


def test_a_fixation_goes_on_through_spikes_flicker_and_a_burst_of_noise():
    time_ms, x_px, y_px = steady()
    x_px[100] += 3000
    y_px[200:202] -= 200
    x_px[300:340] = x_px[345:350] = np.nan
    x_px[600:640] += np.random.default_rng(0).normal(0, DEGREE_PX, 40)
    events = events_of(time_ms, x_px, y_px)
    np.testing.assert_allclose(events.fixations, [[0, 1998, 1998, 640, 512]], atol=1)
    assert events.blinks.empty


@pytest.mark.parametrize("rate_hz", [120, 300, 600])
def test_bursts_of_one_sided_spikes_seldom_split_a_fixation_and_leave_no_hole(rate_hz):
    found = []
    for seed in range(40):
        time_ms, x_px, y_px = scanpath(rate_hz, noise_deg=0.1, seed=seed)
        hit = np.random.default_rng(seed).random(1000)[(time_ms // 6).astype(int)] < 0.3
        y_px += hit * 1.5 * DEGREE_PX * (time_ms // 440 % 2)  # Throughout every second fixation.
        found.append(events_of(time_ms, x_px, y_px).fixations["duration_ms"])
    assert np.mean([len(durations_ms) == 6 for durations_ms in found]) > 0.85
    assert min(durations_ms.sum() for durations_ms in found) > 0.85 * 6 * 400


@pytest.mark.parametrize("rate_hz", [60, 300, 1200])
@pytest.mark.parametrize("noise_deg", [0.05, 0.3, 1])
def test_noise_alone_has_under_one_saccade_in_ten_seconds(rate_hz, noise_deg):
    assert len(events_of(*steady(100_000, rate_hz=rate_hz, noise_deg=noise_deg)).saccades) < 10


def test_a_small_saccade_shows_beside_noise_on_the_other_axis():
    time_ms, x_px, y_px = scanpath(300, 0.05, [(600 + DEGREE_PX * (i % 2), 500) for i in range(10)], saccade_ms=20)
    y_px += np.random.default_rng(1).normal(0, 0.8 * DEGREE_PX, len(y_px))
    assert len(events_of(time_ms, x_px, y_px).fixations) == 10


def test_an_oscillation_belongs_to_neither_saccade_nor_fixation():
    time_ms, x_px, y_px = scanpath(places_px=[(400, 512), (700, 512)])
    since_ms = np.maximum(time_ms - 436, 0)
    events = events_of(time_ms, x_px + 1.5 * DEGREE_PX * np.sin(since_ms / 4) * np.exp(-since_ms / 15), y_px)
    assert len(events.saccades) == 1
    assert events.saccades["offset_ms"][0] <= 446  # The overshoot peaks at 441 ms.
    assert 460 <= events.fixations["onset_ms"][1] <= 490


@either
@pytest.mark.parametrize("rate_hz", [60, 500, 2000])
@pytest.mark.parametrize("gap_ms", [150, 60])
def test_a_gap_with_fast_vertical_edges_is_one_blink_and_nothing_else(rate_hz, gap_ms, settings):
    time_ms, x_px, y_px = steady(rate_hz=rate_hz)
    opens_ms = 1000 + gap_ms
    y_px += np.interp(time_ms, [960, 1000, opens_ms, opens_ms + 60], [0, 6, 6, 0]) * DEGREE_PX
    x_px[(time_ms >= 1000) & (time_ms < opens_ms)] = np.nan
    events = events_of(time_ms, x_px, y_px, settings)
    assert events.saccades.empty
    np.testing.assert_allclose(events.blinks[["onset_ms", "offset_ms"]], [[960, opens_ms + 60]], atol=25)
    before, after = events.fixations.itertuples()
    assert before.offset_ms <= 962 and after.onset_ms >= opens_ms + 55
    np.testing.assert_allclose(events.fixations["y_px"], 512, atol=1)


def test_long_loss_and_missing_rows_are_no_blinks():
    time_ms, x_px, y_px = steady(6000)
    x_px[(time_ms > 1000) & (time_ms < 3000)] = np.nan
    came = (time_ms < 4000) | (time_ms > 4200)
    events = events_of(time_ms[came], x_px[came], y_px[came])
    assert events.fixations[["onset_ms", "offset_ms"]].to_numpy().tolist() == [[0, 1000], [3000, 3998], [4202, 5998]]
    assert events.blinks.empty and events.saccades.empty


@either
def test_no_event_reaches_across_a_new_recording_block(settings):
    time_ms, x_px, y_px = steady(3000)
    x_px[time_ms >= 1000] += 300
    x_px[(time_ms > 1900) & (time_ms < 2100)] = np.nan
    events = events_of(time_ms, x_px, y_px, settings, [0, 500, 1000, 2000, 9000])
    assert events.fixations["onset_ms"].tolist() == [0, 500, 1000, 2100]
    assert events.fixations["offset_ms"].tolist() == [498, 998, 1900, 2998]
    assert events.blinks.empty and events.saccades.empty


def test_a_clock_that_restarts_ends_the_fixation():
    time_ms, x_px, y_px = steady()
    assert events_of(time_ms % 1000, x_px, y_px).fixations["duration_ms"].tolist() == [998, 998]


STAMPS = {
    "whole ms": np.floor,
    "jitter": lambda t: np.sort(t + np.random.default_rng(0).uniform(-0.2, 0.2, len(t))),
    "batches": lambda t: t // 4 * 4 + t % 4 / 100,
    "since 1970": lambda t: t + 1.7e12,
}


@either
@pytest.mark.parametrize("stamps", STAMPS)
def test_timestamps_as_trackers_write_them(stamps, settings):
    time_ms, x_px, y_px = scanpath(2000)
    stamped_ms = STAMPS[stamps](time_ms)
    assert sample_period_ms(stamped_ms) == pytest.approx(0.5, rel=0.02)
    fixations = events_of(stamped_ms, x_px, y_px, settings).fixations
    fixations[["onset_ms", "offset_ms"]] -= stamped_ms[0]
    assert_scanpath(fixations, within_ms=12)


@pytest.mark.parametrize("rate_hz", [60, 120, 300, 600, 1200, 1250, 2000])
def test_the_period_of_whole_ms_timestamps_at_any_length(rate_hz):
    for count in (*range(500, 20_000, 499), 600_000):
        assert sample_period_ms(np.floor(np.arange(count) * 1000 / rate_hz)) == pytest.approx(1000 / rate_hz, rel=0.01)


def test_dropped_samples_do_not_change_the_period_or_the_fixations():
    time_ms, x_px, y_px = scanpath()
    came = np.random.default_rng(0).random(len(time_ms)) > 0.15
    assert sample_period_ms(time_ms[came]) == 2
    assert_scanpath(events_of(time_ms[came], x_px[came], y_px[came]).fixations, within_ms=14)


def glide(speed_deg_s, from_deg=0.0):
    time_ms = np.arange(0, 600, 2.0)
    x_mm = SCREEN.distance_mm * np.tan(np.radians(from_deg + speed_deg_s * time_ms / 1000))
    return time_ms, 640 + x_mm * SCREEN.width_px / SCREEN.width_mm, np.full(len(time_ms), 512.0)


@pytest.mark.parametrize("from_deg", [-9, 30])
def test_a_fixed_threshold_is_in_true_degrees_per_second(from_deg):
    assert events_of(*glide(29.5, from_deg), FIXED).fixations["duration_ms"].tolist() == [598]
    assert events_of(*glide(30.5, from_deg), FIXED).fixations.empty
    assert events_of(*glide(30.5, from_deg), FIXED).threshold_deg_s == 30


@either
def test_speed_is_true_in_any_direction_and_with_pixels_that_are_not_square(settings):
    screen, time_ms = Screen(1024, 768, 520, 290, 500), np.arange(0, 400, 2.0)
    x_px, y_px = 900 - time_ms / 4, 20 + time_ms / 3
    true_deg_s = screen.angle_deg(x_px[:-1], y_px[:-1], x_px[1:], y_px[1:]) * 500
    speed_deg_s, _ = speed_and_threshold_deg_s(time_ms, x_px, y_px, screen, settings)
    np.testing.assert_allclose(speed_deg_s[30:-30], true_deg_s[29:-30], rtol=1e-3)


@pytest.mark.parametrize("speed_deg_s", [25, 40, 80])
def test_pursuit_is_not_taken_for_noise(speed_deg_s):
    events = events_of(*glide(speed_deg_s, -24))
    assert events.fixations.empty and events.saccades.empty


def test_the_shortest_fixation_and_longest_gap_are_settings():
    time_ms, x_px, y_px = steady(1000)
    x_px[100:130] = np.nan
    counts = [
        len(events_of(time_ms, x_px, y_px, DetectorSettings(**given)).fixations)
        for given in ({}, {"max_gap_ms": 50}, {"max_gap_ms": 50, "min_fixation_ms": 300})
    ]
    assert counts == [1, 2, 1]


@either
@pytest.mark.parametrize(
    ("time_ms", "x_px"),
    [([], []), ([0], [5]), ([0, 2], [5, 5]), (range(99), [np.nan] * 99), ([7] * 99, [5] * 99), ([0, 900], [5, 5])],
    ids=["empty", "one", "two", "all lost", "one time", "far apart"],
)
def test_too_little_gaze_gives_empty_tables(time_ms, x_px, settings):
    events = events_of(time_ms, x_px, x_px, settings)
    assert list(events.fixations) == ["onset_ms", "offset_ms", "duration_ms", "x_px", "y_px"]
    assert events.fixations.empty and events.saccades.empty and events.blinks.empty
    assert speed_and_threshold_deg_s(*np.array([time_ms, x_px, x_px], float), SCREEN, settings).shape == (2, len(x_px))


def test_columns_of_different_lengths_are_refused():
    with pytest.raises(InputError, match="one value per sample"):
        detect_events([0, 1], [0], [0, 1], SCREEN)


STRETCH = st.tuples(
    st.integers(1, 150),
    st.sampled_from([0, 400, 410, 900, np.nan, np.nan, np.inf, -1e300, 9e6]),
    st.sampled_from([0, 1, 40]),
    st.sampled_from([0, 0, 0, 60, 5000]),
)


@either
@pytest.mark.filterwarnings("error")
@given(stretches=st.lists(STRETCH, min_size=1, max_size=12), period_ms=st.sampled_from([0.5, 2, 16.7, 100]))
def test_events_are_ordered_apart_and_leave_the_input_alone(stretches, period_ms, settings):
    count, place_px, noise_px, pause_ms = np.array(stretches).T
    count = count.astype(int)
    time_ms = np.arange(count.sum()) * period_ms + pause_ms.cumsum().repeat(count)
    gaze_px = place_px.repeat(count) + noise_px.repeat(count) * np.random.default_rng(0).normal(size=(2, count.sum()))
    time_ms.flags.writeable = gaze_px.flags.writeable = False
    events = events_of(time_ms, *gaze_px, settings, time_ms[count.cumsum()[:-1:3]])
    spans = np.concatenate([kind.to_numpy()[:, :2] for kind in (events.fixations, events.saccades, events.blinks)])
    onset_ms, offset_ms = spans[spans[:, 0].argsort()].T
    assert (onset_ms <= offset_ms).all() and (offset_ms[:-1] < onset_ms[1:]).all()
    assert np.isin(spans, time_ms).all() and np.isfinite(events.fixations).all(axis=None)
    assert (events.fixations["duration_ms"] >= settings.min_fixation_ms).all()


def test_an_hour_at_1000_hz_needs_under_1_gb_and_memory_grows_linearly():
    def peak_mb(minutes):
        tracemalloc.start()
        places_px = np.resize(PLACES_PX[:-1], (round(minutes * 60_000 / 440), 2))
        trials = [{"onset_ms": start, "offset_ms": start + 3000} for start in range(0, minutes * 60_000 - 4000, 4000)]
        session = with_events(session_of(*scanpath(1000, places_px=places_px), trials, rate_hz=1000))
        assert len(session.fixations) == len(places_px)
        assert quality_tables({"P01": session}).tables["quality_by_participant"]["loss"][0] == 0
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / 1e6

    hour_mb = peak_mb(60)
    assert hour_mb < 600
    assert hour_mb < 11 * peak_mb(6)


def test_detection_imports_nothing_slow():
    code = "import sys, sketchgaze.analysis.events.annotate; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("rate_hz", [250, 1000])
@pytest.mark.parametrize(("step", "direction_deg"), [((1, 0), 0), ((0, -1), 90), ((-0.6, 0.8), 233.13)])
def test_a_saccade_has_its_endpoints_direction_and_peak_speed(rate_hz, step, direction_deg):
    """Half a cosine of 6° in 40 ms peaks at π/2 times its mean speed."""
    time_ms = np.arange(0, 800, 1000 / rate_hz)
    progress = (1 - np.cos(np.pi * np.clip((time_ms - 400) / 40, 0, 1))) / 2
    x_px, y_px = (start + 6 * DEGREE_PX * along * progress for start, along in zip((500, 400), step, strict=True))
    saccade = detect_events(time_ms, x_px, y_px, SCREEN).saccades.squeeze()
    ends_px = saccade[["start_x_px", "start_y_px", "end_x_px", "end_y_px"]].tolist()
    assert ends_px == pytest.approx([500, 400, x_px[-1], y_px[-1]], abs=0.5)
    assert saccade["direction_deg"] == pytest.approx(direction_deg, abs=0.1)
    assert saccade["peak_speed_deg_s"] == pytest.approx(np.pi / 2 * saccade["amplitude_deg"] / 0.04, rel=0.03)

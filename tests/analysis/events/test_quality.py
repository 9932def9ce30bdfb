import dataclasses
import json

import numpy as np
import pytest

from sketchgaze.analysis.events.annotate import with_events
from sketchgaze.analysis.events.quality import quality_tables
from sketchgaze.analysis.session.model import table
from sketchgaze.protocols.load import load_protocol
from tests.analysis.events.gaze import exclusions, scanpath, session_of, steady

SECONDS = [{"onset_ms": start, "offset_ms": start + 1000} for start in range(0, 4000, 1000)]


def attempt(number, error_deg, accepted=True):
    return {"attempt": number, "kind": "calibration", "accepted": accepted, "mean_error_deg": error_deg}


def tables_of(session):
    """From the stored tables alone."""
    return quality_tables({"A": dataclasses.replace(session, samples=table("samples"))}).tables


def lossy(shares, trials=SECONDS, **more):
    time_ms, x_px, y_px = steady(4000)
    x_px[time_ms % 1000 < 1000 * np.repeat(shares, 500)] = np.nan
    return with_events(session_of(time_ms, x_px, y_px, trials, **more))


def test_events_name_the_trial_whose_stimulus_they_overlap():
    trials = [{"onset_ms": 300, "offset_ms": 500}, {"status": "interrupted"}, {"onset_ms": 1800, "end_ms": 1900}]
    session = with_events(session_of(*scanpath(), trials))
    assert session.fixations["trial"].tolist() == [1, 1, 0, 0, 3, 0]
    assert session.saccades["trial"].tolist() == [1, 0, 0, 0, 0]
    assert session.quality["trial"].tolist() == [1, 2, 3]
    assert session.quality["loss"].isna().tolist() == [False, True, True]
    assert json.loads(session.details["detector"])["threshold_used_deg_s"] > 0


def test_precision_of_white_noise_leaves_out_the_saccades():
    session = with_events(session_of(*scanpath(noise_deg=0.05), [{"onset_ms": 0, "offset_ms": 2600}]))
    assert session.quality["precision_rms_deg"][0] == pytest.approx(0.05 * 2, rel=0.06)
    assert session.quality["precision_sd_deg"][0] == pytest.approx(0.05 * 2**0.5, rel=0.06)


def test_loss_counts_samples_without_gaze_and_samples_that_never_came():
    time_ms, x_px, y_px = steady(4000)
    x_px[500:600] = np.nan
    came = (time_ms < 2000) | ((time_ms < 3000) & (time_ms % 8 == 0))
    quality = with_events(session_of(time_ms[came], x_px[came], y_px[came], SECONDS)).quality
    assert quality["loss"].tolist() == pytest.approx([0, 0.2, 0.75, 1])
    assert quality["rate_hz"].tolist() == [500, 500, 125, 0]


def test_a_tracker_slower_than_it_says_shows_in_the_rate_and_loses_nothing():
    quality = with_events(session_of(*steady(4000, rate_hz=200), SECONDS, rate_hz=500)).quality
    assert (quality["loss"] == 0).all() and (quality["rate_hz"] == 200).all()


def test_without_samples_our_own_session_has_lost_all_and_an_export_of_events_nothing():
    assert with_events(session_of([], [], [], SECONDS)).quality["loss"].isna().all()
    assert (with_events(session_of([], [], [], SECONDS, details={"protocol": "{}"})).quality["loss"] == 1).all()


def test_fixations_off_the_stimulus_are_pooled_and_unknown_without_a_rectangle():
    trials = [
        {"onset_ms": 100, "offset_ms": 600, "width_px": 700},  # The one fixation that begins here is off.
        {"onset_ms": 700, "offset_ms": 1900},
        {"onset_ms": 2000, "offset_ms": 2500, "width_px": np.nan},
    ]
    tables = tables_of(with_events(session_of(*scanpath(), trials)))
    np.testing.assert_equal(tables["quality_by_trial"]["off_stimulus"].to_numpy(), [1, 0, np.nan])
    assert tables["quality_by_participant"]["off_stimulus"][0] == 1 / 4


def test_accuracy_is_that_of_the_accepted_validation_in_force_and_never_zero():
    attempts = [attempt(1, 0.4), attempt(2, 5, accepted=False), attempt(3, np.nan), attempt(4, 0.8)]
    trials = [row | {"calibration": n, "block": 1 + (n == 4)} for row, n in zip(SECONDS, (1, 3, 0, 4), strict=True)]
    tables = tables_of(lossy([0] * 4, trials, calibrations=attempts))
    np.testing.assert_equal(tables["quality_by_trial"]["accuracy_deg"].to_numpy(), [0.4, np.nan, np.nan, 0.8])
    assert tables["quality_by_block"]["accuracy_deg"].tolist() == [0.4, 0.8]
    person = tables["quality_by_participant"].iloc[0]
    assert person["accuracy_deg"] == pytest.approx(0.6)
    assert (person["flags"], person["excluded"]) == ("", "")
    assert np.isnan(person["late_frames"]) and np.isnan(person["drift_deg"])


def test_every_exclusion_has_its_reason():
    trials = [row | {"calibration": 1 + (n == 1)} for n, row in enumerate(SECONDS)]
    session = lossy([0.6, 0.8, 0.5, 0], trials, calibrations=[attempt(1, 0.5), attempt(2, 3)])
    assert exclusions(session).to_numpy().tolist() == [
        [1, "cat/1", "data loss 60.0% is over 50.0%"],
        [2, "cat/2", "data loss 80.0% is over 50.0%; validation error 3.00° is over 2.00°"],
    ]
    person = tables_of(session)["quality_by_participant"].iloc[0]
    assert (person["excluded_trials"], person["excluded"]) == (2, "")
    assert "data loss over 50.0% in 2 of 4 trials" in person["flags"]


def test_a_participant_who_loses_most_trials_is_left_out():
    session = lossy([0.6, 0.8, 0.7, 0])
    assert exclusions(session)["trial"].tolist() == [0, 1, 2, 3]
    assert "more than 50% of the trials" in tables_of(session)["quality_by_participant"]["excluded"][0]


def test_steady_loss_within_the_limit_is_flagged_and_excludes_nothing():
    session = lossy([0.4] * 4)
    assert exclusions(session).empty
    assert tables_of(session)["quality_by_participant"]["flags"][0] == "mean data loss of 40%"


def test_the_rules_are_those_of_the_sessions_own_protocol():
    rules = {"max_trial_loss": 0.9, "max_onset_error_ms": 20}
    trials = [row | {"onset_error_ms": ms, "late_frames": 1} for row, ms in zip(SECONDS, (0, -33, 5, 0), strict=True)]
    session = lossy(
        [0.6, 0, 0, 0],
        trials,
        details={"protocol": json.dumps(load_protocol("primed").model_dump() | {"exclusion": rules})},
    )
    assert exclusions(session)["reason"].tolist() == ["onset error 33.0 ms is over 20.0 ms"]
    person = tables_of(session)["quality_by_participant"].iloc[0]
    assert (person["onset_error_ms"], person["late_frames"]) == (33, 4)


def test_practice_and_interrupted_trials_are_not_judged():
    changes = [{"practice": True}, {"status": "interrupted"}, {}, {}]
    session = lossy([1, 1, 0, 0], [row | change for row, change in zip(SECONDS, changes, strict=True)])
    assert exclusions(session).empty
    assert tables_of(session)["quality_by_trial"]["trial"].tolist() == [3, 4]


def test_a_session_without_trials_still_has_its_row():
    tables = quality_tables({"A": with_events(session_of([], [], [])), "B": lossy([0] * 4)}).tables
    assert tables["quality_by_participant"][["participant", "trials"]].to_numpy().tolist() == [["A", 0], ["B", 4]]
    assert all(frame.empty for frame in quality_tables({}).tables.values())

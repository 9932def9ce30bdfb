"""Whole sessions on the virtual display."""

import shutil

import numpy as np
import pandas as pd
import pytest

from sketchgaze.analysis.session.hdf5 import read_session
from sketchgaze.errors import InputError
from sketchgaze.experiment.displays.virtual import VirtualDisplay
from sketchgaze.experiment.replay import replay
from sketchgaze.experiment.run import run
from sketchgaze.experiment.simulate import simulate
from sketchgaze.experiment.trackers.simulated import Faults, SimulatedTracker
from tests.experiment.rigged import run_rigged, screens
from tests.studies import small_study, write_rig

CALIBRATION = ["calibration", "target", "validation", "result"]


def simulated(study, participant="P01", **options):
    return run(study, participant, "simulated", display="virtual", **options)


@pytest.mark.parametrize(
    ("regime", "trial", "blocks", "lengths_ms"),
    [
        ("primed", ["cue", "stimulus", "gray"], 3, (2000, 3000, 2000)),
        ("unprimed", ["stimulus", "gray"], 6, (np.nan, 3000, 1000)),
    ],
)
def test_a_session_follows_the_paper_and_replays_to_the_same(tmp_path, regime, trial, blocks, lengths_ms):
    study = small_study(tmp_path, regime, per_category=3, design={"breaks": blocks - 1})
    session = read_session(simulated(study).path)

    block = [*CALIBRATION, "blank", *trial * (24 // blocks), "blank"]
    assert screens(session) == ["consent", "instructions", *block, *["break", *block] * (blocks - 1), "closing"]
    trials = session.trials
    assert session.complete and session.pilot and set(trials["status"]) == {"done"}
    assert list(trials["stimulus"]) == list(study.trials_of("P01")["stimulus"])
    assert list(trials["calibration"]) == list(trials["block"])
    flips_ms = trials[["cue_onset_ms", "onset_ms", "offset_ms", "end_ms"]].to_numpy()
    np.testing.assert_array_equal(np.diff(flips_ms), np.tile(lengths_ms, (24, 1)))
    for _, rows in trials.groupby("block"):
        time_ms = session.samples["time_ms"]
        inside = time_ms[time_ms.between(rows["onset_ms"].min() - 500, rows["end_ms"].max())]
        assert set(np.diff(inside)) == {2} and len(inside) >= (rows["end_ms"].max() - rows["onset_ms"].min() + 500) / 2
    assert not study.journal_path("P01").exists()

    again = replay(study.session_path("P01"), tmp_path / "again.h5", display="virtual")
    for name in ("samples", "trials", "phases", "fixations"):
        pd.testing.assert_frame_equal(getattr(read_session(tmp_path / "again.h5"), name), getattr(session, name))
    assert (again.tracker, again.pilot, set(again.calibrations["outcome"])) == ("replay", True, {"not_measured"})
    with pytest.raises(InputError, match="already exists"):
        replay(study.session_path("P01"), tmp_path / "again.h5", display="virtual")


def test_an_interrupted_and_resumed_session_replays_to_the_same(tmp_path):
    study = small_study(tmp_path)
    assert simulated(study, faults=Faults(link_lost_at_ms=29_500)).ending == "stopped"
    session = simulated(study, resume=True).session
    assert list(session.trials["status"]).count("interrupted") == 1
    again = replay(study.session_path("P01"), tmp_path / "again.h5", display="virtual")
    for name in ("samples", "trials", "phases", "fixations"):
        pd.testing.assert_frame_equal(getattr(again, name), getattr(session, name))


def test_practice_a_cross_and_drift_checks(tmp_path):
    study = small_study(
        tmp_path,
        "unprimed",
        design={"breaks": 0, "practice_trials": 2},
        timing={"cross_ms": 500},
        calibration={"drift_check_every": 5},
    )
    session, trial = simulated(study).session, ["cross", "stimulus", "gray"]
    assert screens(session) == [
        *["consent", "instructions", *CALIBRATION, "practice", "blank", *trial * 2, "blank", "start", "blank"],
        *[*trial * 3, "blank", "drift_check", "blank", *trial * 5, "blank", "closing"],
    ]
    assert list(session.trials["trial"]) == [-1, -2, *range(1, 9)]
    check = session.calibrations.query("kind == 'drift_check'")
    assert list(check["outcome"]) == ["good"] and 0 < check["error_deg"].item() < 1


def test_each_calibration_attempt_keeps_its_own_outcome(tmp_path):
    study = small_study(tmp_path)
    session = simulated(study, faults=Faults(calibrations="good,failed,aborted,good")).session
    attempts = session.calibrations.groupby("attempt").first()
    assert list(attempts["outcome"]) == ["good", "failed", "aborted", "good"]
    assert list(attempts["accepted"]) == [True, False, False, True]
    assert list(attempts["mean_error_deg"].isna()) == [False, True, True, False]
    assert attempts["mean_error_deg"][1] != attempts["mean_error_deg"][4]
    assert list(session.trials["calibration"]) == [1] * 4 + [4] * 4


def test_a_poor_calibration_is_measured_and_retried(tmp_path):
    session = simulated(small_study(tmp_path), faults=Faults(calibrations="poor")).session
    first = session.calibrations.query("attempt == 1")
    assert set(first["outcome"]) == {"poor"} and len(first) == 9 and not first["accepted"].any()
    assert first["error_deg"].mean() == pytest.approx(3, abs=0.25)
    assert first["precision_rms_deg"].between(0.02, 0.15).all()


@pytest.mark.parametrize(
    ("faults", "note"),
    [(Faults(loss=1), "no valid sample at any target"), (Faults(calibrations=["silent"] * 3), "did not answer")],
)
def test_a_calibration_that_cannot_succeed_ends_and_says_why(tmp_path, faults, note):
    result = simulated(small_study(tmp_path), faults=faults)
    assert result.ending == "stopped" and note in result.reason
    assert set(result.session.calibrations["outcome"]) == {"failed"}
    assert result.session.calibrations[["mean_error_deg", "error_deg"]].isna().all(axis=None)


def test_onsets_map_within_a_sample_with_offset_drift_and_delay(tmp_path):
    study = small_study(tmp_path, timing={"gray_ms": 450_000})  # An hour.
    session = simulated(study, faults=Faults(clock_drift_ppm=100, delay_ms=8)).session
    true_ms = (session.samples["tracker_time_ms"] - 1e6) / (1 + 100e-6)
    assert true_ms.max() > 3.6e6 and np.abs(session.samples["time_ms"] - true_ms).max() < 2
    assert session.clocks["drift_ppm"].item() == pytest.approx(-100, abs=1)


@pytest.mark.parametrize("jump_ms", [40_000, -40_000, 7])
def test_a_clock_that_jumps_in_a_break_puts_no_sample_out_of_step(tmp_path, caplog, jump_ms):
    class Jumping(SimulatedTracker):
        ahead_ms = 0

        def shown(self, scene, flip_ms):
            super().shown(scene, flip_ms)
            self.ahead_ms += jump_ms * (scene.kind == "break")

        def _due(self):
            samples = super()._due()
            return samples + np.array([0, self.ahead_ms, 0, 0, 0])

    study = small_study(tmp_path)
    steady = run_rigged(study, participant="P02").session.samples["time_ms"]
    session = run_rigged(study, tracker=Jumping(faults=Faults(delay_ms=3))).session
    assert np.abs(session.samples["time_ms"] - steady).max() < 1 and "out of step" not in caplog.text


def test_a_clock_that_jumps_in_a_block_is_reported(tmp_path, caplog):
    class Jumping(SimulatedTracker):
        def _due(self):
            samples = super()._due()
            return samples + np.outer(samples[:, 0] > 35_000, [0, 60, 0, 0, 0])

    run_rigged(small_study(tmp_path), tracker=Jumping(faults=Faults(delay_ms=3)))
    assert "out of step" in caplog.text


@pytest.mark.parametrize(("gray_ms", "during"), [(1000, "gray"), (50, "stimulus"), (0, "stimulus")])
def test_the_next_sketch_is_prepared_where_there_is_time(tmp_path, gray_ms, during):
    prepared_during = {}

    class Watched(VirtualDisplay):
        shown = None

        def draw(self, scene):
            self.shown = scene.kind

        def prepare(self, scene):
            if scene.stimulus:
                prepared_during.setdefault(scene, self.shown)

    run_rigged(small_study(tmp_path, "unprimed", design={"breaks": 0}, timing={"gray_ms": gray_ms}), Watched)
    assert list(prepared_during.values())[1:] == [during] * 7


class SlowDisplay(VirtualDisplay):
    """Every flip is 3 ms late, and the third sketch takes 50 ms."""

    sketches = 0

    def draw(self, scene):
        self.sketches += scene.kind == "stimulus"
        self.delay_ms = 50 if scene.kind == "stimulus" and self.sketches == 3 else 3

    def flip(self, due_ms):
        self.sleep_until(self.now_ms() + self.delay_ms)
        return self.now_ms()


class VsyncDisplay(VirtualDisplay):
    frame_ms = 1000 / 59.7
    flip_lead_ms = frame_ms / 2

    def flip(self, due_ms):
        self.sleep_until((self.now_ms() // self.frame_ms + 1) * self.frame_ms)
        return self.now_ms()


def test_a_late_flip_is_stored_and_flagged_and_errors_do_not_add_up(tmp_path):
    trials = run_rigged(small_study(tmp_path, design={"breaks": 0}), SlowDisplay).session.trials
    assert list(trials["onset_error_ms"]) == [3, 3, 50, 3, 3, 3, 3, 3]
    assert list(trials["late_frames"] > 0) == [False, False, True, *[False] * 5]
    assert (trials["onset_ms"] - trials["cue_onset_ms"])[2] == 2050
    assert set(trials["offset_ms"] - trials["onset_ms"]) == {3003}
    assert set(np.diff(trials["cue_onset_ms"])) == {7000}


@pytest.mark.parametrize("gray_ms", [1000, 0])
def test_with_vsync_durations_are_right_to_a_frame_and_do_not_add_up(tmp_path, gray_ms):
    study = small_study(tmp_path, "unprimed", per_category=6, design={"breaks": 0}, timing={"gray_ms": gray_ms})
    trials = run_rigged(study, VsyncDisplay).session.trials
    assert np.abs(trials["offset_ms"] - trials["onset_ms"] - 3000).max() <= VsyncDisplay.frame_ms
    drift_ms = trials["onset_ms"] - trials["onset_ms"][0] - (3000 + gray_ms) * np.arange(48)
    assert np.abs(drift_ms).max() <= VsyncDisplay.frame_ms and not trials["late_frames"].any()


def test_the_replay_tracker_plays_every_sample_across_breaks(tmp_path):
    study, rng = small_study(tmp_path), np.random.default_rng(0)
    recorded = pd.DataFrame({"time_ms": 5000 + np.arange(9500) * 4.0, "x_px": rng.uniform(1, 900, 9500), "y_px": 7.5})
    recorded.to_csv(tmp_path / "gaze.csv", index=False)
    result = run(study, "P01", "replay", recording=tmp_path / "gaze.csv", display="virtual")
    session = result.session
    assert (result.ending, session.complete, session.rate_hz) == ("recording_ended", False, 250)
    np.testing.assert_array_equal(session.samples["x_px"], recorded["x_px"])
    assert session.samples["time_ms"][0] == session.trials["cue_onset_ms"][0]
    assert list(session.trials["status"]) == ["done"] * 5 + ["interrupted"]


def test_simulation_is_seeded_and_leaves_sessions_alone(tmp_path):
    study = small_study(tmp_path)
    for name in ("same", "other"):
        shutil.copytree(study.folder, tmp_path / name)
    ours, same, other = simulate(study, 1), simulate(tmp_path / "same", 1), simulate(tmp_path / "other", 2)
    samples = [read_session(path).samples for path in (ours[0], same[0], other[0], ours[1])]
    assert [samples[0].equals(frame) for frame in samples] == [True, True, False, False]
    before = ours[0].read_bytes()
    assert simulate(study, 2) == [] and ours[0].read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tracker": "eyelnk"}, "Did you mean eyelink"),
        ({"tracker": "iviewx"}, "needs a rig file"),
        ({"tracker": "replay"}, "`recording=`"),
        ({"tracker": "mouse"}, "needs a window"),
        ({"recording": "gaze.csv"}, 'goes with `tracker="replay"`'),
        ({"participant": "P99"}, "no participant 'P99'"),
        ({"rig": "small"}, "too small for the 1024×1024"),
    ],
)
def test_bad_options_are_refused_before_anything_is_stored(tmp_path, options, message):
    study = small_study(tmp_path)
    if "rig" in options:
        options = {"rig": write_rig(tmp_path / "rig.toml", (1024, 768), (380, 285))}
    with pytest.raises(InputError, match=message):
        run(study, **{"participant": "P01", "tracker": "simulated", "display": "virtual"} | options)
    assert not list(study.folder.glob("sessions/P*"))

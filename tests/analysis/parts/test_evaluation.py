from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from sketchgaze.analysis.dataset.fixation_table import countable, read_fixation_table
from sketchgaze.analysis.parts import encoding, evaluation, prediction_tables
from sketchgaze.analysis.parts.analyses import part_findings
from sketchgaze.analysis.parts.evaluation import SPLITS, draw_split, score_trials
from sketchgaze.analysis.parts.gaze import NO_PART, Training
from sketchgaze.analysis.parts.models import registry
from sketchgaze.analysis.parts.models.baselines import Majority
from sketchgaze.analysis.parts.models.kde import choose_bandwidths
from sketchgaze.analysis.parts.models.registry import MODELS
from tests.analysis.parts.made import counted, gaze, table, viewings

QUICK = ["pmap", "viterbi", "dtw", "random", "majority", "best"]


@pytest.mark.parametrize("split", SPLITS)
def test_splits_are_sixty_forty_and_differ_between_trials(split):
    drawn = [draw_split(viewings(), split, trial) for trial in range(10)]
    for training, test in drawn:
        assert (len(training.gaze.starts), len(test.gaze.starts)) == (24, 16)
        assert not set(training.gaze.viewing) & set(test.gaze.viewing)
        assert bool(set(training.gaze.stimulus) & set(test.gaze.stimulus)) == (split == "sequence")
    assert len({tuple(test.gaze.viewing) for _, test in drawn}) > 7


@pytest.mark.parametrize("split", SPLITS)
def test_no_copy_bandwidth_or_setting_draws_on_test_data(split):
    data, probe = viewings(noise=0.15), viewings(seed=5, noise=0.2).gaze
    tested = np.isin(data.gaze.viewing, draw_split(data, split, 3)[1].gaze.viewing)
    # Every test viewing gets other lengths, ordinals, positions, durations and labels.
    rows = np.repeat(np.arange(len(tested)), 1 + 3 * tested)
    spoiled, moved = data[rows], tested[rows]
    spoiled.gaze.xy[moved], spoiled.gaze.duration_ms[moved], spoiled.part[moved] = 0.9, 5, 2
    spoiled.gaze.ordinal[moved] += 50
    clean, other = (draw_split(one, split, 3)[0] for one in (data, spoiled))
    np.testing.assert_array_equal(clean.augmented, other.augmented)
    np.testing.assert_array_equal(choose_bandwidths(clean), choose_bandwidths(other))
    for model in MODELS.values():
        np.testing.assert_array_equal(model().fit(clean).predict(probe), model().fit(other).predict(probe))


def test_best_is_not_told_which_test_fixations_have_a_part(monkeypatch):
    shown = []

    class Spy(MODELS["best"]):
        def predict(self, gaze):
            shown.append(gaze)
            return super().predict(gaze)

    monkeypatch.setitem(MODELS, "best", Spy)
    data = viewings()
    data.part[data.gaze.ordinal == 2] = NO_PART
    score_trials(data, "sequence", ["best"])
    assert len(shown) == 10
    for test in shown:
        np.testing.assert_array_equal(test.xy, data.gaze.xy[np.isin(data.gaze.viewing, test.viewing)])


def test_labels_that_gaze_cannot_tell_are_not_predicted(monkeypatch):
    monkeypatch.setattr(evaluation, "TRIALS", 3)
    data = viewings(120)
    data = replace(data, part=np.random.default_rng(0).integers(3, size=len(data.part)))
    assert np.nanmean(score_trials(data, "sequence", list(MODELS)), axis=(1, 2)).max() < 0.42


def test_other_viewers_help_best_only_on_stimuli_that_they_saw():
    data = viewings(120)
    # Each stimulus has its parts in an order of its own.
    data = replace(data, part=(data.part + data.gaze.stimulus) % 3)
    seen, new = (np.nanmean(score_trials(data, split, ["best"])) for split in SPLITS)
    assert seen > 0.8 and new < 0.42


def test_accuracy_is_averaged_over_sequences(monkeypatch):
    monkeypatch.setattr(Majority, "_predict", lambda self, gaze: self._certain(np.zeros(len(gaze), int)))
    data = Training(gaze(np.zeros((7, 2)), [1, 5, 1]), np.array([0, 0, 1, 1, 1, NO_PART, 1]), 2, (0,))
    np.testing.assert_array_equal(np.nanmax(score_trials(data, "sequence", ["majority"])[0], axis=0), [1, 0.25, 0])


def test_results_depend_on_the_seed_and_on_nothing_else():
    cats, dogs = table(16), table(16, 1, "dog")
    both = counted(pd.concat([cats, dogs]))

    def scores(fixations, **options):
        return part_findings(fixations, {}, **options).tables["part_prediction"]

    whole = scores(both, models=QUICK, workers=1)
    pd.testing.assert_frame_equal(whole, scores(both, models=QUICK, workers=2), check_exact=True)
    for model in ("viterbi", "dtw", "random"):
        expected = whole[(whole["model"] == model) & (whole["category"] == "dog")].reset_index(drop=True)
        pd.testing.assert_frame_equal(scores(counted(dogs), models=[model]), expected, check_exact=True)
    assert not scores(both, models=["random"], seed=1)["accuracy"].isin(whole["accuracy"]).any()
    assert ((whole["ci_low"] <= whole["accuracy"] + 1e-9) & (whole["accuracy"] <= whole["ci_high"] + 1e-9)).all()


def test_each_regime_is_analysed_alone_and_pooled():
    fixations = counted(pd.concat([table(16, regime="primed"), table(8, 1, regime="unprimed")]))
    tables = part_findings(fixations, {}, models=["majority", "paper"]).tables
    assert tables["part_similarity"].set_index("regime")["n"].to_dict() == {"primed": 16, "unprimed": 8, "all": 24}
    assert tables["part_prediction"]["model"].tolist() == ["majority"] * 6
    assert tables["part_aoi_by_viewing"]["fixations"].sum() == len(fixations)


def test_what_cannot_be_done_is_left_out_with_the_reason(monkeypatch):
    monkeypatch.setattr(registry, "find_spec", lambda name: None)
    monkeypatch.setattr(encoding, "MOST_PARTS", 5)
    frames = [table(3), table(1, 1, "dog"), table(8, 2, "cow", part=lambda rows: rows.index.astype(str))]
    findings = part_findings(counted(pd.concat(frames)), {})
    scored = findings.tables["part_prediction"]
    assert scored[["model", "split", "category"]].to_numpy().tolist() == [[name, "sequence", "cat"] for name in QUICK]
    assert 'pip install ".[neural]"' in findings.left_out["part models rnn and lstm"]
    assert "cat, dog" in findings.left_out["part prediction, split stimulus (all)"]
    assert "dog" in findings.left_out["part similarity (all)"]
    assert "'cow' has" in findings.left_out["part similarity and prediction (all)"]


def test_best_meets_its_targets_on_poet(shared):
    fixations = countable(read_fixation_table(shared / "data" / "poet" / "fixations.csv.gz", 30))
    summary = part_findings(fixations, {}, models=["pmap", "majority", "best"]).tables["part_prediction_summary"]
    assert (summary["n"] == 7).all()
    accuracy = summary.set_index(["split", "model"])["accuracy"]
    assert accuracy["sequence", "best"] >= max(0.68, accuracy["sequence", "pmap"] + 0.15)
    assert accuracy["stimulus", "best"] >= accuracy["stimulus"][["pmap", "majority"]].max() + 0.04


def test_dtw_is_scored_on_a_stated_sample_of_a_large_category(monkeypatch):
    whole = score_trials(viewings(noise=0.2), "sequence", ["dtw", "majority"])
    for module in (evaluation, prediction_tables):
        monkeypatch.setattr(module, "MOST_DTW_TESTS", 5)
    sampled = score_trials(viewings(noise=0.2), "sequence", ["dtw", "majority"])
    tested = np.isfinite(sampled)
    assert tested.sum(axis=2).tolist() == [[5] * 10, [16] * 10]
    np.testing.assert_array_equal(sampled[tested], whole[tested])
    assert "at most 5 test sequences" in part_findings(table(), {}, models=["dtw"]).notes[0]


def test_a_small_study_compiles_each_network_in_one_process(monkeypatch):
    tasks, score = [], prediction_tables._score
    monkeypatch.setattr(evaluation, "TRIALS", 2)
    monkeypatch.setattr(prediction_tables, "_score", lambda jobs, models: tasks.append(models) or score(jobs, models))
    both, models = pd.concat([table(16), table(16, 1, "dog")]), ["rnn", "lstm", "majority"]
    together = part_findings(both, {}, models=models).tables["part_prediction"]
    assert tasks == [["rnn"], ["lstm"]] + [["majority"]] * 4
    monkeypatch.setattr(prediction_tables, "_FIXATIONS_WORTH_COMPILING", 1)
    pd.testing.assert_frame_equal(together, part_findings(both, {}, models=models).tables["part_prediction"])


def test_a_perfect_score_on_a_single_part_is_explained():
    findings = part_findings(pd.concat([table(8, part="head"), table(8, 1, "dog")]), {}, models=["random"])
    (note,) = findings.notes
    assert "Only one part was fixated in cat," in note

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from sketchgaze.analysis.dataset.fixation_table import countable, read_fixation_table
from sketchgaze.analysis.parts import evaluation
from sketchgaze.analysis.parts.analysis import part_findings
from sketchgaze.analysis.parts.evaluation import SPLITS, draw_split, score_trials
from sketchgaze.analysis.parts.fixations import NO_PART, Labelled
from sketchgaze.analysis.parts.models import registry
from sketchgaze.analysis.parts.models.base import Majority
from sketchgaze.analysis.parts.models.kde import choose_bandwidths
from sketchgaze.analysis.parts.models.registry import PART_MODELS
from tests.analysis.parts.made import counted, gaze, table, viewings

QUICK = ["pmap", "viterbi", "dtw", "random", "majority", "best"]


@pytest.mark.parametrize("split", SPLITS)
def test_splits_are_sixty_forty_and_differ_between_trials(split):
    drawn = [draw_split(viewings(), split, trial) for trial in range(10)]
    for training, test in drawn:
        assert (len(training.fixations.starts), len(test.fixations.starts)) == (24, 16)
        assert not set(training.fixations.viewing) & set(test.fixations.viewing)
        assert bool(set(training.fixations.stimulus) & set(test.fixations.stimulus)) == (split == "sequence")
    assert len({tuple(test.fixations.viewing) for _, test in drawn}) > 7


@pytest.mark.parametrize("split", SPLITS)
def test_no_copy_bandwidth_or_setting_draws_on_test_data(split):
    data, probe = viewings(noise=0.15), viewings(seed=5, noise=0.2).fixations
    tested = np.isin(data.fixations.viewing, draw_split(data, split, 3)[1].fixations.viewing)
    # Every test viewing gets other lengths, ordinals, positions, durations and labels.
    rows = np.repeat(np.arange(len(tested)), 1 + 3 * tested)
    spoiled, moved = data[rows], tested[rows]
    spoiled.fixations.xy[moved], spoiled.fixations.duration_ms[moved], spoiled.part[moved] = 0.9, 5, 2
    spoiled.fixations.ordinal[moved] += 50
    clean, other = (draw_split(one, split, 3)[0] for one in (data, spoiled))
    np.testing.assert_array_equal(clean.augmented, other.augmented)
    np.testing.assert_array_equal(choose_bandwidths(clean), choose_bandwidths(other))
    for model in PART_MODELS.values():
        np.testing.assert_array_equal(model().fit(clean).predict(probe), model().fit(other).predict(probe))


def test_best_is_not_told_which_test_fixations_have_a_part(monkeypatch):
    shown = []

    class Spy(PART_MODELS["best"]):
        def predict(self, gaze):
            shown.append(gaze)
            return super().predict(gaze)

    monkeypatch.setitem(PART_MODELS, "best", Spy)
    data = viewings()
    data.part[data.fixations.ordinal == 2] = NO_PART
    score_trials(data, "sequence", ["best"])
    assert len(shown) == 10
    for test in shown:
        np.testing.assert_array_equal(test.xy, data.fixations.xy[np.isin(data.fixations.viewing, test.viewing)])


def test_labels_that_gaze_cannot_tell_are_not_predicted(monkeypatch):
    monkeypatch.setattr(evaluation, "TRIALS", 3)
    data = viewings(120)
    data = replace(data, part=np.random.default_rng(0).integers(3, size=len(data.part)))
    assert np.nanmean(score_trials(data, "sequence", list(PART_MODELS)), axis=(1, 2)).max() < 0.42


def test_other_viewers_help_best_only_on_stimuli_that_they_saw():
    data = viewings(120)
    # Each stimulus has its parts in an order of its own.
    data = replace(data, part=(data.part + data.fixations.stimulus) % 3)
    seen, new = (np.nanmean(score_trials(data, split, ["best"])) for split in SPLITS)
    assert seen > 0.8 and new < 0.42


def test_accuracy_is_averaged_over_sequences(monkeypatch):
    monkeypatch.setattr(Majority, "_predict", lambda self, gaze: self._certain(np.zeros(len(gaze), int)))
    data = Labelled(gaze(np.zeros((7, 2)), [1, 5, 1]), np.array([0, 0, 1, 1, 1, NO_PART, 1]), 2, (0,))
    np.testing.assert_array_equal(np.nanmax(score_trials(data, "sequence", ["majority"])[0], axis=0), [1, 0.25, 0])


def test_the_summary_is_the_mean_over_categories_with_its_gain_over_the_commonest_part():
    both = counted(pd.concat([table(32), table(16, 1, "dog")]))
    tables, alone = (part_findings(both, {}, models=models).tables for models in (["pmap", "majority"], ["pmap"]))
    means = tables["part_prediction"].query("split == 'stimulus'").groupby("model")["accuracy"].mean()
    row = alone["part_prediction_summary"].query("split == 'stimulus'").iloc[0]
    assert (row["accuracy"], row["gain"]) == pytest.approx((means["pmap"], means["pmap"] - means["majority"]))
    assert 0 < row["gain_ci_low"] < row["gain"] < row["gain_ci_high"]


def test_results_depend_on_the_seed_and_on_nothing_else():
    cats, dogs = table(16), table(16, 1, "dog")
    both = counted(pd.concat([cats, dogs]))

    def scores(fixations, **options):
        return part_findings(fixations, {}, **options).tables["part_prediction"]

    whole = scores(both, models=QUICK, workers=1)
    pd.testing.assert_frame_equal(whole, scores(both, models=QUICK, workers=2), check_exact=True)
    for model in ("viterbi", "dtw", "random"):
        expected = whole[(whole["model"] == model) & (whole["category"] == "dog")].reset_index(drop=True)
        # Beside another category, an interval's terms are summed in another order.
        pd.testing.assert_frame_equal(scores(counted(dogs), models=[model]), expected, rtol=1e-12, atol=0)
    assert not scores(both, models=["random"], seed=1)["accuracy"].isin(whole["accuracy"]).any()
    assert ((whole["ci_low"] <= whole["accuracy"] + 1e-9) & (whole["accuracy"] <= whole["ci_high"] + 1e-9)).all()


def test_two_viewings_of_a_stimulus_by_one_person_are_never_split():
    data = viewings()
    data = replace(data, fixations=replace(data.fixations, participant=data.fixations.participant // 2))
    for trial in range(10):
        training, test = (half.fixations for half in draw_split(data, "sequence", trial))
        assert not {*zip(training.participant, training.stimulus, strict=True)} & {
            *zip(test.participant, test.stimulus, strict=True)
        }


def test_each_regime_is_analysed_alone_and_pooled():
    fixations = counted(pd.concat([table(16, regime="primed"), table(8, 1, regime="unprimed")]))
    tables = part_findings(fixations, {}, models=["majority", "paper"]).tables
    assert tables["part_similarity"].set_index("regime")["n"].to_dict() == {"primed": 16, "unprimed": 8, "all": 24}
    assert tables["part_prediction"]["model"].tolist() == ["majority"] * 6
    assert tables["part_aoi_by_viewing"]["fixations"].sum() == len(fixations)


def test_what_cannot_be_done_is_left_out_with_the_reason(monkeypatch):
    monkeypatch.setattr(registry, "find_spec", lambda name: None)
    monkeypatch.setattr("sketchgaze.analysis.parts.fixations.MOST_PARTS", 5)
    frames = [table(3), table(1, 1, "dog"), table(8, 2, "cow", part=lambda rows: rows.index.astype(str))]
    findings = part_findings(counted(pd.concat(frames)), {})
    scored = findings.tables["part_prediction"]
    assert scored[["model", "split", "category"]].to_numpy().tolist() == [[name, "sequence", "cat"] for name in QUICK]
    assert 'pip install ".[neural]"' in findings.left_out["part models rnn and lstm"]
    assert "cat, dog" in findings.left_out["part prediction, split stimulus"]
    assert "dog" in findings.left_out["part similarity"]
    assert "'cow' has" in findings.left_out["part similarity and prediction"]


def test_best_meets_its_targets_on_poet(shared):
    fixations = countable(read_fixation_table(shared / "data" / "poet" / "fixations.csv.gz", 30))
    summary = part_findings(fixations, {}, models=["pmap", "majority", "best"]).tables["part_prediction_summary"]
    assert (summary["n"] == 7).all()
    accuracy = summary.set_index(["split", "model"])["accuracy"]
    assert accuracy["sequence", "best"] >= max(0.68, accuracy["sequence", "pmap"] + 0.15)
    assert accuracy["stimulus", "best"] >= accuracy["stimulus"][["pmap", "majority"]].max() + 0.04


def test_dtw_is_scored_on_a_stated_sample_of_a_large_category(monkeypatch):
    whole = score_trials(viewings(noise=0.2), "sequence", ["dtw", "majority"])
    monkeypatch.setattr(evaluation, "MOST_DTW_TESTS", 5)
    sampled = score_trials(viewings(noise=0.2), "sequence", ["dtw", "majority"])
    tested = np.isfinite(sampled)
    assert tested.sum(axis=2).tolist() == [[5] * 10, [16] * 10]
    np.testing.assert_array_equal(sampled[tested], whole[tested])
    assert "at most 5 test sequences" in part_findings(table(), {}, models=["dtw"]).notes[0]


def test_a_small_study_compiles_each_network_in_one_process(monkeypatch):
    tasks, score = [], evaluation._score
    monkeypatch.setattr(evaluation, "TRIALS", 2)
    monkeypatch.setattr(evaluation, "_score", lambda jobs, models: tasks.append(models) or score(jobs, models))
    both, models = pd.concat([table(16), table(16, 1, "dog")]), ["rnn", "lstm", "majority"]
    together = part_findings(both, {}, models=models).tables["part_prediction"]
    assert tasks == [["rnn"], ["lstm"]] + [["majority"]] * 4
    monkeypatch.setattr(evaluation, "_FIXATIONS_WORTH_COMPILING", 1)
    pd.testing.assert_frame_equal(together, part_findings(both, {}, models=models).tables["part_prediction"])


def test_a_perfect_score_on_a_single_part_is_explained():
    findings = part_findings(pd.concat([table(8, part="head"), table(8, 1, "dog")]), {}, models=["random"])
    (note,) = findings.notes
    assert "Only one part was fixated in cat," in note

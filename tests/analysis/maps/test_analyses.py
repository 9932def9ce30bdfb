import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from benchmarks.cohorts import cohort
from sketchgaze.analysis.categories.analysis import category_findings
from sketchgaze.analysis.categories.predict import predict_category
from sketchgaze.analysis.dataset.fixation_table import countable, included_fixations
from sketchgaze.analysis.dataset.load import load_sources
from sketchgaze.analysis.findings import Findings
from sketchgaze.analysis.maps.category_maps import map_findings
from sketchgaze.analysis.maps.congruency import ioc_findings
from sketchgaze.analysis.maps.hotspots import find_hotspots
from sketchgaze.errors import InputError
from sketchgaze.experiment.simulate import simulate
from sketchgaze.stimuli.catalogue import read_catalogue
from tests.analysis.maps import brute_force
from tests.analysis.maps.tables import generated, listed, pooled
from tests.studies import small_study

SPOTS = [("P", "mid/1", 50, 50), ("P", "side/1", 20, 80), ("P", "two/1", 85, 15), ("P", "two/1", 85, 85)]


def everything(table):
    return Findings.joined([map_findings(table, {}), ioc_findings(table), category_findings(table)])


@pytest.fixture
def catalogue(tmp_path):
    for name, gray, label in (
        ("side/1", 0, "Head "),
        ("side/2", 255, "head"),
        ("side/3", 255, "tail"),
        ("mid/1", 0, ""),
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("L", (10, 10), gray).save(tmp_path / f"{name}.png")
        shape = {"label": label, "shape_type": "rectangle", "points": [[0, 6], [4, 10]]}
        if label:
            (tmp_path / f"{name}.json").write_text(json.dumps({"shapes": [shape]}))
    return read_catalogue(tmp_path)


def test_category_and_marginalised_maps_are_the_equations():
    table = generated(0)
    arrays = map_findings(table, {}).arrays
    at = brute_force.pixel_centres(*arrays["all/marginal_map/c0"].shape[::-1])
    for category, expected in brute_force.marginal_maps(table, at).items():
        np.testing.assert_allclose(arrays[f"all/marginal_map/{category}"].ravel(), expected, atol=1e-5)
    of_stimuli = [brute_force.standard_map(rows, at) for _, rows in table.query("category == 'c1'").groupby("stimulus")]
    np.testing.assert_allclose(arrays["all/category_map/c1"].ravel(), np.mean(of_stimuli, axis=0), atol=1e-5)


def test_hotspots_and_groups():
    found = map_findings(listed([(who, f"{name}{n}", x, y) for who, name, x, y in SPOTS for n in range(12)]), {})
    assert (pooled(found, "hotspots")["p"] < 0.05).all()
    assert pooled(found, "category_groups")["group"].tolist() == ["central", "off-centre", "multiple"]
    places = pooled(found, "hotspots").sort_values(["category", "y"])[["x", "y"]]
    np.testing.assert_allclose(places, [[0.5, 0.5], [0.2, 0.8], [0.85, 0.15], [0.85, 0.85]], atol=0.005)


def test_the_peak_of_one_stimulus_or_of_one_viewer_is_no_hotspot():
    by_own_viewer = [(name, f"{name}{n}", x, y) for _, name, x, y in SPOTS for n in range(12)]
    for rows in (SPOTS, by_own_viewer):
        found = map_findings(listed(rows), {})
        assert (pooled(found, "hotspots")["p"] > 0.5).tolist() == [True] * 4
        assert set(pooled(found, "category_groups")["group"]) == {"none"}


def test_a_low_peak_is_no_hotspot_and_alike_categories_have_none():
    image = np.zeros((10, 10))
    image[1, 1], image[5, 5], image[8, 8] = 1, 0.71, 0.69
    assert find_hotspots(image)[:, 2].tolist() == [1, 0.71]
    found = map_findings(listed([("P", "a/1", 20, 20), ("P", "b/1", 20, 20)]), {})
    assert pooled(found, "category_groups")["group"].tolist() == ["none", "none"] and found.tables["hotspots"].empty


def test_hotspots_name_their_part_and_sketches_are_the_mean_ink_of_each_regime(catalogue):
    rows = [(*spot, 100, "primed") for spot in SPOTS] + [("Q", f"side/{n}", 20, 80, 100, "unprimed") for n in (2, 3)]
    found = map_findings(listed(rows), catalogue)
    hotspots = pooled(found, "hotspots")
    assert hotspots["part"].tolist() == ["", "head", "", ""]
    assert hotspots["part_share"].dropna().item() == pytest.approx(2 / 3)
    inks = [found.arrays[f"{regime}/category_sketch/side"].mean() for regime in ("primed", "unprimed", "all")]
    assert inks == pytest.approx([1, 0, 1 / 3], abs=1e-6)
    assert any("two/1" in note for note in found.notes)


def test_counts_and_the_trade_of_duration_for_count():
    rows = [
        ("P", f"{name}/1", 10 + n, 10, ms)
        for name, count, ms in (("a", 1, 400), ("b", 2, 300), ("c", 3, 200))
        for n in range(count)
    ]
    found = map_findings(listed([*rows, ("Q", "a/1", 5, 5, 400)]), {})
    assert pooled(found, "counts").iloc[0, 1:].tolist() == pytest.approx([2, 3, 3, 4, 7, 7 / 4, 4 / 3, 2, 300])
    assert pooled(found, "duration_count_correlation")["r"].item() == pytest.approx(-1)


def test_a_clipped_fixation_counts_but_has_no_part_in_the_usual_duration():
    table = listed(
        [("P", f"{name}/1", 5, 5, ms) for name, own in (("a", 400), ("b", 300), ("c", 200)) for ms in (own, 9)]
    )
    table = pd.concat([table, table.tail(1).assign(fixation_index=3)])
    found = map_findings(table.assign(clipped=table["duration_ms"] == 9), {})
    assert pooled(found, "counts")[["fixations", "median_duration_ms"]].to_numpy().tolist() == [[7, 300]]
    assert pooled(found, "duration_count_by_category")["mean_duration_ms"].tolist() == [400, 300, 200]


@pytest.mark.parametrize("categories_differ", [False, True])
def test_duration_and_count_have_a_small_p_only_if_categories_trade_them(categories_differ):
    table = cohort(categories=15, stimuli=90, fixations=12)
    table = table[
        table.groupby(["participant", "stimulus"]).cumcount()
        < 20 - categories_differ * pd.factorize(table["category"])[0]
    ]
    # Every viewing lasts 3 s.
    table = table.assign(duration_ms=3000 / table.groupby(["participant", "stimulus"])["x_px"].transform("size"))
    found = map_findings(table, {})
    row, means = pooled(found, "duration_count_correlation").iloc[0], pooled(found, "duration_count_by_category")
    assert row["r"] == pytest.approx(means["mean_fixations"].corr(means["mean_duration_ms"]))
    assert row["ci_low"] < row["r"] < row["ci_high"] < -0.5
    assert row["control_r"] < -0.9
    assert (row["p"] < 0.05) == categories_differ


def test_effect_of_durations():
    found = category_findings(cohort(), models=["paper"])
    rates = pooled(found, "category_prediction", split="subject").pivot(
        index="category", columns="durations", values="rate"
    )
    gain, effect = rates[True] - rates[False], pooled(found, "duration_effect", split="subject")
    assert effect["ci_low"].item() < effect["gain"].item() == pytest.approx(gain.mean())
    assert effect["d_paired"].item() == pytest.approx(gain.mean() / gain.std())
    assert effect["d_pooled"].item() == pytest.approx(gain.mean() / np.sqrt(rates.var().mean()))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("change", "reason", "gone", "kept"),
    [
        (lambda t: t.assign(category="one"), "only one category", "category_prediction", "ioc_summary"),
        (lambda t: t[t["participant"] == "all000"], "two viewers", "ioc_summary", "category_prediction"),
        (lambda t: t.drop(columns="duration_ms"), "duration", "duration_effect", "category_prediction"),
        (lambda t: t[t["stimulus"].str[-2:] < "05"], "two stimuli", "regime_ablation", "category_prediction"),
        (lambda t: t.head(1), "only one stimulus", "ioc_by_stimulus", "counts"),
    ],
    ids=["one category", "one viewer", "no durations", "one stimulus a category", "one fixation"],
)
def test_what_the_data_cannot_support_is_left_out_and_the_rest_runs(change, reason, gone, kept):
    found = everything(change(cohort(stimuli=20, participants=3)))
    assert any(reason in text for text in found.left_out.values())
    assert gone not in found.tables and len(found.tables[kept])


def test_a_regime_without_durations_leaves_the_other_its_own():
    table = included_fixations(
        pd.concat([cohort(regime=name, stimuli=20, participants=3) for name in ("timed", "untimed")])
    )
    table.loc[table["regime"] == "untimed", "duration_ms"] = np.nan
    found = everything(table)
    assert set(found.tables["duration_effect"]["regime"]) == {"timed"}
    assert len(found.tables["regime_ablation"]) == 5
    assert any("weighs 1" in note for note in found.notes)


def test_the_order_of_rows_changes_nothing():
    table = generated(5, regimes=2, stimuli=12).drop(columns="viewing")
    first, second = everything(table), everything(table.sample(frac=1, random_state=0))
    assert first.tables.keys() == second.tables.keys()
    for name, frame in first.tables.items():
        pd.testing.assert_frame_equal(second.tables[name], frame, check_exact=True)


def test_predictions_stay_with_their_viewings(caplog):
    train = listed(
        [(who, f"{name}/{n}", x + n, x, 100) for who in "AB" for name, x in (("a", 20), ("b", 80)) for n in (1, 2)]
    )
    on = [
        ("Y", "b/9", 80, 81, 1, "r"),
        ("Z", "a/9", 20, 21, 1, "r"),
        ("Z", "a/9", 81, 80, 1, "s"),
        ("Z", "b/9", 22, 20, 1, "r"),
    ]
    predicted = predict_category(train, listed(on).drop(columns="duration_ms"))
    assert predicted[["participant", "stimulus", "regime", "predicted"]].sum(axis=1).tolist() == [
        "Yb/9rb",
        "Za/9ra",
        "Za/9sb",
        "Zb/9ra",
    ]
    assert "Durations are not used" in caplog.text and "`train=` too" not in caplog.text
    predict_category(train, train)
    assert "8 viewings of `on=` are in `train=` too" in caplog.text


def test_a_shared_first_fixation_is_not_taken_for_a_repeated_viewing(caplog):
    train = listed([("A", "a/1", 50, 50), ("A", "a/1", 10, 10), ("A", "b/1", 80, 80)])
    predict_category(train, listed([("A", "a/1", 50, 50), ("A", "a/1", 12, 12)]))
    assert "`train=` too" not in caplog.text


def test_too_many_categories_are_left_out(monkeypatch):
    monkeypatch.setattr("sketchgaze.analysis.maps.viewings.MAX_CATEGORIES", 2)
    found = everything(generated(0, regimes=2))
    assert all(
        "limit is 2" in found.left_out[name]
        for name in ("category maps (all)", "category prediction (all)", "regime ablation")
    )
    assert {"counts", "ioc_summary"} <= found.tables.keys()


def test_what_sketches_plant_in_a_simulated_study_is_recovered(tmp_path):
    study = small_study(tmp_path, per_category=5, design={"participants": 4}, timing={"cue_ms": 200, "gray_ms": 300})
    simulate(study)
    found = everything(countable(load_sources([study.folder]).fixations))
    summary, ioc = pooled(found, "category_summary"), pooled(found, "ioc_summary")
    assert len(summary) == 8 and (summary["ci_low"] > summary["chance"]).all()
    assert summary.eval("p_permutation < 0.01 or split == 'subject'").all()
    assert (summary["control_rate"] < summary["mean_rate"]).sum() == 4
    assert ioc["ci_low"].item() > ioc["random_ci_high"].item()


def test_predicting_refuses_an_unknown_model_and_one_category():
    with pytest.raises(InputError, match="paper, best"):
        predict_category(cohort(), cohort(), model="pmap")
    with pytest.raises(InputError, match="only the category"):
        predict_category(cohort(categories=1), cohort())


def test_a_countable_table_that_was_joined_or_edited_is_counted_again():
    first, second = (listed([("P", "a/1", 5, 5, 100, regime), ("P", "a/1", 9, 9, 100, regime)]) for regime in "xy")
    second.loc[0, "excluded"] = "by hand"
    counts = pooled(map_findings(pd.concat([first, second]), {}), "counts")
    assert counts[["viewings", "fixations"]].to_numpy().tolist() == [[2, 3]]

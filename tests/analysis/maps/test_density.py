import numpy as np
import pytest
from hypothesis import given, strategies as st

from sketchgaze.analysis.maps.density import fixation_map, zscores_without_each_viewer
from sketchgaze.analysis.maps.viewings import to_viewings
from sketchgaze.errors import InputError
from tests.analysis.maps import brute_force
from tests.analysis.maps.tables import generated, listed


@given(st.integers(0, 10**6), st.sampled_from([0.3, 1, 4, 15, 100]), st.sampled_from([(2, 9), (20, 60), (90, 200)]))
def test_map_is_the_equations(seed, sigma_px, sides):
    rows = generated(seed, sigma_px=sigma_px, sides=sides, stimuli=1, regimes=1 + seed % 2, longest=1 + seed % 30)
    expected = brute_force.standard_map(rows, brute_force.pixel_centres(*rows[brute_force.SIZE].max()))
    np.testing.assert_allclose(fixation_map(rows).ravel(), expected, rtol=1e-5, atol=1e-6)


@given(st.integers(0, 10**6), st.sampled_from([0.5, 4, 40]))
def test_mean_and_sd_without_a_viewer(seed, sigma_px):
    rows = generated(seed, sigma_px=sigma_px, stimuli=1, regimes=2)
    _, without = zscores_without_each_viewer(to_viewings(rows))
    for viewer, name in enumerate(sorted(rows["participant"].unique())):
        others = rows[rows["participant"] != name]
        image = brute_force.raw_map(others, brute_force.pixel_centres(*rows[brute_force.SIZE].max()))
        assert without.scale[viewer] * others["duration_ms"].sum() == pytest.approx(1 / image.std(), rel=1e-5)
        assert without.offset[viewer] == pytest.approx(image.mean() / image.std(), rel=1e-5)


def test_peak_is_at_the_fixation_and_one_degree_is_the_sd():
    image = fixation_map(listed([("P", "a/1", 250.5, 40.5)], size_px=(300, 120), px_per_degree=10))
    assert image.shape == (120, 300)
    assert np.unravel_index(image.argmax(), image.shape) == (40, 250)
    assert (image[40, 260] - image.min()) / np.ptp(image) == pytest.approx(np.exp(-0.5))


def test_another_size_samples_the_same_map():
    rows = listed([("P", "a/1", 20, 30, 100), ("P", "a/1", 70, 5, 400)], size_px=(90, 60))
    np.testing.assert_allclose(fixation_map(rows, (30, 20)), fixation_map(rows)[1::3, 1::3], atol=1e-12)


def test_a_flat_map_is_zero():
    assert not fixation_map(listed([("P", "a/1", 1, 1)], size_px=(2, 2))).any()


def test_two_stimuli_are_refused():
    with pytest.raises(InputError, match="one stimulus"):
        fixation_map(listed([("P", "a/1", 5, 5), ("P", "a/2", 5, 5)]))


@pytest.mark.parametrize("sigma_deg", [0, -1, np.nan, np.inf, 1e-3, 1e5])
def test_a_senseless_sigma_is_refused(sigma_deg):
    with pytest.raises(InputError, match="`sigma_deg=`"):
        fixation_map(listed([("P", "a/1", 5, 5)]), sigma_deg=sigma_deg)

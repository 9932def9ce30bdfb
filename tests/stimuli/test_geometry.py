import math

import numpy as np
import pytest
from hypothesis import given, strategies as st

from sketchgaze.errors import InputError
from sketchgaze.stimuli.geometry import PAPER_SCREEN, Geometry, Rect, Screen


def test_a_degree_on_the_papers_rig():
    assert PAPER_SCREEN.px_per_degree == pytest.approx(35.65, abs=0.01)
    half = PAPER_SCREEN.px_per_degree / 2
    assert PAPER_SCREEN.angle_deg(640 - half, 512, 640 + half, 512) == pytest.approx(1)


def test_angles_are_true_far_from_the_centre_and_with_oblong_pixels():
    screen = Screen(1000, 500, 1000, 1000, 500)
    assert screen.angle_deg(500, 250, 1000, 250) == pytest.approx(45)
    assert screen.angle_deg(500, 0, 500, 500) == pytest.approx(90)
    assert screen.angle_deg(1000, 250, 500, 500) == pytest.approx(60)
    assert np.isnan(screen.angle_deg(math.nan, 0, 1, 1))


@pytest.mark.parametrize(
    ("image_px", "rect"),
    [((256, 256), (128, 0, 1024, 1024)), ((2000, 1000), (128, 256, 1024, 512)), ((100, 400), (512, 0, 256, 1024))],
)
def test_fit(image_px, rect):
    assert PAPER_SCREEN.fit(image_px, (1024, 1024)) == Rect(*rect)


@given(st.tuples(st.integers(1, 16_384), st.integers(1, 16_384)), st.tuples(*[st.integers(16, 1024)] * 2))
def test_a_fitted_image_is_centred_undistorted_and_fills_the_area(image_px, area_px):
    left, top, width, height = PAPER_SCREEN.fit(image_px, area_px)
    assert min(area_px[0] - width, area_px[1] - height) == 0
    assert abs(width * image_px[1] - height * image_px[0]) <= max(image_px)
    assert (left + width / 2, top + height / 2) == pytest.approx(PAPER_SCREEN.centre_px, abs=0.5)


def test_a_screen_too_small_for_the_area_is_refused():
    with pytest.raises(InputError, match=r"1024×768 px screen is too small.*area_px"):
        Screen(1024, 768, 380, 300, 670).fit((10, 10), (1024, 1024))


def test_partial_geometry_is_never_completed_by_guessing():
    stated = Geometry(distance_mm=700)
    assert stated.screen() is None
    assert stated.filled_from(Geometry.of(PAPER_SCREEN)).screen() == Screen(1280, 1024, 376, 301, 700)

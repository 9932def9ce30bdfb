import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from benchmarks.designs import layout, null_values
from sketchgaze.analysis.stats.clusters import cluster_test
from sketchgaze.analysis.stats.design import design_of

DESIGNS = ["within, 24 people in 4 groups", "between, 8 and 8 people on 6 stimuli", "between stimuli, 6 and 6"]


@pytest.mark.parametrize("name", DESIGNS)
def test_stimuli_that_react_at_random_make_no_cluster(name):
    participant, stimulus, level = layout(name)
    design = design_of(participant, stimulus, level, 1, 0, between_stimuli=True)
    values = null_values(participant, stimulus, level, "strong stimulus slopes", cohorts=60 * 12)
    courses = gaussian_filter1d(values.reshape(-1, 60, 12), 1.5, axis=2)
    assert sum((cluster_test(courses[:, cohort], design).p <= 0.05).any() for cohort in range(60)) <= 5


@pytest.mark.parametrize("name", DESIGNS)
def test_a_planted_patch_is_found_where_it_is(name):
    participant, stimulus, level = layout(name)
    maps = null_values(participant, stimulus, level, "none", cohorts=80).reshape(-1, 8, 10)
    maps[level == 1, 2:5, 6:9] -= 2
    maps[np.random.default_rng(0).random(maps.shape) < 0.1] = np.nan
    found = cluster_test(maps, design_of(participant, stimulus, level, 1, 0, between_stimuli=True))
    (number,) = np.flatnonzero(found.p <= 0.05) + 1
    assert (found.labels[2:5, 6:9] == number).all() and (found.labels == number).sum() <= 11
    assert found.difference[3, 7] == pytest.approx(-2, abs=0.6)


def test_four_people_have_too_few_arrangements_for_a_small_p():
    participant, stimulus, level = layout("within, 4 people")
    courses = null_values(participant, stimulus, level, "none", cohorts=10) + 5 * level[:, None]
    assert cluster_test(courses, design_of(participant, stimulus, level, 1, 0)).p == pytest.approx([1 / 8], abs=0.04)

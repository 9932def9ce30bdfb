"""What part models must do, beyond the contract of every model."""

from dataclasses import replace

import numpy as np
import pytest

from sketchgaze.analysis.parts.fixations import NO_PART, Labelled
from sketchgaze.analysis.parts.models.registry import PART_MODELS
from sketchgaze.analysis.parts.models.regression import gaze_cues
from tests.analysis.parts.made import SPOTS, gaze, viewings

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
LEARNERS = [name for name in PART_MODELS if name not in ("random", "majority")]
every_model = pytest.mark.parametrize("name", PART_MODELS)


def predicted(name, training, test):
    probabilities = PART_MODELS[name]().fit(training).predict(test)
    assert probabilities.shape == (len(test), training.parts)
    assert (probabilities >= 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-5)
    return probabilities


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("seen", [True, False])
def test_learns_parts_that_lie_apart(name, seen):
    test = viewings(seed=1)
    shown = test.fixations if seen else replace(test.fixations, stimulus=test.fixations.stimulus + 100)
    assert (predicted(name, viewings(), shown).argmax(axis=1) == test.part).mean() > 0.8


@every_model
def test_training_without_a_part_is_refused(name):
    training = viewings(8)
    with pytest.raises(ValueError, match="No training fixation"):
        PART_MODELS[name]().fit(replace(training, part=0 * training.part + NO_PART))


@pytest.mark.parametrize("name", [name for name in PART_MODELS if name != "random"])
def test_a_rare_part_works_and_an_absent_one_is_never_named(name):
    training = viewings(parts=20)
    training.part[0], training.part[5] = 19, NO_PART
    probabilities = predicted(name, training, viewings(seed=1, noise=0.3).fixations)
    assert not probabilities[:, 3:19].any()


@every_model
@pytest.mark.parametrize("lengths", [[1], [1, 1, 1], [3]])
@pytest.mark.parametrize("parts", [1, 2])
def test_the_least_training_there_can_be(name, lengths, parts):
    count = sum(lengths)
    training = Labelled(gaze(np.full((count, 2), 0.5), lengths), np.zeros(count, int), parts, (0,))
    answer = predicted(name, training, gaze([[0.5, 0.5], [0.1, 0.9]], [1, 1])).argmax(axis=1)
    assert name == "random" or not answer.any()


@every_model
def test_far_off_fixations_in_a_long_untimed_viewing(name):
    training = viewings(noise=0.001)
    training = replace(training, fixations=replace(training.fixations, size_deg=10 * training.fixations.size_deg))
    test = gaze(np.tile([[0.999, 0.0], [0.0, 0.999]], (200, 1)), [400], size_deg=(200.0, 200.0))
    assert np.isfinite(predicted(name, training, replace(test, duration_ms=test.duration_ms * np.nan))).all()


@every_model
def test_a_stimulus_much_smaller_than_the_jitter(name):
    training = viewings(12)
    training = replace(training, fixations=replace(training.fixations, size_deg=training.fixations.size_deg / 2000))
    assert np.isfinite(predicted(name, training, training.fixations)).all()


def test_the_baselines():
    test = gaze(np.tile(SPOTS[2], (4000, 1)), [4] * 1000)
    assert predicted("majority", viewings(), test)[:, 0].all()
    np.testing.assert_allclose(predicted("random", viewings(parts=4), test).mean(axis=0), 0.25, atol=0.03)


def test_the_cues_of_best_follow_the_gaze_and_not_the_way_that_it_faces_or_the_margins():
    seen = viewings().fixations
    mirrored = replace(seen, xy=seen.xy * [-1, 1] + [1, 0])
    np.testing.assert_allclose(gaze_cues(mirrored), gaze_cues(seen), atol=1e-5)
    cropped = replace(seen, xy=(seen.xy - 0.5) * [2, 1] + 0.5, size_deg=seen.size_deg / [2, 1])
    # The last cue is the image's proportions.
    np.testing.assert_allclose(gaze_cues(cropped)[:-1], gaze_cues(seen)[:-1], atol=1e-5)

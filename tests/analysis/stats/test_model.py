"""What every model must do, of categories or of parts."""

import pickle
from typing import NamedTuple

import numpy as np
import pytest

from sketchgaze.analysis.categories.analysis import CATEGORY_MODELS
from sketchgaze.analysis.maps.viewings import to_viewings
from sketchgaze.analysis.parts.models.registry import PART_MODELS
from tests.analysis.maps.tables import generated
from tests.analysis.parts import made

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


class Case(NamedTuple):
    model: type
    training: object
    other_training: object
    test: object
    labels: int
    viewing: np.ndarray
    """Of each row of the prediction."""
    take: object
    """Some rows of `test`."""


def category_case(model):
    training, other, test = (to_viewings(generated(seed, categories=3 - seed % 2)) for seed in range(3))
    return Case(model, training, other, test.paths, 3, np.arange(len(test)), test.paths.take)


def part_case(model):
    test = made.viewings(seed=1, noise=0.2).fixations
    training, other = made.viewings(noise=0.2), made.viewings(seed=2, parts=5)
    return Case(model, training, other, test, 3, test.viewing, test.__getitem__)


CASES = {f"category {name}": (category_case, model) for name, model in CATEGORY_MODELS.items()}
CASES |= {f"part {name}": (part_case, model) for name, model in PART_MODELS.items()}


@pytest.fixture(params=CASES)
def case(request):
    make, model = CASES[request.param]
    case = make(model)
    lock(case.training)
    lock(case.test)
    return case


def lock(data):
    """Any model that writes to its input then fails."""
    for value in vars(data).values():
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
        elif hasattr(value, "__dataclass_fields__"):
            lock(value)


def test_the_constructor_only_stores_settings_and_what_is_learned_ends_in_an_underscore(case):
    model = case.model(seed=7)
    settings = dict(vars(model))
    with pytest.raises(RuntimeError, match="fit before"):
        model.predict(case.test)
    assert model.fit(case.training) is model
    assert {name: value for name, value in vars(model).items() if not name.endswith("_")} == settings
    assert settings["seed"] == 7


def test_each_row_sums_to_one_and_no_input_gives_no_rows(case):
    model = case.model().fit(case.training)
    predicted = model.predict(case.test)
    assert predicted.shape == (len(case.test), case.labels) and (predicted >= 0).all()
    np.testing.assert_allclose(predicted.sum(axis=1), 1, rtol=1e-5)
    assert model.predict(case.take(np.arange(0))).shape == (0, case.labels)


def test_a_fit_forgets_the_last_and_can_be_saved(case):
    model = case.model().fit(case.other_training)
    model.predict(case.test)
    saved = pickle.loads(pickle.dumps(model.fit(case.training)))
    np.testing.assert_array_equal(saved.predict(case.test), case.model().fit(case.training).predict(case.test))


@pytest.mark.parametrize("case", [name for name in CASES if name != "part random"], indirect=True)
def test_a_viewing_is_predicted_without_the_other_test_viewings(case):
    model, alone = case.model().fit(case.training), np.flatnonzero(case.viewing == 7)
    np.testing.assert_allclose(model.predict(case.take(alone)), model.predict(case.test)[alone], atol=1e-4)

import numpy as np
import pytest
import shapely

from sketchgaze.errors import InputError
from sketchgaze.files import sha256
from sketchgaze.stimuli.builtin.write import CATEGORIES, practice_categories, write_builtin, write_practice
from sketchgaze.stimuli.catalogue import read_catalogue
from sketchgaze.stimuli.contours import read_contours
from sketchgaze.stimuli.images import ink


@pytest.fixture(scope="module")
def sketches(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builtin")
    write_builtin(folder)
    return read_catalogue(folder)


def test_eight_different_sketches_in_each_of_eight_categories(sketches):
    assert len({stimulus.category for stimulus in sketches.values()}) == 8
    assert len({sha256(stimulus.path) for stimulus in sketches.values()}) == 64


def test_the_contours_are_sound_and_lie_on_the_ink(sketches):
    for stimulus in sketches.values():
        contours = read_contours(stimulus)
        assert not contours.problems
        assert len({part.label for part in contours.parts}) >= 3
        rows, columns = np.nonzero(ink(stimulus.path, (256, 256)) > 0.5)
        assert min(rows.min(), columns.min()) > 0 and max(rows.max(), columns.max()) < 255
        parts = shapely.union_all([part.shape for part in contours.parts]).buffer(0.003)
        assert shapely.contains_xy(parts, (columns + 0.5) / 256, (rows + 0.5) / 256).mean() > 0.97, stimulus.id


def test_a_sketch_depends_on_its_id_and_seed_alone(sketches, tmp_path):
    for seed in (0, 1):
        write_builtin(tmp_path / str(seed), per_category=1, seed=seed)
        for id_, stimulus in read_catalogue(tmp_path / str(seed)).items():
            assert (sha256(stimulus.path) == sha256(sketches[id_].path)) == (seed == 0)


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "house").mkdir()
    (tmp_path / "house/01.png").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        write_builtin(tmp_path)
    assert [path.name for path in tmp_path.rglob("*.*")] == ["01.png"]


def test_practice_sketches_are_new_and_avoid_the_studys_categories(sketches, tmp_path):
    assert set(practice_categories(9, ["car (sedan)", "flying bird", "Cat"])) == set(CATEGORIES) - {
        "car",
        "bird",
        "cat",
    }
    practice = write_practice(tmp_path, practice_categories(9, CATEGORIES), seed=0)
    assert len({sha256(stimulus.path) for stimulus in [*practice, *sketches.values()]}) == 9 + 64

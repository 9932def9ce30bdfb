from pathlib import Path

import pytest
from PIL import Image

from sketchgaze.analysis.dataset.source_stimuli import find_stimuli
from sketchgaze.errors import InputError


def test_stimuli_without_a_category_are_told_how_to_get_their_folders(tmp_path: Path):
    (tmp_path / "cat").mkdir()
    Image.new("L", (8, 8)).save(tmp_path / "cat" / "a.png")
    with pytest.raises(InputError, match=r"'a' of the category 'uncategorised'.*`stimuli=` to the import too"):
        find_stimuli([], {"a": "uncategorised"}, tmp_path, [])

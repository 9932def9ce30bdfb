"""Where on a sketch a simulated viewer may look, and how much each place attracts."""

import functools
import zlib

import numpy as np
import shapely

from sketchgaze.stimuli.catalogue import Stimulus
from sketchgaze.stimuli.contours import read_contours
from sketchgaze.stimuli.geometry import Floats, Rect
from sketchgaze.stimuli.images import ink

_GRID = 32
_INK_PLACES = 64
_FACE_PARTS = ("head", "face", "eye", "nose", "mouth", "beak")
_FACE_PULL = 4.0


def places_of_interest(
    stimulus: Stimulus, rect: Rect, part_share: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Screen positions (n, 2) and their weights. Parts get `part_share` of the weight, and ink the rest."""
    files = filter(None, (stimulus.path, stimulus.contours_path))
    density, parts, pulls = _attractions(stimulus, tuple(path.stat().st_mtime_ns for path in files))
    row, column = np.divmod(density.searchsorted(rng.random(_INK_PLACES) * density[-1]), _GRID)
    inked = (np.column_stack([column, row]) + rng.random((_INK_PLACES, 2))) / _GRID
    weights = np.concatenate([np.full(_INK_PLACES, (1 - part_share) / _INK_PLACES), part_share * pulls / pulls.sum()])
    return np.vstack([inked, parts]) * rect[2:] + rect[:2], weights


@functools.lru_cache(maxsize=1024)
def _attractions(stimulus: Stimulus, version: tuple[int, ...]) -> tuple[Floats, Floats, Floats]:
    """What is the same for every viewer: the cumulative pull of the ink, and each part's place and pull."""
    # Dense ink is detail, which draws the eye more than a lone stroke does. A blank page is looked at anywhere.
    density = np.cumsum(ink(stimulus.path, (_GRID, _GRID)).ravel().astype(float) ** 1.5 + 1e-9)
    parts = read_contours(stimulus).parts
    labels = [part.label for part in parts]
    places = shapely.get_coordinates(shapely.point_on_surface([part.shape for part in parts]))
    return density, places, np.array([_pull(label) / labels.count(label) for label in labels])


def _pull(label: str) -> float:
    """Faces attract most. Other parts differ, by a rule that is arbitrary but the same for every viewer."""
    if any(word in label for word in _FACE_PARTS):
        return _FACE_PULL
    return 0.3 + 1.7 * zlib.crc32(label.encode(errors="replace")) / 2**32

"""Finding and reading a saliency model's maps."""

import unicodedata
from collections import Counter
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from sketchgaze.analysis.dataset.file_names import stimulus_paths
from sketchgaze.errors import InputError
from sketchgaze.stimuli.catalogue import IMAGE_SUFFIXES
from sketchgaze.stimuli.images import MAX_PIXELS, image_size

_SUFFIXES = IMAGE_SUFFIXES | {".npy"}
# JPEG leaves the channels of a gray image a little apart.
_GRAY_WITHIN = 8


def find_maps(folder: Path, categories: Mapping[str, str]) -> dict[str, Path]:
    """The map of each stimulus that has one: at its id, at the path `export` gives it, or by a name that is its alone.

    Ids are only compared with the folder's listing, and never become paths.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the folder of the model's maps with `maps=`.")
    files: dict[str, list[Path]] = {}
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if path.suffix.lower() in _SUFFIXES and not any(part.startswith(".") for part in relative.parts):
            files.setdefault(_key(relative.as_posix()), []).append(path)
    exported, found = stimulus_paths(categories), {}
    bare = {stimulus: _key(stimulus).rpartition("/")[2] for stimulus in categories}
    uses = Counter(bare.values())
    for stimulus, category in categories.items():
        names = [_key(stimulus), _key(f"{category}/{stimulus}"), exported[stimulus]]
        names += [bare[stimulus]] if uses[bare[stimulus]] == 1 else []
        if paths := next((files[name] for name in names if name in files), None):
            if len(paths) > 1:
                raise InputError(f"{paths[0]} and {paths[1]} are both a map of {stimulus!r}. Remove one.")
            found[stimulus] = paths[0]
    if not found:
        raise InputError(
            f"{folder} has no map of any stimulus. Name each after its stimulus, "
            f"such as {next(iter(exported.values()))}.png; .npy and other image formats work too."
        )
    return found


def read_map(path: Path) -> np.ndarray:
    """(height, width), higher where more salient."""
    try:
        values = _array(path) if path.suffix.lower() == ".npy" else _image(path)
    except InputError:
        raise
    except (OSError, ValueError, EOFError, SyntaxError) as error:
        raise InputError(f"{path} cannot be read ({error}). Save it again.") from None
    if not np.isfinite(values).all():
        raise InputError(f"{path} holds NaN or infinity. Save a finite value for every pixel.")
    return values


def _key(name: str) -> str:
    suffix = PurePosixPath(name).suffix
    return unicodedata.normalize("NFC", name.removesuffix(suffix) if suffix.lower() in _SUFFIXES else name)


def _array(path: Path) -> np.ndarray:
    stored = np.lib.format.open_memmap(path, mode="r")
    values = stored.squeeze() if stored.ndim > 2 else stored
    if values.ndim != 2 or values.dtype.kind not in "biuf" or not 0 < values.size <= MAX_PIXELS:
        raise InputError(
            f"{path} holds {stored.dtype} in the shape {stored.shape}. Save numbers in the shape (height, width), "
            f"at most {MAX_PIXELS:,} of them."
        )
    return np.array(values, float)


def _image(path: Path) -> np.ndarray:
    """The stored values at their full depth, where `load_image` would give their look in 8 bits."""
    image_size(path)  # Refuses what is no image, or too large.
    with Image.open(path) as image:
        if image.mode in ("L", "I", "F") or image.mode.startswith("I;16"):
            return np.asarray(image, float)
        pixels = np.asarray(image.convert("RGBA"))
    if np.ptp(pixels[..., :3], axis=2).max() > _GRAY_WITHIN or pixels[..., 3].min() < 255:
        raise InputError(f"{path} has colour or transparency, so its values are unknown. Save the map in gray.")
    return pixels[..., 1].astype(float)

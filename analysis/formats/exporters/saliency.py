"""Fixation maps and locations in the folder layout of the CAT2000 saliency benchmark."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from isal import isal_zlib
from PIL import Image
from scipy.io import savemat
from threadpoolctl import threadpool_limits

from sketchgaze.analysis.dataset.file_names import file_names, stimulus_paths
from sketchgaze.analysis.dataset.fixation_table import countable
from sketchgaze.analysis.dataset.load import Dataset
from sketchgaze.analysis.formats.exporters.shareable import in_threads
from sketchgaze.analysis.maps.density import draw
from sketchgaze.analysis.maps.viewings import to_viewings
from sketchgaze.errors import InputError
from sketchgaze.stimuli.catalogue import Stimulus
from sketchgaze.stimuli.images import load_image
from sketchgaze.tables import write_table

MAX_MAP_PIXELS = 40_000_000  # An 8K screen has 33 million.
_MAT_HEADER = b"MATLAB 5.0 MAT-file".ljust(116)
_MAT_COMPRESSED = 15


def write_saliency_maps(dataset: Dataset, folder: Path, sigma_deg: float) -> None:
    """Several regimes get a folder each."""
    fixations = countable(dataset.fixations)
    if fixations.empty:
        raise InputError("No fixation counts, so there is no map. `sketchgaze export --to csv` lists the reasons.")
    regimes = file_names(sorted(fixations["regime"].unique()))
    for regime, rows in fixations.groupby("regime"):
        _write_set(rows, dataset.catalogue, folder / regimes[regime] if len(regimes) > 1 else folder, sigma_deg)


def _write_set(fixations: pd.DataFrame, catalogue: dict[str, Stimulus], folder: Path, sigma_deg: float) -> None:
    by_stimulus = fixations.groupby("stimulus")
    index = by_stimulus.agg(
        category=("category", "first"),
        regime=("regime", "first"),
        pilot=("pilot", "first"),
        viewers=("participant", "nunique"),
        fixations=("viewing", "size"),
        width_px=("stimulus_width_px", "max"),
        height_px=("stimulus_height_px", "max"),
    )
    if (large := index.index[index["width_px"] * index["height_px"] > MAX_MAP_PIXELS]).size:
        raise InputError(
            f"The map of {large[0]!r} would be over the limit of {MAX_MAP_PIXELS:,} pixels. Check its size."
        )
    paths, rows_of = stimulus_paths(index["category"].to_dict()), by_stimulus.indices
    sizes = dict(
        zip(index.index, zip(index["width_px"].tolist(), index["height_px"].tolist(), strict=True), strict=True)
    )

    def write(name: str) -> None:
        rows, size_px = fixations.take(rows_of[name]), sizes[name]
        places = {kind: folder / kind / paths[name] for kind in ("FIXATIONMAPS", "FIXATIONLOCS", "Stimuli")}
        viewings = to_viewings(rows, sigma_deg)
        density = draw(viewings.paths.xy, viewings.sigma, viewings.paths.duration, size_px)
        _save_png(Image.fromarray(_eight_bit(density)), places["FIXATIONMAPS"])
        locations = _locations(rows, size_px)
        _save_png(Image.fromarray(locations), places["FIXATIONLOCS"])
        _save_mat(locations, places["FIXATIONLOCS"])
        if name in catalogue:
            _save_png(load_image(catalogue[name].path, size_px), places["Stimuli"])

    with threadpool_limits(1):
        in_threads(write, list(index.index), "Writing maps")
    write_table(index.assign(sigma_deg=sigma_deg, path=index.index.map(paths)).reset_index(), folder / "maps.csv")
    write_table(fixations.drop(columns="viewing"), folder / "fixations.csv")


def _eight_bit(density: np.ndarray) -> np.ndarray:
    density -= density.min()
    density *= 255 / (density.max() or 1)
    return np.rint(density, out=density).astype(np.uint8)


def _locations(fixations: pd.DataFrame, size_px: tuple[int, int]) -> np.ndarray:
    """True at each pixel that holds a fixation."""
    x, y = (
        np.minimum(fixations[axis].to_numpy() * (side / fixations[shown].to_numpy()), side - 1).astype(int)
        for axis, shown, side in zip(
            ("x_px", "y_px"), ("stimulus_width_px", "stimulus_height_px"), size_px, strict=True
        )
    )
    locations = np.zeros(size_px[::-1], bool)
    locations[y, x] = True
    return locations


def _save_png(image: Image.Image, stem: Path) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    image.save(stem.with_suffix(".png"), compress_level=1, compress_type=zlib.Z_RLE)


def _save_mat(locations: np.ndarray, stem: Path) -> None:
    """SciPy's own compression takes several times as long, and its header has the date, so two exports would differ."""
    savemat(plain := io.BytesIO(), {"fixLocs": locations})
    version, packed = plain.getvalue()[len(_MAT_HEADER) : 128], isal_zlib.compress(plain.getbuffer()[128:])
    stem.with_suffix(".mat").write_bytes(
        _MAT_HEADER + version + struct.pack("II", _MAT_COMPRESSED, len(packed)) + packed
    )

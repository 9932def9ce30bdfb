"""Small copies of the stimuli. Decoding is most of what an image costs, and several results need every image."""

import math
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Self

from isal import isal_zlib
from joblib import cpu_count
from PIL import Image

from sketchgaze.errors import InputError
from sketchgaze.progress import track
from sketchgaze.stimuli.catalogue import Stimulus
from sketchgaze.stimuli.images import small_image

SIDE_PX = (256, 720)
"""A copy's longer side is between these, unless the image is smaller. It is the second among few stimuli."""
_PIXELS_IN_ALL = 300_000_000
_MOST_BYTES = 500_000_000


class Thumbnails:
    """The images of those `viewed` that are in `catalogue`, decoded in the background and kept compressed."""

    def __init__(self, catalogue: Mapping[str, Stimulus], viewed: Collection[str]) -> None:
        self._catalogue = catalogue
        self.paths = {name: catalogue[name].path for name in sorted(viewed) if name in catalogue}
        self._side_px = min(max(math.isqrt(_PIXELS_IN_ALL // max(len(self.paths), 1)), SIDE_PX[0]), SIDE_PX[1])
        self._kept: dict[str, tuple[str, tuple[int, int], bytes]] = {}
        self._bytes = 0
        self._threads = ThreadPoolExecutor(max(cpu_count() - 1, 1))  # Pillow decodes without the interpreter's lock.
        self._reading = {name: self._threads.submit(self._keep, name) for name in self.paths}
        self._threads.shutdown(wait=False)

    def wait(self) -> Self:
        """Help to decode those that remain."""
        for name, future in track(self._reading.items(), "Reading the images", len(self._reading)):
            if future.cancel():
                self._keep(name)
        for future in self._reading.values():
            if not future.cancelled():
                future.result()
        self._reading = {}
        return self

    def close(self) -> None:
        """Stop decoding."""
        self._threads.shutdown(cancel_futures=True)

    def __getitem__(self, name: str) -> Image.Image:
        """Any image of the catalogue, viewed or not. InputError if the file cannot be read."""
        if name not in self._kept:
            return self._shrunk(self._catalogue[name].path)
        mode, size_px, packed = self._kept[name]
        return Image.frombytes(mode, size_px, isal_zlib.decompress(packed))

    def _keep(self, name: str) -> None:
        if self._bytes <= _MOST_BYTES:
            with suppress(InputError):  # Raised again for whoever needs the image.
                image = self._shrunk(self.paths[name])
                self._kept[name] = image.mode, image.size, isal_zlib.compress(image.tobytes(), 1)
                self._bytes += len(self._kept[name][2])

    def _shrunk(self, path: Path) -> Image.Image:
        image = small_image(path, self._side_px)
        image.thumbnail((SIDE_PX[1],) * 2, Image.Resampling.HAMMING)
        return image

"""Searching what is shared for a planted name, also where it is compressed or embedded."""

import base64
import contextlib
import io
import re
import zipfile
import zlib

import h5py
import numpy as np

MARKER = "Zelda_Quixby"
_BASE64 = re.compile(rb"[A-Za-z0-9+/]{16,}")
_DEFLATED = re.compile(rb"\x1f\x8b\x08|\x78[\x01\x5e\x9c\xda]")  # How gzip and zlib streams begin, as in PDF and PNG.


def files_holding(folder, marker=MARKER):
    """The files under `folder` that have `marker` in their name or anywhere inside, in any letter case."""
    spellings = [marker.lower().encode(encoding) for encoding in ("utf-8", "utf-16-le", "utf-16-be")]
    found = []
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        layers = [name.encode(), *(_layers(path.read_bytes()) if path.is_file() else [])]
        if any(spelling in layer for layer in map(bytes.lower, layers) for spelling in spellings):
            found.append(name)
    return found


def _layers(data, depth=4):
    """`data`, and whatever can be unpacked from it."""
    yield data
    for inner in _unpacked(data) if depth else ():
        yield from _layers(inner, depth - 1)


def _unpacked(data):
    for text in _BASE64.findall(data):
        yield base64.b64decode(text + (b"A==" if len(text) % 4 == 1 else b"=="))
    for start in _DEFLATED.finditer(data):
        with contextlib.suppress(zlib.error):
            yield zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(memoryview(data)[start.start() :])
    if data.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            yield from map(archive.read, archive.namelist())
    if data.startswith(b"\x89HDF"):  # Its filters shuffle the bytes before they compress them.
        with h5py.File(io.BytesIO(data)) as file:
            names = []
            file.visit(names.append)
            arrays = [np.asarray(file[name][()]) for name in names if isinstance(file[name], h5py.Dataset)]
            yield from (repr(array.tolist()).encode() for array in arrays if array.dtype.kind in "OSV")

"""The session file: HDF5 with a group for each table and a 1-D dataset for each column.

Each chunk of numbers has zlib's checksum. In the 1.8 format nothing guards texts or the index of chunks, whose damage
gives zeros in silence, so the root and each group also carry a `crc32`.
"""

import dataclasses
import json
import re
import struct
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import h5py
import numpy as np
import pandas as pd
from isal import isal_zlib

from sketchgaze import __version__
from sketchgaze.analysis.session.eyes import rule_words
from sketchgaze.analysis.session.model import COLUMNS, SACCADE_COURSE, Session, table, trial_variables
from sketchgaze.analysis.session.phases import phases_of
from sketchgaze.errors import InputError
from sketchgaze.files import new_file
from sketchgaze.stimuli.geometry import Screen

FORMAT_VERSION = 2
_FIELDS = {
    "participant": str,
    "regime": str,
    "tracker": str,
    "pilot": bool,
    "complete": bool,
    "rate_hz": float,
    "eye": str,
}
_GEOMETRY = ("screen_width_px", "screen_height_px", "screen_width_mm", "screen_height_mm", "distance_mm")
_LATER_COLUMNS = (*SACCADE_COURSE, "planned_ms")  # Older files lack them.
_OPTIONAL = ("frames", "triggers")  # A file may lack these groups.
_TRACKERS_OF_FORMAT_1 = ("eyelink", "iviewx", "mouse", "simulated", "replay")
_CHUNK_ROWS = 65_536
_FILTERS = [h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE]
_HEAP_ENTRY = struct.Struct("<H6xQ")  # Index and length. A heap's own header has its length in the same place.


def write_session(session: Session, path: Path, *, overwrite: bool = False) -> None:
    """Write `session`; the file appears whole or not at all."""
    session = dataclasses.replace(session, phases=phases_of(session))
    attributes: dict[str, Any] = {
        "software_version": __version__,
        **session.details,
        "format_version": _format_needed(session),
        **{name: kind(getattr(session, name)) for name, kind in _FIELDS.items()},
        **dict(zip(_GEOMETRY, dataclasses.astuple(session.screen), strict=True)),
    }
    # HDF5 1.8 is the first format with checksums in its headers, and the last that older MATLAB reads.
    with (
        new_file(path, overwrite=overwrite) as scratch,
        h5py.File(scratch, "w", libver=("v108", "v108"), track_order=True) as file,
    ):
        file.attrs.update(attributes | {"crc32": _text_checksum(attributes)})
        names = [name for name in COLUMNS if name != "triggers" or len(session.triggers)]
        groups = {name: file.create_group(name, track_order=True) for name in names}
        for name, group in reversed(groups.items()):  # The samples go last, for `_check_heaps`.
            columns = {_escape(column): _storable(values) for column, values in getattr(session, name).items()}
            group.attrs["crc32"] = _checksum(columns)
            for column, values in columns.items():
                if values.dtype.kind == "O":
                    group.create_dataset(column, data=values, dtype=h5py.string_dtype())
                elif len(values):
                    _write_numbers(group, column, values)
                else:
                    group.create_dataset(column, data=values)


def _write_numbers(group: h5py.Group, name: str, values: np.ndarray) -> None:
    """With HDF5's usual shuffle and gzip, which ISA-L does in a third of the time. That speeds up an import."""
    rows = min(len(values), _CHUNK_ROWS)
    dataset = group.create_dataset(name, values.shape, values.dtype, chunks=(rows,), shuffle=True, compression="gzip")

    def packed(start: int) -> bytes:
        chunk = np.resize(values[start : start + rows], rows)  # The last is stored at full size too.
        return isal_zlib.compress(chunk.view(np.uint8).reshape(rows, -1).T.tobytes(), 1)

    starts = range(0, len(values), rows)
    with ThreadPoolExecutor(2) as pool:
        for start, chunk in zip(starts, (pool.map if len(starts) > 1 else map)(packed, starts), strict=True):
            dataset.id.write_direct_chunk((start,), chunk)


def _format_needed(session: Session) -> int:
    """A reader of format 1 would take any trial that we showed for the paper's, and pool its conditions.

    It would also call a later tracker's gaze imported, and one that was made of two eyes unfiltered.
    """
    protocol = json.loads(str(session.details.get("protocol", "{}")))
    is_new = protocol.get("phase") or trial_variables(session.trials) or session.tracker not in _TRACKERS_OF_FORMAT_1
    return FORMAT_VERSION if (protocol and is_new) or session.eye == "mixed" or rule_words(session) else 1


def _escape(column: str) -> str:
    """In HDF5, a slash in a name makes a group, and a dot alone means the group itself."""
    return "%2E" if column == "." else column.replace("%", "%25").replace("/", "%2F")


def _storable(values: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(values):
        return np.ascontiguousarray(values.to_numpy())
    # HDF5 strings end at a NUL.
    return np.array([str(text).replace("\0", "\\x00") for text in values.fillna("").tolist()], object)


def _checksum(columns: Mapping[str, np.ndarray]) -> int:
    checksum = 0
    for values in columns.values():
        checksum = isal_zlib.crc32("\0".join(values).encode() if values.dtype.kind == "O" else values.data, checksum)
    return checksum


def _text_checksum(attributes: Mapping[str, Any]) -> int:
    texts = (value for value in attributes.values() if isinstance(value, str))
    return isal_zlib.crc32("\0".join(texts).encode(errors="replace"))


def read_session(path: Path | str, tables: Collection[str] = tuple(COLUMNS)) -> Session:
    """Read a session file. One that is damaged is refused.

    Args:
        path: The file.
        tables: The tables to read. The others stay empty, which saves reading the samples.

    Returns:
        The session. Its times are ms on one clock, and its positions are pixels from the screen's top-left corner.
    """
    if not Path(path).is_file():
        raise InputError(f"{path}: there is no such file.")
    try:
        with h5py.File(path, "r") as file:
            rewritten = _check_heaps(Path(path), file.get("samples/time_ms"))
            details = {name: _attribute(value) for name, value in file.attrs.items()}
            _check_version(path, details.pop("format_version", None))
            # A lab may set attributes, as to rename a participant. One that it sets anew comes after the checksum.
            edited = rewritten or list(details)[-1:] != ["crc32"]
            if details.pop("crc32", None) != _text_checksum(details) and not edited:
                raise ValueError("its attributes do not match their checksum")
            fields = {name: kind(details.pop(name)) for name, kind in _FIELDS.items()}
            screen = Screen(*(details.pop(name) for name in _GEOMETRY))
            groups = ["trials" if name == "phases" and name not in file else name for name in tables]
            frames = {name: _read_table(name, file[name]) for name in groups if name in file or name not in _OPTIONAL}
    except InputError:
        raise
    except (PermissionError, BlockingIOError):
        raise InputError(f"{path} cannot be opened. Close it in other programs, and check its permissions.") from None
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, isal_zlib.error) as error:  # type: ignore[misc]
        raise InputError(f"{path} is damaged, or no session file ({error}). Restore it from a backup.") from None
    session = Session(**fields, screen=screen, details=details, **frames)
    return dataclasses.replace(session, phases=phases_of(session)) if "phases" in tables else session


def _attribute(value: Any) -> Any:
    """As plain values, also where another program wrote one as an array or as a string of fixed length."""
    values = [one.decode(errors="replace") if isinstance(one, bytes) else one for one in np.ravel(value).tolist()]
    return values[0] if len(values) == 1 else values


def _check_heaps(path: Path, samples: h5py.Dataset | None) -> bool:
    """Refuse a damaged heap of texts, and say whether a text was rewritten in place, as by `attrs.modify`.

    HDF5 cannot be left to find this damage: it loops for ever on an entry of no length. Texts of fixed length need no
    heap, but h5py reads such an attribute as bytes, and cuts a longer value that is written to it.
    """
    rewritten = False
    size = path.stat().st_size
    with path.open("rb") as stream:
        data = stream.read(min(size, samples.id.get_chunk_info(0).byte_offset) if samples and samples.chunks else size)
    for heap in re.finditer(b"GCOL\x01\0\0\0.{8}", data, re.DOTALL):
        at, end = heap.end(), min(len(data), heap.start() + _HEAP_ENTRY.unpack(heap[0])[1])
        previous = 0
        while at + _HEAP_ENTRY.size <= end:
            index, length = _HEAP_ENTRY.unpack_from(data, at)
            if not index and not length:
                raise ValueError("its texts cannot be read")
            at += _HEAP_ENTRY.size + (length + 7) // 8 * 8 if index else length
            rewritten |= index > previous + 1  # The old text's number is left unused.
            previous = index
    return rewritten


def _check_version(path: Path | str, version: Any) -> None:
    if version is None:
        raise InputError(f"{path} is HDF5, but no session file. If it is a tracker's, use `sketchgaze import`.")
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}; this sketchgaze reads up to {FORMAT_VERSION}. Upgrade it.")


def _read_table(name: str, group: h5py.Group) -> pd.DataFrame:
    columns = {unquote(column): _read_column(group, column) for column in group}
    if missing := [column for column in COLUMNS[name] if column not in columns and column not in _LATER_COLUMNS]:
        raise KeyError(f"/{name} has no {missing[0]}")
    if "crc32" in group.attrs and group.attrs["crc32"] != _checksum(columns):
        raise ValueError(f"/{name} does not match its `crc32`; if it was edited on purpose, delete that attribute")
    typed = {c: pd.array(values, dtype="str") if values.dtype.kind == "O" else values for c, values in columns.items()}
    return pd.DataFrame(typed, copy=False) if typed.keys() >= COLUMNS[name].keys() else table(name, typed)


def _read_column(group: h5py.Group, name: str) -> np.ndarray:
    """Through h5py's low level, which halves the time for a session's many short columns."""
    dataset = h5py.h5d.open(group.id, name.encode())
    values = np.empty(dataset.shape, dataset.dtype)
    if values.size <= _CHUNK_ROWS or not _unpack_chunks(dataset, values):
        dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
    is_text = h5py.check_string_dtype(values.dtype)
    return np.array([text.decode() for text in values.tolist()], object) if is_text else values


def _unpack_chunks(dataset: h5py.h5d.DatasetID, values: np.ndarray) -> bool:
    """The inverse of `_write_numbers`, twice as quick as HDF5's. False for a column that is stored another way."""
    storage = dataset.get_create_plist()
    filters = [storage.get_filter(at)[0] for at in range(storage.get_nfilters())]
    if values.dtype.kind not in "iuf" or filters != _FILTERS or storage.get_chunk() != (_CHUNK_ROWS,):
        return False
    for start in range(0, len(values), _CHUNK_ROWS):
        skipped_filters, chunk = dataset.read_direct_chunk((start,))
        if skipped_filters:
            return False
        rows = values[start : start + _CHUNK_ROWS].view(np.uint8).reshape(-1, values.itemsize)
        planes = np.frombuffer(isal_zlib.decompress(chunk, bufsize=_CHUNK_ROWS * values.itemsize), np.uint8)
        np.stack(list(planes.reshape(values.itemsize, _CHUNK_ROWS)[:, : len(rows)]), axis=1, out=rows)
    return True

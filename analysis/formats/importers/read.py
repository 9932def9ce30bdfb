"""Telling formats apart by their content, and reading any of them."""

from pathlib import Path

import h5py

from sketchgaze.analysis.formats.importers import asc, bids, edf, gazepoint, iohub, smi, smi_events, tobii
from sketchgaze.analysis.formats.importers.cells import find_header
from sketchgaze.analysis.formats.importers.lines import first_bytes, first_lines
from sketchgaze.analysis.formats.importers.options import DEFAULTS, ImportOptions
from sketchgaze.analysis.formats.importers.own import read_own_session
from sketchgaze.analysis.formats.importers.parsed import Parsed
from sketchgaze.analysis.formats.importers.plain import read_sample_table
from sketchgaze.analysis.formats.importers.recording import Recording, assemble
from sketchgaze.analysis.formats.importers.reports import report_header
from sketchgaze.errors import InputError

_VENDOR_TABLES = (
    (smi_events.is_smi_events, smi_events.read_smi_events),
    (smi.smi_header, smi.read_smi_samples),
    (tobii.tobii_header, tobii.read_tobii),
    (gazepoint.gazepoint_header, gazepoint.read_gazepoint),
)


def read_recording(path: Path | str, options: ImportOptions = DEFAULTS) -> Recording:
    """Read any file that `sketchgaze import` makes a session of, or a session file."""
    path = Path(path)
    return assemble(path, _parse(path, options), options)


def _parse(path: Path, options: ImportOptions) -> Parsed:
    start = first_bytes(path)
    if start.startswith(edf.MAGIC):
        return edf.read_edf(path)
    if start.startswith(b"\x89HDF"):
        return iohub.read_iohub(path, options) if _is_iohub(path) else read_own_session(path)
    head = first_lines(start)
    if asc.is_asc(head):
        return asc.read_asc(path, head)
    if bids.is_bids(head):
        return bids.read_bids(path, options)
    if {"x", "y"} <= set(options.columns) or find_header(head, "timems", "xpx", "ypx"):
        return read_sample_table(path, options)
    if report_header(head):
        raise InputError(
            f"{path} is a fixation report, with neither samples nor a clock for a session. Make a fixation table of "
            "it, which `analyze` reads, with `sketchgaze import` and --out FIXATIONS.csv."
        )
    for recognises, read in _VENDOR_TABLES:
        if recognises(head):
            return read(path, head, options)
    if b"\0" in start:
        raise InputError(
            f'{path} is not UTF-8 text, an EyeLink EDF or HDF5. Save a workbook or UTF-16 text as "CSV UTF-8"; '
            "export SMI's IDF, and other binary files, as text with the tracker's own software."
        )
    return read_sample_table(path, options)


def _is_iohub(path: Path) -> bool:
    try:
        with h5py.File(path, "r") as file:
            return iohub.ROOT in file
    except (OSError, RuntimeError, LookupError) as error:
        raise InputError(f"{path} is a damaged HDF5 file ({error}). Restore it from a backup.") from None

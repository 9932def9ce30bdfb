"""A module for each format, with `recognises(source)` and `read(source)`, which gives a `Parsed`."""

from importlib import import_module

from sketchgaze.analysis.formats.importers.parsed import Parsed, Source
from sketchgaze.errors import InputError

# The first that recognises a file reads it.
FORMATS = (
    "edf",
    "iohub",
    "own",
    "asc",
    "bids",
    "plain",
    "reports",
    "smi_events",
    "smi",
    "tobii",
    "gazepoint",
)


def parse(source: Source) -> Parsed:
    readers = {name: import_module(f"{__name__}.{name}") for name in FORMATS}
    for reader in readers.values():
        if reader.recognises(source):
            return reader.read(source)
    if b"\0" in source.start:
        raise InputError(
            f"{source.path} is not UTF-8 text, an EyeLink EDF or HDF5. Save a workbook or UTF-16 text as "
            "\"CSV UTF-8\"; export SMI's IDF, and other binary files, as text with the tracker's own software."
        )
    return readers["plain"].read(source)  # It says which columns the file lacks.

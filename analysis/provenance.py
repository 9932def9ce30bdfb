"""What a result was made from: settings, seeds, versions, and each input by its kind, id and hash, never its name."""

import hashlib
import json
import platform
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd

from sketchgaze import __version__
from sketchgaze.analysis.dataset.load import Dataset
from sketchgaze.files import sha256

_LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow", "shapely", "rapidfuzz", "pillow", "matplotlib", "jax")


def provenance(dataset: Dataset, settings: dict[str, Any]) -> dict[str, Any]:
    protocols = {str(one.details["protocol"]) for one in dataset.sessions.values() if "protocol" in one.details}
    libraries = {name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)}
    return {
        "pilot": dataset.pilot,
        "settings": settings,
        "inputs": [{"kind": kind, "id": name, "sha256": digest} for kind, name, digest in _inputs(dataset)],
        "studies": [{"id": study.id, "seed": study.seed} for study in dataset.studies],
        "protocols": [json.loads(protocol) for protocol in sorted(protocols)],
        "versions": {"sketchgaze": __version__, "python": platform.python_version()} | libraries,
    }


def _inputs(dataset: Dataset) -> Iterator[tuple[str, str, str]]:
    known: dict[Path, tuple[str, str]] = {}
    for study in dataset.studies:
        known |= {study.folder / "study.toml": ("study", study.id), study.folder / "plan.csv": ("plan", study.id)}
    for label, ref in dataset.session_refs.items():
        known[ref.path] = ref.kind, label
    tables = [path for path in dataset.files if path not in known]
    known |= {path: ("fixation table", str(number)) for number, path in enumerate(tables, 1)}
    for path in dataset.files:
        yield *known[path], sha256(path)

    names = sorted(set(dataset.fixations["stimulus"].unique()) & set(dataset.catalogue))
    shown = [dataset.catalogue[name] for name in names]
    for kind, paths in (
        ("images", [stimulus.path for stimulus in shown]),
        ("contour files", [stimulus.contours_path for stimulus in shown if stimulus.contours_path]),
    ):
        if paths:
            hashes = "".join(f"{sha256(path)}\n" for path in paths)
            yield f"{len(paths)} {kind} (their hashes, by stimulus)", "", hashlib.sha256(hashes.encode()).hexdigest()
    # A DataFrame has no file to hash.
    rows = pd.util.hash_pandas_object(dataset.fixations, index=False).to_numpy()
    yield "all fixations as read (row hashes)", "", hashlib.sha256(rows.tobytes()).hexdigest()

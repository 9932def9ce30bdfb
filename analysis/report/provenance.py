"""What a result was made from: inputs by their hashes, settings, seeds and versions. No path names a machine."""

import dataclasses
import hashlib
import json
import platform
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd

from sketchgaze import __version__
from sketchgaze.analysis.report.results import Results
from sketchgaze.files import sha256

_LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow", "shapely", "rapidfuzz", "pillow", "matplotlib", "jax")


def provenance(results: Results) -> dict[str, Any]:
    sources = results.sources
    inputs = [{"name": _short_name(path, results), "sha256": sha256(path)} for path in sources.files]
    shown = [
        sources.catalogue[name] for name in sorted(set(sources.fixations["stimulus"].unique()) & set(sources.catalogue))
    ]
    for kind, paths in (
        ("images", [stimulus.path for stimulus in shown]),
        ("contour files", [stimulus.contours_path for stimulus in shown if stimulus.contours_path]),
    ):
        if paths:
            inputs.append({"name": f"{len(paths)} {kind} (their hashes, by stimulus)", "sha256": _of_all(paths)})
    # A DataFrame has no file to hash.
    rows = pd.util.hash_pandas_object(sources.fixations, index=False).to_numpy()
    inputs.append({"name": "all fixations as read (row hashes)", "sha256": hashlib.sha256(rows.tobytes()).hexdigest()})
    protocols = sorted({str(one.details["protocol"]) for one in sources.sessions.values() if "protocol" in one.details})
    return {
        "pilot": sources.pilot,
        "settings": dataclasses.asdict(results.settings),
        "inputs": inputs,
        "studies": [{"id": study.id, "seed": study.seed} for study in sources.studies],
        "protocols": [json.loads(protocol) for protocol in protocols],
        "versions": {"sketchgaze": __version__, "python": platform.python_version()} | _library_versions(),
    }


def _short_name(path: Path, results: Results) -> str:
    path = path.resolve()
    folders = (study.folder.resolve() for study in results.sources.studies)
    study = next((folder for folder in folders if path.is_relative_to(folder)), path)
    return path.relative_to(study.parent).as_posix()


def _of_all(paths: Iterable[Path]) -> str:
    return hashlib.sha256("".join(f"{sha256(path)}\n" for path in paths).encode()).hexdigest()


def _library_versions() -> dict[str, str]:
    return {name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)}

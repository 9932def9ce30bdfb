"""Writing results so that they appear whole or not at all, and never replace what is not ours."""

import hashlib
import itertools
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sketchgaze.errors import InputError

_PLAIN_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_-]{0,63}")
_SCRATCH_NAME = re.compile(r"\.partial-[0-9a-f]{8}")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def safe_name(text: str) -> str:
    """One path component for any text. Different texts stay different, also where letter case is ignored."""
    if _PLAIN_NAME.fullmatch(text):
        return text
    readable = re.sub(r"[^A-Za-z0-9_-]+", "_", text).strip("_-")[:48]
    return f"{readable or 'x'}-{hashlib.sha256(text.encode(errors='backslashreplace')).hexdigest()[:8]}"


def refuse_existing(path: Path) -> None:
    """Call before long work whose result `new_file` would then refuse to write."""
    if path.exists():
        raise InputError(f"{path} already exists, and is left as it is. Choose another name, or move it away.")


def free_path(path: Path) -> Path:
    """`path`, or if that is taken `<name>-2`, and so on."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(one for one in itertools.chain([path], numbered) if not one.exists())


def is_locked(path: Path) -> bool:
    """Whether a living process holds this lock file."""
    from filelock import FileLock, Timeout

    if not path.exists():
        return False
    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # A read-only folder, in which nothing can be running.
        return False


def is_abandoned_scratch(path: Path) -> bool:
    """Whether a killed command left this `scratch_folder`."""
    return bool(_SCRATCH_NAME.fullmatch(path.name)) and path.is_dir() and not is_locked(path / "lock")


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield an empty folder below `parent`, which is deleted afterwards. Any that a kill left there go first."""
    from filelock import FileLock

    for path in filter(is_abandoned_scratch, list(parent.glob(".partial-*"))):
        shutil.rmtree(path, ignore_errors=True)
    scratch = parent / f".partial-{secrets.token_hex(4)}"
    try:
        with FileLock(scratch / "lock"):
            (scratch / "files").mkdir()
            yield scratch / "files"
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def new_file(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` if the block succeeds."""
    if not overwrite:
        refuse_existing(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{secrets.token_hex(4)}-{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if not overwrite:
            refuse_existing(path)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def output_folder(folder: Path, kind: str) -> Iterator[Path]:
    """Yield an empty scratch folder, whose files move into `folder` if the block succeeds.

    They replace the whole of an earlier result of this `kind`, so that two runs never mix. Any other file, or one
    that was edited since, stays; if it is in the way, nothing changes.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the results.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with scratch_folder(folder) as scratch:
            yield scratch
            _publish(scratch, folder, folder / f".sketchgaze-{kind}.json")
    finally:
        if not any(folder.iterdir()):
            folder.rmdir()


def _publish(scratch: Path, folder: Path, manifest: Path) -> None:
    new = {path.relative_to(scratch).as_posix(): sha256(path) for path in sorted(scratch.rglob("*")) if path.is_file()}
    ours = _unchanged_files(folder, manifest)
    for name in new:
        if (folder / name).exists() and name not in ours:
            raise InputError(
                f"{folder / name} is not from an earlier run of this command, or was edited since, and would be "
                "overwritten. Move it away, or choose another folder."
            )
    # The page that presents a result goes first and comes last, so that a half-moved result never looks whole.
    for name in sorted(ours, key=lambda name: not name.endswith(".html")):
        (folder / name).unlink()
    with new_file(manifest, overwrite=True) as listing:
        listing.write_text(json.dumps(new, indent=0), encoding="utf-8")
    for name in sorted(new, key=lambda name: name.endswith(".html")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).replace(folder / name)


def _unchanged_files(folder: Path, manifest: Path) -> set[str]:
    if not manifest.exists():
        return set()
    try:
        listed = dict(json.loads(manifest.read_bytes()))
    except (ValueError, TypeError):
        raise InputError(f"{manifest} is damaged. Choose another folder, or empty this one.") from None
    root = folder.resolve()
    paths = {name: (folder / name).resolve() for name in listed}
    return {
        name
        for name, path in paths.items()
        if path.is_relative_to(root) and path.is_file() and sha256(path) == listed[name]
    }

"""The stimuli in a folder of `<category>/<name>.png` or of `<name>.png`, with optional `<name>.json` part contours."""

import os
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from sketchgaze.errors import InputError, notice

MAX_STIMULI = 200_000
IMAGE_SUFFIXES = frozenset(
    (".png", ".jpg", ".jpeg", ".jfif", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".pbm", ".pgm", ".ppm")
)
STIMULUS_SUFFIXES = IMAGE_SUFFIXES | {".svg"}
UNCATEGORISED = "uncategorised"
_CLUTTER = frozenset(("thumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir"))
_NOTES = frozenset((".txt", ".md", ".csv", ".toml", ""))
_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True)
class Stimulus:
    """An image file, and the file of its part contours if it has one."""

    id: str
    """`<category>/<name>`, the same on every system."""
    category: str
    path: Path
    contours_path: Path | None = None


def read_catalogue(folder: Path | str) -> dict[str, Stimulus]:
    """List the stimuli in a folder, without opening any image.

    Args:
        folder: Holds a folder of images for each category. Or it holds the images themselves, whose category is then
            `uncategorised`. Part contours lie beside their image, as `<name>.json`.

    Returns:
        Each stimulus by its id, `<category>/<name>`, in order of id. It has `id`, `category`, `path` and
        `contours_path`, which is None without contours.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the folder that holds the images.")
    stimuli: list[Stimulus] = []
    folders: dict[str, Path] = {}
    unused: list[str] = []
    entries = _entries(folder)
    for path in (Path(entry.path) for entry in entries if entry.is_dir()):
        category = _as_id(path.name, folder)
        found = _read_category(path, category, unused)
        if found and (twin := folders.setdefault(category.lower(), path)) != path:
            raise InputError(f"{twin} and {path} name one category. Merge the folders, or rename one.")
        stimuli += found
        if len(stimuli) > MAX_STIMULI:
            break
    if stimuli:  # An image beside the categories is more likely an overview or a logo than a stimulus.
        unused += [entry.path for entry in entries if _split(entry.name)[1] in STIMULUS_SUFFIXES and entry.is_file()]
    else:
        stimuli = _read_category(folder, UNCATEGORISED, unused)
    if len(stimuli) > MAX_STIMULI:
        raise InputError(f"{folder} holds over {MAX_STIMULI:,} images, which is the limit. Split it.")
    if not stimuli:
        raise InputError(
            f"{folder} has no images, neither directly nor in category folders, such as {folder / 'cat' / '1.png'}. "
            "The formats are PNG, JPEG, GIF, BMP, TIFF, WebP, AVIF, PNM and SVG."
        )
    if unused:
        notice(
            f"Left out, as not <category>/<name> images in a known format or their contours: {', '.join(unused[:3])}"
            + (f" and {len(unused) - 3} more." if len(unused) > 3 else ".")
        )
    return {stimulus.id: stimulus for stimulus in sorted(stimuli, key=lambda stimulus: stimulus.id)}


def _read_category(folder: Path, category: str, unused: list[str]) -> list[Stimulus]:
    """The stimuli that lie directly in `folder`. What else might be one is added to `unused`."""
    # Names are matched without case, because Windows and macOS would merge files that differ only in that.
    images: dict[str, str] = {}
    svgs: dict[str, str] = {}
    contours: dict[str, str] = {}
    for entry in _entries(folder):
        stem, suffix = _split(entry.name)
        if entry.is_dir() or not (suffix in STIMULUS_SUFFIXES or suffix == ".json"):
            unused += [entry.path] if entry.is_dir() or suffix not in _NOTES else []
            continue
        files = {".json": contours, ".svg": svgs}.get(suffix, images)
        if (twin := files.setdefault(_as_id(stem, folder).lower(), entry.name)) != entry.name:
            raise InputError(f"{folder / twin} and {entry.path} name the same stimulus. Remove or rename one.")
    # An SVG beside an image of its name is that image's source.
    unused += [str(folder / name) for key, name in svgs.items() if key in images]
    images = svgs | images
    unused += [str(folder / name) for key, name in contours.items() if key not in images]
    return [
        Stimulus(
            f"{category}/{_as_id(_split(name)[0], folder)}",
            category,
            folder / name,
            folder / contours[key] if key in contours else None,
        )
        for key, name in images.items()
    ]


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            kept = [entry for entry in entries if entry.name[0] != "." and entry.name.lower() not in _CLUTTER]
    except OSError as error:
        raise InputError(f"{folder} cannot be listed: {error.strerror}. Check its permissions.") from None
    return sorted(kept, key=lambda entry: entry.name)


def _split(name: str) -> tuple[str, str]:
    stem, dot, suffix = name.rpartition(".")
    return (stem, dot + suffix.lower()) if dot else (name, "")


def _as_id(name: str, folder: Path) -> str:
    """macOS may store `é` as two characters where other systems store one."""
    if _NOT_TEXT.search(name) or not name.strip(" ."):
        raise InputError(f"The name {name!a} in {folder} is blank or holds characters that are not text. Rename it.")
    return unicodedata.normalize("NFC", name.strip())

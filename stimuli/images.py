"""Image files as a person sees them: upright, in sRGB, on white."""

import io
import struct
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from sketchgaze.errors import InputError
from sketchgaze.stimuli.svg import read_svg

MAX_SIDE_PX = 16_384
MAX_PIXELS = 50_000_000
_SVG_SIDE_PX = 1024
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "AVIF")


def image_size(path: Path | str) -> tuple[int, int]:
    """Upright width and height, without decoding or drawing the image."""
    if _is_svg(path):
        size_px = read_svg(Path(path)).size_px
        # Whole pixels must still give the proportions, also of a drawing 1.5 units wide.
        exact = all(side % 1 == 0 for side in size_px) or min(size_px) >= 200
        return scaled(size_px, max(size_px) if exact else _SVG_SIDE_PX)
    with _opened(path) as file:
        return file.size[::-1] if _orientation(file) in (5, 6, 7, 8) else file.size


def load_image(path: Path | str, size_px: tuple[int, int] | None = None) -> Image.Image:
    """The file at `path` as a Pillow image in mode L or RGB, stretched to `size_px` (width, height) if that is given.

    An SVG is drawn at that size, or else with a longer side of 1,024 px.
    """
    if _is_svg(path):
        svg = read_svg(Path(path))
        return svg.draw(size_px or scaled(svg.size_px, _SVG_SIDE_PX))
    image = _decoded(path)
    return image.resize(size_px, Image.Resampling.LANCZOS) if size_px else image


def small_image(path: Path | str, side_px: int) -> Image.Image:
    """As `load_image`, but shrunk by the largest whole factor that leaves it a longer side of `side_px`."""
    image = load_image(path) if _is_svg(path) else _decoded(path, side_px)
    return image.reduce(factor) if (factor := max(image.size) // side_px) > 1 else image


def ink(path: Path | str, size_px: tuple[int, int]) -> NDArray[np.float32]:
    """Darkness from 0 (white) to 1 (black), stretched to `size_px` (width, height). The shape is (height, width)."""
    return ink_of(load_image(path).convert("L"), size_px)


def ink_of(image: Image.Image, size_px: tuple[int, int]) -> NDArray[np.float32]:
    """As `ink`, but an image that has colour keeps it, as the darkness of red, green and blue: (height, width, 3)."""
    shrinks = size_px[0] <= image.width and size_px[1] <= image.height
    light = np.asarray(image.resize(size_px, Image.Resampling.BOX if shrinks else Image.Resampling.BILINEAR))
    if light.ndim == 3 and all(np.array_equal(light[..., 0], light[..., other]) for other in (1, 2)):
        light = light[..., 0]
    return (255 - light).astype(np.float32) / np.float32(255)


def scaled(size_px: tuple[float, float], longer_side_px: float) -> tuple[int, int]:
    """The size of the same proportions that has this longer side."""
    width, height = (max(1, round(side * longer_side_px / max(size_px))) for side in size_px)
    return width, height


def _is_svg(path: Path | str) -> bool:
    return Path(path).suffix.lower() == ".svg"


def _decoded(path: Path | str, enough_px: int | None = None) -> Image.Image:
    with _opened(path) as file:
        if enough_px:
            file.draft(None, scaled(file.size, enough_px))  # A JPEG decodes several times as fast at a smaller size.
        if file.format != "MPO" and getattr(file, "is_animated", False):  # MPO is a JPEG with a camera's preview.
            raise InputError(f"{path} has several frames or pages. Save the one to be shown as a PNG.")
        orientation, opacity = _orientation(file), _opacity(file, path)
        image = _in_srgb(_eight_bit(file, path), file.info.get("icc_profile"))
        if opacity is not None:
            image = Image.composite(image, Image.new(image.mode, image.size, "white"), opacity)
        image.info = {}  # Whoever saves or converts it must not apply the orientation or transparency again.
        image.getexif()[ExifTags.Base.Orientation] = orientation
        ImageOps.exif_transpose(image, in_place=True)
        return image


@contextmanager
def _opened(path: Path | str) -> Iterator[ImageFile.ImageFile]:
    too_large = f"{path} is over the limit of {MAX_SIDE_PX:,} px a side or {MAX_PIXELS:,} pixels. Scale it down."
    try:
        # Given a path, Pillow would map an uncompressed TIFF into memory, and scramble one that is to be turned.
        with Path(path).open("rb") as stream:
            quiet = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
            # All threads share the filters, so one in the background would undo the others' changes.
            with quiet if threading.current_thread() is threading.main_thread() else nullcontext():
                file = Image.open(stream, formats=_FORMATS)
            if max(file.size) > MAX_SIDE_PX or file.width * file.height > MAX_PIXELS:
                raise InputError(too_large)
            yield file
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(too_large) from None
    except UnidentifiedImageError:
        raise InputError(f"{path} is not an image that can be read. Save it again as a PNG, or remove it.") from None
    except (OSError, ValueError, SyntaxError, EOFError, IndexError, TypeError, RuntimeError, struct.error) as error:
        # Each of Pillow's decoders has its own way to fail on a damaged file.
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read ({reason}). Replace it with a good copy, or remove it.") from None


def _orientation(file: ImageFile.ImageFile) -> int:
    if file.format == "TIFF":  # Pillow turns these itself.
        return 1
    # The PNG class's own method would decode the pixels.
    return Image.Image.getexif(file).get(ExifTags.Base.Orientation, 1)


def _opacity(file: ImageFile.ImageFile, path: Path | str) -> Image.Image | None:
    """Call before the pixels are loaded, while the file's bit depth is still known."""
    if not file.has_transparency_data:
        return None
    if file.mode not in ("L", "I;16", "RGB") or file.format != "PNG":
        return (file if file.mode in ("LA", "RGBA") else file.convert("RGBA")).getchannel("A")
    # One colour is transparent. It is stated at the file's bit depth, which Pillow's conversion overlooks.
    packing, key = file.tile[0].args, file.info["transparency"]
    pixels = np.asarray(file)
    if packing in ("L;2", "L;4"):
        pixels = pixels // (85 if packing == "L;2" else 17)
    elif packing == "RGB;16B":
        with Image.open(path) as low_bytes:
            low_bytes.tile = [low_bytes.tile[0]._replace(args="RGB;16L")]
            pixels = pixels.astype(np.uint16) << 8 | np.asarray(low_bytes)
    return Image.fromarray(np.atleast_3d(pixels != key).any(axis=2))


def _eight_bit(file: ImageFile.ImageFile, path: Path | str) -> Image.Image:
    if file.mode.startswith("I;16") or (file.mode == "I" and file.format == "PPM"):
        tags = getattr(file, "tag_v2", {})
        white = 2 ** tags.get(ExifTags.Base.BitsPerSample, (16,))[0] - 1
        gray = ((np.asarray(file).astype(np.uint32) * 255 + white // 2) // white).astype(np.uint8)
        return Image.fromarray(255 - gray if tags.get(ExifTags.Base.PhotometricInterpretation) == 0 else gray)
    if file.mode in ("I", "F", "LAB"):
        raise InputError(f"{path} has 32-bit, signed or Lab pixels, whose look is not defined here. Save it as a PNG.")
    file.load()
    file.info.pop("transparency", None)
    return file.convert({"1": "L", "L": "L", "LA": "L", "CMYK": "CMYK"}.get(file.mode, "RGB"))


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile and image.mode != "L":
        from PIL import ImageCms

        try:
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
        except ImageCms.PyCMSError:
            pass  # Viewers, too, ignore a profile that is damaged or made for other pixels.
    return image.convert("RGB") if image.mode == "CMYK" else image

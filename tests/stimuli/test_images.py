import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, strategies as st
from PIL import Image, ImageCms, ImageOps

from sketchgaze.errors import InputError
from sketchgaze.stimuli.images import image_size, ink, load_image

GRAYS = Image.fromarray(np.array([[0, 128, 255]], np.uint8))


def png(size, depth, colour_type, row, **chunks):
    """One row of raw bytes, since Pillow cannot write every kind of PNG."""
    header = struct.pack(">IIBBBBB", *size, depth, colour_type, 0, 0, 0)
    chunks = {"IHDR": header, **chunks, "IDAT": zlib.compress(b"\0" + row), "IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name.encode() + data + struct.pack(">I", zlib.crc32(name.encode() + data))
        for name, data in chunks.items()
    )


def words(*values):
    return struct.pack(f">{len(values)}H", *values)


def seen(path):
    image = load_image(path)
    assert image.mode in ("L", "RGB")
    return np.asarray(image.convert("L"))[0].tolist()


@pytest.mark.parametrize(
    ("depth", "colour_type", "row", "chunks", "expected"),
    [
        (1, 0, b"\x40", {}, [0, 255, 0]),
        (1, 0, b"\x40", {"tRNS": words(0)}, [255, 255, 255]),
        (1, 0, b"\x40", {"tRNS": words(1)}, [0, 255, 0]),
        (2, 0, b"\x18", {"tRNS": words(1)}, [0, 255, 170]),
        (4, 0, b"\x05\xa0", {"tRNS": words(5)}, [0, 255, 170]),
        (8, 0, b"\0\x05\x80", {"tRNS": words(5)}, [0, 255, 128]),
        (16, 0, words(0, 200, 32896), {}, [0, 1, 128]),
        (16, 0, words(1000, 1001, 32896), {"tRNS": words(1000)}, [255, 4, 128]),
        (8, 2, bytes([0, 0, 0, 0, 0, 1, 9, 9, 9]), {"tRNS": words(0, 0, 0)}, [255, 0, 9]),
        (16, 2, words(*[1000] * 3, *[1001] * 3, *[32896] * 3), {"tRNS": words(1000, 1000, 1000)}, [255, 3, 128]),
        (8, 3, b"\0\1\2", {"PLTE": bytes([9] * 3 + [0] * 3 + [99] * 3)}, [9, 0, 99]),
        (8, 3, b"\0\1\2", {"PLTE": bytes(9), "tRNS": b"\0"}, [255, 0, 0]),
        (2, 3, b"\x18", {"PLTE": bytes(9), "tRNS": b"\0\x80"}, [255, 127, 0]),
        (8, 4, bytes([0, 0, 0, 128, 0, 255]), {}, [255, 127, 0]),
        (16, 4, words(0, 0, 0, 32896, 0, 65535), {}, [255, 127, 0]),
        (8, 6, bytes([0, 0, 0, 0, 0, 0, 0, 128, 0, 0, 0, 255]), {}, [255, 127, 0]),
        (16, 6, words(0, 0, 0, 0, 0, 0, 0, 32896, 0, 0, 0, 65535), {}, [255, 127, 0]),
    ],
)
def test_every_kind_of_png_shows_as_on_white(tmp_path, depth, colour_type, row, chunks, expected):
    (tmp_path / "a.png").write_bytes(png((3, 1), depth, colour_type, row, **chunks))
    assert seen(tmp_path / "a.png") == expected


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("L", "bmp"), ("P", "gif"), ("RGB", "webp"), ("RGB", "avif"), ("CMYK", "tif"), ("CMYK", "jpg"), ("L", "pgm")],
)
def test_other_formats(tmp_path, mode, suffix):
    GRAYS.convert(mode).save(tmp_path / f"a.{suffix}", **({} if suffix == "tif" else {"quality": 100}))
    assert seen(tmp_path / f"a.{suffix}") == pytest.approx([0, 128, 255], abs=3)


@pytest.mark.parametrize("suffix", ["tif", "pgm"])
def test_sixteen_bits_are_scaled_not_clipped(tmp_path, suffix):
    Image.fromarray(np.array([[0, 32896, 65535]], np.uint16)).save(tmp_path / f"a.{suffix}")
    assert seen(tmp_path / f"a.{suffix}") == [0, 128, 255]


def test_a_transparent_gif(tmp_path):
    GRAYS.convert("P").save(tmp_path / "a.gif", transparency=0)
    assert seen(tmp_path / "a.gif") == [255, 128, 255]


def test_a_colour_profile_is_applied_and_a_damaged_one_ignored(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    for profile, expected in ((swapped, (0, 0, 255)), (b"nonsense", (255, 0, 0))):
        Image.new("RGB", (1, 1), "red").save(tmp_path / "a.png", icc_profile=profile)
        assert load_image(tmp_path / "a.png").getpixel((0, 0)) == pytest.approx(expected, abs=2)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(tmp_path, suffix, orientation):
    stored = Image.new("L", (32, 16), 255)
    stored.paste(0, (0, 0, 8, 8))
    stored.getexif()[0x0112] = orientation
    stored.save(tmp_path / f"a.{suffix}", exif=stored.getexif())
    upright = ImageOps.exif_transpose(stored)
    assert image_size(tmp_path / f"a.{suffix}") == upright.size
    assert np.array_equal(np.asarray(load_image(tmp_path / f"a.{suffix}").convert("L")) > 128, np.asarray(upright) > 0)


def test_ink_is_mean_darkness(tmp_path):
    Image.fromarray(np.array([[0, 0, 0, 255, 255, 255]] * 2, np.uint8)).save(tmp_path / "a.png")
    darkness = ink(tmp_path / "a.png", (3, 1))
    assert darkness.dtype == np.float32
    np.testing.assert_allclose(darkness, [[1, 0.5, 0]], atol=0.01)
    assert ink(tmp_path / "a.png", (12, 7)).shape == (7, 12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [(16_385, 1), (8000, 8000), (10_000, 10_000), (100_000, 100_000)])
def test_limits_are_refused_from_the_header(tmp_path, size):
    (tmp_path / "a.png").write_bytes(png(size, 8, 0, b""))
    for read in (image_size, load_image):
        with pytest.raises(InputError, match=r"a\.png is over the limit"):
            read(tmp_path / "a.png")


def test_images_without_one_defined_look_are_refused(tmp_path):
    GRAYS.save(tmp_path / "a.gif", save_all=True, append_images=[ImageOps.invert(GRAYS)])
    with pytest.raises(InputError, match="several frames"):
        load_image(tmp_path / "a.gif")
    GRAYS.convert("F").save(tmp_path / "a.tif")
    with pytest.raises(InputError, match="32-bit"):
        load_image(tmp_path / "a.tif")


@pytest.mark.parametrize("content", [b"", b"<svg/>", png((300, 1), 8, 0, bytes(range(150)) * 2)[:100]])
def test_a_damaged_file_is_named(tmp_path, content):
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.png"):
        load_image(tmp_path / "a.png")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "GIF", "BMP"])
@given(changes=st.lists(st.tuples(st.integers(0, 200), st.integers(0, 255)), min_size=1, max_size=3))
def test_a_corrupted_file_is_read_or_refused(tmp_path, kind, changes):
    saved = io.BytesIO()
    GRAYS.save(saved, kind)
    content = bytearray(saved.getvalue())
    for at, value in changes:
        content[at % len(content)] = value
    (tmp_path / "a").write_bytes(content)
    try:
        assert load_image(tmp_path / "a").size == image_size(tmp_path / "a")
    except InputError as error:
        assert str(tmp_path / "a") in str(error)

import time
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from sketchgaze.analysis.analyze import analyze
from sketchgaze.errors import InputError
from sketchgaze.stimuli import thumbnails
from sketchgaze.stimuli.catalogue import read_catalogue
from sketchgaze.stimuli.thumbnails import Thumbnails
from tests.analysis.report.tables import fixation_table


def write_images(folder, names, size_px):
    """Black in the left quarter."""
    image = Image.new("L", size_px, 255)
    image.paste(0, (0, 0, size_px[0] // 4, size_px[1]))
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(folder / f"{name}.png")
    return read_catalogue(folder)


@pytest.mark.parametrize("most_bytes", [10**6, -1])
def test_a_copy_is_the_same_whether_or_not_it_had_room(tmp_path, monkeypatch, most_bytes):
    monkeypatch.setattr(thumbnails, "_MOST_BYTES", most_bytes)
    catalogue = write_images(tmp_path, ["a/1", "a/2"], (1600, 800))
    catalogue["a/2"].path.write_bytes(b"damaged")
    images = Thumbnails(catalogue, ["a/1", "a/2", "no image"]).wait()
    assert images["a/1"].size == (720, 360) and np.mean(images["a/1"]) == pytest.approx(0.75 * 255, abs=0.1)
    with pytest.raises(InputError, match=r"2\.png"):
        images["a/2"]


def test_closing_stops_the_decoding(tmp_path, monkeypatch):
    catalogue, decoded = write_images(tmp_path, [f"a/{number}" for number in range(50)], (8, 8)), []
    monkeypatch.setattr(thumbnails, "cpu_count", lambda: 2)
    monkeypatch.setattr(Thumbnails, "_keep", lambda self, name: time.sleep(0.2) or decoded.append(name))
    images = Thumbnails(catalogue, catalogue)
    images.close()
    assert len(decoded) < 50 and images["a/49"].size == (8, 8)


def test_a_large_jpeg_that_is_decoded_small_is_still_upright_and_in_colour(tmp_path):
    stored = Image.new("RGB", (3200, 1600), (0, 0, 255))
    stored.paste((255, 0, 0), (0, 0, 800, 1600))
    stored.getexif()[0x0112] = 6  # Its left side is the top.
    stored.save(tmp_path / "1.jpg", exif=stored.getexif())
    pixels = np.asarray(Thumbnails(read_catalogue(tmp_path), ["uncategorised/1"]).wait()["uncategorised/1"], int)
    assert pixels.shape == (720, 360, 3)
    assert np.abs(pixels[:177] - (255, 0, 0)).max() < 8 and np.abs(pixels[183:] - (0, 0, 255)).max() < 8


def test_sketches_and_viewer_share_one_decoding(tmp_path, monkeypatch):
    table, decoded, small_image = fixation_table(), Counter(), thumbnails.small_image
    write_images(tmp_path / "images", table["stimulus"].unique(), (400, 300))
    monkeypatch.setattr(thumbnails, "small_image", lambda path, px: decoded.update([path]) or small_image(path, px))
    findings = analyze(table, tmp_path / "out", only="maps", stimuli=tmp_path / "images")
    assert list(decoded.values()) == [1] * 15
    assert findings.arrays["all/category_sketch/cat"].mean() == pytest.approx(0.25)

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fontTools.ttLib import TTFont
from hypothesis import given, strategies as st
from matplotlib import get_data_path
from PIL import Image

from sketchgaze.errors import InputError
from sketchgaze.stimuli import qt
from sketchgaze.stimuli.text import check_text, render_text


def drawn(text, size_px=(900, 600), height_px=30, font=""):
    image = render_text(text, height_px, size_px, (255, 255, 255), (0, 0, 0), font)
    return np.asarray(image.convert("L"))


def cropped(pixels):
    image = Image.fromarray(pixels)
    return np.asarray(image.crop(image.getbbox()))


def blots(text):
    """The width and height of each stretch of ink, from left to right."""
    pixels = drawn(text, height_px=100) > 127
    edges = np.flatnonzero(np.diff(pixels.any(axis=0), prepend=False, append=False)).reshape(-1, 2)
    return np.array([cropped(pixels[:, left:right]).shape[::-1] for left, right in edges])


@pytest.fixture
def only_fonts(monkeypatch, tmp_path):
    """The folder that stands for all the machine's fonts."""
    (tmp_path / "fonts").mkdir()
    settings = f"<fontconfig><dir>{tmp_path}/fonts</dir><cachedir>{tmp_path}/cache</cachedir></fontconfig>"
    (tmp_path / "fonts.conf").write_text(settings)
    monkeypatch.setenv("FONTCONFIG_FILE", str(tmp_path / "fonts.conf"))
    qt._stop()
    yield tmp_path / "fonts"
    qt._stop()


def test_colours_and_centring():
    image = render_text("H\nHHHHH", 40, (500, 300), (200, 0, 0), (0, 0, 90))
    assert image.getpixel((0, 0)) == (0, 0, 90)
    assert (200, 0, 0) in [colour for _, colour in image.getcolors(1000)]
    for line in np.array_split(np.asarray(image)[..., 0], 2):
        columns = np.flatnonzero(line.any(axis=0))
        assert (columns[0] + columns[-1]) / 2 == pytest.approx(image.width / 2, abs=1.5)


def test_the_height_is_the_em_whatever_the_desktop_says(only_fonts, monkeypatch):
    for name, value in {"QT_SCALE_FACTOR": "2", "QT_FONT_DPI": "192", "QT_QPA_PLATFORM": "xcb"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("DISPLAY", raising=False)
    assert blots("H")[0, 1] == 73  # DejaVu Sans has capitals of 1493/2048 em.
    assert drawn("H\nH", height_px=100).shape[0] == pytest.approx(280, abs=2)


def test_markup_is_plain_text():
    assert len(blots("<b>I</b>")) == 8 and len(blots("&lt;")) > 2


@pytest.mark.parametrize("word", ["علم", "ٹھیک", "ہمیں"])
def test_arabic_letters_join_also_where_the_default_font_lacks_some(word):
    assert len(blots(word)) == 1 < len(blots("\u200c".join(word)))


@pytest.mark.parametrize(("consonant", "vowel"), [("क", "ि"), ("க", "ெ")])
def test_a_vowel_that_is_typed_after_its_consonant_stands_before_it(consonant, vowel):
    alone, syllable = (cropped(drawn(text, height_px=100) > 127) for text in (consonant, consonant + vowel))
    height, width = alone.shape
    bottom = syllable[: np.flatnonzero(syllable[:, -width // 2 :].any(axis=1))[-1] + 1]
    assert np.mean(bottom[-height:, -width:] == alone) > 0.9


def test_right_to_left_text_with_other_fonts_in_it_stands_in_reading_order():
    expected = np.vstack([blots(piece) for piece in ("!", "ם", "H", "口", "ש")])
    np.testing.assert_allclose(blots("ש H 口 ם!"), expected, atol=1)


def test_a_symbol_from_another_font_leaves_the_letters_as_they_are():
    np.testing.assert_allclose(blots("H H。")[:2], blots("H H"), atol=1)


@pytest.mark.parametrize(
    ("text", "width_px", "expected"),
    [
        ("one two three", 150, "one two\nthree"),
        ("for 3\xa0s", 100, "for\n3\xa0s"),
        ("请自由观看。按「空格」键", 170, "请自由观\n看。按「空\n格」键"),
        ("ที่นี่\u200bแมวดี", 100, "ที่นี่\nแมวดี"),
        ("แมแมแมแม", 130, "แมแมแม\nแม"),
    ],
)
def test_wrapping(text, width_px, expected):
    wrapped, by_hand = drawn(text, (width_px, 600)), drawn(expected)
    assert wrapped.shape[0] == by_hand.shape[0]
    np.testing.assert_allclose(wrapped.sum(axis=1), by_hand.sum(axis=1), rtol=0.05, atol=100)


@given(st.text("jfW猫Åỗש \n", max_size=60), st.integers(60, 400), st.integers(60, 400))
def test_text_is_whole_and_within_the_size_or_refused(text, width, height):
    try:
        pixels = drawn(text, (width, height))
    except InputError as error:
        assert "does not fit" in str(error)
        return
    assert pixels.shape[0] <= height and pixels.shape[1] <= width
    assert not pixels[:, [0, -1]].any() and not pixels[-1].any()
    assert pixels.any() == bool(text.strip())


@pytest.mark.parametrize("words", ["jumping fjords Ỗ ", "مرحبا بالعالم ", "ที่นี่ ปู่ ", "क्षत्रिय हूँ "])
def test_wrapping_loses_no_ink(words):
    def ink(text, size_px=(900, 600)):
        return float(drawn(text, size_px).sum())

    between_lines = ink(f"-\n{words}\n-") - 2 * ink("-")
    assert ink(words * 8, (200, 2000)) == pytest.approx(8 * between_lines, rel=0.01)


def test_long_text_shrinks_with_a_notice_and_then_is_refused(caplog):
    assert drawn("word " * 20, (300, 150)).shape[0] <= 150
    assert "instead of 30 px" in caplog.text
    assert drawn("unbreakable", (150, 150)).shape[0] < 42
    with pytest.raises(InputError, match="does not fit into 300×150 px"):
        drawn("word " * 200, (300, 150))


def test_a_character_without_a_glyph_is_refused(only_fonts):
    (only_fonts / "damaged.ttf").write_bytes(b"not a font")
    check_text("gro\u0308ße Ωμέγα a\u200db\u200e")
    for text, named in [("😀 a猫", "U\\+732B CJK"), ("a\x07", "U\\+0007"), ("\U000f0000", "U\\+F0000")]:
        with pytest.raises(InputError, match=f"No installed font can draw .*{named}.*Install"):
            check_text(text)


def test_a_font_with_the_letters_but_not_the_rules_is_not_used(only_fonts):
    with TTFont("/usr/share/fonts/truetype/noto/NotoSansDevanagari-Regular.ttf") as font:
        del font["GSUB"], font["GPOS"]
        font.save(only_fonts / "unshaped.ttf")
    for name in ("", "Noto Sans Devanagari"):
        with pytest.raises(InputError, match="DEVANAGARI"):
            check_text("किताब", name)


def test_the_default_font_is_ours_even_if_the_machine_has_another_of_its_name(only_fonts):
    with TTFont(f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf") as font:
        for table in font["cmap"].tables:
            table.cmap[ord("H")] = "period"
        font.save(only_fonts / "DejaVuSans.ttf")
    assert blots("H")[0, 1] == 73


def test_a_named_font():
    looks = {drawn("cat", font=name).tobytes() for name in ("", "noto serif", "Noto Serif Bold")}
    assert len(looks) == 3
    with pytest.raises(InputError, match="Did you mean 'DejaVu Sans'"):
        check_text("cat", "DejaVu Sanz")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forked_workers_get_their_own_text():
    texts = ["a" * count for count in range(1, 9)]
    expected = [drawn(text).shape for text in texts]
    with ThreadPoolExecutor(4) as threads:
        assert [pixels.shape for pixels in threads.map(drawn, texts)] == expected
    with multiprocessing.get_context("fork").Pool(2) as workers:
        jobs = [(text, 30, (900, 600), (0, 0, 0), (9, 9, 9)) for text in texts]
        assert [image.size[::-1] for image in workers.starmap(render_text, jobs)] == expected


def test_a_painter_that_dies_is_reported_and_replaced():
    with pytest.raises(OSError, match=r"Qt.*has stopped"):
        qt.call_qt("no_such_function")
    before = drawn("cat")
    qt._painters[os.getpid()].kill()
    qt._painters[os.getpid()].wait()
    assert np.array_equal(drawn("cat"), before)


def test_a_lab_can_start_its_own_qt_application_between_our_texts():
    code = """
import sys
from sketchgaze.stimuli.text import check_text
check_text("before")
assert "PyQt6" not in sys.modules
from PyQt6.QtWidgets import QApplication, QLabel
application = QApplication(["lab", "-platform", "offscreen"])
check_text("after")
print(QLabel("works").text())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "works"

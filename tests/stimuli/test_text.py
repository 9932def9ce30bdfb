import subprocess
import sys

import numpy as np
import pytest
from fontTools.ttLib import TTFont
from hypothesis import given, strategies as st
from PIL import Image, ImageDraw, ImageFont, features

from sketchgaze.errors import InputError
from sketchgaze.stimuli import fonts
from sketchgaze.stimuli.lines import clusters_of, direction_levels, visual_order, wrap
from sketchgaze.stimuli.text import check_text, render_text


def drawn(text, size_px=(900, 600), height_px=30, font=""):
    image = render_text(text, height_px, size_px, (255, 255, 255), (0, 0, 0), font)
    return np.asarray(image.convert("L"))


def cropped(pixels):
    image = Image.fromarray(pixels)
    return np.asarray(image.crop(image.getbbox()))


def by_pillow(text, face, layout):
    image = Image.new("L", (900, 200))
    ImageDraw.Draw(image).text((50, 50), text, 255, ImageFont.truetype(face.path, 30, face.index, layout_engine=layout))
    return cropped(np.asarray(image))


def lines(text, length):
    clusters = clusters_of(text)
    return ["".join(clusters[at] for at in line) for line in wrap(clusters, lambda line: len(line) <= length)]


@pytest.fixture
def only_fonts(monkeypatch):
    def install(*paths):
        monkeypatch.setattr(fonts, "font_files", lambda: paths)
        fonts._find.cache_clear()

    yield install
    fonts._find.cache_clear()


def test_colours_and_centring():
    image = render_text("H\nHHHHH", 40, (500, 300), (200, 0, 0), (0, 0, 90))
    assert image.getpixel((0, 0)) == (0, 0, 90)
    assert (200, 0, 0) in [colour for _, colour in image.getcolors()]
    for line in np.array_split(np.asarray(image)[..., 0], 2):
        columns = np.flatnonzero(line.any(axis=0))
        assert (columns[0] + columns[-1]) / 2 == pytest.approx(image.width / 2, abs=1.5)


@pytest.mark.parametrize("text", ["مرحبا بالعالم (3)", "किताब", "பூனை", "שלום Y!"])
def test_complex_scripts_are_shaped(text):
    face = fonts.choose_faces(clusters_of(text))[0]
    ours = cropped(drawn(text))
    assert np.array_equal(ours, by_pillow(text, face, ImageFont.Layout.RAQM))
    assert not np.array_equal(ours, by_pillow(text, face, ImageFont.Layout.BASIC))


def test_each_character_gets_a_font_that_has_it():
    clusters = clusters_of("größe 猫 ねこ 고양이 แมว बिल्ली। ے")
    for cluster, face in dict(zip(clusters, fonts.choose_faces(clusters), strict=True)).items():
        with TTFont(face.path, fontNumber=face.index, lazy=True) as font:
            assert set(map(ord, cluster)) <= font.getBestCmap().keys()


def test_right_to_left_text_with_other_fonts_in_it_stands_in_reading_order():
    base, levels = direction_levels(list("אב a猫 גד"))
    assert (base, levels) == (1, [1, 1, 1, 2, 2, 1, 1, 1])
    assert visual_order(levels) == [7, 6, 5, 3, 4, 2, 1, 0]
    first, line = cropped(drawn("שלום")), cropped(drawn("שלום猫"))
    assert np.array_equal(cropped(line[:, -first.shape[1] :]), first)


@pytest.mark.parametrize(
    ("text", "length", "expected"),
    [
        ("one two three", 7, ["one two", "three"]),
        ("for 3\xa0s", 5, ["for", "3\xa0s"]),
        ("请自由观看。按「空格」键", 5, ["请自由观", "看。按「空", "格」键"]),
        ("스페이스 키를", 6, ["스페이스", "키를"]),
        ("ที่นี่แมวดี", 3, ["ที่นี่แม", "วดี"]),
        ("ที่นี่\u200bแมวดี", 3, ["ที่นี่\u200b", "แมวดี"]),
    ],
)
def test_wrapping(text, length, expected):
    assert lines(text, length) == expected


@given(st.text("jfW猫Åỗ \n", max_size=60), st.integers(60, 400), st.integers(60, 400))
def test_text_is_whole_and_within_the_size_or_refused(text, width, height):
    try:
        pixels = drawn(text, (width, height))
    except InputError as error:
        assert "does not fit" in str(error)
        return
    assert pixels.shape[0] <= height and pixels.shape[1] <= width
    assert not pixels[:, [0, -1]].any() and not pixels[-1].any()
    assert pixels.any() == bool(text.strip())


def test_wrapping_loses_no_ink():
    text = "jumping fjords Ỗ " * 8
    assert drawn(text, (200, 2000)).sum() == pytest.approx(drawn(text, (4000, 100)).sum(), rel=0.01)


def test_long_text_shrinks_with_a_notice_and_then_is_refused(caplog):
    assert drawn("word " * 20, (300, 150)).shape[0] <= 150
    assert "instead of 30 px" in caplog.text
    with pytest.raises(InputError, match="does not fit into 300×150 px"):
        drawn("word " * 200, (300, 150))


@pytest.mark.parametrize(
    ("text", "named"), [("a猫", "U\\+732B CJK"), ("a\x07", "U\\+0007"), ("\U000f0000", "U\\+F0000")]
)
def test_a_character_without_a_glyph_is_refused(only_fonts, tmp_path, text, named):
    (tmp_path / "damaged.ttf").write_bytes(b"not a font")
    only_fonts(tmp_path / "damaged.ttf")
    with pytest.raises(InputError, match=f"No installed font can draw .*{named}.*Install"):
        check_text(text)


def test_a_font_with_the_letters_but_not_the_rules_is_not_used(only_fonts, tmp_path):
    with TTFont(fonts.choose_faces(["क"])[0].path) as font:
        del font["GSUB"], font["GPOS"]
        font.save(tmp_path / "unshaped.ttf")
    only_fonts(tmp_path / "unshaped.ttf")
    with pytest.raises(InputError, match="DEVANAGARI"):
        check_text("किताब")


def test_without_the_shaping_library(monkeypatch):
    monkeypatch.setattr(features, "check", lambda feature: False)
    check_text("gro\u0308ße Ωμέγα 猫")
    for text in ("قطة", "שלום", "किताब", "q\u0301"):
        with pytest.raises(InputError, match="FriBiDi"):
            check_text(text)


def test_a_named_font():
    assert not np.array_equal(drawn("cat", font="noto serif"), drawn("cat"))
    with pytest.raises(InputError, match="Did you mean 'DejaVu Sans'"):
        check_text("cat", "DejaVu Sanz")


def test_the_default_font_has_all_that_it_is_trusted_with():
    trusted = {code for code in range(0x3000) if fonts.IN_DEFAULT.fullmatch(chr(code))}
    assert trusted <= TTFont(fonts.DEFAULT.path).getBestCmap().keys()


def test_latin_text_opens_no_other_font():
    code = (
        "import sys; from sketchgaze.stimuli.text import render_text;"
        "render_text('größe', 20, (99, 99), (0, 0, 0), (9, 9, 9));"
        "print([name for name in ('matplotlib', 'fontTools.ttLib') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"

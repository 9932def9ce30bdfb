import base64
import io
import itertools
import re
import warnings
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from sketchgaze.analysis.analyze import analyze
from sketchgaze.analysis.report.figures.canvas import Symbol, save_drawing
from sketchgaze.analysis.report.figures.dots import Panel, Series, dot_chart
from sketchgaze.analysis.report.figures.fonts import drawable, shortened, width_mm
from sketchgaze.analysis.report.style import BLUE
from tests.analysis.report.tables import fixation_table, words


def chart(tmp_path, values):
    frame = pd.DataFrame.from_dict(values, orient="index")
    panel = Panel("", "axis", [Series("", Symbol(BLUE), frame)])
    save_drawing(lambda: (dot_chart(dict.fromkeys(values, ""), [panel]), ""), tmp_path / "chart", "")
    return ElementTree.parse(tmp_path / "chart.svg").getroot()


def places(svg, tag):
    return [(item.text, float(item.get("x")), float(item.get("y"))) for item in svg.iterfind(f".//{{*}}{tag}")]


def test_a_mark_is_in_its_row_and_above_its_tick(tmp_path):
    svg = chart(tmp_path, {"a": (0.2, 0.1, 0.3), "none": (np.nan,) * 3, "b": (1.0, np.nan, np.nan)})
    texts = {text: (x, y) for text, x, y in places(svg, "text")}
    marks = places(svg, "use")
    assert [x for _, x, _ in marks] == pytest.approx([texts["0.2"][0], texts["1.0"][0]], abs=0.01)
    assert [y for _, _, y in marks] == pytest.approx([texts["a"][1], texts["b"][1]], abs=2.5)


def test_160_categories_fit_a_journal_page_without_overlap(tmp_path):
    svg = chart(tmp_path, {f"category {n}": (n / 160,) for n in range(160)})
    width_pt, height_pt = map(float, svg.get("viewBox").split()[2:])
    assert width_pt / 72 * 25.4 == pytest.approx(183) and height_pt / 72 * 25.4 < 240
    labels = [(x, y) for text, x, y in places(svg, "text") if text.startswith("category")]
    assert len(labels) == 160
    assert all(abs(a[0] - b[0]) > 100 or abs(a[1] - b[1]) > 7 for a, b in itertools.combinations(labels, 2))


def test_any_name_is_drawn_without_a_missing_glyph(tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        svg = chart(tmp_path, dict.fromkeys(["größe 猫", "$x_{$", "a\x01\U0010fffd", "x" * 5000], (1.0,)))
    assert "$x_{$" in [text for text, _, _ in places(svg, "text")]
    assert drawable("a\x01\n")[0] == "a<U+0001><U+000A>"


def test_shortened_names_fit_and_keep_their_ends():
    name = shortened("a very long name for a category, number 7", 20, 6)
    assert width_mm(name, 6) <= 20 and name.startswith("a very") and name.endswith("7")


def test_a_notebooks_settings_neither_reach_a_figure_nor_change(tmp_path):
    plain = ElementTree.tostring(chart(tmp_path, {"a": (1.0,)}))
    with mpl.rc_context({"text.usetex": True, "savefig.bbox": "tight", "font.size": 30}):
        assert ElementTree.tostring(chart(tmp_path, {"a": (1.0,)})) == plain
        assert mpl.rcParams["font.size"] == 30
    assert b"/Type3" not in (tmp_path / "chart.pdf").read_bytes()


def test_the_gallery_puts_map_and_scanpath_on_the_ink_that_was_fixated(tmp_path):
    image = Image.new("L", (200, 150), 255)
    image.paste(0, (148, 28, 152, 32))
    (tmp_path / "images/cat").mkdir(parents=True)
    image.save(tmp_path / "images/cat/0.png")
    table = fixation_table().head(1).assign(x_px=300, y_px=60)
    analyze(table, tmp_path / "out", only="maps", stimuli=tmp_path / "images")
    svg = (tmp_path / "out/figures/gallery.svg").read_text(encoding="utf-8")
    data = re.search(r"base64,([^\"]+)", svg)[1]
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(data))).convert("RGB"), float)
    left, right = pixels[:, :260], pixels[:, 262:]
    warm = np.argwhere(left[..., 2] < 200).mean(axis=0)
    dark = np.argwhere(right[..., 0] < 200).mean(axis=0)
    assert warm == pytest.approx(np.argwhere(left[..., 0] < 60).mean(axis=0), abs=1)

    root = ElementTree.fromstring(svg)
    scale_x, _, _, scale_y, x_pt, y_pt = map(float, root.find(".//{*}image").get("transform")[7:-1].split())
    circle = root.find(".//{*}g[@id='PathCollection_1']//{*}use")
    centre = float(circle.get("x")), float(circle.get("y"))
    assert centre == pytest.approx((x_pt + (dark[1] + 262.5) * scale_x, y_pt + (dark[0] + 0.5) * scale_y), abs=0.6)


def test_the_gallery_is_bounded_and_spread_over_categories(tmp_path):
    table = fixation_table([f"c{n:02}" for n in range(30)], ["a"], stimuli=2)
    examples = analyze(table, tmp_path, only="maps").facts["examples"]
    assert [example.category for example in examples] == [f"c{n:02}" for n in range(0, 30, 2)]
    assert "n = 15 of 60 stimuli" in words(tmp_path / "report.html")

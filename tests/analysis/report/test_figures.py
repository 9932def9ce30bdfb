import base64
import io
import itertools
import subprocess
import warnings
from types import SimpleNamespace
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from sketchgaze.analysis.analyze import analyze
from sketchgaze.analysis.dataset.fixation_table import included_fixations
from sketchgaze.analysis.maps.examples import examples
from sketchgaze.analysis.report.figures.canvas import Canvas, Symbol, save_drawing
from sketchgaze.analysis.report.figures.differences import part_figures
from sketchgaze.analysis.report.figures.dots import Panel, Series, dot_chart
from sketchgaze.analysis.report.figures.fonts import drawable, shortened, width_mm
from sketchgaze.analysis.report.figures.shapes import Paint
from sketchgaze.analysis.report.style import BLUE, GREEN, VERMILION
from tests.analysis.report.tables import fixation_table
from tests.browser import offline_page


def chart(tmp_path, values):
    frame = pd.DataFrame.from_dict(values, orient="index")
    panel = Panel("", "axis", [Series("", Symbol(BLUE), frame)])
    save_drawing(lambda: (dot_chart(dict.fromkeys(values, ""), [panel]), ""), tmp_path / "chart", "")
    return ElementTree.parse(tmp_path / "chart.svg").getroot()


def places(svg, tag):
    return [(item.text, float(item.get("x")), float(item.get("y"))) for item in svg.iterfind(f".//{{*}}{tag}")]


def first_picture(svg):
    data = svg.find(".//{*}image").get("{http://www.w3.org/1999/xlink}href").partition(",")[2]
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(data))), float)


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


def test_the_ticks_of_neighbouring_panels_neither_touch_nor_leave_the_figure(tmp_path):
    values = pd.DataFrame({"estimate": [-40_000.0, 40_000.0]}, index=["a", "b"])
    panels = [Panel("", "", [Series("", Symbol(BLUE), values)])] * 2
    svg = ElementTree.fromstring(dot_chart({"a": "", "b": ""}, panels).save(tmp_path / "chart", ""))
    ticks = [(x * 25.4 / 72, width_mm(text, 6) / 2) for text, x, _ in places(svg, "text") if "0" in text]
    edges = [edge for x, half in ticks for edge in (x - half, x + half)]
    assert len(ticks) >= 6 and (np.diff([*edges, 183]) > 0.5).all()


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
    root = ElementTree.parse(tmp_path / "out/figures/gallery.svg").getroot()
    pixels = first_picture(root)
    left, right = pixels[:, :260], pixels[:, 262:]
    warm = np.argwhere(left[..., 2] < 200).mean(axis=0)
    dark = np.argwhere(right[..., 0] < 200).mean(axis=0)
    assert warm == pytest.approx(np.argwhere(left[..., 0] < 60).mean(axis=0), abs=1)

    scale = float(root.find(".//{*}image").get("width")) / pixels.shape[1]
    centre = [float(root.find(".//{*}circle").get(name)) for name in ("cx", "cy")]
    assert centre == pytest.approx((dark[::-1] + np.array([262.5, 0.5])) * scale, abs=0.6)


def test_a_photograph_is_shown_bare_and_in_colour_and_its_marks_are_hollow(tmp_path):
    table, across = fixation_table(["cat", "dog"], stimuli=1), np.linspace(0, 1, 400)[:, None]
    for name, (left, right) in {"cat": ((200, 40, 30), (20, 90, 200)), "dog": ((90, 90, 90), (10, 10, 10))}.items():
        (tmp_path / name).mkdir()
        row = ((1 - across) * left + across * right).astype(np.uint8)
        Image.fromarray(np.tile(row, (300, 1, 1))).save(tmp_path / name / "0.png")
    analyze(table, tmp_path / "out", only="maps", stimuli=tmp_path)
    gallery, maps = (ElementTree.parse(tmp_path / f"out/figures/{name}.svg") for name in ("gallery", "figure5_all"))
    for figure, width_px in ((gallery, 256), (maps, 160)):
        pixels = first_picture(figure)
        top, left = np.argwhere(pixels[..., 1] < 60)[0]
        ends = pixels[top + 50, [left, left + width_px - 1]]
        assert ends == pytest.approx(np.array([(200, 40, 30), (20, 90, 200)]), abs=2)
    filled = [len(group) for group in gallery.iterfind(".//{*}circle/..") if group.get("fill") != "none"]
    assert sum(filled) == 6  # The first fixation of each viewing.


def test_the_gallery_is_a_seeded_sample_that_favours_no_name_or_category():
    table = included_fixations(fixation_table([f"c{n:02}" for n in range(30)], ["a"], stimuli=3))

    def chosen(rows, seed):
        return [example.stimulus.split("/") for example in examples(rows, {}, 1.0, seed)]

    samples = [chosen(table, seed) for seed in range(4)]
    assert samples[0] == chosen(table, 0) != samples[1]
    assert all(len({category for category, _ in sample}) == 12 for sample in samples)
    categories, names = map(set, zip(*itertools.chain(*samples), strict=True))
    assert len(categories) > 20 and names == {"0", "1", "2"}
    uneven = table.assign(category=np.where(table["stimulus"] < "c02", "rare", "common"))
    assert sum(category < "c02" for category, _ in chosen(uneven, 0)) == 6


def test_the_pdf_and_the_svg_show_the_same(tmp_path):
    canvas, noise = Canvas(89), np.random.default_rng(0).integers(0, 255, (3, 5, 3), np.uint8)
    canvas.height_mm = 40
    canvas.image(noise.repeat(40, 0).repeat(40, 1), 2, 2, 20, 12)
    canvas.areas([[(25, 2), (40, 2), (40, 14)]], BLUE, opacity=0.4)
    canvas.lines([[(45, 2), (55, 12), (np.nan, 0), (60, 12), (70, 2)]], BLUE, 3, linestyle="--")
    canvas.circles(np.array([(80.0, 8.0)]), np.array([25.0]), Paint(BLUE, 3))
    for x, marker in enumerate("oDs^vPx"):
        canvas.marks([5 + 10 * x], [20], Symbol(BLUE, marker), 16)
    canvas.text(40, 32, "Right −", 24, ha="right", weight="bold")
    canvas.text(80, 28, "Up", 24, ha="center", rotation=90)
    drawn = save_drawing(lambda: (canvas, ""), tmp_path / "all", "PILOT")
    (tmp_path / "all.html").write_text(f'<meta charset="utf-8"><body style="margin:0">{drawn.svg}', "utf-8")
    with offline_page(tmp_path / "all.html") as page:
        svg = Image.open(io.BytesIO(page.locator("svg").screenshot()))
    subprocess.run(["pdftoppm", "-r", "96", "-png", "-singlefile", tmp_path / "all.pdf", tmp_path / "all"], check=True)
    svg, pdf = (
        np.asarray(image.convert("RGB").crop((0, 0, 336, 168)).reduce(8), float)
        for image in (svg, Image.open(tmp_path / "all.png"))
    )
    assert np.abs(svg - pdf).max() < 50 < np.abs(svg - 255).max() / 4


def test_another_release_of_matplotlib_draws_the_same_pdf_without_our_shortcuts(tmp_path, monkeypatch):
    def drawn(name):
        canvas = Canvas(30)
        canvas.height_mm = 20
        canvas.image(np.random.default_rng(0).integers(0, 255, (30, 50, 3), np.uint8), 2, 2, 20, 10)
        canvas.text(2, 16, "größe −1", 12)
        save_drawing(lambda: (canvas, ""), tmp_path / name, "")
        return subprocess.run(["pdftoppm", tmp_path / f"{name}.pdf"], check=True, capture_output=True).stdout

    known = drawn("known")
    monkeypatch.setattr(mpl, "__version_info__", (9, 0, 0))
    for shortcut in ("_File", "_outlines_only"):
        monkeypatch.delattr(f"sketchgaze.analysis.report.figures.pdf.{shortcut}")
    assert drawn("later") == known


def test_a_level_keeps_its_colour_in_the_figure_of_parts_and_no_mean_reaches_below_zero(tmp_path):
    ends_ms = {"mean": 300, "ci_low": -2000, "ci_high": 900}
    means = {f"{side}_{end}": ms for side in ("level", "reference") for end, ms in ends_ms.items()}
    row = {"level": "c", "reference": "a", "words": "dwell on a part on top", "unit": "ms", "clear": False}
    row |= {"estimate": 50, "ci_low": 10, "ci_high": 90, "participants": 4, "stimuli": 4}
    variable = SimpleNamespace(by="cue", reference="a", levels=["b", "c"], parts=pd.DataFrame([row | means]))
    canvas, caption = next(part_figures(variable)).draw()
    svg = canvas.save(tmp_path / "parts", "")
    assert GREEN in svg and VERMILION not in svg and ">a part on top<" in svg
    assert "−" not in svg and "cut at 0" in caption

"""The page as it is read: at a glance, on paper, emailed to a phone, and in each browser."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import pandas as pd
import pytest

import sketchgaze as sg
from tests.analysis.report.tables import words
from tests.browser import offline_page
from tests.namespace import run_inside
from tests.other_browsers import CONTROL, ENTER, page_in
from tests.studies import small_study

PEOPLE = "#data [aria-label='By participant']"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Two simulated regimes."""
    folder = tmp_path_factory.mktemp("reading")
    changes = {"per_category": 3, "design": {"participants": 3}, "timing": {"stimulus_ms": 1500}}
    studies = [small_study(folder / regime, regime, **changes).folder for regime in ("primed", "unprimed")]
    for study in studies:
        sg.simulate(study)
    sg.analyze(studies, folder / "results", models="paper,best,pmap,majority")
    return folder / "results"


@pytest.fixture(scope="module")
def browser(results, tmp_path_factory):
    with offline_page(shutil.copy(results / "report.html", tmp_path_factory.mktemp("mail") / "alone.html")) as page:
        yield page


@pytest.fixture
def page(browser):
    browser.set_viewport_size({"width": 390, "height": 800})
    browser.evaluate("document.querySelectorAll('details').forEach((fold) => { fold.open = false; })")
    return browser


def test_the_summary_is_short_and_answers_each_question_beside_a_chart(results, page):
    assert page.text_content("h1") == "Eye-tracking studies “primed” and “unprimed”"
    answers = page.locator("main > :first-child .answer").all()
    assert len(answers) == 6 and answers[0].locator("h3").text_content() == "Do the regimes differ?"
    for answer in answers:
        said = answer.locator("h3 + p").text_content()
        assert re.fullmatch(r"(Yes\. |Not clearly\. )?([^.]|\.\d){20,160}\.", said) and answer.locator("svg").count()
    prose = " ".join(page.locator("#summary :is(h3, p):not(.chart *)").all_text_contents())
    assert len(prose.split()) < 250 and len(re.findall(r"\d[\d,.]*", prose)) < 15
    assert re.search(r"(?i)“best”.{40}", words(results / "report.html"))[0].startswith("“Best” is the name of")


def test_a_chart_puts_its_mark_and_interval_where_the_table_has_them(results, page):
    row = pd.read_csv(results / "ioc_summary.csv").set_index("regime").loc["all"]
    chart = page.locator(".answer:has([href='#ioc']) svg")
    whole, line, mark = (
        chart.locator(part).evaluate("(part) => { const {x, width} = part.getBBox(); return [x, x + width]; }")
        for part in (".axis", "line:not([class])", "circle")
    )
    drawn = [0.5 + 0.5 * x / whole[1] for x in (*line, sum(mark) / 2)]
    assert drawn == pytest.approx(row[["ci_low", "ci_high", "median_ioc"]].tolist(), abs=0.002)


def test_print_keeps_every_digit_and_marks_every_page(page, tmp_path):
    page.click("summary:has-text('Every comparison')")  # What a reader unfolds is printed.
    page.add_style_tag(content="#comparison tr:nth-child(9) { break-before: page; }")
    page.pdf(path=tmp_path / "printed.pdf", prefer_css_page_size=True)
    text = subprocess.check_output(["pdftotext", "-raw", tmp_path / "printed.pdf", "-"], text=True)
    sheets, run_on = text.split("\f")[:-1], "".join(text.split())
    assert 8 < len(sheets) < 28
    # A figure has a mark of its own, so the page's is counted beyond those.
    marks = [sheet.count("PILOT DATA") for sheet in sheets]
    drawings = page.locator("figure:visible .drawing")
    assert min(marks) >= 1 and sum(marks) == len(sheets) + drawings.count() + 1  # The methods text has one too.
    rows = page.locator(".table tbody tr:visible").all_text_contents()
    assert len(rows) > 60 and [row for row in rows if "".join(row.split()) not in run_on] == []
    assert sum("Adjusted p People Stimuli" in sheet for sheet in sheets) == 2  # A header is repeated.
    assert "see quality_by_block.csv" in text and page.locator("[aria-label^='By block']:not(:visible)").count() == 1


def test_on_a4_nothing_is_wider_or_taller_than_the_sheet(page):
    """Chromium would shrink such a page, which the printed text does not show."""
    width_px, height_px = (round(mm * 96 / 25.4) for mm in (210 - 28, 297 - 26 - 9))
    page.set_viewport_size({"width": width_px, "height": height_px})
    page.evaluate("document.querySelectorAll('details').forEach((fold) => { fold.open = true; })")
    page.emulate_media(media="print")
    sizes = "(all) => all.map((one) => [one.getBoundingClientRect().right, one.getBoundingClientRect().height])"
    tables, figures = (page.locator(kind).evaluate_all(sizes) for kind in (".table table", "figure"))
    page.emulate_media(media="null")
    assert len(tables) > 12 and max(right for right, _ in tables + figures) <= width_px
    assert max(height for _, height in figures) <= height_px


def test_on_a_phone_whatever_is_cut_off_says_so(page):
    page.evaluate("document.querySelectorAll('details').forEach((fold) => { fold.open = true; })")
    page.wait_for_function("!document.querySelector('.wide')")
    boxes = page.locator(":is(.table, figure) .scroll").evaluate_all(
        """(boxes) => boxes.map((box) => [box.scrollWidth > box.clientWidth + 1,
            getComputedStyle(box.parentElement, "::before").content.includes("Scroll sideways")])"""
    )
    assert set(map(tuple, boxes)) == {(True, True), (False, False)}
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_page_alone_has_no_dead_link_and_gives_its_figures(results, page):
    dead = """(links) => links.map((link) => link.getAttribute("href")).filter((to) =>
        !/^(data|blob):/.test(to) && !(to[0] == "#" && document.getElementById(to.slice(1).split("?")[0])))"""
    assert page.locator("a[href]").evaluate_all(dead) == []

    def downloaded(within, name):
        with page.expect_download() as download:
            page.locator(within).get_by_role("link", name=name, exact=True).first.click()
        return download.value.suggested_filename, download.value.path()

    name, path = downloaded("#figure6_primed", "PDF")
    assert path.read_bytes() == (results / "figures" / name).read_bytes()
    name, path = downloaded("#figure6_primed", "SVG")
    assert ElementTree.parse(path).getroot().tag == "{http://www.w3.org/2000/svg}svg"
    assert words(path) == words(results / "figures" / name) and "PILOT DATA" in words(path)
    name, path = downloaded("#methods", "methods.txt")
    assert path.read_bytes() == (results / name).read_bytes()


def test_a_column_sorts_by_its_numbers_with_the_keyboard_and_back(page):
    given = ["9.5", "–", "1,200 (900 to 1,500)", "−10.0", "< 0.001", "0.001"]
    table = page.locator(PEOPLE)
    cells, header = table.locator("td:last-child"), table.locator("th").last
    real = cells.all_text_contents()
    fill = "(cells, texts) => cells.forEach((cell, at) => { cell.textContent = texts[at]; })"
    cells.evaluate_all(fill, given)
    for order, places in (("descending", [2, 0, 5, 4, 3, 1]), ("ascending", [3, 4, 5, 0, 2, 1]), (None, range(6))):
        header.get_by_role("button").press("Enter")
        assert header.get_attribute("aria-sort") == order and cells.all_text_contents() == [given[at] for at in places]
    cells.evaluate_all(fill, real)


def test_the_methods_text_is_copied_whole(results, page):
    page.click("#copy")
    page.wait_for_selector("#methods [role=status]:text('Copied.')")
    page.evaluate("document.body.append(document.createElement('textarea'))")
    page.press("body > textarea", "Control+V")
    pasted = page.eval_on_selector("body > textarea", "(field) => { field.remove(); return field.value; }")
    assert re.findall(r"\w+", pasted) == re.findall(r"\w+", (results / "methods.txt").read_text("utf-8"))


@pytest.mark.parametrize("engine", ["firefox", "webkit"])
def test_the_page_and_its_viewer_work_in_other_browsers(results, screen_env, tmp_path, engine):
    colours = "new Set(new Uint32Array(document.getElementById('sv-stage').getContext('2d')"
    colours += ".getImageData(0, 0, 2000, 2000).data.buffer)).size"
    picture = "document.getElementById('sv-stage').toDataURL()"

    def read():
        with page_in(engine, results / "report.html", tmp_path, screen_env) as page:
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            assert page.evaluate("document.querySelector('.answer circle').getBoundingClientRect().width") >= 8
            page.type(f"{PEOPLE} th:last-child button", ENTER)
            assert page.evaluate(f'document.querySelector("{PEOPLE} th:last-child").ariaSort') == "descending"

            page.click("#copy")
            page.wait_for("document.querySelector('#methods [role=status]').textContent == 'Copied.'")
            page.evaluate("void document.body.append(document.createElement('textarea'))")
            page.type("body > textarea", f"{CONTROL}v")
            page.wait_for("document.querySelector('body > textarea').value.startsWith('Status. PILOT DATA')")

            page.click("nav [href='#viewer']")
            page.wait_for(f"document.querySelector('#sv[aria-busy=false]') && {colours} > 100")
            for button in ("#sv-next", "#sv-play"):
                before = page.evaluate(picture)
                page.click(button)
                page.wait_for(f"{picture} != {before!r}")

    assert run_inside(read) == 0, "The traceback is in stderr."

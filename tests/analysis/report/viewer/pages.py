"""The viewer in a page of its own, under the report's style and content security policy."""

import re
from contextlib import contextmanager
from importlib.resources import files

import numpy as np
import pandas as pd
from PIL import Image

from sketchgaze.analysis.dataset.fixation_table import countable
from sketchgaze.analysis.description import pilot_mark
from sketchgaze.analysis.parts.assign import assign_parts
from sketchgaze.analysis.report.viewer.build import viewer_html
from sketchgaze.stimuli.thumbnails import Thumbnails
from tests.browser import offline_page

_PAGE = """<!doctype html><meta charset="utf-8">{policy}<title>Viewer</title><style>{style}</style>
<p><a href="#viewer">Viewer</a> <a href="#methods">Methods</a> <input id="elsewhere">
<section id="viewer">{fragment}</section><section id="methods" style="margin: 200vh 0">Methods</section>"""


def write_page(sources, path, sigma_deg=1.0, data_bytes=17_000_000, compared=()):
    budget_bytes = data_bytes + sum(
        len(file.read_bytes()) for file in (files("sketchgaze.analysis.report.viewer") / "assets").iterdir()
    )
    fixations = assign_parts(countable(sources.fixations), sources.catalogue)
    images = Thumbnails(sources.catalogue, sources.catalogue).wait()
    fragment = viewer_html(sources, fixations, images, sigma_deg, pilot_mark(sources), budget_bytes, compared)
    assert len(fragment.encode()) <= budget_bytes
    templates = files("sketchgaze.analysis.report") / "templates"
    policy = re.search(
        r"<meta http-equiv=.Content-Security-Policy[^>]*>", (templates / "report.html").read_text("utf-8")
    )
    style = (templates / "report.css").read_text("utf-8")
    path.write_text(_PAGE.format(policy=policy[0], style=style, fragment=fragment), "utf-8")
    return path


class Viewer:
    """Each action waits for the drawing that it asks for."""

    def __init__(self, page):
        self.page = page

    def restart(self):
        return self.visit("")

    def visit(self, fragment):
        """As one who was sent the address."""
        self.page.evaluate("(hash) => history.replaceState(null, '', location.pathname + hash)", fragment)
        self.page.reload()
        return self.settle()

    def address(self):
        """Its part from # on, which is written a moment after a change."""
        return self.page.evaluate("new Promise((done) => setTimeout(() => done(location.hash), 360))")

    def box(self, variable):
        if not (box := self.page.get_by_role("group", name=f"Filter by {variable}", exact=True)).count():
            self.pick("filter", variable)
        return box

    def tick(self, variable, level):
        self.box(variable).get_by_label(level, exact=True).click()
        self.settle()

    def limit(self, variable, end, value):
        self.box(variable).get_by_label(end, exact=True).fill(str(value))
        self.press("Enter")

    def settle(self):
        self.page.wait_for_selector("#sv[aria-busy=false]")
        self.page.evaluate("async () => { while (sv.view.loading) await new Promise(requestAnimationFrame); }")
        return self

    def click(self, name):
        self.page.click(f"#sv-{name}")
        self.settle()

    def pick(self, name, label):
        self.page.select_option(f"#sv-{name}", label=label)
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def text(self, name):
        return self.page.text_content(f"#sv-{name}")

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def view(self, expression):
        return self.page.evaluate(f"sv.view.{expression}")

    def numbers(self, expression):
        return np.array(self.page.evaluate(f"Array.from(sv.view.{expression}).join()").split(","), float)

    def pixels(self, name="stage"):
        self.page.mouse.move(0, 0)
        return self.page.evaluate(f"document.getElementById('sv-{name}').toDataURL()")

    def save(self):
        with self.page.expect_download() as download:
            self.click("save")
        return download.value.suggested_filename, np.asarray(Image.open(download.value.path()).convert("RGB"))

    @property
    def chosen(self):
        return self.view("chosen.map((path) => path.viewing.participant)")


@contextmanager
def opened(path, **size):
    with offline_page(path, **size) as page:
        yield Viewer(page).settle()


def fixation_table(stimuli=2, participants=("a", "b"), each=4, **columns):
    """A bare table at random, whose stimuli differ in size."""
    rng = np.random.default_rng(0)
    rows = [
        (name, f"s{at}", f"c{at % 2}", nth + 1, 300 + 40 * (at % 7), 500 - 30 * (at % 7))
        for at in range(stimuli)
        for name in participants
        for nth in range(each)
    ]
    names = ["participant", "stimulus", "category", "fixation_index", "stimulus_width_px", "stimulus_height_px"]
    table = pd.DataFrame(rows, columns=names)
    x_px, y_px = (rng.uniform(0, table[side]) for side in names[-2:])
    return table.assign(x_px=x_px, y_px=y_px, px_per_degree=24.0).assign(**columns)

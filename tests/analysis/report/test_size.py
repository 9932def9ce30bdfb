"""A page that would be too large to email leaves things out, and says what and where they are."""

import re
from functools import partial
from unittest import mock

import pytest

import sketchgaze as sg
from benchmarks.cohorts import cohort
from sketchgaze.analysis.report import page
from sketchgaze.analysis.report.contents import CONTENTS
from sketchgaze.analysis.report.elements import Figure
from sketchgaze.analysis.report.figures import charts
from tests.analysis.report.tables import fixation_table, section


@pytest.fixture(scope="module")
def rewritten(tmp_path_factory):
    """A function that writes the page of one analysis again, within so many bytes, and returns its HTML.

    The table of fixations stands in for the large downloads of a large study.
    """
    folder = tmp_path_factory.mktemp("size")
    with mock.patch("sketchgaze.analysis.report.write.page_html", wraps=page.page_html) as made:
        sg.analyze(cohort(categories=4, stimuli=120, participants=8), folder, only="ioc,maps")
    *given, _, viewer = made.call_args.args

    def within(page_bytes, viewer=viewer):
        with mock.patch.multiple(page, _PAGE_BYTES=page_bytes, _NEVER_SENT=()):
            html = page.page_html(*given, folder, viewer)
        (folder / "report.html").write_text(html, "utf-8")
        return html

    return folder, within, len(within(page._PAGE_BYTES).encode())


def test_downloads_give_way_first_and_are_then_only_named(rewritten, caplog):
    folder, within, whole_bytes = rewritten
    assert 'download="fixations_used.csv"' in within(24_500_000)
    html = within(budget := whole_bytes // 2)
    assert len(html.encode()) <= budget and not caplog.text
    assert "fixations_used.csv (in the results folder)" in html and not re.search('(href|download)="fixations_u', html)
    assert 'download="ioc_by_category.csv"' in html and "Every fixation" in section(folder, "viewer")


def test_a_figure_without_room_is_named_in_its_place(rewritten, caplog):
    folder, within, _ = rewritten
    largest = max(map(len, re.findall(r"<figure.*?<figcaption>", within(24_500_000), re.DOTALL)))
    html = within(largest)
    named = re.findall(r"this figure is only in the results folder, as (\S+)\.<", html)
    assert len(html.encode()) <= largest and named and all((folder / name).exists() for name in named)
    assert html.count('class="drawing"') == html.count("<figure ") - len(named) > 0
    assert f"leaves out {len(named)} figure" in caplog.text


def test_the_viewer_gets_the_room_that_is_left_or_is_said_to_be_missing(rewritten, caplog):
    folder, within, whole_bytes = rewritten
    assert whole_bytes - 30_000 < len(within(whole_bytes, lambda room_bytes: "x" * room_bytes).encode()) <= whole_bytes
    assert len(within(whole_bytes, lambda room_bytes: "x" * (room_bytes + 1)).encode()) <= whole_bytes
    assert "the viewer is left out" in section(folder, "viewer") and "leaves out the viewer" in caplog.text


def test_a_figure_may_name_a_table_that_was_not_made(tmp_path):
    drawing = partial(charts._congruency, sg.analyze(fixation_table(), tmp_path, only="ioc").tables["ioc_by_category"])
    with mock.patch.dict(CONTENTS, {("x", "X"): [lambda results: [Figure("figure9", "Ninth", ("absent",), drawing)]]}):
        sg.analyze(fixation_table(), tmp_path, only="ioc")
    assert "Ninth" in section(tmp_path, "x") and "absent" not in section(tmp_path, "x")


def test_text_is_never_left_out_and_a_page_that_stays_too_large_says_so(rewritten, caplog):
    folder, within, _ = rewritten
    within(1000, lambda room_bytes: "x")
    assert "still too large to email" in caplog.text and "same places? Yes." in section(folder, "summary")

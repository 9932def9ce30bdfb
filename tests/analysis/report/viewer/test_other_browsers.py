"""What rests on a browser's own ways: decoding, keys in a menu, the address, and saving a picture."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from sketchgaze.analysis.dataset.load import load_sources
from tests.analysis.report.viewer.pages import write_page
from tests.analysis.session.made import make_session, make_study, saved
from tests.namespace import run_inside
from tests.other_browsers import page_in

READY = "document.querySelector('#sv[aria-busy=false]') && !sv.view.loading"
STATE = "[sv.view.stimulus.name, sv.view.traced.viewing.participant, sv.view.zoom, sv.view.heat.fixations]"
CATCH = "void (HTMLAnchorElement.prototype.click = function () { window.saved = [this.download, this.href]; })"


@pytest.mark.parametrize("engine", ["firefox", "webkit"])
def test_a_view_is_made_reloaded_and_saved(screen_env, tmp_path, engine):
    study = make_study(tmp_path / "study")
    for participant, regime in (("P01", "cued"), ("P02", "free")):
        saved(make_session(["cat/1", "cat/2", "dog/1"], participant, regime=regime), tmp_path / f"{participant}.h5")
    sources = load_sources(sorted(tmp_path.glob("*.h5")), stimuli=study.folder / "stimuli")
    report = write_page(sources, tmp_path / "report.html")

    def use():
        with page_in(engine, report, tmp_path, screen_env) as page:
            page.wait_for(READY)
            page.click("[href='#viewer']")
            page.wait_for("document.activeElement.id === 'sv-stage'")
            page.click(".sv-filter label:last-child")
            page.type("#sv-stage", "nnhg+")
            page.type("#sv-category", "c")  # Which must not choose cat.
            page.wait_for(f"{READY} && location.hash.includes('zoom')")
            assert page.evaluate(STATE) == ["dog/1", "P02", 2, 2]

            page.evaluate("void (window.old = true)")
            page.send("Refresh", "refresh")
            page.wait_for(f"!window.old && {READY}")
            assert page.evaluate(STATE) == ["dog/1", "P02", 2, 2]
            assert page.evaluate("sv.view.samples.threshold.every((value) => value > 20)")

            page.evaluate(CATCH)
            page.click("#sv-save")
            name, address = page.evaluate("saved")
            assert name.startswith("dog-1_P02") and name.endswith("regime-free_scanpaths_heat-map_raw-gaze.png")
            image = np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))).convert("RGB"))
            for colour in ((0, 0, 0), (0x3B, 0x0F, 0x70)):  # The ink and the samples.
                assert (image[:, :1800] == colour).all(axis=2).sum() > 300

    assert run_inside(use) == 0, "The traceback is in stderr."

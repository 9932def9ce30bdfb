"""Remakes the manual's pictures in docs/images, from simulated gaze on the built-in sketches. It needs Chromium.

python scripts/pictures.py [trial] [console] [report]
"""

import io
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont, ImageOps, ImageQt
from playwright.sync_api import sync_playwright
from PyQt6.QtWidgets import QApplication

import sketchgaze as sg
from sketchgaze.analysis.standing import Assessor
from sketchgaze.experiment.console.link import ConsoleLink
from sketchgaze.experiment.console.state import State
from sketchgaze.experiment.console.window import Window
from sketchgaze.experiment.displays.artwork import artwork, background
from sketchgaze.experiment.displays.virtual import VirtualDisplay
from sketchgaze.experiment.participant_files import ParticipantFiles
from sketchgaze.experiment.recording import Apparatus, record
from sketchgaze.experiment.scene import phase_scene
from sketchgaze.experiment.trackers.simulated import SimulatedTracker
from sketchgaze.protocols.study import Study
from sketchgaze.stimuli.geometry import PAPER_SCREEN, Floats
from sketchgaze.stimuli.images import image_size

IMAGES = Path(__file__).parents[1] / "docs/images"
CONSOLE_TRIAL, CONSOLE_AFTER_MS = 8, 2000
MARGIN_PX = 12
FIGURES = {"comparison": "comparison_condition", "gallery": "gallery", "category-maps": "figure5_mixed"}
VIEW = "stimulus=cat/01&participant=P01&only=P01&only=P02&only=P03&layers=paths+close"


def save(image: Image.Image, name: str) -> None:
    image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(IMAGES / f"{name}.png", optimize=True)


def trial(study: Study) -> None:
    """The screens of one trial, side by side."""
    row = next(row for row in study.rows_of("P01") if (row["condition"], row["category"]) == ("primed", "fish"))
    stimulus, look, (width, height), gap = study.catalogue[row["stimulus"]], study.protocol.appearance, (300, 240), 20
    rect, phases = PAPER_SCREEN.fit(image_size(stimulus.path), look.area_px), study.protocol.trial_phases(row)
    strip = Image.new("RGB", (len(phases) * (width + gap) + gap, height + 4 * gap), "#eef0f3")
    pen = ImageDraw.Draw(strip)
    for place, phase in enumerate(phases):
        scene, left = phase_scene(phase, stimulus, rect, PAPER_SCREEN), gap + place * (width + gap)
        screen = Image.new("RGB", (PAPER_SCREEN.width_px, PAPER_SCREEN.height_px), background(scene, look))
        if art := artwork(scene, PAPER_SCREEN, look):
            screen.paste(art[0], art[1][:2], art[0])
        if not phase.is_viewing:  # A close-up, so that the text can be read.
            screen = screen.crop((320, 256, 960, 768))
        strip.paste(screen.resize((width, height), Image.Resampling.LANCZOS), (left, gap))
        label = f"{phase.name}, {'up to ' * bool(phase.asks or phase.gaze)}{phase.ms / 1000:.1g} s"
        pen.text((left + width / 2, height + 2.5 * gap), label, "black", ImageFont.load_default(24), "mm")
    save(strip, "trial")


class PicturedConsole(ConsoleLink):
    """Draws the console unseen, and saves it at a good calibration and during one sketch."""

    responding = True

    def __init__(self, study: Study) -> None:
        super().__init__(PAPER_SCREEN, study.protocol)
        self._state = State(PAPER_SCREEN, study.protocol)
        self._window, self._due, self._onset_ms = Window(self._state), {"validation", "console"}, 0.0
        self._window.resize(1280, 880)

    def on_event(self, event: str, fields: Mapping[str, Any]) -> None:
        super().on_event(event, fields)
        self._window.take(self._take_news())
        if event == "shown":
            self._onset_ms = self._polled_ms
        if self._state.validations and self._state.validations[-1].outcome == "good":
            self._save("validation")

    def on_samples(self, samples: Floats, now_ms: float) -> None:
        super().on_samples(samples, now_ms)
        self._window.take(self._take_news())
        if (self._state.trial, self._state.scene.show) == (CONSOLE_TRIAL, "stimulus"):
            time.sleep(0.04)  # In real time, so that the threads that load the sketch and judge the trials keep up.
            if now_ms > self._onset_ms + CONSOLE_AFTER_MS:
                self._save("console")

    def _save(self, name: str) -> None:
        if name in self._due:
            self._due.remove(name)
            save(ImageQt.fromqpixmap(self._window.grab()), name)


def console(study: Study) -> None:
    def display(start_ms: float) -> VirtualDisplay:
        virtual = VirtualDisplay(PAPER_SCREEN, start_ms)
        virtual.step_ms = 40  # For the gaze's trail.
        return virtual

    application = QApplication(["sketchgaze", "-platform", "offscreen"])
    tracker = SimulatedTracker(1, "both", sg.Faults(calibrations="poor,good"))
    apparatus = Apparatus(PAPER_SCREEN, tracker, display, listeners=[lambda: PicturedConsole(study)], assessor=Assessor)
    record(ParticipantFiles(study, "P01"), apparatus)
    application.quit()


def report(study: Study) -> None:
    """Of the rehearsal in docs/first-study.md."""
    sg.simulate(study, effects={"primed": sg.Effect(fixation_ms=40)})
    sg.analyze(study.folder, results := study.folder.with_name("results"), reference="unprimed")
    photograph(results / "report.html")


def photograph(page_path: Path) -> None:
    def shot(selector: str, down_to: str = "") -> Image.Image:
        """An element with a margin, or only its top as far as the end of another."""
        box, last = (page.locator(one).bounding_box() for one in (selector, down_to or selector))
        assert box and last
        clip = box | {"y": box["y"] + page.evaluate("scrollY"), "height": last["y"] + last["height"] - box["y"]}
        image = Image.open(io.BytesIO(page.screenshot(clip=clip, full_page=True)))
        return ImageOps.expand(image, MARGIN_PX, "white")

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page = browser.new_page(viewport={"width": 1280, "height": 900}, offline=True)
        page.goto(f"{page_path.as_uri()}#viewer?{VIEW}")
        page.wait_for_selector("#sv[aria-busy=false]")
        page.add_style_tag(content="body > .pilot, nav { position: static } * { outline: none !important }")
        save(shot("body", down_to="#summary"), "report")
        save(shot("#sv", down_to="#sv-trace"), "viewer")
        for name, figure in FIGURES.items():
            save(shot(f"#{figure} .drawing"), name)

        summary = shot("#summary")
        height_px = summary.height - 2 * MARGIN_PX
        page.add_style_tag(content=f"#sv-stage {{ width: 480px !important; height: {height_px}px !important }}")
        page.check("#sv-heat")
        sketch = shot("#sv-stage")
        overview = Image.new("RGB", (sketch.width + summary.width, summary.height), "white")
        overview.paste(sketch)
        overview.paste(summary, (sketch.width, 0))
        save(overview, "overview")


PICTURES: dict[str, Callable[[Study], None]] = {"trial": trial, "console": console, "report": report}

if __name__ == "__main__":
    for name in sys.argv[1:] or PICTURES:
        with tempfile.TemporaryDirectory() as folder:
            sg.write_builtin(sketches := Path(folder, "sketches"), per_category=3)
            for contours in sketches.rglob("*.json"):  # As in a first study.
                contours.unlink()
            PICTURES[name](sg.plan(sketches, "mixed", Path(folder, "rehearsal")))

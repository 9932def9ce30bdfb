"""The examples in the manual run, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sketchgaze.analysis.dataset.load import load_sources
from sketchgaze.experiment.simulate import simulate
from sketchgaze.tables import write_table
from tests.studies import small_study

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").rglob("*.md"))
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """What the examples take as given: `sketches/`, a simulated `study/` and its `fixations.csv`."""
    folder = tmp_path_factory.mktemp("lab")
    study = small_study(folder, per_category=3, design={"participants": 4})
    simulate(study)
    write_table(load_sources([study.folder]).fixations, folder / "fixations.csv")
    return folder


@pytest.mark.parametrize("page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=lambda page: page.stem)
def test_examples_run(page, lab, tmp_path):
    shutil.copytree(lab, tmp_path / "lab")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = "\n".join(
        code if language == "python" else f"__import__('subprocess').run(['sh', '-ec', {code!r}], check=True)"
        for language, code in EXAMPLE.findall(page.read_text("utf-8"))
    )
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=tmp_path / "lab", env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    text = page.read_text("utf-8")
    assert page.name == "README.md" or page.relative_to(ROOT).as_posix() in (ROOT / "README.md").read_text("utf-8")
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

"""The examples in the manual run, its links lead somewhere, and its generated pages agree with the code."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from pydantic import BaseModel

from scripts import reference
from sketchgaze.analysis.dataset.load import load_sources
from sketchgaze.analysis.session.model import COLUMNS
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
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def linked_from(*pages):
    links = ((page, re.findall(r'(?:\]\(|src=")([^)#"]+)', page.read_text("utf-8"))) for page in pages)
    return {(page.parent / path).resolve() for page, paths in links for path in paths}


def test_every_page_is_in_an_index():
    indexes = [ROOT / "README.md", ROOT / "docs/README.md"]
    assert not {page.resolve() for page in PAGES} - linked_from(*indexes)


def test_every_picture_is_used():
    assert not {path.resolve() for path in ROOT.glob("docs/images/*")} - linked_from(ROOT / "README.md", *PAGES)


def test_a_test_that_lacks_the_real_data_names_a_page_that_lists_it():
    (page,) = re.findall(r"is missing: (\S+)", (ROOT / "tests/conftest.py").read_text("utf-8"))
    code = "".join(
        path.read_text("utf-8") for folder in ("tests", "benchmarks") for path in ROOT.glob(f"{folder}/**/*.py")
    )
    read = set(re.findall(r'(?:shared / "data(?:/|" / ")|DATA / ")(\w+)', code))
    assert "sketches" in read and not {
        folder for folder in read if f"`{folder}`" not in (ROOT / page).read_text("utf-8")
    }


def test_every_column_of_a_session_is_in_the_manual():
    text = "".join((ROOT / f"docs/reference/{name}.md").read_text("utf-8") for name in ("files", "detection"))
    assert not {name for table, columns in COLUMNS.items() for name in (table, *columns)} - set(
        re.findall(r"\w+", text)
    )


def test_the_generated_pages_agree_with_the_code():
    stale = [path.name for path, text in reference.pages().items() if path.read_text("utf-8") != text]
    assert not stale, "Run `make docs`, and commit the pages that it writes."


def test_a_key_flag_or_public_name_without_a_description_stops_the_generator(monkeypatch):
    with pytest.raises(reference.Undescribed, match=r"`size_px` has no description.*make docs"):
        reference.key_table(Undescribed)
    monkeypatch.setattr(reference, "app", app := typer.Typer())
    app.command("one", help="Described.")(lambda: None)
    app.command("two", help="Described.")(lambda quick=False: None)
    with pytest.raises(reference.Undescribed, match="two --quick"):
        reference.commands_page()
    monkeypatch.setattr(reference.sg, "analyze", linked_from)
    with pytest.raises(reference.Undescribed, match="linked_from"):
        reference.api_page()


class Undescribed(BaseModel):
    size_px: int


def test_help_loads_no_numpy():
    script = "import sys; from sketchgaze.cli.main import app; app(['analyze', '--help'], standalone_mode=False)"
    command = [sys.executable, "-c", f"{script}; assert 'numpy' not in sys.modules"]
    assert "--compare" in subprocess.run(command, capture_output=True, text=True, check=True).stdout

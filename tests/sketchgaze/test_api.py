import subprocess
import sys
from pathlib import Path

import pytest

from sketchgaze.errors import as_flags


def python(*arguments, cwd):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True, check=False)


def test_a_labs_own_modules_may_have_our_folders_names(tmp_path):
    (tmp_path / "analysis").mkdir()
    (tmp_path / "analysis/helpers.py").write_text("ANSWER = 42")
    (tmp_path / "stimuli.py").write_text("raise SystemExit('the wrong module')")
    (tmp_path / "experiment.py").write_text(
        "import sketchgaze as sg; from analysis.helpers import ANSWER; print(sg.load_protocol('primed').regime, ANSWER)"
    )
    assert python("experiment.py", cwd=tmp_path).stdout.split() == ["primed", "42"]


def test_python_started_in_the_checkout_finds_the_subpackages():
    assert python("-c", "import sketchgaze as sg; sg.Screen", cwd=Path(__file__).parents[2]).returncode == 0


@pytest.mark.parametrize(
    ("message", "printed"),
    [
        ("Give `px_per_degree=`.", "Give --px-per-degree."),
        ('Give `eye="left"`, or `resume=True`.', "Give --eye left, or --resume."),
        ("`faults=` is wrong", "--fault is wrong"),
        ("`screen_mm` is wrong; write `points = 9`", "`screen_mm` is wrong; write `points = 9`"),
    ],
)
def test_the_command_line_names_flags_where_the_library_names_parameters(message, printed):
    assert as_flags(message) == printed

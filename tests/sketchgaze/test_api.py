import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import sketchgaze as sg
from sketchgaze.errors import as_flags

ROOT = Path(__file__).parents[2]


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
    assert python("-c", "import sketchgaze as sg; sg.Screen", cwd=ROOT).returncode == 0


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


def test_no_message_of_the_library_names_a_flag():
    """A flag may stand only in a whole command, or in the arguments of another program."""
    named = []
    for path in ROOT.glob("*/**/*.py"):
        parts = path.relative_to(ROOT).parts
        if parts[0] in ("analysis", "experiment", "protocols", "stimuli"):
            for statement in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(statement, ast.Raise | ast.Return | ast.Expr | ast.Assign):
                    nodes = [node for node in ast.walk(statement) if isinstance(node, ast.Constant)]
                    texts = [node.value for node in nodes if isinstance(node.value, str)]
                    if "sketchgaze " not in "".join(texts):
                        named += [(parts, text) for text in texts if re.search(r" --[a-z]|^--[a-z-]+ [a-z]", text)]
    assert not named


@pytest.mark.parametrize("name", sg.__all__)
def test_every_public_name_is_documented_with_its_parameters(name):
    public = getattr(sg, name)
    assert public.__doc__ and not public.__doc__.startswith(f"{name}(")  # A dataclass makes that one up.
    if inspect.isfunction(public):
        words = set(re.findall(r"\w+", public.__doc__))
        assert set(inspect.signature(public).parameters) <= words


def test_a_type_checker_sees_the_real_types(tmp_path):
    (tmp_path / "script.py").write_text("import sketchgaze as sg\nreveal_type(sg.open_study('a'))\nsg.nonsense\n")
    # Third-party stubs would only make this slow.
    (tmp_path / "mypy.ini").write_text("[mypy]\nfollow_imports = skip\n[mypy-sketchgaze.*]\nfollow_imports = silent")
    printed = python("-m", "mypy", "script.py", cwd=tmp_path).stdout
    assert "protocols.study.Study" in printed and 'no attribute "nonsense"' in printed

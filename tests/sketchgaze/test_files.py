import pytest
from hypothesis import given, strategies as st

from sketchgaze.errors import InputError
from sketchgaze.files import new_file, output_folder, safe_name


def write(folder, kind, **texts):
    with output_folder(folder, kind) as scratch:
        for name, text in texts.items():
            (scratch / name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if not path.name.startswith(".sketchgaze")}


def test_a_result_replaces_its_forerunner_and_nothing_else(tmp_path):
    (tmp_path / "mine").write_text("notes")
    write(tmp_path, "analysis", a="1", stale="1", edited="1")
    write(tmp_path, "export", b="2")
    (tmp_path / "edited").write_text("by hand")
    write(tmp_path, "analysis", a="3")
    assert contents(tmp_path) == {"mine": "notes", "edited": "by hand", "a": "3", "b": "2"}


def test_a_file_in_the_way_changes_nothing(tmp_path):
    write(tmp_path, "analysis", a="1")
    (tmp_path / "b").write_text("mine")
    with pytest.raises(InputError, match="b is not from an earlier run"):
        write(tmp_path, "analysis", a="2", b="2")
    assert contents(tmp_path) == {"a": "1", "b": "mine"}


def test_an_interrupted_write_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), output_folder(tmp_path / "out", "analysis") as scratch:
        (scratch / "a").write_text("half")
        raise KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt), new_file(tmp_path / "a") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_what_a_kill_left_goes_with_the_next_result_but_a_living_run_keeps_its_own(tmp_path):
    for name in (".partial-0123abcd", ".partial-mine"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "P01.csv").write_text("samples")
    with output_folder(tmp_path, "analysis") as scratch:
        (scratch / "a").write_text("1")
        write(tmp_path, "export", b="2")
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["a", "b"]
    assert [path.name for path in tmp_path.glob(".partial-*")] == [".partial-mine"]


def test_a_new_file_does_not_replace_one_that_appeared_meanwhile(tmp_path):
    with pytest.raises(InputError, match="already exists"), new_file(tmp_path / "a") as scratch:
        scratch.write_text("ours")
        (tmp_path / "a").write_text("theirs")
    assert contents(tmp_path) == {"a": "theirs"}


@given(st.text(), st.text())
def test_safe_names_are_plain_and_distinct(one, other):
    assert safe_name(one).replace("-", "").replace("_", "").isalnum() and safe_name(one).isascii()
    for second in (other, one.upper()):
        assert (safe_name(one).lower() == safe_name(second).lower()) == (one == second)

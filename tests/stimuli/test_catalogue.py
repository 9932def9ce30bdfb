import pytest

from sketchgaze.errors import InputError
from sketchgaze.stimuli import catalogue
from sketchgaze.stimuli.catalogue import Stimulus, read_catalogue


def folder_with(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def test_folders_as_people_keep_them(tmp_path, caplog):
    clutter = [".DS_Store", "README.txt", "cat/Thumbs.db", "cat/._a.png", "__MACOSX/cat/._a.png", ".git/x.png"]
    folder_with(tmp_path, *clutter, "cat/a.PNG", "cat/a.JSON", "cat/b.v2.Jpeg", "cafe\u0301 /e\u0301.png", "NA/007.tif")
    found = read_catalogue(tmp_path)
    assert list(found) == ["NA/007", "café/é", "cat/a", "cat/b.v2"]
    assert found["café/é"].category == "café"
    assert all(stimulus.path.exists() for stimulus in found.values())
    assert [stimulus.contours_path for stimulus in found.values()] == [None, None, tmp_path / "cat/a.JSON", None]
    assert not caplog.text


def test_a_folder_without_categories(tmp_path, caplog):
    found = read_catalogue(folder_with(tmp_path, "b.SVG", "a.png", "a.json", "README.txt"))
    assert list(found) == ["uncategorised/a", "uncategorised/b"] and not caplog.text
    assert found["uncategorised/a"] == Stimulus(
        "uncategorised/a", "uncategorised", tmp_path / "a.png", tmp_path / "a.json"
    )


@pytest.mark.parametrize("name", ["loose.png", "cat/b.pdf", "cat/a.svg", "cat/orphan.json", "cat/old/c.png"])
def test_what_might_be_a_stimulus_is_not_left_out_silently(tmp_path, caplog, name):
    found = read_catalogue(folder_with(tmp_path, "cat/a.png", name))
    assert {id_: stimulus.path.name for id_, stimulus in found.items()} == {"cat/a": "a.png"}
    assert name.removesuffix("/c.png") in caplog.text


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["cat/a.png", "cat/a.jpg"], r"a\.jpg and .*a\.png name the same stimulus"),
        (["cat/a.png", "cat/A.gif"], "name the same stimulus"),
        (["cat/é.png", "cat/e\u0301.gif"], "name the same stimulus"),
        (["cat/a.png", "cat /b.png"], "name one category"),
        (["a.pdf", "cat/old/b.png"], "has no images"),
        (["a.png", "A.jpg"], "name the same stimulus"),
        (["cat/a\nb.png"], "not text"),
    ],
)
def test_refusals(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        read_catalogue(folder_with(tmp_path, *names))


def test_a_missing_folder_and_too_many_images(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="is not a folder"):
        read_catalogue(tmp_path / "none")
    monkeypatch.setattr(catalogue, "MAX_STIMULI", 1)
    with pytest.raises(InputError, match="limit"):
        read_catalogue(folder_with(tmp_path, "cat/a.png", "cat/b.png"))

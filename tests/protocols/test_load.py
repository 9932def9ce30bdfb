import re
import tomllib
from typing import get_args

import pytest
from hypothesis import given, strategies as st

from sketchgaze.errors import InputError
from sketchgaze.protocols.load import load_protocol, template
from sketchgaze.protocols.model import Protocol
from sketchgaze.protocols.rig import PAPER_RIG, Rig, load_rig
from sketchgaze.protocols.settings import keys_of


def edited(folder, name, old, new):
    assert old in template(name)
    (folder / "mine.toml").write_text(template(name).replace(old, new, 1), encoding="utf-8")
    return folder / "mine.toml"


@pytest.mark.parametrize(
    ("name", "expected"), [("primed", (4, 16, 2, 2000, 3000, 2000)), ("unprimed", (16, 20, 5, 0, 3000, 1000))]
)
def test_the_papers_values(name, expected):
    protocol = load_protocol(name)
    design, timing = protocol.design, protocol.timing
    assert (design.groups, design.participants, design.breaks) == expected[:3]
    assert (timing.cue_ms, timing.stimulus_ms, timing.gray_ms) == expected[3:]
    assert (protocol.regime, protocol.appearance.area_px) == (name, (1024, 1024))


@pytest.mark.parametrize(("name", "model"), [("primed", Protocol), ("unprimed", Protocol), ("rig", Rig)])
def test_a_template_shows_every_key_with_its_default(name, model):
    shown = tomllib.loads(re.sub(r"(?m)^# (\w+ = )", r"\1", template(name)))
    for *tables, key in keys_of(model):
        if {"phase", "conditions", "balanced", "trial_list", "instructions"} & {*tables, key}:  # Not the paper's.
            continue
        table, section = shown, model
        for step in tables:
            table, section = table[step], section.model_fields[step].annotation
            section = (*get_args(section), section)[0]
        default = section.model_fields[key].default
        assert key in table
        if isinstance(default, str | int | float) and key != "regime":  # Without conditions it has no default.
            assert table[key] == default, key


def test_the_example_rig_is_the_papers_and_has_no_address(tmp_path, caplog):
    assert load_rig(edited(tmp_path, "rig", "", "")) == PAPER_RIG
    assert not PAPER_RIG.tracker.address
    assert not caplog.text


def test_a_file_saved_on_windows(tmp_path):
    (tmp_path / "mine.toml").write_text(template("primed"), encoding="utf-8-sig", newline="\r\n")
    assert load_protocol(tmp_path / "mine.toml") == load_protocol("primed")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "stimulus_ms",
            "stimulis_ms",
            r"`stimulis_ms` under \[timing\] is not a known key. Did you mean `stimulus_ms`\?$",
        ),
        ("gray_ms", "Grey_MS", "Did you mean `gray_ms`"),
        ("[timing]", "[timeing]", r"Did you mean `timing`\?$"),
        ("[design]", "[design]\ncross_ms = 500", r"It belongs under \[timing\]"),
        ("[design]", "[design]\ncros_ms = 500", r"Did you mean `cross_ms` under \[timing\]"),
        ("[design]", "[design]\nintake = true", "It belongs at the top level"),
        ("[texts.cues]", "[texts.cues]\ncross_ms = 500", r"It belongs under \[timing\]"),
        ("[design]", "[design]\nzzz = 1", "The keys there are groups, participants"),
        ("groups = 4", "", r"`groups` is missing. Add it under \[design\]"),
        ("groups = 4", "groups = true", "`design.groups` is true. It should be a valid integer"),
        ("groups = 4", 'groups = "4"', "without quotes"),
        ("groups = 4", "groups =\xa04", "non-breaking space"),
        ("groups = 4", "groups = 1000000", "less than or equal to 1000"),
        ("stimulus_ms = 3000", "stimulus_ms = 3", "not seconds"),
        ("stimulus_ms = 3000", "stimulus_ms = 0", "greater than 0"),
        ("stimulus_ms = 3000", "stimulus_ms = nan", "timing.stimulus_ms"),
        ("stimulus_ms = 3000", "stimulus_ms = 3 s", r"line \d+.*stimulus_ms = 3 s.*without units"),
        ("max_loss = 0.2", "max_loss = 0,2", "decimal point"),
        ('"primed"', "“primed”", "straight quotes"),
        ('"primed"', '"all"', "pooled"),
        ("[128, 128, 128]", '"gray"', "list of numbers"),
        ("[128, 128, 128]", "[128]", "too few numbers"),
        ("[128, 128, 128]", "[128, 128, 300]", "`appearance.gray` has 300"),
        ("text = [0, 0, 0]", "text = [255, 255, 255]", "one colour"),
        ("for {stimulus_s}", "for {stimulus_ms}", r"texts.instructions.*Did you mean \{stimulus_s\}"),
        ("[design]", "#" * 1_000_000, "over the limit"),
        ("groups = 4", "groups = " + "[" * 5000, "not valid TOML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_in_a_protocol_is_explained(tmp_path, old, new, message):
    with pytest.raises(InputError, match=rf"mine\.toml.*{message}"):
        load_protocol(edited(tmp_path, "primed", old, new))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[376, 301]", "[37.6, 30.1]", "not centimetres"),
        ("[376, 301]", "[301, 376]", r"\[width, height\]"),
        ("distance_mm = 600", "distance_mm = 60", "greater than or equal to 100"),
        ("distance_mm", "distance_cm", "Did you mean `distance_mm`"),
        ("save_folder = ''", r'save_folder = "D:\data"', "single quotes"),
    ],
)
def test_a_mistake_in_a_rig_is_explained(tmp_path, old, new, message):
    with pytest.raises(InputError, match=rf"mine\.toml.*{message}"):
        load_rig(edited(tmp_path, "rig", old, new))


def test_a_stretched_screen_is_pointed_out(tmp_path, caplog):
    load_rig(edited(tmp_path, "rig", "[376, 301]", "[531, 299]"))
    assert "1.42 times as wide" in caplog.text


def test_missing_and_unreadable_files(tmp_path):
    with pytest.raises(InputError, match=r"Give primed, unprimed, .* or the path"):
        load_protocol("primd")
    with pytest.raises(InputError, match="cannot be read"):
        load_rig(tmp_path)
    (tmp_path / "mine.toml").write_text(template("rig"), encoding="utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        load_rig(tmp_path / "mine.toml")
    with pytest.raises(InputError, match="primed, unprimed, mixed, naming, memory, window, rig"):
        template("../x")


@given(st.integers(0, 6000), st.integers(0, 30), st.text("[]{}=\"'\\\n#.,1e- a猫", max_size=6))
def test_any_edit_is_read_or_refused(tmp_path, start, length, typed):
    text = template("primed")
    (tmp_path / "mine.toml").write_text(text[:start] + typed + text[start + length :], encoding="utf-8")
    try:
        assert load_protocol(tmp_path / "mine.toml").timing.stimulus_ms > 0
    except InputError as error:
        assert "mine.toml" in str(error)


def test_a_template_explains_each_key_once_with_its_choices():
    assert re.search(r"(?m)^points = 9  # .*Give 5, 9 or 13\.$", template("primed"))
    assert re.search(r"(?m)^port = 4444  # iView X", template("rig"))
    assert template("naming").count("# One of text, cross") == 1 < template("naming").count("\nshow = ")

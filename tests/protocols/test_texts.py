import pytest

from sketchgaze.errors import InputError
from sketchgaze.protocols.texts import screen_texts
from tests.protocols.changed import changed


def rows(trials, blocks):
    return [{"block": at * blocks // trials + 1} for at in range(trials)]


def filled(text, **tables):
    return screen_texts(changed(texts={"rest": text}, **tables), rows(71, 3))["rest"]


@pytest.mark.parametrize("name", ["primed", "unprimed"])
def test_the_instructions_follow_the_timings(name):
    timing = {"cue_ms": 1500, "cross_ms": 250, "stimulus_ms": 4000, "gray_ms": 700}
    text = screen_texts(changed(name, timing=timing), rows(71, 3))["instructions"]
    assert all(f" {value}" in text for value in ("1.5 s", "0.25 s", "4 s", "0.7 s", "71"))
    assert "No cue" not in text
    bare = screen_texts(changed(name, timing={"cue_ms": 0, "gray_ms": 0}, design={"breaks": 0}), rows(71, 1))[
        "instructions"
    ]
    assert "No cue" in bare
    assert not any(word in bare for word in ("a cue", "cross", "gray", "Breaks", "{"))


def test_the_breaks_stated_are_those_that_happen():
    assert "way: 1." in screen_texts(changed("unprimed"), rows(2, 2))["instructions"]


def test_minutes_allow_for_calibrations_and_breaks():
    assert filled("{minutes}") == "15"  # 71 × 7 s, three calibrations and two breaks.


def test_conditions_combine():
    assert filled("{if cue} {if no practice} a\n{if cue}{if practice} b\nc") == "a\nc"


@pytest.mark.parametrize("text", ["$x_{$", "{1, 2} {a, b} {} { } }{", "<img src=x onerror=alert(1)> %s größe 猫"])
def test_ordinary_text_survives(text):
    assert filled(text) == text


def test_doubled_braces_give_a_word_in_braces():
    assert filled("{{trials}} {trials}") == "{trials} 71"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{trails}", r"Did you mean \{trials\}"),
        ("{trials.__class__}", r"Did you mean \{trials\}"),
        ("{ cue_s }", r"Did you mean \{cue_s\}"),
        ("{cue_s:.1f}", r"Did you mean \{cue_s\}"),
        ("{if not cue} a", r"Did you mean \{if no cue\}"),
        ("a {if cue} b", "start of a line"),
        ("{if cross} {xyz}", r"There are \{cue_s\}"),
    ],
)
def test_an_unknown_placeholder_is_refused(text, message):
    with pytest.raises(InputError, match=f"texts.rest.*{message}"):
        filled(text)


def test_cues():
    protocol = changed(texts={"cues": {"cafe\u0301": "喫茶店"}})
    assert [protocol.trial_phases({"category": category})[0].text for category in ("café", "{trials}")] == [
        "喫茶店",
        "{trials}",
    ]

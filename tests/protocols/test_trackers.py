import pytest

from sketchgaze.protocols.trackers import describe_tracker


@pytest.mark.parametrize(
    ("name", "details", "methods", "manufacturer", "pupil"),
    [
        ("eyelink", {"display": "window"}, "recorded with an SR Research EyeLink tracker", "SR Research", "area"),
        ("eyelink", {"source_format": "asc"}, "recorded with an SR Research EyeLink tracker", "SR Research", None),
        ("gazepoint", {"source_format": "gazepoint"}, "imported from gazepoint files", "Gazepoint", None),
        ("later", {"display": "window"}, "recorded with the tracker “later”", None, None),
    ],
)
def test_any_session_has_words_and_a_recorded_one_is_never_called_imported(name, details, methods, manufacturer, pupil):
    found = describe_tracker(name, details)
    assert (found.methods, found.manufacturer, found.pupil) == (methods, manufacturer, pupil)

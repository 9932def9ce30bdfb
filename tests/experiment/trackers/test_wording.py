import re

import pytest
from hypothesis import given, strategies as st

from sketchgaze.errors import InputError
from sketchgaze.experiment.trackers.eyelink import EyeLinkTracker
from sketchgaze.experiment.trackers.iviewx import IViewXTracker
from sketchgaze.experiment.trackers.wording import tracker_word, unused_name
from sketchgaze.protocols.rig import TrackerLink


@pytest.mark.parametrize("kind", [EyeLinkTracker, IViewXTracker])
@pytest.mark.parametrize("address", ["", " ", "tracker", "127.0.1", "127.0.0.1:4444", "0.0.0.0", "255.255.255.255"])
def test_an_address_that_is_not_one_computer_is_refused_when_the_tracker_is_made(kind, address):
    with pytest.raises(InputError, match=r"under \[tracker\] in the rig file"):
        kind(TrackerLink(address=address))


def test_names_fit_an_eyelink_and_do_not_repeat():
    names = {unused_name() for _ in range(1000)}
    assert len(names) == 1000
    assert all(re.fullmatch(r"[A-Z][A-Z0-9]{7}", name) for name in names)


@given(st.text(), st.text(), st.sampled_from(["", "x" * 70]))
def test_any_text_becomes_one_short_plain_word_of_its_own(first, second, start):
    assert re.fullmatch(r"[A-Za-z0-9_/~-]{1,60}", tracker_word(start + first))
    assert (tracker_word(start + first) == tracker_word(start + second)) == (first == second)

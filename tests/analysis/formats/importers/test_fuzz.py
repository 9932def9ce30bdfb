"""A damaged file is read, or refused with a message. Nothing else may happen."""

import contextlib
import re

import pytest
from hypothesis import example, given, settings, strategies as st

from sketchgaze.analysis.formats.importers.fixations import import_fixations
from sketchgaze.analysis.formats.importers.importing import import_recording
from sketchgaze.errors import InputError
from tests.analysis.formats.importers import files
from tests.analysis.formats.importers.test_fixations import EVENTS, REPORT

SAID = """\
MSG\t800 DISPLAY_COORDS 0 0 1023 767
MSG\t801 !CAL CALIBRATION HV9 L LEFT    GOOD
MSG\t802 !CAL VALIDATION HV9 L LEFT  GOOD ERROR 0.30 avg. 0.70 max
MSG\t803 VALIDATE L POINT 0  LEFT  at 512,384  OFFSET 0.16 deg.  3.5,-4.0 pix.
MSG\t990 TRIALID 1
MSG\t1100 -4 !V IMGLOAD CENTER a.png 512 384 400 300
EFIX L   1000\t1196\t200\t  256.0\t  192.0\t   1050
MSG\t1390 TRIAL_RESULT 0
"""
SEEDS = {name: make() for name, make in files.TEXT_FORMATS.items()} | {
    "asc": files.asc(SAID),
    "events": EVENTS,
    "report": REPORT,
}
ODD = [
    "",
    "\n",
    "\t",
    ",",
    ";",
    '"',
    ".",
    "-",
    "0",
    "-1",
    "nan",
    "inf",
    "1e999",
    "1e300",
    "9" * 30,
    "\0",
    "猫",
    "\udcff",
    "\r",
]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 250) | st.integers(0, 3000), st.sampled_from([0, 1, 1, 1, 5, 60, 10**6]), st.sampled_from(ODD)
    ),
    min_size=1,
    max_size=4,
)


def attempt(folder, name, edits):
    """Each edit replaces some of the file's words and separators."""
    parts = re.findall(r"[\w.]+|\W", SEEDS[name])
    for at, count, text in edits:
        parts[at % (len(parts) + 1) : at % (len(parts) + 1) + count] = [text]
    path = files.saved(folder / "in", "".join(parts).encode(errors="surrogateescape"))
    if name in ("events", "report"):
        with contextlib.suppress(InputError):
            assert len(import_fixations(path, options=files.OPTIONS))
    with contextlib.suppress(InputError):
        assert import_recording(path, folder / "out.h5", files.OPTIONS).samples["time_ms"].is_monotonic_increasing


@pytest.mark.parametrize("name", SEEDS)
@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=20)
@given(edits=EDITS)
@example(edits=[(2422, 0, "1e999")])
def test_damage(tmp_path_factory, name, edits):
    attempt(tmp_path_factory.mktemp("fuzz"), name, edits)

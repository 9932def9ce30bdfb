import pandas as pd
import pytest

from sketchgaze.analysis.dataset.load import load_sources
from sketchgaze.analysis.dataset.window import OUTSIDE_WINDOW
from sketchgaze.errors import InputError

TABLE = pd.DataFrame(
    {"participant": "P1", "stimulus": "s", "category": "c", "stimulus_width_px": 80, "stimulus_height_px": 60}
    | {"x_px": 1, "y_px": 1, "onset_ms": [0, 150, 400, 700, 1100], "duration_ms": [100, 200, 250, 350, 100]}
)


@pytest.mark.parametrize("window", ["200:1000", (200, 1000)])
def test_fixations_are_cut_to_the_window(window):
    fixations = load_sources(TABLE, window=window).fixations
    assert fixations["excluded"].tolist() == [OUTSIDE_WINDOW, "", "", "", OUTSIDE_WINDOW]
    kept = fixations[["onset_ms", "duration_ms", "clipped"]][1:4].to_numpy().tolist()
    assert kept == [[200, 150, True], [400, 250, False], [700, 300, True]]


@pytest.mark.parametrize(
    ("table", "window", "message"),
    [
        *((TABLE, wrong, "its start and its later end") for wrong in ("500", "900:100", "-100:100", "a:b", "", 5)),
        (TABLE.drop(columns="onset_ms"), "0:500", "needs the columns onset_ms"),
        (TABLE, "2000:3000", "holds no fixation. They lie between 0 and 1200 ms"),
    ],
)
def test_a_window_that_cannot_be_used_is_refused(table, window, message):
    with pytest.raises(InputError, match=message):
        load_sources(table, window=window)

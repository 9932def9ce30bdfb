import numpy as np
import pytest
from hypothesis import given, strategies as st

from sketchgaze.analysis.formats.importers.options import ImportOptions
from sketchgaze.analysis.formats.importers.read import read_recording
from sketchgaze.analysis.formats.importers.timing import nominal_rate_hz, spread
from sketchgaze.errors import InputError
from tests.analysis.formats.importers.files import GEOMETRY, ROWS, assert_gaze, plain, saved


def read(tmp_path, text, **options):
    return read_recording(saved(tmp_path / "a.csv", text), ImportOptions(**options))


def scaled(header, time_scale, x_scale=1, y_scale=1):
    rows = (f"{t * time_scale}," + ("," if lost else f"{x * x_scale},{y * y_scale}") for t, x, y, lost in ROWS)
    return "\n".join([header, *rows])


def test_only_exactly_zero_zero_or_an_empty_cell_is_lost(tmp_path):
    samples = read(tmp_path, "time_ms,x_px,y_px,pupil\n0,0,0,0\n2,0,5,3\n4,,5,3\n6,-7,0.1,\n").samples
    np.testing.assert_array_equal(samples["x_px"], [np.nan, 0, np.nan, -7])
    np.testing.assert_array_equal(samples["y_px"], [np.nan, 5, np.nan, 0.1])
    np.testing.assert_array_equal(samples["pupil"], [0, 3, 3, np.nan])


@pytest.mark.parametrize(("unit", "scale"), [("s", 0.001), ("us", 1000), ("ns", 1e6)])
def test_an_implausible_time_unit_is_asked_for(tmp_path, unit, scale):
    text = scaled("time_ms,x_px,y_px", scale)
    with pytest.raises(InputError, match=f"In {unit} it gives 250 Hz.*`time_unit=`"):
        read(tmp_path, text)
    assert_gaze(read(tmp_path, text, time_unit=unit).samples)


def test_own_columns_and_units(tmp_path):
    columns = {"time": "T", "x": "Gaze X", "y": "Gaze Y"}
    text = scaled("T,Gaze X,Gaze Y", 1, 1 / 1024, 1 / 768)
    with pytest.raises(InputError, match="names no unit"):
        read(tmp_path, text, columns=columns)
    with pytest.raises(InputError, match="`position_unit=`"):
        read(tmp_path, text, columns=columns, time_unit="ms")
    assert_gaze(
        read(tmp_path, text, columns=columns, time_unit="ms", position_unit="fraction", geometry=GEOMETRY).samples
    )
    assert_gaze(read(tmp_path, scaled("t [s],x_px,y_px", 0.001), columns={"time": "t [s]"}).samples)


def test_backward_times_are_asked_about(tmp_path):
    header, *rows = plain().splitlines(keepends=True)
    text = "".join([header, *rows[50:], *rows[:50]])
    with pytest.raises(InputError, match=r"from 1396 to 1000 ms at sample 51.*`backward_times=.sort.*restart"):
        read(tmp_path, text)
    assert_gaze(read(tmp_path, text, backward_times="sort").samples)
    restarted = read(tmp_path, text, backward_times="restart")
    assert restarted.recordings.to_numpy().tolist() == [[1200, 1396], [2396, 2592]]
    assert restarted.samples["tracker_time_ms"][50] == 1000


def test_other_columns_do_not_make_it_a_vendors_file(tmp_path):
    text = plain().replace("\n", ",1,2,3\n").replace(",1,2,3", ",timestamp,gaze_point_x,fixation_duration_ms", 1)
    assert_gaze(read(tmp_path, text).samples)


def test_a_row_without_time_is_named(tmp_path):
    with pytest.raises(InputError, match="line 3: time_ms is empty"):
        read(tmp_path, "time_ms,x_px,y_px\n0,5,5\n,5,5\n4,5,5\n")


@pytest.mark.parametrize("rows", ["", "5,6,7\n", "0,,\n2,0,0\n"])
def test_no_usable_gaze_is_no_fault(tmp_path, rows):
    assert len(read(tmp_path, "time_ms,x_px,y_px\n" + rows).samples) == rows.count("\n")


def test_a_stimulus_column_makes_trials(tmp_path):
    text = "time_ms,x_px,y_px,pic\n" + "".join(f"{t},5,5,{name}\n" for t, name in enumerate("aaa  bbb"))
    trials = read(tmp_path, text, columns={"stimulus": "pic"}).trials
    assert trials[["stimulus", "onset_ms", "offset_ms"]].to_numpy().tolist() == [["a", 0, 2], ["b", 5, 7]]


@pytest.mark.parametrize("rate_hz", [60, 120, 300, 600, 1250, 2000])
def test_the_rate_of_whole_millisecond_timestamps(rate_hz):
    assert nominal_rate_hz(np.floor(np.arange(5000) * 1000 / rate_hz)) == rate_hz


@given(st.lists(st.integers(0, 50), min_size=1, max_size=40), st.sampled_from([60, 1000, 2000]))
def test_spreading_gives_rising_times_and_moves_only_repeats(times, rate_hz):
    time_ms = np.sort(np.array(times, float))
    result = spread("a.csv", time_ms, rate_hz)
    assert (np.diff(result) > 0).all()
    assert ((result == time_ms) == (np.diff(time_ms, prepend=-1) > 0)).all()


def test_a_pilot_that_pandas_saved_with_gaps_is_a_pilot(tmp_path):
    assert read(tmp_path, "time_ms,x_px,y_px,pilot\n0,5,5,\n2,5,5,1.0\n").pilot

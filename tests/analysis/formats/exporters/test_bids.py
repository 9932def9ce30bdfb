import pandas as pd
import pytest

from sketchgaze.analysis.formats.exporters.exporting import export
from sketchgaze.analysis.session.model import table
from sketchgaze.errors import InputError
from tests.analysis.formats.exporters.checks import RUN, sidecar, validation_errors
from tests.analysis.session.made import make_session, saved


def test_bids_passes_the_validator(out):
    assert validation_errors(out["bids"]) == []


def test_bids_has_what_the_validator_does_not_check(study, out):
    folder = out["bids"]
    assert sidecar(folder, f"{RUN}events.json")["StimulusPresentation"] == {
        "ScreenDistance": 0.6,
        "ScreenOrigin": ["top", "left"],
        "ScreenResolution": [1280, 1024],
        "ScreenSize": [0.376, 0.301],
        "SoftwareName": "sketchgaze",
        "SoftwareVersion": sidecar(folder, "dataset_description.json")["GeneratedBy"][0]["Version"],
    }
    left, right = (sidecar(folder, f"{RUN}recording-eye{number}_physio.json") for number in (1, 2))
    assert (left["RecordedEye"], right["RecordedEye"]) == ("left", "right")
    assert left["Columns"][:4] == ["timestamp", "x_coordinate", "y_coordinate", "pupil_size"]
    assert left["x_coordinate"]["Units"] == left["y_coordinate"]["Units"] == "pixel"
    assert "area" in left["pupil_size"]["Description"]
    assert [left[name] for name in ("CalibrationCount", "AverageCalibrationError", "MaximalCalibrationError")] == [
        2,
        0.4,
        0.9,
    ]
    assert all("_recording-eye" in path.name for path in folder.rglob("*physio*"))
    events = pd.read_csv(folder / f"{RUN}events.tsv", sep="\t")
    assert events[["onset", "duration", "trial_type"]][:3].to_numpy().tolist() == [
        [0, 0.201, "cue"],
        [0.201, 1, "stimulus"],
        [1.201, 0.299, "gray"],
    ]
    for row in events[events["trial_type"] == "stimulus"].itertuples():
        assert (folder / "stimuli" / row.stim_file).read_bytes() == study.catalogue[row.stimulus].path.read_bytes()


def test_bids_invents_nothing(out, tmp_path):
    for name in (f"{RUN}recording-eye2_physio.json", f"{RUN}recording-eye1_physio.json".replace("P01", "P02")):
        assert not [field for field in sidecar(out["bids"], name) if "Calibration" in field]
    path = saved(make_session(eye="unknown", tracker="unknown", trials=table("trials")), tmp_path / "s.h5")
    with pytest.raises(InputError, match=r"which eye.*eye="):
        export(path, "bids", tmp_path / "bids")
    assert not (tmp_path / "bids").exists()
    folder = export(path, "bids", tmp_path / "bids", eye="right")
    physio = sidecar(folder, f"{RUN}recording-eye1_physio.json")
    assert (physio["RecordedEye"], "Manufacturer" in physio, "Units" in physio["pupil_size"]) == ("right", False, False)
    assert "SoftwareName" not in sidecar(folder, f"{RUN}events.json")["StimulusPresentation"]
    assert validation_errors(folder) == []

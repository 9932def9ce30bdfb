"""Quality and detection on whole sessions from the runner, with a simulated tracker that is told to fail."""

import pytest

from sketchgaze.analysis.events.quality import quality_tables
from sketchgaze.analysis.session.hdf5 import read_session
from sketchgaze.experiment.simulate import simulate
from sketchgaze.experiment.trackers.simulated import Faults
from sketchgaze.protocols.load import load_protocol
from sketchgaze.protocols.model import Design
from sketchgaze.protocols.planning import plan
from sketchgaze.stimuli.builtin.write import write_builtin
from tests.analysis.events.gaze import exclusions


@pytest.fixture(scope="module")
def sketches(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults") / "sketches"
    write_builtin(folder)
    return folder


@pytest.mark.parametrize(("regime", "check_every"), [("primed", 0), ("unprimed", 0), ("unprimed", 8)])
def test_heavy_drift_and_heavy_loss_are_flagged_and_clean_participants_are_not(sketches, tmp_path, regime, check_every):
    protocol = load_protocol(regime)
    changes = {
        "design": Design(groups=2, participants=5, breaks=0),
        "calibration": protocol.calibration.model_copy(update={"drift_check_every": check_every}),
    }
    study = plan(sketches, protocol.model_copy(update=changes), tmp_path / "study")
    paths = simulate(study, faults={"P01": Faults(drift_deg_per_min=6), "P02": Faults(loss=0.6)})
    sessions = {path.stem: read_session(path, ("trials", "quality")) for path in paths}
    people = quality_tables(sessions).tables["quality_by_participant"].set_index("participant")

    assert "drift" in people.loc["P01", "flags"] and "loss" not in people.loc["P01", "flags"]
    assert "loss" in people.loc["P02", "excluded"] and "drift" not in people.loc["P02", "flags"]
    assert people.loc["P02", "loss"] == pytest.approx(0.6, abs=0.08)
    for clean in ("P03", "P04", "P05"):
        assert people.loc[clean, "flags"] == "" and exclusions(sessions[clean]).empty

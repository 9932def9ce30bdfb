import dataclasses

import numpy as np
import pytest

from sketchgaze.analysis.formats.exporters.exporting import FORMATS, export
from sketchgaze.analysis.session.model import table
from tests.analysis.formats.exporters.checks import HOSTILE, SECRET
from tests.analysis.session.made import make_session, make_study, record, saved


def binocular(session):
    samples = session.samples
    return dataclasses.replace(
        session,
        samples=samples.assign(other_x_px=samples["x_px"] + 9, other_y_px=np.pi, other_pupil=np.nan, remark=SECRET),
        trials=session.trials.assign(word=["007", "=1+1", "", "NA"], answer_rt_ms=[410.5, np.nan, 380, 395]),
        messages=table("messages", [{"time_ms": 1, "kind": "note", "text": SECRET}]),
        details=session.details | {"source_file": SECRET},
        calibrations=table(
            "calibrations",
            {"attempt": [1, 2, 3], "kind": "calibration", "outcome": ["aborted", "poor", "good"], "note": SECRET}
            | {"accepted": [False, False, True], "mean_error_deg": [np.nan, 3, 0.4], "max_error_deg": [np.nan, 5, 0.9]},
        ),
    )


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = make_study(tmp_path_factory.mktemp("exports") / "study")
    study.intake_path("P01").parent.mkdir(exist_ok=True)
    study.intake_path("P01").write_text(f'notes = "{SECRET}"')
    return study


@pytest.fixture(scope="module")
def sessions(study):
    restarted = table("recordings", {"start_ms": [0, 700], "end_ms": [700, 6000]})  # In a fixation, with no gap.
    return {"P01": record(study, "P01", binocular), "P02": record(study, "P02", lost_trials=[2], recordings=restarted)}


@pytest.fixture(scope="module")
def out(study, sessions):
    return {to: export(study.folder, to, study.folder.with_name(to)) for to in FORMATS}


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """Pilots of assumed geometry, one of whom has two sessions."""
    folder = tmp_path_factory.mktemp("hostile") / "sessions"
    for at, name in enumerate([*HOSTILE, HOSTILE[0]]):
        stimuli = [f"{category}/{at}" for category in HOSTILE]
        changes = {"regime": name, "pilot": True, "tracker": "replay", "details": {"geometry_assumed": True}}
        saved(make_session(stimuli[at % 2 :: 2], name, at, **changes), folder / f"{at}.h5")
    return folder

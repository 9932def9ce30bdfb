"""Small studies whose gaze is known: in each trial the eye rests on three given points of the stimulus."""

import dataclasses

import numpy as np
from PIL import Image

from sketchgaze.analysis.events.annotate import with_events
from sketchgaze.analysis.session.hdf5 import write_session
from sketchgaze.analysis.session.model import Session, table
from sketchgaze.analysis.session.phases import phases_of
from sketchgaze.protocols.load import load_protocol
from sketchgaze.protocols.model import Design
from sketchgaze.protocols.planning import plan
from sketchgaze.stimuli.geometry import PAPER_SCREEN

RECT = {"left_px": 240, "top_px": 212, "width_px": 800, "height_px": 600}
POINTS_PX = [(400, 300), (100, 150), (650, 420)]
TRIAL_MS = 1500


def make_study(folder, regime="primed", categories=("cat", "dog"), participants=3, shade=0):
    """Everyone sees two 80×60 images of each category."""
    images = folder.with_name(f"{folder.name}-images")
    for at, category in enumerate(categories):
        (images / category).mkdir(parents=True)
        for name in (1, 2):
            image = Image.new("L", (80, 60), 255)
            image.paste(shade, (10 * name, 5 * at, 10 * name + 8, 5 * at + 20))
            image.save(images / category / f"{name}.png")
    design = Design(groups=1, participants=participants, breaks=0)
    return plan(images, load_protocol(regime).model_copy(update={"design": design}), folder)


def make_session(stimuli=("cat/1", "dog/1"), participant="P01", seed=0, lost_trials=(), **changes):
    """Each trial is 200 ms of cue, 1000 ms of stimulus and 300 ms of gray. The first point is reached in the cue."""
    rng = np.random.default_rng([seed, *participant.encode()])
    time_ms = np.arange(0, TRIAL_MS * len(stimuli), 2.0)
    knots_ms = [0, 500, 540, 860, 900, 1400, 1440, 1500]
    path = np.array([POINTS_PX[at] for at in (0, 0, 1, 1, 2, 2, 0, 0)], float)
    gaze = {
        name: np.interp(time_ms % TRIAL_MS, knots_ms, path[:, axis]) + RECT[edge] + rng.normal(0, 0.5, len(time_ms))
        for axis, (name, edge) in enumerate((("x_px", "left_px"), ("y_px", "top_px")))
    }
    for values in gaze.values():
        values[np.isin(time_ms // TRIAL_MS + 1, lost_trials)] = np.nan
    trials = [
        {"trial": at + 1, "block": 1, "stimulus": name, "category": name.rpartition("/")[0], "status": "done", **RECT}
        | {
            f"{edge}_ms": at * TRIAL_MS + ms
            for edge, ms in (("cue_onset", 0), ("onset", 201), ("offset", 1201), ("end", 1500))
        }
        for at, name in enumerate(stimuli)
    ]
    session = Session(
        *(participant, "primed", "eyelink", False, True, 500.0, "left", PAPER_SCREEN),
        samples=table("samples", {"time_ms": time_ms, **gaze, "pupil": 900.5, "tracker_time_ms": time_ms + 7000}),
        trials=table("trials", trials),
        recordings=table("recordings", [{"start_ms": 0, "end_ms": TRIAL_MS * len(stimuli)}]),
    )
    return with_events(dataclasses.replace(session, **changes))


def record(study, participant, edit=lambda session: session, **changes):
    """Write the participant's session into the study."""
    details = {"study": study.id, "protocol": study.protocol.model_dump_json(), "stimuli_folder": "../stimuli"}
    changes = {"regime": study.protocol.regime, "details": details | {"display": "window"}} | changes
    seed = sum(study.folder.name.encode())
    session = edit(make_session(study.trials_of(participant)["stimulus"].tolist(), participant, seed, **changes))
    phases = phases_of(session)  # These trials are shorter than the protocol's, and are meant to be.
    planned = phases.assign(planned_ms=phases["offset_ms"] - phases["onset_ms"])
    write_session(dataclasses.replace(session, phases=planned), study.session_path(participant))
    return session


def with_trials(**columns):
    return lambda session: with_events(dataclasses.replace(session, trials=session.trials.assign(**columns)))


def saved(session, path):
    write_session(session, path)
    return path

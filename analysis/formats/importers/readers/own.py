"""Our own session files, read as any other recording."""

from sketchgaze.analysis.formats.importers.parsed import EyeSamples, Parsed, Source
from sketchgaze.analysis.session.hdf5 import read_session
from sketchgaze.stimuli.geometry import Geometry

_OTHER_EYE = {"left": "right", "right": "left"}


def recognises(source: Source) -> bool:
    return source.start.startswith(b"\x89HDF")


def read(source: Source) -> Parsed:
    session = read_session(source.path)
    samples = session.samples
    eyes = {session.eye: ""} | ({_OTHER_EYE.get(session.eye, "other"): "other_"} if "other_x_px" in samples else {})
    return Parsed(
        "session",
        session.tracker,
        time_ms=samples["time_ms"].to_numpy(),
        tracker_time_ms=samples["tracker_time_ms"].to_numpy(),
        gaze={
            eye: EyeSamples(*(samples[prefix + name].to_numpy() for name in ("x_px", "y_px", "pupil")))
            for eye, prefix in eyes.items()
        },
        first_eye_chosen=True,
        rate_hz=session.rate_hz,
        geometry=Geometry.of(session.screen),
        messages=session.messages,
        events=session.tracker_events,
        calibrations={session.eye: session.calibrations},
        blocks=session.recordings,
        clocks=session.clocks,
        trials=session.trials,
        participant=session.participant,
        regime=session.regime,
        pilot=session.pilot,
        complete=session.complete,
        details=session.details,
    )

"""A whole simulated cohort, through the real runner. Its gaze is no evidence about people."""

from collections.abc import Mapping
from pathlib import Path

from joblib import Parallel, cpu_count, delayed

from sketchgaze.errors import InputError, notice
from sketchgaze.experiment.displays.virtual import VirtualDisplay
from sketchgaze.experiment.participant_files import ParticipantFiles
from sketchgaze.experiment.recording import Apparatus, record
from sketchgaze.experiment.run import simulated_tracker
from sketchgaze.experiment.trackers.simulated import Faults
from sketchgaze.progress import track
from sketchgaze.protocols.rig import PAPER_RIG
from sketchgaze.protocols.study import Study, open_study

_TRIALS_PER_WORKER = 400  # Fewer do not repay the start of a process.


def simulate(study: Study | Path | str, seed: int = 0, faults: Mapping[str, Faults] | None = None) -> list[Path]:
    """Simulate everyone who has no session yet, and return the new files. `faults` is by participant."""
    study = study if isinstance(study, Study) else open_study(study)
    places = [ParticipantFiles(study, participant) for participant in study.participants]
    free = [place for place in places if _is_free(place)]
    if len(free) < len(places):
        notice(f"{len(places) - len(free)} of {len(places)} places already have a session or were left, and stay so.")
    trials = len(study.plan) * len(free) // len(places)
    workers = max(1, min(cpu_count(), trials // _TRIALS_PER_WORKER))
    # A few batches for each worker, so that the study is sent to them a few times and not once for each participant.
    count = len(free) if workers == 1 else min(len(free), 8 * workers)
    jobs = (delayed(_simulate_some)(free[start::count], seed, faults or {}) for start in range(count))
    batches = track(Parallel(workers, return_as="generator")(jobs), "Simulating", count)
    return sorted(path for batch in batches for path in batch)


def _is_free(place: ParticipantFiles) -> bool:
    """An interrupted simulation is taken up again."""
    if place.withdrawal.exists() or place.participant in place.study.replaced:
        return False
    holder = place.holder()
    return holder is None or (holder.tracker == "simulated" and place.journal.exists())


def _simulate_some(places: list[ParticipantFiles], seed: int, faults: Mapping[str, Faults]) -> list[Path]:
    paths = []
    for place in places:
        apparatus = Apparatus(
            PAPER_RIG.screen,
            pilot=True,
            rate_hz=PAPER_RIG.tracker.rate_hz,
            drawn=False,
            display=lambda start_ms: VirtualDisplay(PAPER_RIG.screen, start_ms),
            tracker=simulated_tracker(place, seed, PAPER_RIG.tracker.eye, faults.get(place.participant)),
            details={"geometry_assumed": True, "simulation_seed": seed},
        )
        result = record(place, apparatus, resume=place.holder() is not None)
        if result.ending != "complete" and place.participant not in faults:
            raise InputError(f"The simulation stopped at {place.participant}: {result.reason}. Run it again to go on.")
        paths.append(place.session)
    return paths

"""A whole simulated cohort, through the real runner. Its gaze is no evidence about people."""

from collections.abc import Mapping
from pathlib import Path

from joblib import Parallel, cpu_count, delayed

from sketchgaze.errors import InputError, notice
from sketchgaze.experiment.displays.virtual import VirtualDisplay
from sketchgaze.experiment.participant_files import ParticipantFiles
from sketchgaze.experiment.recording import Apparatus, record
from sketchgaze.experiment.run import viewer_seed
from sketchgaze.experiment.trackers.simulated import Faults, SimulatedTracker
from sketchgaze.progress import track
from sketchgaze.protocols.study import Study, open_study
from sketchgaze.stimuli.geometry import PAPER_SCREEN

_TRIALS_PER_WORKER = 400  # Fewer do not repay the start of a process.


def simulate(study: Study | Path | str, seed: int = 0, faults: Mapping[str, Faults] | None = None) -> list[Path]:
    """Simulate everyone who has no session yet. Their gaze is no evidence about people.

    - `study`: a `Study` or its folder.
    - `seed`: the same seed gives the same gaze.
    - `faults`: for a participant's id, how their tracker is to fail.

    Returns the paths of the new session files.
    """
    study = study if isinstance(study, Study) else open_study(study)
    everyone = [ParticipantFiles(study, participant) for participant in study.participants]
    free = [files for files in everyone if _is_free(files)]
    if taken := len(everyone) - len(free):
        notice(f"{taken} of {len(everyone)} places already have a session or were left, and stay so.")
    trials = len(study.plan) * len(free) // len(everyone)
    workers = max(1, min(cpu_count(), trials // _TRIALS_PER_WORKER))
    # A few batches for each worker, so that the study is sent to them a few times and not once for each participant.
    count = len(free) if workers == 1 else min(len(free), 8 * workers)
    jobs = (delayed(_simulate_some)(free[start::count], seed, faults or {}) for start in range(count))
    batches = track(Parallel(workers, return_as="generator")(jobs), "Simulating", count)
    return sorted(path for batch in batches for path in batch)


def _is_free(files: ParticipantFiles) -> bool:
    """An interrupted simulation is taken up again."""
    if files.withdrawal.exists() or files.participant in files.study.replaced:
        return False
    stored = files.stored_session()
    return stored is None or (stored.tracker == SimulatedTracker.description.name and files.journal.exists())


def _simulate_some(batch: list[ParticipantFiles], seed: int, faults: Mapping[str, Faults]) -> list[Path]:
    paths = []
    for files in batch:
        viewer = viewer_seed(files.study, files.participant, seed)
        apparatus = Apparatus(
            PAPER_SCREEN,
            SimulatedTracker(viewer, faults=faults.get(files.participant)),
            lambda start_ms: VirtualDisplay(PAPER_SCREEN, start_ms),
            details={"geometry_assumed": True, "simulation_seed": seed},
        )
        result = record(files, apparatus, resume=files.stored_session() is not None)
        if result.ending != "complete" and files.participant not in faults:
            raise InputError(f"The simulation stopped at {files.participant}: {result.reason}. Run it again to go on.")
        paths.append(files.session)
    return paths

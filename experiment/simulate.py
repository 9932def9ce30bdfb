"""A whole simulated cohort, through the real runner. Its gaze is no evidence about people."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from joblib import cpu_count

from sketchgaze.analysis.dataset.stored import Place, check_plan, read_places
from sketchgaze.analysis.session.model import Detail
from sketchgaze.analysis.workers import started
from sketchgaze.errors import InputError, notice
from sketchgaze.experiment.displays.virtual import VirtualDisplay
from sketchgaze.experiment.participant_files import ParticipantFiles
from sketchgaze.experiment.recording import Apparatus, record
from sketchgaze.experiment.run import viewer_seed
from sketchgaze.experiment.trackers.simulated import Faults, SimulatedTracker
from sketchgaze.experiment.trackers.simulated_answers import Effect, check_effects
from sketchgaze.progress import track
from sketchgaze.protocols.rig import PAPER_RIG, Rig, load_rig
from sketchgaze.protocols.study import Study, open_study

_TRIALS_PER_WORKER = 400  # Fewer do not repay the start of a process.
_MEMORY_MB, _WORKER_MB, _TRIAL_MB = 3500, 200, 0.4  # For all workers; and what each needs, at 500 Hz.


def simulate(
    study: Study | Path | str,
    seed: int = 0,
    faults: Mapping[str, Faults] | None = None,
    *,
    effects: Mapping[str, Effect] | None = None,
    rig: Rig | Path | str | None = None,
) -> list[Path]:
    """Simulate everyone who has no session yet. Their gaze is no evidence about people.

    - `study`: a `Study` or its folder.
    - `seed`: the same seed gives the same gaze.
    - `faults`: for a participant's id, how their tracker is to fail.
    - `effects`: the `Effect` of a condition, such as `"primed"`, or of any variable's level, such as `"block=2"`.
    - `rig`: a `Rig` or its file, for the screen and the tracker's rate and eye. Without one, the paper's.

    Returns the paths of the new session files.
    """
    study = study if isinstance(study, Study) else open_study(study)
    rig = rig if rig is None or isinstance(rig, Rig) else load_rig(rig)
    check_effects(effects or {}, study.plan)
    everyone, places = study.participants, read_places(study, ("trials",))
    _check_recorded(study, [place for place in places.values() if not place.withdrawn])
    free = [
        ParticipantFiles(study, participant, [ref.path for ref in places[participant].refs])
        for participant in everyone
        if _is_free(places[participant]) and participant not in study.spares_now
    ]
    if taken := len(everyone) - len(free):
        notice(f"{taken} of {len(everyone)} places already have a session, were left or are spare, and stay so.")
    trials = len(study.plan) * len(free) // len(everyone)
    room = int(_MEMORY_MB / (_WORKER_MB + _TRIAL_MB * len(study.plan) / len(everyone)))
    workers = max(1, min(cpu_count(), trials // _TRIALS_PER_WORKER, room))
    # A few batches for each worker, so that the study is sent to them a few times and not once for each participant.
    count = len(free) if workers == 1 else min(len(free), 8 * workers)
    jobs = [partial(_simulate_some, free[at::count], seed, faults or {}, effects or {}, rig) for at in range(count)]
    with started(jobs, workers) as batches:
        return sorted(path for batch in track(batches, "Simulating", count) for path in batch)


def _check_recorded(study: Study, places: list[Place]) -> None:
    """As the analysis does, which leaves pilots out where there are people."""
    recorded = list(filter(None, (place.recording() for place in places)))
    for ref in [ref for ref in recorded if not ref.session.pilot] or recorded:
        check_plan(ref, study)


def _is_free(place: Place) -> bool:
    """An interrupted simulation is taken up again."""
    if place.withdrawn or place.replaced_by:
        return False
    if (stored := place.recording()) is None:
        return True
    unfinished = stored.kind == "journal" or not stored.session.complete
    has_journal = any(ref.kind == "journal" for ref in place.refs)
    return stored.session.tracker == SimulatedTracker.description.name and unfinished and has_journal


def _simulate_some(
    batch: list[ParticipantFiles],
    seed: int,
    faults: Mapping[str, Faults],
    effects: Mapping[str, Effect],
    rig: Rig | None,
) -> list[Path]:
    paths, screen, link = [], (rig or PAPER_RIG).screen, (rig or PAPER_RIG).tracker
    details: dict[str, Detail] = {"geometry_assumed": rig is None, "simulation_seed": seed}
    if effects:
        details["simulated_effects"] = json.dumps({target: effect.model_dump() for target, effect in effects.items()})
    for files in batch:
        viewer = viewer_seed(files.study, files.participant, seed)
        apparatus = Apparatus(
            screen,
            SimulatedTracker(viewer, link.eye, faults.get(files.participant), rate_hz=link.rate_hz, effects=effects),
            lambda start_ms: VirtualDisplay(screen, start_ms),
            details=details,
            rig=rig,
        )
        result = record(files, apparatus, resume=bool(files.seen))
        if result.ending != "complete" and files.participant not in faults:
            raise InputError(f"The simulation stopped at {files.participant}: {result.reason}. Run it again to go on.")
        paths.append(result.path or files.session)
    return paths

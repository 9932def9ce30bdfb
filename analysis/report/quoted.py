"""The values that the paper published. They are quoted, never computed, and shown only for its own protocols."""

from sketchgaze.analysis.findings import POOLED
from sketchgaze.analysis.report.results import Results
from sketchgaze.analysis.session.model import Session
from sketchgaze.protocols.load import load_protocol
from sketchgaze.protocols.model import Protocol

AUTHORS = "Sarvadevabhatla, Suresh and Babu (2017)"
CITATION = f"{AUTHORS}, Object category understanding via eye fixations on freehand sketches, arXiv:1703.06554"

COUNTS = {
    "primed": {"participants": 16, "stimuli": 283, "categories": 13},
    "unprimed": {"participants": 20, "stimuli": 3904, "categories": 160, "viewings": 4880, "fixations": 42_943},
}
# The rest are of the primed regime.
MEDIAN_RATE = {True: 0.372, False: 0.32}  # With durations, and without.
DURATION_D = 0.54
SIMILARITY = (0.57, 0.73)
PMAP_AT_LEAST = 0.61


def protocol_of(session: Session) -> Protocol | None:
    stored = session.details.get("protocol")
    return Protocol.model_validate_json(str(stored)) if stored else None


def papers_regime(results: Results, regime: str) -> str:
    """`primed` or `unprimed` if every session of `regime` had that protocol's timings and stimulus area, else ""."""
    protocols = [protocol_of(one) for one in results.sources.sessions.values() if one.regime == regime]
    # The pool mixes protocols, and nothing is known of how a fixation table was recorded.
    if regime == POOLED or not protocols or (results.fixations_in(regime)["session"] == "").any():
        return ""
    for name in COUNTS:
        paper = load_protocol(name)
        conditions = paper.timing, paper.appearance.area_px
        if all(one and (one.timing, one.appearance.area_px) == conditions for one in protocols):
            return name
    return ""

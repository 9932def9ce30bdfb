"""How data that is no evidence about people is marked."""

from sketchgaze.analysis.dataset.load import Dataset

_KINDS = {"simulated": "simulated gaze", "replay": "replayed gaze", "mouse": "mouse movements"}


def pilot_mark(sources: Dataset) -> str:
    """One line for the page and for every figure, or "" for people's data."""
    if not sources.pilot:
        return ""
    # A fixation table says that it is a pilot's, but not of which kind.
    kinds = {_KINDS.get(session.tracker, _KINDS["replay"]) for session in sources.sessions.values() if session.pilot}
    return f"PILOT DATA: {', '.join(sorted(kinds)) or 'simulated, replayed or mouse gaze'}. No evidence about people."

"""Which files on a tracker's PC may hold a participant's gaze, as the sessions' messages show."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

from sketchgaze.experiment.trackers.base import BUFFER_CLEARED, BUFFER_SAVED, FILE_CREATED

_IDF = re.compile(r"(?P<folder>.*?)sketchgaze-(?P<time>\d{8}-\d{6})-\w+(?P<found>-found)?(?P<spare>-spare)?\.idf")
_FOUND_IDF = re.compile(r"sketchgaze-(\d{8}-\d{6})-\w+-found\.idf")


def files_on_tracker(own: Sequence[pd.DataFrame], others: Sequence[pd.DataFrame]) -> list[str]:
    """`own` are the messages of each state of the participant's session, and `others` those of everyone else.

    iView X records into a buffer. What a kill leaves there never gets the name that was announced for it: the next
    connection saves it as a `-found` file, in anyone's session.
    """
    saved, cleared = (set(_texts([*own, *others], kind)) for kind in (BUFFER_SAVED, BUFFER_CLEARED))
    names = []
    for messages in own:
        kinds, texts = messages["kind"].tolist(), messages["text"].tolist()
        for at in (at for at, kind in enumerate(kinds) if kind == FILE_CREATED):
            if not (idf := _IDF.fullmatch(name := texts[at])):
                names.append(name)
            elif not idf["found"]:
                # A session of format 1 does not say what was saved.
                names += [name] * (name in saved or BUFFER_SAVED not in kinds[:at])
                if name not in cleared and not idf["spare"]:
                    names += _rescues(idf, _found([*own, *others]) - _found([messages[:at]]), saved - cleared)
    return list(dict.fromkeys(names))


def _texts(sessions: Iterable[pd.DataFrame], kind: str) -> list[str]:
    return [text for messages in sessions for text in messages["text"][messages["kind"] == kind]]


def _found(sessions: Iterable[pd.DataFrame]) -> set[tuple[str, str]]:
    """The time and name of each `-found` file."""
    return {(one[1], one[0]) for messages in sessions for one in _FOUND_IDF.finditer("\n".join(messages["text"]))}


def _rescues(idf: re.Match[str], found: set[tuple[str, str]], uncleared: set[str]) -> list[str]:
    """The `-found` files from `idf` on, up to the first after which the buffer was emptied."""
    names = []
    for time, name in sorted(found):
        if time >= idf["time"]:
            names += [path := idf["folder"] + name, path.removesuffix(".idf") + "-spare.idf"]
            if path not in uncleared:
                return names
    pattern = f"{idf['folder']}sketchgaze-*-found*.idf"
    return [*names, f"the first pair of {pattern} after {idf['time']}, or else iView X's unsaved buffer"]

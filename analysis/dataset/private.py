"""Codes for the paths and file names in a table's further columns, since they may name a person."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sketchgaze.protocols.personal import column_letters
from sketchgaze.stimuli.catalogue import STIMULUS_SUFFIXES, UNCATEGORISED
from sketchgaze.wording import some

FILE_VARIABLES = "file_variables"  # The detail that lists the variables which an import took from the tracker's file.
_ABSOLUTE_PATH = re.compile(r"(?i)[a-z]:[/\\]|\\\\\w|~[/\\]|file:|/[^/\s]+/\S")
# SMI's glasses name their scene video, which BeGaze lists as the stimulus, after the participant.
_RECORDING = re.compile(r"(?i)\S.*(\.(edf|asc|idf|h5|hdf5|journal|mat|xdf|psydat)(\.gz)?|-\d+-recording(\.avi)?)")
_FILE_COLUMN = re.compile(r"session|(data|source|recording|edf|asc|log)?(file|filename|path|filepath)")
_OF_A_PERSON = re.compile(
    r"\b(subj\w*|sub|participant\w*|pp|vp\w?|patient|student|user\w*|\w*name|initials|age|gender|sex|\w*birth\w*|dob"
    r"|\w*date|datetime|handed\w*|glasses|vision|diagnosis|e?mail|phone|experimenter|operator)\b|^(id|code)$"
)
_NAMES_NOBODY = (
    rf"{UNCATEGORISED}|folder-[0-9a-f]{{8}}|images?|imgs?|pictures?|pics?|photos?|sketches|stim(s|uli)?|media|library"
)
_OF_THE_DESIGN = re.compile(r"\b(cond|condition|regime|group|list|order|parity|version|task|block)\b")


def about_people(recordings: Iterable[tuple[str, pd.DataFrame]]) -> list[str]:
    """Of the variables that trackers' files brought along, which nobody chose to share, those that describe a person.

    Each recording is a participant and their trials' variables. Such a variable stays the same within most
    recordings. Either its name says what it is, or it is a text or long number that most people have to themselves.
    """
    holders, steady = defaultdict[str, dict[object, set[str]]](dict), Counter[str]()
    for participant, variables in recordings:
        for name in variables.columns:
            values = set(variables[name].dropna().tolist()) - {""}
            steady[name] += (len(values) == 1) - (len(values) > 1)
            for value in values:
                holders[name].setdefault(value, set()).add(participant)

    def is_personal(name: str) -> bool:
        words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()
        alone = [people for value, people in holders[name].items() if _can_identify(value) and len(people) == 1]
        identifies = 2 * len(set().union(*alone)) > len(set().union(*holders[name].values()))
        return identifies or bool(_OF_A_PERSON.search(words) and not _OF_THE_DESIGN.search(words))

    return [name for name in holders if name != "condition" and steady[name] > 0 and is_personal(name)]


def _can_identify(value: object) -> bool:
    return isinstance(value, str) or (isinstance(value, int | float) and value >= 10_000)


def own_folders(shown: pd.DataFrame, everyones: pd.DataFrame) -> set[str]:
    """The image folders of `shown`, if most of its participants have one of their own, which may bear their name.

    That is a folder with most of a person's images, and none of anyone else's in `everyones`. Both are `with_folders`.
    """
    shares = shown.groupby("participant")["folder"].value_counts(normalize=True)
    viewers = everyones.groupby("folder")["participant"].nunique()
    own = viewers[shares.index.get_level_values("folder")[shares > 0.5]] == 1
    return set(shown["folder"]) if 2 * own.sum() > shown["participant"].nunique() else set()


def with_folders(shown: pd.DataFrame) -> pd.DataFrame:
    """Those of the rows whose image lies in a folder that might name someone, with that `folder`."""
    return shown.assign(folder=(folders := _folders(shown)))[folders != ""]


def with_folder_codes(shown: pd.DataFrame, folders: Collection[str]) -> pd.DataFrame:
    names = shown["stimulus"]
    return shown.assign(stimulus=names.mask(_folders(shown).isin(folders), names.map(in_coded_folder)))


def in_coded_folder(path: str) -> str:
    folder, _, name = path.replace("\\", "/").rpartition("/")
    return f"folder-{_code(folder)}/{name}"


def _folders(shown: pd.DataFrame) -> pd.Series:
    """Of each stimulus, or "" if that is its category or names nobody."""
    folders = shown["stimulus"].str.replace("(^|/)[^/]*$", "", regex=True)
    return folders.where((shown["category"] == UNCATEGORISED) & ~folders.str.fullmatch(_NAMES_NOBODY, case=False), "")


def withheld_note(personal: list[str]) -> str:
    return (
        f"no result or export has {some(personal, 'other variable', 12)}, which may identify someone. To compare one, "
        "import it with `columns=` condition=NAME."
    )


def with_codes(columns: Mapping[str, Any]) -> dict[str, Any]:
    """With a code for each path and each recording's name. Equal values stay equal.

    What a participant answered in a trial is data, and stays as it is.
    """
    kept = dict(columns)
    for name, values in kept.items():
        if values.dtype.kind not in "iufb" and not name.endswith("_response"):
            codes = {text: _coded(name, text) for text in pd.unique(values) if isinstance(text, str)}
            if any(text != code for text, code in codes.items()):
                kept[name] = np.array([codes.get(value, value) for value in values.tolist()], object)
    return kept


def _coded(column: str, text: str) -> str:
    """An image keeps its own name, which says what was shown."""
    if text.lower().endswith(tuple(STIMULUS_SUFFIXES)):
        return in_coded_folder(text) if _ABSOLUTE_PATH.match(text) else text
    is_file = _FILE_COLUMN.fullmatch(column_letters(column)) and re.search(r"\.[A-Za-z]\w{1,4}$", text)
    return f"file-{_code(text)}" if is_file or _ABSOLUTE_PATH.match(text) or _RECORDING.fullmatch(text) else text


def _code(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]

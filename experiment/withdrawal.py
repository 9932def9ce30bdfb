"""Erasing a participant's data, wherever in the study they lie and whatever they are named."""

import re
import shutil
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sketchgaze.analysis.dataset.stored import SessionRef, is_displaced_pilot, open_ref
from sketchgaze.analysis.session.identity import has_begun, holds_place, identity_of
from sketchgaze.errors import InputError, notice
from sketchgaze.experiment.participant_files import ParticipantFiles
from sketchgaze.experiment.tracker_files import files_on_tracker
from sketchgaze.experiment.trackers.base import FILE_CREATED
from sketchgaze.files import is_abandoned_scratch, refuse_open
from sketchgaze.protocols.markers import INTAKE, WITHDRAWN, Marker, markers_in, read_marker
from sketchgaze.protocols.personal import personal_columns
from sketchgaze.protocols.study import open_study
from sketchgaze.stimuli.catalogue import STIMULUS_SUFFIXES
from sketchgaze.wording import listed

_PACKED = (".zip", ".7z", ".rar", ".tar", ".tgz", ".gz", ".xz", ".bz2", ".xlsx", ".xls", ".ods")
_TABLES = (".csv", ".tsv", ".txt")


@dataclass(frozen=True)
class Withdrawal:
    """What `withdraw` did, and what is left to do by hand."""

    erased: list[Path]
    on_tracker: list[str]
    """Files on the tracker's PC, which have to be deleted there."""
    to_check: list[Path]
    """Files and folders in the study that may hold their data too, but cannot be shown to hold nobody else's."""


def withdraw(study: Path | str, participant: str) -> Withdrawal:
    """Erase the participant's sessions, journals, tracker files and intake, with every copy in the study.

    It cannot be undone. A small file marks the place as withdrawn, and keeps the names of the tracker's files.

    Args:
        study: The study's folder.
        participant: An id in its plan.

    Returns:
        The paths `erased`, the names `on_tracker`, and the paths `to_check` by hand.
    """
    files = ParticipantFiles(open_study(study), participant)
    with files.locked():
        search = _Search(files)
        erased, to_check = search.sorted_out()
        refuse_open([*erased, *files.existing()])
        # The marker comes first, so that nothing counts that a kill leaves behind.
        marker = Marker(WITHDRAWN, participant, files.study.id, search.start)
        marker.write(files.withdrawal, "".join(f"{name}\n" for name in search.on_tracker))
        for path in erased:
            with suppress(OSError):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        with suppress(OSError):
            files.tracker_folder.rmdir()
    if left := [str(path) for path in erased if path.exists()]:
        raise InputError(f"{listed(left)} cannot be erased. Close them in other programs, and withdraw again.")
    return Withdrawal(erased, search.on_tracker, to_check)


class _Search:
    """Reads what every file of the study says of itself, and changes nothing."""

    def __init__(self, files: ParticipantFiles) -> None:
        self._files, self._who, study = files, files.participant, files.study
        paths = list(study.folder.rglob("*"))
        self._refs, self._damaged = dict[Path, SessionRef](), set[Path]()
        self._markers = dict[Path, Marker]()
        for path in filter(Path.is_file, paths):
            try:
                self._refs |= {path: ref} if (ref := open_ref(path)) else {}
                self._markers |= {path: marker} if (marker := read_marker(path)) else {}
            except (InputError, OSError):  # On Windows, even a lock that is held cannot be read.
                self._damaged.add(path)
        # Nearly all files are stimuli. Each has been opened, and one that proved no recording needs no further look.
        found, depth = {*self._refs, *self._markers, *self._damaged}, len(study.folder.parts)
        self._paths = sorted(path for path in paths if path in found or not _is_stimulus(path, depth))
        self._refs = dict(sorted(self._refs.items()))
        markers = markers_in(files.withdrawal.parent, WITHDRAWN)
        markers = {path: marker for path, marker in markers.items() if marker.is_of(study.id, self._who)}
        of_study = [ref for ref in self._refs.values() if self._is_of_study(ref)]
        with_id = [ref for ref in of_study if ref.session.participant == self._who]
        start = self._only_start(with_id, {path: marker.detail for path, marker in markers.items() if marker.detail})
        own = [ref for ref in with_id if not ref.session.pilot or _start_of(ref) in (start, "")]
        # A pilot's start is not kept, since the person may have been recorded on another computer.
        self.start = "" if any(ref.session.pilot and _start_of(ref) for ref in own) else start
        self._own = {ref.path for ref in own}

        own_messages = [_messages(ref) for ref in own]
        has_files = any((messages["kind"] == FILE_CREATED).any() for messages in own_messages)
        others = [ref for ref in of_study if ref not in own and (has_files or files.tracker_folder.exists())]
        other_messages = [_messages(ref) for ref in others]
        earlier = [line for path in markers for line in path.read_text(encoding="utf-8-sig").splitlines()]
        names = [
            *(line for line in earlier if line and line[0] != "#"),
            *files_on_tracker(own_messages, other_messages),
        ]
        self.on_tracker = list(dict.fromkeys(names))
        self._owners = defaultdict[str, set[bool]](set)  # For a tracker file's stem: is it theirs, or another's?
        for name in self.on_tracker:
            self._owners[_stem(name)].add(True)
        for messages in other_messages:
            for name in messages["text"][messages["kind"] == FILE_CREATED]:
                self._owners[_stem(name)].add(False)

    def _is_of_study(self, ref: SessionRef) -> bool:
        """An import is of the study only where it lies among the sessions."""
        study, unsaid = self._files.study.id, "" if ref.path.parent == self._files.session.parent else None
        return identity_of(ref.session).study in (study, unsaid) and not is_displaced_pilot(ref)

    def _only_start(self, refs: list[SessionRef], earlier: dict[Path, str]) -> str:
        """When their recording began. If the id has two, erasing both would erase someone else."""
        starts = {ref: start for ref in refs if (start := _start_of(ref))}
        people = {ref: start for ref, start in starts.items() if not ref.session.pilot}
        starts = people if people or earlier else starts
        if len(found := {*starts.values(), *earlier.values()}) > 1:
            recordings = [f"{ref.path} (begun {start})" for ref, start in starts.items()]
            recordings += [f"{path} (for one that was erased, begun {start})" for path, start in earlier.items()]
            raise InputError(
                f"{self._who} has different recordings, which may be of different people: {listed(recordings)}. "
                "Nothing was erased. Leave in the study only those of the person who withdraws now, and try again."
            )
        return min(found, default="")

    def sorted_out(self) -> tuple[list[Path], list[Path]]:
        """What is proved to be theirs, and what may be."""
        scratch = list(filter(is_abandoned_scratch, self._paths))
        results = {path.parent for path in self._paths if path.match(".sketchgaze-*.json")}
        paths = [path for path in self._paths if path.is_file() and not set(scratch) & set(path.parents)]
        own = [path for path in paths if self._is_theirs(path)]
        others = [path for path in paths if not (results - {self._files.study.folder}) & set(path.parents)]
        doubtful = [path for path in others if path not in own and self._may_be_theirs(path)]
        linked = [path.resolve() for path in own if path.is_symlink()]
        return own + scratch, sorted({*results, *doubtful, *linked})

    def _is_theirs(self, path: Path) -> bool:
        files = self._files
        if path in self._refs:
            return path in self._own
        if path.match(f".partial-????????-{self._who}.*") or path.match(f".{self._who}.journal.*"):
            return True
        if path in self._damaged:
            return False
        if marker := self._markers.get(path):
            is_intake = marker.kind == INTAKE and path.parent.name != "pilots"
            return is_intake and marker.is_of(files.study.id, self._who)
        owners = self._owners[_stem(path.name)]
        if files.tracker_folder in path.parents:
            return owners != {False}
        if path.suffix.lower() in (".edf", ".idf"):
            return owners == {True}
        return path in (files.journal, files.study.intake_path(self._who))  # An empty journal; an intake of format 1.

    def _may_be_theirs(self, path: Path) -> bool:
        if ref := self._refs.get(path):
            if holds_place(ref.session):
                return ref.session.tracker == "replay"  # It does not say whose gaze it played.
            return ref.session.participant == self._who and "study" not in ref.session.details
        study = self._files.study
        inside = path.relative_to(study.folder)
        if path.name.startswith(".") or inside.parts[0] in ("stimuli", "practice") or path in self._markers:
            return False
        if inside == Path("plan.csv"):
            return bool(personal_columns(study.rows, study.protocol))
        if owners := self._owners[_stem(path.name)]:
            return True in owners
        find_id = re.compile(rf"(?i)(?<![a-z0-9]){re.escape(self._who)}(?![0-9])").search
        if find_id(inside.as_posix()) or path in self._damaged or path.suffix.lower() in _PACKED:
            return True
        if path.suffix.lower() not in _TABLES:
            return False
        with path.open(encoding="utf-8", errors="replace") as lines:
            return any(map(find_id, lines))


def _is_stimulus(path: Path, depth: int) -> bool:
    """By its name and place alone. `depth` is that of the study's folder."""
    is_image = path.suffix.lower() in STIMULUS_SUFFIXES or path.suffix == ".json"
    return is_image and path.parts[depth] == "stimuli" and not path.name.startswith(".")


def _start_of(ref: SessionRef) -> str:
    """Or "", for an import, a replay, and a journal that was stopped before consent."""
    if not holds_place(ref.session) or (ref.kind == "journal" and not has_begun(ref.read())):
        return ""
    return str(ref.session.details.get("started_utc", ""))


def _messages(ref: SessionRef) -> pd.DataFrame:
    try:
        return ref.read(["messages"]).messages
    except InputError as error:  # A damaged file must not stand in the way of erasure.
        notice(f"Copies on the tracker's PC may be missing from the list: {error}")
        return ref.session.messages


def _stem(name: str) -> str:
    """Of a tracker's file, without its folder or what a copy's name has after it."""
    base = name.rpartition("\\")[2]
    return re.split(r"[. (]" if base.startswith("sketchgaze-") else r"[-. (]", base)[0].upper()

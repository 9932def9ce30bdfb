"""Trials from a recording's messages: the usual ones, or those that the user names."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sketchgaze.analysis.formats.importers.options import ImportOptions
from sketchgaze.analysis.formats.importers.parsed import NUMBER, Parsed
from sketchgaze.analysis.formats.importers.stimuli import ANCHOR, USUAL_NAMES
from sketchgaze.errors import InputError, notice
from sketchgaze.stimuli.names import MEDIA_SUFFIX

_WORD = r"[ _]?"
_STIMULUS = r"(?:display|stim|stimulus|image|picture)"
_USUAL = {
    "variable": r"(?:!V TRIAL_VAR|var) +(?P<name>\S+) +(?P<value>.*)",
    "image": rf"!V IMGLOAD +(?P<anchor>FILL|CENTER|TOP_LEFT) +(?P<stimulus>.+?\.\w+)(?P<place>(?: +{NUMBER})*)$",
    "area": rf"!V IAREA RECTANGLE 1(?P<place>(?: {NUMBER}){{4}}) sketch$",
    "start": rf"(?:\S+ +)?TRIALID\b|(?-i:TRIAL) -?\d+(?: (?P<stimulus>\S+/\S+))?$"
    rf"|(?:start{_WORD}trial|trial{_WORD}start)\b",
    "end": rf"TRIAL_RESULT\b|TRIAL (?:OK|ABORTED|ERROR|REPEATED)\b|(?:(?:end|stop){_WORD}trial|trial{_WORD}end)\b",
    "onset": rf"SYNCTIME\b|SCREEN stimulus\b|{_STIMULUS}{_WORD}on(?:set)?\b",
    "offset": rf"SCREEN gray\b|blank{_WORD}screen\b|{_STIMULUS}{_WORD}off(?:set)?\b"
    r"|(?:Image|Video|Movie|Text)(?:Stimulus)?End\b",
    "shown": r"(?:Image|Video|Movie|Text)(?:Stimulus)?Start +(?P<stimulus>.+)",
    "remark": rf"(?:Scene Image: *(?=.)|(?=(?:[A-Z]:)?[^\s!:=]+(?: [^\s:=/\\]+)*$))(?P<stimulus>.+{MEDIA_SUFFIX})$",
}
_GIVEN_UP = re.compile(r"TRIAL (ABORTED|ERROR|REPEATED)|TRIAL_RESULT +-1\b|TRIAL_END \S+ interrupted")
_VARIABLES = {"stimulus": (*USUAL_NAMES, "image_name", "image_file"), "category": ("category",)}
_IMAGES = ("image", "shown", "remark")
_MAX_TEXT = 1000


class _Mark(NamedTuple):
    time_ms: float
    kind: str
    match: re.Match[str]


@dataclass
class _Trial:
    start_ms: float
    next_ms: float
    marks: list[_Mark] = field(default_factory=list)

    def of(self, *kinds: str, after_ms: float = -np.inf) -> list[_Mark]:
        return [mark for mark in self.marks if mark.kind in kinds and mark.time_ms > after_ms]


def trials_from_messages(
    path: Path, parsed: Parsed, blocks: pd.DataFrame, options: ImportOptions, known: Callable[[str], bool]
) -> pd.DataFrame:
    """A row for each trial, cut to the time that was recorded. `known` picks the stimulus among a trial's images."""
    marks = _marks(path, parsed.messages, options)
    if parsed.shown is None:
        _check_variables(path, marks, options)
    trials = _split(marks, own_onsets=options.onset_message is not None)
    rows = pd.DataFrame([_row(trial, options, known) for trial in trials])
    if rows.empty or blocks.empty:
        return pd.DataFrame()
    if several := rows.pop("several").sum():
        notice(
            f"{path}: {several} trials load several images, so their stimulus is left open. Settle it with "
            "`stimuli=` DIR, `columns=` stimulus=VARIABLE or `trials=` TABLE.csv."
        )
    ended, exact = rows.pop("ended"), rows.pop("exact")
    # Where trials have an end message, one without it was broken off. So was one in which the file breaks off.
    broken_off = ~ended & ((ended.mean() >= 0.5) | (np.isinf(rows["offset_ms"]) & (not parsed.complete)))
    rows["status"] = rows["status"].mask(broken_off, "interrupted")
    if (guessed := rows.pop("guessed").sum()) and (options.stimuli or options.trials or (rows["stimulus"] != "").any()):
        notice(
            f"{path}: {guessed} trials have no usual message for the stimulus's onset, so it is taken to be the start "
            "of the trial's recording; `onset_message=` names yours."
        )
    starts_ms, ends_ms = (np.sort(blocks[name]) for name in ("start_ms", "end_ms"))
    # The first block that reaches into the trial, and the last.
    first = np.minimum(ends_ms.searchsorted(rows["onset_ms"], "right"), len(ends_ms) - 1)
    last = np.maximum(starts_ms.searchsorted(rows["offset_ms"]) - 1, 0)
    rows["onset_ms"] = rows["onset_ms"].where(exact, np.maximum(rows["onset_ms"], starts_ms[first]))
    rows["offset_ms"] = np.minimum(rows["offset_ms"], ends_ms[last])
    unrecorded = rows["offset_ms"] <= rows["onset_ms"]
    rows.loc[unrecorded, ["onset_ms", "offset_ms", "status"]] = np.nan, np.nan, "interrupted"
    return rows.assign(end_ms=np.fmax(rows["end_ms"], rows["offset_ms"]))


def _marks(path: Path, messages: pd.DataFrame, options: ImportOptions) -> list[_Mark]:
    own = {
        kind: _compiled(kind, pattern)
        for kind, pattern in (("onset", options.onset_message), ("offset", options.offset_message))
        if pattern is not None
    }
    usual = {kind: re.compile(pattern, re.IGNORECASE) for kind, pattern in _USUAL.items() if kind not in own}

    def meanings(text: str) -> list[tuple[str, re.Match[str]]]:
        found = [(kind, match) for kind, pattern in own.items() if (match := pattern.search(text))]
        return found + [(kind, match) for kind, pattern in usual.items() if (match := pattern.match(text))][:1]

    texts = messages["text"].tolist()
    by_text = {text: meanings(text[:_MAX_TEXT]) for text in set(texts)}
    timed = zip(messages["time_ms"].tolist(), texts, strict=True)
    marks = [_Mark(time_ms, *meaning) for time_ms, text in timed for meaning in by_text[text]]
    for kind, pattern in own.items():
        if not any(mark.kind == kind for mark in marks):
            common = messages["text"].str[:40].value_counts().index[:12]
            listed = f"Its commonest are {', '.join(map(repr, common))}." if len(common) else "It has no messages."
            raise InputError(f"{path}: no message matches `{kind}_message=` {pattern.pattern!r}. {listed}")
    return marks


def _check_variables(path: Path, marks: list[_Mark], options: ImportOptions) -> None:
    names = {mark.match["name"].casefold() for mark in marks if mark.kind == "variable"}
    for role in _VARIABLES.keys() & options.columns.keys():
        if options.columns[role].casefold() not in names:
            listed = f"Its variables are {', '.join(map(repr, sorted(names)[:40]))}." if names else "Give `trials=`."
            raise InputError(f"{path} has no trial variable {options.columns[role]!r} for `columns=` {role}. {listed}")


def _compiled(kind: str, pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise InputError(f"`{kind}_message=` {pattern!r} is not a regular expression: {error}.") from None


def _split(marks: list[_Mark], own_onsets: bool) -> list[_Trial]:
    """A trial runs from its start message to the next; without those, from image to image or onset to onset."""
    kinds = {mark.kind for mark in marks}
    if not own_onsets:
        opening = next((kind for kind in ("start", "shown", "image", "remark", "onset") if kind in kinds), "")
        return _opened_by(marks, opening)
    started = [trial for trial in _opened_by(marks, "start") if trial.of("onset")]
    if len(started) == sum(mark.kind == "onset" for mark in marks):
        return started
    trials = _opened_by([mark for mark in marks if mark.kind not in _IMAGES], "onset")
    # An image is announced just before its onset, or just after.
    borders_ms = [(trial.start_ms + trial.next_ms) / 2 for trial in trials[:-1]]
    for mark in marks:
        if mark.kind in _IMAGES:
            trials[bisect_left(borders_ms, mark.time_ms)].marks.append(mark)
    return trials


def _opened_by(marks: list[_Mark], kind: str) -> list[_Trial]:
    trials: list[_Trial] = []
    for mark in marks:
        if mark.kind == kind and not (trials and kind != "start" and mark.time_ms == trials[-1].start_ms):
            if trials:
                trials[-1].next_ms = mark.time_ms
            trials.append(_Trial(mark.time_ms, np.inf))
        if trials:
            trials[-1].marks.append(mark)
    return trials


def _row(trial: _Trial, options: ImportOptions, known: Callable[[str], bool]) -> dict[str, Any]:
    onsets = trial.of("onset")[:1]
    labels = _labels(trial, onsets, options)
    images = next(filter(None, map(trial.of, _IMAGES)), [])
    image, several = _image(images, labels.get("stimulus", ""), known)
    stimulus = labels.get("stimulus", "")
    # The image's path says more than a variable with its bare name, or with a number that only the lab knows.
    if image and (_stem(stimulus) in ("", _stem(_name(image))) or known(_name(image))) and not known(stimulus):
        stimulus = _name(image) if "/" not in stimulus else stimulus
    # After a cross or a cue that was loaded as an image, the stimulus begins with its own image.
    follows = image and options.onset_message is None and images[0].time_ms < image.time_ms
    begins = [image] if image and (follows or not onsets) else onsets
    onset_ms = begins[0].time_ms if begins else trial.start_ms
    stops = trial.of("offset", "end", after_ms=onset_ms)
    if options.offset_message is not None:
        stops = trial.of("offset", after_ms=onset_ms) or stops
    elif image:
        stops += [
            mark for mark in images if mark.time_ms > max(onset_ms, image.time_ms) and _name(mark) != _name(image)
        ]
        stops.sort(key=lambda mark: mark.time_ms)
    ends = trial.of("end")
    return {
        "stimulus": stimulus,
        "category": labels.get("category", ""),
        "onset_ms": onset_ms,
        "offset_ms": stops[0].time_ms if stops else trial.next_ms,
        "end_ms": ends[-1].time_ms if ends else np.nan,
        "status": "interrupted" if any(_GIVEN_UP.match(mark.match.string) for mark in ends) else "done",
        "exact": bool(onsets) and begins is onsets,
        "guessed": not begins,
        "ended": bool(stops or ends),
        "several": several and "stimulus" not in labels,
        **_placement(trial, image),
    }


def _labels(trial: _Trial, onsets: list[_Mark], options: ImportOptions) -> dict[str, str]:
    """The stimulus and category, from the onset or start message, or else the trial's variables."""
    variables = {mark.match["name"].casefold(): mark.match["value"].strip() for mark in trial.of("variable")}
    groups = {
        role: text for mark in trial.of("start") + onsets for role, text in mark.match.groupdict().items() if text
    }
    labels = {}
    for role, usual in _VARIABLES.items():
        names = [options.columns[role].casefold()] if role in options.columns else usual
        if value := groups.get(role) or next((variables[name] for name in names if name in variables), ""):
            labels[role] = value
    return labels


def _image(images: list[_Mark], named: str, known: Callable[[str], bool]) -> tuple[_Mark | None, bool]:
    """The image that is the trial's stimulus, and whether several could be."""
    distinct = list({_name(mark): mark for mark in reversed(images)}.values())
    for fits in (lambda name: True, lambda name: bool(named) and _stem(name) == _stem(named), known):
        if len(fitting := [mark for mark in distinct if fits(_name(mark))]) == 1:
            return fitting[0], False
    return None, bool(distinct)


def _name(image: _Mark) -> str:
    return image.match["stimulus"].strip('" ')


def _stem(name: str) -> str:
    return re.sub(rf"^.*[/\\]|{MEDIA_SUFFIX}$", "", name.casefold())


def _placement(trial: _Trial, image: _Mark | None) -> dict[str, Any]:
    """Our own runs give the first and last pixel as an interest area. IMGLOAD has FILL, or a point and a size."""
    if areas := trial.of("area"):
        left, top, right, bottom = map(float, areas[0].match["place"].split())
        return {"left_px": left, "top_px": top, "width_px": right - left + 1, "height_px": bottom - top + 1}
    if not image or image.kind != "image":
        return {}
    x, y, width, height, *_ = (*map(float, image.match["place"].split()), *[np.nan] * 4)
    return {ANCHOR: image.match["anchor"].upper(), "left_px": x, "top_px": y, "width_px": width, "height_px": height}

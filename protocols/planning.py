"""Making a study from stimuli and a protocol."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from sketchgaze.errors import InputError, notice
from sketchgaze.files import scratch_folder, sha256
from sketchgaze.progress import track
from sketchgaze.protocols.load import load_protocol
from sketchgaze.protocols.model import Protocol
from sketchgaze.protocols.plan_table import MAX_ROWS, deal, trials_for
from sketchgaze.protocols.preflight import check_stimuli, check_texts
from sketchgaze.protocols.study import (
    FORMAT_VERSION,
    MAX_SEED,
    Hashes,
    Study,
    StudyFile,
    hash_lines,
    open_study,
    write_study_file,
)
from sketchgaze.protocols.texts import block_count, session_minutes, trial_ms
from sketchgaze.stimuli.builtin.write import practice_categories, write_practice
from sketchgaze.stimuli.catalogue import Stimulus, read_catalogue
from sketchgaze.tables import write_table
from sketchgaze.wording import pluralize


def plan(stimuli: Path | str, protocol: str | Path | Protocol, out: Path | str, seed: int = 0) -> Study:
    """Check the stimuli and texts, deal the stimuli to participants, and write the study folder `out`.

    - `stimuli`: a folder of `<category>/<name>.png`.
    - `protocol`: `"primed"`, `"unprimed"`, the path of a TOML file, or what `load_protocol` returned.
    - `out`: a new or empty folder.
    - `seed`: the same stimuli, protocol and seed give the same plan.csv.

    Returns the new `Study`.
    """
    out = Path(out)
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"The seed is {seed}. Choose a whole number from 0 to {MAX_SEED}.")
    _refuse_occupied(out)
    source = "The protocol" if isinstance(protocol, Protocol) else str(protocol)
    protocol = protocol if isinstance(protocol, Protocol) else load_protocol(protocol)
    catalogue = read_catalogue(stimuli)
    table = _plan_table(catalogue, protocol, seed)
    categories = {stimulus.category for stimulus in catalogue.values()}
    practice = practice_categories(protocol.design.practice_trials, avoid=categories)
    check_texts(protocol, source, categories, set(practice))
    check_stimuli(catalogue)

    with _new_study_folder(out) as folder:
        hashes = _copy(catalogue, folder / "stimuli")
        practice_hashes = {s.id: sha256(s.path) for s in write_practice(folder / "practice", practice, seed)}
        (folder / "sessions").mkdir()
        write_table(table, folder / "plan.csv")
        content = StudyFile(
            format_version=FORMAT_VERSION,
            id=secrets.token_hex(8),
            seed=int(seed),
            protocol=protocol.model_dump(exclude_none=True),
            replaced={},
            sha256=Hashes(stimuli=hash_lines(hashes), practice=hash_lines(practice_hashes)),
        )
        write_study_file(content, folder / "study.toml")
        open_study(folder)  # A study that cannot be read back must not appear.
    return open_study(out)


def describe(study: Study) -> str:
    """The design in a few lines: groups, viewers per sketch and minutes per participant."""
    protocol = study.protocol
    rows = study.plan[~study.plan["participant"].isin(study.replaced)]
    total = len(study.hashes)
    groups = min(protocol.design.groups, total)
    small, large = divmod(total, groups)
    sizes = [small + 1] * large + [small] * (groups - large)
    if large and groups <= 6:
        dealt = f"{groups} of {', '.join(map(str, sizes[:-1]))} and {sizes[-1]}"
    else:
        dealt = " and ".join(f"{sizes.count(size):,} of {size:,}" for size in dict.fromkeys(sizes))
    viewers = rows["stimulus"].value_counts().value_counts().sort_index(ascending=False).to_dict()
    viewers |= {0: total - sum(viewers.values())} if sum(viewers.values()) < total else {}
    seen = ", ".join(f"{count} for {pluralize(sketches, 'sketch', 'sketches')}" for count, sketches in viewers.items())
    trials = int(rows["trial"].max())
    phases = (
        f"{'sketch' if one.show == 'stimulus' else one.name} {one.ms / 1000:g} s"
        for one in protocol.shown_phases
        if isinstance(one.ms, int | float)
    )
    categories = {id_.partition("/")[0] for id_ in study.hashes}
    lines = [
        f"Study {study.folder}: {protocol.regime}, seed {study.seed}",
        f"Sketches: {total:,} in {pluralize(len(categories), 'category', 'categories')}",
        f"Groups: {dealt}",
        f"Participants: {rows['participant'].nunique():,}"
        + "".join(f", {old} replaced by {new}" for old, new in study.replaced.items()),
        f"Viewers per sketch: {seen}",
        f"Trial: {', '.join(phases)}",
        f"Minutes per participant: {trials * trial_ms(protocol) / 60_000:.1f} of trials; about "
        f"{session_minutes(protocol, trials)} with calibration and "
        + pluralize(block_count(protocol, trials) - 1, "break", "breaks"),
    ]
    if 1 in viewers:
        lines.append("A sketch with one viewer gives no inter-observer congruency.")
    return "\n".join(lines)


def _plan_table(catalogue: dict[str, Stimulus], protocol: Protocol, seed: int) -> pd.DataFrame:
    design = protocol.design
    groups = deal(catalogue, design.groups, seed)
    if design.participants * len(groups[0]) > MAX_ROWS:
        raise InputError(
            f"{design.participants:,} participants with {len(groups[0]):,} trials each are over the limit of "
            f"{MAX_ROWS:,} trials. Raise `groups` or lower `participants` in the protocol."
        )
    if len(groups) < design.groups:
        notice(f"There are fewer sketches than the protocol's {design.groups} groups, so each is a group by itself.")
    if design.participants < len(groups):
        notice(f"Nobody sees {len(groups) - design.participants} of the groups: there are too few participants.")
    if (shortest := len(groups[-1])) <= design.breaks:
        notice(
            f"Sessions are too short for the protocol's breaks: the shortest gets {shortest - 1} of {design.breaks}."
        )
    return pd.concat(trials_for(at + 1, groups[at % len(groups)], protocol, seed) for at in range(design.participants))


def _copy(catalogue: dict[str, Stimulus], folder: Path) -> dict[str, str]:
    """Copy images and contours under their ids. Contours get no hash, so that parts can be drawn or mended later."""
    for category in {stimulus.category for stimulus in catalogue.values()}:
        (folder / category).mkdir(parents=True)
    hashes = {}
    for id_, stimulus in track(catalogue.items(), "Copying stimuli", len(catalogue)):
        hashes[id_] = sha256(shutil.copyfile(stimulus.path, folder / f"{id_}{stimulus.path.suffix.lower()}"))
        if stimulus.contours_path:
            shutil.copyfile(stimulus.contours_path, folder / f"{id_}.json")
    return hashes


def _refuse_occupied(out: Path, scratch: Path | None = None) -> None:
    if out.exists() and (not out.is_dir() or any(path != scratch for path in out.iterdir())):
        raise InputError(f"{out} already exists, and is left as it is. Choose a new folder for the study.")


@contextmanager
def _new_study_folder(out: Path) -> Iterator[Path]:
    """Yield a scratch folder, which becomes `out` if the block succeeds."""
    in_place = out.exists()  # An empty folder may be a shell's current one, or a drive, and cannot be replaced.
    try:
        with scratch_folder(out if in_place else out.parent) as scratch:
            yield scratch
            _refuse_occupied(out, scratch.parent)
            if in_place:
                for path in sorted(scratch.iterdir(), key=lambda path: path.name == "study.toml"):
                    path.rename(out / path.name)
            else:
                scratch.rename(out)
    except OSError as error:
        raise InputError(f"The study {out} cannot be written: {error.strerror}. Choose another place.") from None

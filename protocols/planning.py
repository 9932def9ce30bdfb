"""Making a study from stimuli and a protocol."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from sketchgaze.errors import InputError, explain, notice
from sketchgaze.files import move_all, scratch_folder, sha256
from sketchgaze.progress import track
from sketchgaze.protocols.dealing import every_stimulus, plan_rows, with_practice
from sketchgaze.protocols.load import check_placeholders, load_protocol
from sketchgaze.protocols.model import Design, Protocol
from sketchgaze.protocols.newcomers import LIST_FILE
from sketchgaze.protocols.overview import weaknesses
from sketchgaze.protocols.plan_checks import check_columns, distinct_phases
from sketchgaze.protocols.preflight import check_stimuli, check_texts, find_images
from sketchgaze.protocols.settings import from_tables
from sketchgaze.protocols.study import (
    FORMAT_VERSION,
    MAX_SEED,
    Hashes,
    Study,
    StudyFile,
    hash_lines,
    image_file,
    open_study,
    write_study_file,
)
from sketchgaze.protocols.trial_list import read_trial_list
from sketchgaze.stimuli.builtin.write import practice_categories, practice_sketches, write_practice
from sketchgaze.stimuli.catalogue import Stimulus, read_catalogue
from sketchgaze.tables import write_table


def plan(
    stimuli: Path | str,
    protocol: str | Path | Protocol,
    out: Path | str,
    seed: int = 0,
    trials: Path | str | None = None,
    encoding: str | None = None,
) -> Study:
    """Check the stimuli and texts, deal the stimuli to participants, and write the study folder `out`.

    - `stimuli`: a folder of `<category>/<name>.png`.
    - `protocol`: the name of a `template`, the path of a TOML file, or what `load_protocol` returned.
    - `out`: a new or empty folder.
    - `seed`: the same stimuli, protocol, list and seed give the same plan.csv.
    - `trials`: a CSV or Excel list of trials, with a column `stimulus`. Without one, every stimulus is a trial.
    - `encoding`: the list's encoding, such as "cp1252", if it is not UTF-8 and has no byte-order mark.

    Returns the new `Study`. A design that may not answer its question gives a notice.
    """
    out = Path(out)
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"The seed is {seed}. Choose a whole number from 0 to {MAX_SEED}.")
    if encoding and trials is None:
        raise InputError("`encoding=` is that of the list `trials=`, which is not given. Leave it out.")
    _refuse_occupied(out)
    source = "The protocol" if isinstance(protocol, Protocol) else str(protocol)
    protocol = protocol if isinstance(protocol, Protocol) else load_protocol(protocol)
    check_placeholders(protocol, source)
    check_columns(protocol.variables, protocol, source, protocol.placeholders)
    catalogue = read_catalogue(stimuli)
    if trials is None:
        listed = every_stimulus(catalogue)
    else:
        listed = read_trial_list(Path(trials), protocol, catalogue, encoding)
        catalogue = {id_: catalogue[id_] for id_ in sorted(set(listed["stimulus"]))}
    kind = None if trials is None else "exact" if "participant" in listed else "shuffled"
    protocol = _with_design(protocol, trial_list=kind, **({"groups": 1} if kind == "exact" else {}))
    categories = {stimulus.category for stimulus in catalogue.values()}
    practice = [] if listed["practice"].any() else practice_categories(protocol.design.practice_trials, categories)
    if practice:
        _check_practice(listed, protocol, trials)
    listed = with_practice(listed, [one.id for one in practice_sketches(out, practice)])

    def place(line: int) -> str:
        return f"{trials}, line {line}" if line else source

    def row_place(at: int) -> str:
        return f"{place(rows.index[at])} ({rows['stimulus'].iloc[at]})"

    rows = plan_rows(listed, protocol, seed, place)
    _check_between(rows, protocol, source)
    phases = {phase: row_place(at) for phase, at in distinct_phases(rows, protocol, row_place).items()}
    check_texts(protocol, source, phases, categories | set(practice))
    images = find_images(phases, list(dict.fromkeys([Path(trials or source).parent, Path(source).parent])))
    check_stimuli(catalogue)
    protocol = _as_planned(protocol, rows, len(catalogue), has_blocks="block" in [*listed, *protocol.variables])

    with _new_study_folder(out) as folder:
        drawn = write_practice(folder / "practice", practice, seed)
        hashes = Hashes(
            stimuli=hash_lines(_copy(catalogue, folder / "stimuli")),
            practice=hash_lines({stimulus.id: sha256(stimulus.path) for stimulus in drawn}),
            images=hash_lines(_copy_images(images, folder / "images")) or None,
        )
        if kind == "shuffled":  # For `enrol`.
            write_table(listed, folder / LIST_FILE)
        _write_plan(folder, rows, protocol, int(seed), hashes)
    study = open_study(out)
    for weakness in weaknesses(study):
        notice(weakness)
    return study


def _write_plan(folder: Path, rows: pd.DataFrame, protocol: Protocol, seed: int, hashes: Hashes) -> None:
    (folder / "sessions").mkdir()
    write_table(rows[rows["trial"] > 0] if protocol.is_plain else rows, folder / "plan.csv")
    stored = protocol.model_dump(exclude_none=True)
    content = StudyFile(
        format_version=1 if protocol.is_plain and not stored.keys() & {"keys", "consent_on_paper"} else FORMAT_VERSION,
        id=secrets.token_hex(8),
        seed=seed,
        protocol=stored,
        replaced={},
        sha256=hashes,
    )
    write_study_file(content, folder / "study.toml")
    study = open_study(folder)  # A study that cannot be read back and run must not appear.
    study.check_rows(study.participants[0])


def _with_design(protocol: Protocol, **keys: object) -> Protocol:
    return protocol.model_copy(update={"design": protocol.design.model_copy(update=keys)})


def _check_practice(listed: pd.DataFrame, protocol: Protocol, path: Path | str | None) -> None:
    """The built-in practice sketches have no values in the list's columns."""
    used = {*protocol.placeholders} - {"stimulus", "block"}
    if protocol.conditions:  # They rotate through the practice too, unless the list is exact.
        used = used | {"condition"} if "participant" in listed else used - {"condition"}
    if needed := [name for name in listed if name in used]:
        raise InputError(
            f"The protocol's practice trials need a value for {needed[0]!r} too. Add rows to {path} that have `yes` "
            "in a column `practice`, or set `practice_trials = 0`."
        )


def _check_between(rows: pd.DataFrame, protocol: Protocol, source: str) -> None:
    if protocol.design.conditions != "between":
        return
    claim = f'{source} has `conditions = "between"`'
    if "condition" not in rows:
        raise InputError(f"{claim}, but no conditions. Add [conditions.<name>] tables, or a list's column `condition`.")
    if protocol.design.trial_list == "exact":
        own = rows[(rows["trial"] > 0) & (rows["condition"] != "")].groupby("participant")["condition"].nunique()
        if (own > 1).any():
            raise InputError(f"{claim}, but the list gives {own.idxmax()} several. Change one of the two.")


def _as_planned(protocol: Protocol, rows: pd.DataFrame, stimuli: int, *, has_blocks: bool) -> Protocol:
    """The protocol with the counts that a list or named blocks have decided, so that the stored one is true."""
    design, people = protocol.design, rows.groupby("participant")["trial"]
    if stimuli < design.groups:
        notice(f"There are fewer sketches than the protocol's {design.groups} groups, so each is a group by itself.")
    if (unseen := min(design.groups, stimuli) - len(people)) > 0:
        notice(f"Nobody sees {unseen} of the groups: there are too few participants.")
    if (shortest := people.max().min()) <= design.breaks and not has_blocks:
        notice(
            f"Sessions are too short for the protocol's breaks: the shortest gets {shortest - 1} of {design.breaks}."
        )
    counts = {
        "participants": len(people),
        "breaks": int(rows["block"].max()) - 1 if has_blocks else design.breaks,
        "practice_trials": max(0, -int(rows["trial"].min())),
    }
    for key, count in counts.items():
        if count != getattr(design, key):
            notice(f"`{key}` is {count}, as the trials have it, and not the protocol's {getattr(design, key)}.")
    from_tables(Design, design.model_dump() | counts, "The plan")  # A list has the same limits.
    return _with_design(protocol, **counts)


def _copy_images(images: dict[str, Path], folder: Path) -> dict[str, str]:
    hashes = {name: sha256(path) for name, path in images.items()}
    for name, path in images.items():
        folder.mkdir(exist_ok=True)
        shutil.copyfile(path, folder / image_file(name, hashes[name]))
    return hashes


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
                paths = sorted(scratch.iterdir(), key=lambda path: path.name == "study.toml")
                move_all((path, out / path.name) for path in paths)
            else:
                move_all([(scratch, out)])
    except OSError as error:
        raise InputError(f"The study {out} cannot be written. {explain(error)}") from None

"""The commands that plan and run sessions."""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import sketchgaze as sg
from sketchgaze.cli.options import Encoding, Seed, text_option
from sketchgaze.errors import InputError, as_flags
from sketchgaze.files import new_file, refuse_existing
from sketchgaze.protocols.trackers import TRACKERS
from sketchgaze.wording import listed

if TYPE_CHECKING:
    from sketchgaze.protocols.settings import Model

_LIVE_TRACKERS = [name for name, tracker in TRACKERS.items() if tracker.live]
Study = Annotated[Path, typer.Argument(help="A folder made by `plan`.", show_default=False)]
Participant = Annotated[str, text_option("P01", "The participant's id in plan.csv.")]
DisplayName = Annotated[
    str, typer.Option(metavar="window|virtual", help="Where to show it. A virtual display needs no screen.")
]
RigFile = Annotated[Path | None, text_option("RIG.toml", "A rig file, which describes the screen and the tracker.")]


def demo(out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")] = Path("demo")) -> None:
    """Show a few trials, simulate a cohort and analyse it."""
    print(sg.demo(out))


def template(
    name: Annotated[
        str,
        typer.Argument(metavar="NAME", help="A protocol (primed, unprimed, mixed, naming, memory or window), or rig."),
    ],
    out: Annotated[Path | None, text_option("FILE.toml", "Write it to this new file instead.")] = None,
) -> None:
    """Print a commented protocol or rig file for you to edit."""
    text = sg.template(name)
    if out is None:
        sys.stdout.buffer.write(text.encode())
        return
    with new_file(out) as scratch:
        scratch.write_text(text, encoding="utf-8")
    print(out)


def plan(
    stimuli: Annotated[Path, typer.Argument(help="A folder of images, as <category>/<name>.png.", show_default=False)],
    protocol: Annotated[str, text_option("NAME|FILE.toml", "Your protocol file, or the name of a template.")],
    out: Annotated[Path, text_option("STUDY", "The new study folder.")],
    seed: Seed = 0,
    trials: Annotated[
        Path | None, text_option("LIST", "Your own list of trials, as CSV or Excel. Default: every stimulus.")
    ] = None,
    encoding: Encoding = None,
) -> None:
    """Assign sketches to participants, and make a study folder."""
    from sketchgaze.protocols.overview import describe

    print(describe(sg.plan(stimuli, protocol, out, seed, trials, encoding)))


def run(
    study: Study,
    participant: Participant,
    tracker: Annotated[str, text_option("NAME", f"The tracker: {listed(TRACKERS, 'or')}.")],
    recording: Annotated[Path | None, text_option("FILE", "The recording that `--tracker replay` plays.")] = None,
    rig: RigFile = None,
    eye: Annotated[str | None, text_option("left|right|both", "The eye to record. Default: the rig's.")] = None,
    display: DisplayName = "window",
    real_time: Annotated[
        bool, typer.Option("--real-time", help="Run a virtual display in real time, not at full speed.")
    ] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Continue an interrupted session.")] = False,
    intake: Annotated[
        list[str] | None, text_option("KEY=VALUE", "Note the participant's age, gender, vision or notes, as in age=24.")
    ] = None,
    fault: Annotated[
        list[str] | None,
        text_option(
            "KEY=VALUE", "Make the simulated tracker fail, as in loss=0.3. The keys are those of sketchgaze.Faults."
        ),
    ] = None,
) -> None:
    """Record one participant's session.

    F1 pauses, F2 recalibrates, F3 checks drift, F4 takes a note and F12 quits.
    """
    opened = sg.open_study(study)
    opened.check_known(participant)  # Before an intake is typed in vain.
    if opened.protocol.intake and not (intake or resume) and display == "window" and sys.stdin.isatty():
        intake = _ask_intake()
    _stop_as_on_ctrl_c()
    result = sg.run(
        opened,
        participant,
        tracker,
        recording=recording,
        rig=rig,
        eye=eye,
        display=display,
        real_time=real_time,
        resume=resume,
        intake=None if intake is None else _key_values(sg.Intake, "intake", intake),
        faults=_key_values(sg.Faults, "faults", fault) if fault else None,
    )
    print(as_flags(result.summary(participant)))
    raise typer.Exit(1 if result.ending == "stopped" else 0)


def _stop_as_on_ctrl_c() -> None:
    from sketchgaze.experiment.recording import STOP_SIGNALS

    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, signal.default_int_handler)


def _key_values(model: "type[Model]", parameter: str, pairs: list[str]) -> "Model":
    from sketchgaze.protocols.settings import from_options

    values = {key.strip(): value.strip() for key, _, value in (pair.partition("=") for pair in pairs)}
    return from_options(model, values, parameter)


def _ask_intake() -> list[str]:
    print("Intake. Leave an answer empty to skip it.")
    answers = []
    for key in sg.Intake.model_fields:
        while answer := typer.prompt(key, default="", show_default=False):
            try:
                _key_values(sg.Intake, "intake", [f"{key}={answer}"])
            except InputError as error:
                print(as_flags(str(error)))
            else:
                answers.append(f"{key}={answer}")
                break
    return answers


def simulate(
    study: Study,
    seed: Seed = 0,
    effect: Annotated[
        list[str] | None,
        text_option(
            "CONDITION:KEY=N", "Plant an effect: add N to a condition's fixation_ms, x_deg, y_deg, rt_ms or accuracy."
        ),
    ] = None,
    rig: RigFile = None,
) -> None:
    """Simulate every participant who has no session yet."""
    pairs: dict[str, list[str]] = {}
    for text in effect or []:
        target, colon, changes = text.rpartition(":")
        if not colon:
            raise InputError(f"--effect {text} names no condition. Write it as in --effect primed:fixation_ms=30.")
        pairs.setdefault(target, []).extend(changes.split(","))
    effects = {target: _key_values(sg.Effect, "effects", changes) for target, changes in pairs.items()}
    written = sg.simulate(study, seed, effects=effects, rig=rig)
    print(f"{len(written)} simulated sessions were written to {study / 'sessions'}.")


def replay(
    session: Annotated[Path, typer.Argument(help="A session file.", show_default=False)],
    out: Annotated[Path, text_option("NEW.h5", "The new session file, which is marked as a pilot.")],
    display: DisplayName = "window",
    stimuli: Annotated[
        Path | None, text_option("DIR", "The folder of images, if the session is outside its study.")
    ] = None,
) -> None:
    """Play a session again, with a gaze cursor."""
    replayed = sg.replay(session, out, display=display, stimuli=stimuli)
    print(
        f"{out}: {len(replayed.trials)} trials, {len(replayed.samples)} samples, {len(replayed.fixations)} fixations."
    )


def enrol(
    study: Study,
    count: Annotated[int | None, text_option("N", "How many to add. Default: 1.")] = None,
    participant: Annotated[str | None, text_option("ID", "Your own id for one new participant.")] = None,
) -> None:
    """Add participants, and keep the study counterbalanced."""
    from sketchgaze.protocols.overview import describe_balance

    new = sg.enrol(study, count, participant=participant)
    print(f"Enrolled {listed(new) if len(new) < 4 else f'{new[0]} to {new[-1]}'}.")
    print(describe_balance(sg.open_study(study)))


def replace(
    study: Study,
    participant: Participant,
    by: Annotated[str | None, text_option("ID", "Your own id for the new participant.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before excluding usable trials.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Let a replaced participant count again.")] = False,
) -> None:
    """Exclude a participant, and give their trials to a new one."""
    from sketchgaze.experiment.replacement import loss_by_replacing

    loss = "" if yes or undo else loss_by_replacing(sg.open_study(study), participant, pilots=True)
    if loss and not typer.confirm(f"{loss}\nReplace {participant} all the same, as --yes would?"):
        print("Nothing was changed.")
        raise typer.Exit(1)
    successor = sg.replace(study, participant, by=by, yes=True, undo=undo)
    if undo:
        print(f"{participant} is no longer replaced. {successor} stays in the plan as a spare, and need not be run.")
    else:
        print(f"{successor} takes {participant}'s place, and sees the same sketches. --undo takes this back.")


def withdraw(
    study: Study,
    participant: Participant,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")] = False,
) -> None:
    """Erase a participant's data. This cannot be undone."""
    sg.open_study(study).trials_of(participant)
    if not yes and not typer.confirm(f"Erase all data of {participant} in {study}? It cannot be undone"):
        print("Nothing was erased.")
        raise typer.Exit(1)
    done = sg.withdraw(study, participant)
    print("\n".join(f"Erased {path}" for path in done.erased) or f"{study} holds no data of {participant}.")
    for name in done.on_tracker:
        print(f"Delete this copy on the tracker's PC: {name}")
    for path in done.to_check:
        print(f"Not erased, but it may hold data of {participant}. Check it by hand: {path}")
    print("Results, exports and backups that were made earlier still hold this participant's data.")


def doctor(
    rig: RigFile = None,
    tracker: Annotated[
        str, typer.Option(metavar="NAME", help=f"The tracker: {listed(_LIVE_TRACKERS, 'or')}.")
    ] = "simulated",
    out: Annotated[
        Path | None, text_option("FILE.txt", "The file for the summary. Default: doctor-<date>.txt.")
    ] = None,
) -> None:
    """Check a rig's screen and tracker before you record."""
    from sketchgaze.experiment.doctor import doctor, write_summary

    if out:
        refuse_existing(out)
    checks = doctor(rig, tracker)
    path = write_summary(checks, out)
    print(f"{path.read_text(encoding='utf-8')}\nThis summary is in {path}.")
    raise typer.Exit(1 if (checks["verdict"] == "FAIL").any() else 0)


COMMANDS = (demo, template, plan, doctor, run, simulate, replay, enrol, replace, withdraw)

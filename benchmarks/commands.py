"""Times every command and Python call, with peak memory, in units of G. It fails if a job fails or misses its target.

    python -m benchmarks.commands [--sizes SIZE ...] [--via command python] [--only JOB ...] [--keep FOLDER]

tiny          48 sketches and 8 participants
conditions    the same with three conditions and responses, which are compared
large-files   the paper's primed study, on files of 1111 px
small         64 sketches in both regimes, with 36 participants
paper         the paper's size, on files of 256 px
participants  that with ten times the participants, and
stimuli       with ten times the stimuli. Their target is 12 times the time at the paper's size, and 4 GB.

`demo` and `doctor` are left out, since screens that a person has to read set their pace. All gaze is simulated.
"""

import argparse
import itertools
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.studies import SIZES, link_tree, once, write_inputs
from benchmarks.yardstick import g_seconds
from tests.studies import SKETCHGAZE

_TARGETS_G = {
    "tiny": {"analyze": 22},
    "conditions": {"analyze": 22},
    "large-files": {"analyze": 45},
    "paper": {
        "--help": 2,
        "simulate": 300,
        "status": 8,
        "analyze": 120,
        "rnn and lstm": 1500,
        "last trial to file": 10,
    },
}
_TENFOLD, _TENFOLD_RATIO, _MEMORY_LIMIT_MB = ("participants", "stimuli"), 12, 4000
_MAKING = ("plan", "simulate")
_OF_ONE_STUDY = (*_MAKING, "status", "analyze", "compare", "export csv", "enrol", "run")
_SHALLOW = "paper,best,pmap,viterbi,dtw,random,majority"
_GEOMETRY = "--screen-px 1280x1024 --screen-mm 376x301 --distance-mm 600"
_SCREEN = "geometry=sg.Geometry((1280, 1024), (376, 301), 600)"


class Job(NamedTuple):
    name: str
    commands: list[str]
    call: str
    needs: str = ""
    """The earlier job whose result it reads."""
    setup: str = ""
    """What precedes the call, and is not timed."""


def jobs_on(studies: list[str]) -> list[Job]:
    """In the order in which they run. The first of `studies` has contours, and the last is the largest."""
    first, last = studies[0], studies[-1]
    session, samples, table = f"{last}/sessions/P01.h5", "out/csv/samples/P01.csv", "out/csv/fixations.csv"
    columns = {"x": "x_px", "y": "y_px", "duration": "duration_ms"}
    named = " ".join(f"--column {role}={name}" for role, name in columns.items())
    loaded = f"data = sg.load_sources({studies}); fixations = sg.countable(data.fixations)"
    on_loaded = partial(Job, commands=[], setup=loaded)

    def export(to: str, study: str) -> Job:
        command, call = f"export {study} --to {to} --out out/{to}", f"sg.export({study!r}, {to!r}, 'out/{to}')"
        return Job(f"export {to}", [command], call)

    return [
        Job("--help", ["--help"], ""),
        Job("template", ["template primed"], "sg.template('primed')"),
        Job("write_builtin", [], "sg.write_builtin('out/built in')"),
        Job(
            "plan",
            [f"plan {name}-sketches --protocol {name}.toml --out {name}" for name in studies],
            f"[sg.plan(f'{{name}}-sketches', f'{{name}}.toml', name) for name in {studies}]",
        ),
        Job("simulate", [f"simulate {name}" for name in studies], f"[sg.simulate(name) for name in {studies}]", "plan"),
        Job("status", [f"status {last}"], f"sg.status({last!r})"),
        Job(
            "analyze",
            [f"analyze {' '.join(studies)} --out out/results --models {_SHALLOW}"],
            f"sg.analyze({studies}, 'out/results', models={_SHALLOW!r})",
        ),
        Job(
            "rnn and lstm",
            [f"analyze {' '.join(studies)} --out out/neural --only parts --models rnn,lstm"],
            f"sg.analyze({studies}, 'out/neural', only='parts', models='rnn,lstm')",
        ),
        Job("compare", [f"analyze {' '.join(studies)} --out out/compared --only compare"], f"sg.compare({studies})"),
        Job("load_sources", [], f"sg.load_sources({studies})"),
        on_loaded("map_findings", call="sg.map_findings(fixations, data.catalogue)"),
        on_loaded("ioc_findings", call="sg.ioc_findings(fixations)"),
        on_loaded("category_findings", call="sg.category_findings(fixations)"),
        on_loaded("assign_parts", call="sg.assign_parts(fixations, data.catalogue)"),
        on_loaded(
            "part_findings", call=f"sg.part_findings(fixations, data.catalogue, models={_SHALLOW.split(',')[1:]})"
        ),
        on_loaded("fixation_map", call="sg.fixation_map(fixations[fixations.stimulus == fixations.stimulus[0]])"),
        Job("read_contours", [], f"[sg.read_contours(one) for one in sg.read_catalogue('{first}/stimuli').values()]"),
        Job(
            "predict category",
            [f"predict category --train {last} --on {first} --out out/categories.csv"],
            f"sg.predict_category({last!r}, {first!r})",
        ),
        Job(
            "predict parts",
            [f"predict parts --train {first} --on {first}/sessions/P01.h5 --out out/parts.csv"],
            f"sg.predict_parts({first!r}, '{first}/sessions/P01.h5', pictures='out/parts')",
        ),
        Job(
            "score",
            [f"score {first} --maps {first}/stimuli --out out/scores.csv"],
            f"sg.score_maps({first!r}, '{first}/stimuli')",
        ),
        export("csv", last),
        export("bids", last),
        export("maps", first),
        Job("read_fixation_table", [], f"sg.read_fixation_table({table!r})", "export csv"),
        Job("read_recording", [], f"sg.read_recording({samples!r}, sg.ImportOptions({_SCREEN}))", "export csv"),
        Job(
            "import",
            [f"import {samples} --out out/imported.h5 {_GEOMETRY}"],
            f"sg.import_recording({samples!r}, 'out/imported.h5', sg.ImportOptions({_SCREEN}))",
            "export csv",
        ),
        Job(
            "import fixations",
            [f"import {table} --out out/table.csv {_GEOMETRY} {named}"],
            f"sg.import_fixations({table!r}, 'out/table.csv', sg.ImportOptions({_SCREEN}, columns={columns}))",
            "export csv",
        ),
        Job(
            "import folder",
            [f"import out/bids --out out/sessions --stimuli {last}/stimuli"],
            f"sg.import_recordings('out/bids', 'out/sessions', sg.ImportOptions(stimuli='{last}/stimuli'))",
            "export bids",
        ),
        Job("read_session", [], f"sg.read_session({session!r})"),
        Job(
            "detect_events",
            [],
            "sg.detect_events(one.samples.time_ms, one.samples.x_px, one.samples.y_px, one.screen)",
            setup=f"one = sg.read_session({session!r})",
        ),
        Job("detect", [f"detect {session} --out out/fixations.csv"], f"sg.detect({session!r}, 'out/fixations.csv')"),
        Job(
            "replay",
            [f"replay {session} --out out/again.h5 --display virtual"],
            f"sg.replay({session!r}, 'out/again.h5', display='virtual')",
        ),
        Job("withdraw", [f"withdraw {last} --participant P02 --yes"], f"sg.withdraw({last!r}, 'P02')"),
        Job("replace", [f"replace {last} --participant P02 --yes"], f"sg.replace({last!r}, 'P02', yes=True)"),
        Job("enrol", [f"enrol {last} --participant extra"], f"sg.enrol({last!r}, participant='extra')"),
        Job(
            "run",
            [f"run {last} --participant extra --tracker simulated --display virtual"],
            f"sg.run({last!r}, 'extra', 'simulated', display='virtual')",
            "enrol",
        ),
        Job("last trial to file", [], f"closing_s({last!r})", setup="from benchmarks.studies import closing_s"),
    ]


# Imports are not timed: a notebook pays for them once. A call that returns a float has timed itself.
_CALL = """
import sys, time
sys.path.append({root!r})
import sketchgaze as sg
[getattr(sg, name) for name in {names}]
{setup}
start_s = time.perf_counter()
result = {call}
print(result if isinstance(result, float) else time.perf_counter() - start_s)
"""


def measured(command: list[str], folder: Path) -> tuple[float, float, str]:
    """Seconds, the peak MB of the process and all below it together, and what it printed."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start_s, peak = time.perf_counter(), 0
        process = psutil.Popen(command, cwd=folder, stdout=out, stderr=errors, stdin=subprocess.DEVNULL)
        while True:
            with suppress(psutil.TimeoutExpired):
                status = process.wait(0.05)
                break
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        seconds = time.perf_counter() - start_s
        out.seek(0), errors.seek(0)
        if status:
            raise subprocess.CalledProcessError(status, command, out.read(), errors.read())
        return seconds, peak / 1e6, out.read()


def _timed(job: Job, via: str, folder: Path) -> tuple[float, float]:
    if via == "python":
        names = re.findall(r"sg\.(\w+)", job.call)
        code = _CALL.format(root=str(Path(__file__).parents[1]), names=names, setup=job.setup, call=job.call)
        _, peak_mb, printed = measured([sys.executable, "-c", code], folder)
        return float(printed.split()[-1]), peak_mb
    runs = [measured([*SKETCHGAZE, *line.split()], folder) for line in job.commands]
    return sum(run[0] for run in runs), max(run[1] for run in runs)


def _results(size: str, via: str, wanted: set[str], kept: Path) -> Iterator[tuple[str, tuple[float, float] | str]]:
    """Each job's seconds and MB, or why it failed. Those that a wanted one needs run too."""
    studies = [design.template for design in SIZES[size]]
    jobs = [job for job in jobs_on(studies) if (job.call if via == "python" else job.commands)]
    wanted = {job.name for job in jobs if job.name in wanted and (len(studies) > 1 or job.name in _OF_ONE_STUDY)}
    wanted |= {job.needs for job in jobs if job.name in wanted}
    with tempfile.TemporaryDirectory(dir=kept) as scratch:
        folder = Path(scratch)
        (folder / "out").mkdir()
        if wanted & set(_MAKING) or not all((kept / size / name).exists() for name in studies):
            wanted |= set(_MAKING)
            write_inputs(size, folder, kept)
        else:
            for name in studies:
                link_tree(kept / size / name, folder / name)
        for job in (job for job in jobs if job.name in wanted):
            try:
                yield job.name, _timed(job, via, folder)
            except subprocess.CalledProcessError as error:
                yield job.name, f"FAILED with status {error.returncode}\n{(error.stderr or error.stdout)[-1000:]}"
                continue
            for name in studies if job.name == "simulate" else ():
                once(kept / size / name, partial(link_tree, folder / name))


def _verdict(size: str, name: str, time_g: float, peak_mb: float, at_paper_size_g: float | None) -> tuple[str, bool]:
    """What to say of the target, and whether it is met."""
    if size in _TENFOLD:
        ratio = time_g / at_paper_size_g if at_paper_size_g else 0
        said = f"{ratio:.1f}× the paper's size" if ratio else "not timed at the paper's size"
        return said, ratio <= _TENFOLD_RATIO and peak_mb < _MEMORY_LIMIT_MB
    target_g = _TARGETS_G.get(size, {}).get(name)
    return (f"target {target_g:g} G", time_g <= target_g) if target_g else ("", True)


def main() -> None:
    names = [job.name for job in jobs_on(["primed"])]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES), metavar="SIZE")
    parser.add_argument("--via", nargs="+", choices=["command", "python"], default=["command", "python"])
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="JOB", help=", ".join(names))
    parser.add_argument("--skip", nargs="+", choices=names, default=[], metavar="JOB")
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="keep the sketches, the studies and the times there for later runs"
    )
    arguments = parser.parse_args()
    g_s, is_met = g_seconds(), True
    print(f"G = {g_s * 1000:.0f} ms on {psutil.cpu_count()} cores", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        (kept := (arguments.keep or Path(scratch)).resolve()).mkdir(parents=True, exist_ok=True)
        times_g = json.loads(path.read_bytes()) if (path := kept / "times_g.json").exists() else {}
        for size, via in itertools.product(arguments.sizes, arguments.via):
            for name, result in _results(size, via, set(arguments.only) - set(arguments.skip), kept):
                said, met = result, False
                if not isinstance(result, str):
                    seconds, peak_mb = result
                    times_g[f"{size} {via} {name}"] = time_g = seconds / g_s
                    path.write_text(json.dumps(times_g, indent=0), encoding="utf-8")
                    target, met = _verdict(size, name, time_g, peak_mb, times_g.get(f"paper {via} {name}"))
                    said = f"{seconds:8.2f} s {time_g:8.1f} G {peak_mb:6.0f} MB  {target}{'' if met else '  MISSED'}"
                print(f"{size:13}{via:8}{name:20}{said}", flush=True)
                is_met &= met
    sys.exit(int(not is_met))


if __name__ == "__main__":
    main()

import gzip
import json
import subprocess
import sysconfig
from pathlib import Path

HOSTILE = ["<img src=x onerror=alert(1)>", "=1+1", "$x_{$", "größe 猫", "../../x", "CON"]
SECRET = "Maria Example, born 1999"
GAZE = ["time_ms", "x_px", "y_px", "pupil", "tracker_time_ms"]
RUN = "sub-P01/beh/sub-P01_task-primed_"


def contents(folder):
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return {name: gzip.decompress(data) if name.endswith(".gz") else data for name, data in files.items()}


def sidecar(folder, name):
    return json.loads((folder / name).read_bytes())


def validation_errors(folder):
    validator = Path(sysconfig.get_path("scripts")) / "bids-validator-deno"
    report = json.loads(subprocess.run([validator, folder, "--format", "json"], capture_output=True).stdout)
    assert report["summary"]["totalFiles"] > 5
    return [issue for issue in report["issues"]["issues"] if issue["severity"] == "error"]

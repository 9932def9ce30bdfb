import inspect
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.namespace import lock_out_liblsl, run_inside

lock_out_liblsl()
settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

# No test, and no process that one starts, can import the library that reaches a real Tobii.
sys.path.insert(0, str(Path(__file__).parent / "emulators/no_tobii"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (sys.path[0], os.environ.get("PYTHONPATH"))))


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("the real data in ../shared is missing: docs/reference/test-data.md says how to get it")
    return folder


@pytest.fixture(scope="session")
def screen_env():
    """The environment of a subprocess that opens a real window, on a 1280×1024 Xvfb of its own.

    A pyglet process keeps its first screen for life, so window tests run their code in a subprocess.
    """
    if os.name == "nt":  # There, the window opens on the desktop.
        yield dict(os.environ)
        return
    if not shutil.which("Xvfb") or not shutil.which("xdotool"):
        pytest.fail("window tests need Xvfb and xdotool, which `make test` installs")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x1024x24", "-nolisten", "tcp", "-noreset"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server,
        tempfile.TemporaryDirectory() as home,  # PsychoPy writes its preferences there.
    ):
        own = {"DISPLAY": f":{server.stdout.readline().strip()}", "HOME": home}
        yield os.environ | own | {"DBUS_SESSION_BUS_ADDRESS": f"unix:path={home}/no-bus"}  # Not the tester's desktop.
        server.terminate()


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """A test marked `lsl` runs in a network namespace. Its fixtures are made and ended outside."""
    if not pyfuncitem.get_closest_marker("lsl"):
        return None
    if sys.platform != "linux":
        pytest.skip("LSL is tested only in a network namespace, which needs Linux")
    arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(pyfuncitem.obj).parameters}
    if status := run_inside(lambda: pyfuncitem.obj(**arguments)):
        pytest.fail(f"It ended with status {status} in its namespace. Its traceback is in stderr.", pytrace=False)
    return True

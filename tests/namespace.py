"""Real Lab Streaming Layer for tests and benchmarks, in a network namespace that has nothing but loopback.

Everywhere else liblsl cannot be loaded, by this process or by any that it starts, so no test can look for a stream on
a real network. A test that needs it is marked `lsl`. Firefox and WebKit are kept offline in such a namespace too.
"""

import ctypes
import multiprocessing
import os
import secrets
import socket
import subprocess
import tempfile
from pathlib import Path

_NEW_USER, _NEW_NETWORK = 0x10000000, 0x40000000
_SETTINGS = """\
[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
ListenAddress = 127.0.0.1
[lab]
SessionID = {}
[log]
level = -2
"""


def lock_out_liblsl():
    """pylsl loads the file that this variable names, and tries no other. This one is no library."""
    os.environ["PYLSL_LIB"] = __file__


def is_inside():
    """Nothing is up but loopback. A namespace may also have unused tunnel devices."""
    up = subprocess.run(["ip", "-oneline", "link", "show", "up"], capture_output=True, text=True, check=True)
    return "LSL_NAMESPACE" in os.environ and [line.split()[1] for line in up.stdout.splitlines()] == ["lo:"]


def run_inside(function):
    """Call `function` in a fork of this process, in a namespace of its own. Returns the exit status.

    A fork imports nothing again, and liblsl, which reads its settings once, is new to each.
    """
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder) / "lsl_api.cfg"
        settings.write_text(_SETTINGS.format(secrets.token_hex(8)))
        child = multiprocessing.get_context("fork").Process(target=lambda: (_enter(settings), function()))
        child.start()
        try:
            child.join()
        finally:
            child.kill()
    return child.exitcode


def _enter(settings):
    """As `unshare -rn` does."""
    maps = {"setgroups": "deny", "uid_map": f"0 {os.getuid()} 1", "gid_map": f"0 {os.getgid()} 1"}
    if ctypes.CDLL(None, use_errno=True).unshare(_NEW_USER | _NEW_NETWORK):
        raise OSError(ctypes.get_errno(), "this test needs a user namespace; see whether `unshare -rn true` works")
    for name, text in maps.items():
        Path("/proc/self", name).write_text(text)
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    os.environ |= {"LSL_NAMESPACE": "1", "LSLAPICFG": str(settings)}
    assert is_inside(), socket.if_nameindex()
    os.environ.pop("PYLSL_LIB", None)

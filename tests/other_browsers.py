"""Firefox and WebKit, each driven by its own remote protocol. Use them only in `namespace.run_inside`.

There they have nothing but loopback, so they reach no network and their fixed ports are free.
"""

import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

from tests.namespace import is_inside

ENTER, CONTROL = "\ue007", "\ue009"
_PORT = 2828
_WATCH = """<script>
faults = [];
for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"])
  addEventListener(kind, (event) => faults.push(`${kind}: ${event.message ?? event.reason ?? event.blockedURI}`));
</script>"""


class Page:
    """`send` takes a WebDriver command by Firefox's name for it and by its address, and returns its value."""

    def __init__(self, send):
        self.send = send

    def evaluate(self, expression):
        return self.send("ExecuteScript", "execute/sync", script=f"return {expression}", args=[])

    def wait_for(self, expression):
        _retried(lambda: self.evaluate(expression), expression)

    def click(self, selector):
        self.send("ElementClick", f"element/{(found := self._find(selector))}/click", id=found)

    def type(self, selector, text):
        self.send("ElementSendKeys", f"element/{(found := self._find(selector))}/value", id=found, text=text)

    def _find(self, selector):
        self.evaluate(f"document.querySelector({json.dumps(selector)}).scrollIntoView({{block: 'center'}})")
        (found,) = self.send("FindElement", "element", using="css selector", value=selector).values()
        return found


@contextmanager
def page_in(engine, report, home, env):
    """Yield a `Page` of a copy of `report`, alone in `home`. On leaving, fail if it raised or asked for anything."""
    assert is_inside()
    copy = home / "alone.html"
    copy.write_text(report.read_text("utf-8").replace("<title>", f"{_WATCH}<title>", 1), "utf-8")
    (home / "profile").mkdir()
    programs, arguments, connect = {
        "firefox": (("firefox-esr", "firefox"), ["--headless", "--marionette", "--profile", "profile"], _marionette),
        "webkit": (("WebKitWebDriver",), [f"--port={_PORT}", "--host=127.0.0.1"], _webdriver),
    }[engine]
    if not (program := next(filter(None, map(shutil.which, programs)), None)):
        pytest.fail(f"this test needs `{programs[0]}` on the PATH, which `make test` installs")
    env = env | {"HOME": str(home), "WEBKIT_DISABLE_COMPOSITING_MODE": "1", "NO_AT_BRIDGE": "1"}
    with subprocess.Popen([program, *arguments], cwd=home, env=env, start_new_session=True) as browser:
        try:
            with _retried(lambda: socket.create_connection(("127.0.0.1", _PORT)), engine) as link:
                page = Page(connect(link))
                page.send("Navigate", "url", url=copy.as_uri())
                yield page
                assert page.evaluate("window.faults") == []
        finally:
            os.killpg(browser.pid, signal.SIGKILL)


def _retried(attempt, what):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        try:
            if result := attempt():
                return result
        except ConnectionRefusedError:
            pass
        time.sleep(0.1)
    raise TimeoutError(what)


def _marionette(link):
    """Each message is its length, a colon and JSON."""
    stream = link.makefile("rb")

    def receive():
        return json.loads(stream.read(int(b"".join(iter(lambda: stream.read(1) or b":", b":")))))

    def send(name, _, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        link.sendall(b"%d:%s" % (len(message), message))
        *_, error, result = receive()
        assert not error, error
        return result.get("value")

    receive()
    send("NewSession", "")
    return send


def _webdriver(link):
    server = http.client.HTTPConnection("127.0.0.1", _PORT)
    server.sock = link

    def post(address, parameters):
        server.request("POST", address, json.dumps(parameters))
        reply = server.getresponse()
        value = json.load(reply)["value"]
        assert reply.status == 200, value
        return value

    session = post("/session", {"capabilities": {}})["sessionId"]
    return lambda _, address, **parameters: post(f"/session/{session}/{address}", parameters)

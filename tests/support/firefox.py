"""The system's Firefox, driven by its Marionette protocol. Playwright needs a build of its own."""

import json
import shutil
import socket
import subprocess
from contextlib import contextmanager

from tests.support.ports import unused_port
from tests.support.servers import until


class Firefox:
    def __init__(self, connection):
        self._stream = connection.makefile("rwb")
        self._receive()
        self.call("NewSession")

    def call(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))

    def evaluate(self, expression):
        return self.call("ExecuteScript", script=f"return {expression}", args=[])["value"]

    def find(self, selector):
        return self.call("FindElement", using="css selector", value=selector)["value"]

    def click(self, selector):
        self.call("ElementClick", id=next(iter(self.find(selector).values())))

    def hover(self, selector):
        move = {"type": "pointerMove", "origin": self.find(selector), "x": 0, "y": 0}
        self.call("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": [move]}])

    def text(self, selector):
        return self.evaluate(f"document.querySelector({selector!r})?.textContent") or ""


@contextmanager
def firefox(profile):
    port = unused_port()
    (profile / "user.js").write_text(f'user_pref("marionette.port", {port});\n')
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            with until(lambda: socket.create_connection(("127.0.0.1", port), 120), 120) as link:
                yield Firefox(link)
        finally:
            process.terminate()

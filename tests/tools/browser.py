"""Drives headless Chromium or Firefox with real input, by the commands of W3C WebDriver."""
import contextlib
import http.client
import json
import os
import pathlib
import re
import signal
import socket
import subprocess
import tempfile
import time

KEYS = {"Tab": "\ue004", "Enter": "\ue007", "Control": "\ue009", "Escape": "\ue00c",
        "Left": "\ue012", "Up": "\ue013", "Right": "\ue014", "Down": "\ue015"}


def wait_for(condition, seconds=120):
    """Returns the first true result of the function."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


class Browser:
    def __init__(self, cleanup):
        self.cleanup = cleanup
        self.home = pathlib.Path(cleanup.enter_context(tempfile.TemporaryDirectory()))

    def start(self, *command):
        log = self.cleanup.enter_context(open(self.home / "log", "w"))
        process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True,
                                   env={**os.environ, "HOME": str(self.home)})
        self.cleanup.callback(process.wait)
        self.cleanup.callback(os.killpg, process.pid, signal.SIGKILL)

    def wait_for_port(self, pattern):
        return int(wait_for(lambda: re.search(pattern, (self.home / "log").read_text()))[1])

    def open(self, url):
        self.command("url", "Navigate", url=url)

    def reload(self):
        self.command("refresh", "Refresh")

    def back(self):
        self.command("back", "Back")

    def resize(self, width, height):
        self.command("window/rect", "SetWindowRect", width=width, height=height)

    def evaluate(self, expression):
        """The value of an expression in the page's own global scope."""
        return self.command("execute/sync", "ExecuteScript", args=[expression],
                            script="return window.eval(arguments[0])")

    def act(self, device, actions):
        self.command("actions", "PerformActions",
                     actions=[{"type": device, "id": device, "actions": actions}])

    def point(self, x, y, clicks=False):
        click = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp") if clicks]
        self.act("pointer", [{"type": "pointerMove", "x": int(x), "y": int(y)}, *click])

    def press(self, *keys, holding=None):
        actions = [{"type": kind, "value": KEYS.get(key, key)}
                   for key in keys for kind in ("keyDown", "keyUp")]
        if holding:
            actions.insert(0, {"type": "keyDown", "value": KEYS[holding]})
            actions.append({"type": "keyUp", "value": KEYS[holding]})
        self.act("key", actions)


class Chromium(Browser):
    def __init__(self, cleanup):
        super().__init__(cleanup)
        self.start("chromedriver", "--port=0")
        port = self.wait_for_port(r"successfully on port (\d+)\.")
        self.connection = http.client.HTTPConnection("127.0.0.1", port)
        options = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                   "--disable-sync", "--disable-background-networking",
                   "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND",
                   f"--user-data-dir={self.home}/profile"] + ["--no-sandbox"] * (os.geteuid() == 0)
        wanted = {"alwaysMatch": {"goog:chromeOptions": {"args": options}}}
        self.session = self.request("POST", "/session", {"capabilities": wanted})["sessionId"]
        cleanup.callback(self.request, "DELETE", f"/session/{self.session}", {})

    def request(self, method, path, body):
        self.connection.request(method, path, json.dumps(body))
        response = self.connection.getresponse()
        value = json.load(response)["value"]
        assert response.status == 200, value
        return value

    def command(self, path, _, **parameters):
        return self.request("POST", f"/session/{self.session}/{path}", parameters)


class Firefox(Browser):
    """Firefox takes the commands itself, over its Marionette protocol."""

    def __init__(self, cleanup):
        super().__init__(cleanup)
        (self.home / "user.js").write_text("""
            user_pref("marionette.port", 0);
            user_pref("network.dns.disabled", true);
            user_pref("network.proxy.type", 0);
            user_pref("network.captive-portal-service.enabled", false);
            user_pref("network.connectivity-service.enabled", false);""")
        self.start("firefox-esr", "--headless", "--marionette", "--no-remote", "--profile",
                   self.home)
        port = self.wait_for_port(r"Listening on port (\d+)\n")
        connection = cleanup.enter_context(socket.create_connection(("127.0.0.1", port)))
        self.stream = cleanup.enter_context(connection.makefile("rwb"))
        self.receive()  # a greeting
        self.command(None, "NewSession")
        cleanup.callback(self.request, "Marionette:Quit", {})

    def receive(self):
        size = b""
        while (byte := self.stream.read(1)).isdigit():
            size += byte
        return json.loads(self.stream.read(int(size)))

    def request(self, name, parameters):
        message = json.dumps([0, 0, name, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error
        return result.get("value")

    def command(self, _, name, **parameters):
        return self.request(f"WebDriver:{name}", parameters)


@contextlib.contextmanager
def started(name):
    with contextlib.ExitStack() as cleanup:
        yield {"chromium": Chromium, "firefox": Firefox}[name](cleanup)

"""Headless Chromium, driven over its DevTools pipe, so that no port is opened."""

import json
import os
import select
import shutil
import signal
import subprocess
import time

import pytest

PHONE = 360  # pixels across
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}"
_DEADLINE = 120  # s
_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --remote-debugging-pipe"
)


@pytest.fixture(scope="module", name="browser")
def browser_fixture(tmp_path_factory):
    executable = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if executable is None:
        pytest.skip("Chromium is not installed")
    browser = Browser(executable, tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


class Browser:
    def __init__(self, executable, profile):
        flags = [
            *_FLAGS.split(),
            f"--user-data-dir={profile}",
            *["--no-sandbox"] * (os.geteuid() == 0),
        ]
        # Chromium reads commands from descriptor 3 and answers on 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null', "sh", executable, *flags, "about:blank"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        self._buffer, self._number, self._session, self._events = b"", 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Log", "Runtime", "Network"):
            self.call(f"{domain}.enable")
        self.call("Page.setLifecycleEventsEnabled", enabled=True)

    def open(self, url, width=PHONE):
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)
        self._events.clear()
        loaded = (self.call("Page.navigate", url=url)["loaderId"], "load")
        while loaded not in [(e["loaderId"], e["name"]) for e in self._seen("Page.lifecycleEvent")]:
            self._events.append(self._read())

    def evaluate(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def text(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).innerText")

    def count(self, selector):
        return self.evaluate(f"document.querySelectorAll({json.dumps(selector)}).length")

    def wait_for(self, text):
        deadline = time.monotonic() + _DEADLINE
        while text not in self.text("body"):
            assert time.monotonic() < deadline, self.text("body")
            time.sleep(0.1)

    def check_layout(self):
        """What must hold for every page at a phone's width."""
        self.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        assert self.evaluate("document.documentElement.scrollWidth") <= PHONE
        assert self.console() == []
        assert self.text("body").startswith(self.text("#conclusion"))
        assert not {"nan", "inf", "-inf", "None"} & set(self.text("body").split())

    def console(self):
        return self._seen("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown")

    def requests(self):
        urls = [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")]
        return [url for url in urls if not url.startswith("data:")]

    def call(self, method, **params):
        self._number += 1
        command = {"id": self._number, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        while (message := self._read()).get("id") != self._number:
            self._events.append(message)
        assert "error" not in message, message
        return message["result"]

    def close(self):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()

    def _seen(self, *methods):
        return [event["params"] for event in self._events if event.get("method") in methods]

    def _read(self):
        while b"\0" not in self._buffer:
            assert select.select([self._process.stdout], [], [], _DEADLINE)[0], "Chromium is silent"
            chunk = self._process.stdout.read(1 << 20)
            assert chunk, "Chromium has exited"
            self._buffer += chunk
        message, self._buffer = self._buffer.split(b"\0", 1)
        return json.loads(message)

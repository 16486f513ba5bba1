"""Drives headless Chromium with real mouse and key events, over its DevTools pipe."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import harness

WIDTH, HEIGHT = 1280, 720
FLAGS = [
    "--headless",
    "--no-sandbox",  # it will not start as root otherwise
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
]


class Browser:
    """One tab. An exception in the page fails the call during which it is reported."""

    def __init__(self, commands: Any, answers: Any) -> None:
        self._commands, self._answers = commands, answers
        self._buffer, self._serial = b"", 0
        self._session: dict[str, str] = {}
        self.requests: list[str] = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Network":
            self.call(f"{domain}.enable")
        self.resize(WIDTH, HEIGHT)

    def _receive(self) -> dict[str, Any]:
        while b"\0" not in self._buffer:
            more = self._answers.read(1 << 20)
            assert more, "Chromium has gone"
            self._buffer += more
        text, _, self._buffer = self._buffer.partition(b"\0")
        message: dict[str, Any] = json.loads(text)
        assert message.get("method") != "Runtime.exceptionThrown", message
        if message.get("method") == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        return message

    def call(self, method: str, **params: Any) -> Any:
        self._serial += 1
        command = {"id": self._serial, "method": method, "params": params, **self._session}
        self._commands.write(json.dumps(command).encode() + b"\0")
        while (message := self._receive()).get("id") != self._serial:
            pass
        assert "error" not in message, message
        return message["result"]

    def evaluate(self, script: str) -> Any:
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def settle(self) -> None:
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def resize(self, width: int, height: int) -> None:
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)

    def open(self, path: Path) -> None:
        """Returns once the page is drawn."""
        self.requests.clear()
        self.call("Page.navigate", url=path.as_uri())
        loaded = f"location.href == '{path.as_uri()}' && document.readyState == 'complete'"
        harness.wait_until(lambda: self.evaluate(loaded), "the page to load")
        self.settle()

    def text(self, selector: str) -> str:
        """What a reader sees in an element."""
        script = "(e => e.offsetHeight ? e.innerText : '')"
        return str(self.evaluate(f"{script}(document.querySelector('{selector}'))"))

    def point(self, selector: str, across: float = 0.5, down: float = 9) -> tuple[float, float]:
        """A place in an element: a share of its width, and pixels from its top."""
        box = self.evaluate(
            f"document.querySelector('{selector}').getBoundingClientRect().toJSON()"
        )
        return box["x"] + across * box["width"], box["y"] + down

    def _mouse(self, kind: str, at: tuple[float, float], **more: Any) -> None:
        self.call("Input.dispatchMouseEvent", type=kind, x=at[0], y=at[1], **more)

    def move(self, to: tuple[float, float]) -> None:
        self._mouse("mouseMoved", to)

    def drag(self, start: tuple[float, float], end: tuple[float, float]) -> None:
        self._mouse("mousePressed", start, button="left", clickCount=1)
        self._mouse("mouseMoved", end, button="left")
        self._mouse("mouseReleased", end, button="left", clickCount=1)

    def click(self, at: tuple[float, float]) -> None:
        self.drag(at, at)

    def press(self, *keys: str) -> None:
        for key in keys:
            text = {"text": key} if len(key) == 1 else {}
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, **text)

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    program = harness.program("chromium")
    # It wants the pipes as descriptors 3 and 4.
    shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "-"]
    (its_input, commands), (answers, its_output) = os.pipe(), os.pipe()
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
        open(commands, "wb", buffering=0) as writer,
        open(answers, "rb", buffering=0) as reader,
        harness.Process(
            [*shell, program, *FLAGS, f"--user-data-dir={home}"],
            env={"HOME": home, "TMPDIR": home},
            stdin=its_input,
            stdout=its_output,
        ),
    ):
        os.close(its_input)
        os.close(its_output)
        yield Browser(writer, reader)

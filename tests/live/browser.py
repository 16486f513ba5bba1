"""Drives headless Chromium and Firefox with real mouse and key events.

Neither can reach the network. Chromium is driven over its DevTools pipe, and Firefox over
WebDriver BiDi on a loopback port.
"""

from __future__ import annotations

import abc
import base64
import contextlib
import json
import os
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import harness

WIDTH, HEIGHT = 1280, 720
CHROMIUM_FLAGS = [
    "--headless",
    "--no-sandbox",  # it will not start as root otherwise
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-smooth-scrolling",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
]
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,",
    "general.smoothScroll": False,
    # These only save the time that further processes take to start.
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.newtabpage.enabled": False,
    "fission.autostart": False,
}
# The number that Chromium wants for a key, and the character that stands for it in WebDriver.
KEYS = {
    "Backspace": (8, "\ue003"),
    "Tab": (9, "\ue004"),
    "Enter": (13, "\ue006"),
    "Escape": (27, "\ue00c"),
    "PageUp": (33, "\ue00e"),
    "PageDown": (34, "\ue00f"),
    "End": (35, "\ue010"),
    "Home": (36, "\ue011"),
    "ArrowLeft": (37, "\ue012"),
    "ArrowUp": (38, "\ue013"),
    "ArrowRight": (39, "\ue014"),
    "ArrowDown": (40, "\ue015"),
}
WEBDRIVER_SHIFT = "\ue008"

Point = tuple[float, float]


class Browser(abc.ABC):
    """One tab. An exception in the page fails the call during which it is reported."""

    def __init__(self) -> None:
        self._serial = 0
        self.requests: list[str] = []  # since the page was opened, except for files

    @abc.abstractmethod
    def _send(self, command: dict[str, Any]) -> None: ...

    @abc.abstractmethod
    def _receive(self) -> dict[str, Any]: ...

    @abc.abstractmethod
    def _navigate(self, url: str) -> None: ...

    @abc.abstractmethod
    def _capture(self) -> str: ...

    @abc.abstractmethod
    def evaluate(self, script: str) -> Any:
        """The value of an expression, which may be a promise."""

    @abc.abstractmethod
    def resize(self, width: int, height: int) -> None: ...

    @abc.abstractmethod
    def move(self, to: Point) -> None: ...

    @abc.abstractmethod
    def drag(self, start: Point, end: Point) -> None: ...

    @abc.abstractmethod
    def press(self, *keys: str) -> None:
        """Each is a character or one of KEYS, which may follow "Shift+"."""

    @abc.abstractmethod
    def count_accessible(self, role: str, name: str | None = None) -> int:
        """Searches the tree that the browser gives to screen readers."""

    def call(self, method: str, **params: Any) -> Any:
        self._serial += 1
        self._send({"id": self._serial, "method": method, "params": params})
        while (message := self._receive()).get("id") != self._serial:
            pass
        assert "error" not in message, message
        return message["result"]

    def _note_request(self, url: str) -> None:
        if not url.startswith("file:"):
            self.requests.append(url)

    def settle(self) -> None:
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def open(self, path: Path, fragment: str = "") -> None:
        """Loads the page anew, and returns once it is drawn. `fragment` starts with "#"."""
        # The query differs each time, or else a change of the fragment would keep the old page.
        url = f"{path.as_uri()}?{self._serial}"
        self.requests.clear()
        self._navigate(url + fragment)
        loaded = f"location.href.split('#')[0] == '{url}' && document.readyState == 'complete'"
        harness.wait_until(lambda: self.evaluate(loaded), "the page to load")
        self.settle()

    def go(self, steps: int) -> None:
        """Back, for -1, or Forward, within one page."""
        listen = "addEventListener('hashchange', () => done(), {once: true})"
        self.evaluate(f"new Promise(done => ({listen}, history.go({steps})))")

    def text(self, selector: str) -> str:
        """What a reader sees in an element."""
        script = "(e => e.offsetHeight ? e.innerText : '')"
        return str(self.evaluate(f"{script}(document.querySelector('{selector}'))"))

    def bounds(self, selector: str) -> dict[str, float]:
        script = f"document.querySelector('{selector}').getBoundingClientRect().toJSON()"
        return dict(self.evaluate(script))

    def point(self, selector: str, across: float = 0.5, down: float = 9) -> Point:
        """A place in an element: a share of its width, and pixels from its top."""
        box = self.bounds(selector)
        return box["x"] + across * box["width"], box["y"] + down

    def click(self, at: Point) -> None:
        self.drag(at, at)

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self._capture()))


class Chromium(Browser):
    def __init__(self, commands: Any, answers: Any) -> None:
        super().__init__()
        self._commands, self._answers, self._buffer = commands, answers, b""
        self._session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Network":
            self.call(f"{domain}.enable")
        self.resize(WIDTH, HEIGHT)

    def _send(self, command: dict[str, Any]) -> None:
        self._commands.write(json.dumps(command | self._session).encode() + b"\0")

    def _receive(self) -> dict[str, Any]:
        while b"\0" not in self._buffer:
            more = self._answers.read(1 << 20)
            assert more, "Chromium has gone"
            self._buffer += more
        text, _, self._buffer = self._buffer.partition(b"\0")
        message: dict[str, Any] = json.loads(text)
        assert message.get("method") != "Runtime.exceptionThrown", message
        if message.get("method") == "Network.requestWillBeSent":
            self._note_request(message["params"]["request"]["url"])
        return message

    def _navigate(self, url: str) -> None:
        self.call("Page.navigate", url=url)

    def _capture(self) -> str:
        return str(self.call("Page.captureScreenshot")["data"])

    def _mouse(self, kind: str, at: Point, **more: Any) -> None:
        self.call("Input.dispatchMouseEvent", type=kind, x=at[0], y=at[1], **more)

    def evaluate(self, script: str) -> Any:
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def resize(self, width: int, height: int) -> None:
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)

    def move(self, to: Point) -> None:
        self._mouse("mouseMoved", to)

    def drag(self, start: Point, end: Point) -> None:
        self._mouse("mousePressed", start, button="left", clickCount=1)
        self._mouse("mouseMoved", end, button="left")
        self._mouse("mouseReleased", end, button="left", clickCount=1)

    def press(self, *keys: str) -> None:
        for chord in keys:
            key = chord.removeprefix("Shift+")
            fields: dict[str, Any] = {"key": key, "modifiers": 8 * (key != chord)}
            if key in KEYS:
                fields["windowsVirtualKeyCode"] = KEYS[key][0]
            text = "\r" if key == "Enter" else "" if key in KEYS else key
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **fields)
            self.call("Input.dispatchKeyEvent", type="keyUp", **fields)

    def count_accessible(self, role: str, name: str | None = None) -> int:
        return sum(
            node["role"]["value"] == role and name in (None, node["name"]["value"])
            for node in self.call("Accessibility.getFullAXTree")["nodes"]
            if not node["ignored"] and "name" in node
        )


class Firefox(Browser):
    def __init__(self, connection: Any) -> None:
        super().__init__()
        self._connection = connection
        self.call("session.new", capabilities={})
        self._tab = self.call("browsingContext.create", type="tab")["context"]
        events = ["log.entryAdded", "network.beforeRequestSent"]
        self.call("session.subscribe", events=events, contexts=[self._tab])
        self.resize(WIDTH, HEIGHT)

    def _send(self, command: dict[str, Any]) -> None:
        self._connection.send(json.dumps(command))

    def _receive(self) -> dict[str, Any]:
        message: dict[str, Any] = json.loads(self._connection.recv())
        if message.get("method") == "log.entryAdded":
            assert message["params"]["level"] != "error", message
        if message.get("method") == "network.beforeRequestSent":
            self._note_request(message["params"]["request"]["url"])
        return message

    def _navigate(self, url: str) -> None:
        self.call("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def _capture(self) -> str:
        return str(self.call("browsingContext.captureScreenshot", context=self._tab)["data"])

    def _act(self, device: str, actions: list[dict[str, Any]]) -> None:
        source = {"type": device, "id": device, "actions": actions}
        self.call("input.performActions", context=self._tab, actions=[source])

    @staticmethod
    def _move_action(to: Point) -> dict[str, Any]:
        return {"type": "pointerMove", "x": to[0], "y": to[1]}

    def evaluate(self, script: str) -> Any:
        answer = self.call(
            "script.evaluate",
            expression=f"Promise.resolve({script}).then(value => JSON.stringify(value ?? null))",
            target={"context": self._tab},
            awaitPromise=True,
        )
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def resize(self, width: int, height: int) -> None:
        viewport = {"width": width, "height": height}
        self.call("browsingContext.setViewport", context=self._tab, viewport=viewport)

    def move(self, to: Point) -> None:
        self._act("pointer", [self._move_action(to)])

    def drag(self, start: Point, end: Point) -> None:
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self._act("pointer", [self._move_action(start), down, self._move_action(end), up])

    def press(self, *keys: str) -> None:
        actions = []
        for chord in keys:
            key = chord.removeprefix("Shift+")
            held = [WEBDRIVER_SHIFT] * (key != chord) + [KEYS[key][1] if key in KEYS else key]
            actions += [{"type": "keyDown", "value": each} for each in held]
            actions += [{"type": "keyUp", "value": each} for each in reversed(held)]
        self._act("key", actions)

    def count_accessible(self, role: str, name: str | None = None) -> int:
        wanted = {"role": role} | ({"name": name} if name else {})
        locator = {"type": "accessibility", "value": wanted}
        found = self.call("browsingContext.locateNodes", context=self._tab, locator=locator)
        return len(found["nodes"])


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
            [*shell, program, *CHROMIUM_FLAGS, f"--user-data-dir={home}"],
            env={"HOME": home, "TMPDIR": home},
            stdin=its_input,
            stdout=its_output,
        ),
    ):
        os.close(its_input)
        os.close(its_output)
        yield Chromium(writer, reader)


@contextlib.contextmanager
def firefox() -> Iterator[Browser]:
    program = harness.program("firefox-esr")
    import websocket  # type: ignore[import]  # only this browser needs it

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        lines = [f"user_pref({json.dumps(each)[1:-1]});\n" for each in FIREFOX_PREFERENCES.items()]
        Path(home, "user.js").write_text("".join(lines))
        flags = ["--headless", "--no-remote", "--profile", home, "--remote-debugging-port=0"]
        env = {"HOME": home, "TMPDIR": home, "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
        with harness.Process([program, *flags], env=env) as process:
            url, host, port = process.wait_for(r"(ws://(127\.0\.0\.1):(\d+))\s").groups()
            with socket.create_connection((host, int(port)), harness.TIMEOUT) as stream:
                yield Firefox(
                    websocket.create_connection(
                        f"{url}/session", socket=stream, suppress_origin=True
                    )
                )

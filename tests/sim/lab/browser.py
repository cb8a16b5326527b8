"""Drives headless Chromium over a pipe, by its DevTools protocol. CHROMIUM can name the program."""

import base64
import fcntl
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

FLAGS = ["--headless", "--remote-debugging-pipe", "--no-first-run", "--hide-scrollbars",
         "--disable-gpu", "--disable-dev-shm-usage", "--disable-background-networking",
         "--disable-component-update", "--disable-quic", "--disable-sync",
         "--host-resolver-rules=MAP * ~NOTFOUND"]
NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Browser:
    """One tab, for files only."""

    def __init__(self) -> None:
        name = os.environ.get("CHROMIUM", "chromium")
        program = shutil.which(name)
        if program is None:
            raise SystemExit(f"there is no {name}; install it, or set CHROMIUM")
        self._home = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        flags = [*FLAGS, f"--user-data-dir={self._home.name}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")

        # Chromium reads commands from descriptor 3, and replies on 4.
        their_input, commands = os.pipe()
        replies, their_output = os.pipe()
        theirs = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 5) for end in (their_input, their_output)]
        self._log = Path(self._home.name, "stderr")
        self._pid = os.posix_spawn(
            program, [program, *flags], {**os.environ, "HOME": self._home.name}, file_actions=[
                (os.POSIX_SPAWN_OPEN, 2, self._log, os.O_WRONLY | os.O_CREAT, 0o600),
                (os.POSIX_SPAWN_DUP2, theirs[0], 3), (os.POSIX_SPAWN_DUP2, theirs[1], 4)])
        for end in (their_input, their_output, *theirs):
            os.close(end)
        self._commands = open(commands, "wb")
        self._replies = open(replies, "rb", buffering=0)
        self._unread = b""
        self._calls = 0
        self._window: dict[str, Any] = {}
        self._events: list[dict[str, Any]] = []

        self._session: dict[str, str] = {}
        tab = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Log", "Network", "Page", "Runtime"):
            self._call(f"{domain}.enable")

    def close(self) -> None:
        """Chromium exits when its pipe closes."""
        self._commands.close()
        os.waitpid(self._pid, 0)
        self._replies.close()
        self._home.cleanup()

    def open(self, page: Path, width: int = 1280, dark: bool = False, scale: float = 1) -> None:
        self._window = {"width": width, "deviceScaleFactor": scale, "mobile": False}
        self._call("Emulation.setDeviceMetricsOverride", height=900, **self._window)
        self._call("Emulation.setEmulatedMedia", features=[
            {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}])
        self._events.clear()
        self._call("Page.navigate", url=page.resolve().as_uri())
        while not self._seen("Page.loadEventFired"):
            self._receive()
        self.evaluate(NEXT_FRAME)

    def evaluate(self, expression: str) -> Any:
        reply = self._call("Runtime.evaluate",
                           expression=expression, returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{expression}: {reply['exceptionDetails']}")
        return reply["result"].get("value")

    def screenshot(self, until: str, margin: int) -> bytes:
        """A PNG of the page, from its top to a margin below the element of a selector."""
        bottom = self.evaluate(f"document.querySelector({json.dumps(until)})"
                               ".getBoundingClientRect().bottom + scrollY")
        # Capturing beyond the window would resize the canvases, and catch them blank.
        self._call("Emulation.setDeviceMetricsOverride", **self._window,
                   height=int(bottom) + margin)
        self.evaluate(NEXT_FRAME)
        return base64.b64decode(self._call("Page.captureScreenshot")["data"])

    def complaints(self) -> list[Any]:
        """All that the page has put on the console, exceptions and refused loads included."""
        return self._seen("Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Log.entryAdded")

    def requests(self) -> list[str]:
        return [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")]

    def _seen(self, *methods: str) -> list[Any]:
        return [event["params"] for event in self._events if event["method"] in methods]

    def _call(self, method: str, **params: Any) -> Any:
        self._calls += 1
        command = {"id": self._calls, "method": method, "params": params, **self._session}
        self._commands.write(json.dumps(command).encode() + b"\0")
        self._commands.flush()
        while (message := self._receive()).get("id") != self._calls:
            pass
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']}")
        return message["result"]

    def _receive(self) -> Any:
        while b"\0" not in self._unread:
            piece = self._replies.read(1 << 20)
            if not piece:
                raise RuntimeError(f"Chromium has exited:\n{self._log.read_text()}")
            self._unread += piece
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        if "method" in message:
            self._events.append(message)
        return message

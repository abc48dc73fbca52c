"""Child processes that cannot outlive their parent, not even after kill -9.

A child holds the reading end of a pipe from its parent, and takes its closing as the order to stop.
"""

import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Any, Self

import psutil

from cstg.cli import collect_rarely
from cstg.errors import CstgError, InputError

LOOPBACK = "127.0.0.1"
_GRACE_SECONDS = 3
_ERROR_LINE = re.compile(r"[\w.]*(Error|Exception): ")


class Child:
    """The parent's side. `role` names the process in errors."""

    def __init__(
        self, role: str, module: str, arguments: Sequence[str], environment: Mapping[str, str]
    ) -> None:
        self._role = role
        # -P keeps the user's own files, such as a mlflow.py, from being imported.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **environment},
            start_new_session=True,
        )
        # In memory, since a full disk may be what the child has to report.
        self._log: deque[str] = deque(maxlen=2000)
        self._log_reader = threading.Thread(target=self._read_log, daemon=True)
        self._log_reader.start()

    def _read_log(self) -> None:
        assert self._process.stderr
        with self._process.stderr as stream:
            for line in stream:
                self._log.append(text := line.decode(errors="replace").rstrip())
                if os.environ.get("CSTG_DEBUG"):
                    print(text, file=sys.stderr)

    def last_error(self) -> str | None:
        """The last exception that the child has printed."""
        lines = (line.lstrip(" |") for line in reversed(self._log.copy()))
        return next((line[:500] for line in lines if _ERROR_LINE.match(line)), None)

    def release(self, order: str = "") -> None:
        """Let the child go on from `Parent.wait_for_release`, which returns `order`, a line of any length."""
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(f"{order}\n".encode())
            self._process.stdin.flush()

    def hear(self) -> str:
        """The next line that the child says. Raises if it has ended."""
        assert self._process.stdout
        if line := self._process.stdout.readline():
            return line.decode().rstrip("\r\n")
        self._log_reader.join(_GRACE_SECONDS)
        reason = self.last_error() or next(filter(None, reversed(self._log.copy())), "it gave no reason")
        raise CstgError(f"{self._role} stopped: {reason[:500]}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        assert self._process.stdin and self._process.stdout
        with self._process.stdout:
            with suppress(BrokenPipeError):
                self._process.stdin.close()
            try:
                self._process.wait(_GRACE_SECONDS + 2)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()


class Parent:
    """The child's side. Once released, a child gets a Ctrl-C and a few seconds before it is killed."""

    def __init__(self) -> None:
        self._channel = os.dup(1)
        os.dup2(2, 1)
        self._orders: SimpleQueue[str] = SimpleQueue()
        self._family: list[psutil.Process] = []
        # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=self._watch, daemon=True).start()

    def say(self, line: str) -> None:
        with suppress(BrokenPipeError):
            os.write(self._channel, f"{' '.join(line.splitlines())}\n".encode(errors="replace"))

    def listen(self, port: int) -> socket.socket:
        """Take `port` of the loopback, or any for 0, and tell the parent which."""
        listener = socket.create_server((LOOPBACK, port))
        self.say(str(listener.getsockname()[1]))
        return listener

    def wait_for_release(self) -> str:
        return self._orders.get()

    def _watch(self) -> None:
        with open(0, closefd=False) as orders:
            if order := orders.readline():
                self._orders.put(order)
                orders.read()
        self._family = psutil.Process().children(recursive=True)
        if order:
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(_GRACE_SECONDS)
        self.end()

    def end(self) -> None:
        for process in [*self._family, *psutil.Process().children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()
        os._exit(0)


@contextmanager
def as_child() -> Iterator[Parent]:
    """Around the whole of a child's work."""
    collect_rarely()
    parent = Parent()
    try:
        yield parent
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        parent.end()


def serve_app(parent: Parent, app: Any, listener: socket.socket, **options: Any) -> None:
    """Serve the ASGI `app` to whoever has the token, and say when it is ready. `options` are uvicorn's."""
    import uvicorn

    from cstg.cli.authentication import RequireToken

    class Announcing(uvicorn.Server):
        async def startup(self, sockets: list | None = None) -> None:
            await super().startup(sockets)
            if self.started:
                parent.say("ready")

    # An access log would hold the token.
    options |= {"access_log": False, "log_level": "error", "timeout_graceful_shutdown": 1}
    Announcing(uvicorn.Config(RequireToken(app), **options)).run([listener])


def free_port(asked: int | None, usual: int) -> int:
    """The port that was asked for, or else the usual one, or else any."""
    for port in [usual, 0] if asked is None else [asked]:
        with suppress(OSError), socket.create_server((LOOPBACK, port)) as listener:
            return listener.getsockname()[1]
    raise InputError(f"Port {asked} is not free. Choose another --port.")

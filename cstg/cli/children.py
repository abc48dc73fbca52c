"""Child processes that cannot outlive their parent, not even after kill -9.

A child holds the reading end of a pipe from its parent, and takes its closing as the order to stop.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Self

import psutil

from cstg.cli import collect_rarely
from cstg.errors import CstgError, InputError

LOOPBACK = "127.0.0.1"
_GRACE_SECONDS = 3


class Child:
    """The parent's side. `role` names the process in errors."""

    def __init__(
        self, role: str, module: str, arguments: Sequence[str], environment: Mapping[str, str]
    ) -> None:
        self._role = role
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        # -P keeps the user's own files, such as a mlflow.py, from being imported.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if os.environ.get("CSTG_DEBUG") else self._log,
            env={**os.environ, **environment},
            start_new_session=True,
        )

    def release(self) -> None:
        """Let the child go on from `Parent.wait_for_release`."""
        assert self._process.stdin
        with suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), b"\n")

    def hear(self) -> str:
        """The next line that the child says. Raises if it has ended."""
        assert self._process.stdout
        if line := self._process.stdout.readline():
            return line.decode().rstrip("\r\n")
        self._log.seek(0)
        last = self._log.read().decode(errors="replace").strip().splitlines()
        errors = [line for line in last if "Error" in line] or last or ["it gave no reason"]
        raise CstgError(f"{self._role} stopped: {errors[-1][:500]}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        assert self._process.stdin and self._process.stdout
        with self._log, self._process.stdout:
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
        self._released = threading.Event()
        self._family: list[psutil.Process] = []
        # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=self._watch, daemon=True).start()

    def say(self, line: str) -> None:
        with suppress(BrokenPipeError):
            os.write(self._channel, f"{' '.join(line.splitlines())}\n".encode(errors="replace"))

    def wait_for_release(self) -> None:
        self._released.wait()

    def _watch(self) -> None:
        while os.read(0, 1):
            self._released.set()
        self._family = psutil.Process().children(recursive=True)
        if self._released.is_set():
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


def bound(port: int) -> socket.socket:
    listener = socket.socket()
    if os.name == "posix":
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((LOOPBACK, port))
    except OSError:
        listener.close()
        raise
    return listener


def free_port(asked: int | None, usual: int) -> int:
    """The port that was asked for, or else the usual one, or else any."""
    for port in [usual, 0] if asked is None else [asked]:
        with suppress(OSError), bound(port) as listener:
            return listener.getsockname()[1]
    raise InputError(f"Port {asked} is not free. Choose another --port.")

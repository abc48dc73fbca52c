"""Writes that happen wholly or not at all, and locks that die with their process."""

import json
import os
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout

from cstg.errors import CstgError
from cstg.messages.exit_codes import NO_ROOM
from cstg.store.home import make_folder


@contextmanager
def disk_errors(path: Path) -> Iterator[None]:
    """Turn a failure to write `path` into an error that says how to go on."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        if error.errno in NO_ROOM:
            raise CstgError(
                f"The disk is full: {path} could not be written ({cause}). Nothing stored was damaged. "
                "Free some space and run the same command, which resumes."
            ) from error
        raise CstgError(f"{path} could not be written ({cause}). Nothing stored was damaged.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` once the block has written it and it is on the disk."""
    partial = path.with_name(f".cstg-{uuid4().hex}.partial")
    with disk_errors(path):
        make_folder(path.parent)
        try:
            yield partial
            with partial.open("rb+") as stream:
                os.fsync(stream.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


@contextmanager
def locked(path: Path, waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Hold the lock file `path`. If another process has it, call `waiting` and wait for it."""
    lock = FileLock(path)
    with disk_errors(path):
        make_folder(path.parent)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            waiting()
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def create_database(path: Path, build: Callable[[Path], object]) -> None:
    """Make the SQLite database `path` with `build`, unless it exists.

    Prefect and MLflow create their tables in many steps, and a database that two processes began at once,
    or that one left half made, is broken for good. So it is built elsewhere, under a lock, and moved in.
    """
    with locked(path.with_name(f".{path.name}.lock")):
        if path.exists():
            return
        with tempfile.TemporaryDirectory(prefix="cstg-", ignore_cleanup_errors=True) as scratch:
            draft = Path(scratch) / path.name
            build(draft)
            with replacing(path) as partial, closing(sqlite3.connect(draft)) as connection:
                connection.execute("VACUUM INTO ?", [str(partial)])

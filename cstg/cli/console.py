"""The terminal. Results go to stdout and all else to stderr, and nobody's text is read as markup."""

import json
import logging
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, redirect_stdout
from typing import Any

from rich import progress as bars
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cstg.errors import InputError
from cstg.messages import progress
from cstg.messages.phrases import printable
from cstg.messages.secrets import redact


def tolerate_any_text() -> None:
    """A name that the terminal's encoding lacks is escaped, and is no error."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")


def _console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    return Console(
        stderr=stderr, markup=False, emoji=False, highlight=False, width=None if stream.isatty() else 120
    )


def say(words: str, style: str = "") -> None:
    _console(stderr=True).print(Text(printable(redact(" ".join(words.splitlines()))), style), soft_wrap=True)


def show(words: str = "", style: str = "") -> None:
    """Lines are left for the terminal to wrap, so that a path or an address can be copied whole."""
    _console().print(Text(printable(words), style), soft_wrap=True)


def show_list(title: str, items: Sequence[str], style: str = "bold", limit: int = 12) -> None:
    if items:
        show()
        show(title, style)
        show_items(items, limit)


def show_items(items: Sequence[str], limit: int) -> None:
    for item in items[:limit]:
        show(f"  - {item}")
    if len(items) > limit:
        show(f"  and {len(items) - limit:,} more")


def show_pairs(pairs: Iterable[tuple[str, str]]) -> None:
    show()
    for name, value in pairs:
        show_pair(name, value)


def show_pair(name: str, value: str) -> None:
    show(f"{name:<11} {value}")


def show_secret(words: str) -> None:
    """If stdout leads to a file, close that to other users first."""
    mode = os.fstat(1).st_mode
    if stat.S_ISREG(mode) and mode & 0o077 and os.name == "posix":
        try:
            os.fchmod(1, 0o600)
        except PermissionError:
            raise InputError(
                "The link is a secret, and other users can read the file that it would go to."
            ) from None
    show(words)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    show()
    terminal = _console()
    with terminal.capture() as captured:
        terminal.print(table)
    terminal.file.writelines(f"{line.rstrip()}\n" for line in captured.get().splitlines())


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False), flush=True)


def restore_cursor() -> None:
    _console(stderr=True).show_cursor(True)


class _Lines(logging.Handler):
    """Progress for a log file: a line for each step and for each quarter of the fits."""

    _quarter = -1

    def emit(self, record: logging.LogRecord) -> None:
        if hasattr(record, "fitted"):
            self.fitted(*record.fitted)
        elif hasattr(record, "stage"):
            self.stage(record.getMessage())
        elif record.levelno >= logging.WARNING:
            say(f"Warning: {record.getMessage()}", "yellow")
        else:
            say(record.getMessage())

    def stage(self, text: str) -> None:
        say(text, "dim")

    def fitted(self, done: int, total: int) -> None:
        if 4 * done // total > self._quarter:
            self._quarter = 4 * done // total
            self.stage(f"Fitting: {done} of {total}")


class _Bar(_Lines):
    def __init__(self, bar: bars.Progress) -> None:
        super().__init__()
        self._bar = bar
        self._fitting = False

    def stage(self, text: str) -> None:
        self._fitting = False
        for task in self._bar.task_ids:
            self._bar.remove_task(task)
        self._bar.add_task(printable(text), total=None)

    def fitted(self, done: int, total: int) -> None:
        if not self._fitting:
            self.stage("Fitting")
            self._fitting = True
        self._bar.update(
            self._bar.task_ids[0], description=f"Fitting {done} of {total}", completed=done, total=total
        )


@contextmanager
def working() -> Iterator[Callable[[], AbstractContextManager[None]]]:
    """Show progress. Meanwhile, whatever a library or a selector prints is kept out of stdout.

    Yields `pause`, for a block that shows a result before the work is over.
    """
    with ExitStack() as diversion:
        bar = None
        if sys.stderr.isatty():
            columns = (
                bars.TextColumn("{task.description}", markup=False),
                bars.BarColumn(),
                bars.TimeElapsedColumn(),
            )
            bar = bars.Progress(*columns, console=_console(stderr=True), transient=True)

        def divert() -> None:
            diversion.enter_context(_stdout_to_stderr())
            diversion.enter_context(bar or redirect_stdout(sys.stderr))

        @contextmanager
        def pause() -> Iterator[None]:
            diversion.close()
            try:
                yield
            finally:
                divert()

        divert()
        with progress.listening(_Bar(bar) if bar else _Lines()):
            yield pause


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    sys.stdout.flush()
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(stdout, 1)
        os.close(stdout)

"""The files that --junit and --markdown ask for."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from cstg.errors import CstgError, InputError
from cstg.messages.exit_codes import explain
from cstg.report import exports
from cstg.results.checks import Check
from cstg.store.atomic import disk_errors


def write(options: Namespace, checks: Sequence[Check], markdown: str, error: str | None = None) -> None:
    for name, text in ((options.junit, exports.junit(checks, error)), (options.markdown, markdown)):
        if name:
            # Written in place, because the name may be /dev/stderr, or a file that a CI runner holds open.
            with disk_errors(path := Path(name).expanduser()):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, "utf-8")


@contextmanager
def reporting_errors(options: Namespace) -> Iterator[None]:
    """An audit that breaks says so in both files, or an earlier run's pass would be left standing."""
    for name in (options.junit, options.markdown):
        if name and Path(name).is_dir():
            raise InputError(f"{name} is a folder. --junit and --markdown each take the name of a file.")
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        message = "Interrupted." if isinstance(error, KeyboardInterrupt) else explain(error)[1]
        with suppress(CstgError):
            write(options, [], exports.markdown_of_error(message), message)
        raise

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
    """A command that breaks says so in both files. An earlier run's pass goes at once, in case it is killed."""
    asked = {flag: vars(options).get(flag) for flag in ("junit", "markdown")}
    for name in filter(None, asked.values()):
        if Path(name).is_dir():
            raise InputError(f"{name} is a folder. --junit and --markdown each take the name of a file.")
    earlier = {flag: name if name and _is_plain_file(name) else None for flag, name in asked.items()}
    try:
        _write_error(earlier, "The audit has not finished.")
        yield
    except (Exception, KeyboardInterrupt) as error:
        _write_error(asked, "Interrupted." if isinstance(error, KeyboardInterrupt) else explain(error)[1])
        raise


def _write_error(files: dict[str, str | None], message: str) -> None:
    with suppress(CstgError):
        write(Namespace(**files), [], exports.markdown_of_error(message), message)


def _is_plain_file(name: str) -> bool:
    """Whether the file exists, and is no stream such as /dev/stderr that happens to lead to one."""
    return Path(name).expanduser().is_file() and not name.startswith(("/dev/std", "/dev/fd/", "/proc/"))

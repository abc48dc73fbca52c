"""Run a command, and turn whatever becomes of it into one message and an exit code."""

import logging
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

from cstg.cli import ci, console
from cstg.cli.parser import parse
from cstg.errors import CstgError
from cstg.messages.exit_codes import explain
from cstg.messages.secrets import redact
from cstg.store.scratch import remove_scratch_folders

INTERRUPTED = 130
_GRACE_SECONDS = 4


def run(arguments: Sequence[str]) -> int:
    debug = bool(os.environ.get("CSTG_DEBUG"))
    console.tolerate_any_text()
    try:
        options = parse(arguments)
        if not debug:
            _hush()
        module, _, function = options.handler.partition(":")
        with ci.reporting_errors(options), _prompt_interrupts():
            return getattr(import_module(f"cstg.cli.{module}"), function)(options)
    except KeyboardInterrupt:
        _leave()
        raise
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + 13
    except Exception as error:
        code, message = explain(error)
        if debug:
            print(redact(traceback.format_exc()), file=sys.stderr)
        elif not isinstance(error, CstgError):
            message += " (CSTG_DEBUG=1 shows where.)"
        console.say(f"Error: {message}", "red")
        return code


def _hush() -> None:
    warnings.simplefilter("ignore")
    logging.lastResort = logging.NullHandler()
    logging.raiseExceptions = False  # or Prefect prints a traceback for each log line that it could not send
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    os.environ.setdefault("PREFECT_LOGGING_INTERNAL_LEVEL", "CRITICAL")
    os.environ.setdefault("DASK_LOGGING__DISTRIBUTED", "critical")
    logging.getLogger("distributed.client").disabled = True


@contextmanager
def _prompt_interrupts() -> Iterator[None]:
    """Ctrl-C and SIGTERM unwind the stack, but nothing that hangs on the way may hold the exit up.

    Leaving at any moment is safe: stored files are whole, and child processes end when this one does.
    """

    interrupted = threading.Event()

    def interrupt(*_: Any) -> None:
        interrupted.set()
        deadline = threading.Timer(_GRACE_SECONDS, _leave)
        deadline.daemon = True
        deadline.start()
        raise KeyboardInterrupt

    previous = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    except Exception as error:
        # A library that is interrupted half way can fail in its own clean-up.
        if interrupted.is_set():
            raise KeyboardInterrupt from error
        raise
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _leave() -> None:
    with suppress(OSError):
        console.restore_cursor()
        console.say("Interrupted. The same command carries on from here.")
    remove_scratch_folders()
    os._exit(INTERRUPTED)

"""How a flow run ends. The name of its final state carries the exit code to whoever started it."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

from prefect import get_run_logger
from prefect.client.schemas.objects import State
from prefect.exceptions import MissingContextError
from prefect.results import ResultRecord
from prefect.states import Completed, Failed

from cstg.errors import CstgError, InputError
from cstg.messages import progress
from cstg.messages.exit_codes import BAD_INPUT, BROKEN, DID_NOT_PASS
from cstg.messages.secrets import redact
from cstg.results.checks import Check, exit_code
from cstg.tasks.base import without_credentials

P = ParamSpec("P")

SKIPPED, WAITING = "Skipped", "Waiting"
_BAD_INPUT = "BadInput"
_MISSED = {"stability": "Unstable", "drift": "Drifted", "validation": "NotValidated"}


def audited(checks: Sequence[Check], folder: Path | str | None, data: object = None) -> State:
    """Failed only for a check that was asked for, as with exit code 1. The name says which.

    `data` is for a caller in this process, since it is not stored.
    """
    missed = [check for check in checks if not check.passed]
    message = " ".join([*(check.message[:1000] for check in checks), f"Results: {folder}"])
    if required := [check for check in missed if check.required]:
        return Failed(name=_MISSED[required[0].name], message=message, data=data)
    drifted = any(check.name == "drift" for check in missed)
    return Completed(name=_MISSED["drift"] if drifted else "Completed", message=message, data=data)


def ending_cleanly(body: Callable[P, State]) -> Callable[P, State]:
    """Give a flow the audit's progress as its log, and a final state that names any error and warning."""

    @wraps(body)
    def run(*args: P.args, **kwargs: P.kwargs) -> State:
        log = _FlowLog()
        try:
            with progress.listening(log):
                state = body(*args, **kwargs)
        except Exception as error:
            name = _BAD_INPUT if isinstance(error, InputError) else "Failed"
            return Failed(name=name, message=str(without_credentials(error)))
        state.message = " ".join([state.message or "", *log.warnings])
        return state

    return run


class _FlowLog(logging.Handler):
    """Passes progress on to the current task run or flow run, and keeps the warnings."""

    def __init__(self) -> None:
        super().__init__()
        self.warnings: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        text = redact(record.getMessage())
        with suppress(MissingContextError):
            get_run_logger().log(record.levelno, text)
        if record.levelno >= logging.WARNING:
            self.warnings.append(text)


def exit_code_of(state: State, checks: Sequence[Check]) -> int:
    """A completed run with no checks has audited nothing, and so has not passed."""
    if state.is_completed():
        return exit_code(checks) if checks or state.name == SKIPPED else BAD_INPUT
    if state.name in _MISSED.values():
        return DID_NOT_PASS
    refused = (state.message or "").startswith("Validation of flow parameters")
    return BAD_INPUT if refused or state.name == _BAD_INPUT else BROKEN


def data_of(state: State) -> Any:
    """What `audited` was given, for a flow run in this process. One that did not get so far raises its error."""
    if state.is_completed() or state.name in _MISSED.values():
        return state.data.result if isinstance(state.data, ResultRecord) else state.data
    raise (InputError if state.name == _BAD_INPUT else CstgError)(state.message)

"""How a flow run ends. The name of its final state carries the exit code to whoever started it."""

import traceback
from collections.abc import Callable, Sequence
from pathlib import Path

from prefect import get_run_logger
from prefect.client.schemas.objects import State
from prefect.states import Completed, Failed

from cstg.errors import CstgError
from cstg.messages.secrets import redact
from cstg.runner.outcome import BAD_INPUT, BROKEN, DID_NOT_PASS, Check, exit_code, explain

SKIPPED, WAITING = "Skipped", "Waiting"
_BAD_INPUT = "BadInput"
_MISSED = {"stability": "Unstable", "drift": "Drifted"}


def audited(checks: Sequence[Check], folder: Path | None, warnings: Sequence[str]) -> State:
    """Failed only for a check that was asked for, as with exit code 1. The name says which."""
    missed = [check for check in checks if not check.passed]
    message = " ".join([*(check.message[:1000] for check in checks), *warnings, f"Results: {folder}"])
    if required := [check for check in missed if check.required]:
        return Failed(name=_MISSED[required[0].name], message=message)
    drifted = any(check.name == "drift" for check in missed)
    return Completed(name=_MISSED["drift"] if drifted else "Completed", message=message)


def guarded(body: Callable[[], State]) -> State:
    """End the flow ourselves when `body` raises, because Prefect would log credentials with the error."""
    try:
        return body()
    except Exception as error:
        code, message = explain(error)
        if not isinstance(error, CstgError):
            get_run_logger().error(redact(traceback.format_exc()))
        return Failed(name=_BAD_INPUT if code == BAD_INPUT else "Failed", message=message)


def exit_code_of(state: State, checks: Sequence[Check]) -> int:
    """A completed run with no checks has audited nothing, and so has not passed."""
    if state.is_completed():
        return exit_code(checks) if checks or state.name == SKIPPED else BAD_INPUT
    if state.name in _MISSED.values():
        return DID_NOT_PASS
    refused = (state.message or "").startswith("Validation of flow parameters")
    return BAD_INPUT if refused or state.name == _BAD_INPUT else BROKEN

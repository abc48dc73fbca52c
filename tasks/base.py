"""What all of cstg's tasks have in common."""

import traceback
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import Task, get_run_logger
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.utilities.annotations import opaque

from cstg.errors import CstgError, TransientError
from cstg.messages import progress
from cstg.messages.exit_codes import explain
from cstg.messages.secrets import redact

P = ParamSpec("P")
R = TypeVar("R")

_RETRY_SECONDS = 2


class PrefectGoneError(CstgError):
    """A command has stopped waiting for its Prefect server. The flow goes on without whatever needs that."""


def task(
    name: str, retries: int = 0, run_name: Callable[..., str] | None = None
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Make a function a Prefect task.

    Prefect neither caches nor stores its result: Prefect's keys do not survive the process, and its results
    are pickles. The run folder's checkpoints do that job.

    Parameters
    ----------
    name : str
    retries : int, default 0
        How often to try again after a `TransientError`. No other error is retried.
    run_name : callable, optional
        Names each run of the task from its `parameters`. By default they all have `name`.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def body(*args: P.args, **kwargs: P.kwargs) -> R:
            try:
                return function(*args, **kwargs)
            except Exception as error:
                raise without_credentials(error) from None

        return _RecordTask(
            body,
            name=name,
            task_run_name=run_name or name,
            retries=retries,
            retry_delay_seconds=_RETRY_SECONDS,
            retry_condition_fn=_is_transient,
            cache_policy=NO_CACHE,
            persist_result=False,
        )

    return decorate


def optional(step: Callable[P, R]) -> Callable[P, R | None]:
    """Let the flow go on without a task: its `CstgError` becomes a warning, and its result None."""

    def attempt(*args: P.args, **kwargs: P.kwargs) -> R | None:
        try:
            return step(*args, **kwargs)
        except CstgError as error:
            progress.warn(str(error))
            return None

    return attempt


def without_credentials(error: Exception) -> CstgError:
    """`error` as it may be shown in Prefect, which would log it with all its causes."""
    if not isinstance(error, CstgError):
        get_run_logger().error(redact("".join(traceback.format_exception(error))))
    kind = type(error) if isinstance(error, CstgError) else CstgError
    return kind(explain(error)[1])


def say(line: str) -> None:
    """Write to the log of the current task run, and not to the terminal."""
    get_run_logger().info(redact(line))


class _RecordTask(Task):
    """Prefect would search each argument for futures, which takes seconds for the records of a wide table."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return super().__call__(*map(opaque, args), **kwargs)


def _is_transient(_task: Any, _run: Any, state: State) -> bool:
    return isinstance(state.data, TransientError)

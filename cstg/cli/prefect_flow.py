"""Run a flow in this process, and keep its answer even if the Prefect server goes away meanwhile.

Left to itself, Prefect would try each request to such a server for minutes, and then raise.
"""

import copy
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from contextvars import copy_context
from functools import wraps
from typing import Any, cast

import httpx
from prefect import Flow, Task, get_client
from prefect.client.schemas.objects import State
from prefect.context import SyncClientContext
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

from cstg.cli import stuck_at_exit
from cstg.cli.prefect_server import OwnServer, TeamServer, drain
from cstg.errors import CstgError
from cstg.messages import progress
from cstg.tasks.base import PrefectGoneError

# How long a server may stay silent. Our own shares the cores with the audit, and has nobody to restart it.
_TEAM_SECONDS, _OWN_SECONDS = 8, 30
_PROBE_SECONDS = 1


def run_flow(server: TeamServer | OwnServer, flow: Flow, *parameters: Any) -> State:
    """Run `flow` on a `server` that has been started.

    Returns
    -------
    State
        As the flow gave it, whether or not the server has heard of it.
    """
    server.wait()
    states: list[State] = []
    on_sigterm = signal.getsignal(signal.SIGTERM)

    @wraps(flow.fn)
    def body(*args: Any, **kwargs: Any) -> State:
        signal.signal(signal.SIGTERM, on_sigterm)  # Prefect's own handler waits for the server first
        states.append(flow.fn(*args, **kwargs))
        return states[-1]

    kept = copy.copy(flow)
    kept.fn = body
    watchdog = _Watchdog(_OWN_SECONDS if server.own else _TEAM_SECONDS)
    try:
        with watchdog.watching():
            return kept(*parameters, return_state=True)
    except (PrefectGoneError, httpx.HTTPError) as error:
        stuck_at_exit.set()
        subject, cause = f"The Prefect server at {server.address}", server.cause(error)
        if not states:
            raise CstgError(f"{subject} failed before the work began ({cause}). {server.advice()}") from error
        what = "stopped answering" if isinstance(error, PrefectGoneError) else f"failed ({cause})"
        progress.warn(
            f"{subject} {what}, so it lacks the end of this run, and no automation has heard of it. "
            "What was finished is stored. Once it is back, the same command tells it."
        )
        return states[-1]


@contextmanager
def after_task(task: Callable[..., Any], act: Callable[[Any], None]) -> Iterator[None]:
    """Within the block, hand the result of `task` to `act` at once, while its flow still has steps to take."""
    errors: list[Exception] = []

    def hook(_task: Any, _run: Any, state: Any) -> None:
        try:
            act(state.data.result)
        except Exception as error:  # Prefect would only log it
            errors.append(error)

    hooks = cast(Task, task).on_completion_hooks
    hooks.append(hook)
    try:
        yield
    finally:
        hooks.remove(hook)
    if errors:
        raise errors[0]


class _Watchdog:
    """Asks all along whether the server is there, so that a request need not wait to find out."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._answered = 0.0  # when the last probe that was answered began
        self._silent_since: float | None = None
        self._asked = threading.Event()
        self._given_up = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Guard the requests of a block, and then wait until its task runs, events and logs have been sent."""
        done = threading.Event()
        threading.Thread(target=copy_context().run, args=[self._probe, done], daemon=True).start()
        try:
            with SyncClientContext() as context:
                context.client._client.event_hooks["request"].append(self._require_answer)
                yield
            unsent = drain(_PROBE_SECONDS)
            while unsent:
                self._require_answer()
                unsent = wait(unsent, _PROBE_SECONDS).not_done
        finally:
            done.set()
            self._asked.set()

    def _require_answer(self, _request: object = None) -> None:
        """Return as soon as the server has answered anew. Once it has been silent too long, always raise."""
        asked = time.monotonic()
        self._asked.set()
        while self._answered < asked and not self._given_up:
            now, silent_since = time.monotonic(), self._silent_since or math.inf
            self._given_up = now - silent_since > self._patience and now - asked > _PROBE_SECONDS
            time.sleep(0.01)
        if self._given_up:
            raise PrefectGoneError("The Prefect server does not answer.")

    def _probe(self, done: threading.Event) -> None:
        with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}):
            client = get_client(sync_client=True, httpx_settings={"timeout": self._patience})
            while not done.is_set():
                self._asked.clear()
                began = time.monotonic()
                self._silent_since = self._silent_since or began
                if _is_answer(client.api_healthcheck()):
                    self._answered, self._silent_since = began, None
                self._asked.wait(_PROBE_SECONDS)


def _is_answer(error: Exception | None) -> bool:
    """A refusal comes from a living server, and an error of 500 or more from the proxy of a dead one."""
    return error is None or (isinstance(error, httpx.HTTPStatusError) and error.response.status_code < 500)

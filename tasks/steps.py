"""The steps of an audit as Prefect tasks.

Prefect neither caches nor stores their results: its keys do not survive the process, and its results are
pickles. The run folder's checkpoints do that job.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE

from cstg.results.audit import AuditResult
from cstg.runner import work
from cstg.runner.audit import Steps

T = TypeVar("T")
step = partial(task, cache_policy=NO_CACHE, persist_result=False)


def as_task(name: str, function: Callable[[], T]) -> T:
    """Run `function` as a task. Prefect sees neither arguments nor result, which it would walk through."""
    results: list[T] = []
    step(lambda: results.append(function()), name=name)()
    return results[0]


def _summarise(function: Callable[[], AuditResult]) -> AuditResult:
    return as_task("summarise", function)


def _collect(function: Callable[[], Any]) -> None:
    as_task("fit-batch", function)


# A task runs wherever the training does.
TASKS = Steps(tune=step(work.tune, name="tune"), fit=step(work.fit, name="fit-batch"), summarise=_summarise)

# For Dask workers that cannot report to the Prefect server: they train, and a task here waits for each batch.
RELAYED = Steps(collect=_collect, summarise=_summarise)

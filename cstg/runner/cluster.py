"""A Dask cluster as the place where training runs."""

import asyncio
import queue
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from cstg.config import AuditConfig
from cstg.data import Dataset
from cstg.errors import CstgError, InputError
from cstg.runner.work import Work, engine_of

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_SECONDS = 5
# Long enough for a nanny to restart a worker. Dask itself would wait for ever.
_EMPTY_SECONDS = 60
_RESUME = "Finished batches are stored, and the same command resumes."


@contextmanager
def connected(dataset: Dataset, config: AuditConfig, prefect_tasks: bool) -> Iterator["Cluster"]:
    """Join the cluster at `config.dask`. With `prefect_tasks`, it can run those as well as functions."""
    try:
        if prefect_tasks:
            from prefect_dask.client import PrefectDaskClient as Client
        else:
            from distributed import Client  # type: ignore[assignment]
    except ImportError as error:
        raise InputError('--dask needs the "dask" extra: install cstg[dask].') from error
    try:
        client = Client(config.dask, timeout=_CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise InputError(f"{config.dask} is not a Dask address such as tcp://host:8786.") from error
    except OSError as error:
        raise CstgError(
            f"No Dask scheduler answered at {config.dask} within {_CONNECT_SECONDS} seconds. "
            "Check the address, or start one with `dask scheduler`."
        ) from error
    with client:
        yield Cluster(client, dataset, config)


class Cluster:
    """Workers get the table over the network and send their fits back, so they need no shared disk."""

    def __init__(self, client: "Client", dataset: Dataset, config: AuditConfig) -> None:
        self._client = client
        self._resources: dict[str, int] = {}
        workers = self._wait_for_workers(config)
        self.hosts = {worker["host"] for worker in workers.values()}
        self.slots = sum(
            int(worker["resources"]["GPU"] if self._resources else worker["nthreads"])
            for worker in workers.values()
        )
        # A Dask worker runs one task for each of its threads, so a task takes one core.
        config = config.model_copy(update={"threads": config.threads or 1, "data": []})
        self.work = Work(dataset, config, self._common_engine(list(workers), config))
        self._table: Any = None

    def map(self, step: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, Any]]:
        """Yield the position and the result of each `step(work, *call)` as it finishes."""
        from distributed import KilledWorker

        if not calls:
            return
        table, batch = self._send_table(), uuid4().hex
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        positions = {}
        for position, call in enumerate(calls):
            key = f"cstg-{step.__name__}-{batch}{position:08x}"
            future = self._client.submit(step, table, *call, key=key, resources=self._resources)
            future.add_done_callback(finished.put)
            positions[future] = position
        while positions:
            future = self._next(finished)
            try:
                yield positions.pop(future), future.result()
            except KilledWorker as error:
                raise CstgError(
                    f"One batch killed several Dask workers, probably for lack of memory. "
                    f"Lower --memory-mb or --resamples-per-task. {_RESUME}"
                ) from error
            except CancelledError as error:
                raise CstgError(f"The Dask scheduler went away or cancelled the work. {_RESUME}") from error

    def _send_table(self) -> Any:
        """The result of a task, unlike scattered data, comes back when the workers that held it die."""
        if self._table is None:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                key = f"cstg-table-{uuid4().hex}"
                self._table = self._client.submit(_hold, self.work, key=key, resources=self._resources)
            # prefect-dask takes every future among a task's arguments for an earlier task run.
            self._table.task_run_id = uuid4()
        return self._table

    def _next(self, finished: "queue.SimpleQueue[Any]") -> Any:
        staffed = time.monotonic()
        while True:
            try:
                return finished.get(timeout=1)
            except queue.Empty:
                if self._workers():
                    staffed = time.monotonic()
                elif time.monotonic() - staffed > _EMPTY_SECONDS:
                    raise CstgError(f"The Dask cluster has lost all its workers. {_RESUME}") from None

    def _workers(self) -> dict[str, Any]:
        workers = self._client.scheduler_info(n_workers=-1).get("workers", {})
        return {address: w for address, w in workers.items() if not self._resources or _has_gpu(w)}

    def _wait_for_workers(self, config: AuditConfig) -> dict[str, Any]:
        if config.device.startswith("cuda") or (
            config.device == "auto" and any(map(_has_gpu, self._workers().values()))
        ):
            self._resources = {"GPU": 1}
        deadline = time.monotonic() + _CONNECT_SECONDS
        while not (workers := self._workers()) and time.monotonic() < deadline:
            time.sleep(0.2)
        if workers:
            return workers
        if self._resources:
            raise InputError(
                f'No worker at {config.dask} offers the resource "GPU". Start one with '
                f"`dask worker {config.dask} --resources GPU=1`, or use --device cpu."
            )
        raise CstgError(f"The Dask cluster has no workers. Start one with `dask worker {config.dask}`.")

    def _common_engine(self, workers: list[str], config: AuditConfig) -> str:
        answers = self._client.run(_ask_engine, config, workers=workers, on_error="return")
        engines = {answer for answer in answers.values() if isinstance(answer, str)}
        for address, answer in answers.items():
            if isinstance(answer, InputError):
                raise InputError(f"On the Dask worker {address}: {answer}")
        if not engines:
            raise CstgError(
                f"No Dask worker can train: {next(iter(answers.values()))!r}. "
                "The scheduler and the workers need this release of cstg."
            )
        if len(engines) > 1:
            raise CstgError(
                f"The Dask workers would not give the same numbers: {' and '.join(sorted(engines))}. "
                "Give them the same release of cstg, and the same kind of device."
            )
        return engines.pop()


def _has_gpu(worker: dict[str, Any]) -> bool:
    return worker["resources"].get("GPU", 0) >= 1


def _hold(work: Work) -> Work:
    return work


async def _ask_engine(config: AuditConfig) -> str:
    # Loading torch on the worker's event loop would stop its heartbeat.
    return await asyncio.to_thread(engine_of, config)

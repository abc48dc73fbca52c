"""A Dask cluster as the place where training runs."""

import asyncio
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from cstg.config import AuditConfig
from cstg.data import Dataset
from cstg.errors import CstgError, InputError, TransientError
from cstg.messages import progress
from cstg.workers.local import A, B, Trainer, Workers

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_SECONDS = 5
# Long enough for a nanny to restart a worker. Dask itself would wait for ever.
_EMPTY_SECONDS = 60
_FEWEST_QUEUED = 16  # batches, so that workers which join later find work
_RESUME = "Finished batches are stored, and the same command resumes."

TrainerHere = Callable[[AuditConfig], Trainer]


@contextmanager
def connect(dataset: Dataset, config: AuditConfig, trainer_here: TrainerHere) -> Iterator["Cluster"]:
    """Join the cluster at `config.dask`, on whose workers `trainer_here` must find the same engine."""
    assert config.dask
    with client_of(config.dask) as client:
        yield Cluster(client, dataset, config, trainer_here)


def client_of(address: str) -> "Client":
    """A client of the scheduler at `address`."""
    progress.stage("Connecting to the Dask cluster")
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError('--dask needs the "dask" extra: install cstg[dask].') from error
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise InputError(f"{address} is not a Dask address such as tcp://host:8786.") from error
    except (TypeError, RuntimeError) as error:
        raise InputError(
            f"Dask's settings here do not fit {address} ({error}). An address with tls:// needs the "
            "scheduler's key, as deployments/dask-tls.sh sets it, and one with tcp:// a shell without it."
        ) from error
    except OSError as error:
        raise CstgError(
            f"No Dask scheduler answered at {address} within {_CONNECT_SECONDS} seconds. "
            "Check the address and any key, or start one with `dask scheduler`."
        ) from error


def ask(
    client: "Client", function: Callable[[A], Any], argument: A, workers: list[str] | None = None
) -> dict[str, Any]:
    """Call `function(argument)` on the `workers`, or on all: each one's answer or exception, by its address."""
    return client.run(_in_thread, function, argument, workers=workers, on_error="return")


class Cluster(Workers):
    """Workers get the table over the network and send their fits back.

    They need neither a shared disk nor the Prefect server: each batch's task waits for it in this process.
    """

    def __init__(
        self, client: "Client", dataset: Dataset, config: AuditConfig, trainer_here: TrainerHere
    ) -> None:
        self._client = client
        self._resources: dict[str, int] = {}
        workers = self._wait_for_workers(config)
        self.slots = 0
        for worker in workers.values():
            self.slots += int(worker["resources"]["GPU"] if self._resources else worker["nthreads"])
        # A Dask worker runs one task for each of its threads, so a task takes one core. On a GPU worker it is
        # alone, and takes them all to prepare and read its fits.
        threads = config.threads or (None if self._resources else 1)
        config = config.model_copy(update={"threads": threads, "data": []})
        super().__init__(dataset, config, self._common_engine(list(workers), config, trainer_here))
        self._table: Any = None
        self._sending = threading.Lock()

    def call(self, function: Callable[..., B], *arguments: Any) -> B:
        from distributed import KilledWorker

        key = f"cstg-{function.__name__.strip('_')}-{uuid4().hex}"
        work = partial(_call, function, self.config, arguments)
        future = self._client.submit(work, self._send_table(), key=key, resources=self._resources)
        self._wait_for(future)
        try:
            return future.result()
        except KilledWorker as error:
            raise TransientError(
                f"One batch killed several Dask workers, probably for lack of memory. "
                f"Lower --memory-mb or --resamples-per-task. {_RESUME}"
            ) from error
        except CancelledError as error:
            raise CstgError(f"The Dask scheduler went away or cancelled the work. {_RESUME}") from error

    def map(self, step: Callable[[A], B], batches: Iterable[A]) -> Iterator[B]:
        pool = ThreadPoolExecutor(max(2 * self.slots, _FEWEST_QUEUED), thread_name_prefix="cstg-batch")
        try:
            # With a copy of the context, a Prefect task in another thread still knows its flow run.
            waiting = [pool.submit(copy_context().run, step, batch) for batch in batches]
            for finished in as_completed(waiting):
                yield finished.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _send_table(self) -> Any:
        """The result of a task, unlike scattered data, comes back when the workers that held it die."""
        with self._sending, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            if self._table is None:
                key = f"cstg-table-{uuid4().hex}"
                hold = partial(Workers, self.dataset, self.config, self.engine)
                self._table = self._client.submit(hold, key=key, resources=self._resources)
        return self._table

    def _wait_for(self, future: Any) -> None:
        finished, last_worker_seen = threading.Event(), time.monotonic()
        future.add_done_callback(lambda _: finished.set())
        while not finished.wait(1) and not future.done():
            if self._workers():
                last_worker_seen = time.monotonic()
            elif time.monotonic() - last_worker_seen > _EMPTY_SECONDS:
                raise TransientError(f"The Dask cluster has lost all its workers. {_RESUME}")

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

    def _common_engine(self, workers: list[str], config: AuditConfig, trainer_here: TrainerHere) -> str:
        answers = ask(self._client, trainer_here, config, workers)
        engines = {answer.engine for answer in answers.values() if isinstance(answer, Trainer)}
        for address, answer in answers.items():
            if isinstance(answer, InputError):
                raise InputError(f"On the Dask worker {address}: {answer}")
            if isinstance(answer, Trainer) and answer.fault:
                progress.warn(f"On the Dask worker {address}: {answer.fault}")
        if not engines:
            raise CstgError(
                f"No Dask worker can train: {next(iter(answers.values()))!r}. "
                "The scheduler and the workers need this release of cstg."
            )
        if len(engines) > 1:
            raise CstgError(
                f"The Dask workers would not give the same numbers: {' and '.join(sorted(engines))}. "
                "Give them the same release of cstg, and the same kind of device. `cstg doctor --dask` shows each."
            )
        return engines.pop()


def _has_gpu(worker: dict[str, Any]) -> bool:
    return worker["resources"].get("GPU", 0) >= 1


def _call(function: Callable[..., B], config: AuditConfig, arguments: tuple[Any, ...], worker: Workers) -> B:
    return function(worker.dataset, config, *arguments)


async def _in_thread(function: Callable[[A], B], argument: A) -> B:
    # Loading torch or compiling on the worker's event loop would stop its heartbeat.
    return await asyncio.to_thread(function, argument)

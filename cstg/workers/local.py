"""This process as the place where training runs."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self, TypeVar

from cstg.config import AuditConfig
from cstg.data import Dataset
from cstg.workers.pacing import paced
from cstg.workers.threads import usable_cores

A = TypeVar("A")
B = TypeVar("B")

_LARGEST_CPU_BATCH = 24  # so many fits at most are lost in a crash, for each worker


class Trainer(NamedTuple):
    """What trains in one process: the `engine`, its `build`, and the `fault` that keeps it from a faster one."""

    engine: str
    build: str = ""
    fault: str = ""


class Workers:
    """Trains here. Batches run one after another, because each uses every core or the whole GPU."""

    slots = 1  # batches that can train at once

    def __init__(self, dataset: Dataset, config: AuditConfig, engine: str) -> None:
        self.dataset, self.config, self.engine = dataset, config, engine

    def call(self, function: Callable[..., B], *arguments: Any) -> B:
        """Run `function(dataset, config, *arguments)` on a worker, and wait for its result."""
        return function(self.dataset, self.config, *arguments)

    def with_config(self, config: AuditConfig, engine_name: Callable[[Dataset, AuditConfig], str]) -> Self:
        """The same workers and table under other settings. One of them is asked for its `engine_name`."""
        other = copy.copy(self)
        other.config = config.model_copy(update={"threads": self.config.threads, "data": self.config.data})
        other.engine = other.call(engine_name)
        return other

    def map(self, step: Callable[[A], B], batches: Iterable[A]) -> Iterator[B]:
        """Run `step` here for each batch, as many at once as keep the workers busy. Any may finish first."""
        return map(step, batches)

    @property
    def is_paced(self) -> bool:
        """Whether `rounds` sizes the batches as it goes, as it does on GPUs unless the user has given a size."""
        return "cuda" in self.engine and not self.config.resamples_per_task

    def rounds(self, batches: list[list[A]], fits_in: Callable[[A], int]) -> Iterable[list[list[A]]]:
        """The planned `batches` in rounds, each of which is to finish before the next is asked for."""
        if self.is_paced:
            return paced((job for batch in batches for job in batch), fits_in, self.slots)
        return [batches]

    def batch_size(self, jobs: int) -> int:
        """How many of so many `jobs` to train together."""
        # Several batches for each worker even out their speeds. A batch must be able to fill its cores.
        wanted = min(jobs / (4 * self.slots), _LARGEST_CPU_BATCH)
        cores = self.config.threads or usable_cores()
        return cores * max(1, math.ceil(wanted / cores))

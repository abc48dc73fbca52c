"""Batches for GPUs: as large as they can be, while a crash loses no more than about a minute of work."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

A = TypeVar("A")

_FIRST_FITS = 8  # in a batch, before anything is known of the speed
_SECONDS = 30  # what a batch aims at; half a minute is spare for one that is slower than the last


def paced(jobs: Iterable[A], fits_in: Callable[[A], int], slots: int) -> Iterator[list[list[A]]]:
    """Deal `jobs` into rounds, each sized by how long the caller took over the last.

    A GPU takes less time for each fit of a larger batch, so a size that is in proportion errs on the short side.

    Parameters
    ----------
    jobs : iterable
    fits_in : callable
        How many fits a job takes.
    slots : int
        How many batches can train at once.

    Yields
    ------
    list of list
        A batch of consecutive jobs for each slot.
    """
    left, size = deque(jobs), float(_FIRST_FITS)
    while left:
        size = min(size, sum(map(fits_in, left)) / slots)
        batches = [batch for _ in range(slots) if (batch := _take(left, fits_in, size))]
        start = time.monotonic()
        yield batches
        seconds = max(time.monotonic() - start, 0.001)
        size = max(sum(map(fits_in, batch)) for batch in batches) * _SECONDS / seconds


def _take(left: deque[A], fits_in: Callable[[A], int], size: float) -> list[A]:
    """Take jobs until they hold `size` fits."""
    batch, fits = [], 0
    while left and fits < size:
        fits += fits_in(left[0])
        batch.append(left.popleft())
    return batch

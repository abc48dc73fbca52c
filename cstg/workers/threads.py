"""Use every core once: our threads do the spreading, and the libraries under them keep to one each."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

A = TypeVar("A")
B = TypeVar("B")

_lock = threading.Lock()
_users = 0
_limits = ExitStack()


@cache
def usable_cores() -> int:
    """Heeds affinity and container limits."""
    return cpu_count() or os.cpu_count() or 1


@cache
def _controller(with_torch: bool) -> ThreadpoolController:
    """Finding the loaded libraries is slow, so it is done once, and once more after torch brings its own."""
    return ThreadpoolController()


@contextmanager
def serial_libraries() -> Iterator[None]:
    """This also keeps sums in one order, so that results do not depend on the number of cores.

    The limits are global, so the first of several threads sets them and the last restores them.
    """
    global _users
    torch = sys.modules.get("torch")
    with _lock:
        if not _users:
            if torch:
                _limits.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(1)
            _limits.enter_context(_controller(torch is not None).limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limits.close()


def spread(work: Callable[[A], B], items: Sequence[A], threads: int) -> list[B]:
    with serial_libraries():
        if min(threads, len(items)) <= 1:
            return [work(item) for item in items]
        pool = ThreadPoolExecutor(threads, thread_name_prefix="cstg")
        try:
            return list(pool.map(work, items))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # after Ctrl-C, start nothing more

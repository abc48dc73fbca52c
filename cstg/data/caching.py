"""Work that is done once for each dataset."""

import threading
import weakref
from collections.abc import Callable
from functools import wraps
from typing import TypeVar

from cstg.data.dataset import Dataset

T = TypeVar("T")


def once_for_each(build: Callable[[Dataset], T]) -> Callable[[Dataset], T]:
    """Keep the result for as long as its dataset lives. The result must not refer to the dataset itself."""
    known: weakref.WeakKeyDictionary[Dataset, T] = weakref.WeakKeyDictionary()
    lock = threading.Lock()

    @wraps(build)
    def built(dataset: Dataset) -> T:
        with lock:
            if dataset not in known:
                known[dataset] = build(dataset)
            return known[dataset]

    return built

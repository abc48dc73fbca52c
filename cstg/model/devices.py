"""What the engines that keep their arrays in torch share."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

# Only torch's own allocator raises OutOfMemoryError. The runtime, the driver, cuBLAS and the CPU's allocator
# come as a RuntimeError with their own words.
_OUT_OF_MEMORY = re.compile(
    r"out.of.memory|ALLOC_FAILED|MemoryAllocation|can't allocate memory", re.IGNORECASE
)


@contextmanager
def memory_errors() -> Iterator[None]:
    """Turn every way in which torch says that memory ran out into a MemoryError."""
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, torch.OutOfMemoryError) or _OUT_OF_MEMORY.search(str(error)):
            raise MemoryError(str(error)) from error
        raise


def put(array: np.ndarray, device: torch.device) -> Tensor:
    """`array` on `device`, for reading only."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about read-only arrays
        return torch.from_numpy(array).to(device)

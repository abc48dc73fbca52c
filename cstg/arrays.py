"""Code that takes NumPy's arrays on the host and torch's on a GPU alike. Indices are always NumPy's."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # of either library
Put: TypeAlias = Callable[[np.ndarray], Array]  # gives the lasting copy of an array on some device

_BLOCK_ON_A_GPU = 2**23


def namespace(array: Array) -> Any:
    """The functions for `array`, under the names of the array API standard."""
    if isinstance(array, np.ndarray):
        return np
    from array_api_compat import array_namespace  # here, since a logged model does without it

    return array_namespace(array)


def beside(array: np.ndarray, other: Array) -> Array:
    """`array` on the device of `other`."""
    if isinstance(other, np.ndarray):
        return array
    return namespace(other).asarray(array.copy(), device=other.device)


def alike(array: np.ndarray, other: Array) -> Array:
    """`array` on the device of `other`, and in its precision."""
    return namespace(other).astype(beside(array, other), other.dtype, copy=False)


def fetched(array: Array) -> np.ndarray:
    """`array` on the host."""
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def cells_at_once(array: Array, in_cache: int) -> int:
    """The size of a block of work on `array`. A processor wants it `in_cache`, and a GPU wants few large ones."""
    return in_cache if isinstance(array, np.ndarray) else _BLOCK_ON_A_GPU

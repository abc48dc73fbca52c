"""What the engines that keep their arrays in torch share."""

import re
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from cstg.model.engine import State

F = TypeVar("F", bound=Callable[..., Any])

# Only torch's own allocator raises OutOfMemoryError. The runtime, the driver, cuBLAS and the CPU's allocator
# come as a RuntimeError with their own words.
_OUT_OF_MEMORY = re.compile(r"out.of.memory|ALLOC_FAILED|MemoryAllocation|can't allocate memory", re.I)
_turn, _copying = threading.RLock(), threading.Lock()
_copies: dict[tuple[int, torch.device], Tensor] = {}


def torch_device(name: str) -> torch.device:
    """The device of this name. A bare "cuda" is torch's current one."""
    return torch.device("cuda", torch.cuda.current_device()) if name == "cuda" else torch.device(name)


@contextmanager
def using(device: torch.device) -> Iterator[None]:
    """Use `device`, and turn every way in which torch says that memory ran out into a MemoryError.

    On CUDA the threads of a process take turns, since no other work may run beside the capture of a graph.
    """
    try:
        with _turn if device.type == "cuda" else nullcontext():
            yield
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise MemoryError(str(error)) from error
        raise


def is_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))


def fault_of(device: str) -> str | None:
    """Why torch cannot add two numbers on `device`, or None if it can. A lack of memory is no fault.

    After an illegal address it never can again in this process, nor on a GPU that its build does not support.
    """
    try:
        with suppress(MemoryError), using(torch.device(device)):
            (torch.ones(1, device=device) + 1).item()
    except RuntimeError as error:
        return str(error)
    return None


def on_device(method: F) -> F:
    """Run an engine's method `using` its device."""

    @wraps(method)
    def guarded(self: "DeviceState", *arguments: Any) -> Any:
        with using(self.device):
            return method(self, *arguments)

    return cast(F, guarded)


def put(array: np.ndarray, device: torch.device) -> Tensor:
    """`array` on `device`, for reading only."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about read-only arrays
        return torch.from_numpy(array).to(device)


def shared(array: np.ndarray, device: torch.device) -> Tensor:
    """The one copy of `array` on `device`, which is kept for as long as the array lives."""
    if device.type == "cpu":
        return put(array, device)
    key = id(array), device
    with _copying:
        if key not in _copies:
            _copies[key] = put(array, device)
            weakref.finalize(array, _copies.pop, key, None)
    return _copies[key]


class DeviceState:
    """The part of an Engine that keeps the state of so many members on a device, as (M, 3, size)."""

    def __init__(self, members: int, size: int, device: str) -> None:
        self.device = torch_device(device)
        with using(self.device):
            self._state = torch.zeros(members, 3, size, dtype=torch.float32, device=self.device)

    @on_device
    def load(self, state: State) -> None:
        self._state.copy_(torch.from_numpy(np.stack([state.params, state.first, state.second], axis=1)))

    @on_device
    def state(self) -> State:
        return State(*self._state.cpu().numpy().swapaxes(0, 1).copy())

    @on_device
    def params(self) -> np.ndarray:
        return self._state[:, 0].cpu().numpy().copy()

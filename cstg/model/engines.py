"""Which engine trains on a device, and how many members at once. Only the engines that need torch import it."""

import ctypes
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from cstg import native
from cstg.arrays import Put
from cstg.errors import CstgError, InputError
from cstg.messages import progress
from cstg.model.engine import Engine
from cstg.model.fused import FusedEngine
from cstg.model.launch import KernelEngine, scratch_for
from cstg.model.layout import Architecture
from cstg.model.schedule import Schedule

_FUSED_STACK = 4  # small enough to stay in cache, and to answer Ctrl-C at once
# Parameters. One block cannot keep pace with a larger network, whose products fill the device by themselves.
_LARGEST_IN_A_BLOCK = 2**16
_CUDA_13 = "A build for CUDA 13 needs driver 580 or later, and a newer GPU than the V100."
_choosing = threading.Lock()


class Choice(NamedTuple):
    """The `engine` for a device, its `name` in an audit's record, and the `reason` for it.

    Two `build`s of one engine round differently. `fallback` is whether a faster engine has failed.
    """

    engine: type[Engine]
    name: str
    build: str
    reason: str
    fallback: bool = False


def resolve_device(name: str) -> str:
    """The torch device for the setting `device`. InputError says if there is no such GPU."""
    if name == "cpu" or (name == "auto" and not has_cuda_driver()):
        return "cpu"
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name == "auto":
        return "cuda" if count else "cpu"
    if int(name.partition(":")[2] or 0) >= count:
        raise InputError(
            f'The device is "{name}", but torch {torch.__version__} finds {count} CUDA devices here. '
            f"Use --device cpu, or a host with a GPU and a CUDA build of torch. {_CUDA_13}"
        )
    return name


def has_cuda_driver() -> bool:
    """Asking torch would cost the seconds that it takes to import."""
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return True


def choose_engine(device: str) -> Choice:
    """The engine for ordinary networks on `device`. The first call compiles and checks it, and warns if that fails."""
    with _choosing:
        return _choice(device)


@cache
def _choice(device: str) -> Choice:
    if native.turned_off():
        return _batched(device, "CSTG_FUSED=0 turns the fused kernel off.")
    return _cpu_choice() if device == "cpu" else _cuda_choice(device)


def _cpu_choice() -> Choice:
    library, fault = native.compiled()
    if library is None:
        return _batched("cpu", fault, fallback=True)
    library.cstg_instructions.restype = library.cstg_compiler.restype = ctypes.c_char_p
    build = f"{library.cstg_instructions().decode()}, {library.cstg_compiler().decode()}"
    return Choice(FusedEngine, "fused-cpu", build, "The C kernel compiled for this processor.")


def _cuda_choice(device: str) -> Choice:
    from cstg.model import trial
    from cstg.model.devices import fault_of, torch_device
    from cstg.model.fused_cuda import FusedCudaEngine, kernels_on
    from cstg.model.stacked import StackedEngine

    if unusable := fault_of(device):
        raise CstgError(
            f"torch cannot compute on {device} ({native.first_line(unusable)}). If it could before, restart this "
            f"process. If not, install a build of torch for this GPU and driver. {_CUDA_13}"
        )
    try:
        difference = trial.disagreement(FusedCudaEngine, StackedEngine, device)
    except ImportError:
        cause, fix = "needs cuda-bindings", 'Install the "cuda" extra: cstg[cuda].'
    except (RuntimeError, OSError) as error:
        if fault_of(device):
            raise CstgError(
                f"The CUDA kernel failed ({native.first_line(str(error))}), and this process cannot use the GPU "
                "any more. Please report this, and restart it with CSTG_FUSED=0, which does without the kernel."
            ) from error
        cause = f"did not compile or launch ({native.first_line(str(error))})"
        fix = "Update the driver and the CUDA build of torch, or set CSTG_FUSED=0 to do without the kernel."
    else:
        if difference is None:
            reason = "The CUDA kernel compiled, and agrees with the batched engine."
            return Choice(FusedCudaEngine, "fused-cuda", kernels_on(torch_device(device)).build, reason)
        cause = f"does not agree with the batched engine ({difference})"
        fix = "Please report this. CSTG_FUSED=0 does without the kernel."
    fault = f"The CUDA kernel {cause}, so the slower batched engine trains. {fix}"
    progress.warn(fault)
    return _batched(device, fault, fallback=True)


def _batched(device: str, reason: str, fallback: bool = False) -> Choice:
    import torch

    from cstg.model.stacked import StackedEngine

    hardware = (
        torch.backends.cpu.get_cpu_capability() if device == "cpu" else torch.cuda.get_device_name(device)
    )
    name = f"torch-{device.partition(':')[0]}"
    return Choice(StackedEngine, name, f"{hardware}, torch {torch.__version__}", reason, fallback)


@contextmanager
def arrays_on(device: str) -> Iterator[Put]:
    """Take this thread's turn on `device`, and yield what puts arrays there. Its helper threads share the turn."""
    if device == "cpu":
        yield np.asarray
        return
    from cstg.model.devices import shared, torch_device, using

    place = torch_device(device)
    with using(place):
        yield partial(shared, device=place)


def engine_for(device: str, architecture: Architecture | None = None) -> type[Engine]:
    """The engine that trains an `architecture` on a `device`; without one, that for ordinary networks."""
    if device != "cpu" and architecture and architecture.size > _LARGEST_IN_A_BLOCK:
        from cstg.model.stacked import StackedEngine

        return StackedEngine
    return choose_engine(device).engine


def stack_size(
    architecture: Architecture, schedule: Schedule, rows: int, device: str, memory_mb: float
) -> int:
    """How many members to train at once, so that their weights, `rows` and activations fit in `memory_mb`."""
    engine = engine_for(device, architecture)
    if issubclass(engine, KernelEngine):
        floats = 8 * architecture.size + scratch_for(architecture, schedule.batch_size, rows).size
    else:
        outputs = sum(layer.outputs for layer in architecture.layers)
        activations = outputs + 4 * (architecture.columns + architecture.gates)
        floats = 14 * architecture.size + max(schedule.batch_size, 256) * (3 * activations + 600)
    floats += rows * (2 + architecture.outputs)  # the rows, a shuffled target and an offset
    size = max(int(memory_mb * 2**20 / (4 * floats)), 1)
    return min(size, _FUSED_STACK) if engine is FusedEngine else size

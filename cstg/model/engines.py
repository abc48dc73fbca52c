"""Which engine trains on a device, and how many members at once. Only the engines that need torch import it."""

import ctypes
import os

from cstg.errors import InputError
from cstg.model import native
from cstg.model.engine import Engine
from cstg.model.fused import FusedEngine
from cstg.model.layout import Architecture
from cstg.model.schedule import Schedule

_FUSED_STACK = 4  # small enough to stay in cache, and to answer Ctrl-C at once


def resolve_device(name: str) -> str:
    """The torch device for the setting `device`. InputError says if there is no such GPU."""
    if name == "cpu" or (name == "auto" and not _has_cuda_driver()):
        return "cpu"
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name == "auto":
        return "cuda" if count else "cpu"
    if int(name.partition(":")[2] or 0) >= count:
        raise InputError(
            f'The device is "{name}", but torch {torch.__version__} finds {count} CUDA devices here. '
            "Use --device cpu, or a host with a GPU and a CUDA build of torch."
        )
    return name


def _has_cuda_driver() -> bool:
    """Asking torch would cost the seconds that it takes to import."""
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return True


def engine_for(device: str, architecture: Architecture | None = None) -> type[Engine]:
    """The engine that trains an `architecture` on a `device`; without one, that for ordinary networks."""
    if device == "cpu" and native.library():
        return FusedEngine
    from cstg.model.stacked import StackedEngine

    return StackedEngine


def engine_name(device: str) -> str:
    """What trains on `device`, as an audit records it."""
    return "fused-cpu" if engine_for(device) is FusedEngine else f"torch-{device.partition(':')[0]}"


def stack_size(
    architecture: Architecture, schedule: Schedule, rows: int, device: str, memory_mb: float
) -> int:
    """How many members to train at once, so that their weights, `rows` and activations fit in `memory_mb`."""
    outputs = sum(layer.outputs for layer in architecture.layers)
    activations = outputs + 4 * (architecture.columns + architecture.gates)
    floats = 14 * architecture.size + 3 * max(schedule.batch_size, 256) * activations
    member_bytes = 4 * floats + 8 * rows + 2400 * schedule.batch_size
    size = max(int(memory_mb * 2**20 / member_bytes), 1)
    return min(size, _FUSED_STACK) if engine_for(device, architecture) is FusedEngine else size

"""The fused CUDA engine: one launch takes many steps of many members, each in a block of its own."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch

from cstg.model import nvidia
from cstg.model.devices import DeviceState, on_device, put, shared, using
from cstg.model.launch import KernelEngine, Launch
from cstg.model.layout import Architecture
from cstg.model.records import Member, TrainingData


class Placement(NamedTuple):
    """What a block keeps in its so many `shared_bytes`. The rest stays in the device's memory."""

    scratch: bool
    state: bool
    shared_bytes: int


def placement(scratch_size: int, size: int, most_bytes: int) -> Placement:
    """The scratch comes first, since a step goes through it many times, and through the state once."""
    if 4 * (scratch_size + 3 * size) <= most_bytes:
        return Placement(True, True, 4 * (scratch_size + 3 * size))
    if 4 * scratch_size <= most_bytes:
        return Placement(True, False, 4 * scratch_size)
    return Placement(False, False, 0)


@cache
def kernels_on(device: torch.device) -> nvidia.Kernels:
    """The kernels, compiled and loaded once for each device."""
    return nvidia.Kernels(device)


class FusedCudaEngine(DeviceState, KernelEngine):
    """The Engine that launches the CUDA build of the kernel."""

    def __init__(
        self, architecture: Architecture, table: TrainingData, members: Sequence[Member], device: str
    ) -> None:
        DeviceState.__init__(self, len(members), architecture.size, device)
        with using(self.device):
            self._kernels = kernels_on(self.device)
            KernelEngine.__init__(self, architecture, table, members, self._state.data_ptr())

    @on_device
    def _place(self, words: np.ndarray) -> tuple[object, int]:
        placed = put(words, self.device)
        return placed, placed.data_ptr()

    def _share(self, array: np.ndarray) -> int:
        return shared(array, self.device).data_ptr()

    @on_device
    def _launch(self, name: str, launch: Launch) -> np.ndarray:
        moving = launch.size if name == "cstg_run" else 0
        where = placement(launch.scratch_size, moving, self._kernels.shared_bytes)
        launch.state_on_chip = where.state
        if not where.scratch:
            scratch = self._state.new_empty(launch.active_count, launch.scratch_size)
            launch.scratch = scratch.data_ptr()
        objectives = torch.zeros(launch.active_count, dtype=torch.float64, device=self.device)
        launch.objectives = objectives.data_ptr()
        self._kernels.launch(name, launch, where.shared_bytes)
        return objectives.cpu().numpy()  # waits for the kernel, and raises if it failed

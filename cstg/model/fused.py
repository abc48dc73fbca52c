"""The CPU engine: the stack's members take their steps one after another in kernel/step.c, without the GIL."""

from collections.abc import Sequence
from ctypes import byref

import numpy as np

from cstg import native
from cstg.model.engine import State
from cstg.model.launch import KernelEngine, Launch
from cstg.model.layout import LANES, Architecture
from cstg.model.records import Member, TrainingData


class FusedEngine(KernelEngine):
    """The Engine that calls the C build of the kernel."""

    _copied_floats = 2**17  # about what a core's own cache holds

    def __init__(
        self, architecture: Architecture, table: TrainingData, members: Sequence[Member], device: str
    ) -> None:
        self._library = native.library()
        self._state = _aligned(3 * len(members) * architecture.size).reshape(len(members), 3, -1)
        super().__init__(architecture, table, members, self._state.ctypes.data)

    def load(self, state: State) -> None:
        np.stack([state.params, state.first, state.second], axis=1, out=self._state)

    def state(self) -> State:
        return State(*self._state.swapaxes(0, 1).copy())

    def params(self) -> np.ndarray:
        return self._state[:, 0].copy()

    def _place(self, words: np.ndarray) -> tuple[object, int]:
        placed = _aligned(len(words)).view(np.int32)
        placed[:] = words
        return placed, placed.ctypes.data

    def _share(self, array: np.ndarray) -> int:
        return array.ctypes.data

    def _launch(self, name: str, launch: Launch) -> np.ndarray:
        scratch, objectives = _aligned(launch.scratch_size), np.zeros(launch.active_count)
        launch.scratch, launch.objectives = scratch.ctypes.data, objectives.ctypes.data
        getattr(self._library, name)(byref(launch))
        return objectives


def _aligned(count: int) -> np.ndarray:
    """Room for so many floats, from the start of a cache line."""
    room = np.empty(count + LANES, np.float32)
    return room[-room.ctypes.data // 4 % LANES :][:count]

"""The CPU engine: the stack's members take their steps one after another in step.c, without the GIL."""

from collections.abc import Sequence
from ctypes import Structure, byref, c_double, c_float, c_int64, c_void_p

import numpy as np

from cstg.model import native
from cstg.model.engine import BETA1, BETA2, Stage, State, noise_ring
from cstg.model.layout import LOSSES, SIGMA, Architecture
from cstg.model.records import CLIP, Member, TrainingData


def _fields(pointers: str, integers: str, floats: str) -> list[tuple[str, type]]:
    """A ctypes field list, from the names of each type separated by spaces."""
    groups = (pointers, c_void_p), (integers, c_int64), (floats, c_float)
    return [(name, kind) for names, kind in groups for name in names.split()]


class _Shared(Structure):
    _fields_ = _fields(
        "layers x y contexts noise context_of",
        "layer_count trunk_layers weighted intercept graded classes table_columns context_count noise_mask loss",
        "sigma clip beta1 beta2",
    )


class _Member(Structure):
    _fields_ = _fields(
        "params first second train validation columns gate_of centre scale prices offset",
        "train_count validation_count key",
        "y_centre y_scale penalty dispersion",
    )


class FusedEngine:
    """The Engine that calls step.c. `_Shared` and `_Member` mirror its structs, field for field."""

    def __init__(
        self, architecture: Architecture, table: TrainingData, members: Sequence[Member], device: str
    ) -> None:
        library = native.library()
        assert library is not None
        self._library = library
        self._alive: list[object] = []  # C holds only the addresses
        self._state = np.zeros((3, len(members), architecture.size), np.float32)
        layers = [(x.inputs, x.outputs, x.start, x.bias_start, x.end, x.narrow) for x in architecture.layers]
        ring, mask = noise_ring(architecture.gates)
        self._shared = _Shared(
            *self._addresses(np.int64, np.array(layers)),
            *self._addresses(np.float32, table.x, table.y, table.contexts, ring),
            *self._addresses(np.int32, table.context_of),
            *(len(layers), len(architecture.context_hidden), architecture.weighted, architecture.intercept),
            *(architecture.graded, architecture.classes, table.x.shape[1], len(table.contexts), mask),
            LOSSES.index(architecture.loss),
            *(SIGMA, CLIP, BETA1, BETA2),
        )
        self._members = [
            _Member(
                *(part[i].ctypes.data for part in self._state),
                *self._addresses(np.int32, m.train, m.validation, m.inputs.columns, m.inputs.gate_of),
                *self._addresses(
                    np.float32, m.inputs.centre, m.inputs.scale, m.gate_prices(architecture.gates)
                ),
                None if m.offset is None else self._addresses(np.float32, m.offset)[0],
                *(len(m.train), len(m.validation), m.key, m.y_centre, m.y_scale, m.penalty, m.dispersion),
            )
            for i, m in enumerate(members)
        ]

    def _addresses(self, dtype: type, *arrays: np.ndarray) -> list[int]:
        held: list[np.ndarray] = [np.ascontiguousarray(array, dtype) for array in arrays]
        self._alive += held
        return [array.ctypes.data for array in held]

    def load(self, state: State) -> None:
        self._state[:] = state.params, state.first, state.second

    def state(self) -> State:
        return State(*self._state.copy())

    def params(self) -> np.ndarray:
        return self._state[0].copy()

    def run(self, active: Sequence[int], stage: Stage) -> None:
        counts = [c_int64(count) for count in (stage.first_step, len(stage.plan), stage.batch_size)]
        plan = [part.ctypes for part in (stage.plan, stage.rates, stage.decays)]
        for i in active:
            self._call("cstg_run", i, *counts, *plan, c_int64(stage.hard))

    def objective(self, active: Sequence[int], hard: bool) -> np.ndarray:
        results = [c_double() for _ in active]
        for i, result in zip(active, results, strict=True):
            self._call("cstg_objective", i, c_int64(hard), byref(result))
        return np.array([result.value for result in results])

    def _call(self, name: str, member: int, *arguments: object) -> None:
        if not getattr(self._library, name)(byref(self._shared), byref(self._members[member]), *arguments):
            raise MemoryError("There is no memory for a training step. Lower model.batch_size or the widths.")

"""What the CPU and CUDA kernels are given. The structures mirror those of kernel/records.h, field for field."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from ctypes import Structure, c_float, c_int32, c_uint64
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from cstg.model.engine import BETA1, BETA2, Stage, noise_ring
from cstg.model.layout import LOSSES, SIGMA, Architecture, padded
from cstg.model.records import CLIP, Member, TrainingData

VALIDATION_BLOCK = 64  # rows that are scored together, and make the risk sets of a survival time
_FEW_CONTEXTS = 256  # among so many, the kernels never list one twice


def _fields(addresses: str, integers: str, floats: str) -> list[tuple[str, Any]]:
    """A ctypes field list, from the names of each type separated by spaces."""
    groups = (addresses, c_uint64), (integers, c_int32), (floats, c_float)
    return [(name, kind) for names, kind in groups for name in names.split()]


class _Places(Structure):
    _fields_ = _fields(
        "",
        "row window context slot distinct repeats seen present y z x gated factor risk hazard losses costs gradient",
        "",
    )


class _Member(Structure):
    _fields_ = _fields(
        "state train validation columns gate_of x y centre scale costs offset key",
        "train_count validation_count table_columns unmoved",
        "y_centre y_scale penalty dispersion",
    )


class Launch(Structure):
    """The one argument of a kernel."""

    _fields_ = [
        *_fields(
            "layers members active context_of contexts noise plan rates decays scratch objectives",
            "active_count hard first_step steps rows gate weight intercept predictor last gates columns size "
            "graded classes loss y_columns noise_mask scratch_size state_on_chip",
            "sigma clip beta1 beta2",
        ),
        ("at", _Places),
    ]


class Scratch(NamedTuple):
    """The `size` floats in which one member takes its steps."""

    places: _Places
    layers: np.ndarray  # (layers, 8) int32, each a Layer of records.h
    size: int


@lru_cache(maxsize=256)
def scratch_for(architecture: Architecture, rows: int, contexts: int) -> Scratch:
    """Lay out the scratch for batches of so many `rows`, from a table with so many distinct `contexts`."""
    rows = padded(rows)
    contexts = min(rows, contexts) if contexts <= _FEW_CONTEXTS else rows
    columns, gates = padded(architecture.columns), padded(architecture.gates)
    sizes = {
        "row": rows,  # of the table
        "window": rows,  # where its noise starts in the ring
        "context": rows,  # among those of the table
        "slot": rows,  # of its context among the batch's distinct ones
        "distinct": rows,
        "repeats": rows,  # how many rows each of those has
        "seen": max(rows, _FEW_CONTEXTS),  # for finding them
        "present": rows,  # 1 for a row, and 0 for padding
        "y": 4 * rows,  # transposed
        "z": contexts * padded(architecture.context_inputs),
        "x": rows * columns,  # standardised
        "gated": rows * columns,  # and then its gradient
        "factor": rows * gates * (architecture.columns != architecture.gates),  # gate times weight, likewise
        "risk": rows,
        "hazard": rows,
        "losses": rows,
        "costs": rows,
        "gradient": architecture.size,
    }
    *starts, used = np.cumsum([0, *sizes.values()]).tolist()
    layers = []
    for layer in architecture.layers:
        height = rows if layer.role == "hidden" else contexts
        size = layer.outputs * rows if layer.narrow else height * padded(layer.outputs)
        d_out = (
            used if layer.role == "hidden" else used + size
        )  # a hidden layer's takes the place of its output
        layers.append((*layer[1:], layer.bias_start, layer.end, layer.narrow, used, d_out))
        used = d_out + size
    if used >= 2**31:
        raise MemoryError("There is no memory for a training step. Lower model.batch_size or the widths.")
    return Scratch(_Places(**dict(zip(sizes, starts, strict=True))), np.array(layers, np.int32), used)


class KernelEngine(ABC):
    """The part of an Engine that is the same wherever the kernel runs. The state is (M, 3, size) at `address`."""

    _copied_floats = (
        0  # up to which a member reads its columns from a copy of its own, where they lie together
    )

    def __init__(
        self, architecture: Architecture, table: TrainingData, members: Sequence[Member], address: int
    ) -> None:
        self._architecture, self._contexts = architecture, len(table.contexts)
        self._table = table  # the kernel holds only addresses
        ring, noise_mask = noise_ring(architecture.gates)
        self._constants, (noise,) = self._pack([ring])
        self._arrays, records = self._describe(members, address)
        self._records, (records_address,) = self._pack([records])
        roles: list[str] = [layer.role for layer in architecture.layers]
        heads = {role: roles.index(role) if role in roles else -1 for role in ("gate", "weight", "intercept")}
        self._common = Launch(
            members=records_address,
            context_of=self._share(table.context_of),
            contexts=self._share(table.contexts),
            noise=noise,
            **heads,
            predictor=max(heads.values()) + 1,
            last=len(roles) - 1,
            gates=architecture.gates,
            columns=architecture.columns,
            size=architecture.size,
            graded=architecture.graded,
            classes=architecture.classes,
            loss=LOSSES.index(architecture.loss),
            y_columns=table.y.size // len(table.y),
            noise_mask=noise_mask,
            sigma=SIGMA,
            clip=CLIP,
            beta1=BETA1,
            beta2=BETA2,
        )

    @abstractmethod
    def _place(self, words: np.ndarray) -> tuple[object, int]:
        """Copy int32 `words` to where the kernel can read them: their owner there, and their address."""

    @abstractmethod
    def _share(self, array: np.ndarray) -> int:
        """The address of one of the table's arrays, of which all engines use one copy."""

    @abstractmethod
    def _launch(self, name: str, launch: Launch) -> np.ndarray:
        """Give `launch` its scratch and room for its objectives, run the kernel to its end, and return those."""

    def run(self, active: Sequence[int], stage: Stage) -> None:
        launch = Launch.from_buffer_copy(self._common)
        launch.hard, launch.first_step, launch.steps = stage.hard, stage.first_step, len(stage.plan)
        parts = [np.asarray(part, np.float32) for part in (stage.plan, stage.rates, stage.decays)]
        _owner, (launch.plan, launch.rates, launch.decays) = self._pack(parts)
        self._call("cstg_run", launch, active, stage.batch_size)

    def objective(self, active: Sequence[int], hard: bool) -> np.ndarray:
        launch = Launch.from_buffer_copy(self._common)
        launch.hard = hard
        return self._call("cstg_objective", launch, active, VALIDATION_BLOCK)

    def _call(self, name: str, launch: Launch, active: Sequence[int], rows: int) -> np.ndarray:
        scratch = scratch_for(self._architecture, rows, self._contexts)
        launch.active_count, launch.rows = len(active), rows
        launch.at, launch.scratch_size = scratch.places, scratch.size
        _owner, (launch.layers, launch.active) = self._pack([scratch.layers, np.array(active, np.int32)])
        return self._launch(name, launch)

    def _pack(self, arrays: Sequence[np.ndarray]) -> tuple[object, list[int]]:
        """Place many arrays in one transfer: their owner, and the address of each."""
        words = [array.reshape(-1).view(np.int32) for array in arrays]
        owner, address = self._place(np.concatenate(words))
        starts = np.cumsum([0, *map(len, words[:-1])])
        return owner, (address + 4 * starts).tolist()

    def _describe(self, members: Sequence[Member], state: int) -> tuple[object, np.ndarray]:
        """Place the members' arrays: their owner, and a record for each member."""
        table, arrays = self._table, _own_arrays(members, self._architecture.gates)
        records = np.zeros(len(members), np.dtype(_Member))
        records["state"] = state + 12 * self._architecture.size * np.arange(len(members))
        records["x"], records["y"] = self._share(table.x), self._share(table.y)
        for name in ("key", "y_centre", "y_scale", "penalty", "dispersion"):
            records[name] = [getattr(member, name) for member in members]
        records["train_count"] = [len(member.train) for member in members]
        records["validation_count"] = [len(member.validation) for member in members]

        columns = arrays["columns"]
        in_place = columns == np.arange(columns.shape[1])
        if len(table.x) * columns.shape[1] <= self._copied_floats:
            arrays = {"x": [table.x.take(own, axis=1) for own in columns]} | arrays
            records["table_columns"] = records["unmoved"] = columns.shape[1]
        else:
            records["table_columns"], records["unmoved"] = table.x.shape[1], in_place.cumprod(1).sum(1)

        places = [
            (name, i) for name, own in arrays.items() for i in range(len(members)) if own[i] is not None
        ]
        owner, addresses = self._pack([arrays[name][i] for name, i in places])
        for (name, i), address in zip(places, addresses, strict=True):
            records[name][i] = address
        return owner, records


def _own_arrays(members: Sequence[Member], gates: int) -> dict[str, Any]:
    """For each field of a record, every member's array or None. Padded ones come first, and so stay aligned."""

    def pad(rows: Sequence[np.ndarray], dtype: type) -> np.ndarray:
        matrix: np.ndarray = np.zeros((len(rows), padded(len(rows[0]))), dtype)
        matrix[:, : len(rows[0])] = rows
        return matrix

    def cast(name: str, dtype: type) -> list[np.ndarray | None]:
        arrays = [getattr(member, name) for member in members]
        return [None if array is None else np.ascontiguousarray(array, dtype) for array in arrays]

    columns, gate_of, centre, scale = zip(*(member.inputs for member in members), strict=True)
    return {
        "columns": pad(columns, np.int32),
        "gate_of": pad(gate_of, np.int32),
        "centre": pad(centre, np.float32),
        "scale": pad(scale, np.float32),
        "costs": pad([member.gate_costs(gates) for member in members], np.float32),
        "train": cast("train", np.int32),
        "validation": cast("validation", np.int32),
        "y": cast("y", np.float32),
        "offset": cast("offset", np.float32),
    }

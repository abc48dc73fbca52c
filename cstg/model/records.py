"""What the trainer is given."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

CLIP = 8.0  # standardised inputs are cut here, so that one wild value cannot steer a fit


@dataclass(frozen=True)
class TrainingData:
    """The one copy of the data that all members read.

    x: (n, P) float32, NaN where missing. y: (n,) float32 values or class codes; (n, 2) a count and its
    exposure; or (n, 3) a time from 0 up, its event and its stratum, where no censored time equals that of an event.
    Late entry is a fourth column.
    contexts: (U, q) float32, the distinct contexts. context_of: (n,) int32, an index into them.
    """

    x: np.ndarray
    y: np.ndarray
    contexts: np.ndarray
    context_of: np.ndarray

    def __post_init__(self) -> None:
        """The kernels read these arrays by their addresses."""
        for name, dtype in (
            ("x", np.float32),
            ("y", np.float32),
            ("contexts", np.float32),
            ("context_of", np.int32),
        ):
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name), dtype))

    @classmethod
    def of(cls, x: np.ndarray, z: np.ndarray, y: np.ndarray) -> "TrainingData":
        """From columns x (n, P), each row's encoded context z (n, q), and the target."""
        contexts, context_of = np.unique(context_input(z), axis=0, return_inverse=True)
        return cls(x, y, contexts, context_of.reshape(-1))


def context_input(z: np.ndarray) -> np.ndarray:
    """A table without context gets a constant one, which makes c-STG the global STG."""
    return np.asarray(z, np.float32) if z.shape[1] else np.ones((len(z), 1), np.float32)


class InputColumns(NamedTuple):
    """How one member reads the table. Every array is (p,), an entry for each of its columns."""

    columns: np.ndarray  # int32, the table's column
    gate_of: np.ndarray  # int32, the member's gate
    centre: np.ndarray  # float32; also what a missing value stands for
    scale: np.ndarray  # float32 multiplier; 0 for a constant or a filler column


@dataclass(frozen=True)
class Member:
    """One model of a batch. Nothing that it learns depends on the other members."""

    seed: tuple[int, ...]
    penalty: float
    train: np.ndarray  # int32 rows, with repeats
    validation: np.ndarray  # int32 rows that stop the training; may be empty
    inputs: InputColumns
    y_centre: float = 0.0
    y_scale: float = 1.0
    costs: float | np.ndarray = 1.0  # the share of the penalty that an open gate pays: one, or (gates,)
    head_start: float | np.ndarray = 0.0  # the log odds at which a gate starts, likewise
    dispersion: float = 0.0  # of a count
    offset: np.ndarray | None = None  # (n, outputs) float32, a fixed part of the linear predictor
    y: np.ndarray | None = None  # a target of its own, such as a shuffled one, in place of the table's

    @property
    def key(self) -> int:
        """The 64 bits from which its minibatches and gate noise follow."""
        return int(np.random.SeedSequence(self.seed, spawn_key=(1,)).generate_state(1, np.uint64)[0])

    def gate_costs(self, gates: int) -> np.ndarray:
        """`costs` as a float32 array of shape (gates,)."""
        return np.full(gates, self.costs, np.float32)

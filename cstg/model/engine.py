"""What the trainer asks of the code that takes its steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist
from typing import NamedTuple, Protocol

import numpy as np

from cstg.model.layout import SIGMA, Architecture, padded
from cstg.model.records import Member, TrainingData

BETA1, BETA2 = 0.9, 0.99


@dataclass(frozen=True)
class State:
    """The parameters and Adam's two moments, each (M, size) float32."""

    params: np.ndarray
    first: np.ndarray
    second: np.ndarray

    @classmethod
    def at_rest(cls, params: np.ndarray) -> "State":
        """The state in which a stage begins: these parameters, and moments of 0."""
        return cls(params, np.zeros_like(params), np.zeros_like(params))


class Stage(NamedTuple):
    """A stretch of training with one kind of gate.

    hard: gates under 0.5 are shut, and there is no noise and no penalty.
    rates, decays: (layers,) float32; each layer's share of the learning rate, and its matrix's decay.
    plan: (steps, 4) float32; for each step the learning rate, Adam's step size and epsilon with its
        bias corrections folded in, and the share of the penalty in force.
    first_step: the number of its first step within the whole training, on which the draws depend.
    """

    hard: bool
    rates: np.ndarray
    decays: np.ndarray
    plan: np.ndarray
    batch_size: int
    first_step: int = 0

    def part(self, start: int, stop: int) -> "Stage":
        """Its steps from `start` up to `stop`. Training in parts gives the same numbers as in one go."""
        return self._replace(plan=self.plan[start:stop], first_step=self.first_step + start)


class Engine(Protocol):
    """Takes the steps of `members`, on its own copy of their state. MemoryError says that they do not fit."""

    def __init__(
        self, architecture: Architecture, table: TrainingData, members: Sequence[Member], device: str
    ) -> None: ...

    def load(self, state: State) -> None:
        """Copy in the state of all members."""

    def state(self) -> State:
        """A copy of the state of all members."""

    def params(self) -> np.ndarray:
        """A copy of their parameters alone, (M, size)."""

    def run(self, active: Sequence[int], stage: Stage) -> None:
        """Take the steps of `stage` for the active members, on the minibatches of `draws`."""

    def objective(self, active: Sequence[int], hard: bool) -> np.ndarray:
        """Each active member's penalised loss on its validation rows; row i has noise window 61 i."""


def draws(keys: Sequence[int], stage: Stage) -> np.ndarray:
    """The random numbers behind the minibatches of a stage. The kernels work out the same ones as they go.

    Parameters
    ----------
    keys : sequence of int
        The members' keys.
    stage : Stage

    Returns
    -------
    ndarray of shape (steps, members, batch), uint64
        Each member's SplitMix64 sequence, in which any place can be reached without those before it.
        A draw's high half picks a training row, and its low half a window of the noise ring.
    """
    steps = stage.first_step + np.arange(len(stage.plan), dtype=np.uint64)
    places = steps[:, None, None] * stage.batch_size + np.arange(1, stage.batch_size + 1, dtype=np.uint64)
    bits: np.ndarray = np.array(keys, np.uint64)[:, None] + places * 0x9E3779B97F4A7C15
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return bits ^ (bits >> 31)


def noise_ring(gates: int) -> tuple[np.ndarray, int]:
    """Shuffled normal quantiles, and the mask that turns a draw into a window's start.

    A row's gate noise is the window of this ring at a random start. That gives each row and gate exact
    normal noise for the cost of one draw a row. The ring is a constant, so members stay independent.
    """
    size = max(4096, 1 << (gates - 1).bit_length())
    return _ring(size)[: size + padded(gates)], size - 1


@cache
def _ring(size: int) -> np.ndarray:
    """Two turns of the ring, so that no window runs off its end."""
    quantile = NormalDist().inv_cdf
    quantiles = np.array([quantile((place + 0.5) / size) for place in range(size)])
    ring = quantiles[np.argsort(np.random.PCG64(size).random_raw(size))] * SIGMA
    return np.tile(ring, 2).astype(np.float32)

"""What the trainer asks of the code that takes its steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np
import torch

from cstg.model.layout import SIGMA, Architecture, padded
from cstg.model.records import Member, TrainingData

BETA1, BETA2 = 0.9, 0.99


@dataclass(frozen=True)
class State:
    """The parameters and Adam's two moments, each (M, size)."""

    params: torch.Tensor
    first: torch.Tensor
    second: torch.Tensor


class Stage(NamedTuple):
    """A stretch of training with one kind of gate.

    hard: gates under 0.5 are shut, and there is no noise and no penalty.
    rates, decays: (layers,) float32; each layer's share of the learning rate, and its matrix's decay.
    plan: (steps, 4) float32; for each step the learning rate, Adam's step size and epsilon with its
        bias corrections folded in, and the share of the penalty in force.
    """

    hard: bool
    rates: np.ndarray
    decays: np.ndarray
    plan: np.ndarray


class Engine(Protocol):
    """A draw is a random uint64. Its high half picks a row, and its low half a window of the noise ring."""

    def __init__(
        self, architecture: Architecture, table: TrainingData, members: Sequence[Member], state: State
    ) -> None: ...

    def run(self, active: Sequence[int], draws: Sequence[np.ndarray], stage: Stage) -> None:
        """Take the steps of `stage` for the active members, each with its draws (steps, batch)."""

    def objective(self, active: Sequence[int], hard: bool) -> np.ndarray:
        """Each active member's penalised loss on its validation rows; row i has noise window 61 i."""


@cache
def noise_ring(gates: int) -> tuple[np.ndarray, int]:
    """Shuffled normal quantiles, and the mask that turns a draw into a window's start.

    A row's gate noise is the window of this ring at a random start. That gives each row and gate exact
    normal noise for the price of one draw a row. The ring is a constant, so members stay independent.
    """
    size = max(4096, 1 << (gates - 1).bit_length())
    quantiles = torch.special.ndtri((torch.arange(size, dtype=torch.float64) + 0.5) / size).numpy()
    ring = quantiles[np.argsort(np.random.PCG64(size).random_raw(size))] * SIGMA
    return np.resize(ring, size + padded(gates)).astype(np.float32), size - 1

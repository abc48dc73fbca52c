"""The one trainer. It trains many independent models as stacked weights; a single model is a batch of one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch

from cstg.model import native
from cstg.model.engine import Engine, Stage, State
from cstg.model.fused import FusedEngine
from cstg.model.layout import Architecture
from cstg.model.records import Member, TrainingData
from cstg.model.schedule import Schedule
from cstg.model.stacked import StackedEngine

CHUNK = 100  # steps between two looks at the validation rows
_DRAWS = 2**15  # made at once for a member that never looks; each return to Python holds up the other threads
PATIENCE = 0.25  # of a stage's steps without a better validation loss
_FUSED_STACK = 4  # small enough to stay in cache, and to answer Ctrl-C at once


@dataclass(frozen=True)
class Trained:
    """One member's parameters at three moments of its training, and the steps that it took."""

    params: np.ndarray  # (size,) at the end
    noisy_params: np.ndarray  # (size,) before the refit on hard gates
    earlier_params: np.ndarray  # (size,) at three quarters of the noisy stage, to judge convergence
    steps: int


def engine_for(device: str) -> type[Engine]:
    """The fused engine on a CPU with a C compiler, and otherwise the torch engine."""
    return FusedEngine if device == "cpu" and native.library() else StackedEngine


def stack_size(
    architecture: Architecture, schedule: Schedule, rows: int, device: str, memory_mb: float
) -> int:
    """How many members to train at once, so that their weights, `rows` and activations fit in `memory_mb`."""
    outputs = sum(layer.outputs for layer in architecture.layers)
    activations = outputs + 4 * (architecture.columns + architecture.gates)
    floats = 14 * architecture.size + 3 * max(schedule.batch_size, 256) * activations
    draws = max(CHUNK * schedule.batch_size, _DRAWS)
    member_bytes = 4 * floats + 8 * rows + 24 * draws
    size = max(int(memory_mb * 2**20 / member_bytes), 1)
    return min(size, _FUSED_STACK) if engine_for(device) is FusedEngine else size


def train(
    architecture: Architecture,
    table: TrainingData,
    members: Sequence[Member],
    schedule: Schedule,
    device: str = "cpu",
    engine: type[Engine] | None = None,
) -> list[Trained]:
    """Train `members` together. A batch that runs out of memory is split, and goes on.

    Parameters
    ----------
    architecture : Architecture
    table : TrainingData
    members : sequence of Member
        Each has its own rows, columns, penalty and seed.
    schedule : Schedule
    device : str
        As torch names it.
    engine : type, optional
        By default, that of `engine_for`.

    Returns
    -------
    list of Trained
        One for each member, in their order.

    References
    ----------
    Sristi et al. (2024), Contextual feature selection with conditional stochastic gates. ICML.
    """
    engine = engine or engine_for(device)
    try:
        return _Training(architecture, table, members, schedule, device, engine).run()
    except (torch.OutOfMemoryError, MemoryError):
        if len(members) == 1:
            raise
    # Outside the handler, whose traceback would keep the failed batch's tensors alive.
    halves = members[: len(members) // 2], members[len(members) // 2 :]
    return [one for half in halves for one in train(architecture, table, half, schedule, device, engine)]


class _Training:
    """One batch, taken through the stages of its schedule."""

    def __init__(
        self,
        architecture: Architecture,
        table: TrainingData,
        members: Sequence[Member],
        schedule: Schedule,
        device: str,
        engine: type[Engine],
    ) -> None:
        self.schedule = schedule
        self.stages = schedule.stages(architecture)
        self.streams = [np.random.default_rng(member.seed) for member in members]
        starts = [
            architecture.initial(rng, m.head_start) for rng, m in zip(self.streams, members, strict=True)
        ]
        params = torch.from_numpy(np.stack(starts)).to(device)
        self.state = State(params, torch.zeros_like(params), torch.zeros_like(params))
        self.engine = engine(architecture, table, members, self.state)
        self.stoppable = np.array([schedule.early_stopping and len(m.validation) > 0 for m in members])
        self.steps = np.zeros(len(members), int)
        self.earlier = params.clone()

    def run(self) -> list[Trained]:
        ends = [self._stage(stage).cpu().numpy() for stage in self.stages]
        earlier = self.earlier.cpu().numpy()
        return [
            Trained(ends[-1][i], ends[0][i], earlier[i], int(steps)) for i, steps in enumerate(self.steps)
        ]

    def _stage(self, stage: Stage) -> torch.Tensor:
        """Take a stage in chunks, and return its last parameters, or a stoppable member's best."""
        params, length = self.state.params, len(stage.plan)
        self.state.first.zero_()
        self.state.second.zero_()
        active = np.arange(len(params))
        best, best_loss, best_step = params.clone(), np.full(len(params), np.inf), np.zeros(len(params), int)
        chunk_length = CHUNK if self.stoppable.any() else max(_DRAWS // self.schedule.batch_size, 1)
        three_quarters = 0 if stage.hard else int(0.75 * length) // CHUNK * CHUNK
        boundaries = sorted({*range(0, length, chunk_length), three_quarters, length})
        for start, stop in pairwise(boundaries):
            chunk = stage._replace(plan=stage.plan[start:stop])
            shape = len(chunk.plan), self.schedule.batch_size
            if not stage.hard and start == three_quarters:
                self.earlier = params.clone()
            draws = [self.streams[i].bit_generator.random_raw(shape) for i in active]
            self.engine.run(active.tolist(), draws, chunk)
            self.steps[active] += shape[0]
            # Losses under a penalty that is still rising cannot be compared.
            warming = not stage.hard and chunk.plan[-1, 3] < 1
            if warming or not self.stoppable[active].any():
                continue
            loss = self.engine.objective(active.tolist(), stage.hard)
            better = self.stoppable[active] & (loss < best_loss[active])
            improved = active[better]
            best_loss[improved], best_step[improved] = loss[better], start
            best[improved] = params[improved]
            waited = start - best_step[active] > max(PATIENCE * length, CHUNK)
            active = active[~(waited & self.stoppable[active])]
            if not len(active):
                break
        stopped = np.flatnonzero(np.isfinite(best_loss))
        if len(stopped):
            params[stopped] = best[stopped]
        if not stage.hard and len(done := np.flatnonzero(self.steps < length)):
            self.earlier[done] = params[done]  # it stopped because it had converged
        return params.clone()

"""The one trainer. It trains many independent models as stacked weights; a single model is a batch of one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cstg.model.engine import Engine, Stage, State
from cstg.model.engines import engine_for
from cstg.model.layout import Architecture
from cstg.model.pruning import WIDE, PruningEngine
from cstg.model.records import Member, TrainingData
from cstg.model.schedule import Schedule

CHUNK = 100  # steps between two looks at the validation rows
_LONG_CHUNK = 1000  # where no member looks; each return to Python holds up the other threads
PATIENCE = 0.25  # of a stage's steps without a better validation loss


@dataclass(frozen=True)
class Trained:
    """One member's parameters at three moments of its training, and the steps that it took."""

    params: np.ndarray  # (size,) at the end
    noisy_params: np.ndarray  # (size,) before the refit on hard gates
    earlier_params: np.ndarray  # (size,) at three quarters of the noisy stage, to judge convergence
    steps: int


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
    try:
        return _Training(architecture, table, members, schedule, device, engine).run()
    except MemoryError:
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
        engine: type[Engine] | None,
    ) -> None:
        self.stages = schedule.stages(architecture)
        starts = [architecture.initial(np.random.default_rng(m.seed), m.head_start) for m in members]
        self.params = np.stack(starts)

        def build(shape: Architecture, some: Sequence[Member]) -> Engine:
            return (engine or engine_for(device, shape))(shape, table, some, device)

        is_wide = architecture.gates > WIDE
        self.engine = (
            PruningEngine(architecture, table, members, build) if is_wide else build(architecture, members)
        )
        self.stoppable = np.array([schedule.early_stopping and len(m.validation) > 0 for m in members])
        self.steps = np.zeros(len(members), int)
        self.earlier = self.params.copy()

    def run(self) -> list[Trained]:
        ends = [self._stage(stage) for stage in self.stages]
        return [
            Trained(ends[-1][i], ends[0][i], self.earlier[i], int(steps))
            for i, steps in enumerate(self.steps)
        ]

    def _stage(self, stage: Stage) -> np.ndarray:
        """Take a stage in chunks, and return its last parameters, or a stoppable member's best."""
        params, length = self.params, len(stage.plan)
        self.engine.load(State.at_rest(params))
        active = np.arange(len(params))
        best, best_loss, best_step = params.copy(), np.full(len(params), np.inf), np.zeros(len(params), int)
        chunk_length = CHUNK if self.stoppable.any() else _LONG_CHUNK
        three_quarters = 0 if stage.hard else int(0.75 * length) // CHUNK * CHUNK
        boundaries = sorted({*range(0, length, chunk_length), three_quarters, length})
        for start, stop in pairwise(boundaries):
            chunk = stage.part(start, stop)
            if not stage.hard and start == three_quarters:
                self.earlier = self.engine.params()
            self.engine.run(active.tolist(), chunk)
            self.steps[active] += stop - start
            # Losses under a penalty that is still rising cannot be compared.
            warming = not stage.hard and chunk.plan[-1, 3] < 1
            if warming or not self.stoppable[active].any():
                continue
            loss = self.engine.objective(active.tolist(), stage.hard)
            better = self.stoppable[active] & (loss < best_loss[active])
            improved = active[better]
            best_loss[improved], best_step[improved] = loss[better], start
            best[improved] = self.engine.params()[improved]
            waited = start - best_step[active] > max(PATIENCE * length, CHUNK)
            active = active[~(waited & self.stoppable[active])]
            if not len(active):
                break
        params = self.params = self.engine.params()
        stopped = np.flatnonzero(np.isfinite(best_loss))
        if len(stopped):
            params[stopped] = best[stopped]
        if not stage.hard and len(done := np.flatnonzero(self.steps < length)):
            self.earlier[done] = params[done]  # it stopped because it had converged
        return params

"""How the learning rate, the penalty and the kind of gate change over one training."""

from dataclasses import dataclass

import numpy as np

from cstg.model.engine import BETA1, BETA2, Stage
from cstg.model.layout import Architecture

EPSILON = 1e-8
# Decay on the gate and weight heads pulls contexts towards one shared answer, and keeps the sigmoid from
# saturating, where the penalty could no longer close a gate. The trunk and intercept must follow the
# context freely, or gates would open to carry it.
_DECAY = {"trunk": 0, "gate": 2, "weight": 3, "intercept": 0, "hidden": 1, "output": 1}
# Pooled, a feature's gate and weight are shared by all contexts unless the data insist.
_POOLED_DECAY = {"trunk": 4, "gate": 150, "weight": 150, "intercept": 6, "hidden": 1, "output": 8}


@dataclass(frozen=True)
class Schedule:
    """`steps` in all: noisy gates choose the features, then the last `refit` of them train on hard gates.

    The penalty rises from 0 over the first `warmup` of the steps.
    """

    steps: int
    batch_size: int = 64
    learning_rate: float = 0.01
    warmup: float = 0.1
    refit: float = 0.2
    weight_decay: float = 0.0
    early_stopping: bool = False
    pooled: bool = False

    def stages(self, architecture: Architecture) -> list[Stage]:
        """The stage on noisy gates and, unless `refit` is 0, the one on hard gates."""
        hard_steps = min(int(self.steps * self.refit), self.steps - 1)
        roles = [layer.role for layer in architecture.layers]
        by_role = _POOLED_DECAY if self.pooled else _DECAY
        decays = self.weight_decay * np.array([by_role[role] for role in roles], np.float32)
        decays = np.minimum(decays, 0.5 / self.learning_rate)  # never past half in a step

        step = np.arange(self.steps - hard_steps)
        penalty_share = np.minimum((step + 1) / max(self.warmup * self.steps, 1), 1) ** 2
        cooling = np.minimum(1, 0.2 + 0.8 * (1 - step / len(step)) / 0.3)  # to a fifth, over the last 30%
        rates = np.ones(len(roles), np.float32)
        noisy = Stage(
            False, rates, decays, _plan(self.learning_rate * cooling, penalty_share), self.batch_size
        )
        if not hard_steps:
            return [noisy]

        cooling = 1 - np.arange(hard_steps) / hard_steps
        frozen = ("trunk",) if architecture.graded else ("trunk", "gate")
        rates = np.array([role not in frozen for role in roles], np.float32)
        decays = decays * np.not_equal(roles, "gate")  # nothing now holds a shut gate against its decay
        plan = _plan(self.learning_rate * cooling, np.zeros(hard_steps))
        return [noisy, Stage(True, rates, decays, plan, self.batch_size, len(step))]


def _plan(rate: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Each step's learning rate and share of the penalty -> a Stage's plan."""
    step = np.arange(1, len(rate) + 1)
    correction = np.sqrt(1 - BETA2**step)
    columns = rate, rate * correction / (1 - BETA1**step), EPSILON * correction, share
    return np.stack(columns, axis=1).astype(np.float32)

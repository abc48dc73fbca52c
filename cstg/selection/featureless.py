"""The learner of a table that has a treatment and no feature. Every fit is the baseline, and selects nothing."""

from collections.abc import Callable, Sequence

import numpy as np

from cstg.selection.learner import Candidate, FitEffects, Learned, T
from cstg.selection.problem import Problem, Resample


class FeaturelessLearner:
    def simplest(self, problem: Problem, unexplained: float) -> Candidate:
        return Candidate()

    def challengers(self, problem: Problem, unexplained: float, choice: Candidate) -> list[Candidate]:
        return []

    def fit(
        self,
        problem: Problem,
        trials: Sequence[tuple[Candidate, Resample]],
        read: Callable[[Learned, Resample], T],
    ) -> list[T]:
        return [read(BaselineFit(resample.shuffled or problem, resample), resample) for _, resample in trials]


class BaselineFit:
    def __init__(self, problem: Problem, resample: Resample) -> None:
        self._problem, self._train = problem, problem.distinct_rows(resample)
        self.failure: str | None = None
        self.features = self.columns = np.zeros(0, np.int32)
        self.gates = self.weights = np.zeros((len(problem.reference), 0))

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self._problem.baseline(self._train, rows)

    def effects(self) -> FitEffects:
        return FitEffects(np.zeros((len(self.gates), self._problem.outcome.outputs, 0)), self.gates)

    def checks(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return {}

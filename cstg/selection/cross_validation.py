"""Candidates cross-validated on the same folds, and compared row by row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cstg.reproducibility.sample import UnitMoments
from cstg.selection.learner import Candidate, Learned, Learner
from cstg.selection.problem import Problem, Resample
from cstg.selection.scoring import mean_and_error

_FEWEST_UNITS = 40  # held out so far, for a challenger to be dropped


class _Fold(NamedTuple):
    losses: np.ndarray  # (held-out rows,)
    selected: np.ndarray  # (K, d) bool


class CrossValidation:
    """Fits candidates on `splits`, and makes no fit twice. A candidate that fails on one split never finishes."""

    def __init__(self, problem: Problem, learner: Learner, splits: Sequence[Resample]) -> None:
        self._problem, self._learner, self._splits = problem, learner, splits
        rows = np.concatenate([split.held_out for split in splits])
        self._units = problem.units.of_row[rows]
        guesses = [problem.baseline(problem.distinct_rows(split), split.held_out) for split in splits]
        self._baseline = np.concatenate(
            list(map(problem.losses, (split.held_out for split in splits), guesses))
        )
        share = self._baseline.mean() / (problem.outcome.constant_loss(problem.table.y[rows]) or 1)
        self.unexplained = float(np.clip(share, 0.01, 1))  # of the target's variance, by the context
        self._folds: dict[Candidate, list[_Fold]] = {}
        self._failed: set[Candidate] = set()

    @property
    def finished(self) -> list[Candidate]:
        return [candidate for candidate, folds in self._folds.items() if len(folds) == len(self._splits)]

    def against(self, choice: Candidate, challengers: Sequence[Candidate]) -> list[Candidate]:
        """`choice`, and then those `challengers` that never fell behind it as the folds were taken in turn."""
        running, rows = list(dict.fromkeys([choice, *challengers])), 0
        for count, split in enumerate(self._splits, 1):
            rows += len(split.held_out)
            if count < len(self._splits) and len(np.unique(self._units[:rows])) < _FEWEST_UNITS:
                continue
            running = self._advance(running, count)
            if choice in running:
                limit = self._losses(choice)[:rows].sum()
                running = [one for one in running if one == choice or self._losses(one)[:rows].sum() < limit]
        return running

    def loss(self, candidate: Candidate) -> float:
        return float(self._losses(candidate).mean())

    def beats(self, one: Candidate, other: Candidate, errors: float, negligible: float) -> bool:
        """Whether `one` gains more than so many standard `errors`, and a `negligible` share of the baseline's loss."""
        gain, error = mean_and_error(self._losses(other) - self._losses(one), self._units)
        return gain > max(errors * error, negligible * self._baseline.mean())

    def figures(self, candidate: Candidate) -> dict[str, float | None]:
        """The skill with its standard error, the mean number of features selected, and their stability."""
        gains = (self._baseline - self._losses(candidate)) / (self._baseline.mean() or 1)
        skill, error = mean_and_error(gains, self._units)
        Z, weights = np.stack([fold.selected for fold in self._folds[candidate]]), self._problem.weights
        moments = UnitMoments(Z, weights, False)
        return {
            "skill": skill,
            "skill_error": error,
            "features": float(Z.sum(2).mean(0) @ weights),
            "stability": None if moments.reason else moments.estimate,
        }

    def _losses(self, candidate: Candidate) -> np.ndarray:
        return np.concatenate([fold.losses for fold in self._folds[candidate]])

    def _advance(self, candidates: Sequence[Candidate], count: int) -> list[Candidate]:
        """Fit the first `count` splits, and return the candidates that fail on none."""
        sound = [one for one in candidates if one not in self._failed]
        wanted = [
            (one, split) for one in sound for split in self._splits[len(self._folds.get(one, ())) : count]
        ]
        folds = self._learner.fit(self._problem, wanted, self._read) if wanted else []
        for (candidate, _), fold in zip(wanted, folds, strict=True):
            if fold is None:
                self._failed.add(candidate)
            else:
                self._folds.setdefault(candidate, []).append(fold)
        return [one for one in sound if one not in self._failed]

    def _read(self, fit: Learned, split: Resample) -> _Fold | None:
        if fit.failure:
            return None
        problem = self._problem
        selected = np.zeros((len(problem.reference), problem.features), bool)
        selected[:, fit.features] = fit.gates > 0.5
        losses = problem.losses(split.held_out, fit.predict(split.held_out))
        return _Fold(losses, selected) if np.isfinite(losses).all() else None

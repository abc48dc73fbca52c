"""Cross-validation that gives up on a candidate as soon as its first folds show that it has lost."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cstg.reproducibility.sample import UnitMoments
from cstg.selection.learner import Candidate, Learned, Learner
from cstg.selection.problem import Problem, Resample
from cstg.selection.scoring import mean_and_error

_LOOKS = (0.2, 0.4, 0.6, 1.0)  # the shares of the folds after which a candidate may be dropped
_FEWEST_UNITS = 40  # held out so far, to trust a standard error
_BEHIND = 2.5  # standard errors behind the leader, at which a candidate has lost
_SHORTFALL = 1.4  # and behind the gain that a challenger should show by then


@dataclass(frozen=True)
class Trial:
    """One candidate, cross-validated."""

    candidate: Candidate
    losses: np.ndarray  # of each fold's held-out rows in turn
    features: float  # the mean number selected
    stability: float | None

    @property
    def loss(self) -> float:
        return float(self.losses.mean())

    @property
    def effort(self) -> tuple[int, int]:
        return sum(self.candidate.hidden or ()), self.candidate.steps or 0


class _Fold(NamedTuple):
    losses: np.ndarray  # (held-out rows,)
    selected: np.ndarray  # (K, d) bool


# From each candidate's losses so far, and the share of the folds that they are from, to the candidates that go on.
_Rule = Callable[[dict[Candidate, np.ndarray], float], list[Candidate]]


class Race:
    """Cross-validates candidates on `splits`, which repeat after so many `folds`. No fit is made twice.

    Every method returns the trials of the candidates that finished all splits, and none of those that failed on one.
    """

    def __init__(self, problem: Problem, learner: Learner, splits: Sequence[Resample], folds: int) -> None:
        self._problem, self._learner, self._splits = problem, learner, splits
        self.units = problem.units.of_row[np.concatenate([split.held_out for split in splits])]
        self._folds = min(folds, len(splits))
        self._made: dict[Candidate, list[_Fold | None]] = {}
        self.finished: dict[Candidate, Trial] = {}

    def run(self, candidates: Sequence[Candidate]) -> list[Trial]:
        """Take every candidate through all the splits."""
        candidates = list(self._advance(candidates, len(self._splits)))
        for candidate in candidates:
            if candidate not in self.finished:
                self.finished[candidate] = self._trial(candidate)
        return [self.finished[candidate] for candidate in candidates]

    def for_lowest(self, candidates: Sequence[Candidate], negligible: float) -> list[Trial]:
        """Drop the candidates that are far behind the leader, and by more than a `negligible` share of its loss."""

        def keeping_up(losses: dict[Candidate, np.ndarray], _: float) -> list[Candidate]:
            leader = min(losses.values(), key=np.mean)
            gaps = {candidate: self._gap(own, leader) for candidate, own in losses.items()}
            least = negligible * leader.mean()
            return [
                candidate for candidate, (gap, error) in gaps.items() if gap <= max(_BEHIND * error, least)
            ]

        return self._race(candidates, keeping_up)

    def against(self, holder: Trial, candidates: Sequence[Candidate], margin: float) -> list[Trial]:
        """Drop the candidates that are unlikely to beat `holder` by `margin` standard errors in the end."""

        def promising(losses: dict[Candidate, np.ndarray], share: float) -> list[Candidate]:
            least = margin * math.sqrt(share) - _SHORTFALL
            gains = {
                candidate: self._gap(holder.losses[: len(own)], own) for candidate, own in losses.items()
            }
            return [candidate for candidate, (gain, error) in gains.items() if gain >= least * error]

        return self._race(candidates, promising)

    def _race(self, candidates: Sequence[Candidate], rule: _Rule) -> list[Trial]:
        for look in _LOOKS:
            folds = math.ceil(look * self._folds)
            rows = sum(len(split.held_out) for split in self._splits[:folds])
            if folds < len(self._splits) and len(np.unique(self.units[:rows])) >= _FEWEST_UNITS:
                losses = self._advance(candidates, folds)
                candidates = rule(losses, folds / self._folds) if losses else []
        return self.run(candidates)

    def _gap(self, first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
        return mean_and_error(first - second, self.units[: len(first)])

    def _advance(self, candidates: Sequence[Candidate], count: int) -> dict[Candidate, np.ndarray]:
        """The losses on the first `count` splits, of the candidates that fail on none."""
        made = {candidate: self._made.setdefault(candidate, []) for candidate in candidates}
        wanted = [
            (candidate, split) for candidate, own in made.items() for split in self._splits[len(own) : count]
        ]
        if wanted:
            results = self._learner.fit(self._problem, wanted, self._read)
            for (candidate, _), result in zip(wanted, results, strict=True):
                made[candidate].append(result)
        sound = [candidate for candidate, own in made.items() if all(own)]
        return {
            candidate: np.concatenate([fold.losses for fold in self._sound(candidate)[:count]])
            for candidate in sound
        }

    def _sound(self, candidate: Candidate) -> list[_Fold]:
        return [fold for fold in self._made[candidate] if fold]

    def _read(self, fit: Learned, split: Resample) -> _Fold | None:
        if fit.failure:
            return None
        problem = self._problem
        selected = np.zeros((len(problem.reference), problem.features), bool)
        selected[:, fit.features] = fit.gates > 0.5
        losses = problem.losses(split.held_out, fit.predict(split.held_out))
        return _Fold(losses, selected) if np.isfinite(losses).all() else None

    def _trial(self, candidate: Candidate) -> Trial:
        folds, weights = self._sound(candidate), self._problem.weights
        Z = np.stack([fold.selected for fold in folds])
        sample = UnitMoments(Z, weights, False)
        losses = np.concatenate([fold.losses for fold in folds])
        return Trial(
            candidate, losses, float(Z.sum(2).mean(0) @ weights), None if sample.reason else sample.estimate
        )

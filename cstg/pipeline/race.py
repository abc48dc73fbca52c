"""Cross-validation that gives up on a recipe as soon as its first folds show that it has lost."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cstg.pipeline.learner import Learned, Learner, Recipe
from cstg.pipeline.problem import Problem, Resample
from cstg.pipeline.scoring import mean_and_error
from cstg.stats.sample import Sample

_LOOKS = (0.2, 0.4, 0.6, 1.0)  # the shares of the folds after which a recipe may be dropped
_FEWEST_UNITS = 40  # held out so far, to trust a standard error
_BEHIND = 2.5  # standard errors behind the leader, at which a recipe has lost
_SHORTFALL = 1.4  # and behind the gain that a challenger should show by then


@dataclass(frozen=True)
class Trial:
    """One recipe, cross-validated."""

    recipe: Recipe
    losses: np.ndarray  # of each fold's held-out rows in turn
    features: float  # the mean number selected
    stability: float | None

    @property
    def loss(self) -> float:
        return float(self.losses.mean())

    @property
    def effort(self) -> tuple[int, int]:
        return sum(self.recipe.hidden or ()), self.recipe.steps or 0


class _Fold(NamedTuple):
    losses: np.ndarray  # (held-out rows,)
    selected: np.ndarray  # (K, d) bool


# From each recipe's losses so far, and the share of the folds that they are from, to the recipes that go on.
_Rule = Callable[[dict[Recipe, np.ndarray], float], list[Recipe]]


class Race:
    """Cross-validates recipes on `splits`, which repeat after so many `folds`. No fit is made twice.

    Every method returns the trials of the recipes that finished all splits, and none of those that failed on one.
    """

    def __init__(self, problem: Problem, learner: Learner, splits: Sequence[Resample], folds: int) -> None:
        self._problem, self._learner, self._splits = problem, learner, splits
        self.units = problem.units.of_row[np.concatenate([split.held_out for split in splits])]
        self._folds = min(folds, len(splits))
        self._made: dict[Recipe, list[_Fold | None]] = {}
        self.finished: dict[Recipe, Trial] = {}

    def run(self, recipes: Sequence[Recipe]) -> list[Trial]:
        """Take every recipe through all the splits."""
        recipes = list(self._advance(recipes, len(self._splits)))
        for recipe in recipes:
            if recipe not in self.finished:
                self.finished[recipe] = self._trial(recipe)
        return [self.finished[recipe] for recipe in recipes]

    def for_lowest(self, recipes: Sequence[Recipe], negligible: float) -> list[Trial]:
        """Drop the recipes that are far behind the leader, and by more than a `negligible` share of its loss."""

        def keeping_up(losses: dict[Recipe, np.ndarray], _: float) -> list[Recipe]:
            leader = min(losses.values(), key=np.mean)
            gaps = {recipe: self._gap(own, leader) for recipe, own in losses.items()}
            least = negligible * leader.mean()
            return [recipe for recipe, (gap, error) in gaps.items() if gap <= max(_BEHIND * error, least)]

        return self._race(recipes, keeping_up)

    def against(self, holder: Trial, recipes: Sequence[Recipe], margin: float) -> list[Trial]:
        """Drop the recipes that are unlikely to beat `holder` by `margin` standard errors in the end."""

        def promising(losses: dict[Recipe, np.ndarray], share: float) -> list[Recipe]:
            least = margin * math.sqrt(share) - _SHORTFALL
            gains = {recipe: self._gap(holder.losses[: len(own)], own) for recipe, own in losses.items()}
            return [recipe for recipe, (gain, error) in gains.items() if gain >= least * error]

        return self._race(recipes, promising)

    def _race(self, recipes: Sequence[Recipe], rule: _Rule) -> list[Trial]:
        for look in _LOOKS:
            folds = math.ceil(look * self._folds)
            rows = sum(len(split.held_out) for split in self._splits[:folds])
            if folds < len(self._splits) and len(np.unique(self.units[:rows])) >= _FEWEST_UNITS:
                losses = self._advance(recipes, folds)
                recipes = rule(losses, folds / self._folds) if losses else []
        return self.run(recipes)

    def _gap(self, first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
        return mean_and_error(first - second, self.units[: len(first)])

    def _advance(self, recipes: Sequence[Recipe], count: int) -> dict[Recipe, np.ndarray]:
        """The losses on the first `count` splits, of the recipes that fail on none."""
        made = {recipe: self._made.setdefault(recipe, []) for recipe in recipes}
        wanted = [(recipe, split) for recipe, own in made.items() for split in self._splits[len(own) : count]]
        if wanted:
            results = self._learner.fit(self._problem, wanted, self._read)
            for (recipe, _), result in zip(wanted, results, strict=True):
                made[recipe].append(result)
        sound = [recipe for recipe, own in made.items() if all(own)]
        return {
            recipe: np.concatenate([fold.losses for fold in self._sound(recipe)[:count]]) for recipe in sound
        }

    def _sound(self, recipe: Recipe) -> list[_Fold]:
        return [fold for fold in self._made[recipe] if fold]

    def _read(self, fit: Learned, split: Resample) -> _Fold | None:
        if fit.failure:
            return None
        problem = self._problem
        selected = np.zeros((len(problem.reference), problem.features), bool)
        selected[:, fit.features] = fit.gates > 0.5
        losses = problem.losses(split.held_out, fit.predict(split.held_out))
        return _Fold(losses, selected) if np.isfinite(losses).all() else None

    def _trial(self, recipe: Recipe) -> Trial:
        folds, weights = self._sound(recipe), self._problem.weights
        Z = np.stack([fold.selected for fold in folds])
        sample = Sample(Z, weights, False)
        losses = np.concatenate([fold.losses for fold in folds])
        return Trial(
            recipe, losses, float(Z.sum(2).mean(0) @ weights), None if sample.reason else sample.estimate
        )

"""Choose a recipe by cross-validated loss and sparsity. Stability is recorded, and never consulted."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from cstg.errors import CstgError
from cstg.pipeline.learner import Learned, Learner, Recipe
from cstg.pipeline.problem import Problem, Resample
from cstg.pipeline.scoring import mean_and_error
from cstg.stats.sample import Sample
from cstg.workers.threads import serial_libraries

Scheme = Literal["bootstrap", "halves", "whole"]


@dataclass(frozen=True)
class Tuning:
    """The chosen recipe, and a point of the path for each one tried; none if there was no choice."""

    recipe: Recipe
    path: tuple[dict[str, Any], ...] = ()

    def as_dict(self) -> dict[str, Any]:
        return _plain(self.recipe) | {"path": list(self.path)}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Tuning":
        hidden = None if values["hidden"] is None else tuple(values["hidden"])
        return cls(
            Recipe(values["penalty"], hidden, values["steps"], values["pooled"]), tuple(values["path"])
        )


def _plain(recipe: Recipe) -> dict[str, Any]:
    return asdict(recipe) | {"hidden": None if recipe.hidden is None else list(recipe.hidden)}


@dataclass(frozen=True)
class _Trial:
    recipe: Recipe
    losses: np.ndarray  # of each fold's held-out rows in turn
    features: float
    stability: float | None


def choose(
    problem: Problem,
    learner: Learner,
    folds: int,
    scheme: Scheme,
    seed: tuple[int, ...],
    among: np.ndarray | None = None,
) -> Tuning:
    """Tune on the whole table, or on the units of the mask `among` alone."""
    with serial_libraries():
        splits = _splits(problem, folds, scheme, seed, among)
        rows = np.concatenate([split.held_out for split in splits])
        guesses = [problem.baseline(problem.distinct_rows(split), split.held_out) for split in splits]
        baseline = problem.losses(rows, np.concatenate(guesses))
    unexplained = baseline.mean() / (problem.targets(rows).var(0).sum() or 1)
    recipes = learner.candidates(problem, float(np.clip(unexplained, 0.01, 1)))
    if len(recipes) == 1:
        return Tuning(recipes[0])
    units = problem.units.of_row[rows]
    # A model that is fitted to predict gives up less of its score for sparsity than an audit does.
    errors = 0.25 if scheme == "whole" else 1.0
    trials = _cross_validate(problem, learner, recipes, splits)
    if not trials:
        raise CstgError(
            "Every fit made for tuning diverged or failed. Lower model.learning_rate, or check the data."
        )
    best = _pick(trials, baseline, units, errors)
    gain, error = mean_and_error(baseline - best.losses, units)
    more = learner.follow_ups(best.recipe, gain > 2 * error and best.features > 0, recipes)
    trials += _cross_validate(problem, learner, more, splits)
    best = _pick(trials, baseline, units, errors)
    path = [
        _plain(trial.recipe)
        | {
            "skill": float(1 - trial.losses.mean() / (baseline.mean() or 1)),
            "skill_error": mean_and_error((baseline - trial.losses) / (baseline.mean() or 1), units)[1],
            "features": trial.features,
            "stability": trial.stability,
            "chosen": trial is best,
        }
        for trial in trials
    ]
    return Tuning(best.recipe, tuple(path))


def _splits(
    problem: Problem, folds: int, scheme: Scheme, seed: tuple[int, ...], among: np.ndarray | None
) -> list[Resample]:
    """Training folds are resampled as the audit will resample, since a bootstrap needs a larger penalty."""
    units, rng, splits = problem.units, np.random.default_rng(seed), []
    count = len(units) if among is None else int(among.sum())
    folds = min(folds, count)
    for repeat in range(2 if len(problem.z) < 500 else 1):
        fold = units.folds(rng, folds, among)
        for k in range(folds):
            pool = (fold != k) & (fold >= 0) if count > 1 else fold >= 0
            counts = pool.astype(int)
            if scheme == "bootstrap":
                counts = units.bootstrap(rng, pool)
            elif scheme == "halves" and pool.sum() >= 8:
                counts *= units.folds(rng, 8, pool) < 5  # five eighths of four fifths
            splits.append(problem.resample(counts.astype(np.uint16), (*seed, 1 + repeat, 1 + k), fold == k))
    return splits


def _cross_validate(
    problem: Problem, learner: Learner, recipes: Sequence[Recipe], splits: Sequence[Resample]
) -> list[_Trial]:
    """Recipes that fail on any fold are left out."""

    def read(fit: Learned, split: Resample) -> tuple[np.ndarray, np.ndarray] | None:
        if fit.failure:
            return None
        selected = np.zeros((len(problem.reference), problem.features), bool)
        selected[:, fit.features] = fit.gates > 0.5
        losses = problem.losses(split.held_out, fit.predict(split.held_out))
        return (losses, selected) if np.isfinite(losses).all() else None

    results = learner.fit(problem, [(recipe, split) for recipe in recipes for split in splits], read)
    trials = []
    for place, recipe in enumerate(recipes):
        own = [one for one in results[place * len(splits) :][: len(splits)] if one is not None]
        if len(own) == len(splits):
            Z = np.stack([selected for _, selected in own])
            sample = Sample(Z, problem.weights, False)
            features = float(Z.sum(2).mean(0) @ problem.weights)
            losses = np.concatenate([losses for losses, _ in own])
            trials.append(_Trial(recipe, losses, features, None if sample.reason else sample.estimate))
    return trials


def _negligible(best: _Trial, baseline: np.ndarray) -> float:
    return float(0.005 * best.losses.mean() + 0.0005 * baseline.mean())


def _is_close(trial: _Trial, best: _Trial, baseline: np.ndarray, units: np.ndarray, errors: float) -> bool:
    gap, error = mean_and_error(trial.losses - best.losses, units)
    return gap <= max(errors * error, _negligible(best, baseline))


def _pick(trials: Sequence[_Trial], baseline: np.ndarray, units: np.ndarray, errors: float) -> _Trial:
    """Whether contexts are pooled is settled first, by loss.

    Left to sparsity, it would go to free contexts, which look sparser when each keeps its own accidents.
    """
    best = min(trials, key=lambda trial: trial.losses.mean())
    # Longer training has to earn its cost, or it would win by chance one time in three.
    short = [trial for trial in trials if trial.recipe.steps == trials[0].recipe.steps]
    rival = min(short, key=lambda trial: trial.losses.mean())
    if _is_close(rival, best, baseline, units, 1.0):
        trials, best = short, rival
    limit = best.losses.mean() + _negligible(best, baseline)
    kinds = {trial.recipe.pooled for trial in trials if trial.losses.mean() <= limit}
    picks = [
        _sparsest([t for t in trials if t.recipe.pooled == kind], baseline, units, errors) for kind in kinds
    ]
    return min(picks, key=lambda trial: trial.features - 0.3 * bool(trial.recipe.pooled))


def _sparsest(trials: Sequence[_Trial], baseline: np.ndarray, units: np.ndarray, errors: float) -> _Trial:
    """Of the recipes within `errors` standard errors of the best loss, the sparsest, then the simplest.

    Where several penalties give that sparsity, the middle one is furthest from both a lost feature and a false one.
    """
    best = min(trials, key=lambda trial: trial.losses.mean())
    close = [trial for trial in trials if _is_close(trial, best, baseline, units, errors)]
    fewest = min(trial.features for trial in close)
    sparse = [trial for trial in close if trial.features <= 1.03 * fewest + 0.1]

    def effort(trial: _Trial) -> tuple[int, int]:
        return sum(trial.recipe.hidden or ()), trial.recipe.steps or 0

    least = min(map(effort, sparse))
    plateau = sorted((t for t in sparse if effort(t) == least), key=lambda trial: trial.recipe.penalty or 0)
    return plateau[(len(plateau) - 1) // 2]

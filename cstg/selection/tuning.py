"""Tuning: start from the simplest candidate, and leave it only for one that cross-validates clearly better.

The folds do not depend on the audit's seed, so neither does the choice. Stability is recorded, and never consulted.
"""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from cstg.errors import CstgError
from cstg.selection.cross_validation import CrossValidation
from cstg.selection.learner import Candidate, Learner
from cstg.selection.problem import Problem, Resample
from cstg.workers.threads import serial_libraries

Scheme = Literal["bootstrap", "halves", "whole"]

# The standard errors by which a challenger must win. A model that is fitted to predict gives up less for simplicity.
_MARGIN, _MARGIN_TO_PREDICT = 2.0, 0.5
_NEGLIGIBLE = 0.005  # a share of the baseline's loss
_FOLD_SEED = 0, 0, 4


@dataclass(frozen=True)
class Tuning:
    """The chosen candidate, and a point of the path for each one that finished; none if there was no choice."""

    candidate: Candidate
    path: tuple[dict[str, Any], ...] = ()

    def as_dict(self) -> dict[str, Any]:
        return _plain(self.candidate) | {"path": list(self.path)}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Tuning":
        hidden = None if values["hidden"] is None else tuple(values["hidden"])
        candidate = Candidate(
            values["penalty"], hidden, values["steps"], values["pooled"], "shortlist" in values
        )
        return cls(candidate, tuple(values["path"]))


def _plain(candidate: Candidate) -> dict[str, Any]:
    """A candidate as JSON values. Only one that has a shortlist mentions it."""
    values = asdict(candidate) | {"hidden": None if candidate.hidden is None else list(candidate.hidden)}
    if not candidate.shortlist:
        del values["shortlist"]
    return values


def choose(
    problem: Problem, learner: Learner, folds: int, scheme: Scheme, among: np.ndarray | None = None
) -> Tuning:
    """Cross-validate the learner's candidates, and choose one.

    Parameters
    ----------
    problem : Problem
    learner : Learner
    folds : int
    scheme : {"bootstrap", "halves", "whole"}
        What the candidate is for: an audit's resamples, or one fit on all rows.
    among : ndarray of shape (units,), bool, optional
        The units that tuning may see. By default all.
    """
    with serial_libraries():
        trials = CrossValidation(problem, learner, _splits(problem, folds, scheme, among))
        unexplained, margin = trials.unexplained, _MARGIN_TO_PREDICT if scheme == "whole" else _MARGIN
        choice = learner.simplest(problem, unexplained)
        if set(learner.challengers(problem, unexplained, choice)) <= {choice}:
            return Tuning(choice)
        while True:
            finished = trials.against(choice, learner.challengers(problem, unexplained, choice))
            if not finished:
                raise CstgError(
                    "Every fit made for tuning diverged or failed. Lower model.learning_rate, or check the data."
                )
            best = min(finished, key=trials.loss)
            close = [one for one in finished if not trials.beats(best, one, margin, _NEGLIGIBLE)]
            simplest = min(close, key=lambda one: (one.complexity, trials.loss(one)))
            if choice in finished and trials.loss(simplest) >= trials.loss(choice):
                break
            choice = simplest
    path = [_plain(one) | trials.figures(one) | {"chosen": one == choice} for one in trials.finished]
    return Tuning(choice, tuple(path))


def _splits(problem: Problem, folds: int, scheme: Scheme, among: np.ndarray | None) -> list[Resample]:
    """Training folds are resampled as the audit will resample, since a bootstrap needs a larger penalty."""
    units, rng, splits = problem.units, np.random.default_rng(_FOLD_SEED), []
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
            splits.append(
                problem.resample(counts.astype(np.uint16), (*_FOLD_SEED, 1 + repeat, 1 + k), fold == k)
            )
    return splits

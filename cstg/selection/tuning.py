"""Choose a candidate by cross-validated loss and sparsity. Stability is recorded, and never consulted."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np

from cstg.selection.contest import Contest
from cstg.selection.learner import Candidate, Learner
from cstg.selection.problem import Problem, Resample
from cstg.selection.race import Race, Trial
from cstg.selection.scoring import mean_and_error
from cstg.selection.screening import features_kept
from cstg.selection.shortlist import affordable_t
from cstg.workers.threads import serial_libraries

Scheme = Literal["bootstrap", "halves", "whole"]
_FEW_UNITS = 100


@dataclass(frozen=True)
class Tuning:
    """The chosen candidate, and a point of the path for each one tried; none if there was no choice."""

    candidate: Candidate
    path: tuple[dict[str, Any], ...] = ()

    def as_dict(self) -> dict[str, Any]:
        return _plain(self.candidate) | {"path": list(self.path)}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Tuning":
        hidden = None if values["hidden"] is None else tuple(values["hidden"])
        candidate = Candidate(values["penalty"], hidden, values["steps"], values["pooled"])
        if values.get("shortlist"):
            candidate = replace(candidate, shortlist=True, least_t=values["least_t"])
        return cls(candidate, tuple(values["path"]))


def _plain(candidate: Candidate) -> dict[str, Any]:
    """A candidate as JSON values. Only one that has a shortlist, or is shrunk, mentions it."""
    values = asdict(candidate) | {"hidden": None if candidate.hidden is None else list(candidate.hidden)}
    if not candidate.shortlist:
        del values["shortlist"], values["least_t"]
    if not candidate.shrunk:
        del values["shrunk"]
    return values


def choose(
    problem: Problem,
    learner: Learner,
    folds: int,
    scheme: Scheme,
    seed: tuple[int, ...],
    among: np.ndarray | None = None,
    shrunk: Callable[[], list[Candidate]] = list,
) -> Tuning:
    """Cross-validate the learner's candidates, and choose one.

    Parameters
    ----------
    problem : Problem
    learner : Learner
    folds : int
    scheme : {"bootstrap", "halves", "whole"}
        What the candidate is for: an audit's resamples, or one fit on all rows.
    seed : tuple of int
    among : ndarray of shape (units,), bool, optional
        The units that tuning may see. By default all.
    shrunk : callable, optional
        Gives the candidates for many weak effects, which are tried if the others predict little.

    Returns
    -------
    Tuning
    """
    with serial_libraries():
        splits = _splits(problem, folds, scheme, seed, among)
        rows = np.concatenate([split.held_out for split in splits])
        guesses = [problem.baseline(problem.distinct_rows(split), split.held_out) for split in splits]
        baseline = np.concatenate(list(map(problem.losses, (split.held_out for split in splits), guesses)))
        unexplained = baseline.mean() / (problem.outcome.constant_loss(problem.table.y[rows]) or 1)
        candidates = learner.candidates(problem, float(np.clip(unexplained, 0.01, 1)))
        if len(candidates) == 1:
            return Tuning(candidates[0])
        seen = np.ones(len(problem.units), bool) if among is None else among
        contest = Contest(
            race=Race(problem, learner, splits, folds),
            follow_ups=learner.follow_ups,
            affordable_t=lambda: affordable_t(problem, problem.resample(seen.astype(np.uint16), seed)),
            baseline=baseline,
            # A model that is fitted to predict gives up less of its score for sparsity than an audit does.
            tolerance=0.25 if scheme == "whole" else 1.0,
            features=problem.features,
            is_thin=features_kept(problem, "auto") < problem.features and seen.sum() < _FEW_UNITS,
        )
        best = contest.or_shrunk(contest.winner(candidates), shrunk)
    return Tuning(best.candidate, tuple(_point(contest, trial, trial is best) for trial in contest.trials))


def _point(contest: Contest, trial: Trial, chosen: bool) -> dict[str, Any]:
    """A trial as an entry of the summary's path."""
    reference = contest.baseline.mean() or 1
    return _plain(trial.candidate) | {
        "skill": float(1 - trial.loss / reference),
        "skill_error": mean_and_error((contest.baseline - trial.losses) / reference, contest.race.units)[1],
        "features": trial.features,
        "stability": trial.stability,
        "chosen": chosen,
    }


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

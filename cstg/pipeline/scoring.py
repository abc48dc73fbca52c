"""Held-out scores, and whether they are clearly above the baseline's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit
from scipy.stats import rankdata

from cstg.pipeline.jobs import Fit
from cstg.pipeline.problem import Problem


def mean_and_error(values: np.ndarray, units: np.ndarray) -> tuple[float, float]:
    """The mean of `values` and its standard error, given that only `units` are independent."""
    mean, count = values.mean(), np.count_nonzero(np.bincount(units))
    spread = np.square(np.bincount(units, values - mean)).sum() * count / max(count - 1, 1)
    return float(mean), float(np.sqrt(spread) / len(values))


def score_sums(problem: Problem, rows: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    """Correct rows; for two classes also the pairs of opposite rows ranked rightly, and all such pairs."""
    if not problem.classes:
        return np.zeros(3)
    y = problem.table.y[rows]
    right = np.count_nonzero(prediction.argmax(1) == y)
    positives = np.count_nonzero(y == 1)
    ranked = rankdata(prediction[:, 1])[y == 1].sum() - positives * (positives + 1) / 2
    return np.array([right, ranked, positives * (len(y) - positives)], float)


def held_out(problem: Problem, fits: Sequence[Fit], alpha: float) -> dict[str, Any]:
    """The `prediction` object of the summary.

    Skill is the share of the baseline's squared error that the features remove. Its interval is over the
    table's rows or groups: more resamples of the same table cannot make a lucky score significant.
    """
    rows = np.concatenate([fit.arrays["held_out"] for fit in fits])
    metric = {0: "r2", 2: "roc_auc"}.get(problem.classes, "accuracy")
    result: dict[str, Any] = {"metric": metric} | dict.fromkeys(
        ("held_out", "baseline", "skill", "skill_interval")
    )
    seen, place, times = np.unique(rows, return_inverse=True, return_counts=True)
    if len(seen) < 2:
        return result
    both = np.concatenate([fit.arrays["losses"] for fit in fits], axis=1)
    losses = np.array([np.bincount(place, part) / times for part in both])  # the model's, then the baseline's
    if problem.classes:
        right, ranked, pairs = np.sum([fit.arrays["score_sums"] for fit in fits], axis=0).T
        scores = right / len(rows)
        result |= {"accuracy": float(scores[0]), "baseline_accuracy": float(scores[1])}
        if problem.classes == 2:
            scores = ranked / pairs if pairs.all() else np.full(2, 0.5)
    else:
        scores = 1 - losses.mean(1) / (problem.targets(seen).var() or 1)
    result |= {"held_out": float(scores[0]), "baseline": float(scores[1])}
    reference, units = losses[1].mean(), problem.units.of_row[seen]
    if reference > 0 and (count := len(np.unique(units))) > 1:
        skill = float(1 - losses[0].mean() / reference)
        reach = float(stdtrit(count - 1, 1 - alpha / 2))
        gain_error, ratio_error = (
            mean_and_error((losses[0] - share * losses[1]) / reference, units)[1] for share in (1, 1 - skill)
        )
        # The ratio's error suits a large skill, but only the plain difference tests a skill of 0.
        low = skill - reach * (gain_error if skill <= reach * gain_error else ratio_error)
        result |= {"skill": skill, "skill_interval": [low, min(skill + reach * ratio_error, 1.0)]}
    return result

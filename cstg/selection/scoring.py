"""Held-out scores, and whether they are clearly above the baseline's."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from cstg.record import Interval
from cstg.selection.jobs import Fit
from cstg.selection.problem import Problem
from cstg.selection.records import Prediction


def mean_and_error(values: np.ndarray, units: np.ndarray) -> tuple[float, float]:
    """The mean of `values` and its standard error, given that only `units` are independent."""
    mean, count = values.mean(), np.count_nonzero(np.bincount(units))
    spread = np.square(np.bincount(units, values - mean)).sum() * count / max(count - 1, 1)
    return float(mean), float(np.sqrt(spread) / len(values))


def mean_by_row(fits: Sequence[Fit], name: str) -> tuple[np.ndarray, np.ndarray]:
    """The n rows that some fit held out, and (2, n) the model's and the baseline's mean loss in each."""
    rows = np.concatenate([fit.arrays["held_out"] for fit in fits])
    seen, place, times = np.unique(rows, return_inverse=True, return_counts=True)
    both = np.concatenate([fit.arrays[name] for fit in fits], axis=1)
    return seen, np.array([np.bincount(place, part) / times for part in both])


def held_out(problem: Problem, fits: Sequence[Fit], alpha: float) -> Prediction:
    """Score each row by the fits that did not see it.

    Parameters
    ----------
    problem : Problem
    fits : sequence of Fit
        Fits of resamples that succeeded.
    alpha : float
        The skill's interval has level 1 - alpha. It is over the table's rows or groups: more resamples of
        the same table cannot make a lucky score significant.

    Returns
    -------
    Prediction
    """
    outcome = problem.outcome
    seen, losses = mean_by_row(fits, "losses")
    if len(seen) < 2:
        return Prediction(metric=outcome.metric)
    scored = sum(len(fit.arrays["held_out"]) for fit in fits)
    sums = np.sum([fit.arrays["score_sums"] for fit in fits], axis=0)
    if problem.raw_target is None:
        scores = outcome.scores(problem.table.y[seen], losses, sums, scored)
    else:
        # The score is of the target as the file has it. Only the skill is of a clipped or filtered one.
        scores = outcome.scores(problem.raw_target[seen], mean_by_row(fits, "raw_losses")[1], sums, scored)
    prediction = Prediction.model_validate({"metric": outcome.metric, **scores})
    units = problem.units.of_row[seen]
    if losses[1].mean() == 0 or len(np.unique(units)) < 2:
        return prediction
    skill, interval = skill_with_interval(losses[0], losses[1], units, alpha)
    return prediction.replace(skill=skill, skill_interval=interval)


def skill_with_interval(
    model: np.ndarray, baseline: np.ndarray, units: np.ndarray, alpha: float
) -> tuple[float, Interval]:
    """The share of the `baseline` losses (n,) that the `model` losses remove, and its interval over `units`."""
    reference = baseline.mean()
    skill = float(1 - model.mean() / reference)
    t = float(stdtrit(len(np.unique(units)) - 1, 1 - alpha / 2))
    _, gain_error = mean_and_error((model - baseline) / reference, units)
    _, ratio_error = mean_and_error((model - (1 - skill) * baseline) / reference, units)
    # The ratio's error suits a large skill, but only the plain difference tests a skill of 0.
    low = skill - t * (gain_error if skill <= t * gain_error else ratio_error)
    return skill, (low, min(skill + t * ratio_error, 1.0))

"""Fit a panel's linear model, score it, and measure how strongly a target follows its parts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import stdtrit

from cstg.outcomes import Outcome
from cstg.selection.records import Score
from cstg.selection.scoring import skill_with_interval
from cstg.signature.design import Column, column_name
from cstg.signature.panel import LinearModel, Rows, Summand
from cstg.stats.linear import Slopes, fit_ridge, fit_slopes
from cstg.stats.scores import jackknife_error

_ROWS_PER_FREE_COLUMN = 5
_MOST_FREE_COEFFICIENTS = 300


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """`rows` with their target `y`. Rows with the same code in `units` (n,) depend on one another."""

    outcome: Outcome
    rows: Rows
    y: np.ndarray
    units: np.ndarray

    def take(self, chosen: np.ndarray) -> "LabelledRows":
        return replace(self, rows=self.rows.take(chosen), y=self.y[chosen], units=self.units[chosen])

    def narrowed(self, features: Sequence[str]) -> "LabelledRows":
        return replace(self, rows=self.rows.narrowed(set(features)))


def fit_model(sample: LabelledRows, columns: Sequence[Column]) -> LinearModel:
    """The generalised linear model of the target on `columns`."""
    outcome = sample.outcome
    target = outcome.linear_target(sample.y)
    likelihood = partial(outcome.likelihood, target.y)
    intercept, coefficients = fit_ridge(likelihood, sample.rows.means(columns), outcome.outputs)
    summands = []
    for column, row in zip(columns, coefficients * target.unit, strict=True):
        summands.append(Summand(name=column_name(column), coefficients=row.tolist(), terms=column))
    return LinearModel(intercept=(target.centre + target.unit * intercept).tolist(), summands=tuple(summands))


def score_of(
    outcome: Outcome, y: np.ndarray, units: np.ndarray, predictions: Sequence[np.ndarray], alpha: float
) -> Score:
    """Score a model against its baseline.

    Parameters
    ----------
    outcome, y, units
        As in a LabelledRows.
    predictions
        The model's and the baseline's, of rows that neither was fitted to.
    alpha
        The intervals, which are over `units`, have level 1 - alpha.
    """
    model, baseline = predictions
    value = outcome.score(y, model)
    if np.isnan(value):
        return Score(metric=outcome.metric, rows=len(y))
    score = Score(metric=outcome.metric, rows=len(y), held_out=value, baseline=outcome.score(y, baseline))
    error, df = jackknife_error(lambda kept: outcome.score(y[kept], model[kept]), units)
    if not np.isnan(error):
        reach = float(stdtrit(df, 1 - alpha / 2))
        score = score.replace(interval=outcome.score_interval(value, error, reach, len(np.unique(units))))
    losses = outcome.losses(y, model), outcome.losses(y, baseline)
    if losses[1].mean() > 0 and len(np.unique(units)) > 1:
        skill, interval = skill_with_interval(*losses, units, alpha)
        score = score.replace(skill=skill, skill_interval=interval)
    return score


def slopes_of(sample: LabelledRows, parts: np.ndarray, nuisance: np.ndarray) -> Slopes:
    """How many times each of `parts` (r, n, outputs) of a predictor the target holds, beside `nuisance` (n, m)."""
    outcome = sample.outcome
    target = outcome.linear_target(sample.y)
    likelihood = partial(outcome.likelihood, target.y)
    return fit_slopes(likelihood, parts / target.unit, nuisance, sample.units, outcome.known_dispersion)


def strengths(
    sample: LabelledRows, model: LinearModel, groups: Sequence[Sequence[str]]
) -> tuple[list[tuple[float, float] | None], int]:
    """How strongly the target follows each group of features' part of a model, given the others and the context.

    Parameters
    ----------
    sample, model
        The rows, and the model, which is not changed.
    groups
        Names of features. A product belongs to the groups of both its factors.

    Returns
    -------
    For each group, a multiple of its part and that multiple's standard error, or None if the part does not
    vary in these rows. Then the degrees of freedom.
    """
    columns, coefficients = model.columns(sample.rows), model.coefficients
    owned: dict[frozenset[int], list[int]] = {}
    for place, summand in enumerate(model.summands):
        owners = frozenset(k for k, names in enumerate(groups) if summand.features.intersection(names))
        owned.setdefault(owners, []).append(place)
    parts = {owners: columns[:, places] @ coefficients[places] for owners, places in owned.items()}
    context = columns[:, owned.get(frozenset(), [])]
    room = min(len(context) // _ROWS_PER_FREE_COLUMN, _MOST_FREE_COEFFICIENTS // sample.outcome.outputs)
    if context.shape[1] > max(room, 2):
        # Too few rows to learn the context's effect afresh, so only its size is free.
        context = parts[frozenset()][:, : max(room, 1)]
    varying = [owners for owners, part in parts.items() if owners and np.ptp(part, axis=0).any()]
    if not varying:
        return [None] * len(groups), 1
    stacked = np.array([parts[owners] for owners in varying])
    slopes = slopes_of(sample, stacked, context)
    found: list[tuple[float, float] | None] = []
    for group in range(len(groups)):
        weights = stacked.var(1).sum(1) * [group in owners for owners in varying]
        found.append(slopes.combined(weights / weights.sum()) if weights.any() else None)
    return found, slopes.df

"""Score a panel's model, and measure how strongly a target follows its parts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from cstg.data import Dataset
from cstg.glm.dependence import clusters_of
from cstg.glm.families import Family
from cstg.glm.hazards import unstratified
from cstg.glm.inference import Coefficients, infer
from cstg.glm.solver import Response
from cstg.outcomes import Outcome, outcome_of
from cstg.selection.problem import problem_of
from cstg.selection.records import Score
from cstg.selection.scoring import skill_with_interval
from cstg.signature.panel import LinearModel, Rows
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

    @classmethod
    def of(cls, dataset: Dataset) -> "LabelledRows":
        outcome = outcome_of(dataset.task, dataset.schema.target, dataset.classes)
        rows = Rows(dataset.schema, dataset.x, dataset.z, dataset.w)
        return cls(outcome, rows, dataset.y, problem_of(dataset).units.of_row)

    @property
    def family(self) -> Family:
        """The target as a panel is fitted to it. One risk score has to order the rows of all strata."""
        return self.outcome.distribution(unstratified(self.y) if self.outcome.task == "survival" else self.y)

    def take(self, chosen: np.ndarray) -> "LabelledRows":
        return replace(self, rows=self.rows.take(chosen), y=self.y[chosen], units=self.units[chosen])

    def narrowed(self, features: Sequence[str]) -> "LabelledRows":
        return replace(self, rows=self.rows.narrowed(set(features)))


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


def slopes_of(sample: LabelledRows, parts: np.ndarray, nuisance: np.ndarray) -> Coefficients:
    """How many times each of `parts` (r, n, outputs) of a predictor the target holds, beside `nuisance` (n, m)."""
    family = sample.outcome.distribution(sample.y)
    sizes = np.sqrt(parts.var(1).mean(1))
    response = Response.of(family, clusters_of(sample.units), nuisance.T)
    return infer(response, parts.transpose(0, 2, 1) / sizes[:, None, None], None).scaled(family.unit / sizes)


def strengths(
    sample: LabelledRows, model: LinearModel, groups: Sequence[Sequence[str]]
) -> tuple[list[tuple[float, float] | None], float]:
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
        found.append(slopes.contrast(weights / weights.sum()) if weights.any() else None)
    return found, slopes.df

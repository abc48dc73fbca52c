"""Generalised least squares around a linear predictor, and Newton's method on top of it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cstg.glm.dependence import Dependence
from cstg.glm.families import Family, Linearised

_TOLERANCE = 1e-3
LEAST_VARIANCE = 1e-7  # of the noise, against the target's: less is rounding


@dataclass(frozen=True, eq=False)
class Response:
    """What is to be explained. `baseline` (q, n) is in every model; `drivers` (m, n) may scale the noise."""

    family: Family
    dependence: Dependence
    baseline: np.ndarray
    drivers: np.ndarray

    def learn(self, predictor: np.ndarray) -> "Response":
        """The same, with the noise and the dependence estimated from the residuals of `predictor`."""
        family = self.family.learn(predictor, self.drivers)
        dependence = self.dependence.learn(family.linearise(predictor).residuals)
        return replace(self, family=family, dependence=dependence)


@dataclass(frozen=True, eq=False)
class Whitened:
    """The target near `predictor` as plain least squares with N = outputs * n rows, the baseline taken out."""

    target: Response
    predictor: np.ndarray

    @cached_property
    def linear(self) -> Linearised:
        return self.target.family.linearise(self.predictor)

    @property
    def dependence(self) -> Dependence:
        return self.target.dependence

    def columns(self, values: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """(m, n) columns, each acting on one of the `outputs` (m,) -> (m, N)."""
        return self.beyond_baseline(self.weighted(values, outputs))

    def weighted(self, values: np.ndarray, outputs: np.ndarray, precision: type = np.float64) -> np.ndarray:
        """As `columns`, with the baseline left in."""
        root_weights: np.ndarray = self._root_weights.astype(precision)
        probabilities = self.linear.probabilities
        if probabilities is None:
            return self.dependence.whiten(self.linear.beyond_profiled(values * root_weights))
        spread = -(values * probabilities.astype(precision)[outputs])[:, None] * root_weights
        spread[np.arange(len(values)), outputs] += values * root_weights[outputs]
        return self.dependence.whiten(spread.reshape(-1, values.shape[1])).reshape(-1, root_weights.size)

    def beyond_baseline(self, columns: np.ndarray) -> np.ndarray:
        within = (columns @ self.basis.T) @ self.basis
        return np.subtract(columns, within, out=within)

    def totals(self, scores: np.ndarray) -> np.ndarray:
        """(m, N) -> (m, units) sums over the outputs and over rows that depend on one another."""
        return self.dependence.totals(scores.reshape(len(scores), *self.predictor.shape).sum(1))

    @cached_property
    def response(self) -> np.ndarray:
        """(N,) the working response."""
        return self.beyond_baseline(self._whole_response)

    @property
    def basis(self) -> np.ndarray:
        """(rank, N) orthonormal rows that span the baseline."""
        return self._baseline[0]

    @property
    def df(self) -> int:
        outputs, rows = self.predictor.shape
        return max(self.dependence.informative_rows(rows) - len(self.basis) // outputs, 1)

    def baseline_fit(self, part: np.ndarray) -> np.ndarray:
        """The baseline's part (outputs, n) of the next linear predictor, given the features' `part`."""
        rest = self._whole_response - self._weighted_predictor(part)
        coefficients = self._baseline[1] @ (self.basis @ rest)
        return self.dependence.pooled(coefficients.reshape(len(part), -1) @ self.target.baseline)

    @cached_property
    def _root_weights(self) -> np.ndarray:
        return self.dependence.pooled(self.linear.root_weights)

    @cached_property
    def _whole_response(self) -> np.ndarray:
        residuals = self.linear.residuals * (self._root_weights / self.linear.root_weights)
        return self._weighted_predictor(self.predictor) + self.dependence.whiten(residuals).ravel()

    def _weighted_predictor(self, predictor: np.ndarray) -> np.ndarray:
        return self.weighted(predictor, np.arange(len(predictor))).sum(0)

    @cached_property
    def _baseline(self) -> tuple[np.ndarray, np.ndarray]:
        """The orthonormal basis, and the map from its coefficients to the baseline's own."""
        baseline, outputs = self.target.baseline, len(self.predictor)
        columns = self.weighted(np.tile(baseline, (outputs, 1)), np.repeat(np.arange(outputs), len(baseline)))
        strengths, directions = np.linalg.eigh(columns @ columns.T)
        kept = strengths > 1e-10 * strengths[-1]
        rotation = directions[:, kept] / np.sqrt(strengths[kept])
        return rotation.T @ columns, rotation


def fit(
    start: Whitened,
    values: np.ndarray,
    outputs: np.ndarray,
    prior: tuple[np.ndarray, np.ndarray],
    steps: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Newton's method for the baseline and some columns.

    Parameters
    ----------
    start : the problem at the first linear predictor.
    values, outputs : (m, n) columns, and (m,) the output on which each acts.
    prior : the coefficients' prior means and precisions, both (m,).
    steps : the most steps to take.

    Returns
    -------
    The linear predictor and the columns' part of it, both (outputs, n).
    """
    mean, precision = prior
    problem, family = start, start.target.family
    acts_on = outputs == np.arange(family.outputs)[:, None]
    for step in range(steps):
        columns = problem.columns(values, outputs)
        information = columns @ columns.T + np.diag(precision)
        coefficients = np.linalg.solve(information, columns @ problem.response + precision * mean)
        part = problem.dependence.pooled((acts_on * coefficients) @ values)
        change = part + problem.baseline_fit(part) - problem.predictor
        predictor = problem.predictor + change.clip(-family.largest_step, family.largest_step)
        if step == steps - 1 or np.square(change * problem.linear.root_weights).mean() < _TOLERANCE**2:
            break
        problem = Whitened(problem.target, predictor)
    return predictor, part

"""Generalised least squares around a linear predictor, and Newton's method on top of it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cstg.arrays import Array, alike, beside
from cstg.glm.dependence import Dependence
from cstg.glm.families import Family, Linearised
from cstg.glm.penalties import Penalty

_TOLERANCE = 1e-3
_MOSTLY_SHARED = 0.5  # the correlation within groups
LEAST_VARIANCE = 1e-7  # of the noise, against the target's: less is rounding


@dataclass(frozen=True, eq=False)
class Response:
    """What is to be explained. `baseline` (q, n) is in every model, and `drivers` (m, n) may scale the noise.

    `offset` is a fixed part of the linear predictor: 0, or (outputs, n).
    """

    family: Family
    dependence: Dependence
    baseline: np.ndarray
    drivers: Array
    offset: np.ndarray | float = 0.0

    @classmethod
    def of(
        cls, family: Family, dependence: Dependence | None = None, held: np.ndarray | None = None
    ) -> "Response":
        """With an intercept, and the columns `held` (q, n), in every model."""
        rows = family.start().shape[1]
        parts = [np.ones((1, rows)), family.fixed_columns(rows), *([] if held is None else [held])]
        return cls(family, dependence or Dependence(), np.vstack(parts), np.zeros((0, rows)))

    def start(self) -> "Whitened":
        """The problem at the linear predictor of a model that knows nothing."""
        has_offset = np.ndim(self.offset) > 0
        return Whitened(self, np.asarray(self.offset) if has_offset else self.family.start())

    def learn(self, predictor: np.ndarray) -> "Response":
        """The same, with the noise and the dependence estimated from the residuals of `predictor`."""
        family = self.family
        # Weighting or clipping single rows would pass what a group shares off as differences within it.
        if family.known_dispersion or self.dependence.correlation < _MOSTLY_SHARED:
            family = family.learn(predictor, self.drivers)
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

    def at(self, predictor: np.ndarray) -> "Whitened":
        """The same target near another `predictor`. The baseline's basis is kept if the weights are the same."""
        moved = Whitened(self.target, predictor)
        if self.target.family.fixed_weights:
            vars(moved)["_baseline"] = self._baseline
        return moved

    def columns(self, values: np.ndarray, outputs: np.ndarray | None) -> np.ndarray:
        """(m, n) columns, each acting on one of the `outputs` (m,) -> (m, N).

        Without `outputs`, the values are (m, outputs, n), and each acts on all.
        """
        if outputs is None:
            return self.beyond_baseline(np.array([self._weighted_predictor(part) for part in values]))
        return self.beyond_baseline(self.weighted(values, outputs))

    def weighted(self, values: Array, outputs: np.ndarray, precision: type = np.float64) -> Array:
        """As `columns`, with the baseline left in."""
        root_weights = beside(self._root_weights.astype(precision, copy=False), values)
        probabilities = self.linear.probabilities
        if probabilities is None:
            return self.dependence.whiten(self.linear.beyond_profiled(values * root_weights))
        spread = -(values * alike(probabilities, root_weights)[outputs])[:, None] * root_weights
        spread[np.arange(len(values)), outputs] += values * root_weights[outputs]
        whitened = self.dependence.whiten(spread.reshape(-1, values.shape[1]))
        return whitened.reshape(len(values), self._root_weights.size)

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

    @property
    def noise_df(self) -> int | None:
        """`df`, or None if the family fixes the noise variance."""
        return None if self.target.family.known_dispersion else self.df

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
        return (
            self._weighted_predictor(self.predictor - self.target.offset)
            + self.dependence.whiten(residuals).ravel()
        )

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


class Solution(NamedTuple):
    """The `coefficients` (m,). The columns' `part` and the `baseline`'s are (outputs, n), as the `predictor` is.

    With the offset they sum to the predictor, unless the last step was cut short.
    """

    coefficients: np.ndarray
    part: np.ndarray
    baseline: np.ndarray
    predictor: np.ndarray


def solve(
    start: Whitened, values: np.ndarray, outputs: np.ndarray | None, penalty: Penalty, steps: int = 15
) -> Solution:
    """Fit the baseline and some columns by Newton's method. This is the only fitter of regressions.

    Parameters
    ----------
    start : the problem at the first linear predictor.
    values, outputs : the columns, as `Whitened.columns` takes them.
    penalty : of the columns' coefficients. The baseline has none.
    steps : the most steps to take.
    """
    problem, family = start, start.target.family
    for step in range(steps):
        coefficients = penalty(problem.columns(values, outputs), problem.response, problem.noise_df)
        if outputs is None:
            part = np.tensordot(coefficients, values, 1)
        else:
            part = ((outputs == np.arange(family.outputs)[:, None]) * coefficients) @ values
        part = problem.dependence.pooled(part)
        baseline = problem.baseline_fit(part)
        change = part + baseline + problem.target.offset - problem.predictor
        predictor = problem.predictor + change.clip(-family.largest_step, family.largest_step)
        settled = np.square(change * problem.linear.root_weights).mean() < _TOLERANCE**2
        if step == steps - 1 or settled or family.is_linear:
            break
        problem = problem.at(predictor)
    return Solution(coefficients, part, baseline, predictor)

"""A penalised regression on plain columns, in the target's own units."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from cstg.glm.families import Family, Logistic, Multinomial
from cstg.glm.ordinal import ProportionalOdds
from cstg.glm.penalties import Penalty, tuned_ridge
from cstg.glm.rates import Cox
from cstg.glm.solver import Response, Whitened, solve

_CYCLES = 10  # through the classes, at most
_SETTLED = 0.02  # the root mean square change in the log odds over a cycle


class LinearFit(NamedTuple):
    """An `intercept` (outputs,) and `coefficients` (m, outputs).

    Ordered levels have an intercept for each cut between them, and one column of coefficients for all.
    """

    intercept: np.ndarray
    coefficients: np.ndarray

    def predictor(self, columns: np.ndarray) -> np.ndarray:
        """(n, m) -> (n, outputs)."""
        return self.intercept + columns @ self.coefficients


def regress(
    family: Family, columns: np.ndarray, penalty: Penalty = tuned_ridge, offset: np.ndarray | None = None
) -> LinearFit:
    """Fit a generalised linear model with an intercept.

    Parameters
    ----------
    family
        The target.
    columns : ndarray of shape (n, m)
        On the scale on which they are to be penalised.
    penalty
        By default a ridge, chosen by generalised cross-validation.
    offset : ndarray of shape (n, outputs), optional
        A fixed part of the linear predictor.
    """
    values = np.ascontiguousarray(columns.T, float)
    if isinstance(family, Multinomial):
        return _class_by_class(family, values, penalty, 0.0 if offset is None else offset.T)
    response = Response.of(family)
    if offset is not None:
        response = replace(response, offset=(offset.T - family.centre) / family.unit)
    solution = solve(response.start(), values, np.zeros(len(values), int), penalty)
    if isinstance(family, ProportionalOdds):
        thresholds = family.thresholds((solution.part + response.offset)[0])
        return LinearFit(-thresholds, solution.coefficients[:, None])
    # The partial likelihood leaves the intercept open, so an average row gets 0.
    intercept = -solution.part.mean() if isinstance(family, Cox) else solution.baseline.mean()
    centre = family.centre if offset is None else 0
    return LinearFit(
        np.array([centre + family.unit * intercept]), family.unit * solution.coefficients[:, None]
    )


def _class_by_class(
    family: Multinomial, values: np.ndarray, penalty: Penalty, offset: np.ndarray | float
) -> LinearFit:
    """Each class in turn takes a logistic step against the others (Friedman, Hastie and Tibshirani 2010)."""
    own = np.zeros_like(family.y) if np.ndim(offset) else family.start()
    offset = np.broadcast_to(offset, own.shape)
    fitted = LinearFit(np.zeros(len(own)), np.zeros((len(values), len(own))))
    for _ in range(_CYCLES):
        before = own.copy()
        for k, indicator in enumerate(family.y):
            against = offset[[k]] - logsumexp(np.delete(own + offset, k, axis=0), axis=0)
            logistic = Logistic(indicator).weighted(np.asarray(family.weights))
            start = Whitened(replace(Response.of(logistic), offset=against), own[[k]] + against)
            solution = solve(start, values, np.zeros(len(values), int), penalty, steps=2)
            own[k] = (solution.predictor - against)[0]
            fitted.intercept[k], fitted.coefficients[:, k] = solution.baseline.mean(), solution.coefficients
        if np.square(own - before).mean() < _SETTLED**2:
            break
    return fitted

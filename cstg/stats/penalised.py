"""Ridge and lasso fits of any likelihood, by reweighted least squares around a fixed offset."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

# From a linear predictor to minus the likelihood's derivative, and the weights. All are (n, outputs).
Working = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
# From columns (n, m), a response (n,) and its weights (n,) to an intercept and m coefficients.
Solver = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[float, np.ndarray]]

_RIDGES = np.logspace(-3, 6, 19)
_LARGEST_STEP = 2.0
_TOLERANCE = 0.01
_LEAST_WEIGHT = 1e-6


class Linear(NamedTuple):
    """An `intercept` (outputs,) and `coefficients` (m, outputs)."""

    intercept: np.ndarray
    coefficients: np.ndarray

    def predictor(self, columns: np.ndarray) -> np.ndarray:
        """(n, m) -> (n, outputs)."""
        return self.intercept + columns @ self.coefficients


def fit_reweighted(
    working: Working, solve: Solver, columns: np.ndarray, start: np.ndarray, offset: np.ndarray, steps: int
) -> Linear:
    """Fit a generalised linear model.

    Parameters
    ----------
    working
        The target's likelihood.
    solve
        The penalised least-squares fit, such as `ridge`.
    columns
        (n, m).
    start
        (outputs,) the first intercept.
    offset
        (n, outputs) a fixed part of the linear predictor.
    steps
        The most steps to take. Give 1 only if the weights are constant, since a lone step is never damped.
    """
    model = Linear(start, np.zeros((columns.shape[1], len(start))))
    for _ in range(steps):
        fitted = model.predictor(columns)
        residuals, weights = working(offset + fitted)
        weights = weights.clip(_LEAST_WEIGHT)
        response = fitted + residuals / weights
        fits = [solve(columns, *output) for output in zip(response.T, weights.T, strict=True)]
        proposed = Linear(np.array([one[0] for one in fits]), np.column_stack([one[1] for one in fits]))
        change = proposed.predictor(columns) - fitted
        # Newton's method overshoots where the weights are small.
        share = _LARGEST_STEP / max(np.abs(change).max(), _LARGEST_STEP) if steps > 1 else 1.0
        model = Linear(*(old + share * (new - old) for old, new in zip(model, proposed, strict=True)))
        if np.average(np.square(change), weights=weights) < _TOLERANCE**2:
            break
    return model


def ridge(
    columns: np.ndarray, response: np.ndarray, weights: np.ndarray, *, noise: float | None = None
) -> tuple[float, np.ndarray]:
    """Weighted ridge regression, with the ridge that an estimate of the prediction error favours.

    If the `noise` variance at unit weight is known, that is Mallows' Cp, and else generalised cross-validation.
    """
    centre, mean = weights @ columns / weights.sum(), weights @ response / weights.sum()
    centred = columns - centre
    strengths, directions = np.linalg.eigh((centred.T * weights) @ centred)
    strengths, projected = strengths.clip(0), directions.T @ (centred.T @ (weights * (response - mean)))
    inverse = 1 / (strengths + weights.mean() * _RIDGES[:, None])
    explained = (2 * inverse - strengths * inverse**2) @ np.square(projected)
    spent = 1.4 * inverse @ strengths  # 1.4 curbs the criteria's rare overfits (Kim and Gu 2004)
    if noise is None:
        left = weights @ np.square(response - mean) - explained
        error = left / np.square(np.maximum(len(columns) - 1 - spent, 1e-3))
    else:
        error = 2 * noise * spent - explained
    coefficients = directions @ (projected * inverse[error.argmin()])
    return float(mean - centre @ coefficients), coefficients


def fitted_predictor(working: Working, design: np.ndarray, start: np.ndarray, steps: int) -> np.ndarray:
    """(n, 1) the predictor of an all but unpenalised fit of `design` (m, n), whose rows have unit length."""
    columns = design.T * np.sqrt(design.shape[1], dtype=float)
    model = fit_reweighted(working, _faint_ridge, columns, start, np.zeros((len(columns), 1)), steps)
    return model.predictor(columns)


def _faint_ridge(columns: np.ndarray, response: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """Weighted least squares with about one more row's worth of ridge, which keeps it finite."""
    centre, mean = weights @ columns / weights.sum(), weights @ response / weights.sum()
    weighted = (columns - centre).T * weights
    gram = weighted @ (columns - centre) + max(weights.mean(), 1) * np.eye(len(centre))
    coefficients = np.linalg.solve(gram, weighted @ response)
    return float(mean - centre @ coefficients), coefficients

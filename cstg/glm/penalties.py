"""The penalties of a regression. Each solves one least-squares step of the fitter.

A step gets whitened `columns` (m, N) and a `response` (N,), both with the baseline taken out, and the residual
degrees of freedom `df` before any column. That is None where the family fixes the noise variance at 1.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Penalty = Callable[[np.ndarray, np.ndarray, int | None], np.ndarray]

_RIDGES = np.logspace(-3, 6, 19)
DF_INFLATION = 1.4  # curbs the rare overfits of generalised cross-validation (Kim and Gu 2004)


@dataclass(frozen=True, eq=False)
class Ridge:
    """Independent normal priors on the coefficients. `precision` and `mean` are one number, or (m,)."""

    precision: np.ndarray | float
    mean: np.ndarray | float = 0.0

    def __call__(self, columns: np.ndarray, response: np.ndarray, df: int | None) -> np.ndarray:
        information = columns @ columns.T + np.eye(len(columns)) * self.precision
        return np.linalg.solve(information, columns @ response + self.precision * self.mean)


def tuned_ridge(
    columns: np.ndarray, response: np.ndarray, df: int | None, inflation: float = DF_INFLATION
) -> np.ndarray:
    """The ridge that `ridge_by_gcv` favours."""
    products = (columns @ response)[:, None]
    return ridge_by_gcv(columns @ columns.T, products, float(response @ response), df, inflation)[:, 0]


def ridge_by_gcv(
    gram: np.ndarray, products: np.ndarray, total: float, df: int | None, inflation: float = DF_INFLATION
) -> np.ndarray:
    """Ridge regression from sums of squares, with the ridge that has the least estimated prediction error.

    The estimate is generalised cross-validation (Golub, Heath and Wahba 1979), or without `df` Mallows' Cp.

    Parameters
    ----------
    gram : ndarray of shape (m, m)
        The columns' cross-products.
    products : ndarray of shape (m, responses)
        Their products with the responses, which share one ridge.
    total : float
        The responses' sum of squares.
    df : int or None
    inflation : float
        What each degree of freedom of the fit counts for.

    Returns
    -------
    ndarray of shape (m, responses)
    """
    strengths, directions = np.linalg.eigh(gram)
    strengths, projected = strengths.clip(0), directions.T @ products
    inverse = 1 / (strengths + _RIDGES[:, None])
    explained = (2 * inverse - strengths * inverse**2) @ np.square(projected).sum(1)
    spent = inflation * inverse @ strengths
    if df is None:
        error = 2 * spent - explained
    else:
        error = np.where(spent < df, (total - explained) / np.square(np.maximum(df - spent, 1e-3)), np.inf)
    return directions @ (projected * inverse[error.argmin(), :, None])

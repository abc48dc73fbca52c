"""Least squares from sums of products: for many single columns at once, and for rows that are gone."""

import numpy as np

from cstg.glm.dependence import Dependence

_RIDGE = 1e-6  # for each row; it gives copies of one column huge errors in place of none


def least_squares(gram: np.ndarray, rows: float) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients (m,), and the inverse (m, m) of the columns' cross-products.

    `gram` (m + 1, m + 1) has the cross-products of standardised columns over so many `rows`, with the target last.
    """
    strengths, directions = np.linalg.eigh(gram[:-1, :-1].astype(float))
    inverse = (directions / (strengths.clip(0) + _RIDGE * rows)) @ directions.T
    return inverse @ gram[:-1, -1], inverse


def robust_estimate(
    gram: np.ndarray, meat: np.ndarray, noise: float, rows: float, first: int
) -> tuple[np.ndarray, np.ndarray]:
    """The `first` coefficients of `least_squares`, and the larger of their sandwich and plain covariances.

    `meat` (m, m) is the middle of the sandwich, from residuals whose mean square was `noise`.
    """
    slopes, inverse = least_squares(gram, rows)
    variance = max(gram[-1, -1] - slopes @ gram[:-1, -1], 1e-6 * rows) / max(rows - len(slopes) - 1, 1)
    robust = inverse[:first] @ meat @ inverse[:first].T * max(variance / (noise + 1e-12), 1)
    root = np.linalg.cholesky(variance * inverse[:first, :first])
    relative = np.linalg.solve(root, np.linalg.solve(root, robust).T)
    ratios, directions = np.linalg.eigh(relative)
    root = root @ directions
    return slopes[:first], (root * ratios.clip(1)) @ root.T


def marginal_slopes(x: np.ndarray, y: np.ndarray, dependence: Dependence) -> np.ndarray:
    """(2, C, p) the slopes of y (n, C) in each column of x (n, p) alone, and their errors. Both are centred."""
    sizes, clusters = np.square(x).sum(0), dependence.units(len(x))
    known = (sizes > 1e-8 * len(x)) & (clusters >= 5)
    sizes = np.where(known, sizes, 1)
    slopes, variances = np.where(known, y.T @ x / sizes, 0), []
    for target, slope in zip(y.T, slopes, strict=True):
        residuals = target[:, None] - slope * x
        meat = np.square(dependence.totals((x * residuals).T)).sum(1) * clusters / max(clusters - 1, 1)
        # The robust error is too small where few rows carry a column, so the plain one is its floor.
        variances.append(
            np.maximum(meat / sizes, np.square(residuals).mean(0)) / sizes * len(x) / (len(x) - 2)
        )
    return np.array([slopes, np.where(known, np.sqrt(variances).clip(1e-6), np.inf)])


def product_slopes(x: np.ndarray, residual: np.ndarray, dependence: Dependence) -> np.ndarray:
    """(2, q, q) the slopes of `residual` (n,) in each product of two columns of x (n, q), and their errors."""
    squares = np.square(x)
    sizes = squares.T @ squares + 1e-9
    meat = np.maximum((squares.T * residual**2) @ squares, sizes * np.mean(residual**2))
    # Rows of one unit are taken to say the same, which errs on the safe side.
    return np.array([(x.T * residual) @ x, np.sqrt(meat * len(x) / dependence.units(len(x)))]) / sizes

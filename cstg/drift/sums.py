"""Sums over rows from which regressions, with robust errors, can be had when the rows are gone."""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy import sparse

_TAIL = 0.025
_RIDGE = 1e-6  # for each row; it gives copies of one column huge errors in place of none
_DEGREES = {1: 5, 2: 3, 3: 2, 4: 2}  # of the polynomial in so many continuous contexts


class Marginals(NamedTuple):
    """Each (p,). Moments are of the values that are present, after winsorising them at `low` and `high`."""

    missing: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    kurtosis: np.ndarray
    top_share: np.ndarray
    low: np.ndarray
    high: np.ndarray


def marginals(x: np.ndarray) -> Marginals:
    """Describe the columns of x (n, p), in which NaN is missing."""
    ordered = np.sort(np.ascontiguousarray(x.T), axis=1).astype(float)
    absent = np.isnan(ordered)
    present = np.maximum(len(x) - absent.sum(1), 1)
    ordered[absent.all(1), 0] = 0
    places, every = np.arange(len(x)), np.arange(len(ordered))
    fresh = np.diff(ordered, axis=1, prepend=np.nan) != 0
    run_lengths = places + 1 - np.maximum.accumulate(places * fresh, axis=1)
    top_end, top_count = run_lengths.argmax(1), run_lengths.max(1)

    # The limits come from the other values, or those of a column that is mostly zero would be a matter of luck.
    others = present - top_count
    tail = (_TAIL * others).astype(int)
    ends = np.array([tail, others - 1 - tail]).clip(0)
    ends += top_count * (ends > top_end - top_count)
    low, high = ordered[every, np.minimum(ends, present - 1)]
    low, high = np.minimum(low, ordered[every, top_end]), np.maximum(high, ordered[every, top_end])
    low, high = low - (high - low) / 4, high + (high - low) / 4

    values = np.where(absent, 0, ordered.clip(low[:, None], high[:, None]))
    mean = values.sum(1) / present
    squares = np.where(absent, 0, np.square(values - mean[:, None]))
    variance = np.where(low < high, squares.sum(1) / present, 0)
    kurtosis = np.square(squares / np.where(variance > 0, variance, 1)[:, None]).sum(1) / present
    return Marginals(absent.mean(1), mean, np.sqrt(variance), kurtosis, top_count / present, low, high)


def context_basis(amounts: np.ndarray, others: np.ndarray) -> np.ndarray:
    """An orthonormal basis of a polynomial in `amounts` (n, a), and of the columns `others` (n, b).

    Its span does not depend on how either is centred or scaled, so it is the same for every table.
    """
    columns = [np.ones(len(amounts)), *others.T]
    for degree in range(1, _DEGREES.get(amounts.shape[1], 1) + 1):
        for factors in combinations_with_replacement(amounts.T.astype(float), degree):
            columns.append(np.prod(factors, axis=0))
    design = np.column_stack(columns)
    design /= np.linalg.norm(design, axis=0) + 1e-300
    strength, directions = np.linalg.eigh(design.T @ design)
    kept = strength > 1e-9
    return design @ (directions[:, kept] / np.sqrt(strength[kept]))


def unit_totals(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """(n, m) -> (units, m): the sums over the rows of each unit that `units` (n,) names."""
    kinds, place = np.unique(units, return_inverse=True)
    if len(kinds) == len(units):
        return values
    return sparse.csr_array((np.ones(len(units)), (place, np.arange(len(units))))) @ values


def inverse_gram(gram: np.ndarray, rows: float) -> np.ndarray:
    """Invert the cross-products (m, m) of `rows` rows of standardised terms."""
    strength, directions = np.linalg.eigh(gram.astype(float))
    return (directions / (strength.clip(0) + _RIDGE * rows)) @ directions.T


def held_out_residuals(x: np.ndarray, y: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """(n, C) residuals of y on x (n, m), each from the fit to the other `folds` (n,)."""
    x = np.column_stack([np.ones(len(x)), x])
    # A ridge of one row keeps a term that only the held-out rows have from being fitted to rounding error.
    gram, cross, residuals = x.T @ x + np.eye(x.shape[1]), x.T @ y, np.empty_like(y)
    for fold in np.unique(folds):
        own_x, own_y = x[folds == fold], y[folds == fold]
        slopes = np.linalg.solve(gram - own_x.T @ own_x, cross - own_x.T @ own_y)
        residuals[folds == fold] = own_y - own_x @ slopes
    return residuals


def marginal_slopes(x: np.ndarray, y: np.ndarray, units: np.ndarray) -> np.ndarray:
    """(2, C, p) the slopes of y (n, C) in each column of x (n, p) alone, and their errors. Both are centred."""
    sizes, clusters = np.square(x).sum(0), len(np.unique(units))
    known = (sizes > 1e-8 * len(x)) & (clusters >= 5)
    sizes = np.where(known, sizes, 1)
    slopes, variances = np.where(known, y.T @ x / sizes, 0), []
    for target, slope in zip(y.T, slopes, strict=True):
        residuals = target[:, None] - slope * x
        robust = (
            np.square(unit_totals(x * residuals, units)).sum(0) / sizes**2 * clusters / max(clusters - 1, 1)
        )
        # The robust error is too small where few rows carry a column, so the plain one is its floor.
        variances.append(np.maximum(robust, np.square(residuals).mean(0) / sizes) * len(x) / (len(x) - 2))
    return np.array([slopes, np.where(known, np.sqrt(variances).clip(1e-6), np.inf)])


def product_slopes(x: np.ndarray, residual: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(q, q) slopes of `residual` (n,) in each product of two columns of x (n, q), and their errors."""
    squares = np.square(x)
    sizes = squares.T @ squares + 1e-9
    slopes = (x.T * residual) @ x / sizes
    robust = (squares.T * residual**2) @ squares
    plain = sizes * np.mean(residual**2)
    # Rows of one unit are taken to say the same, which errs on the safe side.
    rows_per_unit = len(units) / len(np.unique(units))
    return slopes, np.sqrt(np.maximum(robust, plain) * rows_per_unit) / sizes

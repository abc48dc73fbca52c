"""Linear splines."""

import numpy as np


def quantile_splines(values: np.ndarray, count: int) -> np.ndarray:
    """(at most count, n) linear splines that sum to 1, with knots at quantiles of `values` (n,)."""
    knots = np.unique(values)
    if len(knots) > count:
        knots = np.unique(np.quantile(values, np.linspace(0, 1, count)))
    return spline_basis(values, knots)


def spline_basis(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """(len(knots), n) linear splines that sum to 1, each with its peak at one knot."""
    return np.array([np.interp(values, knots, heights) for heights in np.eye(len(knots))])

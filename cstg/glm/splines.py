"""Linear splines, and restricted cubic ones."""

import numpy as np
from scipy.interpolate import CubicSpline


def quantile_splines(values: np.ndarray, count: int) -> np.ndarray:
    """(at most count, n) linear splines that sum to 1, with knots at quantiles of `values` (n,)."""
    knots = np.unique(values)
    if len(knots) > count:
        knots = np.unique(np.quantile(values, np.linspace(0, 1, count)))
    return spline_basis(values, knots)


def spline_basis(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """(len(knots), n) linear splines that sum to 1, each with its peak at one knot."""
    return np.array([np.interp(values, knots, heights) for heights in np.eye(len(knots))])


def cubic_knots(values: np.ndarray, count: int) -> np.ndarray:
    """At most `count` knots, at Harrell's (2015) quantiles of `values` or, if those are tied, of the distinct ones."""
    outer = 0.1 if count == 3 else 0.05 if count < 7 else 0.025
    quantiles = np.linspace(outer, 1 - outer, count)
    knots = np.unique(np.quantile(values, quantiles, method="inverted_cdf"))
    return (
        knots if len(knots) >= 3 else np.unique(np.quantile(np.unique(values), quantiles, method="nearest"))
    )


def cubic_basis(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """(len(knots), n) restricted cubic splines that sum to 1, each 1 at one knot, and straight beyond the outer."""
    spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    inside = values.clip(knots[0], knots[-1])
    return (spline(inside) + (values - inside)[:, None] * spline(inside, 1)).T

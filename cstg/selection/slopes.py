"""Whether a feature's selection differs between two separate samples of rows: two tables, or two contexts.

Resamples share their table's accidents, so a borderline feature can be selected nearly always in one
sample and seldom in another from the same source. A change in frequency therefore counts only if the data
bear it out, by slopes that differ beyond their sampling error.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

_FLIP = 0.8  # a move in frequency that is nearly total
_VISIBLE = 3.0  # standard errors; a selected feature with a weaker slope acts in some other way


class Slopes(NamedTuple):
    """Slopes of the target in a feature's columns, and their standard errors; infinite where unknown."""

    values: np.ndarray
    errors: np.ndarray


class Side(NamedTuple):
    """`nonlinear` says that the selector can have had good reason to pick a feature that has no slope."""

    frequency: float
    resamples: int
    slopes: Slopes
    nonlinear: bool


def partial_slopes(
    x: np.ndarray, y: np.ndarray, units: np.ndarray, feature_of: np.ndarray, adjust: np.ndarray
) -> Slopes:
    """(C, p) slopes of y (n, C) in each column of x (n, p), with the features `adjust` held fixed.

    A feature is never adjusted for itself. The errors allow for unequal variances and for rows of one unit.
    """
    x, y = x - x.mean(0), y - y.mean(0)
    held = np.isin(feature_of, adjust)
    values, errors = _slopes(x, y, x[:, held], units)
    for feature in adjust:
        own = feature_of == feature
        values[:, own], errors[:, own] = _slopes(x[:, own], y, x[:, held & ~own], units)
    return Slopes(values, errors)


def _slopes(x: np.ndarray, y: np.ndarray, held: np.ndarray, units: np.ndarray) -> Slopes:
    before = np.square(x).sum(0)
    if held.shape[1]:
        basis, strength, _ = np.linalg.svd(held, full_matrices=False)
        basis = basis[:, strength > 1e-6 * strength[0]]
        x, y = x - basis @ (basis.T @ x), y - basis @ (basis.T @ y)
    spread = np.square(x).sum(0)
    order = np.argsort(units, kind="stable")
    starts = np.flatnonzero(np.diff(units[order], prepend=-1))
    freedom = len(x) - held.shape[1] - 2
    known = (spread > 1e-6 * before) & (min(freedom, len(starts) - 1) >= 4)
    spread = np.where(known, spread, 1)
    values = np.where(known, y.T @ x / spread, 0)
    errors = np.empty_like(values)
    for c, slope in enumerate(values):
        residual = y[:, c, None] - slope * x
        scores = x * residual if len(starts) == len(x) else np.add.reduceat((x * residual)[order], starts)
        robust = np.square(scores).sum(0) / spread**2 * len(starts) / max(len(starts) - 1, 1)
        # The robust error is too small where few rows carry a column, so the plain one is its floor.
        errors[c] = np.sqrt(
            np.maximum(robust, np.square(residual).mean(0) / spread) * len(x) / max(freedom, 1)
        )
    return Slopes(values, np.where(known, errors, np.inf))


def slope_p_value(a: Slopes, b: Slopes) -> float:
    """The two-sided p-value for equal slopes, corrected for the feature's number of columns and classes."""
    if not a.values.size:
        return 1.0
    z = np.abs(a.values - b.values) / np.maximum(np.hypot(a.errors, b.errors), 1e-30)
    return min(float(2 * ndtr(-z.max()) * z.size), 1.0)


def differs(a: Side, b: Side, alpha: float, cells: int, looks: int = 1) -> bool:
    """`cells` counts the features among which a difference was sought, and `looks` the pairs of samples."""
    gap = abs(a.frequency - b.frequency) + 1e-9
    if gap < 0.5:
        return False
    p = slope_p_value(a.slopes, b.slopes) * looks
    # Only borderline features flip by chance, so a flip is not judged among all cells.
    return p < alpha / max(cells, 10) / 2 or (gap >= _FLIP and p < alpha / 10) or flips_without_slope(a, b)


def flips_without_slope(a: Side, b: Side) -> bool:
    """Whether a feature came or went that acts in some other way, as in an interaction or a U shape.

    Without a slope to test, only a total flip, over enough resamples, counts.
    """
    high, low = (a, b) if a.frequency >= b.frequency else (b, a)
    visible = (np.abs(high.slopes.values) > _VISIBLE * high.slopes.errors).any()
    shrunk = [(side.frequency * side.resamples + 1) / (side.resamples + 2) for side in (high, low)]
    total = high.frequency - low.frequency + 1e-9 >= 0.9 and shrunk[0] - shrunk[1] >= 0.82
    return bool(high.nonlinear and not visible and total)

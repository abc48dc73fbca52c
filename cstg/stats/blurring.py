"""Knots and quantiles that can be stored, since none of them is the value of only a few rows."""

import numpy as np
from numpy.typing import ArrayLike

FEWEST_ROWS = 5


def blurred_quantiles(values: np.ndarray, shares: ArrayLike) -> np.ndarray:
    """The quantiles of `values` (n,), blurred."""
    return blurred(np.quantile(values, np.asarray(shares, float), method="inverted_cdf"), values)


def blurred(points: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Replace each of `points` (k,) by the mean of the five `values` (n,) around it, unless five have it.

    One at an end of the values is rounded outwards instead, as the end of an axis is.
    """
    ordered, points = np.sort(values).astype(float), np.asarray(points, float)
    first, after = (np.searchsorted(ordered, points, side) for side in ("left", "right"))
    size = min(FEWEST_ROWS, len(ordered))
    starts = (first - size // 2).clip(0, len(ordered) - size)
    means = ordered[starts[:, None] + np.arange(size)].mean(1)
    step = 10.0 ** np.floor(np.log10((ordered[-1] - ordered[0]) / 4 or 1))
    choices = points, np.floor(points / step) * step, np.ceil(points / step) * step
    return np.select([after - first >= size, first == 0, after == len(ordered)], choices, means)

"""The deviance and the overdispersion of counts. `counts` and their `expected` values are both (n,)."""

import numpy as np
from scipy.special import xlogy

COUNT, EXPOSURE = range(2)  # the columns of a count target
LEAST_DISPERSION = 1e-6
_LOG_RATES = -200.0, 200.0
_ROUNDS = 8


def rates_of(predictor: np.ndarray) -> np.ndarray:
    """The rates whose logarithms are `predictor`, kept finite and above 0."""
    return np.exp(predictor.clip(*_LOG_RATES))


def mean_rate(y: np.ndarray) -> float:
    """The counts of `y` (n, 2) per unit of its exposure. No count at all is taken as half a one."""
    counts, exposure = y.sum(0, dtype=float)
    return float(max(counts, 0.5) / exposure)


def deviances(counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """(n,) each row's Poisson deviance."""
    counts, expected = counts.astype(float), np.maximum(expected, 1e-300)
    return 2 * (xlogy(counts, counts / expected) - counts + expected)


def dispersion(counts: np.ndarray, expected: np.ndarray) -> float:
    """The α of the negative binomial's variance μ + αμ², by the method of moments with efficient weights."""
    excess = np.square(counts - expected) - counts
    alpha = LEAST_DISPERSION
    for _ in range(_ROUNDS):
        weights = 1 / np.square(1 + alpha * expected)
        estimate = weights @ excess / (weights @ np.square(expected) + 1e-300)
        alpha = max(float(estimate), LEAST_DISPERSION)
    return alpha

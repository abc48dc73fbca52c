"""Generalised linear models of any target that has a likelihood."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize

# From a linear predictor (n, outputs) to minus the log likelihood and its derivative (n, outputs).
Likelihood = Callable[[np.ndarray], tuple[float, np.ndarray]]

_RIDGE = 1.0  # on a column of unit variance: about what one more row would weigh
_FAINT_RIDGE = 0.04  # keeps separable classes finite, and leaves a test all but exact
_STEP = 1e-5


@dataclass(frozen=True, eq=False)
class Slopes:
    """r estimates with their robust and their model-based covariance (r, r), on `df` degrees of freedom."""

    values: np.ndarray
    covariance: np.ndarray
    plain_covariance: np.ndarray
    df: int

    def combined(self, weights: np.ndarray) -> tuple[float, float]:
        """A weighted sum of the slopes, and the larger of its robust and its model-based standard error."""
        variance = max(weights @ self.covariance @ weights, weights @ self.plain_covariance @ weights)
        return float(weights @ self.values), float(np.sqrt(max(variance, 1e-24)))


def fit_ridge(likelihood: Likelihood, columns: np.ndarray, outputs: int) -> tuple[np.ndarray, np.ndarray]:
    """Fit `columns` (n, m) with a light ridge, and return the intercept (outputs,) and coefficients (m, outputs)."""
    design, centre, scale = _standardised(columns)
    ridge = np.append(1e-6, np.full(columns.shape[1], _RIDGE))
    fitted = _minimised(likelihood, design, ridge, np.zeros((0, len(design), outputs)))[0]
    coefficients = fitted[1:] / scale[:, None]
    return fitted[0] - centre @ coefficients, coefficients


def fit_slopes(
    likelihood: Likelihood, parts: np.ndarray, nuisance: np.ndarray, units: np.ndarray, known_dispersion: bool
) -> Slopes:
    """How many times each of some fixed parts of a linear predictor the target holds.

    Parameters
    ----------
    likelihood
        Of the target.
    parts
        (r, n, outputs), none of them constant.
    nuisance
        (n, m) columns that get free coefficients for every output, as the intercept does.
    units
        (n,) codes. Rows with one code may depend on one another.
    known_dispersion
        Whether the likelihood fixes the size of the noise.

    Returns
    -------
    The r slopes, with the sandwich covariance over units (Liang and Zeger 1986) and the model's own.
    """
    count, rows, outputs = parts.shape
    parts = parts - parts.mean(1, keepdims=True)
    sizes = np.sqrt(np.square(parts).mean((1, 2)))
    parts = parts / sizes[:, None, None]
    design = _standardised(nuisance)[0]
    ridge = np.full(design.shape[1], _FAINT_RIDGE if known_dispersion else 1e-8)
    coefficients, slopes = _minimised(likelihood, design, ridge, parts, ridge[0])
    predictor = design @ coefficients + np.tensordot(slopes, parts, 1)
    residuals = likelihood(predictor)[1]

    information = _information(likelihood, predictor, design, parts)
    inverse = np.linalg.inv(information + ridge[0] * np.eye(len(information)))[:count]
    influence = np.einsum("rno,no->nr", parts, residuals) @ inverse[:, :count].T
    on_nuisance = inverse[:, count:].reshape(count, design.shape[1], outputs)
    for slope in range(count):
        influence[:, slope] += ((design @ on_nuisance[slope]) * residuals).sum(1)
    place = np.unique(units, return_inverse=True)[1]
    totals = np.stack([np.bincount(place, column) for column in influence.T])

    groups = totals.shape[1]
    left = max(rows - int(np.linalg.matrix_rank(design)) - count, 1)
    dispersion = 1.0 if known_dispersion else float(np.square(residuals).sum() / left)
    inflation = groups / max(groups - 1, 1) * rows / left
    squares = np.outer(sizes, sizes)
    robust, plain = inflation * totals @ totals.T / squares, dispersion * inverse[:, :count] / squares
    return Slopes(slopes / sizes, robust, plain, max(min(groups - 1, left), 1))


def _standardised(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A column of ones and then the columns at unit variance, with their centres and scales."""
    centre, scale = columns.mean(0), columns.std(0)
    scale = np.where(scale > 1e-9, scale, np.inf)
    return np.column_stack([np.ones(len(columns)), (columns - centre) / scale]), centre, scale


def _minimised(
    likelihood: Likelihood, design: np.ndarray, ridge: np.ndarray, parts: np.ndarray, part_ridge: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """The penalised coefficients (m, outputs) of `design` (n, m), and slopes (r,) of `parts` (r, n, outputs)."""
    count, rows, outputs = parts.shape
    # In these coordinates the columns are orthogonal, and a few steps are enough.
    strengths, directions = np.linalg.eigh(design.T @ design + np.diag(ridge + 1e-9 * rows))
    rotation = directions / np.sqrt(strengths)

    def unpacked(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return rotation @ point[count:].reshape(-1, outputs), point[:count] / np.sqrt(rows)

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients, slopes = unpacked(point)
        loss, residuals = likelihood(design @ coefficients + np.tensordot(slopes, parts, 1))
        pull = ridge[:, None] * coefficients
        loss += ((pull * coefficients).sum() + part_ridge * slopes @ slopes) / 2
        by_slopes = (np.tensordot(parts, residuals, 2) + part_ridge * slopes) / np.sqrt(rows)
        return loss, np.append(by_slopes, rotation.T @ (design.T @ residuals + pull))

    start = np.zeros(count + design.shape[1] * outputs)
    options = {"maxiter": 300, "ftol": 1e-13, "gtol": 1e-5}
    return unpacked(optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x)


def _information(
    likelihood: Likelihood, predictor: np.ndarray, design: np.ndarray, parts: np.ndarray
) -> np.ndarray:
    """The second derivatives by the slopes and then the coefficients, from differences of the first."""
    residuals = likelihood(predictor)[1]

    def along(direction: np.ndarray) -> np.ndarray:
        change = (likelihood(predictor + _STEP * direction)[1] - residuals) / _STEP
        return np.append(np.tensordot(parts, change, 2), design.T @ change)

    lines = [along(part) for part in parts]
    for column in design.T:
        lines += [along(np.outer(column, output)) for output in np.eye(predictor.shape[1])]
    information = np.array(lines)
    return (information + information.T) / 2

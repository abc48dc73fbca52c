"""Coefficients with their model-based and their sandwich variances, and tests of them."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from cstg.glm.penalties import Ridge
from cstg.glm.solver import LEAST_VARIANCE, Response, Whitened, solve


@dataclass(frozen=True, eq=False)
class Coefficients:
    """m coefficients, with the covariance that the model gives them and the sandwich's, both (m, m).

    `assumed` is the part of `covariance` that comes from the ridge and not from the rows.
    """

    coefficients: np.ndarray
    covariance: np.ndarray
    sandwich: np.ndarray
    assumed: np.ndarray
    df: float

    def contrasts(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(r, m) -> r estimates, the larger of their two standard errors, and the share that is `assumed`."""
        model, sandwich, assumed = (
            ((weights @ matrix) * weights).sum(1) for matrix in (self.covariance, self.sandwich, self.assumed)
        )
        error = np.sqrt(np.maximum(model, sandwich).clip(0))
        return weights @ self.coefficients, error, assumed / (model + 1e-300)

    def contrast(self, weights: np.ndarray) -> tuple[float, float]:
        """(m,) -> one estimate and its standard error."""
        (estimate,), (error,), _ = self.contrasts(weights[None])
        return float(estimate), max(float(error), 1e-12)

    def scaled(self, factors: np.ndarray) -> "Coefficients":
        """Each coefficient times one of `factors` (m,)."""
        covariance, sandwich, assumed = np.outer(factors, factors) * [
            self.covariance,
            self.sandwich,
            self.assumed,
        ]
        return Coefficients(self.coefficients * factors, covariance, sandwich, assumed, self.df)

    def p_value(self, weights: np.ndarray, *, robust: bool = True) -> float:
        """Wald's test that the contrasts (r, m) are zero. If `robust`, by the more cautious covariance."""
        variances, directions = np.linalg.eigh(weights @ self.covariance @ weights.T)
        kept = variances > 1e-13 * variances[-1]
        weights = (directions[:, kept] / np.sqrt(variances[kept])).T @ weights
        assumed, directions = np.linalg.eigh(weights @ self.assumed @ weights.T)
        weights = directions[:, assumed < 0.99].T @ weights
        if not len(weights):
            return 1.0
        deviates = weights @ self.coefficients
        statistic = deviates @ deviates
        if robust:
            sandwich = weights @ self.sandwich @ weights.T + 1e-6 * np.eye(len(weights))
            statistic = min(statistic, deviates @ np.linalg.solve(sandwich, deviates))
        return float(special.fdtrc(len(weights), self.df, statistic / len(weights)))


@dataclass(frozen=True, eq=False)
class Nuisance:
    """What other columns are adjusted for: `basis` (k, N) spans it, and `leverage` (N,) is each row's."""

    problem: Whitened
    basis: np.ndarray
    leverage: np.ndarray

    @classmethod
    def baseline(cls, problem: Whitened) -> "Nuisance":
        """Nothing but the baseline."""
        return cls(problem, problem.basis[:0], np.square(problem.basis).sum(0))

    def beyond(self, columns: np.ndarray) -> np.ndarray:
        """What is left of whitened `columns` (m, N), or (N,)."""
        return columns - (columns @ self.basis.T) @ self.basis

    def adjusted(self, values: np.ndarray, outputs: np.ndarray) -> "Nuisance":
        """This, and the columns `values` (m, n) too, each acting on one of `outputs` (m,)."""
        columns = self.beyond(self.problem.columns(values, outputs))
        strengths, directions = np.linalg.eigh(columns @ columns.T)
        known = strengths > 1e-9 * strengths.max(initial=1)
        basis = (directions[:, known] / np.sqrt(strengths[known])).T @ columns
        return Nuisance(self.problem, np.vstack([self.basis, basis]), self.leverage + np.square(basis).sum(0))

    def test(self, values: np.ndarray, outputs: np.ndarray) -> float:
        """The p-value of the hypothesis that these columns add nothing."""
        return self.estimate(values, outputs).p_value(np.eye(len(values)))

    def statistic(self, values: np.ndarray, outputs: np.ndarray) -> float:
        """How much better these columns make the fit, on the scale of twice the log likelihood."""
        columns, response = (
            self.beyond(self.problem.columns(values, outputs)),
            self.beyond(self.problem.response),
        )
        products = columns @ response
        explained = float(products @ np.linalg.lstsq(columns @ columns.T, products, rcond=1e-10)[0])
        if self.problem.target.family.known_dispersion:
            return explained
        left = max(1 - explained / (response @ response + 1e-300), LEAST_VARIANCE)
        return float(-(self.problem.df - len(self.basis)) * np.log(left))

    def variance(self, residuals: np.ndarray, fitted: int = 0) -> float:
        """The noise variance, from `residuals` (N,) after `fitted` more columns."""
        if self.problem.target.family.known_dispersion:
            return 1.0
        df = max(self.problem.df - len(self.basis) - fitted, 1)
        return max(float(residuals @ residuals) / df, LEAST_VARIANCE)

    def estimate(self, values: np.ndarray, outputs: np.ndarray | None) -> Coefficients:
        """The coefficients of the columns `values` (m, n), which act on `outputs` as in `Whitened.columns`.

        The sandwich is HC3 (MacKinnon and White 1985), summed over rows that depend on one another.
        """
        problem, ridge = self.problem, self.problem.target.family.ridge
        columns = self.beyond(problem.columns(values, outputs))
        strengths, directions = np.linalg.eigh(columns @ columns.T)
        known = strengths > 1e-9 * max(strengths[-1], 1)
        inverse = 1 / (strengths * known + ridge)
        influence = (directions * inverse * known) @ (directions.T @ columns)
        coefficients = influence @ problem.response
        residuals = self.beyond(problem.response) - coefficients @ columns
        leverage = self.leverage + np.einsum("ij,ij->j", influence, columns)
        scores = problem.target.family.row_scores(problem.predictor, problem.linear, influence, residuals)
        scores = problem.totals(scores / (1 - leverage).clip(0.01))

        rows, units = values.shape[-1], scores.shape[1]
        fitted = (len(self.basis) + int(known.sum())) / len(problem.predictor)
        # Leverage corrects for what the fit takes from single rows, and this for what it takes from sums.
        shortfall = max(1 - fitted * (1 / units - 1 / rows), 0.5)
        variance = self.variance(residuals, int(known.sum()))
        direction = (coefficients @ columns).reshape(problem.predictor.shape)
        df = min(max(problem.df - fitted, 1), problem.dependence.df(direction))
        return Coefficients(
            coefficients,
            variance * (directions * inverse) @ directions.T,
            scores @ scores.T / shortfall,
            variance * ridge * (directions * inverse**2) @ directions.T,
            df,
        )


def infer(response: Response, values: np.ndarray, outputs: np.ndarray | None) -> Coefficients:
    """Fit columns, as `Whitened.columns` takes them, beside the response's baseline, all but without a penalty."""
    solution = solve(response.start(), values, outputs, Ridge(response.family.ridge))
    return Nuisance.baseline(Whitened(response, solution.predictor)).estimate(values, outputs)

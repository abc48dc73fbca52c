"""An ordinary regression, and estimates of its contrasts whose tests and intervals survive separation."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from cstg.glm.dependence import Dependence
from cstg.glm.inference import Nuisance
from cstg.glm.penalties import Ridge
from cstg.glm.separation import ProfileLikelihood, profile, row_reach
from cstg.glm.solver import Response, Whitened, solve

_SPARSE = 0.75  # one standard error moves the rows this far where a level has fewer than two events
_TOO_WELL = 0.25  # the sandwich against the model's variance, where the rows that matter have no residuals


@dataclass(frozen=True, eq=False)
class Contrast:
    """An estimate on the scale of the linear predictor, in the family's `unit`s, with its standard error.

    `assumed` is the share of its variance that comes from the fit's slight ridge: near 1, the rows do not tell it.
    It is `sparse` if Wald's interval cannot be trusted. A `profile` then gives the estimate, the test and the interval.
    """

    estimate: float
    error: float
    df: float
    assumed: float = 0.0
    sparse: bool = False
    profile: ProfileLikelihood | None = None

    @property
    def p(self) -> float:
        """The two-sided p-value of no effect."""
        statistic = self.profile.deviate_at(0) if self.profile else self.estimate / self.error
        return float(2 * special.stdtr(self.df, -abs(statistic)))

    def interval(self, alpha: float) -> tuple[float, float]:
        """Of level 1 - `alpha`."""
        reach = special.stdtrit(self.df, 1 - alpha / 2)
        return self.value_at(-reach), self.value_at(reach)

    def value_at(self, deviate: float) -> float:
        """The value that lies so many standard errors from the estimate."""
        return self.profile.value_at(deviate) if self.profile else float(self.estimate + deviate * self.error)

    def scaled(self, factor: float) -> "Contrast":
        """The same, times a positive `factor`."""
        path = self.profile and replace(self.profile, values=self.profile.values * factor)
        return replace(self, estimate=self.estimate * factor, error=self.error * factor, profile=path)

    @property
    def deviate(self) -> float:
        """How many standard errors the estimate lies from no effect."""
        return -self.profile.deviate_at(0) if self.profile else self.estimate / self.error


class OrdinaryFit:
    """The columns `values` (m, n), each acting on one of `outputs` (m,), beside the baseline of `start`.

    It is fitted by maximum likelihood, but for the family's slight ridge. `start` is `response.start()`, or the
    response at a linear predictor that is nearer to the fit.
    """

    def __init__(self, start: Whitened, values: np.ndarray, outputs: np.ndarray) -> None:
        self._values, self._outputs, self.problem = values, outputs, start
        if not start.target.family.is_linear:
            predictor = solve(start, values, outputs, Ridge(start.target.family.ridge)).predictor
            self.problem = Whitened(start.target, predictor)
        self.coefficients = Nuisance.baseline(self.problem).estimate(values, outputs)

    @classmethod
    def of(cls, response: Response, values: np.ndarray, outputs: np.ndarray) -> "OrdinaryFit":
        """Fit them. Rows that depend on one another are fitted again, with the correlation that the first fit shows."""
        first = cls(response.start(), values, outputs)
        if type(response.dependence) is Dependence:
            return first
        predictor = solve(first.problem, values, outputs, Ridge(response.family.ridge)).predictor
        dependence = response.dependence.learn(response.family.linearise(predictor).residuals)
        return cls(Whitened(replace(response, dependence=dependence), predictor), values, outputs)

    def contrasts(self, weights: np.ndarray, *, profiled: bool = True) -> list[Contrast]:
        """Estimate each weighted sum of the coefficients. `weights` is (r, k), for the first k of them.

        The standard error is the larger of the model's and the sandwich's. A sparse contrast is Firth's, with the
        penalised profile likelihood's test and interval, if `profiled`.
        """
        weights = np.pad(weights, ((0, 0), (0, len(self._values) - weights.shape[1])))
        found = []
        for row, estimate, error, assumed in zip(weights, *self.coefficients.contrasts(weights), strict=True):
            one = Contrast(float(estimate), max(float(error), 1e-150), self.coefficients.df, float(assumed))
            if self.problem.target.family.known_dispersion and assumed < 0.99:
                one = self._checked(one, row, profiled=profiled)
            found.append(one)
        return found

    def _checked(self, contrast: Contrast, weights: np.ndarray, *, profiled: bool) -> Contrast:
        covariance = self.coefficients.covariance
        direction = self._direction(self.problem, covariance, weights)
        by_model = np.sqrt(weights @ covariance @ weights)
        fits_too_well = weights @ self.coefficients.sandwich @ weights < _TOO_WELL * by_model**2
        if by_model * row_reach(self.problem, direction) < _SPARSE and not fits_too_well:
            return contrast
        if not profiled:
            return replace(contrast, sparse=True)
        path = profile(self.problem, contrast.estimate, direction, self._direction(*self._at_start, weights))
        if self.problem.dependence.units(len(direction[0])) < len(direction[0]):
            # The likelihood takes no account of dependent rows, and the sandwich does.
            path = replace(path, deviates=path.deviates * by_model / contrast.error)
        error = (path.value_at(1) - path.value_at(-1)) / 2
        return replace(contrast, estimate=path.value_at(0), error=error, sparse=True, profile=path)

    @cached_property
    def _at_start(self) -> tuple[Whitened, np.ndarray]:
        """The problem and the coefficients' covariance in a model that knows nothing."""
        problem = self.problem.target.start()
        columns = problem.columns(self._values, self._outputs)
        ridge = problem.target.family.ridge * np.eye(len(columns))
        return problem, np.linalg.inv(columns @ columns.T + ridge)

    def _direction(self, problem: Whitened, covariance: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(outputs, n) how the linear predictor moves as the contrast grows by 1, and all else follows."""
        steps = covariance @ weights / (weights @ covariance @ weights)
        on_output = self._outputs == np.arange(len(problem.predictor))[:, None]
        part = problem.dependence.pooled((on_output * steps) @ self._values)
        return part + problem.baseline_fit(part) - problem.baseline_fit(0 * part)

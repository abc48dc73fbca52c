"""What is needed where a column all but separates the outcomes, so that the likelihood is far from quadratic.

There a coefficient's standard error grows faster than the coefficient, and Wald's test finds less evidence the
more there is (Hauck and Donner 1977).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import PchipInterpolator

from cstg.glm.penalties import Ridge
from cstg.glm.solver import Response, Whitened, solve

_LOST_INFORMATION = 0.5  # a column that keeps more than this share of an average row's is not examined
_STEP_BACK = 0.8
_EVEN_STEPS, _MOST_STEPS = 16, 40  # only wholly separated outcomes need the later, longer steps
_STEP = 0.5  # of the linear predictor, over which the weights change by less than a factor of two
_FAR = 2.8  # the deviate up to which a profile is followed: enough for a 99% interval


def held_back(
    problem: Whitened, coefficients: np.ndarray, values: np.ndarray, outputs: np.ndarray
) -> Whitened:
    """`problem` with no coefficient (m,) of the columns `values` (m, n) past the peak of its Wald statistic.

    One step of least squares from there tests the column nearly as the likelihood ratio would.
    """
    if not problem.target.family.known_dispersion or not len(values):
        return problem
    weights = np.square(problem.linear.root_weights)
    if problem.linear.probabilities is not None:
        weights = weights * (1 - problem.linear.probabilities)
    weights = weights[outputs]
    centred = values - (np.vecdot(values, weights) / weights.sum(1))[:, None]
    has_lost = np.vecdot(centred**2, weights) < _LOST_INFORMATION * values.var(1) * weights.sum(1)
    for column in np.flatnonzero(has_lost):
        part = np.zeros_like(problem.predictor)
        part[outputs[column]] = coefficients[column] * centred[column]
        statistic = _wald(problem, part)
        for _ in range(_MOST_STEPS):
            nearer = Whitened(problem.target, problem.predictor - (1 - _STEP_BACK) * part)
            part = _STEP_BACK * part
            before, statistic = statistic, _wald(nearer, part)
            if statistic <= before:
                break
            problem = nearer
    return problem


def _wald(problem: Whitened, part: np.ndarray) -> float:
    """Wald's statistic for a `part` (outputs, n) of the linear predictor, beside an intercept."""
    output = np.abs(part).max(1).argmax()
    column, ones = problem.weighted(np.array([part[output], np.ones(part.shape[1])]), np.full(2, output))
    return float(column @ column - (column @ ones) ** 2 / (ones @ ones + 1e-300))


def row_reach(problem: Whitened, direction: np.ndarray) -> float:
    """How far a step along `direction` (outputs, n) moves the linear predictor of the rows that inform it."""
    probabilities = problem.linear.probabilities
    if probabilities is not None:
        direction = direction - (direction * probabilities).sum(0)
    information = np.square(problem.linear.root_weights * direction)
    return float((information * np.abs(direction)).sum() / (information.sum() + 1e-300))


@dataclass(frozen=True, eq=False)
class ProfileLikelihood:
    """A contrast's profile likelihood under Firth's (1993) penalty, as Heinze and Schemper (2002) use it.

    `deviates` are the signed roots of the likelihood ratio at `values`. Both ascend.
    """

    values: np.ndarray
    deviates: np.ndarray

    def value_at(self, deviate: float) -> float:
        return float(np.interp(deviate, self.deviates, self.values))

    def deviate_at(self, value: float) -> float:
        return float(np.interp(value, self.values, self.deviates))


def profile(
    problem: Whitened, value: float, direction: np.ndarray, at_start: np.ndarray
) -> ProfileLikelihood:
    """Follow a contrast's score both ways from a fit, and integrate it.

    Parameters
    ----------
    problem, value : the fit, and the contrast's value there.
    direction : (outputs, n) how the fit's linear predictor moves with the contrast.
    at_start : the same in a model that knows nothing. The two directions, an intercept and the size of the rest of
        the fit stand for all other coefficients, so that the cost does not grow with the model.
    """
    path = _Path(problem, value, direction, at_start)
    points = [*path.walk(-1)[:0:-1], *path.walk(1)]
    values, scores, expected = np.transpose(points)
    grid = np.interp(np.arange(20 * len(values) - 19) / 20, np.arange(len(values)), values)
    score = PchipInterpolator(values, scores)
    # The score's own slope is exact where a family's weights only come near the information.
    expected = np.exp(np.interp(grid, values, np.log(expected)))
    slopes = np.log((-np.diff(scores) / np.diff(values)).clip(1e-300))
    information = np.exp(np.interp(grid, (values[1:] + values[:-1]) / 2, slopes))
    likelihood = score.antiderivative()(grid) + np.log(information.clip(1e-4 * expected, 2 * expected)) / 2
    best = likelihood.argmax()
    drops = np.sqrt(2 * (likelihood[best] - likelihood))
    below, above = np.maximum.accumulate(drops[best::-1]), np.maximum.accumulate(drops[best:])
    return ProfileLikelihood(grid, np.concatenate([-below[:0:-1], above]))


class _Path:
    """The fits in which a contrast is held at one value after another."""

    _PRIOR = Ridge(np.array([0.01, 1.0]))  # keeps the two free directions finite

    def __init__(self, problem: Whitened, value: float, direction: np.ndarray, at_start: np.ndarray) -> None:
        self._fitted, self._value, self._direction = problem.predictor, value, direction
        self._target = Response.of(problem.target.family, problem.dependence)
        self._free = np.array([at_start - direction, problem.predictor - value * direction])

    def walk(self, side: int) -> list[tuple[float, float, float]]:
        """Each value with its score and information, until past 0 and far below the best."""
        value, predictor = self._value, self._fitted
        points: list[tuple[float, float, float]] = []
        likelihood, best = 0.0, -np.inf
        for _ in range(_MOST_STEPS):
            problem, score, information = self._held_at(value, predictor)
            if points:
                likelihood += (value - points[-1][0]) * (score + points[-1][1]) / 2
            points.append((value, score, information))
            penalised = likelihood + np.log(information) / 2
            best = max(best, penalised)
            deviate = np.sqrt(2 * (best - penalised))
            if deviate > _FAR and side * value * np.sqrt(information) > 1:
                break
            step = side * min(
                max(1, deviate / 2) / np.sqrt(information), _STEP / row_reach(problem, self._direction)
            )
            step *= max(1, len(points) / _EVEN_STEPS) ** 2
            value, predictor = value + step, problem.predictor + step * self._direction
        return points

    def _held_at(self, value: float, start: np.ndarray) -> tuple[Whitened, float, float]:
        target = replace(self._target, offset=self._fitted + (value - self._value) * self._direction)
        problem = Whitened(target, solve(Whitened(target, start), self._free, None, self._PRIOR, 3).predictor)
        columns = problem.columns(np.array([*self._free, self._direction]), None)
        inverse = np.linalg.inv(columns @ columns.T + np.diag(np.append(self._PRIOR.precision, 1e-12)))
        information = 1 / inverse[-1, -1]
        return problem, float(inverse[-1] @ columns @ problem.response * information), float(information)

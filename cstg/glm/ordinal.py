"""Ordered levels under proportional odds (McCullagh 1980): logit P(y > k) = predictor - threshold k."""

import numpy as np
from scipy.special import expit, logit

from cstg.glm.families import Family, Linearised

_LEAST_PROBABILITY = 1e-9
_NEVER = 30.0  # the threshold of a level beyond all that were seen
_STEPS, _SETTLED = 25, 1e-5
_FAINT = 1e-6  # keeps the thresholds finite where the predictor separates two levels


class ProportionalOdds(Family):
    """Codes y (n,) of `levels` levels, from 0 for the lowest.

    The thresholds are profiled out, as a baseline hazard is, so a predictor has no level of its own.
    """

    def __init__(self, y: np.ndarray, levels: int) -> None:
        self._seen, self.y = np.unique(y, return_inverse=True)
        self._levels = levels
        self._below = (np.bincount(self.y).cumsum()[: max(len(self._seen) - 1, 1)] / len(y)).clip(
            max=1 - 1e-9
        )
        self._marginal = logit(self._below)

    def start(self) -> np.ndarray:
        return np.zeros((1, len(self.y)))

    def thresholds(self, predictor: np.ndarray) -> np.ndarray:
        """(levels - 1,) those that suit `predictor` (n,) best. A level that no row has gets no chance."""
        own = np.concatenate([[-_NEVER], self._fitted(predictor)[: len(self._seen) - 1], [_NEVER]])
        return own[np.searchsorted(self._seen, np.arange(self._levels - 1), side="right")]

    def linearise(self, predictor: np.ndarray) -> Linearised:
        below, chances, densities = _cumulative(self._fitted(predictor[0]), predictor[0])
        scores = below[1:] + below[:-1] - 1  # of a row at each level
        root_weights = np.sqrt((self.weights * (chances * scores**2).sum(0)).clip(_LEAST_PROBABILITY))
        residuals = self.weights * np.take_along_axis(scores, self.y[None], 0) / root_weights

        # What the information shares with the thresholds is lost to a column.
        shared = self.weights * densities * (chances[1:] + chances[:-1]) / root_weights
        loadings = np.linalg.solve(np.linalg.cholesky(self._information(chances, densities)), shared)
        shares, rotation = np.linalg.eigh(loadings @ loadings.T)
        # The last direction moves all thresholds alike, and the model's baseline takes that one out.
        used = np.flatnonzero(shares[:-1] > 1e-4)
        directions = (rotation[:, used] / np.sqrt(shares[used])).T @ loadings
        profiled = directions, np.sqrt(1 - shares[used].clip(max=0.99))
        linear = Linearised(root_weights[None], residuals, profiled=profiled)
        return Linearised(root_weights[None], linear.beyond_profiled(residuals, -1), profiled=profiled)

    def _fitted(self, predictor: np.ndarray) -> np.ndarray:
        """The thresholds between the levels that were seen, by Fisher scoring that keeps them in order."""
        # They start at the quantiles of the predictor plus logistic noise, as if the two variances just added up.
        median, *quantiles = np.quantile(predictor, [0.5, *self._below])
        thresholds = median + np.sign(self._marginal) * np.hypot(quantiles - median, self._marginal)
        rows, cuts = np.arange(len(self.y)), np.arange(len(thresholds))[:, None]
        signs = (self.y == cuts).astype(float) - (self.y == cuts + 1)
        for _ in range(_STEPS):
            _, chances, densities = _cumulative(thresholds, predictor)
            score = (densities * signs) @ (self.weights / chances[self.y, rows])
            step = np.linalg.solve(self._information(chances, densities), score)
            closing = (-np.diff(step) / np.diff(thresholds)).max(initial=0)
            thresholds = thresholds + step / max(1, 2 * closing, np.abs(step).max() / self.largest_step)
            if step @ score < _SETTLED:
                break
        return thresholds

    def _information(self, chances: np.ndarray, densities: np.ndarray) -> np.ndarray:
        """(cuts, cuts) the thresholds' expected information."""
        own = (self.weights * densities**2 * (1 / chances[1:] + 1 / chances[:-1])).sum(1)
        neighbours = -(self.weights * densities[1:] * densities[:-1] / chances[1:-1]).sum(1)
        return np.diag(own + _FAINT) + np.diag(neighbours, 1) + np.diag(neighbours, -1)


def _cumulative(thresholds: np.ndarray, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The chance of being below each level and the last (K + 1, n), at each (K, n), and the density at each cut."""
    below = expit(np.concatenate([[-np.inf], thresholds, [np.inf]])[:, None] - predictor)
    return below, np.diff(below, axis=0).clip(_LEAST_PROBABILITY), (below * (1 - below))[1:-1]

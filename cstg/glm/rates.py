"""The families of counts and of survival times."""

from dataclasses import replace

import numpy as np

from cstg.glm.counts import COUNT, EXPOSURE, dispersion, mean_rate, rates_of
from cstg.glm.families import Family, Linearised
from cstg.glm.hazards import EVENT, STRATUM, Stratum, partial_likelihood, score_residuals, strata_of

_LEAST_WEIGHT = 1e-10
_CHANCE_EXCESS = 1.1  # scores this much wider than their weights say are taken for chance
_SPANS = 8  # of time in a stratum, within which the risk sets are taken to be alike


class OverdispersedPoisson(Family):
    """Counts and their exposure (n, 2), whose variance is that of a negative binomial or a multiple of it."""

    def __init__(self, y: np.ndarray) -> None:
        self.y = y.astype(float)

    def start(self) -> np.ndarray:
        return np.full((1, len(self.y)), np.log(mean_rate(self.y)))

    def linearise(self, predictor: np.ndarray) -> Linearised:
        counts = self.y[:, COUNT]
        expected = (self.y[:, EXPOSURE] * rates_of(predictor[0])).clip(_LEAST_WEIGHT)
        variance = expected * (1 + dispersion(counts, expected) * expected)
        # The scores must be no wider than their weights say, even where the variance has another form.
        weights = np.square(expected) / variance
        excess = np.square(weights * (counts / expected - 1)).sum() / weights.sum()
        variance *= max(excess / _CHANCE_EXCESS, 1)
        deviation = np.sqrt(variance / self.weights)
        return Linearised((expected / deviation)[None], ((counts - expected) / deviation)[None])


class Cox(Family):
    """Survival times as in `hazards`, under the partial likelihood with a baseline hazard for each stratum.

    Rows of one of `groups` (n,) may share a frailty. Then
    every row counts for as much less as it would for a feature that is constant in each group, since martingale
    residuals cannot be whitened without bias.
    """

    whitened = False

    def __init__(self, y: np.ndarray, groups: np.ndarray | None = None) -> None:
        self.y, self.groups = y, groups

    def start(self) -> np.ndarray:
        return np.zeros((1, len(self.y)))

    def fixed_columns(self, rows: int) -> np.ndarray:
        return (self.y[:, STRATUM] == np.unique(self.y[:, STRATUM])[:, None]).astype(float)

    def linearise(self, predictor: np.ndarray) -> Linearised:
        expected, overlaps = np.zeros(len(self.y)), []
        for stratum in strata_of(self.y, predictor[0], self.weights):
            expected[stratum.rows] = stratum.expected
            overlaps.append(_overlap(stratum, len(self.y)))
        directions, shares = np.vstack([one[0] for one in overlaps]), np.hstack([one[1] for one in overlaps])
        martingale = self.weights * self.y[:, EVENT] - expected
        inflation = np.sqrt(self.design_effect(predictor[0]))
        root_weights = np.sqrt(expected.clip(_LEAST_WEIGHT))
        linear = Linearised(root_weights[None] / inflation, (martingale / root_weights)[None] / inflation)
        linear = replace(linear, profiled=(directions, np.sqrt(1 - shares)))
        # Residuals grow where columns shrink, which leaves the scores exact.
        return replace(linear, residuals=linear.beyond_profiled(linear.residuals, -1))

    def row_scores(
        self, predictor: np.ndarray, linear: Linearised, columns: np.ndarray, residuals: np.ndarray
    ) -> np.ndarray:
        """The score residuals of Lin and Wei (1989), at `predictor`."""
        values = linear.beyond_profiled(columns, -1) / linear.root_weights
        return score_residuals(self.y, predictor[0], values, self.weights) / self.design_effect(predictor[0])

    def design_effect(self, predictor: np.ndarray) -> float:
        """How many times the residuals' sums over groups vary more than those of independent rows would."""
        if self.groups is None:
            return 1.0
        martingale = self.y[:, EVENT] - partial_likelihood(self.y, predictor)[1]
        together = np.square(np.bincount(self.groups, martingale)).sum()
        return max(float(together / (martingale @ martingale + 1e-300)), 1.0)


def _overlap(stratum: Stratum, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """What estimating the baseline hazard takes from the information that rows would have if it were known.

    Returns orthonormal directions (k, rows) among the weighted rows, and the share (k,) that each one loses.
    """
    before = stratum.events.cumsum() - stratum.events
    span = np.minimum(_SPANS * before // max(stratum.events.sum(), 1), _SPANS - 1)
    cumulative = stratum.while_at_risk(stratum.increments * (span == np.arange(_SPANS)[:, None])).clip(0)
    expected = stratum.expected.clip(_LEAST_WEIGHT)
    by_span = expected * cumulative / cumulative.sum(0).clip(1e-300)
    loadings = by_span / np.sqrt(expected) / np.sqrt(by_span.sum(1, keepdims=True).clip(_LEAST_WEIGHT))
    shares, rotation = np.linalg.eigh(loadings @ loadings.T)
    # The last direction is the stratum's level, which loses all. The model's baseline takes that one out.
    used = np.flatnonzero(shares[:-1] > 1e-4)
    directions = np.zeros((len(used), rows))
    directions[:, stratum.rows] = (rotation[:, used] / np.sqrt(shares[used])).T @ loadings
    return directions, shares[used].clip(max=0.99)

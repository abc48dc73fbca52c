"""How every fit gets beyond the covariates, and the baseline of a target that least squares does not suit.

Each feature first loses what the covariates say of it (Robinson 1988). What is left cannot stand in for them, so
their own effect can be fitted once for each resample and then held fixed, as an offset.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from cstg.glm.linear import LinearFit, regress
from cstg.model.records import CLIP
from cstg.outcomes import Outcome
from cstg.selection.baseline import Baseline
from cstg.selection.scaling import thinned
from cstg.stats.moments import robust_moments

_MOST_ROWS = 20_000
_BLOCK_CELLS = 2**22
_IMPUTING_ROUNDS = 4
_LEAST_LEFT = 1e-6  # of a feature's variance: with less, the covariates determine it
_REMEMBERED_FITS = 256


class Partialled(NamedTuple):
    """`x` (n, p) is the features less `covariates` (n, c) times `slopes` (c, p). Those had `centre` (c,) taken off."""

    x: np.ndarray
    covariates: np.ndarray
    centre: np.ndarray
    slopes: np.ndarray


def partial_out(x: np.ndarray, covariates: np.ndarray, context: Baseline) -> Partialled:
    """Take from each column of x (n, p) what the covariates (n, c) say of it beyond the context. NaN stays NaN."""
    centre = covariates.mean(0, dtype=float).astype(np.float32)
    covariates, slopes = covariates - centre, np.zeros((len(centre), x.shape[1]), np.float32)
    if not len(centre):
        return Partialled(x, covariates, centre, slopes)
    rows = thinned(np.arange(len(x)), _MOST_ROWS)
    design = np.hstack([covariates[rows], context.columns(rows), np.full((len(rows), 1), 100.0)])
    # A faint ridge keeps new rows safe from directions that hardly any row has.
    projection = np.linalg.solve(design.T @ design + 1e-3 * np.eye(design.shape[1]), design.T)
    left, width = np.empty_like(x), max(_BLOCK_CELLS // len(x), 1)
    for start in range(0, x.shape[1], width):
        block = slice(start, start + width)
        mean, variance = robust_moments(x[rows, block])
        values = (x[rows, block] - mean).clip(-CLIP * variance**0.5, CLIP * variance**0.5)
        gaps = np.isnan(values)
        coefficients = projection @ np.where(gaps, 0, values)
        for _ in range(_IMPUTING_ROUNDS * gaps.any()):
            coefficients = projection @ np.where(gaps, design @ coefficients, values)
        slopes[:, block] = coefficients[: len(centre)]
        left[:, block] = x[:, block] - covariates @ slopes[:, block]
        left[:, block][:, robust_moments(left[rows, block])[1] <= _LEAST_LEFT * variance] = 0
    return Partialled(left, covariates, centre, slopes)


@dataclass(frozen=True, eq=False)
class NullModel:
    """The linear model of `y` that has the context and the centred `covariates` (n, c), and no feature.

    Every method learns from the distinct rows `train`.
    """

    outcome: Outcome
    y: np.ndarray
    context: Baseline
    covariates: np.ndarray

    def predictor(self, train: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(rows, outputs)."""
        train = thinned(train)
        fitted = self._fit(train)
        levels = self.outcome.levels(self.y, train, lambda: fitted.predictor(self._columns(train)))
        return fitted.predictor(self._columns(rows)) + (0 if levels is None else levels[rows])

    def coefficients(self, train: np.ndarray) -> np.ndarray:
        """(c, outputs) of the covariates."""
        return self._fit(thinned(train)).coefficients[: self.covariates.shape[1]].astype(np.float32)

    def offset(self, train: np.ndarray) -> np.ndarray | None:
        """(n, outputs) float32, the covariates' part of the predictor; None without any."""
        return self.covariates @ self.coefficients(train) if self.covariates.shape[1] else None

    def _columns(self, rows: np.ndarray) -> np.ndarray:
        return np.hstack([self.covariates[rows], self.context.columns(rows)])

    def _fit(self, train: np.ndarray) -> LinearFit:
        return self._remembered(train.astype(np.int32).tobytes())

    @cached_property
    def _remembered(self) -> Callable[[bytes], LinearFit]:
        """Screening, training and scoring each ask for the fit of one resample."""

        def fit(key: bytes) -> LinearFit:
            train = np.frombuffer(key, np.int32)
            return regress(self.outcome.distribution(self.y[train]), self._columns(train))

        return lru_cache(_REMEMBERED_FITS)(fit)

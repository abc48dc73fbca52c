"""Rows in time: which follows which, and the filter that takes their dependence out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

_MOST_LAGS = 4
_ROWS_PER_LAG = 15
_LEAST_INNOVATION = 0.03  # of the standard deviation


@dataclass(frozen=True, eq=False)
class Ordering:
    """Each row's `step` (n,) in time, from 0, and its `series` (n,). Rows of one step follow the file's order.

    `blocked` says that the independent units are blocks of consecutive steps, and not whole series.
    """

    step: np.ndarray
    series: np.ndarray
    blocked: bool = True

    def take(self, rows: np.ndarray) -> "Ordering":
        return Ordering(self.step[rows], self.series[rows], self.blocked)

    @cached_property
    def order(self) -> np.ndarray:
        """(n,) the rows, series by series and in time."""
        return np.lexsort((self.step, self.series))

    @cached_property
    def lags(self) -> np.ndarray:
        """(lags, n) the row that lies 1, 2, ... places before each row in its series, or -1."""
        lags = np.full((_MOST_LAGS, len(self.step)), -1)
        for lag in range(1, min(_MOST_LAGS, len(self.step) - 1) + 1):
            later, earlier = self.order[lag:], self.order[:-lag]
            lags[lag - 1, later] = np.where(self.series[later] == self.series[earlier], earlier, -1)
        return lags

    def whitening(self, residuals: np.ndarray) -> sparse.csr_array:
        """Fit an autoregression, and return its filter.

        Parameters
        ----------
        residuals : ndarray of shape (outputs, n)
            Of mean 0.

        Returns
        -------
        sparse array of shape (n, n)
            It takes from each row what the rows before it predict, and restores the residuals' variance. The
            first rows of a series use the lags that they have, as in the method of Prais and Winsten.
        """
        n, spread = len(self.step), np.sqrt(np.mean(residuals**2)) or 1.0
        history = (self.lags >= 0).sum(0)
        most = sum(
            np.count_nonzero(history >= lag) >= _ROWS_PER_LAG * lag for lag in range(1, _MOST_LAGS + 1)
        )
        matrix = sparse.diags_array((np.minimum(history, most) == 0).astype(float), format="csr")
        for lags in range(1, most + 1):
            known = np.flatnonzero(history >= lags)
            past = np.stack([residuals[:, earlier].ravel() for earlier in self.lags[:lags, known]], axis=1)
            present = residuals[:, known].ravel()
            coefficients = np.linalg.lstsq(past, present)[0]
            innovation = np.sqrt(np.mean((present - past @ coefficients) ** 2)) / spread
            weights = np.append(1, -coefficients) / max(innovation, _LEAST_INNOVATION)
            own = np.flatnonzero(np.minimum(history, most) == lags)
            for weight, source in zip(weights, [own, *self.lags[:lags, own]], strict=True):
                matrix += sparse.csr_array((np.full(len(own), weight), (own, source)), shape=(n, n))
        return matrix

    def trend(self, knots: int = 6) -> np.ndarray:
        """(knots - 1, n) hat functions of time. With a constant, they follow a trend that all series share."""
        places = np.unique(np.quantile(self.step, np.linspace(0, 1, knots), method="nearest"))
        return np.array([np.interp(self.step, places, hat) for hat in np.eye(len(places))[1:]])

    def rotated(self, within: np.ndarray, share: float) -> np.ndarray:
        """(n,) a permutation that moves rows round in time by `share` of the way, among equal codes `within`."""
        source = np.empty(len(self.step), int)
        by_code = self.order[np.argsort(within[self.order], kind="stable")]
        for rows in np.split(by_code, np.flatnonzero(np.diff(within[by_code])) + 1):
            source[rows] = np.roll(rows, round(share * len(rows)))
        return source


def filtered_losses(whitening: sparse.csr_array, rows: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """(rows,) squared errors of what is new in each row. One whose past is not among `rows` gets 0.

    Two slow series agree for long stretches by chance. Only their changes can show that they are related.
    """
    known, errors = np.zeros(whitening.shape[0]), np.zeros((whitening.shape[0], residuals.shape[1]))
    known[rows], errors[rows] = 1, residuals
    own = whitening[rows]
    complete = abs(own) @ (1 - known) == 0
    return np.square(own @ errors).sum(1) * complete

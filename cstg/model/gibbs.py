"""A Gibbs sampler over sparse linear models, which says how likely each of many terms is to belong.

The model has a fixed number of slots. Each is empty or holds one term, whose coefficient has a normal prior (the
slab) and is integrated out. A sweep empties each slot in turn and draws it again from all terms at once, so
correlated terms trade places in one step. gibbs.c takes the sweeps; `sweep_in_numpy` is its twin for a machine
without a compiler, and the tests hold the two together.
"""

from ctypes import c_double, c_int64
from typing import NamedTuple

import numpy as np

from cstg import native
from cstg.model.layout import padded

EMPTY = -1
SLOTS = 24

# The prior odds that a slot is filled, by how many others are: the share of filled slots is Beta(1, 8).
_FILL_ODDS = (np.arange(SLOTS) + 1) / (np.arange(SLOTS)[::-1] + 8)

# A slab's width is the squared t statistic that it expects. The slots' widths are the quantiles of a log-logistic
# distribution, so that most suit a modest effect and a few an overwhelming one.
_QUANTILES = (np.arange(SLOTS) + 0.5) / SLOTS
WIDTHS = 30 * (_QUANTILES / (1 - _QUANTILES)) ** 0.8


class Regression(NamedTuple):
    """The sums of squares of a target on terms of unit length. Both are centred."""

    gram: np.ndarray  # (terms, terms) float32
    moments: np.ndarray  # (outputs, terms) float32, the products of the target's columns with the terms
    total: float  # the target's own sum of squares
    rows: float  # how many independent rows the sums are worth
    prior: np.ndarray  # (terms,) float32, the chance that a filled slot holds each term

    def of_terms(self, places: np.ndarray) -> "Regression":
        """The regression on the terms at `places` alone."""
        gram = self.gram.take(places, axis=0).take(places, axis=1)
        return self._replace(gram=gram, moments=self.moments[:, places], prior=self.prior[places])


def sample(
    regression: Regression, held: np.ndarray, sweeps: int, rng: np.random.Generator, burn_in: int = 0
) -> np.ndarray:
    """Run the chain on from the state `held`.

    Parameters
    ----------
    regression : Regression
    held : ndarray of shape (SLOTS,), int32
        Each slot's term, or EMPTY. It is updated in place.
    sweeps : int
    rng : numpy.random.Generator
    burn_in : int
        Sweeps that come first, and are not counted.

    Returns
    -------
    ndarray of shape (terms,)
        The mean number of slots that hold each term: in effect, its posterior inclusion probability.

    References
    ----------
    George and McCulloch (1997), Approaches for Bayesian variable selection. Statistica Sinica 7.
    """
    outputs, terms = regression.moments.shape
    chi_squares = rng.chisquare(regression.rows * outputs, burn_in + sweeps)
    uniforms = rng.random((burn_in + sweeps, SLOTS))
    library = native.library("model/gibbs")
    if library is None:
        sweep_in_numpy(regression, held, chi_squares[:burn_in], uniforms[:burn_in])
        return sweep_in_numpy(regression, held, chi_squares[burn_in:], uniforms[burn_in:]) / sweeps
    width = padded(terms)
    gram, moments = np.zeros((width, width), np.float32), np.zeros((outputs, width), np.float32)
    prior, inclusion = np.zeros((2, width), np.float32)
    gram[:terms, :terms], moments[:, :terms], prior[:terms] = (
        regression.gram,
        regression.moments,
        regression.prior,
    )
    arrays = [gram, moments, prior, WIDTHS, _FILL_ODDS, chi_squares, uniforms, held, inclusion]
    sizes = map(c_int64, (width, outputs, SLOTS, burn_in, sweeps))
    if not library.cstg_sweep(*sizes, c_double(regression.total), *(array.ctypes for array in arrays)):
        raise MemoryError("There is no memory for the screen.")
    return inclusion[:terms] / sweeps


def sweep_in_numpy(
    regression: Regression, held: np.ndarray, chi_squares: np.ndarray, uniforms: np.ndarray
) -> np.ndarray:
    """What gibbs.c does, with a chi-square for each sweep and a uniform for each of its slots."""
    inclusion = np.zeros(len(regression.prior))
    for chi_square, points in zip(chi_squares, uniforms, strict=True):
        left, free, explained = _remainder(regression, held)
        noise = max(regression.total - explained, 1e-4 * regression.total) / chi_square
        for slot, point in enumerate(points):
            if held[slot] != EMPTY:
                held[slot] = EMPTY
                left, free, _ = _remainder(regression, held)
            shrinkage = 1 / (1 + WIDTHS[slot] * free)
            gain = np.square(left).sum(0) * WIDTHS[slot] * shrinkage / (2 * noise)
            weights = regression.prior * np.exp(gain - gain.max()) * shrinkage ** (len(left) / 2)
            empty = np.exp(-gain.max()) / _FILL_ODDS[np.count_nonzero(held != EMPTY)]
            total = weights.sum() + empty + 1e-30
            inclusion += weights / total
            term = np.searchsorted(weights.cumsum(), point * total - empty, side="right")
            if point * total >= empty and term < len(weights):
                held[slot] = term
                left, free, _ = _remainder(regression, held)
    return inclusion


def _remainder(regression: Regression, held: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """What the model `held` leaves of the moments and of the terms' sums of squares, and what it explains."""
    filled = held != EMPTY
    overlaps = regression.gram[held[filled]].astype(float)
    inverse = np.linalg.inv(overlaps[:, held[filled]] + np.diag(1 / WIDTHS[filled]))
    own_moments = regression.moments[:, held[filled]]
    coefficients = own_moments @ inverse
    free = regression.gram.diagonal() - np.einsum("ij,ij->j", inverse @ overlaps, overlaps)
    return (
        regression.moments - coefficients @ overlaps,
        free.clip(0),
        float(np.sum(coefficients * own_moments)),
    )

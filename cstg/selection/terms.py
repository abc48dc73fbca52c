"""The terms that the screen searches: lines, curves, products of two columns, and columns within some contexts."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from cstg.model.records import CLIP

LINE, RANK, LOCAL, CURVE, PRODUCT = KINDS = range(5)

# A term is proposed only if its score test reaches this chi-square. The more of a kind there are, the more it needs.
_LEAST_EVIDENCE = {LOCAL: 3.0, CURVE: 4.0, PRODUCT: 9.0}
_SKEWED = 0.95  # a column that correlates less than this with its own normal scores also enters as those
_RADIX = 2**24  # more than there are columns or partners
_MOST_OUTPUTS = 4  # of the residual's, that a score test looks at

# A curve is a function of a column's rank, tabulated at _BINS ranks: so it suits any units and any skew.
_BINS = 64
_SCORE = ndtri((np.arange(_BINS) + 0.5) / _BINS)
_BUMP = np.exp(-0.5 * _SCORE**2)
_STEPS = np.tanh(3 * _SCORE + 2), np.tanh(2 * _SCORE), np.tanh(3 * _SCORE - 2)
_CURVES = np.array([_SCORE**2, _BUMP, _SCORE * _BUMP, *_STEPS], np.float32)
_CURVE_SQUARES = np.square(_CURVES - _CURVES.mean(1, keepdims=True))


class Terms(NamedTuple):
    """Some terms, with an entry for each in every array."""

    kind: np.ndarray
    column: np.ndarray
    partner: np.ndarray  # which region or curve it is, or a product's second column
    values: np.ndarray  # (terms, rows) float32

    @classmethod
    def lines(cls, x: np.ndarray) -> "Terms":
        """The columns (columns, rows) themselves."""
        return cls(np.full(len(x), LINE), np.arange(len(x)), np.zeros(len(x), int), x)

    def take(self, places: np.ndarray) -> "Terms":
        return self if len(places) == len(self.kind) else Terms(*(part[places] for part in self))


def _keys(kind: np.ndarray | int, column: np.ndarray, partner: np.ndarray | int) -> np.ndarray:
    """One number for each term, which sorts terms by their kind."""
    return (kind * _RADIX + column) * _RADIX + partner


def context_regions(z: np.ndarray, assignment: np.ndarray) -> np.ndarray:
    """The parts of the context's range in which a feature might act alone.

    Parameters
    ----------
    z : ndarray of shape (rows, q)
        The encoded context.
    assignment : ndarray of shape (rows,)
        Each row's reference context.

    Returns
    -------
    ndarray of shape (regions, rows), float32
        How far each row belongs to each region: levels, ramps at the quartiles of a continuous context, the
        complements of both, and the reference contexts.
    """
    regions = []
    for column in z.T:
        low, high = column.min(), column.max()
        if np.any((low < column) & (column < high)):
            rank = np.searchsorted(np.sort(column), column) / len(column)
            regions += [np.clip(0.5 + 5 * (rank - quartile), 0, 1) for quartile in (0.25, 0.5, 0.75)]
        elif low < high:
            regions.append(column == high)
    if len(regions) <= 16:  # the complement of one level in many is all but the whole table
        regions += [1 - region for region in regions]
    if regions:
        regions += [assignment == context for context in np.unique(assignment)]
    distinct = {np.asarray(region, np.float32).tobytes(): region for region in regions}
    return np.array([region for region in distinct.values() if region.any()], np.float32).reshape(-1, len(z))


def local_evidence(x: np.ndarray, regions: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """(columns,) each column's largest score against `residual` (outputs, rows) within any one region."""
    squares = sum(np.square((regions * output) @ x.T) for output in residual[:_MOST_OUTPUTS])
    return np.max(squares / np.square(regions).sum(1, keepdims=True), axis=0, initial=0)


class Dictionary:
    """All terms of the standardised columns `x` (columns, rows). Only those that are asked for are built.

    `prior` (columns,) is each column's share of the prior, and `regions` comes from `context_regions`.
    """

    def __init__(self, x: np.ndarray, prior: np.ndarray, regions: np.ndarray) -> None:
        self._x, self._prior, self._regions = x, prior, regions
        self._bin = _rank_bins(x)
        self._cell = (self._bin + _BINS * np.arange(len(x))[:, None]).ravel()
        self._below_diagonal = np.tri(len(x), dtype=np.float32)
        # A target often depends more nearly linearly on the normal scores of a skewed column.
        self._scores = _SCORE.astype(np.float32).take(self._bin)
        correlation = _correlations(x, self._scores)
        skewed = np.flatnonzero((correlation > 0) & (correlation < _SKEWED))
        self.normal_scores = _keys(RANK, skewed, 0)
        self.has = np.array([True, len(skewed) > 0, len(regions) > 0, True, True])  # terms of each kind
        self._squares = np.square(x)
        self._variances: dict[int, np.ndarray] = {}

    def set_noise(self, residual: np.ndarray) -> None:
        """Take each row's noise from `residual` (outputs, rows), so that unequal noise does not pass for a term."""
        noise = np.square(residual).mean(0)
        noise = 0.8 * noise + 0.2 * noise.mean()
        spread = self._squares * np.sqrt(noise)
        self._variances = {
            LOCAL: (np.square(self._regions) * noise) @ self._squares.T,
            CURVE: _CURVE_SQUARES @ self._sums_by_bin(noise).T,
            PRODUCT: spread @ spread.T,
        }

    def prior(self, terms: Terms, shares: np.ndarray) -> np.ndarray:
        """(terms,) the prior of each term, given the `shares` (kinds,) that go to each kind."""
        for_each_column = np.array([1, 1, max(len(self._regions), 1), len(_CURVES), 1])
        prior = (shares / for_each_column)[terms.kind] * self._prior[terms.column]
        products = terms.kind == PRODUCT
        prior[products] *= 2 * self._prior[terms.partner[products]]
        return prior

    def propose(self, kind: int, residuals: np.ndarray, counts: list[int]) -> np.ndarray:
        """The keys of the terms of a `kind` whose score tests are the strongest.

        Each of `residuals` (tests, outputs, rows) gives at most its entry of `counts`.
        """
        outputs = residuals[:, :_MOST_OUTPUTS].swapaxes(0, 1)
        squares = sum(np.square(self._products(kind, output)) for output in outputs)
        evidence = (squares / (self._variances[kind] + 1e-12)).reshape(len(residuals), -1)
        chosen = []
        for scores, count in zip(evidence, counts, strict=True):
            places = (scores > _LEAST_EVIDENCE[kind] + len(outputs) - 1).nonzero()[0]
            chosen.append(places[(-scores[places]).argsort(kind="stable")[:count]])
        partner, column = np.divmod(np.concatenate(chosen), len(self._x))
        return _keys(kind, column, partner)

    def extended(self, terms: Terms, keys: list[np.ndarray]) -> Terms:
        """`terms` in their order, and then those with these `keys` that are new."""
        known = _keys(terms.kind, terms.column, terms.partner).tolist()
        new = np.array(sorted(set(np.concatenate(keys).tolist()).difference(known)), int)
        kind, column, partner = new // _RADIX**2, new // _RADIX % _RADIX, new % _RADIX
        values = [terms.values]
        for one in (RANK, LOCAL, CURVE, PRODUCT):
            own = kind == one
            values.append(self._values(one, column[own], partner[own]))
        parts = (terms.kind, kind), (terms.column, column), (terms.partner, partner), values
        return Terms(*map(np.concatenate, parts))

    def _values(self, kind: int, column: np.ndarray, partner: np.ndarray) -> np.ndarray:
        if kind == RANK:
            return self._scores[column]
        if kind == CURVE:
            return _CURVES.take(self._bin[column] + _BINS * partner[:, None])
        return self._x[column] * (self._regions if kind == LOCAL else self._x)[partner]

    def _products(self, kind: int, residuals: np.ndarray) -> np.ndarray:
        """(tests, partners, columns) the product of every term of a kind with `residuals` (tests, rows) of mean 0."""
        if kind == CURVE:
            return np.array([_CURVES @ self._sums_by_bin(residual).T for residual in residuals])
        if kind == PRODUCT:
            return (
                np.array([(self._x * residual) @ self._x.T for residual in residuals]) * self._below_diagonal
            )
        weighted = (self._regions * residuals[:, None]).reshape(-1, residuals.shape[1])
        return (weighted @ self._x.T).reshape(len(residuals), len(self._regions), len(self._x))

    def _sums_by_bin(self, values: np.ndarray) -> np.ndarray:
        """(rows,) -> (columns, _BINS)."""
        weights = np.empty(self._x.shape)
        weights[:] = values
        return np.bincount(self._cell, weights.ravel(), len(weights) * _BINS).reshape(-1, _BINS)


def _correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of each row of `first`, whose mean is about 0, with the same row of `second`."""
    squares = np.vecdot(second, second) - np.square(second.sum(1)) / second.shape[1]
    return np.vecdot(first, second) / (np.sqrt(np.vecdot(first, first) * squares.clip(0)) + 1e-12)


def _rank_bins(x: np.ndarray) -> np.ndarray:
    """Each value's rank in its column, from 0 to _BINS - 1. Counting on a fine grid spares a sort, and keeps ties."""
    columns, rows = x.shape
    grid = 512
    place = ((x + CLIP) * ((grid - 1) / (2 * CLIP))).astype(int)
    place += grid * np.arange(columns)[:, None]
    counts = np.bincount(place.ravel(), minlength=columns * grid).astype(np.int32).reshape(columns, grid)
    twice_middle_rank = 2 * counts.cumsum(1, dtype=np.int32) - counts
    return (twice_middle_rank * _BINS // (2 * rows)).astype(np.uint8).take(place)

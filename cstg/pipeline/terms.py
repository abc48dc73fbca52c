"""The terms that the screen searches: lines, curves, products of two columns, and columns within some contexts."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from cstg.model.records import CLIP

LINE, RANK, LOCAL, CURVE, PRODUCT = KINDS = range(5)

# A term is proposed only if its score test reaches this chi-square. The more of a kind there are, the more it needs.
_LEAST_EVIDENCE = {LOCAL: 3.0, CURVE: 4.0, PRODUCT: 9.0}
_SKEWED = 0.95  # a column that correlates less than this with its own normal scores also enters as those
_MOST_OUTPUTS = 4  # of the residual's, that a score test looks at

# A curve is a function of a column's rank, tabulated at _BINS ranks: so it suits any units and any skew.
_BINS = 64
_SCORE = ndtri((np.arange(_BINS) + 0.5) / _BINS)
_BUMP = np.exp(-0.5 * _SCORE**2)
_STEPS = np.tanh(3 * _SCORE + 2), np.tanh(2 * _SCORE), np.tanh(3 * _SCORE - 2)
_CURVES = np.array([_SCORE**2, _BUMP, _SCORE * _BUMP, *_STEPS], np.float32)


class Terms(NamedTuple):
    """Some terms, with an entry for each in every array."""

    kind: np.ndarray
    column: np.ndarray
    partner: np.ndarray  # which region or curve it is, or a product's second column
    values: np.ndarray  # (terms, rows) float32

    @classmethod
    def of(cls, kind: int, column: np.ndarray, partner: np.ndarray | int, values: np.ndarray) -> "Terms":
        return cls(np.full(len(column), kind), column, np.broadcast_to(partner, len(column)), values)

    def take(self, places: np.ndarray) -> "Terms":
        return Terms(*(part[places] for part in self))

    def extended(self, others: list["Terms"]) -> "Terms":
        """These terms in their order, and then those of `others` that are new."""
        both = Terms(*map(np.concatenate, zip(self, *others, strict=True)))
        keys = (both.column * 2**24 + both.partner) * len(KINDS) + both.kind
        return both.take(np.sort(np.unique(keys, return_index=True)[1]))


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
        self._variances: dict[int, np.ndarray] = {}
        # A target often depends more nearly linearly on the normal scores of a skewed column.
        scores = _SCORE.astype(np.float32)[self._bin]
        correlation = (scores * x).mean(1) / (scores.std(1) * x.std(1) + 1e-12)
        skewed = np.flatnonzero((correlation > 0) & (correlation < _SKEWED))
        self.normal_scores = Terms.of(RANK, skewed, 0, scores[skewed])
        self.has = np.array([True, len(skewed) > 0, len(regions) > 0, True, True])  # terms of each kind

    def prior(self, terms: Terms, shares: np.ndarray) -> np.ndarray:
        """(terms,) the prior of each term, given the `shares` (kinds,) that go to each kind."""
        for_each_column = np.array([1, 1, max(len(self._regions), 1), len(_CURVES), 1])
        prior = (shares / for_each_column)[terms.kind] * self._prior[terms.column]
        products = terms.kind == PRODUCT
        prior[products] *= 2 * self._prior[terms.partner[products]]
        return prior

    def set_noise(self, residual: np.ndarray) -> None:
        """Take each row's noise from `residual` (outputs, rows), so that unequal noise does not pass for a term."""
        noise = np.square(residual).mean(0)
        noise = 0.8 * noise + 0.2 * noise.mean()
        squares = np.square(self._x)
        spread = squares * np.sqrt(noise)
        self._variances = {
            LOCAL: (np.square(self._regions) * noise) @ squares.T,
            CURVE: np.square(_CURVES - _CURVES.mean(1, keepdims=True)) @ self._sums_by_bin(noise).T,
            PRODUCT: spread @ spread.T,
        }

    def propose(self, kind: int, residual: np.ndarray, most: int) -> Terms:
        """Up to `most` terms of a `kind`, whose score tests against `residual` (outputs, rows) are the strongest."""
        outputs = residual[:_MOST_OUTPUTS]
        squares = sum(np.square(self._products(kind, output)) for output in outputs)
        evidence = (squares / (self._variances[kind] + 1e-12)).ravel() - (len(outputs) - 1)
        places = np.flatnonzero(evidence > _LEAST_EVIDENCE[kind])
        places = places[np.argsort(-evidence[places], kind="stable")[:most]]
        partner, column = np.divmod(places, len(self._x))
        if kind == CURVE:
            return Terms.of(kind, column, partner, _CURVES[partner[:, None], self._bin[column]])
        partners = self._regions if kind == LOCAL else self._x
        return Terms.of(kind, column, partner, self._x[column] * partners[partner])

    def _products(self, kind: int, residual: np.ndarray) -> np.ndarray:
        """(partners, columns) the product of every term of a kind with one residual (rows,) of mean 0."""
        if kind == LOCAL:
            return (self._regions * residual) @ self._x.T
        if kind == CURVE:
            return _CURVES @ self._sums_by_bin(residual).T
        return np.tril((self._x * residual) @ self._x.T)

    def _sums_by_bin(self, values: np.ndarray) -> np.ndarray:
        """(rows,) -> (columns, _BINS)."""
        columns = len(self._x)
        return np.bincount(self._cell, np.tile(values.astype(float), columns), columns * _BINS).reshape(
            columns, _BINS
        )


def _rank_bins(x: np.ndarray) -> np.ndarray:
    """Each value's rank in its column, from 0 to _BINS - 1. Counting on a fine grid spares a sort, and keeps ties."""
    columns, rows = x.shape
    grid = 512
    place = ((x + CLIP) * ((grid - 1) / (2 * CLIP))).astype(int) + grid * np.arange(columns)[:, None]
    counts = np.bincount(place.ravel(), minlength=columns * grid).reshape(columns, grid)
    middle_rank = counts.cumsum(1) - counts / 2
    return (middle_rank * (_BINS / rows)).astype(int).take(place)

"""The curves on offer for each column: straight lines between knots at fixed quantiles."""

from ctypes import c_int64
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from cstg import native
from cstg.arrays import Array, beside, cells_at_once, fetched, namespace
from cstg.bayes.columns import StandardColumns, cells

RESCALINGS = 2  # the first curves only put a column on another scale
_QUANTILES = np.concatenate([[0], ndtr(np.linspace(-2.8, 2.8, 29)), [1]])
_ALIKE = 0.985
_CELLS_AT_ONCE = 2**18
_VECTORS_AT_ONCE = 8  # as in curves.c


@dataclass(frozen=True, eq=False)
class Curves:
    """S curves for each of p columns, through k knots.

    knots: (P, k) for the whole table's columns, on the scale of `StandardColumns.lines`. place: (p,) among them.
    heights: (P, S, k) likewise, of mean 0 and variance 1 over its rows.
    offered: (p, S) false for a curve that is flat, or too like the line or an earlier curve.
    segment, along: (p, n) the knot before each row, and how far the row is towards the next.
    """

    knots: np.ndarray
    heights: Array
    offered: np.ndarray
    segment: Array
    along: Array
    place: np.ndarray

    def take(self, rows: np.ndarray, columns: np.ndarray) -> "Curves":
        """The same curves in some rows of some ascending columns."""
        segment, along = (cells(part, columns, rows) for part in (self.segment, self.along))
        return Curves(
            self.knots, self.heights, self.offered.take(columns, 0), segment, along, self.place[columns]
        )

    def values(self, columns: np.ndarray, curves: np.ndarray) -> Array:
        """(m, n) the rows' values of m curves."""
        heights = self.heights[self.place[columns], curves].ravel()
        rises = heights[1:] - heights[:-1]
        place = self.segment[columns] + _first_knots(len(columns), heights)
        values = rises.take(place)
        values *= self.along[columns]
        values += heights.take(place)
        return values

    def products(self, vectors: np.ndarray) -> np.ndarray:
        """(m, p, S) the inner products of `vectors` (m, n) with every curve; 0 for one that is not offered."""
        products = np.zeros((len(vectors), *self.offered.shape), np.float32)
        if isinstance(self.along, np.ndarray) and (library := native.library("bayes/curves")):
            own = native.pointers(self.segment, self.along, self.heights, self.place, self.offered)
            for start in range(0, len(vectors), _VECTORS_AT_ONCE):
                some = vectors[start : start + _VECTORS_AT_ONCE]
                lanes = np.zeros((vectors.shape[1], _VECTORS_AT_ONCE), np.float32)
                lanes[:, : len(some)] = some.T
                sizes = map(c_int64, (len(some), *self.offered.shape, len(_QUANTILES), len(lanes)))
                library.cstg_curve_products(*sizes, *own, *native.pointers(lanes, products[start:]))
            return products
        for block in _blocks(self.segment):
            sums = [_knot_sums(self.segment[block], self.along[block], vector) for vector in vectors]
            found = self.heights[self.place[block]] @ namespace(self.along).stack(sums, axis=2)
            products[:, block] = fetched(found).transpose(2, 0, 1)
        return products * self.offered


def curves_of(columns: StandardColumns) -> Curves:
    """Lay the curves over the rows' values."""
    parts = [_curves_of(columns, block) for block in _blocks(columns.lines)]
    whole = (np.ascontiguousarray(np.concatenate(part)) for part in zip(*parts, strict=True))
    knots, heights, offered, segment, along = whole
    return Curves(knots, heights, offered, segment, along, np.arange(len(knots)))


def _blocks(matrix: Array) -> list[slice]:
    """Runs of the columns of `matrix` (p, n) that are worked on together."""
    step = cells_at_once(matrix, _CELLS_AT_ONCE) // (matrix.shape[1] + len(_QUANTILES) ** 2) + 1
    return [slice(start, start + step) for start in range(0, max(len(matrix), 1), step)]


def _curves_of(columns: StandardColumns, block: slice) -> tuple[np.ndarray, ...]:
    """The knots, heights, offered, segment and along of some columns."""
    lines = columns.lines[block]
    rows = lines.shape[1]
    order = np.argsort(lines, axis=1)
    ranks = np.round(_QUANTILES * (rows - 1)).astype(int)
    knots = np.take_along_axis(lines, order[:, ranks], axis=1)
    segment = np.empty(lines.shape, np.uint8)
    segment_of_rank = np.searchsorted(ranks, np.arange(rows), side="right").clip(1, len(ranks) - 1) - 1
    np.put_along_axis(segment, order, segment_of_rank[None].astype(np.uint8), axis=1)
    start = np.take_along_axis(knots, segment, axis=1)
    width = np.take_along_axis(np.diff(knots), segment, axis=1)
    along = np.divide(lines - start, width, out=np.zeros_like(lines), where=width > 0)

    first, last = _tied_runs(knots)
    scores = ndtri(((ranks[first] + ranks[last]) / 2 + 0.5) / rows).astype(np.float32)
    raw = knots * columns.scale[block, None] + columns.centre[block, None]
    heights = np.stack([knots, *_shapes(knots, scores, raw)], axis=1, dtype=np.float32)

    mass = (_knot_sums(segment, along, np.ones(rows)) / rows)[:, None]
    heights -= heights @ mass.mT
    products = (heights * mass) @ heights.mT
    spread = np.sqrt(products.diagonal(axis1=1, axis2=2))[:, :, None].clip(1e-4)
    heights /= spread
    alike = np.abs(products) > _ALIKE * spread * spread.mT
    offered = (spread[:, :, 0] > 1e-4) & ~np.tril(alike, -1).any(2) & columns.usable[block, None]
    two_valued = (lines == knots[:, :1]) | (lines == knots[:, -1:]) | columns.missing[block]
    offered[two_valued.all(1)] = False
    return knots, heights[:, 1:], offered[:, 1:], segment, along


def _tied_runs(knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of the ascending knots (p, k), the first and the last that have its value."""
    places, rises = np.arange(knots.shape[1]), np.diff(knots) > 0
    begins, ends = (np.pad(rises, ((0, 0), side), constant_values=True) for side in ((1, 0), (0, 1)))
    last = np.minimum.accumulate(np.where(ends, places, places[-1])[:, ::-1], axis=1)[:, ::-1]
    return np.maximum.accumulate(places * begins, axis=1), last.copy()


def _shapes(line: np.ndarray, score: np.ndarray, raw: np.ndarray) -> list[np.ndarray]:
    """Each curve's heights at knots that are given standardised, as normal scores and in their own units."""
    logarithm = np.log(np.where(raw[:, :1] > 0, raw, 1.0))
    shapes = [logarithm, score, line**2, score**2, line**3, np.abs(line), np.tanh(1.5 * score)]
    middle = line.shape[1] // 2
    for knot in (middle - 4, middle, middle + 4):
        shapes.append(np.maximum(line - line[:, [knot]], 0))
        shapes.append(np.minimum(line - line[:, [knot]], 0))
    for edge in np.linspace(-1.5, 1.5, 7):
        shapes.append((0.5 + (score - edge) / 0.3).clip(0, 1))
    for peak in (-0.8, 0, 0.8):
        shapes.append(np.exp(-2 * (score - peak) ** 2))
    for frequency in (1.7, 2.8):
        shapes += [np.sin(frequency * line), np.cos(frequency * line)]
    return shapes


def _first_knots(count: int, like: Array) -> Array:
    """(count, 1) where each curve begins, if the knots of so many are laid end to end."""
    return beside(len(_QUANTILES) * np.arange(count)[:, None], like)


def _knot_sums(segment: Array, along: Array, vector: np.ndarray) -> Array:
    """(p, k) `vector` shared out between the two knots on either side of each row."""
    xp, size = namespace(along), len(segment) * len(_QUANTILES)
    place, whole = (segment + _first_knots(len(segment), along)).ravel(), beside(vector.astype(float), along)
    forward = along * whole
    sums = xp.bincount(place, (whole - forward).ravel(), size)
    sums[1:] += xp.bincount(place, forward.ravel(), size)[:-1]
    return xp.astype(sums.reshape(len(segment), len(_QUANTILES)), xp.float32)

"""The curves on offer for each column: straight lines between knots at fixed quantiles."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from cstg.bayes.columns import StandardColumns, cells

RESCALINGS = 2  # the first curves only put a column on another scale
_QUANTILES = np.concatenate([[0], ndtr(np.linspace(-2.8, 2.8, 29)), [1]])
_ALIKE = 0.985
_SUMMED_AT_ONCE = 128  # columns, so that their sums stay in the cache


@dataclass(frozen=True, eq=False)
class Curves:
    """S curves for each of p columns, through k knots.

    knots: (p, k) on the scale of `StandardColumns.lines`. heights: (p, S, k), of mean 0 and variance 1 over the rows.
    offered: (p, S) false for a curve that is flat, or too like the line or an earlier curve.
    segment, along: (p, n) the knot before each row, and how far the row is towards the next.
    """

    knots: np.ndarray
    heights: np.ndarray
    offered: np.ndarray
    segment: np.ndarray
    along: np.ndarray

    def take(self, rows: np.ndarray, columns: np.ndarray) -> "Curves":
        """The same curves in some rows of some ascending columns."""
        knots, heights, offered = (part[columns] for part in (self.knots, self.heights, self.offered))
        return Curves(
            knots, heights, offered, cells(self.segment, columns, rows), cells(self.along, columns, rows)
        )

    def values(self, columns: np.ndarray, curves: np.ndarray) -> np.ndarray:
        """(m, n) the rows' values of m curves."""
        heights = self.heights[columns, curves].ravel()
        rises = np.diff(heights, append=heights[:1])
        place = self.segment[columns] + self.knots.shape[1] * np.arange(len(columns))[:, None]
        values = rises.take(place)
        values *= self.along[columns]
        values += heights.take(place)
        return values

    def products(self, vector: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        """(p, S) the inner product of every curve in these `rows` with `vector`; 0 for one that is not offered."""
        own, products = np.flatnonzero(self.offered.any(1)), np.zeros(self.offered.shape, np.float32)
        for start in range(0, len(own), _SUMMED_AT_ONCE):
            block = own[start : start + _SUMMED_AT_ONCE]
            sums = _knot_sums(self.segment[block][:, rows], self.along[block][:, rows], vector)
            products[block] = (self.heights[block] @ sums[:, :, None])[:, :, 0]
        return products * self.offered


def curves_of(columns: StandardColumns) -> Curves:
    """Lay the curves over the rows' values."""
    lines = columns.lines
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

    tied = knots[:, :, None] == knots[:, None]
    first, last = tied.argmax(2), len(ranks) - 1 - tied[:, :, ::-1].argmax(2)
    scores = ndtri(((ranks[first] + ranks[last]) / 2 + 0.5) / rows).astype(np.float32)
    raw = knots * columns.scale[:, None] + columns.centre[:, None]
    heights = np.stack([knots, *_shapes(knots, scores, raw)], axis=1, dtype=np.float32)

    mass = (_knot_sums(segment, along, np.ones(rows)) / rows)[:, None]
    heights -= (heights * mass).sum(2, keepdims=True)
    spread = np.sqrt((heights**2 * mass).sum(2, keepdims=True))
    heights /= np.maximum(spread, 1e-4)
    alike = np.abs((heights * mass) @ heights.transpose(0, 2, 1)) > _ALIKE
    offered = (spread[:, :, 0] > 1e-4) & ~np.tril(alike, -1).any(2) & columns.usable[:, None]
    two_valued = (columns.lines == knots[:, :1]) | (columns.lines == knots[:, -1:]) | columns.missing
    offered[two_valued.all(1)] = False
    return Curves(knots, heights[:, 1:], offered[:, 1:], segment, along)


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


def _knot_sums(segment: np.ndarray, along: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """(p, k) `vector` shared out between the two knots on either side of each row."""
    size = len(segment) * len(_QUANTILES)
    place = (segment + len(_QUANTILES) * np.arange(len(segment))[:, None]).ravel()
    forward = np.multiply(along, vector, dtype=float)
    sums = np.bincount(place, (vector - forward).ravel(), size)
    sums[1:] += np.bincount(place, forward.ravel(), size)[:-1]
    return sums.reshape(len(segment), len(_QUANTILES)).astype(np.float32)

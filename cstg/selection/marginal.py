"""How strongly each column alone goes with the target, for many resamples in the same few matrix products.

Resamples differ only in which rows count, so each is a line of 0 and 1 over one pool of rows. The sums are in double
precision and the results in single, so that a resample's do not depend on which others share its products.
"""

from collections.abc import Sequence

import numpy as np

from cstg.arrays import Array, Put, beside, cells_at_once, fetched, namespace
from cstg.selection.problem import Problem
from cstg.selection.scaling import thinned
from cstg.workers.threads import spread

_FEWEST_ROWS = 5  # of a context, to say anything about it
_POOL = 16_384  # rows
_BLOCK_CELLS = 2**18
_ROUNDING = 1e-9  # of a column's sum of squares: with less spread in a cell, it is constant there


def marginal_evidence(
    samples: Sequence[tuple[Problem, np.ndarray]],
    columns: range | None = None,
    *,
    by_context: bool = True,
    put: Put = np.asarray,
    threads: int = 1,
) -> np.ndarray:
    """How strongly each column alone is correlated with what the context leaves unexplained.

    A column can earn its place over all rows, within one context, or by a little in each of them. One that acts
    only together with others, as in XOR, is not seen.

    Parameters
    ----------
    samples
        For each of M resamples, its problem and its distinct rows. The problems differ at most in their targets.
    columns
        By default all.
    by_context
        Whether the contexts are looked at one by one too.
    put, threads
        Where the products are taken, and by how many threads.

    Returns
    -------
    ndarray of shape (M, columns)
        On the scale of a chi-square with one degree of freedom.
    """
    problem = samples[0][0]
    columns = range(len(problem.feature_of)) if columns is None else columns
    x = put(problem.table.x)
    pool = _Pool(samples, by_context, x)
    width = max(cells_at_once(x, _BLOCK_CELLS) // pool.depth, 64)

    def of_block(start: int) -> np.ndarray:
        block = slice(start, min(start + width, columns.stop))
        return pool.evidence(x[:, block], problem.centres[block])

    return np.hstack(spread(of_block, columns[::width], threads))


class _Pool:
    """The rows that are looked at, in one cell for each context, and what M resamples make of them."""

    def __init__(self, samples: Sequence[tuple[Problem, np.ndarray]], by_context: bool, x: Array) -> None:
        problem = samples[0][0]
        rows = thinned(np.arange(len(problem.z)), _POOL)
        # (1 + outputs, M, n): whether a resample has the row, and then its residuals there.
        lines = np.stack([_lines(one, rows, own) for one, own in samples], axis=1)
        cell_of = problem.assignment[rows] * by_context
        cells = [np.flatnonzero(cell_of == cell) for cell in np.unique(cell_of)]
        self._rows = [rows[cell] for cell in cells]
        self._lines = [beside(lines.take(cell, axis=2), x) for cell in cells]
        self.depth = len(rows) + len(cells) * lines[:, :, 0].size  # the numbers that one column takes

        # These are (..., M, 1), and their first cell is all rows.
        sums, squares = (
            _with_total(np.stack([part[:, :, cell].sum(2, keepdims=True) for cell in cells]))
            for part in (lines, lines[1:] ** 2)
        )
        sizes = sums[:, :1].clip(1)
        means = sums[:, 1:] / sizes
        variances = squares / sizes - means**2
        scales = 1 / np.sqrt(np.where(variances > _ROUNDING * squares / sizes, variances, np.inf))
        counted = sizes[1:, 0] >= _FEWEST_ROWS
        counted &= counted.sum(0) > 1
        self._sizes, self._means, self._scales = (beside(part, x) for part in (sizes[:, 0], means, scales))
        self._counted = counted

    def evidence(self, x: Array, centres: np.ndarray) -> np.ndarray:
        """(M, p) for some columns x (n, p) of the table."""
        xp = namespace(x)
        products, squares = self._sums(x, beside(centres, x))
        sums = products[:, 0]
        spreads = squares - sums**2 / self._sizes
        matches = xp.max(((products[:, 1:] - self._means * sums[:, None]) * self._scales) ** 2, axis=1)
        chi_squares = matches / xp.where(spreads > _ROUNDING * squares, spreads, xp.inf)
        within = chi_squares[1:] * beside(self._counted, x)
        overall, largest, total = (
            fetched(xp.astype(part, xp.float32))
            for part in (chi_squares[0], xp.max(within, axis=0), within.sum(0))
        )
        count = self._counted.sum(0).clip(1).astype(np.float32)
        # Wilson and Hilferty's cube root puts the sum on the scale of a single chi-square.
        together = (np.cbrt(total / count) - 1 + 2 / (9 * count)) * np.sqrt(4.5 * count)
        return np.maximum(overall, np.maximum(largest - 2 * np.log(count), together.clip(0) ** 2))

    def _sums(self, x: Array, centres: Array) -> tuple[Array, Array]:
        """By cell, the columns' products with the lines (K + 1, 1 + outputs, M, p), and their squares (K + 1, M, p).

        A gap counts as the mean of the resample's other rows.
        """
        xp = namespace(x)
        parts = [x[rows] - centres for rows in self._rows]
        gaps = [xp.isnan(part) for part in parts]
        gapped = any(part.any() for part in gaps)
        if gapped:
            parts = [xp.where(blank, 0.0, part) for blank, part in zip(gaps, parts, strict=True)]
        products, squares = self._times(parts), self._times([part * part for part in parts], 1)[:, 0]
        if gapped:
            in_gaps = self._times([xp.astype(part, xp.float64) for part in gaps])
            means = products[0, 0] / (self._sizes[0] - in_gaps[0, 0]).clip(1)
            return products + means * in_gaps, squares + means**2 * in_gaps[:, 0]
        return products, squares

    def _times(self, parts: list[Array], first: int | None = None) -> Array:
        """The products of each cell's part (n, p) with all of its lines, or with the `first` few."""
        products = [lines[:first] @ part for lines, part in zip(self._lines, parts, strict=True)]
        return _with_total(namespace(parts[0]).stack(products))


def _lines(problem: Problem, pool: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(1 + outputs, n) 1 and the residuals in those of the `pool`'s rows that are among `rows`, and 0 elsewhere."""
    inside = np.isin(pool, rows, kind="table")
    learned = pool[inside] if inside.any() else rows
    return np.vstack([inside, problem.residuals(learned, pool).T * inside], dtype=float)


def _with_total(cells: Array) -> Array:
    return namespace(cells).concat([cells.sum(0)[None], cells])

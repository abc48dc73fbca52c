"""Narrow a table to its most promising features, each judged alone, from the rows of one resample."""

import numpy as np

from cstg.bayes.proposals import best
from cstg.selection.problem import Problem
from cstg.selection.scaling import thinned

_BLOCK_CELLS = 2**18  # of the table, looked at in one go
_ROUNDING = 1e-4  # of a column's sum of squares: with less spread in a cell, it is constant there
FEWEST_ROWS = 5  # of a context or a level, to say anything about it
_RARE = 0.005  # a level's share of the rows
_RARE_LEVELS = 8  # of one feature, that are kept whatever their evidence
_LEVEL_EVIDENCE = 6.0  # the chi-square that keeps any other


def features_kept(problem: Problem, setting: int | str) -> int:
    """How many features a network sees if it has no shortlist, for this `setting` of model.screen."""
    rows, features = len(problem.z), problem.features
    if isinstance(setting, int):
        return min(setting, features)
    is_wide = features > max(rows, 50)
    return int(np.clip(rows // 5, 20, 500)) if is_wide else features


def most_correlated(problem: Problem, rows: np.ndarray, keep: int) -> np.ndarray:
    """The `keep` features, in the table's order, that have the columns with the most `marginal_evidence`."""
    if keep >= problem.features:
        return np.arange(problem.features)
    first_columns = np.searchsorted(problem.feature_of, np.arange(problem.features))
    evidence = np.maximum.reduceat(marginal_evidence(problem, thinned(rows, 4096)), first_columns)
    return np.sort(best(evidence, keep)[0])


def columns_worth_reading(problem: Problem, rows: np.ndarray) -> np.ndarray:
    """(columns,) bool: all but those rare levels of a categorical feature that show no effect in these `rows`.

    A column of postcodes would otherwise cost as much as a hundred features, in every step of every fit.
    """
    worthwhile = np.ones(len(problem.feature_of), bool)
    large = np.flatnonzero(np.bincount(problem.feature_of) > 2 * _RARE_LEVELS)
    if not len(large):
        return worthwhile
    rows = thinned(rows, 16_384)
    residual = problem.residuals(rows, rows)
    for feature in large:
        first, stop = np.searchsorted(problem.feature_of, [feature, feature + 1])
        x = problem.table.x[rows, first:stop]
        # A level's mean square is about its share, also once covariates are partialled out of it.
        rare = np.flatnonzero(np.fmax(np.square(x), 0).mean(0) < _RARE)
        if len(rare) > _RARE_LEVELS:
            everyone = np.ones((1, len(rows)), bool)
            evidence = _chi_squares(problem.table.x[:, first:stop], rows, residual, everyone)[0, rare]
            weakest = np.argsort(-evidence, kind="stable")[_RARE_LEVELS:]
            worthwhile[first + rare[weakest]] = evidence[weakest] > _LEVEL_EVIDENCE
    return worthwhile


def marginal_evidence(problem: Problem, rows: np.ndarray) -> np.ndarray:
    """How strongly each column alone is correlated with what the context leaves unexplained.

    A column can earn its place over all rows, within one context, or by a little in each of them. One that acts
    only together with others, as in XOR, is not seen.

    Parameters
    ----------
    problem : Problem
    rows : ndarray of shape (n,)
        The distinct rows to learn from.

    Returns
    -------
    ndarray of shape (columns,)
        On the scale of a chi-square with one degree of freedom.
    """
    residual = problem.residuals(rows, rows)
    cells = problem.assignment[rows] == np.arange(len(problem.reference))[:, None]
    cells = cells[cells.sum(1) >= FEWEST_ROWS]
    cells = np.vstack([np.ones(len(rows), bool), *(cells if len(cells) > 1 else ())])
    scores = _chi_squares(problem.table.x, rows, residual, cells)
    overall, within, count = scores[0], scores[1:], len(cells) - 1
    if not count:
        return overall
    # Wilson and Hilferty's cube root puts the sum on the scale of a single chi-square.
    together = (np.cbrt(within.mean(0)) - 1 + 2 / (9 * count)) * np.sqrt(4.5 * count)
    return np.max([overall, within.max(0) - 2 * np.log(count), together.clip(0) ** 2], axis=0)


def _chi_squares(x: np.ndarray, rows: np.ndarray, residual: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """(K, p) n·r² of each column within each of the `cells` (K, n) of `rows`, for the output that it matches best."""
    inside, sizes = cells.astype(np.float32), cells.sum(1, keepdims=True, dtype=np.float32)
    scores, width = [], max(_BLOCK_CELLS // len(rows), 1)
    with np.errstate(all="ignore"):
        goals = inside[:, None] * (residual.T - (inside @ residual / sizes)[:, :, None])
        goals /= np.sqrt(np.square(goals).sum(2, keepdims=True) / sizes[:, None])
        goals = goals.reshape(-1, len(rows)).astype(np.float32)
        for start in range(0, x.shape[1], width):
            block = _centred(x[rows, start : start + width])
            products, sums = (goals @ block).reshape(len(cells), -1, block.shape[1]), inside @ block
            squares = inside @ np.square(block, out=block)
            spread = squares - sums**2 / sizes
            scores.append(np.square(products).max(1) / np.where(spread > _ROUNDING * squares, spread, np.inf))
    return np.nan_to_num(np.hstack(scores), posinf=0)


def _centred(x: np.ndarray) -> np.ndarray:
    """x (n, p) less its columns' means, in place, and 0 in a gap."""
    means = np.ones(len(x), np.float32) @ x / len(x)
    gapped = np.flatnonzero(np.isnan(means))
    missing = np.isnan(x[:, gapped])
    means[gapped] = np.nansum(x[:, gapped], 0) / np.maximum((~missing).sum(0), 1)
    x -= means
    x[:, gapped] = np.where(missing, 0, x[:, gapped])
    return x

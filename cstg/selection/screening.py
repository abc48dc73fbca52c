"""Narrow a table to its most promising features, each judged alone, from the rows of one resample."""

import numpy as np

from cstg.selection.problem import Problem
from cstg.selection.scaling import thinned

_BLOCK_CELLS = 2**22  # of the table, looked at in one go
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
    return np.sort(np.argsort(-evidence, kind="stable")[:keep])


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
            evidence = _chi_squares(x, residual)[rare]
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
    cells = [problem.assignment[rows] == context for context in range(len(problem.reference))]
    cells = [cell for cell in cells if cell.sum() >= FEWEST_ROWS]
    scores, width = [], max(_BLOCK_CELLS // len(rows), 1)
    for start in range(0, problem.table.x.shape[1], width):
        x = problem.table.x[rows, start : start + width]
        score = _chi_squares(x, residual)
        if len(cells) > 1:
            within = np.array([_chi_squares(x[cell], residual[cell]) for cell in cells])
            count = len(cells)
            # Wilson and Hilferty's cube root puts the sum on the scale of a single chi-square.
            together = (np.cbrt(within.mean(0)) - 1 + 2 / (9 * count)) * np.sqrt(4.5 * count)
            score = np.max([score, within.max(0) - 2 * np.log(count), together.clip(0) ** 2], axis=0)
        scores.append(score)
    return np.concatenate(scores)


def _chi_squares(x: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """(p,) n·r² for each column, with the output that it matches best."""
    with np.errstate(all="ignore"):
        missing = np.isnan(x)
        if missing.any():
            x = np.where(
                missing, 0, x - np.nansum(x, 0) / np.maximum((~missing).sum(0), 1).astype(np.float32)
            )
        x = x - x.mean(0)
        residual = residual - residual.mean(0)
        residual = (residual / np.sqrt(np.square(residual).mean(0))).astype(np.float32)
        score = np.nan_to_num(np.square(residual.T @ x) / np.einsum("ij,ij->j", x, x), posinf=0)
    return score.max(0)

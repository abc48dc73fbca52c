"""Narrow a wide table to its most promising features, from the rows of one resample."""

import numpy as np

from cstg.pipeline.problem import Problem
from cstg.pipeline.scaling import thinned

_CELLS = 2**22  # of the table, looked at in one go


def features_kept(problem: Problem, setting: int | str) -> int:
    rows, features = len(problem.z), problem.features
    if isinstance(setting, int):
        return min(setting, features)
    return features if features <= max(rows, 50) else int(np.clip(rows // 5, 20, 500))


def screen(problem: Problem, rows: np.ndarray, keep: int) -> np.ndarray:
    """The `keep` features, in order, most correlated with what the context leaves unexplained.

    A feature can earn its place over all rows, within one context, or by a little in each of them.
    One that acts only together with others, as in XOR, is not seen.
    """
    if keep >= problem.features:
        return np.arange(problem.features)
    rows = thinned(rows, 4096)
    residual = (problem.targets(rows) - problem.baseline(rows, rows))[:, -1 if problem.classes == 2 else 0 :]
    cells = [problem.assignment[rows] == k for k in range(len(problem.reference))]
    cells = [cell for cell in cells if cell.sum() >= 5]
    scores, width = [], max(_CELLS // len(rows), 1)
    for start in range(0, problem.table.x.shape[1], width):
        x = problem.table.x[rows, start : start + width]
        score = _evidence(x, residual)
        if len(cells) > 1:
            within = np.array([_evidence(x[cell], residual[cell]) for cell in cells])
            count = len(cells)
            # Wilson and Hilferty's cube root puts the sum on the scale of a single chi-square.
            together = (np.cbrt(within.mean(0)) - 1 + 2 / (9 * count)) * np.sqrt(4.5 * count)
            score = np.max([score, within.max(0) - 2 * np.log(count), together.clip(0) ** 2], axis=0)
        scores.append(score)
    starts = np.searchsorted(problem.feature_of, np.arange(problem.features))
    best = np.maximum.reduceat(np.concatenate(scores), starts)
    return np.sort(np.argsort(-best, kind="stable")[:keep])


def _evidence(x: np.ndarray, residual: np.ndarray) -> np.ndarray:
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

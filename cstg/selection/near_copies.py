"""The features that say nearly the same as an often selected one, and so may be hidden behind it."""

import numpy as np

from cstg.selection.problem import Problem
from cstg.selection.scaling import learn_scaling, standardised, thinned

LEAST_CORRELATION = 0.8
_MOST_FEATURES = 100
_MOST_COPIES = 10  # of one feature
_CELLS = 2**22


def near_copies(problem: Problem, frequency: np.ndarray) -> dict[str, np.ndarray]:
    """Pair the most often selected features with their near copies among all features.

    Parameters
    ----------
    problem
        The table. Features with more than two levels have no single correlation, and are left out.
    frequency : ndarray of shape (K, d)
        How often each feature was selected.

    Returns
    -------
    `copy_pairs` (m, 2), the indices of two features, and `copy_correlations` (m,), Pearson's r of each pair.
    """
    columns = np.flatnonzero(np.bincount(problem.feature_of)[problem.feature_of] == 1)
    features = problem.feature_of[columns]
    rows = thinned(np.arange(len(problem.z)), int(np.clip(_CELLS // len(problem.feature_of), 200, 2000)))
    x = problem.table.x[np.ix_(rows, columns)]
    x = standardised(x, *learn_scaling(x, np.arange(len(columns))))
    x = x - x.mean(0)
    x /= np.linalg.norm(x, axis=0).clip(1e-30)
    leading = np.argsort(-frequency.max(0)[features], kind="stable")[:_MOST_FEATURES]
    pairs, correlations = [], []
    for one, with_all in zip(leading, x[:, leading].T @ x, strict=True):
        with_all[one] = 0
        close = np.flatnonzero(np.abs(with_all) >= LEAST_CORRELATION)
        for other in close[np.argsort(-np.abs(with_all[close]))][:_MOST_COPIES]:
            pairs.append((features[one], features[other]))
            correlations.append(with_all[other])
    return {
        "copy_pairs": np.array(pairs, np.int64).reshape(-1, 2),
        "copy_correlations": np.array(correlations, np.float32).clip(-1, 1),
    }

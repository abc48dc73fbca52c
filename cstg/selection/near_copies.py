"""The features that say nearly the same as an often selected one, and so may be hidden behind it."""

from itertools import combinations

import numpy as np

from cstg.arrays import fetched
from cstg.bayes.columns import StandardColumns

LEAST_CORRELATION = 0.8
_MOST_FEATURES = 100
_MOST_COPIES = 10  # of one feature


def unit_lines(
    columns: StandardColumns, features: np.ndarray, rows: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """(len(features), n) centred and of unit length, so that products are correlations.

    A feature with more than two levels has no single correlation, and gets zeros.
    """
    lines = fetched(columns.lines[np.searchsorted(columns.feature_of, features)])[:, rows]
    lines -= lines.mean(1, keepdims=True)
    is_single = np.bincount(columns.feature_of, minlength=features.max(initial=0) + 1)[features] == 1
    lines *= (is_single / (np.sqrt(np.vecdot(lines, lines)) + 1e-12))[:, None]
    return lines


def near_copies(columns: StandardColumns, frequency: np.ndarray) -> dict[str, np.ndarray]:
    """Pair the most often selected features with their near copies among all features, and all exact copies.

    Parameters
    ----------
    columns
        The table's.
    frequency : ndarray of shape (K, d)
        How often each feature was selected.

    Returns
    -------
    `copy_pairs` (m, 2), the indices of two features, and `copy_correlations` (m,), Pearson's r of each pair.
    """
    lines = unit_lines(columns, np.arange(frequency.shape[1]))
    leading = np.argsort(-frequency.max(0), kind="stable")[:_MOST_FEATURES]
    pairs, correlations = [], []
    for one, with_all in zip(leading, lines[leading] @ lines.T, strict=True):
        with_all[one] = 0
        close = np.flatnonzero(np.abs(with_all) >= LEAST_CORRELATION)
        for other in close[np.argsort(-np.abs(with_all[close]))][:_MOST_COPIES]:
            pairs.append((one, other))
            correlations.append(with_all[other])
    for first, others in columns.copies.items():
        for one, other in combinations([first, *others[:_MOST_COPIES]], 2):
            pairs.append((one, other))
            correlations.append(lines[one] @ lines[other])
    return {
        "copy_pairs": np.array(pairs, np.int64).reshape(-1, 2),
        "copy_correlations": np.array(correlations, np.float32).clip(-1, 1),
    }

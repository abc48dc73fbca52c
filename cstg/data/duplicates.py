"""Rows that repeat other rows exactly."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cstg.data.points import sample_rows

_LEAST_SHARE = 0.02  # of the rows; fewer repeats do not move a score


def first_alike(columns: Sequence[np.ndarray]) -> np.ndarray | None:
    """Find rows that agree in all `columns`, where their values are too unusual for that to be chance.

    Parameters
    ----------
    columns
        Each (n,), with NaN for a blank.

    Returns
    -------
    (n,) the number of the first row that is like each row, which is mostly its own. None if hardly any repeat.
    """
    if not columns:
        return None
    n = len(columns[0])
    fewest = max(2, _LEAST_SHARE * n)
    rows, kinds = np.arange(n), np.zeros(n, np.int64)
    for column in columns:
        codes, distinct = pd.factorize(column[rows], use_na_sentinel=False)
        kinds, seen = pd.factorize(kinds * len(distinct) + codes)
        if len(rows) - len(seen) < fewest:
            return None
        shared = np.bincount(kinds)[kinds] > 1
        rows, kinds = rows[shared], kinds[shared]
    # Half of the columns' information is trusted, as real columns are correlated.
    unusual = _information(columns, rows) / 2 > np.log(100 * n)
    rows, kinds = rows[unusual], kinds[unusual]
    _, starts, place = np.unique(kinds, return_index=True, return_inverse=True)
    if len(rows) - len(starts) < fewest:
        return None
    first = np.arange(n)
    first[rows] = rows[starts][place]
    return first


def _information(columns: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """(rows,) minus the log of the chance of each row's values, if up to 500 columns were independent."""
    information = np.zeros(len(rows))
    for index in sample_rows(len(columns), 500):
        codes = pd.factorize(columns[index])[0]
        shares = np.bincount(codes + 1)[codes[rows] + 1] / len(codes)
        information -= np.log(np.where(codes[rows] < 0, 1, shares))
    return information
